"""python -m random_models COUNT [FIRST_SEED], from the tests folder. Goes on after a failure, and lists them all."""

import sys

from random_models import Tally, judge

count, first = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0
tally, failures = Tally(), 0
for seed in range(first, first + count):
    try:
        judge(seed, tally)
    except Exception as error:
        failures += 1
        print(
            *getattr(error, "__notes__", [seed]), type(error).__name__, " ".join(str(error).split())[:300], flush=True
        )
print(
    f"{tally.models} models, {tally.runs} runs compared, {tally.not_loaded} not loadable as generated, "
    f"{failures} failures"
)
sys.exit(failures > 0)

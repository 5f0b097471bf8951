"""python -m properties.random_models COUNT [FIRST_SEED [interface]], from the tests folder. Lists every failure."""

import multiprocessing
import signal
import sys

from properties.random_models import Tally, judge
from properties.random_models.interface_judge import judge_interface

JUDGE = judge_interface if "interface" in sys.argv[3:] else judge


def work(seeds, at, in_original, totals):
    tally = Tally(on_original=lambda running: setattr(in_original, "value", running))
    for at.value in seeds:
        signal.alarm(60)
        before = tally.models, tally.runs, tally.not_loaded
        try:
            JUDGE(at.value, tally)
        except Exception as error:
            totals[3] += 1
            notes = getattr(error, "__notes__", [f"seed {at.value}"])
            print(*notes, type(error).__name__, " ".join(str(error).split())[:300], flush=True)
        for index, now in enumerate([tally.models, tally.runs, tally.not_loaded]):
            totals[index] += now - before[index]
        if tally.batches and at.value % 1000 == 999:
            print(f"up to seed {at.value}: {dict(sorted(tally.batches.items()))}", flush=True)


if __name__ == "__main__":
    count, first = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 0
    # ONNX Runtime crashes or hangs on a few originals, so the work is done in a child that can be started again.
    at, in_original = multiprocessing.RawValue("q", first - 1), multiprocessing.RawValue("b", False)
    totals, crashes = multiprocessing.RawArray("q", 4), 0
    while at.value + 1 < first + count:
        child = multiprocessing.Process(target=work, args=(range(at.value + 1, first + count), at, in_original, totals))
        child.start()
        child.join()
        if child.exitcode:
            crashes += in_original.value
            totals[3] += not in_original.value
            print(f"seed {at.value}: a crash {'of the original' if in_original.value else 'AFTER FOLDING'}", flush=True)
    print(
        f"{totals[0]} models, {totals[1]} runs compared, {totals[2]} that do not run as generated, "
        f"{crashes} originals crashed, {totals[3]} failures"
    )
    sys.exit(totals[3] > 0)

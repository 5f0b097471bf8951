"""python other_processor.py 'COMMAND' [MODEL...]: holds another processor's results against ours, byte for byte.

The command is csrc/cross/fold_files.cpp. It gets these models, random ones, and constant calls of each operator.
"""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from properties.random_models import generate

import onnxfold_native as ofn
from support.forms import OPERATORS, Form, make_call

with tempfile.TemporaryDirectory() as name:
    folder, sources = Path(name), [Path(path) for path in sys.argv[2:]]
    made = [generate(seed)[0] for seed in range(1000)]
    made += [make_call(*operator, Form(seed)).model() for operator in OPERATORS for seed in range(10)]
    for number, model in enumerate(made):
        sources.append(folder / f"{number}.onnx")
        sources[-1].write_bytes(model.SerializeToString())
    subprocess.run([*shlex.split(sys.argv[1]), folder / "theirs", *sources], check=True)
    same, different = 0, []
    for source in sources:
        # The command has no Python, and so no onnx.reference.
        if not ofn.fold_file(source, folder / "ours" / source.name).reference_nodes:
            ours, theirs = ((folder / side / source.name).read_bytes() for side in ("ours", "theirs"))
            same += ours == theirs
            different += [source.name] * (ours != theirs)
print(f"{same} results are the same; these differ: {different}")
sys.exit(bool(different))

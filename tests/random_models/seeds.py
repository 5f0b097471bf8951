"""python -m random_models.seeds FOLDER: small models for the fuzzer to start from."""

import sys
from pathlib import Path

import test_evaluators
import test_rare_operators
from draw import Draw
from support import constant_call

from random_models import generate

models = [generate(seed)[0] for seed in range(600)]
for seed in range(4):
    for op_type, make in test_evaluators.FORMS.items():
        inputs, attributes = make(form := test_evaluators.Form(seed))
        models.append(constant_call(op_type, inputs, 1 + (op_type in ("Split", "TopK")), form.opset, **attributes))
    for op_type, make in test_rare_operators.FORMS.items():
        inputs, outputs, attributes = make(op_type, Draw(seed))
        models.append(constant_call(op_type, inputs, outputs, 23, **attributes))
for number, model in enumerate(models):
    if model.ByteSize() <= 4096:
        Path(sys.argv[1], f"seed-{number}").write_bytes(model.SerializeToString())

"""python -m properties.random_models.seeds FOLDER: small models for the fuzzer to start from."""

import sys
from pathlib import Path

from properties.random_models import generate
from support.forms import OPERATORS, Form, make_call

models = [generate(seed)[0] for seed in range(600)]
models += [make_call(*operator, Form(seed)).model() for operator in OPERATORS for seed in range(4)]
for number, model in enumerate(models):
    if model.ByteSize() <= 4096:
        Path(sys.argv[1], f"seed-{number}").write_bytes(model.SerializeToString())

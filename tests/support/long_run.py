"""pytest takes a sample of each random test. With ONNXFOLD_LONG_TESTS set, as by .ci/slow, it takes all."""

import os

import pytest

IS_LONG_RUN = bool(os.environ.get("ONNXFOLD_LONG_TESTS"))
long_run_only = pytest.mark.skipif(not IS_LONG_RUN, reason="it is left to .ci/slow")


def how_many(sample, in_the_long_run):
    return in_the_long_run if IS_LONG_RUN else sample

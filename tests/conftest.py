import warnings

import pytest


@pytest.fixture(scope="session")
def specification_cases():
    """ONNX's own node cases."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)

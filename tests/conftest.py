import warnings

import pytest


@pytest.fixture(scope="session")
def specification_cases():
    """ONNX's own node cases."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


@pytest.fixture
def profile(tmp_path):
    """Writes a converter's profile, and gives its path."""

    def write(text, name="own.profile"):
        (tmp_path / name).write_text(f"profile 1\n{text}\n")
        return tmp_path / name

    return write

from contextlib import closing

import onnx
import pytest
from converters.converter import Converter, interpreter_of


@pytest.fixture(scope="module")
def refusal(request, tmp_path_factory):
    """Asks the converter that the test is parametrized with."""
    if not interpreter_of(request.param):
        pytest.skip(f"{request.param} is not in the folder that ONNXFOLD_CONVERTERS names")
    path = tmp_path_factory.mktemp(request.param) / "model.onnx"

    def ask(model, feed, wanted):
        onnx.save(model, path)
        return converter.refusal(path, feed, wanted)

    ask.name = request.param
    with pytest.MonkeyPatch.context() as patch:
        # glibc then fills new memory, so a converter that reads it unset fails every time, and not by chance.
        patch.setenv("MALLOC_PERTURB_", "1")
        converter = Converter(request.param)
    with closing(converter):
        yield ask

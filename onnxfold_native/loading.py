"""Whether a model still loads once it is pinned, or has a higher opset.

Either may show a loader sizes that the original hid, and with them perhaps an illegal branch or a shape that it infers
wrongly. The core knows where that may be. Only a loader knows whether it looks there.
"""

from __future__ import annotations

import importlib.util
import os
import tempfile
from collections.abc import Callable, Sequence

from onnxfold_native import _core
from onnxfold_native.errors import FoldError, bad_option
from onnxfold_native.files import open_target
from onnxfold_native.text import in_one_line


def _infer_shapes(path: str, libraries: Sequence[str]) -> None:
    import onnx

    onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False), strict_mode=True)


def _complaints(job: _core.Job, libraries: Sequence[str]) -> dict[str, str]:
    """By loader. Each sees sizes that the other does not."""
    loaders: dict[str, Callable[[str, Sequence[str]], object]] = {}
    if importlib.util.find_spec("onnxruntime"):
        from onnxfold_native.sessions import Session

        loaders["ONNX Runtime"] = lambda path, libraries: Session(path, libraries).close()
    loaders["ONNX"] = _infer_shapes
    complaints = {}
    with tempfile.TemporaryDirectory(prefix="onnxfold-", ignore_cleanup_errors=True) as folder:
        path = os.path.join(folder, "model.onnx")
        job.save(open_target(path))
        for loader, load in loaders.items():
            try:
                load(path, libraries)
            except Exception as error:  # their errors share no base class
                complaints[loader] = in_one_line(error)
    return complaints


def _new_complaints(result: _core.Job, original: Callable[[], _core.Job], libraries: Sequence[str]) -> list[str]:
    """Those of the loaders that take the original."""
    complaints = _complaints(result, libraries)
    old = _complaints(original(), libraries) if complaints else {}
    return [f"{loader} says: {complaint}" for loader, complaint in complaints.items() if loader not in old]


def refuse_unless_it_loads(pinned: _core.Job, original: Callable[[], _core.Job], libraries: Sequence[str]) -> None:
    if complaints := _new_complaints(pinned, original, libraries):
        op_type, node, why = pinned.hazards[0]
        raise bad_option(f"with these pins the model would not load. At {op_type} '{node}', {why}. {complaints[0]}")


def refuse_if_inference_fails(raised: _core.Job, original: Callable[[], _core.Job], libraries: Sequence[str]) -> None:
    """Other complaints say only that the installed loader is older than the opset."""
    if complaints := [one for one in _new_complaints(raised, original, libraries) if "InferenceError" in one]:
        op_type, node, why = raised.hazards[0]
        raise FoldError(
            "opset", f"at this opset the model would not load. At {op_type} '{node}', {why}. {complaints[0]}"
        )

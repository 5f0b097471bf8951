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


def _complaint(job: _core.Job, libraries: Sequence[str]) -> str | None:
    """ONNX Runtime is asked if it is installed, and ONNX's own inference if not."""
    with tempfile.TemporaryDirectory(prefix="onnxfold-", ignore_cleanup_errors=True) as folder:
        path = os.path.join(folder, "model.onnx")
        job.save(open_target(path))
        try:
            if importlib.util.find_spec("onnxruntime"):
                from onnxfold_native.sessions import open_session

                open_session(path, libraries)
            else:
                import onnx

                onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False), strict_mode=True)
        except Exception as error:  # their errors share no base class
            return in_one_line(error)
    return None


def refuse_unless_it_loads(pinned: _core.Job, original: Callable[[], _core.Job], libraries: Sequence[str]) -> None:
    if (complaint := _complaint(pinned, libraries)) and not _complaint(original(), libraries):
        op_type, node, why = pinned.hazards[0]
        raise bad_option(f"with these pins the model would not load. At {op_type} '{node}', {why}: {complaint}")


def refuse_if_inference_fails(raised: _core.Job, original: Callable[[], _core.Job], libraries: Sequence[str]) -> None:
    """Other complaints say only that the installed loader is older than the opset."""
    complaint = _complaint(raised, libraries) or ""
    if "InferenceError" in complaint and not _complaint(original(), libraries):
        op_type, node, why = raised.hazards[0]
        raise FoldError("opset", f"at this opset the model would not load. At {op_type} '{node}', {why}: {complaint}")

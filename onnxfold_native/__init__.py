"""Constant folding and graph simplification for ONNX models."""

import os

# In a clone, Python finds this folder before the installed one, which alone has the compiled core.
if not any(name.startswith("_core.") and not name.endswith(".pyi") for name in os.listdir(__path__[0])):
    import pkgutil

    __path__ = pkgutil.extend_path(__path__, __name__)

from onnxfold_native._explain.causes import Explanation, Remedy
from onnxfold_native._explain.refusals import Refusal
from onnxfold_native._light import TYPE_CHECKING
from onnxfold_native.api import check, fold, fold_file, fold_with_report
from onnxfold_native.errors import FoldError, OptionError
from onnxfold_native.options import PASSES, Options
from onnxfold_native.report import Comparison, Difference, KeptNode, Report

if TYPE_CHECKING:
    from onnxfold_native import passes, reference
    from onnxfold_native.batch import fold_many
    from onnxfold_native.comparison import compare
    from onnxfold_native.description import Argument, Description, inspect
else:
    # A plain fold does not wait for these.
    _MODULES = {"passes": "passes", "reference": "reference", "fold_many": "batch", "compare": "comparison"}
    _MODULES |= dict.fromkeys(["Argument", "Description", "inspect"], "description")

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = __import__(f"{__name__}.{_MODULES[name]}", fromlist=["__name__"])
        return module if name == _MODULES[name] else getattr(module, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "0.1.0"

__all__ = [
    "PASSES",
    "Argument",
    "Comparison",
    "Description",
    "Difference",
    "Explanation",
    "FoldError",
    "KeptNode",
    "OptionError",
    "Options",
    "Refusal",
    "Remedy",
    "Report",
    "check",
    "compare",
    "fold",
    "fold_file",
    "fold_many",
    "fold_with_report",
    "inspect",
    "passes",
    "reference",
]

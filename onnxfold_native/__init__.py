"""Constant folding and graph simplification for ONNX models."""

import pkgutil

# In a clone, Python finds this folder before the installed one, which alone has the compiled core.
__path__ = pkgutil.extend_path(__path__, __name__)

from onnxfold_native import passes, reference
from onnxfold_native._explain.causes import Explanation, Remedy
from onnxfold_native._explain.refusals import Refusal
from onnxfold_native.api import check, fold, fold_file, fold_with_report
from onnxfold_native.batch import fold_many
from onnxfold_native.comparison import compare
from onnxfold_native.description import Argument, Description, inspect
from onnxfold_native.errors import FoldError, OptionError
from onnxfold_native.options import PASSES, Options
from onnxfold_native.report import Comparison, Difference, KeptNode, Report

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

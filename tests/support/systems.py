"""What differs between the systems and the versions that the tests run on."""

import ctypes
import os
import sys
import tempfile

import onnx
import pytest

from onnxfold_native._callbacks.rare_operators import TESTED_VERSIONS


def _can_make_symlinks():
    with tempfile.TemporaryDirectory() as folder:
        try:
            os.symlink("target", os.path.join(folder, "link"))
        except OSError:
            return False
        return os.path.islink(os.path.join(folder, "link"))


def not_on_windows(reason):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"Windows {reason}")


needs_symlinks = pytest.mark.skipif(not _can_make_symlinks(), reason="symlinks cannot be made here")
needs_fork = not_on_windows("has no fork")
needs_modes = not_on_windows("has no modes")
needs_pipes = not_on_windows("has no pipes or terminals among its files")
needs_limits = not_on_windows("has no limits on resources")
IS_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")
HAS_CURRENT_ONNX = onnx.__version__.startswith(TESTED_VERSIONS)
needs_current_onnx = pytest.mark.skipif(not HAS_CURRENT_ONNX, reason="it needs the current onnx and ONNX Runtime")


def add_note(error, note):
    """Python 3.10 lacks the method."""
    error.__notes__ = [*getattr(error, "__notes__", []), note]

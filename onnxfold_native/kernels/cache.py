"""The kernels' machine code on disk. It is run, so it counts only if it is whole, current and the user's own."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_DIGEST_BYTES = 32


def folder() -> Path:
    if sys.platform == "win32":  # which has no modes to check, and keeps this folder to its user
        return Path(os.environ.get("LOCALAPPDATA") or os.path.expanduser("~"), "onnxfold")
    base = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(base, "onnxfold")


def key_of(form: str, machine: Sequence[str]) -> str:
    """Of all that goes into the code."""
    numba = importlib.util.find_spec("numba")
    if numba is None or numba.origin is None:
        raise ImportError("numba is not installed")
    sources = [*sorted(Path(__file__).parent.glob("*.py")), Path(numba.origin).with_name("_version.py")]
    settings = sorted(
        entry for entry in os.environ.items() if entry[0].startswith("NUMBA_") and "CACHE" not in entry[0]
    )
    return hashlib.sha256(repr([form, machine, settings, [path.read_bytes() for path in sources]]).encode()).hexdigest()


def _digest(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _is_our_own(status: os.stat_result) -> bool:
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


def read(key: str) -> bytes | None:
    path = folder() / key
    with suppress(OSError):
        if _is_our_own(path.parent.stat()) and path.is_file():
            with path.open("rb") as file:
                digest, code = file.read(_DIGEST_BYTES), file.read()
                if _is_our_own(os.fstat(file.fileno())) and digest == _digest(key, code):
                    return code
    return None


def write(key: str, code: bytes) -> None:
    """Without a folder of our own, each process compiles for itself."""
    import tempfile

    with suppress(OSError):
        folder().mkdir(0o700, parents=True, exist_ok=True)
        if not _is_our_own(folder().stat()):
            return
        number, temporary = tempfile.mkstemp(dir=folder())
        try:
            with open(number, "wb") as file:
                file.write(_digest(key, code) + code)
            os.replace(temporary, folder() / key)
        finally:
            Path(temporary).unlink(missing_ok=True)

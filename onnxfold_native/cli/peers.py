"""The flags of onnxsim, OnnxSlim and Polygraphy, which people type from habit."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

# These work as ours do, and take several shapes at once.
_SHAPE_FLAGS = {
    **dict.fromkeys(["--input-shape", "--input-shapes", "--overwrite-input-shape"], "--input-shape"),
    "--override-input-shapes": "--input-shape",
    **dict.fromkeys(["--verify-shape", "--test-input-shape"], "--verify-shape"),
}
_OURS = {
    "--outputs, with those to keep": ["--unused-output"],
    "onnxfold MODEL": ["--inspect"],
    "onnxfold IN OUT": ["-o", "--output", "--fold-constants"],
    "--verify": ["--model-check"],
    "--verify-inputs": ["--model-check-inputs", "--load-inputs", "--input-data-path"],
    "--custom-op-library": ["--custom-lib"],
    "--max-growth": ["--no-large-tensor", "--size-threshold", "--fold-size-threshold"],
    "--skip constant_fold": ["--skip-constant-folding"],
    "--skip fuse_weights": ["--skip-fuse-bn"],
    "--skip infer_types": ["--skip-shape-inference", "--no-shape-infer", "--no-shape-inference"],
    "--skip": ["--skip-optimization", "--skip-optimizations", "--skip-fusion-patterns"],
    "--external-data always": ["--save-as-external-data", "--save-external-data"],
    "no flag; --freeze-initializers is its opposite": ["--mutable-initializer"],
}


def _is_shape(word: str) -> bool:
    import re

    return bool(re.fullmatch(r"[^-].*[:=][][\d?,x -]+", word)) and not os.path.exists(word)


def translated(words: Sequence[str]) -> Iterator[str]:
    """The command's words, with one flag of ours for each shape. Raises ValueError, with our flag, for the others."""
    shape_flag, shapes = None, 0
    for place, word in enumerate(words):
        if word == "--":
            yield from words[place:]
            return
        flag, sign, value = word.partition("=")
        if ours := next((ours for ours, theirs in _OURS.items() if flag in theirs), None):
            raise ValueError(f"{flag} is another tool's flag; here that is {ours}")
        if flag in _SHAPE_FLAGS:
            shape_flag, shapes = _SHAPE_FLAGS[flag], int(bool(sign))
            yield shape_flag + sign + value
        elif shape_flag and shapes == 0:
            shapes = 1
            yield word
        elif shape_flag and _is_shape(word):
            yield f"{shape_flag}={word}"
        else:
            shape_flag = None
            yield word

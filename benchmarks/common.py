"""What the benchmarks share: where things go, and how a time is taken."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser

RESULTS = Path(__file__).parent / "results"


def save(name: str, figures: Any) -> None:
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps(figures, default=asdict, indent=1))


def best_seconds(action: Callable[[], object], runs: int = 5) -> float:
    """Freeing what `action` returns is not counted."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
        del result
    return min(times)


def build(signature: str, body: str, **constants: Any) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> benchmark {signature} {{ {body} }}')
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model

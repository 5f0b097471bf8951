"""Running each tool on a model, each time in a process of its own."""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import onnxfold_native as ofn
from onnxfold_native.bench import worker
from onnxfold_native.options import Options

# onnxsim would otherwise also check its result, which no other tool's time includes.
ENVIRONMENT = {"ONNXSIM_CERTIFY": "0"}


@dataclass
class Measurement:
    """The best of the runs. `answers` is "agree", "differ", "not compared: ..." or "failed: ..."."""

    answers: str = ""
    call_seconds: float | None = None
    process_seconds: float | None = None
    peak_bytes: int | None = None
    nodes: int | None = None


def installed_tools() -> list[str]:
    return [
        tool
        for tool, (modules, _) in worker.TOOLS.items()
        if all(importlib.util.find_spec(name.partition(".")[0]) for name in modules)
    ]


def run_once(
    tool: str, source: str, target: str, timeout: float, environment: Mapping[str, str] = {}
) -> tuple[float, float, int]:
    """The seconds of the call and of the process, and the peak of resident memory."""
    command = [sys.executable, worker.__file__, tool, source, target]
    start = time.perf_counter()
    done = subprocess.run(
        command, env={**os.environ, **ENVIRONMENT, **environment}, capture_output=True, check=True, timeout=timeout
    )
    call, peak = json.loads(done.stdout.splitlines()[-1])
    return call, time.perf_counter() - start, peak


def measure(
    source: str, tools: Sequence[str], runs: int, timeout: float = 600, checks: Options | None = None
) -> dict[str, Measurement]:
    """`checks` are the options for comparing answers. Without them, none are compared."""
    return {tool: _measure_tool(tool, source, runs, timeout, checks) for tool in tools}


def _measure_tool(tool: str, source: str, runs: int, timeout: float, checks: Options | None) -> Measurement:
    samples = []
    for run in range(runs):
        with tempfile.TemporaryDirectory(prefix="onnxfold-") as folder:
            target = os.path.join(folder, "result.onnx")
            try:
                samples.append(run_once(tool, source, target, timeout))
            except subprocess.TimeoutExpired:
                return Measurement(f"failed: took over {timeout:g} s")
            except subprocess.CalledProcessError as error:
                last = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                return Measurement(f"failed: {last or f'exit status {error.returncode}'}")
            if run == runs - 1:
                nodes = _count_nodes(target)
                answers = _compare(source, target, checks) if checks is not None and tool != "copy" else ""
    calls, processes, peaks = zip(*samples, strict=True)
    return Measurement(answers, min(calls), min(processes), min(peaks), nodes)


def _count_nodes(path: str) -> int | None:
    import onnx
    from google.protobuf.message import DecodeError

    from onnxfold_native.reference.graphs import all_graphs

    try:
        model = onnx.load(path, load_external_data=False)
    except DecodeError:  # a copy of a file that is no model
        return None
    roots = [model.graph, *(onnx.GraphProto(node=function.node) for function in model.functions)]
    return sum(node.op_type != "Constant" for root in roots for graph in all_graphs(root) for node in graph.node)


def _compare(source: str, target: str, checks: Options) -> str:
    try:
        found = ofn.compare(source, target, **checks)
    except ofn.FoldError as error:
        return f"not compared: {error.cause}"
    return f"failed: {found.failure}" if found.failure else "agree" if found.agrees else "differ"

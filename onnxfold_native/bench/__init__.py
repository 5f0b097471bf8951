"""`onnxfold-bench`: the core against the Python reference and the installed peers, on your own models."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from onnxfold_native._text.words import printable, size
from onnxfold_native.bench.measure import Measurement, installed_tools, measure
from onnxfold_native.cli.display import table


def format_measurements(title: str, measured: Mapping[str, Measurement]) -> str:
    native = measured["native"].call_seconds if "native" in measured else None
    rows: list[tuple[str, ...]] = [(printable(title), "call", "x native", "process", "memory", "nodes", "answers")]
    notes = []
    for tool, one in measured.items():
        verdict, _, why = one.answers.partition(": ")
        notes += [printable(f"  {tool}: {why[:200]}")] * bool(why)
        if one.call_seconds is None:
            rows.append((f"  {tool}", "", "", "", "", "", verdict))
            continue
        times = (
            f"{one.call_seconds:.3f} s",
            f"{one.call_seconds / native:.1f}" if native else "",
            f"{one.process_seconds:.2f} s",
        )
        rows.append((f"  {tool}", *times, size(one.peak_bytes or 0), str(one.nodes), verdict))
    return "\n".join([table(rows), *notes])


def main(argv: Sequence[str] | None = None) -> int:
    available = installed_tools()
    parser = argparse.ArgumentParser(prog="onnxfold-bench", description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("--tools", default=",".join(available), metavar="A,B", help="default: %(default)s")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="the best of this many counts (default: 3)")
    parser.add_argument("--timeout", type=float, default=600, metavar="SECONDS", help="for one run (default: 600)")
    parser.add_argument(
        "--verify-inputs", metavar="FEED.npz", help="compare answers on these instead of generated inputs"
    )
    parser.add_argument("--json", metavar="FILE", help="also write the figures here")
    arguments = parser.parse_args(argv)
    tools = arguments.tools.split(",")
    if arguments.runs < 1 or not set(tools) <= set(available):
        parser.error(f"--runs must be 1 or more, and --tools among {','.join(available)}")
    if missing := [path for path in arguments.models if not os.path.isfile(path)]:
        parser.error(printable(f"there is no file {missing[0]}"))

    results = {}
    try:
        for path in arguments.models:
            results[path] = measure(
                path, tools, arguments.runs, arguments.timeout, {"verify_inputs": arguments.verify_inputs}
            )
            print(format_measurements(path, results[path]), end="\n\n", flush=True)
        if arguments.json:
            with open(arguments.json, "w", encoding="ascii") as file:
                json.dump(results, file, default=asdict, indent=1)
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        parser.exit(1, printable(f"onnxfold-bench: {error}") + "\n")
    return int(
        any(tools["native"].answers.startswith(("failed", "differ")) for tools in results.values() if "native" in tools)
    )

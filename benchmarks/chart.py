"""The chart of the real models: time against a plain copy, and nodes left."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from statistics import geometric_mean

from onnxfold_native.bench.measure import Measurement

LABELS = {
    "native": "onnxfold",
    "reference": "our Python reference",
    "onnxruntime": "ONNX Runtime",
    "onnxslim": "OnnxSlim",
    "polygraphy": "Polygraphy",
}
OURS, OTHERS = "#1d6fb8", "#b4bac2"


def draw(results: Mapping[str, Mapping[str, Measurement]], path: Path) -> None:
    from matplotlib.figure import Figure

    models = list(results.values())
    ratios = {
        tool: [seconds / (model["copy"].call_seconds or 1) for model in models if (seconds := model[tool].call_seconds)]
        for tool in models[0]
        if tool != "copy"
    }
    tools = sorted(ratios, key=lambda tool: -geometric_mean(ratios[tool]))
    labels, colours = (
        [LABELS.get(tool, tool) for tool in tools],
        [OURS if tool == "native" else OTHERS for tool in tools],
    )

    figure = Figure(figsize=(9.5, 3.2), dpi=130, layout="constrained")
    time, nodes = figure.subplots(1, 2, sharey=True)
    time.bar_label(
        time.barh(labels, [geometric_mean(ratios[tool]) for tool in tools], color=colours), fmt="%.1f", padding=3
    )
    time.set_title(f"Time, in copies of the file (geometric mean of {len(models)})", fontsize=10, loc="left")
    # Where a tool fails, its user is left with the original.
    left = [sum(model[tool].nodes or model["copy"].nodes or 0 for model in models) for tool in tools]
    nodes.bar_label(nodes.barh(labels, left, color=colours), fmt="{:,.0f}", padding=3)
    nodes.set_title(f"Nodes left, of {sum(model['copy'].nodes or 0 for model in models):,}", fontsize=10, loc="left")
    for axes in (time, nodes):
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.set_xticks([])
        axes.tick_params(left=False)
        axes.margins(x=0.12)
    figure.savefig(path)

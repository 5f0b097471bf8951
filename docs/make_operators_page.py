"""python docs/make_operators_page.py: writes operators.md from the core's registry."""

from pathlib import Path

from onnxfold_native import _core

PAGE = Path(__file__).with_name("operators.md")
ROUTES = {
    "native": "C++",
    "reference": "`onnx.reference`",
    "control_flow": "through its bodies",
    "shape_only": "stays",
    "quantizes": "stays: quantization",
    "random": "stays: random",
}
INTRODUCTION = """# Operators

<!-- Written by make_operators_page.py. -->

Every operator here has a shape rule. In the default domain the rules cover opsets {} to {}. Any other operator, opset
or attribute is unknown: the node stays, and of its annotations only the element type is believed.

- **With constant inputs** says how the node is evaluated. A form on which the specification is silent, or on which
  runtimes differ, stays, and `--explain` gives the reason. Examples are a Cast out of range or from a float to a
  string, an integer total that may overflow, an extreme among NaN, two Scatter updates to one place, and Resize with
  `antialias`. SequenceMap's body is folded, but the node itself is not evaluated.
- **`onnx.reference`** is used for small calls only ([limits](guarantees.md#limits)), in the forms that the tests hold
  against ONNX Runtime or the specification's cases. The first such call imports onnx. Only onnx 1.24 is used so,
  since the tests hold no other.
- **numba** takes over [large calls](performance.md#kernels).
- **On dimensions** marks the operators that also compute on sizes that are not constant.

| Operator | With constant inputs | On dimensions |
|---|---|---|
"""


def page() -> str:
    rows = []
    for domain, name, route, symbolic in sorted(_core.operators()):
        has_kernel = name in ("Gather", "GatherElements", "GatherND", "Compress", "Slice") or (
            name.startswith("Reduce") and name != "ReduceLogSumExp"
        )
        label = f"{domain}.{name}" if domain else name
        rows.append(f"| {label} | {ROUTES[route]}{', numba' * has_kernel} | {'yes' * symbolic} |\n")
    return INTRODUCTION.format(*_core.OPSETS) + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(page())

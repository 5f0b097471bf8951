"""python -m converters.probe NAME... [--only TEXT]: where a profile is wrong about the small models of forms.py.

Each goes to the converter as it is, and aimed. The exit status is 1 if an aimed one is refused without a warning.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import onnx

import onnxfold_native as ofn
from converters.adapters import ADAPTERS
from converters.converter import Converter
from converters.forms import FORMS
from converters.small_models import Call, build

UNWARNED = "refused when aimed, without a warning"


def mistakes(converter: Converter, form: Call) -> Iterator[tuple[str, str]]:
    model, feed, wanted = build(form)
    with tempfile.TemporaryDirectory() as folder:
        source, aimed = Path(folder, "source.onnx"), Path(folder, "aimed.onnx")
        onnx.save(model, source)
        warnings, refusal = ofn.check(source, converter.name).refusals, converter.refusal(source, feed, wanted)
        if warnings and not refusal:
            yield "taken, in spite of a warning", warnings[0].clause
        report = ofn.fold_file(source, aimed, consumer=converter.name)
        result = onnx.load(aimed)
        is_changed = result.graph.node != model.graph.node or result.opset_import != model.opset_import
        aimed_refusal = converter.refusal(aimed, feed, wanted) if is_changed else refusal
        if aimed_refusal and not refusal:
            yield "taken as it is, but not when aimed", aimed_refusal
        if aimed_refusal and not report.refusals:
            yield UNWARNED, aimed_refusal
        elif refusal and not warnings:
            yield "refused without a warning, but taken when aimed", refusal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=ADAPTERS)
    parser.add_argument("--only", default="", help="the forms whose text has this")
    arguments = parser.parse_args()
    forms, unwarned = [form for form in FORMS if arguments.only in repr(form)], 0
    for name in arguments.names:
        with closing(Converter(name)) as converter:
            for form in forms:
                for kind, detail in mistakes(converter, form):
                    unwarned += kind == UNWARNED
                    print(f"{name}: {kind}: {form}: {detail[:100]}", flush=True)
        print(f"{name}: {len(forms)} forms tried")
    return int(unwarned > 0)


if __name__ == "__main__":
    sys.exit(main())

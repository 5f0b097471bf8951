"""What the command prints."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from onnxfold_native._explain import refusals
from onnxfold_native._job.profiles import BUILT_IN, load
from onnxfold_native._text.words import listing, printable, shape_in_words, size, some_of
from onnxfold_native.report import Comparison, Report

_MOST_ROWS = 12


def table(rows: list[tuple[str, ...]]) -> str:
    """The first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    )


def operator_counts(report: Report) -> dict[str, tuple[int, int]]:
    """Before and after. Constant nodes are data."""
    counts = {
        op: (report.ops_before.get(op, 0), report.ops_after.get(op, 0)) for op in report.ops_before | report.ops_after
    }
    counts.pop("Constant", None)
    return counts


def before_and_after(report: Report) -> str:
    counts = operator_counts(report)
    changed = sorted(
        (op for op, (old, new) in counts.items() if old != new), key=lambda op: -abs(counts[op][0] - counts[op][1])
    )
    rows: list[tuple[str, ...]] = [("", "before", "after")]
    rows += [(printable(op), *map(str, counts.pop(op))) for op in changed[:_MOST_ROWS]]
    if counts:
        rows.append(("other operators", *(str(sum(column)) for column in zip(*counts.values(), strict=True))))
    rows.append(("all nodes", str(report.nodes_before), str(report.nodes_after)))
    rows.append(("size", size(report.bytes_before), size(report.bytes_after)))
    data = f" and {report.data_file}" if report.data_file not in [None, *report.kept_files] else ""
    kept = f" It reads weights from {listing(report.kept_files)}, which must stay." if report.kept_files else ""
    wrote = f"Wrote {report.target}{data} in {report.seconds:.3f} s.{kept}"
    lines = [table(rows), printable(wrote) if report.target else "Nothing was written."]
    if any(explanation.cause == "overridable" for explanation in report.explanations):
        lines.append("Some initializers are also inputs, so they were not folded; --freeze-initializers folds them.")
    lines += [str(explanation) for explanation in report.explanations if explanation.cause == "no_kernel"]
    if report.numba_error:
        lines.append(f"numba did not start, so the plain loops did its work ({report.numba_error}).")
    return "\n".join(lines)


def one_line(report: Report) -> str:
    if report.status == "skipped":
        return printable(f"{report.source}: skipped, since {report.target} is up to date")
    sizes = f"{size(report.bytes_before)} -> {size(report.bytes_after)}"
    return printable(
        f"{report.source}: {report.nodes_before} -> {report.nodes_after} nodes, {sizes}, {report.seconds:.3f} s"
    )


def verdict(report: Report) -> list[str]:
    """Of the converter's profile."""
    converter = printable(report.consumer or "")
    if not report.refusals:
        return [f"By its profile, {converter} takes it."]
    lines = [
        f"By its profile, {converter} would refuse:",
        *(f"  {line}" for line in refusals.in_lines(report.refusals)),
    ]
    is_as_it_was = report.target is None and not report.rules
    return lines + ["Name a file for the result, and what has an exact form will be fitted."] * is_as_it_was


def remarks(report: Report) -> list[str]:
    lines = list(report.skipped_rewrites)
    if report.unread_inputs:
        lines.append(f"Nothing reads these inputs: {some_of(report.unread_inputs, _MOST_ROWS)}.")
    if report.shared_inputs:
        lines.append(f"All rows of the batch share these inputs: {some_of(report.shared_inputs, _MOST_ROWS)}.")
    return [printable(line) for line in lines]


def comparison(found: Comparison) -> list[str]:
    if found.failure:
        return [printable(f"They cannot agree: {found.failure}")]
    first = [f"The first tensor that differs is '{found.first_difference}'."] if found.first_difference else []
    return [*verification(found), *map(printable, first), "They agree." if found.agrees else "They differ."]


def precision(report: Report) -> list[str]:
    reasons = Counter(node.reason for node in report.kept_nodes)
    kept = "; ".join(f"{count} since {reason}" for reason, count in reasons.most_common())
    lines = [f"Of the nodes, {reasons.total()} stay wider than {report.precision}: {kept}."] if reasons else []
    if report.precision != "float32" and not report.verified_shapes:
        lines.append("The ranges of the data were not checked; --verify-inputs finds what overflows, and repairs it.")
    return lines


def profiles() -> str:
    def row(name: str) -> str:
        converter = load(name)
        opsets = "opsets {} to {}".format(*converter.opsets) if converter.opsets else ""
        return f"{name:13}{converter.title:38}{opsets:17}{'static shapes' * converter.needs_static_shapes}".rstrip()

    return "\n".join(map(row, BUILT_IN))


def verification(report: Report | Comparison) -> list[str]:
    lines = [f"Verified on {_inputs(shapes)}." for shapes in report.verified_shapes]
    lines = list(dict.fromkeys(lines))
    for one in report.differences:
        figures = f"the largest difference is {one.max_absolute:.3g}, relative {one.max_relative:.3g}"
        doubt = f" It was {one.proves_nothing} in every run, so this proves nothing." if one.proves_nothing else ""
        lines.append(f"Output '{one.output}' {'agrees' if one.agrees else 'DIFFERS'}: {figures}.{doubt * one.agrees}")
    return [printable(line) for line in lines]


def _inputs(shapes: dict[str, list[int]]) -> str:
    """Inputs of one shape are named once, since a cache has many."""
    names: dict[str, list[str]] = {}
    for name, shape in shapes.items():
        names.setdefault(shape_in_words(shape), []).append(name)
    words = [
        f"{', '.join(group) if len(group) <= 3 else f'{group[0]} and {len(group) - 1} more'} {shape}"
        for shape, group in names.items()
    ]
    return "; ".join(words) or "no inputs"


@contextmanager
def progress_bar(total: int, wanted: bool) -> Iterator[Callable[[], None]]:
    """Gives a function that counts one model as done. Only a terminal gets a bar."""
    if not wanted or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)

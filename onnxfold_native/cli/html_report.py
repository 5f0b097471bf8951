"""`--report-html`: one page that needs no other file. All text goes through `_text`."""

from __future__ import annotations

import base64
import hashlib
import html
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files

from onnxfold_native import __version__, _core
from onnxfold_native._explain.refusals import Refusal
from onnxfold_native._text.words import printable, size
from onnxfold_native.batch import Result
from onnxfold_native.cli import display
from onnxfold_native.errors import FoldError
from onnxfold_native.report import KeptNode, Report

_MOST_BARS = 60
_COLUMNS = ("Model", "Status", "Nodes before", "Nodes after", "Size before", "Size after", "Seconds", "Error")


def _text(value: object) -> str:
    return html.escape(printable(str(value)))


def _tag(name: str, value: object, attributes: str = "") -> str:
    return f"<{name}{attributes}>{_text(value)}</{name}>"


def _list(lines: Iterable[object]) -> str:
    return f"<ul>{''.join(_tag('li', line) for line in lines)}</ul>"


def _table(kind: str, heads: Sequence[str], rows: Iterable[str]) -> str:
    return f'<table class="{kind}"><thead><tr>{"".join(heads)}</tr></thead><tbody>\n{"".join(rows)}</tbody></table>\n'


def _bars(report: Report) -> str:
    counts = display.operator_counts(report)
    names = sorted(counts, key=lambda op: (-max(counts[op]), op))
    shown = [(op, *counts[op]) for op in names[:_MOST_BARS]]
    if rest := names[_MOST_BARS:]:
        shown.append(("other operators", sum(counts[op][0] for op in rest), sum(counts[op][1] for op in rest)))
    longest = max([1, *(max(before, after) for _, before, after in shown)])
    rows = (
        f"<tr>{_tag('td', op)}{_tag('td', before)}{_tag('td', after)}<td>"
        f'<div class="before" style="width:{100 * before / longest:.1f}%"></div>'
        f'<div class="after" style="width:{100 * after / longest:.1f}%"></div></td></tr>\n'
        for op, before, after in shown
    )
    legend = '<th><span class="before"></span>before <span class="after"></span>after</th>'
    return _table("bars", [*(_tag("th", head) for head in ("Operator", "Before", "After")), legend], rows)


def _passes(report: Report) -> str:
    pass_of = _core.passes_of_rules()
    by_pass: dict[str, list[str]] = {}
    for rule, counts in report.rules.items():
        operators = ", ".join(f"{count} {op}" for op, count in Counter(counts).most_common())
        by_pass.setdefault(pass_of.get(rule, "rules"), []).append(f"{rule.replace('_', ' ')}: {operators}")
    rows = [f"<tr>{_tag('td', name)}<td>{_list(lines)}</td></tr>\n" for name, lines in sorted(by_pass.items())]
    return _table("passes", [_tag("th", "Pass"), _tag("th", "Edits, by operator")], rows) if rows else "<p>Nothing.</p>"


def _records(heads: Sequence[str], records: Sequence[Refusal | KeptNode]) -> str:
    rows = [f"<tr>{''.join(_tag('td', cell or '') for cell in vars(one).values())}</tr>\n" for one in records]
    return _table("passes", heads, rows) if rows else ""


def _refusals(report: Report) -> str:
    heads = [_tag("th", head) for head in ("Operator", "Node", "Clause", "Known from", "Stays, since", "You can")]
    return _tag("h2", display.verdict(report)[0]) + _records(heads, report.refusals)


def _model(result: Result) -> Iterator[str]:
    report = result.report if isinstance(result, FoldError) else result
    yield _tag("h1", result.source)
    if isinstance(result, FoldError):
        yield _tag("p", f"Nothing was written: {result.cause}", ' class="failed"')
    elif result.status == "skipped":
        yield _tag("p", display.one_line(result))
    if report and report.consumer:
        yield _refusals(report)
    if (
        report is None
        or report.status == "skipped"
        or (report.status == "checked" and report.consumer and not report.rules)
    ):
        return
    sizes = f"{size(report.bytes_before)} → {size(report.bytes_after)}"
    yield _tag("p", f"{report.nodes_before} → {report.nodes_after} nodes · {sizes}", ' class="summary"')
    if report is result and report.target:
        yield _tag("p", f"Wrote {report.target} in {report.seconds:.3f} s.")
    yield from (_tag("p", line) for line in display.remarks(report))
    yield "<h2>What is left</h2>"
    yield _list(report.explanations) if report.explanations else "<p>No Shape, If or constant work is left.</p>"
    if report.remedy:
        yield _tag("p", str(report.remedy).splitlines()[0]) + _tag("pre", report.remedy.command)
    if report.precision:
        heads = [_tag("th", head) for head in ("Operator", "Node", "Stays wider, since")]
        yield _tag("h2", report.precision) + _list(display.precision(report)) + _records(heads, report.kept_nodes)
    if report.verified_shapes:
        yield "<h2>Answers</h2>" + _list(display.verification(report))
    yield "<h2>Operators</h2>" + _bars(report) + "<h2>What each pass did</h2>" + _passes(report)


def _row(result: Result) -> str:
    if isinstance(result, FoldError):
        cells = [_tag("td", "failed"), "<td></td>" * 5, _tag("td", result.cause)]
    elif result.status == "skipped":
        cells = [_tag("td", "skipped"), "<td></td>" * 6]
    else:
        numbers = [(count, str(count)) for count in (result.nodes_before, result.nodes_after)]
        numbers += [(count, size(count)) for count in (result.bytes_before, result.bytes_after)]
        figures = [*numbers, (result.seconds, f"{result.seconds:.3f}")]
        cells = [_tag("td", "folded"), *(_tag("td", words, f' data-number="{number}"') for number, words in figures)]
        cells.append(_tag("td", " ".join(display.verdict(result)) if result.refusals else ""))
    mark = ' class="failed"' if isinstance(result, FoldError) else ""
    return f"<tr{mark}>{_tag('td', result.source)}{''.join(cells)}</tr>\n"


class HtmlReport:
    START = "<!doctype html><!-- onnxfold "

    def __init__(self, is_batch: bool) -> None:
        self._is_batch = is_batch
        self._failed: list[str] = []
        self._others: list[str] = []

    def add(self, result: Result) -> None:
        part = _row(result) if self._is_batch else "\n".join(_model(result))
        (self._failed if isinstance(result, FoldError) else self._others).append(part)

    def chunks(self) -> Iterator[bytes]:
        style, script = ((files(__package__) / name).read_text("utf-8") for name in ("report.css", "report.js"))
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        body = parts = self._failed + self._others
        if self._is_batch:
            heads = [f"<th>{_tag('button', head)}</th>" for head in _COLUMNS]
            body = [_tag("h1", f"{len(parts)} models, {len(self._failed)} failed"), _table("models", heads, parts)]
        yield (
            f'{self.START}{__version__} -->\n<html lang="en"><head><meta charset="utf-8">\n'
            '<meta http-equiv="Content-Security-Policy" '
            f"""content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">\n"""
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>onnxfold report</title><style>\n{style}</style></head><body>\n{''.join(body)}\n"
            f"<script>{script}</script></body></html>\n"
        ).encode()

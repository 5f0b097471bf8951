"""The `onnxfold` command."""

from __future__ import annotations

import io
import os
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

import onnxfold_native as ofn
from onnxfold_native._job.files import spelling
from onnxfold_native._job.settings import Settings
from onnxfold_native._light import Any
from onnxfold_native._text.words import printable
from onnxfold_native.api import check, fold_file, rehearse
from onnxfold_native.cli import display, peers
from onnxfold_native.cli.arguments import Arguments, given_flags, library_options, parsed
from onnxfold_native.errors import FoldError, OptionError, bad_option
from onnxfold_native.report import Report

Result = Report | FoldError
_FLAGS_OF_A_CHECK = {"consumer", "quiet", "report_json", "report_html"}


class _Stopped(KeyboardInterrupt):
    """Unwinds as Ctrl-C does, so that temporary files go and the report is written."""

    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        raise _Stopped(number)

    with ExitStack() as restore:
        for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)):
            if signal.getsignal(number) == signal.SIG_DFL:
                with suppress(ValueError):  # only the main thread may
                    restore.callback(signal.signal, number, signal.signal(number, stop))
        yield


def run() -> None:
    """The whole process. `main` closes all files, and Python would take longer to clear up than to fold."""
    status = main()
    try:
        sys.stdout.flush()
    except OSError:
        status = 1
    os._exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        words = list(peers.translated(sys.argv[1:] if argv is None else argv))
    except ValueError as error:
        return _wrong_usage(str(error))
    arguments = parsed(words)
    if arguments.consumer == "list" and not arguments.paths:
        print(display.profiles())
        return 0
    if not arguments.paths:
        return _wrong_usage("name a model")
    try:
        with _stopping_on_signals(), ExitStack() as stack:
            if len(arguments.paths) == 1 and not given_flags(arguments):
                return _describe(arguments.paths[0])
            if arguments.compare:
                return _compare(arguments)
            if len(arguments.paths) == 1 and arguments.explain and arguments.out_dir is None:
                return _rehearse(arguments, stack)
            if len(arguments.paths) == 1 and arguments.consumer and arguments.out_dir is None:
                return _check(arguments, stack)
            return _run(arguments, stack)
    except OptionError as error:
        return _wrong_usage(str(error))
    except KeyboardInterrupt as stop:
        print("onnxfold: stopped", file=sys.stderr)
        return 128 + (stop.number if isinstance(stop, _Stopped) else signal.SIGINT)
    except (FoldError, OSError) as error:
        print(f"onnxfold: {printable(str(error))}", file=sys.stderr)
        return 1
    except Exception as error:
        print(f"onnxfold: unexpected {type(error).__name__}: {printable(str(error))}", file=sys.stderr)
        return 1


def _wrong_usage(message: str) -> int:
    from onnxfold_native.cli.usage import make_parser

    make_parser().error(message)


def _describe(path: str) -> int:
    if os.path.isdir(path):
        raise bad_option("name a model to describe, or use --out-dir to fold a folder")
    print(ofn.inspect(path))
    return 0


def _compare(arguments: Arguments) -> int:
    if len(arguments.paths) != 1 or arguments.out_dir or arguments.report_json or arguments.report_html:
        raise bad_option("--compare takes two models and writes nothing: onnxfold A --compare B")
    comparison = ofn.compare(arguments.paths[0], arguments.compare, **library_options(arguments))
    if not (comparison.agrees and arguments.quiet):
        print(*display.comparison(comparison), sep="\n")
    return int(not comparison.agrees)


def _rehearse(arguments: Arguments, stack: ExitStack) -> int:
    path, settings = arguments.paths[0], Settings(library_options(arguments))
    reports = _open_reports(arguments, [(path, path)], stack)
    result = _result_of(lambda: rehearse(path, settings))
    for report in reports:
        report.add(result)
    _show(result, arguments, is_batch=False)
    return int(isinstance(result, FoldError))


def _check(arguments: Arguments, stack: ExitStack) -> int:
    path = arguments.paths[0]
    if given_flags(arguments) - _FLAGS_OF_A_CHECK:
        raise bad_option("with no OUT, --consumer checks the model as it is; name OUT to apply the other options")
    reports = _open_reports(arguments, [(path, path)], stack)
    result = check(path, arguments.consumer)
    for report in reports:
        report.add(result)
    if result.refusals or not arguments.quiet:
        print(*display.verdict(result), sep="\n")
    return int(bool(result.refusals))


def _run(arguments: Arguments, stack: ExitStack) -> int:
    options = library_options(arguments)
    Settings(options)  # a wrong option is wrong usage, not a failed model
    is_batch = arguments.out_dir is not None
    if is_batch:
        from onnxfold_native.cli.discovery import find_pairs
    pairs = find_pairs(arguments.paths, arguments.out_dir) if is_batch else [_single_pair(arguments.paths)]
    results: Iterable[Result]
    if is_batch or arguments.scheduler or arguments.skip_existing:
        executor = None
        if arguments.scheduler:
            from onnxfold_native.cli import cluster

            executor = stack.enter_context(cluster.connect(arguments.scheduler))
        batch = ofn.fold_many(
            pairs, jobs=arguments.jobs, executor=executor, skip_existing=arguments.skip_existing, **options
        )
        results = stack.enter_context(closing(batch))
    else:
        results = (_result_of(partial(fold_file, *pair, **options)) for pair in pairs)
    reports = _open_reports(arguments, pairs, stack)
    advance = stack.enter_context(display.progress_bar(len(pairs), is_batch and not arguments.quiet))

    tally: Counter[str] = Counter()
    for result in results:
        tally["failed" if isinstance(result, FoldError) else result.status] += 1
        for report in reports:
            report.add(result)
        _show(result, arguments, is_batch)
        advance()
    if is_batch and not arguments.quiet:
        print(f"{tally['folded']} folded, {tally['skipped']} skipped, {tally['failed']} failed")
    return int(tally["failed"] > 0)


def _open_reports(arguments: Arguments, pairs: Sequence[tuple[str, str]], stack: ExitStack) -> list[Any]:
    """Each is written at the end, also after Ctrl-C, with the models that were finished."""
    if not (arguments.report_json or arguments.report_html):
        return []
    from onnxfold_native.cli.report_file import ReportFile

    reports: dict[str, Any] = {}
    if arguments.report_json:
        from onnxfold_native.cli.json_report import JsonReport

        reports[arguments.report_json] = JsonReport()
    if arguments.report_html:
        from onnxfold_native.cli.html_report import HtmlReport

        if any(
            spelling(os.path.realpath(path)) == spelling(os.path.realpath(arguments.report_html)) for path in reports
        ):
            raise bad_option("the two reports need two files")
        reports[arguments.report_html] = HtmlReport(is_batch=arguments.out_dir is not None)
    files = [ReportFile(path, report.START, pairs, arguments.verify_inputs) for path, report in reports.items()]
    for file, report in zip(files, reports.values(), strict=True):
        stack.callback(file.write, report.chunks())
    return list(reports.values())


def _single_pair(paths: Sequence[str]) -> tuple[str, str]:
    if len(paths) != 2 or any(map(os.path.isdir, paths)):
        raise bad_option("name the files IN and OUT, or use --out-dir")
    return paths[0], paths[1]


def _result_of(fold: Callable[[], Report]) -> Result:
    try:
        return fold()
    except FoldError as error:
        return error


def _show(result: Result, arguments: Arguments, is_batch: bool) -> None:
    report = result.report if isinstance(result, FoldError) else result
    lines = []
    if not isinstance(result, FoldError) and not arguments.quiet:
        lines.append(
            display.one_line(result) if is_batch or result.status == "skipped" else display.before_and_after(result)
        )
    details = display.verification(report) if report and not arguments.quiet else []
    if report and not arguments.quiet:
        details += display.remarks(report)
    if report and report.precision and not arguments.quiet:
        details += display.precision(report)
    if report and report.consumer and not arguments.quiet and (report.refusals or not is_batch):
        details += display.verdict(report)
    if report and arguments.explain and report.status != "skipped":
        details += report.explain().splitlines() or ["There is nothing to explain."]
    if is_batch and details and not lines:
        lines.append(printable(f"{result.source}:"))
    for line in [*lines, *(f"  {line}" if is_batch else line for line in details)]:
        print(line)
    if isinstance(result, FoldError):
        print(f"onnxfold: {result}", file=sys.stderr)

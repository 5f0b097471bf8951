"""Folding many models at once."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from onnxfold_native import _core
from onnxfold_native._job.cores import usable_cores
from onnxfold_native._job.files import is_up_to_date, spelling
from onnxfold_native._job.option_kinds import integer
from onnxfold_native._job.settings import Settings
from onnxfold_native.api import check_earlier_result, fold_with
from onnxfold_native.errors import FoldError, bad_option
from onnxfold_native.options import Options, StrPath
from onnxfold_native.report import Report

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

    from typing_extensions import Unpack

Result = Report | FoldError

# Results come in order, so others run ahead of a slow model. This many at most, which bounds the memory.
_AHEAD = 256


class _Task(NamedTuple):
    source: str
    target: str
    settings: Settings


def fold_many(
    pairs: Iterable[tuple[StrPath, StrPath] | tuple[StrPath, StrPath, Options]],
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    skip_existing: bool = False,
    **options: Unpack[Options],
) -> Generator[Result, None, None]:
    """Yields a Report or a FoldError for each (source, target), in order. The work is done as you iterate.

    A third item has options for that model, each of which takes the place of the batch's. Pairs that would overwrite
    each other's files are refused at once. `jobs` threads share the cores, unless an `executor` runs the models, each
    with one thread or with `threads`. Closing the iterator stops the batch.
    """
    entries = [(os.fsdecode(source), os.fsdecode(target), own) for source, target, *own in pairs]
    jobs = min(usable_cores() if jobs is None else integer("jobs", jobs, 1), max(len(entries), 1))

    def settings_of(given: Options) -> Settings:
        settings = Settings(given)
        if executor is None:
            return settings.changed(threads=max(1, settings.threads // jobs))
        if isinstance(settings.verify_inputs, str | os.PathLike):
            settings = settings.changed(verify_inputs=os.path.abspath(settings.verify_inputs))
        return settings.changed(threads=settings.threads if given.get("threads") else 1)

    common = settings_of(options)
    tasks = [_Task(source, target, settings_of(options | own[0]) if own else common) for source, target, own in entries]
    _refuse_collisions([(source, target) for source, target, _ in tasks])
    if executor is None:
        return _in_threads(jobs, tasks, skip_existing)
    tasks = [_Task(os.path.abspath(source), os.path.abspath(target), settings) for source, target, settings in tasks]
    return _results(executor, tasks, skip_existing, None)


def _refuse_collisions(paths: list[tuple[str, str]]) -> None:
    folders: dict[str, str] = {}

    def entry(path: str) -> str:
        """The name that a write replaces: symlinks are followed up to its folder, and no further."""
        folder, name = os.path.split(path)
        if folder not in folders:
            folders[folder] = os.path.realpath(folder)
        return spelling(os.path.join(folders[folder], name))

    writers: dict[str, int] = {}
    for index, (source, target) in enumerate(paths):
        if (other := writers.setdefault(entry(target), index)) != index:
            raise bad_option(f"{paths[other][0]} and {source} would both be written to {target}")
    for index, (source, _) in enumerate(paths):
        for name in {entry(source), spelling(os.path.realpath(source))} if os.path.islink(source) else {entry(source)}:
            if (other := writers.get(name, index)) != index:
                raise bad_option(f"the result of {paths[other][0]} would overwrite {source}, another model's source")


def _fold_one(
    source: str, target: str, settings: Settings, skip_existing: bool, stop: _core.StopFlag | None, batch: int
) -> Result:
    if skip_existing and is_up_to_date(source, target):
        with suppress(FoldError):  # a result that fails a check is made again
            return check_earlier_result(source, target, settings, stop)
    try:
        return fold_with(source, target, settings, stop, batch)
    except FoldError as error:
        return error


def _in_threads(jobs: int, tasks: list[_Task], skip_existing: bool) -> Generator[Result, None, None]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(jobs, "onnxfold") as executor:
        yield from _results(executor, tasks, skip_existing, _core.StopFlag())


def _results(
    executor: Executor,
    tasks: list[_Task],
    skip_existing: bool,
    stop: _core.StopFlag | None,
) -> Generator[Result, None, None]:
    from concurrent.futures import Future

    batch = int.from_bytes(os.urandom(7), "big") + 1  # lets its saves share what they learn of a folder

    def submit(task: _Task) -> Future[Result]:
        try:
            return executor.submit(_fold_one, *task, skip_existing, stop, batch)
        except RuntimeError as error:  # the pool is broken or shut down
            refused: Future[Result] = Future()
            refused.set_exception(error)
            return refused

    waiting: Iterator[_Task] = iter(tasks)
    running: deque[Future[Result]] = deque()
    try:
        for source, target, _ in tasks:
            while len(running) < _AHEAD and (task := next(waiting, None)):
                running.append(submit(task))
            try:
                result = running[0].result()
            except Exception as error:  # whatever the executor raises for a worker that it lost
                result = FoldError("worker", f"its worker failed: {type(error).__name__}: {error}")
                result.source, result.target = source, target
            running.popleft()
            yield result
    finally:
        if stop is not None:
            stop.set()
        for future in running:
            future.cancel()

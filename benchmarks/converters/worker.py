"""python worker.py CONVERTER: judges each folder that it reads a line for, and answers with an empty line.

A converter is slow to import and may crash or hang, so it is imported once and each model gets a fork.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import signal
import sys
import traceback
from pathlib import Path

import numpy as np
from adapters import ADAPTERS, Adapter

SECONDS = 180


def fault(adapter: Adapter) -> str:
    feed, wanted = (dict(np.load(name)) for name in ("feed.npz", "wanted.npz"))
    answers = list(adapter.answers(feed, wanted))
    if [np.size(got) for got in answers] != [right.size for right in wanted.values()]:
        return "its answers have other sizes"
    for got, right in zip(answers, wanted.values(), strict=True):
        gap = np.abs(np.reshape(got, right.shape).astype(float) - right).max(initial=0)
        scale = max(np.abs(right.astype(float)).max(initial=0), 1e-9)
        if not gap <= adapter.tolerance * scale:
            return f"its answer is off by {gap / scale:.1e}"
    return ""


def judge_here(adapter: Adapter, folder: str) -> None:
    os.chdir(folder)
    os.environ["TMPDIR"] = folder
    os.setpgrp()
    signal.alarm(SECONDS)
    for stream in (1, 2):
        os.dup2(os.open("log.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    try:
        verdict = fault(adapter)
    except BaseException as error:
        traceback.print_exc()
        verdict = " ".join(f"{type(error).__name__}: {error}".split())
    Path("verdict.txt").write_text(verdict, "utf-8")


def serve(adapter: Adapter) -> None:
    replies = os.dup(1)
    os.dup2(2, 1)
    for module in adapter.modules.split():
        importlib.import_module(module)
    os.write(replies, b"\n")
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            try:
                judge_here(adapter, line.rstrip("\n"))
            finally:
                os._exit(0)  # some crash as they unload
        os.wait()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)  # a compiler that it left running
        os.write(replies, b"\n")


if __name__ == "__main__":
    serve(ADAPTERS[sys.argv[1]])

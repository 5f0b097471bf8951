"""How many cores this process may keep busy."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from contextlib import suppress


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, quota())


@functools.cache
def quota(membership: str = "/proc/self/cgroup", groups: str = "/sys/fs/cgroup") -> int:
    """In cores. A container sees all of the machine's, and is paused when it has used its share."""
    shares = [2**31]
    for folder, files in _limits(membership, groups):
        with suppress(OSError, ValueError):  # a group without a limit has no file, or says "max" or -1
            time, period = map(int, " ".join(_read(f"{folder}/{file}") for file in files).split())
            shares += [-(-time // period)] * (time > 0)
    return min(shares)


def _limits(membership: str, groups: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The folders of this process's control group and of those above it, with the files that hold the limit."""
    with suppress(OSError):
        for line in _read(membership).splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            steps = group.rstrip("/").split("/")
            for depth in range(len(steps)):
                yield f"{groups}/{controllers}{'/'.join(steps[: depth + 1])}", files


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())

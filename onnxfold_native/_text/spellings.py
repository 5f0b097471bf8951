"""Shapes and sizes as people write them, also for other tools."""

from __future__ import annotations

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def whole_number(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a whole number") from None


def byte_count(text: str) -> int:
    import re

    match = re.fullmatch(r"(\d{1,15}\.?\d*) ?([kmg]i?|)b?", text.lower())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 500KB or 10MiB")
    return int(float(match[1]) * _UNITS[match[2]])


def shape(text: str) -> list[int]:
    """`1,3`, `[1,3]` or `1x3`. A `?` becomes -1."""
    sizes = [size.strip() for size in text.strip("[]() ").replace("x", ",").split(",")]
    try:
        return [-1 if size == "?" else int(size) for size in sizes if size]
    except ValueError:
        raise ValueError(f"{text!r} is not a shape such as 1,3,?,?") from None


def named_shape(text: str) -> tuple[str, list[int]]:
    """`x=1,3` or `x:1,3`, where the name may hold either sign. A shape alone has the name ""."""
    end = max(text.rfind("="), text.rfind(":"))
    if end < 0 and not any(sign.isdecimal() or sign == "?" for sign in text):
        raise ValueError(f"{text!r} is not of the form NAME=1,3,?,?")
    return text[: max(end, 0)], shape(text[end + 1 :])

"""Words for the user. Text from a model or a file name stays text."""

from __future__ import annotations

import sys
from collections.abc import Sequence

_HALF_A_MESSAGE = 2000


def printable(text: str) -> str:
    """`text` with its control characters escaped, so that a name in a model cannot drive a terminal."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def shortened(text: str) -> str:
    """A message may quote a name or an argument of any length."""
    return text if len(text) <= 2 * _HALF_A_MESSAGE else f"{text[:_HALF_A_MESSAGE]} ... {text[-_HALF_A_MESSAGE:]}"


def in_one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def quoted(word: str) -> str:
    """As one argument in the system's shell: a POSIX one, or PowerShell."""
    import re
    import shlex

    if sys.platform == "win32":
        return (
            word
            if re.fullmatch(r"[\w=:./\\-]+", word)
            else "'{}'".format(re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word))
        )
    return shlex.quote(word)


def first_of(items: Sequence[str], most: int) -> str:
    return ", ".join([*items[:most], *["..."] * (len(items) > most)])


def some_of(names: Sequence[str], most: int) -> str:
    return first_of([f"'{name}'" for name in names[: most + 1]], most)


def listing(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def shape_in_words(shape: Sequence[int | str | None] | None) -> str:
    return "of any rank" if shape is None else f"[{','.join('?' if size is None else str(size) for size in shape)}]"


def size(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.{unit != 'B':d}f} {unit}"
        count /= 1000
    return f"{count:.2f} GB"

"""The kinds of value that options take: how each is checked, read from the command's words, and written as words."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping, Sequence

from onnxfold_native._job import profiles
from onnxfold_native._light import Any
from onnxfold_native._text import spellings
from onnxfold_native.errors import bad_option

_LARGEST = 2**63 - 1


def integer(what: str, value: Any, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise bad_option(f"{what} must be an integer, got {value!r}") from None
    if not least <= number <= _LARGEST:
        raise bad_option(f"{what} cannot be {number}")
    return number


def _by_name(option: str, given: Any) -> Mapping[str, Any]:
    if not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
        raise bad_option(f"{option} must be a dict whose keys are names, got {given!r}")
    return given


def _choice(what: str, value: Any, valid: Sequence[str]) -> Any:
    if value not in valid:
        raise bad_option(f"there is no {what} {value!r}; choose from {', '.join(valid)}")
    return value


class Kind:
    default: Any = None
    metavar: str | None = None
    action = "store"  # how argparse collects a flag that is repeated

    def checked(self, option: str, given: Any) -> Any:
        """The value in the one form that the rest of the code knows. `given` is not None."""
        return given

    def parsed(self, word: str) -> Any:
        """Raises ValueError, with a message for the user."""
        return word

    def collected(self, parsed: Any) -> Any:
        """What a caller in Python would give for all the uses of the flag."""
        return parsed

    def words(self, value: Any) -> list[str]:
        """For each use of the flag that gives this checked value."""
        return [str(value)]


class Word(Kind):
    def __init__(self, metavar: str) -> None:
        self.metavar = metavar


class Switch(Kind):
    default, action = False, "store_true"

    def checked(self, option: str, given: Any) -> bool:
        return bool(given)

    def words(self, value: bool) -> list[str]:
        return [""]


class Choice(Kind):
    """The first is the default."""

    def __init__(self, what: str, *choices: str) -> None:
        self._what, self._choices = what, choices
        self.default, self.metavar = choices[0], "{" + ",".join(choices) + "}"

    def checked(self, option: str, given: Any) -> Any:
        return _choice(self._what, given, self._choices)


class Count(Kind):
    metavar = "N"

    def __init__(self, least: int, most: int = _LARGEST, default: int | None = None) -> None:
        self._least, self._most, self.default = least, most, default

    def checked(self, option: str, given: Any) -> int:
        if self._most == _LARGEST:
            return integer(option, given, self._least)
        if not self._least <= (number := integer(option, given, 0)) <= self._most:
            raise bad_option(f"{option} must be from {self._least} to {self._most}, not {number}")
        return number

    def parsed(self, word: str) -> int:
        return spellings.whole_number(word)


class ByteCount(Count):
    metavar = "SIZE"

    def parsed(self, word: str) -> int:
        return spellings.byte_count(word)

    def words(self, value: int) -> list[str]:
        units = [("MiB", 2**20), ("KiB", 2**10), ("", 1)]
        return [next(f"{value // scale}{unit}" for unit, scale in units if value % scale == 0)]


class Tolerance(Kind):
    metavar = "X"

    def checked(self, option: str, given: Any) -> Any:
        if not (hasattr(given, "real") and given >= 0):
            raise bad_option(f"{option} must be 0 or more")
        return given

    def parsed(self, word: str) -> float:
        return float(word)


class Names(Kind):
    metavar, action = "A,B", "extend"

    def __init__(self, what: str = "", choices: Sequence[str] = (), default: Sequence[str] = ()) -> None:
        self._what, self._choices, self.default = what, choices, list(default)

    def checked(self, option: str, given: Any) -> list[str]:
        names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if not all(isinstance(name, str) for name in names):
            raise bad_option(f"{option} must be a list of names, got {given!r}")
        return [_choice(self._what, name, self._choices) for name in names] if self._choices else names

    def parsed(self, word: str) -> list[str]:
        return [name.strip() for name in word.split(",") if name.strip()]

    def words(self, value: list[str]) -> list[str]:
        return [",".join(value)]


class Files(Kind):
    default: Any = ()
    metavar, action = "FILE", "append"

    def checked(self, option: str, given: Any) -> list[str]:
        paths = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise bad_option(f"{option} must be a list of names, got {given!r}")
        return [os.path.abspath(path) for path in paths]

    def words(self, value: list[str]) -> list[str]:
        return value


class Consumer(Kind):
    metavar = "NAME"

    def checked(self, option: str, given: Any) -> str:
        if not isinstance(given, str | os.PathLike):
            raise bad_option(f"{option} must be a name or a path, got {given!r}")
        consumer = profiles.located(given) if isinstance(given, str) else os.path.abspath(os.fsdecode(given))
        profiles.load(consumer)
        return consumer


class Feed(Kind):
    metavar = "FEED"

    def checked(self, option: str, given: Any) -> Any:
        return given if isinstance(given, str | os.PathLike) else _by_name(option, given)


class ByName(Kind):
    """A dict, whose flag is given once for each name."""

    action = "append"

    def __init__(self) -> None:
        self.default = {}

    def checked_value(self, name: str, given: Any) -> Any:
        raise NotImplementedError

    def parsed_value(self, word: str) -> Any:
        raise NotImplementedError

    def value_in_words(self, value: Any) -> str:
        return str(value)

    def checked(self, option: str, given: Any) -> dict[str, Any]:
        return {name: self.checked_value(name, value) for name, value in _by_name(option, given).items()}

    def parsed(self, word: str) -> tuple[str, Any]:
        name, _, value = word.rpartition("=")
        try:
            if name:
                return name, self.parsed_value(value)
        except ValueError:
            pass
        raise ValueError(f"{word!r} is not of the form {self.metavar}")

    def collected(self, parsed: Any) -> dict[str, Any]:
        return dict(parsed)

    def words(self, value: Mapping[str, Any]) -> list[str]:
        return [f"{name}={self.value_in_words(one)}" for name, one in value.items()]


class Sizes(ByName):
    metavar = "NAME=N"

    def checked_value(self, name: str, given: Any) -> int:
        return integer(f"dimension {name!r}", given, 0)

    def parsed_value(self, word: str) -> int:
        return int(word)


class Shapes(ByName):
    """The name "" stands for a lone input, and the size -1 for an axis that is left."""

    metavar = "NAME=1,3,?,?"

    def checked(self, option: str, given: Any) -> dict[str, Any]:
        texts = [given] if isinstance(given, str) else given
        try:
            if isinstance(texts, list | tuple):
                given = dict(map(self.parsed, texts)) if all(isinstance(text, str) for text in texts) else {"": given}
            elif isinstance(given, Mapping):
                given = {"" if name is None else name: shape for name, shape in given.items()}
            return {name: self.checked_value(name or option, shape) for name, shape in _by_name(option, given).items()}
        except ValueError as error:
            raise bad_option(str(error)) from None

    def checked_value(self, name: str, given: Any) -> list[int]:
        if not isinstance(given, Iterable):
            raise bad_option(f"{name}: a shape must be a list of sizes, got {given!r}")
        sizes = spellings.shape(given) if isinstance(given, str) else given
        return [-1 if size is None else integer(f"{name}: a size", size, -1) for size in sizes]

    def parsed(self, word: str) -> tuple[str, list[int]]:
        return spellings.named_shape(word)

    def value_in_words(self, value: list[int]) -> str:
        return ",".join("?" if size < 0 else str(size) for size in value)


class Values(ByName):
    """Each becomes its shape and its elements, without importing NumPy."""

    metavar = "NAME=VALUE"

    def checked_value(self, name: str, given: Any) -> tuple[list[int], list[Any]]:
        shape: list[int] = []
        elements = [given.tolist() if hasattr(given, "tolist") else given]
        while elements and all(isinstance(row, list | tuple) and len(row) == len(elements[0]) for row in elements):
            shape.append(len(elements[0]))
            elements = [item.tolist() if hasattr(item, "tolist") else item for row in elements for item in row]
        if not any(all(isinstance(item, kind) for item in elements) for kind in (int | float, str | bytes)):
            raise bad_option(f"{name}: the value must be numbers or strings, in rows of one length")
        return list(getattr(given, "shape", shape)), elements

    def parsed_value(self, word: str) -> Any:
        """A JSON value, values between commas, or else the text itself."""
        import json

        for candidate in (word, f"[{word}]", word.lower()):
            try:
                return json.loads(candidate)
            except ValueError:
                continue
        return word

    def value_in_words(self, value: tuple[list[int], list[Any]]) -> str:
        import json

        shape, elements = value
        for length in reversed(shape):
            elements = [elements[start : start + length] for start in range(0, len(elements), length or 1)]
        return json.dumps(elements[0] if elements else [], separators=(",", ":"))


class NewNames(ByName):
    metavar = "OLD=NEW"

    def checked_value(self, name: str, given: Any) -> str:
        if not (isinstance(given, str) and given):
            raise bad_option(f"{name}: the new name must be text, got {given!r}")
        return given

    def parsed_value(self, word: str) -> str:
        return word


class Types(ByName):
    metavar = "NAME=TYPE"
    _TYPES = (
        *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
        *("bool", "bfloat16", "float16", "float32", "float64"),
    )

    def checked_value(self, name: str, given: Any) -> Any:
        """Also takes a type of NumPy."""
        return _choice("type", getattr(given, "__name__", None) or str(given), self._TYPES)

    def parsed_value(self, word: str) -> str:
        return word

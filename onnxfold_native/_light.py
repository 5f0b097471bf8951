"""What the modules of a plain fold need of `typing` and `dataclasses`, which take longer to import than a small fold.

Type checkers see the real ones.
"""

__all__ = ["TYPE_CHECKING", "Annotated", "Any", "Literal", "TypeVar", "TypedDict", "field", "overload", "record"]

TYPE_CHECKING = False

if TYPE_CHECKING:
    from dataclasses import dataclass as record
    from dataclasses import field
    from typing import Annotated, Any, Literal, TypedDict, TypeVar, overload
else:
    Any, TypeVar = object, str

    class Annotated:
        def __class_getitem__(cls, parts: tuple[object, ...]) -> tuple[object, ...]:
            return parts

    class Literal:
        def __class_getitem__(cls, values: object) -> type:
            return cls

    class TypedDict(dict):
        def __init_subclass__(cls, total: bool) -> None:
            pass

    def overload(signature: object) -> object:
        return signature

    class field:
        def __init__(self, default_factory: type) -> None:
            self.make = default_factory

    def record(cls: type | None = None, *, frozen: bool = False) -> object:
        """Gives a class of annotated fields its construction, equality and representation."""
        if cls is None:
            return lambda cls: record(cls, frozen=frozen)
        names = list(cls.__annotations__)
        defaults = {name: vars(cls)[name] for name in names if name in vars(cls)}

        def construct(self: object, *values: object, **named: object) -> None:
            given = defaults | dict(zip(names, values, strict=False)) | named
            if given.keys() != set(names) or len(values) > len(names):
                raise TypeError(f"{cls.__name__} takes {', '.join(names)}")
            vars(self).update({name: one.make() if type(one := given[name]) is field else one for name in names})

        def describe(self: object) -> str:
            return f"{cls.__name__}({', '.join(f'{name}={one!r}' for name, one in vars(self).items())})"

        def refuse_change(self: object, name: str, value: object) -> None:
            raise AttributeError(f"a {cls.__name__} cannot be changed")

        cls.__init__ = construct
        cls.__eq__ = lambda self, other: type(other) is cls and vars(self) == vars(other)
        cls.__hash__ = (lambda self: hash(tuple(vars(self).values()))) if frozen else None
        cls.__repr__ = describe
        if frozen:
            cls.__setattr__ = refuse_change
        return cls

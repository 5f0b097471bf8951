"""Options that have been checked, and their form for the core and for the command."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from onnxfold_native import _core
from onnxfold_native._job import profiles
from onnxfold_native._job.cores import usable_cores
from onnxfold_native._light import TYPE_CHECKING, Any
from onnxfold_native._text.words import quoted
from onnxfold_native.errors import bad_option
from onnxfold_native.options import ALL_PASSES, DECLARED, FOLDING, INTERFACE, PASSES, TARGET, Options

_DEFAULTS = {name: option.kind.default for name, option in DECLARED.items()}
_MOST_THREADS = 256
_ELEMENT_TYPES = {"float32": 1, "float16": 10, "bfloat16": 16}


class Settings:
    """Has an attribute for each option. `passes` is what `skip` and `fuse_operators` leave."""

    if TYPE_CHECKING:

        def __getattr__(self, option: str) -> Any: ...

    def __init__(self, options: Options) -> None:
        values = dict(_DEFAULTS)
        for name, given in options.items():
            if name not in DECLARED:
                raise TypeError(f"there is no option {name!r}; choose from {', '.join(DECLARED)}")
            if given is not None:
                values[name] = DECLARED[name].kind.checked(name, given)
        vars(self).update(values)

        chosen = [*values["passes"], *["fuse_operators"] * self.fuse_operators]
        self.passes = [name for name in ALL_PASSES if name in chosen and name not in self.skip]
        self.leaves_fusing_open = options.get("passes") is None and "fuse_operators" not in [*chosen, *self.skip]
        self.threads: int = min(values["threads"] or usable_cores(), _MOST_THREADS)
        if self.keep_float32 and not self.halves:
            raise bad_option("keep_float32 needs the precision float16 or bfloat16")
        self.repairs: dict[str, str] = {}  # what a check has put back into float32, and why
        self.rounds_as_before = False  # for a check: the widened values are rounded as a device would store them
        if self.verify_shapes and self.verify_inputs is not None:
            raise bad_option("the inputs to verify on have their own shapes, so give either those or the shapes")
        self.verify = bool(values["verify"] or self.verify_shapes) or self.verify_inputs is not None

    @property
    def has_pins(self) -> bool:
        return bool(self.input_shapes or self.dims or self.input_values)

    @property
    def halves(self) -> bool:
        return self.precision in ("float16", "bfloat16")

    @property
    def has_checks(self) -> bool:
        return bool(self.forbid_ops or self.keep_float32 or self.max_rank or self.verify)

    def changed(self, **changes: Any) -> Settings:
        other = object.__new__(Settings)
        vars(other).update(vars(self), **changes)
        return other

    def demands(self) -> _core.Profile:
        """What the user asks for themselves, so that a fold fails without it."""
        profile = _core.Profile()
        profile.opset, profile.ir_version, profile.max_rank = self.opset, self.ir_version, self.max_rank
        profile.forbidden_ops, profile.forbids_calls = self.forbid_ops, self.inline_functions
        return profile

    def profile(self) -> _core.Profile:
        profile = self.demands()
        if self.precision != "keep":
            kept = self.repairs | dict.fromkeys(self.keep_float32, "keep_float32 names it")
            profile.set_precision(_ELEMENT_TYPES[self.precision], kept, self.rounds_as_before)
        if self.consumer:
            profile.aim_at(profiles.load(self.consumer), self.leaves_fusing_open)
        return profile

    def for_core(self, passes: Iterable[str]) -> _core.Options:
        """Without what `aim` adds."""
        options = _core.Options()
        options.select_passes(list(passes))
        options.max_growth = self.max_growth
        options.external_data = getattr(_core.ExternalData, self.external_data)
        interface = options.interface
        for name, option in DECLARED.items():
            if option.group is INTERFACE and (value := getattr(self, name)):
                setattr(interface, name, value)
        interface.keeps_ports = True
        options.set_functions([function.message for function in self.definitions], [])
        return options

    def aim(self, options: _core.Options) -> _core.Options:
        """Adds all that the original of a check must not have."""
        options.profile = self.profile()
        options.interface.keeps_ports = False
        rules = [function.message for function in self.rules]
        pairs = list(zip(rules[::2], rules[1::2], strict=True))
        options.set_functions([function.message for function in self.definitions], pairs)
        return options

    def flags(self) -> Iterator[str]:
        """Those that shape the result, each with its value."""
        skipped = [name for name in PASSES if name not in self.passes]
        values = vars(self) | {
            "passes": list(PASSES),
            "skip": skipped,
            "fuse_operators": "fuse_operators" in self.passes,
        }
        for name, option in DECLARED.items():
            if option.group in (INTERFACE, FOLDING, TARGET) and values[name] != option.kind.default:
                for word in option.kind.words(values[name]):
                    yield f"{option.flag}{'=' if word.startswith('-') else ' '}{quoted(word)}" if word else option.flag

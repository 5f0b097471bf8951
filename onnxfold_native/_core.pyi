from collections.abc import Mapping, Sequence

PASSES: tuple[str, ...]
OPSETS: tuple[int, int]

class CoreError(Exception):
    args: tuple[str, str]

def operators() -> list[tuple[str, str, str, bool]]: ...
def rewrites() -> list[tuple[str, str]]: ...
def is_lfs_pointer(contents: bytes, /) -> bool: ...

class StopFlag:
    def set(self) -> None: ...

class Buffer:
    def __buffer__(self, flags: int, /) -> memoryview: ...

class Options:
    def __init__(
        self,
        passes: int,
        max_growth: int | None,
        external_data: int,
        input_shapes: Mapping[str, Sequence[int]],
        dims: Mapping[str, int],
        input_values: Mapping[str, tuple[Sequence[int], Sequence[int] | Sequence[float] | Sequence[str]]],
        inputs: Sequence[str],
        outputs: Sequence[str],
        freeze_initializers: bool,
    ) -> None: ...

class Job:
    def __init__(
        self,
        data: bytes | None,
        path: bytes,
        options: Options,
        threads: int,
        kernel_threshold: int,
        stop: StopFlag | None,
    ) -> None: ...
    def fold(self, target: bytes, /) -> None: ...
    def save(self, target: bytes, /) -> tuple[int, bytes]: ...
    def serialize(self) -> Buffer: ...
    def nodes_of_type(self, op_type: str, /) -> list[str]: ...
    bytes_before: int
    ops_before: dict[str, int]
    @property
    def bytes_after(self) -> int: ...
    @property
    def budget_ran_out(self) -> bool: ...
    @property
    def ops_after(self) -> dict[str, int]: ...
    @property
    def kernel_nodes(self) -> list[str]: ...
    @property
    def reference_nodes(self) -> list[str]: ...
    @property
    def applied_rules(self) -> list[tuple[str, str, int]]: ...
    @property
    def explanations(self) -> list[tuple[str, str, str, str]]: ...

from collections.abc import Callable, Mapping
from typing import Any, final

from numpy.typing import NDArray
from typing_extensions import Self

from ._formulas import Out, Planner
from ._inputs import Input

_Pairs = tuple[tuple[str, bytes], ...]
_Names = tuple[str, ...]
_Array = NDArray[Any]

version: str

@final
class OpenDevice:
    def __new__(cls, name: str, options: _Pairs, /) -> Self: ...
    def notice(self) -> str | None: ...

@final
class Data:
    def __new__(cls, device: OpenDevice, path: bytes, /) -> Self: ...

@final
class Plan:
    def __new__(
        cls,
        device: OpenDevice,
        text: str,
        names: _Names,
        values: tuple[object, ...],
        results: _Names,
        single: bool,
        /,
    ) -> Self: ...

@final
class Formula:
    def __new__(cls, planner: Planner, /) -> Self: ...
    def __call__(
        self, inputs: Mapping[str, Input] | None = None, /, *, out: Out = None, **named: Input
    ) -> Any: ...
    @property
    def plan_count(self) -> int: ...

@final
class Product:
    def __new__(cls, device: OpenDevice, form: tuple[object, ...], /) -> Self: ...
    def run(self, a: _Array, b: _Array, bias: _Array, c: _Array, /) -> None: ...

def check_formula(
    text: str, names: _Names, values: tuple[object, ...], /
) -> tuple[dict[str, int], bool]: ...
def list_devices() -> tuple[bytearray, ...]: ...
def run_job(
    path: bytes,
    settings: _Pairs,
    options: _Pairs,
    deliver: Callable[[bytearray, dict[str, Any]], None],
    /,
) -> None: ...

from collections.abc import Callable, Mapping
from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from ._formulas import Out, Planner
from ._inputs import Input

_Pairs = tuple[tuple[str, bytes], ...]
_Names = tuple[str, ...]
_Array = NDArray[Any]
_Samples = tuple[_Array, _Array]
_Deliver = Callable[[bytearray, dict[str, Any]], None]

version: str

@final
class OpenDevice:
    def __new__(cls, name: str, options: _Pairs, /) -> Self: ...
    def notice(self) -> str | None: ...
    def is_lost(self) -> bool: ...

@final
class DeviceArray:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def read(self) -> _Array: ...

@final
class Network:
    def __new__(cls, device: OpenDevice, path: bytes | None, settings: _Pairs, /) -> Self: ...
    def widths(self) -> tuple[int, ...]: ...
    def train(
        self, train: _Samples, test: _Samples | None, epochs: int, deliver: _Deliver, /
    ) -> None: ...
    def test(self, samples: _Samples, /) -> tuple[float, float]: ...
    def predict(self, x: _Array, outputs: _Array, /) -> None: ...
    def save(self, path: bytes, /) -> None: ...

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
def open_file(device: OpenDevice, path: bytes, /) -> DeviceArray: ...
def keep_array(device: OpenDevice, array: _Array, /) -> DeviceArray: ...
def list_devices() -> tuple[bytearray, ...]: ...
def run_job(path: bytes, settings: _Pairs, options: _Pairs, deliver: _Deliver, /) -> None: ...

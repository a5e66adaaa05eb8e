"""A network's inputs that are too large to load: rows in a file or a lazy array."""

import math
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ._devices import Device
from ._files import open_file
from ._inputs import Array
from ._native import DeviceArray
from ._slabs import most_elements, row_slabs, write_npy


def are_many_rows(data: DeviceArray) -> bool:
    is_plain = len(data.shape) >= 2 and data.dtype.kind != "c" and not data._columns
    return is_plain and math.prod(data.shape) > most_elements(data)[0]


def in_any_order(data: DeviceArray, device: str | Device) -> DeviceArray:
    """Training shuffles the rows, so those that Python reads are copied to a temporary file."""
    if not data._reader:
        return data
    with tempfile.TemporaryDirectory() as folder:
        write_npy(data, Path(folder, "x.npy"))
        return open_file(device, "x", Path(folder, "x.npy"))


def predict_in_slabs(
    predict: Callable[..., object],
    data: DeviceArray,
    shape: tuple[int, ...],
    out: Array | DeviceArray | None,
) -> Array | DeviceArray:
    outputs = out if isinstance(out, np.ndarray) else np.empty(shape, np.float32)
    for first, rows in row_slabs(data):
        try:
            predict(rows, out=outputs[first : first + len(rows)])
        except (ValueError, RuntimeError) as error:
            error.args = (f"in the rows of x from {first} on, counted from there: {error}",)
            raise
    if isinstance(out, DeviceArray):
        out._write(outputs)
    return outputs if out is None else out

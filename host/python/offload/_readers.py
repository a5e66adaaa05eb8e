"""Reading a box at a time from an array that is not in memory."""

import atexit
import math
import os
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from . import _native
from ._inputs import Array, as_array, check_form, has_mask

Sizes = tuple[int, ...]
Box = tuple[slice, ...]  # with a start and a stop on every axis

# Smaller chunks are read several at a time, since each call has a cost of its own.
BOX_BYTES = 1 << 19
BOXES_IN_BUDGET = 16
EXIT_SECONDS = 5.0  # that exiting waits for a read to end


def shape_of(box: Box) -> Sizes:
    return tuple(part.stop - part.start for part in box)


def size_of(box: Box) -> int:
    return math.prod(shape_of(box))


def whole(shape: Sizes) -> Box:
    return tuple(slice(0, size) for size in shape)


def within(box: Box, outer: Box) -> Box:
    """The box as an index of the outer one."""
    return tuple(
        slice(part.start - base.start, part.stop - base.start)
        for part, base in zip(box, outer, strict=True)
    )


def grown(chunk: Sizes, shape: Sizes, most: int) -> Sizes:
    """Whole chunks, as many as have at most so many elements. The last axes fill first."""
    box = [max(min(size, length), 1) for size, length in zip(chunk, shape, strict=True)]
    for axis in reversed(range(len(box))):
        box[axis] = min(box[axis] * max(most // math.prod(box), 1), max(shape[axis], 1))
        if box[axis] < shape[axis]:
            break
    return tuple(box)


class Reads:
    """Ends the reads of daemon threads before Python does. A thread that Python ended within h5py
    would keep its lock, and the process would hang."""

    def __init__(self) -> None:
        self.running: set[object] = set()
        self.exiting_thread: int | None = None
        atexit.register(self.end)
        os.register_at_fork(after_in_child=self.running.clear)

    def take(self, array: Any, index: Any) -> Any:
        self.running.add(token := object())
        try:
            if self.exiting_thread not in (None, threading.get_ident()):
                raise SystemExit
            return array[index]
        finally:
            self.running.discard(token)

    def end(self) -> None:
        self.exiting_thread = threading.get_ident()
        deadline = time.monotonic() + EXIT_SECONDS
        while self.running and time.monotonic() < deadline:
            time.sleep(0.001)


_reads = Reads()


class Reader:
    """Reads anything that takes a tuple of slices. It serves one call, on the calling thread."""

    reads_many = False  # it is faster with several boxes at once

    def __init__(
        self, name: str, array: Any, dtype: Any, chunk: Sizes | None, runs_any_code: bool
    ) -> None:
        """`runs_any_code` is for an array whose reading may call offload."""
        self.name, self.array, self.runs_any_code = name, array, runs_any_code
        self.shape: Sizes = tuple(map(int, array.shape))
        self.dtype = np.dtype(dtype).newbyteorder("=")
        self.chunk = chunk or (1,) * len(self.shape)
        self.chunk_bytes = math.prod(self.chunk) * self.dtype.itemsize
        check_form(name, array, self.dtype, len(self.shape))

    def open(self, device: _native.OpenDevice) -> _native.DeviceArray:
        box = self.choose_box(device.memory())
        name = self.name.encode(errors="replace")
        return _native.open_reader(device, self, name, self.dtype, self.shape, box, self.reads_many)

    def choose_box(self, budget: int) -> Sizes:
        most = min(BOX_BYTES, budget // BOXES_IN_BUDGET) // self.dtype.itemsize
        return grown(self.chunk, self.shape, most)

    def read(self, boxes: Sequence[Box]) -> list[Array]:
        """The arrays may be views, and have either byte order."""
        return [self.checked(_reads.take(self.array, box or ...), shape_of(box)) for box in boxes]

    def checked(self, part: Any, shape: Sizes) -> Array:
        if has_mask(part):
            raise TypeError(
                f"{self.name} has masked elements, and the mask would be lost; fill them with NaN, "
                "as xarray.open_dataset and dask.array.ma.filled do, and use nansum and the like; "
                "or for netCDF4's stored values call set_auto_mask(False)"
            )
        array = as_array(self.name, part)
        if array.shape != shape or not np.can_cast(array.dtype, self.dtype):
            raise ValueError(
                f"{self.name} gave {array.dtype} {array.shape} for a part that must be "
                f"{self.dtype} {shape}; it has changed, or its own dtype or sizes are wrong"
            )
        return array

    def __call__(
        self, requests: list[tuple[Sizes, Sizes]], device: _native.OpenDevice
    ) -> Iterator[Array]:
        """For the extension: each request is a first index and a shape, and `device` waits."""
        boxes = [
            tuple(slice(start, start + size) for start, size in zip(first, count, strict=True))
            for first, count in requests
        ]
        for together in [boxes] if self.reads_many else [[box] for box in boxes]:
            token = _native.reading_devices.set((*_native.reading_devices.get(), device))
            try:
                arrays = self.read(together)
            finally:
                _native.reading_devices.reset(token)
            yield from arrays

"""Slabs: parts of a file or a lazy array that are read into memory, one after another."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ._devices import Device
from ._formulas import evaluate
from ._inputs import Array
from ._native import DeviceArray
from ._readers import Box, shape_of, size_of, whole

Index = tuple[Any, ...]  # of ints, slices, None and Ellipsis

SLAB_BYTES = 1 << 24
OPEN_SLABS = 4  # as many places of one array as a loop may read side by side


def read_box(data: DeviceArray, box: Box) -> Array:
    """In the data's own type. It may be a view of the user's array."""
    if data._reader:
        array = data._reader.read([box])[0]
    else:
        bounds = {f"start{i}": part.start for i, part in enumerate(box)}
        bounds |= {f"stop{i}": part.stop for i, part in enumerate(box)}
        index = ", ".join(f"start{i}:stop{i}" for i in range(len(box)))
        budget = data._device.memory()  # half is for the slab, unless unpacking needs more
        has_room = 8 * math.prod(data._chunk) * data.dtype.itemsize <= budget
        host = Device("cpu", memory=max(budget // 2 if has_room else budget, 1 << 20))
        array = evaluate(f"x[{index}]" if box else "x", bounds, x=data, device=host)
    return np.asarray(array, data.dtype)


def most_elements(data: DeviceArray) -> tuple[int, int]:
    """Of a slab: usually, and where its chunks call for more."""
    budget, size = data._device.memory(), data.dtype.itemsize
    return min(budget // 8, SLAB_BYTES) // size, budget // 2 // size


def row_slabs(data: DeviceArray) -> Iterator[tuple[int, Array]]:
    """All of an array that has axes, as runs of rows, each with the number of its first."""
    usual, most = most_elements(data)
    row, step = max(math.prod(data.shape[1:]), 1), data._chunk[0]
    rows = max(usual // (row * step), 1) * step if row * step <= most else max(most // row, 1)
    data._defer_checks(True)
    for first in range(0, data.shape[0], rows):
        part = slice(first, min(first + rows, data.shape[0]))
        yield first, read_box(data, (part, *whole(data.shape[1:])))
    data._defer_checks(False)


def write_npy(data: DeviceArray, path: Path) -> None:
    header = {"descr": data.dtype.str, "fortran_order": False, "shape": data.shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)  # type: ignore[no-untyped-call]
        for _, slab in row_slabs(data) if data.shape else [(0, read_box(data, ()))]:
            file.write(np.ascontiguousarray(slab).data)


def places_of(index: Index, shape: tuple[int, ...]) -> list[range]:
    """What an index picks on each axis."""
    parts = [x for x in index if x is not None]
    gap = parts.index(...) if ... in parts else len(parts)
    rest = parts[gap + 1 :]
    parts = [*parts[:gap], *[slice(None)] * (len(shape) - gap - len(rest)), *rest]
    picked = (range(size)[part] for part, size in zip(parts, shape, strict=True))
    return [x if isinstance(x, range) else range(x, x + 1) for x in picked]


def box_around(places: list[range]) -> Box:
    return tuple(slice(min(x[0], x[-1]), max(x[0], x[-1]) + 1) for x in places)


def fits_slab(data: DeviceArray, index: Index) -> bool:
    places = places_of(index, data.shape)
    return all(places) and size_of(box_around(places)) <= most_elements(data)[1] // 2


class Slab:
    """Its box grows while a program is assembled. The program then calls it to read that."""

    def __init__(self, box: Box) -> None:
        self.box = box

    def __call__(self, data: DeviceArray) -> Array:
        return read_box(data, self.box)

    def take(self, places: list[range], shape: tuple[int, ...], slab: Array) -> Array:
        index = []
        for part, base in zip(places, self.box, strict=True):
            stop = part[-1] - base.start + (1 if part.step > 0 else -1)
            index.append(slice(part[0] - base.start, stop if stop >= 0 else None, part.step))
        return np.ascontiguousarray(slab[tuple(index)]).reshape(shape)


class SlabPlan:
    """Groups the parts that a loop takes of an array, so that each chunk is read once."""

    def __init__(self, data: DeviceArray) -> None:
        self.shape, self.chunk = data.shape, data._chunk
        self.usual, self.most = most_elements(data)
        self.open: list[Slab] = []

    def slab_for(self, places: list[range]) -> Slab:
        """The parts come in the order in which they are needed."""
        exact = box_around(places)
        box = tuple(
            slice(x.start - x.start % step, min(x.stop + -x.stop % step, size))
            for x, step, size in zip(exact, self.chunk, self.shape, strict=True)
        )
        box, limit = (box, self.usual) if size_of(box) <= self.most else (exact, self.most)
        found = Slab(box)
        for slab in self.open:
            pairs = zip(slab.box, box, strict=True)
            both = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in pairs)
            is_near = size_of(both) <= min(limit, size_of(slab.box) + 2 * size_of(box))
            if is_near or shape_of(both) == shape_of(slab.box):
                found, slab.box = slab, both
                break
        self.open = [found, *(x for x in self.open if x is not found)][:OPEN_SLABS]
        return found

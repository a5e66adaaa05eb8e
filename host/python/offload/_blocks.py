"""Reading boxes from blocks that can only be had whole, and may be irregular or very large."""

import bisect
import itertools
import math
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._inputs import Array
from ._readers import Box, Reader, Sizes, grown, shape_of, size_of, within

Key = Any  # of a block, or of a Dask task


def usual_size(sizes: Sequence[int]) -> int:
    """Of the blocks along an axis: theirs if they make a regular grid, and otherwise the mean."""
    sizes = [size for size in sizes if size] or [1]
    is_regular = len(set(sizes[:-1])) <= 1 and sizes[-1] <= sizes[0]
    return sizes[0] if is_regular else math.ceil(sum(sizes) / len(sizes))


def regular_sizes(chunk: Sizes, shape: Sizes) -> list[Sizes]:
    return [
        tuple(min(size, length - start) for start in range(0, length, size))
        for size, length in zip(chunk, shape, strict=True)
    ]


def overlap(first: Box, second: Box) -> Box:
    return tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop))
        for a, b in zip(first, second, strict=True)
    )


class Cache:
    """Beyond `room` bytes the least recently used go, but never the last."""

    def __init__(self, room: int, bytes_of: Callable[[Any], int]) -> None:
        self.room, self.bytes_of, self.bytes = room, bytes_of, 0
        self.values: OrderedDict[Key, tuple[Any, int]] = OrderedDict()

    def __contains__(self, key: Key) -> bool:
        return key in self.values

    def __getitem__(self, key: Key) -> Any:
        return self.values[key][0]

    def put(self, key: Key, value: Any) -> None:
        self.drop(key)
        if type(getattr(value, "base", None)) is np.ndarray and value.base.nbytes > value.nbytes:
            value = value.copy()  # so that the rest is freed
        self.values[key] = value, self.bytes_of(value)
        self.bytes += self.values[key][1]
        while self.bytes > self.room and len(self.values) > 1:
            self.drop(next(iter(self.values)))

    def drop(self, key: Key) -> None:
        self.bytes -= self.values.pop(key, (None, 0))[1]


class BlockReader(Reader):
    """A block that reaches beyond a box is kept until the rest of it has been read."""

    def __init__(
        self, name: str, array: Any, dtype: Any, sizes: Sequence[Sizes], runs_any_code: bool
    ) -> None:
        """`sizes` are those of the blocks along each axis."""
        super().__init__(name, array, dtype, tuple(map(usual_size, sizes)), runs_any_code)
        self.sizes = sizes
        self.edges = [[0, *itertools.accumulate(each)] for each in sizes]
        self.budget = 0
        self.begun = Cache(0, lambda block: block.nbytes)
        self.elements_read: Counter[Sizes] = Counter()

    def choose_box(self, budget: int) -> Sizes:
        """Blocks are not joined, since each may be costly to compute. One that the library has no
        room for is given to it in parts."""
        self.budget = budget
        largest = math.prod(map(max, self.sizes)) * self.dtype.itemsize
        self.begun.room = max(budget // 2, 4 * largest)
        if self.chunk_bytes <= budget // 6:
            return self.chunk
        return grown((1,) * len(self.chunk), self.chunk, budget // 16 // self.dtype.itemsize)

    def read_blocks(self, indices: list[Sizes]) -> list[Any]:
        return Reader.read(self, [self._box_of(index) for index in indices])

    def read(self, boxes: Sequence[Box]) -> list[Array]:
        indices = [self._blocks_in(box) for box in boxes]
        needed = dict.fromkeys(itertools.chain(*indices))
        blocks = {index: self.begun[index] for index in needed if index in self.begun}
        if missing := [index for index in needed if index not in blocks]:
            for index, block in zip(missing, self.read_blocks(missing), strict=True):
                blocks[index] = self.checked(block, shape_of(self._box_of(index)))
                self.elements_read[index] = 0
        arrays = [self._join(box, each, blocks) for box, each in zip(boxes, indices, strict=True)]
        for index in [x for x in blocks if self.elements_read[x] >= blocks[x].size]:
            self.begun.drop(index)
            del blocks[index], self.elements_read[index]
        for index, block in blocks.items():
            self.begun.put(index, block)
        return arrays

    def _box_of(self, index: Sizes) -> Box:
        return tuple(slice(x[i], x[i + 1]) for x, i in zip(self.edges, index, strict=True))

    def _blocks_in(self, box: Box) -> list[Sizes]:
        ranges = (
            range(bisect.bisect_right(edges, part.start) - 1, bisect.bisect_left(edges, part.stop))
            for edges, part in zip(self.edges, box, strict=True)
        )
        return [x for x in itertools.product(*ranges) if size_of(overlap(self._box_of(x), box))]

    def _join(self, box: Box, indices: list[Sizes], blocks: dict[Sizes, Array]) -> Array:
        joined = np.empty(shape_of(box), self.dtype) if len(indices) != 1 else None
        for index in indices:
            place = self._box_of(index)
            common = overlap(place, box)
            self.elements_read[index] += size_of(common)
            part = blocks[index][within(common, place) or ...]
            if joined is None:
                return part
            joined[within(common, box)] = part
        assert joined is not None
        return joined

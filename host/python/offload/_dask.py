"""Reading a Dask array, a few blocks at a time, with the user's own scheduler."""

import bisect
import functools
import itertools
import math
import sys
from collections import Counter, OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._inputs import Array
from ._readers import Box, Reader, Sizes, grown, shape_of, size_of, within

Key = Any  # of a task

MOST_SHARED_BYTES = 1 << 28
MOST_SHARED_TASKS = 32  # whose results one computation adds


def usual_size(sizes: Sequence[int]) -> int:
    """Of the blocks along an axis: theirs if they make a regular grid, and otherwise the mean."""
    sizes = [size for size in sizes if size] or [1]
    is_regular = len(set(sizes[:-1])) <= 1 and sizes[-1] <= sizes[0]
    return sizes[0] if is_regular else math.ceil(sum(sizes) / len(sizes))


def overlap(first: Box, second: Box) -> Box:
    return tuple(
        slice(max(a.start, b.start), min(a.stop, b.stop))
        for a, b in zip(first, second, strict=True)
    )


def given(value: Any) -> Any:
    return value


class Cache:
    """Results of tasks. Beyond `room` bytes the least recently used go, but never the last."""

    def __init__(self, room: int) -> None:
        self.room, self.bytes = room, 0
        self.values: OrderedDict[Key, tuple[Any, int]] = OrderedDict()

    def __contains__(self, key: Key) -> bool:
        return key in self.values

    def __getitem__(self, key: Key) -> Any:
        return self.values[key][0]

    def put(self, key: Key, value: Any) -> None:
        self.drop(key)
        if type(getattr(value, "base", None)) is np.ndarray and value.base.nbytes > value.nbytes:
            value = value.copy()  # so that the rest is freed
        self.values[key] = value, sys.modules["dask.sizeof"].sizeof(value)
        self.bytes += self.values[key][1]
        while self.bytes > self.room and len(self.values) > 1:
            self.drop(next(iter(self.values)))

    def drop(self, key: Key) -> None:
        self.bytes -= self.values.pop(key, (None, 0))[1]


class Graph:
    """The tasks of an array. Results that other blocks need too, as they need the mean in
    x - x.mean(), are kept from one computation to the next."""

    def __init__(self, array: Any, room: int, most_shared: int) -> None:
        dask = sys.modules["dask"]
        (array,) = dask.optimize(array)
        self.name, self.tasks = array.name, dict(array.__dask_graph__())
        self.compute = dask.base.get_scheduler(collections=[array])
        self.needs = {
            key: (dask.core.get_dependencies(self.tasks, key) - {key}) & self.tasks.keys()
            for key in list(self.tasks)
        }
        self.users = Counter(key for needed in self.needs.values() for key in needed)
        self.shared, self.most_shared = Cache(room), most_shared

    def blocks(self, indices: list[Sizes]) -> list[Any]:
        wanted = [(self.name, *index) for index in indices]
        tasks, uses, kept = self._tasks_for(wanted)
        others = {key: self.users[key] - count for key, count in uses.items()}
        fresh = [key for key in uses if others[key] and key not in kept and self._is_work(key)]
        fresh = sorted(fresh, key=others.__getitem__, reverse=True)[: self.most_shared]
        results = self.compute(tasks, [*wanted, *fresh])
        kept.update(zip(fresh, results[len(wanted) :], strict=True))
        for key in sorted(kept, key=lambda key: others.get(key, 0)):
            self.shared.put(key, kept[key])
        return list(results[: len(wanted)])

    def _is_work(self, key: Key) -> bool:
        """Rather than data, such as the array that from_array wraps."""
        task = self.tasks[key]
        return bool(self.needs[key]) or hasattr(task, "func") or type(task) is tuple

    def _tasks_for(self, wanted: list[Key]) -> tuple[dict[Key, Any], Counter[Key], dict[Key, Any]]:
        """The tasks, how many of them use each, and the kept results that stand for some."""
        tasks, kept = {}, {}
        uses: Counter[Key] = Counter()
        waiting = list(wanted)
        for key in waiting:
            if key in tasks:
                continue
            if key in self.shared:
                kept[key] = self.shared[key]
                tasks[key] = (functools.partial(given, kept[key]),)
            else:
                tasks[key] = self.tasks[key]
                uses.update(self.needs[key])
                waiting += self.needs[key]
        return tasks, uses, kept


class DaskReader(Reader):
    """A block that reaches beyond a box is kept until the rest of it has been read."""

    reads_many = True

    def __init__(self, name: str, array: Any) -> None:
        if any(map(math.isnan, array.shape)):
            raise ValueError(
                f"{name} is a Dask array whose sizes are unknown; call its compute_chunk_sizes()"
            )
        super().__init__(name, array, array.dtype, tuple(map(usual_size, array.chunks)), True)
        self.edges = [[0, *itertools.accumulate(sizes)] for sizes in array.chunks]
        self.block_bytes = math.prod(self.chunk) * self.dtype.itemsize
        self.budget = 0
        self.begun = Cache(0)
        self.elements_read: Counter[Sizes] = Counter()

    def choose_box(self, budget: int) -> Sizes:
        """Blocks are not joined, since each may be costly to compute. One that the library has no
        room for is given to it in parts."""
        self.budget = budget
        largest = math.prod(map(max, self.array.chunks)) * self.dtype.itemsize
        self.begun.room = max(budget // 2, 4 * largest)
        if self.block_bytes <= budget // 6:
            return self.chunk
        return grown((1,) * len(self.chunk), self.chunk, budget // 16 // self.dtype.itemsize)

    @functools.cached_property
    def graph(self) -> Graph:
        room = max(min(self.budget // 4, MOST_SHARED_BYTES), 3 * self.block_bytes)
        return Graph(self.array, room, min(room // self.block_bytes, MOST_SHARED_TASKS))

    def read(self, boxes: Sequence[Box]) -> list[Array]:
        indices = [self._blocks_in(box) for box in boxes]
        needed = dict.fromkeys(itertools.chain(*indices))
        blocks = {index: self.begun[index] for index in needed if index in self.begun}
        if missing := [index for index in needed if index not in blocks]:
            for index, block in zip(missing, self.graph.blocks(missing), strict=True):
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

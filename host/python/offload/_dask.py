"""Reading a Dask array, a few blocks at a time, with the user's own scheduler."""

import functools
import sys
from collections import Counter
from typing import Any

from ._blocks import BlockReader, Cache, Key
from ._readers import Sizes

MOST_SHARED_BYTES = 1 << 28
MOST_SHARED_TASKS = 32  # whose results one computation adds


def given(value: Any) -> Any:
    return value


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
        self.shared, self.most_shared = Cache(room, sys.modules["dask.sizeof"].sizeof), most_shared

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


class DaskReader(BlockReader):
    reads_many = True

    def __init__(self, name: str, array: Any) -> None:
        super().__init__(name, array, array.dtype, array.chunks, runs_any_code=True)

    @functools.cached_property
    def graph(self) -> Graph:
        room = max(min(self.budget // 4, MOST_SHARED_BYTES), 3 * self.chunk_bytes)
        return Graph(self.array, room, min(room // self.chunk_bytes, MOST_SHARED_TASKS))

    def read_blocks(self, indices: list[Sizes]) -> list[Any]:
        return self.graph.blocks(indices)

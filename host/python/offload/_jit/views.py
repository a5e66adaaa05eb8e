"""Arrays that change, and views that share their memory, on top of immutable nodes.

A Storage holds its array's present node. A view reads through its steps from there, and a write
goes back up the steps, each of which makes a new node of its parent.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .._inputs import Array
from .trace import SMALL, Node, Operand, Origin, Place

DOUBT = (
    "this array may share its memory with one that is changed in place, and offload.jit does not "
    "follow such a view (of diagonal, broadcast_to or a reshape after transposing, for example); "
    "make one of the two with .copy()"
)


class Step(Protocol):
    def __call__(self, array: Array) -> Array:
        """NumPy's view, for which no element is read."""

    def read(self, parent: Node) -> Node: ...

    def write(self, parent: Node, new: Node) -> Node:
        """The parent with its view replaced. `new` has the view's shape and type."""


@dataclass(frozen=True)
class Index:
    """Items are ints, slices, None, Ellipsis and nodes. It is a view only without arrays."""

    items: tuple[Any, ...]

    @property
    def nodes(self) -> list[Node]:
        return [item for item in self.items if isinstance(item, Node)]

    def filled(self, values: Sequence[Any]) -> tuple[Any, ...]:
        rest = iter(values)
        return tuple(next(rest) if isinstance(item, Node) else item for item in self.items)

    def __call__(self, array: Array) -> Array:
        view: Array = array[self.filled([0] * len(self.nodes))]
        return view

    def read(self, parent: Node) -> Node:
        trace = parent.trace
        node: Node = trace.derive(
            lambda x, *rest: trace.tape.index(x, self.filled(rest), trace.place()),
            lambda x, *rest: np.asarray(x)[self.filled(rest)],
            [parent, *self.nodes],
        )
        return node

    def write(self, parent: Node, new: Operand) -> Node:
        trace, operands = parent.trace, [parent, new, *self.nodes]

        def assign(x: Any, value: Any, *rest: Any) -> Array:
            changed = np.array(x)
            changed[self.filled(rest)] = value
            return changed

        if not parent.shape and not self.nodes:  # a formula takes it for a number
            return Reshape(()).read(trace.convert(new, parent.dtype))
        nodes = [x for x in operands if isinstance(x, Node)]
        if all(x.origin is Origin.FIXED and math.prod(x.shape) <= SMALL for x in nodes):
            values = [trace.evaluate(x) if isinstance(x, Node) else x for x in operands]
            return trace.constant(assign(*values))
        node: Node = trace.derive(
            lambda x, value, *rest: trace.tape.update(x, self.filled(rest), value, trace.place()),
            assign,
            operands,
        )
        return node


@dataclass(frozen=True)
class Transpose:
    axes: tuple[int, ...]

    def __call__(self, array: Array) -> Array:
        return array.transpose(self.axes)

    def read(self, parent: Node) -> Node:
        node: Node = parent.trace.apply(f"transpose({{0}}, {self.axes})", parent)
        return node

    def write(self, parent: Node, new: Node) -> Node:
        return Transpose(tuple(map(self.axes.index, range(len(self.axes))))).read(new)


@dataclass(frozen=True)
class Reshape:
    shape: tuple[int, ...]

    def __call__(self, array: Array) -> Array:
        return array.reshape(self.shape)

    def read(self, parent: Node) -> Node:
        node: Node = parent.trace.apply(f"reshape({{0}}, {self.shape})", parent)
        return node

    def write(self, parent: Node, new: Node) -> Node:
        return Reshape(parent.shape).read(new)


@dataclass(frozen=True)
class Part:
    """The real or the imaginary part of a complex array."""

    name: str

    def __call__(self, array: Array) -> Array:
        view: Array = getattr(array, self.name)
        return view

    def read(self, parent: Node) -> Node:
        node: Node = parent.trace.apply(f"{self.name}({{0}})", parent)
        return node

    def write(self, parent: Node, new: Node) -> Node:
        trace = parent.trace
        template = f"{{out}} = copy({{0}}); {{out}}.{self.name} = {{1}}"

        def assign(x: Any, value: Any) -> Array:
            changed = np.array(x)
            self(changed)[...] = value
            return changed

        node: Node = trace.derive(
            lambda *values: trace.tape.apply(template, values, trace.place()), assign, [parent, new]
        )
        return node


class Storage:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.input: Node | None = None  # the caller's array, if it is one
        self.changed_at: Place | None = None
        # Storages that may be this one's memory in NumPy, and whether one of them has changed.
        self.relatives: list[Storage] = []
        self.in_doubt = False

    def relate(self, other: "Storage") -> None:
        other.relatives = other.relatives or [other]
        self.relatives = other.relatives
        self.relatives.append(self)

    def replace(self, node: Node) -> None:
        trace = node.trace
        if self.input and self.input.is_file:
            raise trace.refusal(
                "this changes a file or a lazy array, which is only read; change a .copy() of it"
            )
        if self.input and isinstance(self.input.example, np.ndarray):
            self.input.value  # noqa: B018 - an array that is only written is an input too
            if not self.input.example.flags.writeable:
                raise ValueError(trace.located("assignment destination is read-only"))
        for other in self.relatives:
            if other is not self:
                other.in_doubt = True
                if other.input:
                    raise trace.refusal(DOUBT)
        self.relatives[:] = [self] if self.relatives else []  # the others can no longer be used
        self.node, self.changed_at = node, self.changed_at or trace.place()


class View:
    """An array: all of a storage, or one step from another view."""

    def __init__(self, node: Node, in_c_order: bool = True) -> None:
        self.trace = node.trace
        self.storage = Storage(node)
        self.parent: tuple[View, Step] | None = None
        # Of a file or a lazy array: whether a slice and np.asarray copy, and its own attributes.
        self.slice_copies = self.asarray_copies = False
        self.own_names: frozenset[str] = frozenset()
        self._in_c_order = in_c_order
        self._node, self._read_from = node, node

    @classmethod
    def of_input(cls, node: Node) -> "View":
        strides = getattr(node.example, "strides", ())
        steps = [
            abs(step) for step, size in zip(strides, node.example.shape, strict=False) if size > 1
        ]
        view = cls(node, steps == sorted(steps, reverse=True))
        view.storage.input = node
        return view

    def step(self, step: Step) -> "View":
        view = View(step.read(self.read()), self.in_c_order and not isinstance(step, Transpose))
        view.storage, view.parent, view._read_from = self.storage, (self, step), self.storage.node
        return view

    def path(self) -> list[tuple["View", Step]]:
        """Each ancestor with the step that leads on from it, the nearest first."""
        path, view = [], self
        while view.parent:
            path.append(view.parent)
            view = view.parent[0]
        return path

    @property
    def shape(self) -> tuple[int, ...]:
        return self._node.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._node.dtype

    @property
    def in_c_order(self) -> bool:
        """Whether NumPy's array is sure to have its axes in that order, with or without gaps."""
        return len(self.shape) < 2 or self._in_c_order

    def forget_order(self) -> None:
        self._in_c_order = False

    def read(self) -> Node:
        self.trace.check_open()
        if self.storage.in_doubt:
            raise self.trace.refusal(DOUBT)
        if self.parent is None:
            return self.storage.node
        if self._read_from is not self.storage.node:
            node = self.storage.node
            for _, step in reversed(self.path()):
                node = step.read(node)
            self._node, self._read_from = node, self.storage.node
        return self._node

    def write(self, new: Node) -> None:
        """`new` has this view's shape and type."""
        self.read()
        node = new
        for parent, step in self.path():
            node = step.write(parent.read(), node)
        self.storage.replace(node)
        if self.parent:
            self._node, self._read_from = new, node

    def layout(self) -> Array | None:
        """An array with NumPy's strides, if those are known. Never read its elements."""
        path = self.path()
        root = path[-1][0] if path else self
        array = root.storage.input.example if root.storage.input else None
        if not isinstance(array, np.ndarray):
            if not root.in_c_order:
                return None
            shape, size = root.shape, root.dtype.itemsize
            strides = [size * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
            array = as_strided(np.empty(1, root.dtype), shape, strides)
        for _, step in reversed(path):
            array = step(array)
        return array

    def reshape(self, shape: tuple[int, ...]) -> "View":
        """A view where NumPy makes one, and otherwise a copy."""
        if [n for n in shape if n != 1] == [n for n in self.shape if n != 1] or 0 in shape:
            return self.step(Reshape(shape))
        layout = self.layout()
        if layout is not None and reshapes_in_place(layout, shape):
            return self.step(Reshape(shape))
        copy = View(Reshape(shape).read(self.read()))
        if layout is None:
            copy.storage.relate(self.storage)
        return copy


def reshapes_in_place(array: Array, shape: tuple[int, ...]) -> bool:
    """So it does if each place where the strides jump is also the end of a new axis."""
    axes = [pair for pair in zip(array.shape, array.strides, strict=True) if pair[0] != 1]
    ends = {math.prod(shape[:axis]) for axis in range(len(shape) + 1)}
    count = 1
    for (size, stride), (next_size, next_stride) in itertools.pairwise(axes):
        count *= size
        if stride != next_size * next_stride and count not in ends:
            return False
    return True

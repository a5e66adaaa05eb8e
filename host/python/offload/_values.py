"""The values on a tape, and how they are written as statements of a graph."""

import itertools
import linecache
import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from . import _native

Place = tuple[str, int]
Sizes = tuple[int, ...]
Bounds = tuple[int, int] | None


class TapeError(ValueError):
    """A statement that the library refuses. `cause` is the message without the place."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.cause = cause


class Kind(NamedTuple):
    dtype: np.dtype[Any]
    numpy_dtype: np.dtype[Any]
    shape: Sizes
    weak: bool
    is_constant: bool


class Form:
    """All that typing knows of a value. A tape has one object for equal forms."""

    __slots__ = ("bounds", "is_selection", "kind", "size")

    def __init__(self, kind: Kind, bounds: Bounds = None) -> None:
        self.kind, self.bounds = kind, bounds
        self.is_selection = -1 in kind.shape
        self.size = abs(math.prod(kind.shape))


def number_kind(number: complex) -> Kind:
    is_large = type(number) is int and number >= 2**63
    dtype = np.dtype(np.uint64 if is_large else type(number))
    return Kind(dtype, dtype, (), True, True)


class Role(Enum):
    INPUT = auto()  # `data` is its number
    HELD = auto()  # `data` is its array
    NUMBER = auto()  # `data` is a Python number
    STATEMENT = auto()
    INDEX = auto()  # a statement. `data` is the index, or None if it holds values
    UPDATE = auto()  # likewise. The arguments start with the array and the new elements
    JOIN = auto()  # of too many items for a statement. `data` is NumPy's function and the axis


class Site:
    """A template at a place. Its values recur in a loop."""

    __slots__ = ("calls", "count", "file", "place", "quote", "template")

    def __init__(self, template: str, place: Place) -> None:
        self.template = template if "{out}" in template else "{out} = " + template
        self.place = place
        self.file = os.fsencode(place[0])
        self.quote = linecache.getline(*place).strip().encode(errors="replace")
        self.calls = frozenset(re.findall(r"[\w.]+(?=\()|@|(?<=\.)m?T\b", template))
        self.count = 0

    def refusal(self, message: str) -> TapeError:
        """The message may have the place already."""
        prefix = "{}:{}: ".format(*self.place)
        message = message.removeprefix(prefix)
        return TapeError(prefix + message, message.removesuffix(f"\n    {self.quote.decode()}"))


NOWHERE = Site("{0}", ("", 0))
_serials = itertools.count()


class Value:
    """An array or a number that never changes. `serial` is above those of its arguments."""

    __slots__ = ("arguments", "data", "form", "role", "serial", "site", "strides")

    def __init__(
        self,
        role: Role,
        form: Form,
        site: Site = NOWHERE,
        arguments: tuple["Value", ...] = (),
        data: Any = None,
        strides: Sizes | None = None,
    ) -> None:
        self.role, self.form, self.site = role, form, site
        self.arguments, self.data, self.strides = arguments, data, strides
        self.serial = next(_serials)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.form.kind.dtype

    @property
    def numpy_dtype(self) -> np.dtype[Any]:
        return self.form.kind.numpy_dtype

    @property
    def shape(self) -> Sizes:
        return self.form.kind.shape

    @property
    def weak(self) -> bool:
        return self.form.kind.weak

    @property
    def is_constant(self) -> bool:
        return self.form.kind.is_constant

    @property
    def is_selection(self) -> bool:
        return self.form.is_selection

    @property
    def is_computed(self) -> bool:
        return self.site is not NOWHERE


def ancestors(values: Iterable[Value], follows: Callable[[Value], bool]) -> list[Value]:
    """The values and their arguments, as far as `follows` holds, in the order of the tape."""
    found: set[Value] = set()
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if value not in found and follows(value):
            found.add(value)
            waiting += value.arguments
    return sorted(found, key=lambda value: value.serial)


def full_index(subscript: Value) -> tuple[Any, ...]:
    """Its index, in a form that gives a view even of one element."""
    index = subscript.data
    return tuple(index) if Ellipsis in index else (*index, Ellipsis)


def region_shape(update: Value) -> Sizes:
    return tuple(np.broadcast_to(False, update.shape)[full_index(update)].shape)


def common_bounds(forms: Iterable[Form]) -> Bounds:
    bounds = [form.bounds for form in forms]
    known = [each for each in bounds if each]
    if len(known) < len(bounds):
        return None
    return min(low for low, _ in known), max(high for _, high in known)


def spell(number: complex) -> str:
    if isinstance(number, complex):
        return f"complex({number.real!r}, {number.imag!r})"
    return f"({number!r})"


def add_statement(graph: _native.Graph, site: Site, name: str, arguments: Sequence[str]) -> None:
    try:
        graph.add(site.template.format(*arguments, out=name), site.file, site.place[1], site.quote)
    except ValueError as error:
        raise site.refusal(str(error)) from None


def find_type(site: Site, arguments: Sequence[Value]) -> int | tuple[Kind, Bounds]:
    """The type of a statement's value, or the length of its tuple.

    Only forms matter, except that a selection is known by the statements that made it.
    """
    graph = _native.Graph()
    selections = ancestors(arguments, lambda value: value.is_selection)
    names: dict[Value, str] = {}
    numbers = itertools.count()

    def name_of(value: Value) -> str:
        if value.role is Role.NUMBER:
            return spell(value.data)
        if value not in names or not selections:
            names[value] = f"x{next(numbers)}"
            graph.input(names[value], value.form.kind, value.form.bounds, None)
        return names[value]

    for value in selections:
        name = f"x{next(numbers)}"
        add_statement(graph, value.site, name, [name_of(each) for each in value.arguments])
        names[value] = name
    add_statement(graph, site, "value", [name_of(each) for each in arguments])
    found = graph.describe("value")
    return found if isinstance(found, int) else (Kind(*found[0]), found[1])

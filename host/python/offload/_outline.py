"""Which of a tape's values are needed, and where each is computed."""

import math
from collections import Counter
from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from ._values import Role, Site, Value, ancestors, region_shape

FUSED = 100  # so many statements are one formula, whether or not they repeat
COUNTED = 8  # a subscript that takes so many different indices follows a loop's counter
LARGE_ARRAY = 1 << 14  # elements; a smaller array is copied in no time
REPEATED_DEPTH = 8  # the longest chain that each segment computes again

# These cost nothing to compute again.
VIEW_NAMES = """T mT transpose swapaxes moveaxis squeeze expand_dims flip fliplr flipud broadcast_to
    reshape ravel diagonal sliding_window_view meshgrid zeros ones full arange linspace eye identity
    indices"""
VIEWS = frozenset(VIEW_NAMES.split())
OTHER_ELEMENTWISE_NAMES = """where clip astype array asarray copy real imag angle round erf erfc
    expit sinc nan_to_num zeros ones full"""
ELEMENTWISE = frozenset(
    [name for name, ufunc in vars(np).items() if type(ufunc) is np.ufunc and not ufunc.signature]
    + [name for name in np.sctypeDict if isinstance(name, str)]
    + OTHER_ELEMENTWISE_NAMES.split()
)


def find_given(
    value: Value, earlier: dict[Value, Any], serial: int
) -> tuple[dict[Value, Any], list[Value]]:
    """The earlier results that it needs, and its ancestors up to `serial` that later ones read."""
    needed = ancestors([value], lambda each: each.is_computed and each not in earlier)
    given = {x: earlier[x] for each in needed for x in each.arguments if x in earlier}
    read = (x for each in needed if each.serial > serial for x in each.arguments)
    wanted = [x for x in read if x.is_computed and x.serial <= serial and x not in given]
    return given, [x for x in dict.fromkeys(wanted) if not (x.is_selection or is_weak_array(x))]


def is_weak_array(value: Value) -> bool:
    """Beside a float32 array, such a one is computed in float32 from the start."""
    return value.weak and value.dtype.kind in "fc" and bool(value.shape)


def find_small_updates(subscripts: list[Value]) -> set[Value]:
    """The links of long chains of updates that each write a small part of a large array."""
    chains: dict[Value, list[Value]] = {}
    for value in subscripts:
        is_large = value.role is Role.UPDATE and value.form.size >= LARGE_ARRAY
        if is_large and math.prod(region_shape(value)) * COUNTED <= value.form.size:
            chains[value] = chains.pop(value.arguments[0], [])
            chains[value].append(value)
    return {value for chain in chains.values() if len(chain) >= COUNTED for value in chain}


class Outline:
    """Sorts the computed values that `roots` need. Each is in `order`, or else one of:

    repeated  computed again in each segment that reads it
    views     x[t] in a loop, which the host takes of a stored array just before it is read

    These are in `order`:

    updates   x[t] = y in a loop, where a segment writes y into the stored array
    lookups   x[t] in a loop, where x lies on a gpu, whose kernel takes t as an input
    calls     computed by NumPy: a long join, or a copy of x[t]
    """

    def __init__(
        self,
        roots: Sequence[Value],
        given: Container[Value],
        needs_formula: Callable[[Value], bool],
        is_on_gpu: Callable[[Value], bool],
    ) -> None:
        live = ancestors(roots, lambda value: value.is_computed and value not in given)
        self.roots = set(roots)
        self.uses = Counter(argument for value in live for argument in value.arguments)
        self._position = {value: i for i, value in enumerate(live)}
        self._last_use = {x: i for i, value in enumerate(live) for x in value.arguments}
        self._last_use.update(dict.fromkeys(roots, len(live)))

        counted = self._find_counted(live, needs_formula)
        self.lookups = {
            value
            for value in counted
            if value.role is Role.INDEX and is_on_gpu(value.arguments[0])
            if all(part == slice(None) for part in value.data if isinstance(part, slice))
        }
        counted -= self.lookups
        self.updates = {value for value in counted if value.role is Role.UPDATE}
        joins = {value for value in live if value.role is Role.JOIN}
        self.views = {
            value
            for value in counted - self.updates
            if value not in self.roots and (not self._is_far(value) or self._holds_nothing(value))
        }
        self.calls = joins | (counted - self.updates - self.views)
        self.on_host = {value.arguments[0] for value in counted} | counted | joins
        self.on_host.update(argument for value in joins for argument in value.arguments)

        self.repeated: dict[Value, int] = {}  # with the length of its chain
        for value in live:
            self._consider_repeating(value)
        self.order = [x for x in live if x not in self.repeated and x not in self.views]
        self.reads: dict[Value, tuple[Value, ...]] = {}
        for value in live:
            self.reads[value] = self._stored_arguments(value)

    @staticmethod
    def _find_counted(live: list[Value], needs_formula: Callable[[Value], bool]) -> set[Value]:
        subscripts = [
            value
            for value in live
            if value.role in (Role.INDEX, Role.UPDATE) and value.data is not None
            if value.arguments[0].shape and not value.arguments[0].is_selection
            if not needs_formula(value)
        ]
        by_site: dict[Site, list[Value]] = {}
        for value in subscripts:
            by_site.setdefault(value.site, []).append(value)
        counted = {
            value
            for values in by_site.values()
            if len({x.arguments[1 + (x.role is Role.UPDATE) :] for x in values}) >= COUNTED
            for value in values
        }
        counted |= find_small_updates(subscripts)
        is_short = len(live) <= FUSED and all(value.role is Role.INDEX for value in counted)
        return set() if is_short else counted

    def _is_far(self, value: Value) -> bool:
        return self._last_use[value] - self._position[value] > FUSED

    def _holds_nothing(self, value: Value) -> bool:
        """Whether its arguments are there anyway for as long as it is used."""
        return all(
            x not in self._position or self._last_use[x] >= self._last_use[value]
            for x in value.arguments
        )

    def _consider_repeating(self, value: Value) -> None:
        if value.is_selection:
            repeats = True
        elif value in self.roots or value in self.on_host or value in self.lookups:
            return
        elif self._is_view(value):
            largest = max((x.form.size for x in value.arguments if x.shape), default=None)
            spreads = largest is not None and value.form.size > largest
            repeats = spreads or (self._is_far(value) and self._holds_nothing(value))
        else:
            repeats = is_weak_array(value)
        if repeats:
            depth = 1 + max((self.repeated.get(x, 0) for x in value.arguments), default=0)
            if depth <= REPEATED_DEPTH or value.is_selection:
                self.repeated[value] = depth

    @staticmethod
    def _is_view(value: Value) -> bool:
        if value.role is Role.INDEX:
            return value.data is not None
        return bool(value.site.calls) and value.site.calls <= VIEWS

    def _stored_arguments(self, value: Value) -> tuple[Value, ...]:
        """What must be stored for it to be computed."""
        found: list[Value] = []
        for argument in value.arguments:
            if argument in self.repeated or argument in self.views:
                found += self.reads[argument]
            elif argument.role is not Role.NUMBER:
                found.append(argument)
        return tuple(dict.fromkeys(found))

    def is_elementwise(self, value: Value) -> bool:
        if value.role is Role.STATEMENT:
            return value.site.calls <= ELEMENTWISE
        is_masked = value.role is Role.UPDATE and value.arguments[-1].dtype.kind == "b"
        return value in self.updates or (is_masked and len(value.arguments) == 3)

"""Stand-ins for files and lazy arrays, and for the groups that hold them."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from .._files import File
from .._inputs import is_instance
from .._lazy import gives_copies, is_dask, is_lazy, is_xarray, open_input
from .objects import is_foreign_array
from .trace import Origin, StandIn
from .traced import Labelled, Traced
from .views import View

if TYPE_CHECKING:
    from .outer import Outer


class Group(StandIn):
    """Of h5py or Zarr. Each call looks its members up again."""

    def __init__(self, outer: Outer, group: Any, variable: str) -> None:
        self._outer, self._group, self._variable = outer, group, variable

    def __getitem__(self, key: Any) -> Any:
        script = self._outer.trace.script
        if type(key) is not str:
            raise self._outer.trace.refusal("only a name can pick a member of a group here")
        member = script.read(f"{self._variable}[{script.constant(key)}]")
        return self._outer.lift(self._group[key], member, Origin.OUTER)

    def __getattr__(self, name: str) -> Any:
        raise self._outer.trace.refusal(
            f"a group's .{name} cannot be traced; read it outside, and pass it as an argument"
        )


def lift(outer: Outer, value: Any, variable: str, origin: Origin) -> Any:
    """None for any other value. A class of the user's own is traced into, whatever it wraps."""
    trace, script = outer.trace, outer.trace.script
    if is_instance(value, "h5py", "Group") or is_instance(value, "zarr", "Group"):
        script.check_type(variable, value)
        return Group(outer, value, variable)
    if is_xarray(value) and not is_lazy(value):  # as a lazy one is once it has been loaded
        script.check_type(variable, value)
        script.check(f"not {script.constant(is_lazy)}({variable})")
        values = outer.lift(value.values, script.attribute(variable, "values"), origin)
        return Labelled(values.ref) if isinstance(values, Traced) else values
    is_array = is_foreign_array(type(value)) or gives_copies(value)
    if type(value) is not File and not (is_array and is_lazy(value)):
        return None
    script.check_type(variable, value)
    opener = functools.partial(open_input, trace.device, "an input")
    opened = script.read(f"{script.constant(opener)}({variable})")
    # It counts as data even if it is captured, so that the trace never loads it.
    view = View.of_input(trace.input(opened, opener(value), Origin.DATA))
    view.asarray_copies, view.own_names = gives_copies(value), frozenset(dir(value))
    view.slice_copies = view.asarray_copies and not is_dask(value)  # whose x[:] is x
    trace.has_dask |= is_dask(value)
    return Labelled(view) if is_xarray(value) else Traced(view)

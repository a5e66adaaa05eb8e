"""evaluate and compile, and the part of a call that no plan fits yet."""

import contextlib
import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._devices import Device, open_device, show_notice
from ._inputs import Array, Input, as_array, as_operand, check_out, fit_integers
from ._lazy import is_streamed, open_input, spare_device
from ._readers import whole

MAX_FORMULAS = 64
# Keywords that a caller may have meant as options.
OPTIONS = {"device", "results", *(Device.__init__.__kwdefaults__ or ())}

Out = Array | _native.DeviceArray | Mapping[str, Array | _native.DeviceArray] | None
Spare = _native.OpenDevice | None
Results = str | Sequence[str] | None


@dataclass(frozen=True, repr=False)
class Planner:
    """What a Formula calls on for all but its fast path."""

    text: str
    device: str | Device
    results: str | tuple[str, ...] | None

    def __repr__(self) -> str:
        return f"offload.compile({self.text!r}, device={self.device!r}, results={self.results!r})"

    def reduce(self) -> tuple[object, ...]:
        return cached_formula, (self.text, self.device, self.results)

    def adopt(
        self, inputs: Mapping[str, Input] | None = None, /, *, out: Out = None, **named: Input
    ) -> tuple[tuple[str, ...], tuple[object, ...], Out, Spare]:
        """A call's arguments as the inputs' names, their values, `out`, and its spare device."""
        for name in OPTIONS.intersection(named):
            if not re.search(rf"\b{name}\b", self.text):
                raise TypeError(
                    f"the formula has no input {name}; device= and results= belong to evaluate and "
                    "compile, and a device's options to offload.Device"
                )
        if inputs is not None:
            if not isinstance(inputs, Mapping):
                raise TypeError("give the inputs by name, as x=x, or in one dict")
            if twice := named.keys() & inputs.keys():
                raise TypeError(f"the input {min(twice)} is given twice; remove one of them")
            named = {**inputs, **named}
        out = dict(out) if isinstance(out, Mapping) else out
        targets = list(out.values()) if isinstance(out, dict) else [out]
        for target in targets:
            check_out(target)
        names = tuple(named)
        values = fit_integers(names, [self.operand(*item) for item in named.items()])
        return names, values, out, spare_device(self.device, [*values, *targets])

    def operand(self, name: str, value: Input) -> object:
        if is_streamed(value):
            data = open_input(self.device, name, value)
            return data if data.shape or not data._reader else load(name, data)  # it may be a size
        return value if isinstance(value, _native.DeviceArray) else as_operand(name, value)

    def plan(
        self,
        names: tuple[str, ...],
        values: tuple[object, ...],
        c_order: bool,
        measures: bool,
        spare: Spare,
    ) -> _native.Plan:
        """Measuring the lengths of bincounts takes passes, so their minlength is tried first."""
        if not measures and "bincount" in self.text:
            with contextlib.suppress(ValueError):
                return self.make_plan(names, values, c_order, False, spare)
            measures = True
        return self.make_plan(names, values, c_order, measures, spare)

    def make_plan(
        self,
        names: tuple[str, ...],
        values: tuple[object, ...],
        c_order: bool,
        measures: bool,
        spare: Spare,
    ) -> _native.Plan:
        device = spare or open_device(self.device)

        def plan_for(
            wanted: tuple[str, ...] | None, single: bool, in_c_order: bool
        ) -> _native.Plan:
            return _native.Plan(
                device, self.text, names, values, wanted, single, in_c_order, measures
            )

        if self.results is None:
            assigned, bare = plan_for(None, False, False).describe()
            wanted = tuple(name for name, is_result in assigned.items() if is_result)
            plan = plan_for(wanted, bare and len(assigned) == 1, c_order)
        elif isinstance(self.results, str):
            plan = plan_for((self.results,), True, c_order)
        else:
            plan = plan_for(self.results, False, c_order)
        show_notice(device)
        return plan


@functools.lru_cache(MAX_FORMULAS)
def cached_formula(
    text: str, device: str | Device, results: str | tuple[str, ...] | None
) -> _native.Formula:
    if not isinstance(text, str):
        raise TypeError(f'a formula is text, such as "sum(x * x)", not {type(text).__name__}')
    return _native.Formula(Planner(text, device, results))


def compile(
    formula: str, *, device: str | Device = "auto", results: Results = None
) -> _native.Formula:
    """Returns a function that takes the formula's inputs, and `out=`, as `evaluate` does.

    It is planned, and its text checked, on the first call with each set of types, shapes and
    strides. It can be pickled, and called from any thread.
    """
    wanted = results if results is None or isinstance(results, str) else tuple(results)
    return cached_formula(formula, device, wanted)


def evaluate(
    formula: str,
    inputs: Mapping[str, Input] | None = None,
    /,
    *,
    device: str | Device = "auto",
    results: Results = None,
    out: Out = None,
    **named: Input,
) -> Any:
    """Computes a NumPy formula on arrays, numbers and files, which are given by name.

    A lone expression gives its value. A formula that assigns names gives a dict of them, without
    the arrays that only feed later lines. `results` chooses instead: a list of names gives a dict,
    and one name its value. `out` is an array to write the result to, or a dict of them.
    The dict `inputs` takes any name, even one of these keywords. A file with settings is a dict:
    x={"file": "table.csv", "header": False}.
    """
    function = compile(formula, device=device, results=results)
    return function(out=out, **named) if inputs is None else function(inputs, out=out, **named)


def load(name: str, value: Input) -> Array:
    """Any input as an array in memory."""
    data = open_input("auto", name, value) if is_streamed(value) else value
    if not isinstance(data, _native.DeviceArray) or not data._is_file:
        return as_array(name, data)
    array = data._reader.read([whole(data.shape)])[0] if data._reader else evaluate("x", x=data)
    return np.asarray(array, data.dtype)


def keep(array: Input, *, device: str | Device = "auto") -> _native.DeviceArray:
    """Copies an array to a device, to be an input or the `out` of its formulas and products."""
    elements = load("the array", array)
    native = elements.astype(elements.dtype.newbyteorder("="), copy=False)
    return _native.keep_array(open_device(device), native)

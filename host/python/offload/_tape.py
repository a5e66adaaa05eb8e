"""The record of what a traced function computes. Each statement is typed as it is added."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np

from . import _native
from ._devices import Device, as_device, open_device
from ._formulas import load
from ._lazy import spare_device
from ._outline import find_given
from ._program import Request, compile_program
from ._values import (
    Bounds,
    Form,
    Kind,
    Place,
    Role,
    Site,
    TapeError,
    Value,
    common_bounds,
    find_type,
    number_kind,
    spell,
)

__all__ = ["Argument", "Place", "Program", "Tape", "TapeError", "Value"]

Argument = Value | complex
Program = _native.Program

# A statement gives the value of an equal one, unless that one's site has since made so many
# others. Sharing those would hold an array for each step of a loop.
SHARED_VALUES = 8
LONGEST_JOIN = 16  # in a statement
LONGEST_CHAIN = 16  # of statements on a selection
MAX_STATEMENTS = 1_000_000
NEEDS_VALUE = "must be known before"


class Tape:
    def __init__(self, device: str | Device = "auto") -> None:
        self._device = device
        self._count = 0
        self._examples: list[Any] = []
        self._guards: dict[Value, Any] = {}
        self._given: dict[Value, Any] = {}  # what the last measurement began from
        self._sites: dict[tuple[str, Place], Site] = {}
        self._forms: dict[tuple[Kind, Bounds], Form] = {}
        self._numbers: dict[str, Value] = {}
        self._types: dict[tuple[object, ...], Form | int] = {}
        self._shared: dict[tuple[object, ...], tuple[Value, int]] = {}
        # For each selection: the x[mask] that it comes of, and how many statements lie between.
        self._chains: dict[Value, tuple[Value, int]] = {}

    def input(self, example: Any) -> Value:
        """An array, a NumPy scalar, a kept array, an open file, or a Python number."""
        strides = None
        if isinstance(example, _native.DeviceArray):
            strides = example._strides
        elif isinstance(example, np.ndarray) and not example.flags.c_contiguous:
            strides = example.strides
        self._examples.append(example)
        number = len(self._examples) - 1
        return Value(Role.INPUT, self._form_of(example), data=number, strides=strides)

    def constant(self, array: Any) -> Value:
        """A copy that the program holds."""
        held = np.array(array, order="C")
        return Value(Role.HELD, self._form_of(held), data=held)

    def apply(self, template: str, arguments: Sequence[Argument], place: Place) -> Any:
        """The value of "sum({0})" or of "{out} = ...", or a tuple of values."""
        return self._add(Role.STATEMENT, template, self._values(arguments), place)

    def index(self, value: Value, index: tuple[Any, ...], place: Place) -> Value:
        """value[index]"""
        part = self._subscript(Role.INDEX, "{{0}}[{}]", [value], index, place)
        if value.role is Role.UPDATE and part.data is not None and value.data == part.data:
            new = value.arguments[1]  # as where a step reads what the step before has written
            is_small = 4 * new.form.size <= value.form.size  # or both would pass from step to step
            if new.form.kind == part.form.kind and new.is_computed and is_small:
                return new
        return part

    def update(self, value: Value, index: tuple[Any, ...], new: Argument, place: Place) -> Value:
        """A copy of the value, after copy[index] = new."""
        template = "{{out}} = copy({{0}}); {{out}}[{}] = {{1}}"
        return self._subscript(Role.UPDATE, template, [value, new], index, place)

    def join(self, name: str, values: Sequence[Argument], axis: int, place: Place) -> Value:
        """The stack or the concatenate of any number of items."""
        items = self._values(values)
        if len(items) <= LONGEST_JOIN:
            holes = "".join(f"{{{i}}}, " for i in range(len(items)))
            joined: Value = self.apply(f"{name}([{holes}], axis={axis})", items, place)
            return joined
        kind, bounds = self._joined_type(name, items, axis, place)
        site = self._site(name, place)
        return Value(Role.JOIN, self._form(kind, bounds), site, items, (getattr(np, name), axis))

    def measure(self, value: Value) -> Any:
        """A single number's value for the examples. The program is then only for that value."""
        number = self._guards[value] if value in self._guards else self._compute(value)
        self._guards[value] = number
        return number

    def finish(
        self,
        outputs: Sequence[Value],
        keep: bool = False,
        changed: Sequence[tuple[Value, Value]] = (),
    ) -> Program:
        """`changed` has pairs of an input and the value that a call writes into it."""
        changes = [(old, new) for old, new in changed if old is not new]
        request = Request(
            self._open(keep), tuple(self._examples), outputs, keep, changes, self._guards
        )
        return compile_program(request)

    def _open(self, keep: bool = False) -> _native.OpenDevice:
        if as_device(self._device) == Device():
            for example in self._examples:
                if isinstance(example, _native.DeviceArray) and not example._is_file:
                    return example._device
        spare = None if keep else spare_device(self._device, self._examples)
        return spare or open_device(self._device)

    def _compute(self, value: Value) -> Any:
        if value.role is Role.INPUT:
            example = self._examples[value.data]
            is_data = isinstance(example, _native.DeviceArray)
            return (load("an input", example) if is_data else np.asarray(example)).item()
        # A loop that measures in each step goes on from the step before, not from the start.
        last = max((guard.serial for guard in self._guards), default=-1)
        given, wanted = find_given(value, self._given, last)
        examples = tuple(self._examples)
        program = compile_program(Request(self._open(), examples, [value, *wanted], given=given))
        results = program(examples)
        if results is None:
            raise RuntimeError("an input changed its form during the call")
        fresh = (np.asarray(result, order="C") for result in results[1:])
        self._given = {**given, **dict(zip(wanted, fresh, strict=True))}
        return results[0].item()

    def _form(self, kind: Kind, bounds: Bounds = None) -> Form:
        form = self._forms.get((kind, bounds))
        if form is None:
            form = self._forms[kind, bounds] = Form(kind, bounds)
        return form

    def _form_of(self, example: Any) -> Form:
        if type(example) in (bool, int, float, complex):
            return self._form(number_kind(example))
        dtype = np.dtype(example.dtype.name)
        return self._form(Kind(dtype, dtype, example.shape, dtype.kind == "b", False))

    def _site(self, template: str, place: Place) -> Site:
        site = self._sites.get((template, place))
        if site is None:
            site = self._sites[template, place] = Site(template, place)
        return site

    def _number(self, number: complex) -> Value:
        if type(number) not in (bool, int, float, complex):
            raise TypeError(f"a tape takes its own values and Python's numbers, not {number!r}")
        text = spell(number)
        value = self._numbers.get(text)
        if value is None:
            fits = type(number) is int and -(2**63) <= number < 2**63
            bounds = (number, number) if fits and isinstance(number, int) else None
            value = Value(Role.NUMBER, Form(number_kind(number), bounds), data=number)
            self._numbers[text] = value
        return value

    def _values(self, arguments: Iterable[Argument]) -> tuple[Value, ...]:
        return tuple([x if isinstance(x, Value) else self._number(x) for x in arguments])

    def _type(self, site: Site, arguments: tuple[Value, ...]) -> Form | int:
        forms = [argument.form for argument in arguments]
        key = (site.template, *forms)
        known = self._types.get(key)
        if known is None:
            found = find_type(site, arguments)
            known = found if isinstance(found, int) else self._form(*found)
            if not any(form.is_selection for form in forms):
                self._types[key] = known
        return known

    def _add(
        self,
        role: Role,
        template: str,
        arguments: tuple[Value, ...],
        place: Place,
        data: Any = None,
    ) -> Any:
        key = (template, *arguments)
        earlier = self._shared.get(key)
        if earlier and earlier[0].site.count - earlier[1] < SHARED_VALUES:
            self._shared[key] = earlier[0], earlier[0].site.count
            return earlier[0]
        site = self._site(template, place)
        try:
            form = self._type(site, arguments)
        except TapeError as error:
            fixed = self._fix_sizes(site, arguments) if NEEDS_VALUE in error.cause else arguments
            if fixed == arguments:
                raise
            return self._add(role, template, fixed, place)
        if isinstance(form, int):
            items = (f"{site.template}; {{out}} = {{out}}[{i}]" for i in range(form))
            return tuple(self._add(role, item, arguments, place) for item in items)
        value = Value(role, form, site, arguments, data)
        site.count += 1
        self._count += 1
        if self._count > MAX_STATEMENTS:
            raise site.refusal(
                f"the function is over the limit of {MAX_STATEMENTS:,} operations; "
                "take fewer steps in it, and call it in a loop"
            )
        if form.is_selection:
            value = self._shorten(value)
        self._shared[key] = value, value.site.count
        return value

    def _shorten(self, value: Value) -> Value:
        """Puts a long chain of work on a selection back into a whole array, and selects again.

        A selection cannot pass between segments.
        """
        chains = [self._chains[x] for x in value.arguments if x.is_selection]
        first = chains[0][0] if chains else value
        length = 1 + max((length for _, length in chains), default=0)
        self._chains[value] = first, length
        if length < LONGEST_CHAIN or first.role is not Role.INDEX or first.shape != value.shape:
            return value
        array, *index = first.arguments
        subscript, place = first.site.template.partition("{0}")[2], value.site.place
        template = f"{{out}} = zeros({array.shape}, '{value.dtype}'); {{out}}{subscript} = {{0}}"
        try:
            whole = self.apply(template, [value, *index], place)
        except TapeError:  # it has been selected from again
            return value
        again: Value = self._add(Role.INDEX, "{0}" + subscript, (whole, *index), place)
        return again if again.form.kind == value.form.kind else value

    def _fix_sizes(self, site: Site, arguments: tuple[Value, ...]) -> tuple[Value, ...]:
        """Measures the single numbers that a statement needs in advance, and no others."""
        numbers = {
            value: self._compute(value)
            for value in arguments
            if value.role is not Role.NUMBER and not value.shape
            if value.dtype.kind in "iu" or value.dtype == np.float64
        }

        def fixed(chosen: dict[Value, Any]) -> tuple[Value, ...]:
            return self._values(chosen.get(value, value) for value in arguments)

        self._type(site, fixed(numbers))
        for value in list(numbers):
            fewer = {other: number for other, number in numbers.items() if other is not value}
            try:
                self._type(site, fixed(fewer))
            except TapeError:
                continue
            numbers = fewer
        self._guards.update(numbers)
        return fixed(numbers)

    def _subscript(
        self, role: Role, frame: str, first: list[Argument], index: tuple[Any, ...], place: Place
    ) -> Value:
        arguments = list(first)

        def hole(part: Argument | None) -> str:
            if part is None:
                return ""
            arguments.append(part)
            return f"{{{len(arguments) - 1}}}"

        def spelled(part: Any) -> str:
            if isinstance(part, slice):
                return f"{hole(part.start)}:{hole(part.stop)}:{hole(part.step)}"
            return "..." if part is Ellipsis else hole(part) or "None"

        template = frame.format(", ".join(map(spelled, index)) or "...")
        is_plain = all(type(part) is int for part in arguments[len(first) :])
        value: Value = self._add(
            role, template, self._values(arguments), place, index if is_plain else None
        )
        return value

    def _joined_type(
        self, name: str, items: tuple[Value, ...], axis: int, place: Place
    ) -> tuple[Kind, Bounds]:
        """From one item of each kind, and then the true length."""
        by_kind: dict[Kind, list[Form]] = {}
        for item in items:
            by_kind.setdefault(item.form.kind, []).append(item.form)
        site = self._site(f"{name}([{{0}}, {{1}}], axis={axis})", place)
        stand_ins = [
            Value(Role.INPUT, self._form(kind, common_bounds(forms)))
            for kind, forms in by_kind.items()
        ]
        if any(item.is_selection for item in stand_ins):
            raise site.refusal("a selection by a mask cannot be joined with others")
        whole = stand_ins[0]
        for item in stand_ins:
            form = cast(Form, self._type(site, (whole, item)))
            kind = form.kind._replace(shape=stand_ins[0].shape)
            whole = Value(Role.INPUT, self._form(kind, form.bounds))
        shape = list(form.kind.shape)
        shape[axis] = len(items) if name == "stack" else sum(item.shape[axis] for item in items)
        return form.kind._replace(shape=tuple(shape)), form.bounds

"""Turns a tape into a program: its segments, and the slots that carry values between them."""

import functools
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from . import _native
from ._devices import show_notice
from ._formulas import load
from ._loops import find_segments
from ._outline import COUNTED, Outline
from ._segments import Compiler, Layout, Segment, region_of
from ._slabs import Slab, SlabPlan, fits_slab, places_of
from ._values import NOWHERE, Form, Role, Site, Value, full_index

# Statements in a segment. The later ones are tried if a segment is over a limit of formulas.
LONGEST_SEGMENTS = (400, 50, 6, 1)
OVER_LIMIT = re.compile(r"\blimit\b|at most|too many")
UPLOADED_READS = 3  # an array that so many segments read is sent to the device only once

Action = _native.Plan | Callable[..., object]


@dataclass(frozen=True)
class Request:
    device: _native.OpenDevice
    examples: tuple[Any, ...]
    outputs: Sequence[Value]
    keep: bool = False
    changed: Sequence[tuple[Value, Value]] = ()
    guards: Mapping[Value, Any] = field(default_factory=dict)
    given: Mapping[Value, Any] = field(default_factory=dict)  # values that are computed already


def compile_program(request: Request) -> _native.Program:
    for longest in LONGEST_SEGMENTS:
        try:
            program = Assembler(request, longest).assemble()
            break
        except ValueError as error:
            if longest == LONGEST_SEGMENTS[-1] or not OVER_LIMIT.search(str(error)):
                raise
    show_notice(request.device)
    return program


# What a program does on the host


def is_same(found: Any, expected: Any) -> bool:
    """Tells 0.0 from -0.0, and finds NaN equal to itself."""
    return repr(np.asarray(found).item()) == repr(expected)


def copy_as(array: Any, dtype: np.dtype[Any]) -> Any:
    copy = np.array(array, dtype, order="C")
    return copy if copy.ndim else copy[()]


def join(function: Callable[..., Any], axis: int, like: Value, *items: Any) -> Any:
    return function(items, axis, out=np.empty(like.shape, like.dtype), casting="unsafe")


def upload(device: _native.OpenDevice, array: Any) -> _native.DeviceArray:
    return _native.keep_array(device, array.astype(array.dtype.newbyteorder("="), copy=False))


class Recheck:
    """Computes the guards alone, and in their order, after a call has failed."""

    def __init__(self, request: Request) -> None:
        self.device, self.guards = request.device, dict(request.guards)
        self.programs: dict[Value, _native.Program] = {}

    def __call__(self, *inputs: object) -> bool:
        for value, expected in self.guards.items():
            if value not in self.programs:
                self.programs[value] = compile_program(Request(self.device, inputs, [value]))
            found = self.programs[value](inputs)
            if found is None or not is_same(found[0], expected):
                return False
        return True


class Slots:
    """The steps of a program. An array that is no longer needed serves for the next like it."""

    def __init__(self, input_count: int) -> None:
        self.first = input_count
        self.held: list[object] = []
        self.steps: list[tuple[Action, tuple[int, ...], tuple[int, ...]]] = []
        self.free: dict[object, list[int]] = {}

    def new(self, held: object = None) -> int:
        self.held.append(held)
        return self.first + len(self.held) - 1

    def call(self, function: Callable[..., object], *reads: int) -> int:
        slot = self.new()
        self.steps.append((function, reads, (slot,)))
        return slot

    def finished_steps(self, results: Sequence[int]) -> tuple[Any, ...]:
        """Each step drops the arrays that no later one uses."""
        needed = {*results, *range(self.first)}
        needed.update(self.first + i for i, held in enumerate(self.held) if held is not None)
        steps = []
        for action, reads, writes in reversed(self.steps):
            drops = tuple({*reads, *writes} - needed)
            needed.update(drops)
            steps.append((action, reads, writes, drops))
        return tuple(reversed(steps))


class Assembler:
    def __init__(self, request: Request, longest: int) -> None:
        self.request = request
        self.on_cpu = request.device.id() == "cpu"
        self.owned: set[Value] = set()
        self.outputs = [self._own(value, value.dtype) for value in request.outputs]
        # For each value that goes into an input: that input, and the update that says where.
        self.changes: dict[Value, tuple[Value, Value | None]] = {}
        for old, new in request.changed:
            self._add_change(old, new)
        roots = [*self.outputs, *self.changes, *request.guards]
        self.outline = outline = Outline(roots, request.given, self._needs_formula, self._is_on_gpu)
        self.segments = [Segment(values) for values in find_segments(outline, longest)]

        self.last_reader: dict[Value, int] = {}
        for i, segment in enumerate(self.segments):
            for value in segment.values:
                self.last_reader.update(dict.fromkeys(outline.reads[value], i))
        for i, segment in enumerate(self.segments):
            segment.outputs = [
                value
                for value in segment.values
                if value in outline.roots or value in outline.updates or self.last_reader[value] > i
            ]
        self.in_place: dict[Value, int] = {}  # updates of an input itself, with its slot
        for new, (old, _) in list(self.changes.items()):
            self._try_in_place(old, new)
        self.uploaded = set() if self.on_cpu else self._find_uploaded()

        self.slots = Slots(len(request.examples))
        self.slot_of: dict[Value, int] = {}
        self.moved: dict[Value, int] = {}  # its copy on the host, or on the device
        self.reusable: dict[Value, object] = {}  # the kind of slot that each gives back
        self.patterns: dict[Value, Any] = {}
        self.slab_plans: dict[Value, SlabPlan] = {}  # of the files that loops take parts of
        self.slab_slots: dict[Slab, int] = {}

    # What lies where

    def _example(self, value: Value) -> Any:
        return self.request.examples[value.data] if value.role is Role.INPUT else None

    def _is_data(self, value: Value) -> bool:
        return isinstance(self._example(value), _native.DeviceArray)

    def _is_file(self, value: Value) -> bool:
        return self._is_data(value) and self._example(value)._is_file

    def _needs_formula(self, subscript: Value) -> bool:
        """Whether it is of a file, and the host cannot take it from a slab."""
        array = subscript.arguments[0]
        return self._is_file(array) and not (
            subscript.role is Role.INDEX and fits_slab(self._example(array), subscript.data)
        )

    def _is_on_gpu(self, value: Value) -> bool:
        is_made_there = value.role is Role.STATEMENT and value not in self.request.given
        return self.request.device.id().startswith("gpu") and (
            is_made_there or (self._is_data(value) and not self._is_file(value))
        )

    def _add_change(self, old: Value, new: Value) -> None:
        """Where only parts of an array on the host are new, only those are written."""
        if self._is_file(old):
            raise TypeError("a file cannot be changed in place; change a copy of it")
        updates: list[Value] = []
        array = new
        while array.role is Role.UPDATE and array.data is not None and len(updates) < COUNTED:
            updates.append(array)
            array = array.arguments[0]
        regions = [(region_of(update, {}), update) for update in reversed(updates)]
        is_partial = array is old and sum(x.form.size for x, _ in regions) < old.form.size
        if is_partial and not self._is_data(old):
            self.changes.update((region, (old, update)) for region, update in regions)
        else:
            self.changes[self._own(new, (old if self._is_data(old) else new).dtype)] = old, None

    def _try_in_place(self, old: Value, new: Value) -> None:
        """A loop writes out[t] into the caller's array, if nothing needs what that overwrites."""
        outline = self.outline
        can_fail = any(value.is_computed for value in self.request.guards)
        if new not in outline.updates or can_fail or self._is_data(old) or old.strides:
            return
        number_of = {x: i for i, segment in enumerate(self.segments) for x in segment.outputs}
        chain = [new]
        while chain[-1] in outline.updates:
            update, array = chain[-1], chain[-1].arguments[0]
            is_needed = array in outline.roots or self.last_reader[array] > number_of[update]
            if is_needed or array.dtype != update.dtype:
                return
            chain.append(array)
        if chain.pop() is old:
            self.in_place.update(dict.fromkeys(chain, old.data))
            del self.changes[new]

    def _own(self, value: Value, dtype: np.dtype[Any]) -> Value:
        """The value, or a copy of it if another result or the caller has its array."""
        if value.is_selection:
            raise value.site.refusal(
                "a selection by a mask has no fixed length, so it is no result"
            )
        is_new = value.is_computed and value not in self.request.given
        if not is_new or value in self.owned or dtype != value.dtype:
            computed = np.dtype(np.float32) if dtype == np.float16 else dtype
            template = "{0}" if dtype == value.dtype else f"astype({{0}}, '{computed}')"
            form = Form(value.form.kind._replace(dtype=computed))
            value = Value(Role.STATEMENT, form, Site(template, value.site.place), (value,))
        self.owned.add(value)
        return value

    def _is_kept(self, value: Value) -> bool:
        """Of what a segment computes."""
        if not value.shape or value in self.outline.on_host:
            return False
        if value in self.changes:
            return self._is_data(self.changes[value][0])
        return self.request.keep if value in self.owned else not self.on_cpu

    def _find_uploaded(self) -> set[Value]:
        outline = self.outline
        readers = Counter(
            x
            for segment in self.segments
            for x in {x for value in segment.values for x in outline.reads[value]}
        )
        viewed = {value.arguments[0] for value in outline.views | outline.updates | outline.calls}
        return {
            value
            for value, count in readers.items()
            if count >= UPLOADED_READS and value.shape and value not in viewed
            if not self._is_data(value) and not self._is_made_kept(value)
        }

    def _is_made_kept(self, value: Value) -> bool:
        return value.is_computed and value not in self.request.given and self._is_kept(value)

    def _pattern(self, value: Value) -> Any:
        """An array with the strides that the value has on the host. Its elements are not there."""
        if value in self.outline.views and not self._is_file(value.arguments[0]):
            return self._pattern(value.arguments[0])[full_index(value)]
        if value not in self.patterns:
            # A part of a file is dense, and has the file's type even if that is float16.
            dtype = (value.arguments[0] if value in self.outline.views else value).dtype
            strides = None if self._is_data(value) else value.strides
            dense = [
                dtype.itemsize * math.prod(value.shape[i + 1 :]) for i in range(len(value.shape))
            ]
            self.patterns[value] = as_strided(
                np.empty(1, dtype), value.shape, strides or dense, writeable=False
            )
        return self.patterns[value]

    def _layout(self, value: Value) -> Layout:
        if value not in self.outline.views:
            return value.form.kind, None if value in self.uploaded else value.strides
        view = self._pattern(value)
        strides = None if view.flags.c_contiguous else view.strides
        return value.form.kind._replace(dtype=view.dtype), strides

    # The steps

    def assemble(self) -> _native.Program:
        request, outline = self.request, self.outline
        compiler = Compiler(request.device, outline, self._layout)
        formulas = [each for each in self.segments if each.values[0] not in outline.calls]
        is_alone = len(self.segments) == 1 and not request.keep
        compiler.compile(
            formulas, is_alone and not any(self._is_data(old) for old, _ in request.changed)
        )

        self._check([value for value in request.guards if not value.is_computed])
        for i, segment in enumerate(self.segments):
            if segment.plan is None:
                self._call(segment.values[0])
            else:
                self._run(segment, i)
            self._check([value for value in segment.outputs if value in request.guards])
            self._release(segment, i)
        for file in self.slab_plans:
            self._defer_checks(file, False)
        self._write_changes(compiler)

        results = tuple([self._result(value) for value in self.outputs])
        return _native.Program(
            request.device,
            request.examples,
            tuple(self.slots.held),
            self.slots.finished_steps(results),
            results,
            tuple([old.data for old, _ in request.changed]),
            Recheck(request) if any(value.is_computed for value in request.guards) else None,
            compiler.plan_count,
        )

    def _slot(self, value: Value) -> int:
        if value.role is Role.INPUT:
            return int(value.data)
        if value in self.outline.views:
            return self._part(value)
        if value not in self.slot_of:
            held = self.request.given.get(value, value.data)
            self.slot_of[value] = self.slots.new(held)
        return self.slot_of[value]

    def _view(self, array: int, subscript: Value) -> int:
        return self.slots.call(operator.getitem, array, self.slots.new(full_index(subscript)))

    def _part(self, subscript: Value) -> int:
        array = subscript.arguments[0]
        if not self._is_file(array):
            return self._view(self._host_slot(array), subscript)
        if array not in self.slab_plans:
            self.slab_plans[array] = SlabPlan(self._example(array))
            self._defer_checks(array, True)
        places = places_of(subscript.data, array.shape)
        slab = self.slab_plans[array].slab_for(places)
        if slab not in self.slab_slots:
            self.slab_slots[slab] = self.slots.call(slab, self._slot(array))
        take = functools.partial(slab.take, places, subscript.shape)
        return self.slots.call(take, self.slab_slots[slab])

    def _defer_checks(self, file: Value, defers: bool) -> None:
        """So that the file is checked for changes once, and not for each slab."""
        self.slots.call(operator.methodcaller("_defer_checks", defers), self._slot(file))

    def _moved_slot(self, value: Value, move: Callable[[Any], object]) -> int:
        if value not in self.moved:
            self.moved[value] = self.slots.call(move, self._slot(value))
        return self.moved[value]

    def _host_slot(self, value: Value) -> int:
        if not self._is_data(value):
            return self._slot(value)
        return self._moved_slot(value, functools.partial(load, "an input"))

    def _input_slot(self, value: Value) -> int:
        if value not in self.uploaded:
            return self._slot(value)
        return self._moved_slot(value, functools.partial(upload, self.request.device))

    def _check(self, guards: list[Value]) -> None:
        for value in guards:
            expected = self.slots.new(self.request.guards[value])
            self.slots.steps.append((is_same, (self._slot(value), expected), ()))

    def _copy(self, slot: int, dtype: np.dtype[Any]) -> int:
        return self.slots.call(functools.partial(copy_as, dtype=dtype), slot)

    def _call(self, value: Value) -> None:
        if value.role is Role.JOIN:
            action = functools.partial(join, *value.data, Value(Role.HELD, value.form))
            self.slot_of[value] = self.slots.call(action, *map(self._host_slot, value.arguments))
        else:
            self.slot_of[value] = self._copy(self._part(value), value.dtype)

    def _run(self, segment: Segment, number: int) -> None:
        assert segment.plan is not None
        reads = tuple(map(self._input_slot, segment.inputs))
        writes_inputs = number == len(self.segments) - 1 and self._may_write_inputs(segment, reads)
        writes = []
        for value in segment.outputs:
            if value in self.outline.updates:
                writes.append(self._view(self._update_slot(value, number), value))
            elif writes_inputs and value in self.changes:
                writes.append(self._target_slot(*self.changes.pop(value)))
            else:
                writes.append(self._output_slot(value))
        self.slots.steps.append((segment.plan, reads, tuple(writes)))

    def _may_write_inputs(self, segment: Segment, reads: tuple[int, ...]) -> bool:
        """Not before all guards have passed. A kept array cannot be both read and written."""
        return (
            self.request.guards.keys().isdisjoint(segment.outputs)
            and self.changes.keys() <= set(segment.outputs) - self.outline.updates
            and not any(
                self._is_data(old) and old.data in reads for old, _ in self.changes.values()
            )
        )

    def _target_slot(self, old: Value, update: Value | None) -> int:
        return self._view(old.data, update) if update else int(old.data)

    def _update_slot(self, value: Value, number: int) -> int:
        """The updated array is the old one, unless that is still needed."""
        if value in self.in_place:
            return self.slot_of.setdefault(value, self.in_place[value])
        array = value.arguments[0]
        is_free = array in self.reusable and self.last_reader[array] == number
        if is_free and array.dtype == value.dtype:
            kind, slot = self.reusable.pop(array), self.slot_of[array]
        else:
            kind, slot = None, self._copy(self._host_slot(array), value.dtype)
        self.slot_of[value] = slot
        if value not in self.outline.roots:
            self.reusable[value] = kind or (value.dtype, value.shape, False)
        return slot

    def _output_slot(self, value: Value) -> int:
        is_kept = self._is_kept(value)
        kind = value.dtype, value.shape, is_kept
        if self.slots.free.get(kind):
            slot = self.slots.free[kind].pop()
        elif is_kept:
            device = self.request.device
            slot = self.slots.call(functools.partial(_native.keep_zeros, device, *kind[:2]))
        else:
            slot = self.slots.new()
        self.slot_of[value] = slot
        if value not in self.outline.roots:
            self.reusable[value] = kind
        return slot

    def _release(self, segment: Segment, number: int) -> None:
        for value in segment.values:
            for read in self.outline.reads[value]:
                if read in self.reusable and self.last_reader[read] == number:
                    kind = self.reusable.pop(read)
                    self.slots.free.setdefault(kind, []).append(self.slot_of[read])

    def _write_changes(self, compiler: Compiler) -> None:
        """Those that the last segment has not written itself."""
        for new, (old, update) in self.changes.items():
            if not self._is_data(old) and not self._is_kept(new):
                target = self._target_slot(old, update)
                self.slots.call(operator.setitem, target, self.slots.new(...), self._slot(new))
                continue
            copy = Value(Role.STATEMENT, new.form, Site(NOWHERE.template, new.site.place), (new,))
            segment = Segment([copy], [copy])
            compiler.compile([segment])
            assert segment.plan is not None
            self.slots.steps.append((segment.plan, (self._input_slot(new),), (old.data,)))

    def _result(self, value: Value) -> int:
        if self.request.keep and value.shape and not self._is_kept(value):
            return self._moved_slot(value, functools.partial(upload, self.request.device))
        return self._slot(value)

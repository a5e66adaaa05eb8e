"""Stand-ins for all that a function reaches: its arguments, globals, closures and defaults.

The function and its helpers run as copies, whose globals and cells hold stand-ins. So no real
object is touched or patched, and whatever is read passes through `Outer.lift`, which has the
script read and check it again in each call.
"""

import builtins
import collections
import dataclasses
import enum
import functools
import inspect
import logging
import sys
from collections.abc import Callable
from types import (
    CellType,
    FunctionType,
    GenericAlias,
    MethodType,
    ModuleType,
    UnionType,
)
from typing import Any

import numpy as np

from .._inputs import MAX_RANK
from .._native import DeviceArray
from . import lazy, library, objects
from .builtin_functions import REPLACEMENTS
from .by_name import title_of
from .bytecode import assignments, identity_tests, is_called
from .effects import Effects
from .functions import HANDLERS
from .number import Number
from .objects import ABSENT, SKIPPED, STATE, OuterDict, OuterList, Proxy, State, state_of
from .operands import leaves, pinned
from .script import NUMBER_TYPES
from .trace import Origin, Recorder, StandIn, Trace, is_supported
from .traced import Traced
from .views import View

MAX_ITEMS = 256  # a longer list of numbers steers the function, and is compared as a whole
PLAIN_TYPES = {type(None), type(...), str, bytes, range, np.str_, *NUMBER_TYPES}
CACHED_FUNCTION = type(functools.cache(int))
ERRSTATE_WRAPPER = np.errstate()(lambda: None).__code__
INDEX_TRICKS = (np.mgrid, np.ogrid, np.r_, np.c_)


class Inlined:
    """A jitted function, which is traced as a part of its caller."""

    __wrapped__: Callable[..., Any]


def is_plain(value: object) -> bool:
    """Whether it is immutable, and equality tells all about it."""
    if type(value) in (tuple, frozenset):
        return all(map(is_plain, value))  # type: ignore[call-overload]
    if type(value) is slice:
        return all(map(is_plain, leaves(value)))
    return type(value) in PLAIN_TYPES or issubclass(type(value), np.dtype)


def has_users_methods(kind: type) -> bool:
    members = (x for owner in kind.__mro__ for x in vars(owner).values())
    functions = (getattr(x, "fget", None) or getattr(x, "__func__", x) for x in members)
    return any(map(library.is_users_function, functions))


class Globals(Recorder):
    """It holds only what Python reads directly, and what the function assigns."""

    def __init__(self, outer: "Outer", real: dict[str, Any]) -> None:
        names = {"__import__": outer.import_module, "__build_class__": builtins.__build_class__}
        super().__init__(__name__=real.get("__name__"), __builtins__=names)
        self.outer, self.real = outer, real
        self.read: dict[str, Any] = {}

    def __missing__(self, name: str) -> Any:
        outer, script = self.outer, self.outer.trace.script
        space = self.real if name in self.real else vars(builtins)
        if not outer.trace.is_open:
            return space[name]
        if name not in self.read:
            if space is not self.real:
                script.check(f"{name!r} not in {script.constant(self.real)}")
            value = space[name]
            variable = script.read(f"{script.constant(space)}[{name!r}]")
            self.read[name] = outer.lift(value, variable, Origin.OUTER)
        value, frame = self.read[name], sys._getframe(1)
        if value is super:
            return objects.make_super
        if value is type and is_called(frame.f_code, frame.f_lasti):
            return outer.type_of
        return library.for_frame(outer.trace, value, frame)


class Outer:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        # By the id of the real thing: that, its variable, and its stand-in.
        self.lifted: dict[int, tuple[Any, str, Any]] = {}
        self.assigned_items: list[tuple[State, Any, Any]] = []
        self.effects = Effects(trace)
        self._globals: dict[int, Globals] = {}
        self._copies: list[tuple[FunctionType, list[Any]]] = []  # with what their cells held
        self._replacements: dict[Any, Any] = {
            **REPLACEMENTS,
            **self.effects.replacements,
            logging.getLogger: functools.partial(self.call_cached, logging.getLogger),
            vars: lambda value: value.__dict__,
            isinstance: objects.is_instance,
            issubclass: lambda *kinds: issubclass(*objects.real_class(kinds)),
            dataclasses.replace: self.replace_fields,
            dataclasses.fields: lambda x: dataclasses.fields(objects.class_of(x)),
            dataclasses.is_dataclass: lambda x: hasattr(x, "__dataclass_fields__"),
        }

    def lift_constant(self, value: Any) -> Any:
        return self.lift(value, self.trace.script.constant(value), Origin.FIXED)

    def lift_member(self, owner: type, name: str, part: str = "") -> Any:
        script, value = self.trace.script, vars(owner)[name]
        variable = script.read(f"{script.constant(owner)}.__dict__[{name!r}]")
        if part:
            value, variable = getattr(value, part), script.attribute(variable, part)
        return self.lift(value, variable, Origin.OUTER)

    def lift(self, value: Any, variable: str, origin: Origin) -> Any:
        """The stand-in for the value of a variable of the script.

        Arrays get the origin. Numbers are plain if it is FIXED, as for np.pi.
        """
        trace, script = self.trace, self.trace.script
        if isinstance(value, StandIn):
            (
                value.ref.trace if isinstance(value, Traced) else getattr(value, "trace", trace)
            ).check_open()
            raise trace.refusal("this value belongs to another call that is being traced")
        if value is None or value is ... or type(value) in (bool, np.bool_):
            script.check_same(variable, value)
            return value
        if type(value) in NUMBER_TYPES and origin is not Origin.FIXED:
            script.check_type(variable, value)
            return trace.numbers.setdefault(variable, Number(trace, variable, value))
        if type(value) is not tuple and is_plain(value):
            script.check_type(variable, value)
            script.check_equal(variable, value)
            return value
        if type(value) is tuple:
            return tuple(self.lift_items(value, variable, origin))
        if id(value) in self.lifted:
            _, first, stand_in = self.lifted[id(value)]
            if first != variable:
                script.check(f"{variable} is {first}")
            return stand_in
        stand_in = self.lift_new(value, variable, max(origin, Origin.OUTER))
        return self.remember(value, variable, stand_in)

    def remember(self, value: Any, variable: str, stand_in: Any) -> Any:
        self.lifted[id(value)] = (value, variable, stand_in)
        return stand_in

    def lift_new(self, value: Any, variable: str, origin: Origin) -> Any:
        script, kind = self.trace.script, type(value)

        def lift_part(name: str, origin: Origin = origin) -> Any:
            return self.lift(getattr(value, name), script.attribute(variable, name), origin)

        if kind in (np.ndarray, np.memmap, DeviceArray):
            return self.lift_array(value, variable, origin)
        if (stand_in := lazy.lift(self, value, variable, origin)) is not None:
            return stand_in
        if kind in (GenericAlias, UnionType) or kind.__name__ == "TypeAliasType":  # an annotation
            script.check_same(variable, value)
            return value
        if kind is FunctionType and value.__code__ is ERRSTATE_WRAPPER:
            script.check_same(variable, value)
            settings = inspect.getclosurevars(value).nonlocals["self"]
            if not any(getattr(settings, x, None) == "raise" for x in settings.__slots__):
                return lift_part("__wrapped__")
            raise self.trace.refusal(library.NO_FLOAT_ERRORS)
        if isinstance(value, type | ModuleType | enum.Enum):
            return self.lift_unique(value, variable)
        if library.is_users_function(value):
            return self.copy_function(value, variable)
        if kind is MethodType and title_of(value) in HANDLERS:
            script.check(f"{variable} == {script.constant(value)}")
            return library.Callee(self.trace, value)
        if kind is MethodType and isinstance(value.__func__, FunctionType | Inlined):
            script.check_type(variable, value)
            return MethodType(lift_part("__func__"), lift_part("__self__"))
        if isinstance(value, Inlined):
            script.check_type(variable, value)
            return lift_part("__wrapped__")
        if kind is functools.partial:
            script.check_type(variable, value)
            return functools.partial(lift_part("func"), *lift_part("args"), **lift_part("keywords"))
        if kind is CACHED_FUNCTION:
            script.check_same(variable, value)
            return functools.partial(self.call_cached, value)
        if any(value is x for x in INDEX_TRICKS) or value is np.s_:
            script.check_same(variable, value)
            return value if value is np.s_ else library.Callee(self.trace, value)
        if library.is_routine(value):
            return self.lift_library_function(value, variable)
        if kind is set and is_plain(tuple(value)):
            script.check(f"{variable} == {script.constant(frozenset(value))}")
            members = objects.OuterSet(value)
            vars(members)[STATE] = State(self, kind, value, variable)
            return members
        return self.lift_object(value, variable, origin)

    def lift_array(self, value: Any, variable: str, origin: Origin) -> Any:
        script = self.trace.script
        script.check_type(variable, value)
        if not is_supported(value.dtype) or len(value.shape) > MAX_RANK:
            script.check(f"{variable}.dtype == {script.constant(value.dtype)}")
            return objects.make_proxy(State(self, type(value), value, variable))
        if isinstance(value, DeviceArray):  # which device="auto" follows
            script.check_same(f"{variable}._device", value._device)
        return Traced(View.of_input(self.trace.input(variable, value, origin)))

    def lift_unique(self, value: Any, variable: str) -> Any:
        """A module, a class or a member of an enumeration."""
        self.trace.script.check_same(variable, value)
        if isinstance(value, type) and value in self._replacements:
            return self._replacements[value]
        if isinstance(value, type) and (library.is_pure(value) or issubclass(value, BaseException)):
            return library.Callee(self.trace, value) if hasattr(value, "random") else value
        if isinstance(value, enum.Enum) and not has_users_methods(type(value)):
            return value
        return objects.make_proxy(State(self, type(value), value, variable))

    def lift_library_function(self, value: Any, variable: str) -> Any:
        trace, owner = self.trace, getattr(value, "__self__", None)
        is_method = owner is not None and not isinstance(owner, ModuleType | np.ufunc)
        # A method is a new object each time that it is read.
        trace.script.check(f"{variable} {'==' if owner else 'is'} {trace.script.constant(value)}")
        if isinstance(owner, np.ufunc) and library.is_pure(owner):
            return library.Callee(trace, value)
        if value in self._replacements:
            return self._replacements[value]
        if getattr(value, "__module__", "") == "offload._jit.function":
            return lambda function=None, **_: function or (lambda inner: inner)
        if is_method or not library.is_pure(value):
            return lambda *_, **__: library.refuse_call(trace, value)
        return library.Callee(trace, value) if library.takes_traced_values(value) else value

    def lift_items(self, value: Any, variable: str, origin: Origin) -> list[Any]:
        script = self.trace.script
        script.check_type(variable, value)
        script.check(f"len({variable}) == {len(value)}")
        items = list(value)
        if len(items) > MAX_ITEMS and all(type(x) in PLAIN_TYPES and x == x for x in items):
            script.check(f"list({variable}) == {script.constant(items)}")
            script.check(
                f"list(map(type, {variable})) == {script.constant(list(map(type, items)))}"
            )
            self.trace.pinned[variable] = (self.trace.place(), hash(tuple(items)))
            return list(items)
        return [self.lift(x, script.read(f"{variable}[{i}]"), origin) for i, x in enumerate(items)]

    def lift_object(self, value: Any, variable: str, origin: Origin) -> Any:
        script, kind = self.trace.script, type(value)
        script.check_type(variable, value)
        state = State(self, kind, value, variable, origin)
        if isinstance(value, tuple):
            items = self.lift_items(value, variable, origin)
            state.read.update(zip(getattr(value, "_fields", ()), items, strict=False))
            return objects.make_proxy(state, items)
        proxy: Any
        if kind in (list, dict, collections.OrderedDict, collections.defaultdict):
            proxy = OuterList() if kind is list else OuterDict()
            vars(proxy)[STATE] = state
        else:
            proxy = objects.make_proxy(state)
        self.remember(value, variable, proxy)  # before its items, which may lead back to it
        if isinstance(value, list):
            list.extend(proxy, self.lift_items(value, variable, origin))
        elif isinstance(value, dict):
            script.check(f"list({variable}) == {script.constant(list(value))}")
            for key, item in list(value.items()):
                lifted = self.lift(item, script.read(f"{variable}[{script.constant(key)}]"), origin)
                dict.__setitem__(proxy, key if is_plain(key) else self.lift_constant(key), lifted)
        return proxy

    def copy_function(self, function: FunctionType, variable: str) -> FunctionType:
        script = self.trace.script

        def read(name: str) -> str:
            return script.attribute(variable, name)

        if variable != script.constant(function):
            script.check_type(variable, function)
            script.check_same(read("__globals__"), function.__globals__)
        script.check_same(read("__code__"), function.__code__)
        for line, kind in identity_tests(function.__code__):
            self.trace.identified.add(kind)
            if kind in (int, float):
                cause = "`is` cannot be traced for a number; use == or np.isnan"
                raise self.trace.refusal(cause, (function.__code__.co_filename, line))
        space = function.__globals__
        if id(space) not in self._globals:
            self._globals[id(space)] = Globals(self, space)
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(
            function.__code__, self._globals[id(space)], function.__name__, None, cells
        )
        self.remember(function, variable, copy)  # before its closure, which may hold it

        contents = []
        for i, cell in enumerate(function.__closure__ or ()):
            contents.append(cell_contents(cell))
            if contents[i] is not ABSENT:
                source = script.read(f"{read('__closure__')}[{i}].cell_contents")
                cells[i].cell_contents = contents[i] = self.lift(contents[i], source, Origin.OUTER)
        self._copies.append((copy, contents))
        for name in ("__defaults__", "__kwdefaults__"):
            # A function that has none cannot have relied on one.
            if (defaults := getattr(function, name)) is not None:
                setattr(copy, name, self.lift(defaults, read(name), Origin.OUTER))
        if vars(function):
            vars(copy).update(self.lift(vars(function), read("__dict__"), Origin.OUTER))
        contents.append(dict(vars(copy)))
        return copy

    def check_assignments(self) -> None:
        """Refuses a trace that assigned a global or a variable of an outer function."""
        for function, (*contents, attributes) in self._copies:
            code, space = function.__code__, function.__globals__
            assert isinstance(space, Globals)
            # `x += y` on an array assigns the same array.
            names = [
                x for x in space if x[:2] != "__" and space[x] is not space.read.get(x, ABSENT)
            ]
            cells = zip(code.co_freevars, function.__closure__ or (), contents, strict=True)
            names += [name for name, cell, first in cells if cell_contents(cell) is not first]
            for name in names:
                for line in assignments(code, name):
                    raise self.trace.refusal(
                        f"this assigns {name}, and {SKIPPED}", (code.co_filename, line)
                    )
            if any(x is not attributes.get(name, ABSENT) for name, x in vars(function).items()):
                place = (code.co_filename, code.co_firstlineno)
                raise self.trace.refusal(
                    f"an attribute of this function is assigned, and {SKIPPED}", place
                )

    def settled_key(self, key: Any) -> Any:
        key = pinned(key)
        if not is_plain(key):
            raise self.trace.refusal(
                "only a number or a text can be the key of an item that is assigned"
            )
        return key

    # What the function calls in place of Python's own

    def import_module(self, name: str, space: Any = None, *args: Any) -> Any:
        return self.lift_constant(__import__(name, getattr(space, "real", space), *args))

    def type_of(self, *args: Any) -> Any:
        if len(args) != 1:
            return type(*args)
        if isinstance(args[0], Proxy | objects.Container | objects.OuterSet):
            return self.lift_constant(state_of(args[0]).kind)
        return args[0].__class__

    def replace_fields(self, instance: Any, /, **changes: Any) -> Any:
        names = [x.name for x in dataclasses.fields(instance.__class__) if x.init]
        return self.type_of(instance)(**{x: getattr(instance, x) for x in names} | changes)

    def call_cached(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A function with functools.cache, which each call asks again."""
        script = self.trace.script
        args, kwargs = pinned((args, kwargs))
        if not all(is_plain(x) or type(x) is type for x in leaves((args, kwargs))):
            raise self.trace.refusal(
                "a cached function takes only numbers and texts here; call it outside"
            )
        arguments = f"*{script.constant(args)}, **{script.constant(kwargs)}"
        variable = script.read(f"{script.constant(function)}({arguments})")
        return self.lift(function(*args, **kwargs), variable, Origin.OUTER)


def cell_contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT

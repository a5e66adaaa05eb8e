"""Stand-ins for objects, classes, modules, lists and dicts.

Reading from one adds a check to the script. A change stays in the stand-in until the trace ends,
and the script then repeats it on the real thing, or it is refused.
"""

from __future__ import annotations

import copy
import copyreg
import enum
import functools
import sys
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass, field
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn

from . import library
from .operands import dummy
from .trace import INSTALLED, Origin, StandIn, is_users

if TYPE_CHECKING:
    from .outer import Outer

ABSENT: Any = object()
STATE = "<state>"  # its key in a Proxy's __dict__; the other keys are attributes that were assigned
CONTAINERS = (tuple, list, dict)
NOT_FORWARDED = {
    *("__class__", "__new__", "__init__", "__del__", "__init_subclass__", "__class_getitem__"),
    *("__getattribute__", "__getattr__", "__setattr__", "__delattr__", "__subclasshook__"),
    *("__get__", "__set__", "__delete__", "__set_name__", "__prepare__", "__dir__"),
}
MUTATORS = (
    *("add", "discard", "difference_update", "intersection_update", "symmetric_difference_update"),
    *("__iand__", "__isub__", "__ixor__"),
    *("append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse", "update"),
    *("popitem", "__delitem__", "__iadd__", "__imul__", "__ior__"),
)
SKIPPED = "a later call would skip that; return the value, and store it outside the function"


@dataclass
class State:
    outer: Outer
    kind: type  # the real class
    # The real object and its variable, unless the function made it.
    target: Any = ABSENT
    variable: str = ""
    origin: Origin = Origin.OUTER
    read: dict[str, Any] = field(default_factory=dict)


def state_of(value: object) -> State:
    state: State = object.__getattribute__(value, "__dict__")[STATE]
    return state


def assigned(value: object) -> dict[str, Any]:
    attributes = object.__getattribute__(value, "__dict__")
    return {name: item for name, item in attributes.items() if name != STATE}


def find(classes: tuple[type, ...], name: str) -> tuple[type, Any]:
    return next(((x, vars(x)[name]) for x in classes if name in vars(x)), (object, ABSENT))


class Proxy(StandIn):
    """Each class of the user's gets a subclass of this, with its special methods."""

    def __getattribute__(self, name: str) -> Any:
        state, frame = state_of(self), sys._getframe(1)
        outer = state.outer
        if name == "__class__":
            return outer.lift_constant(state.kind) if is_users(frame) else state.kind
        outer.trace.check_open()
        return library.for_frame(outer.trace, attribute(self, state, name), frame)

    def __setattr__(self, name: str, value: Any) -> None:
        state = state_of(self)
        trace = state.outer.trace
        if isinstance(state.target, type | ModuleType):
            if state.read.get(name, ABSENT) is not value:
                raise trace.refusal(f"this assigns {name} of a class or a module, and {SKIPPED}")
            return
        owner, method = find(state.kind.__mro__, "__setattr__")
        if isinstance(method, FunctionType) or method is dict.__setitem__:
            bind(self, owner, "__setattr__")(name, value)
        elif owner in (object, SimpleNamespace, *CONTAINERS):
            set_attribute(self, name, value)
        else:
            raise trace.refusal(f"this changes a {state.kind.__name__}, and {SKIPPED}")

    def __delattr__(self, name: str) -> None:
        raise state_of(self).outer.trace.refusal(
            f"this deletes {name}, and a later call would skip that"
        )


def set_attribute(proxy: Proxy, name: str, value: Any) -> None:
    state = state_of(proxy)
    owner, descriptor = find(state.kind.__mro__, name)
    if isinstance(descriptor, property) and descriptor.fset:
        state.outer.lift_member(owner, name, "fset")(proxy, value)
    elif library.is_users_function(getattr(type(descriptor), "__set__", None)):
        state.outer.lift_member(owner, name).__set__(proxy, value)
    elif hasattr(descriptor, "__set__") and not isinstance(descriptor, MemberDescriptorType):
        raise state.outer.trace.refusal(
            f"{name} is a descriptor, and assigning to it cannot be traced"
        )
    else:
        attributes_of(proxy)[name] = value


class Attributes(MutableMapping[str, Any]):
    """An instance's __dict__: what the function has assigned, over what the real one holds."""

    def __init__(self, proxy: Proxy) -> None:
        self.proxy, self.state = proxy, state_of(proxy)
        self.own = object.__getattribute__(proxy, "__dict__")
        self.script, self.real = self.state.outer.trace.script, real_attributes(self.state.target)

    def variable(self) -> str:
        return self.script.attribute(self.state.variable, "__dict__")

    def __getitem__(self, name: str) -> Any:
        state = self.state
        if name in self.own or self.real is None:
            return self.own[name]
        if name not in self.real:
            self.script.check(f"{name!r} not in {self.variable()}")
        value = self.real[name]
        return state.outer.lift(
            value, self.script.read(f"{self.variable()}[{name!r}]"), state.origin
        )

    def __setitem__(self, name: str, value: Any) -> None:
        self.own[name] = value

    def __delitem__(self, name: str) -> None:
        Proxy.__delattr__(self.proxy, name)

    def __iter__(self) -> Iterator[str]:
        if self.real is not None:
            self.script.check(f"list({self.variable()}) == {self.script.constant(list(self.real))}")
        return iter({**(self.real or {}), **assigned(self.proxy)})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def copy(self) -> dict[str, Any]:
        return dict(self)


def real_attributes(target: Any) -> dict[str, Any] | None:
    try:
        attributes: dict[str, Any] = object.__getattribute__(target, "__dict__")
    except AttributeError:
        return None
    return attributes


def attributes_of(proxy: Any) -> MutableMapping[str, Any]:
    """A dict may be its own __dict__, so that its items are attributes too."""
    state = state_of(proxy)
    if isinstance(state.target, dict) and real_attributes(state.target) is state.target:
        state.outer.trace.script.check(f"{state.variable}.__dict__ is {state.variable}")
        items: MutableMapping[str, Any] = proxy
        return items
    return Attributes(proxy)


def is_foreign_array(kind: type) -> bool:
    """Such as a tensor, a data frame or a masked array, unlike a class of the user's."""
    owner, method = find(kind.__mro__, "__array__")
    is_own = library.is_users_function(method) and INSTALLED not in method.__code__.co_filename
    return owner is not object and not is_own


def is_computed(state: State, name: str) -> bool:
    """Whether the user's code gives an attribute that is not in the instance's __dict__."""
    member = find(state.kind.__mro__, name)[1]
    if member is ABSENT:
        hook = find(state.kind.__mro__, "__getattr__")[1]
        return hook in (dict.__getitem__, dict.get) or library.is_users_function(hook)
    return isinstance(member, functools.cached_property) or has_users_getter(member)


def has_users_getter(member: Any) -> bool:
    return library.is_users_function(getattr(type(member), "__get__", None))


def reduced(proxy: Proxy, state: State) -> Any:
    """What copy.copy and copy.deepcopy make another one from."""
    if library.is_library(library.module_of(state.kind)) and state.kind is not SimpleNamespace:
        library.refuse_call(state.outer.trace, copy.copy)
    if isinstance(proxy, tuple):
        return lambda *items: make_proxy(State(state.outer, state.kind), items), tuple(proxy)
    if library.is_users_function(getattr(state.kind, "__getstate__", None)):
        attributes = proxy.__getstate__()
    else:
        slots = copyreg._slotnames(state.kind)  # type: ignore[attr-defined]
        attributes = {**{name: getattr(proxy, name) for name in slots}, **Attributes(proxy)}
    return lambda: make_proxy(State(state.outer, state.kind)), (), attributes


def attribute(proxy: Proxy, state: State, name: str) -> Any:
    outer, target = state.outer, state.target
    is_instance = not isinstance(target, type | ModuleType)
    owner, member = find(state.kind.__mro__, name)
    if has_users_getter(member) and hasattr(member, "__set__"):
        return bind(proxy, owner, name)
    if name in (own := object.__getattribute__(proxy, "__dict__")):
        return own[name]
    if is_foreign_array(state.kind) and target is not ABSENT:
        raise outer.trace.refusal(
            f"this {state.kind.__name__} is not a NumPy array of numbers, or has over 8 axes; "
            "pass np.asarray of it, or of each of its fields"
        )
    if name == "__dict__" and not is_instance:
        raise outer.trace.refusal("the __dict__ of a class or a module cannot be traced")
    if name == "__dict__":
        return attributes_of(proxy)
    if name == "__reduce_ex__" and owner is object:
        return lambda _: reduced(proxy, state) if is_instance else "itself"
    if is_instance and (is_computed(state, name) or real_attributes(target) is target):
        if name in (attributes := attributes_of(proxy)):
            return attributes[name]
        if member is ABSENT and hasattr(state.kind, "__getattr__"):
            return bind(proxy, find(state.kind.__mro__, "__getattr__")[0], "__getattr__")(name)
        return bind(proxy, owner, name)
    kind = target if isinstance(target, type) else state.kind
    if name == "_make" and issubclass(kind, tuple):
        return lambda items: make_proxy(State(outer, kind), items)
    if kind is not target and (isinstance(member, property) or owner in CONTAINERS):
        return bind(proxy, owner, name)
    if target is ABSENT:
        return bind(proxy, owner, name)
    if name not in state.read:
        script = outer.trace.script
        try:
            value = getattr(target, name)
        except AttributeError:
            script.check(f"not hasattr({state.variable}, {name!r})")
            raise
        if owner is object and callable(member) and not isinstance(target, type | ModuleType):
            return bind(proxy, owner, name)
        variable = script.attribute(state.variable, name)
        is_fixed = isinstance(target, ModuleType) and library.is_library(target.__name__)
        state.read[name] = outer.lift(value, variable, Origin.FIXED if is_fixed else state.origin)
    return state.read[name]


def bind(proxy: Any, owner: type, name: str) -> Any:
    """A member of one of its classes, as an attribute of the proxy."""
    state = state_of(proxy)
    outer, member = state.outer, vars(owner).get(name, ABSENT)
    if member is ABSENT or isinstance(member, MemberDescriptorType):
        raise AttributeError(f"{state.kind.__name__!r} object has no attribute {name!r}")
    is_class = isinstance(state.target, type)
    if isinstance(member, FunctionType):
        function = outer.lift_member(owner, name)
        return function if is_class else MethodType(function, proxy)
    if isinstance(member, property):
        return outer.lift_member(owner, name, "fget")(proxy)
    if isinstance(member, functools.cached_property):
        value = outer.lift_member(owner, name, "func")(proxy)
        return object.__getattribute__(proxy, "__dict__").setdefault(name, value)
    if isinstance(member, classmethod | staticmethod):
        function = outer.lift_member(owner, name, "__func__")
        kind = proxy if is_class else outer.lift_constant(state.kind)
        return MethodType(function, kind) if isinstance(member, classmethod) else function
    if has_users_getter(member):
        return outer.lift_member(owner, name).__get__(proxy, outer.lift_constant(state.kind))
    if name in ("__getattr__", "__setattr__") and getattr(member, "__objclass__", None) is dict:
        return getattr(proxy, member.__name__)
    if owner in (object, *CONTAINERS) and name == "__setattr__":
        return functools.partial(set_attribute, proxy)
    if owner is object or owner in CONTAINERS or type(member).__name__ == "_tuplegetter":
        base = next(x for x in type(proxy).__mro__[2:] if name in vars(x) or x is object)
        found = vars(base).get(name, member)
        return found.__get__(proxy, type(proxy)) if hasattr(found, "__get__") else found
    lifted = outer.lift_member(owner, name)
    if hasattr(type(member), "__get__"):  # such as a jitted method
        if not isinstance(lifted, FunctionType):
            raise outer.trace.refusal(
                f"{name} is a descriptor that cannot be traced; use a property"
            )
        return MethodType(lifted, proxy)
    return lifted


class Super:
    def __init__(self, after: type, proxy: Proxy) -> None:
        state = state_of(proxy)
        classes = (state.target if isinstance(state.target, type) else state.kind).__mro__
        vars(self)[STATE] = (classes[classes.index(after) + 1 :], proxy)

    def __getattribute__(self, name: str) -> Any:
        if name == "__dict__":
            return object.__getattribute__(self, name)
        classes, proxy = vars(self)[STATE]
        return bind(proxy, find(classes, name)[0], name)


def real_class(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(real_class, value))
    return state_of(value).target if isinstance(value, Proxy) else value


def is_instance(value: Any, kind: Any) -> bool:
    if isinstance(value, Container) and not isinstance(value, Proxy):  # such as an OrderedDict
        return issubclass(state_of(value).kind, real_class(kind))
    return isinstance(dummy(value) if isinstance(value, StandIn) else value, real_class(kind))


def class_of(value: Any) -> Any:
    """The real class of an instance, or of a class."""
    return real_class(value) if isinstance(value, type) else value.__class__


def make_super(*args: Any) -> Any:
    if not args:
        frame = sys._getframe(1)
        args = (frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]])
    after, instance = real_class(args[0]), args[1]
    return Super(after, instance) if isinstance(instance, Proxy) else super(after, instance)


class ClassProxy(Proxy):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        state = state_of(self)
        outer, kind = state.outer, state.target
        if library.is_library(library.module_of(kind)):
            library.refuse_call(outer.trace, kind)
        if issubclass(kind, enum.Enum):
            return outer.lift_constant(kind(*args, **kwargs))
        owner, _ = find(kind.__mro__, "__new__")
        if "_fields" in vars(owner):
            return make_proxy(State(outer, kind), kind(*args, **kwargs))
        if owner is not object or find(type(kind).__mro__, "__call__")[0] is not type:
            raise outer.trace.refusal(f"making a {kind.__name__} cannot be traced; make it outside")
        instance = make_proxy(State(outer, kind))
        owner, _ = find(kind.__mro__, "__init__")
        if owner is not object:
            bind(instance, owner, "__init__")(*args, **kwargs)
        elif args or kwargs:
            raise TypeError(outer.trace.located(f"{kind.__name__}() takes no arguments"))
        return instance

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, real_class(self))

    def __subclasscheck__(self, kind: Any) -> bool:
        return issubclass(real_class(kind), real_class(self))

    def __or__(self, other: Any) -> Any:
        return real_class(self) | real_class(other)

    __ror__ = __or__

    def __iter__(self) -> Any:
        return map(state_of(self).outer.lift_constant, real_class(self))

    def __getitem__(self, key: Any) -> Any:
        return state_of(self).outer.lift_constant(real_class(self)[key])


def refusing(name: str) -> Callable[..., NoReturn]:
    def method(self: Any, *args: Any, **kwargs: Any) -> NoReturn:
        state = state_of(self)
        raise state.outer.trace.refusal(
            f"{name} changes a {state.kind.__name__} from outside the function, and {SKIPPED}"
        )

    return method


class Container:
    """A list or a dict from outside, with stand-ins for its items. Items may be assigned."""

    def __setitem__(self, key: Any, value: Any) -> None:
        state = state_of(self)
        key = state.outer.settled_key(key)
        super().__setitem__(key, value)  # type: ignore[misc]
        state.outer.assigned_items.append((state, key, value))

    def __copy__(self) -> Any:
        return self.copy()  # type: ignore[attr-defined]

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return copy.deepcopy(self.__copy__(), memo)


class OuterList(Container, list[Any]):
    pass


class OuterDict(Container, dict[Any, Any]):
    def __missing__(self, key: Any) -> NoReturn:
        if getattr(state_of(self).target, "default_factory", None):
            refusing("a missing key")(self)
        raise KeyError(key)

    def update(self, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]


class OuterSet(set[Any]):
    pass


for _kind in (OuterList, OuterDict, OuterSet):
    for _name in MUTATORS:
        if hasattr(_kind, _name) and _name not in vars(_kind):
            setattr(_kind, _name, refusing(_name))


def forwarding(name: str) -> Callable[..., Any]:
    return lambda self, /, *args, **kwargs: getattr(self, name)(*args, **kwargs)


@functools.lru_cache(256)
def proxy_class(kind: type) -> type:
    if issubclass(kind, type):
        return ClassProxy
    bases = [
        {list: OuterList, dict: OuterDict}.get(x, x) for x in CONTAINERS if issubclass(kind, x)
    ]
    methods = {
        name: forwarding(name)
        for owner in kind.__mro__
        if owner not in (object, ModuleType, *CONTAINERS)
        for name, member in vars(owner).items()
        if name.startswith("__") and name.endswith("__") and name not in NOT_FORWARDED
        if callable(member) and not isinstance(member, type)
    }
    return type(kind.__name__, (Proxy, *bases), methods)


def make_proxy(state: State, items: Any = ()) -> Any:
    kind: Any = proxy_class(state.kind)
    proxy = kind(items) if issubclass(kind, CONTAINERS) else object.__new__(kind)
    object.__getattribute__(proxy, "__dict__")[STATE] = state
    return proxy

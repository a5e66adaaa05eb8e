"""offload.jit: a function that keeps its traces, and makes one when none fits a call."""

import collections
import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from types import MethodType
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from .._devices import Device, as_device, notify
from .._native import Dispatcher
from .library import is_library, module_of
from .operands import as_node, is_sequence, store_result
from .outer import Inlined, Outer
from .results import Ending
from .script import MISS, Run
from .texts import Field
from .trace import Node, Origin, Place, Rejected, Trace, raised_at
from .traced import TEXT, Traced

MAX_TRACES = 64
MAX_ATTEMPTS = 3  # another thread may change a global between a trace and its first run
MANY_VALUES = 32

Result = TypeVar("Result")


def definition(function: Any) -> Place:
    """Where it is written, or else where jit was called."""
    while hasattr(function, "func"):  # a partial
        function = function.func
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code and not is_library(module_of(function)):
        return code.co_filename, code.co_firstlineno
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def takes_out(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # a ufunc, for one
        return True
    return "out" in parameters or any(x.kind is x.VAR_KEYWORD for x in parameters.values())


def write_out(trace: Trace, out: Any, value: Any, writes: list[tuple[Traced, Node]]) -> Any:
    """The result, with the arrays of `out` for its parts. `out` may lack keys, or have None."""
    if out is None:
        return value
    if isinstance(out, Traced) and not (is_sequence(value) or isinstance(value, Mapping)):
        node = as_node(trace, value)
        if node.shape != out.shape:
            raise ValueError(
                trace.located(f"out must have the shape {node.shape}, not {out.shape}")
            )
        writes.append((out, node))
        return out
    if isinstance(out, dict) and isinstance(value, dict) and out.keys() <= value.keys():
        return {key: write_out(trace, out.get(key), item, writes) for key, item in value.items()}
    if is_sequence(out) and is_sequence(value) and len(out) == len(value):
        items = [write_out(trace, to, item, writes) for to, item in zip(out, value, strict=True)]
        return getattr(value, "_make", list if isinstance(value, list) else tuple)(items)
    raise TypeError(
        trace.located("out must be like the result: an array, or a tuple or a dict of arrays")
    )


def fill_in_message(trace: Trace, error: Exception) -> None:
    """Puts the data into the f-string of an exception that the function has raised."""

    def filled(part: str | Field) -> str:
        if isinstance(part, str):
            return part
        if part.value.ndim:
            return repr(part.value)
        return format(trace.measure(part.value.ref.read()), part.specification)

    trace.texts.use(error.args)
    if field := trace.texts.unused():
        raise trace.refusal(TEXT, field.place) from None
    if trace.texts.fields:
        error.args = tuple(
            "".join(map(filled, trace.texts.parts(x))) if type(x) is str else x for x in error.args
        )


class Jit(Dispatcher, Inlined, Generic[Result]):
    """What offload.jit returns. `trace_count` says how often it has been traced."""

    __module__ = "offload"

    def __init__(self, function: Callable[..., Result], device: str | Device, keep: bool) -> None:
        if not callable(function):
            raise TypeError(f"jit takes a function, not {function!r}; name a device with device=")
        functools.update_wrapper(self, function, updated=())
        self.device, self.keep, self.trace_count = device, keep, 0
        self._home = definition(function)
        self._miss = MISS
        self._runs = ()  # the last that was used comes first
        self._steered: dict[tuple[Place, str], set[int]] = collections.defaultdict(set)
        as_device(device)

    if TYPE_CHECKING:

        def __call__(self, /, *args: Any, **kwargs: Any) -> Result: ...

    def _trace_and_run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """For a call that none of `_runs` fits."""
        for _ in range(MAX_ATTEMPTS):
            run = self._trace(args, kwargs)
            result = run(args, kwargs)
            if result is not MISS:
                self._put_first(run)
                return result
        cause = "something that this function reads is new each time; pass it as an argument"
        raise raised_at(self._home, TypeError("{}:{}: {}".format(*self._home, cause)))

    def _put_first(self, run: Run) -> None:
        self._runs = (run, *(x for x in self._runs if x is not run))[:MAX_TRACES]

    def _trace(self, args: tuple[Any, ...], kwargs: dict[str, Any], expand: bool = False) -> Run:
        trace = Trace(self.device, self._home, expand)
        outer = Outer(trace)
        try:
            run = self._record(outer, args, kwargs)
        except Exception as error:
            if trace.has_known_mask and not expand and trace.refused:
                return self._trace(args, kwargs, expand=True)
            # NumPy or the function may have caught a refusal, and failed in another way.
            if trace.refused and trace.refused is not error:
                raise trace.refused from None
            if not trace.refused:
                fill_in_message(trace, error)
            raise
        finally:
            trace.close()
            outer.lifted.clear()
        self.trace_count += 1
        self._notice_steering(trace)
        return run

    def _record(self, outer: Outer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Run:
        trace, script = outer.trace, outer.trace.script
        script.check(f"len(args) == {len(args)}")
        script.check(f"list(kwargs) == {list(kwargs)}" if kwargs else "not kwargs")
        given = [outer.lift(x, script.read(f"args[{i}]"), Origin.DATA) for i, x in enumerate(args)]
        named = {
            name: outer.lift(x, script.read(f"kwargs[{name!r}]"), Origin.DATA)
            for name, x in kwargs.items()
        }
        out = None if "out" not in named or takes_out(self.__wrapped__) else named.pop("out")
        returned = outer.lift_constant(self.__wrapped__)(*given, **named)
        if trace.refused:
            raise trace.refused
        if field := trace.texts.unused():
            raise trace.refusal(TEXT, field.place)
        outer.check_assignments()
        try:
            writes: list[tuple[Traced, Node]] = []
            returned = write_out(trace, out, returned, writes)
            for target, node in writes:  # once all are read, since one may be another's source
                store_result(target, node)
            return Ending(outer, self.keep).finish(returned)
        except Rejected as rejection:
            raise trace.refusal(str(rejection), self._home) from None

    def _notice_steering(self, trace: Trace) -> None:
        """Warns once of a line that has needed many different values."""
        for variable, (place, fingerprint) in trace.pinned.items():
            seen = self._steered[place, variable]
            if len(seen) < MANY_VALUES:
                seen.add(fingerprint)
                if len(seen) == MANY_VALUES:
                    notify(
                        "{}:{}: Python needs a value here that keeps changing, so each call traces "
                        "the function anew; compute this outside the function".format(*place)
                    )

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Result]:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        found: Any = sys.modules.get(self.__module__)
        name: str = getattr(self, "__qualname__", "")
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (Jit, (self.__wrapped__, self.device, self.keep))

    def __repr__(self) -> str:
        return f"offload.jit({self.__wrapped__!r}, device={self.device!r}, keep={self.keep})"


@overload
def jit(
    function: Callable[..., Result], /, *, device: str | Device = "auto", keep: bool = False
) -> Jit[Result]: ...
@overload
def jit(
    *, device: str | Device = "auto", keep: bool = False
) -> Callable[[Callable[..., Result]], Jit[Result]]: ...
def jit(function: Any = None, /, *, device: str | Device = "auto", keep: bool = False) -> Any:
    """Runs an ordinary NumPy function on a device, with its operations fused.

    It is traced once for each set of shapes, types and values that steer it, and globals, closures
    and attributes are read again in every call. What cannot be traced is a TypeError at its line.
    With `keep`, arrays are returned as kept arrays. A call takes `out=`: an array, or a tuple or a
    dict of them, like the result.
    """
    if function is None:
        return functools.partial(jit, device=device, keep=keep)
    return Jit(function, device, keep)

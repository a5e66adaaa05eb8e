"""Code that is not the user's: NumPy, SciPy, builtins and the standard library.

It runs as it is, so only what is known to depend on its arguments alone may be called.
"""

import inspect
import sys
import sysconfig
import types
from types import FrameType, FunctionType, ModuleType
from typing import Any, NoReturn

import numpy as np

from .builtin_functions import extreme_of_line, is_whole_line
from .bytecode import is_called
from .calls import call
from .operands import is_data, is_sequence
from .script import PYTHON_NUMBERS
from .trace import Trace, is_users

STANDARD_FOLDER = sysconfig.get_path("stdlib")
# Their functions use only operators and attributes, so they get stand-ins as they are.
GENERIC = {
    *("builtins", "operator", "_operator", "functools", "_functools", "itertools", "collections"),
    *("dataclasses", "typing", "types", "numbers", "abc", "enum", "copy", "contextlib", "string"),
    *("bisect", "_bisect", "heapq", "_heapq", "re", "fractions", "statistics", "textwrap"),
}
ROUTINE_TYPES = {
    *(FunctionType, types.MethodType, types.BuiltinFunctionType, np.ufunc, type(np.sum)),
    *(types.MethodDescriptorType, types.MethodWrapperType, types.WrapperDescriptorType),
}
NUMERIC = {"numpy", "scipy", "math", "cmath"}
RANDOM_MODULES = ("numpy.random", "random", "_random", "secrets")
RANDOM_PARAMETERS = {"rng", "seed", "random_state"}
IMPURE_MODULES = (
    *RANDOM_MODULES,
    *("numpy.testing", "numpy.ctypeslib", "numpy.lib.format", "numpy.lib.npyio", "numpy.matlib"),
    *("scipy.io", "scipy.datasets", "scipy.cluster", "scipy.sparse", "scipy.optimize"),
    "scipy.stats",
)
IMPURE_NAMES = {
    "builtins": {
        *("input", "eval", "exec", "globals", "vars", "breakpoint", "help", "open", "__import__"),
    },
    "dataclasses": {"asdict", "astuple"},
    "numpy": {
        *("load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "datetime64"),
        *("save", "savez", "savez_compressed", "savetxt", "tofile", "dump"),
        *("seterr", "seterrcall", "set_printoptions", "frompyfunc"),
        *("shares_memory", "may_share_memory", "nditer"),
    },
}
NO_FLOAT_ERRORS = "devices raise no floating-point errors; test the result with np.isfinite"


def module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, np.ufunc):
        found = (x for x in ("numpy", "scipy.special") if x in sys.modules)
        return next((x for x in found if getattr(sys.modules[x], value.__name__, 0) is value), "")
    owner = getattr(value, "__objclass__", value)
    module = getattr(owner, "__module__", None)
    return module if isinstance(module, str) else ""


def is_library(module: str) -> bool:
    """Anything else is traced like the user's own code."""
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or (file.startswith(STANDARD_FOLDER) and "-packages" not in file)
    return package in ("numpy", "scipy", "offload")


def is_users_function(value: Any) -> bool:
    """functools.wraps gives a wrapper the module of what it wraps; either may be the user's."""
    if type(value) is not FunctionType:
        return False
    return not (is_library(module_of(value)) and is_library(value.__globals__.get("__name__", "")))


def is_routine(value: Any) -> bool:
    """Whether it is called for itself, unlike an object that has state and a __call__."""
    if type(value) in ROUTINE_TYPES or type(value).__name__ == "cython_function_or_method":
        return True
    if not callable(value) or not is_library(module := module_of(value)):
        return False
    names = getattr(sys.modules.get(module), "__dict__", {})
    return module in ("operator", "typing") or names.get(getattr(value, "__name__", "")) is value


def is_pure(value: Any) -> bool:
    module = module_of(value)
    package = module.partition(".")[0]
    return (
        (package in GENERIC or package in NUMERIC)
        and is_library(module)
        and not module.startswith(IMPURE_MODULES)
        and "<locals>" not in getattr(value, "__qualname__", "")  # its closure may hold anything
        and getattr(value, "__name__", "") not in IMPURE_NAMES.get(package, ())
    )


def is_random(function: Any) -> bool:
    """For SciPy, whose functions that draw random numbers are in many modules."""
    if getattr(function, "__name__", "") in ("random", "rvs"):
        return True
    if type(function) is not FunctionType or not module_of(function).startswith("scipy"):
        return False
    return not RANDOM_PARAMETERS.isdisjoint(inspect.signature(function).parameters)


def refuse_call(trace: Trace, function: Any) -> NoReturn:
    owner = getattr(function, "__self__", None)
    is_method = owner is not None and not isinstance(owner, ModuleType)
    module = module_of(function) or (module_of(type(owner)) if is_method else "")
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", "this call")
    if module.startswith(RANDOM_MODULES) or is_random(function):
        raise trace.refusal(
            f"{name} would give the same random numbers in every call; draw them outside the "
            "function, and pass them as an argument"
        )
    raise trace.refusal(
        f"{name} cannot be traced, since it may read or change more than its arguments; call it "
        "outside the function, and pass what it gives as an argument"
    )


class Callee:
    """A function or a class of NumPy, SciPy or math, as the traced function calls it."""

    def __init__(self, trace: Trace, function: Any) -> None:
        self._trace, self._function = trace, function

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        trace, function = self._trace, self._function
        if not trace.is_open:
            return function(*args, **kwargs)
        if is_random(function):
            refuse_call(trace, function)
        if function is np.errstate and "raise" in kwargs.values():
            raise trace.refusal(NO_FLOAT_ERRORS)
        if function in (max, min):
            if len(args) == 1 and not kwargs and is_whole_line(args[0]):
                return extreme_of_line(function, args[0])
            values = args[0] if len(args) == 1 and is_sequence(args[0]) else args
            if kwargs or len(values) < 2 or not any(map(is_data, values)):
                return function(*args, **kwargs)
            args = tuple(values)
        return call(trace, function, args, kwargs)

    def __getitem__(self, index: Any) -> Any:
        """Of np.mgrid and its kin."""
        return call(self._trace, self._function.__getitem__, (index,), {})

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._function, name)
        return Callee(self._trace, attribute) if callable(attribute) else attribute

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self._function)

    def __deepcopy__(self, memo: object) -> "Callee":
        return self

    def __eq__(self, other: object) -> bool:
        return bool(self._function == (other._function if type(other) is Callee else other))

    def __hash__(self) -> int:
        return hash(self._function)

    def __repr__(self) -> str:
        return repr(self._function)


def takes_traced_values(function: Any) -> bool:
    """Whether a pure function needs a Callee."""
    return function in (max, min) or module_of(function).partition(".")[0] in NUMERIC


def for_frame(trace: Trace, value: Any, frame: FrameType) -> Any:
    """A class such as np.float32 stays itself, except where the frame is about to call it."""
    if not issubclass(type(value), type) or not is_users(frame):
        return value
    converts = value in PYTHON_NUMBERS or takes_traced_values(value)
    return Callee(trace, value) if converts and is_called(frame.f_code, frame.f_lasti) else value

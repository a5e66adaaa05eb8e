"""The array that a traced function sees. Its operators and methods are NumPy calls."""

from __future__ import annotations

import enum
import math
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .bytecode import is_percent
from .number import ARITHMETIC, COMPARISONS, UNARY, Number
from .script import NUMBER_TYPES
from .texts import Field
from .trace import Origin, StandIn, is_users
from .views import View

# Methods that are NumPy's function of the same name.
FUNCTIONS = (
    *("all", "any", "argmax", "argmin", "argsort", "choose", "cumprod", "cumsum", "diagonal"),
    *("dot", "max", "mean", "min", "nonzero", "prod", "ptp", "ravel", "repeat", "round"),
    *("searchsorted", "squeeze", "std", "sum", "swapaxes", "take", "trace", "var"),
)

ESCAPE = (
    "{} needs a value that depends on the data, which is not known while the function is traced; "
    "{}, or return the value and use it outside the function"
)
UNTRACED = ESCAPE.format(
    "code that is not traced", "use NumPy's functions on it, and astype to convert it"
)
TEXT = ESCAPE.format("making text", "write an f-string inside the call of print")
LABELLED = "xarray's own operations cannot be traced; use .values or np.asarray of this array"


class Kind(enum.Enum):
    ARRAY = enum.auto()
    SCALAR = enum.auto()  # NumPy's
    NUMBER = enum.auto()  # Python's, from float(x) or x.item()


def call(function: Callable[..., Any], array: Traced, *args: Any, **kwargs: Any) -> Any:
    from . import calls

    return calls.call(array.ref.trace, function, (array, *args), kwargs)


class Traced(StandIn):
    def __init__(self, ref: View, kind: Kind = Kind.ARRAY) -> None:
        self.__dict__.update(ref=ref, kind=kind)

    ref: View
    kind: Kind

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        if self.kind is Kind.ARRAY:
            return np.ndarray
        zero = self.dtype.type(0)
        return type(zero.item() if self.kind is Kind.NUMBER else zero)

    @property
    def shape(self) -> tuple[int, ...]:
        if -1 in self.ref.shape:
            raise self.ref.trace.refusal(
                "the length of x[mask] depends on the data; use np.count_nonzero(mask)"
            )
        return self.ref.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.ref.dtype

    @property
    def ndim(self) -> int:
        return len(self.ref.shape)

    @property
    def size(self) -> Any:
        if -1 in self.ref.shape:
            return call(int, call(np.count_nonzero, call(np.isnan, self) | True))
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.size * self.itemsize

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError(self.ref.trace.located("len() of unsized object"))
        return self.ref.shape[0] if self.ref.shape[0] >= 0 else self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __getitem__(self, index: Any) -> Any:
        return call(operator.getitem, self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        call(operator.setitem, self, index, value)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        from . import calls

        return calls.call_ufunc(self.ref.trace, ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        from . import calls

        return calls.call(self.ref.trace, function, args, kwargs)

    def concrete(self, refusal: str) -> Any:
        """NumPy's value, as a copy. The trace then depends on all that it is made of."""
        node, trace = self.ref.read(), self.ref.trace
        if node.origin is Origin.DATA:
            raise trace.refusal(refusal)
        array = np.array(trace.evaluate(node), self.dtype)
        if self.kind is Kind.ARRAY:
            return array
        return array.item() if self.kind is Kind.NUMBER else array[()]

    def __bool__(self) -> bool:
        if -1 not in self.ref.shape and self.size > 1:
            cause = "the truth value of an array is ambiguous; use a.any() or a.all()"
            raise ValueError(self.ref.trace.located(cause))
        if self.ref.read().is_selection or self.size == 0:
            return bool(self.concrete(ESCAPE.format("a condition", "use np.any or np.all")))
        truth = call(bool, self)
        return bool(self.ref.trace.decide(truth.ref.read()) if isinstance(truth, Traced) else truth)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = np.asarray(self.concrete(UNTRACED), dtype)
        array.flags.writeable = self.kind is not Kind.ARRAY  # a change would not come back
        return array

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(self.ref.trace.located("only an integer scalar can be an index"))
        return int(self.ref.trace.decide(self.ref.read()))

    def __hash__(self) -> int:
        if self.kind is Kind.ARRAY:
            raise TypeError(self.ref.trace.located("unhashable type: 'numpy.ndarray'"))
        return hash(self.concrete(ESCAPE.format("a key", "look it up in an array")))

    def __format__(self, specification: str) -> str:
        node, trace = self.ref.read(), self.ref.trace
        if node.origin is Origin.DATA and trace.is_making_message():
            present = Traced(View(node), self.kind)
            return trace.texts.mark(Field(present, specification, trace.place()))
        return format(self.concrete(TEXT), specification)

    def __str__(self) -> str:
        return format(self) if self.ref.trace.is_open else repr(self)

    def __repr__(self) -> str:
        if self.ref.trace.is_open and is_users(sys._getframe(1)):
            return repr(self.concrete(ESCAPE.format("repr", "pass it to print")))
        return "<a traced array>"

    def __round__(self, digits: Any = None) -> Any:
        if digits is None:
            return call(int, call(np.rint, self))
        rounded = call(np.round, self, digits)
        return rounded.item() if self.kind is Kind.NUMBER else rounded

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> Any:
        return self.copy("K")

    def copy(self, order: str = "C") -> Any:
        return call(np.copy, self, order=order) if self.kind is Kind.ARRAY else self

    def astype(self, dtype: Any, order: str = "K", casting: Any = "unsafe", **rest: Any) -> Any:
        if not np.can_cast(self.dtype, dtype, casting):
            cause = f"cannot cast {self.dtype} to {np.dtype(dtype)} by the rule {casting!r}"
            raise TypeError(self.ref.trace.located(cause))
        converted = call(
            np.array if rest.get("copy", True) else np.asarray, self, dtype, order=order
        )
        return converted if self.kind is Kind.ARRAY else converted[()]

    def reshape(self, *shape: Any, **kwargs: Any) -> Any:
        return call(np.reshape, self, shape[0] if len(shape) == 1 else shape, **kwargs)

    def transpose(self, *axes: Any) -> Any:
        is_whole = len(axes) == 1 and not isinstance(axes[0], int | np.integer)
        return call(np.transpose, self, axes[0] if is_whole else axes or None)

    def flatten(self, order: str = "C") -> Any:
        return call(np.ravel, self.copy("K"), order).copy()

    def clip(self, min: Any = None, max: Any = None, *args: Any, **kwargs: Any) -> Any:
        return call(np.clip, self, min, max, *args, **kwargs)

    def conjugate(self) -> Any:
        if self.dtype.kind != "c":
            return self
        result = call(np.conjugate, self)
        return result.item() if self.kind is Kind.NUMBER else result

    conj = conjugate

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *args: Any, **kwargs: Any) -> None:
        self[...] = call(np.sort, self, *args, **kwargs)

    def item(self, *index: Any) -> Any:
        if len(index) == 1 and not isinstance(index[0], tuple):
            return self.ravel()[index[0]].item()
        if index:
            return self[index[0] if len(index) == 1 else index].item()
        if self.size != 1:
            cause = "can only convert an array of size 1 to a Python scalar"
            raise ValueError(self.ref.trace.located(cause))
        return call(type(self.dtype.type(0).item()), self)

    def tolist(self) -> Any:
        if self.ref.read().origin is Origin.FIXED:
            return np.asarray(self).tolist()
        return [item.tolist() for item in self] if self.ndim else self.item()

    def view(self, *args: Any, **kwargs: Any) -> Any:
        return call(np.ndarray.view, self, *args, **kwargs) if args or kwargs else self[...]

    def __getattr__(self, name: str) -> Any:
        if name in ("T", "mT"):
            return self.transpose() if name == "T" else call(np.swapaxes, self, -1, -2)
        if name in ("real", "imag"):
            return call(getattr(np, name), self)
        if name in FUNCTIONS and hasattr(np.ndarray, name):
            return lambda *args, **kwargs: call(getattr(np, name), self, *args, **kwargs)
        if name == "compute" and self.ref.trace.has_dask:
            return lambda **_: self.copy()
        if name in self.ref.own_names and name[0] != "_" and not hasattr(np.ndarray, name):
            raise self.ref.trace.refusal(
                f"the .{name} of a lazy array cannot be traced; use it outside the function"
            )
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        if name == "flat":
            flat = self.reshape(-1)
            if flat.ref.storage is not self.ref.storage:
                flat.ref.storage.relate(self.ref.storage)
            return flat
        if name in ("flags", "strides") and (layout := self.ref.layout()) is not None:
            return Flags(self, layout.flags) if name == "flags" else layout.strides
        if name == "device":
            return "cpu"
        if callable(method := getattr(np.ndarray, name)):
            return lambda *args, **kwargs: call(method, self, *args, **kwargs)
        raise self.ref.trace.refusal(
            f"the .{name} of this array is not known, since it has no memory while the function is "
            "traced; use indices, ravel and reshape"
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "shape" and not (self.ref.storage.input and self.ref.parent is None):
            reshaped = self.reshape(value)
            if reshaped.ref.storage is self.ref.storage:
                self.__dict__["ref"] = reshaped.ref
                return
        if name not in ("real", "imag"):
            raise self.ref.trace.refusal(
                f"assigning to an array's .{name} is not supported; use reshape, astype or an index"
            )
        if name == "imag" and self.dtype.kind != "c":
            raise TypeError(self.ref.trace.located("array does not have imaginary part to set"))
        getattr(self, name)[...] = value


class Labelled(Traced):
    """An xarray's array. Its arithmetic follows names and skips NaN, so it must be converted."""

    def __getitem__(self, index: Any) -> Any:
        items = index if type(index) is tuple else (index,)
        if not all(item is ... or isinstance(item, slice | int | np.integer) for item in items):
            raise self.ref.trace.refusal(LABELLED)
        return Labelled(self.to_numpy()[index].ref)

    def to_numpy(self) -> Any:
        return Traced(self.ref)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in ("values", "data"):
            raise self.ref.trace.refusal(LABELLED)
        return self.to_numpy()


class Flags:
    """Only those that follow from the strides, which every call checks."""

    def __init__(self, array: Traced, flags: Any) -> None:
        vars(self).update(_trace=array.ref.trace, _flags=flags)

    def __getattr__(self, name: str) -> Any:
        if name.lower() not in ("c_contiguous", "f_contiguous", "contiguous", "c", "f"):
            raise self._trace.refusal(f"the flag {name} is not supported; read it outside")
        return self._flags[name.upper()]

    __getitem__ = __getattr__

    def __setattr__(self, name: str, value: Any) -> None:
        raise self._trace.refusal("setting an array's flags is not supported; set them outside")


def _binary(function: Callable[..., Any], reflected: bool) -> Callable[..., Any]:
    def method(self: Traced, other: Any) -> Any:
        from . import calls

        known = (Traced, Number, np.ndarray, int, float, list, tuple, range)
        if type(other) not in NUMBER_TYPES and not isinstance(other, known):
            return NotImplemented
        return calls.call(
            self.ref.trace, function, (other, self) if reflected else (self, other), {}
        )

    return method


def _in_place(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Traced, other: Any) -> Any:
        return call(function, self, other) if self.kind is Kind.ARRAY else NotImplemented

    return method


def _unary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self: call(function, self)


def _escaping(convert: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Traced) -> Any:
        frame = sys._getframe(1)
        is_text = is_users(frame) and is_percent(frame.f_code, frame.f_lasti)
        return convert(self.concrete(TEXT if is_text else UNTRACED))

    return method


def _add_methods() -> None:
    for name in [*ARITHMETIC, "matmul"]:
        function = getattr(operator, f"__{name}__")
        setattr(Traced, f"__{name}__", _binary(function, False))
        setattr(Traced, f"__r{name}__", _binary(function, True))
        setattr(Traced, f"__i{name}__", _in_place(getattr(operator, f"__i{name}__")))
    for name in COMPARISONS:
        setattr(Traced, f"__{name}__", _binary(getattr(operator, name), False))
    for name in UNARY:
        setattr(Traced, f"__{name}__", _unary(getattr(operator, name)))
    for convert in (int, float, complex):
        setattr(Traced, f"__{convert.__name__}__", _escaping(convert))


_add_methods()

"""A call of NumPy during a trace: on the device if it can be, and else in NumPy if that is safe."""

import math
import operator
from typing import Any

import numpy as np

from . import by_name, functions, numpy_recipes, scipy_recipes, ufuncs  # noqa: F401 - handlers
from .number import MATH, OPERATORS, Number, compute
from .operands import dummy, is_data, is_sequence, leaves, replaced, result, store
from .script import NUMBER_TYPES, PYTHON_NUMBERS
from .trace import Origin, Rejected, StandIn, Trace, is_supported
from .traced import LABELLED, Kind, Labelled, Traced

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# These become nodes even when all their arguments are plain, so that no large array is stored.
MAKERS: set[object] = {
    *(np.zeros, np.ones, np.empty, np.full, np.arange, np.linspace, np.eye, np.identity),
    *(np.logspace, np.tri),
    *(np.indices, np.fft.fftfreq, np.fft.rfftfreq, np.fromfunction, np.mgrid.__getitem__),
}
# These look only at types and shapes.
ASK_FORM = {
    *(np.shape, np.ndim, np.size, np.result_type, np.can_cast, np.common_type, np.iterable),
    *(np.isscalar, np.iscomplexobj, np.isrealobj, np.finfo, np.iinfo),
}
REDUCTIONS = {
    "add.reduce": "sum",
    "multiply.reduce": "prod",
    "maximum.reduce": "max",
    "minimum.reduce": "min",
    "logical_and.reduce": "all",
    "logical_or.reduce": "any",
    "add.accumulate": "cumsum",
    "multiply.accumulate": "cumprod",
}
ROUNDING = {math.floor: np.floor, math.ceil: np.ceil, math.trunc: np.trunc}
MAX_PROBED = 1 << 22  # elements of an array on which NumPy is asked for its own error
MAX_SIZES = 16  # elements of an array that may be a shape or a list of axes


def call_ufunc(
    trace: Trace, ufunc: np.ufunc, method: str, args: Arguments, kwargs: Keywords
) -> Any:
    return call(trace, ufunc if method == "__call__" else getattr(ufunc, method), args, kwargs)


def call(trace: Trace, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    trace.check_open()
    given = list(leaves((args, kwargs)))
    if function in ASK_FORM:
        if function in (np.shape, np.size) and isinstance(args[0], Traced):
            args[0].shape  # noqa: B018 - it refuses a selection
        return function(*replaced(args, dummy), **replaced(kwargs, dummy))
    if Labelled in map(type, given) and function not in (np.array, np.asarray):
        raise trace.refusal(LABELLED)
    if function not in MAKERS and not any(isinstance(x, Traced) for x in given):
        if not any(isinstance(x, Number) for x in given):
            return call_numpy(trace, function, args, kwargs)
        is_index = getattr(function, "__name__", "") == "__getitem__"
        if not kwargs and not is_index and gives_number(function, args):
            return adopt(trace, compute(trace, function, replaced(args, lambda x: x)), {})
    try:
        return with_real_truth(trace, translate(trace, function, args, kwargs))
    except Rejected as rejection:
        cause = str(rejection)
    if not any(map(is_data, given)):
        return call_numpy(trace, function, args, kwargs)
    if any(map(may_be_size, given)) and function not in OPERATORS:
        try:  # the library may need to know a value in advance
            return translate(trace, function, *replaced((args, kwargs), as_size))
        except Rejected:
            pass
    if cause.startswith("there is no function"):
        cause = by_name.unsupported(function)
    raise numpys_error(trace, function, args, kwargs, cause) or trace.refusal(cause)


def with_real_truth(trace: Trace, value: Any) -> Any:
    """`is True` holds for no stand-in, so code that has it gets Python's bools as they are."""
    if bool in trace.identified and isinstance(value, Traced) and value.__class__ is bool:
        return bool(trace.decide(value.ref.read()))
    return value


def gives_number(function: Any, args: Arguments) -> bool:
    plain = (type(None), str, type)
    for leaf in leaves(args):
        if not isinstance(leaf, Number | np.dtype) and type(leaf) not in (*NUMBER_TYPES, *plain):
            return False
    try:
        with np.errstate(all="ignore"):
            return not isinstance(function(*replaced(args, dummy)), np.ndarray)
    except Exception:
        return True  # and the error comes again


def may_be_size(value: object) -> bool:
    if isinstance(value, Traced):
        return not is_data(value) and 0 <= math.prod(value.ref.shape) <= MAX_SIZES
    return isinstance(value, Number | np.generic)


def as_size(value: Any) -> Any:
    if not may_be_size(value):
        return value
    plain = value.pin() if isinstance(value, Number) else np.asarray(value)
    return plain.tolist() if isinstance(plain, np.ndarray | np.generic) else plain


def translate(trace: Trace, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    if function in OPERATORS or function in ufuncs.IN_PLACE:
        return ufuncs.apply_operator(trace, function, *args)
    if function is operator.getitem:
        return ufuncs.get_item(trace, *args)
    if function is operator.setitem:
        return ufuncs.set_item(trace, *args)
    if isinstance(function, np.ufunc) and not functions.handler_of(function):
        return ufuncs.apply_ufunc(trace, function, *args, **kwargs)
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return translate_method(trace, owner, function.__name__, args, kwargs)
    if function in PYTHON_NUMBERS and not kwargs:
        return ufuncs.convert_number(trace, function, *args)
    if function in (max, min):
        return ufuncs.extreme(trace, function, args)
    if function in MATH:
        return ufuncs.apply_math(trace, function, *args)
    if function in ROUNDING:
        return ufuncs.convert_number(trace, int, ROUNDING[function](*args))
    return functions.apply_function(trace, function, args, kwargs)


def translate_method(
    trace: Trace, ufunc: np.ufunc, method: str, args: Arguments, kwargs: Keywords
) -> Any:
    name = f"{ufuncs.ufunc_name(ufunc)}.{method}"
    if method == "outer":
        return ufuncs.apply_outer(trace, ufunc, *args, **kwargs)
    if name == "add.at":
        return ufuncs.add_at(trace, *args, **kwargs)
    if method not in ("reduce", "accumulate"):
        raise Rejected(f"{name} is not supported; np.bincount adds values by index")
    names = ("axis", "dtype", "out", "keepdims", "initial", "where")
    options = {"axis": 0, **dict(zip(names, args[1:], strict=False)), **kwargs}
    if options.get("dtype") is None:
        options.pop("dtype", None)
    return by_name.forward(trace, REDUCTIONS.get(name, name), args[:1], options)


def call_numpy(trace: Trace, function: Any, args: Arguments, kwargs: Keywords) -> Any:
    """For a call that depends on no data. The trace holds only for the values that it is given."""
    copies: dict[int, tuple[Traced, Any]] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, Traced):
            return copies.setdefault(id(value), (value, value.concrete("")))[1]
        if isinstance(value, Number):
            return value.pin()
        if isinstance(value, StandIn):
            name = value.__class__.__name__
            raise trace.refusal(
                f"this {name} cannot be passed to NumPy here; pass arrays and numbers"
            )
        return value

    value = function(*replaced(args, plain), **replaced(kwargs, plain))
    for array, copy in copies.values():
        if array.kind is Kind.ARRAY and copy.tobytes() != array.concrete("").tobytes():
            store(array, trace.constant(copy.copy()))
    return adopt(trace, value, copies)


def adopt(trace: Trace, value: Any, copies: dict[int, tuple[Traced, Any]]) -> Any:
    """NumPy's arrays become traced ones, so that traced values can be assigned into them."""
    if is_sequence(value):
        items = [adopt(trace, item, copies) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    if type(value) is not np.ndarray or not is_supported(value.dtype):
        return value
    array = result(trace.constant(np.array(value, value.dtype.type)), kind=Kind.ARRAY)
    if not value.flags.c_contiguous:
        array.ref.forget_order()
    for source, copy in copies.values():
        if value is copy:
            return source
        if np.may_share_memory(value, copy):
            array.ref.storage.relate(source.ref.storage)
    return array


def numpys_error(
    trace: Trace, function: Any, args: Arguments, kwargs: Keywords, cause: str
) -> Exception | None:
    """An error of NumPy's class, if NumPy rejects the call too."""
    shapes = [x.ref.shape for x in leaves((args, kwargs)) if isinstance(x, Traced)]
    if "supported" in cause or any(-1 in shape for shape in shapes):
        return None

    if max(map(math.prod, shapes)) > MAX_PROBED:
        if "out of bounds" in cause or "too many indices" in cause:
            return IndexError(trace.located(cause))
        if "shape" in cause:
            return ValueError(trace.located(cause))
        return None

    def probe(value: Any) -> Any:
        if isinstance(value, Traced) and value.ref.read().origin is Origin.FIXED:
            return value.concrete("")
        model = dummy(value)
        if isinstance(value, Traced) and value.dtype.kind in "fc":
            model = model + 1  # within every function's domain
        return model.copy() if isinstance(model, np.ndarray) else model

    try:
        with np.errstate(all="ignore"):
            function(*replaced(args, probe), **replaced(kwargs, probe))
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        kind: type[Exception] = next(
            x for x in type(error).__mro__ if not x.__module__.startswith("numpy._")
        )
        return kind(trace.located(str(error)))
    return None

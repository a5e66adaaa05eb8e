"""NumPy's functions that do not go to the formula language by name: those that make, share or
change memory, or take lists of any length."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .by_name import call_by_name, forward, title_of
from .operands import (
    as_array,
    as_node,
    as_view,
    dummy,
    is_data,
    is_python_number,
    is_sequence,
    join,
    operand,
    pinned,
    result,
    settled,
    stacked,
    store,
    store_result,
)
from .script import NUMBER_TYPES
from .trace import Node, Rejected, Trace
from .traced import Kind, Traced
from .ufuncs import Places, get_item, set_item
from .views import Index, Part, Transpose, View

Handler = Callable[..., Any]

HANDLERS: dict[Any, Handler] = {}
signature = functools.cache(inspect.signature)


def handles(*names: str) -> Callable[[Handler], Handler]:
    """The handler takes the trace, the function and its arguments.

    A name is one of NumPy's, or a full one, whose module need not have been imported.
    """

    def register(handler: Handler) -> Handler:
        HANDLERS.update({getattr(np, name, name): handler for name in names})
        return handler

    return register


def handler_of(function: Any) -> Handler | None:
    return HANDLERS.get(function) or HANDLERS.get(title_of(function))


def apply_function(trace: Trace, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if handler := handler_of(function):
        try:
            signature(handler).bind(trace, function, *args, **kwargs)
        except TypeError as error:
            raise Rejected(f"this form of {function.__name__} is not supported: {error}") from None
        return handler(trace, function, *args, **kwargs)
    return call_by_name(trace, function, args, kwargs)


def new_array(node: Node, order: str | None = "C", like: Any = None) -> Traced:
    array = result(node, () if order == "C" else like, Kind.ARRAY)
    if order == "F":
        array.ref.forget_order()
    return array


# Made arrays


def filled(trace: Trace, shape: Any, value: Any, dtype: Any) -> Node:
    sizes = settled(shape)
    sizes = np.broadcast_shapes(sizes)  # a tuple, with NumPy's errors
    dtype = np.asarray(dummy(value)).dtype if dtype is None else np.dtype(dtype)
    if type(value) is int and value in (0, 1):
        node: Node = trace.apply(f"{'ones' if value else 'zeros'}({sizes}, dtype={dtype.name})")
    else:
        fill = trace.convert(operand(trace, value), dtype)
        node = trace.apply(f"full({sizes}, {{0}}, dtype={dtype.name})", fill)
    return node


@handles("zeros", "empty", "ones")
def zeros(trace: Trace, function: Any, shape: Any, dtype: Any = None, order: str = "C") -> Traced:
    return new_array(filled(trace, shape, int(function is np.ones), np.dtype(dtype)), order)


@handles("full")
def full(
    trace: Trace, _: Any, shape: Any, fill_value: Any, dtype: Any = None, order: str = "C"
) -> Traced:
    return new_array(filled(trace, shape, fill_value, dtype), order)


@handles("full_like")
def full_like(
    trace: Trace,
    _: Any,
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Traced:
    model = as_array(trace, a)
    sizes = model.shape if shape is None else shape
    node = filled(trace, sizes, fill_value, model.dtype if dtype is None else dtype)
    return new_array(node, order, a)


@handles("zeros_like", "empty_like", "ones_like")
def zeros_like(trace: Trace, function: Any, a: Any, *args: Any, **kwargs: Any) -> Any:
    return full_like(trace, function, a, int(function is np.ones_like), *args, **kwargs)


@handles("array")
def array(
    trace: Trace,
    _: Any,
    object: Any,
    dtype: Any = None,
    order: str | None = "K",
    *,
    copy: bool | None = True,
    subok: bool = False,
    ndmin: int = 0,
) -> Traced:
    wanted = None if dtype is None else np.dtype(dtype)
    if is_sequence(object) and wanted is not None:
        made = new_array(stacked(trace, object, wanted), order, object)
    else:
        view = as_view(trace, object)
        node = view.read()
        is_same = type(object) is Traced and object.ref is view
        same = object if is_same else Traced(view)
        copy = copy or view.asarray_copies
        # Exact integers may be wider than NumPy's type, and a conversion takes their low bits.
        if wanted is not None and {node.dtype, node.value.dtype} != {wanted}:
            made = new_array(trace.convert(node, wanted), order, object)
        elif copy:
            made = new_array(node if wanted is None else trace.convert(node, wanted), order, object)
        else:
            made = same if order in (None, "K", "A") else contiguous(same, order)
    return made if made.ndim >= ndmin else get_item(trace, made, (None,) * (ndmin - made.ndim))


def contiguous(array: Traced, order: str | None) -> Traced:
    layout = array.ref.layout()
    if layout is not None and (
        layout.flags.f_contiguous if order == "F" else layout.flags.c_contiguous
    ):
        return array
    copy = new_array(array.ref.read(), order)
    if layout is None:
        copy.ref.storage.relate(array.ref.storage)
    return copy


@handles("asarray", "asanyarray", "ascontiguousarray", "asfortranarray")
def asarray(
    trace: Trace, function: Any, a: Any, dtype: Any = None, order: Any = None, copy: Any = None
) -> Any:
    forced = {np.ascontiguousarray: "C", np.asfortranarray: "F"}.get(function)
    return array(trace, function, a, dtype, forced or order, copy=copy, ndmin=int(bool(forced)))


@handles("copy")
def copy(trace: Trace, _: Any, a: Any, order: str = "K", subok: bool = False) -> Traced:
    return new_array(as_node(trace, a), order, a)


@handles("astype")
def astype(trace: Trace, _: Any, x: Traced, dtype: Any, copy: bool = True) -> Any:
    return x.astype(dtype, copy=copy)


def convert(trace: Trace, scalar_type: type, value: Any) -> Any:
    """np.float32(x)"""
    converted = asarray(trace, None, value, scalar_type)
    return converted if converted.ndim else result(converted.ref.read())


HANDLERS.update({kind: convert for kind in NUMBER_TYPES if issubclass(kind, np.generic)})


@handles("stack", "concatenate")
def concatenate(
    trace: Trace, function: Any, arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None
) -> Traced:
    nodes = [as_node(trace, item) for item in arrays]
    if axis is None:
        nodes, axis = [trace.apply("ravel({0})", node) for node in nodes], 0
    if not nodes:
        raise Rejected("at least one array is needed")
    node = join(trace, function.__name__, nodes, settled(axis))
    node = node if dtype is None else trace.convert(node, np.dtype(dtype))
    return result(node, arrays) if out is None else store_result(out, node)


@handles("vstack", "hstack", "dstack", "column_stack")
def vstack(trace: Trace, function: Any, tup: Any, *, dtype: Any = None) -> Any:
    widen = {np.hstack: np.atleast_1d, np.dstack: np.atleast_3d}.get(function, np.atleast_2d)
    arrays = []
    for item in tup:
        wide = same_elements(trace, widen, item)
        arrays.append(wide.T if function is np.column_stack and np.ndim(dummy(item)) < 2 else wide)
    axis = {np.vstack: 0, np.dstack: 2}.get(function, int(arrays[0].ndim > 1))
    return concatenate(trace, np.concatenate, arrays, axis, dtype=dtype)


@handles("arange")
def arange(trace: Trace, _: Any, *args: Any, **kwargs: Any) -> Any:
    return forward(trace, "arange", pinned(args), pinned(kwargs))


@handles("fromfunction")
def fromfunction(trace: Trace, _: Any, function: Any, shape: Any, dtype: Any = float) -> Any:
    return function(*forward(trace, "indices", [shape], {"dtype": dtype}))


def mgrid(trace: Trace, _: Any, key: Any) -> Any:
    axes = [as_view(trace, axis.ravel()) for axis in np.ogrid[pinned(np.index_exp[key])]]
    if len(axes) == 1 and type(key) is slice:
        return Traced(axes[0])
    grids = forward(trace, "meshgrid", [*map(Traced, axes)], {"indexing": "ij"})
    return concatenate(trace, np.stack, grids)


def join_items(trace: Trace, function: Any, key: Any) -> Any:
    """np.r_[a, b] and np.c_[a, b]"""
    items = key if type(key) is tuple else (key,)
    if any(type(item) in (slice, str) for item in items):
        raise Rejected("slices and texts in np.r_ and np.c_ are not supported; use np.concatenate")
    types = [dummy(x) if is_python_number(x) else as_node(trace, x).dtype for x in items]
    stack = np.hstack if function.__self__ is np.r_ else np.column_stack
    return vstack(trace, stack, items, dtype=np.result_type(*types))


HANDLERS[np.mgrid.__getitem__] = mgrid
HANDLERS.update({np.r_.__getitem__: join_items, np.c_.__getitem__: join_items})


@handles("meshgrid")
def meshgrid(trace: Trace, _: Any, *xi: Any, copy: bool = True, **kwargs: Any) -> Any:
    axes = [as_array(trace, x) for x in xi]
    grids = forward(trace, "meshgrid", axes, kwargs)
    for grid, axis in () if copy else zip(grids, axes, strict=True):
        grid.ref.storage.relate(axis.ref.storage)
    return grids


@handles("diff")
def diff(trace: Trace, _: Any, a: Any, n: Any = 1, *args: Any, **kwargs: Any) -> Any:
    return forward(trace, "diff", [a, n, *args], kwargs) if settled(n) else a


@handles("quantile", "percentile", "nanquantile", "nanpercentile")
def quantile(trace: Trace, function: Any, a: Any, q: Any, *args: Any, **kwargs: Any) -> Any:
    """In NumPy, a `q` that is not a Python number takes part in the result's type."""
    node = as_node(trace, a)
    if node.dtype == np.float32 and function(np.zeros(1, np.float32), dummy(q)).dtype != np.float32:
        a = result(trace.convert(node, np.dtype(float)))
    return call_by_name(trace, function, (a, q, *args), kwargs)


# Views


@handles("squeeze", "expand_dims", "atleast_1d", "atleast_2d", "atleast_3d")
def same_elements(trace: Trace, function: Any, a: Any, *args: Any, **kwargs: Any) -> Any:
    if args and function.__name__.startswith("atleast"):
        return tuple(same_elements(trace, function, item) for item in (a, *args))
    whole = as_array(trace, a)
    shape = function(dummy(whole), *settled(args), **settled(kwargs)).shape
    return whole if shape == dummy(whole).shape else reshape(trace, None, whole, shape)


@handles("reshape")
def reshape(
    trace: Trace, _: Any, a: Any, shape: Any = None, order: str = "C", *, newshape: Any = None
) -> Any:
    whole, shape = as_array(trace, a), newshape if shape is None else shape
    if order == "F":
        return reshape(trace, None, whole.T, np.atleast_1d(settled(shape)).tolist()[::-1]).T
    if order != "C":
        raise Rejected(f"the order {order!r} depends on the layout in memory; use 'C' or 'F'")
    # Elements of no bytes are never copied.
    return Traced(whole.ref.reshape(np.empty(whole.shape, []).reshape(settled(shape)).shape))


@handles("ravel")
def ravel(trace: Trace, _: Any, a: Any, order: str = "C") -> Any:
    whole = as_array(trace, a)
    if whole.ref.read().is_selection:
        return forward(trace, "ravel", [whole], {}) if whole.ndim > 1 else whole
    return reshape(trace, None, contiguous(whole, order), -1, order)


@handles("transpose", "swapaxes", "moveaxis", "rollaxis", "matrix_transpose")
def transpose(trace: Trace, function: Any, a: Any, *args: Any, **kwargs: Any) -> Traced:
    view = as_view(trace, a)
    axes = tuple(range(len(view.shape)))
    # An array whose sizes are the numbers of its axes shows where they go.
    moved = function(np.empty(axes), *settled(args), **settled(kwargs)).shape
    return Traced(view if moved == axes else view.step(Transpose(moved)))


@handles("flip", "flipud", "fliplr")
def flip(trace: Trace, function: Any, m: Any, *args: Any, **kwargs: Any) -> Traced:
    view = as_view(trace, m)
    flipped = function(np.empty((2,) * len(view.shape)), *settled(args), **settled(kwargs))
    steps = [slice(None, None, -1 if stride < 0 else None) for stride in flipped.strides]
    return Traced(view.step(Index((*steps, ...))))


@handles("split", "array_split")
def split(trace: Trace, function: Any, ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    whole, axis = as_array(trace, ary), settled(axis)
    places = function(np.arange(whole.shape[axis]), settled(indices_or_sections))
    before = (slice(None),) * (axis % whole.ndim)
    return [whole[(*before, slice(x[0], x[-1] + 1) if len(x) else slice(0))] for x in places]


@handles("vsplit", "hsplit", "dsplit")
def vsplit(trace: Trace, function: Any, ary: Traced, indices_or_sections: Any) -> Any:
    axis = {np.vsplit: 0, np.dsplit: 2}.get(function, int(ary.ndim > 1))
    return split(trace, np.split, ary, indices_or_sections, axis)


@handles("real", "imag")
def part(trace: Trace, function: Any, val: Any) -> Any:
    view: View = as_view(trace, val)
    is_array = isinstance(val, Traced) and val.kind is Kind.ARRAY
    if is_array and view.dtype.kind == "c":
        return Traced(view.step(Part(function.__name__)))
    if is_array and function is np.real:
        return val
    node = Part(function.__name__).read((val.ref if isinstance(val, Traced) else view).read())
    return result(node, val, getattr(val, "kind", None))


# Changes in place


@handles("copyto")
def copyto(
    trace: Trace, _: Any, dst: Any, src: Any, casting: Any = "same_kind", where: Any = True
) -> None:
    is_weak = is_python_number(src)
    dtype = np.result_type(dst.dtype, dummy(src)) if is_weak else as_node(trace, src).dtype
    if not np.can_cast(dtype, dst.dtype, casting):
        raise Rejected(f"{dtype} cannot be cast to {dst.dtype} by the rule {casting!r}")
    node = trace.convert(operand(trace, src), dst.dtype)
    if where is not True:
        node = trace.apply("where({0}, {1}, {2})", operand(trace, where), node, as_node(trace, dst))
    store_result(dst, node)


@handles("putmask")
def putmask(trace: Trace, _: Any, a: Any, mask: Any, values: Any) -> None:
    if as_node(trace, values).shape not in ((), a.shape) or as_node(trace, mask).shape != a.shape:
        raise Rejected("putmask takes a mask of the array's shape, and a number or values of it")
    copyto(trace, None, a, values, "unsafe", mask)


@handles("fill_diagonal")
def fill_diagonal(trace: Trace, _: Any, a: Any, val: Any) -> None:
    if a.ndim != 2 or as_node(trace, val).shape not in ((), a.shape[1:]):
        raise Rejected("fill_diagonal takes a matrix, and a number or one for each column")
    diagonal = result(trace.apply(f"eye({a.shape[0]}, {a.shape[1]}, dtype=bool)"))
    copyto(trace, None, a, val, "unsafe", diagonal)


@handles("put")
def put(trace: Trace, _: Any, a: Any, ind: Any, v: Any) -> None:
    flat = a.flatten()
    set_item(trace, flat, as_array(trace, ind), v)
    store(a, as_node(trace, flat.reshape(a.shape)))


@handles("nan_to_num")
def nan_to_num(trace: Trace, _: Any, x: Any, copy: bool = True, *args: Any, **kwargs: Any) -> Any:
    kwargs.update(zip(("nan", "posinf", "neginf"), args, strict=False))
    in_place = not copy and isinstance(x, Traced) and x.kind is Kind.ARRAY
    return forward(trace, "nan_to_num", [x], {**kwargs, "out": x if in_place else None})


# Results whose length depends on the data


@handles("nonzero")
def nonzero(trace: Trace, _: Any, a: Any) -> Places:
    if not is_data(a):
        raise Rejected("nonzero is not supported")  # and NumPy computes it
    mask = result(trace.apply("{0} != 0", as_node(trace, a)), a)
    places = Places(get_item(trace, x, mask) for x in forward(trace, "indices", [mask.shape], {}))
    places.mask = mask
    return places


@handles("where")
def where(trace: Trace, _: Any, condition: Any, *choices: Any) -> Any:
    if not choices:
        return nonzero(trace, None, condition)
    return forward(trace, "where", [condition, *choices], {})


@handles("flatnonzero")
def flatnonzero(trace: Trace, _: Any, a: Any) -> Any:
    return nonzero(trace, None, ravel(trace, None, a))[0]


@handles("bincount")
def bincount(trace: Trace, _: Any, x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    """The length follows from the data, so the program checks that it is the same."""
    indices = as_node(trace, x)
    if indices.dtype.kind not in "biu":
        raise Rejected("bincount takes integers; convert them with astype")
    if 0 in indices.shape:
        length = settled(minlength)
    else:
        top = "max(int64({0}), initial=-1)" if indices.is_selection else "int64(max({0}))"
        needed = trace.apply(f"maximum({top} + 1, {{1}})", indices, operand(trace, minlength))
        length = int(trace.measure(needed))
    return forward(trace, "bincount", [result(indices)], {"weights": weights, "minlength": length})

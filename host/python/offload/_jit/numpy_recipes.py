"""Functions of NumPy that formulas lack, written with those that they have."""

import functools
import itertools
import operator
from typing import Any

import numpy as np

from .functions import array, handles, zeros
from .operands import as_array, dummy, is_sequence, settled
from .trace import Rejected, Trace
from .traced import Traced


@handles("choose")
def choose(trace: Trace, _: Any, a: Any, choices: Any, *, mode: str = "raise") -> Any:
    places, options = as_array(trace, a), [as_array(trace, x) for x in choices]
    if places.dtype.kind not in "biu" or mode not in ("raise", "wrap", "clip"):
        raise Rejected("choose takes integers, and the mode 'raise', 'wrap' or 'clip'")
    last = len(options) - 1
    if mode == "raise" and np.any((places < 0) | (places > last)):
        raise ValueError(trace.located("invalid entry in choice array"))
    places = places % len(options) if mode == "wrap" else places.clip(0, last)
    chosen = np.where(places == 0, choices[0], choices[0])
    for i in range(1, len(options)):
        chosen = np.where(places == i, choices[i], chosen)
    return chosen[()]


@handles("piecewise")
def piecewise(trace: Trace, _: Any, x: Any, condlist: Any, funclist: Any, *args: Any) -> Any:
    x = as_array(trace, x)
    masks = [as_array(trace, m) != 0 for m in (condlist if is_sequence(condlist) else [condlist])]
    if len(funclist) == len(masks) + 1:
        masks.append(~functools.reduce(operator.or_, masks))
    if len(funclist) != len(masks) or any(mask.shape != x.shape for mask in masks):
        raise Rejected("piecewise takes a list of masks of the shape of x, and a function for each")
    y = np.zeros_like(x)
    for mask, function in zip(masks, funclist, strict=True):
        y[mask] = function(x[mask], *args) if callable(function) else function
    return y


@handles("apply_along_axis")
def apply_along_axis(
    trace: Trace, _: Any, func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any
) -> Any:
    lines = np.moveaxis(as_array(trace, arr), axis, -1)
    others, axis = lines.shape[:-1], settled(axis) % lines.ndim
    parts = [as_array(trace, func1d(lines[i], *args, **kwargs)).copy() for i in np.ndindex(others)]
    if not parts:
        raise Rejected("apply_along_axis needs at least one line")
    inner = parts[0].shape
    whole = np.stack(parts).astype(parts[0].dtype).reshape(others + inner)
    return np.moveaxis(whole, range(len(others), whole.ndim), range(axis, axis + len(inner)))


@handles("ndenumerate")
def ndenumerate(trace: Trace, _: Any, arr: Any) -> Any:
    whole = as_array(trace, arr)
    return ((index, whole[index]) for index in np.ndindex(whole.shape))


@handles("delete")
def delete(trace: Trace, _: Any, arr: Any, obj: Any, axis: Any = None) -> Any:
    whole, axis = along(trace, arr, axis)
    return np.take(whole, np.delete(np.arange(whole.shape[axis]), settled(obj)), axis)


@handles("insert")
def insert(trace: Trace, _: Any, arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    whole, axis = along(trace, arr, axis)
    place = settled(obj)
    if type(place) is not int:
        raise Rejected("insert at several places is not supported; join slices with concatenate")
    np.insert(np.empty(whole.shape[axis], []), place, np.empty((), []))  # for NumPy's IndexError
    new = np.moveaxis(array(trace, None, values, whole.dtype, ndmin=whole.ndim), 0, axis)
    shape = (*whole.shape[:axis], new.shape[axis], *whole.shape[axis + 1 :])
    before, after = np.split(whole, [place], axis)
    return np.concatenate([before, np.broadcast_to(new, shape), after], axis)


def along(trace: Trace, arr: Any, axis: Any) -> tuple[Any, int]:
    whole = as_array(trace, arr)
    if axis is None:
        return whole.ravel(), 0
    return whole, np.lib.array_utils.normalize_axis_index(settled(axis), whole.ndim)


@handles("block")
def block(trace: Trace, _: Any, arrays: Any) -> Any:
    def depth_of(item: Any) -> int:
        depths = set(map(depth_of, item)) if isinstance(item, list) else {-1}
        if len(depths) != 1 or isinstance(item, tuple):
            raise Rejected("block takes lists that are equally deep and not empty")
        return depths.pop() + 1

    def rank_of(item: Any) -> int:
        return max(map(rank_of, item)) if isinstance(item, list) else np.ndim(dummy(item))

    def joined(item: Any, depth: int) -> Any:
        if depth == 0:
            return array(trace, None, item, ndmin=rank)
        return np.concatenate([joined(x, depth - 1) for x in item], -depth)

    rank = max(depth_of(arrays), rank_of(arrays))
    return joined(arrays, depth_of(arrays))


@handles("broadcast_arrays")
def broadcast_arrays(trace: Trace, _: Any, *args: Any, subok: bool = False) -> Any:
    arrays = [as_array(trace, x) for x in args]
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    return tuple(x if x.shape == shape else np.broadcast_to(x, shape) for x in arrays)


@handles("require")
def require(trace: Trace, _: Any, a: Any, dtype: Any = None, requirements: Any = None) -> Any:
    flags = {name[0].upper() for name in requirements or ()}
    if not flags <= set("CFE"):
        raise Rejected("require is not supported with flags but 'C', 'F' and 'E'; use .copy()")
    return array(trace, None, a, dtype, min(flags - {"E"}, default="A"), copy=None)


@handles("asarray_chkfinite")
def asarray_chkfinite(trace: Trace, _: Any, a: Any, dtype: Any = None, order: Any = None) -> Any:
    checked = array(trace, None, a, dtype, order, copy=None)
    if not np.isfinite(checked).all():
        raise ValueError(trace.located("array must not contain infs or NaNs"))
    return checked


@handles("diag_indices_from", "tril_indices_from", "triu_indices_from")
def indices_from(trace: Trace, function: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    found = function(dummy(as_array(trace, arr)), *settled(args), **settled(kwargs))
    return tuple(as_array(trace, x) for x in found)


@handles("isreal", "iscomplex")
def isreal(trace: Trace, function: Any, x: Any) -> Any:
    imag = as_array(trace, x).imag
    return imag == 0 if function is np.isreal else imag != 0


@handles("numpy.linalg.matrix_power")
def matrix_power(trace: Trace, _: Any, a: Any, n: Any) -> Any:
    square, n = as_array(trace, a), operator.index(n)
    if n < 0 or square.ndim < 2 or square.shape[-1] != square.shape[-2]:
        raise Rejected("matrix_power takes square matrices, and no negative power")
    if n == 0:
        return np.zeros_like(square) + np.eye(square.shape[-1], dtype=square.dtype)
    power = square
    for bit in f"{n:b}"[1:]:
        power = power @ power @ square if bit == "1" else power @ power
    return power


@handles("numpy.linalg.multi_dot")
def multi_dot(trace: Trace, _: Any, arrays: Any) -> Any:
    """The product that leaves the fewest elements comes first."""
    factors = [as_array(trace, x) for x in arrays]
    while len(factors) > 1:
        sizes = [np.prod(a.shape[:-1] + b.shape[1:]) for a, b in itertools.pairwise(factors)]
        i = int(np.argmin(sizes))
        factors[i : i + 2] = [factors[i] @ factors[i + 1]]
    return factors[0]


@handles("numpy.polynomial.polynomial.polyval")
def polyval(trace: Trace, _: Any, x: Any, c: Any) -> Any:
    terms = as_array(trace, c)
    if terms.ndim != 1:
        raise Rejected("polyval of several polynomials is not supported; call it for each")
    return np.polyval(terms[::-1] * 1.0, as_array(trace, x) if is_sequence(x) else x)


# Other readings of the same memory. They are copies, so changing either array is refused.


@handles("numpy.lib.stride_tricks.as_strided")
def as_strided(
    trace: Trace, _: Any, x: Any, shape: Any = None, strides: Any = None, writeable: bool = True
) -> Any:
    shape, strides = x.shape if shape is None else shape, x.strides if strides is None else strides
    sizes, steps = settled(list(shape)), settled(list(strides))
    last = sum((size - 1) * step for size, step in zip(sizes, steps, strict=True))
    is_inside = all(step >= 0 and step % x.itemsize == 0 for step in steps) and last < x.nbytes
    if not (x.flags.c_contiguous and is_inside):
        raise trace.refusal(
            "as_strided is supported only within an array in C order; use sliding_window_view"
        )
    grids = trace.apply(f"indices({tuple(sizes)})")
    places = sum(
        grid * (step // x.itemsize)
        for grid, step in zip(as_array(trace, grids), steps, strict=True)
    )
    return related(x.ravel()[places], x)


@handles("numpy.ndarray.view")
def view(trace: Trace, _: Any, x: Any, dtype: Any) -> Any:
    if dtype is np.ndarray or np.dtype(dtype) == x.dtype:
        return x[...]
    dtype = np.dtype(dtype)
    is_pairs = {dtype.char, x.dtype.char} in (set("fF"), set("dD"))
    if not is_pairs or not x.ndim or (dtype.kind == "c" and x.shape[-1] % 2):
        raise Rejected(
            "a view as another type is not supported, but for complex numbers as pairs of floats; "
            "use astype, or shifts and masks"
        )
    if dtype.kind == "f":
        return related(np.stack([x.real, x.imag], -1).reshape(*x.shape[:-1], 2 * x.shape[-1]), x)
    z = zeros(trace, None, (*x.shape[:-1], x.shape[-1] // 2), dtype)
    z.real, z.imag = x[..., ::2], x[..., 1::2]
    return related(z, x)


def related(copy: Any, source: Traced) -> Any:
    copy.ref.storage.relate(source.ref.storage)
    copy.ref.forget_order()
    return copy

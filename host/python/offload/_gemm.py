"""Matrix products."""

import functools
import os
from typing import Literal, NamedTuple, get_args

import numpy as np

from . import _native
from ._devices import Device, open_device, show_notice
from ._formulas import load
from ._inputs import Array, Input, check_out

MAX_PRODUCTS = 16
FLOAT32_MIN, FLOAT32_MAX = float(np.finfo("f4").tiny), float(np.finfo("f4").max)

# In the order of their enums in offload.h.
Activation = Literal["none", "relu", "tanh", "sigmoid", "gelu"]
Precision = Literal["fp32", "fp16", "bf16"]
BIAS_NONE, BIAS_SCALAR, BIAS_ROW, BIAS_COLUMN, BIAS_MATRIX = range(5)
ACTIVATIONS, PRECISIONS = get_args(Activation), get_args(Precision)
NO_BIAS = np.zeros((1, 1), np.float32)


class Matrix(NamedTuple):
    """Rows whose elements lie side by side, `stride` bytes apart; 0 if there are no gaps."""

    rows: Array
    stride: int
    transposed: bool = False


def row_stride(array: Array) -> int | None:
    """None if the library cannot use the array where it lies."""
    if not array.flags.aligned:
        return None
    if array.flags.c_contiguous:
        return 0
    apart, within = array.strides
    return apart if within == array.itemsize and apart >= within * array.shape[1] else None


def as_factor(name: str, value: float) -> float:
    value = float(value)
    if 0 < abs(value) < FLOAT32_MIN or FLOAT32_MAX < abs(value) < np.inf:
        raise ValueError(f"{name} is {value}, which is outside the range of float32")
    return value


def rounded(name: str, array: Array, dtype: type[np.generic]) -> Array:
    try:
        with np.errstate(over="raise", under="ignore"):
            return array.astype(dtype)
    except FloatingPointError:
        raise ValueError(f"{name} holds a number that overflows float32; scale it down") from None


def as_matrix(
    name: str, array: Array, dtype: type[np.generic], may_transpose: bool = True
) -> Matrix:
    if array.dtype != dtype:
        array = rounded(name, array, dtype)
    if (stride := row_stride(array)) is not None:
        return Matrix(array, stride)
    if may_transpose and (stride := row_stride(array.T)) is not None:
        return Matrix(array.T, stride, True)
    return Matrix(array.copy(), 0)


def real_array(name: str, value: Input) -> Array:
    array = load(name, value)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} is complex; pass its real and imaginary parts apart")
    return array


def product_shape(a: Array, b: Array) -> tuple[int, ...]:
    if not (a.ndim in (1, 2) and b.ndim in (1, 2) and a.shape[-1] == b.shape[0]):
        raise ValueError(
            f"cannot multiply the shapes {a.shape} and {b.shape}; both must be matrices or "
            "vectors, and a must have a column for each row of b"
        )
    return a.shape[:-1] + b.shape[1:]


def as_bias(value: Input | None, shape: tuple[int, ...], m: int, n: int) -> tuple[int, Matrix]:
    if value is None:
        return BIAS_NONE, Matrix(NO_BIAS, 0)
    bias = real_array("bias", value)
    try:
        whole = np.broadcast_to(bias, shape).reshape(m, n)
    except ValueError:
        raise ValueError(f"a bias of shape {bias.shape} does not broadcast to {shape}") from None
    down, across = (
        size > 1 and stride != 0 for size, stride in zip((m, n), whole.strides, strict=True)
    )
    kind = ((BIAS_SCALAR, BIAS_ROW), (BIAS_COLUMN, BIAS_MATRIX))[down][across]
    distinct = whole[: m if down else 1, : n if across else 1]
    return kind, as_matrix("bias", distinct, np.float32, may_transpose=False)


def room_in(out: Array, shape: tuple[int, ...], m: int, n: int, *read: Matrix) -> Matrix | None:
    """`out` as the product's matrix, if the library can write there directly."""
    check_out(out)
    if not isinstance(out, np.ndarray) or out.dtype.kind not in "fc":
        raise TypeError("out must be a NumPy array of floats")
    if out.shape != shape:
        raise ValueError(f"out must have the shape {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    rows = np.asarray(out).reshape(m, n)  # which only adds axes, and so never copies
    stride = row_stride(rows)
    overlaps = any(np.may_share_memory(out, matrix.rows) for matrix in read)
    return None if stride is None or overlaps or out.dtype != np.float32 else Matrix(rows, stride)


def place_in(choices: tuple[str, ...], name: str, value: str) -> int:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; it can be {', '.join(choices)}")
    return choices.index(value)


@functools.lru_cache(MAX_PRODUCTS)
def prepare(device: str | Device, form: tuple[object, ...]) -> _native.Product:
    opened = open_device(device)
    product = _native.Product(opened, form)
    show_notice(opened)
    return product


os.register_at_fork(after_in_child=prepare.cache_clear)


def gemm(
    a: Input,
    b: Input,
    *,
    bias: Input | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    activation: Activation = "none",
    transpose_a: bool = False,
    transpose_b: bool = False,
    precision: Precision = "fp32",
    block: str = "auto",
    device: str | Device = "auto",
    out: Array | None = None,
) -> Array:
    """Returns activation(alpha * a @ b + beta * bias), in float32.

    `a` and `b` are rounded to `precision`, and either may be a vector. The bias broadcasts.
    """
    a, b = real_array("a", a), real_array("b", b)
    a, b = a.T if transpose_a else a, b.T if transpose_b else b
    shape = product_shape(a, b)
    a, b = a if a.ndim == 2 else a[None], b if b.ndim == 2 else b[:, None]
    (m, k), n = a.shape, b.shape[1]
    narrowed = precision == "fp16" and a.dtype == b.dtype == np.float16
    stored = np.float16 if narrowed else np.float32
    left, right = as_matrix("a", a, stored), as_matrix("b", b, stored)
    bias_kind, added = as_bias(bias, shape, m, n)
    direct = None if out is None else room_in(out, shape, m, n, left, right, added)
    c = direct or Matrix(np.empty((m, n), np.float32), 0)
    form = (
        *(m, n, k, left.stride, right.stride, added.stride, c.stride),
        *(as_factor("alpha", alpha), as_factor("beta", beta)),
        bias_kind,
        place_in(ACTIVATIONS, "activation", activation),
        place_in(PRECISIONS, "precision", precision),
        *(narrowed, left.transposed, right.transposed, block),
    )
    prepare(device, form).run(left.rows, right.rows, added.rows, c.rows)
    if out is None:
        return c.rows.reshape(shape)[()]
    if not direct:
        out[...] = c.rows.reshape(shape)
    return out

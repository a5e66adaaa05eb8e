"""Matrix products."""

import functools
import os
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from . import _native
from ._devices import Device, open_device, show_notice
from ._formulas import load
from ._inputs import Array, Input, as_array, check_out
from ._lazy import is_streamed, open_input, spare_device
from ._native import DeviceArray, OpenDevice

MAX_PRODUCTS = 16
FLOAT32_MIN, FLOAT32_MAX = float(np.finfo("f4").tiny), float(np.finfo("f4").max)

# In the order of their enums in offload.h.
Activation = Literal["none", "relu", "tanh", "sigmoid", "gelu", "leaky_relu"]
Precision = Literal["fp32", "fp16", "bf16", "fp64", "complex64", "complex128"]
BIAS_NONE, BIAS_SCALAR, BIAS_ROW, BIAS_COLUMN, BIAS_MATRIX = range(5)
BIAS_KINDS = ((BIAS_SCALAR, BIAS_ROW), (BIAS_COLUMN, BIAS_MATRIX))
ACTIVATIONS, PRECISIONS = get_args(Activation), get_args(Precision)
RESULT_TYPES = tuple(map(np.dtype, ["f4", "f4", "f4", "f8", "c8", "c16"]))
HALF, WEAK_TYPES = np.dtype("f2"), (bool, int, float, complex)

Shape = tuple[int, ...]
DType = np.dtype[Any]


class Matrix(NamedTuple):
    """Rows whose elements lie side by side, `stride` bytes apart; 0 if there are no gaps."""

    rows: Array | DeviceArray
    stride: int
    transposed: bool = False


NO_BIAS = Matrix(np.zeros((1, 1), np.float32), 0)


def row_stride(array: Array) -> int | None:
    """None if the library cannot use the array where it lies."""
    if not array.flags.aligned:
        return None
    if array.flags.c_contiguous:
        return 0
    apart, within = array.strides
    return apart if within == array.itemsize and apart >= within * array.shape[1] else None


def as_factor(name: str, value: complex, dtype: DType) -> complex:
    if type(value) is not float and np.iscomplexobj(value):
        if dtype.kind != "c":
            raise refusal_of_complex(name)
        return complex(as_factor(name, value.real, dtype), as_factor(name, value.imag, dtype))
    real = float(value)  # type: ignore[arg-type]
    if (0 < abs(real) < FLOAT32_MIN or FLOAT32_MAX < abs(real) < np.inf) and dtype.char in "fF":
        raise ValueError(f"{name} is {real}, which is outside the range of float32")
    return real


def refusal_of_complex(name: str) -> TypeError:
    return TypeError(
        f"{name} is complex, and the precision is real; leave the precision out, or make it "
        "complex64 or complex128"
    )


def rounded(name: str, array: Array, dtype: DType) -> Array:
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise refusal_of_complex(name)
    try:
        with np.errstate(over="raise", under="ignore"):
            return array.astype(dtype)
    except FloatingPointError:
        raise ValueError(f"{name} holds a number that overflows {dtype}; scale it down") from None


def as_matrix(name: str, array: Array, dtype: DType, may_transpose: bool = True) -> Matrix:
    if array.dtype != dtype:
        array = rounded(name, array, dtype)
    if (stride := row_stride(array)) is not None:
        return Matrix(array, stride)
    if may_transpose and (stride := row_stride(array.T)) is not None:
        return Matrix(array.T, stride, True)
    return Matrix(array.copy(), 0)


def adopt(name: str, value: Input, device: str | Device) -> Array | DeviceArray:
    """A matrix in a file or a lazy array is read in panels. A vector is loaded."""
    if is_streamed(value):
        value = open_input(device, name, value)
    if not isinstance(value, DeviceArray):
        return as_array(name, value)
    is_matrix = len(value.shape) == 2 and min(value.shape) > 1
    return value if is_matrix or not value._is_file else load(name, value)


@functools.lru_cache(256)
def precision_of(a: DType, b: DType, others: tuple[DType | type, type, type]) -> int:
    """As NumPy promotes them with float32, where Python's numbers widen nothing. But two operands
    of whole numbers take float64, whose sums stay exact far longer."""
    bias, alpha, beta = others
    least = np.float64 if a.kind in "biu" and b.kind in "biu" else np.float32
    is_complex = any(issubclass(x, (complex, np.complexfloating)) for x in (alpha, beta))
    added = bias(0) if isinstance(bias, type) else bias
    return RESULT_TYPES.index(np.result_type(least, a, b, added, 1j if is_complex else 0))


def product_shape(a: Shape, b: Shape) -> Shape:
    if not (len(a) in (1, 2) and len(b) in (1, 2) and a[-1] == b[0]):
        raise ValueError(
            f"cannot multiply the shapes {a} and {b}; both must be matrices or "
            "vectors, and a must have a column for each row of b"
        )
    return a[:-1] + b[1:]


def as_operand(
    name: str, array: Array | DeviceArray, transpose: bool, sides: Shape, dtype: DType
) -> Matrix:
    if isinstance(array, DeviceArray):
        return Matrix(array, 0, transpose and 1 not in sides)
    matrix = array.T if transpose else array
    return as_matrix(name, matrix if matrix.ndim == 2 else matrix.reshape(sides), dtype)


def as_bias(
    bias: Array | DeviceArray | None, shape: Shape, m: int, n: int, dtype: DType
) -> tuple[int, Matrix]:
    if bias is None:
        return BIAS_NONE, NO_BIAS
    given = (1,) * (len(shape) - len(bias.shape)) + bias.shape
    if given != shape and (
        len(given) > len(shape) or any(x not in (1, y) for x, y in zip(given, shape, strict=True))
    ):
        raise ValueError(f"a bias of shape {bias.shape} does not broadcast to {shape}")
    if isinstance(bias, DeviceArray):
        down, across = m > 1 and given[0] > 1, n > 1 and given[-1] > 1
        return BIAS_KINDS[down][across], Matrix(bias, 0)
    whole = np.broadcast_to(bias, shape).reshape(m, n)
    down, across = m > 1 and whole.strides[0] != 0, n > 1 and whole.strides[1] != 0
    distinct = whole[: m if down else 1, : n if across else 1]
    return BIAS_KINDS[down][across], as_matrix("bias", distinct, dtype, may_transpose=False)


def room_in(
    out: Array | DeviceArray, shape: Shape, m: int, n: int, dtype: DType, *read: Matrix
) -> Matrix | None:
    """`out` as the product's matrix, if the library can write there directly."""
    if isinstance(out, DeviceArray):
        if out.shape != shape or out.dtype != dtype:
            remedy = "" if out.dtype == dtype else "; precision= sets the product's type"
            raise ValueError(f"out is {out.dtype} {out.shape}, but must be {dtype} {shape}{remedy}")
        return Matrix(out, 0)
    check_out(out)
    if not isinstance(out, np.ndarray) or out.dtype.kind not in "fc":
        raise TypeError("out must be a NumPy array of floats, or a kept array")
    if dtype.kind == "c" and out.dtype.kind != "c":
        raise TypeError(f"out is {out.dtype}, but the product is {dtype}")
    if out.shape != shape:
        raise ValueError(f"out must have the shape {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    rows = np.asarray(out).reshape(m, n)  # which only adds axes, and so never copies
    stride = row_stride(rows)
    overlaps = any(
        isinstance(matrix.rows, np.ndarray) and np.may_share_memory(out, matrix.rows)
        for matrix in read
    )
    return None if stride is None or overlaps or out.dtype != dtype else Matrix(rows, stride)


def place_in(choices: tuple[str, ...], name: str, value: str) -> int:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; it can be {', '.join(choices)}")
    return choices.index(value)


@functools.lru_cache(MAX_PRODUCTS)
def prepare(device: str | Device | OpenDevice, form: tuple[object, ...]) -> _native.Product:
    opened = device if isinstance(device, OpenDevice) else open_device(device)
    product = _native.Product(opened, form)
    show_notice(opened)
    return product


os.register_at_fork(after_in_child=prepare.cache_clear)


def place_for(data: list[DeviceArray], device: str | Device) -> str | Device | OpenDevice:
    for each in data:
        if not each._is_file:
            return each._device if device == "auto" else device
    return spare_device(device, data) or device


def gemm(
    a: Input,
    b: Input,
    *,
    bias: Input | None = None,
    alpha: complex = 1.0,
    beta: complex = 1.0,
    activation: Activation = "none",
    negative_slope: float = 0.01,
    transpose_a: bool = False,
    transpose_b: bool = False,
    precision: Precision | None = None,
    block: str = "auto",
    device: str | Device = "auto",
    out: Array | DeviceArray | None = None,
) -> Any:
    """Returns activation(alpha * a @ b + beta * bias).

    `a` and `b` are rounded to `precision`, which by default follows their types and the bias's.
    The result has that type, or float32 for "fp16" and "bf16". Either operand may be a vector, and
    the bias broadcasts. `negative_slope` is for "leaky_relu".
    Any of the three, and `out`, may come from `keep`; the device "auto" is then theirs.
    """
    a, b = adopt("a", a, device), adopt("b", b, device)
    addend = None if bias is None else adopt("bias", bias, device)
    if precision is None:
        is_weak = type(bias) in WEAK_TYPES
        bias_type = bool if addend is None else type(bias) if is_weak else addend.dtype
        others: Any = bias_type, type(alpha), type(beta)
        chosen = precision_of(a.dtype, b.dtype, others)
    else:
        chosen = place_in(PRECISIONS, "precision", precision)
    dtype = RESULT_TYPES[chosen]
    a_shape = a.shape[::-1] if transpose_a else a.shape
    b_shape = b.shape[::-1] if transpose_b else b.shape
    shape = product_shape(a_shape, b_shape)
    m, k = a_shape if len(a_shape) == 2 else (1, *a_shape)
    n = b_shape[1] if len(b_shape) == 2 else 1
    narrowed = precision == "fp16" and a.dtype == b.dtype == HALF
    stored = HALF if narrowed else dtype
    left = as_operand("a", a, transpose_a, (m, k), stored)
    right = as_operand("b", b, transpose_b, (k, n), stored)
    bias_kind, added = as_bias(addend, shape, m, n, dtype)
    direct = None if out is None else room_in(out, shape, m, n, dtype, left, right, added)
    c = direct or Matrix(np.empty((m, n), dtype), 0)
    form = (
        *(m, n, k, left.stride, right.stride, added.stride, c.stride),
        *(as_factor("alpha", alpha, dtype), as_factor("beta", beta, dtype)),
        bias_kind,
        place_in(ACTIVATIONS, "activation", activation),
        float(negative_slope),
        *(chosen, narrowed, left.transposed, right.transposed, block),
    )
    matrices = left.rows, right.rows, added.rows, c.rows
    data = [each for each in matrices if isinstance(each, DeviceArray)]
    prepare(place_for(data, device) if data else device, form).run(*matrices)
    if direct:
        return out
    result = np.asarray(c.rows).reshape(shape)
    if isinstance(out, np.ndarray):
        out[...] = result
    return result[()] if out is None else out

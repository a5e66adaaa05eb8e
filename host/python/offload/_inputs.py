"""What users pass, as the plain arrays and numbers that the extension takes."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import DeviceArray

MAX_RANK = 8
INT64, INTEGERS = range(-(2**63), 2**63), range(-(2**63), 2**64)
LARGEST_ITEM = {"b": 1, "i": 8, "u": 8, "f": 8, "c": 16}

Input = ArrayLike | os.PathLike[str] | Mapping[str, Any] | DeviceArray
Array = NDArray[Any]


def is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module: if nobody has, it has no instances."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def has_mask(value: Any) -> bool:
    """NumPy also drops the masks of lazy arrays in a list."""
    if type(value) in (np.ndarray, float, int):
        return False
    if isinstance(value, list | tuple):
        return "numpy.ma" in sys.modules and any(map(has_mask, value))
    if is_instance(value, "netCDF4", "Variable"):
        value = value[...]
    elif is_instance(value, "dask.array", "Array") and hasattr(value._meta, "mask"):
        value = value.compute()
    return is_instance(value, "numpy.ma", "MaskedArray") and bool(np.any(value.mask))


def _from_tensor(name: str, tensor: Any) -> Any:
    if tensor.device.type != "cpu":
        raise TypeError(f"{name} is a tensor on {tensor.device}; pass {name}.cpu()")
    if str(tensor.dtype) == "torch.bfloat16":  # which NumPy lacks
        tensor = tensor.float()
    return tensor.detach().resolve_conj().resolve_neg().numpy()


def as_array(name: str, value: Any) -> Array:
    """On the same memory, where the value has any."""
    if isinstance(value, DeviceArray):
        return value.read()
    if has_mask(value):
        raise TypeError(
            f"{name} has masked elements, and the mask would be lost; pass "
            f"{name}.filled(numpy.nan) and use nansum and the like, or {name}.compressed()"
        )
    array = np.asarray(
        _from_tensor(name, value) if is_instance(value, "torch", "Tensor") else value
    )
    check_form(name, value, array.dtype, array.ndim)
    return array


def check_form(name: str, value: object, dtype: np.dtype[Any], rank: int) -> None:
    if dtype.itemsize > LARGEST_ITEM.get(dtype.kind, -1):
        raise TypeError(
            f"{name} is {type(value).__name__} of dtype {dtype}; offload takes bools, "
            "integers, floats up to float64 and complex numbers up to complex128"
        )
    if rank > MAX_RANK:
        raise ValueError(f"{name} has {rank} dimensions; reshape it to at most {MAX_RANK}")


def as_operand(name: str, value: Any) -> Array | complex:
    """Python's own numbers stay so, since they never widen an array."""
    return value if type(value) in (bool, int, float, complex) else as_array(name, value)


def fit_large_integer(name: str, value: int, operands: Sequence[Any]) -> float:
    """A Python int beyond 64 bits, if a float costs no digit that the other inputs have."""
    types = [operand.dtype for operand in operands if hasattr(operand, "dtype")]
    integers = [dtype for dtype in types if dtype.kind in "iu"]
    has_floats = any(dtype.kind in "fc" for dtype in types)
    if not integers and abs(value) <= sys.float_info.max and (has_floats or float(value) == value):
        return float(value)
    raise ValueError(
        f"{name} is an integer that 64 bits cannot hold; pass float({name}) to have it rounded"
    )


def fit_integers(names: Sequence[str], operands: Sequence[object]) -> tuple[object, ...]:
    return tuple(
        fit_large_integer(name, x, operands) if type(x) is int and x not in INTEGERS else x
        for name, x in zip(names, operands, strict=True)
    )


def check_out(out: object) -> None:
    if is_instance(out, "numpy.ma", "MaskedArray"):
        raise TypeError("out is a masked array, whose mask would not be updated; pass out.data")

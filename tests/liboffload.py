"""offload.h through ctypes, for the conformance suite and the benchmark."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# A Python number is passed as a constant, which never widens an array.
Input = Array | bool | int | float | complex

ROOT = Path(__file__).resolve().parent.parent
COMMAND = Path(os.environ.get("OFFLOAD", ROOT / "build" / "offload")).absolute()
LIBRARY = COMMAND.with_name("liboffload.so")
MODULE_FOLDER = COMMAND.with_name("python")  # where -DOFFLOAD_PYTHON=ON puts the Python module
# OFFLOAD_TEST_GPU=gpu:0 puts a real GPU in the emulator's place.
GPU = os.environ.get("OFFLOAD_TEST_GPU", "gpu:emu")

STATUS_INVALID = 2
MAX_RANK = 8
# In the order of offload_dtype.
DTYPES = [
    np.dtype(name)
    for name in (
        *("bool", "int64", "float32", "float64", "complex64", "complex128"),
        *("int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64", "float16"),
    )
]
# In the order of their enums.
PRECISIONS = ("fp32", "fp16", "bf16")
WIDE_PRECISIONS = {"fp64": "float64", "complex64": "complex64", "complex128": "complex128"}
ACTIVATIONS = ("none", "relu", "tanh", "sigmoid", "gelu", "leaky_relu")
BIASES = ("none", "scalar", "row", "column", "matrix")


class ErrorRecord(ctypes.Structure):
    _fields_ = (("status", c_int), ("message", c_char_p))


class DeviceInfo(ctypes.Structure):
    _fields_ = (("id", c_char_p), ("kind", c_char_p), ("name", c_char_p), ("emulated", c_bool))


class ArrayForm(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_int),
        ("rank", c_int),
        ("shape", c_int64 * MAX_RANK),
        ("strides", POINTER(c_int64)),
        ("constant", c_bool),
    )


class Argument(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("elements", c_void_p), ("swapped", c_bool))


class Counters(ctypes.Structure):
    _fields_ = (
        ("passes", c_int),
        ("bytes_to_device", ctypes.c_uint64),
        ("bytes_from_device", ctypes.c_uint64),
        ("kernel_seconds", c_double),
        ("transfer_seconds", c_double),
        ("launches", ctypes.c_uint64),
    )


class GemmForm(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *((name, c_int64) for name in ("m", "n", "k")),
        *((f"{name}_stride", c_int64) for name in ("a", "b", "bias", "c")),
        *((name, ctypes.c_float) for name in ("alpha", "beta")),
        *((name, c_int) for name in ("bias", "activation", "precision")),
        *((name, c_bool) for name in ("narrowed", "transpose_a", "transpose_b", "constant_b")),
        ("block", c_char_p),
        *((name, POINTER(c_double)) for name in ("wide_alpha", "wide_beta")),
        ("negative_slope", c_double),
    )


class GemmInfo(ctypes.Structure):
    _fields_ = (("block", c_char_p), ("padding", c_double), ("native", c_bool))


class OffloadError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@functools.cache
def library() -> ctypes.CDLL:
    handle, new_handle = c_void_p, POINTER(c_void_p)
    names, forms = POINTER(c_char_p), POINTER(ArrayForm)
    compiling = (c_int, handle, c_char_p, forms, c_size_t, names, c_size_t, new_handle)
    signatures: dict[str, tuple[Any, ...]] = {
        "last_error": (POINTER(ErrorRecord),),
        "options_create": (c_int, new_handle),
        "options_set": (c_int, handle, c_char_p, c_char_p),
        "options_free": (None, handle),
        "device_open": (c_int, c_char_p, handle, new_handle),
        "device_close": (None, handle),
        "device_describe": (POINTER(DeviceInfo), handle),
        "device_notice": (c_char_p, handle),
        "formula_compile": compiling,
        "formula_compile_any_order": compiling,
        "formula_free": (None, handle),
        "formula_output_count": (c_size_t, handle),
        "formula_output": (forms, handle, c_size_t),
        "formula_run": (c_int, handle, POINTER(c_void_p), POINTER(c_void_p)),
        "formula_counters": (POINTER(Counters), handle),
        "formula_run_with": (c_int, handle, POINTER(Argument), POINTER(Argument)),
        "data_keep": (c_int, handle, forms, c_void_p, new_handle),
        "data_write": (c_int, handle, c_void_p),
        "data_read": (c_int, handle, c_void_p),
        "data_free": (None, handle),
        "gemm_prepare": (c_int, handle, POINTER(GemmForm), new_handle),
        "gemm_free": (None, handle),
        "gemm_describe": (POINTER(GemmInfo), handle),
        "gemm_run": (c_int, handle, c_void_p, c_void_p, c_void_p, c_void_p),
        "gemm_run_with": (c_int, handle, *[POINTER(Argument)] * 4),
        "gemm_counters": (POINTER(Counters), handle),
    }
    loaded = ctypes.CDLL(str(LIBRARY))
    for name, (result, *arguments) in signatures.items():
        function = getattr(loaded, f"offload_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


def raise_on_failure(status: int) -> None:
    if status != 0:
        raise OffloadError(status, library().offload_last_error().contents.message.decode())


def addresses(arrays: Sequence[Array]) -> ctypes.Array[c_void_p]:
    return (c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


def describe(name: str, value: Input) -> ArrayForm:
    array = np.asarray(value)
    form = ArrayForm(name.encode(), DTYPES.index(array.dtype), array.ndim)
    form.shape[: array.ndim] = array.shape
    form.constant = not isinstance(value, np.ndarray)
    if not array.flags.c_contiguous:
        form.strides = (c_int64 * array.ndim)(*array.strides)
    return form


class Device:
    """An open device. Options are those of the command line, without the dashes."""

    def __init__(self, name: str, options: Mapping[str, str] | None = None) -> None:
        settings, self.handle = c_void_p(), c_void_p()
        raise_on_failure(library().offload_options_create(byref(settings)))
        try:
            for key, value in (options or {}).items():
                raise_on_failure(
                    library().offload_options_set(settings, key.encode(), value.encode())
                )
            raise_on_failure(
                library().offload_device_open(name.encode(), settings, byref(self.handle))
            )
        finally:
            library().offload_options_free(settings)

    def __enter__(self) -> Device:
        return self

    def __exit__(self, *exception: object) -> None:
        library().offload_device_close(self.handle)

    @property
    def info(self) -> DeviceInfo:
        info: DeviceInfo = library().offload_device_describe(self.handle).contents
        return info

    @property
    def notice(self) -> str:
        return (library().offload_device_notice(self.handle) or b"").decode()


class Kept:
    """A copy of an array, on a device."""

    def __init__(self, device: Device, array: Array) -> None:
        self.handle, self.like = c_void_p(), array
        form = byref(describe("", array))
        raise_on_failure(
            library().offload_data_keep(device.handle, form, array.ctypes.data, byref(self.handle))
        )

    def __enter__(self) -> Kept:
        return self

    def __exit__(self, *exception: object) -> None:
        library().offload_data_free(self.handle)

    def write(self, array: Array) -> None:
        raise_on_failure(library().offload_data_write(self.handle, array.ctypes.data))

    def read(self) -> Array:
        array = np.empty(self.like.shape, self.like.dtype)
        raise_on_failure(library().offload_data_read(self.handle, array.ctypes.data))
        return array


def as_argument(value: Kept | Array) -> Argument:
    if isinstance(value, Kept):
        return Argument(value.handle)
    return Argument(None, value.ctypes.data, not value.dtype.isnative)


class Formula:
    """A formula compiled for, and bound to, these inputs. `outputs` holds room for its results;
    an entry may be replaced by another array of the same form."""

    def __init__(
        self,
        device: Device,
        text: str,
        inputs: Mapping[str, Input],
        outputs: Sequence[str] | None = None,
        any_order: bool = False,
    ) -> None:
        name = "offload_formula_compile" + "_any_order" * any_order
        forms = (ArrayForm * len(inputs))(*(describe(*item) for item in inputs.items()))
        wanted = [name.encode() for name in outputs or ()]
        names = (c_char_p * len(wanted))(*wanted) if wanted else None
        self.handle = c_void_p()
        raise_on_failure(
            getattr(library(), name)(
                device.handle,
                text.encode(),
                forms,
                len(forms),
                names,
                len(wanted),
                byref(self.handle),
            )
        )
        self.inputs = [np.asarray(value) for value in inputs.values()]
        self.outputs: dict[str, Array] = {}
        for index in range(library().offload_formula_output_count(self.handle)):
            form = library().offload_formula_output(self.handle, index).contents
            self.outputs[form.name.decode()] = np.empty(
                form.shape[: form.rank], DTYPES[form.dtype], "F" if form.strides else "C"
            )

    def __enter__(self) -> Formula:
        return self

    def __exit__(self, *exception: object) -> None:
        library().offload_formula_free(self.handle)

    def run(self) -> dict[str, Array]:
        raise_on_failure(
            library().offload_formula_run(
                self.handle, addresses(self.inputs), addresses(list(self.outputs.values()))
            )
        )
        return self.outputs

    def bind(
        self, inputs: Sequence[Kept | Array], outputs: Sequence[Kept | Array]
    ) -> Callable[[], None]:
        """A run on these arrays that spends little time in Python. They must outlast it."""
        arguments = [(Argument * len(side))(*map(as_argument, side)) for side in (inputs, outputs)]
        run = library().offload_formula_run_with
        return lambda: raise_on_failure(run(self.handle, *arguments))

    def run_kept(self, inputs: Sequence[Kept | Array], outputs: Sequence[Kept | Array]) -> None:
        self.bind(inputs, outputs)()

    @property
    def counters(self) -> Counters:
        counters: Counters = library().offload_formula_counters(self.handle).contents
        return counters


class Gemm:
    """A prepared product. `members` are those of offload_gemm_form, with enums by name."""

    def __init__(self, device: Device, m: int, n: int, k: int, **members: Any) -> None:
        form = GemmForm(ctypes.sizeof(GemmForm), m, n, k, alpha=1, beta=1)
        precisions = (*PRECISIONS, *WIDE_PRECISIONS)
        enums = {"precision": precisions, "activation": ACTIVATIONS, "bias": BIASES}
        for name, value in members.items():
            if isinstance(value, str):
                value = enums[name].index(value) if name in enums else value.encode()
            elif name.startswith("wide_"):
                value = (c_double * 2)(value.real, value.imag)
            setattr(form, name, value)
        self.handle = c_void_p()
        raise_on_failure(
            library().offload_gemm_prepare(device.handle, byref(form), byref(self.handle))
        )

    def __enter__(self) -> Gemm:
        return self

    def __exit__(self, *exception: object) -> None:
        library().offload_gemm_free(self.handle)

    def run(self, a: Array | None, b: Array | None, c: Array, bias: Array | None = None) -> Array:
        places = [None if array is None else array.ctypes.data for array in (a, b, bias, c)]
        raise_on_failure(library().offload_gemm_run(self.handle, *places))
        return c

    def bind(
        self, a: Kept | Array, b: Kept | Array, c: Kept | Array, bias: Kept | Array | None = None
    ) -> Callable[[], None]:
        """A run on these matrices, which the caller keeps alive."""
        given = [None if each is None else byref(as_argument(each)) for each in (a, b, bias, c)]
        run_with = library().offload_gemm_run_with
        return lambda: raise_on_failure(run_with(self.handle, *given))

    @property
    def info(self) -> GemmInfo:
        info: GemmInfo = library().offload_gemm_describe(self.handle).contents
        return info

    @property
    def counters(self) -> Counters:
        counters: Counters = library().offload_gemm_counters(self.handle).contents
        return counters

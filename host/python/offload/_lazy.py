"""Inputs that are not in memory: files, and the arrays of h5py, Zarr, Dask and their like.

None of those modules is imported: if nobody has, it has no instances.
"""

import math
import os
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._blocks import BlockReader, regular_sizes, usual_size
from ._dask import DaskReader
from ._devices import Device, open_device
from ._files import FILE_TYPES, File, open_file
from ._inputs import is_instance
from ._native import DeviceArray
from ._readers import BOX_BYTES, Reader, Sizes

IN_MEMORY = (np.ndarray, np.generic, bool, int, float, complex, list, tuple, DeviceArray)
IN_MEMORY_MARKS = ("__array__", "__array_interface__", "nnz")  # the last of a sparse matrix
# gzip, shuffle, Fletcher-32, LZF, Blosc, LZ4, bitshuffle and Zstandard, which the library unpacks.
BUILT_IN_FILTERS = {1, 2, 3, 32000, 32001, 32004, 32008, 32015}
# The library applies these attributes of netCDF and MATLAB, and h5py does not.
DECODED = {"_FillValue", "missing_value", "_Unsigned", "scale_factor", "add_offset", "MATLAB_class"}


def is_hdf5(value: object) -> bool:
    return is_instance(value, "h5py", "Dataset")


def is_zarr(value: object) -> bool:
    return is_instance(value, "zarr", "Array")


def is_dask(value: object) -> bool:
    return is_instance(value, "dask.array", "Array")


def is_xarray(value: object) -> bool:
    return is_instance(value, "xarray", "DataArray") or is_instance(value, "xarray", "Variable")


def gives_copies(value: object) -> bool:
    """Whether it is known that changing what was read leaves the array alone."""
    is_netcdf = is_instance(value, "netCDF4", "Variable")
    return is_hdf5(value) or is_zarr(value) or is_dask(value) or is_netcdf or type(value) is File


def is_lazy(value: Any) -> bool:
    """Whether it is an array whose elements are read when it is sliced."""
    if isinstance(value, IN_MEMORY) or not hasattr(type(value), "__getitem__"):
        return False
    if is_xarray(value):
        return not getattr(value, "variable", value)._in_memory
    if is_dask(value):
        return not any(map(math.isnan, value.shape))  # or only computing it all gives its shape
    if is_zarr(value):
        return True
    is_view = type(value).__module__.startswith("h5py.")  # such as dataset.astype("f4")
    looks_lazy = is_view or hasattr(value, "chunks") or hasattr(value, "chunking")
    if not looks_lazy and any(hasattr(value, name) for name in IN_MEMORY_MARKS):
        return False
    return isinstance(getattr(value, "shape", None), tuple | list) and hasattr(value, "dtype")


def is_streamed(value: object) -> bool:
    return not isinstance(value, IN_MEMORY) and (isinstance(value, FILE_TYPES) or is_lazy(value))


def chunk_of(array: Any) -> Sizes | None:
    chunks: Any
    if is_xarray(array):
        chunks = [array.encoding.get("preferred_chunks", {}).get(axis, 1) for axis in array.dims]
    elif callable(getattr(array, "chunking", None)):
        chunks = array.chunking()
    else:
        chunks = getattr(getattr(array, "_dset", array), "chunks", None)
    if not isinstance(chunks, tuple | list) or len(chunks) != len(array.shape):
        return None
    sizes = [usual_size(x) if isinstance(x, tuple) else x for x in chunks]
    return tuple(map(int, sizes)) if all(isinstance(x, Integral) for x in sizes) else None


def reader_of(name: str, array: Any) -> Reader:
    if is_xarray(array):
        array = getattr(array, "variable", array)
        array = array.data if array.chunks is not None else array
    if is_dask(array):
        return DaskReader(name, array)
    if not all(isinstance(size, Integral) for size in array.shape):
        raise ValueError(f"{name} has the shape {array.shape}; all its sizes must be known")
    dtype, is_netcdf = array.dtype, is_instance(array, "netCDF4", "Variable")
    if is_netcdf and all(array.shape):  # scale_factor and _Unsigned change the type as it is read
        dtype = np.asarray(array[tuple(slice(0, 1) for _ in array.shape) or ...]).dtype
    is_plain = is_hdf5(array) or is_zarr(array) or is_netcdf
    return Reader(name, array, dtype, chunk_of(array), runs_any_code=not is_plain)


def hdf5_file(dataset: Any) -> File | None:
    file, settings = dataset.file, dataset.id.get_create_plist()
    filters = {settings.get_filter(i)[0] for i in range(settings.get_nfilters())}
    is_plain = (
        (file.mode, file.driver, file.swmr_mode, file.userblock_size) == ("r", "sec2", False, 0)
        and filters <= BUILT_IN_FILTERS
        and not (dataset.is_virtual or dataset.external)
        and DECODED.isdisjoint(dataset.attrs)
        and dataset.name is not None
        and file.get(dataset.name) == dataset
    )
    is_same = os.path.samestat(os.fstat(file.id.get_vfd_handle()), Path(file.filename).stat())
    return File(Path(file.filename).absolute(), key=dataset.name) if is_plain and is_same else None


def zarr_file(array: Any) -> File | None:
    kind = type(array.store)
    if (kind.__module__, kind.__name__) == ("zarr.storage._local", "LocalStore"):
        return File(Path(array.store.root, array.path).absolute())
    if (kind.__module__, kind.__name__) == ("zarr.storage", "DirectoryStore"):  # Zarr 2
        is_plain = array.chunk_store is array.store and not array.is_view
        return File(Path(array.store.path, array.path).absolute()) if is_plain else None
    return None


def open_local(device: str | Device, name: str, array: Any) -> tuple[File, DeviceArray] | None:
    """The array as a file, where that is certain to have the same elements. The library unpacks
    a file on all its threads, which h5py and Zarr cannot do under their locks."""
    locate: Callable[[Any], File | None]
    if type(array).__module__ == "h5py._hl.dataset" and is_hdf5(array):
        locate = hdf5_file
    elif type(array).__module__.startswith("zarr.") and is_zarr(array):
        locate = zarr_file
    else:
        return None
    try:
        file = locate(array)
        data = file and open_file(device, name, file, quiet=True)
    except (OSError, ValueError, RuntimeError, NotImplementedError):
        return None  # Python reads it, or gives its own error
    if not file or not data or data._notice:
        return None
    is_same = data.shape == array.shape and data.dtype == array.dtype.newbyteorder("=")
    return (file, data) if is_same else None


def has_room(device: _native.OpenDevice, chunk_bytes: int) -> bool:
    """The library takes three times a chunk's size to unpack it, beside its other buffers."""
    return 4 * chunk_bytes <= device.memory()


def open_input(device: str | Device, name: str, value: Any) -> DeviceArray:
    """For a value that is_streamed. It serves one call."""
    if isinstance(value, FILE_TYPES):
        return open_file(device, name, value)
    if not is_lazy(value):
        raise TypeError(f"{name} is in memory; pass np.asarray of it")
    reader = reader_of(name, value)
    opened = open_device(device)
    if type(reader) is Reader and all(reader.shape) and not has_room(opened, reader.chunk_bytes):
        sizes = regular_sizes(reader.chunk, reader.shape)
        return BlockReader(name, reader.array, reader.dtype, sizes, reader.runs_any_code).open(
            opened
        )
    is_large = np.prod(reader.shape, dtype=float) * reader.dtype.itemsize > BOX_BYTES
    local = open_local(device, name, value) if is_large else None
    return local[1] if local else reader.open(opened)


def spare_device(device: str | Device, arguments: Any) -> _native.OpenDevice | None:
    """Another handle of the device, for a call whose inputs may call offload as they are read.

    The usual one is then free for those calls. But kept arrays belong to the usual one.
    """
    data = [x for x in arguments if isinstance(x, DeviceArray)]
    if any(x._reader and x._reader.runs_any_code for x in data) and all(x._is_file for x in data):
        return open_device(device, spare=1 + len(_native.reading_devices.get()))
    return None

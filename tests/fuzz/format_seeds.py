"""Seeds for MATLAB, TIFF, Zarr and HDF5's filters."""

import io
import json
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import h5py
import hdf5plugin
import numpy as np
import scipy.io
import tifffile

GRID = np.arange(6).reshape(2, 3)


def matlab() -> Iterator[bytes]:
    def saved(variables: dict[str, Any], **options: Any) -> bytes:
        file = io.BytesIO()
        scipy.io.savemat(file, variables, **options)
        return file.getvalue()

    nested = {"s": {"t": "abc", "c": np.array([1, "a"], object), "n": {"a": GRID > 2}}}
    for compress in False, True:
        yield b"1" + saved({"a": GRID * 1j, "b": GRID.astype("i2")}, do_compression=compress)
        yield b"0" + saved(nested, do_compression=compress)
    yield b"2" + b"MATLAB 5.0 MAT-file, written by Octave".ljust(116) + saved(nested)[116:]
    yield b"1" + saved({"t": "abc", "a": GRID * 1j}, format="4")


def tiff() -> Iterator[bytes]:
    pages = np.arange(2 * 2 * 5 * 6, dtype="u2").reshape(2, 2, 5, 6)
    cases: list[dict[str, Any]] = [
        {},
        {"imagej": True},
        {"ome": True},
        {"truncate": True},
        {"bigtiff": True, "byteorder": ">", "metadata": None},
        {"compression": "zlib", "predictor": True, "rowsperstrip": 2},
        {"compression": "zlib", "tile": (16, 16)},
        {"compression": "lzma", "planarconfig": "separate"},
    ]
    for options in cases:
        file = io.BytesIO()
        tifffile.imwrite(file, pages, photometric="minisblack", **options)
        yield file.getvalue()


def zarr() -> Iterator[bytes]:
    def store(metadata: dict[str, Any], chunk: bytes) -> bytes:
        version = str(metadata["zarr_format"] - 2)
        return (version + json.dumps(metadata | {"shape": [3, 3]})).encode() + b"\0" + chunk

    def named(name: str, **configuration: Any) -> dict[str, Any]:
        return {"name": name, "configuration": configuration}

    chunk = GRID.astype("<f4").tobytes()
    two = {"zarr_format": 2, "dtype": "<f4", "chunks": [2, 3], "order": "F", "fill_value": "NaN"}
    filters = [{"id": "delta", "dtype": "<f4"}, {"id": "shuffle", "elementsize": 4}]
    yield store(two | {"compressor": None, "filters": filters}, chunk)
    yield store(two | {"compressor": {"id": "zlib"}}, zlib.compress(chunk))
    three = {
        "zarr_format": 3,
        "node_type": "array",
        "data_type": "float32",
        "fill_value": "0x7fc00000",
        "chunk_grid": named("regular", chunk_shape=[2, 3]),
        "chunk_key_encoding": named("default", separator="."),
    }
    plain = [named("bytes", endian="little")]
    codecs = [named("transpose", order=[1, 0]), *plain, named("numcodecs.crc32")]
    yield store(three | {"codecs": codecs}, struct.pack("<I", zlib.crc32(chunk)) + chunk)
    shards = named("sharding_indexed", chunk_shape=[1, 3], codecs=plain, index_codecs=plain)
    yield store(three | {"codecs": [shards]}, chunk + struct.pack("<4q", 0, 12, -1, -1))


def hdf5_filter() -> Iterator[bytes]:
    cases = [
        ("020000", {"shuffle": True}),
        ("100000", {"fletcher32": True}),
        ("200000", {"compression": "lzf"}),
        ("300000", hdf5plugin.LZ4(nbytes=256)),
        ("400200", hdf5plugin.Bitshuffle(cname="none")),
        ("400202", hdf5plugin.Bitshuffle(nelems=128)),
        ("500000", {"compression": "gzip"}),
        ("600000", hdf5plugin.Zstd()),
        ("700000", hdf5plugin.Blosc()),
    ]
    values = np.arange(300, dtype="u2") % 7
    with h5py.File(io.BytesIO(), "w") as file:
        for choices, options in cases:
            dataset = file.create_dataset(choices, data=values, chunks=values.shape, **options)
            yield choices.encode() + dataset.id.read_direct_chunk((0,))[1]

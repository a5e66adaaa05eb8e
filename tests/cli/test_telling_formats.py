"""How a file's format and key are told, and what becomes of those that cannot be read."""

import gzip
import io
import os
import pickle
import re
import subprocess
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

from .command import OFFLOAD, evaluate, offload, refusal, values, write_job

DATA = np.arange(6, dtype="u1").reshape(2, 3)


def write_hdf5(path, **options):
    with h5py.File(path, "w", **options) as file:
        file["a"], file["g/b"] = DATA + 1, DATA
    return path


def write_tiff(path):
    tifffile = pytest.importorskip("tifffile", reason="needs Python 3.11, for tifffile")
    tifffile.imwrite(path, DATA, compression="zlib")
    return path


def complaint(name):
    return refusal("eval", "x", f"x={name}")["message"]


def test_a_key_follows_any_name():
    names = ["x.NXS", "x.cxi", "x.he5", "x.dat", "x.unknown", "bare", "12:30"]
    inputs = " ".join(f'x{i} = "{write_hdf5(name)}:/g/b";' for i, name in enumerate(names))
    formula = " + ".join(f"x{i}" for i in range(len(names)))
    job = write_job(f'inputs = {{ {inputs} }}; formula = "sum({formula})";')
    assert values(job) == [{"result": 7 * DATA.sum()}]
    Path("table.log").write_text("a,b\n1,2\n3,4\n")
    assert evaluate("x", "x=table.log:b") == [2, 4]


def test_a_colon_stays_in_a_name_that_exists():
    Path("run.h5:old").mkdir()
    write_hdf5("run.h5")
    np.save("run.h5:old/x_01.npy", DATA)
    for name in ("x_01.npy", "x_*.npy", "x_{matrix:02}.npy"):
        assert evaluate("x", f"x=run.h5:old/{name}") == DATA.tolist()
    write_hdf5("y_01")
    assert evaluate("x", "x=y_{matrix:02}:g/b") == DATA.tolist()


@pytest.mark.parametrize(("size", "start"), [(512, b"1,2\n" * 128), (8192, b"<!DOCTYPE xml>")])
def test_hdf5_may_follow_a_user_block(size, start):
    with Path(write_hdf5("x.txt", userblock_size=size)).open("r+b") as file:
        file.write(start)
    assert evaluate("x", "x=x.txt:g/b") == DATA.tolist()


@pytest.mark.parametrize(
    ("write", "settings", "offset"),
    [
        (write_hdf5, "offset = 3;", 3),
        (write_hdf5, "shape = [-1];", 0),
        (write_tiff, "offset = 8;", 8),
        (write_tiff, "shape = [-1];", 0),
    ],
)
def test_a_container_is_still_read_as_raw_binary(write, settings, offset):
    name = write("x.h5" if write is write_hdf5 else "x.tif")
    job = write_job(
        f'inputs = {{ x = {{ file = "{name}"; dtype = "u1"; {settings} }}; }}; formula = "sum(x)";'
    )
    assert values(job) == [{"result": sum(Path(name).read_bytes()[offset:])}]


def test_a_dtype_alone_never_gives_a_header_as_numbers():
    for version in "45":
        scipy.io.savemat(f"v{version}.mat", {"x": np.ones((2, 2))}, format=version)
    hdf5 = write_hdf5("x.h5"), write_hdf5("late.h5", userblock_size=512)
    for name in (*hdf5, write_tiff("x.tif"), "v4.mat", "v5.mat"):
        error = refusal("eval", "x", f"x={name}", "--set=rounds.inputs.x.dtype=u1")
        assert "takes no dtype" in error["message"]
    np.arange(9, dtype="i4").tofile("raw.mat")
    assert evaluate("sum(x)", "x=raw.mat", "--set=rounds.inputs.x.dtype=i4") == 36


def test_a_container_that_is_gzipped_or_is_something_else():
    scipy.io.savemat("x.mat", {"x": DATA})
    for name in (write_hdf5("x.h5"), write_tiff("x.tif"), "x.mat"):
        Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
        assert "gunzip" in complaint(f"{name}.gz")
    for content, words in [
        (b"", "x.h5 is empty"),
        (bytes(5000), "x.h5 is not an HDF5 file"),
        (b"404 Not Found\n", "x.h5 is not an HDF5 file"),
    ]:
        Path("x.h5").write_bytes(content)
        assert words in complaint("x.h5:/data")
    assert "is a URL" in complaint("s3://bucket/x.zarr")


def archive(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as file:
        file.writestr(name, b"")
    return stream.getvalue()


def test_formats_that_are_not_read_are_named_by_their_content():
    with scipy.io.netcdf_file("x", "w") as file:
        file.createDimension("n", 3)
    contents = [
        (Path("x").read_bytes(), "NetCDF-3"),
        (b"SIMPLE  =                    T / conforms".ljust(2880), "FITS"),
        (b"PAR1\x15\4", "Parquet"),
        (b"ARROW1\0\0\xff\xff", "Arrow"),
        (archive("x/data.pkl"), "PyTorch"),
        (b"\x0e\3\x13\1\0", "HDF4"),
        (b"\x89PNG\r\n\x1a\n\0", "PNG"),
        (b"\xff\xd8\xff\xe0\0", "JPEG"),
        (bytes(128) + b"DICM", "DICOM"),
        (gzip.compress(b"\x5c\1".ljust(344, b"\0") + b"n+1\0"), "NIfTI"),
        (b"\7".ljust(208, b"\0") + b"MAP ", "MRC"),
        *(
            (pickle.dumps(x, protocol), "pickle")
            for protocol in range(6)
            for x in (DATA, {1: DATA})
        ),
    ]
    for content, name in contents:
        Path("x").write_bytes(content)
        assert re.match(f"x is an? (Python )?{name}.*; .*convert it", complaint("x")), content


def test_a_short_signature_or_an_extension_refuses_nothing_that_can_be_read():
    Path("x.png").write_text("FEA1,FEA2\n1,2\n")
    assert evaluate("x", "x=x.png") == [1, 2]
    Path("x.png").write_bytes(b"\x89PNG\0")
    assert evaluate("sum(x)", "x=x.png", "--set=rounds.inputs.x.dtype=u1") == sum(b"\x89PNG")


def test_a_plain_job_loads_no_formats_library():
    np.save("x.npy", DATA)
    environment = os.environ | {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": "loaded"}
    command = [OFFLOAD, "eval", "--device=cpu", "x", "x=x.npy"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        assert process.wait(60) == 0
    loaded = Path(f"loaded.{process.pid}").read_text()
    assert "libjansson" in loaded
    assert not re.findall(r"lib(hdf5|tiff|zstd|blosc|lz4|protobuf)", loaded)


@pytest.mark.parametrize(("library", "write"), [("hdf5", write_hdf5), ("tiff", write_tiff)])
def test_a_library_that_cannot_be_loaded_is_named_by_its_package(library, write):
    for name in re.findall(rf"lib{library}\w*\.so[.\d]*".encode(), OFFLOAD.read_bytes()):
        Path(name.decode()).touch()
    key = ":a" if library == "hdf5" else ""
    environment = os.environ | {"LD_LIBRARY_PATH": str(Path.cwd())}
    done = offload("eval", "x", f"x={write('file')}{key}", env=environment, status=1)
    assert re.search(f"file.* needs a library .* install the package lib{library}-dev", done.stderr)

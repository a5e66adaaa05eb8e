"""HDF5, NeXus, NetCDF-4 and MATLAB 7.3, against the libraries that wrote them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import hdf5plugin
import hdf5storage
import numpy as np
import pytest

from .command import OFFLOAD, evaluate, events, flip_bit, offload, refusal, write_job

RANDOM = np.random.default_rng(0)
DATA = RANDOM.integers(0, 99, (5, 6, 7)).astype("i4")
FRAMES = RANDOM.poisson(3, (3, 101, 103)).astype("u2")
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
NO_PLUGINS = os.environ | {"HDF5_PLUGIN_PATH": "/nonexistent"}
FILTERS = {
    "gzip": {"compression": "gzip"},
    "shuffled": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf", "shuffle": True},
    "lz4": hdf5plugin.LZ4(),
    "lz4_blocks": hdf5plugin.LZ4(nbytes=1000),
    "zstd": hdf5plugin.Zstd(),
    "blosc": hdf5plugin.Blosc(cname="zstd"),
    "bitshuffle_lz4": hdf5plugin.Bitshuffle(),
    "bitshuffle_zstd": hdf5plugin.Bitshuffle(nelems=40, cname="zstd"),
    "bitshuffle": hdf5plugin.Bitshuffle(cname="none"),
}


def write(path="x.h5", key="x", data=DATA, **options):
    with h5py.File(path, "a") as file:
        file.create_dataset(key, data=data, **options)
    return f"{path}:{key}"


def contents(path):
    with h5py.File(path) as file:
        return {f"{path}:{key}": file[key][()] for key in file}


def check(expected, *arguments, **options):
    """One run reads them all."""
    inputs = " ".join(f'x{i} = "{name}";' for i, name in enumerate(expected))
    formula = "; ".join(f"y{i} = x{i}" for i in range(len(expected)))
    saved = json.dumps([f"y{i}" for i in range(len(expected))])
    job = write_job(f'inputs = {{ {inputs} }}; formula = "{formula}"; save = {saved};')
    out = tempfile.mkdtemp(dir=".")
    offload(job, "--out", out, *arguments, **options)
    for i, (name, right) in enumerate(expected.items()):
        (path,) = Path(out).glob(f"y{i}_*.npy")
        found = np.load(path)
        assert found.shape == right.shape, name
        assert found.dtype.kind.replace("u", "i") == right.dtype.kind.replace("u", "i"), name
        np.testing.assert_array_equal(found, right, err_msg=name)


def complaint(name, **options):
    return refusal("eval", "sum(x)", f"x={name}", **options)["message"]


def failure(name, formula="sum(x)"):
    """Of a run that has begun."""
    (error,) = events("eval", formula, f"x={name}", kind="error", status=2)
    return error["message"]


def virtual(path, sources, key="x", shape=DATA.shape, dtype=DATA.dtype):
    layout = h5py.VirtualLayout((len(sources), *shape), dtype)
    for i, source in enumerate(sources):
        layout[i] = h5py.VirtualSource(*source.split(":"), shape=shape)
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset(key, layout, fillvalue=-1)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("chunks", [None, (2, 4, 3)])
def test_every_dtype(order, chunks):
    for code in DTYPES:
        data = DATA * (1 + 2j) if "c" in code else DATA % 2 if code == "?" else DATA
        write(key=code.replace("?", "bool"), data=data.astype(order + code), chunks=chunks)
    check(contents("x.h5"))


def test_types_that_libhdf5_converts():
    expected = {}
    pairs = [("real", "imag", "<f8"), ("Im", "Re", ">f4"), ("real", "imag", "i2"), ("r", "i", "f2")]
    for i, (first, second, part) in enumerate(pairs):
        data = np.rec.fromarrays([DATA, -DATA], dtype=[(first, part), (second, part)])
        right = -DATA + DATA * 1j if first == "Im" else DATA - DATA * 1j
        expected[write(key=f"pair{i}", data=data, chunks=(2, 4, 3))] = right
    colours = h5py.enum_dtype({"red": 0, "green": 1}, basetype=">i2")
    expected[write(key="enum", data=DATA % 2, dtype=colours)] = DATA % 2
    with h5py.File("x.h5", "a") as file:
        narrow = h5py.h5t.STD_I16BE.copy()
        narrow.set_precision(12)
        narrow.set_offset(2)
        h5py.h5d.create(file.id, b"narrow", narrow, h5py.h5s.create_simple(DATA.shape))
        file["narrow"][...] = expected["x.h5:narrow"] = -DATA
    check(expected)


@pytest.mark.parametrize("libver", ["earliest", "v110"])
def test_layouts(libver):
    with h5py.File("x.h5", "w", libver=(libver, "v110"), userblock_size=1024) as file:
        file["plain"], file["scalar"], file["empty"] = DATA, 2.5, np.ones((2, 0))
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("compact", data=DATA, dcpl=compact)
        file.create_dataset("unwritten", (3, 4), "f4", fillvalue=7)
        file.create_dataset("scaled", data=DATA, scaleoffset=0)
        file.create_dataset("tiny", data=FRAMES, chunks=(1, 2, 3))
        for name, maxshape, chunks in [
            ("fixed", DATA.shape, (2, 4, 3)),
            ("growing", (5, None, 7), (2, 9, 3)),
            ("tree", (None, None, 7), (2, 4, 3)),
            ("single", DATA.shape, DATA.shape),
        ]:
            options = {"maxshape": maxshape, "chunks": chunks, "compression": "gzip"}
            file.create_dataset(name, DATA.shape, "i4", fillvalue=-5, **options)[:2] = DATA[:2]
        masked = file.create_dataset("masked", data=DATA, chunks=(1, 6, 7), **FILTERS["shuffled"])
        masked.id.write_direct_chunk((3, 0, 0), DATA[0].tobytes(), filter_mask=0b111)
    check(contents("x.h5"))


def test_chunks_of_one_element_do_not_exhaust_libhdf5():
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("x", (100_000,), "u1", chunks=(1,), fillvalue=1)[-1] = 2
    assert evaluate("sum(x)", "x=x.h5") == 100_001


def test_a_run_leaves_no_process_to_be_reaped():
    script = """if True:
        import ctypes, os, subprocess, sys
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
        subprocess.run(sys.argv[1:], check=True)
        os.wait()"""
    write()
    command = [
        sys.executable,
        "-c",
        script,
        OFFLOAD,
        "plan",
        write_job('inputs = { x = "x.h5"; }; formula = "sum(x)";'),
    ]
    assert b"ChildProcessError" in subprocess.run(command, capture_output=True).stderr


def test_built_in_filters_need_no_plugins():
    expected = {}
    noise = RANDOM.integers(0, 2**63, FRAMES.shape)
    for name, options in FILTERS.items():
        source = write(key=name, data=FRAMES, chunks=(1, 101, 103), **options)
        expected[source] = FRAMES
        expected[write(key=f"{name}_noise", data=noise, chunks=(2, 9, 11), **options)] = noise
        virtual("v.h5", [source], name, FRAMES.shape, FRAMES.dtype)
        expected[f"v.h5:{name}"] = FRAMES[None]
    check(expected, env=NO_PLUGINS)


def test_a_missing_filter_has_a_remedy_that_works():
    name = write(**hdf5plugin.BZip2())
    message = complaint(name, env=NO_PLUGINS)
    assert "x.h5:/x needs the HDF5 filter 307 (bzip2)" in message
    assert "hdf5plugin.PLUGIN_PATH" in message
    check({name: DATA}, env=os.environ | {"HDF5_PLUGIN_PATH": hdf5plugin.PLUGIN_PATH})


def test_the_latest_format_is_read_by_the_library_of_h5py():
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with h5py.File("x.h5", "w", libver="latest") as file:
        file.create_dataset("x", data=DATA * 1j, compression="gzip")
    check({"x.h5": DATA * 1j, write("old.h5", chunks=True): DATA}, env=os.environ | {"PATH": path})
    (library,) = Path(h5py.__file__).parents[1].glob("h5py.libs/libhdf5-*.so*")
    check({"x.h5": DATA * 1j}, env=os.environ | {"OFFLOAD_LIBHDF5": str(library)})


@pytest.mark.parametrize("device", ["cpu", "gpu", "fpga"])
def test_frames_stream_within_a_budget(device):
    data = np.tile(FRAMES, (100, 1, 1))
    name = write(data=data, chunks=(1, 101, 103), compression="gzip", compression_opts=1)
    assert evaluate("sum(x)", f"x={name}", "--memory", "4M", "--device", device) == data.sum()


@pytest.mark.parametrize("name", ["gzip", "shuffled", "lz4", "zstd", "blosc", "bitshuffle_lz4"])
def test_a_corrupt_chunk_is_named_and_only_read_if_needed(name):
    write(data=FRAMES, chunks=(1, 101, 103), **FILTERS[name])
    with h5py.File("x.h5", "a") as file:
        _, packed = file["x"].id.read_direct_chunk((2, 0, 0))
        file["x"].id.write_direct_chunk((2, 0, 0), packed[:-9])
    assert "x.h5:/x, chunk (2, 0, 0) is " in failure("x.h5")
    assert evaluate("sum(x[0])", "x=x.h5") == FRAMES[0].sum()


def test_a_flipped_bit_fails_the_checksum():
    write(chunks=DATA.shape, fletcher32=True)
    flip_bit("x.h5", Path("x.h5").read_bytes().index(DATA.tobytes()) + 9)
    assert "Fletcher-32 checksum" in failure("x.h5")


def test_corrupt_metadata_is_an_error():
    write(key="entry/x", chunks=(2, 4, 3), compression="gzip")
    whole = Path("x.h5").read_bytes()
    Path("x.h5").write_bytes(whole[:-1])
    assert "x.h5 is truncated" in complaint("x.h5")
    for signature in b"TREE", b"HEAP", b"SNOD":
        Path("x.h5").write_bytes(whole.replace(signature, b"????"))
        assert "x.h5 is truncated or corrupt" in complaint("x.h5:entry/x")


def test_a_crash_of_libhdf5_is_an_error():
    """A node of the chunks' index becomes its own child."""
    write(data=np.arange(100), chunks=(1,))
    content = bytearray(Path("x.h5").read_bytes())
    root = content.index(b"TREE\1\1")
    content[root + 48 : root + 56] = root.to_bytes(8, "little")
    Path("x.h5").write_bytes(content)
    assert "x.h5:/x" in failure("x.h5")


@pytest.mark.parametrize("shape", [(10**6, 10**6), (2**40, 2**20)])
def test_an_absurd_shape_is_refused(shape):
    assert f"claims the shape {shape}" in complaint(
        write(data=None, shape=shape, chunks=(9, 9), dtype="f4")
    )


def test_links():
    Path("data").mkdir()
    write("data/other.h5", "plain")
    with h5py.File("data/x.h5", "w") as file:
        file["a/b"] = -DATA
        file["a/up"] = file
        file["soft"], file["dangling"] = h5py.SoftLink("/a/b"), h5py.SoftLink("/none")
        file["loop"] = h5py.SoftLink("/loop")
        file["far"], file["lost"] = (
            h5py.ExternalLink("other.h5", "/"),
            h5py.ExternalLink("z.h5", "y"),
        )
    check({"data/x.h5:soft": -DATA, "data/x.h5:/a/up/a/b": -DATA, "data/x.h5:far/plain": DATA})
    assert "is a link to /none" in complaint("data/x.h5:dangling")
    assert "is a link to /loop" in complaint("data/x.h5:loop")
    assert "is a link to z.h5:y" in complaint("data/x.h5:lost")
    assert "/a/b (5, 6, 7), /dangling (unreadable), /far (a link" in complaint("data/x.h5:wrong")


def test_a_virtual_dataset_needs_all_its_sources():
    Path("data").mkdir()
    for i in range(40):
        write(f"data/{i}.h5", data=DATA + i, chunks=(2, 6, 7) if i % 2 else None)
    virtual("data/v.h5", [f"{i}.h5:x" for i in range(40)])
    virtual("data/nested.h5", ["v.h5:x"], shape=(40, *DATA.shape))
    check(contents("data/v.h5") | contents("data/nested.h5"))

    shutil.move("data/7.h5", "7.moved")
    assert "source file 7.h5 is missing" in complaint("data/nested.h5")
    write("data/7.h5", "other")
    assert "7.h5:x is missing" in complaint("data/v.h5")
    write("data/7.h5", data=DATA[:2])
    assert "has the shape (2, 6, 7)" in complaint("data/v.h5")
    virtual("self.h5", [".:x"])
    assert "is its own source" in complaint("self.h5")


def test_numbered_sources_of_an_unlimited_virtual_dataset():
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    space = h5py.h5s.create_simple((0,), (h5py.h5s.UNLIMITED,))
    for side, name in enumerate("ab"):
        space.select_hyperslab((2 * side,), (h5py.h5s.UNLIMITED,), (4,), (2,))
        creation.set_virtual(space, f"{name}%b.h5".encode(), b"x", h5py.h5s.create_simple((2,)))
        for block in range(3):
            write(f"{name}{block}.h5", data=np.arange(2) + 4 * block + 2 * side)
    with h5py.File("v.h5", "w") as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.STD_I64LE, space, dcpl=creation)
    check({"v.h5": np.arange(12)})
    Path("a1.h5").unlink()
    assert "source file a1.h5 is missing" in complaint("v.h5")


def test_external_storage():
    Path("data").mkdir()
    write("data/x.h5", external=[("a.bin", 16, 400), ("b.bin", 0, h5py.h5f.UNLIMITED)])
    check({"data/x.h5": DATA})
    for name in "a.bin", "b.bin":
        shutil.move(name, "data")
    check({"data/x.h5": DATA})
    os.truncate("data/b.bin", 100)
    assert "b.bin is truncated" in complaint("data/x.h5")
    Path("data/b.bin").unlink()
    assert "b.bin, which is missing" in complaint("data/x.h5")


def test_resuming_notices_a_changed_source():
    virtual("v.h5", [write("source.h5")])
    job = write_job('inputs = { x = "v.h5"; }; formula = "y = sum(x)"; results = ["y"];')
    offload(job, "--out", "out")
    offload(job, "--out", "out", "--resume")
    write("source.h5", "more")
    assert "v.h5" in refusal(job, "--out", "out", "--resume")["message"]


def test_a_file_that_a_writer_has_open():
    with h5py.File("x.h5", "w") as file:
        file["x"] = DATA
        file.flush()
        assert "x.h5 is still open for writing" in complaint("x.h5")
        check({"x.h5": DATA}, env=os.environ | {"HDF5_USE_FILE_LOCKING": "FALSE"})
    with h5py.File("x.h5"), h5py.File("swmr.h5", "w", libver=("v110", "v110")) as file:
        file.create_dataset("x", data=DATA, maxshape=(None, 6, 7))
        file.swmr_mode = True
        check({"x.h5": DATA, "swmr.h5": DATA})


def test_keys():
    write(key="entry/data/counts")
    check({"x.h5": DATA})
    write(key="entry/data/angle", data=np.arange(5))
    write(key="other", data=1)
    listing = "/entry/data/angle (5,), /entry/data/counts (5, 6, 7)"
    assert f"several arrays: {listing}, /other (); pick one" in complaint("x.h5")
    assert complaint("x.h5:/entry").endswith(
        f"is a group, not an array; the keys in it are {listing}"
    )
    assert complaint("x.h5:entry/dat").endswith(f'"entry/dat"; its keys in /entry are {listing}')
    with h5py.File("x.h5", "a") as file:
        file.attrs["default"], file["entry"].attrs["default"] = "entry", np.bytes_("data")
        file["entry/data"].attrs["signal"] = "counts"
        for i in range(100):
            file[f"many/{i}"] = i
    check({"x.h5": DATA})
    assert complaint("x.h5:many").endswith(" and more")
    assert complaint("x.h5:others").endswith(" and more; did you mean /other?")


def test_what_is_not_numbers_is_refused_by_name():
    with h5py.File("x.h5", "w") as file:
        file["strings"] = ["a", "b"]
        file["fields x, y"] = np.zeros(2, [("x", "f4"), ("y", "f4")])
        file["references"] = [file.ref]
        file["null dataspace"] = h5py.Empty("f4")
        file["9 dimensions"] = np.zeros([1] * 9)
        file.create_dataset("variable-length", (2,), h5py.vlen_dtype("f4"))
        keys = list(file)
    for key in keys:
        assert key in complaint(f"x.h5:{key}").removeprefix(f"x.h5:/{key}")


def test_matlab():
    large = RANDOM.random((50, 41, 3))
    arrays = {"m": DATA[0], "large": large, "z": DATA * 1j, "b": DATA > 50, "e": np.ones((0, 3))}
    others = {"s": {"f": DATA}, "v": np.arange(4.0), "text": "abc", "c": [1.0, "a"]}
    hdf5storage.savemat("x.mat", arrays | others, store_python_metadata=False)
    with h5py.File("x.mat", "a") as file:
        file["sp/data"] = [1.0]
        file["sp"].attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=3)
    expected = arrays | {"s.f": DATA, "v": np.arange(4.0)[None]}
    check({f"x.mat:{key}": data for key, data in expected.items()})
    for key, kind in ("text", "char"), ("c", "cell"), ("sp", "sparse"):
        assert f"x.mat:{key} is a MATLAB {kind} array" in complaint(f"x.mat:{key}")
    assert complaint("x.mat:s").endswith("struct, not an array; the keys in it are s.f (5, 6, 7)")
    assert "c (cell), e (empty), large (50, 41, 3)" in complaint("x.mat:wrong")


def test_netcdf_values_are_unpacked_and_masked():
    scale, offset = np.float32(0.1), np.float32(273.15)
    with h5py.File("x.nc", "w") as file:
        packed = file.create_dataset("packed", data=FRAMES.astype(">i2"), chunks=(2, 40, 30))
        packed.attrs.update(scale_factor=scale, add_offset=offset, _FillValue=np.int16(4))
        file["time"] = np.arange(5)
        file["time"].make_scale()
    check({"x.nc": np.where(FRAMES == 4, np.nan, FRAMES.astype("f4") * scale + offset)})
    with h5py.File("x.nc", "a") as file:
        file["masked"] = np.float32([1, 1e20])
        file["masked"].attrs["missing_value"] = 1e20
        file["bytes"] = np.int8([1, -2, -1])
        file["bytes"].attrs.update(_Unsigned="true", _FillValue=np.int8(-1), scale_factor=0.1)
    check({"x.nc:masked": np.float32([1, np.nan]), "x.nc:bytes": np.array([1, 254, np.nan]) * 0.1})
    with h5py.File("x.nc", "a") as file:
        file["_nc4_non_coord_time"] = DATA
    check({"x.nc:time": DATA})
    shutil.move("x.nc", "x.h5")
    done = offload("eval", "max(x)", "x=x.h5:packed")
    assert done.stdout == f"result = {FRAMES.max()}\n"
    assert "without its scale_factor" in done.stderr

"""Zarr stores, against the library that wrote them."""

import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from .command import evaluate, flip_bit, offload, refusal, write_job

zarr = pytest.importorskip("zarr", reason="needs Python 3.11, for zarr")
numcodecs = pytest.importorskip("numcodecs")
codecs = zarr.codecs
wrapped = pytest.importorskip("zarr.codecs.numcodecs")

pytestmark = pytest.mark.filterwarnings("ignore:::zarr", "ignore:Numcodecs codecs")

DATA = np.random.default_rng(0).integers(-99, 99, (5, 6, 7)).astype("i4")
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def store(name="x.zarr", data=DATA, chunks=(2, 4, 3), **options):
    """The last rows are never written, so their chunks are missing."""
    array = zarr.create_array(name, shape=data.shape, dtype=data.dtype, chunks=chunks, **options)
    written = np.s_[:4] if data.ndim else ...
    array[written] = data[written]
    return name


def edit(path, **fields):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | fields))


def check(names, expected=None, *options):
    """One run reads them all."""
    inputs = " ".join(f'x{i} = "{name}";' for i, name in enumerate(names))
    formula = "; ".join(f"y{i} = x{i}" for i in range(len(names)))
    saved = json.dumps([f"y{i}" for i in range(len(names))])
    job = write_job(f'inputs = {{ {inputs} }}; formula = "{formula}"; save = {saved};')
    offload(job, "--out", "out", *options)
    for i, name in enumerate(names):
        right = np.asarray(expected[i] if expected else zarr.open(name)[...])
        (path,) = Path("out").glob(f"y{i}_*.npy")
        found = np.load(path)
        assert (found.shape, found.dtype.kind) == (right.shape, right.dtype.kind), name
        np.testing.assert_array_equal(found, right, err_msg=name)


def complaint(name="x.zarr"):
    return offload("eval", "sum(x)", f"x={name}", status=2).stderr


@pytest.mark.parametrize(("version", "order"), list(itertools.product((2, 3), "<>")))
def test_every_type_with_its_extreme_fill_value(version, order):
    def make(code):
        dtype = np.dtype(order + code)
        fill = {"b": True, "f": -np.inf, "c": complex(1.5, np.inf)}.get(dtype.kind)
        if fill is None:
            fill = np.iinfo(dtype).min + 1 if dtype.kind == "i" else np.iinfo(dtype).max - 1
        data = (DATA * (1 + 2j) if dtype.kind == "c" else DATA).astype(dtype)
        endian = codecs.BytesCodec(endian="big" if order == ">" else "little")
        options = {"serializer": endian} if version == 3 else {}
        return store(f"{code}.zarr", data, zarr_format=version, fill_value=fill, **options)

    check([make(code) for code in DTYPES])


def test_every_spelling_of_a_fill_value():
    cases = [
        (3, "f4", "NaN", np.nan),
        (3, "f4", "0x3fc00000", 1.5),
        (3, "f2", "0xc000", -2.0),
        (3, "f8", "Infinity", np.inf),
        (3, "f8", 10**20, 1e20),
        (3, "c8", ["0x3fc00000", "-Infinity"], complex(1.5, -np.inf)),
        (2, "f4", np.nan, np.nan),  # without quotes
        (2, "f4", None, 0.0),
        (2, "i4", 3.0, 3),
        (2, "?", 1, True),
    ]
    for i, (version, dtype, fill, _) in enumerate(cases):
        zarr.create_array(f"{i}.zarr", shape=(3,), dtype=dtype, zarr_format=version)
        metadata = f"{i}.zarr/zarr.json" if version == 3 else f"{i}.zarr/.zarray"
        edit(metadata, fill_value=fill, attributes={'a"NaN': [-np.inf, 10**30, "\0"]})
    check([f"{i}.zarr" for i in range(len(cases))], [np.full(3, case[3]) for case in cases])


def test_the_codecs_and_layouts_of_version_2():
    delta, shuffle = numcodecs.Delta, numcodecs.Shuffle
    cases = [
        {"compressors": None},
        {"compressors": numcodecs.Blosc(), "order": "F"},
        {"compressors": numcodecs.Blosc("zstd", shuffle=numcodecs.Blosc.BITSHUFFLE)},
        {"compressors": numcodecs.GZip(), "chunk_key_encoding": {"name": "v2", "separator": "/"}},
        {"compressors": numcodecs.Zlib(), "filters": [shuffle(4), numcodecs.CRC32()]},
        {"compressors": numcodecs.LZ4(), "filters": [delta("i4"), shuffle(4)], "order": "F"},
        {"filters": [delta("i4", "i2")]},
        {"filters": [delta(">i2")], "data": DATA.astype(">i2")},
        {"filters": [delta("f4")], "data": (DATA / 7).astype("f4")},
        {"filters": [delta("f8", "f4")], "data": DATA / 7},
        {"filters": [numcodecs.BitRound(5)], "data": DATA / 7},
        {"filters": [numcodecs.Quantize(1, "f8")], "data": DATA / 7},
        {"data": np.array(2.5), "chunks": ()},
        {"data": np.ones((0, 3)), "chunks": (1, 3)},
    ]
    check([store(f"{i}.zarr", zarr_format=2, **case) for i, case in enumerate(cases)])


def test_chunks_that_are_nested_without_a_word_of_it_are_found():
    store(zarr_format=2, chunk_key_encoding={"name": "v2", "separator": "/"})
    edit("x.zarr/.zarray", dimension_separator=None)
    assert evaluate("sum(x)", "x=x.zarr") == DATA[:4].sum()


def test_the_codecs_and_layouts_of_version_3():
    def transpose(*order):
        return codecs.TransposeCodec(order=order)

    cases = [
        {"compressors": None, "chunk_key_encoding": {"name": "default", "separator": "."}},
        {"compressors": codecs.GzipCodec(), "chunk_key_encoding": {"name": "v2"}},
        {"compressors": [codecs.BloscCodec(), codecs.Crc32cCodec()]},
        {"compressors": [codecs.Crc32cCodec(), codecs.ZstdCodec(), codecs.GzipCodec()]},
        {"compressors": [wrapped.Shuffle(), wrapped.LZ4(), wrapped.Zlib()]},
        {"filters": wrapped.Delta(dtype="i4")},
        {"filters": transpose(2, 1, 0)},
        {"filters": transpose(1, 2, 0), "compressors": None},
        {"filters": [transpose(1, 2, 0), transpose(0, 2, 1)]},
        {"shards": (4, 4, 6), "fill_value": 7},
        {"shards": {"shape": (6, 8, 3), "index_location": "start"}, "fill_value": 7},
        {"shards": (6, 8, 6), "filters": transpose(2, 0, 1)},
        {"data": np.array(2.5), "chunks": ()},
        {"data": np.ones((0, 3)), "chunks": (1, 3)},
    ]
    check([store(f"{i}.zarr", **case) for i, case in enumerate(cases)])


def test_transposed_shards_with_a_bare_big_endian_index():
    shards = codecs.ShardingCodec(
        chunk_shape=(1, 2, 3), index_codecs=[codecs.BytesCodec(endian="big")]
    )
    transpose = codecs.TransposeCodec(order=(1, 2, 0))
    check([store(chunks=(6, 6, 6), filters=transpose, serializer=shards, compressors=None)])


@pytest.mark.parametrize("device", ["cpu", "gpu", "fpga"])
def test_an_array_larger_than_the_budget_streams(device):
    data = np.random.default_rng(1).integers(0, 9, (40, 300, 400), dtype="i4")
    zarr.create_array("x.zarr", data=data, chunks=(3, 100, 128), shards=(6, 300, 256))
    found = evaluate("sum(x, axis=(1, 2))", "x=x.zarr", "--device", device, "--memory", "16M")
    assert found == data.sum(axis=(1, 2)).tolist()


def test_a_slice_reads_only_its_own_chunks_of_a_shard():
    data = np.arange(4 << 20, dtype="i4").reshape(16, -1) % 251
    options = {"chunks": (1, data.shape[1]), "shards": data.shape}
    zarr.create_array("x.zarr", data=data, compressors=codecs.Crc32cCodec(), **options)
    flip_bit("x.zarr/c/0/0", 9)
    assert evaluate("sum(x[8:10])", "x=x.zarr") == data[8:10].sum()
    assert "x.zarr/c/0/0 is truncated or corrupt: its checksum is wrong" in complaint()


@pytest.mark.parametrize("version", [2, 3])
def test_keys_name_the_arrays_of_a_group(version):
    root = zarr.open_group("x.zarr", zarr_format=version)
    assert "x.zarr is a Zarr group with no arrays" in complaint()
    root.create_array("labels/cells", data=DATA)
    for name in ("", "/", ":labels", ":/labels/cells/", "/labels/cells", "/labels"):
        assert evaluate("sum(x)", f"x=x.zarr{name}") == DATA.sum()
    for level in (0, 2, 10):
        root.create_array(str(level), shape=(1024 >> level, 3), dtype="u2")
    keys = "0 (1024, 3), 2 (256, 3), 10 (1, 3), labels/cells (5, 6, 7)"
    assert f"x.zarr holds the arrays {keys}; pick one" in complaint()
    assert f'x.zarr has no array "a/b"; its keys are {keys}' in complaint("x.zarr:a/b")
    for name in ("x.zarr:labels/cell", "x.zarr/labels/cell"):
        assert "its keys are labels/cells (5, 6, 7)" in complaint(name)
    assert "the file y.zarr/a does not exist" in complaint("y.zarr/a")


def test_a_listing_is_bounded_even_in_a_loop_of_links():
    zarr.open_group("x.zarr").create_array("a", data=DATA)
    for name in "bc":
        Path("x.zarr", name).symlink_to(".")
    assert "and maybe more" in complaint()
    assert len(complaint()) < 2000


def test_what_is_not_a_store_is_named():
    Path("frames").mkdir()
    assert "frames is a folder, and not a Zarr store" in complaint("frames")
    assert "stack:frames/*.tif" in complaint("frames/")
    assert "is a single array" in complaint(store() + ":a")
    shutil.make_archive("x.zarr", "zip", "x.zarr")
    assert "x.zarr.zip is a zipped Zarr store; unpack it" in complaint("x.zarr.zip")


@pytest.mark.parametrize("version", [2, 3])
def test_packed_numbers_get_a_notice(version):
    store(zarr_format=version, attributes={"scale_factor": 0.5})
    assert "scale_factor and add_offset are not" in offload("eval", "sum(x)", "x=x.zarr").stderr


@pytest.mark.parametrize(
    ("version", "fill", "attributes", "is_told"),
    [
        (2, -9999, {"_ARRAY_DIMENSIONS": list("zyx")}, True),
        (2, np.nan, {"_ARRAY_DIMENSIONS": list("zyx")}, False),
        (2, -9999, {}, False),
        (3, 0, {"_FillValue": "AAAAAICHw8A="}, True),
        (3, 0, {"_FillValue": "AAAAAAAA+H8="}, False),
        (3, 0, {"missing_value": -1}, True),
    ],
)
def test_a_number_that_xarray_masks_gets_a_notice(version, fill, attributes, is_told):
    store(data=DATA.astype("f4"), zarr_format=version, fill_value=fill, attributes=attributes)
    assert ("_FillValue" in offload("eval", "sum(x)", "x=x.zarr").stderr) == is_told


@pytest.mark.parametrize(
    "options",
    [
        {"zarr_format": 2, "compressors": numcodecs.BZ2()},
        {"serializer": codecs.ShardingCodec(chunk_shape=(1, 2, 3))},
    ],
)
def test_the_remedy_for_an_unknown_codec_works(options):
    store(**options)
    message = refusal("eval", "sum(x)", "x=x.zarr")["message"]
    assert (
        'the codec "bz2"' in message or 'whole shards that pass through the codec "zstd"' in message
    )
    exec(message.split("in Python with ")[1], {"zarr": zarr})
    assert evaluate("sum(x)", "x=copy.zarr") == DATA[:4].sum()


@pytest.mark.parametrize(
    ("version", "fields", "cause"),
    [
        (2, {"dtype": "|O", "filters": [{"id": "pickle"}]}, 'Python objects (the codec "pickle")'),
        (2, {"dtype": "<M8[ns]"}, 'the data type "<M8[ns]"'),
        (2, {"dtype": [["a", "<f4"]]}, 'the data type "structured"'),
        (2, {"shape": [1] * 9}, "has 9 dimensions"),
        (2, {"shape": [2**40, 2**63, 7]}, "beyond the limit"),
        (2, {"shape": [10**5] * 3}, "or was never written"),
        (2, {"chunks": [2**15] * 3}, "claims chunks of shape"),
        (2, {"chunks": [0, 4, 3]}, "its chunk shape is"),
        (2, {"fill_value": 2**31}, "its fill_value is"),
        (3, {"data_type": "string"}, 'the data type "string"'),
        (3, {"zarr_format": 4}, "its zarr_format is not 3"),
        (3, {"chunk_grid": {"name": "rectilinear"}}, 'the chunk grid "rectilinear"'),
        (3, {"storage_transformers": [{"name": "a"}]}, 'the field "storage_transformers"'),
        (3, {"codecs": []}, "its list of codecs is"),
    ],
)
def test_metadata_that_cannot_be_followed_is_refused(version, fields, cause):
    store(zarr_format=version)
    edit("x.zarr/zarr.json" if version == 3 else "x.zarr/.zarray", **fields)
    message = refusal("eval", "sum(x)", "x=x.zarr")["message"]
    assert "x.zarr" in message
    assert cause in message


def test_truncated_metadata_is_refused():
    os.truncate(store() + "/zarr.json", 100)
    assert "x.zarr/zarr.json is truncated or corrupt" in complaint()


@pytest.mark.parametrize("codec", [None, "Zstd", "Blosc", "GZip", "Zlib", "LZ4"])
def test_a_chunk_of_the_wrong_size_is_named(codec):
    compressor = codec and getattr(numcodecs, codec)()
    chunk = Path(store(zarr_format=2, compressors=compressor), "1.0.1")
    whole = chunk.read_bytes()
    others = [compressor.encode(bytes(size)) if codec else bytes(size) for size in (92, 100)]
    for content in (b"", whole[:-1], bytes(1 << 20), *others):
        chunk.write_bytes(content)
        assert "corrupt" in complaint().split("x.zarr/1.0.1 is ")[1]


def test_a_damaged_shard_is_named():
    shard = Path(store(shards=(4, 4, 6)), "c/0/1/0")
    flip_bit(shard, -30)
    assert f"{shard} is truncated or corrupt: the checksum of its index" in complaint()
    os.truncate(shard, 20)
    assert f"{shard} is truncated or corrupt: it is shorter than" in complaint()

    bare = codecs.ShardingCodec(chunk_shape=(1, 2, 3), index_codecs=[codecs.BytesCodec()])
    flip_bit(store("bare.zarr", serializer=bare, compressors=None) + "/c/0/0/0", -2)
    assert "its index puts a chunk outside its data" in complaint("bare.zarr")


def test_only_an_absent_chunk_is_filled():
    folder = Path(store(), "c/2")
    folder.symlink_to("elsewhere")
    assert "x.zarr/c/2 is a link to a file that does not exist" in complaint()
    folder.unlink()
    folder.touch()
    assert "Not a directory" in complaint()
    folder.unlink()
    chunk = Path("x.zarr/c/1/0/0")
    chunk.unlink()
    chunk.symlink_to("elsewhere")
    assert f"{chunk} is a link to a file that does not exist" in complaint()
    chunk.unlink()
    os.mkfifo(chunk)
    assert f"{chunk} is not an ordinary file" in complaint()


def test_a_url_is_refused():
    assert "is a URL" in complaint("file://x.zarr")


@pytest.mark.parametrize("version", [2, 3])
def test_resuming_notices_a_chunk_that_changes_or_appears(version):
    array = zarr.open(store("x.zarr/a", zarr_format=version))
    job = write_job('inputs = { x = "x.zarr:a"; }; formula = "s = sum(x)";', 'output = "out";')
    for row in (0, 4):
        offload(job)
        offload(job, "--resume")
        array[row, 0, 0] = 1000
        assert "x.zarr" in refusal(job, "--resume")["message"]

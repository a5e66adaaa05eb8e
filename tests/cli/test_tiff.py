"""TIFF files, against tifffile."""

import itertools
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

from .command import evaluate, flip_bit, offload
from .reading import DTYPES, check_reading, complaint, random_array

tifffile = pytest.importorskip("tifffile", reason="needs Python 3.11, for tifffile")

DATA = random_array("u2", (5, 37, 50))
GREY = {"photometric": "minisblack"}
WIDTH, HEIGHT, BITS, COMPRESSION, FILL_ORDER = 256, 257, 258, 259, 266
OFFSETS, SAMPLES, ROWS, SIZES, PREDICTOR, FORMAT, METAMORPH = 273, 277, 278, 279, 317, 339, 33629
numbers = itertools.count()


def write(data=DATA, name=None, **options):
    name = name or f"{next(numbers)}.tif"
    tifffile.imwrite(name, data, **(GREY | options))
    return name


def write_each(pages, name="x.tif", options=(), **shared):
    """Each page has its directory before it."""
    with tifffile.TiffWriter(name) as file:
        for page, own in itertools.zip_longest(pages, options, fillvalue={}):
            file.write(page, **(GREY | {"metadata": None} | shared | own))
    return name


def check(names):
    check_reading({name: tifffile.imread(name) for name in names})


def by_hand(strip, shape, tags, order="<", pages=1):
    """What tifffile cannot write by itself. All the pages have the same strip."""
    tags = {HEIGHT: shape[0], WIDTH: shape[1], OFFSETS: 8, SIZES: len(strip)} | tags
    entries = b"".join(struct.pack(order + "HHII", tag, 4, 1, tags[tag]) for tag in sorted(tags))
    directory = struct.pack(order + "H", len(tags)) + entries
    links = [8 + len(strip) + i * (len(directory) + 4) for i in range(pages)] + [0]
    first, *rest = (struct.pack(order + "I", link) for link in links)
    name = f"{next(numbers)}.tif"
    header = b"II*\0" if order == "<" else b"MM\0*"
    Path(name).write_bytes(header + first + strip + b"".join(directory + link for link in rest))
    return name


def packed(values, bits):
    """Each row starts on a byte."""
    digits = values[..., None] >> np.arange(bits)[::-1] & 1
    return np.packbits(digits.reshape(len(values), -1), axis=1).tobytes()


def lzw(data):
    """Only literals, with the table cleared before the codes would widen."""
    codes = [code for at in range(0, len(data), 200) for code in (256, *data[at : at + 200])]
    return packed(np.array([[*codes, 257]]), 9)


def set_link(name, page, target):
    with tifffile.TiffFile(name) as file:
        place = file.pages[page].offset + 2 + 12 * len(file.pages[page].tags)
        link = 0 if target is None else file.pages[target].offset
    content = bytearray(Path(name).read_bytes())
    struct.pack_into("<I", content, place, link)
    Path(name).write_bytes(content)


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (16, 32)}])
def test_every_type_in_both_byte_orders(options):
    for order in "<>":
        arrays = [random_array(code, (2, 19, 35)) for code in DTYPES]
        check([write(data, byteorder=order, bigtiff=order == ">", **options) for data in arrays])


def test_strips_tiles_samples_and_predictors():
    storage = [
        {"rowsperstrip": 7},
        {"tile": (16, 16)},
        {"compression": "zlib", "rowsperstrip": 8, "predictor": 2, "byteorder": ">"},
        {"compression": "lzma", "tile": (32, 16), "predictor": 2, "byteorder": ">"},
    ]
    layouts = [
        (DATA[0], {}),
        (DATA, {"planarconfig": "separate"}),
        (DATA.reshape(37, 50, 5), {"planarconfig": "contig"}),
        (random_array("u2", (2, 20, 33, 3)), {"photometric": "rgb"}),
        (random_array("u2", (2, 3, 20, 33)), {"photometric": "rgb", "planarconfig": "separate"}),
    ]
    check([write(data, metadata=None, **one, **two) for data, one in layouts for two in storage])


def test_what_tifffile_needs_imagecodecs_for():
    page, floats = DATA[0], random_array("f4", (6, 7, 3))
    planes = floats.astype(">f4").view("u1").reshape(6, 21, 4).swapaxes(1, 2).reshape(6, 28, 3)
    differences = np.diff(planes, axis=1, prepend=np.uint8(0)).tobytes()
    mirrored = np.packbits(np.unpackbits(page.view("u1")), bitorder="little").tobytes()
    runs = b"".join(b"\x63" + row.tobytes() for row in page)
    deflated = zlib.compress(page.tobytes())
    expected = {
        by_hand(runs, page.shape, {BITS: 16, COMPRESSION: 32773}): page,
        by_hand(mirrored, page.shape, {BITS: 16, FILL_ORDER: 2}): page,
        by_hand(deflated, page.shape, {BITS: 16, COMPRESSION: 32946, ROWS: 2**32 - 1}): page,
    }
    for order in "<>":
        swapped = page.astype(order + "u2").tobytes()
        expected[by_hand(lzw(swapped), page.shape, {BITS: 16, COMPRESSION: 5}, order)] = page
        for bits in (4, 12, 14):
            narrow = (page[:, :49] >> 16 - bits).astype("u1" if bits < 8 else "u2")
            expected[by_hand(packed(narrow, bits), narrow.shape, {BITS: bits}, order)] = narrow
        for code, compress in ((5, lzw), (8, zlib.compress)):
            tags = {BITS: 32, FORMAT: 3, SAMPLES: 3, COMPRESSION: code, PREDICTOR: 3}
            expected[by_hand(compress(differences), floats.shape, tags, order)] = floats
    check_reading(expected)


@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "rowsperstrip": 2}])
def test_descriptions_give_the_axes(options):
    def shaped(*shape, **more):
        return write(random_array("u2", shape), **options, **more)

    rgb = {"photometric": "rgb"}
    check(
        [
            *(shaped(*shape, photometric=None) for shape in [(), (7,)]),
            *(shaped(*shape) for shape in [(1, 5, 1), (2, 1, 3, 5, 6), (3, 5, 6, 1)]),
            shaped(2, 3, 5, 6, description="the user's own"),
            shaped(2, 3, 4, 5, 6, imagej=True),
            shaped(2, 1, 4, 5, 6, imagej=True),
            shaped(2, 3, 4, 5, 6, imagej=True, metadata={"order": "ztc"}),
            write(random_array("u1", (2, 4, 1, 5, 6, 3)), imagej=True, **rgb, **options),
            shaped(2, 3, 4, 5, 6, ome=True, metadata={"axes": "ZTCYX"}),
            shaped(2, 3, 5, 6, ome=True, metadata={"axes": "TAYX"}),
            shaped(2, 5, 6, 3, ome=True, **rgb),
            shaped(2, 3, 5, 6, ome=True, planarconfig="separate", **rgb),
        ]
    )


def ome(planes, size=5):
    pixels = f"DimensionOrder='XYZCT' SizeX='50' SizeY='37' SizeZ='{size}' SizeC='1' SizeT='1'"
    image = f"<o:Image><o:Pixels {pixels} Type='uint16'>{planes}</o:Pixels></o:Image>"
    xml = f"<o:OME xmlns:o='o' UUID='this'>{image}</o:OME>"
    return write(description=xml, metadata=None)


def test_ome_planes_are_put_in_their_order():
    name = ome("<o:TiffData IFD='0' FirstZ='4'/><o:TiffData IFD='1' PlaneCount='4'/>")
    assert (tifffile.imread(name) == np.roll(DATA, -1, axis=0)).all()
    check([name])
    assert "does not give each plane one page" in complaint(ome("<o:TiffData IFD='1'/>" * 5))
    assert "takes 6 pages, and it lists 5" in complaint(ome("", size=6))


def test_one_directory_may_stand_for_many_pages():
    """As in ImageJ's files of over 4 GB."""
    names = [write(truncate=True), write(imagej=True, truncate=True, byteorder=">")]
    stack = write(truncate=True, extratags=[(METAMORPH, 4, 5, [0] * 5)])
    Path(stack).write_bytes(Path(stack).read_bytes().replace(b'"shape"', b'"other"'))
    check_reading(dict.fromkeys([*names, stack], DATA))
    Path("cut.tif").write_bytes(Path(names[1]).read_bytes()[:-1])
    assert "cut.tif is truncated: its ImageJ description gives the shape" in complaint("cut.tif")
    tifffile.imwrite(names[0], DATA[0], append=True)
    assert "holds several arrays" in complaint(names[0])


def test_pages_that_a_description_leaves_out_are_read_with_a_notice():
    for _ in range(2):
        write(name="two.tif", append=True)
    other = ome("<o:TiffData><o:UUID FileName='b.tif'>that</o:UUID></o:TiffData>", size=10)
    cropped = write(description='{"shape": [5, 40, 50]}', metadata=None)
    told = check_reading({"two.tif": np.concatenate([DATA, DATA]), other: DATA, cropped: DATA})
    assert "two.tif: its description covers only some of its pages" in told
    assert "describes an image in several files" in told
    assert "shape does not fit its pages, so its pages are read in order, as (5, 37, 50)" in told


def test_a_page_that_was_split_from_a_stack_keeps_its_description():
    whole = bytearray(
        Path(write(DATA[0], description="ImageJ=1\nimages=9\n", metadata=None)).read_bytes()
    )
    Path("x.tif").write_bytes(whole)
    assert "takes 9 pages, and it lists 1" in complaint("x.tif")
    directory = whole[8 : 8 + 6 + 12 * whole[8]]
    struct.pack_into("<I", whole, 4, len(whole))
    Path("x.tif").write_bytes(whole + directory)
    assert "a stack from which it was taken" in check_reading({"x.tif": DATA[0]})


def test_thumbnails_and_reduced_pages_are_passed_over():
    small, reduced = DATA[0, :9, :9].astype("u1"), {"subfiletype": 1}
    write_each([small, DATA[0], small, DATA[1]], options=[reduced, {}, reduced])
    write_each([DATA[0], small], "pyramid.tif", [{"subifds": 1}, reduced])
    check_reading({"x.tif": DATA[:2], "pyramid.tif": DATA[0], write(**reduced): DATA})


def test_pages_may_be_stored_differently():
    ways = [{"tile": (16, 32)}, {"compression": "zlib", "rowsperstrip": 7}, {}, {"tile": (32, 16)}]
    write_each(DATA, options=[*ways, {"compression": "lzma", "rowsperstrip": 20}])
    write_each(DATA, "uneven.tif", [{"description": "a" * 99 * i} for i in (1, 3, 2)])
    tiles = iter([DATA[0, :16, :16], None])
    sparse = write(tiles, shape=(16, 32), dtype="u2", tile=(16, 16))
    check_reading({"x.tif": DATA, "uneven.tif": DATA, sparse: tifffile.imread(sparse)})


@pytest.mark.parametrize("device", ["cpu", "gpu", "fpga"])
def test_evenly_spaced_pages_are_read_in_place(device):
    data = (DATA % 9).astype("f4")
    write_each(data)
    formula = "sum(x.reshape(25, -1)[1::2], axis=1)[:5] + sum(x[::-1] @ x[0].T, axis=(1, 2))"
    right = data.reshape(25, -1)[1::2].sum(1)[:5] + (data[::-1] @ data[0].T).sum((1, 2), "f8")
    assert evaluate(formula, "x=x.tif", "--device", device) == pytest.approx(right, rel=1e-6)


@pytest.mark.parametrize("device", ["cpu", "gpu", "fpga"])
def test_a_file_larger_than_the_budget_streams(device):
    data = np.random.default_rng(1).integers(0, 9, (12, 1000, 400), dtype="i4")
    name = write(data, compression="zlib", compressionargs={"level": 1}, rowsperstrip=30)
    found = evaluate("sum(x, axis=(1, 2))", f"x={name}", "--device", device, "--memory", "16M")
    assert found == data.sum(axis=(1, 2)).tolist()


def test_a_stack_takes_pages_with_gaps_or_compressed():
    data = (DATA % 9).astype("f4")
    write_each(data, "part_1.tif")
    write(data + 1, "part_2.tif", compression="zlib", byteorder=">")
    write(data + 2, "part_3.tif")
    assert evaluate("x", "x=stack:part_*.tif") == np.stack([data, data + 1, data + 2]).tolist()


def test_there_may_be_more_pages_than_libtiff_counts():
    name = by_hand(b"\1\2\3\4", (2, 2), {BITS: 8}, pages=66_000)
    assert evaluate("sum(x)", f"x={name}") == 660_000


def test_a_page_that_differs_is_named():
    write_each([DATA[0], DATA[1], DATA[2, :9]])
    assert "x.tif: page 2 is uint16 (9, 50), but page 0 is uint16 (37, 50)" in complaint("x.tif")
    write_each([DATA[0], DATA[1].view("i2")])
    assert "page 1 is int16 (37, 50)" in complaint("x.tif")


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}])
def test_a_file_that_is_cut_anywhere_is_refused(options):
    whole = Path(write_each(DATA[:3, :4, :8], **options)).read_bytes()
    for size in [*range(4, len(whole), 23), len(whole) - 1]:
        Path("cut.tif").write_bytes(whole[:size])
        assert "cut.tif is truncated or damaged at page" in complaint("cut.tif"), size


def test_a_chain_of_directories_that_loops_or_ends_early():
    name = write()
    set_link(name, 4, 2)
    assert "the directories form a loop" in complaint(name)
    name = write(compression="zlib")
    set_link(name, 2, None)
    assert "(5, 37, 50), which takes 5 pages, and it lists 3" in complaint(name)


def test_damage_spoils_only_what_reads_its_page():
    name = write(DATA % 7, compression="zlib")
    with tifffile.TiffFile(name) as file:
        start, size = file.pages[3].dataoffsets[0], file.pages[3].databytecounts[0]
    for place in range(start + size - 1, start, -97):
        flip_bit(name, place)
        assert f"{name}, page 3" in complaint(name)
        flip_bit(name, place)
    flip_bit(name, start)
    assert evaluate("sum(x[:3])", f"x={name}") == (DATA % 7)[:3].sum()


def test_libtiff_does_not_print():
    name = by_hand(b"\x80" + b"\xff" * 20, (4, 4), {BITS: 8, COMPRESSION: 5, 65001: 1})
    (line,) = offload("eval", "sum(x)", f"x={name}", status=2).stderr.splitlines()
    assert f"{name} is truncated or damaged at page 0" in line


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({WIDTH: 2**20, HEIGHT: 2**12, COMPRESSION: 8}, "claims more pixels than it stores"),
        ({WIDTH: 2**20, HEIGHT: 2**12, COMPRESSION: 7}, "claims more pixels than it stores"),
        ({WIDTH: 2**30, HEIGHT: 2**30}, "claims over 2^54 elements"),
        ({HEIGHT: 2**31, ROWS: 4}, "strips or tiles do not match its size"),
        ({COMPRESSION: 34712}, "compressed with JPEG 2000 (34712), which this libtiff lacks"),
        ({COMPRESSION: 12345}, "compressed with an unknown method (12345)"),
        ({BITS: 24, FORMAT: 3}, "has 24-bit floats"),
        ({COMPRESSION: 8, PREDICTOR: 34892}, "has predictor 34892"),
        ({PREDICTOR: 2}, "a predictor that may not have been applied"),
        ({PREDICTOR: 2, COMPRESSION: 32773}, "a predictor that may not have been applied"),
        ({32997: 2}, "a depth of several images"),
    ],
)
def test_what_cannot_be_read_is_named(tags, cause):
    assert cause in complaint(by_hand(bytes(16), (4, 4), {BITS: 8} | tags))

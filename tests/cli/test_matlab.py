"""MATLAB files of versions 4 and 5, against SciPy."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from .command import evaluate, flip_bit
from .reading import DTYPES, check_reading, complaint, random_array

DATA = random_array("f8", (3, 4, 5))
TYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 9, "i8": 12}
CELL, STRUCT, CHAR, DOUBLE, SINGLE, INT16, INT64, OPAQUE, COMPLEX = 1, 2, 4, 6, 7, 10, 14, 17, 0x800
both_packings = pytest.mark.parametrize("compress", [False, True])


class Writer:
    """What MATLAB writes and SciPy does not: narrowed elements, and the other byte order."""

    def __init__(self, order="<", compress=False):
        self.order, self.compress = order, compress

    def element(self, code, content):
        if 0 < len(content) <= 4:
            return struct.pack(self.order + "I", len(content) << 16 | code) + content.ljust(
                4, b"\0"
            )
        padding = bytes(-len(content) % 8)
        return struct.pack(self.order + "II", code, len(content)) + content + padding

    def numbers(self, code, values):
        return self.element(TYPES[code], np.asarray(values, self.order + code).tobytes("F"))

    def matrix(self, name, flags, shape, *parts):
        header = self.numbers("u4", [flags, 0]) + (self.numbers("i4", shape) if shape else b"")
        return self.element(14, header + self.element(1, name.encode()) + b"".join(parts))

    def save(self, *variables, author="a test"):
        if self.compress:
            packed = map(zlib.compress, variables)
            variables = [struct.pack(self.order + "II", 15, len(one)) + one for one in packed]
        header = f"MATLAB 5.0 MAT-file, written by {author}".encode().ljust(124)
        header += struct.pack(self.order + "HH", 256, 0x4D49)
        Path("x.mat").write_bytes(header + b"".join(variables))


@both_packings
def test_every_class_and_shape(compress):
    arrays = {f"a{i}": random_array(code, (2, 3, 4)) for i, code in enumerate(DTYPES)}
    arrays |= {"row": np.arange(5.0), "one": np.int8(3), "none": np.ones((0, 3), "c16")}
    scipy.io.savemat("x.mat", arrays, do_compression=compress)
    right = scipy.io.loadmat("x.mat") | {"a0": arrays["a0"]}  # mat_dtype drops imaginary parts
    check_reading({f"x.mat:{key}": right[key] for key in arrays})


@both_packings
@pytest.mark.parametrize("order", "<>")
def test_narrowed_elements_get_the_type_of_their_class(order, compress):
    file = Writer(order, compress)
    values = random_array("i1", (70, 50))
    cases = [(DOUBLE, code) for code in TYPES] + [(SINGLE, "i2"), (INT64, "i1"), (INT16, "f8")]
    variables = [
        file.matrix(f"a{i}", kind, values.shape, file.numbers(code, values))
        for i, (kind, code) in enumerate(cases)
    ]
    parts = file.numbers("i1", values), file.numbers("f8", values / 3)
    file.save(*variables, file.matrix("z", DOUBLE | COMPLEX, values.shape, *parts))
    keys = [f"a{i}" for i in range(len(cases))]
    right = scipy.io.loadmat("x.mat", mat_dtype=True, variable_names=keys)
    expected = {f"x.mat:{key}": right[key] for key in keys}
    check_reading(expected | {"x.mat:z": values + 1j * (values / 3)})
    file.save(file.matrix("x", INT16, (1, 2), file.numbers("f8", [1, 1e9])))
    assert "an array of integers holds another number" in complaint("x.mat")


def test_version_4():
    codes = ["f8", "f4", "i4", "i2", "u2", "u1", "c8", "c16"]
    arrays = {code: random_array(code, (3, 4)) for code in codes}
    scipy.io.savemat("x.mat", {"text": "abc", "thin": scipy.sparse.eye(3)} | arrays, format="4")
    header = struct.pack(">5i", 1000, 4, 5, 0, 2) + b"x\0"
    Path("big.mat").write_bytes(header + DATA[0].astype(">f8").tobytes("F"))
    check_reading({f"x.mat:{code}": arrays[code] for code in codes} | {"big.mat": DATA[0]})
    assert "x.mat:thin is a sparse matrix" in complaint("x.mat:thin")
    Path("x.mat").write_bytes(Path("x.mat").read_bytes()[:-1])
    assert "x.mat is a truncated or damaged MATLAB file" in complaint("x.mat:c16")


@both_packings
def test_keys_name_variables_and_fields(compress):
    inner = {"note": "text", "gain": DATA[0], "gains": DATA[1], "deep": {"z": DATA * 1j}}
    scipy.io.savemat("x.mat", {"s": inner, "t": DATA}, do_compression=compress)
    scipy.io.savemat("one.mat", {"note": "text", "s": {"t": DATA}}, do_compression=compress)
    expected = {"x.mat:s.gain": DATA[0], "x.mat:s.gains": DATA[1], "x.mat:s.deep.z": DATA * 1j}
    check_reading(expected | {"x.mat:t": DATA, "one.mat": DATA})
    keys = "s.gain, s.gains, s.deep.z, t"
    assert f"x.mat holds 4 arrays ({keys}); pick one" in complaint("x.mat")
    for key in ("u", "s.gai", "t.u", "s."):
        assert f'x.mat has no array "{key}"; its keys are {keys}' in complaint(f"x.mat:{key}")
    assert f'a struct "s.deep", so name a field too; its keys are {keys}' in complaint(
        "x.mat:s.deep"
    )
    scipy.io.savemat("many.mat", {f"a{i}": i for i in range(40)}, do_compression=compress)
    assert "a29 and 10 more" in complaint("many.mat")


@both_packings
def test_arrays_are_found_around_text_whose_size_octave_overstates(compress):
    file = Writer(compress=compress)

    def matrix(name, kind, shape, *parts, overstated):
        content = bytearray(file.matrix(name, kind, shape, *parts))
        struct.pack_into("<I", content, 4, len(content) - 8 + 4 * overstated)
        return bytes(content)

    def text(name=""):
        return matrix(name, CHAR, (3, 1), file.element(16, b"abc"), overstated=1)

    def numbers(value, name=""):
        return file.matrix(name, DOUBLE, (1, 1), file.numbers("u1", [value]))

    def record(name, overstated, **fields):
        names = file.element(1, "".join(f"{key}\0" for key in fields).encode())
        parts = file.numbers("i4", [2]), names, *fields.values()
        return matrix(name, STRUCT, (1, 1), *parts, overstated=overstated)

    cells = matrix("", CELL, (1, 2), text(), text(), overstated=2)
    inner = record("", 1, x=numbers(1), t=text())
    last = record("s", 5, t=text(), c=cells, n=inner, x=numbers(2), u=text())
    file.save(text("t"), numbers(3, "y"), last, author="Octave")
    check_reading(
        {f"x.mat:{key}": np.array([[i + 1.0]]) for i, key in enumerate(["s.n.x", "s.x", "y"])}
    )
    assert "3 arrays (y, s.n.x, s.x)" in complaint("x.mat")
    Path("x.mat").write_bytes(Path("x.mat").read_bytes()[:-4])
    assert "x.mat is a truncated or damaged MATLAB file" in complaint("x.mat:y")


def test_other_kinds_are_refused_with_a_remedy():
    cells, records = np.array([1, "a"], object), np.zeros(2, [("a", "f8")])
    scipy.io.savemat("x.mat", {"c": cells, "r": records, "t": "abc", "p": scipy.sparse.eye(3)})
    assert "x.mat:c is a cell array; join its cells in MATLAB with cell2mat" in complaint("x.mat")
    assert "x.mat:r is a struct array" in complaint("x.mat:r.a")
    assert "x.mat:t is a char array" in complaint("x.mat:t")
    assert "x.mat:p is a sparse matrix; convert it in MATLAB with full" in complaint("x.mat:p")
    file = Writer()
    insides = file.matrix("", DOUBLE, (1, 1), file.numbers("u1", [1]))
    file.save(file.matrix("o\x1b", OPAQUE, None, file.element(1, b"MCOS")), insides)
    assert "x.mat:o? is an object, such as a table" in complaint("x.mat")
    scipy.io.savemat("x.mat", {"x": np.ones((2,) * 9)})
    assert "x.mat:x has more than 8 dimensions" in complaint("x.mat")


@both_packings
def test_a_file_that_is_cut_anywhere_is_refused(compress):
    scipy.io.savemat("x.mat", {"a": DATA[0], "b": DATA[1]}, do_compression=compress)
    whole = Path("x.mat").read_bytes()
    for size in [*range(20, len(whole), 29), len(whole) - 1]:
        Path("cut.mat").write_bytes(whole[:size])
        assert "cut.mat is a truncated or damaged MATLAB file" in complaint("cut.mat:a"), size


def test_the_checksum_is_checked_even_where_other_fields_come_before_it():
    scipy.io.savemat("x.mat", {"s": {"a": DATA, "b": np.ones(99_999)}}, do_compression=True)
    flip_bit("x.mat", -1)
    assert "x.mat is damaged (incorrect data check)" in complaint("x.mat:s.a", status=1)


@both_packings
def test_absurd_sizes_are_refused(compress):
    file = Writer(compress=compress)
    few = file.numbers("f8", [1, 2])
    for variable, cause in [
        (file.matrix("x", DOUBLE, (2**20, 2**20), few), "shape does not match its bytes"),
        (file.matrix("x", DOUBLE, (2**30, 2**30), few), "over 2^54 elements"),
        (file.matrix("x", DOUBLE, (2, -1), few), "a negative size"),
        (file.matrix("x", DOUBLE, (1, 2**28), struct.pack("<II", 9, 2**31)), "claims more bytes"),
    ]:
        file.save(variable)
        assert cause in complaint("x.mat")
    file.save(file.matrix("x", DOUBLE, (1, 2), few, few))
    assert "more bytes than its shape takes" in complaint("x.mat", status=1 if compress else 2)
    nested = file.element(14, b"")
    for _ in range(99):
        nested = file.matrix(
            "s", STRUCT, (1, 1), file.numbers("i4", [1]), file.element(1, b"s"), nested
        )
    file.save(nested)
    assert "nested over 32 deep" in complaint("x.mat")


@pytest.mark.parametrize("device", ["cpu", "gpu", "fpga"])
def test_a_variable_larger_than_the_budget_streams(device):
    file = Writer(compress=True)
    values = np.arange(5_000_000).reshape(5, -1).T % 13
    file.save(file.matrix("x", SINGLE, values.shape, file.numbers("u1", values)))
    found = evaluate("sum(x, axis=0)", "x=x.mat", "--device", device, "--memory", "16M")
    assert found == values.sum(axis=0).tolist()

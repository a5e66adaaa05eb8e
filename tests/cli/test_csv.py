"""Tables as people save them: the values that NumPy gives, or a message that names the cause."""

import gzip
import shlex
from pathlib import Path

import numpy as np
import pytest

from .command import evaluate, events, offload, refusal, write_job

TABLE = [[1234.5, -2.25, 1], [0.5, 0.003, 2], [7, 8.125, 3]]
BODY = "1234.5,-2.25,1\n0.5,3e-3,2\n7,8.125,3\n"
CLEAN = "x,y,z\n" + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
GAP = "a,b\n1,4\n,\n3,6\n"
COLOURS = "colour,v\nred,1\n#00ff00,2\nblue,3\n"
NAN, INF = float("nan"), float("inf")


def job(content, settings=""):
    if content is not None:
        Path("x.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    inputs = f'inputs = {{ x = {{ file = "x.csv"; {settings} }}; }};'
    return write_job(f'{inputs} formula = "y = x"; save = ["y"];', 'output = "out";')


def read(content, settings=""):
    offload(job(content, settings))
    return np.load("out/y_1_1.npy")


def assert_same(found, expected):
    np.testing.assert_array_equal(found, np.asarray(expected, found.dtype), strict=True)


def each_line(pattern, text=CLEAN):
    return "".join(pattern.format(line, n) + "\n" for n, line in enumerate(text.splitlines()))


SAME_TABLE = {
    "clean": CLEAN,
    "no header": BODY,
    "no last line end": CLEAN.rstrip(),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": BODY.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 with the high byte first": ("\ufeff" + BODY).encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "Latin-1": ("x °C,µ,z\n" + BODY).encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
    "joined gzip": gzip.compress(CLEAN[:9].encode()) + gzip.compress(CLEAN[9:].encode()),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": each_line("  {} ", CLEAN.replace(",", "   ")),
    "space after comma": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "quoted decimal commas": each_line('"{}"', GERMAN.replace(";", '","')),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": GERMAN.replace("1234,5", "1.234,5"),
    "thousands spaces": GERMAN.replace("1234,5", "1\u00a0234,5"),
    "header over two lines": '"x ""a"",\n(m)",y,z\n' + BODY,
    "blank rows": "\n" + CLEAN.replace("\n0.5", "\n\n  \n0.5") + ",,\n\n",
    "empty rows at both ends": "x,y,z\n,,\n" + BODY + '"","",""\n',
    "rows made into comments": "#x,y,z\n" + BODY.replace("\n7", "\n#6,6,6\n#note,,\n7"),
    "comment with no blank": BODY.replace(",", " ").replace(" 2\n", " 2 #a b\n"),
    "True for 1": CLEAN.replace(",1\n", ",True\n"),
    "names like True": "true,pred,z\n" + BODY,
    "rule under the header": "x,y,z\n-----\n" + BODY,
    "one unit for all": "x,y,z\n[m],[m],[m]\n" + BODY,
    "one symbol for all": "x,y,z\nmm,mm,mm\n" + BODY,
    "one symbol for all in Latin-1": ("x,y,z\n°C,°C,°C\n" + BODY).encode("latin-1"),
    "names that start with digits": "400nm,500 nm,2nd\n" + BODY,
    "wide letters": "\uff58,\uff59,\uff5a\n" + BODY,
    "accents first": ("âge,ïle,âme\n" + BODY).encode("cp1252"),
    "comment on the first row": BODY.replace(",", " ").replace(" 1\n", " 1 #a\n"),
    "signs for units": "x,y,z\n-,$,%\n" + BODY,
    "padded details": "Operator,Ada,\nRows,3,\n,,\n" + CLEAN,
    "R write.table": '"x" "y" "z"\n' + each_line('"{1}" {0}', BODY.replace(",", " ")),
    "R write.table with commas": '"x","y","z"\n' + each_line('"r{1}",{0}', BODY),
    "R under a title": 'My four word title\n"x" "y" "z"\n'
    + each_line('"{1}" {0}', BODY.replace(",", " ")),
    "trailing separators": each_line("{},"),
    "trailing separators in the data": "x,y,z\n" + each_line("{},", BODY),
    "comments": '# a "note\n' + CLEAN.replace(",2\n", ",2 # a, b\n  # more\n"),
    "title": 'Results, 5" disk\n\n' + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN,
    "title alone": "Run 5\n" + BODY.replace(",", " "),
    "details": "Operator,Ada\nRows,3\n" + CLEAN,
    "units": "x,y,z\nm,s,kg\n" + BODY,
    "sep line": "sep=;\n" + GERMAN,
    "fenced": f"```csv\n{CLEAN}```\n",
    "pandas index": ",x,y,z\n" + each_line("{1},{0}", BODY),
    "pandas defaults": ",0,1,2\n" + each_line("{1},{0}", BODY),
    "R row names": '"","x","y","z"\n' + each_line('"r{1}",{0}', BODY),
    "Fortran exponent": CLEAN.replace("3e-3", "0.3D-02"),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_way_to_save_a_table_gives_the_same(name):
    found = read(SAME_TABLE[name])
    assert found.dtype == np.float64
    assert_same(found, TABLE)


@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (1, 5), (3, 2), (3000, 20), (2, 9000)])
@pytest.mark.parametrize("delimiter", [",", " "])
def test_what_savetxt_writes_is_what_loadtxt_reads(shape, delimiter):
    rng = np.random.default_rng(1)
    data = rng.normal(size=shape) * 10.0 ** rng.integers(-40, 40, shape)
    np.savetxt("x.csv", data, delimiter=delimiter, header="a note")
    assert_same(read(None), np.loadtxt("x.csv", delimiter=delimiter))


def test_a_late_fraction_makes_all_cells_floats():
    found = read("7\n" * 70000 + "0.5\n")
    assert found.dtype == np.float64
    assert_same(found, [7] * 70000 + [0.5])


def test_complex_cells_make_a_complex_array():
    data = np.array([[1.5 - 2j, complex(np.inf, -0.25)], [3j, -1e-7]])
    np.savetxt("x.csv", data, delimiter=",")
    assert_same(read(None), data)
    assert_same(read("(1+-2j) 3j 4\n"), [1 - 2j, 3j, 4])


@pytest.mark.parametrize("dtype", ["float32", "float16", "complex64"])
def test_dtype_rounds_as_numpy_does(dtype):
    rng = np.random.default_rng(2)
    data = np.append(rng.normal(size=999) * 10.0 ** rng.integers(-9, 6, 999), [65519, 65520, 2049])
    np.savetxt("x.csv", data)
    found = read(None, f'dtype = "{dtype}";')
    assert found.dtype == np.promote_types(dtype, "f4")
    with np.errstate(over="ignore"):
        assert_same(found, data.astype(dtype))


@pytest.mark.parametrize(
    ("content", "settings", "expected"),
    [
        ("1,,3\n,NA,#N/A\n#N/A,8,\n", "", [[1, NAN, 3], [NAN] * 3, [NAN, 8, NAN]]),
        ("1\t\t3\n4\t5\t6\n", "", [[1, NAN, 3], [4, 5, 6]]),
        ("a,b\n1,\n2,\n", "", [[1, NAN], [2, NAN]]),
        ('a\n""\n1\n""\n', "", [NAN, 1, NAN]),
        ("NaN,-INF\n+Infinity,nan\n", "", [[NAN, -np.inf], [np.inf, NAN]]),
        ("1,2\n3,4\n", "", [[1, 2], [3, 4]]),
        ('Run 5 of 9\n""\nwave length\n1\n2\n', "", [1, 2]),
        (CLEAN, 'columns = ["z", "X"];', [[1, 1234.5], [2, 0.5], [3, 7]]),
        (CLEAN, "columns = [-1];", [1, 2, 3]),
        ("# x y\n1 2\n3 4\n", 'columns = ["y"];', [2, 4]),
        ("µ,b\n1,2\n3,4\n".encode("latin-1"), 'columns = ["b"];', [2, 4]),
        ("€ b,b\n1,2\n".encode("cp1252"), 'encoding = "cp1252"; columns = ["€ b"];', 1),
        ("1,2\n3,4\n".encode("utf-16-be"), 'encoding = "UTF-16BE";', [[1, 2], [3, 4]]),
        ("1,2\n".encode("utf-16"), 'encoding = "latin1";', [1, 2]),
        ("2,True", 'encoding = "cp1258";', [2, 1]),
        ("v\n0.5\n1.#INF\n-1.#IND\n-1.#INF00e+000\n1.#QNAN0\n", "", [0.5, INF, NAN, -INF, NAN]),
        ("0,5;1,#INF\n", "", [0.5, INF]),
        ("1.5,True\n-nan(ind),FALSE\n", "", [[1.5, 1], [NAN, 0]]),
        ("a,b\n#NA,1\n2,3\n", "", [[NAN, 1], [2, 3]]),
        ("#NA\n1\n", "", [NAN, 1]),
        ("a,# of b\n1,2\n", 'columns = ["# of b"];', 2),
        ("1 #00ff00 2\n3 #ff0000 4\n", "columns = [0, 2];", [[1, 2], [3, 4]]),
        (COLOURS, 'comments = false; columns = ["v"];', [1, 2, 3]),
        (COLOURS, 'comments = true; columns = ["v"];', [1, 3]),
        ("1 2 #a\n3 4#b\n", "comments = true;", [[1, 2], [3, 4]]),
        ("n,v\na,1\nb,2\n#Total,3\n", 'columns = ["v"];', [1, 2]),
        (GAP, 'empty_rows = "skip";', [[1, 4], [3, 6]]),
        (GAP, 'empty_rows = "nan";', [[1, 4], [NAN, NAN], [3, 6]]),
        ("a,b\n,\n1,4\n\n,\n", 'empty_rows = "nan";', [[NAN, NAN], [1, 4], [NAN, NAN]]),
        ("v\n1\n\n3\n", 'empty_rows = "nan";', [1, NAN, 3]),
        ("v\r\r\n1\r\r\n3\r\r\n\n", "", [1, 3]),
        ('"x"\n"1" 1.5\n"2" 2.5\n', 'columns = ["x"];', [1.5, 2.5]),
        ("x y\n1 1.5 2\n2 3.5 4\n", 'row_names = true; columns = ["x"];', [1.5, 3.5]),
        (
            '"7" "8"\n"1" 1.5 2\n"2" 3.5 4\n',
            "skip_rows = 1; row_names = true;",
            [[1.5, 2], [3.5, 4]],
        ),
        (",a\n5,1\n6,2\n", "row_names = false;", [[5, 1], [6, 2]]),
        (",400,410\n0,1.5,2.5\n", "header = true;", [1.5, 2.5]),
        ("400nm,500nm\nmV,V\n1,2\n", 'header = true; columns = ["500nm"];', 2),
        ("Results\nMonday\n\nv\n(mm)\n1\n2\n", "", [1, 2]),
        ("Daily returns\nv\n1\n2\n", 'columns = ["v"];', [1, 2]),
        ("v\nmm\n1\n2\n", 'units = true; columns = ["v"];', [1, 2]),
        ("n\tv\n1\t4.500\n2\t1.250\n", "", [[1, 4.5], [2, 1.25]]),
        ("12\n12.5\n13.1\n11.9\n", "", [12, 12.5, 13.1, 11.9]),
        ("Voltage\nV\n1.5\n2.5\n", "", [1.5, 2.5]),
        ("€\n1.5\n2.5\n", 'columns = ["€"];', [1.5, 2.5]),
        ("mass,mass\n1,2\n", "header = true;", [1, 2]),
        ("0,0\n0.5,0.25\n", "", [[0, 0], [0.5, 0.25]]),
        ("0,1,2\n3,4,5\n", "", [[0, 1, 2], [3, 4, 5]]),
        ("# t,v\n0,1\n0.5,0.25\n", "", [[0, 1], [0.5, 0.25]]),
        ("x,y\nmm,mm\n1,2\n", 'units = true; columns = ["y"];', 2),
        ("time,v\nUTC,mV\n12:00,1\n12:01,2\n", 'columns = ["v"];', [1, 2]),
        ("?,5\n1,6\n2,7\n", "header = false; columns = [1];", [5, 6, 7]),
        (",a,b\n0,1,2\n1,3,4\n", "columns = [0];", [1, 3]),
        ("Room 101,3\nC# 7,4\n", "columns = [1];", [3, 4]),
        ('name,v\ncat,\n"a,\nb",2\ndog,3\n', 'columns = ["v"];', [NAN, 2, 3]),
        ("2020,2021\n1,2\n3,4\n", 'header = true; columns = ["2021"];', [2, 4]),
        ("0,1\n0.5,0.25\n", "header = false;", [[0, 1], [0.5, 0.25]]),
        ('9 "9\n\n1,2\n', "skip_rows = 1;", [1, 2]),
        ("1,234\n2,345\n", 'separator = ",";', [[1, 234], [2, 345]]),
        ("1,234\n2,345\n", 'decimal = ",";', [1.234, 2.345]),
        ("1,234\n2,345\n", 'separator = "space"; decimal = ".";', [1234, 2345]),
        ("1.234;5\n", 'decimal = ",";', [1234, 5]),
        ("1,234;5\n6;7,5\n", "", [[1.234, 5], [6, 7.5]]),
        ("-128,127,12.0,1e2\n", 'dtype = "int8";', [-128, 127, 12, 100]),
        ("True,FALSE,1\n0,1,true\n", 'dtype = "bool"; header = false;', [[1, 0, 1], [0, 1, 1]]),
    ],
)
def test_gaps_and_settings(content, settings, expected):
    assert_same(read(content, settings), expected)


@pytest.mark.parametrize(
    ("content", "settings", "words"),
    [
        ("a,kind\n1,cat\n2,dog\n", "", ['line 2, column "kind"', "columns = "]),
        ("cat,1\ndog,2\n", "", ["line 1, column 0", "columns = "]),
        ("about 1,2\n3,4\n5,6\n", "", ['line 1, column 0: "about 1"']),
        ("a\n12 kg\n1\n2\n", 'separator = ",";', ['line 2, column "a": "12 kg"']),
        ("a\n\uff11\n1\n2\n", "", ["line 2"]),
        ("#DIV/0!,2\n3,4\n", "", ['"#DIV/0!" is not a number']),
        ('"1"x,2\n3,4\n', "", ['"1x"']),
        ("0x10,1_0,2\n1,2,3\n", "", ['"0x10"']),
        (CLEAN + "\n1,2\n", "", ["line 6: 2 cells, but line 1 has 3"]),
        ("1,2,3\r\n" * 9000 + "1,2,3,4\r\n", "", ["line 9001: 4 cells"]),
        ("a,b\n1,5,2,5\n", "", ["line 2: 4 cells", "2 names"]),
        ("1,234\n2,345\n", "", ['line 1: "1,234"', "separator = ", "decimal = "]),
        ("value\n1,5\n2,25\n", "", ['line 2: "1,5"', "decimal = "]),
        ("a;b\n5;1,234\n", "", ['line 2: "1,234"', 'decimal = ","']),
        ("a;b\n5;1.234\n", "", ['line 2: "1.234"', 'decimal = "."']),
        ("1.5;2\n" * 200 + "1,5;2\n", "", ['line 201: "1,5" and "1.5" in line 1']),
        ("1,5;2\n", 'decimal = ".";', ["decimal setting"]),
        ("0,1\n0.5,0.25\n", "", ["header = true"]),
        ("0\n1.5\n2.5\n", "", ['line 1: "0"', "header = true", "header = false"]),
        (",400,410\n0,1.5,2.5\n", "", ["header = true"]),
        (",0.5,1.5\n0,1.5,2.5\n", "", ["header = true"]),
        ("400,500,600\n0.5,1.5,2.5\n1,2.5,3\n0.5,1.5,2\n", "", ["header = true"]),
        ("0,1\n5,0.5\n", "", ["header = true"]),
        ("0,1,2\n5,7,9\n", "", ["header = true"]),
        ("False,True\n5,7\n", "", ["header = true"]),
        ("Spectra\n\n400,500,600\n0.5,1.5,2.5\n", "", ["header = false with skip_rows = 1"]),
        ("n,2019,2020\na,0.5,1.5\n", "columns = [1, 2];", ["header = true"]),
        ("t,0.5,1.5\n1,0.5,1.5\n2,1,2\n", "columns = [1, 2];", ['"t"', "header = true"]),
        ("?,?\nERR,BAD\n1,2\n", "", ['line 1, column 0: "?"']),
        ("?,?\n1,2\n", "", ['line 1, column 0: "?"']),
        ("12 kg\n1\n2\n", 'separator = ",";', ['line 1, column 0: "12 kg"']),
        ("a,b\n\u2014,-\n1,2\n", "", ["line 2", "units = true"]),
        ("a,b\nERR,ERR\n1,2\n", "", ['line 2, column "a": "ERR"', "units = true"]),
        ("a,b\nERR,BAD\n1,2\n", "", ['line 2, column "a": "ERR"', "units = true"]),
        ("a,b\n\u2014,\u2014\n1,2\n".encode("cp1252"), "", ["line 2"]),
        ("ERR,ERR\n1,2\n", "", ['line 1: "ERR,ERR"', "header = true"]),
        ("cat,12 kg\ndog,3\nhen,4\n", "columns = [1];", ['line 1, column 1: "12 kg"']),
        ("2020\n1.5\n2.5\n", "", ['line 1: "2020"', "header = true"]),
        ("0\n-1.5\n2.5\n", "", ['line 1: "0"', "header = true"]),
        ("v\n1\n#¡DIV/0!\n2\n", "", ["line 3", "not a number"]),
        ("v\n1\n#\u041d/\u0414\n2\n", "", ["line 3", "not a number"]),
        ("n,v\ncat,unknown\ndog,3\n", 'columns = ["v"];', ['line 2, column "v"']),
        ("v\nERR\n1\n", "", ['line 2, column "v"', "units = true", "skip_rows"]),
        ("v\nabout 1.5\n2.25\n3\n", "", ["line 2"]),
        ("x y z\nERR 3\n1 2 3\n", "", ["line 2: 2 cells"]),
        ("a,b\nERR,NA\n1,2\n", "", ['line 2, column "a"']),
        ("a\tb\n1\t20\n3\t4.000\n", "", ['line 3: "4.000"', 'decimal = ","']),
        ("wave length\nERR\n1\n", "units = false;", ["line 2"]),
        ("v\n0.5\n1.#J\n", "", ['"1.#J" is not a number']),
        (COLOURS, 'columns = ["v"];', ['line 3, column "colour"', "comments = false"]),
        ("#00ff00,1\nred,2\n", "columns = [1];", ["line 1", "comments = false"]),
        ("c,v\n#00ff00,1\n", "", ["no rows", "comments = false"]),
        ("1,2\n#ERR,3\n4,5\n", "", ["line 2", "comments = true"]),
        ("1 2 #a\n3 4 #b\n", "", ["comments = true"]),
        (GAP, "", ["line 3", 'empty_rows = "skip"', 'empty_rows = "nan"']),
        (GAP.replace(",", "\t"), "", ["line 3", "empty_rows"]),
        ("v\n1\n\n3\n", "", ["line 3", "empty_rows"]),
        ("x y\n1 1.5 2.5\n2 3.5 4.5\n", "", ["row_names = true", "skip_rows = 1"]),
        ('"Results"\n"1.5","2.5"\n', "", ["row_names = true", "skip_rows = 1"]),
        ("a,b,c\n1,,\n2,3\n", "", ["line 3: 2 cells, but line 1 has 3"]),
        ("a,b,c\n1,,\n2,3\n4,5\n", "", ["line 3: 2 cells, but line 1 has 3"]),
        (BODY.encode("utf-16-be"), "", ['encoding = "UTF-16BE"']),
        (BODY.encode("utf-16-le"), "", ['encoding = "UTF-16LE"']),
        ("µ,b\n1,2\n".encode("latin-1"), 'columns = ["µ"];', ["not UTF-8", "encoding = "]),
        (b"1,2\n" * 9000 + b"\xb5,2\n" * 9, 'encoding = "ascii";', ["line 9001", "not text in"]),
        (BODY.encode("utf-16")[:-1], "", ["line 3", "not text in UTF-16"]),
        (BODY, 'encoding = "runes";', ['"runes"']),
        (f"t,v\n{2**53 + 1},0.5\n", "", ['column "t"', "columns = ", 'dtype = "float64"']),
        (f"t\n{2**53 + 1}\nNA\n", "", ["line 2", "rounded"]),
        (f"t\n-1\n{2**64 - 1}\n", "", ["line 3", "rounded"]),
        (f"t\n{2**64 + 1}\n", "", ["64 bits", 'dtype = "float64"']),
        ("t\n1.00000000000000000001\n", 'dtype = "int64";', ["not a whole number"]),
        ("n,v\na,1\nb,2\nTotal,3\n", 'columns = ["v"];', ["line 4", "totals"]),
        ('1,2\n3,"4\n5,6\n', "", ["line 2", "never closed"]),
        ("1,2\n3,\0\n", "", ["line 2", "zero byte"]),
        (CLEAN, 'columns = ["w"];', ['no column "w"', '"x", "y", "z"']),
        (CLEAN, "columns = [3];", ["0 to 2"]),
        ("1,2\n5,6\n", 'header = true; columns = ["1"];', ["-2 for the name"]),
        ("a,a\n1,2\n", 'columns = ["a"];', ["2 columns named"]),
        ("1,128\n2,3\n", 'dtype = "int8";', ['"128" is not a whole number']),
        ("1,,3\n", 'dtype = "int8";', ["column 1", "float64"]),
        ("1.5\n" * 200 + "2j\n", "", ["line 201", "complex128"]),
        ("x,y\n", "", ["no rows"]),
        ("", "", ["empty"]),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "", ["truncated"]),
        ("version https://git-lfs.github.com/spec/v1\n", "", ["Git LFS"]),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_what_cannot_be_read_for_certain_is_refused(content, settings, words):
    message = refusal(job(content, settings))["message"]
    assert "x.csv" in message
    for word in words:
        assert word in message


@pytest.mark.parametrize(
    ("content", "settings", "told"),
    [
        (CLEAN, "", []),
        ("# a note\n" + CLEAN + "# 1,2,3\n", "", []),
        ("Results\n" + CLEAN, "", ['line 1 as a title ("Results")']),
        ("Results\n" + CLEAN, "skip_rows = 1;", []),
        ("a,b\nlow,high\n1,2\n", "", ['line 2 as units ("low,high")']),
        ("a,b\nlow,high\n1,2\n", "units = true;", []),
        ("Run\n\nMonday\na,b\nm,s\n1,2\n", "", ["lines 1 to 3 as a title", "line 5 as units"]),
        ("v\n1\n####\n#ERR\n2.5\n", "", ['line 3 and any like it as a comment ("####")']),
        ("v\n1\n####\n2\n", "comments = true;", []),
        ("1,2,\n3,4,\n", "", ["the empty cells after column 1"]),
    ],
)
def test_what_is_skipped_is_announced(content, settings, told):
    said = offload(job(content, settings)).stderr
    assert said.count("skipped") == len(told)
    for words in told:
        assert f"x.csv: skipped {words}" in said


@pytest.mark.parametrize(
    "text",
    [
        'rounds = { inputs = { a = "0.csv"; b = "0.csv"; }; formula = "sum(a + b)"; count = 2; };',
        'gemm = { a = "0.csv"; b = "0.csv"; };',
        'mlp = { layers = [1, 1]; train = "0.csv"; };',
    ],
)
def test_every_kind_of_job_announces_once(text):
    Path("0.csv").write_text("x,y\nm,s\n1,2\n3,4\n")
    Path("job.cfg").write_text(text)
    assert offload("job.cfg").stderr.count("0.csv: skipped line 2") == 1


def test_many_files_are_announced_briefly():
    for i in range(50):
        Path(f"{i}.csv").write_text("x,y\n" + "m,s\n" * (i > 9) + "1,2\n")
    said = offload(write_job('inputs = { x = "*.csv"; }; formula = "sum(x)";')).stderr
    assert "10.csv: skipped line 2" in said
    assert "more of these files" in said
    assert "49.csv" not in said


def test_an_endless_line_is_refused():
    assert "16 MiB" in refusal(job(b"1," * (9 << 20)))["message"]


@pytest.mark.parametrize("name", ["x.TSV", "x.txt", "x.dat", "x"])
def test_text_is_a_table_under_any_name(name):
    Path(name).write_text(CLEAN.replace(",", "\t"))
    assert evaluate("x", f"x={name}") == TABLE


def test_characters_may_straddle_blocks():
    names = [f"\U0001f600{i}" for i in range(9000)]
    table = ",".join(names) + "\n" + ",".join(map(str, range(9000))) + "\n"
    picked = ", ".join(f'"{name.upper()}"' for name in reversed(names))
    for shift in range(4):
        content = ("\n" * shift + table).encode("gb18030")
        assert_same(
            read(content, f'encoding = "gb18030"; columns = [{picked}];'), range(9000)[::-1]
        )


@pytest.mark.parametrize("name", ["x.csv", "x.TSV.gz", "x.txt"])
def test_a_column_after_a_colon(name):
    table = b"item,m/s: price\ncat,1.5\ndog,2.5\n"
    Path(name).write_bytes(gzip.compress(table) if name.endswith("gz") else table)
    assert evaluate("x", f"x={name}:m/s: price") == evaluate("x", f"x={name}:-1") == [1.5, 2.5]
    twice = refusal("eval", "x", f"x={name}:1", "--set", "rounds.inputs.x.columns=0")
    assert "given twice" in twice["message"]


@pytest.mark.parametrize(
    ("content", "results"),
    [
        ("0\n1.5\n2.5\n", [[1.5, 2.5], [0, 1.5, 2.5]]),
        (GAP, [[[1, 4], [3, 6]], [[1, 4], ["nan", "nan"], [3, 6]]]),
        ("a;b\n5;1,234\n", [[5, 1.234], [5, 1234]]),
        ("1,2\n".encode("utf-16-le"), [[1, 2]]),
        ("NAME,b\n1,cat\n", [1]),
    ],
)
def test_eval_is_told_its_own_remedies(content, results):
    job(content)
    message = refusal("eval", "x", "x=x.csv")["message"]
    remedies = message.split("(written here as ")[1].replace(", ...]", "]")[:-1].split(", ")
    assert [evaluate("x", "x=x.csv", *shlex.split(remedy)) for remedy in remedies] == results


def test_a_job_that_only_names_a_file_takes_settings_too():
    path = write_job('inputs = { x = "x.csv"; }; formula = "sum(x)";', path="lab/job.cfg")
    Path("lab/x.csv").write_text("10\n1.5\n2.5\n")
    assert "x = { file = ...; header = true; }" in refusal(path)["message"]
    (result,) = events(path, "--set", "rounds.inputs.x.header=true", kind="result")
    assert result["values"] == {"result": 4}


@pytest.mark.parametrize("b", ["1,0\n1,1\n", "True,False\nTrue,True\n"])
def test_tables_of_any_type_are_operands_of_a_product(b):
    Path("a.csv").write_text("1,2\n,\n3,4\n")
    Path("b.csv").write_text(b)
    Path("job.cfg").write_text('gemm = { a = "a.csv"; b = "b.csv"; }; output = "out";')
    offload("job.cfg", "--set", "gemm.a.empty_rows=skip")
    assert_same(np.load("out/product.npy"), [[3, 2], [7, 4]])

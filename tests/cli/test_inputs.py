"""Numbering, matched files, lists of constants, shared inputs, and files of each format."""

import os
from pathlib import Path

import numpy as np
import pytest

from .command import evaluate, events, refusal, values, write_job

GROWING = """count = 4; matrices = 3; shape = [1, 2]; growth = 2;
    inputs = { x = { random = "uniform"; }; all = { random = "normal"; shared = true; };
               rate = { per_round = [1, 0.5, 3, 4]; }; gain = { per_matrix = [10, 20, 30]; }; };
    formula = "s = sum(x); t = sum(all); n = x.size; c = rate * gain";"""


def by_number(*arguments):
    found = events(*arguments, kind="result")
    return {(event["round"], event["matrix"]): event["values"] for event in found}


def settings(**rounds):
    return [f"--set=rounds.{name}={value}" for name, value in rounds.items()]


def sum_of(value, rest=""):
    return write_job(f'formula = "s = sum(x)"; {rest}\ninputs = {{ x = {value}; }};')


def sums(*arguments, **options):
    return [matrix["s"] for matrix in values(*arguments, **options)]


def test_lists_and_shared_inputs_follow_the_numbers():
    found = by_number(write_job(GROWING))
    assert len(found) == 12
    for (round_number, matrix), result in found.items():
        assert result["c"] == [1, 0.5, 3, 4][round_number - 1] * 10 * matrix
        assert result["t"] == found[round_number, 1]["t"]
    assert len({result["t"] for result in found.values()}) == 4
    assert len({result["s"] for result in found.values()}) == 12


def test_a_round_or_a_matrix_can_be_run_alone():
    job = write_job(GROWING)
    whole = by_number(job)
    alone = by_number(job, *settings(first_round=4, count=1, first_matrix=2, matrices=1))
    assert alone == {(4, 2): whole[4, 2]}


def test_numbering_may_start_at_zero():
    job = write_job(GROWING)
    whole, found = by_number(job), by_number(job, *settings(first_round=0, first_matrix=0))
    assert list(found) == [(r, m) for r in range(4) for m in range(3)]
    assert [found[r, 0]["n"] for r in range(4)] == [2, 2, 4, 8]
    assert (found[0, 0]["c"], found[3, 2]["c"]) == (10, 120)
    assert found[2, 1]["s"] == whole[2, 1]["s"]


def test_a_list_sets_the_default_number():
    assert sums(sum_of('{ per_matrix = [1, 2.5, "2j"]; }')) == [1, 2.5, {"re": 0, "im": 2}]
    found = by_number(sum_of("{ per_round = [7, 8]; }", "first_round = 5;"))
    assert found == {(5, 1): {"s": 7}, (6, 1): {"s": 8}}


def test_matched_files_come_in_natural_order():
    folder = Path("run [1]*")
    folder.mkdir()
    for number in ["10", "9", "002", "100000000000000000000", "1"]:
        np.save(folder / f"scan_{number}.npy", float(number))
    (folder / "scan_5.npy").mkdir()
    (folder / "._scan_1.npy").touch()
    job = write_job('inputs = { x = "*scan_*.npy"; }; formula = "s = x";', path=folder / "job.cfg")
    assert sums(job) == [1, 2, 9, 10, 1e20]
    assert sums(job, *settings(matrices=2)) == [1, 2]
    assert sums(job, *settings(first_matrix=4, matrices=1)) == [10]
    assert sums("eval", "s = x", "x=run*/scan_1*.npy") == [1, 10, 1e20]
    assert "only one matrix" in refusal("eval", "x", "x=*/scan_*.npy", "-o", "y.npy")["message"]


def test_rounds_may_match_different_numbers_of_files():
    for round_number, count in [(1, 2), (2, 3)]:
        for i in range(count):
            np.save(f"a{round_number}_{i}.npy", np.full(i + 1, round_number))
            np.save(f"b{round_number}_{i}.npy", i + 1)
    job = write_job("""count = 2; formula = "s = sum(a * b)";
        inputs = { a = "a{round}_*.npy"; b = "b{round}_*.npy"; };""")
    found = {number: result["s"] for number, result in by_number(job).items()}
    assert found == {(1, 1): 1, (1, 2): 4, (2, 1): 2, (2, 2): 8, (2, 3): 18}
    assert "no file matches a3_*.npy" in refusal(job, *settings(count=3))["message"]
    assert "round 1: matrices is 3" in refusal(job, *settings(matrices=3))["message"]
    Path("b2_1.npy").unlink()
    error = refusal(job)
    assert error["setting"] == "rounds.inputs.b"
    assert "round 2: the number of files is 2 for b{round}_*.npy but 3" in error["message"]


def test_the_last_of_many_files_is_checked_before_any_work():
    np.save("x0.npy", np.ones(3))
    for i in range(1, 3000):
        os.link("x0.npy", f"x{i}.npy")
    Path("x3000.npy").write_bytes(Path("x0.npy").read_bytes()[:-1])
    assert "x3000.npy is truncated" in refusal(sum_of('"x*.npy"'))["message"]


@pytest.mark.parametrize(
    ("value", "rest", "words"),
    [
        ("{ per_matrix = [1, 2]; }", "matrices = 3;", "matrices is 3"),
        ("{ per_round = [1, 2]; }", "count = 3;", "count is 3"),
        ("{ per_round = [1, 2]; }", "count = 1; first_round = 3;", "at least 3"),
        ("{ per_round = []; }", "", "a list of numbers"),
        ('{ per_round = [1, "a.npy"]; }', "", "item 2"),
        ("{ per_round = [1]; per_matrix = [1]; }", "", "per_round"),
        ("{ per_matrx = [1]; }", "", 'did you mean "per_matrix"'),
        ('{ random = "normal"; shape = 1; shared = 2; }', "", "true or false"),
        ('"x{matrix}_*.npy"', "", "keep one"),
        ('"**/x.npy"', "", "one * for each level"),
        ('{ file = "x.npz:a"; key = "b"; }', "", "twice"),
        ('{ file = "x.bin"; dtype = "u1"; shape = [-2]; }', "", "may be -1"),
        ('{ file = "x.csv"; seperator = ";"; }', "", 'did you mean "separator"'),
    ],
)
def test_a_wrong_input_is_placed(value, rest, words):
    error = refusal(sum_of(value, rest))
    assert error["line"] == 2
    assert error["setting"].startswith("rounds.inputs.x")
    assert words in error["message"]


@pytest.mark.parametrize("what", ["round", "matrix"])
def test_numbers_end_where_the_generators_do(what):
    job = sum_of(1, f"count = 2; matrices = 2; first_{what} = 4294967294;")
    assert "numbered up to 4294967294" in refusal(job)["message"]


def test_each_format_takes_its_settings():
    data = np.random.default_rng(1).integers(-99, 99, (4, 3))
    np.savez_compressed("both.npz", a=data, b=2 * data)
    Path("x.bin").write_bytes(b"title" + data.astype(">i2").tobytes())
    rows = "".join(f"{a},5;{b};{c}\n" for a, b, c in data)
    Path("x.csv").write_text(f"1;2\nu;v;w\n{rows}")
    job = write_job("""inputs = {
        a = { file = "both.npz"; key = "b"; }; b = "both.npz:a";
        c = { file = "x.bin"; dtype = ">i2"; shape = [-1, 3]; offset = 5; };
        d = { file = "x.csv"; separator = ";"; decimal = ","; skip_rows = 1; header = true;
              columns = ["w", 1]; dtype = "float32"; }; };
        formula = "p = a; q = b; r = c; s = d"; results = ["p", "q", "r", "s"];""")
    expected = {"p": 2 * data, "q": data, "r": data, "s": data[:, [2, 1]]}
    assert values(job) == [{name: array.tolist() for name, array in expected.items()}]
    assert evaluate("sum(x)", "x=both.npz:b") == 2 * data.sum()


def test_a_budget_that_is_too_small_does_not_blame_the_formula():
    np.save("x.npy", np.ones(100_000))
    error = refusal(sum_of('"x.npy"'), "--memory", "1KiB")
    assert "minimum" in error["message"]
    assert error.get("setting") != "rounds.formula"
    assert not error.get("line")


@pytest.mark.parametrize(
    ("rounds", "words"),
    [
        ("#" * (4 << 20), "4194304 bytes"),
        ("a = [" + "1," * 100_001 + "];", "at most 100000 items"),
        ("".join(f"s{i} = 1;" for i in range(10_000)), "at most 10000 settings"),
        ("a = " + "{ a = " * 32, "nested"),
        ("inputs = {" + "".join(f"x{i} = 1;" for i in range(257)) + "};", "at most 256 inputs"),
    ],
    ids=["bytes", "items", "settings", "nesting", "inputs"],
)
def test_a_job_past_a_limit_is_refused(rounds, words):
    assert words in refusal(write_job(rounds))["message"]


@pytest.mark.parametrize(
    "pattern",
    [
        "a{round}_*.npy",
        "*{round}.npy",
        "*{round:02}*.npy",
        "{round}*{round}.npy",
        "*/a{round}_1.npy",
        "*/*_{round}.npy",
        "d{round}/*.npy",
        "d{round}*/*{round}.npy",
    ],
)
def test_each_round_gets_what_its_own_pattern_matches(pattern):
    for folder in (".", "d10x", *(f"d{number}" for number in range(12))):
        Path(folder).mkdir(exist_ok=True)
        for number in range(12):
            for name in (f"a{number}_1", f"{number}0_{number}", f"{number}{number:03}{number}"):
                np.save(f"{folder}/{name}.npy", np.float32(1))
    job = write_job(
        f'first_round = 0; count = 11; inputs = {{ x = "{pattern}"; }}; formula = "s = x";'
    )
    found = [(event["round"], event["files"]["x"]) for event in events(job, kind="result")]
    wanted = [(n, str(path)) for n in range(11) for path in Path().glob(pattern.format(round=n))]
    assert sorted(found) == sorted(wanted)

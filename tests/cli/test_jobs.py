"""What a rounds job means, and how a wrong one is refused."""

import resource
from pathlib import Path

import numpy as np
import pytest

from .command import EXAMPLE, events, offload, refusal, values, write_job

RANDOM = 'inputs = { x = { random = "uniform"; }; }; formula = "s = sum(x)";'


def test_the_example_reports_every_event_in_order():
    found = events(EXAMPLE, "--set", "rounds.count=4")
    kinds = [event["event"] for event in found]
    assert kinds == ["start", *(["result"] * 42 + ["round"]) * 4, "done"]
    start, done = found[0], found[-1]
    assert start["format"] == 1
    assert start["version"] in offload("--version").stdout
    assert start["device"].keys() == {"id", "kind", "name", "emulated"}
    assert done["peak_memory_bytes"] > 0

    rounds = [event for event in found if event["event"] == "round"]
    assert [event["shape"] for event in rounds] == [[1, 1], [1, 2], [2, 2], [2, 4]]
    assert 0 < sum(event["seconds"] for event in rounds) < done["seconds"]
    last, results = rounds[-1], found[-44:-2]
    assert [(event["round"], event["matrix"]) for event in results] == [
        (4, matrix) for matrix in range(1, 43)
    ]
    assert (last["round"], last["passes"], last["device"]) == (4, 1, start["device"])
    assert (last["bytes_to_device"], last["bytes_from_device"]) == (0, 0)
    assert last["input_bytes"] == 42 * 4 * 8 * 8
    peaks = np.array([event["values"]["peak"] for event in results])
    assert last["summary"].keys() == {"energy", "peak"}
    assert last["summary"]["peak"] == pytest.approx(
        {"mean": peaks.mean(), "stderr": peaks.std(ddof=1) / np.sqrt(42)}, rel=1e-12
    )


def test_a_constant_can_be_a_size_unless_it_changes():
    job = write_job("""count = 2; inputs = { n = 6; dt = 0.5; k = { per_round = [1, 2]; }; };
        formula = "s = sum(arange(0, n, dt)[-n // 2:]) * k";""")
    assert values(job) == [{"s": 15}, {"s": 30}]
    for size in ("k", "round_number"):
        error = refusal(job, "--set", f"rounds.formula=sum(ones({size}))")
        assert "constants that never change" in error["message"]


def test_a_summary_keeps_infinities():
    job = write_job('matrices = 3; formula = "v = where(matrix_number == 2, inf, 1.0)";')
    assert events(job, kind="round")[0]["summary"] == {"v": {"mean": "inf", "stderr": "nan"}}


def test_generated_inputs_depend_on_seed_name_round_and_matrix():
    job = write_job("""count = 2; matrices = 2; shape = 3; growth = 2;
        inputs = { x = { random = "uniform"; }; y = { random = "uniform"; };
                   own = { random = "normal"; mean = 5; std = 0; shape = [2]; }; };
        formula = "a = x; b = y; c = own"; results = ["a", "b", "c"];""")
    found = values(job)
    assert [len(matrix["a"]) for matrix in found] == [3, 3, 6, 6]
    assert [matrix["c"] for matrix in found] == [[5, 5]] * 4
    assert len({matrix[name][0] for matrix in found for name in "ab"}) == 8
    assert values(job, "--set", "rounds.matrices=1") == found[::2]
    assert values(job, "--set", "rounds.seed=4294967297")[0] != found[0]


def test_files_are_found_beside_the_job_and_may_differ():
    Path("jobs{round}").mkdir()
    dtypes = ["float32", "float32", "int16", "float64", "float32"]
    expected = []
    for round_number in (1, 2):
        for matrix, dtype in enumerate(dtypes, 1):
            data = np.arange(3 + matrix // 3, dtype=dtype) + 10 * matrix
            np.save(f"jobs{{round}}/100%s_{round_number}_{matrix:02}.npy", data)
            expected.append({"s": 2 * data.sum() + round_number, "m": matrix})
    job = write_job(
        """count = 2; matrices = 5;
        inputs = { x = { file = "100%s_{round}_{matrix:02}.npy"; }; gain = 2; unused = "no.npy"; };
        formula = "s = sum(gain * x) + round_number; m = matrix_number";""",
        path="jobs{round}/job.cfg",
    )
    assert values(job) == expected


def test_batches_keep_within_the_limit_on_open_files():
    for matrix in range(1, 101):
        np.save(f"x{matrix}.npy", np.float32([matrix]))
    job = write_job("""matrices = 100; inputs = { a = "x{matrix}.npy"; b = "x{matrix}.npy"; };
        formula = "y = a + b; s = sum(y)"; save = ["y"];""")

    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    found = values(job, "--out", "out", preexec_fn=few_files)
    assert found == [{"s": 2 * matrix} for matrix in range(1, 101)]


def test_the_last_rounds_mistakes_are_found_before_the_first():
    for round_number in range(1, 4):
        np.save(f"x{round_number}.npy", np.ones(3))
    job = write_job(
        """count = 4; inputs = {
        x = "x{round}.npy"; y = "x1.npy"; };
        formula = "
          s = sum(x * y)";""",
        'output = "out";',
    )
    error = refusal(job)
    assert (error["file"], error["line"], error["setting"]) == (job, 2, "rounds.inputs.x")
    assert "x4.npy" in error["message"]
    np.save("x4.npy", np.ones(5))
    error = refusal(job)
    assert error["line"] == 4
    assert all(words in error["message"] for words in ("round 4", "(5,)", "(3,)"))
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("line", "setting", "words"),
    [
        ("matrixes = 2;", "matrixes", 'did you mean "matrices"'),
        ('output = "o";', "output", "unknown setting"),
        ("count = 2.5;", "count", "whole number"),
        ("count = 0;", "count", "from 1 to"),
        ("count = 4294967297;", "count", "out of range"),
        ("count = [2];", "count", "not a list"),
        ("count = 60; growth = 2;", "count", "round 55"),
        ("seed = 1e17;", "seed", "all its digits"),
        ('results = ["t"];', "results", "t"),
        ("results = [1];", "results", "names"),
        ("results = [];", "formula", "nothing to print"),
        ('save = ["s"];', "save", "--out"),
    ],
)
def test_a_wrong_setting_is_placed(line, setting, words):
    error = refusal(write_job(f"shape = [2]; {RANDOM}\n{line}"))
    assert (error["file"], error["setting"]) == ("job.cfg", f"rounds.{setting}")
    assert error["line"] == (1 if setting == "formula" else 2)
    assert words in error["message"]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ('{ random = "uniform"; }', "needs a shape"),
        ('{ random = "unifrom"; }', 'did you mean "uniform"'),
        ('{ randon = "normal"; }', 'did you mean "random"'),
        ('{ random = "normal"; low = 0; }', "mean or std"),
        ('{ random = "normal"; std = -1; }', "negative"),
        ('{ random = "uniform"; low = 2; }', "above high"),
        ('{ random = "uniform"; high = 1e39; }', "overflow float32"),
        ('{ random = "uniform"; dtype = "int8"; }', "complex128"),
        ('{ random = "uniform"; shape = [-1]; }', "out of range"),
        ("[1, 2]", "an input is"),
        ('""', "empty"),
        ('"x_{matirx}.npy"', "did you mean {matrix}"),
        ('"x_{matrix:2}.npy"', "{matrix:02}"),
    ],
)
def test_a_wrong_input_is_placed(value, words):
    error = refusal(write_job(f'formula = "sum(x)";\ninputs = {{ x = {value}; }};'))
    assert error["line"] == 2
    assert error["setting"].startswith("rounds.inputs.x")
    assert words in error["message"]


def test_an_incomplete_job_says_what_is_missing():
    Path("empty.cfg").touch()
    assert "rounds = {" in refusal("empty.cfg")["message"]
    assert "no formula" in refusal(write_job("count = 1;"))["message"]


def test_a_formulas_error_has_the_line_of_the_included_file():
    Path("part.cfg").write_text('# shared\nformula = "\n  y = x\n\n  s = summ(y)\n";')
    error = refusal(write_job('inputs = { x = 1; };\n@include "part.cfg"'))
    assert (error["file"], error["line"], error["setting"]) == ("part.cfg", 5, "rounds.formula")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_job_saved_on_windows_means_the_same(encoding):
    Path("job.cfg").write_text(EXAMPLE.read_text(), encoding=encoding, newline="\r\n")
    assert values("job.cfg", "--set", "rounds.count=1e0") == values(EXAMPLE, "--set=rounds.count=1")

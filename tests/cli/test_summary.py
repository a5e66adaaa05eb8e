"""print = "summary" and --summary, against the events of the same job."""

import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from .command import EXAMPLE, OFFLOAD, ROOT, events, offload, refusal, values, write_job

SHORT = ("--set", "rounds.count=3", "--set", "rounds.matrices=4", "--device", "cpu")
LIVE = 'inputs = { x = { file = "-"; dtype = "<f4"; shape = [2]; }; }; formula = "s = sum(x)";'


def round_lines(text):
    """The words after each round's shape, by its number."""
    found = re.findall(r"^ *(\d+) +\d+ +\([\d, ]*\)(.*)", text, re.M)
    return {int(number): rest.split() for number, rest in found}


def closing(text, name):
    (row,) = re.findall(rf"^  {name}  +(.*)", text, re.M)
    return row.split()


def test_the_example_fits_one_screen_and_labels_its_figures():
    done = offload("--device", "fpga:emu", EXAMPLE)
    lines = (done.stdout + done.stderr).splitlines()
    assert len(lines) <= 40  # scripts/run adds a few
    assert max(map(len, lines)) <= 100
    rounds = round_lines(done.stdout)
    assert list(rounds) == list(range(1, 21))
    assert {words[-2] for words in rounds.values()} == {"3"}  # compute units
    assert re.search(r"fpga:emu \(emulated\) +modelled: Alveo U250\nround ", done.stdout)
    assert "--out DIR" in done.stdout.splitlines()[-1]


def test_its_figures_are_those_of_the_matrices():
    text, found = offload(EXAMPLE, *SHORT).stdout, values(EXAMPLE, *SHORT)
    energy, peak = (np.reshape([v[name] for v in found], (3, 4)) for name in ("energy", "peak"))
    means = [[float(word) for word in words[:2]] for words in round_lines(text).values()]
    np.testing.assert_allclose(means, np.c_[energy.mean(1), peak.mean(1)], rtol=1e-6)
    mean, error, least, greatest = map(float, closing(text, "peak"))
    assert [mean, least, greatest] == pytest.approx([peak[2].mean(), min(peak[2]), max(peak[2])])
    assert error == pytest.approx(peak[2].std(ddof=1) / 2, rel=0.01)
    total = np.mean([complex(v["total"]["re"], v["total"]["im"]) for v in found[-4:]])
    assert complex(closing(text, "total")[0]) == pytest.approx(total)


def test_the_closing_table_keeps_integers_nan_and_arrays():
    for i, row in enumerate([[1.0, 1, 2], [2.0, 0, 1], [1.0, 2, 1]]):
        np.save(f"x{i}.npy", row)
    job = write_job(
        """inputs = { x = "x*.npy"; }; results = ["top", "ratio", "twice"];
           formula = "top = argmax(x) + 2**62; ratio = min(x) / min(x); twice = 2 * x";"""
    )
    text = offload(job, "--summary").stdout
    assert closing(text, "top")[2:] == [str(2**62), str(2**62 + 2)]
    assert closing(text, "ratio") == ["nan", "-", "nan", "nan"]
    assert closing(text, "twice") == ["an", "array,", "float64", "(3,)"]


def test_the_last_choice_wins_and_changes_only_the_text():
    rows = offload(EXAMPLE, *SHORT, "--summary", "--set", "print=matrices", "--out", "rows").stdout
    assert len(re.findall(r"^ +\d +\d +\S+j ", rows, re.M)) == 12
    text = offload(EXAMPLE, *SHORT, "--set", "print=matrices", "--summary", "--out", "brief").stdout
    assert "in the folder brief" in text.splitlines()[-1]
    assert Path("rows/results.csv").read_bytes() == Path("brief/results.csv").read_bytes()
    with_rows = events(EXAMPLE, *SHORT, "--set", "print=matrices", kind="result")
    assert with_rows == events(EXAMPLE, *SHORT, kind="result")
    assert "summary" in refusal(EXAMPLE, "--set", "print=sumary")["message"]


def test_a_folder_resumes_under_another_choice():
    Path("job.cfg").write_text(EXAMPLE.read_text().replace('print = "summary";', ""))
    offload("job.cfg", *SHORT, "--set", "rounds.count=2", "--out", "out")
    rounds = round_lines(offload(EXAMPLE, *SHORT, "--out", "out", "--resume").stdout)
    assert [words[-1] == "(resumed)" for words in rounds.values()] == [True, True, False]
    whole = round_lines(offload(EXAMPLE, *SHORT).stdout)
    assert [words[:2] for words in rounds.values()] == [words[:2] for words in whole.values()]


def test_a_team_has_one_heading():
    text = offload(EXAMPLE, *SHORT, "--device", "cpu,cpu").stdout
    assert list(round_lines(text)) == [1, 2, 3]
    assert text.count("shared") == 1


def test_a_live_stream_is_summed_up_however_it_ends():
    job, frames = write_job(LIVE), np.float32([1, 2, 3, 4, 5, 6]).tobytes()
    for data in (frames, frames + b"x"):
        done = subprocess.run([OFFLOAD, job, "--summary"], input=data, capture_output=True)
        assert (done.returncode == 0) == (data == frames)
        mean, _, least, greatest = closing(done.stdout.decode(), "s")
        assert (mean, least, greatest) == ("7", "3", "11")

    pipe = subprocess.PIPE
    with subprocess.Popen([OFFLOAD, job, "--summary"], stdin=pipe, stdout=pipe) as process:
        process.stdin.write(frames * 2**14)  # more than the pipe holds, so some are answered
        process.stdin.flush()
        process.send_signal(signal.SIGTERM)
        assert closing(process.stdout.read().decode(), "s")[2:] == ["3", "11"]


def test_other_jobs_keep_their_own_tables():
    product = offload(ROOT / "examples/gemm.cfg", "--summary", "--set=gemm.m=8", "--runs=1").stdout
    assert "GFLOP/s" in product
    swept = offload(EXAMPLE, *SHORT, "--set", "sweep.rounds.seed=[1, 2]").stdout
    assert "Run 2 of 2" in swept
    assert not round_lines(swept)

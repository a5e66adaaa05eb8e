"""The command line, and what goes to which stream."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from .command import EXAMPLE, evaluate, events, offload, refusal, values, write_job

SMALL = (EXAMPLE, "--set=rounds.count=2", "--set=rounds.matrices=2", "--set=print=matrices")


def test_help_and_version():
    assert "offload eval" in offload("--help").stdout
    assert offload("eval", "-h").stdout == offload("--help").stdout
    assert re.fullmatch(r"offload \d+\.\d+\.\d+\n", offload("--version").stdout)


def test_options_go_anywhere_and_run_is_the_default():
    expected = values("run", "--threads", "1", *SMALL)
    assert len(expected) == 4
    assert values(*SMALL, "--threads=2", "--device=cpu", "--memory", "64MiB") == expected
    assert values("--timeout", "5", "run", *SMALL, "--device-memory", "1.5 GB") == expected


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "name a job file"),
        (("evl", "1"), "neither a job file nor a command"),
        (("none.cfg",), "none.cfg"),
        ((".",), "is a folder"),
        (("a.npy",), "offload eval"),
        ((EXAMPLE, "extra"), "one job file"),
        ((EXAMPLE, "--thread", "2"), "did you mean --threads"),
        ((EXAMPLE, "-device", "cpu"), "did you mean --device"),
        ((EXAMPLE, "--threads"), "needs a value"),
        ((EXAMPLE, "--out", "--quiet"), "needs a value"),
        ((EXAMPLE, "--out="), "empty"),
        ((EXAMPLE, "--threads", "1.5"), "whole number"),
        ((EXAMPLE, "--memory", "lots"), "64MiB"),
        ((EXAMPLE, "--timeout", "-1"), "seconds"),
        ((EXAMPLE, "--quiet=no"), "takes no value"),
        ((EXAMPLE, "--device", "tpu"), "tpu"),
        ((EXAMPLE, "--set", "count"), "PATH=VALUE"),
        ((EXAMPLE, "--set", "count=2"), "did you mean rounds.count"),
        ((EXAMPLE, "--set", "rounds.device=cpu"), "top level"),
        ((EXAMPLE, "-o", "x.npy"), "--out"),
        (("eval",), "give a formula"),
        (("eval", "a", "+", "b"), "quotes"),
        (("eval", "a", EXAMPLE), "needs a name"),
        (("eval", "a", "a=1", "a=2"), "twice"),
        (("eval", "a", "a-b=1"), "a-b"),
        (("devices", "cpu"), "takes no"),
    ],
)
def test_a_wrong_command_says_what_to_do(arguments, words):
    assert words in refusal(*arguments)["message"]


def test_errors_stay_off_stdout():
    done = offload(write_job("\nmatrixes = 2;"), status=2)
    assert done.stdout == ""
    assert done.stderr.startswith("offload: error: job.cfg:2: rounds.matrixes: ")


def test_a_formula_may_start_with_a_minus_sign():
    assert evaluate("-x", "x=2") == -2
    assert evaluate("-o + 1", "o=-2.5") == 3.5
    assert evaluate("--", "--x", "x=2") == 2


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("9007199254740993", 9007199254740993),
        ("0.1", 0.1),
        ("True", True),
        ("-inf", "-inf"),
        ("nan", "nan"),
        ("2j", {"re": 0, "im": 2}),
        ("(1-2.5e-1j)", {"re": 1, "im": -0.25}),
    ],
)
def test_constants_read_back_exactly(typed, value):
    assert evaluate("x", f"x={typed}") == value


def test_set_takes_words_lists_and_groups():
    np.save("my data.npy", np.float32([1, 2]))
    job = write_job('formula = "0";', path="jobs/job.cfg")
    settings = [
        "rounds.inputs.a=my data.npy",  # from the working folder, not the job's
        "rounds.inputs.b={ random = uniform; low = 3; high = 3 }",
        "rounds.shape=[4, 2]",
        "rounds.formula=(a * b).sum()",
        "rounds.results=result",
        "device=cpu",
    ]
    assert values(job, *(f"--set={setting}" for setting in settings)) == [{"result": 36}]


@pytest.mark.parametrize("setting", ["rounds.count=200", "rounds.results=[totl]"])
def test_a_wrong_override_is_not_blamed_on_a_line_of_the_job(setting):
    error = refusal(EXAMPLE, "--set", setting)
    assert error["setting"] == setting.split("=")[0]
    assert not {"file", "line"} & error.keys()


def test_options_win_over_the_job():
    job = write_job('formula = "1";', 'device = "tpu"; output = "from_job";')
    assert refusal(job)["line"] == 3
    offload(job, "--device", "cpu", "--out", "from_option")
    assert Path("from_option/results.csv").exists()
    assert not Path("from_job").exists()


def test_the_table_has_a_row_per_matrix_and_a_line_per_round():
    done = offload(*SMALL)
    rows = [line.split() for line in done.stdout.splitlines() if re.match(r" +\d+ +\d+ ", line)]
    assert [row[:2] for row in rows] == [["1", "1"], ["1", "2"], ["2", "1"], ["2", "2"]]
    for row, expected in zip(rows, values(*SMALL), strict=True):
        assert complex(row[2]) == pytest.approx(complex(*expected["total"].values()))
        assert float(row[4]) == pytest.approx(expected["peak"])
    assert re.search(r"Round 2: 2 matrices of \(1, 2\), .*B in .*s, .* GB/s on cpu\n", done.stdout)
    assert all(float(rate) > 0 for rate in re.findall(r"(\S+) GB/s", done.stdout))
    assert "emulated" not in done.stdout


def test_eval_prints_names_and_abbreviates_arrays():
    np.save("x.npy", np.arange(100, dtype=np.float32))
    assert offload("eval", "top = max(x); x + 1", "x=x.npy").stdout == (
        "top = 99\nresult = [1, 2, 3, ..., 98, 99, 100]  float32 (100,)\n"
    )


def test_emulation_is_always_labelled():
    done = offload(*SMALL, "--device", "fpga:emu")
    assert "emulat" in done.stderr
    assert done.stdout.count("(emulated)") == 4
    quiet = offload(*SMALL, "--device", "fpga:emu", "--quiet")
    assert (quiet.stderr, quiet.stdout.count("(emulated)")) == ("", 4)
    labelled = [event for event in events(*SMALL, "--device", "fpga:emu") if "device" in event]
    assert [event["device"]["emulated"] for event in labelled] == [True] * 3


def test_devices_says_why_one_is_unavailable():
    listed = events("devices")
    fields = {"event", "id", "kind", "name", "emulated", "available", "reason", "blocks"}
    assert {device["kind"] for device in listed} == {"cpu", "gpu", "fpga"}
    text = offload("devices").stdout
    for device in listed:
        assert fields <= device.keys()
        assert device["available"] != bool(device["reason"])
        assert device["id"] in text


@pytest.mark.parametrize("arguments", [SMALL, ("--json", *SMALL), ("--help",)])
def test_a_failed_write_to_stdout_fails_the_run(arguments):
    with Path("/dev/full").open("w") as full:
        assert "No space left" in offload(*arguments, stdout=full, status=1).stderr


def test_a_closed_stdout_does_not_land_in_a_file():
    done = offload(*SMALL, "--out", "out", preexec_fn=lambda: os.close(1), status=1)
    assert "cannot write to stdout" in done.stderr
    assert all("Device" not in path.read_text() for path in Path("out").iterdir())

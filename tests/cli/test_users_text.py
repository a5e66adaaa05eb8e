"""Names and cells stay text: no spreadsheet runs them, and no terminal obeys them."""

import csv
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from .command import events, offload, write_job

FORMULAS = ["=1+1", "+a", "-a", "@SUM(1)", "\tx", "\r=1", '=a,"b"']
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
STAR = 'inputs = { x = "*.npy"; }; formula = "s = x";'


def column(path, name):
    with Path(path).open(newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


def test_file_names_are_no_formulas():
    for name in [*FORMULAS, "a=b"]:
        np.save(f"{name}.npy", np.float32(-1.5))
    offload(write_job(STAR), "--out", "out")
    wanted = {f"'{name}.npy" for name in FORMULAS} | {"a=b.npy"}
    assert set(column("out/results.csv", "x_file")) == wanted
    assert set(column("out/results.csv", "s")) == {"-1.5"}


def test_swept_settings_are_no_formulas_but_numbers_stay_numbers():
    np.save("=a.npy", np.float32(1))
    sweep = 'sweep = { rounds = { inputs = { x = ["=a.npy", -2.5]; }; }; };'
    offload(write_job('formula = "s = x";', sweep), "--out", "out")
    assert column("out/sweep.csv", "rounds.inputs.x") == ["'=a.npy", "-2.5"]


def test_class_names_are_no_formulas():
    Path("data.csv").write_text("x,label\n" + "-1,=cmd\n1,@b\n" * 20)
    np.save("new.npy", np.float32([[-1], [1]]))
    Path("job.cfg").write_text("""mlp = { layers = [1, 2]; epochs = 30; predict = "new.npy";
        train = { file = "data.csv"; label = "label"; }; optimizer = { rate = 0.3; }; };""")
    offload("job.cfg", "--out", "out")
    assert column("out/predictions.csv", "label") == ["'=cmd", "'@b"]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("\x1b]0;a\x07", r"\x1b]0;a\x07"),
        ("\x9b2J\x7f", r"\xc2\x9b2J\x7f"),
        ("a\rb\nc", r"a\x0db\x0ac"),
        ("µ°é", "µ°é"),
    ],
)
def test_a_name_cannot_command_the_terminal(name, shown):
    np.save(f"{name}.npy", np.float32(1))
    job = write_job(STAR)
    for command in ([job], ["eval", "x", "x=*.npy"]):
        assert f"{shown}.npy" in offload(*command).stdout
    assert not CONTROL.search(offload("--json", job).stdout)
    assert events(job, kind="result")[0]["files"] == {"x": f"{name}.npy"}


def test_a_control_character_is_found_across_two_writes():
    for number in range(400):
        np.save(str(number) + "\x9b" * (60 + number % 7) + ".npy", np.float32(1))
    assert not CONTROL.search(offload(write_job(STAR)).stdout)


def test_errors_spell_out_cells_and_names():
    Path("t.csv").write_text("a\n1\n2\x1b[2J\n")
    for source in ("t.csv", "gone\x1b[2J.npy"):
        errors = offload("eval", "x", f"x={source}", status=2).stderr
        assert "[2J" in errors
        assert not CONTROL.search(errors)


def test_the_command_to_continue_keeps_such_a_name(fault):
    job = write_job('count = 1000000000; formula = "s = 1";', path="it's\\ \x1b\x9b.cfg")
    stop = fault(point="journal", count=3, signal=int(signal.SIGTERM))
    command = offload(job, "--out", "out", status=143, env=stop).stderr.splitlines()[-1]
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\n' {command}"], text=True)
    assert words.split("\n")[1:-1] == [job, "--out", "out", "--resume"]

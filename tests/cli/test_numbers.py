"""Exact integers and large sums, on their way from files and options to text, files and ranks."""

import csv
from pathlib import Path

import numpy as np
import pytest

from liboffload import GPU

from .command import evaluate, events, offload, values, write_job
from .mpi import mpi_events

NOW = 1_700_000_000_123_456_789


@pytest.mark.parametrize("device", ["cpu", GPU, "fpga:emu"])
def test_timestamps_from_a_table(device):
    Path("t.csv").write_text("time\n" + "".join(f"{NOW + step}\n" for step in (0, 1, 11)))
    assert evaluate("--device", device, "t - min(t)", "t=t.csv") == [0, 1, 11]


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_every_integer_type_is_printed_kept_and_resumed(dtype):
    limits = np.iinfo(dtype)
    ends = {"low": limits.min, "high": limits.max}
    np.save("x.npy", np.array([limits.min, limits.max], np.dtype(dtype).newbyteorder(">")))
    formula = 'formula = "low = min(x); high = max(x); y = ~x"; save = ["y"];'
    job = write_job(f'inputs = {{ x = "x.npy"; }}; {formula}', 'output = "out";')
    printed = offload(job, "--report", "report.html").stdout
    for text in (printed, Path("report.html").read_text()):
        assert str(limits.max) in text
    assert values(job, "--resume") == [ends]
    (row,) = csv.DictReader(Path("out/results.csv").read_text().splitlines())
    assert {name: int(row[name]) for name in ends} == ends
    saved = np.load("out/y_1_1.npy")
    assert (saved.dtype, saved.tolist()) == (dtype, [limits.max, limits.min])


@pytest.mark.parametrize(
    ("formula", "n", "expected"),
    [
        ("n ** 4", 100_000, 1e20),
        ("n ** 4", 30_001, 30_001**4),
        ("n ** 2", 3_000_000_001, 3_000_000_001**2),
        ("n * n * n * n", 100_000, 1e20),
        ("2 ** n - 1", 62, 2**62 - 1),
        ("2 ** n", -1, 0.5),
        ("n - 1", 2**64 - 1, 2**64 - 2),
        ("n & (2 ** (round_number + 3) - 1)", 255, 15),
        ("max(n) + uint8(0) + 10 ** (round_number - 1)", NOW, NOW + 1),
    ],
)
def test_constants_are_pythons_integers(formula, n, expected):
    job = write_job(f'inputs = {{ n = {n}; }}; formula = "{formula}";')
    for found in (evaluate(formula, f"n={n}"), values(job)[0]["result"]):
        assert (type(found), found) == (type(expected), expected)


def test_an_overflow_keeps_the_matrices_before_it():
    np.save("t.npy", np.array([NOW]))
    inputs = 'inputs = { t = "t.npy"; k = { per_matrix = [5, 6, 1]; }; };'
    job = write_job(f'{inputs} formula = "y = max(t * k)";', 'output = "out";')
    assert "matrix 2: multiply overflows int64 in `t * k`" in offload(job, status=2).stderr
    assert Path("out/results.csv").read_text().splitlines()[1:] == [f"1,1,{5 * NOW}"]


def test_only_the_matrices_that_overflow_are_computed_again():
    for number, size in enumerate([1, 2.0**127, 3], 1):
        np.save(f"x{number}.npy", np.full(100, size, np.float32))
    job = write_job('inputs = { x = "x*.npy"; }; formula = "mean(x)";')
    assert [found["result"] for found in values(job)] == [1, 2.0**127, 3]


def test_parts_of_a_matrix_agree_on_overflows():
    """Only the last part meets the large values."""
    x = np.ones((3000, 1000), np.float32)
    x[-100:, 0] = np.repeat([2.0**127, -(2.0**127)], 50)
    np.save("x.npy", x)
    np.save("t.npy", np.repeat([NOW, -NOW, 1], 1_000_000).reshape(x.shape))
    job = ["eval", "s = sum(x); top = max(sum(x, axis=0)); n = sum(t)", "x=x.npy", "t=t.npy"]
    (alone,) = values(*job)
    assert (alone["top"], alone["n"]) == (3000, 1_000_000)
    for found in (events(*job, "--device", "cpu,cpu,cpu"), mpi_events(2, *job)):
        assert [event["values"] for event in found if event["event"] == "result"] == [alone]
        assert len(next(event for event in found if event["event"] == "round")["shares"]) > 1

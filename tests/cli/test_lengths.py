"""A bincount has NumPy's length in every command, though that depends on the data."""

import numpy as np
import pytest

from .command import evaluate, events, offload, values, write_job
from .test_live import record, stream_of

LABELS = [np.array(row) for row in ([0, 2, 2], [1, 1, 0], [0, 300, 4], [0, 1, 1], [3, 3, 3])]


def job_of(formula, labels=LABELS):
    for number, array in enumerate(labels):
        np.save(f"x{number}.npy", array)
    return write_job(f'inputs = {{ x = "x*.npy"; }}; formula = "{formula}";')


@pytest.mark.parametrize("least", [0, 3])
@pytest.mark.parametrize("device", ["cpu", "fpga:emu", "cpu,cpu"])
def test_each_matrix_has_its_own_length(device, least):
    found = values(job_of(f"bincount(x, minlength={least})"), "--device", device)
    assert [each["result"] for each in found] == [
        np.bincount(x, minlength=least).tolist() for x in LABELS
    ]


def test_a_formula_that_fits_only_the_true_length():
    np.save("x.npy", LABELS[0])
    assert evaluate("bincount(bincount(x) * [1, 5, 2])", "x=x.npy") == [1, 1, 0, 0, 1]


def test_frames_have_their_own_lengths():
    with stream_of(*map(record, LABELS)) as stdin:
        found = values("eval", "len(bincount(x))", "x=-", stdin=stdin)
    assert [each["result"] for each in found] == [x.max() + 1 for x in LABELS]


def test_an_error_names_its_matrix():
    job = job_of("bincount(x)", [*LABELS[:2], -LABELS[0]])
    message = offload(job, status=2).stderr
    assert "matrix 3" in message
    assert "negative" in message


def test_a_split_matrix_counts_and_looks_up_as_a_whole_one_does():
    random = np.random.default_rng(3)
    np.save("i.npy", indices := random.integers(0, 999, 1 << 21))
    np.save("t.npy", table := random.integers(0, 9, 999))
    job = write_job(
        'inputs = { i = "i.npy"; t = "t.npy"; }; formula = "bincount(t[i], minlength=9)";'
    )
    (found,) = events(job, "--device", "cpu,cpu", kind="result")
    assert found["parts"] == 2
    assert found["values"]["result"] == np.bincount(table[indices]).tolist()


def test_plan_and_compare():
    job = job_of("bincount(x, weights=x * 0.1)")
    assert events("plan", job, "--device", "cpu,fpga", kind="plan")
    assert events("compare", job, "--device", "cpu,fpga:emu", kind="verdict")

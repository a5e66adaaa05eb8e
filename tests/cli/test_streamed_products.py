"""A formula with a product, on files far larger than the budget."""

import signal

import numpy as np
import pytest

from .command import events, offload, values, write_job
from .mpi import mpi_events

BUDGET = 1 << 20
M, N, K = 20500, 64, 64
MATRICES = 4


@pytest.mark.parametrize("device", ["cpu", "gpu:emu", "fpga:emu"])
def test_no_budget_rank_count_or_interruption_changes_a_bit(device, fault):
    random = np.random.default_rng(0)
    a, b, c = (
        random.standard_normal((rows, 2 * columns), np.float32).view(np.complex64)
        for rows, columns in ((M, K), (N, K), (M, N))
    )
    assert min(a.nbytes, c.nbytes) > 10 * BUDGET
    np.save("a.npy", a)
    np.save("c.npy", c)
    for matrix in range(1, MATRICES + 1):
        np.save(f"x{matrix}.npy", b * matrix)
    job = write_job(f"""matrices = {MATRICES};
        inputs = {{ a = "a.npy"; b = "x{{matrix}}.npy"; c = "c.npy"; }};
        formula = "s = sum(abs(a @ conj(b).T + c) ** 2, axis=0)";""")
    small = job, "--device", device, "--memory", str(BUDGET)

    wanted = values(job, "--device", device)
    for matrix, found in enumerate(wanted, start=1):
        exact = np.sum(abs(a.astype(complex) @ np.conj(b * matrix).T + c) ** 2, axis=0)
        np.testing.assert_allclose(found["s"], exact, rtol=1e-5)
    ranks = mpi_events(2, *small[:-1], "3MiB", kind="result")
    assert [event["values"] for event in ranks] == wanted

    ctrl_c = fault(point="input", count=1, signal=int(signal.SIGINT))  # as it reads x3.npy
    offload(*small, "--out", "out", status=128 + signal.SIGINT, env=ctrl_c)
    resumed = events(*small, "--out", "out", "--resume", kind="result")
    assert resumed[0]["resumed"]
    assert "resumed" not in resumed[-1]
    assert [event["values"] for event in resumed] == wanted

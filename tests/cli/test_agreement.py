"""compare passes healthy devices however ill-conditioned the job, and catches wrong ones."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from .command import events, offload, write_job

ONCE = ("--runs", 1, "--warmup", 0)
PAIR = ("--device", "cpu,fpga:emu")
ROWS, COLUMNS = 300, 700
pytestmark = pytest.mark.slow

# x is normal, and so is y; `even` has rows that cancel exactly; z holds phasors.
ILL_CONDITIONED = {
    "squared_mean": "mean(even + x * 1e-4) ** 2",
    "quotient": "std(even) / mean(even)",
    "difference": "mean((x + 99) ** 2, axis=1) - mean(x + 99, axis=1) ** 2",
    "root_of_noise": "sqrt(sum(even, axis=1))",
    "log_of_noise": "log(abs(sum(even, axis=1)))",
    "signs": "sum(sum(even, axis=1) > 0)",
    "choice": "where(sum(even, axis=1) > 0, 5.0, -3.0)",
    "whole": "int64(sum(even, axis=1) + 1)",
    "best_row": "argmax(sum(even, axis=1))",
    "from_best_row": "argmin(sum(even, axis=1)) % 100",
    "phase": "angle(sum(even * (1 + 3j), axis=1))",
    "bins": "histogram(sum(even, axis=1), bins=4, range=(-1, 1))[0]",
    "weights": "histogram(even * 0, bins=1, range=(-1, 1), weights=even)[0]",
    "centred": "x + 1000 - mean(x + 1000, axis=1, keepdims=True)",
    "spread_of_noise": "nanstd(nanmean(even, axis=1))",
    "least_noise": "max(abs(sum(even, axis=1)))",
    "norm_of_noise": "linalg.norm(sum(even, axis=1))",
    "functions": "exp(x * 1e-3 + log(abs(y))) - abs(y)",
    "threshold": "sum(exp(log(abs(x))) > abs(x))",
    "remainder": "x % sum(even, axis=1, keepdims=True)",
    "wave": "sin(exp(abs(x) + 10))",
    "matmul": "even @ ones((700, 9), float32) @ exp(y[:9])",
    "spectrum_of_noise": "rfft(sum(even, axis=1))",
    "mean_frequency": "fft(x + 1000 - mean(x + 1000, axis=1, keepdims=True))",
    "beside_a_tone": "fft2(exp(0.5j * pi * float32(indices(x.shape).sum(axis=0) % 4)))[:, :170]",
    "uneven_bins": "histogram(sum(even, axis=1), [-1, 0, 0.5, 2])[0]",
    "steps_of_noise": "heaviside(nan_to_num(sum(even, axis=1)), 0.5)",
    "signs_of_noise": "sign(sum(even, axis=1))",
    "cancelled_logarithm": "logaddexp(log(erfc(abs(x))), log(erf(abs(x))))",
    "selected_noise": "std(y[sum(even, axis=1) > 0], axis=0) + max(x[sum(even, axis=1) > 0], 0)",
    "pieces": "pad(roll(sum(even, axis=1), 7), 2)[::-1]",
    "running_noise": "cumsum(even + x * 1e-7, axis=1)[:, -1]",
    "peaks_of_noise": "maximum.accumulate(sum(even, axis=1))",
    "median_of_noise": "quantile(sort(sum(even, axis=1).reshape(-1, 5)), [0.3, 0.5], axis=0)",
    "back_in_range": "cumprod(where(arange(700) < 300, 0.5, 1.7) * exp(x / 99), axis=1)",
    "some_best_rows": "argmax(sum(even.reshape(10, 30, -1), axis=2), axis=1)[1::2]",
}
# An error of a thousandth in x shows in each.
SENSITIVE = [
    "(mean(abs(x)) - 0.79) ** 2",
    "prod(1 + x * 1e-1, axis=1)",
    "std(x) / mean(x + 1)",
    "sum(x > mean(x) + 1)",
    "sum(maximum(x * 2 - 1, 0) > 0)",
    "sum(sqrt(abs(x - mean(x))))",
    "min(exp(x))",
    "var(exp(x), axis=0)",
    "histogram(x * 2, bins=8, range=(-4, 4))[0]",
    "sum(int64(x * 100))",
    "sum(x > 1)",
    "mean(x[x > mean(x)])",
    "x @ x.T",
    "logaddexp(erf(x), nan_to_num(y))",
    "ifft2(fft2(ifft2(fft2(x))) * z)",
    "abs(rfft(x.ravel()))",
    "cumsum(x, axis=1)",
    "cumprod(1 + x * 1e-1, axis=1)",
    "minimum.accumulate(exp(x))",
    "median(exp(x * 3), axis=1)",
    "vstack([zeros(700, float32), exp(x[1:])])",
    "argmax(where(x < 1, x, 0))",
    "argmax(where(x < 1, x * 3, 0), axis=1)",
]


@pytest.fixture(autouse=True)
def inputs():
    random = np.random.default_rng(1)
    x, y = random.normal(size=(2, ROWS, COLUMNS)).astype("f")
    half = x[:, : COLUMNS // 2]
    np.save("x.npy", x)
    np.save("y.npy", y)
    np.save("even.npy", random.permuted(np.hstack([half, -half]), axis=1))
    np.save("z.npy", np.exp(1j * x).astype("F"))


def job_of(formula):
    files = "".join(f'{name} = "{name}.npy"; ' for name in ("x", "y", "even", "z"))
    return write_job(f'inputs = {{ {files} }}; formula = "r = {formula}"; save = ["r"];')


def second_row(job, *options, **settings):
    return events("compare", job, *ONCE, *options, kind="latency", **settings)[1]


@pytest.mark.parametrize("name", ILL_CONDITIONED)
def test_healthy_devices_agree_though_their_results_are_far_apart(name):
    job = job_of(ILL_CONDITIONED[name])
    results = []
    for device in ("cpu", "fpga:emu"):
        offload(job, "--device", device, "--out", device)
        results += map(np.load, Path(device).glob("*.npy"))
    first, second = results
    assert not np.allclose(second, first, 0, 1e-5 * np.nanmax(np.abs(first)), equal_nan=True)
    assert second_row(job, *PAIR)["agrees"]


@pytest.mark.parametrize("formula", ["prod(1 + abs(x) * 1e-5)", "prod(z)", "prod(exp(1j * x))"])
def test_healthy_devices_agree_on_long_products(formula):
    assert second_row(job_of(formula), *PAIR)["agrees"]


@pytest.mark.parametrize(
    "formula",
    [
        "sum(k * k)",
        "max(k >> 3, axis=0)",
        "prod(k | 1, axis=0)",
        "mean(k) + std(t)",
        "uint8(x * 9) + k",
        "~uint64(t) * 3",
    ],
)
def test_healthy_devices_agree_on_integers(formula):
    k = np.random.default_rng(1).integers(0, 2**16, (3, COLUMNS), np.uint16)
    np.save("k.npy", k)
    np.save("t.npy", k + np.int64(2**60))
    np.save("x.npy", np.load("x.npy")[0])
    files = "".join(f'{name} = "{name}.npy"; ' for name in "ktx")
    assert second_row(write_job(f'inputs = {{ {files} }}; formula = "{formula}";'), *PAIR)["agrees"]


@pytest.mark.parametrize(
    "formula",
    [
        "2**60 + int64(sin(x) * 1e9)",
        "(2**60 + int64(sin(x) * 1e9)) % 1000",
        "uint8(sin(x) * 1e9)",
        "uint8(int64(sin(x) * 1e9))",
    ],
)
def test_healthy_devices_agree_on_integers_made_from_rounded_values(formula):
    assert second_row(job_of(formula), *PAIR)["agrees"]


@pytest.mark.parametrize("formula", SENSITIVE)
def test_a_device_that_is_off_by_a_thousandth_is_caught(preload, formula):
    job = job_of(formula)
    assert second_row(job, *PAIR)["agrees"]
    assert not second_row(job, *PAIR, env=preload("wrong_device"), status=3)["agrees"]


def test_no_tolerance_excuses_a_wrong_integer(preload):
    arguments = ("compare", job_of("sum(x > 1)"), *ONCE, *PAIR, "--tolerance", 1)
    error = events(*arguments, env=preload("wrong_device"), status=3)[-1]
    assert "integers differ" in error["message"]


@pytest.mark.parametrize("formula", ["-x", "x == x", "where(x > 9, x, nan)"])
def test_a_device_that_writes_nothing_is_caught(formula):
    """The cpu's kernels, which write straight into the results, are made to return at once."""
    Path("cc").write_text(
        "#!/bin/sh\nfor word; do case $word in *.c) source=$word; esac; done\n"
        'sed -i "s/^BEGIN_TILE(/return; &/" "$source"; exec cc "$@"\n'
    )
    Path("cc").chmod(0o700)
    idle = os.environ | {"CC": "./cc", "OFFLOAD_CACHE_DIR": "cache"}
    Path("cache").mkdir(0o700)
    offload(job_of(formula), "--device", "fpga:emu", "--out", "out")
    shutil.copytree(Path(os.environ["OFFLOAD_CACHE_DIR"], "opencl-v1"), "cache/opencl-v1")
    assert not second_row("job.cfg", "--device", "fpga:emu,cpu", env=idle, status=3)["agrees"]


@pytest.mark.parametrize("cancelled_by", ["terms", "bias"])
def test_a_product_that_cancels(preload, cancelled_by):
    a, b = np.load("x.npy"), np.load("even.npy")[:40].T
    if cancelled_by == "terms":
        a, bias = np.ones_like(a), ""
    else:
        np.save("c.npy", -(a @ b))
        bias = 'bias = "c.npy";'
    np.save("a.npy", a + np.float32(1e-3) * np.load("y.npy") if not bias else a)
    np.save("b.npy", b)
    Path("job.cfg").write_text(f'gemm = {{ a = "a.npy"; b = "b.npy"; {bias} }};')
    assert 0 < second_row("job.cfg", *PAIR)["max_error"] < 1e-6
    if bias:
        assert not second_row("job.cfg", *PAIR, env=preload("wrong_device"), status=3)["agrees"]


def test_a_network_whose_loss_is_nearly_zero():
    x = np.load("x.npy")
    weights = np.load("y.npy")[:1]
    save_file({"0.weight": weights, "0.bias": np.zeros(1, "f")}, "model.safetensors")
    np.save("targets.npy", x @ weights.T + np.float32(1e-3))
    Path("job.cfg").write_text(
        'mlp = { weights = "model.safetensors"; loss = "mse"; batch = 16; '
        'train = { x = "x.npy"; y = "targets.npy"; }; '
        'optimizer = { name = "sgd"; rate = 1e-6; }; };'
    )
    assert 0 < second_row("job.cfg", *PAIR)["max_error"] < 1e-5

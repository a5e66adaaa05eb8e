"""Whole matrix products on each kind of device: the gemm job in panels, and offload_gemm."""

import numpy as np
import pytest

from liboffload import GPU, STATUS_INVALID, Device, Gemm, OffloadError

from .backends import UNWRITTEN, between_guards, is_emulated, run_command
from .philox import Stream

on_each_device = pytest.mark.parametrize("device", ["cpu", GPU, "fpga:emu"])


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_product(actual, a, b, bias=0):
    a, b = a.astype(float), b.astype(float)
    assert actual.shape == (len(a), b.shape[1])
    assert (abs(actual - (a @ b + bias)) <= 1e-6 * (abs(a) @ abs(b) + abs(bias))).all()


def run_job(folder, device, settings, *options):
    (folder / "job.cfg").write_text(f'gemm = {{ {settings} }}; output = "out";')
    process = run_command("run", folder / "job.cfg", "--device", device, "--runs", 1, *options)
    assert process.returncode == 0, process.stderr
    _, event, *_, done = process.events
    assert event["device"]["emulated"] == is_emulated(device)
    return np.load(folder / "out" / "product.npy"), event | done


@on_each_device
@pytest.mark.parametrize(
    ("m", "n", "k", "bias"),
    [
        (301, 411, 70, (301, 411)),
        (70, 45, 5003, (45,)),
        (9001, 3, 37, (9001, 1)),
        (200, 10, 3001, (10,)),
    ],
    ids=["wide", "deep", "tall", "narrow"],
)
def test_panels_change_no_bit(tmp_path, device, m, n, k, bias):
    a, b, bias = normal(m, k), normal(k, n), normal(*bias)
    np.save(tmp_path / "a.npy", a.astype(">f8"))
    np.save(tmp_path / "b.npy", b)
    np.save(tmp_path / "c.npy", np.asfortranarray(bias))
    settings = 'a = "a.npy"; b = "b.npy"; bias = "c.npy";'
    whole, event = run_job(tmp_path, device, settings)
    assert not event["streamed"]
    assert_product(whole, a, b, bias)
    budgets = [("--memory", "400KiB"), ("--memory", "100KiB", "--device-memory", "64MiB")]
    for options in budgets[: 1 if device == "cpu" else 2]:
        cut, event = run_job(tmp_path, device, settings, *options)
        assert event["streamed"]
        np.testing.assert_array_equal(cut, whole)


@on_each_device
def test_random_operands_are_generated_inputs(tmp_path, device):
    settings = 'm = 150; n = 170; k = 190; seed = 5; transpose_a = true; precision = "fp16";'
    a, b = (
        Stream(5, name, 1, 1).uniform(shape, np.float32, -1, 1).astype(np.float16)
        for name, shape in (("a", (190, 150)), ("b", (190, 170)))
    )
    assert_product(run_job(tmp_path, device, settings, "--memory", "128KiB")[0], a.T, b)


def test_resident_memory_keeps_to_the_budget(tmp_path):
    _, event = run_job(
        tmp_path, "cpu", "m = 64; n = 64; k = 3e5;", "--memory", "8MiB", "--threads", 2
    )
    assert event["peak_memory_bytes"] < 24 << 20  # the operands have 146 MiB


def test_an_operand_that_fits_crosses_once(tmp_path):
    _, event = run_job(tmp_path, GPU, "m = 8192; n = 32; k = 64;", "--memory", "1MiB")
    assert 8192 * 64 * 4 < event["bytes_to_device"] < 1.05 * 8192 * 64 * 4
    assert event["bytes_from_device"] == 8192 * 32 * 4


@on_each_device
def test_a_prepared_product_on_rows_with_gaps(device):
    m, n, k = 37, 21, 53
    room, guards = between_guards(np.empty((m, n + 3), np.float32), UNWRITTEN)
    gaps = room[:, n:].copy()
    bias = normal(m, n + 1)[:, :n]
    strides = {"a_stride": 4 * (k + 2), "c_stride": 4 * (n + 3), "bias_stride": 4 * (n + 1)}
    with Device(device) as opened, Gemm(opened, m, n, k, bias="matrix", **strides) as gemm:
        a, b = normal(m, k + 2)[:, :k], normal(k, n)
        for _ in range(2):
            assert_product(gemm.run(a, b, room[:, :n], bias), a, b, bias)
            a += 1
            b *= -2
    np.testing.assert_array_equal(room[:, n:], gaps)
    assert all((side == UNWRITTEN).all() for side in guards)


@on_each_device
@pytest.mark.parametrize("narrowed", [False, True])
def test_a_constant_b_is_sent_once(device, narrowed):
    a, b, c = normal(16, 64), normal(64, 32), np.empty((16, 32), np.float32)
    given = [x.astype(np.float16) if narrowed else x for x in (a, b)]
    form = {"precision": "fp16", "narrowed": narrowed, "constant_b": True}
    with Device(device) as opened, Gemm(opened, 16, 32, 64, **form) as gemm:
        for sign in (1, -1):
            gemm.run(sign * given[0], given[1], c)
            assert_product(c, sign * a.astype(np.float16), b.astype(np.float16))
        assert gemm.counters.bytes_to_device == (0 if device == "cpu" else 2 * a.size)


@on_each_device
def test_an_empty_sum_leaves_the_bias(device):
    bias, c = normal(5), np.full((3, 5), np.nan, np.float32)
    with Device(device) as opened, Gemm(opened, 3, 5, 0, bias="row", beta=2) as gemm:
        assert (gemm.run(None, None, c, bias) == 2 * bias).all()


@pytest.mark.parametrize(
    "wrong",
    [
        {"size": 0},
        {"size": 4096},
        {"a_stride": 4},
        {"c_stride": 9},
        {"precision": 3},
        {"block": "x"},
    ],
    ids=str,
)
def test_a_wrong_form_is_refused(wrong):
    with Device("cpu") as device, pytest.raises(OffloadError) as refusal:
        Gemm(device, 2, 2, 2, **wrong)
    assert refusal.value.status == STATUS_INVALID


def test_a_missing_array_is_refused():
    square = normal(2, 2)
    refused = pytest.raises(OffloadError, match="bias is NULL")
    with Device("cpu") as device, Gemm(device, 2, 2, 2, bias="row") as gemm, refused:
        gemm.run(square, square, square.copy())


def test_a_long_product_is_launched_in_pieces():
    """An emulated device gets at most 2^30 multiply-adds at a time."""
    m, n, k = 1501, 1499, 1000
    a, b, bias = normal(m, k), normal(k, n), normal(m, n)
    with Device(GPU) as device, Gemm(device, m, n, k, bias="matrix") as gemm:
        assert_product(gemm.run(a, b, np.full_like(bias, np.nan), bias), a, b, bias)

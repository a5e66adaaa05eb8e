"""Whole matrix products on each kind of device: the gemm job in panels, and offload_gemm."""

import math
import re
from contextlib import ExitStack

import numpy as np
import pytest

from liboffload import (
    GPU,
    STATUS_INVALID,
    WIDE_PRECISIONS,
    Device,
    Formula,
    Gemm,
    GemmForm,
    Kept,
    OffloadError,
)

from .backends import UNWRITTEN, assert_same_bits, between_guards, is_emulated, run_command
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
    settings = 'a = "a.npy"; b = "b.npy"; bias = "c.npy"; precision = "fp32";'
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


def wide_normal(dtype, *shape):
    parts = np.random.default_rng(shape).standard_normal((*shape, 2))
    return (parts.view(complex) if np.dtype(dtype).kind == "c" else parts)[..., 0].astype(dtype)


def assert_wide_product(actual, a, b, bias=0, alpha=1):
    """Against a product in extended precision."""
    wide = np.clongdouble if np.iscomplexobj(actual) else np.longdouble
    error = abs(actual - (alpha * (a.astype(wide) @ b.astype(wide)) + bias))
    assert (
        error <= 8 * np.finfo(actual.dtype).eps * (abs(alpha) * abs(a) @ abs(b) + abs(bias))
    ).all()


@on_each_device
@pytest.mark.parametrize(("precision", "dtype"), WIDE_PRECISIONS.items())
def test_wide_products_of_files_and_random_operands(tmp_path, device, precision, dtype):
    m, n, k = 1300, 37, 131
    a, bias = Stream(5, "a", 1, 1).uniform((m, k), dtype, -1, 1), wide_normal(dtype, n)
    b = wide_normal(dtype, k, n)
    np.save(tmp_path / "b.npy", np.asfortranarray(b, b.dtype.newbyteorder()))
    np.save(tmp_path / "c.npy", bias)
    settings = f'm = {m}; seed = 5; b = "b.npy"; bias = "c.npy"; alpha = 0.1;'
    whole, event = run_job(tmp_path, device, settings)
    assert (whole.dtype, event["precision"], event["streamed"]) == (dtype, precision, False)
    assert_wide_product(whole, a, b, bias, 0.1)
    cut, event = run_job(tmp_path, device, settings, "--memory", "1500KiB")
    assert event["streamed"]
    assert_same_bits("c", cut, whole)


@on_each_device
@pytest.mark.parametrize(("precision", "dtype"), WIDE_PRECISIONS.items())
def test_wide_products_on_the_callers_arrays_and_kept_ones(device, precision, dtype):
    m, n, k = 37, 21, 53
    a, b, bias = wide_normal(dtype, k, m + 2)[:, :m], normal(k, n), wide_normal(dtype, n)
    room = np.zeros((m, n + 3), dtype)
    alpha = 0.1 if precision == "fp64" else 0.1 - 3j
    form = {"precision": precision, "transpose_a": True, "bias": "row", "wide_alpha": alpha}
    form |= {"beta": 2, "a_stride": a.strides[0], "c_stride": room.strides[0]}
    with Device(device) as opened, Gemm(opened, m, n, k, **form) as gemm:
        c = gemm.run(a, b.astype(dtype), room[:, :n], bias)
        assert_wide_product(c, a.T, b, 2 * bias, alpha)
        assert not room[:, n:].any()
        with ExitStack() as stack:
            kept = [stack.enter_context(Kept(opened, x.copy())) for x in (a, b, 0 * c, bias)]
            run = gemm.bind(*kept)
            run()
            run()
            assert (gemm.counters.bytes_to_device, gemm.counters.bytes_from_device) == (0, 0)
            assert_same_bits("kept", kept[2].read(), c.copy())
        assert_same_bits("again", gemm.run(a, b.astype(dtype), room[:, :n], bias).copy(), c.copy())


@on_each_device
def test_activations_in_float64(device):
    z = np.r_[np.linspace(-37, 37, 741), 1e-300, 1e300, -800, np.nan][:, None]
    with np.errstate(over="ignore"):
        expected = {
            "relu": np.maximum(z, 0),
            "leaky_relu": np.where(z > 0, z, 0.3 * z),
            "tanh": np.tanh(z),
            "sigmoid": 1 / (1 + np.exp(-z)),
            "gelu": z * np.vectorize(math.erfc)(-z / math.sqrt(2)) / 2,
        }
    with Device(device) as opened:
        for name, wanted in expected.items():
            with Gemm(
                opened, len(z), 1, 1, precision="fp64", activation=name, negative_slope=0.3
            ) as gemm:
                found = gemm.run(z, np.ones((1, 1)), np.empty_like(z))
            tolerance = 2e-15 * (1 + np.fmin(abs(z), 40) ** 2 * (name == "gelu"))  # of z * z / 2
            assert np.isclose(found, wanted, tolerance, 0, equal_nan=True).all(), name


def test_a_device_without_float64_names_the_remedy(monkeypatch):
    monkeypatch.setenv("OFFLOAD_FPGA_FLOAT64", "0")
    with Device("fpga:emu") as device, pytest.raises(OffloadError, match="precision complex64"):
        Gemm(device, 2, 2, 2, precision="complex128")


@on_each_device
@pytest.mark.parametrize("constant_b", [False, True])
def test_the_least_budget_changes_no_bit(device, constant_b):
    """So few rows by a transposed B take another path on the cpu, unless B is constant."""
    a, b = normal(3, 5003), normal(150, 5003).astype(">f4")
    option = "memory" if device == "cpu" else "device-memory"

    def product(budget):
        c = np.empty((3, 150), "f4")
        with (
            Device(device, {option: budget}) as opened,
            Gemm(opened, 3, 150, 5003, transpose_b=True, constant_b=constant_b) as gemm,
        ):
            gemm.bind(a, b, c)()
        return c

    with pytest.raises(OffloadError, match=f"minimum .* --{option} ") as refusal:
        product("1KiB")
    least = int(re.findall(r"\d+", str(refusal.value))[-1])
    assert 1024 * least < b.nbytes / 4
    with pytest.raises(OffloadError, match="minimum"):
        product(f"{least - 1}KiB")
    assert_same_bits("c", product(f"{least}KiB"), product("64MiB"))


@on_each_device
@pytest.mark.parametrize("budget", ["64MiB", "200KiB"])
def test_a_batch_of_small_products_goes_out_in_groups(device, budget, monkeypatch):
    if device == "gpu:emu":  # a GPU's kernel takes a group's products in few launches
        monkeypatch.setenv("OFFLOAD_GPU_TUNING", "gpu")
    a, b = normal(1100, 2, 18, 9)[:, ::-1].swapaxes(2, 3), normal(2, 18, 7).astype(">f4")
    with (
        Device(device, {"memory": budget}) as opened,
        Formula(opened, "a @ b", {"a": a, "b": b.astype("f4")}) as formula,
    ):
        c = formula.outputs["result"]
        formula.run_kept([a, b], [c])
        assert (abs(c - a.astype(float) @ b) <= 1e-6 * (abs(a) @ abs(b))).all()
        if device == GPU and budget == "64MiB":
            assert formula.counters.launches < 2200 / 4


@on_each_device
def test_the_small_matrices_of_a_round_share_their_products(tmp_path, device):
    """A Fortran file among them lies in another way than the rest."""
    w, xs = normal(40, 24), [normal(30, 40) + matrix for matrix in range(7)]
    np.save(tmp_path / "w.npy", w)
    for matrix, x in enumerate(xs, start=1):
        np.save(tmp_path / f"x{matrix}.npy", np.asfortranarray(x) if matrix == 3 else x)
    (tmp_path / "job.cfg").write_text("""rounds = { matrices = 7; formula = "y = x @ w";
        inputs = { x = "x{matrix}.npy"; w = "w.npy"; }; results = ["y"]; };""")
    process = run_command("run", tmp_path / "job.cfg", "--device", device)
    found = [event["values"]["y"] for event in process.events if event["event"] == "result"]
    for y, x in zip(found, xs, strict=True):
        assert_product(np.array(y), x, w)


@pytest.mark.parametrize("device", [GPU, "fpga:emu"])
def test_slices_of_kept_arrays_and_stored_values_stay_on_the_device(device):
    x, y = normal(45, 50), np.empty((44, 44), "f4")
    with (
        Device(device) as opened,
        Kept(opened, x) as kept,
        Kept(opened, y) as out,
        Formula(opened, "(x[1:, 3:] @ x[:-1, :-3].T) * 2", {"x": x}) as formula,
    ):
        formula.run_kept([kept], [out])
        assert (formula.counters.bytes_to_device, formula.counters.bytes_from_device) == (0, 0)
        assert_product(out.read() / 2, x[1:, 3:], x[:-1, :-3].T)


@pytest.mark.parametrize("first_absent", ["wide_alpha", "negative_slope"])
def test_a_form_of_an_earlier_release_is_taken(first_absent):
    a, b = normal(3, 4), normal(4, 5)
    form = {"size": getattr(GemmForm, first_absent).offset, first_absent: 7}
    with Device("cpu") as device, Gemm(device, 3, 5, 4, **form) as gemm:
        assert_product(gemm.run(a, b, np.empty((3, 5), "f4")), a, b)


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
        {"precision": 6},
        {"wide_alpha": 2},
        {"precision": "complex64", "activation": "tanh"},
        {"precision": "fp64", "block": "4x4"},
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

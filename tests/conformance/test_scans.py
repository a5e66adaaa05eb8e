"""Scans, medians, quantiles and sort. The cpu has kernels of its own for them, and every other
device computes the same ordinary nodes, so the wide sweeps run on one of each."""

import numpy as np
import pytest

from liboffload import STATUS_INVALID, OffloadError

from .backends import Target, run_command
from .conftest import opened
from .reference import (
    assert_agree,
    assert_conforms,
    assert_types,
    epsilons,
    identical,
    normal,
    numpy_values,
    small_integers,
    ulps,
    within,
)

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


@pytest.fixture(scope="module", params=["cpu", "cpu-no-compiler"])
def either(request):
    yield from opened(request.param)


def integers(shape, dtype, seed=0):
    """From the type's whole range."""
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype, True)


def sprinkled(x, *values):
    """A copy with each value in a tenth of the places."""
    places = np.random.default_rng(5).integers(0, 10, x.shape)
    return np.select([places == i for i in range(len(values))], np.array(values, x.dtype), x)


def check_exactly(target, text, inputs):
    assert_agree(target.evaluate(text, inputs), numpy_values(text, inputs), identical, inputs)


def check_refusal(target, text, inputs, message):
    with pytest.raises(OffloadError, match=message) as refusal:
        target.evaluate(text, inputs)
    assert refusal.value.status == STATUS_INVALID


def test_scans_on_every_device(target):
    x = normal((3, 53), "float32")
    x[0, 20], x[1, 37], x[1, 45] = np.nan, np.inf, -np.inf
    inputs = {"x": x, "k": integers(x.shape, "int64") >> 8}
    text = """
        sums = cumsum(x, axis=1); products = (1 + x / 4).cumprod(1); skipped = nancumsum(x, -1)
        peaks = np.maximum.accumulate(x, axis=1); seen = logical_or.accumulate(x > 1, 1)
        totals = k.cumsum(axis=1); lows = minimum.accumulate(k, 1)
    """
    actual = target.evaluate(text, inputs)
    assert_types(actual, text, inputs)
    assert_agree(actual, numpy_values(text, inputs), epsilons(16))


def test_quantiles_on_every_device(target):
    x = normal((6, 300), "float32")
    x[2, ::3], x[:, 7] = np.nan, np.nan
    text = """
        down = median(x, axis=0); skipped = nanmedian(x, 0); ordered = sort(x, axis=0)
        across = nanpercentile(x, 30, axis=1, keepdims=True)
    """
    target.check(text, {"x": x}, epsilons(2))


@pytest.mark.parametrize("length", [1, 2, 31, 32, 33, 49, 256, 257, 600])
def test_scans_of_every_length_and_axis(either, length):
    """Whole numbers add up exactly in any order."""
    x = np.rint(normal((2, length, 9), "complex128") * 9)
    inputs = {"z": x, "x": x.real.copy(), "f": np.asfortranarray(x.imag, "float32")}
    text = """
        a = cumsum(x, 1); b = cumsum(f, axis=1); c = cumsum(z, 1); d = cumsum(x); e = cumsum(z, -1)
        g = maximum.accumulate(f, 1); h = add.accumulate(x[::-1, ::-1, 0], 1); i = f.cumsum(0)
    """
    either.check(text, inputs, identical)


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_scans_of_integers_are_exact(either, dtype):
    k = integers((40, 9), dtype) if dtype != "bool" else normal((40, 9), "float32") > -1
    k = k >> 6 if dtype == "int64" else k
    signs = np.sign(k.astype(np.int64)) * (np.arange(9) % 3 + 1) ** (np.arange(40)[:, None] % 2)
    inputs = {"k": k, "few": (np.abs(signs) if dtype[0] == "u" else signs).astype(dtype)}
    text = """
        a = cumsum(k, 0); b = cumsum(k, 1); c = cumprod(few, 0); d = multiply.accumulate(few, 1)
        e = maximum.accumulate(k); f = minimum.accumulate(k, 1); g = logical_and.accumulate(k)
    """
    actual = either.evaluate(text, inputs)
    assert_agree(actual, numpy_values(text, inputs), identical)
    assert actual["a"].dtype == actual["c"].dtype == ("uint64" if dtype == "uint64" else "int64")
    assert actual["e"].dtype == actual["f"].dtype == dtype


def test_only_an_overflow_of_a_result_is_an_error(either):
    k = np.zeros(100, np.int64)
    k[[3, 40, 41, 42]] = -(2**63), 2**62, 2**62, 2**62
    factors = np.full(100, 2**40)
    factors[1] = 0
    check_exactly(either, "a = cumsum(k); b = cumprod(f)", {"k": k, "f": factors})
    k[[60, 61]] = 2**62, -(2**62)
    check_refusal(either, "last = cumsum(k)[-1]", {"k": k}, "cumsum overflows int64")
    factors = np.where(np.arange(100) < 64, 2, 0)
    check_refusal(either, "last = cumprod(f)[-1]", {"f": factors}, "cumprod overflows int64")


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
def test_a_long_sum_does_not_drift(either, dtype, tolerance):
    x = np.full(1_000_003, 0.1, dtype)
    exact = np.arange(1, x.size + 1) * np.float64(x[0])
    assert within(either.evaluate("y = cumsum(x)", {"x": x})["y"], exact, tolerance * exact).all()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_a_product_stays_in_range_wherever_numpys_does(either, dtype):
    limits = np.finfo(dtype)
    large = 2.0 ** (limits.maxexp // 8)
    x = np.ones((5, 700), dtype)
    x[0], x[0, 20] = 1, 0
    x[0, 21:] = large
    x[1] = 0.25
    x[2, 300:307], x[2, 320:334], x[2, 600:614] = 1 / large, large, 1 / large
    x[3, [40, 60, 61, 62]] = limits.max / 4, limits.tiny / 8, 1 / 8, large
    x[4] = 1 + normal(700, dtype) / 16
    actual = either.evaluate("y = cumprod(x, axis=1)", {"x": x})["y"]
    expected = np.cumprod(x.astype(np.promote_types(dtype, float)), axis=1)
    assert within(actual, expected, 100 * limits.eps * np.abs(expected) + limits.tiny).all()


def test_the_arguments_of_scans(either):
    x = sprinkled(normal((4, 5), "float32"), np.nan, -0.0)
    inputs = {"x": x, "k": integers((4, 5), "int8"), "z": normal(5, "complex64"), "none": x[:0]}
    text = """
        a = cumsum(k, dtype=float32); b = nancumprod(x, 1, float64); c = cumsum(x[0, 0])
        d = cumulative_sum(k, axis=1, include_initial=True); e = cumsum(k > 0, dtype=bool)
        f = cumulative_prod(z, include_initial=True); g = maximum.accumulate(z, axis=None)
        h = cumsum(none); i = cumprod(none, axis=1); j = cumsum(-abs(x * 0), axis=0)
    """
    either.check(text, inputs, ulps(4))


def test_constants_and_counts_stay_single_precision(float32_device):
    x = normal((70, 3), "float32")
    text = """
        a = x * cumsum([0.5, 1, 2]); b = x * cumprod([0.5, 1, 3]); c = x / (1 + cumsum(x > 0, 0))
        d = x * median(sum(x > 0, axis=0)); e = percentile(x, [10, 90], axis=0)
        f = x * quantile(1 * (x > 0), 0.3, 0); g = x * median(x > 0, axis=0)
    """
    actual = float32_device.evaluate(text, {"x": x})
    assert {value.dtype.name for value in actual.values()} == {"float32"}
    assert_agree(actual, numpy_values(text, {"x": x}), epsilons(2))
    check_exactly(float32_device, "m = median(k)", {"k": integers(9, "int16")})


def test_networks_and_selection_at_every_short_length(either):
    lengths = range(1, 67)
    x = sprinkled(np.rint(normal((66, 5), "float32") * 9), np.inf, -np.inf)
    for some in (lengths[:40], lengths[40:55], lengths[55:]):
        text = "\n".join(f"m{n} = median(x[:{n}], axis=0)" for n in some)
        either.check(text, {"x": x}, identical)


@pytest.mark.parametrize("length", [2, 7, 64])
def test_sort_puts_nan_last_and_keeps_both_zeros(either, length):
    x = sprinkled(normal((20, length), "float64"), -np.nan, np.inf, 0.0, -0.0)
    inputs = {"x": x, "k": integers(x.shape, "int16"), "u": integers(x.shape, "uint64")}
    text = "a = sort(x); b = sort(k); c = sort(u.T, axis=0); d = sort(x > 0); e = sort(x[0], None)"
    actual = either.evaluate(text, inputs)
    assert_conforms(actual, text, inputs, identical, precision=bool)
    assert np.signbit(actual["a"][actual["a"] == 0]).sum() == np.signbit(x[x == 0]).sum()


@pytest.mark.parametrize("dtype", ["bool", "float32", "float64", *INTEGERS])
def test_medians_of_every_type_are_exact(either, dtype):
    if dtype in INTEGERS:
        x = integers((4, 5, 70), dtype)
    else:
        x = sprinkled(normal((4, 5, 70), "float64"), 0, np.inf, -np.inf).astype(dtype)
    text = """
        a = median(x); b = median(x, 2); c = nanmedian(x, (0, 2), keepdims=True)
        d = median(x[..., 1:], axis=-1); e = median(x, axis=(1, 0))
    """
    actual = either.evaluate(text, {"x": x})
    assert_conforms(actual, text, {"x": x}, identical, precision=bool)


@pytest.mark.parametrize("length", [9, 101])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nan_is_kept_or_skipped(either, dtype, length):
    x = normal((5, length), dtype)
    x[0, 3], x[1], x[2, 1:], x[3, ::2] = -np.nan, np.nan, np.nan, np.nan
    text = """
        a = median(x, 1); b = nanmedian(x, 1); c = quantile(x, 0.3, 1); d = nanquantile(x, 0.3, 1)
        e = nanpercentile(x, 100, 1); f = percentile(x, 0, axis=1, method="linear")
    """
    either.check(text, {"x": x}, epsilons(2))


def test_quantiles_at_the_ends_of_the_range(either):
    """NumPy gives NaN or infinity for all but the last two."""
    large = np.finfo(np.float32).max
    inputs = {"x": np.float32([-np.inf, 1, 2, np.inf]), "y": np.float32([large, -large, large])}
    text = """
        a = quantile(x, [0, 0.1, 0.9, 1]); b = median(y[::2]); c = quantile(y, 0.25)
        d = median(x[::3]); e = median(x[:0])
    """
    expected = {"a": [-np.inf, -np.inf, np.inf, np.inf], "b": large, "c": 0, "d": np.nan}
    assert_agree(either.evaluate(text, inputs), expected | {"e": np.nan}, identical)


def hard_lines(length):
    steps = np.arange(length)
    yield normal(length, "float64")
    yield steps[::-1] + 0.0
    yield np.full(length, 2.5)
    yield np.where(steps % 2, -1e300, 1e-300)
    yield np.ldexp(1.0, steps % 2000 - 1000)
    yield np.where(steps < 2, 1e300 * (1 - 2 * steps), 1 + steps * 2.0**-52)
    yield sprinkled(np.rint(normal(length, "float64")), np.nan, -0.0, np.inf)


@pytest.mark.parametrize("length", [70_000, 70_001])
def test_selection_in_long_lines_of_any_data(either, length):
    for x in hard_lines(length):
        either.check("a = nanmedian(x); b = quantile(x, 0.123)", {"x": x}, epsilons(1))
    for dtype in ("int16", "int64"):
        check_exactly(either, "m = median(k)", {"k": integers(length, dtype)})


@pytest.mark.parametrize("shape", [(1_500_001,), (100_003, 13), (40, 40_001)], ids=str)
def test_lines_and_files_larger_than_the_budget(either, shape, tmp_path):
    x = normal(shape, "float32")
    np.save(tmp_path / "x.npy", x.astype(">f4"))
    text = "sums = cumsum(x, 0); middle = median(x, 0); last = median(cumsum(x, -1), -1)"
    unlimited = either.evaluate(text, {"x": x})
    expected = {"sums": np.cumsum(x, 0, float), "middle": np.median(x, 0)}
    assert_agree(unlimited, expected, {"sums": epsilons(16), "middle": identical})
    memory = "2MiB" if either.backend.label == "cpu" else "12MiB"
    with either.backend.open({"memory": memory, "threads": "1"}) as device:
        limited = Target(either.backend, device).evaluate(text, {"x": x})
    assert all(limited[name].tobytes() == unlimited[name].tobytes() for name in unlimited)

    (tmp_path / "job.cfg").write_text(
        f'rounds = {{ count = 1; inputs = {{ x = "x.npy"; }}; formula = "{text}"; '
        'save = ["sums", "middle"]; };'
    )
    options = ("--memory", memory, "--threads", 3, "--out", tmp_path / "out")
    process = run_command(
        "run",
        tmp_path / "job.cfg",
        "--device=cpu",
        *options,
        environment=either.backend.environment,
    )
    assert process.returncode == 0, process.stderr
    for name in expected:
        (saved,) = (tmp_path / "out").glob(f"{name}*.npy")
        assert np.load(saved).tobytes() == unlimited[name].tobytes()


@pytest.mark.parametrize(("shape", "memory"), [((16, 4097), "64MiB"), ((2, 12289), "1MiB")])
def test_rows_of_a_file_that_end_one_element_into_a_part(shape, memory, tmp_path):
    z = np.rint(normal(shape, "complex128") * 9)
    np.save(tmp_path / "z.npy", z)
    options = ("--device=cpu", "--threads=1", "--memory", memory, "-o", tmp_path / "y.npy")
    process = run_command("eval", "cumsum(z, axis=1)", f"z={tmp_path}/z.npy", *options)
    assert process.returncode == 0, process.stderr
    assert np.array_equal(np.load(tmp_path / "y.npy"), np.cumsum(z, axis=1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cumsum(x, axis=2)", "axis 2 is out of bounds"),
        ("cumulative_sum(x)", "needs an `axis`"),
        ("maximum.accumulate(x[0, 0])", "not a single number"),
        ("median(x * 1j)", "median takes real values"),
        ("percentile(x, 101)", "from 0 to 100"),
        ("quantile(x, [0.5, nan])", "from 0 to 1"),
        ("percentile(x, arange(3))", "give a list"),
        ("quantile(x, x[0, 0])", "known before the formula runs"),
        ("quantile(x, 0.5, method='nearest')", 'must be "linear"'),
        (f"percentile(x, {list(range(17))})", "from 1 to 16 values"),
        ("sort(x)", "not supported along an axis of over 64"),
        ("x.sort(0)", r"write x = sort\(x\)"),
    ],
)
def test_refusals(host, text, message):
    check_refusal(host, f"y = {text}", {"x": normal((3, 65), "float32")}, message)


def test_medians_of_medians_fit_a_pass(host):
    x = small_integers((16, 64, 300), "uint16")
    actual = host.evaluate("y = median(median(x, 0), 0)", {"x": x})["y"]
    np.testing.assert_array_equal(actual, np.median(np.median(x, 0), 0))

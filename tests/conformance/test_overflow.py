"""Sums and products of floats whose results fit, though what lies on the way may not."""

import math

import numpy as np
import pytest

from .reference import (
    COMPLEX_TYPES,
    REAL_TYPES,
    assert_agree,
    epsilons,
    identical,
    normal,
    numpy_values,
    ulps,
    widened,
    within,
)


def in_long_double(text, inputs):
    return numpy_values(text, widened(inputs, np.longdouble))


def run(target, text, inputs):
    """None if the device rightly refuses."""
    return None if target.refuses_float64(text, inputs) else target.evaluate(text, inputs)


def huge(dtype):
    """A power of two, so that its sums are exact."""
    return 2.0 ** (np.finfo(dtype).maxexp - 4)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_sums_that_cancel(target, dtype):
    text = "s = sum(x); m = mean(abs(x)); rows = sum(x, axis=1); columns = nansum(x, axis=0)"
    for shape in [(64, 64), (100, 1000)]:
        signs = np.where(np.arange(shape[0]) < shape[0] / 2, 1, -1)[:, None]
        x = (signs * np.resize([1, -1], shape[1]) * huge(dtype)).astype(dtype)
        expected = {"s": 0, "m": huge(dtype), "rows": [0] * shape[0], "columns": [0] * shape[1]}
        if actual := run(target, text, {"x": x}):
            assert_agree(actual, expected, identical)


def test_a_long_alternating_sum(target):
    x = np.float32([1e36, -1e36] * 50_000)
    assert abs(target.evaluate("s = sum(x)", {"x": x})["s"]) <= 1e-5 * 1e36


@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_spreads_and_norms_of_large_values(target, dtype):
    text = """
        s = std(x); norm = linalg.norm(x, axis=0); v = var(x / root / 4, axis=1)
        unit = x / linalg.norm(x, axis=1, keepdims=True); share = x / mean(abs(x), axis=1)[:, None]
    """
    inputs = {"x": normal((70, 300), dtype) * (huge(dtype) / 8), "root": math.sqrt(huge(dtype))}
    if actual := run(target, text, inputs):
        assert_agree(actual, in_long_double(text, inputs), epsilons(32))


def test_an_overflow_leaves_other_results_alone(target):
    x = normal((600, 5), "float32") * np.float32(1e-30)
    plain = target.evaluate("s = sum(x, axis=0)", {"x": x})["s"]
    x[:, 0], x[:, 1], x[0, 2] = np.repeat([2.0**127, -(2.0**127)], 300), 3e38, np.nan
    actual = target.evaluate("s = sum(x, axis=0)", {"x": x})
    assert_agree(actual, {"s": [0, np.inf, np.nan, *plain[3:]]}, identical)


def test_weights_that_cancel(target):
    inputs = {
        "x": np.zeros(2000, np.float32),
        "w": np.float32([2.0**127, -(2.0**127)]).repeat(1000),
    }
    actual = target.evaluate("h = histogram(x, bins=2, range=(0, 1), weights=w)[0]", inputs)
    assert_agree(actual, {"h": [0, 0]}, identical)


def test_a_result_in_fortran_order_stays_so(target):
    x = np.asfortranarray(np.float32(np.arange(1, 1201).reshape(40, 30)) * 2**110)
    text = "y = x / mean(x)"
    assert_agree(target.evaluate(text, {"x": x}), in_long_double(text, {"x": x}), epsilons(4))


@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_products_carry_their_exponent(target, dtype):
    limits = np.finfo(dtype)
    cases = [
        (np.arange(1000), 0),
        ([2, 0.5] * 500, 1),
        ([limits.max] * 3 + [0], 0),
        ([huge(dtype)] * 40 + [-1 / huge(dtype)] * 41, -1 / huge(dtype)),
        ([1 / huge(dtype)] * 4000 + [huge(dtype)] * 4000 + [-3], -3),
        ([*range(1, 11), *[1] * 5000], math.factorial(10)),
        ([3] * 15 + [1] * 5000, 3**15),
        ([1e10] * 5000, np.inf),
        ([-1e-10] * 5001, -0.0),
        ([np.inf, 0.0] + [1] * 5000, np.nan),
        ([-np.inf, 1e-30, 1e-30], -np.inf),
        ([], 1),
    ]
    if not target.flushes:
        cases.append(([limits.smallest_subnormal, huge(dtype)], 2.0 ** (-limits.nmant - 2)))
    for factors, product in cases:
        if actual := run(target, "p = prod(x)", {"x": np.array(factors, dtype)}):
            assert_agree(actual, {"p": product}, ulps(0))


@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_long_real_products(target, dtype):
    text = "p = prod(x); rows = prod(x, axis=1); columns = prod(x, axis=0)"
    last_places = 4 if dtype == "float32" else 400  # about the root of the count
    logs = normal((3, 40_000), "float64")
    inputs = {"x": np.exp(logs - logs.mean(axis=1, keepdims=True)).astype(dtype)}
    if actual := run(target, text, inputs):
        assert_agree(actual, in_long_double(text, inputs), ulps(last_places))
    text = "p = prod(x)"  # alone, it has flat tiles
    if actual := run(target, text, inputs):
        assert_agree(actual, in_long_double(text, inputs), ulps(last_places))


@pytest.mark.parametrize("dtype", COMPLEX_TYPES)
def test_a_million_phasors(target, dtype):
    """With one angle throughout, every rounding leans the same way."""
    angles = np.random.default_rng(0).uniform(-np.pi, np.pi, 10**6)
    for z, last_places in ((np.exp(1j * angles), 8), (np.full(10**5, np.exp(1j)), 100)):
        inputs = {"z": z.astype(dtype)}
        if actual := run(target, "p = prod(z)", inputs):
            assert within(
                actual["p"],
                np.prod(widened(inputs, np.longdouble)["z"]),
                last_places * np.finfo(dtype).eps,
            )


@pytest.mark.parametrize("dtype", COMPLEX_TYPES)
def test_complex_products_of_small_integers_are_exact(target, dtype):
    parts = np.random.default_rng(0).integers(-3, 4, (2, 3, 500))
    z = (parts[0] + 1j * parts[1]).astype(dtype)
    if actual := run(target, "p = prod(z, axis=0)", {"z": z}):
        assert_agree(actual, {"p": z.prod(axis=0)}, identical)
    far = np.array([huge(dtype) * (1 + 1j)] * 8 + [1 / huge(dtype)] * 8, dtype)
    if actual := run(target, "p = prod(z)", {"z": far}):
        assert_agree(actual, {"p": 16 + 0j}, identical)

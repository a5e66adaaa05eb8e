"""NumPy 2's type rules, and the places where formulas leave them on purpose."""

import itertools

import numpy as np

from .reference import (
    FLOAT_TYPES,
    assert_agree,
    epsilons,
    identical,
    normal,
    numpy_values,
    small_integers,
    widened,
)


def test_promotion_follows_numpy(target):
    dtypes = [dtype for dtype in ["bool", *FLOAT_TYPES] if target.supports(dtype)]
    inputs = {f"x_{dtype}": small_integers(37, dtype, seed) for seed, dtype in enumerate(dtypes)}
    inputs["x_bool"] = normal(37, "float32") > 0
    arrays = list(inputs)
    lines = [f"{a}_by_{b} = {a} * {b}" for a, b in itertools.combinations(arrays, 2)]
    inputs |= {"count": 3, "gain": 0.5, "turn": 2j, "flag": True}
    for x in arrays[1:]:
        lines += [f"{x}_{name} = {x} * {name}" for name in ("count", "gain", "turn", "flag")]
        lines += [f"{x}_literal = 2 * {x} + 0.25", f"{x}_imaginary = {x} + 1j"]
        lines += [f"{x}_real = {x}.real", f"{x}_imag = imag({x})", f"{x}_sum = sum({x})"]
        lines += [f"{x}_where = where(x_bool, {x}, x_float32)", f"{x}_equal = {x} == x_float32"]
    target.check("\n".join(lines), inputs, identical)


def test_conversions(target):
    text = "single = float32(x); pair = complex64(x); same = complex64(z)"
    inputs = {"x": normal(37, "float32"), "z": normal(37, "complex64")}
    if target.supports("float64"):
        text += """; double = float64(x); wide_pair = complex128(z); from_real = complex128(x)
narrowed = float32(d); narrowed_pair = complex64(dz); there_and_back = float64(float32(d))"""
        inputs |= {"d": normal(37, "float64"), "dz": normal(37, "complex128")}
    target.check(text, inputs, identical)


def test_constants_and_counts_never_widen_an_array(target):
    text = """
        by_root = x / sqrt(2)
        by_count = x / sum(x > 0)
        by_size = x / x.size
        masked = where(x > 0, 1.0, 0.0) * x
        by_constant = x * exp(gain) * pi
    """
    inputs = {"x": normal(1009, "float32"), "gain": 0.3}
    actual = target.evaluate(text, inputs)
    assert {value.dtype.name for value in actual.values()} == {"float32"}
    assert_agree(actual, numpy_values(text, widened(inputs)), epsilons(4), inputs)


def test_float16_is_computed_as_float32(target):
    """Doubling its extremes would overflow in NumPy."""
    inputs = {"x": np.array([-65504, 0, 1, 100, 65504] * 7, np.float16)}
    actual = target.evaluate("y = x + x", inputs)
    assert actual["y"].dtype == np.float32
    assert_agree(actual, numpy_values("y = x + x", widened(inputs)), identical, inputs)


def test_counts_are_exact_beyond_float32(target):
    count = 2**24 + 1
    actual = target.evaluate("n = sum(x > 0)", {"x": np.ones(count, np.uint8)})
    assert (actual["n"].dtype, actual["n"]) == (np.int64, count)

"""Real operators and functions, over ordinary, extreme and special values."""

import numpy as np
import pytest

from .arguments import REAL_FUNCTIONS, calls, pairs, samples, special_values
from .elementwise import assert_elementwise, check_elementwise
from .reference import (
    REAL_TYPES,
    assert_agree,
    epsilons,
    identical,
    normal,
    numpy_values,
    small_integers,
    ulps,
    within,
)

# Results that IEEE 754 defines to the bit.
EXACT = """
    add = x + y; subtract = x - y; multiply = x * y; divide = x / y; negate = -x
    root = sqrt(x); squared = square(x); inverse = reciprocal(x); magnitude = abs(x)
    down = floor(x); up = ceil(x); inward = trunc(x); nearest = rint(x); whole = round(x)
    same = real(x); nothing = imag(x); mirrored = conj(x)
    cancelled = x - x; unit = x / x; zeroed = x * 0; kept = x + 0
    leftover = fmod(x, y); wrapped = x % y; signed = copysign(x, y)
    lt = x < y; le = x <= y; gt = x > y; ge = x >= y; eq = x == y; ne = x != y
    both = lt & (x > 0); either = lt | (x > 0); one = lt ^ (x > 0); neither = ~either
    chosen = where(lt, x, y); chosen_or_constant = where(ne, 2.5, y)
    not_a_number = isnan(x); infinite = isinf(x); finite = isfinite(x); minus = signbit(x)
    top = isposinf(x); bottom = isneginf(x); stepped = heaviside(x, y); fixed = fix(x)
"""
# Exact too, but which zero NumPy returns depends on the processor.
EXACT_BUT_FOR_ZEROS = """
    least = minimum(x, y); greatest = maximum(x, y); clipped = clip(x, -1, 2.5); direction = sign(x)
"""
BINARY_FUNCTIONS = """
    raised = power(x, y); cubed = x ** 3; inverse_square = x ** -2
    length = hypot(x, y); bearing = arctan2(x, y); quotient = x // y; phase = angle(x)
"""


@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_exact_operations(target, dtype):
    inputs = pairs(dtype)
    if not target.refuses_float64(EXACT, inputs):
        actual = target.evaluate(EXACT + EXACT_BUT_FOR_ZEROS, inputs)
        rest = {name: actual.pop(name) for name in ("least", "greatest", "clipped", "direction")}
        # % starts from fmod, which is flushed like any other result.
        lost = f"abs(leftover) < finfo({dtype}).tiny"
        short = f"wrapped = where({lost}, copysign(0, y), wrapped)"
        assert_elementwise(target, actual, EXACT, inputs, ulps(0), np.float64, if_flushing=short)
        assert_elementwise(target, rest, EXACT_BUT_FOR_ZEROS, inputs, identical, np.float64)


@pytest.mark.parametrize("dtype", REAL_TYPES)
@pytest.mark.parametrize("family", REAL_FUNCTIONS)
def test_real_functions(target, family, dtype):
    inputs = {"x": np.concatenate([special_values(dtype), samples(dtype, 1)])}
    text = calls(REAL_FUNCTIONS[family].split(), "x")
    check_elementwise(target, text, inputs, ulps(target.backend.function_ulps))


@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_real_functions_of_two_arguments(target, dtype):
    compare = ulps(target.backend.function_ulps)
    check_elementwise(target, BINARY_FUNCTIONS, pairs(dtype), compare)


@pytest.mark.parametrize("dtype", REAL_TYPES)
def test_real_sums_of_exponentials_and_neighbours(target, dtype):
    text = "natural = logaddexp(x, y); binary = logaddexp2(x, y); after = nextafter(x, y)"
    inputs = pairs(dtype, 200)
    if target.refuses_float64(text, inputs):
        return
    actual = target.evaluate(text, inputs)
    assert_agree(actual, {"after": numpy_values(text, inputs)["after"]}, ulps(0), inputs)
    del actual["after"]
    near = ulps(target.backend.function_ulps)

    def compare(actual, expected):
        # As in NumPy, x - y is rounded, and the logarithm may cancel the larger argument.
        x, y = inputs.values()
        with np.errstate(all="ignore"):
            error = np.finfo(dtype).eps * (4 + np.abs(x - y)) * (expected - np.maximum(x, y))
        error = np.nan_to_num(error, posinf=0) + target.flushes * np.finfo(dtype).tiny
        return near(actual, expected) | within(actual, expected, error)

    assert_elementwise(target, actual, text, inputs, compare, np.longdouble)


def test_broadcasting(target):
    text = "mixed = m * row + column - single * gain; outer = column * row; lifted = m + v[:, None]"
    for rows, columns in [(2, 3), (67, 131), (1031, 17), (3, 8209)]:
        shapes = {
            "m": (rows, columns),
            "row": columns,
            "column": (rows, 1),
            "v": rows,
            "single": (),
        }
        inputs = {
            name: small_integers(shape, "float32", seed)
            for seed, (name, shape) in enumerate(shapes.items())
        }
        target.check(text, inputs | {"gain": 1.5}, identical)


def test_strided_inputs(target):
    text = "y = a * b + 1; total = sum(y); columns = sum(y, axis=0)"
    block = small_integers((140, 262), "float32")
    views = [block[:67, :131], block[:134:2, ::2], block[66::-1, 130::-1], block[:131, :67].T]
    for view in [*views, np.broadcast_to(block[0, :131], (67, 131))]:
        target.check(text, {"a": view, "b": small_integers((67, 131), "float32", 1)}, identical)


def test_constants_can_change(target):
    x = normal(101, "float32")
    for gain in (2.0, -0.125, 1e-3, 0.0, float("inf"), float("nan")):
        target.check("y = gain * x + 1", {"x": x, "gain": gain}, epsilons(2))

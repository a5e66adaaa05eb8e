"""The forms that the cpu gives only to large arrays: boxes of arrays in pieces, written-out short
axes, and rows along middle axes."""

import random

import numpy as np
import pytest

from liboffload import Device

from .backends import Target, backend_named
from .reference import normal, numpy_values, small_integers
from .test_differential import seeds_from

SHAPES = [(40_003,), (190, 211), (35, 37, 67), (3, 2, 90, 75)]


def evaluate(text, inputs, outputs, **options):
    with Device("cpu", options) as device:
        return Target(backend_named("cpu"), device).evaluate(text, inputs, outputs)


def assert_exact_under_any_budget(text, inputs, outputs):
    wide = {n: x.astype(np.int64) if x.dtype.kind in "iu" else x for n, x in inputs.items()}
    expected = numpy_values(text, wide)
    for options in ({}, {"memory": "6MiB", "threads": "1"}):
        for name, actual in evaluate(text, inputs, outputs, **options).items():
            np.testing.assert_array_equal(actual, expected[name], f"{name} of\n{text}")


def shifted(rng, name, rank):
    axis, width = rng.randrange(rank), rng.choice([1, 1, 2])

    def along(index):
        return "[" + ":, " * axis + index + "]"

    widths = [(width, 0) if i == axis else (0, 0) for i in range(rank)]
    mode = rng.choice(["constant", "edge", "wrap", "reflect"])
    return rng.choice(
        [
            name,
            f"roll({name}, {width}, {axis})",
            f"roll({name}, -{width}, {axis})",
            f"roll(roll({name}, 1, {axis}), -1, {rng.randrange(rank)})",
            f"flip(roll({name}, {rng.randrange(30)}, {axis}), {rng.randrange(rank)})",
            f"pad({name}, {widths}, '{mode}'){along(f':-{width}')}",
            f"concatenate([{name}{along('1:')}, -{name}{along(':1')}], {axis})",
            f"roll({name}, 3)",
        ]
    )


@pytest.mark.parametrize("seed", seeds_from(0, 6))
def test_random_stencils(seed):
    rng = random.Random(seed)
    shape, dtype = SHAPES[seed % len(SHAPES)], rng.choice(["float32", "float64", "int16"])
    inputs = {"a": small_integers(shape, dtype, seed), "b": small_integers(shape, dtype, seed + 1)}
    inputs["b"] = np.asarray(inputs["b"], order=rng.choice("CCCF"))
    names, lines = list(inputs), []
    for i in range(3):
        x, y, z = (shifted(rng, rng.choice(names[-2:]), len(shape)) for _ in range(3))
        lines.append(f"v{i} = " + rng.choice([f"{x} + {y} - {z}", f"where({x} > 0, {y}, 2 * {z})"]))
        names.append(f"v{i}")
    lines.append(f"top = max({rng.choice(names)} + v2, axis=-1)")
    outputs = rng.choice([["v2"], ["v2", "top"], ["v1", "v2"], ["v0", "top"]])
    assert_exact_under_any_budget("\n".join(lines), inputs, outputs)


def test_the_interior_of_a_block():
    inputs = {"u": small_integers((20, 300, 70), "float32"), "w": small_integers(68, "float32", 1)}
    text = """
y = u[2:, 1:-1, 1:-1] - u[:-2, 2:, :-2] * w + u[1:-1, :1, 2:]; top = max(y)
z = u[:, :1] * u[:1] + u[:, :, :1]"""
    assert_exact_under_any_budget(text, inputs, ["y", "top", "z"])


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_short_axes_of_pairs(dtype):
    inputs = {"p": small_integers((200, 3), dtype), "q": small_integers((170, 3), dtype, 1)}
    text = """
d = p[:, None] - q
r = sum(d * d, axis=2, keepdims=True)
pull = sum(d * r.real.clip(0, 3), axis=1)
nearest = argmin(max(abs(d.real), axis=-1), axis=0)
middle = mean(d[..., :2], axis=-1)
first = min((p.T[:, None] * q.T[:, :, None]).real, axis=0)"""
    assert_exact_under_any_budget(text, inputs, ["pull", "nearest", "middle", "first"])


def test_written_out_sums_do_not_overflow_on_the_way():
    p, q = normal((200, 3), "float32"), normal((170, 3), "float32", 1)
    p[7] = 3e38, 3e38, -3e38
    p[9] = 1e30
    text = "d = p[:, None] - q; total = sum(d, axis=2); size = linalg.norm(d[8:], axis=2)"
    expected = numpy_values(text, {"p": p.astype(float), "q": q.astype(float)})
    for name, actual in evaluate(text, {"p": p, "q": q}, ["total", "size"]).items():
        np.testing.assert_allclose(actual, expected[name], rtol=1e-5, atol=1e-5)


def test_half_powers_at_their_special_values():
    x = np.array([0, -0.0, np.inf, -np.inf, np.nan, -2, 1e-320, 1e-210, 1e208, 1e300, 3])
    text = "a = x ** 1.5; b = x ** -0.5; c = x ** -1.5"
    with np.errstate(all="ignore"):
        expected = {"a": np.power(x, 1.5), "b": np.power(x, -0.5), "c": np.power(x, -1.5)}
    for name, actual in evaluate(text, {"x": x}, list(expected)).items():
        np.testing.assert_allclose(actual, expected[name], rtol=1e-15, atol=1e-323)
        assert not np.signbit(actual[~np.isnan(actual)]).any()


@pytest.mark.parametrize("rows", [1, 19, 300])
def test_what_a_row_shares_has_the_bits_of_the_elementwise_function(rows):
    inputs = {"x": normal((rows, 37), "float64"), "z": normal((rows, 2), "complex64", 1)[:, :1]}
    inputs["k"] = small_integers((rows, 1), "uint8")
    formula = "x * sin({z}.real * 1e6) + where(exp({z}).imag > 0, x, sqrt({k}) / 3) * ({k} // 3)"
    whole = {f"all_{name}": np.repeat(inputs[name], 37, axis=1) for name in "zk"}
    shared = evaluate("y = " + formula.format(z="z", k="k"), inputs, ["y"])
    apart = evaluate("y = " + formula.format(z="all_z", k="all_k"), inputs | whole, ["y"])
    np.testing.assert_array_equal(shared["y"], apart["y"])

"""Kept arrays in every layout, on the engine, for which a new formula costs no compiling."""

from contextlib import ExitStack

import numpy as np
import pytest

from liboffload import Device, Formula, Kept

# Whether, once the arrays have their places, a run sends nothing.
FORMULAS = {
    "x + x": True,
    "sum(x, axis=0)": True,
    "max(x, axis=-1)": True,
    "x * row": True,
    "x - column": True,
    "x - sum(x * row, axis=0)": False,
    "max(sum(x, axis=0)) + max(sum(x, axis=1))": False,
    "x * number": True,
}
SHAPES = [(70, 128), (67, 77), (1000, 3), (5, 1, 33), (6, 7, 9), (3, 140_001)]


@pytest.fixture(scope="module", params=["1GiB", "6MiB"])
def engine(request):
    with Device("fpga:emu", {"device-memory": request.param}) as device:
        yield device, request.param == "1GiB"


def whole_numbers(shape, dtype):
    return np.random.default_rng(1).integers(-4, 5, shape).astype(dtype)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [*((shape, "f4") for shape in SHAPES), ((67, 48), "i1"), ((67, 77), "c8")],
    ids=str,
)
def test_formulas_share_kept_arrays(engine, shape, dtype):
    device, has_room = engine
    inputs = {
        "x": whole_numbers(shape[::-1], dtype).T,
        "row": whole_numbers(shape[-1], "f4")[::-1],
        "column": whole_numbers((*shape[:-1], 1), "f4"),
        "number": np.array(3, "f4"),
    }
    wide = {name: array.astype(np.result_type(array, "f8")) for name, array in inputs.items()}
    with ExitStack() as stack:
        kept = [stack.enter_context(Kept(device, array)) for array in inputs.values()]
        for text, stays in FORMULAS.items():
            if dtype == "c8" and "max" in text:
                continue
            expected = eval(text, {"sum": np.sum, "max": np.max}, wide)
            formula = stack.enter_context(Formula(device, text, inputs))
            like = np.full_like(formula.outputs["result"], 9)
            negate = stack.enter_context(Formula(device, "-y", {"y": like}))
            result, negated = (
                stack.enter_context(Kept(device, x)) for x in (like, negate.outputs["result"])
            )
            for _ in range(2):
                formula.run_kept(kept, [result])
            if has_room and stays:
                assert formula.counters.bytes_to_device == 0, text
            negate.run_kept([result], [negated])
            np.testing.assert_array_equal(result.read(), expected, text)
            np.testing.assert_array_equal(negated.read(), -expected, text)


def test_a_sum_of_a_kept_array_that_overflows_on_the_way(engine):
    device, _ = engine
    large = whole_numbers((67, 128), "f4") * np.float32(2**125)
    with (
        Kept(device, large) as x,
        Kept(device, large) as y,
        Formula(device, "x / max(mean(abs(x), axis=0))", {"x": large}) as formula,
    ):
        formula.run_kept([x], [y])
        wide = large.astype(float)
        np.testing.assert_allclose(y.read(), wide / np.abs(wide).mean(axis=0).max(), rtol=1e-6)


def test_arrays_outlive_a_larger_buffer_and_one_that_never_fits(engine):
    device, _ = engine
    small, large = whole_numbers((67, 77), "f4"), np.ones(9 << 20, "f4")
    with (
        Kept(device, small) as x,
        Kept(device, small) as y,
        Formula(device, "x + x", {"x": small}) as twice,
    ):
        twice.run_kept([x], [y])
        with Kept(device, large) as first, Kept(device, large) as second:
            np.testing.assert_array_equal(first.read(), second.read())
            twice.run_kept([y], [x])
        assert twice.counters.bytes_to_device == 0
        np.testing.assert_array_equal(x.read(), 4 * small)

"""Kept arrays in every layout, on the engine, for which a new formula costs no compiling."""

import itertools
from contextlib import ExitStack

import numpy as np
import pytest

from liboffload import GPU, Device, Formula, Kept

from .backends import assert_same_bits
from .reference import normal, numpy_values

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
    forms = {name: array.copy() for name, array in inputs.items()}  # as a kept array lies
    with ExitStack() as stack:
        kept = [stack.enter_context(Kept(device, array)) for array in inputs.values()]
        for text, stays in FORMULAS.items():
            if dtype == "c8" and "max" in text:
                continue
            expected = eval(text, {"sum": np.sum, "max": np.max}, wide)
            formula = stack.enter_context(Formula(device, text, forms))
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


def traffic(work):
    return work.counters.bytes_to_device, work.counters.bytes_from_device


VIEWS = [
    "y = x.T + 1",
    "y = x[1:, ::2] * x[:-1, ::-2]",
    "y = x[3] - x[:, 5:6]",
    "y = x.reshape(x.shape[::-1]) + x.T",
    "y = x.T.ravel() * 2",
    "y = x[:, None, :4] - x[None, :, 4:8]",
    "y = concatenate([x[1:], -x[:1]])",
    "y = x * x[0]\nz = x[::-1].ravel()",
]


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((67, 77), "f4"), ((70, 128), "f4"), ((300, 9), "f8"), ((20, 4099), "c8")],
    ids=str,
)
def test_views_of_a_kept_array_stay_on_the_device(engine, shape, dtype):
    """Each finds the array as the last has left it: flat, or in padded rows."""
    device, has_room = engine
    x = whole_numbers(shape, dtype)
    with ExitStack() as stack:
        given, kept = (stack.enter_context(Kept(device, array)) for array in (x, 0 * x))
        for text, writer in itertools.product(VIEWS, ["+x", "x + 0 * x[0]"]):
            with Formula(device, writer, {"x": x}) as write:
                write.run_kept([given], [kept])
            expected = numpy_values(text, {"x": x})
            formula = stack.enter_context(Formula(device, text, {"x": x}, list(expected)))
            outputs = [stack.enter_context(Kept(device, y)) for y in formula.outputs.values()]
            formula.run_kept([kept], outputs)
            if has_room:
                assert traffic(formula) == (0, 0), text
            for output, wanted in zip(outputs, expected.values(), strict=True):
                np.testing.assert_array_equal(output.read(), wanted, text)


@pytest.mark.parametrize("width", [64, 77])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_pieces_replace_a_kept_output_that_was_uploaded_flat(engine, width, axis):
    device, _ = engine
    x = whole_numbers((64, width), "f4")
    wanted = np.stack([x, -x], axis=axis)
    with (
        Formula(device, f"stack([x, -x], axis={axis})", {"x": x}) as formula,
        Kept(device, np.full_like(wanted, 9)) as y,
    ):
        formula.run_kept([x], [y])
        np.testing.assert_array_equal(y.read(), wanted)


@pytest.mark.parametrize("shape", [(67, 77), (6, 7, 9), (1000, 3)], ids=str)
def test_kept_outputs_of_a_formula_for_fortran_order(engine, shape):
    device, _ = engine
    x = whole_numbers(shape[::-1], "f4").T
    text = "y = x + 1\ns = sum(x, axis=0)\nc = concatenate([x, -x[..., 1:]], axis=-1)"
    with ExitStack() as stack:
        expected = numpy_values(text, {"x": x})
        formula = stack.enter_context(Formula(device, text, {"x": x}, list(expected)))
        outputs = [stack.enter_context(Kept(device, y)) for y in formula.outputs.values()]
        for argument in (x, stack.enter_context(Kept(device, x))):
            for output in outputs:
                output.write(np.zeros_like(output.like))
            formula.run_kept([argument], outputs)
            for output, wanted in zip(outputs, expected.values(), strict=True):
                np.testing.assert_array_equal(output.read(), wanted)


@pytest.mark.parametrize("name", [GPU, "fpga:emu"])
def test_stored_values_stay_on_the_device_with_the_same_bits(name):
    x = 2 + normal((130, 201), "float32")
    text = "\n".join(  # no strides describe a reshaped transpose, so each is stored
        [
            "a = x0.T.reshape(x0.shape)",
            "b = tanh(a / mean(a)).T.reshape(a.shape)",
            "y = b[1:, ::2] - b[:-1, ::-2]",
        ]
    )
    results, moved = [], []
    for budget in ("64MiB", "400KiB"):
        with (
            Device(name, {"device-memory": budget}) as device,
            Formula(device, text, {"x0": x}, ["y"]) as formula,
        ):
            formula.run()
            results.append(formula.outputs["y"].copy())
            moved.append(sum(traffic(formula)))
    assert moved[0] < 2 * x.nbytes < 5 * x.nbytes < moved[1]
    assert_same_bits("y", *results)
    np.testing.assert_allclose(results[0], numpy_values(text, {"x0": x})["y"], atol=1e-5)


def test_the_buffer_grows_for_stored_values_without_sending_them_to_the_host():
    """They take 72 MB at once, and the buffer starts at 64 MiB."""
    inputs = {"x": whole_numbers((3000, 33), "f4"), "w": whole_numbers((33, 3000), "f4")}
    with (
        Device("fpga:emu", {"device-memory": "256MiB", "memory": "8MiB"}) as device,
        Kept(device, inputs["x"]) as x,
        Kept(device, inputs["w"]) as w,
        Kept(device, np.array(0, "f4")) as result,
        Formula(device, "max(x @ w - (x + 1) @ w)", inputs) as formula,
    ):
        formula.run_kept([x, w], [result])
        assert result.read() == -inputs["w"].sum(axis=0).min()
        assert max(traffic(formula)) < 2**22

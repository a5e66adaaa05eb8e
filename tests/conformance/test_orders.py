"""Outputs that follow their inputs into Fortran order."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from liboffload import Device, Formula, Kept, OffloadError

# Whether the result follows x.
FORMULAS = {
    "2 * x + w": True,
    "x > row": True,
    "x * 1j - column": True,
    "x - max(x, axis=0)": True,
    "x * argmax(x)": True,
    "x - sum(w)": True,
    "c + x + 2 * d": False,
    "row + column": False,
    "sum(x, axis=0, keepdims=True)": False,
}


def whole_numbers(shape):
    x, w, c, d = np.random.default_rng(1).integers(-4, 5, (4, *shape)).astype(np.float32)
    sides = {"row": c[:1].copy(), "column": d[:, :1].copy()}
    return {"x": np.asfortranarray(x), "w": np.asfortranarray(w), "c": c, "d": d} | sides


@pytest.mark.parametrize(
    ("name", "options"), [("cpu", {}), ("fpga:emu", {}), ("fpga:emu", {"device-memory": "1MiB"})]
)
def test_results_follow_most_inputs(name, options):
    with Device(name, options) as device:
        for shape in [(67, 1500), (5003, 3), (1100, 300)]:
            arrays = whole_numbers(shape)
            for text, follows in FORMULAS.items():
                code = compile(text, "formula", "eval")
                inputs = {each: x for each, x in arrays.items() if each in code.co_names}
                with Formula(device, text, inputs, any_order=True) as formula:
                    result = formula.run()["result"]
                assert_array_equal(result, eval(code, vars(np) | inputs), text)
                assert result.flags.c_contiguous != follows, text


@pytest.mark.parametrize(
    "text",
    ["y = c + c; s = sum(x * w)", "y = row + column; s = sum(x)"],
)
def test_c_order_stays_where_it_is_natural(text):
    inputs = whole_numbers((70, 70))
    with Device("cpu") as device, Formula(device, text, inputs, ["y", "s"], True) as formula:
        assert formula.run()["y"].flags.c_contiguous
        assert formula.counters.passes == 1


def test_a_kept_output_is_refused():
    x = whole_numbers((70, 70))["x"]
    with (
        Device("cpu") as device,
        Formula(device, "x + x", {"x": x}, any_order=True) as formula,
        Kept(device, x) as source,
        Kept(device, x) as target,
        pytest.raises(OffloadError, match="Fortran order"),
    ):
        formula.run_kept([source], [target])


IN_ANY_RANK = """
y = 2 * x + w
rows = sum(x * w, axis=-1)
middle = max(x, axis=1)
centred = x - min(x, axis=(0, 1))
first = argmax(x)
with_nan = argmin(where(w == 4, nan, x))
"""


@pytest.mark.parametrize("name", ["cpu", "fpga:emu"])
@pytest.mark.parametrize("shape", [(70, 9, 33), (3, 4, 5, 2, 3, 2, 4, 3)])
def test_fortran_order_in_more_dimensions(name, shape):
    x, w = np.random.default_rng(2).integers(-4, 5, (2, *shape)).astype(np.float32)
    inputs = {"x": np.asfortranarray(x), "w": np.asfortranarray(w)}
    names = [line.split()[0] for line in IN_ANY_RANK.strip().splitlines()]
    expected = dict(inputs)
    exec(IN_ANY_RANK, dict(vars(np)), expected)
    with Device(name) as device, Formula(device, IN_ANY_RANK, inputs, names, True) as formula:
        results = formula.run()
    for each in names:
        assert_array_equal(results[each], expected[each], each)
        assert np.asarray(results[each]).flags.f_contiguous, each


def test_a_device_without_float64_puts_means_of_integers_in_order(monkeypatch):
    monkeypatch.setenv("OFFLOAD_FPGA_FLOAT64", "0")
    x = np.asfortranarray(np.arange(5 * 7 * 9, dtype=np.uint16).reshape(5, 7, 9))
    with Device("fpga:emu") as device, Formula(device, "mean(x, axis=1)", {"x": x}) as formula:
        assert_array_equal(formula.run()["result"], x.mean(axis=1))

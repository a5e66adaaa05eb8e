"""Small cases that array tools are known to get wrong, each with its right value."""

import numpy as np
import pytest
from numpy import nan

from liboffload import GPU, STATUS_INVALID, OffloadError

from .backends import results_of, run_command
from .reference import assert_agree, identical, ulps


def check(target, text, a, compare=identical, **expected):
    inputs = {"a": a if isinstance(a, np.ndarray) else np.array(a, np.float32)}
    if not target.refuses_float64(text, inputs):
        actual = target.evaluate(text, inputs)
        assert_agree(actual, expected, compare)


def test_column_sums_pass_two_to_the_24(target):
    check(target, "s = sum(a, axis=0)", np.ones((17_000_000, 2), np.float32), s=[17e6, 17e6])


def test_constant_columns_have_no_deviation(target):
    a = np.tile(np.array([100, -100], np.float32), (1_000_000, 1))
    check(target, "s = std(a, axis=0)", a, s=[0, 0])


def test_variance_of_close_large_values(target):
    check(target, "v = var(a)", 1e9 + np.array([4.0, 7, 13, 16]), v=22.5)


def test_first_nan_or_first_tie_is_the_maximum(target):
    text = "top = max(a); at = argmax(a)"
    check(target, text, [1, nan, 2, nan], top=nan, at=1)
    check(target, text, [2, 5, 5], top=5, at=1)


def test_reductions_of_nothing(target):
    check(target, "s = sum(a); p = prod(a); m = mean(a)", [], s=0, p=1, m=nan)
    with pytest.raises(OffloadError, match="max") as error:
        target.evaluate("top = max(a)", {"a": np.empty(0, np.float32)})
    assert error.value.status == STATUS_INVALID


def test_padding_does_not_count(target):
    check(target, "top = max(a); s = sum(1 / a)", [-2] * 17, top=-2, s=-8.5)


def test_negative_operands(target):
    text = "wrapped = a % 360; quotient = a // 4; root = a ** 0.5"
    check(target, text, [-135, -4], wrapped=[225, 356], quotient=[-34, -1], root=[nan, nan])


def test_complex_extremes_and_branch_cut(target):
    z = np.array([3e30 + 4e30j, -4, complex(-4, -0.0)], np.complex64)
    text = "size = abs(a); one = a / a; root = sqrt(a); half_power = a ** 0.5"
    roots = [2e15 + 1e15j, 2j, -2j]
    check(target, text, z, ulps(2), size=[5e30, 4, 4], one=[1] * 3, root=roots, half_power=roots)


def test_a_count_is_an_integer(target):
    count = target.evaluate("n = sum(a > 5)", {"a": np.arange(10, dtype=np.float32)})["n"]
    assert (count.dtype, count) == (np.int64, 4)


@pytest.mark.parametrize("device", ["cpu", GPU, "fpga:emu"])
def test_index_beyond_two_to_the_31(device, tmp_path):
    path = tmp_path / "sparse.npy"
    np.lib.format.open_memmap(path, "w+", np.uint8, (2**31 + 8,))[-1] = 1
    process = run_command("eval", "--device", device, "argmax(a)", f"a={path}")
    path.unlink()
    assert results_of(process) == [{"result": 2147483655}]


def test_mean_absolute_deviation_takes_two_passes(target):
    text = "d = mean(abs(a - mean(a, axis=0)))"
    check(target, text, [[1, 2], [3, 6]], d=1.5)
    check(target, text, np.tile(np.array([[1, 2], [3, 6]], np.float32), (40_000, 3)), d=1.5)
    assert target.passes == 2


def test_forty_inputs(target):
    inputs = {f"a{index}": np.ones(1, np.float32) for index in range(40)}
    assert_agree(target.evaluate("s = " + " + ".join(inputs), inputs), {"s": [40]}, identical)

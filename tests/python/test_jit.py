"""What offload.jit takes and returns, and when it traces."""

import collections
import dataclasses
import functools
import math
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import offload

from .jit_cases import SINGLE, V, X, Y, assert_fails_at, assert_same, check

pytestmark = pytest.mark.filterwarnings("ignore:.*emulat")

Pair = collections.namedtuple("Pair", "first second")


class Body(NamedTuple):
    mass: float
    speed: np.ndarray

    def energy(self):
        return 0.5 * self.mass * self.speed**2


@dataclasses.dataclass(frozen=True)
class Field:
    u: np.ndarray
    time: float = 0.0


@offload.jit
def scale(x, factor=2.0, *, offset=0.0):
    """Scales."""
    return x * factor + offset


def test_defaults_keywords_and_partials():
    check(scale, X)
    check(scale, X, 3.0)
    check(scale, offset=1.0, x=X)
    check(functools.partial(scale.__wrapped__, factor=4.0), X, offset=2.0)
    check(np.sum, X, axis=0)
    assert (scale.__name__, scale.__doc__) == ("scale", "Scales.")


def test_nested_arguments_and_results():
    def function(pair, table, items):
        total = pair.first + table["y"] * items[1][0]
        return {"sum": total, "parts": [Pair(total[0], "text"), (None, len(items), table["n"])]}

    check(function, Pair(X, 1), {"y": Y, "n": 2.5}, [0, (3.0,)])


def test_named_tuples_and_dataclasses():
    def function(body, field):
        moved = dataclasses.replace(field, u=field.u + body.energy())
        return body._replace(mass=body.mass * 2), moved, Field(moved.u[0], field.time + 1)

    jitted = check(function, Body(2.0, X), Field(Y))
    check(jitted, Body(3.0, Y), Field(X, 4.0))
    assert jitted.trace_count == 1


def test_results_have_numpys_types():
    def function(x):
        total = x.sum()
        return total, float(total), total.item() + 1, int(total), bool(total > 0), np.array(total)

    check(function, SINGLE)


def test_a_new_number_needs_no_new_trace():
    def function(x, dt, vol, k, n):
        return x * (0.5 * vol**2 * math.sqrt(dt)) + n, x * np.sqrt(dt), x * k, max(dt, 0.01) / 2

    jitted = offload.jit(function)
    for dt, k, n in [(0.1, 1j, 3), (0.2, 2 + 0j, 4), (3.0, -1j, 200)]:
        check(jitted, SINGLE, dt, dt + 1, k, n)
    assert jitted.trace_count == 1
    with pytest.raises(ValueError, match=r"math domain|nonnegative"):
        jitted(SINGLE, -1.0, 1.0, 1j, 3)


def test_numpy_scalars_widen_as_in_numpy():
    jitted = offload.jit(lambda x, a: x * (a + 1))
    for a in (2.0, np.float32(2), np.float64(2), np.float64(3), np.array(2.0), True):
        check(jitted, SINGLE, a)
    assert jitted.trace_count == 5


def test_a_condition_on_a_number_traces_once_for_each_branch():
    jitted = offload.jit(lambda x, dt: x * dt if dt > 0 else x + dt)
    for dt in (1.0, 2.0, -1.0, -2.0, 3.0, math.nan):
        check(jitted, X, dt)
    assert jitted.trace_count == 2


def test_values_that_python_needs_steer():
    def function(x, n, width, mode, dtype, f):
        for _ in range(n):
            x = f(x)
        return x[:, : int(width)].astype(dtype) if mode == "cut" else x

    jitted = offload.jit(function)
    for args, traces in [
        ((1, 2.2, "cut", np.float32, np.sin), 1),
        ((1, 2.7, "cut", np.float32, np.sin), 1),
        ((2, 2.7, "cut", np.float32, np.sin), 2),
        ((2, 3.7, "cut", np.float32, np.sin), 3),
        ((2, 3.7, "all", np.float32, np.sin), 4),
        ((1, 2.2, "cut", np.dtype("f8"), np.sin), 5),
        ((1, 2.2, "cut", np.float32, np.cos), 6),
    ]:
        check(jitted, X, *args)
        assert jitted.trace_count == traces


def test_an_error_of_a_number_that_the_function_catches():
    def function(x, d):
        try:
            return x * (1 / d)
        except ZeroDivisionError:
            return -x

    jitted = offload.jit(function)
    for d in (2.0, 0.0, 4.0, 0.0):
        check(jitted, X, d)


def test_a_new_lambda_with_the_same_code_needs_no_new_trace():
    jitted = offload.jit(lambda x, f: f(x))
    for a in (1.0, 2.0):
        check(jitted, X, lambda x, a=a: x * a)
    assert jitted.trace_count == 1


def test_a_value_that_keeps_steering_is_noticed():
    jitted = offload.jit(lambda x, n: len(range(n)))
    with pytest.warns(offload.Notice, match=r"test_jit.py:\d+: Python needs a value"):
        assert [jitted(X, n) for n in range(40)] == list(range(40))


def test_shapes_types_and_strides():
    jitted = offload.jit(lambda x: x * len(x))
    for x in (X, X[:2], X.T, X[::-1, ::2], SINGLE, X.astype(">f8"), X[:0]):
        assert_same(jitted(x), x * len(x))
    only_form = offload.jit(lambda x: x.shape)
    assert (only_form(X), only_form(V)) == (X.shape, V.shape)


def test_a_long_loop_with_changing_numbers():
    def function(x, dt):
        t = 0.0
        for i in range(400):
            x = x + dt * i * math.sin(t) - x * np.cos(t) * dt
            t += dt
        return x

    jitted = check(function, V, 0.001)
    check(jitted, V, 0.002)
    assert jitted.trace_count == 1


def test_one_jitted_function_in_another():
    assert_same(offload.jit(lambda x: scale(x, 3.0) + 1)(X), X * 3 + 1)
    assert_same(offload.jit(lambda x: offload.jit(np.negative)(x))(X), -X)


def test_out():
    out = np.empty_like(X)
    assert scale(X, out=out) is out
    assert_same(out, X * 2)
    assert scale(out, out=out) is out
    assert_same(out, X * 4)

    swap = offload.jit(lambda a, b: {"a": b, "b": a, "sum": a + b})
    a, b = X.copy(), Y.copy()
    results = swap(a, b, out={"a": a, "b": b})
    assert_same(results, {"a": Y, "b": X, "sum": X + Y})
    assert results["a"] is a
    with pytest.raises(ValueError, match="out must have the shape"):
        scale(X, out=np.empty(3))
    with pytest.raises(TypeError, match="out must be like the result"):
        swap(a, b, out=a)
    check(lambda x, out: np.add(x, 1, out=out), X, out=Y)


@pytest.mark.parametrize("device", ["cpu", "gpu:emu"])
def test_kept_arrays(device):
    def double(x):
        x *= 2

    step = offload.jit(scale.__wrapped__, device=device, keep=True)
    x = step(step(SINGLE))
    assert isinstance(x, offload.DeviceArray)
    out = offload.keep(np.zeros_like(SINGLE), device=device)
    assert step(x, out=out) is out
    offload.jit(double)(out)
    assert_same(out.read(), SINGLE * 16)
    assert_same(scale(x), SINGLE * 8)
    both = offload.jit(lambda a, b: double(a) or b + 1)
    assert_same([both(out, x), both(x, x)], [SINGLE * 4 + 1, SINGLE * 8 + 1])


def test_a_memory_map(tmp_path):
    np.save(tmp_path / "x.npy", X)
    assert_same(scale(np.load(tmp_path / "x.npy", mmap_mode="r")), X * 2)


def test_pickling():
    assert pickle.loads(pickle.dumps(scale)) is scale
    copy = pickle.loads(pickle.dumps(offload.jit(np.negative, device="cpu")))
    assert copy.device == "cpu"
    assert_same(copy(X), -X)


def test_threads():
    jitted = offload.jit(lambda x, n, a: x[:n] * a)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: jitted(X, i % 3 + 1, float(i)), range(60)))
    for i, found in enumerate(results):
        assert_array_equal(found, X[: i % 3 + 1] * i)


def test_a_trace_does_not_hold_its_arguments():
    x = X.copy()
    reference = weakref.ref(x)
    jitted = offload.jit(lambda x: x[1:] + 1)
    jitted(x)
    del x
    assert reference() is None


def test_arguments_that_are_no_plain_arrays_are_refused():
    def function(x):
        return x + 1

    for x in (np.ma.masked_array(V, V > 0), np.array(["a"]), np.zeros(2, "f8,f8")):
        assert_fails_at(function, [x], "x + 1", "not a NumPy array of numbers")
    with pytest.raises(TypeError, match="jit takes a function"):
        offload.jit("gpu")

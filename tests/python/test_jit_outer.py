"""Under offload.jit, all that a function reads is followed, and no effect is skipped."""

import contextlib
import datetime
import enum
import functools
import os
import random
import sys
import time
import types
from pathlib import Path

import numpy as np
import pytest

import offload

from .jit_cases import V, X, Y, assert_fails_at, assert_same, check

GAIN = 2.0
TABLE = V.copy()
SETTINGS = {"shift": 1.0, "taps": [1.0, 2.0], "mode": "add"}
GENERATOR = np.random.default_rng(0)
LOG = []
SEEN = set()


def helper(x):
    return x * GAIN


def module_from(text):
    module = types.ModuleType("users_module")
    exec(text, vars(module))
    return module


@pytest.fixture
def change(monkeypatch):
    return functools.partial(monkeypatch.setattr, sys.modules[__name__], raising=False)


def test_globals_and_helpers(change):
    jitted = check(lambda x: abs(helper(x)), X)
    change("GAIN", 3.0)
    check(jitted, X)
    assert jitted.trace_count == 1
    for name, value in [("GAIN", V), ("helper", np.negative), ("abs", np.positive)]:
        change(name, value)
        check(jitted, X)


def test_a_captured_array_that_changes_in_place(change):
    table = V.copy()
    change("TABLE", table)
    on_device = check(lambda x: x * np.exp(-TABLE) + float(TABLE[0]), X)
    in_python = check(lambda x: x @ np.linalg.inv(np.diag(TABLE)) if TABLE[0] > 0 else x, X)
    for first in (5.0, 7.0, -1.0):
        table[0] = first
        check(on_device, X)
        check(in_python, X)
    assert on_device.trace_count == 1


def test_the_function_changes_a_captured_array(change):
    def function(x):
        global TABLE
        TABLE += x

    change("TABLE", np.zeros(6))
    jitted = offload.jit(function)
    jitted(V)
    jitted(V)
    assert_same(TABLE, 2 * V)


def test_closures_and_defaults():
    a, weights = 1.0, V.copy()

    def function(x, b=2.0, *, c=weights):
        return x * a + b * c

    jitted = check(function, X)
    a = 5.0
    check(jitted, X)
    weights += 1
    check(jitted, X)
    function.__defaults__ = (4.0,)
    check(jitted, X)
    assert jitted.trace_count == 1


def test_entries_of_dicts_and_lists(change):
    def function(x):
        x = x + SETTINGS["shift"] if SETTINGS["mode"] == "add" else x
        return x * sum(SETTINGS["taps"]) * SETTINGS.get("gain", 1.0)

    settings = {**SETTINGS, "taps": [1.0, 2.0]}
    change("SETTINGS", settings)
    jitted = check(function, X)
    for key, value in [("shift", 3.0), ("gain", 2.0), ("mode", "none"), ("taps", [0.5] * 300)]:
        settings[key] = value
        check(jitted, X)
    settings["taps"][7] = 9.0
    check(jitted, X)


def test_another_module():
    other = module_from(
        "from numpy import zeros, float32\n"
        "K = 2.0\n"
        "def fill(x):\n"
        "    import numpy as np\n"
        "    y = zeros(x.shape)\n"
        "    y += float32(np.asarray(x) * K)\n"
        "    return y\n"
    )
    jitted = check(lambda x: other.fill(x) + other.K, X)
    other.K = 5.0
    check(jitted, X)
    other.fill = np.negative
    check(jitted, X)


class Scheme(enum.Enum):
    UP = 1
    DOWN = -1

    def sign(self):
        return self.value * GAIN


class Base:
    order = 1

    def __init__(self, k):
        self.k = k

    def rate(self, u):
        return -self.k * u * GAIN


class Solver(Base):
    def __init__(self, k):
        super().__init__(k)
        self.u, self.time, self.scheme = X.copy(), 0.0, Scheme.UP

    @property
    def damping(self):
        return np.exp(-(self.k**2))

    @staticmethod
    def half(x):
        return x / 2

    @classmethod
    def power(cls, x):
        return x**cls.order

    def rate(self, u):
        sign = self.scheme.sign() if self.scheme is Scheme.UP else 0.0
        return sign * self.power(self.half(super().rate(u))) * getattr(self, "extra", 1.0)

    def advance(self, dt):
        self.u = self.u * self.damping + dt * self.rate(self.u)
        self.u += 1
        self.time += dt
        return self.u

    jitted = offload.jit(advance)


def test_objects(change, monkeypatch):
    mine, numpys = Solver(V.copy()), Solver(V.copy())

    def step():
        assert_same(mine.jitted(0.1), numpys.advance(0.1))
        assert_same((mine.u, mine.time), (numpys.u, numpys.time))

    step()
    for solver in (mine, numpys):
        solver.k[0] = 0.5
    change("GAIN", 3.0)
    step()
    assert Solver.jitted.trace_count == 1
    monkeypatch.setattr(Base, "order", 2)
    step()
    for name, value in [("extra", 2.0), ("half", np.negative), ("scheme", Scheme.DOWN)]:
        setattr(mine, name, value)
        setattr(numpys, name, value)
        step()
    assert mine.jitted(0.1) is mine.u


def test_an_object_that_the_function_makes(change):
    def function(k):
        solver = Solver(k)
        assert isinstance(solver, Base)
        assert type(solver) is Solver
        return solver.advance(0.5)

    jitted = check(function, V)
    change("GAIN", -1.0)
    check(jitted, V)


def test_objects_that_become_the_same():
    jitted = offload.jit(lambda x, a, b: x if a is b else -x)
    a, b = Base(1.0), Base(1.0)
    assert_same([jitted(X, a, b), jitted(X, a, a), jitted(X, b, a)], [-X, X, -X])


def test_assigned_items_are_assigned_in_each_call():
    def function(state):
        state["u"] = state["u"] * 2
        state["steps"][0] += 1

    state = {"u": X, "steps": [0]}
    jitted = offload.jit(function)
    jitted(state)
    jitted(state)
    assert_same(state, {"u": X * 4, "steps": [2]})
    assert jitted.trace_count == 1


def test_decorators_and_caches(change):
    @functools.cache
    def window(n):
        return np.hanning(n)

    @contextlib.contextmanager
    def gain():
        yield GAIN

    def function(x):
        with gain() as factor, np.errstate(all="ignore"):
            return x * window(x.shape[1]) * factor

    jitted = check(function, X)
    window(6)[0] = 3
    change("GAIN", 7.0)
    check(jitted, X)


def test_each_call_prints(capsys):
    def function(x, n):
        y = x + 1
        print("sum", y[:2], n, sep=": ")
        y *= 2
        return y

    jitted = offload.jit(function)
    jitted(np.arange(3.0), 1)
    jitted(np.ones(3), 2)
    assert capsys.readouterr().out == "sum: [1. 2.]: 1\nsum: [2. 2.]: 2\n"


@functools.singledispatch
def dispatched(x):
    return x * GAIN


def draws(x):
    return x + np.random.rand(6)  # noqa: NPY002


def draws_from_a_global(x):
    return x + GENERATOR.normal(size=6)


def makes_a_generator(x):
    return x + np.random.default_rng().random()


def makes_a_state(x):
    return x + np.random.RandomState().rand()


def draws_in_python(x):
    return x + random.random()


def draws_after_importing(x):
    from random import gauss

    return x + gauss(0, 1)


def reads_the_clock(x):
    return x * time.time()


def reads_the_date(x):
    return x * datetime.datetime.now().second


def loads(x):
    return x + np.load("gain.npy")


def opens(x):
    return x + len(Path("gain.txt").read_text())


def reads_the_environment(x):
    return x * float(os.environ["GAIN"])


def appends(x):
    LOG.append(x)


def adds(x):
    SEEN.add(1)


def assigns_a_global(x):
    global GAIN
    GAIN = GAIN + 1


def assigns_to_a_class(x):
    Base.order = 2


def hides_a_refusal(x):
    try:
        return x * random.random()
    except TypeError:
        return x


@pytest.mark.parametrize(
    ("function", "text", "match"),
    [
        (draws, "np.random", "same random numbers"),
        (draws_from_a_global, "GENERATOR", "same random numbers"),
        (makes_a_generator, "np.random", "same random numbers"),
        (makes_a_state, "np.random", "same random numbers"),
        (draws_in_python, "random.", "same random numbers"),
        (draws_after_importing, "gauss(", "same random numbers"),
        (hides_a_refusal, "random.", "same random numbers"),
        (reads_the_clock, "time.", "call it outside"),
        (reads_the_date, "now", "call it outside"),
        (loads, "np.load", "call it outside"),
        (opens, "Path", "call it outside"),
        (reads_the_environment, "os.", "call it outside"),
        (appends, "LOG", "append changes a list"),
        (adds, "SEEN", "add changes a set"),
        (assigns_a_global, "GAIN =", "assigns GAIN"),
        (assigns_to_a_class, "Base", "assigns order"),
    ],
)
def test_what_a_later_call_would_skip_is_refused(function, text, match):
    assert_fails_at(function, [X], text, match)
    assert (LOG, SEEN, GAIN, Base.order) == ([], set(), 2.0, 1)


def test_other_state_is_refused():
    count, numbers = 0, iter(range(9))

    def counts(x):
        nonlocal count
        count += 1

    def iterates(x):
        return x * next(numbers)

    def draws(x, generator):
        return x + generator.random()

    assert_fails_at(counts, [X], "+=", "assigns count")
    assert_fails_at(iterates, [X], "next", "call it outside")
    assert_fails_at(draws, [X, GENERATOR], "random", "same random numbers")
    assert (count, next(numbers)) == (0, 0)
    with pytest.raises(TypeError, match="cannot be traced"):
        offload.jit(dispatched)(X)


def test_a_value_that_leaks_fails_when_it_is_used():
    def function(x):
        raise KeyError(x + 1)

    with pytest.raises(KeyError) as caught:
        offload.jit(function)(X)
    leaked = caught.value.args[0]
    for use in (np.asarray, np.sum, lambda x: x + Y, offload.jit(helper)):
        with pytest.raises(TypeError, match="left over from tracing"):
            use(leaked)

"""Under offload.jit, objects behave as in Python, and messages come in every call."""

import collections
import copy
import functools
import logging
import types
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.typing import NDArray
from scipy import linalg
from scipy.spatial.transform import Rotation

import offload

from .jit_cases import V, X, assert_fails_at, assert_same, check

LOGGER = logging.getLogger(__name__)
Scale = float | None


class Aliased(dict):
    __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__


class Hooked(dict):
    def __getattr__(self, name):
        return self[name]

    def __setattr__(self, name, value):
        self[name] = value


class Merged(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


@pytest.mark.parametrize("kind", [Aliased, Hooked, Merged])
def test_a_dict_whose_items_are_attributes(kind):
    @offload.jit
    def function(settings, x):
        settings.gain = settings.gain + 1
        settings["gain"] *= 2
        settings.update(last=settings.setdefault("first", settings.gain))
        return x * settings.gain

    settings = kind(gain=1.0)
    assert_same([function(settings, V), function(settings, V)], [V * 4, V * 10])
    assert settings == {"gain": 10.0, "first": 4.0, "last": 4.0}


class Doubled:
    def __get__(self, instance, owner):
        return instance.__dict__["stored"] * 2

    def __set__(self, instance, value):
        vars(instance)["stored"] = value


class Field:
    scaled = Doubled()

    def __init__(self):
        self.u, self.scaled = V.copy(), 1.0

    def __array__(self, dtype=None, copy=None):
        return self.u

    @functools.cached_property
    def square(self):
        return self.u**2


class Wrapper:
    def __init__(self):
        self.inner = Field()

    def __getattr__(self, name):
        return getattr(self.inner, name)


def test_computed_attributes_see_what_the_function_has_changed():
    def function(wrapper):
        wrapper.inner.u = wrapper.u + 1
        wrapper.inner.scaled += 1
        return wrapper.u + 0, wrapper.square + 0, wrapper.scaled

    jitted, mine, pythons = offload.jit(function), Wrapper(), Wrapper()
    for _ in range(3):
        assert_same(jitted(mine), function(pythons))
        assert_same(vars(mine.inner), vars(pythons.inner))


@dataclass
class Plain:
    u: np.ndarray
    rest: list


@dataclass(slots=True)
class Slotted:
    u: np.ndarray
    rest: list


@pytest.mark.parametrize("kind", [Plain, Slotted])
def test_copies_of_objects(kind):
    def function(state):
        shallow, deep = copy.copy(state), copy.deepcopy(state)
        shallow.u += 1
        deep.u *= 2
        deep.rest.append(3.0)
        return state, shallow, deep

    check(check(function, kind(V, [1.0])), kind(-V, [2.0]))


def test_questions_about_types():
    def function(x, table):
        number = x.std()
        return (
            (hasattr(number, "__len__"), hasattr(x, "__len__")),
            isinstance(number, collections.abc.Iterable),
            isinstance(table, collections.OrderedDict),
            x.real is x,
        )

    check(function, X, collections.OrderedDict(a=1))


def test_arrays_that_become_the_same():
    jitted = offload.jit(lambda a, b: a if a is b else a - b)
    assert_same([jitted(V, 2 * V), jitted(V, V)], [-V, V])


def test_a_truth_of_the_data_is_true():
    def function(x):
        return np.allclose(x, V) is True, (float(x[0]) > 9) is False, (x.sum() > -99) is True

    check(check(function, V), V + 20)


@np.errstate(divide="ignore")
def annotated(x):
    def inverse(y: NDArray[np.float64], scale: Scale = None) -> tuple[np.ndarray, ...]:
        return (1 / y,)

    logging.getLogger(__name__).debug("inverting")
    return inverse(x)


def test_annotations_and_errstate_as_a_decorator():
    check(annotated, np.arange(3.0))
    with pytest.raises(TypeError, match="no floating-point errors"):
        offload.jit(np.errstate(divide="raise")(lambda x: 1 / x))(V)


def test_views_that_are_stored_share_memory():
    def function(state, x):
        state.padded = np.pad(x, 1)
        state.inner = state.padded[1:-1]

    state = types.SimpleNamespace()
    offload.jit(function)(state, V)
    state.inner[0] = 9
    assert state.padded[1] == 9


def test_each_call_gives_its_messages(capsys, caplog):
    @offload.jit
    def function(x, step):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            y = np.log(x)
        print(f"{step}: {y.max():6.2f} {x[:2]}", str(x[0]))
        LOGGER.warning("peak %.1f", x.max())
        x += 1
        if y.min() < 0:
            warnings.warn(f"{y.min():.1f} is negative", RuntimeWarning, stacklevel=2)

    function(np.array([1.0, 2.0]), "a")
    function(np.array([3.0, 1.0]), "a")
    assert function.trace_count == 1
    with pytest.warns(RuntimeWarning, match=r"^-0\.7 is negative"):
        function(np.array([0.5, 1.0]), "a")
    printed = capsys.readouterr().out.splitlines()
    assert printed[:2] == ["a:   0.69 [1. 2.] 1.0", "a:   1.10 [3. 1.] 3.0"]
    assert caplog.messages == ["peak 2.0", "peak 3.0", "peak 1.0"]


def test_an_input_check_raises_its_own_error():
    @offload.jit
    def function(x):
        if np.any(x < 0):
            raise ValueError(f"{x.min():.1f} is among {np.sum(x < 0)} negative values")
        return np.sqrt(x)

    check(function, abs(V))
    with pytest.raises(ValueError, match=r"^-2\.5 is among 2 negative values$"):
        function(np.array([1, -1, -2.5, 0, 0, 0]))


def measures_a_text(x):
    print(len(f"{x.sum()}"))


def compares_a_text(x):
    text = f"{x.sum():.0f}"
    print(text, text == "1")


def formats_with_percent(x):
    print("%.2f" % x.sum())  # noqa: UP031


def makes_warnings_errors(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error")


def rotates_at_random(x):
    return Rotation.random().as_matrix() @ x[:3]


def sketches(x):
    return x + linalg.clarkson_woodruff_transform(np.eye(6), 4)


def asks_for_the_nan(x, fill=np.nan):
    return x if fill is np.nan else x + fill


@pytest.mark.parametrize(
    ("function", "text", "match"),
    [
        (measures_a_text, "len", "making text"),
        (compares_a_text, "sum", "making text"),
        (formats_with_percent, "sum", "write an f-string"),
        (makes_warnings_errors, "simplefilter", "do not warn"),
        (rotates_at_random, "Rotation", "same random numbers"),
        (sketches, "linalg", "same random numbers"),
        (asks_for_the_nan, " is ", "np.isnan"),
    ],
)
def test_refusals(function, text, match):
    assert_fails_at(function, [X], text, match)

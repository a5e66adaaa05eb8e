"""Compares a function under offload.jit with the same function in NumPy."""

import copy
import dataclasses
import inspect
import traceback

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import offload

RNG = np.random.default_rng(3)
X = RNG.standard_normal((4, 6))
Y = RNG.standard_normal((4, 6))
V = RNG.standard_normal(6)
SINGLE = X.astype(np.float32)
Z = X + 1j * Y


def assert_same(found, expected):
    assert type(found) is type(expected)
    if dataclasses.is_dataclass(expected):
        assert_same(dataclasses.astuple(found), dataclasses.astuple(expected))
    elif isinstance(expected, dict):
        assert list(found) == list(expected)
        assert_same(list(found.values()), list(expected.values()))
    elif isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.generic | float | complex):
        found, expected = np.asarray(found), np.asarray(expected)
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind in "fc":
            tolerance = 1000 * np.finfo(expected.dtype).eps
            assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
        else:
            assert_array_equal(found, expected)
    else:
        assert found == expected


def check(function, *args, **kwargs):
    """Of the results, and of the arrays among the arguments. Returns the jitted function."""
    jitted = function if isinstance(function, offload.Jit) else offload.jit(function)
    mine, numpys = copy.deepcopy((args, kwargs)), copy.deepcopy((args, kwargs))
    expected = jitted.__wrapped__(*numpys[0], **numpys[1])
    assert_same(jitted(*mine[0], **mine[1]), expected)
    for found, right in zip(mine[0], numpys[0], strict=True):
        if isinstance(right, np.ndarray):
            assert_same(found, right)
    return jitted


def assert_fails_at(function, args, text, match, kind=TypeError):
    """The message and the traceback name the line of the function that has the text."""
    lines, first = inspect.getsourcelines(function)
    place = (inspect.getsourcefile(function), first + [text in x for x in lines].index(True))
    with pytest.raises(kind, match=match) as caught:
        offload.jit(function)(*args)
    assert str(caught.value).startswith("{}:{}: ".format(*place))
    assert place in [(x.filename, x.lineno) for x in traceback.extract_tb(caught.tb)]

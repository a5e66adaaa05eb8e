"""NumPy's answers, and comparisons that a NaN cannot slip through.

A comparison takes (actual, expected) and returns a mask of the elements that agree.
"""

import ast
import textwrap
import warnings

import numpy as np
import scipy.special

from .special_functions import SPECIAL_FUNCTIONS

REAL_TYPES = ["float32", "float64"]
COMPLEX_TYPES = ["complex64", "complex128"]
FLOAT_TYPES = REAL_TYPES + COMPLEX_TYPES
NUMPY_NAMES = {name: getattr(np, name) for name in np.__all__} | {"np": np}
NUMPY_NAMES |= {"scipy": scipy, "special": scipy.special, **SPECIAL_FUNCTIONS}
NUMPY_NAMES["sliding_window_view"] = np.lib.stride_tricks.sliding_window_view


def assigned_names(text):
    statements = ast.parse(textwrap.dedent(text)).body
    targets = (node for statement in statements for node in ast.walk(statement.targets[0]))
    return list(dict.fromkeys(node.id for node in targets if isinstance(node, ast.Name)))


def numpy_values(text, inputs):
    """What the formula assigns when it is pasted into Python after `from numpy import *`."""
    names = NUMPY_NAMES | inputs
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        exec(textwrap.dedent(text), names)
    return {name: np.asarray(names[name]) for name in assigned_names(text)}


def widened(inputs, precision=np.float64):
    return {
        name: x.astype(np.promote_types(x.dtype, precision))
        if isinstance(x, np.ndarray) and x.dtype != bool
        else x
        for name, x in inputs.items()
    }


def normal(shape, dtype, seed=0):
    parts = np.random.default_rng(seed).standard_normal((2, *np.broadcast_shapes(shape)))
    values = parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]
    return np.asarray(values, dtype)


def small_integers(shape, dtype, seed=0):
    """Whole numbers from 1 to 7. Two million add up exactly in any order, even in float32, so a
    single element that is dropped or counted twice shows."""
    parts = np.random.default_rng(seed).integers(1, 8, (2, *np.broadcast_shapes(shape)), np.int8)
    return np.asarray(parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0], dtype)


def rounded(values, dtype):
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(dtype)


def identical(actual, expected):
    """Equal once rounded to the result's type, with NaN where NumPy has it and nowhere else."""
    if actual.dtype.kind == "c":
        return identical(actual.real, expected.real) & identical(actual.imag, expected.imag)
    if actual.dtype.kind != "f":
        return actual == expected
    expected = rounded(expected, actual.dtype)
    return (actual == expected) | (np.isnan(actual) & np.isnan(expected))


def within(actual, expected, bound):
    """Infinities and NaN must be identical, and the rest no further off than `bound`."""
    with np.errstate(all="ignore"):
        near = np.abs(actual - expected) <= bound
    finite = np.isfinite(actual) & np.isfinite(rounded(expected, actual.dtype))
    return identical(actual, expected) | (finite & near)


def ulps(count):
    """Within units in the last place of the element, or of its modulus; a real zero has NumPy's
    sign."""

    def compare(actual, expected):
        if actual.dtype.kind not in "fc":
            return identical(actual, expected)
        limits = np.finfo(actual.dtype)
        size = np.minimum(rounded(np.abs(expected), limits.dtype), np.nextafter(limits.max, 0))
        with np.errstate(all="ignore"):
            agrees = within(actual, expected, count * np.spacing(size))
        if actual.dtype.kind == "f":
            zeros = (actual == 0) & (expected == 0)
            agrees &= ~zeros | (np.signbit(actual) == np.signbit(expected))
        return agrees

    return compare


def epsilons(count, scale=0):
    """Within `count` machine epsilons of the result's largest finite magnitude, or of `scale` if
    that is larger: the size of the terms, where they cancel."""

    def compare(actual, expected):
        if actual.dtype.kind not in "fc":
            return identical(actual, expected)
        largest = np.max(np.abs(expected), where=np.isfinite(expected), initial=scale)
        return within(actual, expected, count * np.finfo(actual.dtype).eps * largest)

    return compare


def disagreement(name, actual, expected, compare, inputs):
    """A description of the first few wrong elements, or None if there are none."""
    expected = np.asarray(expected)
    if actual.shape != expected.shape:
        return f"{name} has the shape {actual.shape}, not {expected.shape}"
    wrong = np.argwhere(~np.asarray(compare(actual, expected)))
    if len(wrong) == 0:
        return None
    lines = [f"{name} is wrong in {len(wrong)} of {actual.size} elements"]
    for place in map(tuple, wrong[:3].tolist()):
        given = [f"{n}={x[place]}" for n, x in inputs.items() if np.shape(x) == actual.shape != ()]
        lines.append(f"  {list(place)}: {actual[place]}, not {expected[place]} {' '.join(given)}")
    return "\n".join(lines)


def assert_agree(actual, expected, compare, inputs=None):
    """Compares each expected value with its namesake, and reports all that differ. `compare` may be
    a dictionary with a comparison for each name."""
    inputs = inputs or {}
    assert expected
    rules = compare if isinstance(compare, dict) else dict.fromkeys(expected, compare)
    faults = [disagreement(n, actual[n], x, rules[n], inputs) for n, x in expected.items()]
    if any(faults):
        forms = ", ".join(f"{n}: {np.result_type(x)}{np.shape(x)}" for n, x in inputs.items())
        raise AssertionError("\n".join([f"for inputs {{{forms}}}", *filter(None, faults)]))


def assert_types(actual, text, inputs):
    native = numpy_values(text, inputs)
    types = {n: f"{x.dtype}, not {native[n].dtype}" for n, x in actual.items()}
    mistyped = {n: types[n] for n, x in actual.items() if x.dtype != native[n].dtype}
    assert not mistyped, mistyped


def assert_conforms(actual, text, inputs, compare, precision=np.float64):
    """The results have NumPy's types, and its values when it computes in `precision`."""
    assert_types(actual, text, inputs)
    expected = numpy_values(text, widened(inputs, precision))
    assert_agree(actual, {name: expected[name] for name in actual}, compare, inputs)

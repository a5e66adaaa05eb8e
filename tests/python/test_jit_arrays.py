"""Traced arrays behave as NumPy's: views, changes in place, made arrays, and errors."""

import copy
import math

import numpy as np
import pytest
from numpy import zeros

import offload

from .jit_cases import SINGLE, V, X, Y, Z, assert_fails_at, assert_same, check


def test_attributes_methods_and_iteration():
    def function(x, z):
        first, *_, last = x
        assert isinstance(x, np.ndarray)
        assert x.dtype.type is np.float64
        assert not np.isscalar(x)
        forms = (x.shape, x.ndim, x.size, x.nbytes, len(x), np.shape(x), np.iscomplexobj(z))
        views = (x.T, x.mT, x.reshape(2, -1), x.transpose(1, 0), x.flatten("F"), z.real, z.imag)
        values = (x.clip(0), x.mean(0), x.dot(x.T), z.conj(), x.astype("f4"), divmod(x, 0.3))
        return first + last, sum(x), forms, views, values, x[0, :2].tolist(), copy.copy(x)

    check(function, X, Z)


def test_pythons_functions_of_single_numbers():
    def function(x):
        a, b = x[0, 0], x[0, 1]
        return max(a, b), min([a, b, -5.0 * a]), math.exp(a), math.floor(a), round(a), abs(b)

    check(function, X)


def test_quantiles_take_the_type_of_q():
    def function(x):
        return np.percentile(x, [5, 95]), np.quantile(x, 0.3), np.nanquantile(x, q=np.float64(0.3))

    check(function, X.astype(np.float32))


def test_ufuncs():
    def function(x, y):
        kept = np.ones_like(x)
        assert np.divide(x, y, out=kept, where=y > 0) is kept
        np.multiply(x, 2, x)
        np.clip(y, -1, 1, y)
        reduced = np.add.reduce(x), np.maximum.reduce(x, 1), np.logical_or.reduce(x > 1, axis=None)
        return (
            (kept, reduced, np.add(x, y, dtype=np.float32), np.subtract.outer(x[0], y[:, 0])),
            (np.add.accumulate(x), np.minimum.accumulate(x, axis=1)),
        )

    check(function, X, Y)


def test_pythons_numbers_are_weak_and_lists_are_not():
    def function(x, a):
        total = float(x.sum(dtype=np.float64))
        lists = x[0, :2] * [0.5, a], np.convolve(x[0], [0.25, a])
        return x * a, x * total, x * np.sqrt(total**2), x * np.sqrt(2), lists, np.allclose(x, a)

    check(function, SINGLE, 0.5)


def test_integers_are_exact_until_they_are_converted_or_assigned():
    def function(a):
        total = a + a
        a += a
        return total, np.array(total), np.uint8(total), total.astype(a.dtype, copy=False)

    a = np.array([200, 3], np.uint8)
    exact, wrapped = np.array([400, 6]), a + a
    assert_same((*offload.jit(function)(a), a), (exact, exact, wrapped, wrapped, wrapped))


def test_made_arrays():
    def function(x, a):
        table = zeros((3, 6))
        table[0], table[1:, ::2] = x[0], a
        window = np.hanning(6)
        window[0] = x[1, 1]
        counts = np.empty(3, int)
        for i in np.arange(3):
            counts[i] = i * i
        rows, columns = np.meshgrid(np.linspace(0, a, 6), np.fft.fftfreq(4, a))
        return (
            (table, window, counts, rows + columns + np.indices(x.shape)[1], np.full((2,), a)),
            (np.array([x[0], x[1]]), np.array([[a, 1], [x[0, 0], 2]]), np.float32(x)),
            (np.mgrid[0:2, 0:1:3j], np.r_[0, x[0], a], np.column_stack([x[0], x[1]])),
            (np.fromfunction(lambda i, j: i * a + j, (2, 3)), np.linalg.inv(np.eye(2) * 2)),
        )

    jitted = check(function, X, 0.5)
    check(jitted, Y, 1.5)
    assert jitted.trace_count == 1


def test_each_call_returns_new_arrays():
    jitted = offload.jit(lambda x: (np.array([1.0, 2.0]), x.copy(), x.copy()))
    constant, first, second = jitted(X)
    constant += 1
    first += 1
    assert_same((jitted(X)[0], second), (np.array([1.0, 2.0]), X))


def test_views_share_their_memory():
    def function(x, z):
        row, flat, turned = x[1], x.reshape(-1), x.T
        row += 1
        turned[0] = row[:4]
        flat[::5] *= 2
        np.flip(x, 1)[0, :2] = 7
        left, _ = np.split(x, 2, axis=1)
        left -= np.asarray(x)[:, 3:]
        x[2][3] = x[0, 0]
        copied, number = x.T.reshape(-1), x[3, 3]
        copied[:] = 0
        number += 1
        x[2].sort()
        z.real *= 2
        z.imag[0] = 0
        return row * 1, flat * 1, copied, number

    check(function, X, Z)


def test_an_array_without_axes_changes_in_place():
    def function(a):
        total = np.zeros(())
        total[...] = 3
        a[...] *= total
        return a, total

    check(function, np.array(2.0))


def test_reshape_copies_where_numpy_does():
    def function(x):
        x.reshape(2, 2, -1)[0] = 1
        x.ravel()[-1] = 2

    for part in (np.s_[:], np.s_[:, :4], np.s_[:, ::2], np.s_[::-1]):
        mine, numpys = X.copy(), X.copy()
        offload.jit(function)(mine[part])
        function(numpys[part])
        assert_same(mine, numpys)


def test_a_view_that_is_not_followed_is_refused():
    def function(x):
        diagonal = np.diagonal(x)
        x += 1
        return diagonal + 1

    assert_fails_at(function, [X.copy()], "diagonal + 1", "may share its memory")


def test_returned_arrays_share_memory_as_in_numpy():
    def function(x):
        y = x + 1
        return x, x[1:].T, y, y, y[0]

    x = X.copy()
    same, view, y, again, row = offload.jit(function)(x)
    assert same is x
    assert y is again
    assert np.shares_memory(view, x)
    assert np.shares_memory(row, y)
    assert_same((view, row), (X[1:].T, X[0] + 1))


def test_masks_and_index_arrays():
    def function(x, i):
        x[x < 0] *= -1
        x[np.where(x > 1)] = 1
        chosen = x[x > 0.5]
        np.add.at(x[0], i, x[1, :4])
        np.add.at(i, i % 4, 2)
        np.add.at(i, [1, 1, 3], i[:3])
        np.add.at(x, (1, 2), 5)
        x[i % 3, 1] = x[0, :4]
        np.fill_diagonal(x, 3)
        return chosen.mean(), chosen.size, len(chosen), x[:, i % 6], x[[0, 2]], x[x[:, 0].argmax()]

    check(function, X, np.array([5, 0, 0, -2]))


def test_bincount_follows_the_data():
    jitted = offload.jit(lambda i: np.bincount(i))
    for i in ([0, 2, 2], [1, 2, 0], [5, 0, 0]):
        check(jitted, np.array(i))
    assert jitted.trace_count == 2


def test_conditions_and_sizes_follow_the_data():
    def function(x):
        if not np.all(np.isfinite(x)):
            raise ArithmeticError
        x += 1
        return x[: x.argmax() + 1] if x.sum() > 0 else -x

    jitted = offload.jit(function)
    for x in (V, V + 1, V - 9, V[::-1].copy(), V - 8, V):
        check(jitted, x)
    assert jitted.trace_count == 3
    with pytest.raises(ArithmeticError):
        jitted(V * np.nan)


def test_a_mask_that_is_not_data_gives_a_length():
    jitted = offload.jit(lambda x, limit: x[:, np.fft.fftfreq(6) < limit])
    for limit in (0.1, 0.2):
        check(jitted, X, limit)


def test_arguments_that_overlap():
    def function(a, b):
        a += 1
        return b * 2

    jitted = check(function, X, Y)
    x = X.copy()
    assert_same(jitted(x, x), (X + 1) * 2)
    x = X.copy()
    assert_same(jitted(x[:, 0], x[:, 1]), X[:, 1] * 2)
    check(jitted, X[1:], X[:-1])
    with pytest.raises(TypeError, match="overlaps another"):
        jitted(x[1:], x[:-1])
    assert_fails_at(function, [x[1:], x[:-1]], "+=", "overlaps another")
    assert_fails_at(function, [np.broadcast_to(V, X.shape), Y], "+=", "read-only", ValueError)


def converges(x):
    while x.max() > 1e-9:
        x = x / 2


def escapes(x):
    return list(map(float, x[0]))


def formats(x):
    return f"{x.sum():.2f}"


def decomposes(x):
    return np.linalg.eig(x[:, :4])


def selects(x):
    return x[x > 0]


def returns_a_function(x):
    return lambda: x


def mismatches(x):
    return x + x.T


def passes_the_end(x):
    return x[4]


def looks_past_the_end(x):
    return x[0, x.argmin(axis=0) + 5]


def has_no_such_axis(x):
    return x.sum(axis=2)


def casts(x):
    x += 1j


def is_ambiguous(x):
    return x if x > 0 else -x


@pytest.mark.parametrize(
    ("function", "text", "match", "kind"),
    [
        (converges, "while", "at most 8 conditions", TypeError),
        (escapes, "float", "depends on the data", TypeError),
        (formats, "sum", "depends on the data", TypeError),
        (decomposes, "eig", "linalg.eig", TypeError),
        (selects, "x > 0", "length depends on the data", TypeError),
        (returns_a_function, "def", "cannot leave", TypeError),
        (mismatches, "x.T", "broadcast", ValueError),
        (passes_the_end, "x[4]", "out of bounds", IndexError),
        (looks_past_the_end, "argmin", "out of bounds", IndexError),
        (has_no_such_axis, "sum", "out of bounds", np.exceptions.AxisError),
        (casts, "1j", "cannot cast", TypeError),
        (is_ambiguous, "if", "ambiguous", ValueError),
    ],
)
def test_errors_name_the_users_line(function, text, match, kind):
    assert_fails_at(function, [X.copy()], text, match, kind)

"""Functions that only offload.jit has, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from scipy import fftpack, integrate, ndimage, signal, special, stats

import offload

from .jit_cases import SINGLE, V, X, Y, Z, assert_fails_at, check

K = np.arange(24).reshape(4, 6) % 5
GAPS = np.where(K == 3, np.nan, X)
MODES = ("reflect", "mirror", "nearest", "wrap", "constant")

CASES = {
    "choose": lambda x, k: (
        np.choose(k % 2, [x, -x]),
        np.choose(k, [x, 0.5], mode="clip"),
        k.choose([1, 7, 5], mode="wrap"),
    ),
    "piecewise": lambda x, k: (
        np.piecewise(x, [x < 0], [lambda t: t * t, 2]),
        np.piecewise(x, [x < 0, x > 1], [1, np.sqrt]),
    ),
    "apply_along_axis": lambda x, k: (
        np.apply_along_axis(np.max, -1, x),
        np.apply_along_axis(lambda line, n: np.outer(line, line[:n]), 0, x, 2),
    ),
    "ndenumerate": lambda x, k: list(np.ndenumerate(x[:2, :2])),
    "delete": lambda x, k: [np.delete(x, *at) for at in [(2, 1), ([0, -1],), (np.s_[::2], 0)]],
    "insert": lambda x, k: (
        np.insert(x, 2, 0.5, 0),
        np.insert(x, -1, x[:, 0], 1),
        np.insert(x, 4, x, 0),
        np.insert(k, 1, 2.5),
    ),
    "block": lambda x, k: (
        np.block([[x, k], [k, x]]),
        np.block([x[0], 1]),
        np.block([[x[0]], [x]]),
    ),
    "conversions": lambda x, k: (
        np.broadcast_arrays(x, k[0], 2.0),
        np.require(x.T, np.float32, ["C"]),
        np.asarray_chkfinite(x),
        np.isreal(x + 1j * k),
        np.iscomplex(x),
    ),
    "indices": lambda x, k: (x[np.triu_indices_from(x, 1)], x[np.diag_indices_from(x[:, :4])]),
    "products": lambda x, k: (
        [np.linalg.matrix_power(x[:, :4], n) for n in (0, 1, 6)],
        np.linalg.multi_dot([x[0], x.T, x, k[1]]),
        np.polynomial.polynomial.polyval(x, [1, 0.5, 3]),
    ),
    "memory": lambda x, k: (
        as_strided(x, (3, 4, 2), (x.strides[0], x.itemsize, 2 * x.itemsize)),
        x.view(complex),
        (x + 1j * k).view(float),
        (x.flags.c_contiguous, x.T.flags["C_CONTIGUOUS"], x[::2].strides),
    ),
    "special": lambda x, k: (
        (special.ndtr(x), special.ndtr(k), special.softmax(x, 1), special.softmax(x * 1000)),
        (special.logsumexp(x), special.logsumexp(x * 1000, 0, keepdims=True)),
        special.logsumexp(np.where(k > 9, x, -np.inf), axis=1),
        (stats.norm.cdf(x), stats.norm.pdf(x, 1, 2), stats.norm.sf(x[0, 0], scale=3)),
        integrate.trapezoid(x, dx=0.5),
    ),
    "transforms": lambda x, k: (
        (fftpack.fft(x, 8), fftpack.ifft2(x, shape=(4, 4))),
        (signal.fftconvolve(x, x[:3, :2]), signal.fftconvolve(x[0] + 1j, [1.0, 2.0], "same")),
    ),
    "filters": lambda x, k: (
        [ndimage.gaussian_filter(x, (1.5, 0.4), mode=mode, cval=2) for mode in MODES],
        (ndimage.convolve(x, k[:2, :3]), ndimage.correlate(GAPS + x, [[0, 1], [2, 0]])),
        (ndimage.uniform_filter(x, 4), ndimage.laplace(x, mode="wrap")),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_values(name):
    jitted = check(CASES[name], X, K)
    check(jitted, Y, K[::-1].copy())
    assert jitted.trace_count == 1


def test_single_precision_stays_single():
    check(lambda x: (special.softmax(x), special.ndtr(x), ndimage.gaussian_filter(x, 1)), SINGLE)


def test_checks_of_the_data_are_made_in_each_call():
    jitted = check(lambda k, x: np.choose(k, np.asarray_chkfinite(x)), K[0] % 4, X)
    with pytest.raises(ValueError, match="invalid entry"):
        jitted(K[0], X)
    with pytest.raises(ValueError, match="infs or NaNs"):
        jitted(K[0] % 4, GAPS)


def test_pythons_reductions_take_whole_arrays():
    def function(x):
        return sum(x), sum(x > 0, 2), max(x), min(x), any(x > 0), all(x > 0)

    x = np.tile(V, 50)
    jitted = check(function, x)
    for gap in (7, 0):
        x[gap] = np.nan
        check(jitted, x)
    assert jitted.trace_count == 1


def test_assigning_a_shape():
    def function(x):
        y = x * 2
        row = y[1]
        y.shape = (2, -1)
        y[0] += 1
        return y, row + 0

    check(function, X)


def test_a_mask_among_the_arguments_may_give_a_length():
    def function(x, mask):
        x[mask] = x[mask][:, [5, 4, 3, 2, 1, 0]]
        return x[mask]

    jitted = check(function, X, K[:, 0] > 1)
    check(jitted, Y, K[:, 0] > 1)
    assert jitted.trace_count == 1
    check(jitted, Y, K[:, 0] < 1)


def writes_pairs(z):
    z.view(float)[0] = 1


def writes_a_grid(z):
    np.meshgrid(z[0], copy=False)[0][0] = 1


def leaves_the_array(z):
    return as_strided(z, (25,), (z.itemsize,))


def filters_integers(z):
    return ndimage.laplace(z.real.astype(int))


def lacks_a_function(z):
    return special.gamma(z.real)


@pytest.mark.parametrize(
    ("function", "text", "match"),
    [
        (writes_pairs, "view", "may share its memory"),
        (writes_a_grid, "meshgrid", "may share its memory"),
        (leaves_the_array, "as_strided", "only within an array"),
        (filters_integers, "laplace", "astype"),
        (lacks_a_function, "gamma", r"scipy\.special\.gamma is not supported"),
    ],
)
def test_refusals(function, text, match):
    assert_fails_at(function, [Z.copy()], text, match)


def test_a_difference_of_order_zero_is_the_array():
    x = V.copy()
    offload.jit(lambda x: np.diff(x, 0).fill(1))(x)
    assert x.tolist() == [1] * 6

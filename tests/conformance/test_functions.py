"""The functions that are made of other nodes, against NumPy."""

import numpy as np
import pytest

from .reference import assert_agree, epsilons, identical, normal, numpy_values, small_integers
from .test_arrays import assert_as_numpy, formula_of
from .test_language import assert_points_at, refusal_of

ODD = np.array([0, -0.0, 1.5, -2.25, np.inf, -np.inf, np.nan], np.float32)
HOLES = normal((5, 7), "float32", 6)
HOLES[HOLES > 0.7] = np.nan
INPUTS = {
    "v": normal(7, "float32"),
    "x": normal((5, 7), "float32", 1),
    "t": normal((3, 4, 5), "float32", 2),
    "z": normal((5, 7), "complex64", 3),
    "m": normal((5, 7), "float32", 4) > 0,
    "d": normal((5, 7), "float64", 5),
    "k": small_integers((5, 7), "int64"),
    "u": small_integers(7, "uint8"),
    "s": normal(90, "float32", 7),
    "up": np.sort(normal(41, "float32", 8)),
    "odd": ODD,
    "holes": HOLES,
    "none": np.zeros((0, 7), np.float32),
}

EXACT = {
    "repeated": """
        tile(v, 3); tile(x, 2); tile(x, (2, 1, 3)); tile(t, (0, 2)); tile(v[0], 2); tile(none, 2)
        tile(u, (2, 2)); repeat(x, 2); repeat(x, 3, axis=0); t.repeat(2, -2); repeat(v[0], 4)
        repeat(m, 0, 1); tile(x.T + 1, (2, 2))[1::3]; repeat(x, 2, 0).repeat(2, 1) * 2; tile(x, ())
        kron(x, t); kron(v, x[:2]); kron(v[0], x); kron(m, m); kron(k, k[:2]); kron(none, x)
    """,
    "joined": """
        append(x, v); append(x, v[None], axis=0); append(v, v[0]); append(m, m, 1); append(u, v)
        column_stack((v, v * 2, x.T)); column_stack([v[0], v[1]]); dstack((x, x)); dstack([v, v])
        dstack((t, t[..., 0])); concat((x, x), axis=1); atleast_1d(v[0]); atleast_2d(v)
        atleast_3d(v); atleast_3d(x); atleast_3d(v[0]); atleast_2d(t); ascontiguousarray(v[0])
        ascontiguousarray(x.T, dtype=float64); asfortranarray(x); asanyarray(x)
        permute_dims(t, (1, 0, 2)); x.astype(np.bool_); intp(x)
    """,
    "cut": """
        split(t, 2, axis=1)[1]; split(v, [2, 5])[1]; split(v, [5, 2, 99])[2]; split(v, [-2])[1]
        array_split(v, 3)[0]; array_split(x, 3, -1)[2]; array_split(v, 9)[8]; hsplit(v, 7)[3]
        hsplit(t, 2)[0]; vsplit(x, [1])[1]; dsplit(t, [1, 3])[2]; rot90(x); rot90(x, 2)
        rot90(x, -1); rot90(t, 5, (2, 0)); rot90(t, 4); tril(x); triu(x, 2); tril(t, -1); triu(v)
        tril(m, 1); triu(u, -9); tril(holes); tri(3, 4, 1, dtype=float32); diag(x); diag(x, -1)
        diag(v); diag(odd, 2); diag(u, -1); diag(m[0]); diag(none[:, 0], 1)
    """,
    "windows": """
        sliding_window_view(s, 8)[::4]; sliding_window_view(x, (2, 3)); sliding_window_view(v, 7)
        np.lib.stride_tricks.sliding_window_view(t, 2, axis=1).max(-1); sliding_window_view(v, 0)
        sliding_window_view(x * v, (2, 2), (1, 1)); sliding_window_view(x.T, 3, -1)[::-2] + 1
    """,
    "elementwise": """
        nan_to_num(odd); nan_to_num(odd, nan=-1, posinf=5, neginf=v[0]); nan_to_num(k)
        nan_to_num(m); nan_to_num(float64(odd)); nan_to_num(odd * 1j + v, nan=7); divmod(x, v)[0]
        divmod(k, -3)[1]; modf(odd)[0]; modf(odd)[1]; signbit(modf(odd[:6])[0]); modf(k)[0]
        modf(int16(k))[1]; isclose(x, x + 1e-5 * v); isclose(odd, odd)
        isclose(odd, -odd, equal_nan=True); isclose(k, u, atol=1)
        isclose(z, z * 1.01, rtol=abs(v) / 50); allclose(x, x * 1.000001); allclose(x, v)
        allclose(none, 1); allclose(1, 1); array_equal(x, x + 0); array_equal(x, v)
        array_equal(odd, odd); array_equal(odd, odd, equal_nan=True); select([m], [k])
        select([x > 1, m, v < 0], [x, u, 0.5], default=-1); polyval(k[0], k); polyval(v[:2], odd)
        add.outer(v, x); np.subtract.outer(x, v); multiply.outer(v[0], v); greater.outer(u, u)
        x * x[:1, :1].item(); k[0, 0].item() * v; m[0, 0].item(); z[0, 0].item().imag * v
        unravel_index(argmax(t), t.shape)[1]; unravel_index(k, (2, 4))[0]
        unravel_index(k, (2, 4), order="F")[0]
    """,
    "picked": """
        ptp(x); ptp(t, (0, 2), keepdims=True); ptp(k, axis=1); ptp(holes, 0); nanargmax(holes)
        nanargmin(holes, axis=1); nanargmax(holes, 0, keepdims=True); nanargmin(k); nanargmax(odd)
        add.reduce(k); add.reduce(k, None); multiply.reduce(k, 1, keepdims=True); minimum.reduce(x)
        np.maximum.reduce([x, -x, x * x]); maximum.reduce(t, axis=(0, 1), initial=1)
        add.reduce(v[0]); fmax.reduce(holes); logical_and.reduce([m, x > 0])
        logical_or.reduce(m, axis=-1); ptp(x[m]); nanargmax(holes[m]); maximum.reduce(x[m])
        sum(ptp(k[m[:, 0]], axis=1))
    """,
    "searched": """
        searchsorted(up, x); searchsorted(up, up, side="right"); up.searchsorted(odd)
        searchsorted(append(up, odd[-1]), odd); searchsorted(append(up[:5], odd[-1]), odd, "right")
        searchsorted(none[:, 0], v); searchsorted(up[:17], v[0]); searchsorted([2, 2, 4], k)
        digitize(x, up); digitize(up, up[::-1]); digitize(k, [1, 3, 6], right=True)
        digitize(k, [6, 3, 1], True); digitize(odd, [0]); digitize(v, [])
    """,
    "counted": """
        histogram(d, 7)[1]; histogram(x, 4, (-1, 1))[1]; histogram(x, 10, (0, 1))[1]
        histogram(k)[1]; histogram(x, 30, (-3, 3))[1]; histogram(d * 0)[1]
        histogram_bin_edges(d, 3, (0, 1)); histogram_bin_edges(d); histogram(none)[1]
        histogram(x, up)[0]; histogram(up, up[3:30])[0]; histogram(x, up)[1]
        histogram(odd, [-inf, 0, 0, 1.5])[0]; histogram(k, [1, 2, 7])[0]
        histogram(x, [-1, 0, 2], weights=k)[0]; histogram(d[m])[0]; histogram(d[m])[1]
        histogram(x[m], up, weights=k[m])[0]; histogram(d[d > 9], 2)[1]; histogram(v[0], 3)[0]
        histogram(s, arange(-32768, 32769))[0]
    """,
}

ROUNDED = {
    "elementwise": """
        sinc(x); sinc(odd); sinc(k); sinc(z); float_power(x, 2); float_power(k, -1)
        float_power(z, v); polyval(v, x); polyval([2, 0.5, -1], d); polyval(z[0, :3], v)
        special.erf(x); erfc(u); scipy.special.erfc(d); expit(x); logaddexp(x, u); logaddexp2(k, 1)
    """,
    "averages": """
        average(x); average(k, 0); average(x, weights=x * x); average(x, 1, v * v)
        average(k, 0, k[:, 0]); average(t, (2, 0), abs(t[:, 0].T), keepdims=True)
        average(x, 1, u, returned=True)[1]; average(t, 1, returned=True)[1]; average(z, weights=m)
        average(u, weights=u); average(m, 0, d); average(x[m]); average(x[m], weights=d[m] ** 2)
        average(x[m[:, 0]], 0, k[m[:, 0], 0]); nanprod(holes); nanprod(holes, axis=0, keepdims=True)
        nanprod(k[0]); nanprod(holes[m]); cov(x); cov(v); cov(v, u); cov(x, rowvar=False)
        cov(x, v, bias=True); cov(z, ddof=2); cov(x.T, v, False); cov(x, dtype=float32); cov(v[:1])
        corrcoef(d); corrcoef(v, u); corrcoef(v); corrcoef(z, rowvar=False); cov(x, rowvar=None)
        histogram(d, 5, density=True)[0]; histogram(d, float64(up), density=True, weights=d * d)[0]
    """,
    "products": """
        tensordot(t, x, 1); tensordot(x, x); tensordot(v, x, 0); tensordot(t, t, ([2, 0], [-1, 0]))
        tensordot(x, z, (0, 0)); tensordot(k, k.T, axes=1); tensordot(none, none, (0, 0))
        cross(v[:3], v[4:]); cross(x[:, :3], v[:3]); cross(t, t[::-1], axis=0)
        cross(k[0, :3], k[1, :3]); cross(x[:3].T, z[2:], axisb=0, axisc=0); vecdot(z, z[0])
        vecdot(x, t[0, :1].T, axis=0); linalg.norm(v, 1); linalg.norm(v, inf)
        linalg.norm(z, -inf, axis=0); linalg.norm(x, 3, 1, True); linalg.norm(m * x, 0, 1)
        linalg.norm(k, 1); linalg.norm(x, inf); linalg.norm(x, -1, keepdims=True)
        linalg.norm(t, -inf, (2, 0)); linalg.norm(t, 1, (2, 0)); linalg.norm(x, "fro")
        linalg.norm(v, 2)
    """,
    "calculus": """
        gradient(v); gradient(x)[0]; gradient(x, 0.5)[1]; gradient(t, 2, 0.5, axis=(2, 0))[1]
        gradient(v, True); linspace(float32(0), 1, 4, endpoint=None)
        gradient(k, axis=1); gradient(z, edge_order=2)[1]; gradient(v[:2]); gradient(odd)
        gradient(where(arange(7), v, -inf), cumsum(u)); gradient(d, cumsum(k[0]), axis=1)
        gradient(x, 2, cumsum(u), edge_order=2)[1]; trapezoid(v); trapezoid(x, dx=0.1, axis=0)
        trapezoid(x, v); trapezoid(t, t[0, :, 0], axis=1); trapezoid(k); trapezoid(z, x)
        trapezoid(v[:1]); trapezoid(none, axis=0); unwrap(s * 3)[:20]; unwrap(x * 4, axis=0)
        unwrap(d * 4, period=3); unwrap(d * 4, 5); unwrap(v[:1])
    """,
    "convolutions": """
        convolve(s, v); convolve(v, s, "same"); convolve(s, v[:4], "same"); convolve(s, up, "valid")
        convolve(up, s); convolve(v, v[0]); convolve(k[0], k[1]); convolve(m[0], m[1, :3], "same")
        convolve(z[0], v); convolve(v, odd[-2:]); correlate(s, v); correlate(z[0], z[1, :4], "full")
        correlate(z[0, :4], z[1], "same"); correlate(v[:4], s, "full"); correlate(v, v)
    """,
    "made": """
        hanning(8); hamming(7); blackman(9); bartlett(6); hanning(1); hamming(0); logspace(-1, 1, 5)
        logspace(0, 3, 4, False, base=2, dtype=float32); linspace(0, 1, 5, retstep=True)[1]
        linspace(0, v, 4, False, True)[1]; linspace(0, 1, 1, retstep=True)[1]; interp(x, up, s[:41])
        interp(odd, up[:3], v[:3], left=-9, right=9); interp(up, up, up ** 2)
        interp(k, [1, 2, 4, 7], [-inf, -inf, 0, 3]); interp(odd, [1.5], [2])
        interp(0.5, [0, 1], v[:2])
    """,
}


@pytest.mark.parametrize("group", EXACT)
def test_values_are_numpys_own(host, group):
    assert_as_numpy(host, EXACT[group], INPUTS)


@pytest.mark.parametrize("group", ROUNDED)
def test_values_are_close_to_numpys(host, group):
    assert_as_numpy(host, ROUNDED[group], INPUTS, epsilons(16, scale=1))


def test_single_precision_on_each_back_end(target):
    """The spellings with `dtype` that NumPy lacks are held to its float64 values."""
    text = formula_of("""
        convolve(s, v, "same") + sinc(s) * hanning(90, dtype=float32); tile(v, 3)[:20] + s[:20]
        sliding_window_view(s, 8)[::4].sum(axis=1); interp(s, up, s[:41], dtype=float32)
        histogram(s, up, density=True)[0]; histogram(s, 70)[1]; nanargmax(holes, 1)
        average(x, 1, v * v); cov(x, dtype=float32)
    """)
    actual = target.evaluate(text, INPUTS)
    assert {x.dtype.name for x in actual.values()} == {"float32", "int64"}
    expected = numpy_values(text.replace(", dtype=float32", ""), INPUTS)
    assert_agree(actual, expected, epsilons(16, scale=1))


def test_integers_stay_exact(host):
    inputs = {"a": np.array([-128, 127, 100], np.int8)}
    text = formula_of("ptp(a); convolve(a, a); cross(a, a[::-1]); polyval(a, a); kron(a, a)")
    wide = numpy_values(text, {"a": inputs["a"].astype(np.int64)})
    assert_agree(host.evaluate(text, inputs), wide, identical)


def test_several_results_are_taken_apart(host):
    text = "counts, edges = histogram(d, 4)\nq, r = divmod(k, 3)\ngy, gx = gradient(k)"
    assert_agree(host.evaluate(text, INPUTS), numpy_values(text, INPUTS), identical)


def test_a_variable_may_be_named_like_a_module(host):
    assert_as_numpy(host, "special = x + 1; special.max(); special.T", INPUTS)


ERRORS = {
    "«tile(x, -1)»": "cannot be negative",
    "«tile(x, 2**60)»": "too many elements",
    "«repeat(none, 2**60, 1)»": "too many elements",
    "repeat(v, «u»)": "one count",
    "«split(v, 2)»[0]": "array_split",
    "«array_split(v, 0)»[0]": "at least one",
    "«array_split(v, 10**9)»[0]": "over the limit",
    "«array_split(v, 2)»": "gives 2 values",
    "«rot90(v)»": "out of bounds",
    "«rot90(x, 1, (0, -2))»": "twice",
    "«sliding_window_view(v, 8)»": "from 0 to 7",
    "«sliding_window_view(x, 2)»": "each of the 2 axes",
    "«diag(t)»": "diagonal",
    "«tril(v[0])»": "takes a matrix",
    "«kron(t[None, None], t)»": "at most 4",
    "«tensordot(x, x, 1)»": "must agree",
    "«cross(v, v)»": "three elements",
    "linalg.norm(x, «2»)": '"fro"',
    'linalg.norm(v, «"fro"»)': "a vector takes a number",
    "«linalg.norm(t, 1)»": "one axis or two",
    "«gradient(v[:2], edge_order=2)»": "more than 2 samples",
    "«gradient(x, 1, 2, 3)»": "one for each",
    "«gradient(x, v)»": "do not fit axis 0",
    "«convolve(x, v)»": "vectors",
    "correlate(«x[m]», v)": "selected by a mask",
    "«convolve(v, [])»": "some elements",
    "nan_to_num(x, copy=«False»)": "x[...] =",
    "nan_to_num(k, nan=«v»)": "single real number",
    "«select([x], [x])»": "masks",
    "«select([m, m], [x])»": "a choice for each",
    "«x.item()»": "one element",
    "average(x, weights=«v»)": "`axis`",
    "average(x[m], weights=«x[~m]»)": "another mask",
    "cov(«t»)": "vector or a matrix",
    "sum(add.reduce(x.T[:, :2], out=«(0, 0)»))": "one array",
    "maximum.reduce(x, dtype=«float64»)": "leave it out",
    "histogram(v, «x»)[0]": "real vector",
    'histogram(x, «"auto"»)[0]': "their edges",
    "«histogram(x, [1])»[0]": "from 1 to 65536",
    "«histogram(x[m], weights=x)»[0]": "same mask",
    "«erf(z)»": "abs()",
}


@pytest.mark.parametrize("marked", ERRORS)
def test_errors_point_at_the_place(host, marked):
    assert_points_at(host, marked, ERRORS[marked], INPUTS)


FAULTS = {
    "nanargmax(holes + where(v > v.min(), 0, nan), axis=0)": "all NaN",
    "average(x, weights=x * 0)": "add up to 0",
    "histogram(x, v)[0]": "not in order",
    "digitize(x, v)": "neither rise nor fall",
    "histogram_bin_edges(odd)": "not finite",
    "histogram(odd[:5])[1]": "not finite",
    "unravel_index(k, (2, 3))[0]": "out of bounds",
}


@pytest.mark.parametrize("text", FAULTS)
def test_data_that_has_no_result_is_an_error(host, text):
    assert FAULTS[text] in refusal_of(host, text, INPUTS)


def test_a_slice_of_nan_is_an_error_on_each_back_end(target):
    inputs = {"holes": np.where(np.arange(5)[:, None] == 3, np.nan, HOLES)}
    assert "all NaN" in refusal_of(target, "nanargmax(holes, 1)", inputs)

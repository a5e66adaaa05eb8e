"""In-place statements, assignment into views, and masks, against NumPy running the same text."""

import textwrap

import numpy as np
import pytest

from liboffload import Formula, OffloadError

from .backends import results_of
from .random_statements import random_program, run_in_numpy, small_inputs
from .reference import assert_agree, epsilons, identical, normal, small_integers
from .test_arrays import INPUTS as ARRAYS
from .test_budgets import run_on_files
from .test_language import assert_points_at

INPUTS = ARRAYS | {
    "i": small_integers((5, 7), "int32", 5) - 4,
    "h": small_integers(7, "uint32", 6) << 29,
    "r": np.array([True, False, True, True, False]),
    "c": np.arange(7) % 3 == 1,
    "f": np.asfortranarray(normal((5, 7), "float32", 7)),
    "n": 3,
}


def assert_as_numpy(target, text, compare=identical, inputs=INPUTS):
    """Names that end in _ are no results."""
    text = textwrap.dedent(text)
    before = {name: np.copy(x) for name, x in inputs.items()}
    expected = run_in_numpy(text, inputs)
    actual = target.evaluate(text, inputs, list(expected))
    assert {n: x.dtype for n, x in actual.items()} == {n: x.dtype for n, x in expected.items()}
    assert_agree(actual, expected, compare)
    assert all(np.array_equal(inputs[name], x, equal_nan=True) for name, x in before.items())


def assigning(cases):
    lines = (case.strip() for case in cases.replace(";", "\n").splitlines())
    return "\n".join(x if " = " in x else f"y{i} = {x}" for i, x in enumerate(lines) if x)


EXACT = {
    "in_place": """
        x += v; x *= 2; x -= x[::-1]; x /= 4; k *= 9999; k //= u; k %= 100; k <<= 9; k >>= 1
        k &= 0x7FF; k |= u; k ^= -1; u -= 5; u **= 3; m |= c; m ^= True; z *= 1j; z += x; i += m
        h *= h + uint32(0xFFFFFFFF); h <<= 3; h += 7; h **= 5; s = sum(k); s += 1
        total = float32(n); total *= 0.5; shape_ = x.shape; shape_ += (1,); e = ones(shape_, int8)
        e += k[..., None]; g = eye(7, dtype=int32); g @= i.T @ i; p = array(1, int8); q = p
        q += 127; w = u % 2; w += prod(w); w += cumprod(w % 2); w += cumsum(w[None], 0)[0]
    """,
    "targets": """
        a = b = x + 0; a += 1; d, v[0] = v[1], v[2]; v[3], v[4] = v[4], v[3]
        t[0], t[1] = t[1], t[0]; (p, q), [w] = k[:2], k[4:]; p -= q; j, u[j] = 2, 9
        u[1], u[0] = u[:2]; i[0, 0] = y = i[1, 1] = 2.9; i[2, 2] += 0.5; g = f[(0, 1)]
    """,
    "views": """
        x[1:-1] = v; x[::2, 0] += 1; x[0][1:] = x[4, :-1]; x.T[1:] = x.T[:-1]; x[-1, -1] = n
        t.reshape(6, 10)[1:5:2, 3:] = 7; t.ravel()[::11] = 0; t[...] *= 2; t[None, 2] = t[:1]
        z.real = x; z.imag[1:3] = 2; z[0].imag *= -1; z.real[:, ::3] += 1; k[:] = x * 50
        k[0] = [1, 2, 3, 4, 5, 6, -7.5]; m[::-2, 1:] = i[:3, 1:]; u[::2] = 1; u[1::2] = 2
        f[1:, 2] = v[:4]; none[:, 1] = 3; flip(i, 1)[1:4, 5:1:-2] = [[1], [2], [3]]
    """,
    "aliases": """
        a = x; b = x[1:]; d = x.copy(); e = x.flatten(); g = x + 0; p = x.astype(float32)
        q = asarray(x); w = x.reshape(-1); j = x.T.ravel(); o = x[0, 0]; b += 1; g *= 2; w[3] = 0
        pair_ = [k, k[0]]; pair_[1] += 1; k[0, 0] = 5; both = concatenate([pair_[0][0], pair_[1]])
        grid = indices((2, 3)); rows, columns = grid; rows += 1; first = grid[0]
    """,
    "functions_that_share": """
        a, b = split(x, [2]); a += 1; rot90(x)[0] = 2; atleast_3d(v)[0, 1] = 3; d = tile(v, 1)
        e = np.lib.stride_tricks.sliding_window_view(v, 3); g = diagonal(x); float32(x)[1] = 4
        ascontiguousarray(x[3:])[0] = 6; p = ascontiguousarray(x[:, ::2]); p += 1; v *= 2
        moveaxis(t, 0, 2)[1] = 7; real(z)[0] = 8; q = conj(x); q += 1
        x.conj()[2] = 5; w, j = meshgrid(v, v); w += 1
    """,
    "rows_and_edges": """
        y = empty((4, 7), float32); y[0] = v; y[1] = y[0] * 2; y[2] = y[1] + y[0]; y[3] = y[2, ::-1]
        x[1:-1, 1:-1] = 0.25 * (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:])
        x[0] = x[1]; x[-1] = x[-2]; x[:, 0] = x[:, 1]; x[:, -1] = x[:, -2]; corner = x[4, :0:-3]
    """,
    "masks": """
        x[m] = 0; x[x < 0] *= -1; x[r] += v; x[:, c] = -x[:, c]; x[r, 0] = 5
        k[m] = (k * 2)[m] + i[m]; t[1, :, r] = t[0, :, r]; t[t[..., 0] > 0] = [1, 2, 3, 4, 5]
        z[~m] = x[~m] * 1j; m[m] = i[m] > 0; s_ = i[i > 0]; s_[s_ > 1] = 9; s_ += 1; i[i > 0] = s_
        u[c] = [8, 9]; f[r] = f[:3]; v[n > 2] += 1; i[i < 0] //= k[i < 0]
        k[r] = cumsum(k[r], axis=0); h[c] = u[int8(u % 7)[c]]
    """,
    "functions": """
        add(x, 1, out=x); multiply(x, v, x); y = negative(x[0], out=x[1], where=c); y += 1
        q = floor_divide(k, i, out=zeros_like(k), where=i != 0); clip(i, -1, 2, out=(i,))
        max(t, axis=0, out=t[0]); copyto(z, x, where=m); putmask(k, m, [1, 2, 3]); u.fill(4)
        fill_diagonal(f, 0); fill_diagonal(t[:, :3, :3], [1, 2]); copyto(i[0], v * 9, "unsafe")
        power(k, -i, out=k, where=i <= 0)
    """,
}


@pytest.mark.parametrize("case", EXACT)
def test_statements(target, case):
    assert_as_numpy(target, EXACT[case])


SELECTIONS = {
    "folds": """
        sum(log(x[x > 0])); prod(x[m]); mean(x[m]); var(x[m]); std(z[m], ddof=1); x[m].min()
        max(z[m]); linalg.norm(x[m]); any(x[m] > 9); all(x[m] < 9); count_nonzero(i[m]); mean(z[m])
        sum(int64(i[i > 0]) ** i[i > 0]); sum(k[i != 0] // i[i != 0]); min(k[m]); mean(k[m])
        len(x[m]); x[r].size; x[:, c].shape[1]; dot(x[m], f[m]); vdot(z[m], z[m]); sum(x[x > 9])
        s_ = x[m]; sum((s_ - mean(s_)) ** 2); mean(s_[s_ > 0]); argmax(s_); argmin(i[m])
        mean(x[x > 9]); max(x[x > 9], initial=-1); var(x[0, :2][x[0, :2] < 9], ddof=2)
    """,
    "nan": """
        w_ = where(m, x, nan); mean(w_[m]); mean(w_[r]); var(w_[r]); max(w_[m]); max(w_[r])
        nansum(w_[r]); nanmean(w_[r]); nanstd(w_[r]); nanmin(w_[r]); argmax(w_[:, c]); median(w_[r])
        median(w_[m]); nanmedian(w_[r]); argmax(full_like(x, -inf)[~r])
    """,
    "axes": """
        sum(x[r], axis=0); mean(x[:, c], axis=1, keepdims=True); argmax(x[r], axis=0); x[r].T @ f[r]
        max(sum(x[r], axis=1)); sum(x[r] @ v); std(x[r][:, 2]); max(t[1, :, r], axis=0)
        sum(x[r] * x[r, 0][:, None], axis=0); s_ = t[t[..., 0] > 0]; min(s_[s_ > 0])
        max(s_.ravel()); a_, b_ = x[r, :2].T; sum(a_ * b_); sum(v[i[m]])
        percentile(x[r], 30, axis=0); max(cumsum(x[m]))
    """,
    "where": """
        sum(x, where=m); prod(x, axis=0, where=m, initial=2); mean(x, axis=1, where=c)
        any(m, where=c); std(x, where=m, ddof=1); min(i // 4, axis=0, where=i > 2, initial=99)
        all(m, 1, where=m); max(none, axis=0, initial=2); nanmax(x, initial=9); sum(k, initial=3)
        sum(x, axis=()); max(k, axis=(), keepdims=True); var(x, axis=(), where=m)
    """,
}


@pytest.mark.parametrize("case", SELECTIONS)
def test_selections(target, case):
    assert_as_numpy(target, assigning(SELECTIONS[case]), epsilons(40, 1))


def test_selected_integers_keep_their_digits(host):
    times = small_integers(40, "int64") + 2**62
    inputs = {"a": times, "m": np.arange(40) % 3 > 0, "b": np.array([2**62, 3, 2**62])}
    text = "y = mean(a[m]); s = std(a[m]); p = sum(b[b < 9] ** 5)"
    values = host.evaluate(text, inputs, ["y", "s", "p"])
    assert values["y"] == pytest.approx(2.0**62, rel=1e-15)
    assert values["s"] == pytest.approx(np.std(times[inputs["m"]] - 2**62), rel=1e-12)
    assert values["p"] == 3**5


def test_a_piece_of_one_element_spares_its_neighbours(target):
    text = "x[:, :1] = 7; y = broadcast_to(x, (2, 1, 3))"
    inputs = {"x": np.array([[1, 2, 4]], np.float32)}
    assert target.evaluate(text, inputs, ["y"])["y"].tolist() == [[[7, 2, 4]]] * 2


def test_rows_and_columns_in_turn(host):
    text = "\n".join(f"x[{i}] += x[{i - 1}] % 3; x[:, {i * 7 % 90}] -= 1" for i in range(60))
    assert_as_numpy(host, text, inputs={"x": small_integers((90, 90), "float32")})


def test_random_programs(target):
    """The interpreter has no kernels to build, and so takes the most."""
    count = 60 if target.backend.label == "cpu-no-compiler" else 1
    for seed in range(count):
        shape = [(6, 9), (4, 1, 12), (24,)][seed % 3]
        inputs = small_inputs(seed, [shape, shape, shape[-1:]])
        text, expected = random_program(seed, inputs, 10)
        actual = target.evaluate(text, inputs, list(expected))
        assert [x.dtype for x in actual.values()] == [x.dtype for x in expected.values()], text
        assert all(np.array_equal(actual[name], x) for name, x in expected.items()), text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("y = max(x[x > 9])", r"`max\(x\[x > 9\]\)` has no value"),
        ("y = argmin(i[i > 9])", "selects nothing"),
        ("x[m] = v; y = x", "`v` is not as long as the selection"),
        ("k[0] = n * 20000; y = k", "overflows int16"),
    ],
)
def test_faults_end_the_run(target, text, cause):
    with pytest.raises(OffloadError, match=cause):
        target.evaluate(text, INPUTS, ["y"])


ERRORS = {
    "«k += 0.5»": "float64, which an array of int16 cannot take",
    "«u += k[0]»": "convert with astype",
    "«x *= z»": "complex64",
    "«u += 300»": "out of bounds for uint8",
    "«v += x»": "does not fit in shape (7,)",
    "k[0] = «1e9»": "out of bounds for int16",
    "k[m] = «nan»": "out of bounds for int16",
    "«array([300.0], dtype=int8)»": "out of bounds for int8",
    "x[0] = «2j»": ".real",
    "x[:, 0] = «v»": "does not fit in shape (5,)",
    "«x[m]»[0] = 1": "copy",
    "«x.T.ravel()»[0] = 1": "copy",
    "y = f.ravel(); y += 1; sum(«f»)": "copy()",
    "y = broadcast_to(v, (2, 7)); «y» += 1": "read-only",
    "«x.imag» = 1": "read-only",
    "«x.shape» = 35": "reshape",
    "s = sum(x); «s»[...] = 1": "not an array",
    "a = [1, 2]; «a»[0] = 3": "array()",
    "«s» = x[m]; sum(x)": "sum(x[mask])",
    "sum(x[m] + «x[~m]»)": "another mask",
    "x[m] = «x[x > 0]»": "another mask",
    "x[0] = «v[c]»": "its length is not known",
    "sum(«x[m]»[:3])": "its length is not known",
    "sum(x[«c»])": "the mask has shape (7,)",
    "sum(x[r, «c»])": "only one mask",
    "sum(x[r][:, «c»])": "combine the masks",
    "sqrt(x, where=«m»)": "out=",
    "sum(x, where=«k»)": "must be a mask",
    "«max(x, where=m)»": "initial=",
    "y = «x.fill(0)»": "a line of its own",
    "«[x, x]».fill(0)": "not an array",
    "a = [x, x]; add(x, 1, out=«a»)": "one array",
    "divmod(x, 2, out=«x»)": "one result",
    "a, b = «x»": "5 items",
}


@pytest.mark.parametrize("marked", ERRORS)
def test_errors(host, marked):
    assert_points_at(host, marked, ERRORS[marked], INPUTS)


def test_a_named_selection_is_no_result(host):
    with pytest.raises(OffloadError, match="`s` is selected by a mask"):
        Formula(host.device, "s = x[m]; y = sum(s)", INPUTS, ["s"])


def test_files_larger_than_the_budget_stay_as_they_are(target, tmp_path):
    shape, *_ = target.affordable([(1100, 1000), (60, 200)], 4)
    arrays = {"x": small_integers(shape, "float32")}
    text = "x[1:-1, 1:-1] = x[2:, 1:-1] - x[1:-1, :-2]; x[0] = x[1]; x[x < 0] *= -2; x[::2, 3] += 1"
    options = ("-o", tmp_path / "y.npy", "--memory", "3MiB", "--device-memory", "3MiB")
    results_of(run_on_files(target, tmp_path, text, arrays, *options))
    assert np.array_equal(np.load(tmp_path / "y.npy"), run_in_numpy(text, arrays)["x"])
    assert np.array_equal(np.load(tmp_path / "x.npy"), arrays["x"])

"""Indexing by arrays, and bincount, against NumPy."""

import textwrap

import numpy as np
import pytest

from liboffload import STATUS_INVALID, OffloadError

from .backends import Target, results_of
from .reference import epsilons, normal, small_integers
from .test_arrays import INPUTS, assert_as_numpy
from .test_budgets import run_on_files

RANDOM = np.random.default_rng(20)
INDEXED = INPUTS | {
    "i": RANDOM.integers(-5, 5, 37),
    "j": RANDOM.integers(-7, 7, 37).astype(np.int8),
    "p": RANDOM.integers(0, 3, (2, 1, 3)).astype(np.uint64),
    "b": RANDOM.integers(0, 256, (5, 7)).astype(np.uint8),
    "lut": normal(256, "float32", 5),
    "f": np.asfortranarray(normal((5, 7), "float32", 6)),
    "n": np.array(-2),
    "s": np.float32([-np.inf, -1, -0.5, -0.5, 0, 0.25, 1, 2, np.nan]),
}
CASES = {
    "arrays": """
        v[j]; x[i, j]; x[i]; x[:, j]; lut[b]; z[i, j]; k[i, j]; u[j]; m[i, j]; f[i, j]
        x[[0, -1, 2]]; x[::-2, [1, 1]]; v[j[j]] * 2 + v[-j // 2]; (x * 2)[i, j]
        none[:, j]; v[[]]; max(x, axis=0)[j]; arange(5)[i]; x[(1, 2)]; x[(1, 2),]
    """,
    "axes": """
        t[p, 1:3, p]; t[:, p, p]; t[1, :, p]; t[..., p]; t[None, p, ..., 2, ::-2]; t[p, ..., p, 0]
        x[arange(5), argmax(x, axis=1)]; v[argmax(v)]; x[n]; x[1:, argmin(v)]; t[p][1, 0, ::2].T
    """,
    "functions": """
        take(x, j); take(x, i, axis=0); x.take(b, axis=-1, mode="wrap"); take(v, j, mode="clip")
        take(v, 3); take_along_axis(x, argmin(x, axis=1, keepdims=True), axis=1)
        take_along_axis(x, b % 5, 0); take_along_axis(x, i, None)
    """,
    "searches": """
        searchsorted(s, x); s.searchsorted(s, "right"); searchsorted(s[:1], j)
        searchsorted(s[:0], v)
        digitize(x, s[:-1]); digitize(j, [3, 0, 0, -4], right=True); searchsorted(s, s[2])
    """,
}


@pytest.mark.parametrize("cases", CASES)
def test_look_ups(target, cases):
    assert_as_numpy(target, CASES[cases], INDEXED)


def test_tables_of_eight_and_sixteen_bytes(target):
    inputs = INDEXED | {"w": small_integers(7, "int64") << 40, "c": normal(7, "complex128")}
    cases = "w[j]; c[j]; c.real[j]" if target.backend.has_float64 else "w[j]"
    assert_as_numpy(target, cases, inputs)


def test_whole_rows_of_tables_too_large_for_parameters(target):
    dtypes = ["bool", "int16", "float32", "int64", "complex64", "complex128"]
    tables = {
        f"t_{name}": small_integers((61, 37), name) for name in dtypes if target.supports(name)
    }
    assert_as_numpy(target, ";".join(f"{name}[i]" for name in tables), INDEXED | tables)


def assert_changes_as_numpy(target, text, names):
    expected = vars(np) | INDEXED
    exec(textwrap.dedent(text), expected)
    actual = target.evaluate(text, INDEXED, list(names))
    for name in names:
        np.testing.assert_array_equal(actual[name], expected[name], name, strict=True)


def test_assigning_at_indices(target):
    text = """
        a = x.copy(); a[i, j] = arange(37); a[[1, 1], ::2] += v[:4]; a[argmax(v) % 5] = 2
        c = z.copy(); c[:, j[:3]] = 1j; d = k.copy(); d.T[(j + 3)[j < 4]] = 7
        g = m.copy(); g[i] = m[0]; h = v[(i + 5)[i < 2]].max()
        p = x.copy(); add.at(p, (i, j), v[j]); q = b.copy(); add.at(q, i, b[0]); add.at(c, i, z[i])
    """
    assert_changes_as_numpy(target, text, "acdghpq")


def test_interp(target):
    x = np.concatenate([normal(50, "float64") * 3, [np.nan, np.inf, -2, 0, 1, 4]])
    inputs = {
        "x": x,
        "p": np.array([-2, 0, 0.5, 1, 3, 4]),
        "y": np.array([1, 5, np.inf, np.inf, 2, 0]),
    }
    if not target.refuses_float64("y = interp(x, p, y)", inputs):
        cases = "interp(x, p, y); interp(x, p[:2], [3, 1], -1, 9); interp(x, p[:1], y[:1], right=2)"
        assert_as_numpy(target, cases, inputs, epsilons(4))


@pytest.mark.parametrize("wrong", [7, -8, 2**32, -(2**63)])
def test_an_index_out_of_bounds_is_an_error(target, wrong):
    j = np.zeros(300, np.int64)
    j[-1] = wrong
    with pytest.raises(OffloadError, match=r"bounds in `v\[j\]`, .* length 7") as refusal:
        target.evaluate("y = 2 * v[j]", {"v": INPUTS["v"], "j": j})
    assert refusal.value.status == STATUS_INVALID


def test_a_large_table_gives_the_same_bits_under_any_budget(target, tmp_path):
    (count,), *_ = target.affordable([(300_001,), (20_001,)], 8)
    table = normal((700, 1100), "float32")
    arrays = {"t": np.asfortranarray(table).astype(">f4"), "s": table[0]}
    arrays |= {"i": RANDOM.integers(-700, 700, count), "j": RANDOM.integers(0, 1100, count)}
    picked = table[arrays["i"], arrays["j"]] * table[0, arrays["j"]]
    totals = []
    for budget in ("3MiB", "256MiB"):
        options = ("--memory", budget, "--device-memory", budget)
        run_on_files(target, tmp_path, "t[i, j] * s[j]", arrays, "-o", tmp_path / "y.npy", *options)
        assert np.array_equal(np.load(tmp_path / "y.npy"), picked)
        process = run_on_files(target, tmp_path, "total = sum(t[i, j] * s[j])", arrays, *options)
        totals += results_of(process)
    assert totals[0] == totals[1]
    assert abs(totals[0]["total"] - picked.sum(dtype=float)) < 1e-5 * abs(picked).sum()


def test_a_scatter_into_a_file(target, tmp_path):
    (count,), *_ = target.affordable([(400_001,), (20_001,)], 8)
    arrays = {"i": RANDOM.integers(0, 700_000, count), "w": normal(count, "float32")}
    options = ("-o", tmp_path / "y.npy", "--memory", "2MiB", "--device-memory", "2MiB")
    run_on_files(target, tmp_path, "bincount(i, w)", arrays, *options)
    assert np.array_equal(np.load(tmp_path / "y.npy"), np.bincount(*arrays.values()))


def test_a_table_in_memory_that_outgrows_the_budget(target):
    inputs = {"t": small_integers((900, 1000), "int16")[::-1], "i": RANDOM.integers(0, 900, 20)}
    with target.backend.open({"memory": "2MiB", "device-memory": "2MiB"}) as device:
        assert_as_numpy(Target(target.backend, device), "t[i]; t[i, i]", inputs)


def test_bincount(target):
    (count,), *_ = target.affordable([(70_001,), (5_001,)])
    inputs = {
        "a": RANDOM.integers(0, 5000, count),
        "b": RANDOM.integers(0, 256, count).astype(np.uint8),
        "w": small_integers(count, "float32"),
        "k": small_integers(count, "int32") << 24,
    }
    cases = """
        bincount(a, minlength=5000); bincount(b, w, 256); bincount(b, weights=k, minlength=300)
        bincount(a > 9, w > 0, 2); bincount(a[:0], minlength=3); bincount(a[:0])
        bincount(b, minlength=256)[b]; bincount(a, w, 5001); bincount(a, k, 5000)
        bincount(a % 4096, minlength=4096); bincount(a[w > 0], w[w > 0], 5000)
        bincount((a - 4000)[a >= 4000], minlength=1000); float32(bincount(b, w, 256)) / 2
    """
    assert_as_numpy(target, cases, inputs)


@pytest.mark.parametrize(("wrong", "cause"), [(-1, "negative"), (2**32 + 1, "minlength")])
def test_a_value_without_a_bin_is_an_error(target, wrong, cause):
    with pytest.raises(OffloadError, match=cause):
        target.evaluate("n = len(bincount(a, minlength=4))", {"a": np.array([1, wrong, 2])})

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import offload

from .test_inputs import LAYOUTS

RNG = np.random.default_rng(2)
# Eighths, so that every precision holds them and all sums are exact.
A, B, C = (RNG.integers(-16, 16, shape).astype("f") / 8 for shape in [(9, 21), (21, 13), (9, 13)])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(layout):
    a, b, bias = map(layout, (A, B, C))
    expected = np.asarray(a) @ np.asarray(b) + np.asarray(bias)
    assert_array_equal(offload.gemm(a, b, bias=bias), expected, strict=True)


@pytest.mark.parametrize("bias", [0.5, C[0], C[:, :1], C[:1], C.T.copy().T, C.tolist()])
def test_bias_and_activation(bias):
    found = offload.gemm(A, B, bias=bias, alpha=0.5, beta=2, activation="tanh")
    assert_allclose(found, np.tanh(0.5 * np.float64(A @ B) + 2 * np.array(bias)), atol=1e-6)


def test_the_slope_of_leaky_relu():
    for given, slope in ({}, 0.01), ({"negative_slope": -2}, -2):
        found = offload.gemm(A, B, activation="leaky_relu", **given)
        assert_allclose(found, np.where(A @ B > 0, A @ B, slope * (A @ B)), rtol=1e-6)
    with pytest.raises(ValueError, match="negative_slope"):
        offload.gemm(A, B, activation="leaky_relu", negative_slope=np.nan)


@pytest.mark.parametrize(
    ("a", "b"),
    [(A[0], B), (A, B[:, 0]), (A[0], B[:, 0]), (A[:0], B), (A[:, :0], B[:0]), (A[:1, ::-1], B)],
)
def test_vectors_and_empty_matrices(a, b):
    assert_array_equal(offload.gemm(a, b, bias=a @ b), 2 * (a @ b), strict=True)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_precisions(precision, dtype):
    found = offload.gemm(A.astype(dtype), B.T.astype(dtype), transpose_b=True, precision=precision)
    assert_array_equal(found, A @ B, strict=True)


@pytest.mark.parametrize(
    ("a", "b", "others", "dtype"),
    [
        (np.float16(A), np.float16(B), {"bias": 0.5, "alpha": np.float64(2)}, "f4"),
        (np.int16(8 * A), B, {}, "f4"),
        (np.int8(8 * A), B > 0, {}, "f8"),
        (A, np.float64(B), {"alpha": 0.1}, "f8"),
        (A, B, {"bias": np.float64(C) / 3}, "f8"),
        (A, B, {"bias": 0.5j}, "c8"),
        (A * 1j + 1, B, {"bias": C, "alpha": 2 - 1j, "beta": 1j}, "c8"),
        (np.asfortranarray(A + 1j), (B[::-1] * np.complex128(1 + 2j))[::-1], {"alpha": 0.1}, "c16"),
        (A[0] * 1j, B[:, 0] + 1j, {}, "c8"),
        (A[:, :0] * 1j, B[:0], {"bias": C}, "c8"),
    ],
)
def test_the_precision_follows_the_types(a, b, others, dtype):
    alpha, beta, bias = ({"alpha": 1, "beta": 1, "bias": 0} | others).values()
    expected = np.asarray(alpha * (a.astype(dtype) @ b.astype(dtype)) + beta * bias, dtype)
    assert_array_equal(offload.gemm(a, b, **others), expected, strict=True)
    kept_a, kept_b, out = (offload.keep(x, device="fpga:emu") for x in (a, b, 0 * expected))
    if dtype != "f4":
        offload.gemm(kept_a, kept_b, out=out, **others)
        assert_array_equal(np.asarray(out), expected, strict=True)


def test_files(tmp_path):
    np.save(tmp_path / "a.npy", A.T)
    assert_array_equal(offload.gemm(tmp_path / "a.npy", B, transpose_a=True), A @ B)


@pytest.mark.parametrize("layout", ["plain", "fortran", "gaps", "unaligned", "big-endian"])
def test_out_may_lie_anywhere_and_be_an_input(layout):
    out = LAYOUTS[layout](np.zeros_like(C))
    assert offload.gemm(A, B, out=out) is out
    offload.gemm(out, B[:13], bias=out, out=out)
    assert_array_equal(out, A @ B @ B[:13] + A @ B)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"b": A}, ValueError, r"\(9, 21\) and \(9, 21\)"),
        ({"b": B * 1j, "precision": "fp64"}, TypeError, "b is complex"),
        ({"alpha": 1j, "precision": "fp32"}, TypeError, "alpha is complex"),
        ({"b": B * 1j, "activation": "relu"}, ValueError, "relu takes real numbers"),
        ({"b": B * 1j, "out": C.copy()}, TypeError, "the product is complex64"),
        ({"bias": A}, ValueError, "does not broadcast"),
        ({"activation": "swish"}, ValueError, "relu"),
        ({"block": "3x77"}, ValueError, "3x77"),
        ({"out": A.copy()}, ValueError, "shape"),
        ({"out": np.zeros(C.shape, int)}, TypeError, "floats"),
        ({"out": LAYOUTS["read-only"](C)}, ValueError, "read-only"),
    ],
)
def test_what_is_refused(change, error, words):
    with pytest.raises(error, match=words):
        offload.gemm(**{"a": A, "b": B} | change)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"b": B * np.float64(1e39), "precision": "fp32"},
            "b holds a number that overflows float32",
        ),
        ({"bias": 1e39}, "bias holds"),
        ({"a": A * 1e5, "precision": "fp16"}, "a holds .* overflows fp16"),
        ({"alpha": 1e39}, "alpha is 1e"),
        ({"beta": 1e-50}, "beta is 1e"),
    ],
)
def test_what_the_precision_cannot_hold_is_an_error(changes, words):
    with pytest.raises(ValueError, match=words):
        offload.gemm(**{"a": A, "b": B, "activation": "tanh"} | changes)


@pytest.mark.parametrize("device", ["cpu", "fpga:emu"])
@pytest.mark.parametrize(
    ("a", "b", "bias"),
    [
        *((A, B, bias) for bias in (C, C[0], C[:1], C[:, :1], C[0, 0])),
        (A[0], B, C[0]),
        (A, B[:, 0], C[:, 0]),
        (A[:1], B[:, :1], C[0, :1]),
        (A[0], B[:, 0], C[0, 0]),
        (A[:0], B, C[0]),
        (A[:, :0], B[:0], C),
        (np.float16(A), B, C),
    ],
)
def test_kept_arrays_in_any_place(device, a, b, bias):
    expected = a @ b + bias
    for kept in itertools.product([False, True], repeat=4):
        for transpose, precision in [(False, "fp32"), (True, "fp16")]:
            given = (*((a.T, b.T) if transpose else (a, b)), bias, np.full(expected.shape, 7, "f"))
            left, right, added, out = (
                offload.keep(x, device=device) if keeps else x
                for x, keeps in zip(given, kept, strict=True)
            )
            form = {"transpose_a": transpose, "transpose_b": transpose, "precision": precision}
            assert offload.gemm(left, right, bias=added, out=out, **form) is out
            assert_array_equal(np.asarray(out), expected, strict=True)


def test_a_kept_product_feeds_a_formula_and_returns_to_numpy():
    a, b, c = (offload.keep(x, device="fpga:emu") for x in (A, B, np.zeros_like(C)))
    assert_array_equal(offload.gemm(a, b, device="fpga:emu"), A @ B, strict=True)
    assert offload.evaluate("max(c)", c=offload.gemm(a, b, out=c), device="fpga:emu") == np.max(
        A @ B
    )


def test_what_is_refused_of_kept_arrays():
    a, square = offload.keep(A, device="fpga:emu"), offload.keep(B[:13])
    for change, words in [
        ({"a": a, "device": "cpu"}, "a is kept on another device"),
        ({"a": a, "b": offload.keep(B)}, "b is kept on another device"),
        ({"b": a}, r"\(9, 21\) and \(9, 21\)"),
        (
            {"a": offload.keep(np.float64(A)), "precision": "fp32"},
            "float64, but must be float32 or",
        ),
        ({"a": offload.keep(A * 1j), "precision": "fp64"}, "complex64, but must be float64 or"),
        ({"bias": offload.keep(np.float16(C))}, "bias is kept as float16, but must be float32;"),
        ({"bias": a}, "does not broadcast"),
        ({"out": a}, r"must be float32 \(9, 13\)"),
        ({"out": offload.keep(np.float64(C))}, "out is float64"),
        ({"a": square, "b": B[:13], "out": square}, "the result is also a"),
    ]:
        with pytest.raises(ValueError, match=words):
            offload.gemm(**{"a": A, "b": B} | change)

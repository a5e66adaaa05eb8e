"""The gemm job as a command: files, errors, output, resuming and stopping."""

import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from .command import OFFLOAD, ROOT, events, listing, offload, refusal

FILES = 'a = "a.npy"; b = "b.npy";'


def job(settings):
    Path("job.cfg").write_text(f"gemm = {{\n{settings}\n}};\n")
    return "job.cfg"


def whole_numbers(*shape, seed=0):
    """Their products and sums are exact."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(np.float32)


def save(**arrays):
    for name, array in arrays.items():
        np.save(name, array)


def product(settings, *options, dtype=np.float32):
    offload(job(settings), "--out", "out", "--runs", 1, *options)
    result = np.load("out/product.npy")
    assert result.dtype == dtype
    return result


def reported(*arguments):
    (event,) = events(*arguments, kind="gemm")
    return event


@pytest.mark.parametrize(
    "dtype", ["?", "i1", ">i2", "i4", ">i8", "u1", "u2", ">u4", "u8", ">f2", ">f4", "f8"]
)
def test_any_real_type_order_and_byte_order(dtype):
    a = np.asfortranarray(whole_numbers(7, 33) % 5 - 2 * (np.dtype(dtype).kind in "if"), dtype)
    b = whole_numbers(33, 5, seed=1)
    save(a=a, b=b)
    expected = a.astype(float) @ b
    np.testing.assert_array_equal(product(f'{FILES} precision = "fp32";'), expected)
    for budget in ("1GiB", "4KiB"):
        found = product(f'{FILES} precision = "fp64";', "--memory", budget, dtype=float)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("dtypes", "precision"),
    [
        ("f2 f2 f2", "fp32"),
        ("u2 f4 ?", "fp32"),
        (">f8 f4 f4", "fp64"),
        ("f4 f4 f8", "fp64"),
        ("i4 f2 f4", "fp64"),
        ("u1 ? f4", "fp64"),
        ("f2 c8 i2", "complex64"),
        ("f4 f4 c8", "complex64"),
        ("c8 f8 f4", "complex128"),
        (">c16 c8 i8", "complex128"),
    ],
)
def test_the_precision_follows_the_files(dtypes, precision):
    shapes = (5, 3), (3, 4), (4,)
    a, b, c = (
        (whole_numbers(*shape) + 4 + (1j if "c" in dtype else 0)).astype(dtype)
        for shape, dtype in zip(shapes, dtypes.split(), strict=True)
    )
    save(a=a, b=b, c=c)
    assert (
        reported(job(f'{FILES} bias = "c.npy";'), "--out", "out", "--runs", 1)["precision"]
        == precision
    )
    dtype = {"fp32": "f4", "fp64": "f8"}.get(precision, precision)
    expected = a.astype(dtype) @ b.astype(dtype) + c.astype(dtype)
    np.testing.assert_array_equal(np.load("out/product.npy"), expected, strict=True)


def test_factors_keep_double_precision():
    save(a=[[1.0]], b=[[1.0]])
    assert (
        product(f"{FILES} alpha = 0.1; bias = 1e-60; beta = 1e58;", dtype=float)
        == 0.1 + 1e-60 * 1e58
    )


@pytest.mark.parametrize("budget", ["1GiB", "600KiB"])
def test_a_complex_number_that_overflows_complex64_is_an_error(budget):
    a = np.ones((3000, 40), complex)
    a[-1, -1] = 1e39j
    save(a=a, b=np.ones(40, "c8"))
    settings = job(f'{FILES} precision = "complex64";')
    error = offload(settings, "--memory", budget, status=2).stderr
    assert re.search(r"a.npy holds 1e\+?39, which overflows fp32", error)


def test_a_complex_product_counts_its_real_operations_in_every_command():
    wide = job('m = 24; n = 16; k = 40; precision = "complex128";')
    event = reported(wide, "--runs", 2)
    assert event["gflops"] == pytest.approx(8 * 24 * 16 * 40 / event["seconds"] / 1e9)
    (steps,) = events("plan", wide, "--device", "cpu", "--steps", kind="steps")
    assert "step 2: product 24 x 32 x 80 in fp64; reads a, %1; writes c" in steps["lines"]
    compared = events("compare", wide, "--device", "cpu,fpga:emu", "--runs", 1, kind="latency")[1]
    assert compared["max_error"] < compared["tolerance"] == 1e-12
    swept = events(
        wide, "--runs", 1, '--set=sweep.gemm.precision=["fp64", "complex64"]', kind="gemm"
    )
    assert [event["precision"] for event in swept] == ["fp64", "complex64"]


@pytest.mark.parametrize(
    ("value", "dtype", "precision"),
    [
        (65520, "f4", "fp16"),
        (-70000, "i4", "fp16"),
        (65535, "u2", "fp16"),
        (3.4e38, "f4", "bf16"),
        (1e39, "f8", "bf16"),
        (-1e39, "f8", "fp32"),
    ],
)
def test_an_operand_that_overflows_its_precision_is_an_error(value, dtype, precision):
    """tanh would hide the infinity."""
    save(a=np.array([[1, value]], dtype), b=np.float32([[0], [1e-6]]))
    settings = f'{FILES} precision = "{precision}"; activation = "tanh";'
    error = offload(job(settings), "--out", "out", status=2).stderr
    assert "a.npy holds" in error
    assert f"overflows {precision}" in error
    assert not Path("out/product.npy").exists()


def test_infinities_and_the_largest_numbers_are_no_overflow():
    save(a=np.array([[np.inf], [np.nan], [65519]]), b=np.ones((1, 1)))
    found = product(f'{FILES} precision = "fp16";')
    np.testing.assert_array_equal(found, [[np.inf], [np.nan], [65504]])


def test_a_factor_is_not_rounded_to_zero():
    assert refusal(job("m = 1; n = 1; k = 1; alpha = 1e-50;"))["setting"] == "gemm.alpha"


def test_leaky_relu_has_its_slope_in_its_name():
    a, b = whole_numbers(3, 4), whole_numbers(4, 5, seed=1)
    save(a=a, b=b)
    found = product(f'{FILES} activation = "leaky_relu(0.25)";')
    np.testing.assert_array_equal(found, np.maximum(a @ b, a @ b / 4))
    error = refusal(job(f'{FILES} activation = "leaky_relu(0.5)";'), "--out", "out", "--resume")
    assert "leaky_relu(0.25)" in error["message"]


def test_other_formats():
    a, b = whole_numbers(4, 3), whole_numbers(3, 2, seed=1)
    np.savetxt("a.csv", a, delimiter=",", header="x,y,z", comments="")
    np.savez_compressed("b.npz", b=b, other=a)
    np.float64([1, 2]).tofile("c.bin")
    settings = """a = { file = "a.csv"; columns = ["z", "y", "x"]; }; b = "b.npz:b";
                  bias = { file = "c.bin"; dtype = "float64"; };"""
    np.testing.assert_array_equal(product(settings, dtype=float), a[:, ::-1] @ b + [1, 2])


@pytest.mark.parametrize("orders", ["CC", "FF"])
@pytest.mark.parametrize("transposed", ["a", "b"])
def test_transposes(orders, transposed):
    operands = {"a": whole_numbers(5, 9), "b": whole_numbers(9, 3, seed=1)}
    stored = operands | {transposed: operands[transposed].T}
    save(**{n: np.array(x, order=o) for (n, x), o in zip(stored.items(), orders, strict=True)})
    result = product(f"{FILES} transpose_{transposed} = true;")
    np.testing.assert_array_equal(result, operands["a"] @ operands["b"])


@pytest.mark.parametrize(
    ("a", "b", "bias"),
    [
        *(((5, 3), (3, 4), bias) for bias in [(), (1,), (4,), (1, 4), (5, 1), (5, 4)]),
        ((3,), (3, 4), (4,)),
        ((5, 3), (3,), (5,)),
        ((3,), (3,), ()),
        ((0, 3), (3, 4), (4,)),
        ((5, 3), (3, 0), (5, 1)),
        ((5, 0), (0, 4), (4,)),
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_shapes_are_numpys(a, b, bias, dtype):
    a, b, bias = whole_numbers(*a), whole_numbers(*b, seed=1), whole_numbers(*bias, seed=2)
    save(a=a, b=b, c=np.array(bias, dtype, order="F"))
    settings = f'{FILES} bias = "c.npy"; alpha = 2; beta = -0.5; activation = "relu";'
    result = product(settings, dtype=dtype)
    expected = np.maximum(2 * a @ b - 0.5 * bias, 0)
    assert result.shape == expected.shape
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
def test_a_beta_of_zero_ignores_the_bias(dtype):
    save(a=np.ones((2, 3), dtype), b=np.ones((3, 2), dtype), c=np.full(2, np.nan, dtype))
    assert (product(f'{FILES} bias = "c.npy"; beta = 0;', dtype=dtype) == 3).all()
    assert (product(f"{FILES} bias = 1.5; beta = 2;", dtype=dtype) == 6).all()


@pytest.mark.parametrize(("precision", "bits"), [("fp16", 11), ("bf16", 8)])
def test_float64_is_rounded_once(precision, bits):
    tie = 1 + 2.0**-bits
    save(a=[[tie], [tie + 2.0**-40], [-tie - 2.0**-40]], b=[[1.0]])
    above = 1 + 2.0 ** (1 - bits)
    assert product(f'{FILES} precision = "{precision}";').tolist() == [[1], [above], [-above]]


@pytest.mark.parametrize(
    ("settings", "setting", "words"),
    [
        ('a = "a.npy"; b = "a.npy";', "gemm.b", ["(5, 3), by b, of shape (5, 3)", "3 columns"]),
        (FILES + "transpose_b = true;", "gemm.b", ["(5, 3)", "b transposed, of shape (3, 4)"]),
        (FILES + 'bias = "a.npy";', "gemm.bias", ["(5, 3)", "(5, 4)"]),
        (FILES + "k = 4;", "gemm.k", ["(5, 3)", "makes it 3"]),
        ('a = "a.npy";', "gemm", ["size n"]),
        ('a = "z.npy"; n = 1; precision = "fp64";', "gemm.a", ["z.npy", "complex128"]),
        ('a = "z.npy"; n = 1; activation = "relu";', "gemm.activation", ["real", "complex128"]),
        ('a = "z.npy"; n = 1; block = "4x4";', "gemm.block", ["fp32", "complex128"]),
        ('a = "cube.npy"; n = 1;', "gemm.a", ["(2, 2, 2)"]),
        ('a = "lost.npy"; n = 1;', "gemm.a", ["lost.npy"]),
        ('a = "-"; n = 1;', "gemm.a", ["expected a file"]),
        ("m = 1e10; n = 1e10; k = 1;", "gemm", ["2^54"]),
        (FILES + "alpha = 1e39;", "gemm.alpha", ["float32"]),
        (FILES + 'block = "3x3";', "gemm.block", ["3x3", '"4x4"']),
        (FILES + 'precision = "fp8";', "gemm.precision", ["fp8"]),
    ],
)
def test_refusals(settings, setting, words):
    save(
        a=np.ones((5, 3), "f4"),
        b=np.ones((3, 4), "f4"),
        z=np.ones((2, 2), complex),
        cube=np.ones((2, 2, 2)),
    )
    error = refusal(job(settings), "--out", "out")
    assert (error["setting"], error["file"]) == (setting, "job.cfg")
    assert all(word in error["message"] for word in words), error
    assert not Path("out").exists()


def test_a_refused_budget_names_one_that_works():
    settings = "m = 100; n = 90; k = 80;"
    least = refusal(job(settings), "--memory", "1KiB")["message"].split()[-1]
    np.testing.assert_array_equal(product(settings, "--memory", least), product(settings))


def test_padding_is_shown():
    narrow = job('m = 64; n = 1; k = 64; block = "8x8";')
    event = reported(narrow, "--runs", 5, "--warmup", 1)
    assert (event["m"], event["n"], event["k"], event["runs"]) == (64, 1, 64, 5)
    assert (event["block"], event["padding"]) == ("8x8", 7 / 8)
    assert event["gflops"] == pytest.approx(2 * 64 * 64 / event["seconds"] / 1e9)
    assert event["issued_gflops"] == pytest.approx(8 * event["gflops"])
    text = offload(narrow, "--runs", 1).stdout
    assert "87.5% padding" in text
    assert "only fills out 8x8 blocks" in text
    assert "only fills out" not in offload(narrow, "--runs", 1, "--set", "gemm.n=8").stdout


def test_listed_blocks_can_be_named():
    cpu = events("devices", kind="device")[0]
    assert {"4x4", "8x8"} <= set(cpu["blocks"])
    assert "blocks: " + " ".join(cpu["blocks"]) in offload("devices").stdout
    for block in cpu["blocks"]:
        assert (
            reported(job(f'm = 9; n = 9; k = 9; block = "{block}";'), "--runs", 1)["block"] == block
        )


def test_resuming():
    save(a=whole_numbers(4, 3), b=whole_numbers(3, 2))
    arguments = job(FILES), "--out", "out", "--runs", 1, "--resume"
    first = reported(*arguments)
    assert "resumed" not in first
    del first["launches"]
    assert reported(*arguments) == first | {"resumed": True}

    saved = Path("out/product.npy").read_bytes()
    Path("out/product.npy").write_bytes(saved[:-1])
    assert "resumed" not in reported(*arguments)
    assert Path("out/product.npy").read_bytes() == saved

    np.save("out/product.npy", [1, 2, 3])
    assert "resumed" not in reported(*arguments)
    assert Path("out/product.npy").read_bytes() == saved
    assert np.load("out/kept-1-product.npy").tolist() == [1, 2, 3]

    assert refusal(*arguments, "--set", "gemm.alpha=2")["setting"] == "gemm.alpha"
    os.utime("b.npy", (1, 1))
    assert refusal(*arguments)["setting"] == "gemm.b"
    offload(*arguments[:-1])
    assert Path("out/previous-1/product.npy").read_bytes() == saved
    assert (
        "is an input"
        in refusal(
            *arguments[:-1],
            "--set",
            "gemm.a=out/product.npy",
            "--set",
            "gemm.transpose_a=true",
            "--set",
            "gemm.b=a.npy",
        )["message"]
    )


def test_a_product_that_was_rounded_resumes_only_in_that_precision():
    """Earlier releases rounded every file to fp32."""
    save(a=np.ones((4, 3)), b=np.ones((3, 2)))
    arguments = job(f"{FILES} alpha = 0.1; bias = 0.3;"), "--out", "out", "--runs", 1, "--resume"
    offload(*arguments, "--set=gemm.precision=fp32")
    assert refusal(*arguments)["setting"] == "gemm.precision"
    assert reported(*arguments, "--set=gemm.precision=fp32")["resumed"]
    offload(*arguments[:-1])
    assert reported(*arguments)["resumed"]
    assert np.load("out/product.npy").dtype == float
    assert refusal(*arguments, "--set=gemm.alpha=0.10000000001")["setting"] == "gemm.alpha"


def test_a_signal_leaves_no_product():
    endless = job("m = 512; n = 512; k = 1e9;")
    command = [OFFLOAD, "--json", endless, "--out", "out", "--memory", "8MiB"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert b'"start"' in process.stdout.readline()
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=20)
        finally:
            process.kill()
    assert process.returncode == 130
    assert b"--resume" in errors
    assert listing("out") == ["offload-run.journal", "offload-run.json"]


def test_the_example():
    assert "GFLOP/s" in offload(ROOT / "examples" / "gemm.cfg", "--set", "gemm.m=8").stdout

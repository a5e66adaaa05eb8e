"""The NEON product kernels, cross-compiled and run under qemu-user, against float64."""

import io
import os
import platform
import shutil
import struct
import subprocess

import numpy as np
import pytest

from liboffload import ROOT

COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
NEED_MORE_THAN_LIBC = ("cache", "device_source")
SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 15, 16, 17, 31, 33, 47, 49, 67)
FP32, FP16, BF16, FP64 = range(4)


def build(folder):
    sources = [
        ROOT / "tests/conformance/cross/multiply.c",
        ROOT / "host/backend/gemm.c",
        *(ROOT / "host/backend/cpu/gemm").glob("*.c"),
        *(c for c in (ROOT / "host/core").glob("*.c") if c.stem not in NEED_MORE_THAN_LIBC),
    ]
    options = ["-O1", "-static", "-pthread", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror"]
    options += ["-ffunction-sections", "-Wl,--gc-sections"]  # drops what needs other libraries
    includes = [f"-I{ROOT / name}" for name in ("host", "device", "sim")]
    program = folder / "multiply"
    subprocess.run([COMPILER, *options, *includes, *sources, "-lm", "-o", program], check=True)
    return program


def stored(values, precision):
    """The bytes in that precision, and the values that they hold."""
    values = values.astype({FP16: np.float16, FP64: np.float64}.get(precision, np.float32))
    if precision != BF16:
        return values.tobytes(), values.astype(float)
    top = values.view(np.uint32) >> 16
    return top.astype(np.uint16).tobytes(), (top << 16).view(np.float32).astype(float)


def sums_type(precision):
    return np.dtype(np.float64 if precision == FP64 else np.float32)


def random_case(random):
    m, n = (int(size) for size in random.choice(SIZES, 2))
    k = int(random.choice([*SIZES, 257, 600]))
    turn_a, turn_b, constant, precision, activation = (
        int(x) for x in random.integers([2, 2, 2, 4, 3])
    )
    block = random.choice([b"", b"", b"", b"4x4", b"8x8", b"6x16"])
    a_bytes, a = stored(random.uniform(-1, 1, (k, m) if turn_a else (m, k)), precision)
    b_bytes, b = stored(random.uniform(-1, 1, (n, k) if turn_b else (k, n)), precision)
    bias_bytes, bias = stored(random.uniform(-1, 1, n), FP32)
    if precision == FP64:
        bias, activation, block = 0, 0, b""
    z = (a.T if turn_a else a) @ (b.T if turn_b else b) + bias
    head = struct.pack("8Q16s", m, n, k, turn_a, turn_b, precision, activation, constant, block)
    request = (
        head
        + a_bytes
        + b_bytes
        + bias_bytes
        + np.full((m, n), np.nan, sums_type(precision)).tobytes()
    )
    return request, [z, np.maximum(z, 0), np.tanh(z)][activation], k, precision


def test_neon_products(tmp_path):
    if platform.machine() == "aarch64":
        pytest.skip("the other suites run NEON itself here")
    if not (shutil.which(COMPILER) and shutil.which(EMULATOR)):
        pytest.skip(f"{COMPILER} and {EMULATOR} are not installed")
    program = build(tmp_path)
    random = np.random.default_rng(1)
    cases = [random_case(random) for _ in range(260)]
    for processor, cap, has_bf16 in [
        ("max", "", True),
        ("max", "neon", False),
        ("cortex-a53", "", False),
    ]:
        answers = io.BytesIO(
            subprocess.check_output(
                [EMULATOR, "-cpu", processor, program],
                input=b"".join(request for request, *_ in cases),
                env=os.environ | {"OFFLOAD_SIMD": cap},
            )
        )
        ran_natively = set()
        for _, expected, k, precision in cases:
            if answers.read(1) == b"\1":
                ran_natively.add(precision)
            dtype = sums_type(precision)
            product = np.frombuffer(answers.read(dtype.itemsize * expected.size), dtype)
            error = (1e-6 + 2e-7 * k) * (2**-29 if precision == FP64 else 1)
            np.testing.assert_allclose(product, expected.ravel(), rtol=0, atol=error)
        assert ran_natively == ({FP32, FP64, BF16} if has_bf16 else {FP32, FP64})

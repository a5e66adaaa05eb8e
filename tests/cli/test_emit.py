"""offload emit: the source that it prints, and what it refuses."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from .command import EXAMPLE, offload, write_job


def emit(*arguments, **options):
    """With no OpenCL driver to be found."""
    environment = os.environ | {"OCL_ICD_VENDORS": "/nonexistent"}
    return offload("emit", "--target", "opencl", *arguments, env=environment, **options)


def job_of(formula, name="x"):
    generated = f'{name} = {{ random = "normal"; }};'
    return write_job(f'shape = [40, 50]; inputs = {{ {generated} }}; formula = "{formula}";')


def test_the_gpu_kernel_is_one_file_of_opencl_c():
    source = emit(EXAMPLE).stdout
    assert "program_0" in source
    assert "multiply" in source.split("program_0")[1]
    if not shutil.which("clang"):
        pytest.skip("clang is not installed")
    Path("kernel.cl").write_text(source)
    subprocess.run(["clang", "-cl-std=CL1.2", "-w", "-fsyntax-only", "kernel.cl"], check=True)


def test_names_constants_and_sizes_do_not_reach_the_source():
    plain = emit(job_of("t = sum(x * 3.5)")).stdout
    job = job_of("zebra = sum(okapi * 7.25) # */ quagga", name="okapi")
    assert emit(job, "--set", "rounds.shape=[900, 70]").stdout == plain
    assert emit(job, "--set", "rounds.formula=max(okapi)").stdout != plain


def test_the_passes_around_a_product_are_emitted():
    assert "program_1" in emit(job_of("sum(tanh(x) @ x.T)")).stdout


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("2 + 3", "needs no kernel"),
        ("sum(y)", "y"),
    ],
    ids=["scalar", "wrong"],
)
def test_a_formula_without_a_kernel_is_refused_with_the_reason(formula, words):
    done = emit(job_of(formula), status=2)
    assert done.stdout == ""
    assert "job.cfg:1" in done.stderr
    assert words in done.stderr


def test_misuse_is_refused():
    Path("gemm.cfg").write_text("gemm = { m = 2; n = 2; k = 2; };")
    live = write_job('inputs = { x = "-"; }; formula = "sum(x)";')
    for arguments, words in [
        (["emit", EXAMPLE], "takes a target"),
        (["emit", "--target", "cuda", EXAMPLE], "use opencl"),
        (["emit", "--target", "hls", EXAMPLE], "--target bitstream-BOARD"),
        (["emit", "--target", "opencl", EXAMPLE, "-o", "kernel.cl"], "> kernel.cl"),
        (["emit", "--target", "opencl", "gemm.cfg"], "only a rounds job"),
        (["emit", "--target", "opencl", live], "unknown until they arrive"),
        (["--target", "opencl", EXAMPLE], "belongs to emit"),
    ]:
        assert words in offload(*arguments, status=2, stdin=subprocess.DEVNULL).stderr

"""Runs each use of threads under ThreadSanitizer, which watches the cpu's formula kernels too."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import networks
from cli.command import OFFLOAD

SETTINGS = "halt_on_error=1 atexit_sleep_ms=0"
SUPPRESSIONS = Path(__file__).with_name("races.supp")
WATCHED_KERNELS = {"CC": "cc -fsanitize=thread"}
JOBS = {
    "ring": """rounds = { matrices = 2; inputs = { x = "x.npy"; }; save = ["y"];
        formula = "y = x * 1.25; s = sum(y)"; };""",
    "sum": """rounds = { matrices = 5; inputs = { x = "x.npy"; };
        formula = "s = sum(x * 1.25)"; };""",
    "routines": """rounds = { inputs = { x = "x.npy"; }; save = ["s", "m", "f", "g", "t"];
        formula = "y = x[:256]; s = cumsum(y, 0); m = median(y, 1); f = rfft(y); "
            "g = fft(f, axis=0); t = x.ravel()[int32(s[:64]) * 9999]"; };""",
    "gemm": """gemm = { a = "x.npy"; n = 16; };""",
    "mlp": """mlp = { layers = [6, 5, 3]; epochs = 2; batch = 64;
        train = { x = "samples.npy"; y = "labels.npy"; }; };""",
}


@pytest.fixture(scope="module")
def launcher():
    """Older sanitizers cannot start under the wide address randomisation of newer kernels."""
    program = OFFLOAD.with_name("watched_offload")
    if not program.exists():
        pytest.skip("this build has no ThreadSanitizer")
    for prefix in (["setarch", os.uname().machine, "-R"], []):
        done = subprocess.run([*prefix, program, "--version"], capture_output=True, timeout=60)
        if done.returncode == 0:
            return prefix
    assert b"FATAL: ThreadSanitizer" in done.stderr or not done.stderr, done.stderr
    pytest.skip("ThreadSanitizer cannot start under this kernel")


@pytest.fixture
def watch(launcher, tmp_path):
    def run(name, *arguments, **variables):
        variables["TSAN_OPTIONS"] = (
            f"{SETTINGS} suppressions='{SUPPRESSIONS}' log_path='{tmp_path}/race'"
        )
        done = subprocess.run(
            [*launcher, OFFLOAD.with_name(f"watched_{name}"), *arguments],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
        for report in tmp_path.glob("race.*"):
            pytest.fail(report.read_text(), pytrace=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stderr

    return run


@pytest.mark.parametrize(
    "line",
    ["chunked --threads-only", "hosting --threads-only", "read_ahead", "stream", "team", "trace"],
)
def test_the_library(watch, line):
    watch(*line.split())


@pytest.mark.parametrize(
    ("job", "options"),
    [
        ("ring", "--device cpu --memory 12MiB"),
        ("sum", "--device gpu:emu --memory 1MiB --timeout 200"),
        ("sum", "--device fpga:emu --memory 1MiB"),
        ("sum", "--device cpu,gpu:emu"),
        ("routines", "--device cpu --memory 6MiB"),
        ("gemm", "--device cpu --memory 1MiB --runs 1 --warmup 0"),
        ("mlp", "--device cpu --memory 256KiB"),
    ],
)
def test_a_job(watch, tmp_path, job, options):
    np.save(tmp_path / "x", np.ones((4096 if job == "ring" else 1024, 1024), np.float32))
    samples, labels = networks.random_samples(12000, [6, 5, 3])
    np.save(tmp_path / "samples", samples)
    np.save(tmp_path / "labels", labels)
    (tmp_path / "job.cfg").write_text(JOBS[job])
    line = f"job.cfg --threads 3 --out out --trace trace.json {options}"
    variables = WATCHED_KERNELS if job == "ring" else {}
    assert "interpreter" not in watch("offload", *line.split(), **variables)

"""Kernels under any compiler's options, and a cache that is awkward, full or overgrown."""

import os
import select
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from .command import OFFLOAD, offload, parse_events

MIB = 2**20
DAY = 24 * 3600
# Each of these is changed by some option that relaxes arithmetic.
FRAGILE = """
nans = sum(isnan(x * nan))
infinities = sum(isinf(x * inf))
absorbed = sum((x + 1e9) - 1e9)
thirds = sum(x / 3 == third)
subnormals = sum(x * 1e-30 * 1e-10 > 0)
"""
RIGHT = {"nans": 3, "infinities": 3, "absorbed": 0, "thirds": 3, "subnormals": 3}
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def job():
    x = np.float32([5, 7, 10])
    np.save("x.npy", x)
    np.save("third.npy", x / np.float32(3))
    formula = FRAGILE.strip().replace("\n", "; ")
    inputs = 'inputs = { x = "x.npy"; third = "third.npy"; };'
    Path("job.cfg").write_text(f'rounds = {{ {inputs} formula = "{formula}"; }};')


def environment(cache="cache", **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "POCL_CACHE_DIR"}
    return inherited | {"OFFLOAD_CACHE_DIR": str(Path(cache).resolve())} | variables


def check(done):
    """Returns whether the kernels were compiled."""
    assert [event["values"] for event in parse_events(done.stdout) if "values" in event] == [RIGHT]
    return "interpreter" not in done.stderr


def run(device="cpu", **variables):
    return check(offload("--json", "job.cfg", "--device", device, env=environment(**variables)))


def write_compiler(text):
    Path("compiler").write_text(f"#!/bin/sh\n{text}\n")
    Path("compiler").chmod(0o700)
    return str(Path("compiler").resolve())


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "options",
    [
        "-ffast-math",
        "-Ofast -ffp-contract=fast",
        "-ffinite-math-only -freciprocal-math -fassociative-math -fno-signed-zeros "
        "-fno-trapping-math",
        "-ffast-math" + " -g0" * 70,
    ],
    ids=["fast", "Ofast", "singly", "many"],
)
def test_the_options_in_cc_are_overruled(compiler, options):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    assert run(CC=f"{compiler} {options}")


@pytest.mark.parametrize("options", ["-ffast-math", "-ffinite-math-only", "-freciprocal-math"])
def test_a_compiler_that_has_the_last_word_is_not_used(options):
    assert not run(CC=write_compiler(f'exec gcc "$@" {options}'))
    assert not list(Path("cache/cpu-v1").iterdir())


def test_a_misspelt_instruction_set_is_refused():
    assert run(OFFLOAD_SIMD="avx512")
    done = offload("job.cfg", env=environment(OFFLOAD_SIMD="avx-2"), status=2)
    assert "set it to baseline, avx2" in done.stderr


def test_a_constructor_in_a_kernel_cannot_flush_subnormals():
    startup = subprocess.check_output(["gcc", "-print-file-name=crtfastmath.o"], text=True)
    for _ in ("compiled", "cached"):
        assert run(CC=f"gcc {startup.strip()}")


@pytest.mark.parametrize("device", ["gpu:emu", "fpga:emu"])
def test_opencl_options_in_the_environment_are_not_applied(device):
    assert run(device, POCL_EXTRA_BUILD_FLAGS="-cl-fast-relaxed-math -cl-denorms-are-zero")


@pytest.mark.parametrize(
    ("device", "name"), [("cpu", 'a "quote'), ("cpu", "$LIB\\\n"), ("gpu:emu", '"$LIB')]
)
def test_a_cache_with_any_name(device, name):
    assert run(device, cache=name)


@pytest.mark.parametrize(
    ("device", "options"),
    [
        *(("cpu", options) for options in ("size=4k", "size=40k", "nr_inodes=5", "noexec")),
        ("gpu:emu", "size=40k"),
    ],
)
def test_a_disk_that_is_full_or_runs_no_programs(device, options):
    """It holds both the cache and TMPDIR."""
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o "$0" none disk && exec "$@"']
    mount += [f"mode=700,{options}"]
    Path("disk").mkdir()
    if subprocess.call([*mount, "true"]):
        pytest.skip("needs the right to make namespaces")
    variables = environment("disk", TMPDIR=str(Path("disk").resolve()))
    command = [*mount, OFFLOAD, "--json", "job.cfg", "--device", device]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert check(done)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_compiler_and_its_folder_end_with_the_run(number):
    """The compiler and its child hold a pipe open, and take no notice of SIGTERM."""
    os.mkfifo("alive")
    compiler = write_compiler("trap '' TERM; exec > alive; sleep 60 & echo; wait")
    command = [OFFLOAD, "job.cfg", "--device", "cpu"]
    with (
        subprocess.Popen(command, env=environment(CC=compiler)) as process,
        Path("alive").open("rb", buffering=0) as alive,
    ):
        assert alive.read(1) == b"\n"
        assert list(Path("cache/cpu-v1").iterdir())
        process.send_signal(number)
        assert select.select([alive], [], [], 30)[0]
    assert not list(Path("cache/cpu-v1").iterdir())


def plant(path, size, written, read):
    """The times are in days before now."""
    with path.open("wb") as file:
        file.truncate(size)
    os.utime(path, (time.time() - read * DAY, time.time() - written * DAY))


def overgrow(folder):
    """With 40 MiB for each first digit, of which the oldest but one was read lately."""
    folder.mkdir(0o700, parents=True)
    for digit in range(16):
        for age in range(1, 9):
            plant(folder / f"{digit:x}{age:031x}", 5 * MIB, age, 0 if age == 7 else age)


def test_a_new_kernel_prunes_the_least_used_and_nothing_else():
    folder = Path("cache/cpu-v1")
    overgrow(folder)
    planted = set(folder.iterdir())
    for name, age in (("offload-old", 2), ("offload-busy", 0)):
        (folder / name).mkdir()
        (folder / name / "kernel.c").touch()
        os.utime(folder / name, (0, time.time() - age * DAY))
    tuning = Path("cache/rates-v1")
    overgrow(tuning)
    assert run()
    assert [path.name for path in folder.glob("offload-*")] == ["offload-busy"]
    digits = {path.name[0] for path in set(folder.glob("[0-9a-f]*")) - planted}
    assert digits
    for digit in "0123456789abcdef":
        ages = sorted(int(path.name[1:], 16) for path in planted & set(folder.glob(f"{digit}*")))
        assert ages == ([1, 2, 7] if digit in digits else [*range(1, 9)])
    assert len(list(tuning.iterdir())) == len(planted)


def test_runs_go_on_while_their_entries_are_removed():
    assert run()
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(run) for _ in range(6)]
        while not all(future.done() for future in runs):
            for entry in Path("cache/cpu-v1").glob("[0-9a-f]*"):
                entry.unlink()
            time.sleep(0.02)
    assert all(future.result() for future in runs)

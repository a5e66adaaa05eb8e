"""Inputs that another program has mapped, whose writes need not change the file's time."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from .command import OFFLOAD, write_job
from .experiment import record

PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


@pytest.fixture(params=[".", "/dev/shm"])
def path(request):
    with tempfile.TemporaryDirectory(dir=request.param) as folder:
        yield Path(folder, "x2.npy")


def dirty_mapping(path):
    mapped = np.lib.format.open_memmap(path, "w+", "f4", (5000,))
    mapped[:] = 1
    return mapped


def answer_after(path, meddle, frames=1):
    """The outcome of a stream's next frame."""
    command = [OFFLOAD, "eval", "s = sum(x * dark)", "x=-", f"dark={path}"]
    with subprocess.Popen(command, **PIPES) as process:
        for _ in range(frames):
            process.stdin.write(record(np.float32(1)))
            process.stdin.flush()
            assert process.stdout.readline() == b"s = 5000\n"
        meddle()
        answer, errors = process.communicate(record(np.float32(1)), timeout=60)
    return process.returncode, answer, b"x2.npy was" in errors


def test_a_mapping_that_is_left_alone_does_no_harm(path):
    assert answer_after(path, dirty_mapping(path).sum) == (0, b"s = 5000\n", False)


def test_a_write_through_a_mapping_that_was_open(path):
    mapped = dirty_mapping(path)
    assert answer_after(path, lambda: mapped.put(4000, 2)) == (1, b"", True)


def test_a_write_through_a_mapping_that_has_been_closed_since(path):
    mappings = [dirty_mapping(path)]
    assert answer_after(path, lambda: mappings.pop().put(4000, 2), frames=3) == (1, b"", True)


def test_a_new_mapping_that_could_write_and_only_reads_does_no_harm(path):
    np.save(path, np.ones(5000, "f4"))
    mappings = []

    def look():
        mappings.append(np.load(path, mmap_mode="r+"))
        assert mappings[0].sum() == 5000

    assert answer_after(path, look, frames=2) == (0, b"s = 5000\n", False)


@pytest.mark.parametrize("frames", [1, 2])
def test_a_write_through_a_new_mapping(path, frames):
    np.save(path, np.ones(5000, "f4"))
    mappings = []

    def meddle():
        mappings.append(np.load(path, mmap_mode="r+"))
        mappings[0][4000] += 1

    assert answer_after(path, meddle, frames) == (1, b"", True)


@pytest.mark.parametrize("closed", [False, True])
def test_a_write_between_the_check_and_the_files_turn(path, fault, closed):
    np.save(path.with_name("x1.npy"), np.ones(3, "f4"))
    mapped = dirty_mapping(path)
    job = write_job(
        f'count = 2; inputs = {{ x = "{path.parent}/x{{round}}.npy"; }}; formula = "sum(x)";'
    )
    pause = fault(point="journal", count=1, command="echo paused; read line")
    with subprocess.Popen([OFFLOAD, job, "--out", "out"], env=pause, **PIPES) as process:
        assert process.stdout.readline() == b"paused\n"
        mapped[4000] = 2
        if closed:
            del mapped
        errors = process.communicate(b"\n", timeout=60)[1]
    assert (process.returncode, b"x2.npy was changed" in errors) == (1, True)

"""Kills, signals and failing disks, inputs and devices: finished results are never lost."""

import errno
import os
import select
import shlex
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from liboffload import GPU

from .command import OFFLOAD, events, listing, offload, refusal, write_job
from .experiment import (
    DEVICES,
    JOURNAL,
    MATRICES,
    broken_run,
    numbers,
    resume_and_compare,
    table_numbers,
    write_experiment,
)

ENDLESS = 'count = 1000000000; shape = 64; inputs = { x = { random = "uniform"; }; };'
ENDLESS += 'formula = "s = sum(x)";'


@pytest.fixture
def job():
    return write_experiment()


@pytest.mark.parametrize(
    ("device", "seed"), [("cpu", 1), ("cpu", 2), ("cpu", 3), (GPU, 4), ("fpga:emu", 5)]
)
def test_kills_at_random_moments(job, fault, device, seed):
    shown = set()
    for count in np.random.default_rng(seed).integers(1, 28, 3):
        killer = fault(point="write", count=count, signal=9)
        found, _ = broken_run(job, "--device", device, "--resume", status=-9, env=killer)
        shown |= set(numbers(found))
        for path in Path("out").glob("*.npy"):
            assert np.load(path).max() > 0
    assert shown <= set(resume_and_compare(job, "--device", device))


@pytest.mark.parametrize(
    ("device", "number"),
    [
        *(("cpu", number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)),
        ("cpu", signal.SIGHUP),
        (GPU, signal.SIGINT),
        ("fpga:emu", signal.SIGUSR1),
    ],
)
def test_a_signal_stops_the_run_and_gives_the_command(device, number):
    job = write_job(ENDLESS, path="it's a $job.cfg")
    command = [str(OFFLOAD), "--json", "--quiet", "--device", device, "--out", "out", "--", job]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        while '"result"' not in (line := process.stdout.readline()):
            assert line
        process.send_signal(number)
        shown, errors = line + process.stdout.read(), process.stderr.read()
    assert process.returncode == 128 + number
    assert shlex.split(errors.splitlines()[-1]) == [*command[:-2], "--resume", "--", job]
    finished = len(table_numbers())
    assert finished >= shown.count('"result"')
    kept = resume_and_compare(job, "--device", device, "--set", f"rounds.count={finished + 2}")
    assert len(kept) == finished


def test_a_run_under_nohup_outlives_its_terminal(job, fault):
    def ignore_hangups():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    hangup = fault(point="write", count=5, signal=int(signal.SIGHUP))
    offload(job, "--out", "out", env=hangup, preexec_fn=ignore_hangups)
    assert len(table_numbers()) == MATRICES


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("folder", [[], ["--out", "out"]])
def test_a_reader_that_leaves_stops_the_run_in_order(device, folder):
    command = [OFFLOAD, "--json", "--quiet", "--device", device, write_job(ENDLESS), *folder]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        while '"result"' not in (line := process.stdout.readline()):
            assert line
        process.stdout.close()
        errors = process.stderr.read()
    assert process.returncode == 128 + signal.SIGPIPE
    if folder:
        assert errors.endswith("--resume\n")
        assert table_numbers()
    else:
        assert errors == ""


def test_a_signal_stops_a_run_whose_stdout_is_blocked():
    reader, writer = os.pipe()
    command = [OFFLOAD, "--json", write_job(ENDLESS), "--out", "out"]
    with subprocess.Popen(command, stdout=writer, stderr=subprocess.PIPE, text=True) as process:
        while select.select([], [writer], [], 0)[1]:
            assert process.poll() is None
        process.terminate()
        assert "--resume" in process.communicate(timeout=60)[1]
    os.close(reader)
    os.close(writer)
    assert process.returncode == 128 + signal.SIGTERM
    assert table_numbers()


@pytest.mark.parametrize(("device", "point"), [(GPU, "launch"), ("cpu", "sync")])
def test_a_signal_stops_a_run_that_is_stuck(job, fault, device, point):
    stuck = fault(point=point, count=3, signal=15, hang=1)
    found, errors = broken_run(job, "--device", device, status=143, env=stuck)
    assert "--resume" in errors
    assert (found[-1]["event"], found[-1]["status"]) == ("error", 143)
    assert resume_and_compare(job, "--device", device) == numbers(found) != []


def test_a_signal_stops_a_compiler_that_never_ends(job):
    compiler = Path("compiler").resolve()
    compiler.write_text(
        "#!/bin/sh\nfor word; do case $word in *.c) source=$word; esac; done\n"
        'grep -q "int probe" "$source" && exec cc "$@"\n'
        "kill -TERM $PPID; while kill -0 $PPID; do sleep 0.1; done\n"
    )
    compiler.chmod(0o755)
    broken_run(job, status=143, env=os.environ | {"CC": str(compiler)})
    assert table_numbers() == []


def test_a_failed_resume_keeps_later_rows(job, fault):
    offload(job, "--out", "out")
    table = Path("out/results.csv").read_text().splitlines()
    Path("out/y_1_2.npy").unlink()
    broken_run(job, "--resume", status=1, env=fault(point="array", count=1, errno=errno.ENOSPC))
    assert Path("out/results.csv").read_text().splitlines() == table[:2] + table[3:]


@pytest.mark.parametrize(("point", "count"), [("array", 5), ("journal", 3)])
def test_a_full_disk(job, fault, point, count):
    full = fault(point=point, count=count, errno=errno.ENOSPC)
    found, errors = broken_run(job, status=1, env=full)
    assert "No space left" in errors
    assert set(numbers(found)) <= set(table_numbers())
    assert resume_and_compare(job) == numbers(found) != []


def test_disk_space_is_checked_for_what_remains(job, fault):
    offload(job, "--out", "out")
    before = listing("out")
    small = fault(free_bytes=100_000)
    found, errors = broken_run(job, status=1, env=small)
    assert "not enough disk space" in errors
    assert (len(found), listing("out")) == (1, before)
    Path("out/y_4_1.npy").unlink()
    assert len(resume_and_compare(job, env=small)) == MATRICES - 1


def test_only_synced_files_are_trusted_after_a_restart(job, fault):
    Path("boot").write_text("another boot\n")
    offload(job, "--out", "out", "--set", "rounds.count=2")
    broken_run(job, "--resume", status=-9, env=fault(point="sync", count=1, signal=9))
    lines = JOURNAL.read_text().splitlines()
    last_sync = max(i for i, line in enumerate(lines) if line.endswith("\tsynced"))
    synced = sum("\tmatrix\t" in line for line in lines[:last_sync])
    assert 6 <= synced < MATRICES
    lost = Path("out/y_4_3.npy")
    if lost.exists():
        lost.write_bytes(bytes(lost.stat().st_size))
    os.truncate("out/.offload-files", 40)
    assert len(resume_and_compare(job, env=fault(boot_file="boot"))) == synced


def test_files_that_failed_to_sync_are_made_again(job, fault):
    _, errors = broken_run(job, status=1, env=fault(point="sync", count=1, errno=errno.EIO))
    assert "Input/output error" in errors
    assert resume_and_compare(job) == []


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "command", ["truncate -s 4096 x3.npy", "cp x1.npy new; mv new x3.npy", "touch -d @5 x3.npy"]
)
def test_an_input_that_changes_while_it_is_read(fault, device, command):
    for number in range(1, 5):
        np.save(f"x{number}.npy", np.full(1 << 19, number, np.float32))
    job = write_job('count = 4; inputs = { x = "x{round}.npy"; }; formula = "s = sum(x)";')
    meddler = fault(point="input", count=1, command=command)
    found, _ = broken_run(job, "--device", device, status=1, env=meddler)
    assert "x3.npy" in found[-1]["message"]
    assert numbers(found) == table_numbers() == [(1, 1), (2, 1)]
    np.save("x3.npy", np.full(1 << 19, 3, np.float32))
    assert resume_and_compare(job, "--device", device) == [(1, 1), (2, 1)]


@pytest.mark.parametrize("command", ["cp w1.npy w3.npy; touch -d @5 w3.npy", "rm w3.npy"])
def test_an_input_that_changes_after_the_check(job, fault, command):
    found, _ = broken_run(job, status=1, env=fault(point="journal", count=2, command=command))
    assert "w3.npy" in found[-1]["message"]
    assert numbers(found) == table_numbers()
    assert numbers(found)[-1] == (2, 3)


@pytest.mark.parametrize("device", DEVICES[1:])
def test_a_device_error(job, fault, device):
    failing = fault(point="launch", count=3, errno=1)
    found, errors = broken_run(job, "--device", device, status=1, env=failing)
    assert "CL_OUT_OF_RESOURCES" in errors
    assert table_numbers() == numbers(found)
    assert resume_and_compare(job, "--device", device) == numbers(found) != []


def test_a_device_error_spares_the_matrices_in_flight_before_it(job, fault):
    failing = fault(point="launch", count=6, errno=1)  # each of a round's three has a launch
    found, _ = broken_run(job, "--device", "fpga:emu", status=1, env=failing)
    assert resume_and_compare(job, "--device", "fpga:emu") == numbers(found)
    assert numbers(found)[-1] == (2, 2)


def test_a_second_run_is_refused_while_the_first_lives(job):
    command = [OFFLOAD, "--json", write_job(ENDLESS, path="endless.cfg"), "--out", "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert '"start"' in process.stdout.readline()
        for extra in ([], ["--resume"]):
            assert "another run" in refusal(job, "--out", "out", *extra)["message"]
        process.kill()
    assert len(numbers(events(job, "--out", "out"))) == MATRICES

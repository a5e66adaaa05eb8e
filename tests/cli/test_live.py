"""The loop that answers a live stream."""

import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from .command import OFFLOAD, events, offload, refusal
from .experiment import DEVICES, broken_run, numbers, record, table_numbers
from .marks import unsanitized

SUM = ("eval", "s = sum(x)", "x=-")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def stream_of(*pieces):
    Path("stream").write_bytes(b"".join(pieces))
    return Path("stream").open("rb")


def ask(process, array):
    process.stdin.write(record(array))
    process.stdin.flush()
    while (event := json.loads(process.stdout.readline()))["event"] != "result":
        assert event["event"] == "start"
    return event["matrix"], event["values"]["s"]


@pytest.mark.parametrize("device", DEVICES)
def test_each_frame_is_answered_before_the_next(device):
    with subprocess.Popen([OFFLOAD, "--json", "--device", device, *SUM], **PIPES) as process:
        for number, size in enumerate([4, 4, 1000, 4], 1):
            assert ask(process, np.ones(size, "f4")) == (number, size)
        summary, done = map(json.loads, process.communicate(timeout=60)[0].splitlines())
    assert (process.returncode, summary["matrices"], done["frames"]) == (0, 4, 4)
    assert summary["summary"]["s"]["mean"] == 253
    assert 0 < done["p50_us"] <= done["p99_us"] < done["seconds"] * 1.01e6


def test_an_empty_stream_has_no_frames():
    with stream_of() as stdin:
        done = events(*SUM, stdin=stdin)[-1]
    assert (done["frames"], done["p50_us"]) == (0, "nan")


def test_a_signal_ends_the_wait_for_a_frame():
    with subprocess.Popen([OFFLOAD, "--json", "--out", "out", *SUM], **PIPES) as process:
        ask(process, np.ones(4, "f4"))
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130
        assert b"--resume" not in process.stderr.read()
    assert table_numbers() == [(1, 1)]


@pytest.mark.parametrize("last", [record(np.ones(4))[:-1], record(np.ones(4, "c8"))])
def test_a_bad_frame_comes_after_the_earlier_answers(last):
    with stream_of(record(np.ones(4)) * 3, last) as stdin:
        found, _ = broken_run(*SUM, status=2, stdin=stdin)
    assert numbers(found) == table_numbers() == [(1, 1), (1, 2), (1, 3)]


def test_a_stream_cannot_be_resumed():
    with stream_of() as stdin:
        assert "first_matrix" in refusal(*SUM, "--out", "out", "--resume", stdin=stdin)["message"]


@unsanitized
@pytest.mark.parametrize("options", [["--json"], ["--out", "out"]])
def test_frames_allocate_nothing(preload, options):
    def allocations(frames):
        with stream_of(record(np.ones(1024, "f4")) * frames) as stdin:
            done = offload(*SUM, *options, stdin=stdin, env=preload("allocations"))
        return int(done.stderr.split()[-1])

    allocations(1)  # fills the kernel cache
    few, many = allocations(10), allocations(5000)
    assert few > 0
    assert many - few < 20  # the table's buffer doubles a few times


@pytest.mark.parametrize("cause", [signal.SIGHUP, signal.SIGPIPE])
def test_the_table_outlives_the_terminal_and_the_reader(cause):
    with subprocess.Popen([OFFLOAD, "--json", "--out", "out", *SUM], **PIPES) as process:
        assert ask(process, np.ones(3)) == (1, 3)
        if cause == signal.SIGHUP:
            process.send_signal(cause)
        else:
            process.stdout.close()
            process.stdin.write(record(np.ones(3)))
            process.stdin.flush()
        assert process.wait(timeout=60) == 128 + cause
    assert table_numbers()[0] == (1, 1)

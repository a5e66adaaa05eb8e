"""Rounds on a team: several devices in one process, and several ranks."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from liboffload import GPU

from .command import SAMPLES, events, offload, parse_events, refusal, write_job
from .experiment import (
    DEVICES,
    JOURNAL,
    broken_run,
    numbers,
    outcome,
    results,
    resume_and_compare,
    table_numbers,
    write_experiment,
)
from .mpi import mpi_events, mpirun, ranks, run_groups, signal_rank, started, with_environment

PAIR = ("--device", "cpu,cpu")
SPLIT_FORMULA = "y = x - mean(x); s = sum(y * y); v = max(x, axis=0)"


def lasting(found, folder):
    return outcome([event for event in found if event["event"] != "notice"], folder)


def rounds_of(found):
    return [event for event in found if event["event"] == "round"]


def journal_records(kind):
    lines = [line.split("\t")[1:] for line in JOURNAL.read_text().splitlines()]
    return [fields[1:] for fields in lines if fields[0] == kind]


def error_of(done):
    (error,) = [event for event in parse_events(done.stdout) if event["event"] == "error"]
    assert done.stderr.count(error["message"]) == 1
    return error["message"]


def write_files(count=6, pattern="x*.npy"):
    """A job in here/ with a file for each matrix, and a copy of it all in there/."""
    rounds = f'matrices = {count}; inputs = {{ x = "{pattern}"; }}; formula = "s = sum(x)";'
    job = write_job(rounds, path="here/job.cfg")
    for number in range(1, count + 1):
        np.save(f"here/x{number}.npy", np.full(2048, number, np.float32))
    shutil.copytree("here", "there")
    return job


def run_apart(*arguments, status):
    """Rank 0 runs in here/ and rank 1 in there/, as if on hosts with disks of their own."""
    groups = [
        ranks(1, "--json", "job.cfg", *arguments, before=["--wdir", Path(folder).resolve()])
        for folder in ("here", "there")
    ]
    return run_groups(*groups, status=status)


def write_split_job(matrices=1, rows=3001):
    x = np.random.default_rng(1).random((rows, 1024), np.float32)
    np.save("x.npy", x)
    write_job(f"""matrices = {matrices}; inputs = {{ x = "x.npy"; }}; formula = "{SPLIT_FORMULA}";
        results = ["s", "v"]; save = ["y"];""")
    return x.astype(np.float64)


@pytest.mark.parametrize(
    ("device", "count"), [("cpu", 1), ("cpu", 3), ("cpu", 4), (GPU, 2), ("fpga:emu", 2)]
)
@pytest.mark.slow
def test_ranks_give_the_bits_of_one_process(device, count):
    job = write_experiment()
    alone = events(job, "--device", device, "--out", "alone")
    found = mpi_events(count, job, "--device", device, "--out", "out")
    assert lasting(found, "out") == lasting(alone, "alone")
    for result in results(found):
        y = np.load(f"out/y_{result['round']}_{result['matrix']}.npy").astype(np.float64)
        assert result["values"]["s"] == pytest.approx(y.sum(), rel=1e-6)
    if count == 1:
        return
    assert (found[-1]["members"], found[-1]["ranks"]) == (count, count)
    assert {result["rank"] for result in results(found)} == set(range(min(count, 3)))
    rank_of_run = {fields[0]: int(fields[-1]) for fields in journal_records("run")[1:]}
    journalled = {(int(m[0]), int(m[1])): rank_of_run[m[2]] for m in journal_records("matrix")}
    assert journalled == {(r["round"], r["matrix"]): r["rank"] for r in results(found)}
    assert not [event for event in found if event["event"] == "model"]
    for shared, whole in zip(rounds_of(found), rounds_of(alone), strict=True):
        assert shared["input_bytes"] == whole["input_bytes"]
        assert shared["device"] == whole["device"]
        assert sum(share["matrices"] for share in shared["shares"]) == 3
        assert 0 < shared["bytes_exchanged"] < 2000


def test_unlike_devices_each_give_their_own_bits():
    job = write_experiment()
    found = events(job, "--device", ",".join(DEVICES), "--out", "out")
    alone = {}
    for device in DEVICES:
        run = events(job, "--device", device, "--out", "alone")
        alone[run[0]["device"]["id"]] = results(run)
    for index, result in enumerate(results(found)):
        assert result["values"] == alone[result["device"]["id"]][index]["values"]
    assert {result["device"]["id"] for result in results(found)} == set(alone)
    assert all(event["device"]["emulated"] for event in rounds_of(found))
    text = offload(job, "--device", "cpu,fpga:emu", "--out", "text").stdout
    assert text.count(" on fpga:emu (emulated)\n") == text.count("  Shared: ") == 4
    assert " on 2 devices (with emulation), with at most" in text
    assert "Modelled" not in text


def test_many_tiny_matrices_go_in_batches():
    job = write_job("""matrices = 5000; shape = [4, 4]; inputs = { x = { random = "uniform"; }; };
        formula = "s = sum(x)";""")
    found = events(job, "--device", "cpu,cpu,cpu", "--out", "out")
    assert lasting(found, "out") == lasting(events(job, "--out", "alone"), "alone")
    assert rounds_of(found)[0]["bytes_exchanged"] < 100 * 5000


@pytest.mark.parametrize("width", [3, 70000])
def test_array_results_cross_without_a_folder(width):
    job = write_job(f"""matrices = 3; shape = [2, {width}]; results = ["v", "b", "s"];
        inputs = {{ x = {{ random = "uniform"; }}; }};
        formula = "v = max(x, axis=0); b = v > 0.5; s = sum(x)";""")
    shared, alone = results(events(job, *PAIR)), results(events(job))
    assert [result["values"] for result in shared] == [result["values"] for result in alone]


def test_huge_printed_arrays_stay_with_the_leader():
    np.save("x.npy", np.ones(5_000_000, np.float32))
    done = offload("eval", "x + x", "x=x.npy", *PAIR)
    assert done.stdout == offload("eval", "x + x", "x=x.npy").stdout
    assert "too large to send" in done.stderr


@pytest.mark.parametrize(
    ("device", "count", "matrices"), [("cpu", 4, 1), ("cpu", 3, 2), (GPU, 2, 1), ("fpga:emu", 2, 1)]
)
def test_split_matrices(device, count, matrices):
    x = write_split_job(matrices, rows=3001 if device == "cpu" else 1001)
    alone = events("job.cfg", "--device", device, "--out", "alone")
    found = mpi_events(count, "job.cfg", "--device", device, "--out", "out")
    assert lasting(found, "out") == lasting(alone, "alone")
    assert sum(result.get("parts", 1) for result in results(found)) == count
    assert results(found)[0]["values"]["s"] == pytest.approx(x.var() * x.size, rel=1e-5)
    np.testing.assert_allclose(np.load("out/y_1_1.npy"), x - x.mean(), atol=1e-6)
    assert rounds_of(found)[0]["bytes_exchanged"] < x.size * 4 / 50
    assert not list(Path("out").glob(".*.partial"))


@pytest.mark.parametrize(
    ("devices", "matrices", "parts"),
    [
        ("cpu,cpu,cpu", 4, [3, 1, 1, 1]),
        ("cpu,cpu,cpu,cpu", 6, [2, 2, 1, 1, 1, 1]),
        ("cpu,cpu,cpu", 5, [1] * 5),
        ("cpu,cpu,fpga:emu", 4, [1] * 4),
    ],
)
def test_matrices_that_would_be_left_over_are_split(devices, matrices, parts):
    x = write_split_job(matrices, rows=1001)
    found = results(events("job.cfg", "--device", devices, "--out", "out"))
    assert [result.get("parts", 1) for result in found] == parts
    assert found[0]["values"]["s"] == pytest.approx(x.var() * x.size, rel=1e-5)
    assert found[0]["values"]["s"] == found[1]["values"]["s"]
    assert Path("out/y_1_1.npy").read_bytes() == Path("out/y_1_2.npy").read_bytes()


def test_ranks_print_trace_and_report_once():
    """The leader's exchanger starts in the trace, and ends after it."""
    write_split_job(matrices=3, rows=1001)
    text = mpirun(2, "job.cfg", "--out=out", "--trace=t.json", "--report=r.html").stdout
    assert " and a part on cpu of rank " in text
    assert text.count("Done in") == text.count(" on 2 devices of 2 ranks, with at most") == 1
    assert text.endswith(" of memory on rank 0.\n")
    assert '"broadcast"' in Path("t.json").read_text()
    assert "devices sharing the work" in Path("r.html").read_text()


@pytest.mark.slow
def test_each_rank_reads_only_its_part():
    """Each rank's copy of the file is spoilt in most of the other's half."""
    x = np.random.default_rng(2).random((2048, 1024), np.float32)
    np.save("x.npy", x)
    job = write_job('inputs = { x = "x.npy"; }; formula = "s = sum(x)";')
    for folder, rows in (("here", slice(1152, None)), ("there", slice(0, 896))):
        Path(folder).mkdir()
        spoilt = x.copy()
        spoilt[rows] = np.nan
        np.save(f"{folder}/x.npy", spoilt)
        shutil.copystat("x.npy", f"{folder}/x.npy")
        shutil.copy(job, folder)
    (result,) = results(parse_events(run_apart(status=0).stdout))
    assert result["values"] == results(events(job))[0]["values"]
    assert result["values"]["s"] == pytest.approx(x.sum(dtype=np.float64), rel=1e-6)


def test_eval_splits_among_like_devices_only():
    write_split_job()
    formula = f"{SPLIT_FORMULA}; y"
    alone = results(events("eval", formula, "x=x.npy", "-o", "alone.npy"))
    found = events("eval", formula, "x=x.npy", "-o", "y.npy", "--device", "cpu,fpga:emu,cpu")
    assert results(found)[0]["values"] == alone[0]["values"]
    assert [share["device"]["id"] for share in rounds_of(found)[0]["shares"]] == ["cpu", "cpu"]
    assert Path("y.npy").read_bytes() == Path("alone.npy").read_bytes()


def test_a_rank_that_matches_other_files_is_refused():
    write_files()
    Path("there/x2.npy").rename("there/x7.npy")
    message = error_of(run_apart(status=2))
    assert "rank 1" in message
    assert "does not match the files that were checked" in message


@pytest.mark.parametrize(
    ("spoil", "words"),
    [(os.unlink, "not in the same place"), (os.utime, "another size or modification time")],
)
def test_a_missing_or_changed_file_on_one_rank(spoil, words):
    job = write_files(pattern="x{matrix}.npy")
    spoil("there/x2.npy")
    message = error_of(run_apart("--out", Path("out").resolve(), status=1))
    assert all(part in message for part in ("rank 1", "x2.npy", words))
    kept = table_numbers()
    assert (1, 2) not in kept
    assert resume_and_compare(job) == kept


def test_a_rank_that_cannot_see_the_folder_is_refused():
    write_files()
    Path("there/out").mkdir()
    saving = ['--set=rounds.formula="y = x; s = sum(x)"', '--set=rounds.save=["y"]']
    assert "is not the one that rank 0 sees" in error_of(run_apart(*saving, "--out=out", status=2))
    assert not list(Path("here/out").iterdir())


def test_only_a_rank_on_another_machine_syncs_its_own_files(fault):
    """The leader's sync cannot reach that machine's cache. Here any sync by rank 1 fails."""
    write_split_job(matrices=2, rows=1001)
    Path("boot").write_text("another machine\n")
    failing = with_environment(fault(point="any-sync", count=1, errno=errno.EIO))
    for boot, status in (([], 0), (["FAULT_BOOT_FILE=boot"], 1)):
        job = ("--json", "job.cfg", "--out", "out")
        second = ranks(1, *job, before=[*failing, *boot])
        done = run_groups(ranks(1, *job), second, status=status)
    assert "Input/output error" in error_of(done)
    assert not Path("out/y_1_2.npy").exists()


def test_a_device_that_would_refuse_is_found_before_work():
    job = write_experiment()
    error = refusal(job, "--device", "cpu,fpga:emu", "--device-memory", "1KiB", "--out", "out")
    assert "fpga:emu" in error["message"]
    assert "cannot hold one tile" in error["message"]
    assert not list(Path("out").iterdir())


@pytest.mark.parametrize("devices", ["fpga:emu,cpu", "cpu,fpga:emu"])
def test_a_device_that_dies(fault, devices):
    job = write_experiment()
    dying = fault(point="launch", count=3, errno=1)
    found, errors = broken_run(job, "--device", devices, status=1, env=dying)
    assert errors.count("CL_OUT_OF_RESOURCES") == 1
    assert "fpga:emu: " in errors
    kept = table_numbers()
    assert kept[: len(numbers(found))] == numbers(found) != []
    again = results(events(job, *PAIR, "--out", "out", "--resume"))
    assert numbers([result for result in again if result.get("resumed")]) == kept
    assert len(again) == 12


def test_matrices_behind_a_stuck_one_are_kept(fault):
    """The member that has x3.npy waits until the other has finished the last, then all stop."""
    job = write_files(40)
    wait = "until grep -q x40.npy out/offload-run.journal; do sleep 0.02; done"
    stuck = fault(point="input", count=1, command=f"timeout 60 sh -c '{wait}'", signal=15, hang=1)
    found, _ = broken_run(job, *PAIR, status=128 + signal.SIGTERM, env=stuck)
    kept = table_numbers()
    assert len(numbers(found)) <= 2
    assert (1, 3) not in kept
    assert kept == sorted(kept)
    assert kept[-1] == (1, 40)
    assert resume_and_compare(job) == kept


def test_reports_that_wait_for_a_stopped_leader_are_kept(fault):
    """The leader's disk holds up its first result until rank 1 has done both of its orders."""
    job = write_job("""matrices = 6; shape = [64, 64]; results = ["s"];
        inputs = { x = { random = "uniform"; }; }; formula = "y = x; s = sum(x)"; save = ["y"];""")
    wait = "timeout 60 sh -c 'until [ -e out/y_1_4.npy ]; do sleep 0.02; done'"
    slow = fault(point="journal", count=2, command=f"{wait}; sleep 0.3; kill $PPID; sleep 0.1")
    run = (job, "--out", "out")
    leader = ranks(1, *run, before=with_environment(slow))
    run_groups(leader, ranks(1, *run), status=128 + signal.SIGTERM)
    assert {(1, 2), (1, 4)} <= set(resume_and_compare(job))


def test_a_full_disk_under_one_rank(fault):
    write_split_job(matrices=4, rows=1001)
    full = with_environment(fault(point="array", count=1, errno=errno.ENOSPC))
    run = ("--json", "job.cfg", "--out", "out")
    message = error_of(run_groups(ranks(1, *run), ranks(1, *run, before=full), status=1))
    assert all(part in message for part in ("rank 1", "y_1_2.npy", "No space left"))
    assert (1, 2) not in resume_and_compare("job.cfg")


def test_results_do_not_pile_up_behind_a_slow_member(fault):
    np.save("x3.npy", np.ones(2048, np.float32))
    job = write_job('matrices = 60000; inputs = { x = "x3.npy"; }; formula = "s = sum(x)";')
    slow = fault(point="input", count=1, command=f"sleep 1; wc -l < {JOURNAL} > lines")
    offload(job, *PAIR, "--out", "out", env=slow)
    assert int(Path("lines").read_text()) < 40000
    assert table_numbers() == [(1, matrix) for matrix in range(1, 60001)]


@pytest.mark.parametrize("victim", [0, 1])
@pytest.mark.slow
def test_kill_a_rank_and_resume_with_another_number(victim):
    job = write_job("""matrices = 5; shape = [64, 64]; growth = 1; results = ["s"];
        inputs = { x = { random = "uniform"; }; }; formula = "y = x; s = sum(x)"; save = ["y"];""")
    endless = ranks(2, "--json", job, "--set=rounds.count=100000", "--out", "out")
    with started(endless) as process:
        printed = []
        while len(results(printed)) < 10:
            printed.append(json.loads(process.stdout.readline()))
        signal_rank(process, victim, signal.SIGKILL)
        process.communicate(timeout=60)
    assert process.returncode != 0
    longer = f"--set=rounds.count={max(int(m[0]) for m in journal_records('matrix')) + 2}"
    found = mpi_events(3, job, longer, "--out", "out", "--resume")
    assert lasting(found, "out") == lasting(events(job, longer, "--out", "alone"), "alone")
    for before, after in zip(results(printed), results(found), strict=False):
        assert after == before | {"resumed": True}
    assert 2 in {result["rank"] for result in results(found)}


def test_a_released_folder_is_resumed():
    shutil.copytree(SAMPLES / "folder_v1", ".", dirs_exist_ok=True)
    os.utime("w.npy", (1e9, 1e9))
    assert resume_and_compare("job.cfg", *PAIR, "--set=rounds.count=2") == [(1, 1), (1, 2)]


def test_only_unfinished_matrices_count_for_splitting():
    write_split_job(rows=1001)
    offload("job.cfg", "--out", "more")
    found = events("job.cfg", *PAIR, "--set=rounds.matrices=2", "--out", "more", "--resume")
    first, second = results(found)
    assert (first["resumed"], second["parts"]) == (True, 2)
    assert first["values"] == second["values"]

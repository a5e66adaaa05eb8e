"""Checkpoints of carried values: whatever ends a run, resuming it gives the same bits."""

import errno
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from liboffload import GPU

from .command import OFFLOAD, events, flip_bit, listing, offload, refusal, write_job
from .experiment import JOURNAL, broken_run, numbers, resume_and_compare, resumed, table_numbers
from .mpi import mpi_events

STATE = Path("out/offload-run.state")
RARELY = "--set=rounds.checkpoint_seconds=1e9"


@pytest.fixture
def job():
    """The map is chaotic, so one wrong bit shows."""
    np.save("rate.npy", np.linspace(3.7, 3.9, 40, dtype=np.float32))
    return write_job("""count = 8; matrices = 2; shape = [30, 40]; carry = ["x", "t"];
        inputs = { x = { random = "uniform"; }; t = 0; rate = "rate.npy"; };
        formula = "x = rate * x * (1 - x); t = t + 0.5; y = x * t; s = sum(y)";
        save = ["x", "y"]; save_every = 3; checkpoint_seconds = 0;""")


def finish(*arguments, **options):
    """The matrices that were not computed again."""
    kept = resume_and_compare(*arguments, **options)
    assert STATE.read_bytes() == Path("unbroken", STATE.name).read_bytes()
    assert set(listing("out")) - {"previous-1"} == set(listing("unbroken"))
    shutil.rmtree("unbroken")
    return kept


def up_to(last, matrices=(1, 2)):
    return [(number, matrix) for number in range(1, last + 1) for matrix in matrices]


def kill(job, fault, point, count, *options):
    command = [OFFLOAD, job, "--out", "out", "--resume", *options]
    killer = fault(point=point, count=count, signal=9)
    status = subprocess.run(command, env=killer, capture_output=True, timeout=120).returncode
    assert status in (0, -9)
    return status == -9


@pytest.mark.parametrize("point", ["write", "any-sync"])
def test_a_kill_at_each_write_and_sync(job, fault, point):
    options = ("--device=cpu", "--set=rounds.count=3", "--set=rounds.matrices=1")
    kept = []
    while kill(job, fault, point, len(kept) + 1, *options):
        kept.append(len(finish(job, *options)))
        shutil.rmtree("out")
    assert kept == sorted(kept)
    assert set(kept) == {0, 1, 2, 3}


@pytest.mark.parametrize("device", ["cpu", GPU, "fpga:emu"])
def test_kills_of_resumed_runs(job, fault, device):
    for count in (41, 9, 33):
        assert kill(job, fault, "write", count, "--device", device)
    assert len(finish(job, "--device", device)) >= 4


@pytest.mark.parametrize("device", ["cpu", GPU, "fpga:emu"])
def test_a_signal_takes_a_checkpoint(job, device):
    options = (job, "--device", device, "--set=rounds.save_every=last", RARELY)
    command = [OFFLOAD, *options, "--json", "--out=out", "--set=rounds.count=1e9"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        next(line for line in process.stdout if b'"round": 3' in line)
        process.terminate()
        process.communicate(timeout=60)
    assert process.returncode == 128 + signal.SIGTERM
    finished = table_numbers()
    assert finish(*options, f"--set=rounds.count={finished[-1][0] + 2}") == finished


def test_any_team_resumes_any_other(job, fault):
    """The members' parts of a checkpoint take several messages, and one member has none."""
    larger = (job, "--set=rounds.shape=[9000, 40]", "--set=rounds.save_every=last")
    assert kill(job, fault, "any-sync", 12, *larger[1:], "--device=cpu,cpu,cpu")
    more = (*larger, "--set=rounds.matrices=5")
    assert kill(job, fault, "any-sync", 12, *more[1:], "--device=cpu,cpu")
    found = mpi_events(2, *more, "--out=out", "--resume")
    assert 0 < len(resumed(found)) < 40
    assert finish(*more, "--device=cpu") == up_to(8, range(1, 6))


def test_more_rounds_and_matrices_continue_and_fewer_files_may_be_kept(job):
    offload(job, "--out=out", "--set=rounds.count=6")
    assert finish(job, "--set=rounds.matrices=3") == up_to(6)
    for path in Path("out").glob("*.npy"):
        path.unlink()
    longer = (
        job,
        "--set=rounds.matrices=3",
        "--set=rounds.count=11",
        "--set=rounds.save_every=last",
    )
    assert finish(*longer) == up_to(8, (1, 2, 3))


def test_a_round_that_becomes_the_last_is_saved(job, fault):
    assert kill(job, fault, "write", 20)
    assert STATE.exists()
    assert finish(job, "--set=rounds.count=2") in ([], up_to(1))


def replace_by_another_runs():
    offload("job.cfg", "--out=other", "--set=rounds.seed=2")
    shutil.copy(Path("other", STATE.name), STATE)


def damage_line(words):
    flip_bit(JOURNAL, JOURNAL.read_bytes().rindex(words) + 2)


@pytest.mark.parametrize(
    ("damage", "kept"),
    [
        (STATE.unlink, []),
        (lambda: flip_bit(STATE, 2000), []),
        (lambda: os.truncate(STATE, 5000), []),
        (replace_by_another_runs, []),
        (lambda: damage_line(b"\tcheckpoint\t"), []),
        (lambda: damage_line(b"\tmatrix\t4\t2\t"), up_to(6, [1])),
        (Path("out/y_3_1.npy").unlink, up_to(6, [2])),
    ],
)
def test_damage_is_computed_again(job, damage, kept):
    offload(job, "--out=out", "--set=rounds.count=6")
    damage()
    shutil.copytree("out", "copy")
    notice = offload(job, "--out=copy", "--resume").stderr
    assert ("offload-run.state is missing or damaged" in notice) == (not kept)
    assert resume_and_compare(job) == kept


@pytest.mark.parametrize("devices", ["cpu", "cpu,cpu"])
def test_a_long_run_is_not_repeated_unasked_for_files_that_were_moved_away(job, preload, devices):
    offload(
        job, "--out=out", "--device", devices, "--set=rounds.count=6", env=preload("fast_clock")
    )
    offload(job, "--out=out", "--resume")  # which adds to the time of the first
    Path("out/y_3_2.npy").unlink()
    before = JOURNAL.read_bytes()
    longer = (job, "--set=rounds.count=13")
    message = refusal(*longer, "--out=out", "--resume")["message"]
    assert "round 3, matrix 2" in message
    assert "rounds.save_from to 9 " in message
    assert JOURNAL.read_bytes() == before
    for path in Path("out").glob("*.npy"):
        path.unlink()
    assert finish(*longer, "--set=rounds.save_from=9") == up_to(8)
    assert {path.name for path in Path("out").glob("y_*_1.npy")} == {
        f"y_{number}_1.npy" for number in (9, 12, 13)
    }


def test_a_checkpoint_need_not_wait_for_the_end_of_a_round(job, fault):
    options = ("--device=cpu", "--set=rounds.matrices=9", "--set=rounds.count=2")
    assert kill(job, fault, "any-sync", 24, *options, "--set=rounds.checkpoint_seconds=1e-9")
    kept = finish(job, *options)
    assert 0 < len(kept) < 9
    assert kept == up_to(1, range(1, len(kept) + 1))


def test_a_journal_of_several_pages_is_resumed():
    """A third matrix joins later, so its records lie apart from those of the same rounds."""
    job = write_job("""count = 50000; matrices = 2; carry = "t"; inputs = { t = 0; };
        formula = "t = t + matrix_number"; checkpoint_seconds = 1e9;""")
    common = (job, "--device=cpu", "--summary", "--quiet", "--out=out", "--resume")

    def run(count, matrices):
        sizes = (f"--set=rounds.count={count}", f"--set=rounds.matrices={matrices}")
        command = [OFFLOAD, *common, *sizes]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True, timeout=120)

    def check_table(count, matrices):
        table = np.loadtxt("out/results.csv", delimiter=",", skiprows=1, dtype=np.int64)
        number, matrix = np.indices((count, matrices)).reshape(2, -1) + 1
        np.testing.assert_array_equal(table, np.stack([number, matrix, number * matrix], axis=1))

    run(25000, 2)
    run(30000, 3)
    check_table(30000, 3)
    Path("out/results.csv").unlink()
    command = [OFFLOAD, *common, "--set=rounds.matrices=3"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.read(1000)
        process.stdout.close()  # it stops while it is still repeating the first page
    assert process.returncode == 141
    check_table(30000, 3)


def test_each_matrix_vouches_for_a_file_that_they_share(job):
    offload(job, "--out=out", "--set=rounds.count=4")
    damage_line(b"\tmatrix\t1\t1\t")
    np.save("rate.npy", np.full(40, 3.8, np.float32))
    os.utime("rate.npy", (5, 5))
    assert "rate.npy" in refusal(job, "--out=out", "--resume")["message"]


def test_a_round_that_was_computed_again_voids_the_records_after_it(job):
    """Else an older record, perhaps another device's, would stand in for the damaged one."""
    offload(job, "--out=out", "--device=cpu", "--set=rounds.count=3")
    earlier = STATE.read_bytes()
    offload(job, "--out=out", "--resume", "--device=cpu", "--set=rounds.count=6")
    STATE.write_bytes(earlier)
    offload(job, "--out=out", "--resume", "--device=cpu", "--set=rounds.count=6")
    damage_line(b"\tmatrix\t5\t2\t")
    assert resume_and_compare(job, "--device=cpu") == up_to(6, [1])


def test_an_earlier_checkpoint_serves(job):
    offload(job, "--out=out", "--set=rounds.count=3")
    earlier = STATE.read_bytes()
    offload(job, "--out=out", "--resume")
    STATE.write_bytes(earlier)
    assert resume_and_compare(job) == up_to(3)


@pytest.mark.parametrize("point", ["array", "any-sync"])
def test_a_failing_disk_leaves_the_checkpoint_before(job, fault, point):
    failing = fault(point=point, count=12, errno=errno.EIO)
    _, errors = broken_run(job, status=1, env=failing)
    assert "Input/output error" in errors
    assert finish(job) != []


def test_an_overflow_names_its_round_and_keeps_those_before():
    job = write_job('count = 99; carry = "n"; inputs = { n = 1; }; formula = "n = n * 1000";')
    found, errors = broken_run(job, status=2)
    assert "round 7, matrix 1" in errors
    assert numbers(found) == resume_and_compare(job, "--set=rounds.count=6") == up_to(6, [1])


def test_changes_that_would_change_results_are_refused(job):
    offload(job, "--out=out")
    resume = (job, "--out=out", "--resume", "--set=rounds.count=9")
    assert "rounds.carry has changed" in refusal(*resume, "--set=rounds.carry=x")["message"]
    content = STATE.read_bytes()
    STATE.write_bytes(content.replace(b"state 1", b"state 2"))
    assert "newer offload" in refusal(*resume)["message"]
    STATE.write_bytes(content)
    os.utime("rate.npy", (5, 5))
    assert "rate.npy" in refusal(*resume)["message"]


def test_rounds_are_not_synced_one_by_one(job, fault):
    many = ("--set=rounds.count=3000", "--set=rounds.save_every=last", "--device=cpu", RARELY)
    never = fault(point="any-sync", count=40, errno=errno.EIO)
    assert len(events(job, "--out=out", *many, kind="round", env=never)) == 3000

"""Status 0 means that the output is on the disk, judged by the order of the calls."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from networks import save_samples, write_mlp

from .command import events, listing, offload, write_job
from .experiment import record, resume_and_compare
from .mlp import LAYERS, X, Y

OUT = ("--out", "disk/new/out")
ROUNDS = 'shape = 8; inputs = { x = { random = "uniform"; }; }; formula = "y = 2 * x; s = sum(y)";'
LIVE = 'inputs = { x = "-"; }; formula = "y = 2 * x; s = sum(y)"; save = ["y"];'


def gemm():
    Path("job.cfg").write_text("gemm = { m = 4; n = 4; k = 4; };")
    return "job.cfg"


def network(predict):
    if not Path("job.cfg").exists():
        write_mlp(layers=LAYERS, epochs=2, train=save_samples("train", X, Y), predict=predict)
    return "job.cfg"


def sweep(runs):
    return write_job(ROUNDS, f"sweep = {{ rounds = {{ seed = {list(range(runs))}; }}; }};")


COMMANDS = {
    "rounds": lambda: (write_job(ROUNDS), *OUT),
    "saved": lambda: (write_job(ROUNDS + 'matrices = 2; save = ["y"];'), *OUT),
    "many saved": lambda: (write_job(ROUNDS + 'matrices = 70; save = ["y"];'), *OUT),
    "devices": lambda: (
        write_job(ROUNDS + 'matrices = 4; save = ["y"];'),
        *OUT,
        "--device=cpu,cpu",
    ),
    "live": lambda: (write_job(LIVE), *OUT),
    "long live": lambda: (write_job(LIVE), *OUT),
    "gemm": lambda: (gemm(), "--runs=1", *OUT),
    "mlp": lambda: (network("train_x.npy"), *OUT),
    "live mlp": lambda: (network("-"), *OUT),
    "sweep": lambda: (sweep(2), "--runs=2", *OUT),
    "long sweep": lambda: (sweep(20), *OUT),
    "compare": lambda: ("compare", gemm(), "--device=cpu", "--runs=2", *OUT),
    "eval": lambda: ("eval", "2", "-o", "disk/y.npy"),
    "report": lambda: (write_job(ROUNDS), "--report", "disk/r.html"),
    "trace": lambda: (write_job(ROUNDS), "--trace", "disk/t.json"),
}


@pytest.fixture
def logged(preload):
    """Runs one of COMMANDS, and gives its calls."""
    Path("disk").mkdir()

    def run(name, *options, status=0, **settings):
        Path("log").write_text("")
        Path("stream").write_bytes(record(X[0]) * (100 if name == "long live" else 2))
        environment = preload("disk_calls") | {"DISK_LOG": str(Path("log").resolve())} | settings
        with Path("stream").open("rb") as stdin:
            offload(*COMMANDS[name](), *options, status=status, env=environment, stdin=stdin)
        return [tuple(line.split()) for line in Path("log").read_text().splitlines()]

    return run


def check_synced(calls):
    changed, unsynced = set(), set()
    for kind, inode in calls:
        if kind == "change":
            changed.add(inode)
            unsynced.add(inode)
        elif kind == "sync":
            unsynced = set() if inode == "all" else unsynced - {inode}
    paths = {str(path.stat().st_ino): path for path in [Path("disk"), *Path("disk").rglob("*")]}
    assert changed & set(paths)
    assert [paths[inode] for inode in unsynced if inode in paths] == []
    return changed >= set(paths)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_file_and_folder_is_synced_after_its_last_change(logged, name):
    assert check_synced(logged(name))
    check_synced(logged(name))  # over the earlier one
    if name in ("rounds", "saved", "gemm", "mlp", "sweep", "long sweep"):
        check_synced(logged(name, "--resume"))


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "devices"])
def test_any_sync_that_fails_fails_the_run(logged, name):
    for count in range(sum(kind == "sync" for kind, _ in logged(name))):
        shutil.rmtree("disk")
        Path("disk").mkdir()
        logged(name, status=1, DISK_FAIL="sync", DISK_FAIL_COUNT=str(count + 1))


@pytest.mark.parametrize("name", ["saved", "live", "mlp", "long sweep", "eval"])
@pytest.mark.parametrize("cause", ["EINVAL", "ENOSYS", "ENOTSUP", "EROFS"])
def test_a_file_system_may_lack_syncs_but_not_have_given_up_writing(logged, name, cause):
    status = int(cause == "EROFS")
    logged(name, status=status, DISK_FAIL="sync", DISK_ERRNO=str(getattr(errno, cause)))


@pytest.mark.parametrize("kind", ["change", "sync", "close"])
@pytest.mark.parametrize("name", ["eval", "report", "trace"])
def test_a_failed_write_leaves_the_earlier_file(logged, name, kind):
    calls = logged(name)
    (path,) = Path("disk").iterdir()
    inode = path.stat().st_ino
    count = 1 if kind == "sync" else sum(call[0] == kind for call in calls) - (kind == "change")
    logged(name, status=1, DISK_FAIL=kind, DISK_FAIL_COUNT=str(count))
    assert [path.stat().st_ino for path in Path("disk").iterdir()] == [inode]


def test_a_long_sweep_does_not_sync_run_by_run(logged):
    assert sum(kind == "sync" for kind, _ in logged("long sweep")) < 20


def test_parts_of_one_file_are_written_through_descriptors_that_cannot_read(preload):
    Path("disk").mkdir()
    x = np.random.default_rng(1).random((1023, 1021), np.float32)
    np.save("x.npy", x)
    environment = preload("disk_calls") | {"DISK_LOG": str(Path("log").resolve())}
    command = ("eval", "-x", "x=x.npy", "-o", "disk/y.npy", "--device=cpu,cpu")
    assert events(*command, kind="result", env=environment)[0]["parts"] == 2
    np.testing.assert_array_equal(np.load("disk/y.npy"), -x)
    opened = [line for line in Path("log").read_text().splitlines() if line.startswith("open")]
    assert opened == ["open to-write"] * 2


@pytest.mark.parametrize("zeros", [False, True])
def test_a_folder_that_a_power_cut_emptied_is_resumed(zeros):
    job = write_job(ROUNDS + 'matrices = 2; save = ["y"];')
    offload(job, "--out", "out")
    for path in Path("out").iterdir():
        size = path.stat().st_size
        os.truncate(path, 0)
        os.truncate(path, size * zeros)
    assert resume_and_compare(job) == []
    assert "results.csv" in listing("out/previous-1")

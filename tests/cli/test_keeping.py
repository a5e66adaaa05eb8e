"""Nothing that a user wrote is replaced without a copy, and nothing else is copied."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from networks import save_samples, write_mlp

from .command import OFFLOAD, SAMPLES, events, offload, write_job
from .experiment import record, resume_and_compare, table_numbers, write_experiment
from .mlp import LAYERS, X, Y

OUT = ("--out", "out")
SMALL = 'shape = 8; inputs = { x = { random = "uniform"; }; }; formula = "s = sum(x)";'


def kept(folder="out"):
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("kept-*")
    }


def edit(path):
    """Keeps the size, as a corrected digit does."""
    content = bytearray(Path(path).read_bytes())
    content[-2] ^= 1
    Path(path).write_bytes(content)
    return bytes(content)


def network():
    train = save_samples("train", X, Y)
    return write_mlp(layers=LAYERS, epochs=2, train=train, predict=train["x"])


def sweep():
    return write_job(SMALL, "sweep = { rounds = { seed = [1, 2]; }; };")


LONGER = {
    write_experiment: "--set=rounds.count=5",
    network: "--set=mlp.epochs=3",
    sweep: "--set=rounds.count=2",
}


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (write_experiment, "results.csv"),
        (write_experiment, "offload-run.json"),
        *((network, name) for name in ("results.csv", "model.safetensors")),
        *((network, name) for name in ("predictions.csv", "predictions.npy")),
        (sweep, "sweep.csv"),
        (sweep, "run-2/results.csv"),
    ],
)
def test_resuming_keeps_an_edited_file_and_no_other(write, name):
    job, path = write(), Path("out", name)
    offload(job, *OUT)
    mine = edit(path)
    notices = offload(job, *OUT, "--resume", LONGER[write]).stderr
    copy = Path(name).with_name(f"kept-1-{path.name}")
    assert kept() == {str(copy): mine}
    assert f"kept as out/{copy}" in notices
    assert path.read_bytes() != mine


@pytest.mark.parametrize("write", LONGER)
def test_a_copied_folder_counts_as_unedited(write):
    job = write()
    offload(job, "--out", "first")
    shutil.copytree("first", "out", copy_function=shutil.copy)
    offload(job, *OUT, "--resume", LONGER[write])
    assert kept() == {}


def test_copies_are_numbered_and_later_runs_leave_them():
    job = write_experiment()
    offload(job, *OUT)
    heading = Path("out/results.csv").read_bytes().splitlines(keepends=True)[0]
    for mine in (b"mine", heading):
        Path("out/results.csv").write_bytes(mine)
        offload(job, *OUT, "--resume")
    offload(job, *OUT)
    assert kept() == {"kept-1-results.csv": b"mine", "kept-2-results.csv": heading}


def test_an_array_that_is_computed_again_replaces_no_other():
    job = write_experiment()
    offload(job, *OUT)
    np.save("out/y_1_1.npy", np.arange(3))
    mine = {"kept-1-y_1_1.npy": Path("out/y_1_1.npy").read_bytes()}
    mine["kept-1-v_1_1.npy"] = edit("out/v_1_1.npy")
    Path("out/y_2_1.npy").unlink()  # v_2_1.npy is made again too, and is the same
    offload(job, *OUT, "--resume")
    assert kept() == mine
    for name in mine:
        Path("out", name).unlink()
    resume_and_compare(job)


@pytest.mark.parametrize("devices", ["cpu", "cpu,cpu"])
@pytest.mark.parametrize("name", ["results.csv", "y_4_3.npy"])
def test_a_file_made_during_the_run(fault, name, devices):
    meddler = fault(point="journal", count=2, command=f"echo mine > out/{name}")
    offload(write_experiment(), *OUT, "--device", devices, env=meddler)
    assert kept() == {f"kept-1-{name}": b"mine\n"}
    assert len(table_numbers()) == 12
    assert np.load("out/y_4_3.npy").shape == (64, 128)


RELEASED = {
    "shared_v1": "--set=rounds.matrices=4",
    "sweep_v1": "--set=rounds.matrices=4",
    "training_v1": "--set=mlp.epochs=4",
    "gemm_v1": "--runs=1",
}


def copy_released(sample):
    """Dates its files alike, whenever they were checked out."""
    shutil.copytree(SAMPLES / sample, ".", dirs_exist_ok=True)
    for path in Path("out").rglob("*"):
        os.utime(path, (1e9, 1e9))


@pytest.mark.parametrize("sample", RELEASED)
def test_a_folder_from_before_checksums_needs_no_copies(sample):
    copy_released(sample)
    events("job.cfg", "--resume", RELEASED[sample])
    assert kept() == {}


@pytest.mark.parametrize(
    ("sample", "name"),
    [
        ("shared_v1", "results.csv"),
        ("shared_v1", "offload-run.json"),
        ("sweep_v1", "sweep.csv"),
        ("training_v1", "model.safetensors"),
    ],
)
def test_an_edit_in_a_folder_from_before_checksums_whatever_its_time(sample, name):
    copy_released(sample)
    mine = edit(f"out/{name}")
    os.utime(f"out/{name}", (1e9, 1e9))
    events("job.cfg", "--resume", RELEASED[sample])
    assert kept() == {f"kept-1-{name}": mine}


def test_a_changed_value_in_a_record_from_before_checksums():
    copy_released("shared_v1")
    path = Path("out/offload-run.json")
    mine = path.read_bytes().replace(b"job.cfg", b"mine.cfg")
    path.write_bytes(mine)
    events("job.cfg", "--resume")
    assert kept() == {"kept-1-offload-run.json": mine}


def test_an_editor_may_save_the_table_of_a_live_stream():
    command = [OFFLOAD, "eval", "s = sum(x)", "x=-", *OUT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for note in ("", "appended\n", "saved\n", ""):
            process.stdin.write(record(np.ones(2)))
            process.stdin.flush()
            assert process.stdout.readline() == b"s = 2\n"
            if note == "saved\n":
                Path("out/results.csv").unlink()
            with Path("out/results.csv").open("a") as table:
                table.write(note)
        process.communicate(timeout=60)
    assert (process.returncode, kept()) == (0, {"kept-1-results.csv": b"saved\n"})
    rows = "round,matrix,s\n1,1,2.0\n1,2,2.0\nappended\n1,3,2.0\n1,4,2.0\n"
    assert Path("out/results.csv").read_text() == rows


def test_a_comparison_keeps_the_one_before():
    command = ("compare", write_job(SMALL), "--device=cpu", "--runs=2", *OUT)
    offload(*command)
    mine = edit("out/compare.csv")
    assert "kept as out/kept-1-compare.csv" in offload(*command).stderr
    assert kept() == {"kept-1-compare.csv": mine}


@pytest.mark.parametrize("option", ["--report", "--trace"])
def test_only_a_run_that_succeeds_replaces_a_report_or_a_trace(option):
    job = write_job(SMALL)
    offload(job, option, "record")
    offload(job, option, "record")
    assert kept(".") == {}
    earlier = Path("record").read_bytes()
    errors = offload(job, option, "record", "--set=rounds.inputs.x=gone.npy", status=2).stderr
    assert kept(".") == {"kept-1-record": earlier}
    assert "kept-1-record" in errors

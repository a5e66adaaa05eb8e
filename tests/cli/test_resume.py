"""What --resume accepts, repeats and refuses."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from .command import SAMPLES, events, listing, offload, refusal, write_job
from .experiment import (
    JOURNAL,
    MATRICES,
    numbers,
    results,
    resume_and_compare,
    resumed,
    write_experiment,
)

SAMPLE = SAMPLES / "folder_v1"


@pytest.fixture
def job():
    """A finished run."""
    path = write_experiment()
    offload(path, "--out", "out")
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_an_empty_folder_starts_from_zero():
    job = write_experiment()
    assert "no output folder" in refusal(job, "--resume")["message"]
    assert resume_and_compare(job) == []
    assert len(resume_and_compare(job)) == MATRICES


def test_count_and_matrices_may_grow(job):
    kept = resume_and_compare(job, "--set", "rounds.count=5", "--set", "rounds.matrices=4")
    assert kept == [(r, m) for r in range(1, 5) for m in range(1, 4)]


def test_layout_options_and_places_may_change(job):
    text = Path(job).read_text().replace("gain * x * w; ", "gain*x*w  # scaled\n\n")
    Path("moved").mkdir()
    Path("moved/other.cfg").write_text("# a comment\n" + text.replace("; save", ";\n\tsave"))
    for path in [*Path().glob("w*.npy"), Path("out")]:
        path.rename("moved" / path)
    options = ("--threads", 1, "--memory", "8MiB", "--out", "moved/out", "--resume")
    assert len(resumed(events("moved/other.cfg", *options))) == MATRICES


def test_each_result_keeps_its_device(job):
    longer = (job, "--out", "out", "--resume", "--set", "rounds.count=5")
    offload(*longer, "--device", "fpga:emu")
    devices = [event["device"]["id"] for event in results(events(*longer))]
    assert devices == ["cpu"] * MATRICES + ["fpga:emu"] * 3


@pytest.mark.parametrize(
    "change",
    [
        "rounds.seed=2",
        "rounds.growth=3",
        "rounds.inputs.gain=2.5",
        "rounds.formula=y = gain * x * w; s = sum(y); z = s; n = s; v = s",
        "rounds.save=[]",
        "rounds.count=3",
        "rounds.matrices=2",
    ],
)
def test_another_meaning_is_refused_by_name(job, change):
    before = contents("out")
    error = refusal(job, "--out", "out", "--resume", "--set", change)
    assert change.split("=")[0] in error["message"]
    assert contents("out") == before


def test_a_changed_input_is_refused_by_name(job):
    facts = Path("w2.npy").stat()
    os.utime("w2.npy", ns=(facts.st_atime_ns, facts.st_mtime_ns + 10**9))
    error = refusal(job, "--out", "out", "--resume")
    assert "time of the input file w2.npy" in error["message"]
    assert (error["line"], error["setting"]) == (2, "rounds.inputs.w")
    with Path("w2.npy").open("ab") as file:
        file.write(b" ")
    os.utime("w2.npy", ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert "w2.npy has changed in size" in refusal(job, "--out", "out", "--resume")["message"]


def test_a_missing_or_cut_file_is_made_again(job):
    Path("out/y_2_2.npy").unlink()
    os.truncate("out/v_3_1.npy", 130)
    Path("out/results.csv").unlink()
    kept = resume_and_compare(job)
    assert len(kept) == MATRICES - 2
    assert not {(2, 2), (3, 1)} & set(kept)


def test_a_file_of_the_users_is_not_replaced_by_a_longer_job(job):
    Path("out/y_5_1.npy").write_text("mine")
    longer = (job, "--out", "out", "--resume", "--set", "rounds.count=5")
    assert "y_5_1.npy" in refusal(*longer)["message"]
    Path("out/.offload-files").unlink()
    assert "y_5_1.npy" in refusal(*longer)["message"]
    Path("out/y_5_1.npy").unlink()
    assert len(resumed(events(*longer))) == MATRICES


def test_a_torn_journal_loses_only_its_end(job):
    whole = JOURNAL.read_bytes()
    JOURNAL.write_bytes(whole[: whole.rindex(b"\tmatrix\t") + 20])
    assert len(resume_and_compare(job)) == MATRICES - 1
    assert len(resume_and_compare(job)) == MATRICES


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_byte_costs_only_its_record(job, seed):
    whole = bytearray(JOURNAL.read_bytes())
    first, end = whole.index(b"\tmatrix\t"), whole.rindex(b"\tmatrix\t")
    whole[np.random.default_rng(seed).integers(first, end)] ^= 1
    JOURNAL.write_bytes(whole)
    assert MATRICES - 2 <= len(resume_and_compare(job)) < MATRICES


def test_records_may_come_in_any_order(job):
    lines = JOURNAL.read_bytes().splitlines(keepends=True)
    JOURNAL.write_bytes(b"".join(lines[:3] + lines[-2:2:-1] + lines[-1:]))
    assert len(resume_and_compare(job)) == MATRICES


def test_a_journal_without_its_job_starts_again(job):
    JOURNAL.write_bytes(JOURNAL.read_bytes().replace(b"\tjob\t", b"\tjib\t"))
    assert resume_and_compare(job) == []
    assert "results.csv" in listing("out/previous-1")


def test_a_later_format_is_refused(job):
    JOURNAL.write_bytes(b"5807b6582030ae86\toffload-journal\t2\n")
    assert "newer offload" in refusal(job, "--out", "out", "--resume")["message"]


def test_the_first_format_is_still_resumed():
    """The sample was written by version 0.1.0. Never make it again."""
    shutil.copytree(SAMPLE, ".", dirs_exist_ok=True)
    os.utime("w.npy", (1e9, 1e9))
    found = events("job.cfg", "--resume", "--set", "rounds.count=2")
    assert (resumed(found), len(numbers(found))) == ([(1, 1), (1, 2)], 4)
    assert Path("out/results.csv").read_text().startswith((SAMPLE / "out/results.csv").read_text())
    assert results(found)[1]["values"]["v"] == np.load(SAMPLE / "out/v_1_2.npy").tolist()


def test_matched_files_are_named_and_may_grow():
    names = ["scan_2.npy", 'scan_10,"b".npy', "scan_11\t.npy"]
    job = write_job(
        'first_round = 0; first_matrix = 0; inputs = { x = "scan_*.npy"; }; formula = "s = x";'
    )
    for count, name in enumerate(names):
        np.save(name, np.float32(count))
        assert len(resume_and_compare(job)) == count
    assert [event["files"] for event in results(events(job))] == [{"x": name} for name in names]
    rows = list(csv.reader(Path("out/results.csv").read_text().splitlines()))
    assert rows[0] == ["round", "matrix", "s", "x_file"]
    assert rows[1:] == [["0", str(i), f"{i}.0", name] for i, name in enumerate(names)]
    assert names[1] in offload(job).stdout
    np.save("scan_1.npy", np.float32(9))
    assert "scan_1.npy" in refusal(job, "--out", "out", "--resume")["message"]

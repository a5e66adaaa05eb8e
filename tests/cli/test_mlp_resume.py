"""A training run that is stopped, killed or extended ends with the bits of an unbroken one."""

import errno
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from networks import load_model, metadata, random_samples, save_samples, write_mlp

from .command import SAMPLES, events, listing, offload, refusal, write_job
from .experiment import broken_run
from .mlp import LAYERS, MODEL, X, Y

CHECKPOINT = Path("out/offload-run.checkpoint")
STREAMING = ("--memory", "2MiB")
FIGURES = ["epoch", "loss", "accuracy", "test_loss", "loss_scale", "skipped_steps"]


def write_training(**settings):
    given = {"layers": LAYERS, "train": save_samples("train", X, Y), "holdout": 0.2}
    return write_mlp(**given | {"batch": 7, "epochs": 3} | settings)


def resume_and_compare(job, *options):
    """Finishes the run in out/, and returns how many epochs it did not train again."""
    found = events(job, *options, "--out", "out", "--resume", kind="epoch")
    wanted = events(job, *options, "--out", "unbroken", kind="epoch")
    assert [list(map(e.get, FIGURES)) for e in found] == [list(map(e.get, FIGURES)) for e in wanted]
    assert MODEL.read_bytes() == Path("unbroken", MODEL.name).read_bytes()
    assert len(Path("out/results.csv").read_text().splitlines()) == len(wanted) + 1
    return sum(epoch.get("resumed", False) for epoch in found)


@pytest.mark.parametrize(
    "settings",
    [{}, {"optimizer": "sgd"}, {"precision": "fp16", "loss": "mse", "input_scale": 30}],
    ids=["adam", "sgd", "fp16"],
)
def test_epochs_may_grow(settings):
    job = write_training(**settings)
    assert resume_and_compare(job) == 0
    assert resume_and_compare(job, "--set", "mlp.epochs=5", "--threads", 1) == 3
    MODEL.unlink()
    assert resume_and_compare(job, "--set", "mlp.epochs=5") == 5
    assert refusal(job, "--out", "out", "--resume")["setting"] == "mlp.epochs"


def test_very_many_epochs_are_all_reported():
    job = write_training(epochs=260)
    assert resume_and_compare(job) == 0
    assert resume_and_compare(job, "--set", "mlp.epochs=270") == 260


@pytest.mark.parametrize("write", [5, 8, 15, 18, 26, 32, 41, 52])
def test_a_kill_in_the_middle_of_a_write(fault, write):
    job = write_training()
    killer = fault(point="write", count=write, signal=int(signal.SIGKILL))
    found, _ = broken_run(job, status=-signal.SIGKILL, env=killer)
    assert resume_and_compare(job) >= sum(event["event"] == "epoch" for event in found)


def test_a_full_disk_loses_no_epoch(fault):
    job = write_training(layers=[6, 200, 3])
    found, stderr = broken_run(
        job, status=1, env=fault(point="array", count=12, errno=errno.ENOSPC)
    )
    assert "No space" in stderr
    assert resume_and_compare(job) >= sum(event["event"] == "epoch" for event in found) > 0


def write_streamed_training(**settings):
    """Under STREAMING, each row is one read of x3.npy, which a fault can count."""
    x, y = random_samples(1000, [1100, 2])
    np.save("x3.npy", x)
    np.save("y.npy", y)
    train = {"x": "x3.npy", "y": "y.npy"}
    return write_mlp(layers=[1100, 4, 2], train=train, batch=8, epochs=3, **settings)


@pytest.mark.parametrize(
    ("name", "precision", "device"),
    [("INT", "fp32", "cpu"), ("TERM", "fp16", "cpu"), ("INT", "fp32", "gpu:emu")],
)
def test_a_signal_keeps_part_of_an_epoch(fault, name, precision, device):
    job = write_streamed_training(precision=precision)
    stopper = fault(point="input", count=1400, command=f"kill -{name} $PPID; sleep 0.1")
    status = 128 + signal.Signals[f"SIG{name}"]
    _, stderr = broken_run(job, *STREAMING, "--device", device, status=status, env=stopper)
    assert "--resume" in stderr
    assert 0 < int(metadata(CHECKPOINT)["steps"]) < 125
    assert metadata(MODEL)["epochs"] == "1"
    assert resume_and_compare(job, "--device", device) == 1


@pytest.mark.parametrize("command", ["touch -d 2001-01-01 x3.npy", "truncate -s 9000 x3.npy"])
def test_data_that_changes_during_an_epoch_ends_the_run(fault, command):
    changer = fault(point="input", count=1400, command=command)
    _, stderr = broken_run(write_streamed_training(), *STREAMING, status=1, env=changer)
    assert "during the run" in stderr
    assert metadata(MODEL)["epochs"] == "1"


@pytest.mark.parametrize(
    "change",
    [
        "mlp.batch=8",
        "mlp.optimizer.rate=0.01",
        "mlp.layers=[6, 4, 3]",
        "mlp.seed=2",
        "mlp.holdout=0.3",
        "mlp.precision=bf16",
        "mlp.standardize=true",
    ],
)
def test_a_changed_job_is_refused_by_name(change):
    job = write_training()
    offload(job, "--out", "out")
    before = CHECKPOINT.read_bytes()
    error = refusal(job, "--out", "out", "--resume", "--set", change)
    assert error["setting"] == change.split("=")[0]
    assert CHECKPOINT.read_bytes() == before


def test_a_changed_order_of_layers_is_refused():
    save_file({f"{name}.weight": np.eye(6, dtype="f4") for name in "ab"}, "m.safetensors")
    given = {"weights": "m.safetensors", "activation": "relu", "order": ["a", "b"]}
    job = write_training(layers=None, **given)
    assert resume_and_compare(job) == 0
    error = refusal(job, "--out", "out", "--resume", "--set", 'mlp.order=["b", "a"]')
    assert error["setting"] == "mlp.order"


def test_a_changed_input_is_refused_by_name():
    job = write_training()
    offload(job, "--out", "out")
    os.utime("train_y.npy", (1, 1))
    assert (
        "time of the input file train_y.npy" in refusal(job, "--out", "out", "--resume")["message"]
    )
    np.save("train_x.npy", X.astype(float))
    assert "train_x.npy has changed in size" in refusal(job, "--out", "out", "--resume")["message"]


def test_the_folder_may_move_and_the_job_may_gain_predictions():
    job = write_training()
    offload(job, "--out", "elsewhere")
    Path("elsewhere").rename("out")
    assert resume_and_compare(job, "--set", "mlp.predict=train_x.npy") == 3
    assert np.array_equal(np.load("out/predictions.npy"), np.load("unbroken/predictions.npy"))


def test_resumed_epochs_keep_their_device():
    job = write_training(epochs=1, holdout=None)
    offload(job, "--out", "out", "--device", "fpga:emu")
    found = events(job, "--out", "out", "--resume", "--set", "mlp.epochs=2", kind="epoch")
    assert [epoch["device"]["emulated"] for epoch in found] == [True, False]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda good: good[:-9],
        lambda good: good[:-1] + bytes([good[-1] ^ 1]),
        lambda good: good.replace(b'"updates": "12"', b'"updates": "13"'),
    ],
    ids=["truncated", "tensor", "metadata"],
)
def test_a_damaged_checkpoint_is_refused(spoil):
    job = write_training()
    offload(job, "--out", "out")
    CHECKPOINT.write_bytes(spoil(CHECKPOINT.read_bytes()))
    assert "damaged" in refusal(job, "--out", "out", "--resume")["message"]


def test_a_newer_checkpoint_and_another_kind_of_run_are_refused():
    job = write_training()
    offload(job, "--out", "out")
    save_file(load_file(CHECKPOINT), CHECKPOINT, {"offload_checkpoint": "3"})
    assert "newer offload" in refusal(job, "--out", "out", "--resume")["message"]
    offload(write_job('formula = "x = 1";', path="rounds.cfg"), "--out", "out")
    assert MODEL.name in listing("out/previous-1")
    assert "not an mlp job" in refusal(job, "--out", "out", "--resume")["message"]


def test_a_stored_checkpoint_of_format_1():
    stored = SAMPLES / "mlp_v1"
    Path("out").mkdir()
    shutil.copy(stored / CHECKPOINT.name, CHECKPOINT)
    arguments = (stored / "job.cfg", "--set", "mlp.epochs=4")
    found = events(*arguments, "--out", "out", "--resume", kind="epoch")
    wanted = events(*arguments, "--out", "unbroken", kind="epoch")
    assert [epoch.get("resumed") for epoch in found] == [True, True, None, None]
    assert [e["loss"] for e in found] == pytest.approx([e["loss"] for e in wanted], rel=1e-5)
    for part, other in zip(load_model(MODEL), load_model("unbroken/" + MODEL.name), strict=True):
        assert part == pytest.approx(other, abs=1e-5)

"""Features whose means dwarf their spread, against exact fractions."""

import json
import os
import shutil
import statistics
import struct
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import networks
from networks import load_model, metadata, save_samples, write_mlp

from .command import SAMPLES, events
from .mlp import MODEL, named_columns, predictions, refused, run, write_table

STEPS = np.random.default_rng(2).permutation(60)
LATE = (STEPS >= 30).astype(int)
SECONDS, NANOSECONDS = 1_700_000_000, 1_700_000_000_123_456_789
LEARNING = {"standardize": True, "epochs": 30, "batch": 10, "optimizer": {"rate": 0.05}}


def features(start, dtype):
    """The second column alone tells the class."""
    return np.array([[start + step * 7 % 5, start + step] for step in STEPS.tolist()], dtype)


def standardized(x):
    columns = [list(map(Fraction, column)) for column in x.T.tolist()]
    centred = np.array([[v - statistics.mean(c) for v in c] for c in columns], float).T
    return centred / centred.std(axis=0)


def stored(key, path=MODEL):
    return json.loads(metadata(path)[key])


def as_npy(x):
    np.save("x.npy", x)
    return "x.npy"


def as_fortran(x):
    return as_npy(np.asfortranarray(x))


def as_idx(x):
    header = struct.pack(">HBB2I", 0, {"i": 12, "f": 14}[x.dtype.kind], 2, *x.shape)
    Path("x.idx").write_bytes(header + x.astype(x.dtype.newbyteorder(">")).tobytes())
    return "x.idx"


def as_table(x):
    return write_table("x.csv", named_columns(x))


def assert_learns(x, path, *options):
    np.save("y.npy", LATE)
    data = {"x": path, "y": "y.npy"}
    settings = {"layers": [2, 2], "train": data, "test": data, "predict": path} | LEARNING
    assert run(*options, kind="epoch", **settings)[-1]["test_accuracy"] == 1
    assert stored("input_std")[1] == pytest.approx(np.std(STEPS), rel=1e-12)
    mean = Fraction(stored("input_mean")[1]) + Fraction(stored("input_mean_remainder")[1])
    assert float(mean - Fraction(x[:, 1].min().item())) == pytest.approx(29.5, abs=1e-9)
    wanted = pytest.approx(networks.forward(load_model(MODEL), standardized(x)), abs=1e-5)
    assert np.load("out/predictions.npy") == wanted
    assert predictions(weights=str(MODEL.rename("m.safetensors")), predict=path) == wanted
    return wanted


@pytest.mark.parametrize(
    ("start", "dtype", "save"),
    [
        (SECONDS, "f8", as_npy),
        (SECONDS, ">f8", as_fortran),
        (SECONDS, "u4", as_fortran),
        (SECONDS, "i4", as_idx),
        (SECONDS + 0.25, "f8", as_idx),
        (SECONDS + 0.25, "f8", as_table),
        (2**24 - 60, "f4", as_npy),
        (NANOSECONDS, "i8", as_npy),
        (-NANOSECONDS, ">i8", as_fortran),
        (2**64 - 60, "u8", as_npy),
        (NANOSECONDS, "i8", as_table),
        (-NANOSECONDS, "i8", as_table),
    ],
)
def test_every_source_keeps_its_last_digits(start, dtype, save):
    x = features(start, dtype)
    assert_learns(x, save(x))


@pytest.mark.parametrize("device", ["gpu:emu", "fpga:emu", "cpu,gpu:emu"])
def test_on_other_devices(device):
    x = features(NANOSECONDS, "i8")
    assert_learns(x, as_npy(x), "--device", device)


@pytest.mark.parametrize("order", "CF")
def test_a_live_stream(order):
    x = features(NANOSECONDS, "i8")
    wanted = assert_learns(x, as_npy(x))
    np.save("record.npy", np.asarray(x, order=order))
    with Path("record.npy").open("rb") as record:
        job = write_mlp(weights="m.safetensors", predict="-")
        (answer,) = events(job, kind="predict", stdin=record)
    assert np.array(answer["values"]) == wanted


@pytest.mark.parametrize("order", "CF")
def test_wide_rows_give_the_same_model_in_memory_and_from_the_disk(order):
    steps = np.random.default_rng(0).integers(0, 1000, (70, 5000))
    train = save_samples("train", np.asarray(steps + NANOSECONDS, order=order), steps[:, 0] % 2)
    settings = {"layers": [5000, 2], "train": train, "standardize": True, "batch": 4}
    run(**settings)
    assert stored("input_std") == pytest.approx(steps.std(axis=0), rel=1e-12)
    wanted = MODEL.read_bytes()
    run("--memory", "4MiB", **settings)
    assert MODEL.read_bytes() == wanted


def test_rounding_errors_in_a_constant_are_not_magnified():
    x = np.c_[np.where(LATE, 0.3, 0.1 + 0.2), STEPS * 1e-60]
    run(layers=[2, 2], train=save_samples("train", x, LATE), standardize=True)
    assert stored("input_std") == [1, pytest.approx(np.std(STEPS) * 1e-60, rel=1e-12, abs=0)]


def test_means_that_were_written_by_hand_keep_their_digits():
    x = features(SECONDS, "f8")
    wanted = assert_learns(x, as_npy(x))
    described = metadata("m.safetensors")
    del described["input_mean_remainder"]
    save_file(load_file("m.safetensors"), "edited.safetensors", described)
    assert predictions(weights="edited.safetensors", predict="x.npy") == wanted


@pytest.mark.parametrize("label", [1 + 1e-9, 2**24 + 1])
def test_a_label_is_not_rounded_to_a_class(label):
    x, y = features(0, "f4"), np.append(LATE[1:], label)
    assert f"label {label} is" in refused(layers=[2, 2], train=save_samples("t", x, y))["message"]
    table = write_table("t.csv", named_columns(x) | {"y": y})
    assert f'"{label}" is' in refused(layers=[2, 2], train=table)["message"]


# The sample's first column is 1.7e9 + 0…23, which it was trained on as a constant.
STORED = SAMPLES / "standardized_v1"


def in_float32(path):
    x = np.loadtxt(STORED / "data.csv", delimiter=",", skiprows=1)[:, :2].astype("f4")
    scaled = (x - np.float32(stored("input_mean", path))) / np.float32(stored("input_std", path))
    return pytest.approx(networks.forward(load_model(path), scaled, "tanh"), abs=1e-5)


def test_a_stored_model_gets_the_inputs_that_it_was_trained_on():
    path = STORED / "out/model.safetensors"
    assert predictions(weights=str(path), predict=str(STORED / "data.csv")) == in_float32(path)


@pytest.mark.parametrize("device", ["cpu", "cpu,gpu:emu"])
def test_a_stored_checkpoint_goes_on_as_it_began(device):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    os.utime("data.csv", (SECONDS, SECONDS))
    for epochs in (3, 4):
        more = (f"--set=mlp.epochs={epochs}", "--set=mlp.predict=data.csv")
        found = events("job.cfg", "--device", device, "--resume", *more, kind="epoch")
    unbroken = np.genfromtxt(STORED / "unbroken.csv", delimiter=",", names=True)
    assert [epoch["loss"] for epoch in found] == pytest.approx(unbroken["loss"], rel=1e-5)
    assert stored("input_std") == stored("input_std", STORED / "out/model.safetensors")
    assert np.load("out/predictions.npy") == in_float32(MODEL)


def test_a_resumed_run_keeps_the_last_digits():
    train = save_samples("train", features(NANOSECONDS, "i8"), LATE)
    job = write_mlp(layers=[2, 2], train=train, standardize=True, holdout=0.2, epochs=2)
    events(job, "--out", "out", "--set=mlp.epochs=1")
    events(job, "--out", "out", "--resume")
    events(job, "--out", "unbroken")
    assert MODEL.read_bytes() == Path("unbroken", MODEL.name).read_bytes()

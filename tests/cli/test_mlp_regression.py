"""Targets are standardized for training, and everything that the user gets is in their units."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.metrics import r2_score

import networks
from networks import load_model, metadata, save_samples, write_mlp

from .command import SAMPLES, events, offload
from .mlp import MODEL, PARAMETERS, X, foreign_model, predictions, run, write_table
from .test_mlp_tables import live_answer

TARGETS = np.float32(X[:, :2] * [300, 0.01] + [5000, -2])
SETTINGS = {"layers": [6, 5, 2], "loss": "mse", "standardize": True}


def standardized(array):
    return (array - array.mean(axis=0, dtype=float)) / array.std(axis=0, dtype=float)


def assert_scores(event, outputs, targets):
    assert event["test_r2"] == pytest.approx(r2_score(targets, outputs), abs=1e-4)
    rmse = np.sqrt(np.mean((outputs - targets.astype(float)) ** 2))
    assert event["test_rmse"] == pytest.approx(rmse, rel=1e-4)


def results(path="out/results.csv"):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize("device", ["cpu", "gpu:emu", "fpga:emu"])
def test_targets_are_scaled_and_predictions_scaled_back(device):
    data = save_samples("t", X, TARGETS)
    settings = {"train": data, "test": data, "predict": data["x"], "shuffle": False}
    run(epochs=0, **settings, **SETTINGS)
    wanted, _ = networks.train(
        load_model(MODEL), standardized(X), standardized(TARGETS), "relu", {}, 128, 2
    )
    epoch = run("--device", device, kind="epoch", epochs=2, **settings, **SETTINGS)[-1]
    scaled = networks.forward(wanted, standardized(X))
    outputs = np.load("out/predictions.npy")
    assert outputs == pytest.approx(scaled * TARGETS.std(axis=0) + TARGETS.mean(axis=0), rel=1e-5)
    assert epoch["test_loss"] == pytest.approx(np.mean((scaled - standardized(TARGETS)) ** 2), 1e-3)
    assert_scores(epoch, outputs, TARGETS)


def test_the_model_remembers_the_targets_units():
    data = save_samples("t", X, TARGETS)
    wanted = predictions(train=data, predict=data["x"], **SETTINGS)
    described = metadata(MODEL)
    assert described["offload_model"] == "2"
    assert json.loads(described["target_mean"]) == pytest.approx(TARGETS.mean(axis=0))
    model = str(MODEL.rename("m.safetensors"))
    (test,) = run(kind="test", weights=model, test=data, predict=data["x"])
    assert np.array_equal(np.load("out/predictions.npy"), wanted)
    assert_scores(test, wanted, TARGETS)
    assert f"R2 {test['test_r2']:.4f}, RMSE" in offload("job.cfg", "--out", "out").stdout
    assert live_answer(X, weights=model)["values"] == pytest.approx(wanted, rel=1e-6)
    run(weights=model, train=save_samples("other", X, TARGETS * 2))
    assert metadata(MODEL)["target_mean"] == described["target_mean"]


def test_scores_need_no_scaling_and_classes_have_none():
    data = save_samples("t", X, X[:, :2] * [1, 0])
    (epoch,) = run(
        kind="epoch", layers=[6, 2], loss="mse", train=data, test=data, predict=data["x"]
    )
    assert_scores(epoch, np.load("out/predictions.npy"), X[:, :2] * [1, 0])
    assert metadata(MODEL)["offload_model"] == "1"
    (epoch,) = run(kind="epoch", train=save_samples("c", X, X[:, 0] > 0), holdout=0.2, **SETTINGS)
    assert not {"test_r2", "test_rmse", "target_mean"} & {*epoch, *results()[0], *metadata(MODEL)}


def test_missing_targets_are_left_out_of_the_means():
    targets = TARGETS.copy()
    targets[0, 1] = np.nan
    run(train=save_samples("t", X, targets), missing="mean", **SETTINGS)
    assert json.loads(metadata(MODEL)["target_mean"]) == pytest.approx(TARGETS[1:].mean(axis=0))


def test_the_scores_are_in_every_report_and_survive_resuming():
    job = write_mlp(train=save_samples("t", X, TARGETS), holdout=0.3, epochs=3, **SETTINGS)
    wanted = [(e["test_r2"], e["test_rmse"]) for e in events(job, "--out", "whole", kind="epoch")]
    text = offload(job, "--out", "out", "--set=mlp.epochs=2").stdout
    assert "test R2   test RMSE" in text
    assert f"{wanted[1][0]:.4f}" in text
    found = events(job, "--out", "out", "--resume", kind="epoch")
    assert [(e["test_r2"], e["test_rmse"]) for e in found] == wanted
    assert [(float(row["test_r2"]), float(row["test_rmse"])) for row in results()] == wanted
    assert MODEL.read_bytes() == Path("whole/model.safetensors").read_bytes()
    row = events(job, "--set=sweep.mlp.seed=[1, 2]", kind="row")[0]
    assert (row["test_r2"], row["test_rmse"]) == wanted[-1]


def test_the_diabetes_table_as_it_comes():
    data = load_diabetes(scaled=False)
    columns = dict(zip(data.feature_names, data.data.T, strict=True)) | {"target": data.target}
    settings = {"layers": [10, 32, 1], "standardize": True, "holdout": 0.25, "batch": 32}
    epochs = run(kind="epoch", train=write_table("t.csv", columns), epochs=30, **settings)
    assert epochs[-1]["test_r2"] > 0.35


@pytest.mark.parametrize("device", ["cpu", "cpu,gpu:emu"])
def test_a_stored_regression_goes_on_with_its_targets_as_they_are(device):
    stored = SAMPLES / "regression_v1"
    shutil.copytree(stored, ".", dirs_exist_ok=True)
    shutil.copy(stored / "out/model.safetensors", "old.safetensors")
    found = events("job.cfg", "--device", device, "--resume", "--set=mlp.epochs=4", kind="epoch")
    unbroken = [float(row["test_loss"]) for row in results("unbroken.csv")]
    assert [epoch["test_loss"] for epoch in found] == pytest.approx(unbroken, rel=1e-5)
    assert ["test_r2" in epoch for epoch in found] == [False, False, True, True]
    assert metadata(MODEL)["offload_model"] == "1"
    run(weights="old.safetensors", train={"random": 20}, standardize=True)
    assert "target_mean" not in metadata(MODEL)


def test_weights_from_elsewhere_that_only_get_means_keep_their_units():
    data = save_samples("t", X, np.c_[TARGETS, TARGETS[:, 0]])
    settings = {"loss": "mse", "standardize": True, "epochs": 0, **foreign_model()}
    wanted = networks.forward(PARAMETERS, standardized(X))
    assert predictions(train=data, predict=data["x"], **settings) == pytest.approx(wanted, abs=1e-5)

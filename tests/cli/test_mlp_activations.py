"""Lists of activations and final functions in jobs, models' files, streams and other commands."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import networks
from networks import load_model, metadata, save_samples, write_mlp

from .command import SAMPLES, events, offload, refusal
from .mlp import (
    LAYERS,
    MODEL,
    X,
    Y,
    foreign_model,
    named_columns,
    predictions,
    refused,
    run,
    write_table,
)
from .test_mlp_resume import resume_and_compare, write_training

MIXED = ["leaky_relu(0.2)", "tanh", "softmax"]
BINARY = {"layers": [6, 5, 1], "activation": ["relu", "sigmoid"]}


@pytest.fixture(autouse=True)
def _inputs(in_empty_folder):
    np.save("x.npy", X)


@pytest.mark.parametrize(
    ("layers", "activation", "version", "stored"),
    [
        ([6, 5, 4, 3], ["tanh", "tanh"], "1", "tanh"),
        ([6, 5, 4, 3], ["relu", "relu", "none"], "1", "relu"),
        ([6, 3], "tanh", "1", "tanh"),
        ([6, 5, 3], "leaky_relu", "2", "leaky_relu(0.01)"),
        ([6, 5, 3], "leaky_relu(-0.33333334)", "2", "leaky_relu(-0.33333334)"),
        ([6, 5, 4, 3], ["relu", "tanh", "none"], "2", '["relu", "tanh"]'),
        ([6, 5, 3], ["relu", "none", "log_softmax"], "2", '["relu", "log_softmax"]'),
        ([6, 3], ["sigmoid", "sigmoid"], "2", '["sigmoid", "sigmoid"]'),
    ],
)
def test_a_model_remembers_them_in_the_oldest_format_that_can(layers, activation, version, stored):
    run(layers=layers, activation=activation, train={"random": 9}, epochs=0)
    path = str(MODEL.rename("m.safetensors"))
    assert (metadata(path)["offload_model"], metadata(path)["activation"]) == (version, stored)
    wanted = networks.forward(load_model(path), X, activation)
    for given in (None, activation):
        found = predictions(weights=path, activation=given, predict="x.npy")
        assert found == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(
    ("activation", "words"),
    [
        (["relu", "relu", "relu"], "3 activations, and the network has 1 hidden layer"),
        (["softmax"], "0 activations, and the network has 1 hidden layer"),
        ("softmax", "can only follow the last layer"),
        (["softmax", "relu"], "can only follow the last layer"),
        (["relu", "leakyrelu"], 'did you mean "leaky_relu"'),
        ("leaky_relu(1e39)", "no slope that float32 can hold"),
        ("leaky_relu(0.1", "no slope that float32 can hold"),
        (["relu"] * 300, "at most 256 layers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_list_that_does_not_fit(activation, words):
    error = refused(layers=LAYERS, activation=activation, train={"random": 9})
    assert (error["setting"], words in error["message"]) == ("mlp.activation", True), error


def test_a_job_may_name_the_hidden_layers_alone_but_not_contradict_the_model():
    run(layers=LAYERS, activation=MIXED, train={"random": 9}, epochs=0)
    path = str(MODEL.rename("m.safetensors"))
    found = predictions(weights=path, activation=MIXED[0], predict="x.npy")
    assert found == pytest.approx(networks.forward(load_model(path), X, MIXED), abs=1e-6)
    for other in ("leaky_relu", MIXED[:2], [MIXED[0], "softmax"]):
        error = refused(weights=path, activation=other, predict="x.npy")
        assert f"activation = {json.dumps(MIXED)};" in error["message"]


@pytest.mark.parametrize("text", ["[]", "[1]", '["relu"', '["relu", "relu", "relu"]', "softmax"])
def test_a_stored_list_that_does_not_fit(text):
    stored = SAMPLES / "mlp_v1/pumps.safetensors"
    save_file(load_file(stored), "m.safetensors", metadata(stored) | {"activation": text})
    assert '"activation"' in refused(weights="m.safetensors", predict="x.npy")["message"]


def test_one_sigmoid_names_two_classes_in_files_and_streams():
    names = np.array(["healthy", "worn"])
    write_table("t.csv", named_columns() | {"state": names[(X[:, 0] > 0).astype(int)]})
    run(**BINARY, train="t.csv", optimizer={"rate": 0.1}, epochs=20, predict="x.npy")
    second = networks.forward(load_model(MODEL), X, BINARY["activation"])
    assert np.array_equal(second > 0.5, X[:, :1] > 0)
    labels = list(names[(second[:, 0] > 0.5).astype(int)])
    table = Path("out/predictions.csv").read_text()
    rows = [line.split(",") for line in table.splitlines()[1:]]
    assert [row[1] for row in rows] == labels
    assert [float(row[2]) for row in rows] == pytest.approx(0.5 + abs(second[:, 0] - 0.5), 1e-5)

    job = write_mlp(weights=str(MODEL.rename("m.safetensors")), predict="-")
    with Path("x.npy").open("rb") as record:
        (answer,) = events(job, kind="predict", stdin=record)
    assert answer["labels"] == labels
    assert np.array(answer["values"]) == pytest.approx(second, abs=1e-6)


def test_targets_that_sigmoids_cannot_give_are_refused():
    error = refused(**BINARY, train=save_samples("train", X, np.arange(len(X)) % 2 * 0.5))
    assert "row 1 (from 0): the label 0.5" in error["message"]
    targets = np.eye(3)[Y]
    targets[4, 2] = 1.5
    settings = foreign_model() | {"activation": BINARY["activation"]}
    error = refused(**settings, train=save_samples("train", X, targets))
    assert "row 4 (from 0): the target 1.5 is no probability" in error["message"]


def test_a_run_is_resumed_only_with_the_same_functions():
    job = write_training(activation=MIXED)
    events(job, "--out", "out", "--set", "mlp.epochs=2")
    for other in (["leaky_relu(0.21)", *MIXED[1:]], MIXED[:2]):
        error = refusal(
            job, "--out", "out", "--resume", "--set", f"mlp.activation={json.dumps(other)}"
        )
        assert "mlp.activation" in json.dumps(error)
    assert resume_and_compare(job) == 2


@pytest.mark.parametrize("trains", [False, True])
def test_plans_and_comparisons(trains):
    networks.save_model("m.safetensors", networks.random_parameters(BINARY["layers"]))
    work = {"train": {"random": 9}} if trains else {"predict": "x.npy"}
    job = write_mlp(weights="m.safetensors", **BINARY | work)
    steps = offload("plan", job, "--device", "cpu", "--steps", "--out", "out").stdout
    assert ("loss" if trains else "sigmoid") in steps
    found = events("compare", job, "--device", "cpu,fpga:emu", "--runs", "1", kind="latency")
    assert found[1]["agrees"]


@pytest.mark.parametrize("final", networks.FINALS)
def test_a_comparison_allows_for_the_rounding_of_large_logits(final):
    """The logits of a row share one large term, whose rounding is left in a softmax."""
    layers = [300, 200, 3]
    parameters = networks.random_parameters(layers)
    x = networks.random_samples(40, layers)[0]
    parameters[2] += 30 * networks.random_parameters(layers, seed=1)[2][0] * np.sqrt(200)
    networks.save_model("m.safetensors", parameters)
    np.save("x.npy", x)
    job = write_mlp(weights="m.safetensors", activation=["relu", final], predict="x.npy")
    found = events("compare", job, "--device", "cpu,fpga:emu", "--runs", "1", kind="latency")
    assert found[1]["agrees"]

"""Networks with an activation for each layer and a final function, against float64 NumPy."""

import csv
from pathlib import Path

import numpy as np
import pytest

import networks
from liboffload import GPU
from networks import load_model, random_parameters, random_samples, save_samples

from .test_training import MODEL, flat, run, train_from

FPGA = "fpga:emu"
HIDDEN = [13, 21, 9]
# With Adam, a gradient of the wrong size would move the weights just as far.
SGD = {"name": "sgd", "rate": 0.2, "momentum": 0.5}
TOLERANCES = {"fp32": 2e-5, "fp16": 4e-3, "bf16": 3e-2}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def samples_for(layers, activation, loss):
    """Sigmoids under cross_entropy get a 0 or a 1 each."""
    x, y = random_samples(37 + 20, layers, loss)
    if activation[-1] == "sigmoid" and loss == "cross_entropy":
        y = (x[:, : layers[-1]] > 0).astype(int)
    return np.split(x, [37]), np.split(y, [37])


def labels_and_probabilities(outputs, final):
    if outputs.shape[1] == 1:
        outputs = np.hstack([1 - outputs, outputs])
    elif final not in ("softmax", "sigmoid"):
        outputs = networks.softmax(outputs)
    return outputs.argmax(axis=1), outputs.max(axis=1)


def check_fine_tuning(device, activation, outputs, loss, precision="fp32"):
    """Two epochs of two batches and a short one, then a test and predictions."""
    layers, tolerance = [*HIDDEN, outputs], TOLERANCES[precision]
    start = random_parameters(layers)
    (x, test_x), (y, test_y) = samples_for(layers, activation, loss)
    settings = {"test": save_samples("test", test_x, test_y), "predict": "test_x.npy"}
    settings |= {"activation": activation, "optimizer": SGD, "batch": 16, "epochs": 2}
    settings |= {"precision": precision, "loss_scale": 256 if precision == "fp16" else None}
    epochs = train_from(start, x, y, "--device", device, **settings).epochs
    wanted, losses = networks.train(start, x, y, activation, SGD, 16, 2)

    assert [epoch["loss"] for epoch in epochs] == pytest.approx(losses, rel=tolerance)
    trained, moved = load_model(MODEL), np.linalg.norm(flat(wanted) - flat(start))
    assert np.linalg.norm(flat(trained) - flat(wanted)) <= 5 * tolerance * moved + 1e-6
    expected, predicted = (
        networks.forward(trained, test_x, activation),
        np.load("out/predictions.npy"),
    )
    assert predicted == pytest.approx(expected, abs=tolerance * abs(expected).max())
    test_loss = networks.loss_of(trained, test_x, test_y, activation)
    assert epochs[-1]["test_loss"] == pytest.approx(test_loss, rel=tolerance)

    has_classes = loss == "cross_entropy" and test_y.size == len(test_y)
    assert Path("out/predictions.csv").exists() == has_classes
    assert (epochs[-1].get("accuracy") is not None) == has_classes
    if has_classes:
        labels, probabilities = labels_and_probabilities(predicted.astype(float), activation[-1])
        rows = list(csv.DictReader(Path("out/predictions.csv").read_text().splitlines()))
        assert [int(row["label"]) for row in rows] == list(labels)
        assert [float(row["probability"]) for row in rows] == pytest.approx(probabilities, 1e-5)
        assert epochs[-1]["test_accuracy"] == np.mean(labels == test_y.ravel())


@pytest.mark.parametrize("loss", ["cross_entropy", "mse"])
@pytest.mark.parametrize(
    ("activation", "outputs"),
    [
        (["leaky_relu", "tanh", "softmax"], 4),
        (["gelu", "leaky_relu(-0.5)", "log_softmax"], 4),
        (["relu", "sigmoid", "sigmoid"], 1),
        (["tanh", "leaky_relu(2.5)", "sigmoid"], 3),
        (["none", "tanh", "relu"], 4),
        (["relu", "gelu", "tanh"], 4),
        (["tanh", "relu", "gelu", "softmax"], 4),
        (["tanh", "relu", "sigmoid", "log_softmax"], 4),
        (["tanh", "relu", "leaky_relu(-0.3)", "sigmoid"], 1),
        (["tanh", "relu", "leaky_relu(0.3)", "log_softmax"], 1100),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, list) else str(value),
)
def test_every_ending_under_each_loss(activation, outputs, loss):
    """On the one device that compiles nothing. The programs are the same on all."""
    check_fine_tuning(FPGA, activation, outputs, loss)


@pytest.mark.parametrize(
    ("device", "activation", "outputs", "loss", "precision"),
    [
        ("cpu", ["leaky_relu(0.2)", "leaky_relu(-0.5)", "softmax"], 4, "cross_entropy", "fp32"),
        ("cpu", ["leaky_relu(0.2)", "tanh", "gelu", "sigmoid"], 1, "cross_entropy", "bf16"),
        (GPU, ["leaky_relu(0.2)", "leaky_relu(-0.5)", "softmax"], 4, "mse", "fp32"),
        (FPGA, ["leaky_relu(-0.5)", "tanh", "gelu", "softmax"], 4, "cross_entropy", "fp16"),
    ],
)
def test_devices_and_precisions(device, activation, outputs, loss, precision):
    check_fine_tuning(device, activation, outputs, loss, precision)


def predict_with(parameters, activation, x, *options, **settings):
    networks.save_model("start.safetensors", parameters)
    np.save("x.npy", np.float32(x))
    given = {"weights": "start.safetensors", "activation": activation, "predict": "x.npy"}
    return run("--device", FPGA, *options, **given | settings)


def test_the_accuracy_of_one_sigmoid_counts_both_classes():
    start, activation = random_parameters([*HIDDEN, 1], seed=3), ["tanh", "tanh", "sigmoid"]
    start[-1][:] = 0
    (x, _), (y, _) = samples_for([*HIDDEN, 1], activation, "cross_entropy")
    settings = {"activation": activation, "optimizer": {"rate": 0}}
    (epoch,) = train_from(start, x, y, "--device", FPGA, **settings).epochs
    answers = networks.forward(start, x, activation) > 0.5
    assert 0 < answers.mean() < 1
    assert epoch["accuracy"] == np.mean(answers == y)


@pytest.mark.parametrize("final", networks.FINALS)
def test_extreme_logits_keep_their_small_outputs_and_their_loss(final):
    x = np.array([[0, -60], [-70, 3], [1e30, -1e30], [500, 499]])
    y = np.array([[0, 1], [1, 0], [1, 0], [0, 0]]) if final == "sigmoid" else np.array([1, 0, 0, 1])
    start = [np.eye(2), np.zeros(2)]
    done = predict_with(start, [final], x, test=save_samples("test", x, y))
    with np.errstate(over="ignore"):
        wanted, loss = networks.forward(start, x, [final]), networks.loss_of(start, x, y, [final])
    floor = 1e-7 if final == "log_softmax" else 0
    assert np.load("out/predictions.npy") == pytest.approx(wanted, rel=1e-6, abs=floor)
    (test,) = (event for event in done.events if event["event"] == "test")
    assert test["test_loss"] == pytest.approx(loss, rel=1e-6)


@pytest.mark.parametrize(
    ("activation", "gains", "precision"),
    [
        (["sigmoid"], [1e38], "fp32"),
        (["softmax"], [[[-1e38], [1]]], "fp32"),
        (["relu", "tanh"], [1e3, 1e-5, 1], "fp16"),
        (["leaky_relu(-100)", "sigmoid"], [-10, 1e-5], "fp16"),
        (["tanh", "none", "none", "relu"], [1, [[6e4], [6e4]], [[1, 1]], -1], "fp16"),
    ],
)
def test_no_later_function_hides_an_overflow(activation, gains, precision):
    weights = [np.array(gain, ndmin=2) for gain in gains]
    parameters = [part for weight in weights for part in (weight, np.zeros(len(weight)))]
    done = predict_with(parameters, activation, [[0], [100]], precision=precision, status=1)
    assert "the outputs for row 1 (from 0) are NaN or infinite" in done.stderr + done.stdout


def test_budgets_change_no_bit_of_a_softmax():
    layers = [8, 700]
    start, (x, _) = random_parameters(layers), random_samples(100, layers)
    outcomes = []
    for more in ([], ["--device-memory", "140KiB"]):
        predict_with(start, ["softmax"], x, *more)
        outcomes.append(np.load("out/predictions.npy"))
    np.testing.assert_array_equal(*outcomes)
    assert outcomes[0] == pytest.approx(networks.forward(start, x, ["softmax"]), rel=1e-5)

"""Trained networks that are Python objects, against their own predictions."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import offload

from .test_process import python_with_torch

pytestmark = pytest.mark.filterwarnings("ignore:Stochastic Optimizer")

RANDOM = np.random.default_rng(2)
X = RANDOM.standard_normal((40, 5))
THREE = X[:, :3].argmax(1)


def sklearn(module):
    return pytest.importorskip(f"sklearn.{module}", reason="needs Python 3.11, for scikit-learn")


def mlp(kind="Classifier", **options):
    make = getattr(sklearn("neural_network"), f"MLP{kind}")
    return make(hidden_layer_sizes=(6, 4), max_iter=3, random_state=0, **options)


def test_pytorch_modules():
    script = Path(__file__).with_name("torch_models.py")
    assert "checked" in subprocess.check_output([python_with_torch(), script], text=True)


def test_no_framework_is_imported():
    script = (
        "import sys, numpy, offload; offload.MLP(weights={'weight': numpy.eye(2)}, device='cpu');"
        "sys.exit('torch' in sys.modules or 'sklearn' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("y", "activation", "device"),
    [
        (THREE, "relu", "cpu"),
        (np.array(["b", "a", "ż"])[THREE], "logistic", "cpu"),
        (X[:, :3] > 0, "identity", "cpu"),
        *((X[:, 0] > 0, "tanh", device) for device in ("cpu", "gpu", "fpga")),
    ],
)
def test_a_classifier_gives_predict_proba(y, activation, device, tmp_path):
    model = mlp(activation=activation).fit(X, y)
    network = offload.MLP(weights=model, device=device)
    assert_allclose(network.predict(X), model.predict_proba(X), atol=1e-6)
    network.save(tmp_path / "m.safetensors")
    again = offload.MLP(weights=tmp_path / "m.safetensors", device=device)
    assert_array_equal(again.predict(X), network.predict(X))


@pytest.mark.parametrize("classes", [["a", "b", "ż"], [-4, 2, 10], [1.0, 2.0]])
def test_a_saved_classifier_labels_its_predictions_as_the_original_does(classes, tmp_path):
    model = mlp().fit(X, np.array(classes)[THREE % len(classes)])
    offload.MLP(weights=model, device="cpu").save(tmp_path / "m.safetensors")
    np.save(tmp_path / "x.npy", X)
    (tmp_path / "job.cfg").write_text('mlp = { weights = "m.safetensors"; predict = "x.npy"; };')
    offload.run(tmp_path / "job.cfg", device="cpu", out=tmp_path / "out")
    rows = (tmp_path / "out/predictions.csv").read_text().splitlines()[1:]
    assert [type(classes[0])(row.split(",")[1]) for row in rows] == model.predict(X).tolist()


@pytest.mark.parametrize(
    ("kind", "y"), [("Classifier", X[:, 0] > 0), ("Classifier", THREE), ("Regressor", X[:, :2])]
)
def test_training_goes_on_with_the_same_loss(kind, y):
    model = mlp(kind).fit(X, y)
    if kind == "Regressor":
        loss = np.mean((model.predict(X) - y) ** 2)
    else:
        loss = sklearn("metrics").log_loss(y, model.predict_proba(X))
    epochs = offload.MLP(weights=model, device="cpu").train(X, y, epochs=3)
    assert epochs[-1]["loss"] < epochs[0]["loss"] == pytest.approx(loss, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "offset"),
    [
        ("StandardScaler", {}, 1.7e12),
        ("StandardScaler", {"with_mean": False}, 1),
        ("StandardScaler", {"with_std": False}, 1.7e12),
        ("RobustScaler", {}, 1.7e12),
        ("MinMaxScaler", {}, 1e8),
        ("MaxAbsScaler", {}, 1),
    ],
)
def test_a_pipelines_scaler_comes_before_any_rounding(name, options, offset):
    scaler = getattr(sklearn("preprocessing"), name)(**options)
    model = sklearn("pipeline").make_pipeline(scaler, "passthrough", mlp("Regressor"))
    model.fit(X + offset, X[:, :2])
    found = offload.MLP(weights=model, device="cpu").predict(X + offset)
    assert_allclose(found, model.predict(X + offset), atol=1e-5)


def test_a_regressor_of_one_target_gives_a_vector(tmp_path):
    model = mlp("Regressor").fit(X, X[:, 0])
    offload.MLP(weights=model, device="cpu").save(tmp_path / "m.safetensors")
    network = offload.MLP(weights=tmp_path / "m.safetensors", device="cpu")
    np.save(tmp_path / "x.npy", X)
    (tmp_path / "job.cfg").write_text('mlp = { weights = "m.safetensors"; predict = "x.npy"; };')
    offload.run(tmp_path / "job.cfg", device="cpu", out=tmp_path / "out")
    kept = network.predict(X, out=offload.keep(np.zeros(40, "f4"), device="cpu"))
    for found in (network.predict(X), np.asarray(kept), np.load(tmp_path / "out/predictions.npy")):
        assert found.shape == (40,)
        assert_allclose(found, model.predict(X), atol=1e-6)
    assert network.predict(X[0]).shape == ()


@pytest.mark.parametrize("name", ["StandardScaler", "MinMaxScaler"])
@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("columns", [0, [0], [0, 1]])
def test_scaled_targets_come_back_in_their_units(name, columns):
    scaler, pipeline = getattr(sklearn("preprocessing"), name), sklearn("pipeline").make_pipeline
    wrapper = sklearn("compose").TransformedTargetRegressor(mlp("Regressor"), transformer=scaler())
    model = pipeline(scaler(), wrapper).fit(X, 30 * X[:, columns] + 200)
    found, wanted = offload.MLP(weights=model, device="cpu").predict(X), model.predict(X)
    assert found.shape == wanted.shape
    assert_allclose(found, wanted, rtol=1e-5)


def test_a_scalers_minimum_does_not_fill_in_for_a_mean(tmp_path):
    scaler = sklearn("preprocessing").MinMaxScaler()
    model = sklearn("pipeline").make_pipeline(scaler, mlp()).fit(X, THREE)
    offload.MLP(weights=model, device="cpu").save(tmp_path / "m.safetensors")
    lacking = np.array([np.nan, *X[0, 1:]])
    for weights in (model, tmp_path / "m.safetensors"):
        network = offload.MLP(weights=weights, missing="mean", device="cpu")
        with pytest.raises(ValueError, match="holds no means"):
            network.predict(lacking)
    network.train(X, THREE)
    assert_allclose(network.predict(lacking), network.predict([X[:, 0].mean(), *X[0, 1:]]), 1e-5)


def test_classes_are_kept_or_else_taken_from_the_training_data():
    names = np.array(["a", "b", "c"])[THREE]
    network = offload.MLP(weights=mlp().fit(X, THREE), device="cpu")
    with pytest.raises(ValueError, match="the classes 0 to 2"):
        network.train(X, THREE + 1)
    with pytest.raises(ValueError, match="the label 'a'"):
        network.train(X, names)
    network = offload.MLP(weights={"weight": np.eye(3, 5)}, device="cpu")
    network.train(X, names)
    assert network.classify(X[:5]).tolist() == names[:5].tolist()


def test_the_axes_of_a_sample_are_flattened(tmp_path):
    images = RANDOM.standard_normal((600, 2, 8, 16)).astype("f4")
    rows, labels = images.reshape(600, -1), np.arange(600) % 3
    np.save(tmp_path / "x.npy", np.asfortranarray(images))
    device = offload.Device("cpu", memory=4 << 20)  # so that the file is not loaded
    found = []
    for x in (rows, images, tmp_path / "x.npy", offload.keep(images, device=device)):
        network = offload.MLP(["auto", 3], device=device)
        network.train(x, labels)
        found.append([network.test(x, labels)["loss"], *network.predict(x).ravel()])
    assert_allclose(found[1:], [found[0]] * 3, atol=1e-5)
    with pytest.raises(ValueError, match=r"must be \(rows, 256\)"):
        network.predict(images[:, 0])


def test_other_estimators_are_refused_by_name():
    class Shifted(sklearn("neural_network").MLPRegressor):
        def predict(self, x):
            return super().predict(x) + 1

    scalers, pipeline = sklearn("preprocessing"), sklearn("pipeline").make_pipeline
    y = np.abs(X[:, 0])
    cases = {
        '"normalizer" .Normalizer.': pipeline(scalers.Normalizer(), mlp("Regressor")).fit(X, y),
        "clip=True": pipeline(scalers.MinMaxScaler(clip=True), mlp("Regressor")).fit(X, y),
        'activation "exp"': mlp("Regressor", loss="poisson").fit(X, y),
        "Shifted, with methods of its own": Shifted(max_iter=1).fit(X, y),
        "not fitted": mlp(),
    }
    for words, model in cases.items():
        with pytest.raises(ValueError, match=words):
            offload.MLP(weights=model, device="cpu")
    with pytest.raises(TypeError, match="not list"):
        offload.MLP(weights=[X], device="cpu")


def test_a_dict_comes_under_the_rules_of_a_file():
    a, b = RANDOM.standard_normal((2, 5, 5))
    arrays = {"top.weight": a.T, "stem.weight": b.astype(">f4"), "stem.bias": X[0].tolist()}
    with pytest.raises(ValueError, match="in the dict of weights settle the order"):
        offload.MLP(weights=arrays, activation="tanh", device="cpu")
    network = offload.MLP(weights=arrays, order=["stem", "top"], activation="tanh", device="cpu")
    assert_allclose(network.predict(X), np.tanh(X @ b.T + X[0]) @ a, atol=1e-5)
    with pytest.raises(TypeError, match="'model' is not"):
        offload.MLP(weights={"model": arrays}, device="cpu")


def state_dict(first, norm, second):
    a, b = np.random.default_rng(4).standard_normal((2, 5, 5))
    parts = {"weight": X[0], "bias": X[1], "running_mean": X[2], "running_var": X[3] ** 2}
    tensors = {f"{norm}.{name}": x for name, x in (parts | {"num_batches_tracked": 3}).items()}
    return tensors | {f"{first}.weight": a, f"{second}.weight": b}, a, b


def test_a_batch_norm_beside_one_layer_is_folded():
    def norm(x):
        return (x - X[2]) / np.sqrt(X[3] ** 2 + 1e-5) * X[0] + X[1]

    for names, hidden in {
        ("0", "1", "3"): lambda a: np.tanh(norm(X @ a.T)),
        ("net.0", "net.2", "net.3"): lambda a: norm(np.tanh(X @ a.T)),
        ("1", "0", "3"): lambda a: np.tanh(norm(X) @ a.T),
    }.items():
        arrays, a, b = state_dict(*names)
        with pytest.warns(offload.Notice, match="default of 1e-5 is taken"):
            found = offload.MLP(weights=arrays, activation="tanh", device="cpu").predict(X)
        assert_allclose(found, hidden(a) @ b.T, atol=1e-4)


@pytest.mark.parametrize("names", [("fc1", "bn1", "fc2"), ("0", "2", "4"), ("0", "1", "2")])
def test_a_batch_norm_whose_place_is_in_doubt_is_refused(names):
    with pytest.raises(ValueError, match=f'where the batch norm "{names[1]}" stands'):
        offload.MLP(weights=state_dict(*names)[0], activation="tanh", device="cpu")

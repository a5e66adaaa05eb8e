"""offload_mlp through ctypes, against the equivalent job and float64 NumPy."""

import ctypes
import json
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest

import networks
from liboffload import GPU, Device, OffloadError, library, raise_on_failure
from networks import load_model, random_parameters, random_samples, save_samples, write_mlp

from .backends import run_command
from .test_training import ADAM, LAYERS, MODEL

X, Y = random_samples(53, LAYERS)
TEST_X, TEST_Y = random_samples(20, LAYERS, seed=2)
TARGETS = random_samples(53, LAYERS, "mse")[1]
SETTINGS = {"layers": LAYERS, "optimizer": ADAM, "batch": 16}


def structure(**members):
    return type("Structure", (ctypes.Structure,), {"_fields_": tuple(members.items())})


Samples = structure(rows=c_int64, x=c_void_p, labels=c_void_p, targets=c_void_p)
Score = structure(rows=c_int64, loss=c_double, accuracy=c_double, seconds=c_double)
Info = structure(
    layer_count=c_size_t,
    widths=POINTER(c_int64),
    activation=c_char_p,
    loss=c_char_p,
    class_count=c_int64,
    class_names=POINTER(c_char_p),
    epochs=c_int64,
)
Listener = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p)
Writer = ctypes.CFUNCTYPE(c_bool, POINTER(ctypes.c_char), c_size_t, c_void_p)


def call(name, *arguments):
    function = library()[f"offload_{name}"]
    function.restype = c_int
    raise_on_failure(function(*(c_int64(a) if isinstance(a, int) else a for a in arguments)))


def samples(x, y):
    pointers = (y.ctypes.data, None) if y.dtype == np.int64 else (None, y.ctypes.data)
    return byref(Samples(len(x), x.ctypes.data, *pointers))


def parsed(event):
    pieces = []
    writer = Writer(lambda text, length, _: pieces.append(text[:length]) is None)
    call("event_write_json", c_void_p(event), writer, None)
    return json.loads(b"".join(pieces))


class Mlp:
    def __init__(self, device, path=None, **settings):
        pairs = [(name, networks.setting_text(value)) for name, value in settings.items()]
        words = (c_char_p * (2 * len(pairs)))(*(word.encode() for pair in pairs for word in pair))
        self.handle = c_void_p()
        start = ("mlp_load", device.handle, bytes(path)) if path else ("mlp_create", device.handle)
        call(*start, words, len(pairs), byref(self.handle))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        library().offload_mlp_free(self.handle)

    @property
    def info(self):
        describe = library().offload_mlp_describe
        describe.restype = POINTER(Info)
        return describe(self.handle).contents

    def train(self, x, y, epochs, test=None):
        events = []
        listener = Listener(lambda event, _: events.append(parsed(event)) is None)
        tested = samples(*test) if test else None
        call("mlp_train", self.handle, samples(x, y), tested, epochs, listener, None)
        return events

    def test(self, x, y):
        score = Score()
        call("mlp_test", self.handle, samples(x, y), byref(score))
        return score

    def predict(self, x):
        outputs = np.empty((len(x), self.info.widths[self.info.layer_count]), np.float32)
        call("mlp_predict", self.handle, x.ctypes, len(x), outputs.ctypes)
        return outputs

    def saved(self):
        call("mlp_save", self.handle, b"saved.safetensors")
        return Path("saved.safetensors").read_bytes()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def cpu():
    with Device("cpu") as device:
        yield device


def run_job(device="cpu", **settings):
    return run_command("run", write_mlp(**settings), "--out", "out", "--device", device)


def figures(events):
    names = ("epoch", "loss", "accuracy", "test_loss", "test_accuracy", "loss_scale")
    return [[event.get(name) for name in names] for event in events if event["event"] == "epoch"]


@pytest.mark.parametrize(
    ("name", "y", "settings"),
    [
        ("cpu", Y, {"standardize": True}),
        ("cpu", Y, {"holdout": 0.25, "standardize": True, "seed": 7}),
        ("cpu", np.eye(4, dtype="f4")[Y], {"input_scale": 0.5}),
        ("cpu", TARGETS, {"loss": "mse", "activation": "tanh"}),
        ("cpu", Y, {"precision": "fp16"}),
        (GPU, Y, {"standardize": True}),
        ("fpga:emu", Y, {"input_scale": 0.5}),
    ],
    ids=["standardize", "holdout", "one-hot", "regression", "fp16", "gpu", "fpga"],
)
def test_training_in_several_calls_gives_the_bits_of_a_job(name, y, settings):
    test = None if "holdout" in settings else (TEST_X, y[:20])
    files = {"train": save_samples("train", X, y), "test": test and save_samples("test", *test)}
    job = run_job(name, **SETTINGS, **settings, **files, epochs=3)
    with Device(name) as device, Mlp(device, **SETTINGS, **settings) as mlp:
        events = mlp.train(X, y, 1, test)
        earlier = [mlp.predict(X[:1]), mlp.predict(X)]
        events += mlp.train(X, y, 2, test)
        assert len(events) == mlp.info.epochs == 3
        assert figures(events) == figures(job.events)
        assert mlp.saved() == MODEL.read_bytes()

        known = X.astype(float)
        inputs = known * settings.get("input_scale", 1)
        if "holdout" in settings:
            return
        if "standardize" in settings:
            inputs = (known - known.mean(axis=0)) / known.std(axis=0)
        wanted = networks.forward(load_model(MODEL), inputs, settings.get("activation", "relu"))
        tolerance = 3e-3 if "precision" in settings else 2e-5
        for stale in earlier:
            rows = len(stale)
            assert mlp.predict(X[:rows]) == pytest.approx(wanted[:rows], abs=tolerance)
            assert stale != pytest.approx(wanted[:rows], abs=tolerance)
        labels = y.argmax(axis=1) if y.ndim > 1 and "loss" not in settings else y
        score = mlp.test(X, y)
        assert score.loss == pytest.approx(
            networks.loss_and_slope(wanted, labels)[0], rel=tolerance
        )
        if labels.ndim == 1:
            assert score.accuracy == np.mean(mlp.predict(X).argmax(axis=1) == labels)


def test_a_list_of_activations_and_one_sigmoid(cpu):
    activation, labels = ["leaky_relu(0.2)", "tanh", "sigmoid"], Y % 2
    with Mlp(cpu, layers=[*LAYERS[:-1], 1], activation=activation) as mlp:
        assert (json.loads(mlp.info.activation), mlp.info.class_count) == (activation, 2)
        mlp.train(X, labels, 1)
        mlp.saved()
        saved = load_model("saved.safetensors")
        assert mlp.predict(X) == pytest.approx(networks.forward(saved, X, activation), abs=1e-6)
        wanted = networks.loss_of(saved, X, labels, activation)
        assert mlp.test(X, labels).loss == pytest.approx(wanted, rel=1e-5)


def test_a_foreign_model_needs_its_activation(cpu):
    path, parameters = Path("torch.safetensors"), random_parameters(LAYERS)
    networks.save_model(path, parameters)
    with pytest.raises(OffloadError, match="does not say which activation"):
        Mlp(cpu, path)
    x = random_samples(1100, LAYERS)[0]
    with Mlp(cpu, path, activation="gelu") as mlp:
        assert (mlp.info.widths[:4], mlp.info.layer_count) == (LAYERS, 3)
        assert mlp.predict(x) == pytest.approx(networks.forward(parameters, x, "gelu"), abs=2e-5)


def test_a_jobs_model_keeps_its_classes_and_scaling(cpu):
    rows = (",".join([*map(str, x), "dcba"[y]]) for x, y in zip(X, Y, strict=True))
    Path("table.csv").write_text("\n".join([",".join("efghijklmnopqz"), *rows]))
    np.save("x.npy", X)
    run_job(**SETTINGS, standardize=True, train="table.csv", predict="x.npy")
    with Mlp(cpu, MODEL) as mlp:
        assert mlp.predict(X) == pytest.approx(np.load("out/predictions.npy"), abs=1e-6)
        mlp.train(X * 2, Y, 1)
        assert mlp.info.class_names[: mlp.info.class_count] == [b"a", b"b", b"c", b"d"]
        mlp.saved()
    assert networks.metadata("saved.safetensors") == networks.metadata(MODEL)


def spoilt(array, place, value):
    array = array.copy()
    array[place] = value
    return array


@pytest.mark.parametrize(
    ("x", "y", "settings"),
    [
        (X, Y, {"layers": None}),
        (X, Y, {"bach": 3}),
        (X, Y, {"lr": 0.1}),
        (X, Y, {"block": "3x3"}),
        (X, Y, {"standardize": True, "input_scale": 2}),
        (X, Y, {"holdout": 0.001}),
        (X[:0], Y[:0], {}),
        (spoilt(X, (7, 2), np.nan), Y, {}),
        (spoilt(X, (7, 2), 1e5), Y, {"precision": "fp16"}),
        (X, spoilt(Y, 9, 4), {}),
        (X, TARGETS, {}),
        (X, spoilt(TARGETS, (3, 1), np.inf), {"loss": "mse"}),
    ],
)
def test_refusals_are_a_jobs(cpu, x, y, settings):
    settings = {name: value for name, value in (SETTINGS | settings).items() if value is not None}
    (error,) = run_job(**settings, train=save_samples("train", x, y)).events
    with pytest.raises(OffloadError) as refusal, Mlp(cpu, **settings) as mlp:
        mlp.train(x, y, 1)
    array = "train.labels" if y.ndim == 1 else "train.targets"
    message = error["message"].replace("train_x.npy", "train.x").replace("train_y.npy", array)
    assert (refusal.value.status, str(refusal.value)) == (error["status"], message)

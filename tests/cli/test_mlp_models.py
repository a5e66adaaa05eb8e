"""Model files, against the safetensors package as an independent reader and writer."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import networks
from networks import metadata

from .command import SAMPLES, offload
from .mlp import LAYERS, MODEL, PARAMETERS, X, foreign_model, predictions, refused, run

STORED = SAMPLES / "mlp_v1"


@pytest.fixture(autouse=True)
def _inputs(in_empty_folder):
    np.save("x.npy", X)


def assert_predicts(parameters, path="m.safetensors", x=X):
    found = predictions(weights=path, activation="relu", predict="x.npy")
    assert found == pytest.approx(networks.forward(parameters, x), abs=1e-5)


def write_by_hand(header, data, padding=""):
    text = (json.dumps(header) + padding).encode()
    Path("m.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)


def refusal_of(path="m.safetensors", **settings):
    return refused(**{"weights": path, "activation": "relu", "predict": "x.npy"} | settings)


def test_a_model_has_the_tensors_of_a_sequential():
    run(layers=[6, 5, 4, 3], train={"random": 9}, activation="gelu", precision="bf16", epochs=2)
    tensors = load_file(MODEL)
    assert {name: tensor.shape for name, tensor in tensors.items()} == {
        "0.weight": (5, 6),
        "2.weight": (4, 5),
        "4.weight": (3, 4),
        "0.bias": (5,),
        "2.bias": (4,),
        "4.bias": (3,),
    }
    assert {tensor.dtype.name for tensor in tensors.values()} == {"float32"}
    wanted = {"offload_model": "1", "activation": "gelu", "epochs": "2"}
    assert wanted.items() <= metadata(MODEL).items()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_other_names_types_and_a_missing_bias(dtype):
    parameters = [part.astype(dtype) for part in PARAMETERS]
    names = ["net.fc9.weight", "net.fc9.bias", "net.fc10.weight"]
    save_file(dict(zip(names, parameters, strict=False)), "m.safetensors")
    assert_predicts([part.astype(float) for part in parameters[:3]] + [0])


@pytest.mark.parametrize("padding", ["", " ", "  "])
def test_bf16_at_any_alignment(padding):
    halves = (np.float32(PARAMETERS[0]).view("u4") >> 16).astype("u2")
    header = {"weight": {"dtype": "BF16", "shape": [5, 6], "data_offsets": [0, 60]}}
    write_by_hand(header, halves.tobytes(), padding)
    assert_predicts([(halves.astype("u4") << 16).view("f4"), 0])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"1.running_mean": np.zeros(5, "f4")}, '"1.running_mean" of shape (5,) is not a linear'),
        ({"0.weight": np.zeros((5, 1, 2, 3), "f4")}, '"0.weight" of shape (5, 1, 2, 3)'),
        ({"2.weight": np.zeros((5, 3), "f4")}, 'takes 3 inputs, but "0.weight" before it has 5'),
        ({"2.bias": np.zeros(4, "f4")}, '"2.bias" of shape (4,)'),
        ({"2.bias": np.zeros(3, "i1")}, "is I8"),
        ({"2.bias": np.float32([0, np.nan, 0])}, "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_networks_are_refused(changes, words):
    save_file(load_file(foreign_model()["weights"]) | changes, "m.safetensors")
    error = refusal_of()
    assert (error["setting"], words in error["message"]) == ("mlp.weights", True), error


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda good: good[:-1], "truncated"),
        (lambda good: good[:20], "truncated in its header"),
        (lambda good: good.replace(b"shape", b"sh\xffpe"), "not valid JSON"),
        (lambda good: good.replace(b"[5,6]", b"[5,7]"), "does not fit its data_offsets"),
        (lambda good: good.replace(b"[5,6]", b"[-56]"), "no valid dtype, shape"),
        (lambda _: b"", "not a safetensors file"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (lambda _: b"PK\3\4" + bytes(60), "torch.save"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files_are_refused(spoil, words):
    Path("m.safetensors").write_bytes(spoil(Path(foreign_model()["weights"]).read_bytes()))
    assert words in refusal_of()["message"]


def test_weights_from_elsewhere_need_an_activation():
    assert "activation" in refusal_of(foreign_model()["weights"], activation=None)["message"]


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [
        ("activation", "tanh", 'activation = "relu"'),
        ("layers", [6, 3], "[6, 5, 3]"),
        ("input_scale", 0.5, "input_scale = 0.003921569"),
        ("standardize", True, "input_scale"),
    ],
)
def test_a_job_may_repeat_the_model_but_not_contradict_it(setting, value, words):
    run(layers=LAYERS, train={"random": 9}, input_scale=1 / 255)
    path = str(MODEL.rename("m.safetensors"))
    error = refusal_of(**{setting: value})
    assert (error["setting"], words in error["message"]) == (f"mlp.{setting}", True)
    found = predictions(weights=path, layers=LAYERS, input_scale=0.00392157, predict="x.npy")
    assert found == pytest.approx(networks.forward(networks.load_model(path), X / 255), abs=1e-6)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"offload_model": "3"}, "newer offload"),
        ({"activation": "swish"}, '"activation"'),
        ({"classes": '["b", "a", "c"]'}, '"classes"'),
        ({"input_std": "[1]"}, '"input_std"'),
    ],
)
def test_metadata_that_cannot_be_used(changes, words):
    stored = STORED / "pumps.safetensors"
    save_file(load_file(stored), "m.safetensors", metadata(stored) | changes)
    assert words in refusal_of()["message"]


def test_a_stored_model_of_format_1():
    Path("new.csv").write_text(
        "temperature_c,speed_rpm,pressure_kpa,vibration_mm_s\n"
        "45,2000,185,2.4\n54,2000,180,4.2\n45,2000,130,3.6\n"
    )
    run(weights=str(STORED / "pumps.safetensors"), predict="new.csv")
    labels = [row.split(",")[1] for row in Path("out/predictions.csv").read_text().splitlines()]
    assert labels == ["label", "healthy", "worn bearing", "cavitation"]


def test_a_model_is_not_saved_over_its_start():
    run(layers=LAYERS, train={"random": 9})
    before = MODEL.read_bytes()
    assert "is an input" in refused(weights=str(MODEL), train={"random": 9})["message"]
    assert MODEL.read_bytes() == before


def save_chain(*layers):
    """Of one input each: a weight and a bias."""
    parameters = [np.array(part, ndmin=2 - i) for layer in layers for i, part in enumerate(layer)]
    networks.save_model("m.safetensors", parameters)
    return parameters


def test_weights_beyond_fp16_are_refused():
    save_chain((1e5, 0), (1, 0))
    np.save("x.npy", [[1e-5]])
    error = refusal_of(activation="tanh", precision="fp16")
    assert '"0.weight" holds 100000.0, which overflows fp16' in error["message"]


@pytest.mark.parametrize("device", ["cpu", "gpu:emu", "fpga:emu"])
def test_relu_does_not_hide_an_overflow_of_fp16(device):
    parameters = save_chain((1024, 0), (-(2**-14), 8), (1, 0))
    settings = {"weights": "m.safetensors", "activation": "relu", "predict": "x.npy"}
    arguments = (networks.write_mlp(precision="fp16", **settings), "--device", device, "--out=out")
    x = np.array([[32.0], [-100]])
    np.save("x.npy", x)
    offload(*arguments)
    assert np.load("out/predictions.npy") == pytest.approx(networks.forward(parameters, x))
    np.save("x.npy", -x)
    assert "row 1 (from 0) are NaN or infinite" in offload(*arguments, status=1).stderr

"""Predictions from and into kept arrays, and networks that share a device's budget."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file, save_file

import offload

pytestmark = pytest.mark.filterwarnings("ignore:.*emulat")

FPGA, GPU = "fpga:emu", "gpu:emu"
LAYERS = [37, 21, 9, 3]
ROWS = 1100  # two whole pieces and a short one
# All that comes back is whether anything overflowed, and that does not grow with the rows.
FINDINGS_BYTES = 2048
OLD_MODEL = Path(__file__).parents[1] / "formats/standardized_v1/out/model.safetensors"


def samples(dtype, rows=ROWS, width=LAYERS[0]):
    values = np.random.default_rng(5).uniform(0, 100, (rows, width))
    if dtype is bool:
        return values > 50
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    start = {np.int64: -(2**62) - 1, np.uint64: 2**63 + 1, np.uint32: 2**31}.get(dtype)
    return values.astype(dtype) + dtype(start or (-50 if np.dtype(dtype).kind == "i" else 150))


def trained(folder, x, **settings):
    network = offload.MLP(LAYERS, device="cpu", **settings)
    network.train(x[:200], np.arange(200) % 3)
    network.save(folder / "model.safetensors")
    return folder / "model.safetensors"


def forward(path, x):
    saved = load_file(path)
    for number in (0, 2, 4):
        x = (np.maximum(x, 0) if number else x) @ saved[f"{number}.weight"].T
        x += saved[f"{number}.bias"]
    return x


def predict_on_device(network, x, device):
    kept = offload.keep(x, device=device)
    out = offload.keep(np.zeros((*x.shape[:-1], network.layers[-1]), "f4"), device=device)
    for _ in range(2):  # the first sends the weights
        assert network.predict(kept, out=out) is out
    assert network.counters["bytes_to_device"] == 0
    assert network.counters["bytes_from_device"] <= FINDINGS_BYTES
    assert network.counters["launches"] > 0
    return out.read()


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    "dtype",
    [np.float32, np.float64, np.float16, bool, np.int8, np.uint16, np.uint32, np.int64, np.uint64],
)
def test_inputs_of_any_type_are_scaled_on_the_device_with_the_hosts_bits(
    tmp_path, dtype, standardize
):
    x = samples(dtype)
    scale = 2.0 ** -np.ceil(np.log2(float(abs(x).max()))) / 3
    path = trained(tmp_path, x, **{"standardize": True} if standardize else {"input_scale": scale})
    network = offload.MLP(weights=path, device=FPGA)
    found = predict_on_device(network, x, FPGA)
    assert_array_equal(found, network.predict(x))
    assert network.counters["bytes_to_device"] >= 4 * x.size
    centred = np.float64(x - x.min() if x.dtype.kind in "iu" else x)
    scaled = (centred - centred[:200].mean(0)) / centred[:200].std(0)
    assert_allclose(found, forward(path, scaled if standardize else x * scale), atol=1e-4)


def test_a_final_function_is_applied_on_the_device(tmp_path):
    x = samples(np.float32) / 100
    path = trained(tmp_path, x, activation=["relu", "relu", "softmax"])
    network = offload.MLP(weights=path, device=FPGA)
    found = predict_on_device(network, x, FPGA)
    assert_array_equal(found, network.predict(x))
    powers = np.exp(forward(path, x))
    assert_allclose(found, powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize(
    ("device", "precision"), [("cpu", "fp16"), (GPU, "fp16"), (FPGA, "fp16"), (FPGA, "bf16")]
)
def test_either_side_may_be_kept(tmp_path, device, precision):
    x = samples(np.float32)
    path = trained(tmp_path, x, standardize=True)
    network = offload.MLP(weights=path, precision=precision, device=device)
    expected = network.predict(x)
    assert_allclose(expected, forward(path, (x - x[:200].mean(0)) / x[:200].std(0)), atol=0.02)
    assert_array_equal(predict_on_device(network, x, device), expected)
    assert_array_equal(network.predict(offload.keep(x, device=device)), expected)
    assert network.counters["bytes_to_device"] == 0
    out = offload.keep(np.zeros_like(expected), device=device)
    network.predict(x, out=out)
    assert network.counters["bytes_from_device"] <= FINDINGS_BYTES
    assert_array_equal(out.read(), expected)
    assert_array_equal(network.predict(x, out=np.empty_like(expected, order="F")), expected)


@pytest.mark.parametrize(
    ("layers", "shape"),
    [([5, 4, 2], (5,)), ([5, 2], (1, 5)), ([1, 4, 1], (70, 1)), ([3, 2], (33000, 3))],
)
def test_any_number_of_rows(layers, shape):
    network = offload.MLP(layers, device=FPGA)
    x = np.random.default_rng(1).standard_normal(shape, np.float32)
    assert_array_equal(predict_on_device(network, x, FPGA), network.predict(x))


def test_a_model_that_standardizes_in_float32():
    network = offload.MLP(weights=OLD_MODEL, device=FPGA)
    x = samples(np.float64, 100, network.layers[0])
    assert_array_equal(predict_on_device(network, x, FPGA), network.predict(x))


@pytest.mark.parametrize("device", ["cpu", FPGA])
def test_faults_are_named_as_for_numpy_arrays(tmp_path, device):
    """The second layer hides the first's overflow, by making it -inf for its relu."""
    weights = {"0.weight": [[1000.0]], "2.weight": [[-1.0]], "4.weight": [[1.0]]}
    weights |= {f"{number}.bias": [0.0] for number in (0, 2, 4)}
    save_file({name: np.float32(value) for name, value in weights.items()}, tmp_path / "model")
    network = offload.MLP(
        weights=tmp_path / "model", activation="relu", precision="fp16", device=device
    )
    out = offload.keep(np.ones((ROWS, 1), "f4"), device=device)
    for value, error, words in (
        (np.nan, ValueError, "x, row 600, column 0 .* NaN"),
        (1e5, ValueError, "x, row 600 .* overflows fp16"),
        (100, RuntimeError, "outputs for row 600 "),
    ):
        x = np.ones((ROWS, 1), "f4")
        x[600] = value
        with pytest.raises(error, match=words):
            network.predict(offload.keep(x, device=device), out=out)
    assert not predict_on_device(network, x[:70], device).any()


def test_what_is_refused():
    network = offload.MLP([2, 2], device=FPGA)
    x = offload.keep(np.ones((3, 2), "f4"), device=FPGA)
    elsewhere = offload.keep(np.ones((3, 2), "f4"), device="cpu")
    assert_array_equal(network.predict(elsewhere), network.predict(x))
    for given, out, words in (
        (x, x, "second array"),
        (x, elsewhere, "another device"),
        (x, offload.keep(np.ones((3, 2)), device=FPGA), r"must be float32 \(3, 2\)"),
        (offload.keep(np.ones((2, 3), "f4"), device=FPGA), None, r"must be \(rows, 2\)"),
    ):
        with pytest.raises(ValueError, match=words):
            network.predict(given, out=out)
    with pytest.raises(TypeError, match="complex"):
        network.predict(offload.keep(np.ones((3, 2), "c8"), device=FPGA))


def test_networks_and_kept_arrays_take_turns_in_one_budget():
    device = offload.Device(FPGA, device_memory="1MiB")
    layers = [300, 300, 2]
    weight_bytes = sum(4 * a * b for a, b in pairwise(layers))
    x = samples(np.float32, 1, layers[0])
    networks = [offload.MLP(layers, seed=seed, device=device) for seed in range(4)]
    expected = [network.predict(x) for network in networks]
    for network, outputs in zip(networks, expected, strict=True):
        assert_array_equal(network.predict(x), outputs)
        assert network.counters["bytes_to_device"] > weight_bytes
        assert_array_equal(network.predict(x), outputs)
        assert network.counters["bytes_to_device"] < 2 * x.nbytes

    too_large = samples(np.float32, 1000, layers[0])
    kept = offload.keep(too_large, device=device)
    assert_array_equal(networks[0].predict(kept), networks[0].predict(too_large))
    assert offload.evaluate("max(x)", x=kept, device=device) == too_large.max()
    assert_array_equal(networks[0].predict(x), expected[0])

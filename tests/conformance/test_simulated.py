"""Products and networks on the Verilog, behind a bus that stalls, have the bits of fpga:emu."""

import re
from pathlib import Path

import numpy as np
import pytest

import networks
from liboffload import ROOT, Device, Gemm, Kept
from networks import random_samples, save_samples, write_mlp

from .backends import assert_same_bits, backend_named, run_command
from .test_kept_products import check_mixes
from .test_networks import figures
from .test_products import assert_product, normal
from .test_training import ADAM, LAYERS

SIMULATED = backend_named("fpga-sim")
DEVICES = ["fpga:sim", "fpga:emu"]


@pytest.fixture(autouse=True)
def simulated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SIMULATED.set_environment(monkeypatch)
    with SIMULATED.open() as device:
        yield device


def run_on_both(job, *options):
    """Compares the files that they save, and returns each one's events."""
    processes = [run_command("run", job, "--device", d, "--out", d, *options) for d in DEVICES]
    for process in processes:
        assert process.returncode == 0, process.stderr
    ours, theirs = ({path.name: path for path in Path(device).iterdir()} for device in DEVICES)
    assert ours.keys() == theirs.keys()
    for name in ours:
        if name.endswith(".npy"):
            assert_same_bits(name, np.load(ours[name]), np.load(theirs[name]))
        elif name.endswith(".safetensors"):
            assert ours[name].read_bytes() == theirs[name].read_bytes(), name
    return [process.events for process in processes]


def multiply(m, n, k, *options, **settings):
    """Returns the simulated product's event."""
    a, b, bias = normal(m, k), normal(k, n), normal(n)
    np.save("a.npy", a.T.copy() if settings.get("transpose_a") else a)
    np.save("b.npy", b.T.copy() if settings.get("transpose_b") else b)
    np.save("bias.npy", bias)
    files = {name: f"{name}.npy" for name in ("a", "b", "bias")}
    Path("job.cfg").write_text(f"gemm = {networks.setting_text(files | settings)};")
    events, _ = run_on_both("job.cfg", "--runs", 1, *options)
    product = np.load("fpga:sim/product.npy")
    if not settings.keys() & {"precision", "activation"}:
        assert_product(product, a, b, bias)
    return next(event for event in events if event["event"] == "gemm")


@pytest.mark.parametrize(
    ("sizes", "settings"),
    [
        ((1, 1, 1), {}),
        ((261, 259, 5), {}),
        ((1, 300, 140), {"transpose_b": True}),
        ((300, 1, 140), {"transpose_a": True}),
        ((37, 45, 53), {"block": "4x4"}),
        ((131, 19, 21), {"block": "8x8", "transpose_a": True, "transpose_b": True}),
        ((37, 45, 53), {"precision": "fp16", "activation": "gelu", "alpha": 0.25}),
        ((45, 37, 150), {"precision": "bf16", "activation": "relu", "beta": -2.0}),
    ],
    ids=str,
)
def test_jobs(sizes, settings):
    event = multiply(*sizes, **settings)
    assert event["device"]["simulated"]
    assert event["block"] == settings.get("block", event["block"])


def test_a_budget_that_cuts_k():
    assert multiply(40, 45, 1100, "--memory", "100KiB", "--device-memory", "64MiB")["streamed"]


@pytest.mark.parametrize("rows", [8, 13])
def test_a_board_with_a_shorter_array(rows):
    description = (ROOT / "platforms/u50.cfg").read_text()
    Path("board.cfg").write_text(re.sub(r"array_rows = \d+", f"array_rows = {rows}", description))
    assert multiply(270, 33, 9, "--platform", "./board.cfg")["block"] == f"{rows}x16"


@pytest.mark.parametrize(
    "form",
    [
        {"precision": "fp32", "bias": "matrix"},
        {"precision": "bf16", "bias": "row", "transpose_b": True},
        {"precision": "fp16", "bias": "column", "transpose_a": True},
    ],
    ids=str,
)
def test_kept_and_lent_arrays_give_the_same_bits(simulated, form):
    check_mixes(simulated, 19, 35, 21, form, [[True] * 4, [True, False, False, True]])


def test_products_feed_one_another_on_the_device(simulated):
    def cube(device):
        x = normal(33, 33)
        with (
            Kept(device, x) as kept,
            Kept(device, x) as square,
            Gemm(device, 33, 33, 33, precision="bf16") as gemm,
        ):
            gemm.bind(kept, kept, square)()
            cubed = np.empty_like(x)
            gemm.bind(square, kept, cubed)()
            return cubed

    with Device("fpga:emu") as emulated:
        assert_same_bits("cube", cube(simulated), cube(emulated))


@pytest.mark.parametrize(
    ("activation", "loss", "settings"),
    [
        ("relu", "cross_entropy", {}),
        ("tanh", "mse", {"optimizer": {"name": "sgd", "rate": 0.05, "momentum": 0.9}}),
        ("sigmoid", "cross_entropy", {"precision": "bf16", "block": "8x8"}),
        ("gelu", "mse", {"precision": "fp16"}),
        ("none", "mse", {"optimizer": {"name": "adamw", "rate": 0.01}, "standardize": True}),
        (["leaky_relu(0.2)", "tanh", "leaky_relu(-0.5)", "softmax"], "cross_entropy", {}),
    ],
    ids=[*networks.ACTIVATIONS, "mixed"],
)
def test_training_and_prediction(activation, loss, settings):
    """Two epochs of a whole batch and a short one, each tested, and then predictions."""
    x, y = random_samples(21 + 5, LAYERS, loss)
    given = {
        "layers": LAYERS,
        "activation": activation,
        "loss": loss,
        "optimizer": ADAM,
        "batch": 16,
        "epochs": 2,
        "train": save_samples("train", x[:21], y[:21]),
        "test": save_samples("test", x[21:], y[21:]),
        "predict": "test_x.npy",
    }
    ours, theirs = map(figures, run_on_both(write_mlp(**given | settings)))
    assert ours == theirs
    assert len(ours) == 2
    assert ours[0][1] != ours[1][1], "the loss must move"
    assert np.isfinite(np.load("fpga:sim/predictions.npy")).all()
    assert Path("fpga:sim/model.safetensors").exists()

"""Training on several ranks or devices, against one process and float64 NumPy."""

import json
import signal
from pathlib import Path

import numpy as np
import pytest

import networks
from liboffload import GPU
from networks import load_model, metadata, random_parameters, random_samples, save_samples

from . import mpi
from .command import events
from .experiment import broken_run
from .mlp import MODEL
from .test_mlp_resume import CHECKPOINT, resume_and_compare, write_streamed_training

# The network and the optimizer of the conformance tests, whose kernels are thus built once.
LAYERS = [13, 21, 9, 4]
ADAM = {"name": "adam", "rate": 0.01}


def flat(parameters):
    return np.concatenate([part.ravel() for part in parameters])


def write_from(start, x, y, **settings):
    networks.save_model("start.safetensors", start)
    given = {
        "weights": "start.safetensors",
        "train": save_samples("train", x, y),
        "loss": "mse" if y.dtype.kind == "f" else "cross_entropy",
        "activation": "relu",
        "optimizer": ADAM,
        "shuffle": False,
    }
    return networks.write_mlp(**given | settings)


def train(job, *options, ranks=None, out="out"):
    """The epochs' events."""
    arguments = (job, "--out", out, *options)
    found = mpi.mpi_events(ranks, *arguments) if ranks else events(*arguments)
    return [event for event in found if event["event"] == "epoch"]


def assert_trained_to(wanted, start, tolerance=1e-4):
    moved = np.linalg.norm(flat(wanted) - flat(start))
    assert np.linalg.norm(flat(load_model(MODEL)) - flat(wanted)) <= tolerance * moved


def check_against_float64(*options, ranks=None, layers=LAYERS, batch=17, optimizer=ADAM):
    """No team divides a batch of 17, and the last one has 2 samples."""
    start, (x, y) = random_parameters(layers), random_samples(53, layers)
    settings = {"batch": batch, "epochs": 2, "optimizer": optimizer, "predict": "train_x.npy"}
    job = write_from(start, x, y, test=save_samples("test", x[:9], y[:9]), **settings)
    epochs = train(job, *options, ranks=ranks)
    wanted, losses = networks.train(start, x, y, "relu", optimizer, batch, 2)
    assert [epoch["loss"] for epoch in epochs] == pytest.approx(losses, rel=2e-5)
    assert_trained_to(wanted, start)
    test_loss = networks.loss_of(wanted, x[:9], y[:9])
    assert epochs[-1]["test_loss"] == pytest.approx(test_loss, rel=1e-4)
    assert np.load("out/predictions.npy") == pytest.approx(networks.forward(wanted, x), abs=1e-4)
    return epochs


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
@pytest.mark.slow
def test_ranks_follow_float64_and_count_for_the_whole_team(ranks):
    epochs = check_against_float64("--device=cpu", "--threads=1", ranks=ranks)
    alone = train("job.cfg", "--device=cpu", out="alone")
    for shared, single in zip(epochs, alone, strict=True):
        assert shared["accuracy"] == single["accuracy"]
        assert shared["mcps"] / shared["mcps_per_core"] == pytest.approx(ranks)
        for rate in ("mcps", "gflops"):
            work = single[rate] * single["seconds"]
            assert shared[rate] * shared["seconds"] == pytest.approx(work)


@pytest.mark.parametrize("device", [GPU, "fpga:emu"])
@pytest.mark.slow
def test_ranks_on_other_back_ends(device):
    check_against_float64("--device", device, ranks=3)


def test_all_back_ends_in_one_team():
    epochs = check_against_float64("--device", f"cpu,{GPU},fpga:emu")
    assert epochs[0]["device"]["emulated"]
    assert "mcps_per_core" not in epochs[0]


def test_members_that_never_have_a_sample():
    check_against_float64("--device=cpu,cpu,cpu", batch=1)


@pytest.mark.parametrize("devices", ["cpu,cpu,cpu", f"{GPU},cpu"])
def test_gradients_that_travel_in_pieces(devices):
    optimizer = ADAM | {"epsilon": 1e-3}  # or the rounding of tiny gradients would decide steps
    check_against_float64("--device", devices, layers=[900, 700, 130, 4], optimizer=optimizer)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_shuffled_run_matches_one_process_and_windows_change_no_bit(precision):
    layers = [200, 8, 4]
    start, (x, y) = random_parameters(layers), random_samples(2500, layers)
    job = write_from(start, x, y, shuffle=True, batch=67, epochs=2, precision=precision)
    alone = train(job, "--device=cpu", out="alone")
    epochs = train(job, "--device=cpu,cpu,cpu")
    tolerance = {"fp32": 1e-4, "bf16": 2e-2}[precision]
    assert [e["loss"] for e in epochs] == pytest.approx([e["loss"] for e in alone], rel=tolerance)
    assert_trained_to(load_model(f"alone/{MODEL.name}"), start, tolerance)
    train(job, "--device=cpu,cpu,cpu", "--memory=3MiB", out="windows")
    assert Path("windows", MODEL.name).read_bytes() == MODEL.read_bytes()


def test_windows_on_devices_with_memory_of_their_own():
    layers = [200, 8, 4]
    job = write_from(random_parameters(layers), *random_samples(2500, layers), batch=67)
    devices = ("--device", f"{GPU},fpga:emu", "--set=mlp.shuffle=true")
    train(job, *devices)
    train(job, *devices, "--device-memory=1MiB", out="windows")
    assert Path("windows", MODEL.name).read_bytes() == MODEL.read_bytes()


@pytest.mark.slow
def test_unlike_devices_keep_the_leaders_weights():
    """A resumed run gives all members the leader's weights, which would show any drift."""
    start, (x, y) = random_parameters(LAYERS), random_samples(53, LAYERS)
    job = write_from(start, x, y, batch=4, epochs=1)

    def run(out, *options):
        arguments = (job, "--device=cpu", "--out", out, *options)
        without_fma = mpi.ranks(1, *arguments, before=["env", "OFFLOAD_SIMD=baseline"])
        mpi.run_groups(mpi.ranks(1, *arguments), without_fma)
        return Path(out, MODEL.name).read_bytes()

    run("out")
    assert run("out", "--resume", "--set=mlp.epochs=2") == run("unbroken", "--set=mlp.epochs=2")


@pytest.mark.parametrize("ranks", [None, 2])
def test_an_overflow_in_one_slice_skips_the_step_everywhere(ranks):
    start, (x, y) = random_parameters(LAYERS), random_samples(24, LAYERS, "mse")
    y[14] = 3e4  # in the second half of the second batch
    optimizer = {"name": "sgd", "rate": 0.05, "momentum": 0.5}
    settings = {"activation": "gelu", "optimizer": optimizer, "precision": "fp16"}
    job = write_from(start, x, y, batch=8, epochs=2, **settings)
    epochs = train(job, "--device", "cpu" if ranks else "cpu,cpu", ranks=ranks)
    assert [(e["skipped_steps"], e["loss_scale"]) for e in epochs] == [(1, 2**15), (1, 2**14)]
    others = np.r_[0:8, 16:24]
    wanted, _ = networks.train(start, x[others], y[others], "gelu", optimizer, 8, 2)
    assert_trained_to(wanted, start, 1.5e-2)


def test_divergence_is_reported_once_and_keeps_the_last_good_model():
    start, (x, y) = random_parameters([2, 1]), random_samples(8, [2, 1], "mse")
    job = write_from(start, x, y, optimizer={"name": "sgd", "rate": 1000}, epochs=50)
    _, stderr = broken_run(job, "--device=cpu,cpu", status=1)
    assert stderr.count("lower optimizer.rate") == 1
    assert f"from epoch {metadata(MODEL)['epochs']}, is kept" in stderr


@pytest.mark.parametrize(("rows", "difference"), [(53, "other values"), (50, "50 rows, not 53")])
def test_a_rank_with_other_data_is_refused(monkeypatch, tmp_path, rows, difference):
    x, y = random_samples(53, LAYERS)
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        write_from(random_parameters(LAYERS), x, y)
        x, y = x[:rows].copy(), y[:rows]
        x[-1, -1] += 1
    arguments = ("job.cfg", "--device=cpu")
    leader = mpi.ranks(1, *arguments, before=["--wdir", tmp_path / "first"])
    done = mpi.run_groups(leader, mpi.ranks(1, *arguments), status=2)
    assert done.stderr.count("different training data") == 1
    assert "rank 1 on" in done.stderr
    assert difference in done.stderr


def test_a_signal_keeps_the_teams_finished_steps(fault):
    job = write_streamed_training()
    options = ("--device=cpu,cpu", "--memory=4MiB")
    stopper = fault(point="input", count=1500, command="kill -INT $PPID; sleep 0.1")
    broken_run(job, *options, status=128 + signal.SIGINT, env=stopper)
    assert 0 < int(metadata(CHECKPOINT)["steps"]) < 125
    resume_and_compare(job, *options)


@pytest.mark.parametrize(
    ("victim", "name", "resumers"), [(1, "KILL", 3), (0, "KILL", None), (1, "TERM", None)]
)
@pytest.mark.slow
def test_a_signal_to_one_rank_ends_the_run_and_another_number_resume_it(victim, name, resumers):
    start, (x, y) = random_parameters(LAYERS), random_samples(530, LAYERS)
    optimizer = {"name": "adam", "rate": 1e-4}
    job = write_from(start, x, y, activation="tanh", optimizer=optimizer, batch=17, epochs=10**6)
    with mpi.started(mpi.ranks(2, job, "--device=cpu", "--json", "--out", "out")) as process:
        next(line for line in process.stdout if json.loads(line)["event"] == "epoch")
        mpi.signal_rank(process, victim, signal.Signals[f"SIG{name}"])
        process.communicate(timeout=30)
    assert process.returncode != 0
    total = int(metadata(MODEL)["epochs"]) + 3
    epochs = train(job, "--device=cpu", "--resume", f"--set=mlp.epochs={total}", ranks=resumers)
    assert epochs[0]["resumed"]
    assert "resumed" not in epochs[-2]
    wanted, losses = networks.train(start, x, y, "tanh", optimizer, 17, total)
    assert [epoch["loss"] for epoch in epochs] == pytest.approx(losses, rel=1e-4)
    assert_trained_to(wanted, start, 1e-3)

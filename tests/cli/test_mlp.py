"""An mlp job's settings, what it reports, and its live stream."""

import csv
import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import networks
from networks import save_samples, write_mlp

from .command import OFFLOAD, ROOT, events, listing, offload, parse_events, refusal
from .experiment import record
from .marks import unsanitized
from .mlp import LAYERS, PARAMETERS, X, Y, foreign_model, refused, run
from .test_live import PIPES, stream_of

TRAINING = {"layers": LAYERS, "train": {"random": 20}}


@pytest.mark.parametrize(
    ("changes", "setting", "words"),
    [
        ({"layers": None}, "", "no layers"),
        ({"layers": [6]}, ".layers", "list of widths"),
        ({"layers": [6, 0, 2]}, ".layers", "0"),
        ({"layers": [2**24] * 3}, ".layers", "do not fit in memory"),
        ({"layers": [6, 1], "loss": "cross_entropy"}, ".loss", "an output for each class"),
        ({"train": None}, "", "no model"),
        ({"train": {"x": "x.npy"}}, ".train", "expected one of"),
        ({"train": {"x": "-", "y": "y.npy"}}, ".train.x", "only predict"),
        ({"train": {"x": "x.npy", "y": "y.npy"}}, ".train.x", "x.npy does not exist"),
        ({"train": {"file": "t.csv", "lable": "k"}}, ".train.lable", '"label"'),
        ({"activation": "rleu"}, ".activation", '"relu"'),
        ({"epoch": 2}, ".epoch", '"epochs"'),
        ({"batch_size": 2}, ".batch_size", "batch ="),
        ({"batch": 0}, ".batch", "0"),
        ({"optimizer": {"lr": 0.1}}, ".optimizer.lr", "rate ="),
        ({"optimizer": {"rate": -1}}, ".optimizer.rate", "0 or more"),
        ({"optimizer": {"momentum": 0.9}}, ".optimizer.momentum", "adam has no momentum"),
        ({"optimizer": {"beta2": 1}}, ".optimizer.beta2", "below 1"),
        ({"loss_scale": "auto"}, ".loss_scale", '"dynamic"'),
        ({"block": "3x3"}, ".block", "4x4"),
        ({"holdout": 0.01}, ".holdout", "none to test on"),
        ({"holdout": 0.5, "test": {"random": 5}}, ".holdout", "test data already"),
        ({"standardize": True, "input_scale": 2}, ".standardize", "input_scale"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_settings(changes, setting, words):
    error = refused(**TRAINING | changes)
    assert (error["file"], error["setting"]) == ("job.cfg", "mlp" + setting)
    assert words in error["message"]


def test_a_budget_that_cannot_hold_the_network():
    assert "--memory" in refused("--memory", "1MiB", **TRAINING | {"layers": [512, 512]})["message"]
    error = refused("--memory", "4MiB", **TRAINING | {"layers": [512, 512], "holdout": 0.5})
    assert "testing gets a quarter" in error["message"]


def test_weights_beyond_the_budget_are_refused_unread():
    networks.save_model("big.safetensors", [np.full((512, 1024), np.nan), np.zeros(512)])
    settings = {"weights": "big.safetensors", "predict": "-"}
    assert "NaN" in refused(**settings)["message"]
    assert "raise --memory" in refused("--memory", "1MiB", **settings)["message"]


def test_what_an_epoch_reports():
    found = run("--threads", 1, epochs=2, test=save_samples("test", X, Y), **TRAINING)
    kinds = ["start", "epoch", "epoch", "layer", "layer", "done"]
    assert [event["event"] for event in found] == kinds
    epoch = found[2]
    assert epoch["mcps"] == pytest.approx(45 * 20 / epoch["seconds"] / 1e6)
    # Three products for each layer, but no gradient of the inputs.
    assert epoch["gflops"] == pytest.approx(2 * (2 * 30 + 3 * 15) * 20 / epoch["seconds"] / 1e9)
    assert epoch["mcps_per_core"] == epoch["mcps"]
    assert [(layer["inputs"], layer["outputs"]) for layer in found[3:5]] == [(6, 5), (5, 3)]
    assert found[4]["gflops"] > 0
    assert not {"below", "above"} & set(found[4])  # the data fixes the number of outputs
    with Path("out/results.csv").open() as file:
        row = list(csv.DictReader(file))[1]
    for name in ("epoch", "loss", "accuracy", "test_loss", "test_accuracy", "seconds", "mcps"):
        assert float(row[name]) == epoch[name]
    assert listing("out") == [
        "model.safetensors",
        "offload-run.checkpoint",
        "offload-run.json",
        "results.csv",
    ]


def test_without_an_output_folder():
    done = offload(write_mlp(**TRAINING))
    assert "will not be saved" in done.stderr
    assert listing(".") == ["job.cfg"]
    assert refusal(write_mlp(predict="x.npy", **foreign_model()))["setting"] == "mlp.predict"


def test_the_csv_example_learns_and_says_so():
    lines = offload(ROOT / "examples" / "mlp_csv.cfg", "--out", "out").stdout.splitlines()
    heading = next(i for i, line in enumerate(lines) if line.startswith("epoch"))
    assert "test acc." in lines[heading]
    epoch, _, _, _, accuracy = lines[heading + 15].split()[:5]
    assert (epoch, float(accuracy.rstrip("%")) >= 85) == ("15", True)


def ask(process, array):
    process.stdin.write(record(array))
    process.stdin.flush()
    while (event := json.loads(process.stdout.readline()))["event"] != "predict":
        assert event["event"] == "start"
    return event


def live_job(**settings):
    return write_mlp(**{"predict": "-"} | foreign_model() | settings)


def test_each_record_is_answered_before_the_next():
    many = np.tile(X, (20, 1))
    records = [X[0], X[:1], np.asfortranarray(X, ">f8"), X[3].reshape(3, 2), many]
    with subprocess.Popen([OFFLOAD, "--json", live_job(input_scale=2)], **PIPES) as process:
        for array in records:
            answer = ask(process, array)
            wanted = networks.forward(PARAMETERS, 2 * array.reshape(-1, 6))
            shaped = wanted if array.shape[1:] == (6,) else wanted[0]
            assert np.array(answer["values"]) == pytest.approx(shaped, abs=1e-5)
            assert answer["labels"] == list(map(str, wanted.argmax(axis=1)))
        done = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, done["frames"]) == (0, len(records))
    assert 0 < done["p50_us"] <= done["p99_us"]


def test_raw_frames_are_answered_with_their_labels():
    job = live_job(predict={"file": "-", "dtype": ">f4", "shape": [6]})
    with stream_of(X.astype(">f4").tobytes()) as stdin:
        lines = offload(job, stdin=stdin).stdout.splitlines()
    assert lines[1 : 1 + len(X)] == list(map(str, networks.forward(PARAMETERS, X).argmax(axis=1)))


@pytest.mark.parametrize(
    ("last", "words"), [(X[0, :5], "shape (5,)"), (X[0] * np.nan, "NaN"), (X[0] + 1e5, "65504")]
)
def test_a_bad_record_comes_after_the_earlier_answers(last, words):
    job = live_job(precision="fp16")
    with stream_of(record(X[0]), record(last)) as stdin:
        _, answer, error = parse_events(offload("--json", job, status=2, stdin=stdin).stdout)
    assert answer["rows"] == 1
    assert error["message"].startswith("record 2 on stdin")
    assert words in error["message"]


def test_a_signal_ends_the_wait_for_a_record():
    with subprocess.Popen([OFFLOAD, "--json", live_job()], **PIPES) as process:
        ask(process, X[0])
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=60) == 128 + signal.SIGTERM


def test_a_stream_may_follow_training():
    with stream_of(record(X)) as stdin:
        found = events(write_mlp(predict="-", **TRAINING), "--out", "out", stdin=stdin)
    wanted = networks.forward(networks.load_model("out/model.safetensors"), X)
    assert np.array(found[-2]["values"]) == pytest.approx(wanted, abs=1e-5)


@unsanitized
def test_records_allocate_nothing(preload):
    def allocations(count):
        with stream_of((record(X[0]) + record(X[:3])) * count) as stdin:
            done = offload("--json", live_job(), stdin=stdin, env=preload("allocations"))
        return int(done.stderr.split()[-1])

    allocations(1)  # fills the kernel cache
    assert 0 < allocations(5) == allocations(1000)


def test_short_times_are_written_as_python_writes_them():
    times = [1e-9, 1.2e-8, 5e-7, 1.399e-6, 1.01e-5, 9e-5, 9.9999e-5]
    np.save("times.npy", times)
    assert str(times) in offload("eval", "--json", "x + 0", "x=times.npy").stdout

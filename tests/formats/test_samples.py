"""Opens and uses the stored samples, which docs/formats.md lists. Never make one again: where a
format changes, add a sample beside the old one."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import networks
from cli.command import ROOT, SAMPLES, events, offload
from networks import metadata

ON_CPU = ("--device", "cpu", "--threads", "1")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unpack(name):
    shutil.copytree(SAMPLES / name, ".", dirs_exist_ok=True)
    return SAMPLES / name


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def keeps_members(old, new):
    if isinstance(old, dict):
        return all(name in new and keeps_members(old[name], new[name]) for name in old)
    return isinstance(old, str) == isinstance(new, str)


def test_each_sample_is_in_the_manual():
    listed = set(re.findall(r"`(\w+_v\d+)`", (ROOT / "docs/formats.md").read_text()))
    assert listed == {path.name for path in SAMPLES.glob("*_v[0-9]*")}


def test_a_product_is_resumed():
    stored = unpack("gemm_v1")
    (ran,) = events("job.cfg", *ON_CPU, "--resume", kind="gemm")
    assert ran["resumed"]
    assert Path("out/product.npy").read_bytes() == (stored / "out/product.npy").read_bytes()
    records = [json.loads((at / "out/offload-run.json").read_text()) for at in (stored, Path())]
    assert keeps_members(*records)
    offload("job.cfg", *ON_CPU, "--runs", "1", "--out", "again")
    assert np.load("again/product.npy") == pytest.approx(np.load("out/product.npy"), abs=1e-6)


def test_a_sweep_is_resumed_and_extended():
    stored = unpack("sweep_v1")
    rows = events("job.cfg", *ON_CPU, "--resume", "--set=sweep.rounds.seed=[1, 2, 3]", kind="row")
    assert [row.get("resumed") for row in rows] == [True, True, None]
    for old, new in zip(table(stored / "out/sweep.csv"), table("out/sweep.csv")[:2], strict=True):
        assert old.items() <= new.items()


def test_a_shared_run_is_resumed_alone():
    stored = unpack("shared_v1")
    found = events("job.cfg", *ON_CPU, "--resume", "--set=rounds.matrices=4", kind="result")
    assert [result.get("resumed") for result in found] == [True, True, True, None]
    assert table("out/results.csv")[:3] == table(stored / "out/results.csv")


def test_carried_values_go_on_from_their_checkpoint():
    """The formula is exact, so every processor gives the same bits. One withdrawal for each matrix
    voids its rounds 4 to 6."""
    stored = unpack("carried_v1")
    found = events("job.cfg", *ON_CPU, "--resume", "--set=rounds.count=5", kind="result")
    assert [result.get("resumed") for result in found] == [True] * 6 + [None] * 4
    assert table("out/results.csv")[:6] == table(stored / "out/results.csv")
    for matrix in (1, 2):
        x = np.load(stored / f"out/x_3_{matrix}.npy")
        np.testing.assert_array_equal(np.load(f"out/x_5_{matrix}.npy"), -x, strict=True)
    assert found[-1]["values"] == {"t": 2.5, "n": 32}


@pytest.mark.parametrize("folder", ["released", "out"])
def test_training_is_resumed_with_its_moments(folder):
    """The checkpoint in `out` names its device, and the one in `released` does not."""
    stored = unpack("training_v1")
    longer = ("job.cfg", *ON_CPU, "--set=mlp.epochs=4")
    found = events(*longer, "--out", folder, "--resume", kind="epoch")
    wanted = events(*longer, "--out", "unbroken", kind="epoch")
    assert [epoch.get("resumed") for epoch in found] == [True, True, None, None]
    assert [e["loss"] for e in found] == pytest.approx([e["loss"] for e in wanted], rel=1e-5)
    assert table(f"{folder}/results.csv")[:2] == table(stored / folder / "results.csv")


def test_a_model_of_format_2_predicts_and_its_run_is_resumed():
    model = unpack("activations_v2") / "out/model.safetensors"
    x = np.linspace(-3, 3, 12, dtype="f4").reshape(6, 2)
    np.save("x.npy", x)
    job = networks.write_mlp("predict.cfg", weights=str(model), predict="x.npy")
    offload(job, *ON_CPU, "--out", "new")
    functions = ["leaky_relu(0.2)", "tanh", "gelu", "sigmoid"]
    wanted = networks.forward(networks.load_model(model), x, functions)
    assert np.load("new/predictions.npy") == pytest.approx(wanted, abs=1e-6)
    found = events("job.cfg", *ON_CPU, "--set=mlp.epochs=3", "--resume", kind="epoch")
    assert [epoch.get("resumed") for epoch in found] == [True, True, None]


def test_tuning_is_used(tmp_path, monkeypatch):
    """A record counts only for the processor that it names, so the names become this one's."""
    stored = unpack("tuning_v1")
    monkeypatch.setenv("OFFLOAD_CACHE_DIR", str(tmp_path / "cache"))
    Path("cache").mkdir(mode=0o700)
    name = events("job.cfg", *ON_CPU, "--runs", "1", kind="start")[0]["device"]["name"]
    for kind in ("rates", "blocks"):
        text = re.sub(r"processor .*\nid", "id", (stored / kind).read_text())
        Path(f"cache/{kind}-v1").mkdir(mode=0o700, exist_ok=True)
        Path(f"cache/{kind}-v1/record").write_text(re.sub("(?m)^name .*", f"name {name}", text))
    assert events("plan", "job.cfg", *ON_CPU, kind="plan")[0]["basis"] == "tuning"
    assert events("job.cfg", *ON_CPU, "--runs", "1", kind="gemm")[0]["block"] == "4x4"


def test_events_keep_their_fields():
    stored = unpack("records_v1")
    found = {event["event"]: event for event in events("job.cfg", *ON_CPU, "--runs", "1")}
    for old in map(json.loads, (stored / "events.jsonl").read_text().splitlines()):
        assert keeps_members(old, found[old["event"]])


def test_a_report_a_trace_and_a_comparison_are_known_and_replaced():
    stored = unpack("records_v1")
    files = ("--report", "report.html", "--trace", "trace.json", "--out", ".")
    offload("compare", "job.cfg", *ON_CPU, "--runs", "3", *files)
    for name in ("report.html", "trace.json"):
        assert Path(name).read_bytes() != (stored / name).read_bytes()
    (old,), (new,) = table(stored / "compare.csv"), table("compare.csv")
    assert (old["runs"], new["runs"]) == ("2", "3")
    assert list(new)[: len(old)] == list(old)
    assert keeps_members(*(json.loads((at / "trace.json").read_text()) for at in (stored, Path())))


def test_a_model_of_a_table_as_it_came():
    """Its categories, fills and class numbers give the predictions that were stored with it."""
    stored = unpack("tables_v2")
    offload("predict.cfg", *ON_CPU, "--out", "out")
    found, wanted = table("out/predictions.csv"), table(stored / "predictions.csv")
    assert [row["label"] for row in found] == [row["label"] for row in wanted]
    assert np.load("out/predictions.npy") == pytest.approx(np.load("predictions.npy"), abs=1e-5)


def test_a_regression_with_scaled_targets_is_resumed():
    stored = unpack("regression_v2")
    offload("job.cfg", *ON_CPU, "--resume", "--set=mlp.epochs=4")
    assert table("out/results.csv")[:2] == table(stored / "out/results.csv")
    found, wanted = table("out/results.csv")[-1], table("unbroken.csv")[-1]
    assert float(found["test_rmse"]) == pytest.approx(float(wanted["test_rmse"]), rel=1e-5)
    offload(
        "job.cfg", *ON_CPU, "--out", "more", f"--set=mlp.weights={stored}/out/model.safetensors"
    )
    assert "target_mean" in metadata("more/model.safetensors")

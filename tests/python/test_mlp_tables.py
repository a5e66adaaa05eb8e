"""Labels of the user's own, text, missing values and scaled targets, against jobs and arrays."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

import offload

from .test_mlp import Frame, Row

pytestmark = pytest.mark.filterwarnings("ignore::offload.Notice")

X = np.random.default_rng(3).standard_normal((60, 2), np.float32)
PLACES = np.arange(60) % 3
NAMES = np.array(["ant", "bee", "cow"])[PLACES]
COLOURS = np.array(["red", "sea, green"])[np.arange(60) // 30]
ENCODED = np.c_[X[:, 0], COLOURS == "red", COLOURS != "red"]
FRAME = Frame(id=np.array([f"s{i}" for i in range(60)]), a=X[:, 0].astype(object), colour=COLOURS)


def trained(layers, x, y, **settings):
    network = offload.MLP(layers, device="cpu", **settings)
    network.train(x, y)
    return network


@pytest.mark.parametrize("classes", [(1, 2, 3), (-1, 4, 9), ("ant", "bee", "cow")], ids=str)
@pytest.mark.parametrize("layers", [[2, 3], ["auto", "auto"]], ids=str)
def test_classes_are_the_users_own(classes, layers, tmp_path):
    labels, plain = np.array(classes)[PLACES], trained([2, 3], X, PLACES)
    trained(layers, X, labels).save(tmp_path / "m.safetensors")
    network = offload.MLP(weights=tmp_path / "m.safetensors", device="cpu")
    assert (network.classes, plain.classes) == (classes, (0, 1, 2))
    assert network.test(X, labels) == plain.test(X, PLACES)
    assert_array_equal(network.classify(X), np.array(classes)[plain.predict(X).argmax(axis=1)])
    assert network.classify(X[0]) == network.classify(X)[0]
    with pytest.raises(ValueError, match="classes"):
        network.train(X, np.where(PLACES, labels, labels[0] * 7))


def test_a_failed_training_leaves_a_network_new():
    network = offload.MLP([3, 4, 2])
    with pytest.raises(ValueError, match=r"must be \[3, 4, 3\]"):
        network.train(FRAME, NAMES)
    with pytest.raises(ValueError, match=r"layers = \[3, 4, 3\]"):
        network.train(ENCODED, PLACES + 1)
    network.train(ENCODED, PLACES > 0)
    assert network.classes == (0, 1)
    with pytest.raises(ValueError, match="train the network first"):
        offload.MLP(["auto", 2]).predict(X)


@pytest.mark.parametrize("first", [3, 2, "auto"])
def test_a_frame_with_text(first):
    with pytest.warns(offload.Notice, match='left out "id"'):
        network = trained([first, 3], FRAME, PLACES)
    wanted = trained([3, 3], ENCODED, PLACES).predict(ENCODED)
    assert_array_equal(network.predict(ENCODED), wanted)
    assert_array_equal(network.predict(Frame(colour=COLOURS, a=X[:, 0].astype(object))), wanted)
    with pytest.warns(offload.Notice, match='"pink"'):
        found = network.predict(Row(colour=np.str_("pink"), a=np.float64(2)))
    assert_array_equal(found, network.predict(np.array([2, 0, 0])))


def test_a_table_gives_what_a_job_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = [f'{a if i != 5 else "?"},"{COLOURS[i]}"' for i, a in enumerate(X[:, 0])]
    Path("x.csv").write_text("a,colour\n" + "\n".join(cells))
    np.save("y.npy", PLACES + 1)
    Path("job.cfg").write_text("""mlp = { layers = [3, 3]; standardize = true; missing = "mean";
        train = { x = "x.csv"; y = "y.npy"; }; predict = "x.csv"; };""")
    offload.run("job.cfg", out="out", device="cpu")
    with pytest.raises(ValueError, match=r'line 7, column "a": "\?" is missing'):
        trained([3, 3], "x.csv", "y.npy")
    own = trained([2, 3], {"file": "x.csv", "missing": "mean"}, "y.npy", standardize=True)
    for network in own, offload.MLP(weights="out/model.safetensors", device="cpu"):
        assert_array_equal(network.predict("x.csv"), np.load("out/predictions.npy"))


def test_codes_as_categories_and_none_as_missing(tmp_path):
    np.savetxt(tmp_path / "x.csv", np.c_[PLACES, X[:, 0]], header="code,a", delimiter=",", fmt="%g")
    coded = trained(["auto", 3], {"file": tmp_path / "x.csv", "categories": ["code"]}, PLACES)
    assert coded.layers == (4, 3)
    network = trained([2, 3], Frame(a=X[:, 0], b=X[:, 1]), PLACES, missing="mean")
    found = network.predict(Frame(b=np.array([None, 1.0]), a=np.array([2.0, 3.0])))
    assert_array_equal(found, network.predict(np.array([[2, np.nan], [3, 1]])))


def test_rows_with_missing_values_are_dropped_but_never_from_predictions():
    x, y = X.copy(), PLACES.astype(float)
    x[0, 1] = y[1] = np.nan
    with pytest.raises(ValueError, match='missing = "drop"'):
        trained([2, 3], x, PLACES)
    with pytest.warns(offload.Notice, match="dropped 1 of 59 rows"):
        network = trained([2, 3], x, y, missing="drop")
    wanted = trained([2, 3], X[2:], PLACES[2:])
    assert_array_equal(network.predict(x), np.r_[[[np.nan] * 3], wanted.predict(X)[1:]])
    assert network.classify(x).tolist() == [None, *wanted.classify(X)[1:]]
    with pytest.warns(offload.Notice, match="dropped 1 of 59 rows"):
        assert network.test(x, y) == wanted.test(X[2:], PLACES[2:])


@pytest.mark.parametrize("device", ["cpu", "gpu:emu", "fpga:emu"])
def test_a_regression_is_in_the_targets_units_for_kept_arrays_too(device):
    targets = X * [500, 0.1] + [10_000, 3]
    network = offload.MLP([2, 2], device=device, loss="mse", standardize=True, missing="mean")
    network.train(X, targets)
    wanted = network.predict(X)
    assert_allclose(wanted.mean(axis=0), targets.mean(axis=0), rtol=0.05)
    scores = network.test(X, targets)
    assert scores["r2"] == pytest.approx(r2_score(targets, wanted), abs=1e-4)
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((wanted - targets) ** 2)), 1e-4)
    kept, out = offload.keep(X, device=device), offload.keep(np.zeros_like(X), device=device)
    assert_array_equal(network.predict(kept), wanted)
    for x in X, kept:
        assert_array_equal(np.asarray(network.predict(x, out=out)), wanted)
    gaps = offload.keep(np.where(X > 1, np.nan, X), device=device)
    filled = network.predict(np.where(X > 1, X.mean(axis=0), X))
    assert_allclose(np.asarray(network.predict(gaps, out=out)), filled, rtol=1e-5)


def test_text_labels_from_a_column_of_a_file(tmp_path):
    path, names = tmp_path / "t.csv", np.r_[NAMES[:-1], [""]]
    rows = (f"{a:.9g},{b:.9g},{name}\n" for (a, b), name in zip(X, names, strict=True))
    path.write_text("a,b,kind\n" + "".join(rows))
    inputs = {"file": path, "columns": ["a", "b"]}
    network = trained(["auto", "auto"], inputs, f"{path}:kind", missing="drop")
    assert network.classes == ("ant", "bee", "cow")
    assert_array_equal(network.predict(X), trained([2, 3], X[:-1], PLACES[:-1]).predict(X))
    scores = network.test(path, {"file": path, "columns": [-1]})
    assert scores == network.test(X[:-1], NAMES[:-1]) == network.test(X, names)
    with pytest.raises(ValueError, match="has the labels too"):
        trained(["auto", "auto"], path, f"{path}:kind", missing="drop")

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file, save_file

import offload

X = np.asfortranarray(np.random.default_rng(3).standard_normal((512, 4)))
LABELS = (X[:, 0] + X[:, 1] > 0).astype(np.uint8)


def test_a_classifier_learns_and_predicts_as_its_saved_weights_do(tmp_path):
    network = offload.MLP([4, 16, 2], optimizer={"rate": 0.02}, batch=32)
    epochs = network.train(X, LABELS, epochs=5, test=(X, LABELS))
    assert [event["epoch"] for event in epochs] == [1, 2, 3, 4, 5]
    network.save(tmp_path / "model.safetensors")
    saved = load_file(tmp_path / "model.safetensors")
    hidden = np.maximum(X @ saved["0.weight"].T + saved["0.bias"], 0)
    scores = hidden @ saved["2.weight"].T + saved["2.bias"]
    accuracy = np.mean(scores.argmax(1) == LABELS)
    assert network.test(X, LABELS)["accuracy"] == epochs[-1]["test_accuracy"] == accuracy > 0.95
    assert_allclose(network.predict(X), scores, atol=1e-4)
    assert_allclose(network.predict(X[7]), scores[7], atol=1e-4)
    loaded = offload.MLP(weights=tmp_path / "model.safetensors")
    assert loaded.layers == (4, 16, 2)
    assert_array_equal(loaded.predict(X), network.predict(X))


def test_one_output_takes_a_vector_of_targets():
    network = offload.MLP([4, 1], loss="mse")
    error = np.mean((network.predict(X)[:, 0] - LABELS) ** 2)
    assert network.test(X, LABELS)["loss"] == pytest.approx(error, rel=1e-5)


def test_labels_may_be_files_whole_floats_or_a_column(tmp_path):
    np.save(tmp_path / "y.npy", LABELS)
    np.savetxt(tmp_path / "y.csv", LABELS, "%d")
    network = offload.MLP([4, 16, 2])
    for y in (tmp_path / "y.npy", tmp_path / "y.csv", np.float16(LABELS), LABELS[:, None]):
        assert network.test(X, y) == network.test(X, LABELS)
    for wrong in (0.5, np.nan, np.inf, 1e30):
        with pytest.raises(ValueError, match="512 integer labels"):
            network.test(X, np.append(LABELS[1:], wrong))


def test_what_is_refused():
    with pytest.raises(ValueError, match="bacth"):
        offload.MLP([4, 16, 2], bacth=32)
    network = offload.MLP([4, 16, 2])
    with pytest.raises(ValueError, match=r"\(rows, 4\)"):
        network.predict(X.T)
    with pytest.raises(ValueError, match="512 integer labels"):
        network.train(X, LABELS[1:])
    with pytest.raises(ValueError, match="label"):
        network.train(X, np.arange(len(X)) % 3)


def test_the_order_of_layers_may_be_named(tmp_path):
    weights = {"fc_in.weight": -1, "fc_hidden.weight": 2, "fc_out.weight": 1}
    path = tmp_path / "m.safetensors"
    save_file({name: np.float32([[value]]) for name, value in weights.items()}, path)
    with pytest.raises(ValueError, match="order = "):
        offload.MLP(weights=path, activation="relu")
    network = offload.MLP(weights=path, activation="relu", order=["fc_in", "fc_hidden", "fc_out"])
    assert network.predict([-3]) == [6]


@pytest.mark.parametrize(("start", "dtype"), [(1.7e9, "f8"), (17 * 10**17, "i8"), (2**31, ">u4")])
def test_timestamps_are_standardized_before_they_are_rounded(tmp_path, start, dtype):
    steps = np.arange(60)[:, None]
    x, late = (start + steps).astype(dtype), steps[:, 0] >= 30
    network = offload.MLP([1, 2], standardize=True, batch=10, optimizer={"rate": 0.05})
    assert network.train(x, late, epochs=30, test=(x, late))[-1]["test_accuracy"] == 1
    assert network.test(x, late)["accuracy"] == 1
    network.save(tmp_path / "m.safetensors")
    saved = load_file(tmp_path / "m.safetensors")
    wanted = (steps - 29.5) / steps.std() @ saved["0.weight"].T + saved["0.bias"]
    assert_allclose(offload.MLP(weights=tmp_path / "m.safetensors").predict(x), wanted, atol=1e-5)


class Frame:
    """What the module uses of a pandas or Polars data frame."""

    def __init__(self, **columns):
        self.columns = columns

    def __getitem__(self, names):
        return Frame(**{name: self.columns[name] for name in names})

    def __array__(self, dtype=None, copy=None):
        columns = list(self.columns.values())
        has_bools = {column.dtype == bool for column in columns}
        stacked = np.column_stack(columns)
        return stacked.astype(object) if len(has_bools) > 1 else stacked


class Row(Frame):
    """A pandas Series."""

    ndim = 1

    def keys(self):
        return self.columns

    def __getitem__(self, names):
        return Row(**super().__getitem__(names).columns)

    def __array__(self, dtype=None, copy=None):
        return np.array(list(self.columns.values()))


def test_a_frame_may_mix_bools_and_floats():
    mixed = offload.MLP([2, 2]).train(Frame(a=X[:, 0], b=X[:, 1] > 0), LABELS)
    plain = offload.MLP([2, 2]).train(np.c_[X[:, 0], X[:, 1] > 0], LABELS)
    assert mixed[0]["loss"] == plain[0]["loss"]


def test_a_frame_does_not_flatten_timestamps():
    steps, network = np.arange(len(X)), offload.MLP([2, 2], standardize=True)
    with pytest.raises(ValueError, match='"t" of x would lose its last digits'):
        network.train(Frame(a=X[:, 0], t=17 * 10**17 + steps), LABELS)
    assert network.train(Frame(a=X[:, 0], t=17 * 10**17 + steps * 1_000_001), LABELS)


def test_a_tables_skipped_lines_are_announced(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\nm,s\n1,2\n")
    with pytest.warns(offload.Notice, match="skipped line 2 as units"):
        assert offload.evaluate("sum(x)", x=tmp_path / "t.csv") == 3


def test_named_columns_are_found_by_name(tmp_path):
    def table(name, columns, header):
        np.savetxt(tmp_path / name, columns, delimiter=",", header=header, comments="")
        return tmp_path / name

    table("t.csv", np.c_[X, LABELS], "a,b,c,d,y")
    (tmp_path / "job.cfg").write_text('mlp = { layers = [4, 2]; train = "t.csv"; };')
    offload.run(tmp_path / "job.cfg", out=tmp_path / "out")
    loaded, trained = offload.MLP(weights=tmp_path / "out/model.safetensors"), offload.MLP([4, 2])
    trained.train(Frame(**dict(zip("abcd", X.T, strict=True))), LABELS)
    backwards = Frame(**dict(zip("dcba", X.T[::-1], strict=True)))
    trained.save(tmp_path / "saved.safetensors")
    worded = tmp_path / "worded.csv"
    worded.write_text("id,d,c,b,a\n" + "".join(f"s,{d},{c},{b},{a}\n" for a, b, c, d in X))
    for network in (loaded, trained, offload.MLP(weights=tmp_path / "saved.safetensors")):
        row = Row(**dict(zip("dcba", X[0, ::-1], strict=True)))
        assert_array_equal(network.predict(row), network.predict(X[0]))
        shuffled = table("new.csv", np.c_[LABELS, X[:, ::-1]], "y,d,c,b,a")
        for x in (backwards, shuffled, worded, table("bare.csv", X, "")):
            assert_array_equal(network.predict(x), network.predict(X))
            assert network.test(x, LABELS) == network.test(X, LABELS)
        with pytest.raises(ValueError, match='0 columns named "d"'):
            network.predict(table("other.csv", X, "a,b,c,e"))

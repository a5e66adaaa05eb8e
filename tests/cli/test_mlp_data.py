"""Every way to give a network its data. A test loss shows that each value arrived in its place."""

import csv
import gzip
import json
import struct
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import networks
from networks import load_model, metadata, save_samples

from .command import evaluate
from .mlp import (
    CLASSES,
    LAYERS,
    MODEL,
    PARAMETERS,
    X,
    Y,
    foreign_model,
    named_columns,
    predictions,
    refused,
    run,
    write_table,
)

PIXELS = np.uint8(abs(X) * 60)


def assert_scores(test, x=X, *options, **settings):
    (found,) = run(*options, kind="test", test=test, **foreign_model(), **settings)
    assert found["rows"] == len(x)
    assert found["test_loss"] == pytest.approx(networks.loss_of(PARAMETERS, x, Y), rel=1e-5)
    assert found["test_accuracy"] == networks.accuracy_of(PARAMETERS, x, Y)


def idx_bytes(array):
    code = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}[array.dtype.str[1:]]
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", ">f4", "f8", ">i2"])
def test_every_real_type(dtype):
    x = (PIXELS // 50).astype(dtype)
    assert_scores(save_samples("test", x, Y.astype(dtype.replace("?", "u1"))), x)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f4", ">f8"])
def test_layouts_give_the_same_model_in_memory_and_from_the_disk(order, dtype):
    x, y = networks.random_samples(3000, [60, 2])
    settings = {"layers": [60, 2], "holdout": 0.5}
    run(train=save_samples("plain", x, y), **settings)
    wanted = MODEL.read_bytes()
    images = np.asarray(x.reshape(-1, 3, 4, 5), dtype, order)
    for memory in ("1GiB", "1MiB"):
        run("--memory", memory, train=save_samples("images", images, y), **settings)
        assert MODEL.read_bytes() == wanted


@pytest.mark.parametrize("scaling", [{"standardize": True}, {"input_scale": 0.5}])
def test_rows_that_are_wider_than_a_block_of_conversion(scaling):
    x, y = networks.random_samples(9, [9001, 2])
    models = set()
    for dtype, order in ("<f4", "C"), (">f8", "C"), ("<f8", "F"):
        samples = save_samples("wide", np.asarray(x, dtype, order), y)
        run(train=samples, layers=[9001, 2], **scaling)
        models.add(MODEL.read_bytes())
    assert len(models) == 1


@pytest.mark.parametrize("y", [Y[:, None], np.eye(3)[Y], np.eye(3, dtype=bool)[Y]])
def test_labels_as_a_column_or_one_hot(y):
    assert_scores(save_samples("test", X, y))


def test_archives_and_raw_files():
    np.savez_compressed("data.npz", inputs=X, labels=Y)
    assert_scores({"x": "data.npz:inputs", "y": {"file": "data.npz", "key": "labels"}})
    X.tofile("x.bin")
    raw = {"file": "x.bin", "dtype": "float32", "shape": [-1, 6]}
    assert_scores({"x": raw, "y": "data.npz:labels"})


def test_gzipped_idx_with_an_input_scale():
    Path("images.gz").write_bytes(gzip.compress(idx_bytes(PIXELS.reshape(-1, 2, 3))))
    Path("labels").write_bytes(idx_bytes(np.uint8(Y)))
    assert_scores({"x": "images.gz", "y": "labels"}, PIXELS / 255, input_scale=1 / 255)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "i4", "f4", "f8"])
def test_formulas_read_idx(dtype):
    array = (PIXELS // 2 - np.array(50)).astype(dtype)
    Path("a").write_bytes(idx_bytes(array))
    assert evaluate("x + 0", "x=a") == array.tolist()


@pytest.mark.parametrize("length", [7, 40])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_truncated_idx(length, pack):
    Path("a").write_bytes(pack(idx_bytes(PIXELS)[:length]))
    assert "truncated" in refused(predict="a", **foreign_model())["message"]


@pytest.mark.parametrize("labels", [Y, CLASSES[Y]], ids=["numbers", "text"])
@pytest.mark.parametrize("label", ["kind", "KIND", 0, -7])
def test_the_label_column(labels, label):
    write_table("test.csv", {"kind": labels} | named_columns())
    assert_scores({"file": "test.csv", "label": label})


def test_everyday_tables():
    commas = {name: [str(v).replace(".", ",") for v in c] for name, c in named_columns().items()}
    write_table("excel.csv", commas | {"kind": CLASSES[Y]}, ";")
    assert_scores("excel.csv")
    write_table("pandas.csv", {"": range(len(X))} | named_columns() | {"kind": CLASSES[Y]})
    assert_scores({"file": "pandas.csv"})
    write_table("ids.tsv", {"id": [f"s{y}" for y in Y], "kind": Y} | named_columns(), "\t")
    assert_scores({"file": "ids.tsv", "label": "kind", "columns": list(named_columns())})
    np.savetxt("bare.csv", np.c_[X, Y], delimiter=",")
    assert_scores("bare.csv")
    write_table("x.csv", named_columns())
    assert_scores({"x": "x.csv", "y": write_table("y.csv", {"kind": CLASSES[Y]})})


def test_an_empty_row_matters_only_where_rows_are_paired():
    def with_gap(path):
        lines = Path(path).read_text().splitlines()
        Path(path).write_text("\n".join([*lines[:3], ",,,,,", *lines[3:]]))
        return path

    assert_scores(with_gap(write_table("t.csv", named_columns() | {"kind": Y})))
    x, y = with_gap(write_table("x.csv", named_columns())), "t.csv:kind"
    assert "empty_rows" in refused(test={"x": x, "y": y}, **foreign_model())["message"]
    assert "empty_rows" in refused(predict=x, **foreign_model())["message"]
    skips = [f"--set=mlp.test.{part}.empty_rows=skip" for part in "xy"]
    assert_scores({"x": x, "y": y}, X, *skips)


@pytest.mark.parametrize(
    ("classes", "encoding", "remedy"),
    [
        (["#00ff00", "red"], "utf-8", {"comments": False}),
        (["blé", "maïs"], "cp1252", {"encoding": "windows-1252"}),
        (["False", "True"], "utf-8", {}),
    ],
)
def test_classes_keep_their_names(classes, encoding, remedy):
    rows = "".join(f"{classes[i % 2]},{i}\n" for i in range(4))
    Path("t.csv").write_text("kind,v\n" + rows, encoding)
    train = {"file": "t.csv", "label": "kind"}
    for setting in remedy:
        assert f"{setting} = " in refused(layers=[1, 2], train=train)["message"]
    run(layers=[1, 2], train=train | remedy)
    assert json.loads(metadata(MODEL)["classes"]) == classes


def test_names_that_are_not_utf8_need_no_encoding():
    columns = {"Länge": X[:, 0], "Lünge": X[:, 1], "Größe": Y}
    for path, names in ("t.csv", list(columns)), ("back.csv", list(columns)[::-1]):
        table = Path(write_table(path, {name: columns[name] for name in names}))
        table.write_text(table.read_text(), "cp1252")
    (epoch,) = run(
        kind="epoch", layers=[2, 3], train="t.csv", test="back.csv", optimizer={"rate": 0}
    )
    assert epoch["test_loss"] == pytest.approx(epoch["loss"])
    assert json.loads(metadata(MODEL)["columns"]) == [r"L\xe4nge", r"L\xfcnge"]


def test_a_table_without_names_has_its_label_where_the_training_table_does():
    np.savetxt("bare.csv", np.c_[Y, X], delimiter=",")
    train = {"file": "bare.csv", "label": 0}
    (epoch,) = run(kind="epoch", layers=LAYERS, train=train, test="bare.csv", optimizer={"rate": 0})
    assert epoch["test_loss"] == pytest.approx(epoch["loss"])


def test_several_targets_in_a_table():
    targets = X[:, :3] ** 2
    write_table("t.csv", dict(zip("pqr", targets.T, strict=True)) | named_columns())
    test = {"file": "t.csv", "label": list("pqr")}
    (found,) = run(kind="test", test=test, loss="mse", **foreign_model())
    assert found["test_loss"] == pytest.approx(networks.loss_of(PARAMETERS, X, targets), rel=1e-5)
    assert "test_accuracy" not in found


def test_classes_under_mse_are_one_hot():
    (found,) = run(kind="test", test=save_samples("t", X, Y), loss="mse", **foreign_model())
    wanted = networks.loss_of(PARAMETERS, X, np.eye(3)[Y])
    assert found["test_loss"] == pytest.approx(wanted, rel=1e-5)
    assert found["test_accuracy"] == networks.accuracy_of(PARAMETERS, X, Y)


def test_a_model_remembers_its_columns_classes_and_scaling():
    x = X * np.float32([1, 10, 100, 0, 1, 1]) + 50
    write_table("train.csv", named_columns(x) | {"kind": CLASSES[Y]})
    run(layers=LAYERS, train="train.csv", standardize=True, activation="tanh")
    path = str(MODEL.rename("model.safetensors"))
    described = {key: json.loads(text) for key, text in metadata(path).items() if text[0] == "["}
    deviations = np.where(x.std(axis=0) > 0, x.std(axis=0, dtype=float), 1)
    assert described["classes"] == sorted(CLASSES)
    assert described["columns"] == list(named_columns())
    assert described["input_mean"] == pytest.approx(x.mean(axis=0, dtype=float))
    assert described["input_std"] == pytest.approx(deviations)

    rows = Y > 0  # so that the first class is absent
    backwards = dict(reversed(named_columns(x[rows]).items()))
    write_table("new.csv", {"kind": CLASSES[Y[rows]], "note": ["a"] * sum(rows)} | backwards)
    found = run(weights=path, test="new.csv", predict="new.csv")
    scaled = (x[rows] - x.mean(axis=0, dtype=float)) / deviations
    outputs = networks.forward(load_model(path), scaled, "tanh")
    assert np.load("out/predictions.npy") == pytest.approx(outputs, abs=1e-5)
    loss, _ = networks.loss_and_slope(outputs, Y[rows])
    assert found[1]["test_loss"] == pytest.approx(loss, 1e-5)
    with Path("out/predictions.csv").open() as file:
        table = list(csv.DictReader(file))
    assert [row["label"] for row in table] == list(CLASSES[outputs.argmax(axis=1)])
    chances = np.exp(outputs).max(axis=1) / np.exp(outputs).sum(axis=1)
    assert [float(row["probability"]) for row in table] == pytest.approx(chances, abs=1e-5)

    del backwards["c2"]
    error = refused(weights=path, predict=write_table("short.csv", backwards))
    assert 'no column "c2"' in error["message"]
    write_table("odd.csv", named_columns(x[:2]) | {"kind": ["ant", "wasp"]})
    assert 'line 3, column "kind": "wasp"' in refused(weights=path, test="odd.csv")["message"]


@pytest.mark.parametrize("forms", [["NFC"], ["NFD"], ["NFD", "NFC"]], ids="+".join)
def test_a_class_is_the_same_in_any_normal_form(forms):
    def table(path, forms):
        names = np.array(["été", "fall", "겨울"])[Y]
        kinds = [unicodedata.normalize(forms[i % len(forms)], n) for i, n in enumerate(names)]
        return write_table(path, named_columns() | {"kind": kinds})

    train, test = table("train.csv", forms), table("test.csv", ["NFC", "NFD"])
    (epoch,) = run(kind="epoch", layers=LAYERS, train=train, test=test, epochs=1)
    classes = [unicodedata.normalize("NFC", n) for n in json.loads(metadata(MODEL)["classes"])]
    labels = np.array([classes.index(name) for name in ["été", "fall", "겨울"]])[Y]
    wanted = pytest.approx(networks.loss_of(load_model(MODEL), X, labels), rel=1e-5)
    assert epoch["test_loss"] == wanted
    (found,) = run(kind="test", weights=str(MODEL.rename("m.safetensors")), test=test)
    assert found["test_loss"] == wanted


def test_targets_in_a_table_of_their_own_are_found_by_name():
    np.save("x.npy", X)
    targets = dict(zip("pqr", X.T[:3] ** 2, strict=True))
    train = {"x": "x.npy", "y": write_table("train.csv", targets)}
    test = {"x": "x.npy", "y": write_table("test.csv", dict(reversed(targets.items())))}
    settings = {"layers": LAYERS, "loss": "mse", "train": train, "test": test}
    (epoch,) = run(kind="epoch", **settings)
    wanted = networks.loss_of(load_model(MODEL), X, X[:, :3] ** 2)
    assert epoch["test_loss"] == pytest.approx(wanted, rel=1e-5)
    write_table("test.csv", dict(zip("pqs", targets.values(), strict=True)))
    assert 'no column "r"' in refused(**settings)["message"]


def test_one_column_does_not_stand_for_two_that_differ_in_case():
    train = write_table("train.csv", {"t": X[:, 0], "T": X[:, 1], "kind": Y})
    new = write_table("new.csv", {"t": X[:, 0], "other": X[:, 1]})
    assert "differ in case" in refused(layers=[2, 3], train=train, predict=new)["message"]


def test_a_holdout_is_a_seeded_share_that_is_not_trained_on():
    """With outputs of 0, a loss is a mean of the targets' squares, which are powers of 4."""
    networks.save_model("zero.safetensors", [np.zeros((1, 1)), np.zeros(1)])
    train = save_samples("train", np.arange(8), 2.0 ** np.arange(8))
    settings = {"weights": "zero.safetensors", "optimizer": {"rate": 0}}
    shares = set()
    for seed in range(3):
        (epoch,) = run(kind="epoch", train=train, holdout=0.25, seed=seed, **settings)
        trained, held = round(epoch["loss"] * 6), round(epoch["test_loss"] * 2)
        assert (trained + held, trained & held, held.bit_count()) == (0x5555, 0, 2)
        rows = [row for row in range(8) if trained >> 2 * row & 1]
        run(train=train, holdout=0.25, seed=seed, standardize=True, **settings)
        assert json.loads(metadata(MODEL)["input_mean"]) == pytest.approx([np.mean(rows)])
        targets = 2.0 ** np.array(rows)
        assert json.loads(metadata(MODEL)["target_mean"]) == pytest.approx([targets.mean()])
        shares.add(held)
    assert len(shares) > 1


def test_random_inputs_are_standard_normal_under_any_budget():
    settings = {"layers": [33, 2], "train": {"random": 10000}, "standardize": True}
    run(**settings)
    model, described = MODEL.read_bytes(), metadata(MODEL)
    assert json.loads(described["input_mean"]) == pytest.approx([0] * 33, abs=0.04)
    assert json.loads(described["input_std"]) == pytest.approx([1] * 33, abs=0.03)
    run("--memory", "1MiB", "--threads", 3, **settings)
    assert MODEL.read_bytes() == model


@pytest.mark.parametrize("x", [X[0], X[:1], X[:0], X[0].reshape(2, 3), np.tile(X, (40, 1))])
def test_predictions_of_one_row_none_and_many(x):
    np.save("x.npy", x)
    wanted = networks.forward(PARAMETERS, np.r_[X[:1], x.reshape(-1, 6)])[1:]
    found = predictions(predict="x.npy", **foreign_model())
    assert found.shape == (wanted.shape if x.shape[1:] == (6,) else (3,))
    assert found.reshape(-1, 3) == pytest.approx(wanted, abs=1e-5)
    assert len(Path("out/predictions.csv").read_text().splitlines()) == len(wanted) + 1


def spoilt(array, index, value):
    copy = np.array(array, object if isinstance(value, str) else float)
    copy[index] = value
    return copy


@pytest.mark.parametrize(
    ("x", "y", "setting", "words"),
    [
        (X, Y[:-1], "y", "has 29 rows, but train_x.npy has 30"),
        (X[:, :5], Y, "x", "has 5 inputs in each row"),
        (X[:0], Y[:0], "x", "no rows"),
        (X + 0j, Y, "x", "complex"),
        (spoilt(X, (17, 4), np.nan), Y, "x", "row 17, column 4 (both from 0): the value is NaN"),
        (spoilt(X, (2, 0), 1e300), Y, "x", "row 2, column 0 (both from 0): the value is infinite"),
        (X, spoilt(Y, 21, 3), "y", "row 21 (from 0): the label 3 is out of range"),
        (X, spoilt(Y, 0, -1), "y", "the label -1 is out of range"),
        (X, spoilt(Y, 5, 0.5), "y", "row 5 (from 0): the label 0.5 is not the number of a class"),
        (X, np.eye(4)[Y], "y", "4 targets in each row"),
        (X, spoilt(np.eye(3)[Y], 9, 1), "y", "row 9 (from 0): the targets are not one-hot"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arrays_are_refused_before_any_training(x, y, setting, words):
    error = refused(layers=LAYERS, train=save_samples("train", x, y))
    assert words in error["message"]
    assert (error["file"], error["setting"]) == ("job.cfg", f"mlp.train.{setting}")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"c1": spoilt(X[:, 1], 6, "")}, 'line 8, column "c1": "" is missing'),
        ({"c1": spoilt(X[:, 1], 6, "nan")}, 'line 8, column "c1": "nan" is missing'),
        ({"c1": spoilt(X[:, 1], 6, "inf")}, 'line 8, column "c1": "inf" is not a finite'),
        ({"c1": spoilt(X[:, 1], 6, "?")}, 'line 8, column "c1": "?" is missing'),
        ({"c1": spoilt(X[:, 1], 6, "1.o")}, 'line 8, column "c1": "1.o" is not a number'),
        ({"kind": spoilt(Y, 3, "7")}, 'line 5, column "kind": "7" is out of range'),
        ({"kind": spoilt(CLASSES[Y], 3, "NA")}, 'line 5, column "kind": "NA" is missing'),
        (
            {"kind": spoilt(CLASSES[Y], 29, "Ant")},
            'line 31, column "kind": "Ant" is one class more',
        ),
        ({"kind": CLASSES[Y % 2]}, "has 2 classes"),
        ({"extra": Y}, "has 7 inputs in each row"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tables_are_refused_before_any_training(changes, words):
    write_table("t.csv", named_columns() | {"kind": Y} | changes)
    assert words in refused(layers=LAYERS, train={"file": "t.csv", "label": "kind"})["message"]


def test_bad_data_to_predict_is_found_before_training():
    np.save("new.npy", spoilt(X, (3, 3), np.inf))
    error = refused(layers=LAYERS, train={"random": 5}, predict="new.npy")
    assert (error["setting"], "row 3, column 3" in error["message"]) == ("mlp.predict", True)


@pytest.mark.parametrize("use", ["train", "test", "predict"])
def test_inputs_beyond_fp16_are_refused_by_their_row_in_the_file(use):
    large = save_samples("large", spoilt(X, (27, 4), 1e5), Y)
    settings = {"layers": LAYERS, "precision": "fp16", "train": {"random": 5}}
    settings |= {"holdout": 0.5} if use == "train" else {}
    settings[use] = large["x"] if use == "predict" else large
    error = refused(**settings)
    assert error["setting"] == f"mlp.{use}"
    assert "large_x.npy, row 27 (from 0), input 4 (from 0)" in error["message"]
    assert "65504" in error["message"]
    assert not Path("out").exists()
    assert run(input_scale=1e-4, **settings)[-1]["event"] == "done"


def test_scaling_may_take_inputs_beyond_fp16():
    settings = {"layers": LAYERS, "precision": "fp16", "input_scale": 1000}
    pixels = save_samples("pixels", spoilt(0 * X, (3, 1), 66).astype("u1"), Y)
    assert "once scaled, is 66000" in refused(train=pixels, **settings)["message"]
    table = write_table("t.csv", named_columns(spoilt(X, (3, 1), 66)) | {"kind": Y})
    assert 'row 3 (from 0), column "c1"' in refused(train=table, **settings)["message"]


def test_text_where_numbers_belong_gets_a_remedy_that_applies():
    table = write_table("t.csv", named_columns() | {"sick": np.array(["yes", "no"])[Y % 2]})
    assert "2 for two classes" in refused(layers=[6, 1], train=table)["message"]
    Path("bare.csv").write_text("1,2,cat\n2,3,dog\n3,4,cat\n")
    settings = {"layers": [2, 2], "train": "bare.csv"}
    assert "columns = [0, 1]" in refused(predict="bare.csv", **settings)["message"]
    assert predictions(predict={"file": "bare.csv", "columns": [0, 1]}, **settings).shape == (3, 2)

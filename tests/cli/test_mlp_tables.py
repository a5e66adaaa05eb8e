"""Tables as they come. Each must train the model that its tidy form, made by NumPy, trains."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import networks
from networks import load_model, metadata, save_samples, write_mlp

from .command import events, offload, refusal
from .mlp import LAYERS, MODEL, X, Y, named_columns, predictions, refused, run, write_table

COLOURS = np.array(["blue", "None", "red"])[np.arange(len(X)) % 3]
ONE_HOT = COLOURS[:, None] == np.unique(COLOURS)


def weights_after(**settings):
    run(**settings)
    return np.concatenate([p.ravel() for p in load_model(MODEL)])


def notices(**settings):
    return offload(write_mlp(**settings), "--out", "out").stderr


def stored(key):
    return json.loads(metadata(MODEL)[key])


def keep_model():
    return str(MODEL.rename("kept.safetensors"))


def predicted_labels():
    with Path("out/predictions.csv").open() as file:
        return [row["label"] for row in csv.DictReader(file)]


def with_cells(column, rows, text):
    cells = np.array(column, object)
    cells[rows] = text
    return cells


@pytest.mark.parametrize(
    "numbers", [[1, 2, 3], [-1, 0, 1], [3, 5, 9], [1.0, 2.0, 4.0], [0, 2**24 + 1, 2**40]], ids=str
)
def test_classes_are_numbered_from_anywhere(numbers):
    wanted = weights_after(layers=LAYERS, train=save_samples("plain", X, Y))
    assert metadata(MODEL)["offload_model"] == "1"
    labels = np.array(numbers)[Y]
    table = write_table("t.csv", named_columns() | {"kind": labels})
    for train in save_samples("own", X, labels), table:
        assert np.array_equal(weights_after(layers=LAYERS, train=train), wanted)
    assert (stored("class_numbers"), stored("offload_model")) == (numbers, 2)
    model = keep_model()
    (test,) = run(kind="test", weights=model, test=table, predict=table)
    assert test["test_loss"] == pytest.approx(networks.loss_of(load_model(model), X, Y), 1e-5)
    best = np.load("out/predictions.npy").argmax(axis=1)
    assert predicted_labels() == [str(int(numbers[i])) for i in best]
    error = refused(weights=model, train=save_samples("odd", X, labels + 50))
    assert "is not one of the model's classes" in error["message"]


def test_absent_classes_keep_their_outputs():
    run(layers=[6, 5], train=save_samples("low", X, Y + 1))
    assert "class_numbers" not in metadata(MODEL)
    error = refused(weights=keep_model(), train=save_samples("high", X, Y * 2 + 1))
    assert "the label 5 is out of range" in error["message"]
    run(layers=[6, 5], train=save_samples("gaps", X, Y * 2 + 1))
    assert stored("class_numbers") == [1, 2, 3, 4, 5]


def test_true_and_false_in_any_case():
    flags, truth = X[:, 0] > 0, Y > 0
    wanted = weights_after(layers=[2, 2], train=save_samples("t", np.c_[flags, X[:, 1]], truth))
    numbered = keep_model()

    def spelt(values):
        return [(str, str.upper, str.lower)[i // 10](str(v)) for i, v in enumerate(values)]

    table = write_table("t.csv", {"flag": spelt(flags), "v": X[:, 1], "sick": spelt(truth)})
    assert np.array_equal(weights_after(layers=[2, 2], train=table), wanted)
    assert stored("classes") == ["False", "True"]
    tests = [run(kind="test", weights=model, test=table)[0] for model in (numbered, keep_model())]
    assert tests[0]["test_loss"] == tests[1]["test_loss"]


@pytest.mark.parametrize("layers", [[5, 4, 3], [3, 4, 3], ["auto", 4, "auto"]], ids=str)
def test_text_becomes_an_input_for_each_category(layers):
    x = np.c_[X[:, 0], ONE_HOT, X[:, 1]]
    wanted = weights_after(layers=[5, 4, 3], train=save_samples("plain", x, Y))
    table = write_table("t.csv", {"a": X[:, 0], "colour": COLOURS, "b": X[:, 1], "kind": Y})
    assert np.array_equal(weights_after(layers=layers, train=table), wanted)
    assert stored("categories") == ["", "None", "blue", "red", ""]
    assert run(layers=layers, weights=keep_model(), test=table, kind="test")


def test_categories_are_remembered_and_found_by_name():
    table = write_table("t.csv", {"a": X[:, 0], "colour": COLOURS, "kind": Y})
    assert 'each category of "colour" (3)' in notices(layers=[4, 3], train=table, standardize=True)
    model = keep_model()
    new = write_table("new.csv", {"colour": ["red", "mauve", "red"], "id": "pqr", "a": X[:3, 0]})
    told = notices(weights=model, predict=new)
    assert 'never met set no input: 1 cell of "colour" (first "mauve")' in told
    scaled = (X[:3, 0] - X[:, 0].mean()) / X[:, 0].std()
    wanted = networks.forward(load_model(model), np.c_[scaled, [0] * 3, [0] * 3, [1, 0, 1]])
    assert np.load("out/predictions.npy") == pytest.approx(wanted, abs=1e-5)
    np.save("two.npy", X[:, :2])
    error = refused(weights=model, test={"x": "two.npy", "y": "t.csv:kind"})
    assert "an input for each category" in error["message"]


def test_categories_that_look_alike_are_told_of_and_notices_stay_text():
    table = write_table("t.csv", {"colour": with_cells(COLOURS, 4, "Red."), "kind": Y})
    new = write_table("new.csv", {"colour": ["\x1b[31mred"], "id": [1]})
    told = notices(layers=["auto", 3], train=table, predict=new)
    assert '"Red." and "red" are two categories of "colour"' in told
    assert "[31mred" in told
    assert "\x1b" not in told


def test_names_dates_and_empty_columns_are_left_out_with_a_notice():
    rows = range(len(X))
    useless = {
        "name": [f"Smith, {i}" for i in rows],
        "day": [f"2024-01-0{i % 3 + 1}" for i in rows],
        "note": [""] * len(X),
    }
    wanted = weights_after(layers=LAYERS, train=save_samples("plain", X, Y))
    table = write_table("t.csv", useless | named_columns() | {"kind": Y})
    assert np.array_equal(weights_after(layers=LAYERS, train=table, predict=table), wanted)
    told = notices(layers=LAYERS, train=table)
    assert 'left out "name" (30 different texts, as names have), "day" (dates or times)' in told
    listed = {"file": table, "columns": ["day", "c0"]}
    assert "categories = " in refused(layers=[2, 3], train=listed)["message"]
    run(layers=[2, 3], train=listed | {"categories": ["day"]})
    assert stored("columns") == ["day"] * 3 + ["c0"]


def test_a_table_without_names_is_encoded_by_position():
    lines = [f"id{i},{c},{x}" for i, (c, x) in enumerate(zip(COLOURS, X[:, 0], strict=True))]
    Path("t.csv").write_text("".join(f"{line},{y}\n" for line, y in zip(lines, Y, strict=True)))
    Path("new.csv").write_text("\n".join(lines))
    found = predictions(layers=["auto", 3], train="t.csv", predict="new.csv")
    wanted = networks.forward(load_model(MODEL), np.c_[ONE_HOT, X[:, 0]])
    assert found == pytest.approx(wanted, abs=1e-5)
    assert "by position" in refused(weights=keep_model(), predict="t.csv")["message"]


def test_a_question_mark_in_the_first_row_is_no_name():
    Path("t.csv").write_text("1,?,0\n2,5,1\n3,7,0\n")
    run(layers=[2, 2], train="t.csv", missing="mean")
    assert stored("input_fill") == [2, 6]


def test_a_first_row_of_categories_is_not_taken_for_a_header():
    Path("t.csv").write_text("x,s,p\nx,y,e\nb,s,e\nx,y,p\n")
    assert "header = false" in refused(layers=[2, 2], train="t.csv")["message"]
    train = {"file": "t.csv", "header": False}
    assert run(kind="epoch", layers=[2, 2], train=train)[0]["samples"] == 4


@pytest.mark.parametrize("rows", [[4], slice(4, None)], ids=["one typo", "mostly"])
def test_words_among_numbers_do_not_make_categories(rows):
    table = write_table("t.csv", {"a": with_cells(X[:, 0], rows, "n.d."), "kind": Y})
    error = refused(layers=["auto", 3], train=table)
    assert 'line 6, column "a": "n.d." is not a number' in error["message"]


def test_numbers_are_categories_on_request():
    codes = with_cells(Y + 1, slice(20, None), [f"{y + 1}.0" for y in Y[20:]])
    train = {"file": write_table("t.csv", {"code": codes, "kind": Y}), "categories": ["code"]}
    run(layers=[3, 3], train=train)
    assert stored("categories") == ["1", "2", "3"]


@pytest.mark.parametrize("labels", [Y + 3, np.array(list("abc"))[Y]], ids=["numbers", "text"])
def test_wrong_layers_are_told_the_right_ones(labels):
    table = write_table("t.csv", {"a": X[:, 0], "colour": COLOURS, "kind": labels})
    for layers in [7, 9, 2], [4, 9, 2], [7, 9, 3], ["auto", 9, 4]:
        assert "layers = [4, 9, 3]" in refused(layers=layers, train=table)["message"]


def test_auto_does_not_guess():
    table = write_table("t.csv", {"a": X[:, 0], "price": np.arange(len(X)) * 7})
    assert "for regression" in refused(layers=[1, "auto"], train=table)["message"]
    assert "the layers are [1, 1]" in notices(layers=[1, "auto"], train=table, loss="mse")
    twice = {"x": table, "y": "./t.csv:price"}
    assert "has the labels too" in refused(layers=["auto", 1], train=twice)["message"]
    assert "hidden" in refused(layers=[1, "auto", 1], train=table)["message"]
    assert "give a number" in refused(layers=["auto", 2], train={"random": 5})["message"]


GAPS = X.astype(float)
GAPS[[0, 3, 3, 11, 20], [2, 0, 5, 2, 1]] = np.nan
COMPLETE = ~np.isnan(GAPS).any(axis=1)


def table_with_gaps(path="gaps.csv", labels=Y):
    columns = {name: column.astype(object) for name, column in named_columns(GAPS).items()}
    for (row, column), word in zip(np.argwhere(np.isnan(GAPS)), ["", "NA", "?", "nan"]):  # noqa: B905
        columns[f"c{column}"][row] = word
    return write_table(path, columns | {"kind": labels})


@pytest.mark.parametrize("place", ["job", "train", "file", "table"])
def test_rows_with_missing_values_are_dropped(place):
    settings = {"layers": LAYERS, "holdout": 0.25, "standardize": True}
    labels = np.where(np.arange(len(Y)) == 7, np.nan, Y)
    kept = COMPLETE & ~np.isnan(labels)
    wanted = weights_after(train=save_samples("plain", GAPS[kept], Y[kept]), **settings)
    arrays = save_samples("gaps", GAPS, labels)
    assert 'missing = "drop"' in refused(train=arrays, **settings)["message"]
    drop = {"missing": "drop"}
    settings |= {
        "job": {"train": arrays} | drop,
        "train": {"train": arrays | drop},
        "file": {"train": arrays | {"x": {"file": arrays["x"]} | drop}},
        "table": {"train": {"file": table_with_gaps(labels=labels)} | drop},
    }[place]
    assert "dropped 5 of 30 rows" in notices(**settings)
    assert np.array_equal(weights_after(**settings), wanted)


@pytest.mark.parametrize("scaling", [{"standardize": True}, {"input_scale": 3}], ids=str)
def test_missing_values_get_their_means(scaling):
    filled = np.where(np.isnan(GAPS), np.nanmean(GAPS, axis=0), GAPS)
    settings = {"layers": LAYERS, "optimizer": "sgd"} | scaling
    wanted = predictions(train=save_samples("plain", filled, Y), predict="plain_x.npy", **settings)
    told = notices(train=table_with_gaps(), missing="mean", **settings)
    assert "filled 5 missing cells in 4 rows" in told
    model = keep_model()
    for precision, error in ("fp32", 1e-5), ("fp16", 1e-2):
        found = predictions(weights=model, predict="gaps.csv", precision=precision)
        assert found == pytest.approx(wanted, abs=error)


def test_means_come_from_the_training_rows_alone():
    """The values are powers of 2, so their sum tells which of them are in it."""
    x = np.r_[np.nan, 2.0 ** np.arange(11)]
    run(layers=[1, 2], train=save_samples("t", x, np.arange(12) % 2), missing="mean", holdout=0.5)
    sums = {count: stored("input_fill")[0] * count for count in (5, 6)}
    assert any(s == pytest.approx(round(s)) and round(s).bit_count() == n for n, s in sums.items())


def test_a_missing_category_gets_the_shares_and_a_missing_label_is_dropped():
    columns = {"colour": with_cells(COLOURS, [0, 1], "?"), "v": X[:, 0]}
    table = write_table("t.csv", columns | {"kind": with_cells(np.array(list("abc"))[Y], 2, "")})
    assert 'column "colour": "?" is missing' in refused(layers=[4, 3], train=table)["message"]
    told = notices(layers=[4, 3], train=table, missing="mean")
    assert "dropped 1 of 30 rows, for missing targets" in told
    assert "filled 2 missing cells" in told
    assert stored("input_fill")[:3] == pytest.approx(ONE_HOT[3:].mean(axis=0))


def test_predictions_keep_their_rows():
    table = table_with_gaps()
    told = notices(layers=LAYERS, train=table, predict=table, missing="drop")
    assert "4 of 30 rows get NaN" in told
    wanted = networks.forward(load_model(MODEL), GAPS)
    assert np.load("out/predictions.npy") == pytest.approx(wanted, abs=1e-5, nan_ok=True)
    assert [label != "" for label in predicted_labels()] == list(COMPLETE)
    model = keep_model()
    assert "is missing" in refused(weights=model, predict=table)["message"]
    assert "holds no means" in refused(weights=model, predict=table, missing="mean")["message"]


def live_answer(x, **settings):
    record = io.BytesIO()
    np.save(record, x)
    Path("record").write_bytes(record.getvalue())
    with Path("record").open() as stdin:
        return events(write_mlp(predict="-", **settings), stdin=stdin, kind="predict")[0]


def test_a_live_stream_has_the_labels_and_the_means():
    np.save("gaps.npy", GAPS)
    train = table_with_gaps(labels=Y + 7)
    wanted = predictions(layers=LAYERS, train=train, predict="gaps.npy", missing="mean")
    labels, model = predicted_labels(), keep_model()
    answer = live_answer(GAPS, weights=model)
    assert (answer["values"], answer["labels"]) == (pytest.approx(wanted, abs=1e-5), labels)
    answer = live_answer(GAPS, weights=model, missing="drop")
    assert answer["labels"] == list(np.where(COMPLETE, labels, ""))


def test_nothing_to_train_on():
    train = save_samples("t", np.c_[X[:, 0], np.full(len(X), np.nan)], Y)
    assert "every row" in refused(layers=[2, 3], train=train, missing="drop")["message"]
    assert "column 1 has no value" in refused(layers=[2, 3], train=train, missing="mean")["message"]


def test_a_timestamp_keeps_its_digits_below_a_missing_one():
    times = with_cells(2**60 + np.arange(len(X)), 0, "")
    table = write_table("t.csv", {"time": times, "kind": Y})
    run(layers=[1, 3], train=table, missing="mean", standardize=True)
    assert stored("input_std") == pytest.approx([np.r_[15, 1:30].std()])


def test_what_happens_to_missing_values_cannot_change_on_resuming():
    job = write_mlp(layers=LAYERS, train=table_with_gaps(), missing="mean")
    events(job, "--out", "out")
    error = refusal(job, "--out", "out", "--resume", "--set=mlp.missing=drop")
    assert 'missing "mean"' in error["message"]


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("class_numbers", "[3, 2, 1]"),
        ("categories", '["red", "blue", "None", ""]'),
        ("column_places", "[0, 0, 0]"),
        ("column_count", "1"),
        ("input_fill", "[1]"),
    ],
)
def test_spoilt_metadata_is_refused(key, text):
    table = write_table("t.csv", {"colour": COLOURS, "v": X[:, 0], "kind": Y + 1})
    run(layers=[4, 3], train=table, missing="mean")
    save_file(load_file(MODEL), "spoilt.safetensors", metadata(MODEL) | {key: text})
    assert f'"{key}"' in refused(weights="spoilt.safetensors", predict=table)["message"]


@pytest.mark.parametrize("order", "CF")
def test_chunked_data_gives_the_same_model_under_any_budget(order):
    zarr = pytest.importorskip("zarr", reason="needs Python 3.11, for zarr")
    x, y = networks.random_samples(3000, [60, 2])
    settings = {"layers": [60, 2], "holdout": 0.25}
    wanted = predictions(train=save_samples("plain", x, y + 1), predict="plain_x.npy", **settings)
    zarr.create_array("x.zarr", data=x, chunks=(700, 25), order=order, zarr_format=2)
    zarr.create_array("y.zarr", data=y + 1, chunks=(500,))
    for memory in "1GiB", "1MiB":
        run("--memory", memory, train={"x": "x.zarr", "y": "y.zarr"}, predict="x.zarr", **settings)
        assert np.array_equal(np.load("out/predictions.npy"), wanted)


def test_a_first_row_of_known_categories_is_not_taken_for_names():
    Path("t.csv").write_text("red,big,p\nblue,small,e\n" * 5)
    Path("p.csv").write_text("red,big\nblue,small\n")
    run(layers=["auto", 2], train={"file": "t.csv", "header": False})
    model = keep_model()
    for data in {"predict": "p.csv"}, {"test": "t.csv"}:
        assert "set header = false" in refused(weights=model, **data)["message"]
    assert len(predictions(weights=model, predict={"file": "p.csv", "header": False})) == 2


def test_a_category_with_a_hash_never_costs_a_row_unannounced():
    rows = "age\tteam\tv\tkind\n" + "30\tred\t1\ta\n40\tblue\t2\tb\n" * 2
    Path("t.tsv").write_text(rows + "\t#3\t1\ta\n")
    settings = {"layers": ["auto", 2], "missing": "mean"}
    assert "comments = false" in refused(train="t.tsv", **settings)["message"]
    (epoch,) = run(kind="epoch", train={"file": "t.tsv", "comments": False}, **settings)
    assert epoch["samples"] == 5
    Path("t.csv").write_text("team,v,kind\n" + "red,1,a\nblue,2,b\n" * 2 + "# 3,1,a\n")
    assert "skipped line 6" in notices(train="t.csv", **settings)

"""Tables with text or missing cells, and labels of the user's own, for a network.

The library alone decides what a table's cells mean, so a data frame reaches it as a CSV file.
"""

import csv
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._devices import notify, open_device
from ._events import setting_pairs, spell
from ._files import FILE_TYPES, locate, settings_of
from ._formulas import load
from ._inputs import Array

CSV_PATH = re.compile(rb"(?is)(.*?\.(?:csv|tsv|txt|dat|data)(?:\.gz)?)(?::(.*))?")
# Nothing is left for the reader to guess.
FRAME_SETTINGS = {
    "separator": ",",
    "decimal": ".",
    "units": False,
    "row_names": False,
    "comments": False,
    "empty_rows": "nan",
}


def is_row(x: Any) -> bool:
    """As a pandas Series is."""
    return getattr(x, "ndim", 0) == 1 and hasattr(x, "keys")


def is_frame(x: Any) -> bool:
    return is_row(x) or hasattr(x, "columns")


def split_csv(x: Any) -> tuple[bytes, list[Any]] | None:
    """A CSV file's path, and the columns that are picked; None for anything else."""
    if not isinstance(x, FILE_TYPES):
        return None
    given = settings_of(x)
    match = CSV_PATH.fullmatch(locate("the table is a dict, so it", given))
    if not match:
        return None
    return match[1], [os.fsdecode(match[2])] if match[2] else listed(given.get("columns"))


def listed(setting: Any) -> list[Any]:
    if setting is None:
        return []
    return [setting] if isinstance(setting, str | int) else list(setting)


def refuse_labels_as_inputs(x: Any, y: Any) -> None:
    inputs, labels = split_csv(x), split_csv(y)
    if not inputs or not labels or inputs[1]:
        return
    if os.path.realpath(inputs[0]) == os.path.realpath(labels[0]):
        raise ValueError(
            f"x is all the columns of {os.fsdecode(inputs[0])}, and so has the labels too; "
            'pick the inputs, as in {"file": ..., "columns": ["a", "b"]}'
        )


def labels_of(frame: Any) -> list[Any]:
    return list(frame.keys() if is_row(frame) else frame.columns)


def column_of(frame: Any, label: Any) -> Array:
    return np.asarray(frame[[label]]).ravel()


def is_absent(value: Any) -> bool:
    if isinstance(value, str):
        return not value
    return value is None or str(value) in ("nan", "<NA>", "NaT")


def has_text(frame: Any) -> bool:
    """Or anything else that is no number."""
    if np.asarray(frame).dtype.kind in "biufc":
        return False
    columns = (column_of(frame, label) for label in labels_of(frame))
    return any(np.array(column.tolist()).dtype.kind not in "biufc" for column in columns)


def needs_reader(x: Any, learns: bool) -> bool:
    """Whether a table is known to have text without trying it as numbers."""
    return learns and has_text(x) if is_frame(x) else "categories" in settings_of(x)


def is_refused_for_text(x: Any, error: Exception) -> bool:
    if is_frame(x):
        return "columns named" not in str(error) and has_text(x)
    return bool(re.search('" is (text|not a number)', str(error)))


def cells_of(column: Array) -> list[Any]:
    values = column.astype(str) if column.dtype.kind in "mM" else column
    return ["" if is_absent(value) or value == "NaT" else value for value in values.tolist()]


@contextmanager
def as_file(x: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(x, FILE_TYPES):
        yield settings_of(x)
        return
    labels = labels_of(x)
    has_names = all(isinstance(label, str) for label in labels)
    if len(set(labels)) < len(labels):
        raise ValueError("x has two columns of one name; rename one of them")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "x.csv")
        with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_ALL)
            writer.writerows([labels] * has_names)
            writer.writerows(zip(*(cells_of(column_of(x, n)) for n in labels), strict=True))
        yield {"file": path, "header": has_names, **FRAME_SETTINGS}


def read_table(network: _native.Network, x: Any, learns: bool, quiet: bool = False) -> Array:
    """Its rows as the network's inputs. If that `learns`, it takes the table's categories."""
    with as_file(x) as given:
        path = locate("x is a dict, so it", given)
        own = ("file", "stack", "categories")
        settings = {key: v for key, v in given.items() if key not in own and v is not None}
        names = listed(given.get("categories"))
        categories = tuple(os.fsencode(str(name)) for name in names) if learns else None

        def for_user(message: str) -> str:
            is_file = isinstance(x, FILE_TYPES)
            return message if is_file else message.replace(os.fsdecode(path), "x, as a CSV file")

        try:
            file = network.open_table(path, os.fsencode(spell(settings)), categories)
        except ValueError as error:
            error.args = (for_user(str(error)),)
            raise
        for line in (file._notice or "").splitlines():
            if not (quiet and "made an input of each category" in line):
                notify(for_user(line))
        rows = load("x", file)
    return rows[0] if is_row(x) else rows


def read_label_column(y: Any, columns: list[Any]) -> Array:
    """Text is read as the categories of a network that serves for nothing else."""
    try:
        return load("y", y)
    except ValueError as error:
        if len(columns) > 1 or not re.search('" is text', str(error)):
            raise
        refusal = error
    settings = setting_pairs({"layers": [1, 1], "missing": "drop"})
    network = _native.Network(open_device("cpu"), None, settings)
    rows = read_table(network, {**settings_of(y), "categories": columns or [0]}, True, quiet=True)
    if network.table_columns() != 1:
        raise refusal
    labels = np.array(network.input_categories(), object)[rows.argmax(axis=1)]
    return np.where(np.isnan(rows[:, 0]), np.array(None), labels)


def read_labels(y: Any) -> Array:
    """As load, but text comes as objects, of which a missing one is None."""
    if table := split_csv(y):
        return read_label_column(y, table[1])
    is_listed = isinstance(y, list | tuple) or is_frame(y) or isinstance(y, np.ndarray)
    if not is_listed or np.asarray(y).dtype.kind not in "OUT":
        return load("y", y)
    given = np.asarray(y, object)
    labels = [None if is_absent(label) else label for label in given.ravel().tolist()]
    if not any(isinstance(label, str) for label in labels):
        return np.array(labels, float).reshape(given.shape)
    if given.shape[1:] not in ((), (1,)) or not all(isinstance(v, str | None) for v in labels):
        raise ValueError("y has text, so it must have one text for each row, its class")
    return np.array(labels, object)


def distinct_labels(y: Array) -> list[Any]:
    if y.dtype == object:
        return sorted(set(y.tolist()) - {None})
    return list(np.unique(y[~np.isnan(y)]).tolist())


def number_labels(y: Array, classes: tuple[Any, ...] | None) -> Array:
    """The places of text labels among the classes, with NaN for a missing one."""
    places = {name: place for place, name in enumerate(classes or ())}
    for label in distinct_labels(y):
        if label not in places:
            raise ValueError(f"y has the label {label!r}, but the network's classes are {classes}")
    return np.array([places.get(label, np.nan) for label in y.tolist()], float)


def drop_unlabelled(x: Array, y: Array) -> tuple[Array, Array]:
    kept = ~np.isnan(y).reshape(len(y))
    if not kept.all():
        notify(f"y: dropped {np.sum(~kept)} of {len(y)} rows, for missing labels")
    return (x, y) if kept.all() else (x[kept], y[kept])


def count_outputs(y: Array, loss: str | None) -> int:
    """What "auto" stands for as the last width, by the rules of a job."""
    if y.dtype != object and (loss == "mse" or y.shape[1:] not in ((), (1,))):
        return y.shape[1] if y.ndim > 1 else 1
    count = len(distinct_labels(y))
    if count < 2 or (count > 20 and y.dtype != object and not loss):
        raise ValueError(
            f"y has {count} different labels; for regression end the layers with 1, or for two or "
            'more classes pass loss="cross_entropy"'
        )
    return count


def best_classes(outputs: Array, classes: tuple[Any, ...]) -> Any:
    """None for a row that was dropped."""
    places = outputs.argmax(axis=-1) if outputs.shape[-1] > 1 else outputs[..., 0] > 0.5
    labels, is_dropped = np.array(classes)[places.astype(int)], np.isnan(outputs[..., 0])
    return np.where(is_dropped, np.array(None), labels)[()] if is_dropped.any() else labels

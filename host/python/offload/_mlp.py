"""Multilayer perceptrons."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from . import _native
from . import _tables as tables
from ._devices import Device, notify, open_device, show_notice
from ._events import Event, EventLog, setting_pairs
from ._files import FILE_TYPES, PATH_TYPES, open_file, settings_of
from ._formulas import load
from ._inputs import INT64, Array, Input, check_out
from ._lazy import is_streamed, open_input
from ._models import Source, as_safetensors, import_model
from ._native import DeviceArray
from ._rows import are_many_rows, in_any_order, predict_in_slabs


def real_array(name: str, value: Input) -> Array:
    array = load(name, value)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} is complex; pass its real and imaginary parts apart")
    return array


def dense(array: Array) -> Array:
    """In its own type, since the library standardizes before it rounds."""
    dtype = np.uint8 if array.dtype == bool else array.dtype.newbyteorder("=")
    return np.require(array, dtype, ["C", "A"])


def is_whole(y: Array) -> bool:
    """Labels are floats when they come from a file, or from numpy.loadtxt."""
    if y.dtype.kind != "f":
        return int(y.max(initial=0)) in INT64
    return bool(np.all((y == np.trunc(y)) & (abs(y) < np.float64(2**63))))


Names = tuple[str, ...]


def column_names(labels: Any) -> Names:
    """None, unless they are text: a data frame with no header numbers its columns."""
    return tuple(labels) if all(isinstance(label, str) for label in labels) else ()


def places_of(wanted: Names, names: Names) -> list[int]:
    counts = Counter(names)
    for name in wanted:
        if counts[name] != 1:
            raise ValueError(
                f'x has {counts[name]} columns named "{name}", and the network takes its inputs by '
                "name; correct the names, or pass an array to have them taken by position"
            )
    places = {name: place for place, name in enumerate(names)}
    return [places[name] for name in wanted]


def open_inputs(x: Any, wanted: Names, device: str | Device) -> DeviceArray:
    """Columns that are not wanted, such as one of text, must not get a table refused."""
    try:
        return open_input(device, "x", x)
    except ValueError as error:
        if wanted and isinstance(x, FILE_TYPES):
            with suppress(ValueError):
                return open_file(device, "x", {"columns": list(wanted), **settings_of(x)})
        raise error


def read_inputs(x: Any, wanted: Names, device: str | Device) -> tuple[Array | DeviceArray, Names]:
    """The inputs, and their names if they have any. Those that are `wanted` are picked by name."""
    if is_streamed(x):
        file = open_inputs(x, wanted, device)
        if are_many_rows(file):
            return file, ()
        array, names = real_array("x", file), tuple(file._columns)
        if wanted and names:
            array = array[..., None] if len(names) == 1 else array
            return array[..., places_of(wanted, names)], wanted
        return array, names
    is_row = tables.is_row(x)
    names = column_names(x.keys() if is_row else getattr(x, "columns", ()))
    if wanted and names:
        places_of(wanted, names)
        x, names = x[list(wanted)], wanted
    if len(set(names)) == len(names) > 0 and np.asarray(x).dtype == object:  # as bools and floats
        x = np.array(x.tolist()) if is_row else np.hstack([np.asarray(x[[n]]) for n in names])
    return real_array("x", x), names


def check_digits(frame: Any, x: Array, names: Names) -> None:
    """A data frame of integers and floats comes as float64, which can flatten a timestamp."""
    if x.dtype != np.float64:
        return
    for place in np.flatnonzero(abs(x[0]) >= np.float64(2**53)):
        column = np.asarray(frame[[names[place]]])
        spread = int(column.max()) - int(column.min()) if column.dtype.kind in "iu" else 0
        if 0 < spread < 2**16 * np.spacing(abs(x[0, place])):
            raise ValueError(
                f'the column "{names[place]}" of x would lose its last digits beside columns of '
                "floats; subtract a fixed start from it"
            )


def check_predictions(out: object, shape: tuple[int, ...]) -> None:
    check_out(out)
    if not isinstance(out, np.ndarray | DeviceArray):
        raise TypeError("out must be a NumPy array or a kept one")
    if out.shape != shape or out.dtype != np.float32:
        raise ValueError(f"out is {out.dtype} {out.shape}, but must be float32 {shape}")


def open_network(device: Any, weights: Any, settings: dict[str, Any]) -> _native.Network:
    if weights is None or isinstance(weights, PATH_TYPES):
        path = None if weights is None else os.fsencode(weights)
        return _native.Network(device, path, setting_pairs(settings))
    if isinstance(weights, Mapping):
        with as_safetensors(weights) as path:
            return _native.Network(device, path, setting_pairs(settings))
    settings = ({"loss": weights.loss} if weights.loss else {}) | settings
    network = _native.Network(device, weights.for_library(), setting_pairs(settings))
    if weights.input_names:
        network.name_inputs(tuple(n.encode(errors="replace") for n in weights.input_names))
    return network


class MLP:
    """A new network of these `layers`, or the one in `weights`: a .safetensors or .onnx file, a
    torch.nn.Module, a scikit-learn MLP, or a dict of arrays.

    The other settings are those of an mlp job: MLP([784, 256, 10], optimizer={"rate": 0.002}).
    """

    def __init__(
        self,
        layers: Sequence[int | str] | None = None,
        *,
        weights: object = None,
        device: str | Device = "auto",
        **settings: Any,
    ) -> None:
        if layers is not None:
            settings["layers"] = layers
        self._place = device
        self._device = opened = open_device(device)
        self._settings = settings
        # What training data may still change: the widths, the categories and the classes.
        self._is_new = weights is None
        given = list(layers) if isinstance(layers, list | tuple) and self._is_new else []
        self._is_auto = ("auto" in given[:1], "auto" in given[-1:])
        if not (self._is_new or isinstance(weights, (*PATH_TYPES, Mapping))):
            weights = import_model(weights)
        self._flattens = not isinstance(weights, Source) or weights.flattens
        self._open(weights, *(2 if is_auto else None for is_auto in self._is_auto))
        self._layers_given = self._layers
        if notice := self._network.notice():
            notify(notice)
        show_notice(opened)

    def _open(self, weights: object, inputs: int | None, outputs: int | None) -> None:
        settings = dict(self._settings)
        if inputs or outputs:
            first, *hidden, last = settings["layers"]
            settings["layers"] = [inputs or first, *hidden, outputs or last]
        self._network = open_network(self._device, weights, settings)
        self._describe()

    def _describe(self) -> None:
        self._layers = self._network.widths()
        self._names = self._network.input_names()
        self._table_columns = self._network.table_columns()
        self._output_shape = () if self._network.gives_vector() else self._layers[-1:]

    @property
    def layers(self) -> tuple[int, ...]:
        self._require_widths()
        return self._layers

    @property
    def classes(self) -> tuple[int, ...] | tuple[str, ...] | None:
        """The label that each output stands for; None unless it is a classifier."""
        self._require_widths()
        return self._network.classes()

    def train(
        self, x: Input, y: Input, *, epochs: int = 1, test: tuple[Input, Input] | None = None
    ) -> list[Event]:
        """Trains further, and returns each epoch's event. `y` holds labels, or targets."""
        log = EventLog()
        labels = tables.read_labels(y)
        try:
            x = self._take_missing(x)
            rows, names = self._take_data(x, labels) if self._is_new else self._inputs(x)
            if self._is_new and (self._is_auto[0] or self._table_columns):
                tables.refuse_labels_as_inputs(x, y)
            if names and hasattr(x, "columns") and not self._table_columns and rows.shape[0]:
                check_digits(x, np.asarray(rows), names)
            if labels.dtype == object and not self._is_new:
                self._name_classes_if_unknown(labels)
            names = names if names and len(set(names)) == len(names) else self._names
            scored = test and self._samples(self._inputs(test[0], names)[0], test[1])
            self._network.train(self._samples(rows, labels), scored, epochs, log.deliver)
        finally:
            if log.events:
                self._names, self._is_new = names, False
            elif self._is_new and self._has_met_data(labels):
                self._open(None, self._layers_given[0], self._layers_given[-1])
        return log.events

    def test(self, x: Input, y: Input) -> dict[str, float]:
        """The mean loss; the accuracy, which is NaN without classes; a regression's r2 and rmse."""
        self._require_widths()
        samples = self._samples(self._inputs(x)[0], y)
        rows, loss, accuracy, r2, rmse = self._network.test(samples)
        if rows < len(samples[1]):
            notify(
                f"dropped {len(samples[1]) - rows} of {len(samples[1])} rows, for missing values"
            )
        scores = {"loss": loss, "accuracy": accuracy}
        return scores if np.isnan(rmse) else scores | {"r2": r2, "rmse": rmse}

    def classify(self, x: Input) -> Any:
        """The best of `classes`, for one sample or for a row each."""
        outputs, classes = self.predict(x), self.classes
        if classes is None:
            raise ValueError("the network is no classifier; use predict")
        return tables.best_classes(outputs if self._output_shape else outputs[..., None], classes)

    def predict(self, x: Input, *, out: Array | DeviceArray | None = None) -> Any:
        """The outputs, after any final softmax or sigmoid, for one sample or for a row each.

        `x` and `out` may come from `keep` on the network's device, and then stay there.
        """
        self._require_widths()
        rows: Array | DeviceArray
        if isinstance(x, DeviceArray) and x._device is self._device and x.dtype.kind != "c":
            rows, given = x, x.shape
        else:
            array = self._inputs(x)[0]
            rows, given = array if isinstance(array, DeviceArray) else dense(array), array.shape
        is_single = len(given) == 1
        self._check_shape((1, *given) if is_single else given)
        count = 1 if is_single else given[0]
        shape = self._output_shape if is_single else (count, *self._output_shape)
        if out is not None:
            check_predictions(out, shape)
        if isinstance(rows, DeviceArray) and rows._is_file:
            return predict_in_slabs(self.predict, rows, shape, out)
        outputs = out if isinstance(out, DeviceArray) else np.empty(shape, np.float32)
        self._network.predict(rows, count, outputs)
        if isinstance(out, np.ndarray):
            out[...] = outputs
        return outputs if out is None else out

    @property
    def counters(self) -> dict[str, float]:
        """What the last prediction copied and launched, and the device's time for that."""
        return self._network.counters()

    def save(self, path: str | os.PathLike[str]) -> None:
        self._require_widths()
        if self._names:
            self._network.name_inputs(tuple(n.encode(errors="replace") for n in self._names))
        self._network.save(os.fsencode(path))

    def _require_widths(self) -> None:
        if self._is_new and any(self._is_auto):
            raise ValueError('a width that is "auto" comes from the data; train the network first')

    def _has_met_data(self, labels: Array) -> bool:
        has_names = bool(self._names or self._table_columns) or labels.dtype == object
        return has_names or self._layers != self._layers_given

    def _take_missing(self, x: Any) -> Any:
        """A file's own `missing` becomes the network's."""
        if not isinstance(x, FILE_TYPES) or "missing" not in settings_of(x):
            return x
        given = dict(settings_of(x))
        missing = given.pop("missing")
        if missing not in (None, self._settings.get("missing")):
            if not self._is_new:
                raise ValueError(f"give missing={missing!r} when you create the network")
            self._open_with_missing(missing)
        return given

    def _open_with_missing(self, missing: str) -> None:
        before, self._settings = self._settings, self._settings | {"missing": missing}
        try:
            self._open(None, self._layers[0], self._layers[-1])
        except ValueError:
            self._settings = before
            raise

    def _inputs(
        self, x: Any, names: Names | None = None, learns: bool = False
    ) -> tuple[Array | DeviceArray, Names]:
        """As read_inputs, and a table with text or with "?" as the library encodes it."""
        is_table = tables.is_frame(x) or tables.split_csv(x)
        wanted = self._names if names is None else names
        if not is_table:
            return read_inputs(x, () if self._table_columns else wanted, self._place)
        if not self._table_columns and not tables.needs_reader(x, learns):
            try:
                return read_inputs(x, wanted, self._place)
            except (TypeError, ValueError) as error:
                if not tables.is_refused_for_text(x, error):
                    raise
        if wanted and not learns:
            self._network.name_inputs(tuple(n.encode(errors="replace") for n in wanted))
        rows = tables.read_table(self._network, x, learns)
        if learns:
            self._describe()
        return rows, ()

    def _take_data(self, x: Any, y: Array) -> tuple[Array | DeviceArray, Names]:
        """Fits a new network to its first training data, and gives the inputs."""
        first, *hidden, last = self._layers_given
        needs_count = self._is_auto[1] or y.dtype == object
        outputs = tables.count_outputs(y, self._settings.get("loss")) if needs_count else last
        if self._is_auto[1]:
            self._open(None, first, last := outputs)
        rows, names = self._inputs(x, learns=True)
        inputs = math.prod(rows.shape[1:]) if len(rows.shape) >= 2 else first
        if self._is_auto[0] and inputs != self._layers[0]:
            self._open(None, inputs, last)
        counts = (inputs, self._table_columns, len(set(self._names)))
        fits_outputs = outputs == last or len(self._network.classes() or ()) == outputs
        if not (self._is_auto[0] or first in counts) or not fits_outputs:
            raise ValueError(
                f"x has the shape {rows.shape} as inputs, and y needs {outputs} outputs; the "
                f'layers must be {[inputs, *hidden, outputs]}, or have "auto" at each end'
            )
        if y.dtype == object:
            self._network.name_classes(tuple(n.encode() for n in tables.distinct_labels(y)))
        return rows, names

    def _name_classes_if_unknown(self, y: Array) -> None:
        """Weights from elsewhere may come with no classes. The library refuses all others."""
        names = tables.distinct_labels(y)
        if len(names) == len(self._network.classes() or ()):
            with suppress(ValueError):
                self._network.name_classes(tuple(n.encode() for n in names))

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        is_rows = len(shape) == 2 or (len(shape) > 2 and self._flattens)
        if not is_rows or math.prod(shape[1:]) != self._layers[0]:
            raise ValueError(f"x has the shape {shape}; it must be (rows, {self._layers[0]})")

    def _samples(self, x: Array | DeviceArray, y: Input) -> tuple[Array | DeviceArray, Array]:
        self._check_shape(x.shape)
        y = tables.read_labels(y)
        y = (
            tables.number_labels(y, self._network.classes())
            if y.dtype == object
            else real_array("y", y)
        )
        is_labels = y.shape in (x.shape[:1], (x.shape[0], 1)) and self._layers[-1] > 1
        if is_labels and isinstance(x, np.ndarray) and self._settings.get("missing"):
            x, y = tables.drop_unlabelled(x, y)
        x = in_any_order(x, self._place) if isinstance(x, DeviceArray) else dense(x)
        shape = (x.shape[0], self._layers[-1])
        if y.shape == shape or (y.shape == shape[:1] and shape[1] == 1):
            return x, dense(y.reshape(shape))
        if y.shape in (shape[:1], (shape[0], 1)) and is_whole(y):
            return x, dense(y.reshape(-1).astype(np.int64, copy=False))
        remedy = '; missing="drop" drops rows with none' if np.isnan(y).any() else ""
        raise ValueError(
            f"y is {y.dtype} {y.shape}; it must be {shape[0]} integer labels, or targets {shape}"
            + remedy
        )

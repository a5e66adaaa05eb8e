"""Trained networks that are Python objects, as the steps that the library folds into layers."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ._inputs import INT64, Array, is_instance


class Step(NamedTuple):
    """An offload_mlp_step."""

    operation: str
    name: str
    values: Array | None = None


class Source(NamedTuple):
    name: str
    steps: list[Step]
    classes: tuple[int, ...] | tuple[str, ...] = ()
    input_names: tuple[str, ...] = ()
    loss: str | None = None
    gives_vector: bool = False
    flattens: bool = True  # samples that have several axes give what their rows give

    def for_library(self) -> tuple[Any, ...]:
        def matrix(values: Array) -> Array:
            dtype = np.float32 if values.dtype == np.float32 else np.float64
            return np.require(np.atleast_2d(values), dtype, ["C", "A"])

        steps = tuple(
            (operation, name.encode(errors="replace"), *([] if x is None else [matrix(x)]))
            for operation, name, x in self.steps
        )
        names = tuple(c.encode(errors="replace") for c in self.classes if isinstance(c, str))
        numbers = np.array(() if names else self.classes, np.int64)
        return self.name, steps, names, numbers, self.gives_vector


def import_model(model: Any) -> Source:
    if is_instance(model, "torch.nn", "Module"):
        from ._torch import trace_module

        return trace_module(model)
    if is_instance(model, "sklearn.base", "BaseEstimator"):
        return import_estimator(list(pipeline_parts(type(model).__name__, model)))
    is_keras = any(kind.__module__.startswith("keras") for kind in type(model).__mro__)
    raise TypeError(
        "weights must be a path, a torch.nn.Module, a scikit-learn MLP or a dict of arrays, not "
        f"{type(model).__name__}"
        + ('; export it with model.export("model.onnx", format="onnx")' if is_keras else "")
    )


# scikit-learn

ACTIVATIONS = {"logistic": "sigmoid", "tanh": "tanh", "relu": "relu", "softmax": "softmax"}
INVERSES = {"add": ("add", -1), "multiply": ("divide", 1), "divide": ("multiply", 1)}
COMPUTING_METHODS = (
    *("predict", "predict_proba", "transform", "inverse_transform"),
    *("_forward_pass_fast", "_predict"),
)


def library_class(estimator: Any) -> str:
    """The name of scikit-learn's class, or else of a subclass that computes in its own way."""
    own = type(estimator)
    base = next((kind for kind in own.__mro__ if kind.__module__.startswith("sklearn.")), own)
    methods = {name for kind in own.__mro__[: own.__mro__.index(base)] for name in vars(kind)}
    if methods.union(vars(estimator)).intersection(COMPUTING_METHODS):
        return f"{own.__name__}, with methods of its own"
    return own.__name__ if base.__name__.endswith(("Mixin", "BaseEstimator")) else base.__name__


def refuse_estimator(name: str, what: str) -> ValueError:
    return ValueError(
        f'the step "{name}" ({what}) is not supported; pass an MLPClassifier or an MLPRegressor, '
        "alone or in a Pipeline after scalers that do not clip"
    )


def pipeline_parts(name: str, estimator: Any) -> Iterator[tuple[str, Any]]:
    if estimator is None or isinstance(estimator, str):  # "passthrough"
        return
    if library_class(estimator) == "Pipeline":
        for inner_name, inner in estimator.steps:
            yield from pipeline_parts(inner_name, inner)
    elif library_class(estimator).endswith("SearchCV") and hasattr(estimator, "best_estimator_"):
        yield from pipeline_parts(name, estimator.best_estimator_)
    else:
        yield name, estimator


def require_fitted(name: str, estimator: Any) -> None:
    if not hasattr(estimator, "n_features_in_") and not hasattr(estimator, "coefs_"):
        raise ValueError(f'the step "{name}" is not fitted; call its fit method first')


def scaler_steps(name: str, scaler: Any) -> list[Step]:
    kind = library_class(scaler)
    if getattr(scaler, "clip", False):
        raise refuse_estimator(name, f"{kind} with clip=True")
    if kind not in ("StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler"):
        raise refuse_estimator(name, kind)
    require_fitted(name, scaler)
    if kind == "MinMaxScaler":
        return [Step("multiply", name, scaler.scale_), Step("add", name, scaler.min_)]
    steps = []
    if getattr(scaler, "with_mean", False):
        steps.append(Step("add", name, -scaler.mean_))
    if getattr(scaler, "with_centering", False):
        steps.append(Step("add", name, -scaler.center_))
    if getattr(scaler, "with_std", True) and getattr(scaler, "with_scaling", True):
        steps.append(Step("divide", name, scaler.scale_))
    return steps


def class_labels(classes: Array) -> tuple[int, ...] | tuple[str, ...]:
    labels = classes.tolist()
    if all(isinstance(label, str) for label in labels):
        return tuple(labels)
    if all(int(label) in INT64 for label in labels):  # fit takes only whole numbers
        return tuple(int(label) for label in labels)
    raise ValueError("the classes are beyond 64-bit integers; fit the model on their text")


def import_with_scaled_targets(parts: list[tuple[str, Any]]) -> Source:
    name, wrapper = parts[-1]
    require_fitted(name, wrapper)
    source = import_estimator([*parts[:-1], *pipeline_parts("regressor", wrapper.regressor_)])
    scalers = pipeline_parts("transformer", wrapper.transformer_)
    for step in reversed([step for part in scalers for step in scaler_steps(*part)]):
        undoing, sign = INVERSES[step.operation]
        source.steps.append(Step(undoing, step.name, sign * np.asarray(step.values)))
    return source._replace(gives_vector=getattr(wrapper, "_training_dim", 1) == 1)


def import_estimator(parts: list[tuple[str, Any]]) -> Source:
    if not parts:
        raise refuse_estimator("passthrough", "an empty Pipeline")
    name, mlp = parts[-1]
    kind = library_class(mlp)
    if kind == "TransformedTargetRegressor":
        return import_with_scaled_targets(parts)
    if kind not in ("MLPClassifier", "MLPRegressor"):
        raise refuse_estimator(name, kind)
    steps = [step for part in parts[:-1] for step in scaler_steps(*part)]
    require_fitted(name, mlp)
    layers = list(zip(mlp.coefs_, mlp.intercepts_, strict=True))
    functions = [mlp.activation] * (len(layers) - 1) + [mlp.out_activation_]
    if kind == "MLPClassifier" and mlp.n_outputs_ == 1:
        # The softmax of 0 and z is 1 - sigmoid(z) and sigmoid(z), as predict_proba gives them.
        layers[-1] = tuple(np.concatenate([np.zeros_like(x), x], axis=-1) for x in layers[-1])
        functions[-1] = "softmax"
    for place, ((weights, biases), function) in enumerate(zip(layers, functions, strict=True)):
        steps.append(Step("dense", f"coefs_[{place}]", weights.T))
        steps.append(Step("add", f"intercepts_[{place}]", biases))
        if function in ACTIVATIONS:
            steps.append(Step(ACTIVATIONS[function], function))
        elif function != "identity":
            raise ValueError(
                f'the {kind} "{name}" has the activation "{function}", which is not supported; '
                'fit it with loss="squared_error"'
            )
    has_classes = functions[-1] == "softmax" and len(mlp.classes_) > 1
    return Source(
        f"the {kind}",
        steps,
        class_labels(mlp.classes_) if has_classes else (),
        tuple(getattr(parts[0][1], "feature_names_in_", ())),
        "mse" if kind == "MLPRegressor" else None,
        gives_vector=kind == "MLPRegressor",
    )


# Dicts of arrays


def stored_array(name: object, value: Any) -> Array:
    if is_instance(value, "torch", "Tensor") and not value.is_quantized:
        value = value.detach().cpu()
        value = value.float() if str(value.dtype) == "torch.bfloat16" else value
    is_container = isinstance(value, Mapping) or getattr(value, "is_quantized", False)
    array = np.asarray(None if is_container else value)
    if not isinstance(name, str) or array.dtype.kind not in "iuf":
        raise TypeError(
            f"in weights, {name!r} is not the name of an array of real numbers; pass a state_dict, "
            'such as {"0.weight": w, "0.bias": b}'
        )
    return np.require(array, array.dtype.newbyteorder("<"), "C")


@contextmanager
def as_safetensors(arrays: Mapping[Any, Any]) -> Iterator[bytes]:
    """The path of a temporary file, so that a dict comes under the very rules that files do."""
    stored = {name: stored_array(name, value) for name, value in arrays.items()}
    header, offset = {}, 0
    for name, array in stored.items():
        dtype = f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        span = [offset, offset := offset + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for array in stored.values():
            file.write(array.reshape(-1).data)
        file.flush()
        try:
            yield os.fsencode(file.name)
        except ValueError as error:
            error.args = (str(error).replace(file.name, "the dict of weights"),)
            raise

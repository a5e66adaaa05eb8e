"""A multilayer perceptron in float64 NumPy, as PyTorch defines it, and files to compare through."""

import math
from itertools import pairwise
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file


def normal_cdf(z):
    return 0.5 * (1 + np.vectorize(math.erf, otypes=[float])(z / math.sqrt(2)))


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


# Each with its derivative.
ACTIVATIONS = {
    "none": (lambda z: z, np.ones_like),
    "relu": (lambda z: np.maximum(z, 0), lambda z: z > 0),
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "sigmoid": (sigmoid, lambda z: sigmoid(z) * sigmoid(-z)),
    "gelu": (
        lambda z: z * normal_cdf(z),
        lambda z: normal_cdf(z) + z * np.exp(-z * z / 2) / math.sqrt(2 * math.pi),
    ),
}


def random_parameters(layers, seed=0):
    """Each layer's weights and then its biases, with values that float32 holds."""
    rng = np.random.default_rng(seed)
    shapes = [shape for m, n in pairwise(layers) for shape in ((n, m), (n,))]
    return [np.float32(rng.uniform(-1, 1, s) / math.sqrt(s[-1])).astype(float) for s in shapes]


def tensor_names(count):
    return [f"{i - i % 2}.{'bias' if i % 2 else 'weight'}" for i in range(count)]


def save_model(path, parameters):
    tensors = zip(tensor_names(len(parameters)), parameters, strict=True)
    save_file({name: np.ascontiguousarray(value, "f4") for name, value in tensors}, path)


def load_model(path):
    tensors = load_file(path)
    return [tensors[name].astype(float) for name in tensor_names(len(tensors))]


def metadata(path):
    with safe_open(path, "numpy") as file:
        return file.metadata()


def function_of(name):
    if not name.startswith("leaky_relu"):
        return ACTIVATIONS[name]
    slope = float(name.removeprefix("leaky_relu").strip("()") or 0.01)
    return lambda z: np.where(z > 0, z, slope * z), lambda z: np.where(z > 0, 1, slope)


def functions_of(parameters, activation):
    """From the setting: each layer's activation with its derivative, and the final function."""
    count = len(parameters) // 2
    names = [activation] * (count - 1) if isinstance(activation, str) else list(activation)
    final = names.pop() if len(names) >= count and names[-1] in FINALS else None
    return [function_of(name) for name in [*names, "none"][:count]], final


def log_softmax(z):
    shifted = z - z.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def softmax(z):
    return np.exp(log_softmax(z))


def softmax_jacobian(z):
    return softmax(z)[:, :, None] * log_softmax_jacobian(z)


def log_softmax_jacobian(z):
    return np.eye(z.shape[1]) - softmax(z)[:, None, :]


# Each with its derivatives: samples by outputs by logits.
FINALS = {
    "softmax": (softmax, softmax_jacobian),
    "log_softmax": (log_softmax, log_softmax_jacobian),
    "sigmoid": (sigmoid, lambda z: np.eye(z.shape[1]) * (sigmoid(z) * sigmoid(-z))[:, None]),
}


def layer_sums(parameters, x, activation):
    """Each layer's inputs and its sums before the activation; and the last layer's values."""
    found, values = [], x.reshape(len(x), -1)
    functions, _ = functions_of(parameters, activation)
    for weight, bias, (function, _) in zip(
        parameters[::2], parameters[1::2], functions, strict=True
    ):
        found.append((values, values @ weight.T + bias))
        values = function(found[-1][1])
    return found, values


def forward(parameters, x, activation="relu"):
    logits, final = (
        layer_sums(parameters, x, activation)[1],
        functions_of(parameters, activation)[1],
    )
    return FINALS[final][0](logits) if final else logits


def loss_and_slope(logits, y, final=None):
    """Cross-entropy for integer targets, and otherwise the mean square error of the outputs."""
    if y.dtype.kind == "f" and final:
        function, jacobian = FINALS[final]
        loss, slope = loss_and_slope(function(logits), y)
        return loss, np.einsum("so,sol->sl", slope, jacobian(logits))
    if y.dtype.kind == "f":
        return np.mean((logits - y) ** 2), 2 * (logits - y) / y.size
    if final == "sigmoid":
        y = y.reshape(logits.shape)
        return np.mean(np.logaddexp(0, logits) - y * logits), (sigmoid(logits) - y) / y.size
    logs, wanted = log_softmax(logits), np.eye(logits.shape[1])[y]
    return -np.sum(logs * wanted) / len(y), (np.exp(logs) - wanted) / len(y)


def loss_of(parameters, x, y, activation="relu"):
    logits = layer_sums(parameters, x, activation)[1]
    return loss_and_slope(logits, y, functions_of(parameters, activation)[1])[0]


def accuracy_of(parameters, x, y, activation="relu"):
    return np.mean(forward(parameters, x, activation).argmax(axis=1) == y)


def gradients(parameters, x, y, activation):
    functions, final = functions_of(parameters, activation)
    sums, logits = layer_sums(parameters, x, activation)
    loss, slope = loss_and_slope(logits, y, final)
    found = []
    for i in reversed(range(len(sums))):
        slope = slope * functions[i][1](sums[i][1])
        found[:0] = [slope.T @ sums[i][0], slope.sum(axis=0)]
        slope = slope @ parameters[2 * i]
    return loss, found


def updated(value, gradient, moments, step, name="adam", rate=1e-3, **given):
    decay = given.get("weight_decay", 0.01 if name == "adamw" else 0)
    if name == "adamw":
        value = value * (1 - rate * decay)
    else:
        gradient = gradient + decay * value
    if name == "sgd":
        moments[0] = given.get("momentum", 0) * moments[0] + gradient
        return value - rate * moments[0]
    beta1, beta2 = given.get("beta1", 0.9), given.get("beta2", 0.999)
    moments[0] = beta1 * moments[0] + (1 - beta1) * gradient
    moments[1] = beta2 * moments[1] + (1 - beta2) * gradient**2
    root = np.sqrt(moments[1] / (1 - beta2**step)) + given.get("epsilon", 1e-8)
    return value - rate * moments[0] / (1 - beta1**step) / root


def train(parameters, x, y, activation, optimizer, batch, epochs):
    """In the order of the rows. Returns the parameters, and each epoch's mean loss."""
    moments, losses, step = [[0, 0] for _ in parameters], np.zeros(epochs), 0
    for epoch in range(epochs):
        for first in range(0, len(x), batch):
            rows = slice(first, first + batch)
            loss, slopes = gradients(parameters, x[rows], y[rows], activation)
            losses[epoch] += loss * len(x[rows]) / len(x)
            step += 1
            parts = zip(parameters, slopes, moments, strict=True)
            parameters = [updated(*part, step, **optimizer) for part in parts]
    return parameters, losses


def setting_text(value):
    if isinstance(value, dict):
        members = (f"{name} = {setting_text(v)};\n" for name, v in value.items() if v is not None)
        return f"{{ {''.join(members)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(setting_text, value))}]"
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def write_mlp(path="job.cfg", **settings):
    """A setting to a line, from line 1. Those that are None are left out."""
    Path(path).write_text(f"mlp = {setting_text(settings)};\n")
    return path


def save_samples(name, x, y):
    np.save(f"{name}_x.npy", x)
    np.save(f"{name}_y.npy", y)
    return {"x": f"{name}_x.npy", "y": f"{name}_y.npy"}


def random_samples(count, layers, loss="cross_entropy", seed=1):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((count, layers[0]), np.float32)
    if loss == "mse":
        return x, rng.standard_normal((count, layers[-1]), np.float32)
    return x, (x @ rng.standard_normal((layers[0], layers[-1]))).argmax(axis=1)

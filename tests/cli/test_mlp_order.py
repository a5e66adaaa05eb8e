"""The order in which a file's layers run: the only one that fits, or the one that the job names."""

import itertools

import numpy as np
import pytest
from safetensors.numpy import save_file

import networks

from .command import offload
from .mlp import predictions, refused

JOB = {"weights": "m.safetensors", "activation": "tanh", "predict": "x.npy"}


def save_layers(names, widths, biases=True, turned=False):
    """Returns the outputs of the layers in this order."""
    parameters = networks.random_parameters(widths)
    tensors = {}
    for name, weight, bias in zip(names, parameters[::2], parameters[1::2], strict=True):
        tensors[f"{name}.weight"] = np.ascontiguousarray(weight.T if turned else weight, "f4")
        if biases:
            tensors[f"{name}.bias"] = np.float32(bias)
        else:
            bias[:] = 0
    save_file(tensors, "m.safetensors")
    x, _ = networks.random_samples(4, widths)
    np.save("x.npy", x)
    return pytest.approx(networks.forward(parameters, x, "tanh"), abs=1e-5)


@pytest.mark.parametrize(
    ("names", "widths"),
    [
        ("fc_in fc_hidden fc_out", [4, 8, 8, 2]),
        ("fc2 fc9 fc10", [3, 3, 3, 3]),
        ("0_stem 1_body 2_head", [3, 3, 3, 3]),
        ("input hidden.0 hidden.1 hidden.2 final", [4, 8, 8, 8, 8, 2]),
        ("encoder.0 encoder.2 decoder.0 decoder.2", [6, 4, 2, 4, 5]),
        ("stem blocks.0.up blocks.0.down blocks.1.up blocks.1.down", [3, 4, 8, 4, 8, 4]),
        ("fc1 fc3 fc2", [3, 4, 5, 6]),
    ],
)
def test_the_only_order_that_fits_is_taken(names, widths):
    wanted = save_layers(names.split(), widths)
    assert predictions(**JOB) == wanted


@pytest.mark.parametrize(
    ("names", "widths"),
    [
        ("fc_in fc_hidden fc_out", [1, 1, 1, 1]),
        ("encoder.0 decoder.0", [6, 2, 6]),
        ("encoder.1 decoder.0", [3, 3, 3]),
        ("fc1 fc01", [3, 3, 3]),
        ("stem left right top", [3, 4, 4, 4, 2]),
    ],
)
def test_an_order_in_doubt_must_be_named(names, widths):
    wanted = save_layers(names.split(), widths)
    message = refused(**JOB)["message"]
    assert "order = [" in message
    assert all(f'"{name}"' in message for name in names.split())
    assert predictions(order=names.split(), **JOB) == wanted


def test_the_widths_of_the_job_settle_an_autoencoder():
    wanted = save_layers(["encoder.0", "decoder.0"], [6, 2, 6])
    assert predictions(layers=[6, 2, 6], **JOB) == wanted


def test_a_named_order_overrules_numbers():
    wanted = save_layers(["2", "0", "1"], [3, 3, 3, 3])
    assert predictions(order=[2, 0, 1], **JOB) == wanted


@pytest.mark.parametrize(
    ("order", "words"),
    [
        (["a", "b"], 'leaves out "c.weight"'),
        (["a", "b", "d"], '"d" is not a layer'),
        (["a", "b", "b", "c"], "listed twice"),
        (["b", "a", "c"], '"a.weight" takes 3 inputs'),
        ("a", "expected the names"),
    ],
)
def test_a_wrong_order_is_refused(order, words):
    save_layers("abc", [3, 4, 4, 2])
    error = refused(order=order, **JOB)
    assert (error["setting"], words in error["message"]) == ("mlp.order", True), error


def test_an_order_needs_weights():
    assert refused(layers=[3, 2], train={"random": 4}, order=["a"])["setting"] == "mlp.order"


@pytest.mark.parametrize(
    ("names", "biases"), [("fc1 fc2", True), ("fc1 fc2", False), ("stem top", True)]
)
def test_transposed_weights_do_not_run_backwards(names, biases):
    save_layers(names.split(), [4, 8, 2], biases, turned=True)
    assert "outputs x inputs" in refused(**JOB)["message"]


def test_shapes_settle_the_order_exactly_where_one_permutation_chains():
    rng = np.random.default_rng(5)
    counts = set()
    for _ in range(25):
        widths = rng.integers(1, 5, 6).tolist()
        wanted = save_layers(rng.permutation(list("abcde")), widths)
        orders = itertools.permutations(itertools.pairwise(widths))
        count = sum(all(a[1] == b[0] for a, b in itertools.pairwise(order)) for order in orders)
        counts.add(count == 1)
        if count == 1:
            assert predictions(**JOB) == wanted
        else:
            offload(networks.write_mlp(**JOB), "--out", "out", status=2)
    assert counts == {True, False}


def test_the_most_layers_are_ordered_or_refused_without_trying_every_order():
    names = ["".join(letters) for letters in itertools.product("dcba", repeat=4)]
    detours = [w for i in range(85) for w in (1 + i, 100 + i, 1 + i)] + [86, 87]
    wanted = save_layers(names, detours)
    assert predictions(**JOB) == wanted
    wanted = save_layers(["stem", *(f"body.{i}" for i in range(254)), "head"], [3, *[2] * 255, 4])
    assert predictions(**JOB) == wanted
    save_layers(names, [2] * 257)
    assert "order = [" in refused(**JOB)["message"]
    # Any order of the middle leads to two last layers whose numbers contradict their shapes.
    save_layers([*names[:254], "top2", "top1"], [*[2] * 255, 3, 4], biases=False)
    assert "order = [" in refused(**JOB)["message"]

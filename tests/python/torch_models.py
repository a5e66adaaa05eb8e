"""PyTorch modules against their imports. test_models.py runs it with a Python that has PyTorch."""

import copy
import tempfile
import warnings

import numpy as np
import torch
from torch import nn
from torch.nn import functional

import offload

torch.manual_seed(1)
warnings.simplefilter("ignore")
X = torch.randn(9, 6)


class Custom(nn.Module):
    """Its attributes are not in the order of their use, and one is never used."""

    def __init__(self, function):
        super().__init__()
        self.last, self.unused, self.first = nn.Linear(4, 3), nn.Linear(5, 5), nn.Linear(6, 4)
        self.square = nn.Linear(4, 4, bias=False)
        self.register_buffer("mean", torch.randn(2, 1))
        self.function = function

    def forward(self, x):
        return self.function(self, x)


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


def by_functions(m, x):
    x = (x.view(x.size(0), 2, -1) - m.mean.type_as(x)) / 3
    x = functional.leaky_relu(m.first(x.flatten(1).float()), 0.3)
    x = functional.dropout(m.square(x).tanh(), training=m.training)
    x = m.square(1 - x)
    x.relu_()
    x *= 2
    return functional.log_softmax(m.mean[0] + x @ m.last.weight.T, dim=-1)


def with_statistics(norm):
    for tensor in (norm.running_mean, norm.weight.data, norm.bias.data):
        tensor.normal_()
    norm.running_var.uniform_(0.5, 2)
    return norm


def norm(width, **options):
    return with_statistics(nn.BatchNorm1d(width, **options))


def sequential():
    return nn.Sequential(
        nn.Flatten(),
        norm(6),
        nn.Sequential(nn.Linear(6, 8), norm(8, eps=0.1), nn.ReLU(inplace=True), nn.Dropout()),
        *(nn.Linear(8, 8), nn.GELU(), norm(8), nn.Linear(8, 5), nn.PReLU(), nn.Identity()),
        *(nn.Linear(5, 4), nn.Sigmoid(), nn.Linear(4, 3), nn.Softmax(1)),
    )


def altered():
    module = nn.Sequential(
        nn.utils.weight_norm(nn.Linear(6, 5)),
        nn.Tanh(),
        nn.utils.parametrizations.spectral_norm(nn.Linear(5, 4)),
        Doubled(4, 1),
        nn.Sigmoid(),
    )
    module[1].register_forward_hook(lambda _, __, y: y + 1)
    module[3].register_forward_pre_hook(lambda _, x: x[0].relu())
    return module


def assert_matches(module, weights=None, x=X, **settings):
    before = copy.deepcopy(module.state_dict())
    network = offload.MLP(weights=module if weights is None else weights, device="cpu", **settings)
    assert all(part.training for part in module.modules())
    assert all(torch.equal(before[name], x) for name, x in module.state_dict().items())
    is_double = next(module.parameters()).dtype == torch.float64
    expected = (module.eval()(x.double()) if is_double else module.eval().float()(x)).detach()
    assert network.predict(x).shape == expected.shape
    np.testing.assert_allclose(network.predict(x), expected.numpy(), atol=1e-5)
    module.train()


def assert_refused(words, module, x=X):
    try:
        offload.MLP(weights=module, device="cpu").predict(x)
    except ValueError as error:
        message = str(error)
    else:
        message = "accepted"
    assert words in message, (words, message)


def after_first(function):
    return Custom(lambda m, x: function(m, m.first(x)))


def changed_through_a_view(m, x):
    x.view(-1).relu_()
    return m.last(x)


def caught(m, x):
    try:
        x = x if x.sum() > 0 else -x
    except Exception:
        x = x * 1
    return m.last(x)


for module in (sequential(), sequential().double(), sequential().bfloat16(), altered()):
    assert_matches(module)
assert_matches(nn.DataParallel(Custom(by_functions)))
assert_matches(after_first(lambda m, x: (x.std(), m.last(x))[1]))
squeezed = after_first(lambda m, x: (x @ m.last.weight[:1].T).sigmoid().squeeze(1))
assert_matches(squeezed)

IMAGES = X.reshape(9, 1, 2, 3)
assert_matches(sequential(), x=IMAGES)
for for_images in (lambda x: x / 255, lambda x: x.permute(0, 3, 1, 2)):
    module = Custom(lambda m, x, f=for_images: m.first(f(x).flatten(1) if x.dim() == 4 else x))
    assert_matches(module)
    assert_refused("must be (rows, 6)", module, IMAGES)

plain = nn.Sequential(norm(6), nn.Linear(6, 5), norm(5), nn.ReLU(), nn.Linear(5, 4), nn.ReLU())
plain.extend([norm(4), nn.Linear(4, 2)])
assert_matches(plain, plain.state_dict(), activation="relu")

with tempfile.TemporaryDirectory() as folder:
    for module in (sequential(), Custom(by_functions), squeezed):
        axes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "rows"}}}
        old = {"dynamo": False} if torch.__version__ >= "2.5" else {}
        torch.onnx.export(module, (X,), f"{folder}/m.onnx", **axes, **old)
        assert_matches(module, f"{folder}/m.onnx")

REFUSED = {
    'the layer "0" (Conv2d) is not supported': nn.Sequential(nn.Conv2d(1, 2, 3), nn.Linear(6, 2)),
    'the layer "1" (LayerNorm)': nn.Sequential(nn.Linear(6, 2), nn.LayerNorm(2)),
    "(GELU) is the tanh": nn.Sequential(nn.Linear(6, 2), nn.GELU("tanh")),
    "(Softmax) does not take each sample": nn.Sequential(nn.Linear(6, 7), nn.Softmax(0)),
    "own statistics": nn.Sequential(nn.Linear(6, 2), nn.BatchNorm1d(2, track_running_stats=False)),
    "several slopes": after_first(lambda m, x: functional.prelu(x, m.first.bias)),
    "joins two branches": after_first(lambda m, x: x + m.square(x)),
    "training=self.training": after_first(lambda m, x: functional.dropout(x)),
    "changed in place": after_first(changed_through_a_view),
    "bool in the module (Custom)": after_first(caught),
    "numpy in the module": after_first(lambda m, x: torch.from_numpy(x.numpy())),
    "other outputs for the same": after_first(lambda m, x: x / len(x)),
    "other outputs": after_first(lambda m, x: x + torch.randn(4)),
    "rounds its numbers": after_first(lambda m, x: x.to(torch.int32).float()),
    "arguments that are not": after_first(lambda m, x: torch.add(x, 1, alpha=2)),
    "must return one tensor": after_first(lambda m, x: (x, x)),
    "no values yet": nn.LazyLinear(2),
    "fails on one tensor": nn.Bilinear(2, 2, 2),
}
if hasattr(torch.jit, "trace"):
    REFUSED["TorchScript"] = torch.jit.trace(nn.Linear(6, 2), X)
for words, module in REFUSED.items():
    assert_refused(words, module)
print("checked", len(REFUSED))

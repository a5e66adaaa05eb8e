"""ONNX files, written by the onnx package, against its own evaluator."""

import os
from pathlib import Path

import numpy as np
import pytest

from .command import offload
from .mlp import MODEL, predictions, refused, run

onnx = pytest.importorskip("onnx", reason="needs Python 3.11, for onnx")
reference = pytest.importorskip("onnx.reference", reason="needs Python 3.11, for onnx")
helper, numpy_helper, TYPES = onnx.helper, onnx.numpy_helper, onnx.TensorProto

X = np.random.default_rng(5).standard_normal((9, 6)).astype("f4")
ML = "ai.onnx.ml"


@pytest.fixture(autouse=True)
def _inputs(in_empty_folder):
    np.save("x.npy", X)


class Net:
    """`net.Relu(x)` adds a node and gives its output's name. Arrays become initializers."""

    def __init__(self, shape=("n", 6), opset=20, dtype="f4", raw=True):
        self.nodes, self.tensors = [], []
        self.shape, self.opset, self.dtype, self.raw = shape, opset, np.dtype(dtype), raw
        self.random = np.random.default_rng(1)

    def normal(self, *shape):
        return (self.random.standard_normal(shape) / 2).astype(self.dtype)

    def name_of(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value, self.dtype if isinstance(value, float) else None)
        name, kind = f"t{len(self.tensors)}", helper.np_dtype_to_tensor_dtype(array.dtype)
        raw = numpy_helper.from_array(array, name)
        self.tensors.append(raw if self.raw else helper.make_tensor(name, kind, array.shape, array))
        return name

    def __getattr__(self, kind):
        def add(*inputs, **attributes):
            output = f"v{len(self.nodes)}"
            names = [self.name_of(value) for value in inputs]
            self.nodes.append(helper.make_node(kind, names, [output], f"/{kind}", **attributes))
            return output

        return add

    def dense(self, x, inputs=6, outputs=6):
        return self.Gemm(x, self.normal(outputs, inputs), self.normal(outputs), transB=1)

    def norm(self, x, width=6, **attributes):
        scale, shift, mean, root = self.normal(4, width)
        return self.BatchNormalization(x, scale, shift, mean, root**2, epsilon=0.01, **attributes)

    def save(self, outputs, path="m.onnx", **options):
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        outputs = [outputs] if isinstance(outputs, str) else outputs
        graph = helper.make_graph(
            self.nodes,
            "net",
            [helper.make_tensor_value_info("x", kind, self.shape)],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            self.tensors,
        )
        versions = [helper.make_opsetid("", self.opset), helper.make_opsetid(ML, 1)]
        onnx.save(helper.make_model(graph, opset_imports=versions), path, **options)


def evaluated(net, x=X, path="m.onnx"):
    shape = [size if isinstance(size, int) else -1 for size in net.shape or x.shape]
    evaluator = reference.ReferenceEvaluator(onnx.load(path))
    batches = x if shape[0] == 1 or len(shape) == 1 else [x]
    shape = x.shape if shape.count(-1) > 1 else shape
    results = [evaluator.run(None, {"x": b.reshape(shape).astype(net.dtype)})[-1] for b in batches]
    is_vector = results[0].ndim == 1 and len(shape) > 1
    return np.reshape(results, len(x) if is_vector else (len(x), -1)).astype(float)


def predicted(path="m.onnx", *options, **settings):
    run(*options, weights=path, predict="x.npy", **settings)
    return np.load("out/predictions.npy")


def refusal_of(path="m.onnx", *options, **settings):
    return refused(*options, weights=path, predict="x.npy", **settings)["message"]


def all_kinds(n):
    x = n.norm(n.Div(n.Sub("x", n.normal(6)), 3.0))
    x = n.LeakyRelu(n.norm(n.dense(x, 6, 8), 8), alpha=0.2)
    x = n.Dropout(n.norm(x, 8), 0.5, np.array(False))
    x = n.Gelu(n.Add(n.normal(1, 5), n.MatMul(x, n.normal(8, 5))))
    x = n.PRelu(n.MatMul(n.Identity(x), n.Transpose(n.normal(7, 5))), np.float32([-0.3]))
    x = n.Sigmoid(n.dense(n.Tanh(n.dense(n.Relu(n.dense(x, 7, 4)), 4, 4)), 4, 4))
    return n.Softmax(n.dense(n.Sub(2.0, x), 4, 3))


@pytest.mark.parametrize("device", ["cpu", "gpu", "fpga"])
def test_every_kind_of_layer_on_every_device(device):
    net = Net()
    net.save(all_kinds(net))
    assert predicted("m.onnx", "--device", device) == pytest.approx(evaluated(net), abs=2e-6)


def gemm_forms(n):
    x = n.Gemm("x", n.normal(6, 5), n.normal(1, 5), alpha=0.5, beta=-2.0)
    x = n.Gemm(n.Transpose(x), n.normal(4, 5), 0.25, transA=1, transB=1)
    x = n.Tanh(n.Gemm(n.normal(3, 4), x, n.normal(3, 1), transB=1))
    x = n.MatMul(n.normal(3, 3), n.Gemm(n.normal(3, 3), x, transA=1))
    return n.Gemm(x, n.normal(3, 2), "", transA=1)


def gelu_spellings(n):
    x = n.dense("x")
    x = n.dense(n.Mul(n.Mul(x, n.Add(n.Erf(n.Div(x, 2**0.5)), 1.0)), 0.5))
    x = n.dense(n.Mul(x, n.Mul(0.5, n.Add(1.0, n.Erf(n.Mul(x, 0.5**0.5))))))
    x = n.Mul(x, 3.0)
    return n.Mul(n.Mul(0.5, x), n.Sub(1.0, n.Erf(n.Mul(n.Neg(x), 0.5**0.5))))


def computed_shape(n):
    """x.view(x.size(0), -1), after a mean for each channel."""
    x = n.norm(n.Sub("x", n.normal(1, 2, 1)), 2)
    rows = n.Unsqueeze(n.Gather(n.Shape(x), n.Constant(value_int=0)), [0])
    x = n.Reshape(x, n.Concat(rows, n.Constant(value_ints=[-1]), axis=0))
    x = n.Reshape(n.dense(x), n.Concat(n.Slice(n.Shape(x), [0], [1]), [3, 2], axis=0))
    return n.Reshape(n.dense(n.Flatten(x)), [-1, 1])


def constants(n):
    weights = n.Constant(value=numpy_helper.from_array(n.normal(6, 4).astype("f2")))
    x = n.MatMul(n.Cast("x", to=TYPES.FLOAT), n.Cast(weights, to=TYPES.FLOAT))
    x = n.Div(x, n.CastLike(n.Constant(value_int=3), x))
    return n.MatMul(n.Add(x, n.Constant(value_floats=[1.0, 2, 3, 4])), n.normal(4))


GRAPHS = {
    "gemm forms": (gemm_forms, {}),
    "gelu": (gelu_spellings, {}),
    "computed shape": (computed_shape, {"shape": ("n", 2, 3)}),
    "constants": (constants, {}),
    "no layer to fold into": (
        lambda n: n.Mul(n.Tanh(n.Relu(n.dense(n.Tanh(n.Mul("x", 0.5))))), n.normal(6)),
        {},
    ),
    "a zero and a sign": (
        lambda n: n.dense(n.Add(n.Mul("x", np.sign(X[0]) * [0, 1, 1, 1, 1, 1]), 2.0)),
        {"dtype": "f8"},
    ),
    "log softmax": (lambda n: n.LogSoftmax(n.Relu(n.dense("x")), axis=1), {"opset": 11}),
    "sigmoid": (lambda n: n.Squeeze(n.Sigmoid(n.dense("x", 6, 1)), [1]), {"shape": (1, 6)}),
    "one sample": (lambda n: n.Softmax(n.MatMul(n.normal(3, 6), "x"), axis=0), {"shape": (6,)}),
    "fixed batch": (lambda n: n.dense(n.Reshape("x", [9, -1])), {"shape": (9, 3, 2)}),
    "no shape": (lambda n: n.dense(n.Sub("x", n.normal(6))), {"shape": None}),
    "typed float": (gemm_forms, {"raw": False}),
    "typed double": (computed_shape, {"shape": ("n", 2, 3), "raw": False, "dtype": "f8"}),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs_give_what_the_evaluator_gives(name):
    build, options = GRAPHS[name]
    net = Net(**options)
    net.save(build(net))
    assert predicted() == pytest.approx(evaluated(net), abs=1e-5)


def test_gelu_as_tf2onnx_writes_it_with_a_node_that_onnx_lacks():
    net = Net()
    x = net.dense("x")
    net.save(net.Gelu(x))
    expected = evaluated(net)
    net.nodes.pop()
    net.save(net.Mul(net.Mul(0.5, x), net.Erfc(net.Mul(net.Neg(x), 0.5**0.5))))
    assert predicted() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("kind", [TYPES.FLOAT16, TYPES.BFLOAT16])
def test_16_bit_weights(kind, raw):
    net = Net(dtype=helper.tensor_dtype_to_np_dtype(kind), raw=raw)
    weights = net.normal(6, 3)
    net.save(net.MatMul("x", weights))
    assert predicted() == pytest.approx(X @ weights.astype(float), abs=1e-6)


def test_a_mean_that_dwarfs_its_deviation_comes_off_first_and_is_saved():
    net = Net(dtype="f8")
    means = 1.7e12 + np.arange(6.0)
    net.save(net.dense(net.Div(net.Sub("x", means), 2.0)))
    np.save("x.npy", means + X)
    expected = pytest.approx(evaluated(net, means + X), abs=1e-6)
    assert predicted() == expected
    run(weights="m.onnx", train={"random": 4}, epochs=0)
    assert predicted(str(MODEL.rename("saved.safetensors"))) == expected


@pytest.mark.parametrize("first", [lambda n: "x", lambda n: n.Mul("x", 4.0), lambda n: n.norm("x")])
def test_the_jobs_input_scale_comes_before_the_models(first):
    net = Net()
    net.save(net.dense(first(net)))
    assert predicted(input_scale=0.25) == pytest.approx(evaluated(net, X / 4), abs=1e-5)


def test_an_imported_model_is_trained_further():
    net = Net()
    net.save(all_kinds(net))
    np.save("y.npy", X[:, :3].argmax(1))
    data = {"x": "x.npy", "y": "y.npy"}
    epochs = run(weights="m.onnx", train=data, epochs=9, optimizer={"rate": 0.02}, kind="epoch")
    chances = evaluated(net)[np.arange(len(X)), X[:, :3].argmax(1)]
    assert epochs[0]["loss"] == pytest.approx(-np.log(chances).mean(), rel=1e-5)
    assert epochs[-1]["loss"] < epochs[0]["loss"]


@pytest.mark.parametrize("classes", [["no", "yes"], [-1, 7]])
def test_a_binary_classifier_as_skl2onnx_writes_it(classes):
    net = Net()
    x = net.Scaler("x", offset=net.normal(6), scale=net.normal(6), domain=ML)
    p = net.Sigmoid(net.dense(x, 6, 1))
    both = net.Concat(net.Sub(1.0, p), p, axis=1)
    net.save(both)
    expected = evaluated(net)
    names = np.array(classes, "O" if "no" in classes else "i4")
    labels = net.ArrayFeatureExtractor(names, net.ArgMax(both, axis=1), domain=ML)
    net.save([net.Cast(net.Reshape(labels, [-1]), to=TYPES.INT64), net.ZipMap(both, domain=ML)])
    assert predicted() == pytest.approx(expected, abs=1e-6)
    rows = Path("out/predictions.csv").read_text().splitlines()[1:]
    assert [row.split(",")[1] for row in rows] == [str(classes[i]) for i in expected.argmax(1)]


def branches(n):
    x = n.dense("x")
    n.Relu(x)
    return n.Tanh(x)


REFUSED = {
    '"/Conv" (Conv) is not supported': lambda n: n.Conv("x", n.normal(1, 1, 3)),
    "(LayerNormalization) is not": lambda n: n.LayerNormalization(n.dense("x"), n.normal(6)),
    "(Add) joins two branches": lambda n: n.Add(n.dense("x"), "x"),
    "(Mul) joins two branches": lambda n: n.Mul(x := n.dense("x"), n.Sigmoid(x)),
    "(Concat) joins two branches": lambda n: n.Concat(n.dense("x"), "x", axis=1),
    "(Tanh) starts a second branch": branches,
    "(Gelu) is the tanh approximation": lambda n: n.Gelu(n.dense("x"), approximate="tanh"),
    "(Gemm) takes an Erf": lambda n: n.dense(n.Erf("x")),
    "(Mul) takes an Erf": lambda n: n.Mul(x := n.dense("x"), n.Add(n.Erf(x), 2.0)),
    "(DequantizeLinear) belongs to a quantised": lambda n: n.DequantizeLinear("x", 1.0),
    "(MatMul) takes quantised": lambda n: n.MatMul("x", np.ones((6, 2), "i1")),
    "(PRelu) has several numbers": lambda n: n.PRelu(n.dense("x"), n.normal(6)),
    "(Softmax) is not along": lambda n: n.Softmax(n.dense("x"), axis=0),
    "(LogSoftmax) is not along": lambda n: n.LogSoftmax(n.Reshape(n.dense("x"), [0, 2, 3])),
    '"/Gemm" follows the softmax': lambda n: n.dense(n.Softmax(n.dense("x"))),
    "(Dropout) is in training": lambda n: n.Dropout(n.dense("x"), 0.5, np.array(True)),
    "(BatchNormalization) is in training": lambda n: n.norm(n.dense("x"), training_mode=1),
    "(Cast) rounds": lambda n: n.Cast(n.dense("x"), to=TYPES.INT32),
    "(Cast) rounds its": lambda n: n.dense(n.Cast(n.Cast("x", to=TYPES.FLOAT16), to=TYPES.FLOAT)),
    "(Gemm) does not take each sample": lambda n: n.dense(n.Reshape("x", [-1, 3]), 3),
    "(Gemm) does not take each": lambda n: n.Gemm("x", n.normal(6, 2), transA=1),
    "(Gemm) has weights that do not fit": lambda n: n.dense("x", 5),
    "(Add) has a constant whose shape": lambda n: n.Add(n.dense("x", 6, 1), n.normal(4)),
    "(Div) divides by the samples": lambda n: n.Div(1.0, n.dense("x")),
    "gives NaN or infinity": lambda n: n.Div(n.dense("x"), np.zeros(6, "f4")),
    "holds NaN or infinity": lambda n: n.MatMul("x", np.full((6, 2), np.nan, "f4")),
    'the output "v0" is not the last': lambda n: [x := n.dense("x"), n.Softmax(x)],
    "gives no scores": lambda n: n.ArgMax(n.dense("x"), axis=1),
    "has no dense layer": lambda n: n.Relu("x"),
}


@pytest.mark.parametrize("words", REFUSED)
def test_other_graphs_are_refused_by_their_node(words):
    net = Net()
    net.save(REFUSED[words](net))
    message = refusal_of()
    assert "m.onnx" in message
    assert words in message


def test_a_job_may_not_contradict_the_model():
    net = Net()
    net.save(net.dense(net.Tanh(net.dense("x"))))
    assert 'activation = "tanh"' in refusal_of(activation="relu")
    assert "its own order" in refusal_of(order=["a", "b"])


def test_external_data_stays_in_the_models_folder():
    net = Net()
    Path("in").mkdir()
    net.save(
        all_kinds(net), "in/m.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    assert predicted("in/m.onnx") == pytest.approx(evaluated(net, path="in/m.onnx"), abs=2e-6)
    Path("in/w").rename("w")
    assert "in/w does not exist" in refusal_of("in/m.onnx")
    Path("in/w").write_bytes(Path("w").read_bytes()[:-1])
    assert "in/w is damaged (it is truncated" in refusal_of("in/m.onnx")
    Path("in/link").symlink_to("../w")
    model = onnx.load("in/m.onnx", load_external_data=False)
    for location in ("../w", str(Path("w").resolve()), "link"):
        model.graph.initializer[0].external_data[0].value = location
        Path("in/m.onnx").write_bytes(model.SerializeToString())
        assert "outside the model's folder" in refusal_of("in/m.onnx")


def test_resume_notices_changed_external_data():
    net = Net()
    net.save(net.dense("x"), save_as_external_data=True, location="w", size_threshold=0)
    job = {"weights": "m.onnx", "train": {"random": 8}}
    run(**job)
    run("--resume", epochs=2, **job)
    os.utime("w", ns=(0, 0))
    assert "m.onnx" in refused("--resume", epochs=3, **job)["message"]


def test_standardizing_does_not_replace_the_models_own_factor():
    net = Net()
    net.save(net.dense(net.Div("x", 4.0)))
    assert "input_scale = 0.25" in refusal_of(train={"random": 8}, standardize=True)


def field(number, body):
    size, prefix = len(body), bytearray([number << 3 | 2])
    while size > 127:
        prefix.append(size & 127 | 128)
        size >>= 7
    return bytes([*prefix, size]) + body


def test_damaged_and_absurd_files_are_refused():
    net = Net()
    net.save(net.dense("x"))
    good, model = Path("m.onnx").read_bytes(), onnx.load("m.onnx")
    model.graph.initializer[0].dims[0] = 1 << 40
    nested = b""
    for _ in range(3000):
        nested = field(1, field(4, b"If") + field(5, field(6, nested)))
    cases = [
        *((good[:size], "truncated") for size in (0, 2, len(good) // 2, len(good) - 1)),
        (model.SerializeToString(), "does not fit its shape"),
        (field(7, nested), "(If) is not supported"),
        (field(7, field(1, b"") * 500_000), "far too many fields"),
        (field(7, field(1, b"")) * 100_000, "far too many fields"),
    ]
    for content, words in cases:
        Path("m.onnx").write_bytes(content)
        assert words in refusal_of()
    os.truncate("m.onnx", 1 << 30)
    assert "raise --memory" in refusal_of("m.onnx", "--memory", "64M")


def test_names_reach_the_terminal_as_text():
    net = Net()
    net.save(getattr(net, "\x1b[2J")("x"))
    refused_job = 'mlp = { weights = "m.onnx"; predict = "x.npy"; };'
    Path("job.cfg").write_text(refused_job)
    assert "\x1b" not in offload("job.cfg", "--out", "out", status=2).stderr


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [
        ("m.pt", b"PK\3\4", "torch.onnx.export"),
        ("m.PTH", b"\x80\2", "torch.onnx.export"),
        ("m.pkl", b"\x80\4", "offload.MLP(weights=model).save"),
        ("m.joblib", b"x\x9c", "offload.MLP(weights=model).save"),
        ("m.onnx", b"\x80\5", "a pickle"),
        ("m.keras", b"PK\3\4", 'format="onnx"'),
        ("m", b"\x89HDF", 'format="onnx"'),
        ("m.onnx", b"version https://git-lfs.github.com", "git lfs pull"),
    ],
)
def test_other_formats_are_refused_by_name(name, start, words):
    Path(name).write_bytes(start + bytes(40))
    assert words in refusal_of(name)


def test_contents_count_for_more_than_the_name():
    net = Net()
    net.save(net.dense("x"))
    expected = evaluated(net)
    Path("m.onnx").rename("m.pt")
    assert predictions(weights="m.pt", predict="x.npy") == pytest.approx(expected, abs=1e-6)

"""Small ONNX models, encoded here since not every Python that runs the tests has that package."""

import struct
from collections.abc import Iterator

import numpy as np

TYPES = {"float32": 1, "int64": 7, "float16": 10, "float64": 11}
Value = int | float | str | bytes


def varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, *values: Value) -> bytes:
    def one(value: Value) -> bytes:
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        if isinstance(value, float):
            return varint(number << 3 | 5) + struct.pack("<f", value)
        body = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(body)) + body

    return b"".join(map(one, values))


def tensor(name: str, array: np.ndarray) -> bytes:
    start = field(1, *array.shape) + field(2, TYPES[array.dtype.name]) + field(8, name)
    return start + field(9, array.tobytes())


def node(line: str, *attributes: tuple[str, bytes]) -> bytes:
    """From "OUTPUT TYPE INPUT...", where a TYPE that starts with ml. is of that domain."""
    output, kind, *inputs = line.split()
    domain = field(7, "ai.onnx.ml") if kind.startswith("ml.") else b""
    named = [field(1, name) + value for name, value in attributes]
    start = field(1, *inputs) + field(2, output) + field(4, kind.removeprefix("ml."))
    return start + field(5, *named) + domain


def model(shape: list[int], outputs: str, *nodes: bytes) -> bytes:
    dimensions = field(1, *(field(1, size) for size in shape))
    x = field(1, "x") + field(2, field(1, field(1, 1) + field(2, dimensions)))
    place = [field(1, "location") + field(2, "w"), field(1, "offset") + field(2, "8")]
    tensors = [
        tensor("w", np.ones((6, 6), "f4")),
        tensor("v", np.ones((6, 1), "f2")),
        tensor("b", np.arange(6.0)),
        tensor("first", np.array([0])),
        tensor("rest", np.array([-1])),
        field(2, 1) + field(8, "one") + field(4, 1.0),
        field(1, 6, 6) + field(2, 1) + field(8, "far") + field(13, *place) + field(14, 1),
        field(1, 2) + field(2, 8) + field(8, "classes") + field(6, "no", "yes"),
    ]
    graph = field(1, *nodes) + field(5, *tensors) + field(11, x)
    graph += field(12, *(field(1, name) for name in outputs.split()))
    return field(1, 9) + field(7, graph) + field(8, field(2, 20))


def classifier() -> bytes:
    """It takes 6 inputs, and needs no other file."""
    axis = ("axis", field(3, 1))
    return model(
        [0, 6],
        "label map",
        node("a ml.Scaler x", ("offset", field(7, 1.0)), ("scale", field(7, *[2.0] * 6))),
        node("c Cast v", ("to", field(3, 1))),
        node("z MatMul a c"),
        node("p Sigmoid z"),
        node("q Sub one p"),
        node("both Concat q p", axis),
        node("best ArgMax both", axis),
        node("label ml.ArrayFeatureExtractor classes best"),
        node("map ml.ZipMap both"),
    )


def onnx() -> Iterator[bytes]:
    yield classifier()
    lines = (
        "s Shape x, n Gather s first, t Concat n rest, a Reshape x t, c BatchNormalization a b b b "
        "b, d Gemm c w b, e Div d one, f Erf e, g Add f one, h Mul d g, i Transpose far, j MatMul "
        "h i, k PRelu j one, l Dropout k, m Unsqueeze l rest, o Squeeze m, p Flatten o, y Softmax p"
    )
    yield model([0, 2, 3], "y", *map(node, lines.split(",")))
    yield model(
        [1, 6],
        "y",
        node("k Constant", ("value", field(5, tensor("", np.ones((6, 1), "f4"))))),
        node("a Gemm w x k", ("transB", field(3, 1)), ("alpha", field(2, 0.5))),
        node("c Transpose a", ("perm", field(8, 1, 0))),
        node("s Shape c"),
        node("t Slice s first rest"),
        node("d Gelu c", ("approximate", field(4, "none"))),
        node("e LeakyRelu d"),
        node("y Mul e b"),
    )

"""Formulas and networks unlike the targets', none of which may be slower than NumPy or PyTorch."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from liboffload import Array, Device, Formula

from ..measure import Row, Settings, Verdict, against_fastest_peer, race, timed
from ..workloads import OFFLOAD_TOLERANCE, WrongResult
from .mlp import Training, run_training

SHARE_OF_LARGE_INPUTS = 8
NUMPY = dict(vars(np))


@dataclass(frozen=True)
class Cliff:
    name: str
    text: str  # of x and w
    dtype: str = "float32"
    last_axes: tuple[int, ...] = (2048,)
    fortran: bool = False
    statements: str = ""  # that come before the text

    @property
    def summary(self) -> str:
        lines = self.statements.splitlines()
        return f"{lines.count(lines[-1])} lines of {lines[-1]}" if lines else self.text


CLIFFS = [
    Cliff("float64", "sum(exp(-x * x) * sin(w) + sqrt(abs(x)))", "float64"),
    Cliff("float64-axes", "std(x, axis=0)", "float64"),
    Cliff("complex128", "sum(x * conj(w))", "complex128"),
    Cliff("tall", "mean(x * w, axis=0)", last_axes=(17,)),
    Cliff("tall-rows", "max(x, axis=1)", last_axes=(40,)),
    Cliff("three-columns", "sqrt(sum(x * x, axis=1))", last_axes=(3,)),
    Cliff("centred", "x - mean(x, axis=0)", last_axes=(3,)),
    Cliff("histogram", "histogram(x, bins=64, range=(-4, 4))[0]"),
    Cliff("masks", "sum(where((x > 0) & (w < 1), x, 0))"),
    Cliff("saved-mask", "(x > 0) | (w > 0)"),
    Cliff("saved", "2 * x + w"),
    Cliff("softmax", "exp(x) / sum(exp(x), axis=1, keepdims=True)", last_axes=(1000,)),
    Cliff("bytes", "mean(x)", "uint8"),
    Cliff("uint8-sum", "sum(x)", "uint8"),
    Cliff("uint16-sum", "sum(x)", "uint16"),
    Cliff("uint16-stack", "sum(x, axis=0)", "uint16"),
    Cliff("uint16-bits", "sum((x >> 2) & 7)", "uint16"),
    Cliff("int64-ticks", "sum(x % 60 + x // 1000)", "int64"),
    Cliff("product", "prod(1 + x / 4096)", "float64"),
    Cliff("tanh", "tanh(x)"),
    Cliff("argmax", "argmax(x)"),
    Cliff("middle-axis", "sum(x, axis=1)", last_axes=(256, 256)),
    Cliff("fortran", "sum(x, axis=0)", fortran=True),
    Cliff("fortran-saved", "2 * x + w", fortran=True),
    Cliff("fortran-mean", "x - mean(x, axis=0)", fortran=True),
    Cliff("four-axes", "x - mean(x, axis=1, keepdims=True)", last_axes=(32, 64, 64)),
    Cliff("fortran-4", "x - mean(x, axis=1, keepdims=True)", last_axes=(32, 64, 64), fortran=True),
    Cliff("chain-16", "x", statements="x = abs(x)\n" + "x = tanh(x / mean(x))\n" * 16),
    Cliff("chain-64", "x", statements="x = abs(x)\n" + "x = tanh(x / mean(x))\n" * 64),
    Cliff("small-operand", "sum(x * x * (abs(w[0]) ** 2.5 * exp(-w[0])))"),
    Cliff("stencil", "x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2] - 4 * x[1:-1, 1:-1]"),
    Cliff("roll", "roll(x, 1, axis=1) - x"),
    Cliff("times-vector", "x @ w[0]"),
]
NETWORKS = [
    Training("odd-widths", (37, 101, 53, 3), 50, 10_000, 1),
    Training("one-sample", (300, 65, 5), 1, 2_000, 1),
    Training("deep", (16, *[33] * 8, 4), 64, 20_000, 1),
    Training("wide", (50, 4097, 1001), 333, 2_000, 1),
]


def make_input(cliff: Cliff, elements: int, seed: int) -> Array:
    fewest_rows = 3  # for a stencil
    shape = (max(elements // int(np.prod(cliff.last_axes)), fewest_rows), *cliff.last_axes)
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *shape))
    kind = np.dtype(cliff.dtype).kind
    values = real + 1j * imaginary if kind == "c" else abs(30 * real) if kind in "iu" else real
    return np.asarray(values, cliff.dtype, order="F" if cliff.fortran else "C")


def run(cliff: Cliff, settings: Settings) -> list[Verdict]:
    elements = settings.shape[0] * settings.shape[1] // SHARE_OF_LARGE_INPUTS
    text = f"{cliff.statements}result = {cliff.text}"
    code = compile(text, cliff.name, "exec")

    def evaluate(arrays: dict[str, Array]) -> Array:
        names = dict(arrays)
        exec(code, NUMPY, names)
        return names["result"]

    inputs = {n: make_input(cliff, elements, i) for i, n in enumerate("xw") if n in code.co_names}
    wide_type = {"f": np.float64, "c": np.complex128}.get(np.dtype(cliff.dtype).kind, np.int64)
    wide: dict[str, Array] = {name: x.astype(wide_type) for name, x in inputs.items()}
    expected = np.asarray(evaluate(wide), complex)

    def check(outputs: dict[str, Array]) -> None:
        error = np.max(np.abs(outputs["result"] - expected))
        if not error <= OFFLOAD_TOLERANCE * np.max(np.abs(expected)):
            raise WrongResult(f"offload is wrong by {error:.2g}")
        outputs["result"].fill(0)

    with Device("cpu") as device, Formula(device, text, inputs, ["result"], True) as formula:
        samplers = {"offload": timed(formula.run, check)}
        if "numpy" in settings.peers:
            samplers["numpy"] = timed(partial(evaluate, inputs), lambda _: None)
        return against_fastest_peer(race(samplers, settings.samples), settings.peers, 1)


ROWS = [
    *(Row(each.name, "cliffs", each.summary, partial(run, each)) for each in CLIFFS),
    *(
        Row(each.name, "cliffs", f"training {list(each.widths)}", partial(run_training, each))
        for each in NETWORKS
    ),
]

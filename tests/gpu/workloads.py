"""The work whose calls and kernels are examined. recording.py runs each in a process of its own."""

import functools
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.measure import FULL_SHAPE
from bench.workloads import WORKLOADS as BENCHMARK
from bench.workloads import Workload
from liboffload import COMMAND, PRECISIONS, ROOT, Device, Formula, Gemm, Kept

DEVICE = "gpu:0"
FORMULAS = (
    *BENCHMARK,
    Workload("histogram", "", "h = histogram(x, 64, (-4, 4))[0]", "float32", ("x",), ("h",), 0),
)
PRODUCT_SIDE = 4096
# Layers, batch and activation.
NETWORKS = {
    "M1a": ([1000, 64, 2], 32, "relu"),
    "M1b": ([1000, 256, 2], 128, "relu"),
    "M1c": ([1000, 1024, 2], 1024, "relu"),
    "M2": ([1, 8, 256, 256, 8, 1], 256, "tanh"),
    "M3": ([784, 256, 128, 10], 128, "relu"),
}


def start_counting() -> None:
    with Path(os.environ["NULL_GPU_FOLDER"], "calls").open("a") as calls:
        calls.write("start\n")


def count_second_run(run: Callable[[], object]) -> None:
    """The first builds kernels and fills caches. Leaving at once keeps closing out of the count."""
    run()
    start_counting()
    run()
    sys.stdout.flush()
    os._exit(0)


def formula(workload: Workload, kept: bool) -> None:
    """Results come back to the host either way."""
    inputs = {name: np.zeros(FULL_SHAPE, workload.dtype) for name in workload.inputs}
    device = Device(DEVICE, {} if kept else {"resident": "true"})
    compiled = Formula(device, workload.text, inputs, workload.results)
    if kept:
        arrays = [Kept(device, array) for array in inputs.values()]
        count_second_run(lambda: compiled.run_kept(arrays, list(compiled.outputs.values())))
    count_second_run(compiled.run)


def product(precision: str) -> None:
    array = np.zeros((PRODUCT_SIDE, PRODUCT_SIDE), "f8" if precision == "fp64" else "f4")
    device = Device(DEVICE)
    gemm = Gemm(device, PRODUCT_SIDE, PRODUCT_SIDE, PRODUCT_SIDE, precision=precision)
    count_second_run(gemm.bind(*(Kept(device, array) for _ in "abc")))


def job(*arguments: str | Path) -> None:
    subprocess.run([COMMAND, "--device", DEVICE, "--quiet", *arguments], check=True)


def training(network: str, steps: int) -> None:
    layers, batch, activation = NETWORKS[network]
    file = Path(os.environ["NULL_GPU_FOLDER"], "job.cfg")
    file.write_text(
        f'mlp = {{ layers = {layers}; batch = {batch}; activation = "{activation}"; '
        f"train = {{ random = {steps * batch}; }}; }};"
    )
    job(file)


WORKLOADS: dict[str, Callable[..., None]] = {
    **{each.name: functools.partial(formula, each, True) for each in FORMULAS},
    **{f"{each.name}-resident": functools.partial(formula, each, False) for each in BENCHMARK},
    "round": functools.partial(job, ROOT / "examples/round.cfg"),
    **{f"product-{each}": functools.partial(product, each) for each in (*PRECISIONS, "fp64")},
    **{name: functools.partial(training, name) for name in NETWORKS},
}

if __name__ == "__main__":
    WORKLOADS[sys.argv[1]](*map(int, sys.argv[2:]))

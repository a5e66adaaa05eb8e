"""Matrix products through offload.h, against tuned libraries, each called in a loop of C.

No contender may pack an operand ahead of its turn. A smaller --shape caps every size at its rows.
"""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from ..blas import OPERATIONS_PER_SAMPLE, Product, find_library
from ..measure import FULL_SHAPE, Row, Settings, Verdict, against_fastest_peer, race

Sizes = tuple[int, int, int]

# m, n and k, and the ratio to the fastest peer that they must reach.
TARGETS: dict[Sizes, float] = {
    **{(size, size, size): 0.95 for size in (256, 1000, 1023, 1024, 2048)},
    **dict.fromkeys([(64, 64, 64), (32, 64, 1000), (128, 256, 1000), (1, 256, 256)], 1.0),
    (256, 2, 1024): 2.0,
}
WIDE_SIZES, WIDE_TARGET = (1000, 1000, 1000), 0.9
WIDE_ROWS = {"gemm-f64": "float64", "gemm-c64": "complex64", "gemm-c128": "complex128"}
CPU_PEERS = {"mkl": "mkl", "onednn": "onednn", "blis": "blis", "numpy": "openblas"}


def make_product(sizes: Sizes, settings: Settings, dtype: str = "float32") -> Product:
    m, n, k = (min(size, settings.shape[0]) for size in sizes)
    return Product(m, n, k, settings.folder, dtype)


def find_peers(names: Mapping[str, str], settings: Settings) -> dict[str, str]:
    found = {}
    for name in (names[peer] for peer in settings.peers if peer in names):
        if library := find_library(name):
            found[name] = library
        else:
            print(f"  warning: {name} is not installed, and is left out")
    return found


def compete(
    product: Product, contenders: Mapping[str, str], threads: int, settings: Settings
) -> dict[str, float]:
    calls = max(1, round(OPERATIONS_PER_SAMPLE / product.operations))
    calls = calls if settings.shape == FULL_SHAPE else 1
    with ExitStack() as stack:
        samplers = {
            name: stack.enter_context(product.contender(name, where, threads, calls))
            for name, where in contenders.items()
        }
        return race(samplers, settings.samples, product.operations, "GFLOP/s")


def labelled(label: str, verdicts: list[Verdict]) -> list[Verdict]:
    return [replace(verdict, label=label) for verdict in verdicts]


def run_on_cpu(sizes: Sizes, dtype: str, target: float, settings: Settings) -> list[Verdict]:
    names = {x: y for x, y in CPU_PEERS.items() if dtype == "float32" or x != "onednn"}
    product, peers = make_product(sizes, settings, dtype), find_peers(names, settings)
    verdicts = []
    for threads, label in ((1, "1 thread"), (2, "2 threads"))[: len(os.sched_getaffinity(0))]:
        print(f" {label}")
        medians = compete(product, {"offload": "cpu"} | peers, threads, settings)
        verdicts += labelled(label, against_fastest_peer(medians, list(peers), target))
    return verdicts


def run_emulated(settings: Settings) -> list[Verdict]:
    product = make_product((1024, 1024, 1024), settings)
    peers = find_peers({"clblast": "clblast"}, settings)
    print(" emulated on PoCL; A and B stay on the device, and C comes back")
    cores = len(os.sched_getaffinity(0))
    medians = compete(product, {"offload": "gpu:emu"} | peers, cores, settings)
    return labelled("emulated", against_fastest_peer(medians, list(peers), 1.0))


def row_for(sizes: Sizes) -> Row:
    name = f"gemm-{sizes[0]}" if len(set(sizes)) == 1 else "{}x{}x{}".format(*sizes)
    title = "a product with m = {}, n = {}, k = {}".format(*sizes)
    return Row(name, "gemm", title, partial(run_on_cpu, sizes, "float32", TARGETS[sizes]))


def wide_row(name: str, dtype: str) -> Row:
    title = f"a {dtype} product of size {WIDE_SIZES[0]}"
    return Row(name, "gemm", title, partial(run_on_cpu, WIDE_SIZES, dtype, WIDE_TARGET))


ROWS = [
    *map(row_for, TARGETS),
    *(wide_row(*each) for each in WIDE_ROWS.items()),
    Row("gemm-gpu", "gemm", "a product of size 1024 on gpu:emu, against CLBlast", run_emulated),
]

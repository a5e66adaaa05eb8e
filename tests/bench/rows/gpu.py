"""A real NVIDIA GPU against CuPy and cuBLAS. Without one, or without CuPy, the rows say so."""

import importlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from liboffload import COMMAND, Array, Device, Gemm, OffloadError

from ..measure import Row, Sampler, Settings, Verdict, race, timed
from ..workloads import F1, Case, WrongResult, normal_array, output_of

GPU = "gpu:0"
PRODUCT_SIZE = 4096
READ_PIECE = 1 << 20
# A GPU that has been idle is slow for its first launches, so a sample is the mean of several.
REPEATS = 20


def share_verdict(what: str, share: float, must_reach: float) -> Verdict:
    return Verdict(f"{share:.1%} of {what}", f"{must_reach:.0%}", share >= must_reach)


def waited(cupy: Any, work: Callable[[], Any]) -> Sampler:
    def work_and_wait() -> None:
        for _ in range(REPEATS):
            work()
        cupy.cuda.runtime.deviceSynchronize()

    sample = timed(work_and_wait, lambda _: None)
    return lambda: sample() / REPEATS


def by_device_clock(sample: Sampler, prepared: Gemm) -> Sampler:
    def kernel_seconds() -> float:
        sample()
        return float(prepared.counters.kernel_seconds)

    return kernel_seconds


def reduction_kernels(cupy: Any, arrays: Sequence[Any]) -> Callable[[], Sequence[Any]]:
    """A ReductionKernel fills the GPU only if it has many results, so rows come first."""
    inputs = "complex64 core, complex64 u, complex64 v, complex64 c"
    term = "2.0f * core * u + v * conj(c)"
    total = cupy.ReductionKernel(inputs, "complex64 y", term, "a + b", "y = a", "0")
    energy = cupy.ReductionKernel(inputs, "float32 y", f"norm({term})", "a + b", "y = a", "0")
    peak = cupy.ReductionKernel(inputs, "float32 y", f"norm({term})", "max(a, b)", "y = a", "0")
    return lambda: [
        total(*arrays, axis=1).sum().get(),
        energy(*arrays, axis=1).sum().get(),
        peak(*arrays, axis=1).max().get(),
    ]


def run_resident(cupy: Any, settings: Settings) -> list[Verdict]:
    case = Case(F1, settings.shape)
    arrays = [cupy.asarray(array) for array in case.arrays]
    source = cupy.concatenate(arrays[:2])
    copy = cupy.empty_like(source)
    with Device(GPU, {"resident": "true"}) as device, case.compile(device) as formula:
        ours = timed(formula.run, lambda _: case.check_outputs(formula), REPEATS)
        samplers = {
            "offload": ours,
            "ReductionKernel": case.sampler("cupy", reduction_kernels(cupy, arrays), REPEATS),
            "copy on the device": waited(cupy, partial(cupy.copyto, copy, source)),
        }
        medians = race(samplers, settings.samples, case.bytes)
        if formula.counters.bytes_to_device >= case.arrays[0].nbytes:
            raise WrongResult("the inputs did not stay on the GPU")
    ratio = medians["ReductionKernel"] / medians["offload"]
    return [
        share_verdict("its bandwidth", medians["copy on the device"] / medians["offload"], 0.9),
        Verdict(f"{ratio:.2f}x CuPy's ReductionKernel", "1x", ratio >= 1),
    ]


def read_share(paths: Sequence[Path], room: Array, threads: int, thread: int) -> None:
    piece = room[thread * READ_PIECE : (thread + 1) * READ_PIECE]
    for path in paths:
        with path.open("rb", buffering=0) as file:
            for offset in range(thread * READ_PIECE, path.stat().st_size, threads * READ_PIECE):
                os.preadv(file.fileno(), [piece.data], offset)


def run_files(cupy: Any, settings: Settings) -> list[Verdict]:
    case = Case(F1, settings.shape)
    job, paths = case.write_job(settings.folder)
    pinned = np.frombuffer(cupy.cuda.alloc_pinned_memory(case.bytes), np.uint8, case.bytes)
    on_device = cupy.empty(case.bytes, np.uint8)
    threads = len(os.sched_getaffinity(0))

    def second_round() -> float:
        """The first one also pins the buffers."""
        output = output_of([COMMAND, "--device", GPU, "--json", "--set", "rounds.count=2", job])
        return float(case.check_events(output)["round"]["seconds"])

    with ThreadPoolExecutor(threads) as pool:
        read = partial(read_share, paths, pinned, threads)
        limits = {
            "reading": timed(lambda: list(pool.map(read, range(threads))), lambda _: None),
            "pinned transfer": waited(cupy, partial(on_device.set, pinned)),
        }
        medians = race({"offload": second_round} | limits, settings.samples, case.bytes)
    slower = max(limits, key=medians.__getitem__)
    return [share_verdict(slower, medians[slower] / medians["offload"], 0.85)]


def run_product(cupy: Any, settings: Settings) -> list[Verdict]:
    size = PRODUCT_SIZE
    a, b = (normal_array((size, size), "float32", seed) for seed in (1, 2))
    c = np.empty_like(a)
    expected = a[::61].astype(np.float64) @ b

    def check(product: Array) -> None:
        if not np.abs(product[::61] - expected).max() <= 1e-5 * np.abs(expected).max():
            raise WrongResult("the product is wrong, or was made in TF32")
        product.fill(np.nan)

    there = [cupy.asarray(each) for each in (a, b, c)]
    check(cupy.matmul(*there[:2]).get())
    with Device(GPU) as device, Gemm(device, size, size, size) as gemm:
        samplers = {
            "offload's kernel": by_device_clock(timed(partial(gemm.run, a, b, c), check), gemm),
            "cuBLAS": waited(cupy, partial(cupy.matmul, *there[:2], out=there[2])),
        }
        medians = race(samplers, settings.samples, 2 * size**3, "GFLOP/s")
    return [share_verdict("cuBLAS", medians["cuBLAS"] / medians["offload's kernel"], 0.8)]


def with_gpu(run: Callable[[Any, Settings], list[Verdict]], settings: Settings) -> list[Verdict]:
    try:
        with Device(GPU) as device:
            print(f"  on {device.info.name.decode()}")
        cupy = importlib.import_module("cupy")
    except (OffloadError, ImportError) as error:
        print(f"  not measured: {error}")
        return []
    return run(cupy, settings)


ROWS = [
    Row("gpu-resident", "gpu", "F1 on resident inputs", partial(with_gpu, run_resident)),
    Row("gpu-files", "gpu", "F1 on cached files", partial(with_gpu, run_files)),
    Row("gpu-gemm", "gpu", f"a product of size {PRODUCT_SIZE}", partial(with_gpu, run_product)),
]

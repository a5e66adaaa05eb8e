"""The mean frame of compressed HDF5 frames that are ten times the memory budget.

Everyone is timed from opening the cached file to having the mean: the command by its own `round`
event. h5py unpacks under one lock, so Dask also runs in worker processes that are already started.
"""

import multiprocessing
import os
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from liboffload import Array

from ..measure import Row, Settings, Verdict, against_fastest_peer, race, timed
from ..workloads import WrongResult, events_of

MIB = 2**20
KEY = "/entry/data"
FRAMES = 1280
# In one of Dask's blocks. Processes need large ones, and then use far more memory than the budget.
THREAD_FRAMES, PROCESS_FRAMES = 16, 160
DISTINCT_FRAMES = 40
OVERHEAD = 16 * MIB  # of the program, beside the budget


def write_frames(path: Path, count: int, side: int) -> Array:
    """Photon counts in rings, a chunk to a frame, shuffled and gzipped. Returns their mean."""
    rng = np.random.default_rng(0)
    radius = np.hypot(*np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j])
    frames = rng.poisson(20 + 200 * np.cos(12 * radius) ** 8, (DISTINCT_FRAMES, side, side))
    with h5py.File(path, "w") as file:
        options = {"chunks": (1, side, side), "compression": "gzip", "shuffle": True}
        data = file.create_dataset(KEY, (count, side, side), np.uint16, **options)
        data[:DISTINCT_FRAMES] = frames
        for frame in range(DISTINCT_FRAMES, count):
            _, packed = data.id.read_direct_chunk((frame % DISTINCT_FRAMES, 0, 0))
            data.id.write_direct_chunk((frame, 0, 0), packed)
    shares = np.bincount(np.arange(count) % DISTINCT_FRAMES) / count
    return np.tensordot(shares, frames, 1)


def mean_by_h5py(path: Path) -> Array:
    with h5py.File(path) as file:
        data = file[KEY]
        frame, total = np.empty(data.shape[1:], data.dtype), np.zeros(data.shape[1:], np.uint32)
        for index in range(len(data)):
            data.read_direct(frame, index)
            total += frame
        return total / len(data)


class Reopened:
    """A dataset that can be sent to another process."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with h5py.File(path) as file:
            self.shape, self.dtype, self.ndim = file[KEY].shape, file[KEY].dtype, file[KEY].ndim

    def __getitem__(self, index: tuple[slice, ...]) -> Array:
        with h5py.File(self.path) as file:
            return np.asarray(file[KEY][index])


def mean_by_dask(path: Path, workers: Executor | None) -> Array:
    import dask.array

    if workers:
        blocks = (PROCESS_FRAMES, -1, -1)
        frames = dask.array.from_array(Reopened(path), blocks, name=False, inline_array=True)
        mean = frames.mean(axis=0).compute(scheduler="processes", pool=workers, chunksize=1)
        return np.asarray(mean)
    with h5py.File(path) as file:
        frames = dask.array.from_array(file[KEY], (THREAD_FRAMES, -1, -1), name=False)
        return np.asarray(frames.mean(axis=0).compute())


def run(settings: Settings) -> list[Verdict]:
    side = max(settings.shape[0] // 8, 16)
    budget = max(FRAMES * side * side * 2 // 10, 4 * MIB)
    paths = {count: settings.folder / f"{count}.h5" for count in (FRAMES, FRAMES // 4)}
    means = {count: write_frames(path, count, side) for count, path in paths.items()}
    peaks = dict.fromkeys(paths, 0)

    def check(name: str, count: int, mean: Array) -> None:
        if not np.allclose(mean, means[count], rtol=1e-12, atol=0):
            raise WrongResult(f"the mean frame of {name} is wrong")

    def ours(count: int) -> float:
        result = settings.folder / "mean.npy"
        source = f"x={paths[count]}:{KEY}"
        events = events_of("eval", "mean(x, axis=0)", source, "--memory", str(budget), "-o", result)
        check("offload", count, np.load(result))
        result.unlink()
        peaks[count] = max(peaks[count], events[-1]["peak_memory_bytes"])
        return float(next(event["seconds"] for event in events if event["event"] == "round"))

    ours(FRAMES // 4)
    peers = {}
    with ExitStack() as stack:
        if "h5py" in settings.peers:
            peers["h5py"] = partial(mean_by_h5py, paths[FRAMES])
        if "dask" in settings.peers:
            cores, context = len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")
            workers = stack.enter_context(ProcessPoolExecutor(cores, context))
            peers["dask"] = partial(mean_by_dask, paths[FRAMES], None)
            peers["dask, processes"] = partial(mean_by_dask, paths[FRAMES], workers)
        samplers = {name: timed(work, partial(check, name, FRAMES)) for name, work in peers.items()}
        medians = race(
            {"offload": partial(ours, FRAMES), **samplers}, settings.samples, FRAMES * side**2 * 2
        )
    peak, quarter = peaks[FRAMES], peaks[FRAMES // 4]
    return [
        *against_fastest_peer(medians, list(peers), 1.5),
        Verdict(
            f"{peak / MIB:.0f} MiB resident, {quarter / MIB:.0f} for a quarter; "
            f"budget {budget / MIB:.0f}",
            "in the budget",
            peak <= budget + OVERHEAD,
        ),
    ]


ROWS = [Row("hdf5", "streaming", "the mean of compressed frames of ten times the budget", run)]

"""`offload plan` on the cpu against the run that it predicts, and how long a plan takes.

Each job is scaled to take over a second, and has a cache of its own, which is empty but for its
kernels. The row `plan-tuned` runs `offload tune` in it first.
"""

import json
import math
import os
import shutil
import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from liboffload import COMMAND, ROOT

from ..measure import FULL_SHAPE, Row, Settings, Verdict, format_seconds
from ..workloads import output_of

JOB_SECONDS = 1.5
MOST_ERROR = 0.3
MOST_PLAN_SECONDS = 2.0
MOST_SAMPLES = 3

# Gives a job's text, for a number of repeats that its time is about proportional to.
Writer = Callable[[Settings, int], str]


def rounds(formula: str, source: str, more: str = "") -> Writer:
    def write(settings: Settings, repeats: int) -> str:
        if "x.npy" in source:
            np.save(settings.folder / "x.npy", np.ones(settings.shape, np.float32))
        return f"""rounds = {{ matrices = {repeats}; shape = {list(settings.shape)}; {more}
            inputs = {{ x = {source}; }}; formula = "{formula}"; }};"""

    return write


def saving(settings: Settings, repeats: int) -> str:
    job = rounds("y = 2 * x + 1", UNIFORM, 'save = ["y"];')(settings, repeats)
    return f'{job} output = "out";'


def small_matrices(_: Settings, repeats: int) -> str:
    return f"""rounds = {{ matrices = {1000 * repeats}; shape = [32, 32];
        inputs = {{ x = {UNIFORM}; }}; formula = "total = sum(x); peak = max(x)"; }};"""


def product(settings: Settings, repeats: int) -> str:
    side = round(settings.shape[0] / 2 * repeats ** (1 / 3))
    return f"gemm = {{ m = {side}; n = {side}; k = {side}; }};"


def network(layers: list[int], batch: int) -> Writer:
    def write(settings: Settings, repeats: int) -> str:
        return f"""mlp = {{ layers = {layers}; loss = "mse"; batch = {batch}; epochs = {repeats};
            train = {{ random = {settings.shape[1]}; }}; }};"""

    return write


UNIFORM = '{ random = "uniform"; }'
JOBS: dict[str, Writer] = {
    "uniform": rounds("sum(x * x)", UNIFORM),
    "normal": rounds("q = x * x / sum(x * x); sum(q * log(q + 1e-30))", '{ random = "normal"; }'),
    "files": rounds("sum(x * x)", '"x.npy"'),
    "maths": rounds("sum(exp(-x * x) * sin(x) + x ** x)", UNIFORM),
    "float64": rounds("sum(exp(-x) / (1 + x))", '{ random = "uniform"; dtype = "float64"; }'),
    "axes": rounds("a = max(std(x, axis=0)); b = sum(max(x, axis=1))", '"x.npy"'),
    "saving": saving,
    "small": small_matrices,
    "gemm": product,
    "mlp-16": network([16, 32, 2], 32),
    "mlp-1000": network([1000, 512, 256, 2], 256),
}


def event(kind: str, environment: Mapping[str, str], *arguments: str | Path) -> Any:
    lines = output_of([COMMAND, "--json", "--quiet", *arguments], environment).splitlines()
    return next(found for found in map(json.loads, lines) if found["event"] == kind)


def own_cache(settings: Settings) -> dict[str, str]:
    cache = str(settings.folder / "cache")
    return os.environ | {"OFFLOAD_CACHE_DIR": cache, "POCL_CACHE_DIR": cache}


def accuracy(write: Writer, settings: Settings, tuned: bool = False) -> list[Verdict]:
    job, environment = settings.folder / "job.cfg", own_cache(settings)
    if tuned:
        event("rates", environment, "tune", "--device", "cpu")

    def predict() -> float:
        return float(
            event("plan", environment, "plan", "--device", "cpu", job)["predicted_seconds"]
        )

    def run() -> float:
        seconds = float(event("done", environment, "--device", "cpu", job)["seconds"])
        shutil.rmtree(settings.folder / "out", ignore_errors=True)
        return seconds

    repeats = 1
    job.write_text(write(settings, repeats))
    while settings.shape == FULL_SHAPE and (seconds := predict()) < JOB_SECONDS:
        repeats = math.ceil(repeats * 1.1 * JOB_SECONDS / seconds)
        job.write_text(write(settings, repeats))
    pairs = [(predict(), run()) for _ in range(min(settings.samples, MOST_SAMPLES))]
    predicted, took = (statistics.median(times) for times in zip(*pairs, strict=True))
    error = predicted / took - 1
    measured = f"{error:+.0%} ({format_seconds(predicted)} for {format_seconds(took)})"
    return [Verdict(measured, f"within {MOST_ERROR:.0%}", abs(error) <= MOST_ERROR)]


def latency(settings: Settings) -> list[Verdict]:
    job = ROOT / "examples" / "round.cfg"
    start = time.perf_counter()
    event("plan", own_cache(settings), "plan", job, "--set", "rounds.count=28")
    seconds = time.perf_counter() - start
    return [
        Verdict(
            format_seconds(seconds), f"under {MOST_PLAN_SECONDS:g} s", seconds < MOST_PLAN_SECONDS
        )
    ]


ROWS = [
    *(
        Row(f"plan-{name}", "plan", f"the prediction for {name}", partial(accuracy, write))
        for name, write in JOBS.items()
    ),
    Row(
        "plan-tuned",
        "plan",
        "the same for maths, after tuning",
        partial(accuracy, JOBS["maths"], tuned=True),
    ),
    Row("plan-time", "plan", "planning 28 rounds on every device, with a cold cache", latency),
]

"""What --device auto costs, against devices that are named."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..measure import Row, Sampler, Settings, Verdict, format_seconds, race, timed
from ..workloads import F2, OFFLOAD_TOLERANCE, WrongResult, events_of

MOST_ADDED_SECONDS = 0.005
MOST_OVER_BEST = 1.1
SMALL_JOB_REPEATS = 10
MATRICES = 16


def write_job(folder: Path, count: int) -> Path:
    inputs = " ".join(f'{name} = {{ random = "uniform"; }};' for name in F2.inputs)
    job = folder / "job.cfg"
    job.write_text(
        f"rounds = {{ count = {count}; matrices = {MATRICES}; shape = [1, 1]; growth = 2;\n"
        f'  inputs = {{ {inputs} }}; formula = "{F2.text}"; }};\n'
    )
    return job


def totals(events: Sequence[dict[str, Any]]) -> list[float]:
    return [event["values"]["total"] for event in events if event["event"] == "result"]


def samplers(job: Path, devices: Sequence[str], repeats: int = 1) -> dict[str, Sampler]:
    expected = totals(events_of("--device", "cpu", job))

    def sampler(device: str) -> Sampler:
        def check(events: Sequence[dict[str, Any]]) -> None:
            pairs = zip(totals(events), expected, strict=True)
            if not all(math.isclose(*pair, rel_tol=OFFLOAD_TOLERANCE) for pair in pairs):
                raise WrongResult(f"{device} and the cpu disagree")

        return timed(lambda: events_of("--device", device, job), check, repeats)

    return {device: sampler(device) for device in ("auto", *devices)}


def run_small(settings: Settings) -> list[Verdict]:
    job = write_job(settings.folder, 10)
    medians = race(samplers(job, ["cpu"], SMALL_JOB_REPEATS), settings.samples)
    added = medians["auto"] - medians["cpu"]
    target = format_seconds(MOST_ADDED_SECONDS)
    return [Verdict(f"auto adds {added * 1e3:.2f} ms", target, added < MOST_ADDED_SECONDS)]


def run_growing(settings: Settings) -> list[Verdict]:
    hardware = [
        device["id"]
        for device in events_of("devices")
        if device["available"] and not device["emulated"] and "opencl" not in device["id"]
    ]
    job = write_job(settings.folder, math.prod(settings.shape).bit_length())
    medians = race(samplers(job, hardware), settings.samples)
    best = min(hardware, key=medians.__getitem__)
    ratio = medians["auto"] / medians[best]
    measured = f"{ratio:.2f}x the time of {best}, the best of {len(hardware)}"
    return [Verdict(measured, f"at most {MOST_OVER_BEST}x", ratio <= MOST_OVER_BEST)]


ROWS = [
    Row("auto-small", "auto", "ten tiny rounds of F2, whole process", run_small),
    Row("auto-growing", "auto", "doubling rounds of F2, whole process", run_growing),
]

"""Jobs of many small pieces, at their usual size and at ten times that."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from ..measure import FULL_SHAPE, Row, Sampler, Settings, Verdict, format_seconds, race, timed
from ..workloads import WrongResult, events_of

ROUNDS, RUNS = 2000, 500
MOST_GROWTH = 13


def sampler_of(job: Path, count: int, *options: str | Path) -> Sampler:
    """The job's results must be the numbers below `count`."""

    def check(events: list[dict[str, dict[str, float]]]) -> None:
        if [event["values"]["s"] for event in events if "values" in event] != list(range(count)):
            raise WrongResult(f"{job} did not give each of its {count} results in turn")

    return timed(lambda: events_of(job, "--device", "cpu", *options), check)


def matched_rounds(folder: Path, count: int) -> Sampler:
    for number in range(count):
        np.save(folder / f"a_{number + 1}_b.npy", np.float32(number))
    job = folder / "job.cfg"
    inputs = '{ x = "*_{round}_*.npy"; }'
    job.write_text(f'rounds = {{ count = {count}; inputs = {inputs}; formula = "s = x"; }};')
    return sampler_of(job, count)


def sweep(resumed: bool, folder: Path, count: int) -> Sampler:
    job = folder / "job.cfg"
    job.write_text(
        'rounds = { formula = "s = x"; };'
        f"sweep = {{ rounds = {{ inputs = {{ x = {list(range(count))}; }}; }}; }};"
    )
    if resumed:  # the first call, which is not counted, computes the runs
        return sampler_of(job, count, "--out", folder / "out", "--resume")
    return lambda: sampler_of(job, count, "--out", tempfile.mkdtemp(dir=folder))()


def run(make: Callable[[Path, int], Sampler], usual: int, settings: Settings) -> list[Verdict]:
    usual = max(usual * settings.shape[0] // FULL_SHAPE[0], 2)
    samplers = {}
    for count in (usual, 10 * usual):
        (settings.folder / str(count)).mkdir()
        samplers[str(count)] = make(settings.folder / str(count), count)
    small, large = race(samplers, min(settings.samples, 3)).values()
    figures = f"({format_seconds(large)}, {format_seconds(small)})"
    measured = f"{large / small:.1f}x the time of a tenth {figures}"
    return [Verdict(measured, f"within {MOST_GROWTH}x", large <= MOST_GROWTH * small)]


ROWS = [
    Row(
        "many-rounds",
        "growth",
        "20,000 rounds with {round} and * in a path",
        partial(run, matched_rounds, ROUNDS),
    ),
    *(
        Row(name, "growth", title, partial(run, partial(sweep, resumed), RUNS))
        for name, title, resumed in (
            ("many-runs", "a sweep of 5,000 runs with an output folder", False),
            ("many-resumed", "the same sweep, resumed", True),
        )
    ),
]

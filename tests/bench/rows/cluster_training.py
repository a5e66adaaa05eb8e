"""Data-parallel training: two ranks of one thread each, against one process of one thread."""

import json
from functools import partial

from liboffload import COMMAND

from ..measure import Row, Settings, Verdict, format_seconds, race
from ..workloads import output_of
from .mlp import TRAININGS, prepare_job

MUST_REACH = 1.6


def run_two_ranks(settings: Settings) -> list[Verdict]:
    _, check = prepare_job(next(each for each in TRAININGS if each.name == "M1c"), settings)
    job = settings.folder / "job.cfg"

    def second_epoch(*launcher: str) -> float:
        output = output_of(
            [*launcher, COMMAND, "--json", "--quiet", "--device=cpu", "--threads=1", job]
        )
        first, second = (e for e in map(json.loads, output.splitlines()) if e["event"] == "epoch")
        check("offload", first["loss"])
        return float(second["seconds"])

    mpirun = ("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2")
    samplers = {"one process": partial(second_epoch), "two ranks": partial(second_epoch, *mpirun)}
    one, two = race(samplers, settings.samples).values()
    measured = f"{one / two:.2f}x one process ({format_seconds(two)}, {format_seconds(one)})"
    return [Verdict(measured, f"{MUST_REACH:g}x", one / two >= MUST_REACH)]


ROWS = [Row("M1c-ranks", "cluster", "an epoch of M1c on two single-thread ranks", run_two_ranks)]

"""Shared rounds: two ranks of one thread each, against one process of one thread."""

import json
from functools import partial
from typing import Any

from liboffload import COMMAND

from ..measure import Row, Settings, Verdict, format_seconds, race
from ..workloads import F2, WrongResult, output_of

MUST_REACH = 1.8
MATRICES = 42
MPIRUN = ("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2")


def run_two_ranks(matrices: int, settings: Settings) -> list[Verdict]:
    """Both rows have the same number of elements."""
    rows, columns = settings.shape
    inputs = " ".join(f'{name} = {{ random = "uniform"; }};' for name in F2.inputs)
    job = settings.folder / "job.cfg"
    job.write_text(
        f"rounds = {{ matrices = {matrices}; shape = [{rows * MATRICES // matrices}, {columns}];\n"
        f'  inputs = {{ {inputs} }}; formula = "{F2.text}"; }};\n'
    )
    expected: list[Any] = []

    def round_seconds(*launcher: str) -> float:
        command = [*launcher, str(COMMAND), "--json", "--quiet", "--device=cpu", "--threads=1"]
        events = [json.loads(line) for line in output_of([*command, job]).splitlines()]
        values = [event["values"] for event in events if event["event"] == "result"]
        expected[:] = expected or values
        if values != expected or len(values) != matrices:
            raise WrongResult("two ranks and one process disagree")
        return next(float(event["seconds"]) for event in events if event["event"] == "round")

    samplers = {"one process": partial(round_seconds), "two ranks": partial(round_seconds, *MPIRUN)}
    one, two = race(samplers, settings.samples).values()
    measured = f"{one / two:.2f}x one process ({format_seconds(two)}, {format_seconds(one)})"
    return [Verdict(measured, f"{MUST_REACH:g}x", one / two >= MUST_REACH)]


ROWS = [
    Row(
        "ranks-dealt",
        "cluster",
        f"a round of {MATRICES} generated matrices of F2 on two single-thread ranks",
        partial(run_two_ranks, MATRICES),
    ),
    Row(
        "ranks-split",
        "cluster",
        "one generated matrix of F2, split between two single-thread ranks",
        partial(run_two_ranks, 1),
    ),
]

"""Users' NumPy functions under `offload.jit`, beside NumPy and their tuned forms for the peers."""

import importlib
import statistics
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hot_loops import HOT_LOOPS, HotLoop, Results

from ..measure import (
    FULL_SHAPE,
    Lead,
    Row,
    Sampler,
    Settings,
    Verdict,
    against_fastest_peer,
    race,
    timed,
)
from ..peers import array_forms
from ..workloads import F1, Case, WrongResult
from .latency import CALLS, ELEMENTS, race_calls

COMPILERS = ("jax", "numba")
EACH_MUST_REACH = 1  # times NumPy's speed
MEAN_MUST_REACH = 4  # likewise, in geometric mean
COMPILERS_MUST_REACH = 1.2  # times the faster one's speed, in geometric mean
CALL_MUST_REACH = 0.5

# Of the loops that this run has measured, so that the means need not measure them again.
medians_by_loop: dict[str, dict[str, float]] = {}


def race_loop(loop: HotLoop, settings: Settings) -> dict[str, float]:
    """At any shape but the default, the loop takes its small inputs."""
    import offload  # here, so that the other rows need no module

    arguments = loop.arguments(large=settings.shape == FULL_SHAPE)
    expected = loop.function(**arguments)

    def sampler(who: str, work: Callable[[], Results]) -> Sampler:
        def check(results: Results) -> None:
            if difference := loop.difference(results, expected):
                raise WrongResult(f"with {who}, {difference}")

        return timed(work, check)

    forms = {"offload": partial(offload.jit(loop.function, device="cpu"), **arguments)}
    if "numpy" in settings.peers:
        forms["numpy"] = partial(loop.function, **arguments)
    for peer in COMPILERS:
        if peer in settings.peers:
            module = importlib.import_module(f"..hot_loops_{peer}", __package__)
            forms[peer] = module.bind(loop, arguments, expected)
    samplers = {who: sampler(who, form) for who, form in forms.items() if form}
    print(f"  offload's first call took {samplers['offload']():.2f} s")
    return race(samplers, settings.samples)


def lead_over(medians: dict[str, float], peers: tuple[str, ...]) -> float | None:
    """Offload's speed over that of the fastest of the peers, if any ran."""
    times = [medians[peer] for peer in peers if peer in medians]
    return min(times) / medians["offload"] if times else None


def run_loop(loop: HotLoop, settings: Settings) -> list[Verdict]:
    medians = medians_by_loop[loop.name] = race_loop(loop, settings)
    verdicts = against_fastest_peer(medians, ["numpy"], EACH_MUST_REACH)
    for peer in against_fastest_peer(medians, COMPILERS, 0):
        beside = peer.measured.partition(" (")[0]
        print(f"  {beside}, which has a target only in the mean")
        verdicts = [replace(each, measured=f"{each.measured}; {beside}") for each in verdicts]
    return verdicts


def run_means(settings: Settings) -> list[Verdict]:
    for name, loop in HOT_LOOPS.items():
        if name not in medians_by_loop:
            print(f"  {name}:", flush=True)
            medians_by_loop[name] = race_loop(loop, settings)
    verdicts = []
    for peers, must_reach in (("numpy",), MEAN_MUST_REACH), (COMPILERS, COMPILERS_MUST_REACH):
        found = (lead_over(medians, peers) for medians in medians_by_loop.values())
        if leads := [lead for lead in found if lead]:
            lead = Lead(" or ".join(peers), statistics.geometric_mean(leads), must_reach)
            measured = f"{lead.ratio:.2f}x {lead.peer} ({min(leads):.2f}x to {max(leads):.2f}x)"
            verdicts.append(Verdict(measured, f"{must_reach:g}x", lead.ratio >= must_reach, lead))
    return verdicts


def run_calls(settings: Settings) -> list[Verdict]:
    import offload

    case = Case(F1, (ELEMENTS,))
    traced = offload.jit(array_forms(np)[F1.name], device="cpu")
    ours = case.sampler("offload", lambda: traced(*case.arrays), CALLS // 5)
    return race_calls(case, ours, settings, CALL_MUST_REACH)


ROWS = [
    *(Row(name, "traced", loop.title, partial(run_loop, loop)) for name, loop in HOT_LOOPS.items()),
    Row("traced-mean", "traced", "the geometric means over those loops", run_means),
    Row("traced-call", "traced", "F1 on 1,024 elements under offload.jit, per call", run_calls),
]

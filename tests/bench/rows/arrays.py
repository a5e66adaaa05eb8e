"""F1 to F4 from Python on arrays in memory, beside the time that it takes just to read them."""

from functools import partial

from liboffload import Device

from ..measure import Row, Settings, Verdict, against_fastest_peer, race
from ..peers import load_peers
from ..probes import Probes
from ..workloads import WORKLOADS, Case, Workload


def run(workload: Workload, settings: Settings) -> list[Verdict]:
    case = Case(workload, settings.shape)
    samplers = {"offload": case.module_sampler()}
    for name, peer in load_peers(settings.peers, workload.name, case.arrays).items():
        samplers[name] = case.sampler(name, peer.bind(case.arrays))
    samplers["read bandwidth"] = Probes(settings.folder).read_sampler(case.arrays)
    medians = race(samplers, settings.samples, case.bytes)
    with Device("cpu") as device, case.compile(device) as formula:
        passes = formula.counters.passes
    share = passes * medians["read bandwidth"] / medians["offload"]
    print(f"  offload reads at {share:.0%} of that bandwidth; passes: {passes}")
    return against_fastest_peer(medians, settings.peers, workload.must_reach)


ROWS = [Row(each.name, "arrays", each.title, partial(run, each)) for each in WORKLOADS]

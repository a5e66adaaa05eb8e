"""Work so small that overhead is all there is to measure."""

import ast
import sys
import tempfile

from liboffload import Device

from ..measure import Row, Sampler, Settings, Verdict, against_fastest_peer, race, timed
from ..peers import load_peers
from ..probes import Probes
from ..workloads import F1, Case, output_of, run_job

ELEMENTS = 1024
CALLS = 5000
CALL_MUST_REACH = 2
PYTHON_CALL_MUST_REACH = 1
JOB_MUST_REACH = 10
NEW_FORMULA_SECONDS = 0.3


def race_calls(case: Case, ours: Sampler, settings: Settings, must_reach: float) -> list[Verdict]:
    samplers = {"offload": ours}
    for name, peer in load_peers(settings.peers, F1.name, case.arrays).items():
        samplers[name] = case.sampler(name, peer.bind(case.arrays), CALLS // 5)
    return against_fastest_peer(race(samplers, settings.samples), settings.peers, must_reach)


def run_calls(settings: Settings) -> list[Verdict]:
    case, probes = Case(F1, (ELEMENTS,)), Probes(settings.folder)
    with Device("cpu") as device, case.compile(device) as formula:
        batch = timed(
            lambda: probes.run_repeatedly(formula, CALLS), lambda _: case.check_outputs(formula)
        )
        return race_calls(case, lambda: batch() / CALLS, settings, CALL_MUST_REACH)


def run_python_calls(settings: Settings) -> list[Verdict]:
    case = Case(F1, (ELEMENTS,))
    return race_calls(case, case.module_sampler(CALLS // 5), settings, PYTHON_CALL_MUST_REACH)


def run_small_job(settings: Settings) -> list[Verdict]:
    case = Case(F1, (32, ELEMENTS // 32))
    job, paths = case.write_job(settings.folder)
    script = settings.folder / "job.py"
    script.write_text(
        "import sys\n"
        "from numpy import conj, load, max, sum\n"
        f"{', '.join(F1.inputs)} = map(load, sys.argv[1:])\n"
        f"{F1.text}\n"
        f"print([value.item() for value in ({', '.join(F1.results)})])\n"
    )

    def with_empty_cache() -> float:
        with tempfile.TemporaryDirectory(dir=settings.folder) as cache:
            return timed(lambda: run_job(job, {"OFFLOAD_CACHE_DIR": cache}), check_offload)()

    def check_offload(output: str) -> None:
        case.check_events(output)

    samplers = {
        "offload": timed(lambda: run_job(job), check_offload),
        "offload, new formula": with_empty_cache,
    }
    if "numpy" in settings.peers:
        samplers["numpy"] = timed(
            lambda: output_of([sys.executable, script, *paths]),
            lambda output: case.check("numpy", ast.literal_eval(output)),
        )
    medians = race(samplers, settings.samples)
    cold = medians["offload, new formula"]
    ready = Verdict(
        f"a new formula in {cold:.3f} s", f"{NEW_FORMULA_SECONDS} s", cold <= NEW_FORMULA_SECONDS
    )
    return [*against_fastest_peer(medians, settings.peers, JOB_MUST_REACH), ready]


ROWS = [
    Row("call", "latency", "F1 on 1,024 elements, per call; offload from C", run_calls),
    Row("python-call", "latency", "F1 on 1,024 elements, per call from Python", run_python_calls),
    Row("small-job", "latency", "F1 on 1,024 elements in files, whole process", run_small_job),
]

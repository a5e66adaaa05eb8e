"""Work far larger than memory, and frames that arrive one at a time."""

import io
import json
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from liboffload import COMMAND

from ..measure import Row, Settings, Verdict, format_seconds, race
from ..workloads import F1, Case, WrongResult, events_of, normal_array, output_of

MIB = 2**20
EXPERIMENT = Path(__file__).parents[3] / "examples" / "round.cfg"
ROUNDS, MATRICES = 28, 42
MEAN_ENERGY = 20 / 9  # of 2 u v + w conj(z), with parts uniform in [-1, 1)
# Reading each input is what makes it be generated; nothing is cheaper than this.
GENERATOR_ALONE = "energy = sum(core.real + a.real + b.real + c.real)"
FRAMES, FRAME_ELEMENTS = 20_000, 1024
FRAME_FORMULA = "energy = sum(x * x); peak = max(abs(x))"
NUMPY_LOOP = """
import io, json, sys
import numpy as np
source = sys.stdin.buffer
table = open(sys.argv[3], "w") if sys.argv[3] else None
while record := source.read(int(sys.argv[1])):
    x = np.load(io.BytesIO(record)) if sys.argv[2] == "npy" else np.frombuffer(record, np.float32)
    values = {"energy": float((x * x).sum()), "peak": float(np.abs(x).max())}
    if table:
        print(*values.values(), sep=",", file=table, flush=True)
    print(json.dumps({"event": "result", "values": values}), flush=True)
"""


def run_experiment(
    device: str, settings: Settings, expected: float, *options: str
) -> tuple[float, int]:
    """The whole process's seconds and peak memory. `expected` is the mean energy of an element.
    A smaller --shape makes for fewer rounds."""
    rounds = min(ROUNDS, (4 * settings.shape[0] * settings.shape[1]).bit_length())
    start = time.perf_counter()
    events = events_of(EXPERIMENT, "--device", device, "--set", f"rounds.count={rounds}", *options)
    seconds = time.perf_counter() - start
    energies = [event["values"]["energy"] for event in events if event["event"] == "result"]
    elements = 2 ** (rounds - 1)
    error = abs(statistics.mean(energies[-MATRICES:]) / elements - expected)
    if len(energies) != rounds * MATRICES or not error < 3 / elements**0.5:
        raise WrongResult(f"the experiment's mean energy on {device} is off by {error:.2g}")
    return seconds, events[-1]["peak_memory_bytes"]


def run_rounds(settings: Settings) -> list[Verdict]:
    alone = ("--set", f"rounds.formula={GENERATOR_ALONE}", "--set", 'rounds.results=["energy"]')
    generator, _ = run_experiment("cpu", settings, 0, *alone)
    seconds, peak = run_experiment("cpu", settings, MEAN_ENERGY)
    ratio = seconds / generator
    return [
        Verdict(
            f"{ratio:.2f}x the generator ({seconds:.1f} s, {generator:.1f} s)",
            "within 1.5x",
            ratio <= 1.5,
        ),
        Verdict(f"{peak / MIB:.1f} MiB resident", "128 MiB", peak <= 128 * MIB),
    ]


def run_emulated_rounds(device: str, settings: Settings) -> list[Verdict]:
    seconds, peak = run_experiment(device, settings, MEAN_ENERGY, "--device-memory", "256MiB")
    return [Verdict(f"{seconds:.1f} s, {peak / MIB:.0f} MiB resident, emulated", "finishes", True)]


def run_budget(settings: Settings) -> list[Verdict]:
    rows, columns = settings.shape
    cases = {
        "large": Case(F1, (rows // 10 * 10, columns)),
        "tenth": Case(F1, (rows // 10, columns)),
    }
    budget = max(cases["tenth"].bytes, MIB)
    peaks = dict.fromkeys(cases, 0)

    def sample(name: str, job: Path) -> float:
        output = output_of([COMMAND, "--json", "--memory", str(budget), job])
        events = cases[name].check_events(output)
        peaks[name] = max(peaks[name], events["done"]["peak_memory_bytes"])
        return float(events["round"]["seconds"])

    samplers = {}
    for name, case in cases.items():
        (settings.folder / name).mkdir()
        samplers[name] = partial(sample, name, case.write_job(settings.folder / name)[0])
    medians = race(samplers, settings.samples)
    ratio, large, tenth = (
        medians["large"] / medians["tenth"],
        peaks["large"] / MIB,
        peaks["tenth"] / MIB,
    )
    return [
        Verdict(f"{ratio:.1f}x the time of a tenth", "within 11x", ratio <= 11),
        # Peak memory is read to within a few pages per thread.
        Verdict(
            f"{large:.1f} MiB resident, {tenth:.1f} for a tenth; budget {budget / MIB:.0f}",
            "no more",
            large <= tenth + 1,
        ),
    ]


def start_piped(command: list[str | Path]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def round_trips(process: subprocess.Popen[bytes], record: bytes, energy: float) -> list[float]:
    """From writing a frame to having its answer, one frame at a time."""
    assert process.stdin
    assert process.stdout
    seconds = []
    for _ in range(FRAMES // 10):
        start = time.perf_counter()
        process.stdin.write(record)
        process.stdin.flush()
        while b'"values"' not in (line := process.stdout.readline()) and line:
            pass
        seconds.append(time.perf_counter() - start)
        if not line or not abs(json.loads(line)["values"]["energy"] / energy - 1) < 1e-5:
            raise WrongResult(f"a frame was answered with {line!r}")
    return seconds


def run_live(form: str, keeps: bool, settings: Settings) -> list[Verdict]:
    frame = normal_array((FRAME_ELEMENTS,), "float32", 0)
    saved = io.BytesIO()
    np.save(saved, frame)
    record = saved.getvalue() if form == "npy" else frame.tobytes()
    source = (
        '"-"' if form == "npy" else f'{{ file = "-"; dtype = "float32"; shape = [{frame.size}]; }}'
    )
    job = settings.folder / "live.cfg"
    job.write_text(f'rounds = {{ inputs = {{ x = {source}; }}; formula = "{FRAME_FORMULA}"; }};')
    energy = float(np.square(frame, dtype=np.float64).sum())
    times: dict[str, list[float]] = {"offload": [], "numpy": []}
    folder: list[str | Path] = ["--out", settings.folder / "out"] if keeps else []
    their_table = settings.folder / "numpy.csv" if keeps else ""
    with (
        start_piped([COMMAND, "--json", "--quiet", job, *folder]) as ours,
        start_piped(
            [sys.executable, "-c", NUMPY_LOOP, str(len(record)), form, their_table]
        ) as theirs,
    ):
        for turn in range(11):
            for name, process in (("offload", ours), ("numpy", theirs)):
                seconds = round_trips(process, record, energy)
                times[name] += seconds if turn else []  # the first turn warms up
        ours.communicate()
    if keeps:
        table = np.loadtxt(settings.folder / "out" / "results.csv", delimiter=",", skiprows=1)
        if len(table) != 11 * (FRAMES // 10) or not np.allclose(table[:, 2], energy, 1e-5):
            raise WrongResult("results.csv does not have every answer")
    verdicts = []
    for percent in (50, 99):
        offload, numpy = (float(np.percentile(values, percent)) for values in times.values())
        figures = f"({format_seconds(offload)}, {format_seconds(numpy)})"
        verdicts.append(
            Verdict(
                f"p{percent} {numpy / offload:.2f}x numpy {figures}", "2x", numpy >= 2 * offload
            )
        )
    return verdicts


ROWS = [
    Row("rounds", "streaming", "28 rounds of 42 generated matrices", run_rounds),
    Row("budget", "streaming", "F1 on files of ten times the memory budget", run_budget),
    *(
        Row(
            f"live-{form}",
            "streaming",
            f"4 KiB {form} frames, pipe to pipe",
            partial(run_live, form, False),
        )
        for form in ("npy", "raw")
    ),
    Row(
        "live-out",
        "streaming",
        "4 KiB raw frames, each kept in the output folder",
        partial(run_live, "raw", True),
    ),
    *(
        Row(
            f"rounds-{kind}",
            "experiment",
            f"28 rounds on {kind}:emu",
            partial(run_emulated_rounds, f"{kind}:emu"),
        )
        for kind in ("gpu", "fpga")
    ),
]

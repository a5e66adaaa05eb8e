"""Random formulas, types, shapes, memory orders and budgets against float64 NumPy.

OFFLOAD_TEST_CASES multiplies the number of cases, and OFFLOAD_TEST_SEED is the first case's seed.
"""

import os
import re
from types import SimpleNamespace

import numpy as np
import pytest

from liboffload import OffloadError

from .backends import BACKENDS, Target, backend_named, run_command
from .bounded import UNKNOWN
from .random_formulas import Case
from .reference import disagreement

# The back ends that compile nothing for a new formula take most of the cases.
CASES = {"cpu-no-compiler": 500, "fpga": 200, "fpga-float32": 80, "cpu": 20, "cpu-baseline": 6}
CASES |= {"gpu": 2, "gpu-work-groups": 1, "gpu-rusticl": 2, "fpga-flush": 100, "fpga-sim": 20}
FILE_CASES = 60
SEEDS_PER_BACKEND = 1_000_000


def in_least_memory(backend, case):
    """Runs with the smallest budget that the product accepts, which it names when it refuses."""
    options = {"memory": "1KiB", "device-memory": "1KiB"}
    while True:
        try:
            with backend.open(options) as device:
                return Target(backend, device).evaluate(case.text, case.inputs, list(case.expected))
        except OffloadError as refusal:
            minimum = re.search(r"--([a-z-]*memory) (\d+KiB)", str(refusal))
            if not minimum or options[minimum[1]] == minimum[2]:
                raise
            options[minimum[1]] = minimum[2]


def faults_in(actual, case):
    for name in actual:
        expected = case.expected[name]
        if not expected.has_dtype(actual[name].dtype):
            yield f"{name} is {actual[name].dtype}, not {expected.dtype}"
        elif fault := disagreement(name, actual[name], expected.data, expected.agrees, case.inputs):
            yield fault


def run_case(target, case, squeezes):
    """The faults, or None if the device rightly refuses."""
    try:
        actual = target.evaluate(case.text, case.inputs, list(case.expected))
        squeezed = in_least_memory(target.backend, case) if squeezes else actual
    except OffloadError as error:
        may_refuse = case.may_need_float64 and not target.backend.has_float64
        return None if may_refuse and "has no float64" in str(error) else [str(error)]
    changed = [n for n, x in actual.items() if x.tobytes() != squeezed[n].tobytes()]
    return [*faults_in(actual, case), *(f"the budget changes {name}" for name in changed)]


def describe(seed, case, faults):
    forms = [
        f"{name}: {x.dtype}{x.shape} strides {x.strides}"
        if isinstance(x, np.ndarray)
        else f"{name} = {x}"
        for name, x in case.inputs.items()
    ]
    return "\n".join([f"OFFLOAD_TEST_SEED={seed}", case.text, ", ".join(forms), *faults])


def seeds_from(first, count):
    first = int(os.environ.get("OFFLOAD_TEST_SEED", first))
    return range(
        first, first + max(round(float(os.environ.get("OFFLOAD_TEST_CASES", 1)) * count), 1)
    )


def assert_none(reports):
    assert not reports, "\n\n".join([f"{len(reports)} cases fail", *reports[:12]])


def test_random_formulas_agree_with_numpy(target):
    backend = target.backend
    seeds = seeds_from(SEEDS_PER_BACKEND * BACKENDS.index(backend), CASES[backend.label])
    # Opening an OpenCL device takes longer than many cases.
    squeeze_every = 3 if backend.device == "cpu" else 25
    reports, judged, ran = [], [], 0
    # A device without float64 refuses about half of the cases, so it draws others in their place.
    for seed in range(seeds.start, seeds.start + 4 * len(seeds) + 8):
        case = Case(seed, backend.function_ulps + 4, backend.has_float64)
        faults = run_case(target, case, squeezes=seed % squeeze_every == 1)
        if faults is None:
            continue
        if faults:
            reports.append(describe(seed, case, faults))
        judged += [np.sum(x.bound == UNKNOWN) <= x.bound.size / 2 for x in case.expected.values()]
        if (ran := ran + 1) == len(seeds):
            break
    assert ran == len(seeds), "too many cases were refused"
    assert_none(reports)
    assert np.mean(judged) > 0.6, "too few results could be judged"


def test_an_empty_array_in_the_least_memory(monkeypatch):
    """At some size, what merging takes leaves not one byte for tiles."""
    backend = backend_named("cpu-no-compiler")
    backend.set_environment(monkeypatch)
    for rows in range(1, 65):
        inputs = {"x": np.empty((rows, 0), np.float32)}
        case = SimpleNamespace(text="y = var(x, axis=1)", inputs=inputs, expected=["y"])
        assert np.isnan(in_least_memory(backend, case)["y"]).tolist() == [True] * rows


@pytest.mark.parametrize("label", ["cpu-no-compiler", "fpga"])
def test_a_sum_that_overflows_in_the_least_memory(monkeypatch, label):
    backend = backend_named(label)
    backend.set_environment(monkeypatch)
    inputs = {"x": np.full((600, 700), 2.0**127, np.float32)}
    case = SimpleNamespace(text="y = mean(x, axis=0)", inputs=inputs, expected=["y"])
    assert in_least_memory(backend, case)["y"].tolist() == [2.0**127] * 700


def test_random_formulas_on_files(tmp_path):
    """Files are read in pieces, in either memory order and either byte order."""
    reports = []
    for seed in seeds_from(SEEDS_PER_BACKEND * len(BACKENDS), FILE_CASES):
        case = Case(seed, 8, allows_float64=True)
        lines, arguments = [], []
        for name, x in case.inputs.items():
            if isinstance(x, np.ndarray):
                path = tmp_path / f"{name}.npy"
                np.save(path, x.astype(x.dtype.newbyteorder(case.pick("<<>")), case.pick("CF")))
                arguments.append(f"{name}={path}")
            else:
                lines.append(f"{name} = {x}")
        text, saved = "\n".join([*lines, case.text, case.last_name]), tmp_path / f"{seed}.npy"
        options = ["--device", "cpu", "--memory", case.pick(["16MiB", "1GiB"]), "-o", saved]
        process = run_command(
            "eval", *options, text, *arguments, environment={"CC": "/nonexistent"}
        )
        faults = [process.stderr or f"exit status {process.returncode}"]
        if process.returncode == 0:
            faults = list(faults_in({case.last_name: np.load(saved)}, case))
            saved.unlink()
        if faults:
            reports.append(describe(seed, case, faults))
    assert_none(reports)

"""Random programs of all the language's features together, against NumPy running the same text.

OFFLOAD_TEST_CASES and OFFLOAD_TEST_SEED work as in test_differential.py.
"""

import json

import numpy as np
import pytest

from liboffload import OffloadError

from .backends import BACKENDS, run_command
from .random_programs import Program
from .test_differential import assert_none, describe, in_least_memory, seeds_from

# The back ends that compile nothing for a new formula take most of the cases.
CASES = {"cpu-no-compiler": 250, "fpga": 40, "fpga-float32": 40, "fpga-flush": 10, "fpga-sim": 6}
SEEDS_PER_BACKEND = 1_000_000
LARGE_CASES, LARGE_ELEMENTS = 16, 100_000
JOBS = 4


def faults_on(target, program, squeezes):
    def run(case):
        return target.evaluate(case.text, case.inputs, list(case.expected))

    try:
        yield from program.faults(run(program))
        if squeezes:
            noisy = program.with_noise()
            roomy, squeezed = run(noisy), in_least_memory(target.backend, noisy)
            changed = (n for n, x in roomy.items() if x.tobytes() != squeezed[n].tobytes())
            yield from (f"the budget changes {name}" for name in changed)
    except OffloadError as error:
        yield str(error)


def check_programs(target, seeds, most, squeeze_every):
    reports = []
    for seed in seeds:
        program = Program(seed, most, is_single=not target.backend.has_float64)
        if faults := list(faults_on(target, program, squeezes=seed % squeeze_every == 3)):
            reports.append(describe(seed, program, faults))
    assert_none(reports)


def test_random_programs_agree_with_numpy(target):
    backend = target.backend
    seeds = seeds_from(SEEDS_PER_BACKEND * BACKENDS.index(backend), CASES.get(backend.label, 1))
    most = 200 if backend.twin else 3000
    check_programs(target, seeds, most, squeeze_every=4 if backend.device == "cpu" else 25)


def test_random_programs_on_large_arrays(host):
    check_programs(host, seeds_from(0, LARGE_CASES), LARGE_ELEMENTS, squeeze_every=4)


def write_job(folder, program):
    """The second matrix is the program's own. The files have either byte order."""
    for matrix, case in enumerate([program.with_noise(), program], 1):
        for name, order in zip("abc", "<><", strict=True):
            x = case.inputs[name]
            np.save(folder / f"{name}{matrix}.npy", x.astype(x.dtype.newbyteorder(order)))
    files = "".join(f'{name} = "{name}{{matrix}}.npy"; ' for name in "abc")
    job = folder / "job.cfg"
    job.write_text(f"""rounds = {{
        matrices = 2; inputs = {{ {files}k = {program.inputs["k"]}; }};
        formula = "{program.text}"; save = {json.dumps(list(program.expected))}; results = [];
    }};
    output = "out";""")
    return job


@pytest.mark.parametrize("seed", seeds_from(0, JOBS))
def test_random_programs_as_jobs(tmp_path, seed):
    """They save NumPy's values, have a plan, and agree between devices."""
    program = Program(seed)
    job, out = write_job(tmp_path, program), tmp_path / "out"
    commands = [
        ("run", "--device", "cpu", "--memory", "16MiB"),
        ("plan", "--device", "cpu,fpga:emu", "--steps"),
        ("compare", "--device", "cpu,fpga:emu", "--runs", 1, "--warmup", 0),
    ]
    for command in commands:
        process = run_command(*command, job, environment={"CC": "/nonexistent"})
        assert process.returncode == 0, describe(seed, program, [command[0], process.stderr])
    saved = {name: np.load(out / f"{name}_1_2.npy") for name in program.expected}
    assert not list(program.faults(saved)), describe(seed, program, [])

"""Values that one round hands to the next: their results, where they lie, and what is refused."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from liboffload import GPU

from .command import OFFLOAD, ROOT, events, listing, offload, refusal, values, write_job
from .experiment import DEVICES, record
from .marks import unsanitized
from .mpi import mpi_events

STEP = """
psi = psi * exp(1j * gain * v) + 0.1 * roll(psi, (1, -3), axis=(0, 1))
psi = psi / abs(psi).max()
t = t + 0.25
n = 2 * n + 1
total = total + t * abs(psi).sum()
mean = mean + psi.real
a, b = b, a + b * 0.5
last = b[0, 1]
"""
CARRIED = ["psi", "t", "n", "total", "mean", "a", "b"]


def write_simulation(rounds, shapes):
    """Returns each matrix's inputs."""
    rng = np.random.default_rng(1)
    starts = []
    for matrix, shape in enumerate(shapes, 1):
        arrays = {name: rng.random(shape, np.float32) for name in ("psi", "v", "b")}
        arrays["a"] = np.asfortranarray(rng.integers(0, 9, shape, np.uint8))
        for name, array in arrays.items():
            np.save(f"{name}{matrix}.npy", array)
        starts.append(arrays | {"gain": matrix / 2, "t": 0, "n": 0, "total": 0.0, "mean": 0})
    files = "".join(f'{name} = "{name}{{matrix}}.npy"; ' for name in ("psi", "v", "a", "b"))
    write_job(f"""{rounds} carry = {CARRIED}; formula = "{STEP}";
        inputs = {{ {files} t = 0; n = 0; total = 0.0; mean = 0;
                    gain = {{ per_matrix = {[start["gain"] for start in starts]}; }}; }};""")
    return starts


def saved(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.[nc][ps][yv]")}


@pytest.mark.parametrize("device", DEVICES)
def test_rounds_equal_a_numpy_loop_and_leave_their_arrays_on_the_device(device):
    """Types change as in NumPy, differently shaped matrices take turns, and n outgrows 32 bits."""
    setup = 'count = 40; save = ["psi", "mean", "a"]; save_every = 25; checkpoint_seconds = 1e9;'
    starts = write_simulation(setup, [(48, 70), (48, 70), (33, 40)])
    found = events("job.cfg", "--device", device, "--out", "out")
    results = iter(event for event in found if event["event"] == "result")
    for number in range(1, 41):
        for matrix, state in enumerate(starts, 1):
            exec(STEP, {"exp": np.exp, "roll": np.roll}, state)
            got = next(results)["values"]
            assert got == pytest.approx({name: state[name] for name in got}, rel=2e-5)
            assert (got["n"], got["t"]) == (2**number - 1, number / 4)
            for name in ("psi", "mean", "a") if number in (25, 40) else ():
                array = np.load(f"out/{name}_{number}_{matrix}.npy")
                assert array.dtype == state[name].dtype
                np.testing.assert_allclose(array, state[name], rtol=1e-4, atol=1e-4)
    assert len(list(Path("out").glob("*.npy"))) == 2 * 3 * 3

    for event in (event for event in found if event["event"] == "round"):
        if event["round"] not in (1, 25, 40):  # the smallest array has 5,280 bytes
            assert event["bytes_to_device"] + event["bytes_from_device"] < 5000


@pytest.mark.parametrize(
    ("device", "budgets"),
    [
        ("cpu", ["--memory=2MiB", "--threads=1"]),
        (GPU, ["--memory=6MiB", "--device-memory=64MiB"]),
        (GPU, ["--memory=64MiB", "--device-memory=3MiB"]),
        ("fpga:emu", ["--memory=2MiB", "--device-memory=3MiB"]),
    ],
)
def test_states_beyond_a_budget_keep_their_bits(device, budgets):
    write_simulation('count = 4; save = ["psi", "b"]; save_every = "last";', [(200, 210)] * 4)
    offload("job.cfg", "--device", device, "--out", "roomy")
    tight = ("job.cfg", "--device", device, "--out", "tight", *budgets)
    offload(*tight, "--set=rounds.count=2")
    rounds = events(*tight, "--resume", kind="round")
    assert saved("roomy").items() < saved("tight").items()
    if device != "cpu":
        assert (rounds[-1]["bytes_to_device"] > 100_000) == ("--device-memory=3MiB" in budgets)


@unsanitized
def test_memory_holds_neither_all_states_nor_anything_for_each_round(preload):
    job = write_job("""count = 2; matrices = 24; shape = [1024, 512]; carry = "x";
        inputs = { x = { random = "uniform"; }; }; formula = "x = x * 0.5; s = sum(x)";""")
    (done,) = events(job, "--device=cpu", "--memory=8MiB", kind="done")
    assert done["peak_memory_bytes"] < 20 << 20  # the states take 48 MiB

    def allocations(count):
        small = ("--set=rounds.shape=8", "--set=rounds.matrices=2", f"--set=rounds.count={count}")
        done = offload(job, "--device=cpu", *small, "--quiet", env=preload("allocations"))
        return int(done.stderr.split()[-1])

    allocations(3)  # fills the kernel cache
    assert allocations(2000) == allocations(10)


@unsanitized
def test_resuming_takes_no_memory_for_each_round():
    job = write_job("""count = 1500; matrices = 100; carry = "t"; inputs = { t = 0; };
        formula = "t = t + 1";""")
    script = f'"{OFFLOAD}" "$@" --device=cpu --out=out --resume --json --quiet | tail -n 1'

    def peak():
        done = subprocess.run(["sh", "-c", script, "sh", job], capture_output=True, timeout=120)
        return json.loads(done.stdout)["peak_memory_bytes"]

    first = peak()
    assert peak() < first + (4 << 20)  # a list of the rounds would take 7 MiB
    Path("out/offload-run.state").unlink()
    assert peak() < first + (4 << 20)


def test_other_inputs_may_change_from_round_to_round():
    arrays = [np.arange(size, dtype=np.int16) for size in (3, 50, 7, 50)]
    for number, array in enumerate(arrays):
        np.save(f"x{number}.npy", array)
    job = write_job("""first_round = 0; carry = ["total"]; formula = "total = w * total + sum(x)";
        inputs = { x = "x{round}.npy"; total = 1; w = { per_round = [2, 3, 0.5, "1j"]; }; };""")
    events(job, "--out", "out")
    total = 1
    for row, w, x in zip(
        np.loadtxt("out/results.csv", delimiter=",", skiprows=1),
        [2, 3, 0.5, 1j],
        arrays,
        strict=True,
    ):
        total = w * total + x.sum()
        assert complex(*row[2:]) == total


def test_a_generated_start_is_that_of_the_first_round_and_types_may_alternate():
    inputs = (
        'inputs = { a = { random = "normal"; }; b = { random = "uniform"; dtype = "float64"; }; };'
    )
    job = write_job(f'{inputs} shape = 5; matrices = 2; formula = "a, b = b, a"; save = ["a"];')
    offload(job, "--out", "plain", "--set=rounds.save=['a', 'b']")
    offload(job, "--out", "out", "--set=rounds.carry=['a', 'b']", "--set=rounds.count=9")
    plain, carried = saved("plain"), saved("out")
    for matrix in (1, 2):
        assert carried[f"a_9_{matrix}.npy"] == plain[f"a_1_{matrix}.npy"]
        assert carried[f"a_8_{matrix}.npy"] == plain[f"b_1_{matrix}.npy"]


@pytest.mark.parametrize("device", ["cpu", "fpga:emu"])
def test_each_frame_of_a_stream_carries_to_the_next(device):
    frames = np.random.default_rng(2).random((7, 40, 30), np.float32)
    Path("frames").write_bytes(b"".join(map(record, frames)))
    job = write_job("""carry = ["level"]; inputs = { x = "-"; level = 0; };
        formula = "change = x - level; level = level + change / 4; s = sum(level)";
        save = ["change"]; save_every = 3;""")
    with Path("frames").open() as stream:
        found = values(job, "--device", device, "--out", "out", stdin=stream)
    level = 0
    for number, (frame, got) in enumerate(zip(frames, found, strict=True), 1):
        if number % 3 == 0:
            np.testing.assert_array_equal(np.load(f"out/change_1_{number}.npy"), frame - level)
        level = level + (frame - level) / 4
        assert got["s"] == pytest.approx(level.sum(), rel=1e-6)
    assert [name for name in listing("out") if "_" in name] == ["change_1_3.npy", "change_1_6.npy"]


SMALL = 'count = 3; shape = [4, 6]; carry = ["x"]; formula = "x = x * 2; s = sum(x)";'
RANDOM = 'inputs = { x = { random = "uniform"; }; };'


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["carry=y"], "`y`, which is not an input"),
        (["carry=round_number", "formula=x = x + round_number"], "not an input"),
        (["carry=['x', 'x']"], "listed twice"),
        (["formula=s = sum(x)"], "never assigns"),
        (["formula=x = ones(3)"], "never reads"),
        (["formula=x = x[1:]"], "from (4, 6) to (3, 6)"),
        (["formula=x = sum(x)"], "from (4, 6) to ()"),
        (["inputs.x=0", "formula=x = stack([x, x])"], "round 2, matrix 1: cannot carry"),
        (["inputs.x=2", "formula=x = sum(arange(x))"], "arange"),
        (["inputs.x=1", "formula=x = (x & 1) / 2"], "round 2"),
        (["growth=2"], "growth changes its shape"),
        (["inputs.x={ per_round = [1, 2, 3]; }"], "a value for each round"),
        (["inputs.x=x{round}.npy"], "take {round} out"),
        (["inputs.x=-", "count=1"], "the live stream"),
        (["inputs.y=y{round}_*.npy", "count=2", "formula=x = x + y"], "the same matrices"),
        (["matrices=1e9"], "over the limit"),
        (["save_every=2"], "nothing is saved"),
        (["save_from=2"], "nothing is saved"),
        (["save=x", "save_every=0"], "a number of rounds"),
        (["carry=[]", "checkpoint_seconds=5"], "list their state"),
        (["checkpoint_seconds=-1"], "0 or more"),
    ],
)
def test_what_cannot_be_carried_is_refused_before_any_work(settings, words):
    for name in ("y1_a", "y2_a", "y2_b"):
        np.save(name, 1.0)
    options = [f"--set=rounds.{setting}" for setting in settings]
    error = refusal(write_job(SMALL + RANDOM), "--out=out", *options, stdin=subprocess.DEVNULL)
    assert words in error["message"]
    assert not Path("out").exists()


def test_an_updated_input_that_is_not_carried_gets_a_notice():
    job = write_job("""count = 2; carry = "x"; formula = "t += dt; w = 2 * w; x = x + t * w";
        inputs = { x = 0; t = 0; dt = 1; w = { per_round = [1, 2]; }; };""")
    assert re.findall("`(.*)` is assigned but not carried", offload(job).stderr) == ["t"]
    assert [step["x"] for step in values(job)] == [2, 6]
    assert "not carried" not in offload(job, "--set=rounds.carry=['x', 't']").stderr


def test_each_matrix_stays_with_one_member():
    job = write_job(SMALL + RANDOM + "matrices = 5;")
    wanted = values(job, "--device=cpu")
    for found, members in (
        (events(job, "--device=cpu,fpga:emu", kind="result"), ["cpu"] * 3 + ["fpga:emu"] * 2),
        (mpi_events(3, job, kind="result"), [0, 0, 1, 1, 2]),
    ):
        assert [event["values"] for event in found] == [pytest.approx(each) for each in wanted]
        assert [e["rank"] if 0 in members else e["device"]["id"] for e in found] == members * 3
    alone = offload(job, "--device=cpu,cpu", "--set=rounds.matrices=1")
    assert "stays on one device" in alone.stderr


def test_a_sweep_starts_each_run_afresh():
    job = write_job(
        'count = 3; carry = "x"; inputs = { x = 1.0; r = 2; }; formula = "x = x * r";',
        top="sweep = { rounds = { inputs = { r = [2, 3]; }; }; };",
    )
    offload(job, "--out", "out", "--runs", "2")
    for run, r in ((1, 2), (2, 3)):
        table = np.loadtxt(f"out/run-{run}/results.csv", delimiter=",", skiprows=1)
        assert table[:, 2].tolist() == [r, r**2, r**3]


def test_a_plan_counts_the_state_once_and_a_comparison_judges_it():
    job = write_job(f"{SMALL} inputs = {{ x = 'x.npy'; }};")
    np.save("x.npy", np.ones((256, 256), np.float32))
    plans = events("plan", job, "--set=rounds.count=4e9", f"--device=cpu,{GPU}", kind="plan")
    assert [sum(part["count"] for part in plan["parts"]) for plan in plans] == [4e9, 4e9]
    first, *_, later = plans[1]["parts"]
    assert first["bytes_to_device"] >= 4 << 16
    assert later["bytes_to_device"] + later["bytes_from_device"] < 5000 * later["count"]
    offload("compare", job, "--device=cpu,fpga:emu", "--runs=1")


@pytest.mark.parametrize("device", ["cpu", "fpga:emu"])
def test_the_wave_packet_keeps_its_norm_and_swings(device):
    found = values(ROOT / "examples/wave.cfg", "--device", device, "--set=rounds.inputs.n=48")
    assert len(found) == 100
    for step in found:
        assert step["norm"] == pytest.approx(1, abs=1e-3)
        assert step["centre"] == pytest.approx(3 * np.cos(step["t"]), abs=0.03)

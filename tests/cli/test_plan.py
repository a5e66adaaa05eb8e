"""offload plan, against what a real run of the same job reports."""

import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from networks import write_mlp

from .command import (
    EXAMPLE,
    OFFLOAD,
    ROOT,
    SAMPLES,
    events,
    offload,
    parse_events,
    refusal,
    write_job,
)
from .experiment import DEVICES
from .mlp import foreign_model

KIB, MIB = 1 << 10, 1 << 20
UNIFORM = 'inputs = { x = { random = "uniform"; }; };'
FLOAT64_SUM = """shape = [64]; inputs = { x = { random = "uniform"; dtype = "float64"; }; };
    formula = "s = sum(x)";"""


def plans(*arguments, **options):
    return events("plan", *arguments, kind="plan", **options)


def plan_on(device, *arguments):
    (plan,) = plans(*arguments, "--device", device)
    return plan


def part(plan, name):
    (found,) = (part for part in plan["parts"] if part["name"] == name)
    return found


def write(text):
    Path("job.cfg").write_text(text)
    return "job.cfg"


def size_of(pattern):
    return sum(path.stat().st_size for path in Path("out").glob(pattern))


@pytest.mark.parametrize("device", DEVICES)
def test_rounds_have_the_passes_and_bytes_of_a_run(device):
    for number in (1, 2):
        np.save(f"x{number}.npy", np.ones((256 * number, 256), np.float32))
    job = write_job("""count = 2; matrices = 3; inputs = { x = "x{round}.npy"; };
        formula = "y = x / sum(x); s = sum(y)"; results = ["s"]; save = ["y"];""")
    plan = plan_on(device, job, "--out", "out")
    rounds = events(job, "--device", device, "--out", "out", kind="round")
    for planned, ran in zip(plan["parts"], rounds, strict=True):
        assert planned["passes"] == ran["passes"] == 2
        assert (planned["first"], planned["count"]) == (ran["round"], 1)
        assert (planned["shape"], planned["matrices"]) == (ran["shape"], ran["matrices"])
        assert planned["bytes"] == ran["input_bytes"] + planned["disk_bytes"]
        for way in ("bytes_to_device", "bytes_from_device"):
            assert planned[way] == pytest.approx(ran[way], rel=0.01)
    assert size_of("*.npy") <= plan["disk_bytes"] <= size_of("*.npy") + 6 * 4 * KIB
    assert plan["bytes"] == sum(planned["bytes"] for planned in plan["parts"])


def test_partial_results_cross_only_where_the_gpu_has_no_room_to_merge():
    job = write_job(f'shape = [2048, 4096]; {UNIFORM} formula = "s = max(sum(x, axis=0))";')
    crossed = []
    for budget in ("64M", "512K"):
        arguments = (job, "--device-memory", budget)
        (ran,) = events(*arguments, "--device", "gpu:emu", kind="round")
        planned = plan_on("gpu:emu", *arguments)["bytes_from_device"]
        assert planned == pytest.approx(ran["bytes_from_device"], rel=0.01, abs=512)
        crossed.append(planned)
    assert crossed[0] < 4 * KIB < crossed[1]


def test_the_whole_experiment_is_planned_on_every_device():
    found = plans(EXAMPLE, "--set", "rounds.count=28")
    assert {plan["device"]["id"] for plan in found} >= set(DEVICES)
    assert not any(plan["chosen"] for plan in found if plan["device"]["emulated"])
    assert any(plan["chosen"] for plan in found)
    for plan in found:
        assert [part["bytes"] for part in plan["parts"]] == [42 * 4 * 8 << i for i in range(28)]
        assert plan["parts"][-1]["shape"] == [8192, 16384]
        assert plan["memory_bytes"] < 64 * MIB
        parts_seconds = sum(part["predicted_seconds"] for part in plan["parts"])
        assert plan["predicted_seconds"] == pytest.approx(parts_seconds + plan["setup_seconds"])
        assert plan["basis"] == "sample" or plan["device"]["id"] != "cpu"


def test_alike_rounds_are_one_part_however_many():
    job = write_job(f'count = 1000000000; shape = [8]; {UNIFORM} formula = "s = sum(x)";')
    (rounds,) = plan_on("gpu:emu", job)["parts"]
    assert (rounds["count"], rounds["bytes"]) == (10**9, 32 * 10**9)


@pytest.mark.parametrize(
    "job",
    [
        "gemm = { m = 2000; n = 2000; k = 8; };",
        f'rounds = {{ shape = [2048, 2048]; {UNIFORM} formula = "y = 2 * x"; save = ["y"]; }};',
    ],
)
def test_memory_follows_the_budget_and_matches_the_peak(job):
    arguments = (write(job), "--out", "out", "--threads", "1")
    assert plan_on("cpu", *arguments, "--memory", "2M")["memory_bytes"] <= 2 * MIB
    planned = plan_on("cpu", *arguments)["memory_bytes"]
    (done,) = events(*arguments, "--device", "cpu", kind="done")
    assert 2 * MIB < planned <= done["peak_memory_bytes"]
    if b"__asan_init" not in OFFLOAD.read_bytes():  # whose own memory would count
        assert done["peak_memory_bytes"] <= planned + 12 * MIB


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("block", ["auto", "8x8"])
def test_a_product_has_the_padding_and_bytes_of_a_run(device, block):
    job = write(f'gemm = {{ m = 130; n = 37; k = 50; block = "{block}"; }}; output = "out";')
    plan = plan_on(device, job)
    (ran,) = events(job, "--device", device, "--runs", "1", kind="gemm")
    product = part(plan, "product")
    assert (product["shape"], product["bytes"]) == ([130, 37, 50], 4 * 50 * (130 + 37))
    for figure in ("padding", "bytes_to_device", "bytes_from_device"):
        assert plan[figure] == pytest.approx(ran[figure], rel=0.005)
    assert plan["disk_bytes"] == np.load("out/product.npy").nbytes


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """64 MiB, in chunks of one frame and in chunks of all frames."""
    path = tmp_path_factory.mktemp("frames") / "x.h5"
    with h5py.File(path, "w") as file:
        for key, chunks in {"frames": (1, 256, 256), "series": (256, 16, 16)}.items():
            file.create_dataset(key, (256, 256, 256), "f4", chunks=chunks, fillvalue=1)
    return path


@pytest.mark.parametrize(
    ("key", "formula", "is_held"),
    [
        ("frames", "sum(x[:8])", False),
        ("frames", "max(sum(x, axis=0))", False),
        ("frames", "sum(abs(x - mean(x)))", True),
        ("series", "max(sum(x, axis=0))", False),
        ("series", "sum(x)", True),
    ],
)
def test_memory_counts_the_stored_chunks_that_are_held(frames, key, formula, is_held):
    job = write(f'rounds = {{ inputs = {{ x = "{frames}:{key}"; }}; formula = "y = {formula}"; }};')
    arguments = (job, "--threads", "1", "--memory", "1G")
    planned = plan_on("cpu", *arguments)["memory_bytes"]
    assert (planned > 64 * MIB) == is_held
    if b"__asan_init" not in OFFLOAD.read_bytes():
        (done,) = events(*arguments, "--device", "cpu", kind="done")
        assert abs(done["peak_memory_bytes"] - planned) < 16 * MIB


def test_time_counts_the_stored_chunks_that_are_unpacked(frames):
    def seconds(key):
        job = f'rounds = {{ inputs = {{ x = "{frames}:{key}"; }}; formula = "y = sum(x[0])"; }};'
        return plan_on("gpu:emu", write(job))["parts"][0]["predicted_seconds"]

    assert seconds("series") > 10 * seconds("frames")


def test_panels_cross_the_bus_again():
    arguments = (write("gemm = { m = 512; n = 512; k = 256; };"), "--device-memory", "512K")
    plan = plan_on("fpga:emu", *arguments)
    (ran,) = events(*arguments, "--device", "fpga:emu", "--runs", "1", kind="gemm")
    assert ran["bytes_to_device"] > 1.5 * MIB
    assert plan["bytes_to_device"] == pytest.approx(ran["bytes_to_device"], rel=0.25)
    assert 0 < plan["device_memory_bytes"] <= 512 * KIB


@pytest.mark.parametrize("device", ["cpu", "fpga:emu"])
def test_training_has_the_padding_and_files_of_a_run(device):
    np.save("new.npy", np.ones((5000, 50), np.float32))
    job = write("""mlp = { layers = [50, 370, 3]; loss = "mse"; batch = 30; epochs = 2;
        train = { random = 90; }; predict = "new.npy"; }; output = "out";""")
    plan = plan_on(device, job)
    ran = events(job, "--device", device, kind="epoch")
    epochs = part(plan, "epoch")
    assert (epochs["count"], epochs["shape"]) == (len(ran), [ran[0]["samples"], 50])
    assert epochs["padding"] > 0
    assert epochs["padding"] == pytest.approx(ran[0]["padding"])
    assert part(plan, "prediction")["disk_bytes"] == np.load("out/predictions.npy").nbytes
    assert plan["disk_bytes"] == pytest.approx(size_of("*"), rel=0.02)


def test_predicting_counts_its_padding():
    np.save("new.npy", np.ones((8, 6), np.float32))
    job = write_mlp(predict="new.npy", block="8x8", **foreign_model())
    padding = part(plan_on("cpu", job, "--out", "out"), "prediction")["padding"]
    assert padding == pytest.approx(1 - (6 * 5 + 5 * 3) / (6 * 8 + 5 * 8))


def test_a_sweep_plans_each_run_and_goes_on_after_one_that_would_fail():
    job = write("""gemm = { m = 64; n = 1; k = 64; }; device = "cpu";
        sweep = { gemm = { block = ["4x4", "3x5", "8x8"]; }; };""")
    done = offload("--json", "plan", job, status=1)
    found = [event for event in parse_events(done.stdout) if event["event"] == "plan"]
    rows = events(job, "--runs", "1", kind="row", status=1)
    assert [(plan["run"], plan["padding"]) for plan in found] == [(1, 0.75), (3, 0.875)]
    for plan in found:
        row = rows[plan["run"] - 1]
        assert (plan["settings"], plan["padding"]) == (row["settings"], row["padding"])
    assert "run 2 would fail" in done.stderr
    assert "3x5" in done.stderr
    assert "1 of the sweep's 3 runs would fail" in done.stderr


def plan_with_silent_stdin(job):
    """A plan that read its stdin would never end."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w"):
        (plan,) = plans(job, "--device", "cpu", stdin=stdin)
    assert plan["predicted_seconds"] == "nan"
    return plan


def test_raw_frames_are_planned_one_at_a_time():
    job = ROOT / "examples" / "live.cfg"
    frame = part(plan_with_silent_stdin(job), "frame")
    (ran,) = events(job, "--device", "cpu", kind="round", input="\0" * 4096)
    assert (frame["shape"], frame["passes"]) == (ran["shape"], ran["passes"])
    assert frame["bytes"] == ran["input_bytes"]
    assert frame["predicted_seconds"] > 0


def test_records_are_not_waited_for():
    records = write_job('inputs = { x = "-"; }; formula = "s = sum(x)";')
    assert plan_with_silent_stdin(records)["parts"] == []
    plan_with_silent_stdin(write_mlp(predict="-", **foreign_model()))


@pytest.mark.parametrize(
    "job",
    [
        f"""rounds = {{ matrices = 30; shape = [1024, 1024]; {UNIFORM}
            formula = "y = 2 * x"; save = ["y"]; }};""",
        "gemm = { m = 2048; n = 2048; k = 2048; };",
        'mlp = { layers = [64, 256, 2]; loss = "mse"; epochs = 900; train = { random = 999; }; };',
    ],
    ids=["rounds", "gemm", "mlp"],
)
def test_a_plan_that_takes_a_sample_writes_nothing(job):
    write(job)
    assert plan_on("cpu", "job.cfg", "--out", "new/out", "--threads=1")["basis"] == "sample"
    assert list(Path().iterdir()) == [Path("job.cfg")]


def test_a_finished_run_is_left_as_it_is():
    job = write('gemm = { m = 8; n = 8; k = 8; }; output = "out";')
    offload(job, "--device", "cpu", "--runs", "1")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert "for the whole job" in offload("plan", job, "--device", "cpu", "--resume").stderr
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


@pytest.mark.parametrize(
    ("rounds", "options"),
    [
        (FLOAT64_SUM, ("--platform", SAMPLES / "board_v1/u50.cfg")),
        (f'shape = [512, 512]; {UNIFORM} formula = "s = sum(x)";', ("--device-memory", "16")),
    ],
    ids=["float64", "budget"],
)
def test_a_device_refuses_in_the_words_of_a_run(rounds, options):
    job = write_job(rounds)
    words = refusal(job, *options, "--device", "fpga:emu")["message"]
    assert refusal("plan", job, *options, "--device", "fpga:emu")["message"] == words
    cpu, fpga = plans(job, *options, "--device", "cpu,fpga:emu")
    assert (cpu["refusal"], cpu["chosen"]) == (None, True)
    assert (fpga["refusal"], fpga["predicted_seconds"], fpga["parts"]) == (words, "nan", [])


def test_a_bad_job_or_folder_is_refused():
    job = write_job(f'shape = [4]; {UNIFORM} formula = "s = sum(z)";')
    assert refusal("plan", job) == refusal(job)
    job = write_job(f'shape = [1000000, 1000000000]; {UNIFORM} formula = "y = x"; save = ["y"];')
    assert (
        "3.553 PiB" in offload("plan", job, "--device", "fpga:emu", "--out", "o", status=1).stderr
    )
    job = write("gemm = { m = 8; n = 8; k = 8; };")
    assert "a file is in the way" in refusal("plan", job, "--out", "job.cfg/out")["message"]
    assert "tpu" in refusal("plan", job, "--device", "cpu,tpu")["message"]


def test_the_text_labels_emulation_and_keeps_its_columns():
    job = write("gemm = { m = 8; n = 8; k = 8; }; sweep = { gemm = { n = [8, 16]; }; };")
    text = offload("plan", job, "--device", "cpu,fpga:emu", stdin=subprocess.DEVNULL).stdout
    heading, *lines = text.splitlines()
    rows = [line for line in lines if line.startswith("  ")]
    assert [row[:22].strip() for row in rows] == ["cpu", "fpga:emu (emulated)"] * 2
    assert [row.endswith("*") for row in rows] == [True, False] * 2
    assert {row.index("%") for row in rows} == {heading.index("padding") + 6}
    assert "run 2: gemm.n = 16" in lines


def test_steps_are_shown_for_the_first_round_and_each_that_differs_in_more_than_sizes():
    for number, dtype in enumerate((np.float32, np.float32, np.complex64), start=1):
        np.save(f"x{number}.npy", np.ones((64 * number, 64), dtype))
    job = write_job("""count = 3; inputs = { x = "x{round}.npy"; };
        formula = "s = sum(x / mean(x, axis=0))";""")
    arguments = "plan", job, "--device", "cpu,gpu"
    assert not events(*arguments, kind="steps")
    found = events(*arguments, "--steps", kind="steps")
    assert [steps["device"]["kind"] for steps in found] == ["cpu", "gpu"]
    lines = found[0]["lines"]
    headings = [line for line in lines if line.endswith(":")]
    assert headings == ["from round 1, matrix 1:", "from round 3, matrix 1:"]
    assert lines[1].startswith("step 1: pass over 64 x 64")
    printed = offload(*arguments, "--steps").stdout
    assert all(line in printed for line in lines)
    assert "belongs to plan" in refusal(job, "--steps")["message"]


def test_each_run_of_a_sweep_has_its_steps():
    top = 'sweep = { rounds = { formula = ["s = sum(x)", "s = sum(x / sum(x))"]; }; };'
    job = write_job(f'shape = [64, 4096]; {UNIFORM} formula = "x";', top)
    found = events("plan", job, "--device", "cpu", "--steps", kind="steps")
    passes = [sum(": pass over" in line for line in steps["lines"]) for steps in found]
    assert ([steps["run"] for steps in found], passes) == ([1, 2], [1, 2])


TRAINING_STEP = """\
a training step:
step 1: gather, program over 8 x 6; reads order, x; writes batch
step 2: gather, program over 8 x 3; reads order, y; writes targets
step 3: count, program over 1 x 1; reads control; writes control
step 4: forward 1, product 8 x 20 x 6 in fp32; reads batch, weights1, biases1; writes values1
step 5: forward 2, product 8 x 3 x 20 in fp32; reads values1, weights2 transposed, biases2; \
writes values2
step 6: loss, program over 8 x 3; reads values2, targets, control; writes deltas2, reports
step 7: backward 2, product 8 x 20 x 3 in fp32; reads deltas2, weights2, values1; writes deltas1
step 8: gradient 2, product 3 x 20 x 8 in fp32; reads deltas2 transposed, values1; \
writes weights2.gradient
step 9: update 2, program over 3 x 20, fused with the step before; \
reads weights2.gradient, weights2; writes weights2
step 10: bias gradient 2, product 1 x 3 x 8 in fp32; reads ones transposed, deltas2; \
writes biases2.gradient
step 11: update 2, program over 1 x 3, fused with the step before; \
reads biases2.gradient, biases2; writes biases2
step 12: gradient 1, product 6 x 20 x 8 in fp32; reads batch transposed, deltas1; \
writes weights1.gradient
step 13: update 1, program over 6 x 20, fused with the step before; \
reads weights1.gradient, weights1; writes weights1
step 14: bias gradient 1, product 1 x 20 x 8 in fp32; reads ones transposed, deltas1; \
writes biases1.gradient
step 15: update 1, program over 1 x 20, fused with the step before; \
reads biases1.gradient, biases1; writes biases1
batch: float32 (8, 6), stored, steps 1 to 12
"""
TEST_STEPS = """\
a test:
step 1: forward 1, product 5 x 20 x 6 in fp32; reads input, weights1, biases1; writes values1
step 2: forward 2, product 5 x 3 x 20 in fp32; reads values1, weights2 transposed, biases2; \
writes values2
input: float32 (5, 6), stored, steps 1 to 1
"""


def test_the_steps_of_a_network():
    job = write("""mlp = { layers = [6, 20, 3]; loss = "mse"; optimizer = { name = "sgd"; };
        batch = 8; train = { random = 20; }; test = { random = 5; }; };""")
    (found,) = events("plan", job, "--device", "cpu", "--steps", kind="steps")
    text = "\n".join(found["lines"])
    assert text.startswith(TRAINING_STEP)
    assert TEST_STEPS in text


@pytest.mark.parametrize("name", ["matrix", "x_file"])
def test_a_heading_of_the_table_is_refused_only_where_the_table_is_written(name):
    np.save("x1.npy", np.ones(4))
    job = write_job(f'inputs = {{ x = "x*.npy"; }}; formula = "{name} = sum(x)";')
    for command in ("plan", "run"):
        error = refusal(command, job, "--device", "cpu", "--out", "out")
        assert f"two columns named {name}" in error["message"]
    (verdict,) = events("compare", job, "--device", "cpu", "--runs", "1", kind="verdict")
    assert verdict["agrees"]


@pytest.mark.parametrize(
    "formula",
    ["sum(x.reshape(16384, 4, 16384, 4))", "sum(sin(arange(10**6)[:, None] * arange(10**6)))"],
)
def test_a_formula_that_cannot_be_cut_down_is_planned_from_the_model(formula):
    job = write(f'rounds = {{ shape = [65536, 65536]; {UNIFORM} formula = "{formula}"; }};')
    assert plan_on("cpu", job)["basis"] != "sample"


@pytest.mark.parametrize("command", ["plan", "run"])
def test_stored_values_that_no_disk_holds_are_refused_at_once(command):
    formula = "sum(abs(fft.fft2(x)))"
    job = write(f'rounds = {{ shape = [16777216, 16777216]; {UNIFORM} formula = "{formula}"; }};')
    process = subprocess.run(
        [OFFLOAD, command, job, "--device", "cpu"], capture_output=True, text=True, timeout=60
    )
    assert process.returncode == 1
    assert "the values that outgrow --memory take" in process.stderr + process.stdout

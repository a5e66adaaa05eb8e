"""--device fpga:sim: the Verilog behind the card's host path."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import networks

from .command import (
    EXAMPLE,
    OFFLOAD,
    ROOT,
    events,
    offload,
    parse_events,
    refusal,
    values,
    write_job,
)
from .marks import with_simulator

pytestmark = with_simulator

SIM = ("--device", "fpga:sim")
EMU = ("--device", "fpga:emu")
SMALL = (EXAMPLE, "--set=rounds.count=2", "--set=rounds.matrices=4", "--set=rounds.shape=[5, 30]")
# Hours of simulation in its first call.
ENDLESS = (EXAMPLE, "--set=rounds.count=1", "--set=rounds.shape=[16384, 16384]")
LONG_PRODUCT = ROOT / "examples/gemm.cfg"
LONG_TRAINING = "mlp = { layers = [500, 256, 2]; batch = 256; train = { random = 256; }; };"
SUM = ("eval", "sum(x * x)", "x=x.npy")


@pytest.fixture(autouse=True)
def x(in_empty_folder):
    array = np.arange(300, dtype=np.float32)
    np.save("x.npy", array)
    return array


def of_kind(found, kind):
    return [event for event in found if event["event"] == kind]


def cycles(*arguments, **variables):
    found = events(*arguments, *SIM, kind="model", env=os.environ | variables)
    return sum(model["cycles"] for model in found)


def test_rounds_have_emulations_bits_and_counted_cycles():
    simulated, emulated = events(*SMALL, *SIM), events(*SMALL, *EMU)
    assert len(of_kind(simulated, "result")) == 8
    assert of_kind(simulated, "result") == of_kind(emulated, "result")
    device = simulated[0]["device"]
    assert (device["id"], device["emulated"], device["simulated"]) == ("fpga:sim", True, True)
    assert "simulated" not in emulated[0]["device"]
    for found, counted in ((simulated, True), (emulated, False)):
        assert [model["simulated"] for model in of_kind(found, "model")] == [counted] * 2
        for model in of_kind(found, "model"):
            assert (model["platform"], model["units"]) == ("u250", 3)
            # The longest chain of work has at least one unit's share of the cycles, at 300 MHz.
            on_chain = 300 * (model["memory_us"] + model["compute_us"])
            assert 0 < model["cycles"] / 4 < on_chain < model["cycles"]


def test_one_calls_cycles_are_its_kernel_time_on_the_named_board():
    description = (ROOT / "platforms/u50.cfg").read_text()
    Path("slow.cfg").write_text(re.sub(r"clock_mhz\s*=\s*\d+", "clock_mhz = 100", description))
    (usual,) = events(*SUM, *SIM, kind="model")
    (slow,) = events(*SUM, *SIM, "--platform", "./slow.cfg", kind="model")
    assert (slow["board"], slow["units"]) == ("Alveo U50", 1)
    for model, megahertz in ((usual, 300), (slow, 100)):
        assert model["memory_us"] + model["compute_us"] == pytest.approx(
            model["cycles"] / megahertz
        )
    assert slow["cycles"] < usual["cycles"]  # the memory's latency takes fewer of them
    assert cycles(*SUM) == usual["cycles"]


def test_text_says_simulated_and_gives_the_cycles(x):
    counts = [model["cycles"] for model in events(*SMALL, *SIM, kind="model")]
    summary = offload(*SMALL, *SIM, "--report=report.html", "--trace=trace.json")
    rows = offload(*SMALL, *SIM, "--set=print=matrices")
    evaluated = offload(*SUM, *SIM)
    assert re.search(rf"^ +1 +4 .* {counts[0]} ", summary.stdout, re.MULTILINE)
    assert f": {sum(counts)} (simulated" in summary.stdout
    assert max(map(len, summary.stdout.splitlines())) <= 100
    assert re.findall(r"Simulated, not measured: .* (\d+) kernel cycles", rows.stdout) == [
        str(count) for count in counts
    ]
    assert evaluated.stdout == f"result = {int(np.sum(x.astype(int) ** 2))}\n"
    assert re.search(rf"simulated.* {cycles(*SUM)} kernel cycles", evaluated.stderr)
    report = Path("report.html").read_text().partition("</style>")[2]
    texts = [done.stdout + done.stderr for done in (summary, rows, evaluated)]
    for text in (*texts, report, Path("trace.json").read_text()):
        assert "simulated" in text
        assert "emulat" not in text
    assert "GB/s" not in summary.stdout + rows.stdout


def test_emulations_summary_gives_its_modelled_cycles():
    total = sum(model["cycles"] for model in events(*SMALL, *EMU, kind="model"))
    assert f": {total} (modelled)" in offload(*SMALL, *EMU).stdout


def test_it_needs_no_driver_and_ignores_emulations_switches():
    """The only driver here would abort the process, if anything started it."""
    np.save("x.npy", np.array([np.finfo(np.float64).tiny]))
    environment = os.environ | {
        "OCL_ICD_VENDORS": str(OFFLOAD.parent / "sim/board/vendors"),
        "OFFLOAD_SIM_FAULT": "abort",
        "OFFLOAD_FPGA_FLUSH": "1",
        "OFFLOAD_FPGA_FLOAT64": "0",
        "PATH": "/nonexistent",
    }
    found = values("eval", "sum(x / 2)", "x=x.npy", *SIM, env=environment)
    assert found == [{"result": np.finfo(np.float64).tiny / 2}]


def test_it_is_listed_but_used_only_by_name():
    (listed,) = [device for device in events("devices") if device["id"] == "fpga:sim"]
    assert (listed["available"], listed["simulated"]) == (True, True)
    assert listed["blocks"] == ["4x4", "8x8", "8x16", "16x16", "19x16"]
    assert re.search(r"^fpga:sim +simulated ", offload("devices").stdout, re.MULTILINE)
    job = write_job('inputs = { x = "x.npy"; }; formula = "s = sum(x)";')
    without_pocl = os.environ | {"OCL_ICD_VENDORS": "/nonexistent"}
    assert "PoCL" in refusal(job, "--device", "fpga", env=without_pocl)["message"]
    for command in ("run", "compare", "plan"):
        found = events(command, job, env=without_pocl)
        assert {event["device"]["id"] for event in found if "device" in event} == {"cpu"}
    assert "--no-emulation" in refusal(job, *SIM, "--no-emulation")["message"]
    assert "nothing to tune" in refusal("tune", *SIM)["message"]


def test_without_the_plugin_it_says_what_to_install_and_build():
    alone = shutil.copy(OFFLOAD, "offload")

    def run(*arguments):
        return subprocess.run([f"./{alone}", *arguments], capture_output=True, text=True)

    refused = run(*SUM, *SIM)
    assert refused.returncode == 2
    (listed,) = [d for d in parse_events(run("devices", "--json").stdout) if d["id"] == "fpga:sim"]
    assert not listed["available"]
    for message in (refused.stderr, listed["reason"]):
        assert "install verilator" in message
        assert "cmake --build build --target simulator" in message
    Path("offload-sim.so").write_text("cut short")
    damaged = run(*SUM, *SIM)
    assert (damaged.returncode, "cannot load the simulator" in damaged.stderr) == (1, True)


PRODUCT = "gemm = { m = 20; n = 33; k = 7; };"
LAYERS = [6, 17, 3]
EXCHANGE_US = 13 + 45 + 13  # a copy, a call and a copy


def write(text):
    Path("job.cfg").write_text(text)
    return "job.cfg"


def training_job():
    samples = networks.save_samples("train", *networks.random_samples(10, LAYERS))
    np.save("sample.npy", np.ones(LAYERS[0], np.float32))
    return networks.write_mlp(layers=LAYERS, train=samples, batch=4, epochs=1, predict="sample.npy")


def test_a_small_product_is_one_exchange_with_emulations_bits():
    done = offload(write(PRODUCT), *SIM, "--runs=1", "--out", "sim", "--report=report.html")
    (model,) = events("job.cfg", *SIM, "--runs=1", kind="model")
    offload("job.cfg", *EMU, "--runs=1", "--out", "emu")
    assert Path("sim/product.npy").read_bytes() == Path("emu/product.npy").read_bytes()
    assert model["launch_us"] == pytest.approx(EXCHANGE_US)
    assert "GFLOP/s (the simulator's wall time)" in done.stdout
    assert f"{model['cycles']} kernel cycles in the RTL" in done.stdout
    assert "useful arithmetic" not in Path("report.html").read_text()


def test_training_and_a_prediction_have_emulations_bits_and_counted_cycles():
    found = events(training_job(), *SIM, "--out", "sim")
    offload("job.cfg", *EMU, "--out", "emu")
    for name in ("model.safetensors", "predictions.npy"):
        assert Path("sim", name).read_bytes() == Path("emu", name).read_bytes()
    assert of_kind(found, "epoch")[0]["device"]["simulated"]
    epoch, prediction = of_kind(found, "model")
    assert (prediction["inference"], prediction["simulated"]) == (True, True)
    assert prediction["launch_us"] == pytest.approx(EXCHANGE_US)
    assert epoch["cycles"] > prediction["cycles"] > 0
    # From the simulator's own time, they would be a thousand times lower.
    assert all(layer["gflops"] > 0.01 for layer in of_kind(found, "layer"))
    resumed = offload("job.cfg", *SIM, "--out", "sim", "--resume").stdout
    assert "(the simulator's wall time) (resumed)" in resumed
    assert "(emulated)" not in resumed


@pytest.mark.parametrize("kind", ["gemm", "mlp"])
def test_a_sweep_of_products_or_of_training_has_simulated_times(kind):
    job = Path(write(PRODUCT) if kind == "gemm" else training_job())
    swept = "gemm = { m = [20]; };" if kind == "gemm" else "mlp = { batch = [4]; };"
    job.write_text(f"{job.read_text()} sweep = {{ {swept} }};")
    model, *_ = events(job, *SIM, "--runs=1", "--out", "out", kind="model")
    with Path("out/sweep.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert int(row["simulated_cycles"]) == model["cycles"]
    assert float(row["seconds"]) == pytest.approx(model["modelled_us"] / 1e6)
    if kind == "gemm":
        assert float(row["gflops"]) == pytest.approx(2 * 20 * 33 * 7 / model["modelled_us"] / 1e3)


def test_the_simulators_time_for_resumed_epochs_stays_out_of_a_sweep():
    job = Path(training_job())
    job.write_text(f"{job.read_text()} sweep = {{ mlp = {{ batch = [4]; }}; }};")
    options = (job, *SIM, "--runs=1", "--out", "out")
    offload(*options)
    model, *_ = events(*options, "--resume", "--set=mlp.epochs=2", kind="model")
    with Path("out/sweep.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert float(row["seconds"]) == pytest.approx(model["modelled_us"] / 1e6)


def test_a_swept_product_of_nothing_has_the_columns_of_a_product():
    np.save("a.npy", np.ones((4, 0), np.float32))
    np.save("b.npy", np.ones((0, 5), np.float32))
    job = write('gemm = { a = "a.npy"; b = "b.npy"; }; sweep = { gemm = { bias = [1.0]; }; };')
    offload(job, *SIM, "--runs=1", "--out", "out")
    with Path("out/sweep.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert float(row["gflops"]) == 0


def test_a_live_stream_is_answered_and_counted():
    with Path("frames").open("wb") as file:
        for size in (3, 3, 70):
            np.save(file, np.ones(size, np.float32))
    with Path("frames").open("rb") as file:
        found = events("eval", "sum(x)", "x=-", *SIM, stdin=file)
    assert [event["values"]["result"] for event in of_kind(found, "result")] == [3, 3, 70]
    (model,) = of_kind(found, "model")
    assert (model["simulated"], model["frames"]) == (True, 3)
    assert model["launch_us"] == pytest.approx(3 * EXCHANGE_US)
    assert model["cycles"] > 0


def test_a_frames_latency_is_not_called_simulated():
    np.save("frame.npy", np.ones(3, np.float32))
    job = write_job('inputs = { x = "-"; }; formula = "s = sum(x)";')
    with Path("frame.npy").open("rb") as file:
        assert "at p99 (the simulator's wall time)." in offload(job, *SIM, stdin=file).stdout


def test_a_sweeps_times_are_simulated():
    job = write_job(
        'shape = [4, 9]; inputs = { x = { random = "uniform"; }; }; formula = "s = sum(x)";',
        "sweep = { rounds = { matrices = [1, 7]; }; };",
    )
    models = events(job, *SIM, "--out", "out", kind="model")
    with Path("out/sweep.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 2
    for row, model in zip(rows, models, strict=True):
        assert int(row["simulated_cycles"]) == model["cycles"]
        assert float(row["seconds"]) == pytest.approx(model["modelled_us"] / 1e6)


def test_a_shared_run_is_labelled():
    done = offload(*SMALL, "--device", "fpga:sim,cpu")
    assert "(with simulation)" in done.stdout
    assert "emulat" not in done.stdout


def test_a_shared_run_says_that_it_waits_for_the_simulator():
    assert "each round waits" in offload(*SMALL, "--device", "cpu,fpga:sim").stderr
    assert "each round waits" not in offload(*SMALL, "--device", "cpu,cpu").stderr


def start(*arguments):
    command = [OFFLOAD, *arguments, *SIM]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def stop(process):
    """Sends Ctrl-C."""
    process.send_signal(signal.SIGINT)
    output, errors = process.communicate(timeout=60)
    assert process.returncode == 128 + signal.SIGINT, errors
    return output


def test_a_stopped_run_resumes_with_the_same_bits():
    for number, size in ((1, 5), (2, 1 << 18)):
        np.save(f"x_{number}.npy", np.linspace(0, 1, size, dtype=np.float32))
    job = write_job('count = 2; inputs = { x = "x_{round}.npy"; }; formula = "s = sum(sqrt(x))";')
    with start(job, "--out", "out", "--json") as process:
        next(line for line in process.stdout if json.loads(line)["event"] == "model")
        stop(process)
    resumed = events(job, *SIM, "--out", "out", "--resume", kind="result")
    assert [event.get("resumed", False) for event in resumed] == [True, False]
    assert resumed[0]["device"]["simulated"]
    assert [event["values"] for event in resumed] == values(job, *EMU)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (ENDLESS, r"this job will take about \d+ hours.* a second.*rounds\.matrices"),
        ((EXAMPLE, "--set=rounds.count=22"), r"this job will take about \d+ (minutes|hours)"),
        (
            (*SMALL, "--set=sweep={ rounds = { seed = [1, 2]; }; }", "--runs=100000"),
            r"the sweep's later ones .* will take about",
        ),
        (("compare", *SMALL, "--runs=1000000"), r"5 x 30 will take about .*--runs"),
        ((LONG_PRODUCT, "--runs=100"), r"this job will take about .*smaller matrices"),
        (("compare", LONG_PRODUCT, "--runs=100"), r"will take about .*--runs"),
        (("long.cfg", "--set=mlp.epochs=1000"), r"will take about .*fewer epochs"),
        (("compare", "long.cfg", "--runs=1000"), r"will take about .*--runs"),
    ],
    ids=["hours", "minutes", "sweep", "compare", "product", "products", "network", "networks"],
)
def test_a_long_simulation_says_so_and_runs(arguments, words):
    Path("long.cfg").write_text(LONG_TRAINING)
    with start(*arguments) as process:
        assert "simulating the FPGA" in process.stderr.readline()
        assert re.search(words, process.stderr.readline())
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.2)
        stop(process)


def test_a_short_one_does_not():
    assert "will take" not in offload(*SMALL, *SIM).stderr


def test_plan_predicts_the_simulations_own_time():
    (plan,) = events("plan", *ENDLESS, *SIM, kind="plan")
    assert plan["predicted_seconds"] > 3600
    assert not plan["chosen"]


def test_a_timeout_ends_it():
    done = offload(*ENDLESS, *SIM, "--timeout", "0.2", status=1)
    assert "within 0.2 seconds; raise --timeout" in done.stderr


def test_stalls_cost_cycles_and_change_no_bit():
    stalls = {"OFFLOAD_SIM_STALLS": "50", "OFFLOAD_SIM_SEED": "7"}
    assert cycles(*SUM, **stalls) > cycles(*SUM)
    done = offload(*SUM, *SIM, env=os.environ | stalls)
    assert done.stdout == offload(*SUM, *EMU).stdout
    assert "stalls in 50%" in done.stderr


def test_the_profile_says_where_the_cycles_went():
    def profile(formula):
        command = ("eval", formula, "z=z.npy", *SIM)
        done = offload(*command, env=os.environ | {"OFFLOAD_SIM_PROFILE": "1"})
        (line,) = re.findall(r"unit \d+: (.*)", done.stderr)
        counts = {name: int(count) for count, name in re.findall(r"(\d+) ([a-z ]+)", line)}
        assert counts["cycles"] == cycles(*command[:3])
        return counts

    strips = 16
    np.save("z.npy", np.ones(strips * 2048, np.float32))
    plain, scaled = profile("sum(z)"), profile("sum(z * 3)")
    assert scaled["issuing"] - plain["issuing"] == 32 * strips
    assert plain["awaiting data"] > plain["issuing"] > plain["awaiting results"] > 0
    assert 128 * strips < plain["beats read"] < 129 * strips
    assert "issuing" not in offload(*SUM, *SIM).stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OFFLOAD_SIM_STALLS", "0.5"),
        ("OFFLOAD_SIM_STALLS", "100"),
        ("OFFLOAD_SIM_SEED", "-1"),
        ("OFFLOAD_SIM_FAULT", "bus-read"),
    ],
)
def test_a_bad_variable_is_named(name, value):
    assert name in refusal(*SUM, *SIM, env=os.environ | {name: value})["message"]


@pytest.mark.parametrize(
    ("fault", "words"), [("bus-read=1", "read"), ("bus-read=5", "read"), ("bus-write=1", "writ")]
)
def test_a_bus_error_fails_the_run(fault, words):
    environment = os.environ | {"OFFLOAD_SIM_FAULT": fault}
    found = events(*SUM, *SIM, env=environment, status=1)
    assert not of_kind(found, "result")
    assert found[-1]["message"].startswith("fpga:sim, compute unit 0: ")
    assert words in found[-1]["message"]


def test_compare_gives_the_simulated_time():
    options = ("compare", *SMALL, "--device", "cpu,fpga:sim")
    found = events(*options)
    latencies = [event for event in of_kind(found, "latency") if "simulated" in event["device"]]
    assert len(latencies) == 2
    for latency, model in zip(latencies, of_kind(found, "model"), strict=True):
        assert (latency["runs"], latency["agrees"], latency["setup_us"]) == (1, True, 0)
        assert "place" not in latency
        assert latency["p50_us"] == pytest.approx(model["modelled_us"])
        assert latency["kernel_us"] == pytest.approx(model["cycles"] / 300)
    assert of_kind(found, "verdict")[0]["fastest"] == "cpu"
    text = offload(*options).stdout
    assert "+ simulated" in text
    assert f"{of_kind(found, 'model')[0]['cycles']} kernel cycles" in text
    assert "emulat" not in text


def test_the_selftest_passes():
    findings = events("selftest", *SIM, kind="selftest")
    assert all(finding["simulated"] for finding in findings)
    verdicts = {finding["name"]: finding["verdict"] for finding in findings if "verdict" in finding}
    assert set(verdicts.values()) == {"pass"}
    assert {"reductions of rows, float32", "GEMM, each block", "checks"} <= verdicts.keys()


IN_PYTHON = """
import os, signal, threading, warnings
import numpy as np, offload

warnings.simplefilter("ignore")
device = offload.Device("fpga:sim")
small, large = np.arange(100.0), np.ones(1 << 23)
print(offload.evaluate("sum(x)", device=device, x=small))
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    offload.evaluate("sum(sin(x) * exp(x) / log(x))", device=device, x=large)
except KeyboardInterrupt:
    print("interrupted")
print(offload.evaluate("sum(x)", device=device, x=small))
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    offload.gemm(*[np.ones((2048, 2048), "f4")] * 2, block="4x4", device=device)
except KeyboardInterrupt:
    print("interrupted")
print(offload.gemm(np.ones((2, 3), "f4"), np.ones((3, 2), "f4"), device=device).sum())
"""


def test_python_finds_it_and_goes_on_after_ctrl_c():
    """The interrupted calls would take an hour."""
    output = subprocess.check_output([sys.executable, "-c", IN_PYTHON], text=True, timeout=120)
    assert output.split() == ["4950.0", "interrupted", "4950.0", "interrupted", "12.0"]


NETWORK_IN_PYTHON = """
import os, signal, threading, warnings
import numpy as np, offload

warnings.simplefilter("ignore")
network = offload.MLP([4, 300, 300, 2], device="fpga:sim", batch=1 << 15)
x = np.ones((1 << 15, 4), np.float32)
before = network.predict(x[0])
for work in (lambda: network.train(x, np.zeros(len(x), int)), lambda: network.predict(x)):
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        work()
    except KeyboardInterrupt:
        print("interrupted", np.array_equal(network.predict(x[0]), before))
"""


def test_ctrl_c_ends_a_networks_step_and_leaves_its_weights():
    """The one step would take many minutes."""
    command = [sys.executable, "-c", NETWORK_IN_PYTHON]
    assert subprocess.check_output(command, text=True, timeout=120) == "interrupted True\n" * 2


PRODUCTS_IN_PYTHON = """
import warnings
import numpy as np, offload

warnings.simplefilter("ignore")
random = np.random.default_rng(0)
a, b, bias = (random.standard_normal(shape, np.float32) for shape in [(19, 35), (21, 35), 21])
for device in ("fpga:sim", "fpga:emu"):
    lent = offload.gemm(a, b.T, bias=bias, activation="tanh", precision="fp16", device=device)
    kept = [offload.keep(x, device=device) for x in (a, b.T.copy(), np.zeros_like(lent))]
    offload.gemm(*kept[:2], block="4x4", out=kept[2])
    network = offload.MLP([35, 18, 3], device=device, batch=16)
    network.train(a, np.arange(19) % 3, epochs=1)
    results = lent, np.asarray(kept[2]), network.predict(a)
    assert np.allclose(results[1], a @ b.T, atol=1e-4)
    print(b"".join(result.tobytes() for result in results).hex())
"""


def test_pythons_products_and_networks_have_emulations_bits():
    simulated, emulated = subprocess.check_output(
        [sys.executable, "-c", PRODUCTS_IN_PYTHON]
    ).split()
    assert simulated == emulated

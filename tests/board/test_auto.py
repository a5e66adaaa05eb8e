"""--device auto, with the simulated board passing for a real card and both devices' rates
described in the tuning cache."""

import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from cli.command import events, offload, parse_events, write_job
from cli.conftest import fault, preload  # noqa: F401 (fixtures)

from .lab import deny_float64
from .test_choosing import FIRST_SECTION, patched

CARD = "fpga:0"
RATES = ["read", "save", "upload", "download", "memory", "generate", "float32", "float64", "gemm"]
# Slow to generate or multiply: the three rounds below are predicted at 8 ms, 0.25 s and 8 s.
SLOW_CPU = {"generate_rate": 1e5, "gemm_rate": 1e3}
INSTANT = {"launch_seconds": 0, "queued_seconds": 0}
FAST_CARD = {"setup_seconds": 0.01, "memory_bytes": 1e9} | dict.fromkeys(INSTANT, 0.01)
NETWORK = "mlp = { layers = [8, 16, 2]; batch = 16; epochs = 1; train = { random = 64; }; };"
PRODUCT = 'gemm = { a = "a.npy"; b = "a.npy"; };'


def rounds(dtype="float32", matrices=3):
    return write_job(
        f"count = 3; matrices = {matrices}; shape = [1, 64]; growth = 32;"
        f'inputs = {{ x = {{ random = "uniform"; dtype = "{dtype}"; }}; }};'
        'formula = "total = sum(x)";',
        top="threads = 1;",
    )


def other_job(text):
    Path("job.cfg").write_text(f"{text}\nthreads = 1;\n")
    return "job.cfg"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def describe(copied, cache, monkeypatch):
    """Stores rates for the cpu and the card, and gives the function that replaces them."""
    monkeypatch.setenv("OFFLOAD_CACHE_DIR", str(cache))
    monkeypatch.setenv("OFFLOAD_SIM_FAULT", "unlabelled")
    copied.write_bytes(patched(FIRST_SECTION, b"\0")(copied.read_bytes()))  # fit for a real card
    deny_float64(copied)
    names = {device["id"]: device["name"] for device in events("devices")}

    def store(device, **figures):
        fields = {"id": device, "kind": device.split(":")[0], "name": names[device], "driver": ""}
        fields |= {"emulated": 0, "has_float64": 1, "threads": 1, "memory_bytes": 0}
        fields |= {f"{name}_seconds": 0 for name in ("setup", "compile", "launch", "queued")}
        fields |= {f"{name}_rate": 1e12 for name in RATES} | figures
        lines = "".join(f"{name} {value}\n" for name, value in fields.items())
        (cache / "rates-v1").mkdir(mode=0o700, exist_ok=True)
        (cache / "rates-v1" / device).write_text(f"offload rates 1\n{lines}end\n")

    store("cpu", **SLOW_CPU)
    store(CARD, **FAST_CARD)
    return store


def run(*arguments, **options):
    """The events, and the notices."""
    done = offload("--json", *arguments, **options)
    return parse_events(done.stdout), done.stderr


def of_kind(found, kind):
    return [event for event in found if event["event"] == kind]


def devices(found, kind="round"):
    return [event["device"]["id"] for event in of_kind(found, kind)]


def totals(found):
    return [event["values"]["total"] for event in of_kind(found, "result")]


def loads_a_driver(*arguments):
    return "simulated_board" in offload(*arguments, env=os.environ | {"LD_DEBUG": "files"}).stderr


def test_rounds_move_to_the_faster_device_and_say_why():
    found, notices = run(rounds(), "--out", "out")
    assert devices(found, "start") + devices(found) == ["cpu", "cpu", CARD, CARD]
    first, second, _ = (event["reason"] for event in of_kind(found, "round"))
    assert f"{CARD} takes 10 ms to set up, and saves" in second
    assert notices.splitlines() == [
        f"offload: round 1 runs on cpu: {first}",
        f"offload: round 2 runs on {CARD}: {second}",
    ]
    on_cpu, on_card = (events(rounds(), "--device", device) for device in ("cpu", CARD))
    assert totals(found) == totals(on_cpu)[:3] + totals(on_card)[3:]
    assert not any("reason" in event for event in on_cpu + on_card)

    again, notices = run(rounds(), "--out", "out", "--resume")
    assert devices(again, "result") == ["cpu"] * 3 + [CARD] * 6
    assert devices(again) == ["cpu", CARD, CARD]
    assert "runs on" not in notices

    quiet = offload(rounds(), "--quiet")
    assert quiet.stderr == ""
    assert f" on cpu, {CARD}, with at most" in quiet.stdout


def test_rounds_go_back_and_forth_between_open_devices(describe):
    describe("cpu", memory_rate=1e6)
    arrays = [np.arange(size, dtype=np.float32) % 7 for size in (1, 200_000, 1, 300_000)]
    for number, array in enumerate(arrays, 1):
        np.save(f"x_{number}.npy", array)
    text = 'count = 4; inputs = { x = "x_{round}.npy"; }; formula = "total = sum(x)";'
    found = events(write_job(text, top="threads = 1;"), "--out", "out")
    assert devices(found) == ["cpu", CARD] * 2
    assert totals(found) == [array.sum() for array in arrays]
    assert Path("out/offload-run.journal").read_text().count("\trun\t") == 2
    assert devices(events("job.cfg", "--out", "out", "--resume"), "result") == ["cpu", CARD] * 2


@pytest.mark.parametrize(
    ("card", "reason"),
    [({"generate_rate": 1e4}, f"on {CARD}"), ({"setup_seconds": 1e4}, "10000 s to set up")],
)
def test_a_slower_device_or_a_dear_setup_is_left_alone(describe, card, reason):
    describe(CARD, **(FAST_CARD | INSTANT | card))
    found, notices = run(rounds(), "--set", "rounds.count=1", "--set", "rounds.shape=[256, 256]")
    assert devices(found) == ["cpu"]
    assert reason in notices


def test_a_device_that_is_slower_than_described_is_left_again(describe, monkeypatch):
    monkeypatch.setenv("OFFLOAD_SIM_FAULT", "unlabelled,slow")
    describe(CARD, **(FAST_CARD | INSTANT))
    found, notices = run(rounds(), "--set", "rounds.count=60", "--set", "rounds.growth=1")
    used = devices(found)
    assert used[0] == CARD
    assert used.count(CARD) < 15
    assert " runs on cpu: predicted" in notices


def test_a_short_job_loads_no_driver(cache):
    shutil.rmtree(cache / "hardware-v1")
    assert not loads_a_driver(rounds(), "--set", "rounds.count=1")
    found, notices = run(rounds(), "--set", "rounds.count=1")
    assert "too short" in found[0]["reason"]
    assert notices == ""

    (cache / "rates-v1" / CARD).unlink()  # half a second repays only a set-up known to be quick
    half_second = ("--set", "rounds.count=1", "--set", "rounds.shape=[1, 4096]")
    assert not loads_a_driver(rounds(), *half_second)


def test_emulators_are_never_chosen_and_are_looked_at_once(cache, monkeypatch):
    monkeypatch.delenv("OFFLOAD_SIM_FAULT")
    shutil.rmtree(cache / "hardware-v1")
    assert loads_a_driver(rounds())
    assert not loads_a_driver(rounds())
    found, notices = run(rounds())
    assert (devices(found), notices) == (["cpu"] * 3, "")
    assert "no other hardware" in found[0]["reason"]

    (entry,) = (cache / "hardware-v1").iterdir()
    entry.write_bytes(b"damaged")
    assert loads_a_driver(rounds())
    Path("vendors/new.txt").touch()
    assert loads_a_driver(rounds())


def test_it_needs_no_tuning_of_the_device(cache, describe):
    (cache / "rates-v1" / CARD).unlink()
    describe("cpu", generate_rate=1e3)
    assert devices(events(rounds()))[-1] == CARD


@pytest.mark.parametrize(
    ("faults", "dtype", "options", "cause"),
    [
        ("busy", "float32", (), "may be busy"),
        ("", "float64", (), "float64"),
        ("", "float32", ("--device-memory", "16"), "device-memory"),
    ],
)
def test_a_device_that_fails_or_refuses_gives_way(monkeypatch, faults, dtype, options, cause):
    monkeypatch.setenv("OFFLOAD_SIM_FAULT", f"unlabelled,{faults}")
    job = rounds(dtype)
    found, notices = run(job, *options, "--out", "out")
    assert devices(found) == ["cpu"] * 3
    assert notices.count(f"runs on cpu: {CARD} cannot run it") == 1
    assert cause in notices
    assert totals(found) == totals(events(job, "--device", "cpu"))
    assert devices(events(job, "--out", "out", "--resume"), "result") == ["cpu"] * 9
    offload(job, *options, "--device", CARD, status=1 if faults else 2)


def test_a_device_known_to_lack_float64_is_not_opened(describe):
    describe(CARD, **FAST_CARD, has_float64=0)
    assert not loads_a_driver(rounds("float64"))


def kill_within_round_2(job, fault):  # noqa: F811
    """Kills at one write after another, until the journal has only some of that round."""
    for count in itertools.count(3):
        shutil.rmtree("out", ignore_errors=True)
        offload(job, "--out", "out", status=-9, env=fault(point="write", count=count, signal=9))
        journal = Path("out/offload-run.journal")
        whole_lines = journal.read_text().rpartition("\n")[0] if journal.exists() else ""
        if finished := whole_lines.count("\tmatrix\t2\t"):
            assert finished < 8
            return finished
    raise AssertionError


def test_a_killed_round_is_finished_where_it_began(describe, fault, monkeypatch):  # noqa: F811
    job = rounds(matrices=8)
    unbroken = totals(events(job))
    finished = kill_within_round_2(job, fault)
    shutil.copytree("out", "copy")
    describe("cpu")  # now far the faster
    found, notices = run(job, "--out", "out", "--resume")
    assert devices(found) == ["cpu", CARD, "cpu"]
    assert of_kind(found, "round")[1]["resumed_matrices"] == finished
    assert f"round 2 runs on {CARD}: an earlier run began it there" in notices
    assert totals(found)[:16] == unbroken[:16]

    monkeypatch.setenv("OFFLOAD_SIM_CARDS", "")
    assert devices(events(job, "--out", "copy", "--resume")) == ["cpu"] * 3
    mixed = devices(events(job, "--out", "copy", "--resume"), "result")
    assert mixed == ["cpu"] * 8 + [CARD] * finished + ["cpu"] * (16 - finished)


def test_carried_values_stay_on_one_device(describe):
    job = write_job(
        'count = 4; shape = [64, 256]; carry = "x"; formula = "x = x / 2 + noise; total = sum(x)";'
        'inputs = { x = { random = "normal"; }; noise = { random = "uniform"; }; };',
        top="threads = 1;",
    )
    found, notices = run(job, "--out", "out", "--set=rounds.count=3")
    assert devices(found, "start") + devices(found) == [CARD] * 4
    assert f"the job runs on {CARD}" in notices
    later_doubles = "--set=rounds.formula=total = sum(x * t); x = x + noise; t = float64(t)"
    found, notices = run(
        job, later_doubles, "--set=rounds.inputs.t=1", "--set=rounds.carry=['x', 't']"
    )
    assert devices(found) == ["cpu"] * 4

    describe("cpu")  # now far the faster
    found, notices = run(job, "--out", "out", "--resume")
    assert f"the job runs on {CARD}: an earlier run began it there" in notices
    assert totals(found) == totals(events(job, "--device", CARD))


@pytest.mark.parametrize(("faults", "device"), [("", CARD), ("busy", "cpu")])
def test_a_product_chooses_once(monkeypatch, faults, device):
    monkeypatch.setenv("OFFLOAD_SIM_FAULT", f"unlabelled,{faults}")
    a = np.random.default_rng(1).integers(-9, 9, (20, 20)).astype(np.float32)
    np.save("a.npy", a)
    found, notices = run(other_job(PRODUCT), "--out", "out", "--runs", 1)
    assert devices(found, "start") + devices(found, "gemm") == [device] * 2
    assert f"the product runs on {device}: {found[0]['reason']}" in notices
    assert np.array_equal(np.load("out/product.npy"), a @ a)
    assert not loads_a_driver("job.cfg", "--out", "out", "--resume")


def test_a_resumed_training_keeps_its_device(describe):
    describe(CARD, **(FAST_CARD | INSTANT))
    job, longer = other_job(NETWORK), ("--set", "mlp.epochs=2")
    assert devices(events(job, "--out", "out"), "epoch") == [CARD]
    describe("cpu")
    assert devices(events(job, *longer, "--out", "out", "--resume"), "epoch") == [CARD] * 2
    events(job, *longer, "--out", "fixed", "--device", CARD)
    model = "model.safetensors"
    assert Path("out", model).read_bytes() == Path("fixed", model).read_bytes()


def test_a_live_stream_stays_on_the_cpu(describe):
    describe("cpu", launch_seconds=100)
    np.save("frame.npy", np.ones(4, np.float32))
    with Path("frame.npy").open("rb") as frames:
        start = events("eval", "sum(x)", "x=-", "--threads", 1, stdin=frames)[0]
    assert (start["device"]["id"], "live stream" in start["reason"]) == ("cpu", True)


def test_the_device_that_is_left_frees_its_buffers(describe):
    """Both devices gather Fortran order into buffers. The card lacks round 2's float64."""
    describe("cpu", memory_rate=1e6)
    for number, dtype in enumerate((np.float32, np.float64), 1):
        np.save(f"x_{number}.npy", np.ones((2048, 2048), dtype, order="F"))
    np.save("w.npy", np.ones((2048, 2048), np.float32))
    text = 'inputs = { x = "x_{round}.npy"; w = "w.npy"; }; formula = "total = sum(x * w)";'
    job = write_job(text, top="threads = 1;")
    both, alone = events(job, "--set", "rounds.count=2"), events(job, "--device", CARD)
    assert devices(both) == [CARD, "cpu"]
    assert totals(both) == [2048**2] * 2
    assert both[-1]["peak_memory_bytes"] < alone[-1]["peak_memory_bytes"] + 4 * 2**20

"""offload tune: what it stores, who uses that, and that a bad cache does no harm."""

import html
import math
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from .command import events, offload, parse_events, refusal

ON_CPU = ("--device", "cpu", "--threads", "1")
KINDS = ("rates-v1", "blocks-v1")
M, N, K = 96, 128, 300
PRODUCT = f"gemm = {{ m = {M}; n = {N}; k = {K}; }};"


def tune(*arguments, **options):
    """A small budget keeps the measurements short."""
    return offload("--json", "tune", "--memory", "2M", *arguments, **options)


def of_kind(found, kind):
    return [event for event in found if event["event"] == kind]


def fields(path):
    return dict(line.partition(" ")[::2] for line in path.read_text().splitlines())


def change(path, **values):
    path.write_text("".join(f"{name} {value}\n" for name, value in (fields(path) | values).items()))
    path.write_text(path.read_text().replace("\nend \n", "\nend\n"))


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """An XDG cache in which the cpu was tuned for PRODUCT, and the events of that."""
    home = tmp_path_factory.mktemp("tuned")
    (home / "job.cfg").write_text(PRODUCT)
    environment = {name: value for name, value in os.environ.items() if name != "OFFLOAD_CACHE_DIR"}
    done = tune(home / "job.cfg", *ON_CPU, env=environment | {"XDG_CACHE_HOME": str(home)})
    return home / "offload", parse_events(done.stdout)


@pytest.fixture
def cache(tuned, tmp_path, monkeypatch):
    """A copy of the tuned records, beside the kernels that the other tests share."""
    folder = tmp_path / "cache"
    folder.mkdir(mode=0o700)
    for kind in KINDS:
        shutil.copytree(tuned[0] / kind, folder / kind)
    shared = os.environ.get("OFFLOAD_CACHE_DIR")
    for kernels in Path(shared).resolve().glob("*-v*") if shared else ():
        if kernels.name not in KINDS:
            (folder / kernels.name).symlink_to(kernels)
    monkeypatch.setenv("OFFLOAD_CACHE_DIR", str(folder))
    Path("job.cfg").write_text(PRODUCT)
    return folder


@pytest.fixture
def rates(cache):
    (path,) = (cache / "rates-v1").iterdir()
    return path


@pytest.fixture
def choice(cache):
    """The record for PRODUCT, as if 4x4 had won, which no device takes for it unless told to."""
    (path,) = (path for path in (cache / "blocks-v1").iterdir() if fields(path)["k"] == str(K))
    for other in set(path.parent.iterdir()) - {path}:
        other.unlink()
    change(path, block="4x4")
    return path


def plan(*options):
    (found,) = events("plan", "job.cfg", *(options or ON_CPU), kind="plan")
    return found


def multiply(*options):
    """The block that a run takes, and its product's bytes."""
    shutil.rmtree("out", ignore_errors=True)
    (ran,) = events("job.cfg", "--runs", "1", "--out", "out", *options, kind="gemm")
    return ran["block"], np.load("out/product.npy").tobytes()


def test_what_is_reported_is_stored_under_a_version(tuned):
    folder, found = tuned
    (reported,) = of_kind(found, "rates")
    (path,) = (folder / "rates-v1").iterdir()
    stored = fields(path)
    assert (stored["offload"], stored["id"], stored["threads"]) == ("rates 1", "cpu", "1")
    assert stored["name"] == reported["device"]["name"]
    figures = [name for name in reported if name.endswith(("_rate", "_seconds"))]
    assert {"launch_seconds", "memory_rate", "read_rate", "float32_rate"} <= set(figures)
    for name in figures:
        assert 0 < reported[name] < math.inf
        assert float(stored[name]) == pytest.approx(reported[name], rel=1e-5)
    assert 2 * float(stored["gemm_rate"]) == pytest.approx(1e9 * reported["gflops"], rel=1e-5)

    races = of_kind(found, "blocks")
    records = [fields(path) for path in (folder / "blocks-v1").iterdir()]
    assert (races[0]["m"], races[0]["n"], races[0]["k"]) == (M, N, K)
    assert len(races) == len(records) == 2
    for race in races:
        (record,) = (record for record in records if record["k"] == str(race["k"]))
        assert record["offload"] == "blocks 1"
        assert {"4x4", "8x8", race["usual"]} <= set(race["gflops"])
        assert race["gflops"][race["block"]] >= race["gflops"][race["usual"]]
        assert (record["block"] == "auto") == (race["block"] == race["usual"])


def test_plan_works_from_the_stored_rates(rates):
    change(rates, gemm_rate=M * N * K / 0.01)  # too short a product to be sampled
    found = plan()
    assert found["basis"] == "tuning"
    (product,) = (part for part in found["parts"] if part["name"] == "product")
    assert product["predicted_seconds"] == pytest.approx(0.01, rel=0.1)
    assert plan("--device", "cpu", "--threads", "2")["basis"] == "defaults"
    assert plan("--device", "fpga:emu", "--threads", "1")["basis"] == "defaults"


def test_auto_works_from_the_stored_rates(rates):
    def reason():
        return events("job.cfg", "--threads", "1", "--runs", "1", kind="start")[0]["reason"]

    assert "too short" in reason()
    change(rates, gemm_rate=M * N * K / 100)
    assert "too short" not in reason()


def without_last_lines(path):
    text = path.read_text()
    path.write_text(text[: text.rindex("\nend") - 1])


def as_folder(path):
    path.unlink()
    path.mkdir()


HARMS = {
    "missing": Path.unlink,
    "empty": lambda path: path.write_text(""),
    "truncated": without_last_lines,
    "noise": lambda path: path.write_bytes(np.random.default_rng(1).bytes(500)),
    "huge": lambda path: path.write_text(path.read_text() + "x" * 100_000),
    "folder": as_folder,
    "later version": lambda path: path.write_text(path.read_text().replace(" 1\n", " 2\n", 1)),
    "other driver": lambda path: change(path, driver="1.0"),
    "other device": lambda path: change(path, name="another"),
    "other processor": lambda path: change(path, processor="another"),
    "not finite": lambda path: change(path, gemm_rate="nan", m="inf"),
    "zero": lambda path: change(path, gemm_rate=0, m=0),
    "long text": lambda path: change(path, id="cpu" + " " * 5000),
    "open to others": lambda path: path.parent.chmod(0o777),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_bad_record_is_passed_over(rates, choice, harm):
    for path in (rates, choice):
        HARMS[harm](path)
    assert plan()["basis"] == "defaults"
    assert multiply(*ON_CPU)[0] != "4x4"


def test_a_block_that_the_device_lacks_is_passed_over(choice):
    change(choice, block="3x5")
    taken = multiply(*ON_CPU)
    choice.unlink()
    assert multiply(*ON_CPU) == taken


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_stored_block_is_taken_and_changes_no_bit(choice, precision):
    options = (*ON_CPU, "--set", f"gemm.precision={precision}")
    change(choice, precision="bf16")
    usual, expected = multiply(*options)
    assert usual != "4x4"
    for block in ("4x4", "8x8"):
        change(choice, block=block, precision=precision)
        assert multiply(*options) == (block, expected)
    assert multiply(*options, "--set", "gemm.block=4x4")[0] == "4x4"
    assert multiply(*options, "--set", f"gemm.m={3 * M}")[0] == usual


def test_a_stored_block_changes_no_bit_of_a_training(choice):
    Path("job.cfg").write_text(f"""mlp = {{ layers = [{K}, {N}, 2]; loss = "mse"; batch = {M};
        epochs = 2; train = {{ random = {2 * M}; }}; }};""")

    def train(folder):
        layers = events("job.cfg", *ON_CPU, "--out", folder, kind="layer")
        return layers[0]["block"], Path(folder, "model.safetensors").read_bytes()

    block, model = train("tuned")
    choice.unlink()
    usual, expected = train("usual")
    assert (block, model) == ("4x4", expected)
    assert usual != block


@pytest.mark.parametrize("device", ["gpu:emu", "fpga:emu"])
def test_a_devices_block_is_kept_for_its_driver(choice, device):
    (start,) = events("job.cfg", "--device", device, "--runs=1", "--report=r.html", kind="start")
    (driver,) = re.findall(r"<small>([^<]*, driver [^<]*)</small>", Path("r.html").read_text())
    change(choice, id=device, name=start["device"]["name"], threads=0, driver="an older one")
    usual, expected = multiply("--device", device)
    assert usual != "4x4"
    change(choice, driver=html.unescape(driver))
    assert multiply("--device", device) == ("4x4", expected)


def test_an_unwritable_cache_only_loses_the_figures(cache):
    for kind in KINDS:  # permissions would not stop root
        shutil.rmtree(cache / kind)
        (cache / kind).touch()
    done = offload("tune", "--memory", "2M", *ON_CPU)
    assert done.stderr.count("these figures cannot be kept") == 1
    assert "launch latency" in done.stdout
    assert plan()["basis"] == "defaults"


def test_options_that_mean_nothing_are_refused(cache):
    assert "--runs" in refusal("tune", "--runs", "2")["message"]
    assert "job file" in refusal("tune", "--set", "gemm.m=1")["message"]
    assert "tpu" in refusal("tune", "--device", "tpu")["message"]

"""Jobs among other users, with no usable home, in another locale, and from awkward paths."""

import os
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from .command import OFFLOAD, ROOT, offload, parse_events, values, write_job

DEVICES = ["cpu", "gpu:emu", "fpga:emu"]
NOBODY = 65534
IS_ROOT = os.geteuid() == 0
EXPOSED = "kernels are compiled on every run"
SUM = ("eval", "sum(x * 1.25)", "x=x.npy")
pytestmark = pytest.mark.slow
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")


@pytest.fixture(autouse=True)
def x():
    np.save("x.npy", np.array([1, 2, 3], np.float32))


def results(done):
    return [event["values"] for event in parse_events(done.stdout) if "values" in event]


def add_up(cache, device="cpu", **variables):
    """Returns stderr."""
    environment = os.environ | {"OFFLOAD_CACHE_DIR": str(cache)} | variables
    done = offload("--json", *SUM, "--device", device, env=environment)
    assert results(done) == [{"result": 7.5}]
    return done.stderr


def copy_opencl_kernels(device, cache):
    """Saves PoCL from compiling them again."""
    values(*SUM, "--device", device)
    if device != "cpu":
        shutil.copytree(Path(os.environ["OFFLOAD_CACHE_DIR"], "opencl-v1"), cache / "opencl-v1")


@pytest.fixture
def planted():
    """A cache whose two entries, both intact, have changed places: loading either fails the run."""
    add_up("above/cache")
    first, second = Path("above/cache/cpu-v1").iterdir()
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    return Path("above/cache").resolve()


def test_a_private_cache_is_loaded(planted):
    Path("above").chmod(0o1777)
    Path("link").symlink_to(planted)
    environment = os.environ | {"OFFLOAD_CACHE_DIR": "link"}
    assert "a compiled kernel lacks" in offload(*SUM, env=environment, status=1).stderr


def open_to_all(path):
    path.chmod(0o777)


def give_away(path):
    os.chown(path, NOBODY, -1)


def open_to_a_group(path):
    os.chown(path, -1, NOBODY)
    path.chmod(0o775)


@pytest.mark.parametrize(
    ("expose", "place"),
    [
        (open_to_all, "cpu-v1"),
        (open_to_all, ".."),
        pytest.param(give_away, "..", marks=needs_root),
        pytest.param(open_to_a_group, ".", marks=needs_root),
    ],
)
def test_a_cache_that_others_can_change_is_not_loaded(planted, expose, place):
    expose(planted / place)
    Path("link").symlink_to(planted)
    notice = add_up("link")
    assert EXPOSED in notice
    assert f" {(planted / place).resolve()}" in notice


@pytest.mark.parametrize("expose", [open_to_all, pytest.param(give_away, marks=needs_root)])
def test_an_entry_that_others_can_change_is_replaced(planted, expose):
    for entry in (planted / "cpu-v1").iterdir():
        expose(entry)
    add_up(planted)
    facts = [entry.stat() for entry in (planted / "cpu-v1").iterdir()]
    assert [(f.st_uid, f.st_mode & 0o777) for f in facts] == [(os.geteuid(), 0o600)] * 2


def test_nothing_is_compiled_in_a_folder_that_others_can_change():
    exposed = Path("exposed").resolve()
    exposed.mkdir()
    open_to_all(exposed)
    os.utime(exposed, (0, 0))
    folders = dict.fromkeys(("POCL_CACHE_DIR", "TMPDIR"), str(exposed))
    offload("devices", env=os.environ | folders)
    assert exposed.stat().st_mtime == 0
    Path("cc").write_text('#!/bin/sh\necho "$@" >> arguments\nexec cc "$@"\n')
    Path("cc").chmod(0o700)
    assert EXPOSED in add_up(exposed, CC="./cc", **folders)
    assert "exposed" not in Path("arguments").read_text()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("has_home", [True, False])
def test_a_read_only_home_or_none(device, has_home):
    """The read-only home has OpenCL kernels from better days."""
    with tempfile.TemporaryDirectory() as name:  # where another user can reach it
        home = Path(name)
        copy_opencl_kernels(device, home / ".cache/offload")
        for path in (OFFLOAD, "x.npy"):
            shutil.copy(path, home)
        for path in (home, *home.rglob("*")):
            path.chmod(0o500)
            if IS_ROOT:
                give_away(path)
        kept = ("PATH", "OCL_ICD_VENDORS", "ASAN_OPTIONS")
        environment = {key: os.environ[key] for key in kept if key in os.environ}
        environment["LSAN_OPTIONS"] = "detect_leaks=0"  # its suppressions may be out of reach
        if has_home:
            environment["HOME"] = name
        elif device != "cpu":
            environment["XDG_CACHE_HOME"] = f"{name}/.cache"
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if IS_ROOT else {}
        options = {"executable": home / OFFLOAD.name, "cwd": home, "env": environment} | user
        done = offload("--json", *SUM, "--device", device, **options)
    assert results(done) == [{"result": 7.5}]
    assert "interpreter" not in done.stderr


def test_an_output_folder_that_cannot_be_made_gives_the_cause():
    with tempfile.TemporaryDirectory() as name:  # where another user can reach it
        for path in (OFFLOAD, "x.npy"):
            Path(shutil.copy(path, name)).chmod(0o555)
        Path(name).chmod(0o555)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if IS_ROOT else {}
        options = {"executable": Path(name, OFFLOAD.name), "cwd": name} | user
        done = offload(*SUM, "--out", "new/results", status=2, **options)
    assert "cannot create the folder new: Permission denied" in done.stderr


@pytest.mark.parametrize("device", DEVICES)
def test_paths_with_spaces_and_accents(device):
    place = Path("d'été à Łódź").resolve()
    folders = {"OFFLOAD_CACHE_DIR": place / "caché 1", "TMPDIR": place / "für jetzt"}
    folders["TMPDIR"].mkdir(parents=True)
    copy_opencl_kernels(device, folders["OFFLOAD_CACHE_DIR"])
    shutil.copy("x.npy", place / "entrée 1.npy")
    rounds = 'inputs = { x = "entrée *.npy"; }; formula = "sum(x * 1.25)";'
    job = write_job(rounds, 'output = "mes résultats";', place / "tâche 1.cfg")
    environment = os.environ | {name: str(path) for name, path in folders.items()}
    del environment["POCL_CACHE_DIR"]
    for options in ([], ["--resume"]):
        done = offload("--json", job, "--device", device, *options, env=environment)
        assert results(done) == [{"result": 7.5}]
        assert "interpreter" not in done.stderr
    assert "7.5,entrée 1.npy" in (place / "mes résultats/results.csv").read_text()


@pytest.mark.parametrize("device", DEVICES[1:])
def test_a_driver_writes_nothing_in_place_of_closed_streams(device):
    job = write_job('inputs = { x = "x.npy"; }; formula = "sum(x * 1.25)";')
    arguments = (job, "--device", device, "--out", "out")
    offload(*arguments, preexec_fn=lambda: os.closerange(0, 3), status=1)
    assert values(*arguments, "--resume") == [{"result": 7.5}]


@pytest.fixture(scope="module")
def german(tmp_path_factory, preload):
    """Makes the command a program that has called setlocale."""
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-15", folder / "de"], check=True)
    return preload("set_locale") | {"LOCPATH": str(folder), "LC_ALL": "de"}


@pytest.mark.parametrize("device", DEVICES)
def test_a_formula_under_a_decimal_comma(german, device):
    assert values(*SUM, "--device", device, env=german) == [{"result": 7.5}]


def test_a_network_under_a_decimal_comma(german):
    job = ROOT / "examples/mlp_csv.cfg"
    events = {}
    for name, environment in (("plain", os.environ), ("german", german)):
        options = ("--json", "--out", name, "--report", f"{name}.html", "--trace", f"{name}.json")
        offload(job, "--set=mlp.epochs=1", *options, env=environment)
        done = offload(job, "--set=mlp.epochs=2", "--resume", *options, env=environment)
        events[name] = [event.get("loss") for event in parse_events(done.stdout)]
        assert parse_events(Path(f"{name}.json").read_text().replace("\n", ""))
    assert events["plain"] == events["german"]
    for file in ("model.safetensors", "predictions.csv"):
        assert Path("plain", file).read_bytes() == Path("german", file).read_bytes()
    rows = Path("german/results.csv").read_text().splitlines()
    assert len({row.count(",") for row in rows}) == 1


def test_emulation_runs_under_a_small_stack_limit():
    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (2**19, 2**19))

    np.save("x.npy", np.ones(5, np.float32))
    done = offload("eval", "sum(x)", "x=x.npy", "--device", "fpga:emu", preexec_fn=limit)
    assert done.stdout == "result = 5\n"

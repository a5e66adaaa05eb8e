"""pip install git+URL, into a clean environment, from a repository that is then removed."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from liboffload import COMMAND, ROOT

MAIN_JOB = """
import json, offload
events = offload.run("examples/round.cfg", device="fpga")
energies = [float(event["values"]["energy"]) for event in events if event["event"] == "result"]
print(json.dumps([offload.__file__, events[0]["device"]["kind"], energies]))
"""


def run(*command, cwd, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment = inherited | {"PYTHONPATH": ""} | variables
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=800
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make_repository(folder):
    def unwanted(parent, names):
        made = {"__pycache__", "results", *(name for name in names if name.startswith("."))}
        if parent == str(ROOT):
            made |= {name for name in names if name.startswith("build")}
        return made | {name for name in names if name.endswith(".xclbin")}

    shutil.copytree(ROOT, folder, ignore=unwanted, symlinks=True)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "All"]):
        run("git", *step, cwd=folder, GIT_CONFIG_GLOBAL=os.devnull)


@pytest.fixture
def installed(tmp_path):
    source, environment, scratch = tmp_path / "source", tmp_path / "an env", tmp_path / "scratch"
    make_repository(source)
    scratch.mkdir()
    run(sys.executable, "-m", "venv", "--without-pip", environment, cwd=tmp_path)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    # Without optimisation, which would take most of the time.
    cheaply = {
        "SKBUILD_CMAKE_BUILD_TYPE": "None",
        "CFLAGS": "-DNDEBUG -pipe",
        "TMPDIR": str(scratch),
    }
    run(*pip, "install", "--no-compile", f"git+{source.as_uri()}", cwd=tmp_path, **cheaply)
    shutil.move(source / "examples", tmp_path)
    shutil.rmtree(source)
    shutil.rmtree(scratch)
    return environment


def test_the_main_job_runs_through_the_module_and_the_command(installed, tmp_path):
    command = installed / "bin/offload"
    (package,) = installed.glob("lib/python*/site-packages/offload")
    plugins = list(installed.glob("lib/offload/offload-mpi.so"))
    assert bool(plugins) == COMMAND.with_name("offload-mpi.so").exists()
    assert {"py.typed", "_native.pyi"} <= {path.name for path in package.iterdir()}
    for binary in (command, *package.glob("*.so"), *plugins):
        assert binary.read_bytes().startswith(b"\x7fELF")
        assert bytes(tmp_path) not in binary.read_bytes()

    output = run(command, "--json", "--device", "fpga", "examples/round.cfg", cwd=tmp_path)
    events = map(json.loads, output.splitlines())
    energies = [event["values"]["energy"] for event in events if event["event"] == "result"]
    assert len(energies) == 20 * 42
    # The mean of |2·core·a + b·conj(c)|² is 5 · (2/3)².
    assert energies[-1] == pytest.approx(2**19 * 20 / 9, rel=0.01)
    found = json.loads(run(installed / "bin/python", "-c", MAIN_JOB, cwd=tmp_path))
    assert found == [str(package / "__init__.py"), "fpga", energies]


def test_missing_libraries_are_all_named(tmp_path):
    hidden = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    done = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path, *hidden], capture_output=True)
    assert done.returncode != 0
    assert b"apt-get install libjansson-dev ocl-icd-opencl-dev" in done.stderr


def test_the_interpreters_numpy_comes_before_any_among_pythons_headers():
    """Debian's python3-numpy puts NumPy 1 there, with which the module would not load."""
    commands = json.loads(COMMAND.with_name("compile_commands.json").read_text())
    sources = [entry for entry in commands if Path(entry["file"]).parent == ROOT / "host/python"]
    assert sources
    for source in sources:
        folders = [Path(word) for word in shlex.split(source["command"]) if word.startswith("/")]
        first = next(folder for folder in folders if (folder / "numpy").is_dir())
        python = next(folder for folder in folders if (folder / "Python.h").exists())
        assert first.samefile(np.get_include())
        assert folders.index(first) < folders.index(python)

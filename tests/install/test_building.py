"""Configuring and scripts/run, on machines that stand-ins make incomplete or out of date."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from cli.command import OFFLOAD, ROOT


def write_program(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{text}\n")
    Path(path).chmod(0o755)


def attempt(*command, **variables):
    """With the programs of ./bin first."""
    environment = os.environ | {"PATH": f"{Path.cwd()}/bin:{os.environ['PATH']}"} | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


@pytest.fixture
def complete_mpi():
    """mpicc names headers that are missing, as with openmpi-bin alone. The result installs them."""
    if not shutil.which("mpicc"):
        pytest.skip("mpicc is not installed")
    flags = {
        part: subprocess.check_output(["mpicc", f"--showme:{part}"], text=True).strip()
        for part in ("incdirs", "link")
    }
    headers = Path.cwd() / "include"
    write_program(
        "bin/mpicc",
        f"""case $1 in
        *showme:compile) echo -I{headers};;
        *showme:incdirs) echo {headers};;
        *showme:*) exec {shutil.which("mpicc")} "$1";;
        *) exec cc -I{headers} "$@" {flags["link"]};;
        esac""",
    )
    write_program("bin/mpiexec", "exit 1")  # CMake looks for mpicc beside it
    return lambda: headers.symlink_to(flags["incdirs"].split()[0])


def test_run_builds_with_half_of_mpi_and_takes_up_the_rest_later(complete_mpi):
    """Of the targets, only the plugin is really compiled."""
    cmake = shutil.which("cmake")
    write_program(
        "bin/cmake",
        f"""[ "$1" = --build ] || exec {cmake} "$@"
        {cmake} --build "$2" --target offload_mpi
        cp {shlex.quote(str(OFFLOAD))} "$2/offload" && touch "$2/liboffload.so" """,
    )

    def run():
        done = attempt(ROOT / "scripts/run", "--version", OFFLOAD_BUILD_DIR="made")
        assert (done.returncode, done.stdout.split()[:1]) == (0, ["offload"]), done.stderr
        return len(done.stderr.splitlines()), Path("made/offload-mpi.so").exists()

    assert [run(), run()] == [(1, False), (0, False)]
    assert "CMAKE_BUILD_TYPE:STRING=Release" in Path("made/CMakeCache.txt").read_text()
    complete_mpi()
    assert [run(), run()] == [(1, True), (0, True)]


def test_run_goes_on_without_a_formats_library_and_takes_it_up_later():
    """In a copy of the scripts, whose one such library is a header that apt cannot install."""
    shutil.copytree(ROOT / "scripts", "scripts")
    with Path("scripts/lib/packages.sh").open("a") as packages:
        packages.write("format_packages=(libformat-dev:header:format_of_a_test.h)\n")
    for name in ("CMakeLists.txt", "cmake", "host", "device", "platforms", "sim", "tunings"):
        Path(name).touch()
    write_program("bin/sudo", 'exec "$@"')
    write_program("bin/apt-get", 'echo "$*" >>log; exit 1')
    write_program("bin/cmake", "ln -sf /bin/true made/offload; touch made/liboffload.so")

    def run():
        done = attempt("scripts/run", OFFLOAD_BUILD_DIR="made", CPATH=str(Path.cwd()))
        assert done.returncode == 0, done.stderr
        return "going on without them" in done.stderr, "building" in done.stderr

    assert [run(), run()] == [(True, True), (False, False)]
    assert Path("log").read_text().split()[-1] == "libformat-dev"
    Path("format_of_a_test.h").touch()
    assert [run(), run()] == [(False, True), (False, False)]


def test_run_installs_verilator_and_builds_the_simulator_when_it_is_named():
    """Stand-ins keep a log in place of installing and building."""
    write_program("bin/sudo", 'exec "$@"')
    write_program("bin/apt-get", 'echo "apt-get $*" >>log; ln -sf /bin/true bin/verilator')
    write_program(
        "bin/cmake",
        """echo "cmake $*" >>log
        case "$*" in
        *simulator) touch made/offload-sim.so;;
        --build*) ln -s /bin/true made/offload; touch made/liboffload.so;;
        esac""",
    )
    for program in Path("/usr/bin").iterdir():
        if program.name != "verilator" and not Path("bin", program.name).exists():
            Path("bin", program.name).symlink_to(program)
    variables = {"OFFLOAD_BUILD_DIR": "made", "PATH": str(Path("bin").absolute())}
    Path("jobs").mkdir()
    Path("jobs/plain.cfg").write_text('output = "a/b"; # or device = "fpga:sim";\n')
    Path("jobs/outer.cfg").write_text('@include "inner.cfg"\n')
    Path("jobs/inner.cfg").write_text('output = "a/b"; device = "fpga:sim";\n')

    def steps(*arguments):
        Path("log").write_text("")
        done = attempt(ROOT / "scripts/run", *arguments, **variables)
        assert done.returncode == 0, done.stderr
        return [
            (line.split()[0], line.split()[-1]) for line in Path("log").read_text().splitlines()
        ]

    building = [("cmake", str(Path("made").absolute())), ("cmake", "simulator")]
    assert steps("jobs/plain.cfg")[-1] == ("cmake", "offload_shared")
    assert steps("--device=cpu,fpga:sim", "jobs/plain.cfg")[-3:] == [
        ("apt-get", "verilator"),
        *building,
    ]
    assert steps("--device", "fpga:sim", "jobs/plain.cfg") == []
    Path("made/offload-sim.so").unlink()
    assert steps("jobs/outer.cfg") == building


def test_a_folder_that_half_of_mpi_has_spoilt_recovers(complete_mpi):
    Path("plain").mkdir()
    project = "cmake_minimum_required(VERSION 3.16)\nproject(plain C)\nfind_package(MPI)\n"
    Path("plain/CMakeLists.txt").write_text(project)
    assert attempt("cmake", "-S", "plain", "-B", "made").returncode != 0
    cache = Path("made/CMakeCache.txt")
    cache.write_text(cache.read_text().replace(str(Path.cwd() / "plain"), str(ROOT)))
    complete_mpi()
    assert attempt("cmake", "-S", ROOT, "-B", "made").returncode == 0
    assert Path("made/CMakeFiles/offload_mpi.dir").exists()


def test_the_tests_ask_for_the_other_half_of_mpi(complete_mpi):
    script = 'source "$0"; for e in "${test_packages[@]}"; do is_present "$e" || echo "$e"; done'

    def missing():
        return attempt("bash", "-c", script, ROOT / "scripts/lib/packages.sh").stdout

    assert "libopenmpi-dev" in missing()
    complete_mpi()
    assert "libopenmpi-dev" not in missing()


def test_old_libraries_are_all_named_and_an_upgrade_is_noticed():
    old = {
        "jansson.h": ("JANSSON_VERSION_HEX", 0x020700, "2.8"),
        "xxhash.h": ("XXH_VERSION_NUMBER", 703, "0.8"),
        "zlib.h": ("ZLIB_VERNUM", 0x1280, "1.2.11"),
    }
    Path("old").mkdir()
    for header, (macro, value, _) in old.items():
        text = f"#include_next <{header}>\n#undef {macro}\n#define {macro} {value}\n"
        Path("old", header).write_text(text)
    configure = ("cmake", "-S", ROOT, "-B", "made", "-DOFFLOAD_MPI=OFF")
    done = attempt(*configure, CMAKE_INCLUDE_PATH=str(Path.cwd() / "old"))
    assert done.returncode != 0
    for header, (_, _, needed) in old.items():
        assert f"old/{header}; version {needed} or newer" in done.stderr
    assert "libOpenCL" not in done.stderr
    assert attempt(*configure).returncode == 0


STRICT_PROGRAM = """
#include <math.h>
int main(void)
{
    volatile float nan = NAN, big = 1e8f, tiny = 1e-40f, zero = -0.0f, odd = 1 + 0x1p-12f;
    const float b = big, o = odd;
    return !isnan(nan) | ((b + 1) - b != 0) << 1 | (tiny * 0.5f == 0) << 2 |
           !!signbit(zero + 0.0f) << 3 | (o * o - 1 != 0x1p-11f) << 4 | (sizeof 0.1 != 8) << 5;
}
"""


@pytest.mark.parametrize(
    "variables",
    [
        {"CC": "gcc -Ofast", "CFLAGS": "-march=native -fsingle-precision-constant"},
        {"CC": "gcc", "CFLAGS": "-ffast-math", "LDFLAGS": "-funsafe-math-optimizations"},
        {"CC": "clang", "CFLAGS": "-Ofast -march=native", "LDFLAGS": "-ffast-math"},
    ],
)
def test_the_builders_flags_leave_the_arithmetic_alone(variables):
    """A program is built as the command is, with no build type's -O3 to cancel -Ofast."""
    if not shutil.which(variables["CC"].split()[0]):
        pytest.skip(f"{variables['CC']} is not installed")
    Path("strict.c").write_text(STRICT_PROGRAM)
    configure = ("cmake", "-S", ROOT, "-B", "made", "-G", "Unix Makefiles", "-DOFFLOAD_MPI=OFF")
    assert attempt(*configure, "-DCMAKE_BUILD_TYPE=None", **variables).returncode == 0
    entries = json.loads(Path("made/compile_commands.json").read_text())
    line = next(entry["command"] for entry in entries if entry["file"].endswith("cli/main.c"))
    linking = Path("made/CMakeFiles/offload.dir/link.txt").read_text()
    for command in (
        [*shlex.split(line.partition(" -o ")[0]), "-c", "strict.c"],
        [*shlex.split(linking.partition(" CMakeFiles/")[0]), "strict.o", "-o", "strict"],
        ["./strict"],
    ):
        subprocess.run(command, check=True)

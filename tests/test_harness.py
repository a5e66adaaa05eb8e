"""The rules of conftest.py and cmake/testing.cmake, tried on small suites of their own."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from liboffload import ROOT

LISTED = "needs two cores"
WAYS_TO_SKIP = {
    "call": "def test(): pytest.skip({0!r})",
    "mark": "@pytest.mark.skipif(True, reason={0!r})\ndef test(): pass",
    "fixture": "@pytest.fixture\ndef tool(): pytest.skip({0!r})\ndef test(tool): pass",
    "module": "pytest.skip({0!r}, allow_module_level=True)",
    "import": "pytest.importorskip('no_such_module', reason={0!r})",
    "xfail": "def test(): pytest.xfail({0!r})",
}


def run(*command, ci, **options):
    environment = os.environ | {"CI": ci, "PYTHONPATH": str(ROOT / "tests"), "PYTEST_ADDOPTS": ""}
    return subprocess.run(command, env=environment, capture_output=True, text=True, **options)


def run_pytest(folder, sources, *arguments, **options):
    shutil.copy(ROOT / "tests/conftest.py", folder)
    for name, source in sources.items():
        (folder / f"test_{name}.py").write_text(f"import pytest\n{source}\n")
    command = [sys.executable, "-m", "pytest", "-ra", "--continue-on-collection-errors"]
    return run(*command, *arguments, cwd=folder, timeout=120, **options)


@pytest.mark.parametrize(
    ("ci", "reason", "workers", "summary"),
    [
        ("", "needs a tool", 0, "= 5 skipped, 1 xfailed in"),
        ("true", LISTED, 0, "= 5 skipped, 1 xfailed in"),
        ("true", "needs a tool", 0, "= 2 failed, 4 errors in"),
        ("true", "needs a tool", 1, "= 2 failed, 4 errors in"),
    ],
)
def test_each_way_to_skip(tmp_path, ci, reason, workers, summary):
    sources = {name: source.format(reason) for name, source in WAYS_TO_SKIP.items()}
    done = run_pytest(tmp_path, sources, f"--numprocesses={workers}", ci=ci)
    assert summary in done.stdout
    assert done.returncode == ("errors" in summary)
    assert ("does not list: needs a tool" in done.stdout) == ("errors" in summary)


def test_a_test_that_the_build_leaves_out(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(trial NONE)
        include("{ROOT}/cmake/testing.cmake")
        find_program(absent no-such-tool)
        find_program(present true)
        add_offload_test(with_absent COMMAND ${{absent}} NEEDS present absent)
        add_offload_test(with_present COMMAND ${{present}} NEEDS present)
        add_offload_test(skips_itself COMMAND sh -c "exit 77")
    """)
    assert run("cmake", ".", cwd=tmp_path, ci="").returncode == 0
    lenient = run("ctest", "-R", "with", cwd=tmp_path, ci="")
    assert lenient.returncode == 0
    assert "with_absent (Skipped)" in lenient.stdout
    strict = run("ctest", "--output-on-failure", cwd=tmp_path, ci="true").stdout
    assert "2 tests failed out of 3" in strict
    assert "does not list: the build did not find absent" in strict


def test_programs_start_with_every_signal_as_in_a_terminal(tmp_path):
    """nohup ignores SIGHUP, and a script's background jobs SIGINT and SIGQUIT."""

    def ignore_and_block():
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    source = """
import os, signal, subprocess
@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM"])
def test_ends_a_program(name):
    assert subprocess.call(["sh", "-c", f"ulimit -c 0; kill -{name} $$"]) < 0
def test_does_not_end_the_suite():
    os.kill(os.getpid(), signal.SIGHUP)
"""
    done = run_pytest(tmp_path, {"signals": source}, ci="", preexec_fn=ignore_and_block)
    assert "= 5 passed in" in done.stdout

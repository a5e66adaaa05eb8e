"""The libraries and the header, as a C programmer's tools see them."""

import re
import subprocess

import pytest

from .command import OFFLOAD, ROOT
from .marks import unsanitized

HEADER = ROOT / "host" / "include" / "offload.h"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]

pytestmark = unsanitized


def run(*words, **options):
    return subprocess.run(words, capture_output=True, text=True, check=True, timeout=300, **options)


def build(source):
    library = [f"-L{OFFLOAD.parent}", "-loffload", f"-Wl,-rpath,{OFFLOAD.parent}"]
    run("cc", "-std=c99", *STRICT, f"-I{HEADER.parent}", source, *library, "-o", "program")
    return "./program"


@pytest.mark.parametrize(("library", "table"), [("liboffload.so", "-D"), ("liboffload.a", "-g")])
def test_only_the_headers_functions_are_exported(library, table):
    declared = set(re.findall(r"^OFFLOAD_API [^(]*?(\w+)\(", HEADER.read_text(), re.MULTILINE))
    listed = run("nm", table, "--defined-only", OFFLOAD.with_name(library)).stdout
    assert set(re.findall(r"^\w+ \w (\S+)$", listed, re.MULTILINE)) == declared
    assert all(name.startswith("offload_") for name in declared)


def test_the_library_has_no_way_to_print_or_exit():
    listed = run("nm", "-D", "--undefined-only", OFFLOAD.with_name("liboffload.so")).stdout
    used = set(re.findall(r" U (\w+)", listed))
    assert "malloc" in used
    assert not used & {"exit", "abort", "__assert_fail", "stdout", "stderr", "puts", "perror"}
    assert not used & {"printf", "__printf_chk", "signal", "setlocale"}


def test_the_header_is_cpp_too():
    assert not run("c++", "-std=c++11", *STRICT, "-fsyntax-only", "-xc++", HEADER).stderr


def test_the_c_example():
    example = build(ROOT / "examples" / "energy.c")
    for device in ("cpu", "fpga:emu"):
        assert run(example, device).stdout.splitlines() == [
            "sum(x * x) = 22528, with 0 bytes sent",
            "max(abs(x)) = 4, with 0 bytes sent",
        ]
    with pytest.raises(subprocess.CalledProcessError) as failure:
        run(example, "gpuu")
    assert failure.value.returncode == 2
    assert "did you mean `gpu`" in failure.value.stderr


def test_pushed_frames_allocate_nothing(preload):
    pusher = build(ROOT / "tests" / "cli" / "pusher.c")

    def allocations(frames):
        return int(run(pusher, str(frames), env=preload("allocations")).stderr.split()[-1])

    allocations(1)  # fills the kernel cache
    assert allocations(1000) == allocations(10) > 0

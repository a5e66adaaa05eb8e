"""Which card and which bitstream are taken, and what is said when none will do."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cli.command import OFFLOAD, events, offload

from .lab import IDLE_KERNEL, ROUNDS, U50, U250, build, deny_float64, failure, plug_in


def listed():
    return {device["id"]: device for device in events("devices")}


def chosen(device, *options):
    return events(*ROUNDS, "--device", device, *options, kind="start")[0]["device"]


def test_cards_are_numbered_by_address_and_listed_with_reasons(monkeypatch):
    cards = {"d8": U50, "5e": U250, "3b": "xilinx_u280_gen3x16_xdma_base_1"}
    monkeypatch.setenv(
        "OFFLOAD_SIM_CARDS", " ".join(f"0000:{b}:00.1={s}" for b, s in cards.items())
    )
    for bus in ("02", *cards):
        plug_in(f"0000:{bus}:00")
    found = listed()
    assert [found[f"fpga:{n}"]["available"] for n in range(4)] == [False, False, True, True]
    assert "XRT does not drive it" in found["fpga:0"]["reason"]
    assert "--target bitstream-u280" in found["fpga:1"]["reason"]
    assert not found["opencl:0"]["available"]

    assert chosen("fpga")["id"] == "fpga:2"
    assert U50 in chosen("fpga:3")["name"]
    assert chosen("fpga:0000:d8:00.1")["id"] == "fpga:3"
    assert chosen("fpga", "--platform", "u50")["id"] == "fpga:3"
    assert "another shell" in failure(*ROUNDS, "--platform", "u50", device="fpga:2", status=2)
    assert "no bitstream" in failure(device="fpga:3b:00")
    assert "no FPGA card" in failure(device="fpga:4", status=2)


@pytest.mark.usefixtures("_pocl")
@pytest.mark.parametrize(
    ("shell", "words"),
    [
        ("xilinx_u55c_gen3x16_xdma_base_3", "--target bitstream-u55c"),
        ("xilinx_u200_gen3x16_xdma_base_2", "--target bitstream-u200"),
        ("xilinx_u250_gen3x16_base_4", "xbmgmt program"),
        ("xilinx_u250_gen3x16_xdma_shell_3_1", "copy of platforms/u250.cfg"),
        ("xilinx_u50_gen3x16_nodma_base_1", "copy of platforms/u50.cfg"),
        ("xilinx_u50lv_gen3x4_xdma_base_2", "describe the board"),
    ],
)
def test_a_card_with_another_shell_is_never_replaced_by_emulation(shell, words, monkeypatch):
    monkeypatch.setenv("OFFLOAD_SIM_CARDS", f"0000:3b:00.1={shell}")
    message = failure()
    assert f"the card runs {shell}" in message
    assert words in message


def test_folders_are_searched_in_order_and_float64_comes_first(stock, copied, monkeypatch):
    """The idle kernel shows that it was taken by leaving no completion word."""
    deny_float64(copied)
    build("u250", "--float64", kernel=IDLE_KERNEL)
    assert "no completion word" in failure()
    monkeypatch.setenv("OFFLOAD_FPGA_FLOAT64", "0")
    chosen("fpga")
    monkeypatch.delenv("OFFLOAD_FPGA_FLOAT64")
    monkeypatch.setenv("OFFLOAD_BITSTREAM_PATH", f"missing::{stock}:{copied.parent}")
    chosen("fpga")
    monkeypatch.setenv("OFFLOAD_BITSTREAM_PATH", "missing")
    assert "no bitstream for it in missing; build one with `cmake --build" in failure()


def patched(offset, content):
    return lambda data: data[:offset] + content + data[offset + len(content) :]


def replaced(pattern, content):
    return lambda data: re.sub(pattern, content, data)


FIRST_SECTION, SECTION_BYTES = 456, 40
DAMAGE = {
    "empty": (".xclbin", lambda data: b"", "not an .xclbin"),
    "text": (".xclbin", lambda data: b"version https://git-lfs", "not an .xclbin"),
    "header": (".xclbin", lambda data: data[:100], "cut short"),
    "short": (".xclbin", lambda data: data[:-1], "cut short"),
    "count": (".xclbin", patched(448, b"\xff" * 4), "list of sections"),
    "length": (".xclbin", patched(FIRST_SECTION + 32, b"\xff" * 8), "beyond its end"),
    "table": (".xclbin", patched(FIRST_SECTION + SECTION_BYTES + 32, b"\x10\0"), "table of banks"),
    "sw_emu": (".xclbin", patched(332, b"\5"), "sw_emu"),
    "hw_emu": (".xclbin", patched(332, b"\4"), "not linked for hw"),
    "shell": (".xclbin", patched(352, b"xilinx_u200"), "linked for xilinx_u200"),
    "uuid": (".xclbin", patched(416, bytes(16)), "another build"),
    "kernel": (".xclbin", replaced(b":offload_engine_2", b":offload_engine_x"), "no compute unit"),
    # Port 2 of unit 1 to bank 0, in place of bank 2.
    "bank": (".xclbin", replaced(b"(\2\0{3}\1\0{3})\2(\0{7}\2)", b"\\1\0\\2"), "different banks"),
    "format": (".manifest", replaced(b"bitstream 3", b"bitstream 4"), "format 4"),
    "interface": (
        ".manifest",
        replaced(rb"interface \d+", b"interface 99"),
        "interface version 99",
    ),
    "field": (".manifest", replaced(b"design .", b"design "), "`design` is missing or damaged"),
    "array": (".manifest", replaced(b"array-rows 19", b"array-rows 20"), "`array-rows` is missing"),
    "blank": (".manifest", lambda data: b"", "missing or damaged"),
    "description": (".manifest", replaced(rb"(?s)\nunits.*", b""), "`units` is missing"),
}


@pytest.mark.parametrize(("suffix", "change", "words"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_bitstream_never_reaches_the_runtime(copied, suffix, change, words):
    path = copied.with_suffix(suffix)
    path.write_bytes(change(path.read_bytes()))
    message = failure(*ROUNDS, "--bitstream", copied, status=2)
    assert f"bitstream {copied}: " in message
    assert words in message
    assert "[simulated board]" not in message
    assert words in listed()["fpga:0"]["reason"]


@pytest.mark.parametrize("rows", [8, 13])
def test_the_array_is_that_of_the_build(copied, rows):
    manifest = copied.with_suffix(".manifest")
    manifest.write_text(manifest.read_text().replace("array-rows 19", f"array-rows {rows}"))
    assert listed()["fpga:0"]["blocks"][-1] == f"{rows}x16"


def test_a_bitstream_can_be_named(stock, copied, monkeypatch):
    monkeypatch.setenv("OFFLOAD_BITSTREAM_PATH", "missing")
    assert chosen("fpga", "--bitstream", copied)["id"] == "fpga:0"
    other = stock / "u50.xclbin"
    assert f"the card runs {U250}" in failure(*ROUNDS, "--bitstream", other, status=2)
    assert "none.xclbin" in failure(*ROUNDS, "--bitstream", "none.xclbin", status=2)
    shutil.copy(copied, "alone.xclbin")
    assert "alone.manifest is missing" in failure(*ROUNDS, "--bitstream", "alone.xclbin", status=2)


def test_only_a_real_card_is_unlabelled_and_it_takes_no_mere_metadata(copied, monkeypatch):
    assert "--no-emulation" in failure(*ROUNDS, "--no-emulation", status=2)
    monkeypatch.setenv("OFFLOAD_SIM_FAULT", "unlabelled")
    assert "nothing to configure a card with" in failure()
    copied.write_bytes(patched(FIRST_SECTION, b"\0")(copied.read_bytes()))  # now a BITSTREAM
    assert not chosen("fpga", "--no-emulation")["emulated"]


@pytest.mark.usefixtures("_pocl")
def test_a_runtime_that_aborts_takes_nothing_else_down(stock, monkeypatch):
    monkeypatch.setenv("OFFLOAD_SIM_FAULT", "abort")
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("tmp").absolute()))
    plug_in("0000:3b:00")
    assert offload("devices").stderr == ""
    found = listed()
    assert all(found[name]["available"] for name in ("cpu", "gpu:emu", "fpga:emu"))
    assert "XRT does not start (" in found["fpga:0"]["reason"]
    assert "XILINX_XRT must be set); run `source" in failure()
    emulator = chosen("fpga:emu", "--bitstream", stock / "u250.xclbin")
    assert "sized as the Alveo U250" in emulator["name"]
    assert not any(Path("tmp").iterdir())


@pytest.mark.parametrize("cache", ["cache", "/dev/null/cache"])
def test_a_command_that_is_copied_alone_tries_the_runtime_and_leaves_nothing(cache, monkeypatch):
    monkeypatch.setenv("OFFLOAD_SIM_FAULT", "abort")
    monkeypatch.setenv("OFFLOAD_CACHE_DIR", cache)
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("tmp").absolute()))
    plug_in("0000:3b:00")
    command = [shutil.copy(OFFLOAD, "./alone"), *ROUNDS, "--device", "fpga:0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "XRT does not start (" in done.stderr
    assert not [*Path("tmp").iterdir(), *Path().glob("cache/*/offload-*")]


# No fork of this program gets any further, as if another thread had held a lock that it needs.
HOST_PROGRAM = """
import ctypes, os, sys
libc, library = ctypes.CDLL(None), ctypes.CDLL(sys.argv[1])
libc.__register_atfork(None, None, libc.abort, None)
os.chdir("/")
sys.exit(library.offload_device_open(b"fpga:0", None, ctypes.byref(ctypes.c_void_p())))
"""


@pytest.mark.parametrize(("fault", "status"), [("", 0), ("abort", 1)])
def test_the_shared_library_tries_the_runtime_without_a_fork(fault, status, monkeypatch):
    monkeypatch.setenv("OFFLOAD_SIM_FAULT", fault)
    plug_in("0000:3b:00")
    library = shutil.copy(OFFLOAD.with_name("liboffload.so"), "./a space: a colon.so")
    if b"libasan" in Path(library).read_bytes():
        pytest.skip("runs only in the build without AddressSanitizer")
    done = subprocess.run([sys.executable, "-c", HOST_PROGRAM, library], timeout=60)
    assert done.returncode == status


@pytest.mark.parametrize("form", ["file", "library"])
def test_the_runtime_is_tried_first_however_the_loader_is_told_of_it(form, monkeypatch):
    monkeypatch.setenv("OFFLOAD_SIM_FAULT", "abort")
    plug_in("0000:3b:00")
    driver, library = Path("vendors/xilinx.icd").absolute(), Path("libxilinxopencl.so").absolute()
    library.symlink_to(driver.read_text().strip())
    monkeypatch.setenv("OCL_ICD_VENDORS", str(driver if form == "file" else library))
    assert "XRT does not start" in failure()

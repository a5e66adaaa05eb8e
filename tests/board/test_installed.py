"""An installed copy finds the bitstreams of its own prefix."""

import shutil

import pytest

from cli import command
from install.prefix import install

from .lab import ROUNDS, failure


@pytest.mark.parametrize("folder", ["bin", "lib/x86_64-linux-gnu"])
def test_bitstreams_are_found_from_the_binary(stock, tmp_path, monkeypatch, folder):
    """The command stands in for the library in the deepest folder that may hold it."""
    prefix = install(tmp_path)
    (prefix / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / "link").symlink_to((prefix / "bin/offload").rename(prefix / folder / "offload"))
    monkeypatch.setattr(command, "OFFLOAD", tmp_path / "link")
    monkeypatch.delenv("OFFLOAD_BITSTREAM_PATH")
    bitstreams = prefix / "share/offload/bitstreams"

    shutil.rmtree(bitstreams)
    bitstreams.mkdir()
    assert f"there is no bitstream for it in {bitstreams};" in failure()
    shutil.copytree(stock, bitstreams, dirs_exist_ok=True)
    (start,) = command.events(*ROUNDS, "--device", "fpga", kind="start")
    assert start["device"]["id"] == "fpga:0"

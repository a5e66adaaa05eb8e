"""The Debian package."""

import re
import shutil
from pathlib import Path

import pytest

from .prefix import BUILD, run


def relations(package, field):
    """The package names in a field, alternatives included."""
    return set(re.sub(r"\(.*?\)|[,|]", " ", run("dpkg-deb", "--field", package, field)).split())


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


@pytest.mark.skipif(not shutil.which("dpkg"), reason="this system does not use Debian packages")
def test_the_package_has_the_installed_files_and_declares_its_needs(prefix):
    run("cpack", "--config", BUILD / "CPackConfig.cmake")
    (package,) = Path().glob("offload_*.deb")

    needed = relations(package, "Depends")
    assert {
        "gcc",
        "binutils",
        "libc6",
        "libdeflate0",
        "libjansson4",
        "libxxhash0",
        "zlib1g",
    } <= needed
    assert {"libjansson", "libopencl"} <= {re.sub(r"\d+$", "", name) for name in needed}
    assert not [name for name in needed if re.search("mpi|pocl", name)]
    assert not [name for name in needed if re.search("hdf5|tiff|blosc|zstd|lz4|protobuf", name)]
    recommended = relations(package, "Recommends")
    assert {"pocl-opencl-icd", "opencl-icd"} <= recommended
    for library in ("libhdf5", "libtiff", "libblosc", "libzstd", "liblz4", "libprotobuf-c"):
        (name,) = (name for name in recommended if name.startswith(library))
        assert not name.endswith("-dev")
    has_plugin = any(prefix.rglob("offload-mpi.so"))
    assert bool({"openmpi-bin", "mpich"} & relations(package, "Suggests")) == has_plugin

    run("dpkg-deb", "--raw-extract", package, "root")
    assert Path("root/DEBIAN/triggers").read_text() == "activate-noawait ldconfig\n"
    page = "share/man/man1/offload.1"
    changed = {page, f"{page}.gz", "share/doc/offload/copyright"}
    assert files(Path("root/usr")) ^ files(prefix) == changed
    version = run("dpkg-deb", "--field", package, "Version").strip()
    assert version in run("root/usr/bin/offload", "--version")

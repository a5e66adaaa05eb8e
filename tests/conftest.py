"""What all Python tests share. The environment variable OFFLOAD names the command under test."""

import os
import sys

import pytest

from liboffload import MODULE_FOLDER

# The Python module of the same build, for the tests and for the processes that they start.
sys.path.insert(0, str(MODULE_FOLDER))
os.environ["PYTHONPATH"] = str(MODULE_FOLDER)


@pytest.fixture(scope="session", autouse=True)
def private_kernel_caches(tmp_path_factory):
    """The user's caches are left alone. OFFLOAD_TEST_CACHE names one for all test processes."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("OFFLOAD_CACHE_DIR", "POCL_CACHE_DIR"):
            patch.setenv(variable, str(tmp_path_factory.mktemp("cache")))
        if shared := os.environ.get("OFFLOAD_TEST_CACHE"):
            patch.setenv("OFFLOAD_CACHE_DIR", shared)
        yield

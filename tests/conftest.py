"""What all Python tests share. The environment variable OFFLOAD names the command under test."""

import os
import signal
import sys

import pytest

from liboffload import MODULE_FOLDER
from skips import objection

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


@pytest.fixture(scope="session", autouse=True)
def usual_signals():
    """Programs inherit ignored and blocked signals, as from nohup or `&`, but not handlers."""
    for number in signal.valid_signals():
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def judge_skip(report):
    if report.skipped:
        expected = hasattr(report, "wasxfail")
        reason = report.wasxfail if expected else report.longrepr[2].removeprefix("Skipped: ")
        if message := objection(reason):
            report.outcome, report.longrepr = "failed", f"{report.nodeid}: {message}"
            vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return judge_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return judge_skip((yield))

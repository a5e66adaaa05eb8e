import pytest

from . import rusticl
from .backends import BACKENDS, Target, backend_named
from .selection import is_selected


def is_wanted(item):
    backend = item.callspec.params.get("session_target") if hasattr(item, "callspec") else None
    return not backend or is_selected(backend.label, f"{item.path.name}::{item.name}")


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def pytest_collection_finish(session):
    if any("rusticl" in item.name for item in session.items):
        rusticl.start()


@pytest.fixture(scope="session", params=BACKENDS, ids=lambda backend: backend.label)
def session_target(request):
    with pytest.MonkeyPatch.context() as patch:
        request.param.set_environment(patch)
        device = request.param.open()
    with device:
        yield Target(request.param, device)


@pytest.fixture
def target(session_target, monkeypatch, tmp_path):
    """Each back end in turn, with its environment in force for devices and commands."""
    session_target.backend.set_environment(monkeypatch)
    session_target.folder = tmp_path
    return session_target


def opened(label):
    backend = backend_named(label)
    with pytest.MonkeyPatch.context() as patch:
        backend.set_environment(patch)
        with backend.open() as device:
            yield Target(backend, device)


@pytest.fixture
def host():
    yield from opened("cpu-no-compiler")


@pytest.fixture(scope="module")
def float32_device():
    yield from opened("fpga-float32")

"""Running a job file."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from . import _native
from ._devices import Device, Option, as_device, option_pairs
from ._events import Event, EventLog, setting_pairs
from ._files import File
from ._lazy import is_lazy, open_input, open_local
from ._slabs import write_npy


def temporary_npy(data: _native.DeviceArray, stack: contextlib.ExitStack) -> Path:
    path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "array.npy")
    write_npy(data, path)
    return path


def with_files(name: str, value: Any, host: Device, stack: contextlib.ExitStack) -> Any:
    """A job reads only files, so a lazy array that is none is written to one."""
    if isinstance(value, Mapping):
        return {key: with_files(key, x, host, stack) for key, x in value.items()}
    if isinstance(value, File):
        return value.settings
    if not is_lazy(value):
        return value
    local = open_local(host, name, value)
    return local[0].settings if local else temporary_npy(open_input(host, name, value), stack)


def run(
    job: str | os.PathLike[str],
    *,
    device: str | Device | None = None,
    settings: Mapping[str, Any] | None = None,
    on_event: Callable[[Event], object] | None = None,
    **options: Option,
) -> list[Event]:
    """Runs a job file, and returns its events. The values of a result are NumPy's.

    `settings` overrides the job's, as {"rounds.count": 28}. The options are the command's, with _
    for -: out, resume, threads, memory and so on. `on_event` gets each event as it happens, and
    stops the job by raising an exception.
    """
    log = EventLog(on_event)
    pairs = option_pairs(options)
    if device is not None:
        chosen = as_device(device)
        pairs = (("device", chosen.name.encode()), *chosen.options, *pairs)
    host = Device("cpu", memory=dict(pairs).get("memory", b"").decode() or None)
    with contextlib.ExitStack() as stack:
        given = with_files("", settings or {}, host, stack)
        _native.run_job(os.fsencode(job), setting_pairs(given), pairs, log.deliver)
    return log.events

"""Naming a device, keeping the last few open, and warning of their notices."""

import functools
import os
import sys
import threading
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from types import FrameType
from weakref import WeakValueDictionary

from . import _native

MAX_OPEN_DEVICES = 8

Option = str | os.PathLike[str] | bool | int | float | None
Pairs = tuple[tuple[str, bytes], ...]


def option_pairs(options: Mapping[str, Option]) -> Pairs:
    """As the library takes them: no_emulation=True is ("no-emulation", b"true")."""

    def spell(value: Option) -> bytes:
        if isinstance(value, str | os.PathLike):
            return os.fsencode(value)
        return str(value).lower().encode()

    given = ((name, value) for name, value in options.items() if value is not None)
    return tuple((name.replace("_", "-"), spell(value)) for name, value in given)


@dataclass(frozen=True, init=False)
class Device:
    """A device with options, for any `device=`. It is opened when it is first used."""

    name: str
    options: Pairs

    def __init__(
        self,
        name: str = "auto",
        *,
        threads: int | None = None,
        memory: int | str | None = None,
        device_memory: int | str | None = None,
        timeout: float | None = None,
        no_emulation: bool | None = None,
        platform: str | os.PathLike[str] | None = None,
        bitstream: str | os.PathLike[str] | None = None,
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f'a device is a name such as "gpu", or an offload.Device, not {name!r}')
        options: dict[str, Option] = {
            "threads": threads,
            "memory": memory,
            "device_memory": device_memory,
            "timeout": timeout,
            "no_emulation": no_emulation,
            "platform": platform,
            "bitstream": bitstream,
        }
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "options", option_pairs(options))


def as_device(device: str | Device) -> Device:
    return device if isinstance(device, Device) else Device(device)


_lock = threading.RLock()
_shown: set[str] = set()
# A device is open while it is among the last few that were used, or anything made from it lives.
_open: WeakValueDictionary[tuple[str, Pairs, int], _native.OpenDevice] = WeakValueDictionary()


@functools.lru_cache(MAX_OPEN_DEVICES)
def _hold(opened: _native.OpenDevice) -> _native.OpenDevice:
    return opened


def _find(name: str, options: Pairs, spare: int) -> _native.OpenDevice | None:
    opened = _open.get((name, options, spare))
    return None if opened is None or opened.is_lost() else opened


def open_device(device: str | Device, spare: int = 0) -> _native.OpenDevice:
    """All names of a device, such as "gpu" and "gpu:0", give one handle, to share kept arrays.

    Each other number of `spare` gives another handle.
    """
    device = as_device(device)
    name, options = device.name, device.options
    with _lock:
        opened = _find(name, options, spare)
        if opened is None:
            fresh = _native.OpenDevice(name, options)
            opened = _find(fresh.id(), options, spare) or fresh
            _open[name, options, spare] = _open[opened.id(), options, spare] = opened
    return _hold(opened)


class Notice(UserWarning):
    """Something to know about a result, such as that its device is emulated."""

    __module__ = "offload"


def notify(message: str) -> None:
    """The warning names the line that called into this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and str(frame.f_globals.get("__package__")).partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Notice, stacklevel=level)


def show_notice(device: _native.OpenDevice) -> None:
    """For after compiling, which may be what brings it to light."""
    notice = device.notice()
    if notice and notice not in _shown:
        _shown.add(notice)
        notify(notice)


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)

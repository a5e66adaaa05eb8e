"""Files as inputs: a path, a dict of "file" or "stack" and its settings, or a File."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _native
from ._devices import Device, notify, open_device
from ._events import spell
from ._inputs import Array

PATH_TYPES = (str, bytes, os.PathLike)
# How the library's errors name a setting.
REMEDY = re.compile(r' ([a-z_]+) = (true|false|\d+|"[^"]*"|\[[^]]*\])')
BOOLS = {"true": "True", "false": "False"}


class File:
    """A file as an array, for where a path would be only text, as in a jitted function.

    File("run.h5:/data") or File("table.csv", header=False). Each use opens it anew.
    """

    __module__ = "offload"

    def __init__(self, file: str | os.PathLike[str] | None = None, **settings: Any) -> None:
        self.settings = settings if file is None else {"file": file, **settings}
        locate("the file", self.settings)

    @property
    def shape(self) -> tuple[int, ...]:
        return open_file("auto", "the file", self, quiet=True).shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return open_file("auto", "the file", self, quiet=True).dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        from ._formulas import load

        if copy is False:
            raise ValueError("a file can only be read as a copy")
        return np.asarray(load("the file", self), dtype)

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in self.settings.items())
        return f"offload.File({settings})"


FILE_TYPES = (*PATH_TYPES, Mapping, File)


def settings_of(value: Any) -> Mapping[str, Any]:
    """Any of FILE_TYPES as a dict."""
    if isinstance(value, File):
        return value.settings
    return value if isinstance(value, Mapping) else {"file": value}


def locate(name: str, given: Mapping[str, Any]) -> bytes:
    paths = {key: given[key] for key in ("file", "stack") if given.get(key) is not None}
    if len(paths) != 1 or not isinstance(path := next(iter(paths.values())), PATH_TYPES):
        raise TypeError(
            f'{name} needs a path, as in {{"file": "table.csv"}} or {{"stack": "frame_*.tif"}}'
        )
    return (b"stack:" if "stack" in paths else b"") + os.fsencode(path)


def open_file(
    device: str | Device, name: str, value: Any, quiet: bool = False
) -> _native.DeviceArray:
    given = settings_of(value)
    path = locate(f"{name} is a dict, so it", given)
    settings = {
        key: x for key, x in given.items() if key not in ("file", "stack") and x is not None
    }
    if not isinstance(settings.get("dtype", ""), str):
        settings["dtype"] = np.dtype(settings["dtype"]).str
    spelled = [os.fsencode(spell(settings))] if settings else []
    try:
        file = _native.open_file(open_device(device), path, *spelled)
    except ValueError as error:
        forms = [
            f'{{"file": ..., "{key}": {BOOLS.get(text, text)}}}'
            for key, text in REMEDY.findall(str(error))
        ]
        if forms:
            error.args = (f"{error} (written here as {', '.join(forms)})",)
        raise
    if file._notice and not quiet:
        notify(file._notice)
    return file

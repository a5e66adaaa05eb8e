"""Files as inputs: a path, or a dict of "file" and its settings."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _native
from ._devices import Device, notify, open_device
from ._events import spell

PATH_TYPES = (str, bytes, os.PathLike)
FILE_TYPES = (*PATH_TYPES, Mapping)
# How the library's errors name a setting.
REMEDY = re.compile(r' ([a-z_]+) = (true|false|\d+|"[^"]*"|\[[^]]*\])')
BOOLS = {"true": "True", "false": "False"}


def open_file(device: str | Device, name: str, value: Any) -> _native.DeviceArray:
    given = value if isinstance(value, Mapping) else {"file": value}
    path = given.get("file")
    if not isinstance(path, PATH_TYPES):
        raise TypeError(f'{name} is a dict, so it needs a path, as in {{"file": "table.csv"}}')
    settings = {key: x for key, x in given.items() if key != "file" and x is not None}
    if not isinstance(settings.get("dtype", ""), str):
        settings["dtype"] = np.dtype(settings["dtype"]).str
    spelled = [os.fsencode(spell(settings))] if settings else []
    try:
        file = _native.open_file(open_device(device), os.fsencode(path), *spelled)
    except ValueError as error:
        forms = [
            f'{{"file": ..., "{key}": {BOOLS.get(text, text)}}}'
            for key, text in REMEDY.findall(str(error))
        ]
        if forms:
            error.args = (f"{error} (written here as {', '.join(forms)})",)
        raise
    if file._notice:
        notify(file._notice)
    return file

"""Events, which are dicts with the fields of --json; settings; and the device listing."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import _native
from ._devices import Pairs, notify

NOT_FINITE = ("nan", "inf", "-inf")
# Where "nan" can be a user's own word.
TEXT_FIELDS = {"name", "files", "labels", "settings", "file", "setting"}

Event = dict[str, Any]


def with_floats(value: Any) -> Any:
    """JSON has only text for numbers that are not finite."""
    if isinstance(value, dict):
        return {key: x if key in TEXT_FIELDS else with_floats(x) for key, x in value.items()}
    if isinstance(value, list):
        return [with_floats(item) for item in value]
    return float(value) if value in NOT_FINITE else value


def spell(value: Any, nested: bool = False) -> str:
    """A setting's value as --set takes it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str | os.PathLike):
        text = os.fsdecode(value)
        return json.dumps(text, ensure_ascii=False) if nested else text
    if isinstance(value, Mapping):
        return "{" + " ".join(f"{key} = {spell(x, True)};" for key, x in value.items()) + "}"
    if isinstance(value, list | tuple | range):
        return "(" + ", ".join(spell(item, True) for item in value) + ")"
    if isinstance(value, complex):
        return spell(str(value).strip("()"), nested)
    if isinstance(value, int | float):
        return str(value).lower()
    raise TypeError(f"a setting is a number, text, a path, a list or a dict, not {value!r}")


def setting_pairs(settings: Mapping[str, Any]) -> Pairs:
    return tuple((path, os.fsencode(spell(value))) for path, value in settings.items())


class EventLog:
    def __init__(self, on_event: Callable[[Event], object] | None = None) -> None:
        self.events: list[Event] = []
        self.on_event = on_event

    def deliver(self, line: bytearray, values: dict[str, Any]) -> None:
        event: Event = with_floats(json.loads(line.decode(errors="replace")))
        if event["event"] == "notice":
            notify(event["message"])
            return
        if values:
            event["values"] = values
        self.events.append(event)
        if self.on_event:
            self.on_event(event)


def devices() -> list[Event]:
    """Each device's id, kind, name, emulated, available, reason and blocks; and `simulated`
    where that is true."""
    log = EventLog()
    _native.list_devices(log.deliver)
    return log.events

"""Python's own functions, where they would tell a stand-in apart or go element by element."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .operands import dummy, is_data
from .traced import Traced


def length(value: Any) -> Any:
    """For a selection, it is a number on the device."""
    if isinstance(value, Traced) and value.ref.shape[:1] == (-1,):
        return value.size // math.prod(value.ref.shape[1:])
    return len(value)


def has_attribute(value: Any, name: str) -> bool:
    return hasattr(dummy(value) if isinstance(value, Traced) else value, name)


def add_up(items: Any, /, start: Any = 0) -> Any:
    if isinstance(items, Traced) and items.ndim and items.ref.shape[0]:
        return start + items.sum(axis=0)
    return sum(items, start)


def test_line(function: Callable[..., Any], items: Any) -> Any:
    """any or all"""
    if is_data(items) and items.ndim == 1:
        return bool(getattr(items, function.__name__)())
    return function(items)


def is_whole_line(value: Any) -> bool:
    return is_data(value) and value.ndim == 1 and value.ref.shape[0] > 0


def extreme_of_line(function: Callable[..., Any], line: Any) -> Any:
    """Python's max and min pass over a NaN, unless it comes first."""
    best = (np.nanmax if function is max else np.nanmin)(line)
    return np.where(np.isnan(line[0]), line[0], best)[()] if line.dtype.kind == "f" else best


REPLACEMENTS: dict[Any, Any] = {
    len: length,
    hasattr: has_attribute,
    sum: add_up,
    any: functools.partial(test_line, any),
    all: functools.partial(test_line, all),
}

"""Printing, logging and warnings, which each call repeats once its results are there."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from .operands import leaves, replaced, result
from .trace import Trace
from .traced import Traced

LEVELS = ("debug", "info", "warning", "error", "critical", "log")
REPEATED = (print, *(getattr(x, name) for x in (logging, logging.Logger) for name in LEVELS))


class Effects:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.calls: list[tuple[Callable[..., Any], Any, dict[str, Any]]] = []
        self._catching = 0
        self.replacements: dict[Any, Any] = {
            **{function: self._repeated(function) for function in REPEATED},
            warnings.warn: self._warn,
            warnings.catch_warnings: self._catch_warnings,
            warnings.simplefilter: self._filter,
            warnings.filterwarnings: self._filter,
        }

    def _repeated(self, function: Callable[..., Any]) -> Callable[..., None]:
        def at_present(value: Any) -> Any:
            return result(value.ref.read(), kind=value.kind) if isinstance(value, Traced) else value

        def record(*args: Any, **kwargs: Any) -> None:
            self.trace.texts.use(leaves(args))
            self.calls.append((function, replaced(args, at_present), kwargs))

        return record

    def _warn(self, *args: Any, **kwargs: Any) -> None:
        if self._catching:
            raise self.trace.refusal("a warning inside catch_warnings is not supported")
        self._repeated(warnings.warn)(*args, **kwargs)

    @contextlib.contextmanager
    def _catch_warnings(
        self, action: str = "ignore", record: bool = False, **_: Any
    ) -> Iterator[None]:
        """It has nothing to do, since no device warns."""
        self._catching += 1
        try:
            self._filter("record" if record else action)
            yield
        finally:
            self._catching -= 1

    def _filter(self, action: str, *_: Any, **__: Any) -> None:
        if action != "ignore" or not self._catching:
            raise self.trace.refusal(
                "devices do not warn, so warnings can only be ignored here, inside catch_warnings; "
                "test the result with np.isfinite"
            )

"""The Python function that repeats a traced call.

Its first part reads again what the trace read, repeats its arithmetic on single numbers, and
checks what it relied on. That part changes nothing, and any failure in it is a miss.
"""

import keyword
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .translate import translate

MISS = object()
PYTHON_NUMBERS = (bool, int, float, complex)
NUMBER_TYPES: frozenset[type] = frozenset(
    [*PYTHON_NUMBERS, *(np.dtype(code).type for code in "?bhilqBHILQefdFD")]
)

Run = Callable[[tuple[Any, ...], dict[str, Any]], Any]


class Script:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._variables: dict[str, str] = {}
        self._checked: set[str] = set()
        self._objects: dict[str, Any] = {"MISS": MISS}
        self._names: dict[object, str] = {}

    def constant(self, value: object) -> str:
        """An expression for this very object. Equal numbers and texts get the same one."""
        if value is None or type(value) in (bool, str):
            return repr(value)
        if type(value) in (int, float) and abs(value) < 1e300:  # type: ignore[arg-type]
            return f"({value!r})"
        key = (type(value), repr(value)) if type(value) in NUMBER_TYPES else id(value)
        if key not in self._names:
            self._names[key] = f"c{len(self._names)}"
            self._objects[self._names[key]] = value
        return self._names[key]

    def read(self, expression: str) -> str:
        """The variable that holds the expression's value."""
        if expression not in self._variables:
            self._variables[expression] = f"v{len(self._variables)}"
            self._lines.append(f"{self._variables[expression]} = {expression}")
        return self._variables[expression]

    def attribute(self, variable: str, name: str) -> str:
        plain = name.isidentifier() and not keyword.iskeyword(name)
        return self.read(f"{variable}.{name}" if plain else f"getattr({variable}, {name!r})")

    def check(self, condition: str) -> None:
        if condition not in self._checked:
            self._checked.add(condition)
            self._lines.append(f"if not ({condition}): return MISS")

    def check_same(self, variable: str, value: object) -> None:
        if variable != (name := self.constant(value)):
            self.check(f"{variable} is {name}")

    def check_type(self, variable: str, value: object) -> None:
        self.check(f"type({variable}) is {self.constant(type(value))}")

    def check_equal(self, variable: str, value: Any) -> None:
        """For a value whose type is checked apart. NaN equals itself, and 0.0 is not -0.0."""
        if isinstance(value, float | complex | np.inexact):
            parts = (value.real, value.imag) if np.iscomplexobj(value) else (value,)
            if any(part == 0 or part != part for part in parts):
                self.check_elements(variable, value)
                return
        self.check(f"{variable} == {self.constant(value)}")

    def check_elements(self, variable: str, value: object) -> None:
        """For an array whose form is checked apart."""
        elements = self.constant(np.asarray(value).tobytes())
        self.check(f"{self.constant(np.asarray)}({variable}).tobytes() == {elements}")

    def compile(self, ending: Sequence[str]) -> Run:
        lines = [
            "def run(args, kwargs):",
            "    try:",
            *(f"        {line}" for line in self._lines),
            "    except Exception:",
            "        return MISS",
            *(f"    {line}" for line in ending),
        ]
        source = "\n".join(lines)
        if translated := translate(source, self._objects):
            return translated
        # Warnings skip the frames of this package.
        names = {**self._objects, "__package__": "offload"}
        exec(compile(source, "<offload.jit>", "exec"), names)
        run: Run = names.pop("run")
        return run

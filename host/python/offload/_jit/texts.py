"""Data in an f-string. The text holds a mark for it, which is filled in once the value is known.

Only a text that goes straight into a message may have marks, so that nothing else depends on them.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

MARK = re.compile("\ufdd0([0-9]+)\ufdd1")  # Unicode keeps these two for a program's own use


@dataclass
class Field:
    value: Any
    specification: str
    place: tuple[str, int]
    is_used: bool = False


class Texts:
    def __init__(self) -> None:
        self.fields: list[Field] = []

    def mark(self, field: Field) -> str:
        self.fields.append(field)
        return f"\ufdd0{len(self.fields) - 1}\ufdd1"

    def parts(self, text: str) -> list[str | Field]:
        return [self.fields[int(x)] if i % 2 else x for i, x in enumerate(MARK.split(text))]

    def use(self, values: Iterable[Any]) -> None:
        for text in values:
            for part in self.parts(text) if self.fields and type(text) is str else ():
                if isinstance(part, Field):
                    part.is_used = True

    def unused(self) -> Field | None:
        return next((field for field in self.fields if not field.is_used), None)

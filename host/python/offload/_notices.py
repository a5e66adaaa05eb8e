"""What the command would print on stderr, as warnings."""

import sys
import warnings
from types import FrameType


class Notice(UserWarning):
    """Something to know about a result, such as that its device is emulated."""

    __module__ = "offload"


def notify(message: str) -> None:
    """The warning names the line that called into this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Notice, stacklevel=level)

"""Draws each row's speed over its fastest peer as an SVG bar chart."""

import math
from collections.abc import Sequence
from html import escape

from .measure import Verdict

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 210, 130, 62, 17
LEAST, MOST = 0.5, 16  # of the logarithmic axis; longer bars are cut
MET, NOT_MET = "#2166ac", "#d6600f"


def place(ratio: float) -> float:
    share = math.log(min(max(ratio, LEAST), MOST) / LEAST, MOST / LEAST)
    return LEFT + share * (WIDTH - LEFT - RIGHT)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def line(x: float, top: int, bottom: int, style: str) -> str:
    return f'<path d="M{x:.1f} {top}V{bottom}" {style}/>'


def draw(verdicts: Sequence[tuple[str, Verdict]], machine: str) -> str:
    """Verdicts that are not against a peer are left out."""
    leads = [(name, verdict, verdict.lead) for name, verdict in verdicts if verdict.lead]
    bottom = TOP + ROW * len(leads)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 10}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 18, f"Speed over the fastest peer, on {machine}"),
        text(10, 34, "A black mark is the target; an orange bar is short of it."),
    ]
    for ratio in (0.5, 1, 2, 4, 8, 16):
        parts.append(line(place(ratio), TOP - 4, bottom, 'stroke="#ccc"'))
        parts.append(text(place(ratio), TOP - 8, f"{ratio:g}x", "middle"))
    for index, (name, verdict, lead) in enumerate(leads):
        y = TOP + ROW * index
        start, end = sorted((place(1), place(lead.ratio)))
        parts += [
            text(LEFT - 8, y + 12, f"{name}, {verdict.label}" if verdict.label else name, "end"),
            f'<rect x="{start:.1f}" y="{y + 3}" width="{max(end - start, 2):.1f}" height="11" '
            f'fill="{MET if verdict.met else NOT_MET}"/>',
            line(place(lead.must_reach), y + 1, y + ROW - 1, 'stroke="black" stroke-width="2"'),
            text(WIDTH - RIGHT + 8, y + 12, f"{lead.ratio:.2f}x {lead.peer}"),
        ]
    return "\n".join([*parts, "</svg>\n"])

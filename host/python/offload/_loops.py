"""Cuts a long tape into pieces, so that the steps of a loop are equal pieces."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator

from ._outline import FUSED, Outline
from ._values import Site, Value

Piece = list[Value]

FEWEST_STEPS = 4
LINE_REPEATS = 8
MOST_KINDS_OF_STEP = 10  # each is compiled
# Steps that only compute elementwise share a piece, so that memory is crossed once for them all.
UNROLLED_STATEMENTS, UNROLLED_STEPS = 64, 16
MOST_RUN_LENGTHS = 4  # of equal steps in a row; each leaves another remainder to compile


def sites_of(piece: Piece) -> tuple[Site, ...]:
    return tuple([value.site for value in piece])


class Cutter:
    def __init__(self, outline: Outline, longest: int) -> None:
        self.outline, self.longest = outline, longest
        order = outline.order
        self.position = {value: i for i, value in enumerate(order)}
        self.last_use = {x: i for i, value in enumerate(order) for x in outline.reads[value]}
        self.last_use.update(dict.fromkeys(outline.roots, len(order)))
        change = [0] * (len(order) + 2)
        for i, value in enumerate(order):
            size = value.form.size * value.dtype.itemsize if value.shape else 0
            change[i + 1] += size
            change[self.last_use[value] + 1] -= size
        # The bytes of arrays that are stored if a piece starts at the value.
        self.cost = dict(zip(order, itertools.accumulate(change), strict=False))

    def pieces(self) -> list[Piece]:
        """Neighbours that occur only once are joined again, as far as they are short."""
        pieces = [piece for piece in self.cut(self.outline.order) if piece]
        patterns = [sites_of(piece) for piece in pieces]
        counts = Counter(patterns)
        joined: list[Piece] = []
        room = 0
        for piece, pattern in zip(pieces, patterns, strict=True):
            is_alone = counts[pattern] == 1
            if is_alone and len(piece) <= room:
                joined[-1] += piece
            else:
                joined.append(list(piece))
            room = min(FUSED, self.longest) - len(joined[-1]) if is_alone else 0
        return joined

    def cut(self, piece: Piece) -> Iterator[Piece]:
        steps = self.find_steps(piece) if len(piece) > min(FUSED, self.longest) else None
        if steps is None:
            for part in self.cut_by_line(piece):
                yield from self.cut_by_length(part)
            return
        before, *loop, after = steps
        self.hoist(before, loop)
        length = len(loop[-1])
        if sites_of(after[:length]) == sites_of(loop[-1]):
            loop.append(after[:length])
            after = after[length:]
        for part in (before, *self.unroll(loop), after):
            yield from self.cut(part)

    def cut_by_line(self, piece: Piece) -> list[Piece]:
        """A long piece in which a few lines come in no order, as a circuit's gates do, has a plan
        for each line. Compiling all its passes would take minutes."""
        if len(piece) <= self.longest or all(map(self.outline.is_elementwise, piece)):
            return [piece]
        lines = [piece[:1]]
        for value in piece[1:]:
            first = lines[-1][0].site
            if value.site.place != first.place or value.site is first:
                lines.append([])
            lines[-1].append(value)
        return lines if len(set(map(sites_of, lines))) * LINE_REPEATS <= len(lines) else [piece]

    def cut_by_length(self, piece: Piece) -> Iterator[Piece]:
        start = 0
        while len(piece) - start > self.longest:
            ends = range(start + self.longest, start + self.longest // 2, -1)
            end = min(ends, key=lambda i: self.cost[piece[i]])
            yield piece[start:end]
            start = end
        yield piece[start:]

    def find_steps(self, piece: Piece) -> list[Piece] | None:
        """What precedes a loop, its steps, and what follows. An outer loop's sites are rarer."""
        sites = sites_of(piece)
        places: dict[Site, list[int]] = {}
        for i, site in enumerate(sites):
            places.setdefault(site, []).append(i)
        widest: dict[int, list[int]] = {}
        for found in sorted(places.values(), key=lambda found: found[-1] - found[0]):
            widest[len(found)] = found
        for count, starts in sorted(widest.items()):
            if count < FEWEST_STEPS or not self.repeats(sites, starts):
                continue
            # Any statement of a usual step may start the steps, whatever else its line has.
            step = range(starts[count // 2 - 1], starts[count // 2])
            each = Counter(sites[i] for i in step)
            choices = []
            for i in step:
                found, often = places[sites[i]], each[sites[i]]
                if abs(len(found) - often * count) <= often:
                    choices.append(found[bisect.bisect_left(found, i) % often :: often])
            for choice in sorted(choices, key=lambda choice: self.rank(piece, choice)):
                if self.repeats(sites, choice):
                    ends = [0, *choice, len(piece)]
                    return [piece[start:end] for start, end in itertools.pairwise(ends)]
        return None

    def rank(self, piece: Piece, starts: list[int]) -> tuple[int, int]:
        """The cut that stores least comes first. Each is judged in the loop's third step."""
        return self.cost[piece[starts[min(2, len(starts) - 1)]]], starts[0]

    @staticmethod
    def repeats(sites: tuple[Site, ...], starts: list[int]) -> bool:
        counts = Counter(sites[start:end] for start, end in itertools.pairwise(starts)).values()
        recurring = sum(count for count in counts if count > 1)
        return len(counts) <= MOST_KINDS_OF_STEP and 2 * recurring >= len(starts)

    def hoist(self, before: Piece, loop: list[Piece]) -> None:
        """Moves what only the first step computes, and later steps read, ahead of the loop."""
        first, reads = loop[0], self.outline.reads
        fixed = set(first)
        for value in first:
            if fixed.isdisjoint(reads[value]):
                fixed.remove(value)
        later = self.position[loop[1][-1]]
        usual = set(sites_of(loop[1]))
        moved: set[Value] = set()
        wanted: set[Value] = set()
        for value in reversed(first):
            is_shared = value.site not in usual or self.outline.uses[value] > len(loop) // 2
            if value not in fixed and (
                value in wanted or (is_shared and self.last_use[value] > later)
            ):
                moved.add(value)
                wanted.update(reads[value])
        before += [value for value in first if value in moved]
        loop[0] = [value for value in first if value not in moved]

    def unroll(self, loop: list[Piece]) -> Iterator[Piece]:
        runs = [list(run) for _, run in itertools.groupby(loop, sites_of)]
        is_regular = len(set(map(len, runs))) <= MOST_RUN_LENGTHS
        for steps in runs:
            most = min(UNROLLED_STATEMENTS, self.longest) // max(len(steps[0]), 1)
            is_cheap = is_regular and most > 1 and all(map(self.outline.is_elementwise, steps[0]))
            together = min(most, UNROLLED_STEPS) if is_cheap else 1
            for start in range(0, len(steps), together):
                yield [value for step in steps[start : start + together] for value in step]


def split_for_host(outline: Outline, piece: Piece) -> Iterator[Piece]:
    """Ends a segment wherever the host has work to do on what it computes."""
    segment: Piece = []
    made: set[Value] = set()
    viewed: set[Value] = set()
    for value in piece:
        if value in outline.calls:
            yield from (segment, [value])
            segment, made, viewed = [], set(), set()
            continue
        if viewed and must_wait(outline, value, made, viewed):
            yield segment
            segment, made, viewed = [], set(), set()
        segment.append(value)
        made.add(value)
        if value in outline.on_host:
            viewed.add(value)
    yield segment


def must_wait(outline: Outline, value: Value, made: set[Value], viewed: set[Value]) -> bool:
    waiting = list(value.arguments)
    if value in outline.updates:
        array = waiting.pop(0)
        follows = array in outline.updates and outline.uses[array] == 1
        if array in made and not (follows and array not in outline.roots):
            return True
        waiting += [array] if array in outline.views else []
    seen = set(waiting)
    while waiting:
        each = waiting.pop()
        if each in outline.views and not viewed.isdisjoint(outline.reads[each]):
            return True
        if each in outline.updates and each in made:
            return True
        if each in outline.repeated:
            waiting += [x for x in each.arguments if x not in seen]
            seen.update(each.arguments)
    return False


def find_segments(outline: Outline, longest: int) -> list[Piece]:
    pieces = Cutter(outline, longest).pieces()
    return [segment for piece in pieces for segment in split_for_host(outline, piece) if segment]

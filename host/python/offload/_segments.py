"""Compiles the segments of a tape, once for all that are equal but for their inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from . import _native
from ._outline import Outline
from ._values import (
    Form,
    Kind,
    Role,
    Site,
    Sizes,
    TapeError,
    Value,
    add_statement,
    ancestors,
    common_bounds,
    find_type,
    region_shape,
    spell,
)

Layout = tuple[Kind, Sizes | None]  # with the strides, or None for C order
Column = tuple[Value, ...]  # what stands at one place in each of several equal segments


def region_of(update: Value, sites: dict[object, Site]) -> Value:
    """The elements that an update writes."""
    shape = region_shape(update)
    new = update.arguments[1]
    extra = "0, " * max(len(new.shape) - len(shape), 0)
    template = f"full({shape}, {{0}}{f'[{extra}...]' if extra else ''}, '{update.dtype}')"
    key = template, update.site
    if key not in sites:
        sites[key] = Site(template, update.site.place)
    form = Form(Kind(update.dtype, update.dtype, shape, update.dtype.kind == "b", False))
    return Value(Role.STATEMENT, form, sites[key], (new,))


@dataclass
class Segment:
    values: list[Value]
    outputs: list[Value] = field(default_factory=list)
    # The rest is set by the compiler. It has a statement for each value and each repeated one.
    statements: list[Value] = field(default_factory=list)
    # For each statement, the number of the statement that each argument is, or -1.
    links: list[tuple[int, ...]] = field(default_factory=list)
    results: tuple[int, ...] = ()  # the statements of the outputs
    outside: list[Value] = field(default_factory=list)  # the arguments that have -1
    plan: _native.Plan | None = None
    inputs: list[Value] = field(default_factory=list)


class Compiler:
    def __init__(
        self, device: _native.OpenDevice, outline: Outline, layout_of: Callable[[Value], Layout]
    ) -> None:
        self.device, self.outline, self.layout_of = device, outline, layout_of
        self.plan_count = 0
        self._sites: dict[object, Site] = {}

    def compile(self, segments: Sequence[Segment], any_order: bool = False) -> None:
        groups: dict[object, list[Segment]] = {}
        for segment in segments:
            self._link(segment)
            sites = tuple([value.site for value in segment.statements])
            layouts = tuple(map(self.layout_of, segment.outside))
            kinds = tuple([segment.statements[i].form.kind for i in segment.results])
            key = sites, tuple(segment.links), segment.results, layouts, kinds
            groups.setdefault(key, []).append(segment)
        for group in groups.values():
            for equal in self._split_by_sizes(group):
                self._compile_once(equal, any_order)

    def _link(self, segment: Segment) -> None:
        outline = self.outline
        numbers: dict[Value, int] = {}

        def add(value: Value, statement: Value) -> None:
            numbers[value] = len(segment.statements)
            segment.statements.append(statement)
            segment.links.append(tuple([numbers.get(x, -1) for x in statement.arguments]))
            segment.outside += [x for x in statement.arguments if x not in numbers]

        def is_missing(value: Value) -> bool:
            return value in outline.repeated and value not in numbers

        for value in segment.values:
            statement = region_of(value, self._sites) if value in outline.updates else value
            if not outline.repeated.keys().isdisjoint(statement.arguments):
                for repeated in ancestors(statement.arguments, is_missing):
                    add(repeated, repeated)
            add(value, statement)
        segment.results = tuple([numbers[value] for value in segment.outputs])

    def _split_by_sizes(self, group: list[Segment]) -> list[list[Segment]]:
        """Segments share no plan if they differ in a number that it needs in advance."""
        first = group[0]
        places = [
            (statement, k)
            for statement, links in zip(first.statements, first.links, strict=True)
            for k, link in enumerate(links)
            if link < 0
        ]
        sizes = [
            i
            for i, column in enumerate(columns_of(group))
            if len(set(column)) > 1 and any(x.role is Role.NUMBER for x in column)
            if is_needed_in_advance(*places[i], column, places[i][0] in self.outline.lookups)
        ]
        parts: dict[Column, list[Segment]] = {}
        for segment in group:
            parts.setdefault(tuple([segment.outside[i] for i in sizes]), []).append(segment)
        return list(parts.values())

    def _compile_once(self, group: list[Segment], any_order: bool) -> None:
        graph, first = _native.Graph(), group[0]
        inputs: dict[Column, str] = {}

        def name_of(column: Column) -> str:
            if column[0].role is Role.NUMBER and len(set(column)) == 1:
                return spell(column[0].data)
            if column not in inputs:
                inputs[column] = f"x{len(inputs)}"
                kind, strides = self.layout_of(column[0])
                graph.input(inputs[column], kind, common_bounds(x.form for x in column), strides)
            return inputs[column]

        outside = iter([name_of(column) for column in columns_of(group)])
        for i, (statement, links) in enumerate(zip(first.statements, first.links, strict=True)):
            arguments = [next(outside) if link < 0 else f"v{link}" for link in links]
            add_statement(graph, statement.site, f"v{i}", arguments)
        for i in first.results:
            # Other bounds than the tape's may have chosen another type of integer.
            statement, found = first.statements[i], graph.describe(f"v{i}")
            if not isinstance(found, int) and found[0][0] != statement.dtype:
                cast = Site(f"astype({{0}}, '{statement.dtype}')", statement.site.place)
                add_statement(graph, cast, f"v{i}", [f"v{i}"])
        plan = graph.compile(self.device, tuple([f"v{i}" for i in first.results]), any_order)
        self.plan_count += 1
        for k, segment in enumerate(group):
            segment.plan, segment.inputs = plan, [column[k] for column in inputs]


def columns_of(group: list[Segment]) -> list[Column]:
    return list(zip(*(segment.outside for segment in group), strict=True))


def is_needed_in_advance(statement: Value, place: int, column: Column, looks_up: bool) -> bool:
    """Whether an argument that takes these values cannot be an input of the statement."""
    is_index = statement.role is Role.INDEX or (statement.role is Role.UPDATE and place != 1)
    is_large = any(
        type(x.data) is int and x.role is Role.NUMBER and not x.form.bounds for x in column
    )
    if (is_index and not looks_up) or is_large:
        return True
    form = Form(column[0].form.kind, common_bounds(x.form for x in column))
    arguments = list(statement.arguments)
    arguments[place] = Value(Role.INPUT, form)
    try:
        found = find_type(statement.site, arguments)
    except TapeError:
        return True
    return isinstance(found, int) or found[0] != statement.form.kind

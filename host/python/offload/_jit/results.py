"""The end of a script: it runs the program, repeats the function's changes, and returns."""

import collections
import enum
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from .._native import DeviceArray
from .number import Number
from .objects import Proxy, assigned, state_of
from .outer import Outer, is_plain
from .script import Run
from .texts import Field
from .trace import Node, as_numpy_error
from .traced import Kind, Traced
from .ufuncs import Places
from .views import Index, Storage


def rebuild(kind: type, items: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    """An object that the function made, without running its constructor again."""
    instance: Any = tuple.__new__(kind, items) if issubclass(kind, tuple) else object.__new__(kind)
    for name, value in attributes.items():
        object.__setattr__(instance, name, value)
    return instance


def is_file(array: Traced) -> bool:
    given = array.ref.storage.input
    return given is not None and given.is_file


class Ending:
    def __init__(self, outer: Outer, keep: bool) -> None:
        self.outer, self.trace, self.script, self.keep = (
            outer,
            outer.trace,
            outer.trace.script,
            keep,
        )
        self.outputs: list[Node] = []
        self.lines: list[str] = []
        # By the id of a stand-in: that, and the expression for its real value.
        self.spelled = {
            id(stand_in): (stand_in, variable)
            for _, variable, stand_in in outer.lifted.values()
            if not isinstance(stand_in, Traced) or is_file(stand_in)
        }
        self.roots: dict[Storage, str] = {}
        # How many arrays of each storage leave the function: in all, and so far.
        self.uses: collections.Counter[Storage] = collections.Counter()
        self.met: collections.Counter[Storage] = collections.Counter()

    def spell(self, value: Any) -> str:
        if id(value) in self.spelled:
            return self.spelled[id(value)][1]
        expression = self.spell_new(value)
        if not isinstance(value, Traced | list | dict | Proxy) or expression.isidentifier():
            return expression
        self.spelled[id(value)] = (value, f"r{len(self.lines)}")  # it may be used twice
        self.lines.append(f"r{len(self.lines)} = {expression}")
        return self.spelled[id(value)][1]

    def spell_new(self, value: Any) -> str:
        constant = self.script.constant
        if isinstance(value, Number):
            return value.variable
        if isinstance(value, Traced):
            return self.spell_array(value)
        if type(value) is str and len(parts := self.trace.texts.parts(value)) > 1:
            return f"''.join({self.spell(tuple(parts))})"
        if isinstance(value, Field):
            return f"format({self.spell(value.value)}, {value.specification!r})"
        if isinstance(value, Proxy):
            items = self.spell(tuple(tuple.__iter__(value)) if isinstance(value, tuple) else ())
            kind = constant(state_of(value).kind)
            return f"{constant(rebuild)}({kind}, {items}, {self.spell(assigned(value))})"
        if type(value) in (tuple, list, Places):
            items = "".join(f"{self.spell(item)}, " for item in value)
            return f"[{items}]" if type(value) is list else f"({items})"
        if type(value) is dict:
            pairs = (f"{self.spell(key)}: {self.spell(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return f"{constant(type(value))}._make({self.spell(tuple(value))})"
        if type(value) is collections.OrderedDict:
            return f"{constant(type(value))}({self.spell(dict(value))})"
        if type(value) is SimpleNamespace:
            return f"{constant(type(value))}(**{self.spell(vars(value))})"
        if is_plain(value) or isinstance(value, type | enum.Enum):
            return constant(value)
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return f"{constant(value)}.copy()"
        raise self.trace.refusal(
            f"a {type(value).__name__} cannot leave a traced function; use arrays, numbers and "
            "texts, in tuples, lists, dicts or dataclasses",
            self.trace.home,
        )

    def output(self, node: Node) -> str:
        if node.is_selection:
            raise self.trace.refusal(
                "a result is x[mask], whose length depends on the data; return "
                "np.where(mask, x, 0) or the mask itself",
                node.value.site.place,
            )
        self.outputs.append(node)
        expression = f"results[{len(self.outputs) - 1}]"
        if node.dtype == np.float16 and not self.keep:  # which is computed as float32
            return f"{expression}.astype('float16')"
        return expression

    def spell_array(self, array: Traced) -> str:
        view = array.ref
        view.trace.check_open()
        if array.kind is not Kind.ARRAY:
            return self.output(view.read()) + (".item()" if array.kind is Kind.NUMBER else "")
        self.met[view.storage] += 1
        given = view.storage.input
        is_kept = isinstance(given.example, DeviceArray) if given else self.keep
        steps = [step for _, step in reversed(view.path())]
        if given and not steps and not given.is_file and (is_kept or not self.keep):
            return given.variable
        is_shared = given or self.uses[view.storage] > 1
        looks_up = any(isinstance(step, Index) and step.nodes for step in steps)
        if is_kept or self.keep or looks_up or not is_shared:
            return self.whole(view.read())
        view.read()  # which refuses one that is in doubt
        if view.storage not in self.roots:
            self.roots[view.storage] = f"r{len(self.lines)}"
            root = given.variable if given else self.whole(view.storage.node)
            self.lines.append(f"r{len(self.lines)} = {root}")
        expression = self.roots[view.storage]
        for step in steps:
            expression = f"{self.script.constant(step)}({expression})"
        return expression

    def whole(self, node: Node) -> str:
        expression = self.output(node)
        return expression if node.shape else f"{self.script.constant(np.asarray)}({expression})"

    def repeat_changes(self) -> list[str]:
        """Assignments to attributes and items of what is outside the function, and messages."""
        outer, statements = self.outer, []
        for state, key, value in outer.assigned_items:
            statements.append(
                f"{state.variable}[{self.script.constant(key)}] = {self.spell(value)}"
            )
        for _, variable, stand_in in list(outer.lifted.values()):
            if isinstance(stand_in, Proxy):
                for name, value in assigned(stand_in).items():
                    statements.append(
                        f"object.__setattr__({variable}, {name!r}, {self.spell(value)})"
                    )
        for function, args, kwargs in outer.effects.calls:
            arguments = f"*{self.spell(args)}, **{self.spell(kwargs)}"
            statements.append(f"{self.script.constant(function)}({arguments})")
        return statements

    def check_distinct(self) -> None:
        """Objects that were distinct must stay so, for `is` and for changes through one name."""
        changed = {state.kind for state, _, _ in self.outer.assigned_items}
        groups = collections.defaultdict(list)
        for value, variable, stand_in in self.outer.lifted.values():
            is_object = isinstance(stand_in, Proxy) and not isinstance(value, type | ModuleType)
            if is_object or type(value) in changed or object in self.trace.identified:
                groups[type(value)].append(f"id({variable})")
        for ids in groups.values():
            if len(ids) > 1:
                self.script.check(f"len({{{', '.join(ids)}}}) == {len(ids)}")

    def changed_inputs(self) -> list[tuple[Node, Node]]:
        arrays = [x.ref.storage for _, _, x in self.outer.lifted.values() if isinstance(x, Traced)]
        changed = [x for x in arrays if x.changed_at and x.node is not x.input]
        for storage in changed:
            assert storage.input
            array = storage.input.example
            others = [x.example for x in self.trace.inputs if x is not storage.input]
            if isinstance(array, np.ndarray) and any(
                isinstance(other, np.ndarray) and np.shares_memory(array, other) for other in others
            ):
                raise self.trace.refusal(
                    "this changes an array that overlaps another which the function reads; pass a "
                    "copy of one, or pass one array and slice it in the function",
                    storage.changed_at,
                )
        return [(x.input, x.node) for x in changed if x.input]

    def statements(self, returned: Any) -> list[str]:
        return [*self.repeat_changes(), f"return {self.spell(returned)}"]

    def finish(self, returned: Any) -> Run:
        draft = Ending(self.outer, self.keep)
        draft.statements(returned)
        self.uses = draft.met
        statements = self.statements(returned)
        self.check_distinct()
        outputs = [node.value for node in self.outputs]
        changed = [(old.value, new.value) for old, new in self.changed_inputs()]
        program = self.trace.tape.finish(outputs, keep=self.keep, changed=changed)
        inputs = "".join(f"{argument(node)}, " for node in self.trace.inputs)
        return self.script.compile(
            [
                "try:",
                f"    results = {self.script.constant(program)}(({inputs}))",
                "except ValueError as error:",
                f"    raise {self.script.constant(as_numpy_error)}(error) from None",
                "if results is None: return MISS",
                *self.lines,
                *statements,
            ]
        )


def argument(node: Node) -> str:
    is_mapped = type(node.example) is np.memmap
    return (
        f"{node.variable}.view({node.trace.script.constant(np.ndarray)})"
        if is_mapped
        else node.variable
    )

"""One run of a function on stand-ins: its nodes, its script, and errors at the user's line."""

import contextlib
import enum
import re
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, TypeVar

import numpy as np

from .._devices import Device
from .._inputs import Array
from .._native import DeviceArray
from .._tape import Tape, Value
from .bytecode import is_in_message
from .script import NUMBER_TYPES, Script
from .texts import Texts

Place = tuple[str, int]
Error = TypeVar("Error", bound=Exception)

# Up to this size, NumPy's values of constant arrays are kept, and assignments are done at once.
SMALL = 4096
MAX_DECISIONS = 8
INSTALLED = "-packages/"


class Origin(enum.IntEnum):
    """What a value depends on. An operation has the greatest of its operands'."""

    FIXED = 0  # on nothing
    OUTER = 1  # on numbers and captured arrays, whose values may steer the function
    DATA = 2  # on arrays among the arguments, which NumPy never sees


class StandIn:
    """What the function sees in place of an array, a number or an object.

    Each claims the `__class__` of what it stands for, so test for this before any other class.
    """


class Recorder(dict[str, Any]):
    """The globals of the user's functions during a trace, which also mark their frames."""


class Rejected(Exception):
    """The library cannot compute something. NumPy may, or may have an error of its own."""


def is_users(frame: FrameType) -> bool:
    return isinstance(frame.f_globals, Recorder)


def is_supported(dtype: np.dtype[Any]) -> bool:
    return dtype.type in NUMBER_TYPES


def raised_at(place: Place, error: Error) -> Error:
    """Puts a line into the traceback of an error that is found after that line has run."""
    file, line = place
    with contextlib.suppress(type(error)):
        exec(compile("\n" * (line - 1) + "raise error", file, "exec"), {"error": error})
    return error


def as_numpy_error(error: ValueError) -> Exception:
    """For one that a program found in the data, whose message starts with its place."""
    found = IndexError(*error.args) if "index is out of bounds" in str(error) else error
    place = re.match(r"(.+?):(\d+): ", str(error))
    return raised_at((place[1], int(place[2])), found) if place else found


class Node:
    """An immutable array or number. It goes on the tape when it is first needed there."""

    __slots__ = ("_value", "example", "known", "operands", "origin", "recipe", "trace", "variable")

    def __init__(self, trace: "Trace", origin: Origin, value: Value | None = None) -> None:
        self.trace, self.origin, self._value = trace, origin, value
        # An input: the script's variable, and its value in this call.
        self.variable = ""
        self.example: Any = None
        # How NumPy computes it, unless it depends on data, and the result if that is at hand.
        self.recipe: Callable[..., Any] | None = None
        self.operands: Sequence[Operand] = ()
        self.known: Any = None

    @property
    def value(self) -> Value:
        if self._value is None:
            self._value = self.trace.record(self)
        return self._value

    @property
    def is_constant(self) -> bool:
        return self.recipe is None and self.origin is Origin.FIXED

    @property
    def is_file(self) -> bool:
        """Whether it is an input that is a file or a lazy array."""
        return isinstance(self.example, DeviceArray) and self.example._is_file

    @property
    def shape(self) -> tuple[int, ...]:
        shape: tuple[int, ...] = self.known.shape if self.is_constant else self.value.shape
        return shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """As NumPy has it, which for integers may be narrower than what is computed."""
        dtype: np.dtype[Any] = self.known.dtype if self.is_constant else self.value.numpy_dtype
        return dtype

    @property
    def is_selection(self) -> bool:
        return -1 in self.shape


Operand = Node | bool | int | float | complex


def on_tape(operand: Any) -> Any:
    return operand.value if isinstance(operand, Node) else operand


def replay(template: str) -> Callable[..., Any]:
    """A formula is NumPy, so NumPy can compute it."""

    def compute(*values: Any) -> Any:
        names = {**getattr(sys.modules.get("scipy.special"), "__dict__", {}), **vars(np)}
        holes = [f"values[{i}]" for i in range(len(values))]
        return eval(template.format(*holes), {**names, "bool": bool, "values": values})

    return compute


class Trace:
    def __init__(self, device: str | Device, home: Place, expands_masks: bool) -> None:
        # Whether a mask that is an input or no data becomes indices, so its selection has a length.
        self.expands_masks = expands_masks
        self.has_known_mask = False
        self.has_dask = False  # among the inputs, so that results have compute()
        self.device = device
        self.tape = Tape(device)
        self.script = Script()
        self.texts = Texts()
        self.home = home  # the place of errors that belong to no line of the function
        self.is_open = True
        self.identified: set[type] = set()  # of what the code asks for with `is`
        self.inputs: list[Node] = []  # in the tape's order
        self.refused: TypeError | None = None
        # The variables whose values steer the function: where, and a hash of the value.
        self.pinned: dict[str, tuple[Place, int]] = {}
        self.numbers: dict[str, Any] = {}  # the stand-ins, by variable
        self._decisions: dict[Origin, set[Value]] = {origin: set() for origin in Origin}
        self._offered: list[Node] = []  # all inputs, on the tape or not
        self._constants: dict[object, Value] = {}

    def place(self) -> Place:
        """The innermost traced line. Installed packages count only if the function is in one."""
        frame: FrameType | None = sys._getframe(1)
        while frame:
            file = frame.f_code.co_filename
            if is_users(frame) and (INSTALLED not in file or INSTALLED in self.home[0]):
                return file, frame.f_lineno
            frame = frame.f_back
        return self.home

    def is_making_message(self) -> bool:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_globals.get("__package__") == __package__:
            frame = frame.f_back
        return bool(frame and is_users(frame) and is_in_message(frame.f_code, frame.f_lasti))

    def located(self, message: str) -> str:
        return "{}:{}: {}".format(*self.place(), message)

    def refusal(self, message: str, place: Place | None = None) -> TypeError:
        """The trace fails even if the function catches this, since NumPy would not have raised.

        A place is for a line that is not running.
        """
        error = TypeError("{}:{}: {}".format(*(place or self.place()), message))
        self.refused = self.refused or error
        return raised_at(place, error) if place else error

    def close(self) -> None:
        """Stand-ins refer to one another, so the caller's arrays would wait for the collector."""
        self.is_open = False
        for node in self._offered:
            node.example = None
        del self.tape

    def check_open(self) -> None:
        if not self.is_open:
            raise TypeError(
                "this value is left over from tracing the function at {}:{}, and has no contents; "
                "return it from that function".format(*self.home)
            )

    def input(self, variable: str, example: object, origin: Origin) -> Node:
        node = Node(self, origin)
        node.variable, node.example = variable, example
        self._offered.append(node)
        return node

    def constant(self, array: Array | np.generic) -> Node:
        """Nothing may change the array afterwards."""
        node = Node(self, Origin.FIXED)
        node.known = array
        return node

    def record(self, node: Node) -> Value:
        self.check_open()
        if node.variable:
            is_mapped = type(node.example) is np.memmap
            value = self.tape.input(np.asarray(node.example) if is_mapped else node.example)
            self.inputs.append(node)
            return value
        array = node.known
        if array.ndim == 0 and array.dtype != np.float16:
            template = f"array({{0}}, dtype={array.dtype.name})"
            number: Value = self.tape.apply(template, [array.item()], self.place())
            return number
        if array.size > SMALL:
            return self.tape.constant(array)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = self.tape.constant(array)
        return self._constants[key]

    def derive(
        self, add: Callable[..., Any], recipe: Callable[..., Any], operands: Sequence[Operand]
    ) -> Any:
        """A Node, or a tuple of them. `add` takes the operands on the tape, `recipe` in NumPy."""
        self.check_open()
        try:
            result = add(*map(on_tape, operands))
        except ValueError as error:
            cause = getattr(error, "cause", None) or str(error)
            raise Rejected(cause.removeprefix(self.located("")).split("\n")[0]) from None
        origin = max((x.origin for x in operands if isinstance(x, Node)), default=Origin.FIXED)

        def make(value: Value, compute: Callable[..., Any]) -> Node:
            node = Node(self, origin, value)
            if origin is not Origin.DATA:
                node.recipe, node.operands = compute, operands
            return node

        def part(i: int) -> Callable[..., Any]:
            return lambda *values: recipe(*values)[i]

        if isinstance(result, tuple):
            return tuple(make(value, part(i)) for i, value in enumerate(result))
        return make(result, recipe)

    def apply(self, template: str, *operands: Operand) -> Any:
        """The template is an expression of the formula language, with {0} for the first operand."""
        place = self.place()
        return self.derive(
            lambda *values: self.tape.apply(template, values, place), replay(template), operands
        )

    def convert(self, operand: Operand, dtype: np.dtype[Any]) -> Node:
        """The result has exactly this type, and widens other arrays as that type does."""
        if isinstance(operand, Node) and operand.dtype == dtype:
            if operand.is_constant:
                return operand
            if not operand.value.weak and (operand.value.dtype == dtype or dtype == np.float16):
                return operand
        is_number = not isinstance(operand, Node) or not operand.shape
        template = "array({{0}}, dtype={})" if is_number else "{{0}}.astype({})"
        node: Node = self.apply(template.format(dtype.name), operand)
        return node

    def pin(self, variable: str, example: Any) -> None:
        """The trace holds only while the variable has this value."""
        self.check_open()
        if variable not in self.pinned:
            self.pinned[variable] = (self.place(), hash(np.asarray(example).tobytes()))
            if isinstance(example, np.ndarray | DeviceArray):
                self.script.check_elements(variable, example)
            else:
                self.script.check_equal(variable, example)

    def measure(self, node: Node) -> Any:
        """A single number's value in this call. The program checks that others have it too."""
        try:
            number = self.tape.measure(node.value)
        except ValueError as error:
            raise as_numpy_error(error) from None
        self.pinned.setdefault(f"measure {len(self.pinned)}", (self.place(), hash(number)))
        return number

    def decide(self, node: Node) -> Any:
        """A single number's value, for a condition or a size in Python.

        A call may have to try a trace for each outcome, so only a few are measured.
        """
        if node.origin is Origin.FIXED:
            return self.evaluate(node)
        decisions = self._decisions[node.origin]
        decisions.add(node.value)
        if len(decisions) > MAX_DECISIONS and node.origin is Origin.OUTER:
            return self.evaluate(node)
        if len(decisions) > MAX_DECISIONS:
            raise self.refusal(
                f"at most {MAX_DECISIONS} conditions and sizes may depend on the data; "
                "choose with np.where, or keep a loop that runs until it converges outside"
            )
        return self.measure(node)

    def evaluate(self, target: Node) -> Any:
        """NumPy's value of a node that is not data. It pins the inputs. Do not change it."""
        values: dict[Node, Any] = {}
        pending = [target]
        while pending:
            node = pending[-1]
            nodes = [x for x in node.operands if isinstance(x, Node) and x not in values]
            if node in values or node.known is not None:
                values.setdefault(node, node.known)
            elif node.recipe is None:
                on_tape(node)  # which checks its form
                self.pin(node.variable, node.example)
                is_kept = isinstance(node.example, DeviceArray)
                values[node] = node.example.read() if is_kept else node.example
            elif nodes:
                pending += nodes
                continue
            else:
                with np.errstate(all="ignore"):
                    operands = [values[x] if isinstance(x, Node) else x for x in node.operands]
                    values[node] = node.recipe(*operands)
                if node is target or np.size(values[node]) <= SMALL:
                    node.known = values[node]
            pending.pop()
        return values[target]

"""A number from outside the function, which may differ from call to call.

The script repeats its arithmetic in Python, so types, errors and conditions are Python's own.
Where Python needs the value itself, the number is pinned, and another value is traced anew.
"""

import cmath
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .script import NUMBER_TYPES, PYTHON_NUMBERS
from .trace import Node, Operand, Origin, Rejected, StandIn, Trace

# Past these counts of inputs, more numbers are computed by formulas if they can be, or pinned.
FEW_INPUTS, MANY_INPUTS = 32, 160
MAX_DEPTH = 40

ARITHMETIC = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "pow": "**",
    "floordiv": "//",
    "mod": "%",
    "lshift": "<<",
    "rshift": ">>",
    "and": "&",
    "or": "|",
    "xor": "^",
}
COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
UNARY = {"neg": "-{0}", "pos": "+{0}", "invert": "~{0}", "abs": "abs({0})"}
# Python and the formula language spell these alike.
OPERATORS: dict[Callable[..., Any], str] = {
    **{
        getattr(operator, f"__{name}__"): f"{{0}} {sign} {{1}}"
        for name, sign in {**ARITHMETIC, **COMPARISONS, "matmul": "@"}.items()
    },
    **{getattr(operator, name): template for name, template in UNARY.items()},
}
STEADY_TYPES = {operator.add, operator.sub, operator.mul, operator.truediv, operator.neg}
MATH_NAMES = (
    *("sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos"),
    *("tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "atan2"),
    *("hypot", "fabs", "copysign", "fmod", "pow", "degrees", "radians", "erf", "erfc", "isnan"),
    *("isinf", "isfinite"),
)
MATH: dict[object, str] = {
    getattr(module, name): name
    for module in (math, cmath)
    for name in MATH_NAMES
    if hasattr(module, name)
}


class Number(StandIn):
    def __init__(self, trace: Trace, variable: str, example: Any) -> None:
        self.trace, self.variable, self.example = trace, variable, example
        # The function and operands that gave it, and the length of that chain.
        self.made_by: tuple[Callable[..., Any], Sequence[Any]] | None = None
        self.depth = 0
        self.node: Node | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.example)

    def pin(self) -> Any:
        self.trace.pin(self.variable, self.example)
        return self.example

    def operand(self) -> Operand:
        trace = self.trace
        trace.check_open()
        if self.variable in trace.pinned:
            return fixed_operand(trace, self.example)
        self.node = self.node or self._by_formula()
        if self.node is None:
            too_large = type(self.example) is int and not -(2**63) <= self.example < 2**63
            if too_large or (self.made_by and len(trace.inputs) >= MANY_INPUTS):
                return fixed_operand(trace, self.pin())
            if type(self.example) is int:
                trace.script.check(f"{-(2**63)} <= {self.variable} < {2**63}")
            self.node = trace.input(self.variable, self.example, Origin.OUTER)
        return self.node

    def _by_formula(self) -> Node | None:
        """So that `dt * i` in a long loop does not make an input for each step."""
        if self.made_by is None or not isinstance(self.example, float | complex | np.inexact):
            return None
        function, operands = self.made_by
        is_weak = type(self.example) in PYTHON_NUMBERS
        holes = ", ".join(f"{{{i}}}" for i in range(len(operands)))
        if function in OPERATORS:
            template = OPERATORS[function]
        elif len(self.trace.inputs) < FEW_INPUTS:
            return None
        elif function in MATH and function.__module__ == "math":
            template = f"{MATH[function]}({holes})"
        elif isinstance(function, np.ufunc):
            template = f"{function.__name__}({holes})"
        else:
            return None
        # A formula takes no root of a negative float, where Python's ** gives a complex number.
        kinds = [np.asarray(example_of(x)).dtype.kind for x in operands]
        if "O" in kinds or (np.iscomplexobj(self.example) and "c" not in kinds):
            return None
        try:
            node: Node = self.trace.apply(template, *(as_operand(self.trace, x) for x in operands))
            if not is_weak:
                return self.trace.convert(node, np.asarray(self.example).dtype)
        except Rejected:
            return None
        return node if node.value.weak and node.dtype == type(self.example) else None

    def __bool__(self) -> bool:
        truth: bool = compute(self.trace, bool, [self])
        return truth

    def __round__(self, digits: Any = None) -> Any:
        return compute(self.trace, round, [self, digits])

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.pin(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        from .calls import call_ufunc

        return call_ufunc(self.trace, ufunc, method, inputs, kwargs)

    def __copy__(self) -> "Number":
        return self

    def __deepcopy__(self, memo: object) -> "Number":
        return self

    def __repr__(self) -> str:
        return repr(self.pin()) if self.trace.is_open else "<a traced number>"

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.example, name)
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("dtype", "shape", "ndim", "size", "itemsize"):
            return attribute
        if name in ("real", "imag"):
            return compute(self.trace, getattr, [self, name])
        if name in ("conj", "conjugate", "item", "astype", "is_integer", "copy"):
            method = getattr(type(self.example), name)
            return lambda *args: compute(self.trace, method, [self, *args])
        return getattr(self.pin(), name)


def example_of(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(example_of, value))
    return value.example if isinstance(value, Number) else value


def fixed_operand(trace: Trace, value: Any) -> Operand:
    number: Operand = value if type(value) in PYTHON_NUMBERS else trace.constant(value)
    return number


def as_operand(trace: Trace, value: Any) -> Operand:
    return value.operand() if isinstance(value, Number) else fixed_operand(trace, value)


def numbers_in(value: Any) -> list[Number]:
    if type(value) in (tuple, list):
        return [number for item in value for number in numbers_in(item)]
    return [value] if isinstance(value, Number) else []


def spell(trace: Trace, value: Any) -> str:
    if type(value) in (tuple, list):
        items = "".join(f"{spell(trace, item)}, " for item in value)
        return f"({items})" if type(value) is tuple else f"[{items}]"
    return value.variable if isinstance(value, Number) else trace.script.constant(value)


def compute(trace: Trace, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """A pure function of numbers, immutable values and lists of those.

    A number comes back as a Number, and a truth as a condition of the trace. Any other result
    pins the operands.
    """
    trace.check_open()
    numbers = [x for x in numbers_in(list(operands)) if x.variable not in trace.pinned]
    result = None
    try:
        result = function(*map(example_of, operands))
    finally:  # also for an error, which the function may catch
        if type(result) not in NUMBER_TYPES:
            for number in numbers:
                number.pin()
    if not numbers or type(result) not in NUMBER_TYPES:
        return result

    script, spelled = trace.script, [spell(trace, x) for x in operands]
    if function in OPERATORS:
        variable = script.read(OPERATORS[function].format(*spelled))
    else:
        variable = script.read(f"{script.constant(function)}({', '.join(spelled)})")
    if isinstance(result, bool | np.bool_):
        script.check(variable if result else f"not {variable}")
        return result
    if variable not in trace.numbers:
        if function not in STEADY_TYPES:
            script.check_type(variable, result)
        number = trace.numbers[variable] = Number(trace, variable, result)
        depth = 1 + max(0 if x.node else x.depth for x in numbers)
        if depth <= MAX_DEPTH and all(type(example_of(x)) in NUMBER_TYPES for x in operands):
            number.made_by, number.depth = (function, operands), depth
    return trace.numbers[variable]


def _binary(function: Callable[..., Any], reflected: bool) -> Callable[..., Any]:
    def method(self: Number, other: Any) -> Any:
        if isinstance(other, StandIn) and not isinstance(other, Number):
            return NotImplemented
        if isinstance(other, Number) or type(other) in NUMBER_TYPES:
            return compute(self.trace, function, [other, self] if reflected else [self, other])
        if function in (operator.eq, operator.ne) and (other is None or type(other) is str):
            return NotImplemented
        return function(other, self.pin()) if reflected else function(self.pin(), other)

    return method


def _computed(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self: compute(self.trace, function, [self])


def _pinned(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args: function(self.pin(), *args)


def _add_methods() -> None:
    for name in ARITHMETIC:
        setattr(Number, f"__{name}__", _binary(getattr(operator, f"__{name}__"), False))
        setattr(Number, f"__r{name}__", _binary(getattr(operator, f"__{name}__"), True))
    for name in COMPARISONS:
        setattr(Number, f"__{name}__", _binary(getattr(operator, name), False))
    for name in UNARY:
        setattr(Number, f"__{name}__", _computed(getattr(operator, name)))
    for rounding in (math.floor, math.ceil, math.trunc):
        setattr(Number, f"__{rounding.__name__}__", _computed(rounding))
    for function in (int, float, complex, operator.index, hash, str, format):
        setattr(Number, f"__{function.__name__}__", _pinned(function))


_add_methods()

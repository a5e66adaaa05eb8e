"""Random formulas of integers, with their values in Python's own integers."""

import operator
import random
from dataclasses import dataclass

import numpy as np

INTEGER_TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
INT64 = np.iinfo(np.int64)
LITERALS = [0, 1, 2, 3, 7, 10, 255, 1000, 65535, 2**31, 10**12 + 39, 2**62, -1, -2, -7, -300]


class NoValueError(Exception):
    """The formula must be refused."""


def awkward_integers(dtype, count, seed=0):
    """Values of every magnitude, after the type's ends and their neighbours."""
    limits, numbers = np.iinfo(dtype), np.random.default_rng(seed)
    values = numbers.integers(limits.min, limits.max, count, dtype, endpoint=True)
    values >>= numbers.integers(0, limits.bits, count).astype(dtype)
    ends = [limits.min, limits.max, limits.min + 1, limits.max - 1, 0, 1, 2, max(limits.min, -1)]
    values[: len(ends)] = ends[:count]
    return numbers.permutation(values)


def _fmod(x, y):
    return (abs(x) % abs(y)) * (-1 if x < 0 else 1) if y else 0


def _left_shift(x, count):
    if count < 0:
        raise NoValueError
    return x << min(count, 64)


def _power(x, exponent):
    """Large powers keep their low 64 bits, and stay large."""
    if exponent < 0:
        raise NoValueError
    if exponent > 64 and abs(x) > 1:
        return pow(x, exponent, 2**64) + 2**64
    return x ** (exponent if exponent <= 64 else 64 + exponent % 2)


# Each template's exact value, and whether its result is int64 where NumPy's is narrow.
OPERATIONS = {
    "({} + {})": (operator.add, True),
    "({} - {})": (operator.sub, True),
    "({} * {})": (operator.mul, True),
    "({} ** {})": (_power, True),
    "({} << {})": (_left_shift, True),
    "(-{})": (operator.neg, True),
    "square({})": (lambda x: x * x, True),
    "({} // {})": (lambda x, y: x // y if y else 0, False),
    "({} % {})": (lambda x, y: x % y if y else 0, False),
    "fmod({}, {})": (_fmod, False),
    "({} & {})": (operator.and_, False),
    "({} | {})": (operator.or_, False),
    "({} ^ {})": (operator.xor, False),
    "({} >> {})": (lambda x, count: x >> (count if 0 <= count < 64 else 64), False),
    "minimum({}, {})": (min, False),
    "maximum({}, {})": (max, False),
    "abs({})": (abs, False),
    "sign({})": (lambda x: (x > 0) - (x < 0), False),
}
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def exactly(function, *operands):
    arrays = [np.asarray(x).astype(object) for x in operands]
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def wrapped(values, dtype):
    limits = np.iinfo(dtype)
    return exactly(lambda x: (x - limits.min) % 2**limits.bits + limits.min, values)


def fits(values, dtype):
    return bool(np.all(values == wrapped(values, dtype)))


@dataclass(frozen=True)
class Term:
    text: str
    values: np.ndarray | None  # of Python's integers; None if the formula must be refused


class Case:
    """A `text` of signed and narrow integers, its `inputs`, and its `expected` values."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        shape = self.random.choice([(1,), (37,), (3, 70), (70, 3), (40, 33)])
        self.inputs = {"n": self.random.choice(LITERALS)}
        for name in "abc":
            dtype = self.random.choice(INTEGER_TYPES[:-1])
            values = awkward_integers(dtype, np.prod(shape), self.random.getrandbits(32))
            spare_bits = self.random.choice([0, 0, values.itemsize * 8 - 5, values.itemsize * 5])
            self.inputs[name] = (values >> spare_bits).reshape(shape)
        term = self.expression(3)
        self.text, self.expected = f"y = {term.text}", term.values

    def expression(self, depth):
        if depth == 0 or self.random.random() < 0.15:
            name = self.random.choice("abc")
            return Term(name, self.inputs[name].astype(object))
        makers = [self.operation] * 6 + [self.choice, self.conversion, self.reduction]
        return self.random.choice(makers)(depth - 1)

    def operand(self, depth):
        if self.random.random() < 0.6:
            return self.expression(depth)
        value = self.random.choice(LITERALS)
        return Term(f"({value})", np.array(value, object))

    @staticmethod
    def combine(template, function, operands):
        text = template.format(*(x.text for x in operands))
        if any(x.values is None for x in operands):
            return Term(text, None)
        try:
            values = function(*(x.values for x in operands))
        except NoValueError:
            return Term(text, None)
        return Term(text, values if fits(values, "int64") else None)

    def operation(self, depth):
        template, (function, widens) = self.random.choice(list(OPERATIONS.items()))
        operands = [self.expression(depth)]
        if template.count("{}") == 2:
            takes_constant = widens and self.random.random() < 0.2
            constant = Term("n", np.array(self.inputs["n"], object))
            operands.append(constant if takes_constant else self.operand(depth))
            if "**" in template or "<<" in template:
                operands[1] = self.combine("({} % 11)", lambda x: x % 11, operands[1:])
            else:
                self.random.shuffle(operands)
        return self.combine(template, lambda *x: exactly(function, *x), operands)

    def choice(self, depth):
        symbol, compare = self.random.choice(list(COMPARISONS.items()))
        operands = [self.expression(depth), *(self.operand(depth) for _ in range(3))]
        return self.combine(
            f"where({{}} {symbol} {{}}, {{}}, {{}})",
            lambda *x: exactly(lambda p, q, r, s: r if compare(p, q) else s, *x),
            operands,
        )

    def conversion(self, depth):
        dtype = self.random.choice(INTEGER_TYPES[:-1])
        return self.combine(f"{dtype}({{}})", lambda x: wrapped(x, dtype), [self.expression(depth)])

    def reduction(self, depth):
        name = self.random.choice(["sum", "sum", "min", "max", "argmax", "argmin"])
        axis = self.random.choice([None, 0, -1])
        return self.combine(
            f"{name}({{}}, axis={axis}, keepdims=True)",
            lambda x: getattr(np, name)(x, axis=axis, keepdims=True).astype(object),
            [self.expression(depth)],
        )

"""Random formulas and inputs, each decided by a seed, with their right values."""

import dataclasses
import math
import random
import warnings
from dataclasses import dataclass

import numpy as np

from liboffload import DTYPES

from . import bounded
from .backends import needs_float64
from .bounded import UNKNOWN, Bounded, UnsuitableError


def calls(names, arity=1):
    return [f"{name}({', '.join(['{}'] * arity)})" for name in names.split()]


def infix(symbols):
    return [f"({{}} {symbol} {{}})" for symbol in symbols.split()]


# (weight, how they round, how many leading operands are truths, templates)
OPERATIONS = [
    (10, bounded.ARITHMETIC, 0, [*infix("+ - * + - *"), *calls("add subtract np.multiply", 2)]),
    (3, bounded.DIVISION, 0, [*infix("/ /"), *calls("divide", 2), *calls("sqrt")]),
    (1, bounded.MODULO, 0, [*infix("// %"), *calls("fmod mod floor_divide", 2)]),
    (3, bounded.EXACT, 0, [*infix("< <= > >="), *calls("less_equal copysign", 2)]),
    (1, bounded.EQUALITY, 0, infix("== !=")),
    (2, bounded.EXACT, 0, [*infix("& | ^"), "(~{})"]),
    (3, bounded.EXACT, 0, calls("real imag conj floor ceil trunc rint round fabs positive")),
    (2, bounded.EXACT, 0, ["(-{})", "{}.real", "{}.imag", *calls("isnan isinf isfinite signbit")]),
    (2, bounded.ARITHMETIC, 0, [*calls("abs abs square"), "({} ** 2)"]),
    (2, bounded.CHOICE, 0, [*calls("minimum maximum fmin fmax", 2), "clip({}, None, {})"]),
    (1, bounded.CHOICE, 0, [*calls("clip", 3), "{}.clip({}, {})", "{}.clip(min={})"]),
    (3, bounded.EXACT, 1, calls("where", 3)),
    (1, bounded.EXACT, 2, [*calls("logical_and logical_or logical_xor", 2), "logical_not({})"]),
    (2, bounded.FUNCTION, 0, [f"({{}} ** {n})" for n in (0, 1, 3, 4, 7, -1, -2, 0.5, 2.0, 1.5)]),
    (1, bounded.FUNCTION, 0, [*infix("**"), *calls("hypot arctan2", 2), "(abs({}) ** 2)"]),
    (
        2,
        bounded.FUNCTION,
        0,
        calls("exp exp2 expm1 log log2 log10 cbrt sign angle degrees radians"),
    ),
    (2, bounded.FUNCTION, 0, calls("sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh")),
    (1, bounded.FUNCTION, 0, [*calls("arccosh arctanh log1p reciprocal"), "angle({}, deg=True)"]),
]
METHODS = ["sum", "mean", "min", "max", "var", "std", "argmin", "argmax", "prod", "any", "all"]
REDUCTIONS = [*METHODS, *METHODS[:4], "count_nonzero", "linalg.norm"]
REDUCTIONS += [f"nan{name}" for name in METHODS[:6]]
LITERALS = ["0", "1", "2", "3", "(-2)", "0.25", "1.5", "(-0.75)", "0.1", "pi", "e", "2j", "True"]
CONSTANTS = [3, -1, 0.3, -2.5, 1 - 2j, True]
SHORT = [1, 2, 2, 3, 3, 4, 5, 7, 8, 15, 16, 17, 33]
LONG = [63, 65, 127, 129, 255, 256, 257, 511, 512, 513, 1023, 1024, 1025, 2049, 4099, 16385, 33001]
MOST_ELEMENTS = 70_000


def precision_of(dtype):
    wide_integer = dtype.kind in "iu" and dtype.itemsize > 2
    return "double" if wide_integer or needs_float64(dtype) else "single"


@dataclass(frozen=True)
class Term:
    text: str
    value: Bounded

    @property
    def shape(self):
        return self.value.data.shape


class Case:
    """`text`, its `inputs`, and the `expected` values of some of its names. Unless
    `may_need_float64`, a device without float64 must run it."""

    def __init__(self, seed, function_ulps, allows_float64):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        precision = self.pick(["single", "double", "mixed"]) if allows_float64 else "single"
        self.dtypes = [
            dtype
            for dtype in [*DTYPES, *map(np.dtype, ["float32", "float64"] * 3)]
            if precision in ("mixed", precision_of(dtype)) or dtype.kind == "b"
        ]
        self.dtypes = [dtype for dtype in self.dtypes if dtype != np.uint64]  # it wraps around
        self.oracle = bounded.Oracle(precision != "double", function_ulps)
        self.may_need_float64 = precision != "single"
        self.shape = self.choose_shape()
        self.inputs, self.terms = {}, []
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.add_inputs()
            self.write_statements()

    def pick(self, choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def choose_shape(self):
        shape = [self.pick(SHORT) for _ in range(self.pick([0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4, 5]))]
        for _ in range(self.pick([0, 1, 1, 2]) if shape else 0):
            shape[self.random.randrange(len(shape))] = self.pick(LONG)
        while math.prod(shape) > MOST_ELEMENTS:
            axis = self.random.randrange(len(shape))
            shape[axis] = (shape[axis] + 1) // 2
        if shape and self.chance(0.05):
            shape[self.random.randrange(len(shape))] = 0
        return tuple(shape)

    def elements(self, shape, dtype):
        if dtype.kind == "b":
            return np.asarray(self.numbers.random(shape) < self.pick([0.02, 0.5, 0.98]))
        if dtype.kind in "iu":
            highest = min(self.pick([3, 9, 100, 70_000]), np.iinfo(dtype).max)
            return self.numbers.integers(-highest * (dtype.kind == "i"), highest, shape, dtype)
        parts = self.numbers.standard_normal((2, *shape))
        parts = self.pick([parts, parts, np.rint(4 * parts) / 2 + 0, 1 + parts / 64, 100 + parts])
        values = np.array(parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0], dtype)
        if self.chance(0.15):
            share = self.pick([0.3, 2 / max(values.size, 4)])
            values[self.numbers.random(shape) < share] = self.pick(
                [np.nan, np.nan, np.inf, -np.inf]
            )
        return values

    def laid_out(self, values):
        """The same elements, with their axes in any order, apart, or backwards."""
        if values.ndim == 0 or self.chance(0.5):
            return values
        order = self.random.sample(range(values.ndim), values.ndim)
        steps = [self.pick([1, 1, 1, -1, 2, -2]) for _ in order]
        room = [values.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
        view = np.full(room, 77, values.dtype)[tuple(slice(None, None, step) for step in steps)]
        view = view.transpose(np.argsort(order))
        view[...] = values
        return view

    def add_inputs(self):
        for name in "abcd"[: self.random.randint(1, 4)]:
            shape = self.shape
            if name != "a" and self.chance(0.5):
                shape = tuple(1 if self.chance(0.4) else length for length in shape)
                shape = shape[self.random.randint(0, len(shape)) * self.chance(0.5) :]
            self.inputs[name] = self.laid_out(self.elements(shape, self.pick(self.dtypes)))
        self.inputs["k"] = self.pick(CONSTANTS)
        self.terms = [Term(name, bounded.from_input(x)) for name, x in self.inputs.items()]

    def write_statements(self):
        lines, values = [], {}
        for _ in range(self.random.randint(1, 5)):
            name, term = self.pick("pqrstuv"), self.expression(self.random.randint(1, 3))
            lines.append(f"{name} = {term.text}")
            values[name] = term.value
            self.terms = [known for known in self.terms if known.text != name]
            self.terms += [Term(name, term.value)] * 2
        self.text = self.pick(["\n", "; "]).join(lines)
        self.last_name = name
        self.expected = {n: x for n, x in values.items() if n == name or self.chance(0.6)}

    def expression(self, depth):
        """Tries again where NumPy refuses, or most of the result could not be judged."""
        makers = [self.elementwise] * 10 + [self.reduction] * 5 + [self.recentred] * 3
        makers += [self.conversion, self.new_axes, self.histogram, self.measure]
        for _ in range(6 if depth else 0):
            try:
                term = self.pick(makers)(depth - 1)
            except UnsuitableError:
                continue
            value = term.value
            if np.sum(value.bound == UNKNOWN) <= 0.4 * value.bound.size:
                self.may_need_float64 |= (
                    value.kind in "fc" and not value.single and term.shape != ()
                )
                return term
        return self.pick([term for term in self.terms if term.text != "k"])

    def operand(self, depth):
        if self.chance(0.25):
            text = self.pick([*LITERALS, "k", "k"])
            return Term(text, bounded.from_input(eval(text, vars(np), dict(self.inputs))))
        return self.expression(depth if self.chance(0.6) else 0)

    def combine(self, template, rounding, operands, conditions=0):
        try:
            size = math.prod(np.broadcast_shapes(*(x.shape for x in operands)))
        except ValueError as refusal:
            raise UnsuitableError from refusal
        kinds = {x.value.kind for x in operands}
        # NumPy's own log1p of complex values loses digits, and its reciprocal of 0 is undefined.
        if size > 2 * MOST_ELEMENTS or ("c" in kinds and template[:4] in ("fmin", "fmax", "log1")):
            raise UnsuitableError
        # Powers of integers are documented to differ where they may not be integers.
        inverts = template.startswith("reciprocal") or "** -" in template
        if kinds <= set("bi") and (inverts or ("**" in template and size <= 1)):
            raise UnsuitableError
        value = self.oracle.apply(template, rounding, [x.value for x in operands], conditions)
        if not self.oracle.precision([x.value for x in operands], True)[0] and value.data.ndim:
            self.may_need_float64 |= (
                bool(kinds - set("bi")) or rounding >= bounded.MODULO or "signbit" in template
            )
        texts = [f"({x.text})" if x.text[0].isdigit() else x.text for x in operands]
        return Term(template.format(*texts), value)

    def elementwise(self, depth):
        weights = [weight for weight, *_ in OPERATIONS]
        _, rounding, conditions, templates = self.random.choices(OPERATIONS, weights)[0]
        template = self.pick(templates)
        operands = [self.expression(depth)]
        operands += [self.operand(depth) for _ in range(template.count("{}") - 1)]
        self.random.shuffle(operands)
        return self.combine(template, rounding, operands, conditions)

    def reduce(self, x, keepdims):
        name, rank = self.pick(REDUCTIONS), len(x.shape)
        axis, ddof, arguments = None, 0, []
        if rank and self.chance(0.75):
            axis = self.pick([-1, self.random.randrange(-rank, rank)])
            if not name.startswith("arg") and self.chance(0.3):
                axis = tuple(self.random.sample(range(rank), self.random.randint(1, rank)))
            arguments.append(f"axis={axis}")
        if name[-3:] in ("var", "std") and self.chance(0.4):
            ddof = self.pick([1, 1, 2, 0.5])
            arguments.append(f"ddof={ddof}")
        arguments += ["keepdims=True"] * keepdims
        template = f"{name}({', '.join(['{}', *arguments])})"
        if name in METHODS and self.chance(0.3):
            template = f"({{}}).{name}({', '.join(arguments)})"
        value = self.oracle.reduce(name, template, x.value, axis, keepdims, ddof)
        takes_floats = x.value.kind in "fc" or name[-3:] in ("var", "std", "orm")
        self.may_need_float64 |= takes_floats and not x.value.single
        return Term(template.format(x.text), value)

    def reduction(self, depth):
        return self.reduce(self.expression(depth), self.chance(0.4))

    def recentred(self, depth):
        """An array with a reduction of itself, as in a softmax."""
        x = self.expression(depth)
        symbol, rounding = self.pick([("-", bounded.ARITHMETIC), ("/", bounded.DIVISION)])
        reduced = self.reduce(x, keepdims=True)
        self.may_need_float64 |= reduced.value.weak and x.value.weak
        return self.combine(infix(symbol)[0], rounding, [x, reduced])

    def conversion(self, depth):
        x = self.expression(depth)
        floats = [dtype.name for dtype in self.dtypes if dtype.char in "fdFD"]
        name = self.pick([*floats, "int64", "bool"])
        text = self.pick([f"{name}({x.text})", f"({x.text}).astype({name})"])
        return Term(text, self.oracle.convert(x.value, name))

    def new_axes(self, depth):
        x = self.expression(depth)
        if len(x.shape) > 5:
            raise UnsuitableError
        indices = [":"] * self.random.randint(0, len(x.shape)) + ["..."] * self.chance(0.4)
        indices.insert(self.random.randint(0, len(indices)), self.pick(["None", "np.newaxis"]))
        template = f"({{}})[{', '.join(indices)}]"
        data, bound = (bounded.evaluate(template, part) for part in (x.value.data, x.value.bound))
        return Term(template.format(x.text), dataclasses.replace(x.value, data=data, bound=bound))

    def histogram(self, depth):
        x, weights = self.expression(depth), self.expression(0)
        bins = self.pick([1, 4, 7, 16, 64, 300])
        ends = self.pick([None, (-2, 2), (0, 8), (-1.1, 2.3)])
        text = f"histogram({x.text}, bins={bins}, range={ends}"
        weighted = weights.shape == x.shape and self.chance(0.5)
        value = self.oracle.histogram(x.value, bins, ends, weights.value if weighted else None)
        self.may_need_float64 |= not x.value.single
        return Term(f"{text}, weights={weights.text})[0]" if weighted else f"{text})[0]", value)

    def measure(self, depth):
        x = self.expression(depth)
        template = self.pick(["({}).size", "({}).ndim", "({}).shape[-1]", "len({})"])
        number = int(bounded.evaluate(template, x.value.data))
        return Term(template.format(x.text), bounded.from_input(number))

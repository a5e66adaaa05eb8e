"""Float64 NumPy under the formulas' type rules, with a bound on each element's error.

An operation's bound is how far its result moves when the operands move by theirs, plus its own
rounding. An element that rounding could change outright, such as a comparison of near equals, has
an infinite bound and is not judged.
"""

import itertools
import re
from dataclasses import dataclass

import numpy as np

from .reference import NUMPY_NAMES, identical

UNKNOWN = np.inf
# As a bound, this marks a zero of either sign.
TINY = 1e-100
WIDE = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64, "c": np.complex128}
SINGLE = {"f": np.float32, "c": np.complex64}

# How an operation rounds. All but functions have a bounded slope, or are steps.
EXACT, CHOICE, EQUALITY, ARITHMETIC, DIVISION, MODULO, FUNCTION = range(7)


class UnsuitableError(Exception):
    """NumPy refuses this, or formulas are documented to differ on it."""


@dataclass(frozen=True)
class Bounded:
    data: np.ndarray  # bool, int64, float64 or complex128
    bound: np.ndarray
    single: bool
    weak: bool  # made only of constants, masks and counts
    numpy_type: np.dtype | None = None  # of an integer that is not weak

    @property
    def kind(self):
        return self.data.dtype.kind

    @property
    def dtype(self):
        return np.dtype(SINGLE[self.kind]) if self.single else self.data.dtype

    @property
    def suits_single(self):
        return self.weak or self.single or (self.kind == "i" and self.numpy_type.itemsize <= 2)

    def has_dtype(self, dtype):
        """test_integers.py tells the integer types apart."""
        return dtype.kind in "iu" if self.kind == "i" else dtype == self.dtype

    def agrees(self, actual, _expected=None):
        with np.errstate(all="ignore"):
            near = np.abs(actual - self.data.astype(complex)) <= self.bound
        return identical(actual, self.data) | near | (self.bound == UNKNOWN)


def from_input(value):
    array = np.asarray(value)
    constant = not isinstance(value, np.ndarray)
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind == "b" or constant:
        return Bounded(array, np.zeros(array.shape), single=False, weak=True)
    data, bound = array.astype(WIDE[kind]), np.zeros(array.shape)
    if kind in "iu":
        return Bounded(data, bound, single=False, weak=False, numpy_type=array.dtype)
    return Bounded(data, bound, size <= {"c": 8, "f": 4}[kind], weak=False)


def common_integer_type(operands):
    types = [x.numpy_type for x in operands if x.numpy_type is not None]
    return np.result_type(*types) if types else None


def evaluate(template, *operands):
    """Masks are widened where NumPy would compute in int8 or float16."""
    names = {f"_{i}": np.asarray(x) for i, x in enumerate(operands)}
    try:
        result = np.asarray(eval(template.format(*names), NUMPY_NAMES, names))
    except (TypeError, ValueError, IndexError) as refusal:
        raise UnsuitableError from refusal
    if result.dtype in (np.int8, np.float16):
        wide = WIDE[result.dtype.kind]
        return evaluate(
            template, *(x.astype(wide) if x.dtype == bool else x for x in names.values())
        )
    return result.astype(WIDE[result.dtype.kind])


def distance(a, b):
    apart = np.abs(a - b.astype(complex if b.dtype.kind == "c" else float))
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(apart, nan=UNKNOWN))


def magnitude(data):
    return np.where(np.isfinite(data), np.abs(data * 1.0), 0)


def to_single(data):
    return data.astype(np.complex64 if data.dtype.kind == "c" else np.float32)


def corners(data, bound):
    if data.dtype.kind not in "fc" or not bound.any():
        return [data]
    step = np.maximum(np.where(bound == UNKNOWN, 0, bound), np.spacing(magnitude(data)))
    ways = (1, -1) if data.dtype.kind == "f" else (1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j)
    return [np.where(bound > 0, data + way * step, data) for way in ways]


def truth(x):
    doubtful = (x.bound > 0) & ~(magnitude(x.data) > x.bound)
    return Bounded(np.asarray(x.data != 0), np.where(doubtful, UNKNOWN, 0), False, True)


class Oracle:
    """`narrows` tells whether the formula may have single precision, in which weak values are then
    computed wherever they meet it."""

    def __init__(self, narrows, function_ulps):
        self.narrows, self.function_ulps = narrows, function_ulps

    def precision(self, operands, integers_give_single=False):
        """Whether the operands promote to single precision, to a weak type, and the epsilon."""
        weak = all(x.weak for x in operands)
        single = not weak and all(x.suits_single for x in operands)
        if not any(x.single for x in operands):
            single &= integers_give_single and all(x.kind in "bi" for x in operands)
        return single, weak, 2.0**-23 if single or (weak and self.narrows) else 2.0**-52

    def finish(self, data, bound, single, weak, numpy_type=None):
        """Leaves unjudged what could overflow or underflow on the way."""
        data = np.asarray(data)
        bound = np.broadcast_to(np.where(np.isnan(bound), UNKNOWN, bound), data.shape)
        size = magnitude(data)
        if data.dtype.kind in "bi":
            if (size > 2**30).any():  # the next product could overflow, which is an error
                raise UnsuitableError
            numpy_type = numpy_type if data.dtype.kind == "i" else None
            bound = np.where(bound > 0, UNKNOWN, 0)
            return Bounded(data, bound, False, numpy_type is None, numpy_type)
        doubtful = (size > 1e15) | ((size < 1e-15) & (size > 0)) | (bound > 1e15)
        doubtful |= ~np.isfinite(data) & ((bound > 0) | (data.dtype.kind == "c"))
        return Bounded(data, np.where(doubtful, UNKNOWN, bound), single, weak)

    def apply(self, template, rounding, operands, conditions=0):
        """An elementwise operation, whose first operands may be taken as truths."""
        operands = [truth(x) for x in operands[:conditions]] + operands[conditions:]
        leaves_integers = re.search(r" / |^divide|\d\.\d", template)
        single, weak, epsilon = self.precision(operands, not leaves_integers)
        numpy_type = common_integer_type(operands)
        if "~" in template and numpy_type is not None:  # the data has lost its type's width
            raise UnsuitableError
        data = evaluate(template, *(x.data for x in operands))
        kinds = {x.kind for x in operands} | {data.dtype.kind}
        values, bounds = [x.data for x in operands], [x.bound for x in operands]
        if kinds <= set("bi"):
            if (
                rounding == FUNCTION
                and magnitude(evaluate(template, *(1.0 * x for x in values))).max(initial=0) > 2**40
            ):
                raise UnsuitableError
            return self.finish(data, sum(bounds), single, weak, numpy_type)
        if epsilon > 2.0**-52:
            bounds = [b + distance(x, to_single(x)) for x, b in zip(values, bounds, strict=True)]
        moved = np.zeros(data.shape)
        for corner in itertools.product(*map(corners, values, bounds)):
            moved = np.maximum(moved, distance(data, evaluate(template, *corner)))
        size, inherited = magnitude(data), sum(bounds)
        doubtful = inherited == UNKNOWN
        for x, bound in zip(operands, bounds, strict=True):
            doubtful = doubtful | ((bound > 0) & (x.kind == "i"))
            if rounding >= DIVISION:
                doubtful = doubtful | (bound > 0.05 * np.minimum(magnitude(x.data), 1))
        if rounding >= DIVISION:
            doubtful = doubtful | (moved > 0.05 * (size + 1e-3))
        if rounding == MODULO:
            slack = bounds[0] + bounds[1] * np.abs(values[0] / values[1])
            doubtful = doubtful | (slack > 0.05 * np.abs(values[1]))
        if template.startswith(("signbit", "copysign")):  # a NaN's sign is arbitrary
            doubtful = doubtful | np.isnan(values[-1])
        if rounding == EQUALITY:
            doubtful = doubtful | ((inherited > 0) & (distance(*values) <= 2 * inherited))

        own = 0
        if rounding >= MODULO or (rounding >= ARITHMETIC and "c" in kinds):
            own = self.function_ulps * epsilon * size + TINY * ("c" in kinds)
            if "c" in kinds:  # the error of a power grows with the exponent
                own = own * (1 + sum(map(magnitude, values)) * (rounding == FUNCTION))
                doubtful = doubtful | ~np.isfinite(sum(values))
            doubtful = doubtful | ((size == 0) & (magnitude(sum(values)) > 30))
            doubtful = doubtful | (np.isinf(data) & (magnitude(sum(values)) > 30) & (inherited > 0))
        elif rounding >= ARITHMETIC:
            representable = distance(data, to_single(data)) == 0
            own = np.where((inherited == 0) & representable, 0, epsilon * size)
        elif rounding == CHOICE:
            own = TINY * ((data == 0) & (sum((x == 0) * 1 for x in values) > 1))
        moved = np.where(
            (moved == 0) & (inherited > 0) & (data == 0) & (rounding >= ARITHMETIC), TINY, moved
        )
        bound = (1.0 if rounding < ARITHMETIC else 1.5) * moved + own
        return self.finish(data, np.where(doubtful, UNKNOWN, bound), single, weak)

    def convert(self, x, dtype):
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return truth(x)
        if dtype.kind == "i":
            whole = self.apply("trunc(real({}))", EXACT, [x])
            bound = np.where(
                np.isfinite(whole.data) & (magnitude(whole.data) < 2**40), whole.bound, UNKNOWN
            )
            return self.finish(
                whole.data.astype(dtype), bound, False, True, None if x.weak else dtype
            )
        data = (x.data if dtype.kind == "c" else x.data.real).astype(WIDE[dtype.kind])
        single = dtype in SINGLE.values()
        rounding = distance(data, to_single(data)) + 2.0**-23 * x.bound if single else 0
        return self.finish(
            data,
            x.bound + rounding + 2.0**-23 * magnitude(data) * (x.bound > 0) * single,
            single,
            False,
        )

    def reduce(self, name, template, x, axis, keepdims, ddof):
        def over(function, values):
            return np.asarray(function(values, axis=axis, keepdims=keepdims))

        def largest(values):
            return np.max(values, axis=axis, keepdims=keepdims, initial=0)

        if name in ("any", "all", "count_nonzero"):
            x = truth(x)
        single, weak, epsilon = self.precision([x])
        data = evaluate(template, x.data)
        family, size = name.removeprefix("nan"), magnitude(x.data)
        numpy_type = None if family.startswith("arg") else x.numpy_type
        if numpy_type is not None and family in ("sum", "prod"):
            numpy_type = np.dtype(np.int64)
        if x.kind == "i" and family == "prod" and (over(np.prod, size) > 2**30).any():
            raise UnsuitableError
        bounds = x.bound
        if epsilon > 2.0**-52 and x.kind in "fc":
            bounds = bounds + distance(x.data, to_single(x.data))
        count = over(np.sum, ~np.isnan(x.data))
        inherited, worst = over(np.sum, bounds), largest(bounds)
        tolerance = np.minimum((count + 2) * epsilon, 1e-5 if epsilon > 2.0**-52 else 1e-12)
        if family.startswith("arg"):
            bound = self.index_bound(name, x.data, bounds, axis, keepdims)
        elif data.dtype.kind in "bi":
            bound = inherited
        elif family in ("sum", "mean"):
            bound = inherited + tolerance * over(np.sum, size)
            bound = bound / np.maximum(count, 1) if family == "mean" else bound
        elif family in ("min", "max"):
            bound = np.where((worst > 0) & (x.kind == "c"), UNKNOWN, worst)
        elif family == "prod":
            relative = over(np.sum, np.where(bounds > 0, bounds / size, 0)) + 4 * count * epsilon
            spread = over(np.sum, np.abs(np.log(np.where(size > 0, size, 1))))
            bound = np.where(
                (spread > 60) | (relative > 0.1), UNKNOWN, 2 * relative * magnitude(data)
            )
        elif family == "linalg.norm":
            bound = np.sqrt(over(np.sum, bounds**2)) + tolerance * magnitude(data)
        else:
            deviation = np.sqrt(magnitude(data)) if family == "var" else magnitude(data)
            stretch = np.sqrt(count / np.maximum(count - ddof, 0.1))
            bound = (worst + 4 * epsilon * largest(size)) * stretch
            bound = bound + np.maximum(tolerance, 16 * epsilon) * deviation
            bound = bound * (2 * deviation + bound) if family == "var" else bound
            bound = np.where((count <= ddof) & (count > 0) & (name == family), UNKNOWN, bound)
        if data.dtype.kind in "fc":
            bound = np.where(np.isfinite(data) | (bound == UNKNOWN), bound + TINY * (data == 0), 0)
        if x.kind == "c" and data.dtype.kind in "fc":
            bound = np.where(over(np.any, np.isinf(x.data)), UNKNOWN, bound)
        return self.finish(
            data, np.where(worst == UNKNOWN, UNKNOWN, bound), single, weak, numpy_type
        )

    @staticmethod
    def index_bound(name, data, bounds, axis, keepdims):
        """An index is certain if it stays when its element loses and all the others gain."""
        pick = getattr(np, name)
        if not bounds.any():
            return np.zeros(np.shape(pick(data, axis=axis, keepdims=keepdims)))
        gain = 2 * bounds * (1 if name == "argmax" else -1)
        extreme = getattr(np, name[3:])(data, axis=axis, keepdims=True)
        tied = np.sum(data.real == extreme.real, axis=axis, keepdims=keepdims) > 1
        moved = np.where(data == extreme, data - gain, data + gain)
        first, second = (pick(x, axis=axis, keepdims=keepdims) for x in (data, moved))
        return np.where(tied | (first != second), UNKNOWN, 0)

    def histogram(self, x, bins, ends, weights):
        """A bin may gain or lose the elements that lie within rounding of its edges."""
        if x.kind == "c" or (x.bound == UNKNOWN).any() or (ends is None and x.bound.any()):
            raise UnsuitableError
        values = x.data.ravel() * 1.0
        if ends is None and not (np.isfinite(values).all() and len(np.unique(values)) != 1):
            raise UnsuitableError
        mass = np.ones(values.size, int) if weights is None else weights.data.ravel()
        if mass.dtype == bool or not np.isfinite(mass).all():
            raise UnsuitableError
        try:
            data, edges = np.histogram(values, bins, ends, weights=mass)
        except ValueError as refusal:
            raise UnsuitableError from refusal
        if (np.diff(to_single(edges)) <= 0).any():
            raise UnsuitableError
        blur = x.bound.ravel() + distance(values, to_single(values)) * (x.weak and self.narrows)
        if (to_single(edges) != edges).any():
            blur = blur + 4 * self.precision([x])[2] * np.abs(edges).max()
        single, weak, epsilon = self.precision([weights]) if weights else (False, True, 0)
        slack = 0 if weights is None else weights.bound.ravel()
        if mass.dtype.kind != "i":
            slack = slack + 100 * epsilon * np.abs(mass)
        bound = np.zeros(bins)
        for i in range(bins):
            near = (values + blur >= edges[i]) & (values - blur <= edges[i + 1])
            sure = (blur == 0) | ((values - blur > edges[i]) & (values + blur < edges[i + 1]))
            bound[i] = np.sum(np.where(sure, 0, np.abs(mass)) + slack, where=near)
        bound = bound + TINY * (data == 0) * (data.dtype.kind != "i")
        return self.finish(data, bound, single, weak, None if weak else np.dtype(np.int64))

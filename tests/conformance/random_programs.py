"""Seeded programs that mix views, assignment, masks, look-ups, scans, order and transforms.

NumPy runs each line as it is drawn. Values stay small multiples of a quarter, on which every device
is exact. What a line rounds goes only into lines that keep its error small, or is made whole again.
"""

import copy
import functools
import math
import random
import re
import warnings

import numpy as np

from .backends import needs_float64
from .reference import NUMPY_NAMES, disagreement, identical, within


def lines_of(text):
    return [line.strip() for line in text.replace(";", "\n").splitlines() if line.strip()]


# The names in braces are the methods of Blanks. A reshaped array is copied, because a formula
# refuses to guess whether NumPy would share it.
VIEWS = lines_of("""
    {x}[{slices}]; {x}[{slices}]; {x}[{slices}]; {x}.T; transpose({x}, {order}); flip({x}, {axes})
    swapaxes({x}, {axis}, -1); {x}.copy().reshape({reshaped}); {x}.T.flatten(); squeeze({x})
    {x}.reshape({reshaped}, order='F').copy(); diagonal({x}, {small}); rot90({x}); {x}.copy()
    broadcast_to({x}, (2,) + {x}.shape); sliding_window_view({x}, {count}, {axis}); {x}.real
    {x}.imag; repeat({x}, {count}, {axis}); tile({x}, {count}); array_split({x}, 3, {axis})[1]
    tril(atleast_2d({x}))
""")
PIECES = lines_of("""
    roll({x}, {small}, {axis}); roll({x}, {small}); fft.fftshift({x}, {axes}); fft.ifftshift({x})
    roll({x}, 1, {axis}) + roll({y}, -1, {other_axis}) - {x}; diff({x}, axis={axis})
    pad({x}, {widths}, '{mode}'); concatenate([{x}, {y}], {axis}); stack([{y}, {x}], {axis})
    diff({x}, axis={axis}, prepend={x}[{along}:1]); {x}[{along}1:] - {y}[{along}:-1]
""")
LOOKUPS = lines_of("""
    {x}[{along}{indices}]; {x}[{along}{indices}]; take({x}, {indices}, {axis}); {x}[{index_pair}]
    take({x}, {whole}, mode='wrap'); take({x}, {indices} * 2, {axis}, mode='clip')
    {x}[{along}[0, -1, 0]]; take_along_axis({x}, {indices_along}, {axis})
    {x}.ravel()[int32({whole}) % {x}.size]
""")
ARITHMETIC = lines_of("""
    {x} + {y}; {x} - {part}; {x} * {part}; {x} * {number}; k - {x}; where({mask}, {x}, {part})
    conj({x}); {x} * ({mask}); {x}[..., None] - {vector}; {x} + 1j * float32({y}.real)
""")
JUMPS = lines_of("""
    where({mask}, 1.5, -2); ({mask}) * 0.25; {x} * ones_like({x}, float32)
    {x} % 5; {x} // 2; abs({x}.real); maximum({x}, {part}); clip({x}, 1, 3); {mask}; nan_to_num({x})
    {x}.astype({dtype}); {whole}; {x} >> 1; {x} << 2; {x} & {y}; sign({x}.real); isnan({x})
    searchsorted([-2, 0, 1, 5], {x}.real); digitize({x}.real, [0, 2], right=True)
""")
SUMS = lines_of("""
    cumsum({x}, {axis}); cumsum({x}, {axis}); {x}.cumsum(); sum({x}, {axes}, keepdims={truth})
    cumulative_sum({x}, axis={axis}, include_initial=True); {x}.sum({axis}, where={mask})
    sum({x}[{mask}]); {x}[{along}{line_mask}].sum({axis}); add.accumulate({x}, {axis})
    sum({x}[..., None] * {vector}, -1)
""")
ORDER = lines_of("""
    median({x}, {axes}, keepdims={truth}); median({x}, {axis}); nanmedian({x}, {axis}); median({x})
    {x} - median({x}, {axis}, keepdims=True); median({x}[{mask}]); sort({short}, {axis})
    nanmedian({x}[{along}{line_mask}], {axis}); quantile({x}, {quarter}, {axes})
    maximum.accumulate({x}.real, {axis}); minimum.accumulate({x}.real, {axis})
    nancumsum({x}, {axis}); cumprod(sign({x}.real) + ({x} == 0), {axis})
    logical_or.accumulate({mask}, {axis}); max({x}.real, {axes}); nanmin({x}.real, {axis})
    ptp({x}.real, {axis}); argmax({x}.real, {axis}); nanargmin({x}.real, {axis})
    argmin({x}.real[{mask}]); max(cumsum({x}.real[{mask}]))
    count_nonzero({x}[{along}{line_mask}], {axis}); max({x}.real, {axis}, where={mask}, initial=0)
""")
COUNTS = lines_of("""
    bincount({bins}.ravel(), minlength={bin_count}); bincount({bins}[{mask}], minlength={bin_count})
    bincount({bins}[{mask}], {x}[{mask}], {bin_count}) * 1.0
    bincount({bins}.ravel(), {x}.ravel(), {bin_count}) * 1.0; histogram({x}[{mask}], 4, (-4, 4))[0]
    histogram({x}, [-3, 0, 1, 9])[0]; int64(len({x}[{mask}]))
    sum({vector}[({whole} % len({vector}))[{mask}]]); {x} @ {x}.mT[..., :5]
    dot({x}[{mask}], {y}[{mask}])
""")
ROUNDED = lines_of("""
    fft.{transform}({x}, {size}, {axis}, {norm}); fft.{transform}({x}, axis={axis})
    fft.{transform}n({x}, axes={axis_tuple}); fft.{transform}2({x}); fft.ifftn(fft.fftn({x}))
    fft.irfft(fft.rfft({x}, axis={axis}) * fft.rfft({y}, axis={axis}), {length}, {axis})
    fft.ifft(roll(fft.fft({x}, axis={axis}), 0, {axis}), axis={axis}); mean({x}, {axes})
    mean({x}[{mask}]); std({x}, {axis}); nanpercentile({x}, 30, {axis}); gradient({x}, axis={axis})
""")
ASSIGNMENTS = lines_of("""
    {place} {assign} {place_value}; {place} {assign} {place_value}; {x}[{mask}] {assign} {number}
    {x}[{mask}] {assign} {y}[{mask}]; {x}.T[({mask}).T] = 1; {x} {assign} {part}
    {x}[{along}{line_mask}] {assign} {y}[{along}{line_mask}]
    {x}[{along}{indices}] {assign} {number}; {x}[{along}{indices}] {assign} {y}[{along}{indices}]
    {x}[{index_pair}] = {y}[{index_pair}]; add.at({x}, {first_indices}, {y}[{first_indices}])
    subtract({y}, {x}, out={x}, where={mask})
    {x}[{along}1:] {assign} cumsum({y}, {axis})[{along}:-1]; {x}[{along}0] = median({x}, {axis})
    {x}[{along}1:-1] += {x}[{along}2:] - {x}[{along}:-2]; {x}[isnan({x})] = 0; fill_diagonal({x}, 2)
""")
SMOOTH = [VIEWS, PIECES, LOOKUPS, ARITHMETIC, SUMS, ROUNDED]
EXACT = [*SMOOTH, JUMPS, ORDER, ORDER, COUNTS, *[ASSIGNMENTS] * 3]
ADDING = [SUMS, ORDER, COUNTS, ASSIGNMENTS]

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"]
SINGLE = [*["float32"] * 8, "complex64", "bool", *INTEGERS]
DOUBLE = [*["float64"] * 5, "complex128", "uint64"]
LENGTHS = [1, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 16, 17, 33, 64, 65, 131, 257, 1025]
LARGE = [(40_003,), (190, 211), (35, 37, 67), (3, 2, 90, 75), (20_011, 3), (2, 70_001), (256, 256)]


class UnsuitableError(Exception):
    """The line would meet a documented difference from NumPy, or could not be judged."""


REFUSALS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, Warning)


def require(condition):
    if not condition:
        raise UnsuitableError


def magnitudes(x):
    return np.nan_to_num(np.abs(np.asarray(x, complex if np.iscomplexobj(x) else float)))


class Blanks(dict):
    """What fills the braces of one line about the array `x`. Each is drawn when first needed."""

    def __init__(self, program, x):
        super().__init__(x=x)
        self.program, self.random, self.pick = program, program.random, program.random.choice
        self.shape = np.shape(program.names[x])
        self.rank = len(self.shape)

    def __missing__(self, name):
        self[name] = getattr(self, name)()
        return self[name]

    def fill(self, *templates):
        return self.pick(templates).format_map(self)

    def small(self):
        return self.random.randint(-3, 3)

    def count(self):
        return self.random.randint(1, 3)

    def truth(self):
        return self.pick([True, False])

    def number(self):
        return self.pick(["2", "3", "(-1)", "0.5", "k", "True"])

    def quarter(self):
        return self.pick([0.0, 0.25, 0.75, 1.0])

    def dtype(self):
        return self.pick(self.program.dtypes)

    def mode(self):
        return self.pick(["constant", "edge", "wrap", "reflect", "symmetric"])

    def transform(self):
        return self.pick(["fft", "ifft", "rfft", "irfft"])

    def norm(self):
        return self.pick(["None", "'ortho'", "'forward'"])

    def assign(self):
        return self.pick(["=", "=", "=", "+=", "-=", "*="])

    def axis(self):
        return self.random.randrange(-self.rank, self.rank)

    other_axis = axis

    def axis_tuple(self):
        return tuple(self.random.sample(range(self.rank), self.random.randint(1, self.rank)))

    def axes(self):
        return self.pick([None, self["axis"], self["axis_tuple"]])

    def order(self):
        return self.random.sample(range(self.rank), self.rank)

    def along(self):
        return ":, " * (self["axis"] % self.rank)

    def length(self):
        return self.shape[self["axis"]]

    def size(self):
        return max(self["length"] + self.small(), 1)

    def short(self):
        return self.fill("{x}[{along}:64]")

    def widths(self):
        return [(self.pick([0, 0, 1, 2]), self.pick([0, 0, 1, 3])) for _ in self.shape]

    def reshaped(self):
        size = math.prod(self.shape)
        return self.pick([n for n in range(1, 300) if size % n == 0]), -1

    def slices(self):
        def one(length):
            if length and self.random.random() < 0.15:
                return str(self.random.randrange(-length, length))
            ends = [self.pick(["", "", 1, 2, length // 3]), self.pick(["", "", -1, length // 2])]
            step = self.pick([1, 1, 1, 1, -1, 2, -2, 3])
            return "{}:{}:{}".format(*ends[:: 1 if step > 0 else -1], step)

        indices = [one(length) for length in self.shape]
        if self.random.random() < 0.1:
            indices.insert(self.random.randint(0, self.rank), "None")
        return ", ".join(indices) or "..."

    def operand(self, shape):
        """An exact array of the shape, cut or repeated from any other."""
        names = [name for name in self.program.exact if self.program.names[name].size]
        alike = [name for name in names if np.shape(self.program.names[name]) == shape]
        if alike and self.random.random() < 0.8:
            name = self.pick(alike)
            return self.pick([name, name, f"flip({name})"])
        if not names:
            return f"ones({shape}, int8)"
        name, count = self.pick(names), math.prod(shape)
        size = self.program.names[name].size
        if size >= count:
            return f"{name}.flatten()[{size - count}:].reshape({shape})"
        return f"ravel({name})[arange({count}) % {size}].reshape({shape})"

    def y(self):
        return self.operand(self.shape)

    def part(self):
        shape = tuple(self.pick([n, n, 1]) for n in self.shape)
        return self.operand(shape[self.pick([0, 0, 1]) :])

    def vector(self):
        return self.operand((self.pick([2, 3, 4, 9]),))

    def condition(self, shape):
        return f"{self.operand(shape)}.real {self.pick(['>', '<', '!='])} {self.small()}"

    def mask(self):
        return self.condition(self.shape)

    def line_mask(self):
        return self.condition((self["length"],))

    def integers(self, shape):
        return f"{self.pick(['int32', 'int64'])}(nan_to_num({self.operand(shape)}.real))"

    def whole(self):
        return self.integers(self.shape)

    def places(self, shape, length):
        require(shape == self.shape or shape[-1] * math.prod(self.shape) <= 10**6 * length)
        spread = f"({self.integers(shape)} * 37 + arange({shape[-1]})) % {length}"
        return self.pick([spread, f"{spread} - {length}", f"{self.integers(shape)} % {length}"])

    def index_shape(self):
        return self.pick([(1,), (5,), (3, 4), (self["length"],), (self["length"],)])

    def indices(self):
        return self.places(self["index_shape"], self["length"])

    def first_indices(self):
        return self.places(self["index_shape"], self.shape[0])

    def index_pair(self):
        between = self.pick(["", "...", ":"] if self.rank > 2 else [""])
        second = self.shape[{"": 1, "...": -1, ":": 2}[between]]
        parts = [self["first_indices"], between, self.places(self["index_shape"][-1:], second)]
        return ", ".join(filter(None, parts))

    def indices_along(self):
        return self.places(self.shape, self["length"])

    def bin_count(self):
        return self.pick([1, 5, 300, 70_000 if self.program.most > 70_000 else 17])

    def bins(self):
        return self.fill("({whole} * 997 % {bin_count})")

    def place(self):
        return self.fill("{x}[{slices}]", "{x}[{slices}]", "{x}[{slices}].T[1:]", "{x}.real[1:]")

    def place_value(self):
        shape = np.shape(eval(self["place"], self.program.names))
        return self.pick([self.operand(shape), self.operand(shape[1:]), self["number"]])


class Program:
    """`text`, its `inputs`, and the `expected` values of some of its names. No array has many more
    than `most` elements. If `is_single`, NumPy needs no float64 for it."""

    def __init__(self, seed, most=3000, is_single=False, length=8):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.most, self.is_single = most, is_single or self.random.random() < 0.3
        self.dtypes = SINGLE if self.is_single else SINGLE + DOUBLE
        shape = self.choose_shape()
        self.inputs = {name: self.laid_out(self.elements(shape)) for name in "abc"}
        self.inputs["k"] = self.random.choice([2, -3, 0.5])
        self.lines, self.exact = [], list("abc")
        self.scales = {}  # of each rounded array: the largest magnitude that went into it
        # A few families of lines meet each other more often than all do.
        self.families = [VIEWS, *self.random.sample(EXACT, self.random.choice([3, len(EXACT)]))]
        self.restart()
        while len(self.lines) < length:
            self.try_line()
        last = [*self.exact[3:], *self.scales] or ["a"]
        chosen = [self.recent, *self.random.sample(last, min(self.random.randrange(4), len(last)))]
        self.sources = {f"y{i}": name for i, name in enumerate(dict.fromkeys(chosen))}
        self.text = "\n".join([*self.lines, *(f"{y} = {x}" for y, x in self.sources.items())])
        self.expected = {y: np.asarray(self.names[x]) for y, x in self.sources.items()}

    def choose_shape(self):
        if self.most > 40_000:
            return self.random.choice(LARGE)
        shape = [self.random.choice(LENGTHS) for _ in range(self.random.choice([1, 2, 2, 2, 3, 4]))]
        while math.prod(shape) > self.most:
            axis = self.random.randrange(len(shape))
            shape[axis] = (shape[axis] + 1) // 2
        if self.random.random() < 0.04:
            shape[self.random.randrange(len(shape))] = 0
        return tuple(shape)

    def elements(self, shape):
        dtype = np.dtype(self.random.choice(self.dtypes))
        real, imaginary = self.numbers.integers(0 if dtype.kind in "ub" else -4, 5, (2, *shape))
        values = (real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)
        if dtype.kind == "f" and self.random.random() < 0.2:
            values[self.numbers.random(shape) < self.random.choice([0.002, 0.1])] = np.nan
        return values

    def laid_out(self, values):
        form = self.random.choice(["C", "C", "C", "F", "strided"])
        if form != "strided":
            return np.asarray(values, order=form)
        return np.repeat(values[::-1], 2, axis=-1)[::-1][..., ::2]

    def restart(self):
        """`wide` runs the same lines on int64, to show where NumPy wraps around."""

        def widened(x):
            return x.astype(np.int64) if x.dtype.kind in "iu" else x.copy("K")

        arrays = {name: x for name, x in self.inputs.items() if np.ndim(x)}
        self.names = NUMPY_NAMES | self.inputs | {n: x.copy("K") for n, x in arrays.items()}
        self.wide = NUMPY_NAMES | self.inputs | {n: widened(x) for n, x in arrays.items()}
        self.wide |= dict.fromkeys(INTEGERS, np.int64)
        self.run("\n".join(self.lines))

    def run(self, text):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            for names in self.names, self.wide:
                exec(text, names)

    def try_line(self):
        older = self.random.choice([*self.exact, *self.scales])
        x = self.recent if self.lines and self.random.random() < 0.65 else older
        family = self.random.choice(SMOOTH if x in self.scales else self.families)
        try:
            if x in self.scales and self.random.random() < 0.4:
                self.make_whole(x)
            else:
                self.add_line(family, x)
        except (*REFUSALS, UnsuitableError):
            if family is ASSIGNMENTS:
                self.restart()

    def add_line(self, family, x):
        blanks = Blanks(self, x)
        line = blanks.fill(*family)
        require(not re.match(r"\w+ = ", line))
        used = [self.names[name] for name in re.findall(r"\b(?:[abc]|v\d+)\b", line)]
        if re.search("median|quantile|percentile|sort|histogram|bincount", line):
            require(not np.iscomplexobj(self.names[x]))
        if self.is_single and (family is ASSIGNMENTS or "histogram" in line):
            require(not self.hides_float64(line, self.names[x].dtype, blanks))
        if line.startswith("add.at"):  # which in NumPy checks neither
            require(used[0].flags.writeable and self.can_take(x, blanks["y"]))
        if any(each.dtype == np.uint64 for each in used):  # beside signed ones, NumPy takes floats
            require(all(each.dtype.kind != "i" for each in used) and "int8" not in line)
        if family in ADDING:
            require(all(magnitudes(each).sum() < 2**20 for each in used))
        if family is ROUNDED:
            require(all(np.isfinite(each).all() for each in used))
        if family is ASSIGNMENTS:
            require(np.ndim(self.names[x]))
            self.run(line)
            for name in self.exact:
                self.check(name)
            self.lines.append(line)
            self.recent = x
        elif family is ROUNDED or x in self.scales:
            sizes = [magnitudes(each) for each in used]
            scale = max(self.scales.get(x, 0), *(each.max(initial=0) for each in sizes))
            growth = np.size(self.names[x]) ** 0.5 if family in (SUMS, ROUNDED) else 1
            self.define(line, scale * max(growth, 1))
        else:
            self.define(line)

    def hides_float64(self, line, dtype, blanks):
        """Whether NumPy computes in float64, though the result has another type."""
        if re.search("median|histogram", line):
            return dtype != np.float32
        sources = [blanks[name] for name in ("y", "part", "place_value") if name in blanks]
        if "cumsum" in line:
            sources = [f"cumsum({blanks['y']})"]
        values = (eval(source, self.names) for source in sources)
        return needs_float64(np.result_type(dtype, *values))

    def can_take(self, x, value):
        return np.can_cast(eval(value, self.names).dtype, self.names[x].dtype, "same_kind")

    def make_whole(self, x):
        value = np.real(self.names[x])
        require((abs(value - np.rint(value)) + self.tolerance(x) < 0.5).all())
        self.define(f"rint({x}.real)")

    def define(self, expression, scale=None):
        name = f"v{len(self.lines)}"
        self.run(f"{name} = {expression}")
        value = np.asarray(self.names[name])
        require(value.size <= 3 * self.most and value.ndim < 6 and value.dtype != np.float16)
        require(not (self.is_single and needs_float64(value.dtype)))
        require(value.dtype.kind != "c" or np.isfinite(value).all())
        require(value.size > 1 or self.random.random() < 0.5)
        if scale is None:
            self.check(name)
            self.exact.append(name)
        else:
            require(np.allclose(value, self.wide[name], 1e-5, 1e-5 * scale, equal_nan=True))
            self.scales[name] = max(scale, magnitudes(value).max(initial=0))
        self.lines.append(f"{name} = {expression}")
        if value.ndim or not hasattr(self, "recent") or self.random.random() < 0.5:
            self.recent = name

    def check(self, name):
        value = np.asarray(self.names[name])
        require(np.array_equal(value, self.wide[name], equal_nan=True))
        require(magnitudes(value).max(initial=0) < 2**11)
        require(value.dtype.kind != "c" or np.isfinite(value).all())
        if value.dtype.kind in "fc":
            require(np.array_equal(value * 4, np.rint(value * 4), equal_nan=True))

    def tolerance(self, name):
        return 2e-5 * self.scales[name]

    def with_noise(self):
        """The same text on inputs whose sums round, for comparing two runs."""
        noisy = copy.copy(self)
        noisy.inputs = dict(self.inputs)
        for name, x in self.inputs.items():
            if np.ndim(x) and x.dtype.kind in "fc":
                noisy.inputs[name] = x.copy("K")
                noisy.inputs[name] *= 1 + self.numbers.random(x.shape) / 1024
        return noisy

    def faults(self, actual):
        """What is wrong with a device's values."""
        for name, value in actual.items():
            source, expected = self.sources[name], self.expected[name]
            compare = identical
            if source in self.scales:
                compare = functools.partial(within, bound=self.tolerance(source))
            if not is_allowed_type(value.dtype, expected.dtype):
                yield f"{name} is {value.dtype}, not {expected.dtype}"
            elif fault := disagreement(name, value, expected, compare, {}):
                yield fault


def is_allowed_type(ours, numpys):
    """Integers that could wrap around are int64, and counts do not widen single precision."""
    if ours.kind in "fc" and ours.kind == numpys.kind:
        return ours.itemsize <= numpys.itemsize
    return ours == numpys or (ours == np.int64 and numpys.kind in "iub")

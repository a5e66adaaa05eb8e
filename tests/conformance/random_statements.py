"""Seeded programs of statements, views and masks. NumPy runs each line as it is drawn."""

import random
import warnings

import numpy as np

from .reference import NUMPY_NAMES

IN_PLACE = ["+=", "-=", "*=", "+=", "//=", "%=", "&=", "|=", "^=", ">>="]
REDUCTIONS = ["sum", "min", "max", "argmin", "argmax", "any", "all", "count_nonzero", "nansum"]
REFUSALS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    SyntaxError,
    TypeError,
    ValueError,
    Warning,
)


def small_inputs(seed, shapes, dtypes=("float32", "int32", "int8")):
    """Whole numbers, on which every device is exact."""
    generator = np.random.default_rng(seed)
    return {
        f"a{i}": generator.integers(-4, 5, shape).astype(dtypes[(seed + i) % len(dtypes)])
        for i, shape in enumerate(shapes)
    }


class Program:
    def __init__(self, seed, inputs):
        self.random = random.Random(seed)
        self.inputs = inputs
        self.lines, self.arrays, self.results = [], list(inputs), []
        self.names = self.run([])

    def run(self, lines):
        names = NUMPY_NAMES | {name: x.copy("K") for name, x in self.inputs.items()}
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            exec("\n".join(lines), names)
        return names

    def shape_of(self, text):
        return np.shape(eval(text, self.names))

    def index(self, length):
        pick = self.random
        if length and pick.random() < 0.25:
            return str(pick.randrange(-length, length))
        ends = [pick.choice(["", "", pick.randint(-length - 1, length + 1)]) for _ in range(2)]
        return f"{ends[0]}:{ends[1]}:{pick.choice(['', '', '', -1, 2, -2, 3, 11])}"

    def view(self, text):
        pick, shape = self.random, self.shape_of(text)
        size = int(np.prod(shape))
        rows = pick.choice([n for n in range(1, size + 1) if size % n == 0] or [1])
        indices = [self.index(n) for n in shape[: pick.randint(1, 3)]]
        if pick.random() < 0.2:
            indices.insert(pick.choice([0, len(indices)]), pick.choice(["...", "None"]))
        subscript = f"{text}[{', '.join(indices) or '...'}]"
        others = [f"{text}.T", f"{text}.reshape({rows}, -1)", f"{text}.ravel()", f"flip({text})"]
        return pick.choice([subscript] * 5 + others)

    def place(self):
        text = self.random.choice(self.arrays)
        for _ in range(self.random.choice([0, 1, 1, 1, 2, 3])):
            text = self.view(text)
        return text

    def value(self, shape):
        """An expression that broadcasts to the shape."""
        for _ in range(self.random.choice([0, 40, 40, 40])):
            text = self.place()
            own = self.shape_of(text)
            if own and len(own) <= len(shape) and own == shape[-len(own) :]:
                return text
        if shape and self.random.random() < 0.7:
            count = int(np.prod(shape))
            return f"int8(arange({count}) % {self.random.randint(3, 7)}).reshape({shape})"
        return str(self.random.randint(1, 4))

    def mask_index(self, text):
        pick, shape = self.random, self.shape_of(text)
        first = pick.randrange(len(shape))
        end = pick.randint(first + 1, len(shape))
        own = shape[first:end]
        mask = f"broadcast_to({self.value(own)}, {own}) > {pick.randint(-1, 2)}"
        around = [self.index(n) for n in shape]
        return ", ".join([*around[:first], mask, *around[end : end + pick.randint(0, 2)]])

    def statement(self, name):
        pick, target = self.random, self.place()
        shape = self.shape_of(target)
        match pick.randrange(10):
            case 0:
                return f"{name} = {target}"
            case 1:
                forms = ["{}.copy()", "{}.flatten()", "float32({}) + 0", "{}.astype(int32)"]
                return f"{name} = {pick.choice(forms).format(target)}"
            case 2 | 3:
                target = self.view(target)
                return f"{target} = {self.value(self.shape_of(target))}"
            case 4:
                return f"{target} {pick.choice(IN_PLACE)} {self.value(shape)}"
            case 5:
                other = self.value(shape)
                return f"{target}[...], {other}[...] = {other}, {target}"
            case 6:
                index = self.mask_index(target)
                value = pick.choice(["2", f"({target} * 2)[{index}]", f"-{target}[{index}] % 5"])
                return f"{target}[{index}] {pick.choice(['=', '=', *IN_PLACE])} {value}"
            case 7:
                mask = f"broadcast_to({self.value(shape)}, {shape}) > 0"
                return f"subtract({self.value(shape)}, {target}, out={target}, where={mask})"
        selected = f"{target}[{self.mask_index(target)}]"
        if pick.random() < 0.3:
            selected += f"[{selected} != 1]"
        return f"{name} = {pick.choice(REDUCTIONS)}(float32({selected}) - 1)"

    def add(self):
        """Adds a line unless NumPy refuses it, or it has a documented difference."""
        name = f"v{len(self.lines)}"
        try:
            line = self.statement(name)
            names = self.run([*self.lines, line])
        except REFUSALS:
            return
        if all(np.abs(names[each].astype(float)).max(initial=0) < 60 for each in self.arrays):
            self.lines.append(line)
            self.names = names
            if name in names:
                self.results.append(name)
                self.arrays += [name] * (np.ndim(names[name]) > 0)


def random_program(seed, inputs, length, accepts):
    """The text, and NumPy's values. `accepts` is asked about each longer text."""
    program = Program(seed, inputs)
    while len(program.lines) < length:
        before = list(program.lines), list(program.arrays), list(program.results), program.names
        program.add()
        if program.lines != before[0] and not accepts("\n".join(program.lines)):
            program.lines, program.arrays, program.results, program.names = before
    ends = [f"end_{name} = {name}" for name in inputs]
    names = program.run([*program.lines, *ends])
    wanted = [*program.results, *(f"end_{name}" for name in inputs)]
    return "\n".join([*program.lines, *ends]), {name: np.asarray(names[name]) for name in wanted}

"""Seeded programs of statements, views and masks. NumPy runs each line as it is drawn."""

import ast
import random
import re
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


def run_in_numpy(text, inputs):
    """What the text assigns, and the inputs that it changes."""
    names = NUMPY_NAMES | {n: x.copy("K") if np.ndim(x) else x for n, x in inputs.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        exec(text, names)
    nodes = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name))
    assigned = [node.id for node in nodes if isinstance(node.ctx, ast.Store)]
    changed = [name for name, x in inputs.items() if not np.array_equal(names[name], x)]
    return {n: np.asarray(names[n]) for n in assigned + changed if not n.endswith("_")}


class Program:
    def __init__(self, seed, inputs):
        self.random = random.Random(seed)
        self.inputs = inputs
        self.lines, self.arrays = [], list(inputs)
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

    def subscript(self, text):
        pick, shape = self.random, self.shape_of(text)
        indices = [self.index(n) for n in shape[: pick.randint(1, 3)]]
        if pick.random() < 0.2:
            indices.insert(pick.choice([0, len(indices)]), pick.choice(["...", "None"]))
        return f"{text}[{', '.join(indices) or '...'}]"

    def view(self, text):
        pick, size = self.random, int(np.prod(self.shape_of(text)))
        rows = pick.choice([n for n in range(1, size + 1) if size % n == 0] or [1])
        others = [f"{text}.T", f"{text}.reshape({rows}, -1)", f"{text}.ravel()", f"flip({text})"]
        return pick.choice([self.subscript(text)] * 5 + others)

    def place(self):
        text = self.random.choice(self.arrays)
        for _ in range(self.random.choice([0, 1, 1, 1, 2, 3])):
            text = self.view(text)
        return text

    def target(self):
        """A place that is no copy, where an assignment would be lost."""
        while True:
            text = self.place()
            root = self.names[re.search(r"[av]\d+", text)[0]]
            if np.shares_memory(eval(text, self.names), root):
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
        pick, target = self.random, self.target()
        shape = self.shape_of(target)
        match pick.randrange(10):
            case 0:
                return f"{name} = {target}"
            case 1:
                forms = ["{}.copy()", "{}.flatten()", "float32({}) + 0", "{}.astype(int32)"]
                return f"{name} = {pick.choice(forms).format(target)}"
            case 2 | 3:  # the + copies, since NumPy can misread vectors that overlap
                target = self.subscript(target)
                return f"{target} = +{self.value(self.shape_of(target))}"
            case 4:
                return f"{target} {pick.choice(IN_PLACE)} {self.value(shape)}"
            case 5:
                other = self.target()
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
            if np.ndim(names.get(name)):
                self.arrays.append(name)


def random_program(seed, inputs, length):
    """The text, and NumPy's values."""
    program = Program(seed, inputs)
    while len(program.lines) < length:
        program.add()
    text = "\n".join([*program.lines, *(f"last_{name} = {name}" for name in inputs)])
    values = run_in_numpy(text, inputs)
    return text, {name: x for name, x in values.items() if name not in inputs}

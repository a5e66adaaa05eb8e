"""Seeded random programs of views and changes in place give NumPy's results under offload.jit."""

import random

import numpy as np
import pytest

import offload

from .jit_cases import assert_same

STATEMENTS = 14
LAYOUTS = [np.array, np.asfortranarray, lambda x: np.repeat(x, 2, axis=1)[:, ::2]]


def subscript(rng, shape):
    def item(size):
        start = rng.randrange(size)
        return rng.choice([":", "::-1", "::2", f"{start}:", f":{start + 1}", str(start - size)])

    return ", ".join(item(size) for size in shape[: rng.randint(1, len(shape))])


def statement(rng, names, new):
    arrays = [name for name, x in names.items() if isinstance(x, np.ndarray)]
    a, b = rng.choice(arrays), rng.choice(arrays)
    part, other = f"{a}[{subscript(rng, names[a].shape)}]", f"{b}[{subscript(rng, names[b].shape)}]"
    value = rng.choice([b, other, other, f"{b}.mean()", "s", f"{other} * s", "0.25"])
    view = rng.choice([part, part, f"{a}.T", f"{a}.reshape(-1)", f"{a}.ravel()", f"np.flip({a})"])
    return rng.choice(
        [
            f"{new} = {view}",
            f"{new} = np.asarray({view}).reshape(2, -1)",
            f"{new} = {rng.choice([f'{a}.copy()', f'np.zeros_like({a})', f'np.cos({a})'])}",
            f"{new} = {a} {rng.choice('+-*')} {value}",
            f"{part} = {value}",
            f"{rng.choice([a, part])} {rng.choice('+-*')}= {value}",
            f"{a}[{a} > 0.3] {rng.choice(['', '*'])}= {rng.choice(['s', '-0.5'])}",
            f"np.maximum({a}, {value}, out={a})",
        ]
    )


def arguments(seed, number):
    x, y = np.random.default_rng(seed).uniform(-1, 1, (2, 4, 6))
    return {"x": LAYOUTS[seed % 3](x), "y": y, "s": number}


def program(seed):
    """Of statements that NumPy takes."""
    rng, names, lines = random.Random(seed), {"np": np, **arguments(seed, 0.5)}, []
    while len(lines) < STATEMENTS:
        line = statement(rng, names, f"t{len(lines)}")
        try:
            exec(line, names)
        except (ValueError, TypeError):
            continue
        lines.append(line)
    results = ", ".join(name for name in names if name[0] in "xyt")
    return "\n    ".join(["def function(x, y, s):", *lines, f"return {results}"])


def run(seed):
    """Whether it ran. The only refusal is of a view that may or may not be a copy."""
    text, names = program(seed), {"np": np}
    exec(text, names)
    print(text)
    jitted = offload.jit(names["function"])
    for number in (0.5, -1.5):
        expected = names["function"](**arguments(seed, number))
        try:
            found = jitted(**arguments(seed, number))
        except TypeError as error:
            if "may share its memory" not in str(error):
                raise
            return False
        assert_same(found, expected)
    assert jitted.trace_count == 1
    return True


@pytest.mark.slow
def test_random_programs():
    assert sum(map(run, range(12))) >= 10

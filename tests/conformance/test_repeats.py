"""A small formula that is run again on the cpu takes a short cut, which must change nothing."""

import numpy as np
import pytest

from liboffload import Device, Formula

from .reference import assert_conforms, epsilons, normal

FORMULAS = [
    "total = sum(x * w); peak = max(abs(x)); again = total; both = total + peak",
    "total = sum(x); average = mean(x); top = max(x.real); place = argmax(x.real)",
    "y = gain * x / sum(abs(w)); rows = sum(y, axis=1); spread = var(x, axis=0)",
]


def misaligned(array):
    """The cpu has to copy it, which the short cut does not do."""
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("text", FORMULAS)
def test_new_arrays_in_each_run(text, dtype):
    names = [statement.split()[0] for statement in text.split(";")]

    def inputs_for(seed):
        x, w = (normal((7, 37), dtype, 2 * seed + i) for i in range(2))
        return {"x": x, "w": w, "gain": seed + 0.5}

    with Device("cpu") as device, Formula(device, text, inputs_for(0), names) as formula:
        for seed in range(3):
            inputs, results = inputs_for(seed), []
            for place in (np.copy, misaligned):
                formula.inputs = [place(np.asarray(value)) for value in inputs.values()]
                formula.outputs = {n: np.zeros_like(v) for n, v in formula.outputs.items()}
                results.append(formula.run())
            assert_conforms(results[0], text, inputs, epsilons(32))
            assert [n for n in names if results[0][n].tobytes() != results[1][n].tobytes()] == []

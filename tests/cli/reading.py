"""Checks what the command reads from files."""

import json
import shutil
from pathlib import Path

import numpy as np

from .command import offload, write_job

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def random_array(code, shape):
    """Integers fill their type's range."""
    random, dtype = np.random.default_rng(0), np.dtype(code)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    real, imaginary = random.normal(size=(2, *shape))
    return {"b": real > 0, "f": real, "c": real + 1j * imaginary}[dtype.kind].astype(dtype)


def check_reading(expected):
    """One run reads each file of the dict, and must find its array. Gives the run's notices."""
    inputs = " ".join(f'x{i} = "{name}";' for i, name in enumerate(expected))
    formula = "; ".join(f"y{i} = x{i}" for i in range(len(expected)))
    saved = json.dumps([f"y{i}" for i in range(len(expected))])
    job = write_job(f'inputs = {{ {inputs} }}; formula = "{formula}"; save = {saved};')
    told = offload(job, "--out", "out").stderr
    for i, (name, right) in enumerate(expected.items()):
        (path,) = Path("out").glob(f"y{i}_*.npy")
        found = np.load(path)
        dtype = "float32" if right.dtype.name == "float16" else right.dtype.name
        assert (found.shape, found.dtype.name) == (right.shape, dtype), name
        np.testing.assert_array_equal(found, right, err_msg=name)
    shutil.rmtree("out")
    return told


def complaint(name, status=2):
    """The status is 1 for damage that is found once the run has begun."""
    return offload("eval", "sum(x)", f"x={name}", status=status).stderr

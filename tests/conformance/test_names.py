"""What is said of names that formulas lack, against the installed NumPy's."""

import numpy as np
import pytest

from liboffload import OffloadError

from .test_language import refusal_of, value_of


def numpy_names():
    modules = {"": np, "linalg.": np.linalg, "fft.": np.fft}
    names = {
        prefix + name
        for prefix, module in modules.items()
        for name in module.__all__
        if callable(getattr(module, name))
    }
    methods = (name for name, value in vars(np.ndarray).items() if callable(value))
    return names | {name for name in methods if not name.startswith("_")}


def complaint_about(host, name):
    try:
        value_of(host, f"np.{name}(x)")
    except OffloadError as error:
        return str(error)
    return ""


def test_no_name_of_numpy_is_taken_for_a_typo(host):
    names = numpy_names()
    assert len(names) > 450
    assert not {name for name in names if "there is no function" in complaint_about(host, name)}


MESSAGES = {
    "np.argsort(x)": "argsort is not supported; median",
    "x.nonzero()": "nonzero is not supported; select with a mask",
    "linalg.inv(x)": "linalg.inv is not supported; compute it with NumPy",
    "gcd(x, x)": "gcd is not supported",
    "add.reduceat(x, [0])": "add.reduceat is not supported",
    "hypot.reduce(x)": "hypot.reduce is not supported",
    "scipy.special.erfi(x)": "erfi is not supported",
    "special.gamma(x)": "erf, erfc and expit",
    "np.random.rand(3)": "`random` is not supported",
    "corcoef(x)": "did you mean `corrcoef`",
    "np.linalg.nrom(x)": "did you mean `linalg.norm`",
    "norm(x)": "did you mean `linalg.norm`",
    "euclidean_norm(x)": "docs/formulas.md lists them",
}


@pytest.mark.parametrize("text", MESSAGES)
def test_messages(host, text):
    assert MESSAGES[text] in refusal_of(host, text)

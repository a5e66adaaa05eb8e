"""What is said of names that formulas lack, against the installed NumPy's, and docs/numpy.md."""

import re

import numpy as np
import pytest

from liboffload import ROOT, OffloadError

from .reference import numpy_values
from .test_language import INPUTS, refusal_of, value_of

PAGE = (ROOT / "docs/numpy.md").read_text()
# The page names these by kind: they are about files, text, dates, types and settings.
NO_ARITHMETIC = re.compile(
    r"load|save|txt|^from|^to|dump|print|repr|str|format|busday|date|isnat|^show|^[gs]et|info|^test$"
    r"|type|cast|^isscalar|obj$|iter|memory|fortran|^einsum_path|^broadcast_shapes"
)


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


def quoted_in_table(heading):
    """What is in backticks in the second column."""
    rows = PAGE.partition(heading)[2].partition("\n\n")[0].splitlines()[2:]
    return [quoted for row in rows for quoted in re.findall("`(.*?)`", row.split(" | ")[1])]


def is_unsupported(host, name):
    return f"{name} is not supported" in complaint_about(host, name)


def test_the_page_lists_what_is_unsupported_and_nothing_else(host):
    listed = set(quoted_in_table("| Kind | Functions |"))
    assert not {name for name in listed if not is_unsupported(host, name)}
    unlisted = {name for name in numpy_names() - listed if not NO_ARITHMETIC.search(name)}
    classes = {name for name, value in vars(np).items() if isinstance(value, type)}
    unlisted -= {*classes, "linalg.LinAlgError"}
    assert not {name for name in unlisted if is_unsupported(host, name)}


@pytest.mark.parametrize("text", quoted_in_table("| Missing | For example |"))
def test_the_forms_that_the_page_calls_missing_are_numpys_and_are_refused(host, text):
    numpy_values(f"y = {text}", {name: np.abs(x) for name, x in INPUTS.items()})
    assert refusal_of(host, text)


def test_the_examples_run():
    blocks = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    names = {"__name__": "example"}
    exec("".join(blocks), names)
    d = names["u"] - np.median(names["u"])
    assert names["spread"] == pytest.approx(np.sqrt(np.mean(d[abs(d) < 3] ** 2)))

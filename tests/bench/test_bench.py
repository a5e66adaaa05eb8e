"""The benchmark runs, and rejects wrong results. No time is judged here."""

import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from hot_loops import HOT_LOOPS
from liboffload import ROOT

from .rows import all_rows
from .workloads import F4, Case, WrongResult


def test_every_row_reaches_a_verdict(tmp_path):
    # Left out: what needs CLBlast, or all of Fashion-MNIST.
    rows = {row.name for row in all_rows()} - {"gemm-gpu", "M3-accuracy"}
    # No row that is left has a use for CLBlast, so each must pass over it.
    options = [*rows, "--peers", "numpy,h5py,clblast", "--samples", "1", "--shape", "67x131"]
    options += ["--plot", tmp_path / "plot.svg"]
    output = subprocess.check_output(
        [sys.executable, "-m", "bench", *options], cwd=ROOT / "tests", text=True
    )
    summary = output.partition("Summary\n")[2].splitlines()
    judged = {line.split()[0] for line in summary if line.lower().endswith(" met")}
    assert judged == rows
    labels = {element.text for element in ET.parse(tmp_path / "plot.svg").iter()}
    assert {"F1", "gemm-256, 1 thread", "tanh"} <= labels


@pytest.mark.parametrize("factor", [np.nan, np.inf, 1.001])
def test_a_wrong_element_is_caught(factor):
    case = Case(F4, (5, 7))
    results = [value.copy() for value in case.expected]
    case.check("offload", results)
    results[2][3] *= factor
    with pytest.raises(WrongResult, match="peaks"):
        case.check("offload", results)


@pytest.mark.parametrize("name", HOT_LOOPS)
def test_a_wrong_result_of_a_hot_loop_is_caught(name):
    loop = HOT_LOOPS[name]
    arguments = loop.arguments()
    expected = loop.function(**arguments)
    assert not loop.difference(loop.function(**arguments), expected)
    for result, right in expected.items():
        wrong = np.array(right)
        wrong.flat[-1] += 1 if wrong.dtype.kind in "iu" else 1e-3 * np.max(np.abs(right))
        assert result in loop.difference({**expected, result: wrong}, expected)

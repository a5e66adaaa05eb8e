"""A formula is planned again where a bincount's data needs another length."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import offload


@pytest.mark.parametrize("least", [0, 4])
def test_each_call_has_its_own_length(least):
    counts = offload.compile(f"bincount(x, minlength={least})" if least else "bincount(x)")
    for largest in (2, 9, 9, 5, 0):
        x = np.array([0, largest, largest // 2])
        assert_array_equal(counts(x=x), np.bincount(x, minlength=least), strict=True)
    assert counts.plan_count == 1
    with pytest.raises(ValueError, match="negative"):
        counts(x=x - 1)


def test_the_length_is_known_to_later_lines_and_to_out(tmp_path):
    formula = offload.compile("c = bincount(x); c[n] * arange(len(c))")
    for x in (np.array([3, 1, 1]), np.array([6, 1, 1])):
        np.save(tmp_path / "x.npy", x)
        for given in (x, offload.keep(x), tmp_path / "x.npy"):
            out = np.empty(x.max() + 1, np.int64)
            formula(x=given, n=1, out=out)
            assert_array_equal(out, 2 * np.arange(x.max() + 1))

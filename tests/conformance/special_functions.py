"""SciPy's functions that formulas have. Long doubles go to libm, since SciPy would round them."""

import ctypes

import numpy as np
import scipy.special


class LongDouble(ctypes.c_longdouble):
    """Unlike its base, it is not rounded to a Python float when a function returns it."""


def with_long_doubles(name):
    in_libm = getattr(ctypes.CDLL("libm.so.6"), f"{name}l")
    in_libm.restype, in_libm.argtypes = LongDouble, [LongDouble]

    def function(x):
        if np.result_type(x) != np.longdouble:
            return getattr(scipy.special, name)(x)
        given = (LongDouble * x.size).from_buffer_copy(x.tobytes())
        results = b"".join(bytes(in_libm(value)) for value in given)
        return np.frombuffer(results, np.longdouble).reshape(x.shape)

    return function


SPECIAL_FUNCTIONS = {
    "erf": with_long_doubles("erf"),
    "erfc": with_long_doubles("erfc"),
    "expit": scipy.special.expit,
}

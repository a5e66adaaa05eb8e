"""Users' NumPy code, with inputs, for the tests and the benchmark of `offload.jit`.

loop = HOT_LOOPS["heat"]
arguments = loop.arguments()
assert not loop.difference(offload.jit(loop.function)(**arguments), loop.function(**arguments))
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import functions, inputs

Results = Mapping[str, Any]
SINGLE, DOUBLE = 2e-5, 1e-10


@dataclass(frozen=True)
class HotLoop:
    name: str
    title: str
    tolerance: float  # of a result's largest magnitude
    outliers: float = 0  # the share of elements that rounding may take over a threshold

    @property
    def function(self) -> Callable[..., Results]:
        function: Callable[..., Results] = getattr(functions, self.name)
        return function

    def arguments(self, large: bool = False) -> inputs.Arguments:
        arguments: inputs.Arguments = getattr(inputs, self.name)(np.random.default_rng(7), large)
        return arguments

    def difference(self, results: Results, expected: Results) -> str:
        """Says what is wrong with the results, or is empty."""
        if set(results) != set(expected):
            return f"the results are {sorted(results)}"
        for name in expected:
            value, right = np.asarray(results[name]), np.asarray(expected[name])
            if (value.shape, value.dtype) != (right.shape, right.dtype):
                return f"{name} is {value.dtype}{value.shape}, not {right.dtype}{right.shape}"
            if right.dtype.kind in "fc":
                close = np.abs(value - right) <= self.tolerance * np.max(np.abs(right))
            else:
                close = value == right
            wrong = right.size - np.count_nonzero(close)
            if wrong > self.outliers * right.size:
                return f"{name} is wrong in {wrong} of {right.size} elements"
        return ""


HOT_LOOPS = {
    loop.name: loop
    for loop in (
        HotLoop("beam_scan", "a delay-and-sum scan over angles", DOUBLE),
        HotLoop("coil_combine", "the root sum of squares of MRI coils", SINGLE),
        HotLoop("gpe_step", "a split step of the Gross-Pitaevskii equation", DOUBLE),
        HotLoop("jungfrau", "a detector's pedestal and gain correction", DOUBLE, 1e-6),
        HotLoop("flat_field", "flat-field correction with medians", SINGLE),
        HotLoop("azimuthal_average", "means over the rings of an image", DOUBLE),
        HotLoop("asian_option", "an Asian option by Monte Carlo", DOUBLE),
        HotLoop("ising_half_sweep", "half a checkerboard sweep of the Ising model", DOUBLE),
        HotLoop("heat", "steps of a 2-D stencil, assigned to a slice", DOUBLE),
        HotLoop("gray_scott", "steps of reaction and diffusion, with rolls", DOUBLE),
        HotLoop("wave_3d", "steps of a 3-D stencil", SINGLE),
        HotLoop("nbody", "gravity between all pairs", DOUBLE),
        HotLoop("attention", "softmax attention with heads", SINGLE),
        HotLoop("kmeans_step", "distances, labels and new centres", DOUBLE),
        HotLoop("welch", "a power spectrum of overlapping segments", DOUBLE),
        HotLoop("black_scholes", "option prices with erf", DOUBLE),
        HotLoop("mandelbrot", "escape times, with masks in a loop", DOUBLE, 1e-4),
        HotLoop("remap", "bilinear interpolation and a palette", DOUBLE, 1e-4),
        HotLoop("logistic", "gradient steps of logistic regression", DOUBLE),
        HotLoop("drawdown", "running products and maxima down columns", DOUBLE),
    )
}

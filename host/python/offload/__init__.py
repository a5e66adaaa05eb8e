"""NumPy formulas, matrix products, networks and jobs on CPU SIMD, an OpenCL GPU or an FPGA.

>>> offload.evaluate("sum(abs(a * b) ** 2)", a=a, b="b.npy", device="gpu")
>>> step = offload.compile("total = sum(x * w); peak = max(x)")
>>> step(x=x, w=w)["peak"]
>>> offload.jit(numpy_function, device="gpu")(a, b)
"""

from ._devices import Device, Notice
from ._events import devices
from ._files import File
from ._formulas import compile, evaluate, keep
from ._gemm import gemm
from ._jit.function import Jit, jit
from ._jobs import run
from ._mlp import MLP
from ._native import DeviceArray, Formula
from ._native import version as __version__

__all__ = [
    "MLP",
    "Device",
    "DeviceArray",
    "File",
    "Formula",
    "Jit",
    "Notice",
    "__version__",
    "compile",
    "devices",
    "evaluate",
    "gemm",
    "jit",
    "keep",
    "run",
]

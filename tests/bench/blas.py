"""The matrix product's contenders. Each is a gemm_worker process, stopped outside its turn."""

import contextlib
import ctypes.util
import os
import shlex
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from liboffload import LIBRARY, ROOT

from .measure import Sampler
from .workloads import WrongResult

# Besides these, the peer `numpy` stands for the OpenBLAS that comes with it.
BLAS_PEERS = ("mkl", "onednn", "blis", "clblast")
THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "MKL", "BLIS", "OPENBLAS")]
# About 10 ms of a core.
OPERATIONS_PER_SAMPLE = 1e9
BLAS_TYPES = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}


def find_library(peer: str) -> str | None:
    wheels = Path(os.environ.get("OFFLOAD_BLAS", ROOT / "build" / "blas")) / "lib"
    found = {
        "mkl": wheels.glob("libmkl_rt.so*"),
        "onednn": wheels.glob("libdnnl.so*"),
        "openblas": (Path(np.__file__).parents[1] / "numpy.libs").glob("libscipy_openblas64_*"),
    }
    if peer not in found:
        return ctypes.util.find_library(peer)
    return max(map(str, found[peer]), default=None)


class Product:
    """Random operands of one size, in `folder`, and a check of their product."""

    def __init__(self, m: int, n: int, k: int, folder: Path, dtype: str = "float32") -> None:
        real = np.finfo(dtype).dtype
        parts = 1 if real == dtype else 2
        self.sizes, self.operations = (m, n, k), 2 * parts**2 * m * n * k
        self.type, self.tolerance = BLAS_TYPES[dtype], 84 * parts * float(np.finfo(dtype).eps)
        self.path, self.program = folder / "matrices", folder / "gemm_worker"
        matrices = np.memmap(self.path, dtype, "w+", shape=m * k + k * n + m * n)
        random = np.random.default_rng(1)
        matrices[: -m * n].view(real)[:] = random.uniform(-1, 1, parts * (m * k + k * n))
        a, b, c = np.split(np.asarray(matrices), [m * k, -m * n])
        self.c = c.reshape(m, n)
        self.expected = a.reshape(m, k).astype(np.result_type(dtype, float)) @ b.reshape(k, n)

        source = Path(__file__).with_name("gemm_worker.c")
        options = ["-O2", f"-I{ROOT / 'host' / 'include'}", f"-Wl,-rpath,{LIBRARY.parent}"]
        compiler = shlex.split(os.environ.get("CC", "cc"))
        libraries = [str(LIBRARY), "-lOpenCL", "-ldl"]
        subprocess.run([*compiler, *options, "-o", self.program, source, *libraries], check=True)

    def check(self, name: str) -> None:
        """Tight enough to catch a contender that multiplies in a narrower format."""
        if not abs(self.c - self.expected).max() <= self.tolerance * self.sizes[2] ** 0.5:
            raise WrongResult(f"{name} gave a wrong product")

    @contextlib.contextmanager
    def contender(self, name: str, where: str, threads: int, calls: int) -> Iterator[Sampler]:
        """`where` is a peer's library, or offload's device."""
        command = [
            str(x) for x in (self.program, name, where, threads, *self.sizes, self.path, self.type)
        ]
        environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))
        pipe = subprocess.PIPE
        with subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, env=environment) as process:

            def sample() -> float:
                assert process.stdin
                assert process.stdout
                process.send_signal(signal.SIGCONT)
                with contextlib.suppress(BrokenPipeError):
                    process.stdin.write(b"%d\n" % calls)
                answer = process.stdout.readline()
                process.send_signal(signal.SIGSTOP)
                if not answer:
                    raise WrongResult(f"{name} did not run")
                self.check(name)
                return float(answer)

            try:
                sample()  # it is set up before the next one starts
                yield sample
            finally:
                process.kill()

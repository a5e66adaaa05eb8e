"""The wave packet of wave.cfg in ordinary NumPy, which offload.jit runs unchanged.

python examples/wave.py [numpy|cpu|gpu|fpga] [STEPS]

The norm should stay 1, and the centre should follow 3 cos(t).
"""

import sys
import time

import numpy as np
from numpy.typing import NDArray

import offload

Field = NDArray[np.complexfloating]
Grid = NDArray[np.float32]

N = 128  # points along each side
WIDTH = 20.0
DT = 0.01
G = 5.0  # how strongly the wave repels itself
REPORTS = 5

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
steps = max(int(sys.argv[2]) // REPORTS, 1) if len(sys.argv) > 2 else 200


@offload.jit(device="cpu" if device == "numpy" else device)
def advance(psi: Field, trap: Grid, k2: Grid, dt: float, steps: int) -> Field:
    """Split steps of the nonlinear Schrödinger equation. The loop's body is compiled once."""
    kinetic = np.exp(-0.5j * dt * k2)
    for _ in range(steps):
        psi = psi * np.exp(-1j * dt * (trap + G * np.abs(psi) ** 2))
        psi = np.fft.ifft2(np.fft.fft2(psi) * kinetic)
    return psi


run = advance.__wrapped__ if device == "numpy" else advance
dx = WIDTH / N
y = ((np.arange(N) - N // 2) * dx).astype(np.float32)
x = y[:, None]
k = (2 * np.pi * np.fft.fftfreq(N, dx)).astype(np.float32)
trap, k2 = (x**2 + y**2) / 2, k[:, None] ** 2 + k**2
psi = (np.exp(-((x - 3) ** 2 + y**2) / 2) / np.pi**0.5).astype(np.complex64)

for report in range(1, REPORTS + 1):
    start = time.perf_counter()
    psi = run(psi, trap, k2, DT, steps)
    seconds = time.perf_counter() - start
    density = np.abs(psi) ** 2
    norm, centre = density.sum() * dx**2, (x * density).sum() * dx**2
    t = report * steps * DT
    print(f"t {t:.2f}  norm {norm:.6f}  centre {centre:+.6f}  in {seconds * 1e3:.1f} ms")

"""A NumPy round loop, ported by changing one line.

python examples/round.py [numpy|cpu|gpu|fpga] [ROUNDS]
"""

import sys

import numpy as np

import offload

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 20
rng = np.random.default_rng(1)

for number in range(1, rounds + 1):
    shape = (2 ** ((number - 1) // 2), 2 ** (number // 2))
    parts = rng.uniform(-1, 1, (4, *shape, 2)).astype(np.float32)
    core, a, b, c = parts.view(np.complex64)[..., 0]

    if device == "numpy":  # the line as it was
        energy = np.sum(np.abs(2 * core * a + b * np.conj(c)) ** 2)
    else:  # the same line in quotes: one pass, and no temporary arrays
        energy = offload.evaluate(
            "np.sum(np.abs(2 * core * a + b * np.conj(c)) ** 2)",
            core=core, a=a, b=b, c=c, device=device,
        )  # fmt: skip

    print(f"round {number}: {shape[0]} x {shape[1]}, energy {energy:.7g}")

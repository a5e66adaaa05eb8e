"""A host process that flushes subnormals, rounds another way, or traps."""

import subprocess
import sys

import pytest

HOST = """
#define _GNU_SOURCE
#include <fenv.h>
void upwards(void) { fesetround(FE_UPWARD); }
void trapping(void) { feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW); }
void flushing(void)
{
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
    __asm__ volatile("msr fpcr, %0" : : "r"(1UL << 24));
#endif
}
void usual(void) { fesetenv(FE_DFL_ENV); }
int mode(void)
{
    volatile float tiny = 1e-40f;
    return fegetround() | fegetexcept() << 1 | (tiny * 0.5f == 0);
}
"""

SCRIPT = """
import ctypes, sys
import numpy as np
import offload
host = ctypes.CDLL(sys.argv[1])
x = np.random.default_rng(1).uniform(1, 2, (600, 500)).astype("f")
tiny = x * np.float32(1e-40)
half = np.eye(500, dtype="f") / 2
halved = tiny / np.float32(2)
expected = [x / np.float32(3), halved, x.astype("d") * 0.3, halved, x.size]

getattr(host, sys.argv[2])()
before = host.mode()
found = [
    offload.evaluate(formula, device=sys.argv[3], x=x, tiny=tiny)
    for formula in ("x / 3", "tiny / 2", "float64(x) * 0.3")
]
found.append(offload.gemm(tiny, half, device=sys.argv[3]))
found.append(offload.evaluate("sum(isnan((x - x) / (x - x)))", device=sys.argv[3], x=x))
assert host.mode() == before
host.usual()
for ours, numpys in zip(found, expected):
    np.testing.assert_array_equal(ours, numpys)
"""


@pytest.mark.parametrize("device", ["cpu", "gpu:emu", "fpga:emu"])
@pytest.mark.parametrize("mode", ["flushing", "upwards", "trapping"])
def test_the_hosts_mode_changes_no_bit_and_is_kept(tmp_path, mode, device):
    library = tmp_path / "host.so"
    compiler = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library, "-lm"]
    subprocess.run(compiler, input=HOST, text=True, check=True)
    subprocess.run([sys.executable, "-c", SCRIPT, library, mode, device], check=True, timeout=300)

"""Users' hot loops run unchanged under offload.jit, on every kind of device."""

import pytest

import offload
from hot_loops import HOT_LOOPS

pytestmark = pytest.mark.filterwarnings("ignore:.*emulat")

NAMES = list(HOT_LOOPS)
ON_DEVICES = NAMES[:8]  # each new kernel takes PoCL a second


@pytest.mark.parametrize(
    ("name", "device"),
    [(name, "cpu") for name in NAMES]
    + [(name, device) for device in ("gpu:emu", "fpga:emu") for name in ON_DEVICES],
)
def test_a_hot_loop_gives_numpys_results(name, device):
    loop = HOT_LOOPS[name]
    function = offload.jit(loop.function, device=device)
    expected = loop.function(**loop.arguments())
    for _ in range(2):
        assert not loop.difference(function(**loop.arguments()), expected)
    assert function.trace_count == 1

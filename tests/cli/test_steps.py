"""The schedules that `offload plan --steps` prints."""

from pathlib import Path

import numpy as np
import pytest

from .command import events

SHAPES = {"x": (2048, 1024), "y": (2048, 1024), "w": (1024,), "cube": (64, 128, 256)}


def steps_of(formula, saved=(), device="cpu", dtype="float32", fortran=False):
    inputs = ""
    for name, shape in SHAPES.items():
        np.lib.format.open_memmap(f"{name}.npy", "w+", dtype, shape, fortran_order=fortran)
        inputs += f'{name} = "{name}.npy"; '
    save = f"save = {list(saved)};".replace("'", '"') if saved else ""
    Path("job.cfg").write_text(
        f'rounds = {{ count = 1; inputs = {{ {inputs} }}; formula = "{formula}"; {save} }};'
    )
    (found,) = events("plan", "job.cfg", "--steps", "--device", device, "--out=out", kind="steps")
    return [line for line in found["lines"] if not line.endswith(":")]


def test_independent_work_shares_a_pass_and_cheap_values_are_computed_again():
    assert steps_of("p = (x * y) ** 2; q = p / sum(p); s = sum(q * q); m = max(p)", ["q"]) == [
        "step 1: pass over 1 x 2097152 in 1 stage; reads x, y; reduces to %1, %3",
        "step 2: pass over 1 x 2097152 in 1 stage; reads x, y, %1; writes q; reduces to %2",
        "step 3: host; reads %2, %3; writes s, m",
        "%1: float32 (), reduced, steps 1 to 2: sum(p)",
        "%2: float32 (), reduced, steps 2 to 3: sum(q * q)",
        "%3: float32 (), reduced, steps 1 to 3: max(p)",
    ]


@pytest.mark.parametrize("device", ["cpu", "gpu", "fpga"])
def test_a_small_operands_function_is_computed_once(device):
    assert steps_of("sum(x * (w ** 2.5 * exp(-w)))", device=device) == [
        "step 1: pass over 1 x 1024 in 1 stage; reads w; writes %1",
        "step 2: pass over 2048 x 1024 in 1 stage; reads x, %1; reduces to %2",
        "step 3: host; reads %2; writes result",
        "%1: float32 (1024,), stored, steps 1 to 2: (w ** 2.5 * exp(-w))",
        "%2: float32 (), reduced, steps 2 to 3: sum(x * (w ** 2.5 * exp(-w)))",
    ]


def test_a_function_of_a_rows_reduction_stays_in_its_tile():
    (step,) = steps_of("z = x / sqrt(mean(x * x, axis=1, keepdims=True) + 1)", ["z"])
    assert step == "step 1: pass over 2048 x 1024 in 2 stages; reads x; writes z"


@pytest.mark.parametrize("device", ["cpu", "gpu", "fpga"])
@pytest.mark.parametrize(
    "line",
    ["x = tanh(x / mean(x))", "x = tanh(x / mean(x, axis=1, keepdims=True))", "x = x[1:] + x[:-1]"],
)
def test_no_pass_of_a_chain_grows_with_its_length(device, line):
    def longest_pass(length):
        lines = steps_of(f"{line};" * length + "s = sum(x)", device=device)
        rooms = [text for text in lines if ", stored," in text and "in the memory of" not in text]
        assert 1 <= len(rooms) <= 2
        passes = [text for text in lines if ": pass over" in text]
        return max(text.count("%") + int(text.split(" in ")[1].split()[0]) for text in passes)

    assert longest_pass(300) <= longest_pass(60) + 2  # the last pass is whatever is left over


def test_views_are_read_where_they_lie():
    (step,) = steps_of("z = x[1:-1, 2:] - x[:-2, 1:-1] + y.T.T[2:, :-2]", ["z"])
    assert step == "step 1: pass over 2046 x 1022 in 1 stage; reads x, y; writes z"


def test_fortran_order_is_c_order_with_the_axes_reversed():
    lines = steps_of("z = sum(cube * cube, axis=0)", ["z"], fortran=True)
    assert lines == ["step 1: pass over 32768 x 64 in 1 stage; reads cube; reduces to z"]


def test_a_complex_product_is_a_real_one_of_an_expanded_matrix():
    assert steps_of("z = sum(abs(x @ conj(y).T) ** 2, axis=0)", ["z"], dtype="complex64") == [
        "step 1: pass over 2048 x 1024 in 1 stage; reads y; writes %1",
        "step 2: product 2048 x 4096 x 2048 in fp32; reads x, %1 transposed; writes %2",
        "step 3: pass over 2048 x 2048 in 1 stage; reads %2; reduces to z",
        "%1: complex64 (4096, 1024), stored, steps 1 to 2: conj(y).T",
        "%2: complex64 (2048, 2048), stored, steps 2 to 3: x @ conj(y).T",
    ]


def test_a_stencil_of_rolls_stores_nothing():
    lines = steps_of("z = roll(x, 1, 0) + roll(x, -1, 1) - y", ["z"])
    assert all(line.endswith("reads x, y; writes z") for line in lines)
    assert sum("2047 x 1023" in line for line in lines) == 1


def test_a_stencil_and_its_edges_write_one_array():
    formula = "x[1:-1, 1:-1] = x[2:, 1:-1] + x[1:-1, :-2]; x[0] = x[1]; x[:, -1] = x[:, -2]"
    lines = steps_of(formula, ["x"])
    assert not any("(2048, 1024), stored" in line for line in lines)
    assert sum("2046 x 1022" in line for line in lines) == 1


def test_the_coordinates_of_all_pairs_share_one_pass():
    formula = "d = x[:, None, :3] - y[:, :3]; z = sum(d / sum(d * d, 2, keepdims=True), axis=1)"
    assert steps_of(formula, ["z"])[:2] == [
        "step 1: pass over 2048 x 2048 in 1 stage; reads x, y; reduces to %1, %2, %3",
        "step 2: pass over 1 x 2048 in 1 stage; reads %3, %2, %1; writes z",
    ]


def test_the_steps_say_who_looks_up():
    small, large = "w[int32(x)] * 2", "y.ravel()[int32(x)] * 2"
    for device in ("cpu", "gpu", "fpga"):
        assert steps_of(small, device=device) == [
            "step 1: pass over 1 x 2097152 in 1 stage; reads x; looks up in w; writes result"
        ]
    assert len(steps_of(large)) == 1
    assert steps_of(large, device="fpga")[0].endswith("; the host looks up in y; writes %1")
    assert "; the host scatters into " in "".join(steps_of("bincount(int32(w), minlength=5000)"))

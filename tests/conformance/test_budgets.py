"""Data of any size goes through fixed buffers, and no more of it moves than must."""

import numpy as np
import pytest

from liboffload import GPU, STATUS_INVALID, Device, Formula, OffloadError

from .backends import Target, results_of, run_command
from .reference import assert_conforms, epsilons, identical, normal, small_integers

MIB = 2**20
TWO_PASSES = "y = x * w; q = y / sum(y); peak = max(q); least = min(q)"


def event(process, kind):
    (found,) = (event for event in process.events if event["event"] == kind)
    return found


def run_on_files(target, folder, formula, arrays, *options):
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    inputs = (f"{name}={folder / name}.npy" for name in arrays)
    process = target.command("eval", formula, *inputs, *options)
    assert process.returncode == 0, process.stderr
    return process


def test_inputs_cross_the_bus_once_if_they_fit_and_once_a_pass_if_not(target, tmp_path):
    shape = (2048, 3072)
    arrays = {"x": small_integers(shape, "float32", 1), "w": small_integers(shape, "float32", 2)}
    size = sum(array.nbytes for array in arrays.values())
    roomy = run_on_files(target, tmp_path, TWO_PASSES, arrays, "--device-memory", "256MiB")
    tight = run_on_files(target, tmp_path, TWO_PASSES, arrays, "--device-memory", "4MiB")
    assert results_of(roomy) == results_of(tight)
    sent = [event(process, "round")["bytes_to_device"] for process in (roomy, tight)]
    if target.backend.label.startswith(("gpu", "fpga")):
        assert sent[0] == size
        assert 2 * size - 4 * MIB <= sent[1] <= 2 * size
    elif target.backend.label != "cpu-no-compiler":
        assert sent == [0, 0]
    assert event(roomy, "round")["passes"] == 2
    assert event(roomy, "round")["bytes_from_device"] < size / 50


def test_generated_inputs_do_not_cross_the_bus(target, tmp_path):
    job = tmp_path / "job.cfg"
    job.write_text(
        'rounds = { shape = [512, 1024]; inputs = { x = { random = "uniform"; }; '
        f'w = {{ random = "uniform"; }}; }}; formula = "{TWO_PASSES}"; }};'
    )
    assert event(target.command("run", job), "round")["bytes_to_device"] == 0


@pytest.mark.parametrize("shape", [(3, 2_000_003), (2_000_003, 3), (300, 20_011)], ids=str)
def test_reduced_vectors_and_rows_larger_than_the_budget(target, shape):
    formula = """
        y = (x - mean(x, axis=0)) * max(x, axis=1, keepdims=True)
        spread = mean(abs(y)); tops = argmax(x, axis=0)
    """
    inputs = {"x": normal(shape, "float32")}
    unlimited = target.evaluate(formula, inputs)
    assert_conforms(unlimited, formula, inputs, epsilons(16))
    with target.backend.open({"memory": "4MiB", "device-memory": "4MiB"}) as device:
        limited = Target(target.backend, device).evaluate(formula, inputs)
    assert all(limited[name].tobytes() == unlimited[name].tobytes() for name in unlimited)


def test_a_gpus_tall_tiles_leave_few_partial_results_and_the_same_bits(monkeypatch, tmp_path):
    """The host merges, so that the partial results can be counted."""
    (tmp_path / "tuning.cfg").write_text('base = "gpu"; merges_on_device = false;')
    monkeypatch.setenv("OFFLOAD_GPU_TUNING", str(tmp_path / "tuning.cfg"))
    text = "m = mean(x, axis=0); s = std(x, axis=0); top = max(x, axis=1); at = argmin(x, axis=0)"
    inputs = {"x": normal((4099, 4101), "float32") + 3}
    results = []
    for budget in ({}, {"device-memory": "2MiB"}):
        with (
            Device(GPU, budget) as device,
            Formula(device, text, inputs, ["m", "s", "top", "at"]) as formula,
        ):
            results.append(formula.run())
            assert formula.counters.bytes_from_device < inputs["x"].nbytes / 32
    assert_conforms(results[0], text, inputs, epsilons(8))
    for name, value in results[0].items():
        assert value.tobytes() == results[1][name].tobytes()


@pytest.mark.parametrize("option", ["memory", "device-memory"])
def test_too_small_a_budget_is_refused_with_one_that_works(target, option):
    if option == "device-memory" and target.backend.label in ("cpu", "cpu-baseline"):
        option = "memory"  # the compiled cpu has no memory of its own
    formula, inputs = "s = sum(x, axis=0)", {"x": small_integers((700, 1500), "float32")}
    with target.backend.open({option: "16KiB"}) as device, pytest.raises(OffloadError) as refusal:
        Target(target.backend, device).evaluate(formula, inputs)
    assert refusal.value.status == STATUS_INVALID
    minimum = str(refusal.value).partition(f"--{option} ")[2].split()[0]
    with target.backend.open({option: minimum}) as device:
        Target(target.backend, device).check(formula, inputs, identical)


@pytest.mark.parametrize(
    "formula",
    [
        "y = cumsum(x * 2, axis=0) * x",
        "y = median(x * 2, axis=1) + sum(x * x, axis=0)",
        "y = t[int32(x)] + z + z.T + z[::-1] + z[:, ::-1] + z.T[::-1] + z[::-1].T + z[::-1, ::-1]",
    ],
)
def test_routines_and_tables_take_only_what_the_least_budget_leaves(formula):
    x = small_integers((600, 600), "float64")
    inputs = {"x": x, "z": x * 1j, "t": x.ravel()[:70_000]}
    with Device("cpu", {"memory": "16KiB"}) as device, pytest.raises(OffloadError) as refusal:
        Formula(device, formula, inputs, ["y"])
    minimum = str(refusal.value).partition("--memory ")[2]
    with (
        Device("cpu", {"memory": minimum}) as device,
        Formula(device, formula, inputs, ["y"]) as compiled,
    ):
        assert_conforms(compiled.run(), formula, inputs, identical)


@pytest.mark.parametrize("device", ["cpu", GPU, "fpga:emu"])
def test_more_than_2_to_the_32_elements(device, tmp_path):
    size, path = 2**32 + 8, tmp_path / "sparse.npy"
    sparse = np.lib.format.open_memmap(path, "w+", np.uint8, (size,))
    sparse[[5, 2**31 + 7, size - 1]] = [1, 1, 2]
    del sparse
    formula = "at = argmax(a); zeros = sum(a == 0)"
    process = run_command("eval", "--device", device, formula, f"a={path}")
    assert results_of(process) == [{"at": size - 1, "zeros": size - 3}]
    path.unlink()


@pytest.mark.parametrize("shape", [(1, 2_200_000), (2100, 1030)])
@pytest.mark.parametrize("budget", [{}, {"device-memory": "12MiB"}])
def test_resident_inputs_are_sent_once_and_change_no_bit(shape, budget):
    text = "total = sum(x * w); spread = sum(abs(x - total), axis=0)"
    random = np.random.default_rng(5)
    inputs = {name: random.standard_normal(shape, np.float32) for name in ("x", "w")}
    outputs = ["total", "spread"]
    with Device(GPU) as plain, Formula(plain, text, inputs, outputs) as formula:
        expected = formula.run()
    with (
        Device(GPU, {"resident": "true"} | budget) as device,
        Formula(device, text, inputs, outputs) as formula,
    ):
        sent = []
        for _ in range(2):
            for name, value in formula.run().items():
                assert value.tobytes() == expected[name].tobytes()
            sent.append(formula.counters.bytes_to_device)
    assert sent[0] >= 2 * inputs["x"].nbytes
    assert 0 < sent[1] < sent[0] if budget else sent[1] == 0

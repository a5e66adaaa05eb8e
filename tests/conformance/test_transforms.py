"""Fourier transforms, against NumPy's in higher precision."""

from contextlib import ExitStack

import numpy as np
import pytest

from liboffload import GPU, STATUS_INVALID, Device, Formula, Kept, OffloadError

from .backends import Target, assert_same_bits, backend_named, run_command
from .reference import assert_agree, assert_conforms, identical, normal

PRECISIONS = pytest.mark.parametrize("real", ["float32", "float64"])
# Each radix, alone and mixed; lengths around a vector's; the largest primes that a butterfly and a
# product take, and the next ones; and two and three stages of products.
LENGTHS = [1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 32, 33, 98, 127, 131, 251, 257, 262, 360, 1024, 4620]


def near(actual, expected):
    """In the mean square, within 6 last places; and no element is far off."""
    error = np.abs(actual - expected)
    bound = 6 * np.finfo(actual.dtype).eps * np.sqrt(np.mean(np.abs(expected) ** 2))
    return (error <= 8 * bound) & (np.sqrt(np.mean(error**2)) <= bound)


def check(target, text, inputs):
    if target.refuses_float64(text, inputs):
        return None
    actual = target.evaluate(text, inputs)
    assert_conforms(actual, text, inputs, near, np.longdouble)
    return actual


def signals(shape, real):
    return {"x": normal(shape, real, 1), "z": normal(shape, np.result_type(real, 1j), 2)}


def four_kinds(n, axis):
    return f"""
        forward = fft.fft(z, axis={axis}); backward = fft.ifft(z, axis={axis})
        half = fft.rfft(x, axis={axis}); whole = fft.irfft(z, {n}, {axis})
    """


@pytest.fixture(params=["cpu", "cpu-avx2", "cpu-baseline", "fpga"])
def quick(request, monkeypatch):
    """Each of the cpu's kernels, and a device for which a new formula costs no compiling."""
    backend = backend_named(request.param.removesuffix("-avx2"))
    backend.set_environment(monkeypatch)
    if request.param == "cpu-avx2":
        monkeypatch.setenv("OFFLOAD_SIMD", "avx2")
    with backend.open() as device:
        yield Target(backend, device)


@PRECISIONS
def test_every_back_end(target, real):
    text = """
        step = fft.ifft2(fft.fft2(z) * z)
        filtered = fft.irfft(fft.rfft(x) * 2)
        prime = fft.fft(z[0], 257)
    """
    check(target, text, signals((6, 96), real))


@PRECISIONS
def test_lengths_along_rows_and_columns(quick, real):
    for n in LENGTHS:
        lines = 67 if n < 100 else 19
        check(quick, four_kinds(n, 1), signals((lines, n), real))
        check(quick, four_kinds(n, 1), signals((2, n, lines), real))


@PRECISIONS
def test_folded_lines(quick, real):
    for shape in [(1, 256, 1), (3, 1023, 1), (2, 1000, 3), (1, 2 * 16 * 131, 1), (6, 18_000, 1)]:
        n = shape[1]
        text = four_kinds(n, 1) if n % 2 == 0 else "a = fft.fft(z, axis=1); b = fft.ifft(z, axis=1)"
        check(quick, text, signals(shape, real))


@pytest.mark.parametrize(("device", "real"), [("cpu", "float64"), ("fpga", "float32")])
def test_lines_that_are_cut_in_the_graph(device, real):
    backend = backend_named(device)
    with backend.open() as opened:
        for shape in [(1, 100_000, 1), (2, 3**9, 1), (1, 20_000, 5), (2, 2 * 4099, 2)]:
            check(Target(backend, opened), four_kinds(shape[1], 1), signals(shape, real))


def test_the_order_in_memory_changes_no_bit_on_the_cpu():
    backend = backend_named("cpu")
    with backend.open() as device:
        for shape in [(37, 120), (3, 1200)]:
            inputs, text = signals(shape, "float32"), four_kinds(shape[1], 1)
            wanted = check(Target(backend, device), text, inputs)
            turned = {name: np.asfortranarray(x) for name, x in inputs.items()}
            for name, actual in Target(backend, device).evaluate(text, turned).items():
                assert_same_bits(name, actual, wanted[name])


def test_a_line_that_is_not_finite_spoils_no_other(quick):
    inputs = signals((9, 96), "float32")
    wanted = quick.evaluate(four_kinds(96, 1), inputs)
    for x in inputs.values():
        x[4, 5], x[8, 0] = np.nan, np.inf
    for name, actual in quick.evaluate(four_kinds(96, 1), inputs).items():
        assert np.isnan(actual[4]).all()
        assert not np.isfinite(actual[8]).any()
        assert_same_bits(name, np.delete(actual, [4, 8], 0), np.delete(wanted[name], [4, 8], 0))


def test_arguments(host):
    calls = [
        "fft(z, 4, 0, 'ortho')",
        "ifft(x, n=13, norm='forward')",
        "rfft(x, 7, axis=-2, norm='forward')",
        "irfft(z, norm='ortho')",
        "irfft(x, 5, 1)",
        "hfft(z)",
        "hfft(x, 9, 0, norm='forward')",
        "ihfft(x)",
        "ihfft(x, 3, norm='ortho')",
        "fft2(x)",
        "fft2(z, axes=None)",
        "ifft2(z, (3, 9), (2, 0), 'backward')",
        "rfft2(x, norm='ortho')",
        "irfft2(z)",
        "irfft2(z, s=[4, 7], axes=[0, 1])",
        "fftn(z)",
        "fftn(z, (-1, 4, 9), (0, 1, 1))",
        "ifftn(z.T[::-1], axes=(0, 2))",
        "rfftn(x)",
        "rfftn(x, axes=(0, 0))",
        "irfftn(z)",
        "irfftn(z, x.shape, (0, 1, 2), 'forward')",
        "fft(z[:, :0], 3, 1) + 1",
        "fftn(z.reshape(1, 5, 1, 2, 3, 1, 2, 4))",
    ]
    text = "\n".join(f"y{i} = fft.{call}" for i, call in enumerate(calls))
    check(host, text, signals((5, 6, 8), "float32"))


def test_shifts_and_frequencies_are_exact(host):
    text = """
        a = fft.fftshift(k); b = fft.ifftshift(k); c = fft.fftshift(k, 1)
        e = fft.ifftshift(k, (0,))
        f = fft.fftfreq(8); g = fft.fftfreq(len(k), d); h = fft.rfftfreq(9, d=0.1)
        i = fft.rfftfreq(1); j = fft.fftfreq(6, float32(0.3))
        flat = fft.fft(ones(8)); empty = fft.rfft(k[:0])
    """
    inputs = {"k": np.arange(20, dtype="i2").reshape(5, 4), "d": 0.37}
    assert_conforms(host.evaluate(text, inputs), text, inputs, identical)


def test_frequencies_need_no_float64(float32_device):
    actual = float32_device.evaluate("f = fftfreq(7, d, dtype=float32)", {"d": 0.25})
    assert actual["f"].dtype == np.float32
    assert_agree(actual, {"f": np.fft.fftfreq(7, 0.25)}, near)


def test_integers_masks_and_lists_become_double_precision(host):
    text = "a = fft.fft(k); b = fft.rfft(k > 2); c = fft.irfft([1, 2, 3]) * float32(k[:4])"
    check(host, text, {"k": np.arange(6, dtype="u1")})


def test_spellings(host):
    x = normal(8, "float64")
    modules = ["", "fft.", "np.fft.", "numpy.fft.", "cp.fft.", "scipy.fft."]
    text = "\n".join(f"y{i} = {module}rfft(x)" for i, module in enumerate(modules))
    text += "\nfft = fft.fft(x, workers=-1); part = fft.real; top = fft.real.max()"
    spectrum = np.fft.fft(x)
    wanted = {f"y{i}": spectrum[:5] for i in range(len(modules))}
    wanted |= {"part": spectrum.real, "top": spectrum.real.max()}
    assert_agree(host.evaluate(text, {"x": x}), wanted, near)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fft(x, 0)", "at least one point"),
        ("irfft(x[:, :1])", "at least one point"),
        ("fft(x[:, :0])", "at least one point"),
        ("fft(x, 2**60)", "too many elements"),
        ("rfft(x * 1j)", "does not take complex values"),
        ("fft(x, axis=2)", "axis 2 is out of bounds"),
        ("fft2(x[0])", "out of bounds"),
        ("fft(x[0, 0])", "out of bounds"),
        ("fftn(x, (2, 3), (0,))", "a length for each"),
        ("rfftn(x, axes=())", "at least one axis"),
        ("fft(x, norm='both')", '"backward", "ortho" or "forward"'),
        ("fft.dct(x)", "dct is not supported"),
        ("fftfreq(0)", "at least 1"),
        ("fftfreq(4, dtype=int32)", "float64 or float32"),
        ("fftshift(x, 2)", "out of bounds"),
    ],
)
def test_refusals(host, text, message):
    with pytest.raises(OffloadError, match=message) as refusal:
        host.evaluate(f"y = {text}", {"x": normal((3, 4), "float32")})
    assert refusal.value.status == STATUS_INVALID


@pytest.mark.parametrize("device", ["cpu", "fpga:emu"])
@pytest.mark.parametrize(
    ("call", "shape"),
    [("fft.fft", 1_500_000), ("fft.rfft", 300_007), ("fft.rfft2", (1200, 1500))],
    ids=["line", "prime", "plane"],
)
def test_files_larger_than_the_budget(tmp_path, device, call, shape):
    x = normal(shape, "float32")
    np.save(tmp_path / "x.npy", x)
    results = []
    for options in [(), ("--memory", "4MiB", "--device-memory", "4MiB", "--threads", 1)]:
        path = tmp_path / f"y{len(results)}.npy"
        arguments = (f"{call}(x)", f"x={tmp_path / 'x.npy'}", "-o", path, "--device", device)
        process = run_command("eval", *arguments, *options)
        assert process.returncode == 0, process.stderr
        results.append(np.load(path))
    assert_conforms({"y": results[0]}, f"y = {call}(x)", {"x": x}, near)
    assert_same_bits("y", *results)


@pytest.mark.parametrize("device", [GPU, "fpga:emu"])
def test_a_split_step_stays_on_the_device(device):
    cases = [
        ("y = fft.ifft2(fft.fft2(z) * k)", (256, 256)),
        ("y = fft.ifft(fft.fft(z) * k)", 2**16),
    ]
    if device != GPU:
        cases += [(cases[0][0], (360, 200)), ("y = fft.irfft2(fft.rfft2(z.real) * 2)", (256, 256))]
    for text, shape in cases:
        inputs = {"z": normal(shape, "complex64", 1), "k": normal(shape, "complex64", 2)}
        with Device(device) as opened, ExitStack() as stack:
            formula = stack.enter_context(Formula(opened, text, inputs, ["y"]))
            arrays = (*inputs.values(), formula.outputs["y"])
            *kept, y = (stack.enter_context(Kept(opened, array)) for array in arrays)
            for _ in range(2):
                formula.run_kept(kept, [y])
            assert formula.counters.bytes_to_device < inputs["z"].nbytes / 100
            assert formula.counters.bytes_from_device == 0
            assert_conforms({"y": y.read()}, text, inputs, near)

"""Products on kept arrays have the bits of those on the caller's, and move only what they must."""

import itertools
from contextlib import ExitStack

import numpy as np
import pytest

from liboffload import GPU, STATUS_INVALID, Device, Formula, Gemm, Kept, OffloadError

from .backends import assert_same_bits
from .test_products import assert_product, normal, on_each_device

with_own_memory = pytest.mark.parametrize("name", [GPU, "fpga:emu"])
EVERY_MIX = list(itertools.product([True, False], repeat=4))


@pytest.fixture
def own():
    """Enters a context until the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


def rounded(x, precision):
    if precision != "bf16":
        return x.astype({"fp32": "f4", "fp16": "f2"}[precision]).astype("f4")
    fraction, exponent = np.frexp(x.astype(float))
    return np.ldexp(np.rint(fraction * 256) / 256, exponent).astype("f4")


def traffic(work):
    return work.counters.bytes_to_device, work.counters.bytes_from_device


def check_mixes(device, m, n, k, form, mixes):
    """One prepared product takes them all in turn."""
    a, b = normal(m, k), normal(k, n) / 3
    bias = normal(*{"scalar": (1, 1), "row": (n,), "column": (m, 1)}.get(form["bias"], (m, n)))
    stored = [
        x.T.copy() if form.get(f"transpose_{name}") else x for name, x in (("a", a), ("b", b))
    ]
    with Gemm(device, m, n, k, **form) as gemm:
        wanted = gemm.run(*stored, np.empty((m, n), "f4"), bias)
        if "activation" not in form:
            assert_product(wanted, *(rounded(x, form["precision"]) for x in (a, b)), bias)
        for mix in mixes:
            with ExitStack() as stack:
                given = [
                    stack.enter_context(Kept(device, x)) if keeps else x
                    for x, keeps in zip(
                        (*stored, np.full_like(wanted, np.nan), bias), mix, strict=True
                    )
                ]
                run = gemm.bind(*given)
                run()
                run()
                assert_same_bits(f"c of {mix}", given[2].read() if mix[2] else given[2], wanted)


@on_each_device
@pytest.mark.parametrize(
    ("sizes", "form"),
    [
        ((37, 45, 53), {"precision": "fp32", "bias": "matrix"}),
        ((64, 32, 96), {"precision": "bf16", "bias": "row", "transpose_b": True}),
        ((70, 48, 16), {"precision": "fp16", "bias": "column", "transpose_a": True}),
        ((130, 1, 77), {"precision": "bf16", "bias": "column"}),
        ((1, 67, 600), {"precision": "fp16", "bias": "scalar", "constant_b": True}),
        ((33, 17, 9), {"precision": "fp32", "bias": "row", "activation": "gelu", "block": "4x4"}),
    ],
    ids=str,
)
def test_any_mix_has_the_same_bits(device, sizes, form):
    with Device(device) as opened:
        check_mixes(opened, *sizes, form, EVERY_MIX)


@with_own_memory
@pytest.mark.parametrize("budget", ["64KiB", "200KiB", "600KiB"])
@pytest.mark.parametrize(
    ("sizes", "precision"), [((150, 130, 170), "bf16"), ((20, 70, 1403), "fp32")]
)
def test_no_budget_changes_a_bit(name, budget, sizes, precision):
    """The budgets have room for none, some and most of the matrices, and for few panels."""
    with Device(name, {"device-memory": budget}) as device:
        check_mixes(device, *sizes, {"precision": precision, "bias": "matrix"}, EVERY_MIX[::3])


@with_own_memory
@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
def test_products_and_formulas_feed_one_another_on_the_device(own, name, precision):
    device = own(Device(name))
    x, w = normal(70, 528), normal(528, 528) / 16
    first, second, weights = (own(Kept(device, each)) for each in (x, x, w))
    gemm = own(Gemm(device, 70, 528, 528, precision=precision))
    halve = own(Formula(device, "y / 2", {"y": x}))
    run = gemm.bind(first, weights, second)
    expected = x
    for _ in range(2):
        run()
        up, down = traffic(gemm)
        assert up == 0
        assert down <= (0 if precision == "fp32" else 2048)  # to tell whether a number overflows
        halve.run_kept([second], [first])
        assert traffic(halve) == (0, 0)
        with Gemm(device, 70, 528, 528, precision=precision) as plain:
            expected = plain.run(expected, w, np.empty_like(x)) / 2
    run()
    launches = gemm.counters.launches
    run()
    assert traffic(gemm) == (0, 0)
    assert gemm.counters.launches == launches - (precision != "fp32")
    assert_same_bits("x", first.read(), expected)


@pytest.mark.parametrize("k", [32, 37], ids=["unpadded", "padded"])
def test_a_complex_product_of_kept_arrays_moves_nothing(own, k):
    device = own(Device("fpga:emu"))
    x, w = (np.rint(4 * normal(rows, 2 * k)).view("c8") for rows in (64, k))
    a, b, c = (own(Kept(device, each)) for each in (x, w, x))
    formula = own(Formula(device, "x @ w", {"x": x, "w": w}))
    formula.run_kept([a, b], [c])
    assert traffic(formula) == (0, 0)
    np.testing.assert_array_equal(c.read(), x @ w)


@on_each_device
@pytest.mark.parametrize("k", [16, 19], ids=["rounded-on-the-device", "by-the-host"])
@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_rounding_follows_each_write(own, device, k, precision):
    opened = own(Device(device, {"resident": "true"}))
    x = normal(40, k)
    x[0, :6] = [1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11, 1 + 3 * 2**-11, 3 * 2**-25, 65519]
    eye = np.eye(k, dtype="f4")
    a, c = own(Kept(opened, x)), own(Kept(opened, x))
    run = own(Gemm(opened, 40, k, k, precision=precision)).bind(a, eye, c)
    for values in (x, -x[::-1].copy()):
        a.write(values)
        run()
        np.testing.assert_array_equal(c.read(), rounded(values, precision))
        assert_same_bits("a", a.read(), values)

    x[39, k - 1] = -np.finfo("f4").max
    a.write(x)
    for _ in range(2):
        with pytest.raises(OffloadError, match=f"a holds -3.4.*overflows {precision}"):
            run()
    x[39, k - 1] = np.inf
    a.write(x)
    run()
    assert c.read()[39, k - 1] == np.inf


def test_rounding_follows_a_product_and_a_formula(target, own):
    opened = target.device
    x, w = normal(16, 16), normal(16, 16)
    first, second, weights = (own(Kept(opened, each)) for each in (x, x, w))
    gemms = {each: own(Gemm(opened, 16, 16, 16, precision=each)) for each in ("bf16", "fp16")}
    negate = own(Formula(opened, "-y", {"y": x}))
    for precision in ("bf16", "bf16", "fp16"):
        for source, result in [(first, second), (second, first)]:
            gemms[precision].bind(source, weights, result)()
            assert_product(result.read(), rounded(source.read(), precision), rounded(w, precision))
        negate.run_kept([first], [second])
        gemms[precision].bind(second, weights, first)()
        assert_product(first.read(), rounded(second.read(), precision), rounded(w, precision))
        first.write(x)


def test_a_long_product_is_launched_in_pieces():
    """An emulated device gets at most 2^30 multiply-adds at a time."""
    with Device(GPU) as device:
        check_mixes(device, 1101, 1099, 900, {"precision": "fp32", "bias": "column"}, EVERY_MIX[:1])


@pytest.mark.parametrize("memory", ["1MiB", "8MiB"])
def test_the_cpu_rounds_what_finds_no_room_in_each_run(memory):
    """Half of the larger budget holds A, or B."""
    with Device("cpu", {"memory": memory}) as device:
        check_mixes(device, 24, 24, 50_000, {"precision": "bf16", "bias": "row"}, EVERY_MIX[:1])


@on_each_device
def test_kept_16_bit_operands(own, device):
    opened = own(Device(device))
    a, b = normal(9, 32).astype("f2"), rounded(normal(32, 21), "bf16")
    bits, c = (b.view("u4") >> 16).astype("u2"), np.empty((9, 21), "f4")
    for precision, right in [("fp32", b), ("fp16", b), ("bf16", bits)]:
        gemm = own(Gemm(opened, 9, 21, 32, precision=precision, narrowed=True))
        gemm.bind(own(Kept(opened, a)), own(Kept(opened, right)), c)()
        assert_product(c, rounded(a, precision), rounded(b, precision))


@with_own_memory
def test_rounded_operands_outlive_a_larger_buffer(own, name):
    device = own(Device(name))
    x = normal(48, 48)
    a, c = own(Kept(device, x)), own(Kept(device, x))
    run = own(Gemm(device, 48, 48, 48, precision="bf16", transpose_b=True)).bind(a, a, c)
    run()
    wanted = c.read()
    assert_product(wanted, rounded(x, "bf16"), rounded(x.T, "bf16"))
    own(Kept(device, np.ones(9 << 20, "f4")))
    run()
    assert_same_bits("c", c.read(), wanted)


@on_each_device
def test_operands_in_the_other_byte_order(own, device):
    opened, a, b = own(Device(device)), normal(5, 7), normal(7, 3)
    c, swapped = own(Kept(opened, normal(5, 3))), a.astype(a.dtype.newbyteorder())
    own(Gemm(opened, 5, 3, 7)).bind(swapped, b, c)()
    assert_product(c.read(), a, b)


def test_wrong_arrays_are_refused(own):
    device, x = own(Device("fpga:emu")), normal(4, 4)
    gemm = own(Gemm(device, 4, 4, 4, bias="matrix", precision="bf16"))
    good = {name: own(Kept(device, x)) for name in ("a", "b", "c", "bias")}
    for change, words in [
        ({"b": own(Kept(own(Device("cpu")), x))}, "b is kept on another device"),
        ({"a": own(Kept(device, x.reshape(2, 8)))}, r"shape \(2, 8\); it must be \(4, 4\)"),
        ({"a": own(Kept(device, x.astype("u2")))}, "a is kept as uint16"),
        ({"c": own(Kept(device, x.astype("f2")))}, "c is kept as float16"),
        ({"c": good["b"]}, "the result is also b"),
        ({"c": good["bias"]}, "the result is also bias"),
        ({"c": x.astype(x.dtype.newbyteorder())}, "c is swapped"),
        ({"bias": None}, "bias is NULL"),
    ]:
        with pytest.raises(OffloadError, match=words) as refusal:
            gemm.bind(**good | change)()
        assert refusal.value.status == STATUS_INVALID
    assert_same_bits("c", good["c"].read(), x)

"""What a formula takes, and what it gives back."""

import collections
import enum
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import offload
from cli.command import flip_bit

RNG = np.random.default_rng(1)
X = RNG.standard_normal((37, 53)).astype(np.float32)
W = RNG.standard_normal((37, 53)).astype(np.float32)


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def field(array):
    records = np.zeros(array.shape, [("pad", "u1"), ("x", array.dtype)])
    records["x"] = array
    return records["x"]


LAYOUTS = {
    "plain": lambda x: x,
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 3, axis=1)[:, ::3],
    "gaps": lambda x: np.hstack([x, x])[:, : x.shape[1]],
    "reversed": lambda x: x[::-1, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
    "field": field,
    "big-endian reversed": lambda x: x.astype(x.dtype.newbyteorder(">"))[::-1],
    "unmasked": np.ma.array,
    "buffer": memoryview,
}


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_one_formula_follows_its_input_through_every_layout(dtype):
    function = offload.compile("x * w")
    values = (X + 1j * W).astype(dtype) if dtype == "complex64" else X
    for name, layout in [*LAYOUTS.items()] * 2:
        x = layout(values)
        assert_array_equal(function(x=x, w=W), np.asarray(x) * W, name, strict=True)


def test_a_small_sum_follows_its_input_through_every_layout():
    function = offload.compile("sum(x * x)")
    for name, layout in [*LAYOUTS.items()] * 2:
        x = layout(X[:8, :32].copy())
        assert_allclose(function(x=x), np.sum(np.float64(x) ** 2), 1e-6, err_msg=name)


@pytest.mark.parametrize("code", "?bBhHiIlLqQefd")
def test_every_real_type_as_an_array_and_as_a_scalar(code):
    x = np.array([0, 1, 100]).astype(code)
    assert_array_equal(offload.evaluate("x * w", x=x, w=2.5), x.astype(float) * 2.5)
    assert offload.evaluate("x * w", x=x[2], w=2.5) == float(x[2]) * 2.5


@pytest.mark.parametrize(
    "w",
    [2, 2.5, True, 1 + 2j, 2**70, np.float32(3), np.float64(3), np.array(3.0), np.complex64(1j)],
)
def test_scalars_widen_as_in_numpy(w):
    assert_array_equal(offload.evaluate("x * w", x=X, w=w), X * w, strict=True)


def test_a_number_can_change_without_a_new_plan():
    function = offload.compile("x * w  # numbers")
    for w in (1.0, 2.0, -0.5):
        assert_array_equal(function(x=X, w=w), X * w)
    assert function.plan_count == 1


def test_sequences_and_empty_arrays():
    three = enum.IntEnum("Numbers", {"three": 3}).three
    assert offload.evaluate("x * w", x=[[1, 2], [3, 4]], w=three).tolist() == [[3, 6], [9, 12]]
    assert offload.evaluate("x * w", x=range(3), w=(1.5,)).tolist() == [0, 1.5, 3]
    assert offload.evaluate("x * w", x=X[:0], w=W[0]).shape == (0, 53)
    assert offload.evaluate("1 + 2") == 3


def test_memmaps_and_views_are_not_copied(tmp_path):
    np.save(tmp_path / "x.npy", np.full((1024, 1024), 2, np.float32))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for x in (mapped, mapped.T, mapped[::-1, ::2], mapped.astype(">f4")):
        tracemalloc.start()
        total = offload.evaluate("sum(x * x)", x=x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert total == 4 * x.size
        assert peak < x.nbytes / 8


def test_a_result_keeps_the_fortran_order_of_its_inputs():
    function, x = offload.compile("x + x"), np.asfortranarray(np.vstack([X, W]))
    for out in (None, np.empty(x.shape, "f4"), None, np.empty_like(x)):
        result = function(x=x, out=out)
        assert_array_equal(result, x + x)
        assert result is out or result.flags.f_contiguous
    tracemalloc.start()
    function(x=x, out=result)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 2


def test_files_are_read_anew_on_each_call(tmp_path):
    function, path = offload.compile("x * w"), tmp_path / "é x.npy"
    np.savez(tmp_path / "both.npz", w=W, other=X)
    for x in (X, 2 * X, np.asfortranarray(X), X.astype(">f4"), X[0]):
        np.save(path, x)
        assert_array_equal(function(x=path, w=f"{tmp_path}/both.npz:w"), x * W)
        assert_array_equal(function(x=X, w=str(path)), X * x)
    with pytest.raises(ValueError, match=r"absent\.npy"):
        function(x=tmp_path / "absent.npy", w=W)


def test_a_file_is_reshaped_in_whichever_order_it_lies(tmp_path):
    function, path = offload.compile("roll(x, 7)"), tmp_path / "x.npy"
    x = np.arange(33.0 * 16).reshape(33, 16)
    for stored in (x, np.asfortranarray(x), x):
        np.save(path, stored)
        assert_array_equal(function(x=path), np.roll(x, 7))


def test_a_dict_gives_a_file_its_settings(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("0,1\n1.5,2.5\n,\n3.5,4.5\n")
    with pytest.raises(ValueError, match='"header": False'):
        offload.evaluate("x", x=path)
    with pytest.raises(ValueError, match='"empty_rows": "nan"'):
        offload.evaluate("x", x={"file": path, "header": False})
    table = {"file": path, "header": False, "empty_rows": "skip"}
    rows = np.array([[0, 1], [1.5, 2.5], [3.5, 4.5]])
    assert_array_equal(offload.evaluate("x", x=table), rows)
    assert_array_equal(offload.evaluate("x", {"x": table | {"file": f"{path}:1"}}), rows[:, 1])
    assert_array_equal(offload.gemm(table, table, transpose_a=True), rows.T @ rows)
    assert offload.keep(table | {"columns": [1], "dtype": np.float32}).dtype == np.float32
    X.tofile(path := tmp_path / "x.bin")
    assert_array_equal(
        offload.evaluate("x", x={"file": path, "dtype": X.dtype, "shape": X.shape}), X
    )
    with pytest.raises(ValueError, match='did you mean "header"'):
        offload.evaluate("x", x={"file": path, "haeder": True})
    with pytest.raises(TypeError, match="needs a path"):
        offload.evaluate("x", x={"header": True})


@pytest.mark.parametrize(
    ("x", "error", "words"),
    [
        (np.ma.masked_less(X, 0), TypeError, "mask would be lost"),
        ([np.ma.masked_less(X, 0)], TypeError, "mask would be lost"),
        (np.ma.masked, TypeError, "mask would be lost"),
        (None, TypeError, "x is NoneType"),
        (np.array(["a"]), TypeError, "dtype <U1"),
        (X.astype(np.longdouble), TypeError, "up to float64"),
        (np.datetime64("2020"), TypeError, "datetime64"),
        (np.zeros((1,) * 9), ValueError, "9 dimensions"),
        (X[:, :2], ValueError, "broadcast"),
    ],
)
def test_what_is_refused(x, error, words):
    with pytest.raises(error, match=words):
        offload.evaluate("x * w", x=x, w=W)


def test_wrong_calls():
    with pytest.raises(ValueError, match=r"(?s)summ.*\^"):
        offload.evaluate("summ(x)", x=X)
    with pytest.raises(ValueError, match="null"):
        offload.evaluate("x\0 + 1", x=X)
    with pytest.raises(TypeError, match="by name"):
        offload.compile("x * w")(X)
    with pytest.raises(TypeError, match="twice"):
        offload.evaluate("x * w", {"x": X}, x=X, w=W)
    with pytest.raises(TypeError, match=r"offload\.Device"):
        offload.evaluate("x * w", x=X, w=W, threads=2)
    with pytest.raises(ValueError, match="at most 256"):
        offload.evaluate("x0", **{f"x{i}": X for i in range(300)})
    with pytest.raises(ValueError, match="tpu"):
        offload.evaluate("x * w", x=X, w=W, device="tpu")
    with pytest.raises(ValueError, match="option threads"):
        offload.evaluate("x * w", x=X, w=W, device=offload.Device("cpu", threads=0))


def test_inputs_can_have_the_names_of_keywords():
    inputs = collections.UserDict(out=X, device=W)
    assert_array_equal(offload.evaluate("out * device", inputs, device="cpu"), X * W)
    assert_array_equal(offload.evaluate("formula * inputs", formula=X, inputs=W), X * W)
    assert_array_equal(offload.evaluate("self * threads", self=X, threads=W), X * W)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("y = x * w; total = sum(y)", ["total"]),
        ("y = x * w; y[y < 0] = 0; v = y[1:]; v += 1", ["y", "v"]),
        ("y = x * w; s = y[y > 0]; total = sum(s)", ["total"]),
        ("y = x * w; sum(y)", ["result"]),
        ("result = x * w", ["result"]),
        ("y = x * w; total = sum(y); y = y / total  # y", ["y", "total"]),
        ("real = x * w\ntotal = sum(x.real,\n axis=None)", ["real", "total"]),
        ("y = x * w; found = any(y > 0); where_is = argmax(y)", ["found", "where_is"]),
    ],
)
def test_a_dict_leaves_out_the_arrays_that_feed_later_lines(text, names):
    expected = {**vars(np), "x": X, "w": W}
    exec(text.replace("; sum", "; result = sum"), expected)
    results = offload.evaluate(text, x=X, w=W)
    assert list(results) == names
    for name, value in results.items():
        assert (type(value), value.dtype) == (type(expected[name]), expected[name].dtype)
        assert_allclose(value, expected[name], 1e-5)


def test_results_chooses():
    text = "y = x * w; total = sum(y)"
    assert_array_equal(offload.evaluate(text, x=X, w=W, results="y"), X * W)
    assert list(offload.evaluate(text, x=X, w=W, results=["total", "y"])) == ["total", "y"]
    with pytest.raises(ValueError, match="totl"):
        offload.evaluate(text, x=X, w=W, results="totl")


def test_many_results():
    results = offload.evaluate("; ".join(f"r{i} = x + {i}" for i in range(40)), x=0.5)
    assert list(results.values()) == [i + 0.5 for i in range(40)]


@pytest.mark.parametrize("layout", ["plain", "fortran", "strided", "unaligned", "big-endian"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_out(layout, dtype):
    out = LAYOUTS[layout](np.zeros(X.shape, dtype))
    assert offload.evaluate("x * w", x=X, w=W, out=out) is out
    assert_array_equal(out, X * W)


def test_out_of_any_integer_type_takes_the_low_bits():
    a = np.uint16([0, 7, 65535])
    expected = a + 1
    assert offload.evaluate("a + 1", a=a, out=a) is a
    assert_array_equal(a, expected)


def test_out_may_overlap_an_input():
    x = X.copy()
    offload.evaluate("x * w", x=x, w=x[0], out=x)
    assert_array_equal(x, X * X[0])
    x = X.copy()
    offload.evaluate("x * w", x=x[-2::-1], w=W[1:], out=x[1:])
    assert_array_equal(x[1:], X[-2::-1] * W[1:])


@pytest.mark.parametrize(
    ("text", "needs_room"),
    [
        ("x * x + w", False),
        ("x[::-1] + w", True),
        ("x.T + w", True),
        ("x - x[0]", True),
        ("x - x[3, 4]", True),
        ("x - x.max(axis=1, keepdims=True)", True),
        ("roll(x, 1) + x", True),
    ],
)
def test_only_an_elementwise_result_is_written_over_its_input(text, needs_room):
    x, w = RNG.standard_normal((2, 601, 601))
    expected = eval(text, vars(np) | {"x": x, "w": w})
    function = offload.compile(text)
    function(x=x, w=w, out=np.empty_like(x))
    tracemalloc.start()
    function(x=x, w=w, out=x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_array_equal(x, expected)
    assert (peak > x.nbytes) == needs_room


def test_out_for_some_of_several_results(tmp_path):
    function = offload.compile("y = x * w; total = sum(y)", results=["total", "y"])
    y, total = np.memmap(tmp_path / "y", np.float32, "w+", shape=X.shape), np.zeros(())
    assert function(x=X, w=W, out={"y": y})["y"] is y
    assert function(x=X, w=W, out={"total": total})["total"] is total
    assert_array_equal(y, X * W)
    assert_allclose(total, np.sum(X * W), 1e-5)
    with pytest.raises(TypeError, match="must be a dict"):
        function(x=X, w=W, out=y)


@pytest.mark.parametrize(
    ("out", "error", "words"),
    [
        (np.zeros(X.shape, int), TypeError, "int64 cannot hold"),
        (np.zeros(X.shape, "U3"), TypeError, "U3 cannot hold"),
        (np.zeros(3), ValueError, r"shape \(37, 53\)"),
        (np.broadcast_to(0.0, X.shape), ValueError, "read-only"),
        (np.ma.zeros(X.shape), TypeError, "masked"),
        ([], TypeError, "not list"),
        ({"z": np.zeros(X.shape)}, ValueError, "not a result"),
    ],
)
def test_a_wrong_out(out, error, words):
    with pytest.raises(error, match=words):
        offload.evaluate("x * w", x=X, w=W, out=out)


def test_kept_arrays_are_inputs_and_outputs_of_their_device():
    x, y = offload.keep(X.astype(">f4")[::-1]), offload.keep(np.zeros_like(X))
    assert (x.shape, x.dtype) == (X.shape, np.float32)
    with pytest.raises(ValueError, match="another device"):
        offload.evaluate("x * w", x=x, w=W, device=offload.Device("cpu", threads=1))
    assert offload.evaluate("x * w", x=x, w=W, out=y) is y
    assert_array_equal(y.read(), X[::-1] * W)
    assert_array_equal(offload.evaluate("x * w", x=y, w=x), X[::-1] * W * X[::-1])
    with pytest.raises(ValueError, match="second array"):
        offload.evaluate("x * w", x=x, w=W, out=x)
    with pytest.raises(ValueError, match=r"must have the shape \(37, 53\)"):
        offload.evaluate("x * w", x=x, w=W, out=offload.keep(X[0]))
    with pytest.raises(TypeError, match="float32, and a kept out must be too, not float64"):
        offload.evaluate("x * w", x=x, w=W, out=offload.keep(np.float64(X)))


@pytest.mark.parametrize("names", [("auto", "cpu"), ("cpu", "auto")])
def test_kept_arrays_serve_every_name_of_their_device(names):
    first, second = (offload.Device(name, memory=f"{len(names[0])}GiB") for name in names)
    x = offload.keep(X, device=first)
    assert_array_equal(offload.evaluate("x * w", x=x, w=W, device=second), X * W)


def test_numpy_reads_a_kept_array():
    x = offload.keep(X)
    assert repr(x) == "<offload.DeviceArray float32 (37, 53) on cpu>"
    assert_array_equal(np.asarray(x), X, strict=True)
    assert_array_equal(np.array(x, np.float64), np.float64(X), strict=True)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(x, copy=False)


def test_a_damaged_member_is_an_error(tmp_path):
    path = tmp_path / "x.npz"
    np.savez(path, x=np.ones((300, 300)))
    assert offload.evaluate("sum(x)", x=path) == 90000
    flip_bit(path, 300_000)
    with pytest.raises(ValueError, match=r"x\.npz:x is damaged"):
        offload.evaluate("sum(x)", x=path)
    with pytest.raises(ValueError, match=r"x\.npz:x is damaged"):
        offload.gemm(path, np.ones(300))


@pytest.mark.parametrize("n", [0, 3, -3, 200, 300, -300, 70_000, -70_000, 2**40])
def test_a_python_int_of_any_size_is_exact_and_takes_the_arrays_type(n):
    k = np.uint8([0, 7, 255])
    assert offload.evaluate("k * n - n", k=k, n=n).tolist() == [-n, 6 * n, 254 * n]
    assert offload.evaluate("k > n", k=k, n=n).tolist() == [x > n for x in k.tolist()]
    assert_array_equal(offload.evaluate("k & n", k=k, n=n), k & (n % 256), strict=True)
    assert offload.evaluate("n ** 4", n=n) == pytest.approx(n**4, rel=1e-15)


def test_an_integer_beyond_int64_loses_no_digits_unasked():
    assert offload.evaluate("x - n", x=np.uint64([2**63 + 5]), n=2**63 + 1) == [4]
    assert offload.evaluate("n % 10", n=2**63 + 1) == 9
    n = 2**64 + 1
    assert offload.evaluate("x / n", x=np.float32([2**65]), n=n) == [2]
    assert offload.evaluate("n / 4", n=2**70) == 2**68
    for formula, inputs in [("n % 10", {}), ("x - n", {"x": np.int64([5])})]:
        with pytest.raises(ValueError, match=r"pass float\(n\)"):
            offload.evaluate(formula, inputs, n=n)
    with pytest.raises(ValueError, match="64 bits cannot hold"):
        offload.evaluate("x * n", x=np.ones(2), n=10**400)


def test_an_argument_that_is_a_size_is_followed_from_call_to_call():
    head = offload.compile("x[:2 * n, n % 3] * gain + arange(0, 2 * n, step)[-1]", device="cpu")
    for n, gain, step in [(3, 2, 0.5), (3, 5, 0.5), (4, 2, 0.5), (3, 2, 0.75), (3, 7, 0.5)]:
        expected = X[: 2 * n, n % 3] * gain + np.arange(0, 2 * n, step)[-1]
        assert_array_equal(head(x=X, n=n, gain=gain, step=step), expected, strict=True)
    assert head.plan_count == 3
    for n in (np.int32(2), np.int32(-5), np.array(4), np.array(6), True):
        assert_array_equal(offload.evaluate("x[:n]", x=X, n=n, device="cpu"), X[:n])
    with pytest.raises(ValueError, match="whole number"):
        offload.evaluate("zeros(2 ** n)", n=-1, device="cpu")


def test_every_unread_name_of_a_tuple_is_a_result():
    text = "size = (2, 3); i, j = indices(size); a, b = x[:2]; c = einsum('i,j', a, a) * j[0, 1]"
    assert list(offload.evaluate(text, x=X, device="cpu")) == ["i", "b", "c"]

"""Views, made arrays and products in formulas, against NumPy."""

import random

import numpy as np
import pytest

from .reference import (
    assert_agree,
    assigned_names,
    epsilons,
    identical,
    normal,
    numpy_values,
    small_integers,
)
from .test_language import assert_points_at, refusal_of

INPUTS = {
    "v": normal(7, "float32"),
    "x": normal((5, 7), "float32", 1),
    "t": normal((3, 4, 5), "float32", 2),
    "z": normal((5, 7), "complex64", 3),
    "k": small_integers((5, 7), "int16"),
    "u": small_integers(7, "uint8"),
    "m": normal((5, 7), "float32", 4) > 0,
    "none": np.zeros((0, 7), np.float32),
}


def formula_of(cases):
    """A line for each case; those that assign names themselves stay as they are."""
    lines = (line.strip() for line in cases.replace(";", "\n").splitlines())
    return "\n".join(
        line if " = " in line else f"y{i} = {line}" for i, line in enumerate(lines) if line
    )


def assert_as_numpy(target, cases, inputs=INPUTS, compare=identical):
    """With NumPy's types, and its values in those types."""
    text = formula_of(cases)
    expected = numpy_values(text, inputs)
    actual = target.evaluate(text, inputs)
    lines = dict(line.split(" = ") for line in text.splitlines())
    types = {lines.get(n, n): (x.dtype, expected[n].dtype) for n, x in actual.items()}
    assert not {case: pair for case, pair in types.items() if pair[0] != pair[1]}
    assert_agree(
        {lines.get(n, n): x for n, x in actual.items()},
        {lines.get(n, n): x for n, x in expected.items()},
        compare,
    )


EXACT = {
    "indices": """
        x[1]; x[-1, -2]; x[:, 3]; x[1:4, ::2]; x[::-1, 5:1:-2]; x[-99:99]; x[99:-99:-3]; x[3:1]
        x[None:None:None]; x[:10**30:2**70]; t[..., 0]; t[1, ..., None, ::-1]; v[newaxis, 1:]
        x[1:][::2][0]; x[:len(x) // 2, x.shape[1] - 2:]; x[2, 3][None]; none[:, 2]; none[::-1]
        z[::2, 1:].imag; k[1:, ::-3]; m[::-1, 0]; v[True + 0:]
    """,
    "rearranged": """
        x.T; t.T; t.mT; v.T; transpose(t, (1, 2, 0)); t.transpose(-1, 0, 1); t.transpose([0, 2, 1])
        t.transpose(); swapaxes(t, 0, -1); t.swapaxes(1, 1); np.moveaxis(t, 0, -1)
        moveaxis(t, [0, 1], [-1, 0]); t.reshape(-1, 6); t.reshape((2, -1, 5)); reshape(x, 35)
        x.T.reshape(5, 7); t.reshape(6, 10, order="F"); x.T.ravel(); t.flatten("F"); x.copy()
        reshape(t, (6, 10), "F"); reshape(x, -1, "F"); reshape(x, (7, 5), "C")
        t.reshape(t.shape[::-1]); t.reshape(prod(t.shape[:2]), -1); x.reshape(x.shape + (1,))
        none.reshape(7, -1); x[:1, None].squeeze(); squeeze(x[:1, None], axis=1); v[0].reshape(1, 1)
        expand_dims(x, (0, -1)); broadcast_to(v, (2, 3, 7)); broadcast_to(v[0], 4); flip(t)
        flip(t, (0, 2)); fliplr(x); flipud(z); x.diagonal(); diagonal(x, -2); diagonal(x, 9)
        diagonal(t, 1, axis1=2, axis2=0); z.T; m.T
    """,
    "pieces": """
        roll(v, 2); roll(x, -9); roll(x, (1, -2), (0, 1)); roll(t, 1, (0, 2)); roll(x, (1, 2), 1)
        roll(v, 7); roll(none, 1, 0); pad(x, 1); pad(v, (0, 3), constant_values=nan)
        pad(x, ((1, 2), (3, 0)), constant_values=((1, 2), (3, 4))); pad(none, [(1, 0)])
        pad(x, 2, "edge"); pad(v, (9, 16), "wrap"); pad(v, (15, 6), mode="reflect"); pad(v, 0)
        pad(x, ((6, 1), (0, 2)), "symmetric"); pad(x[:1], 2, "reflect"); pad(m, 1)
        pad(k, 1, constant_values=2.5); concatenate([x, none, x[:2]]); concatenate((x, k), axis=-1)
        concatenate([v, x], axis=None); concatenate(t); concatenate([none, none], 1)
        concatenate([k[0], u]); concatenate([m, z]); stack([x, -x, x], axis=1); stack((v, u), -1)
        hstack([v, v[0]]); hstack([x, x[:, :1]]); vstack([v, x]); hstack([u, u], dtype=float32)
        array([[v[0], v[1]], [v[2], v[3]]]); array([1, 2, 3]); asarray([v, v])
    """,
    "computed": """
        (x + v).T; (x * 2)[1:] - (x * 2)[:-1]; (x + v).T.ravel()[::3]; max(t, axis=1)[::-1, 1]
        max(x[1:, ::2], axis=0); min(x.T, axis=1); argmax(x[::-1]); x[0, 0] * x; max(x)[None]
        roll(x + 1, 1, 0) + roll(x + 1, -1, 0); pad(x * 2, 1, "wrap")[2:, :-2]; diff(v)
        diff(x, 3, axis=0); diff(x, 9); diff(x, 0); diff(m); diff(x, prepend=v[0], append=x[:, :2])
        trace(k); t.astype(int).trace(1, 1, 2); a, b = x[:2]; a, b = b, a - b
        rows, columns = x.shape; x.reshape(columns, rows)
    """,
    "made": """
        arange(5); arange(2, 20, 3); arange(5, -7, -2); arange(3, 3); arange(stop=4, dtype=uint8)
        arange(0.1, 2, 0.3, dtype=float32); linspace(v[0], v[1], 9); linspace(v, x[0], 3, axis=1)
        arange(-1, 6, 1.3, dtype=float32)
        i, j = indices((3, 4)); indices(x.shape, int16); indices((2, 3), sparse=True)[1]
        p, q = meshgrid(v, x[:, 0]); meshgrid(v, u, t[0, 0], indexing="ij")[2]
        meshgrid(v, u, sparse=True)[0]; stack(meshgrid(v, v)); eye(3, dtype=float32)
        eye(3, 5, -1, int); identity(4, bool); zeros((2, 3), float32); ones(4, dtype=x.dtype)
        zeros((), int); full((2, 7), v); full(3, 7); full([2], True); zeros_like(z); ones_like(m)
        full_like(k, 2.5); zeros_like(x, dtype=uint8, shape=3); x * eye(5, 7, dtype="float32")
    """,
}
DOUBLE = """
    arange(0, 1, 0.1); arange(1.7, -3, -0.37); arange(0.5, 9, 1.5, dtype=int); linspace(0, 1)
    linspace(-pi, e, 1001); linspace(1, 2, 7, endpoint=False); linspace(1, 2, 1); linspace(1, 2, 0)
    linspace(-3, 7, 8, dtype=int); linspace(0, 1, 11, dtype=float32); linspace(1j, 2, 5); eye(2)
    zeros(3); ones((2, 0)); full(2, 1j); x * arange(7); x + ones(7); x + zeros(7, int)
    array([[-128], [127]], dtype=int8); array([0, 255], uint8); asarray(k, dtype=int8)
    v[:2] * array([0.1, 0.2]); concatenate([v, int32(u)]); concatenate([uint64(u), k[0]])
"""


@pytest.mark.parametrize("group", EXACT)
def test_values_are_numpys_own(target, group):
    assert_as_numpy(target, EXACT[group])


def test_values_in_double_precision(target):
    if target.supports("float64"):
        assert_as_numpy(target, DOUBLE)
    else:
        target.assert_float64_refused("y = linspace(0, 1)", {})


STREAMED = """
    x @ v; x[:, 0] @ x; v @ v; x @ x.T; x[:, :3] @ x[:3]; x[:, :1] @ x[:1]; t @ x; t @ t[:1].mT
    t @ x[:, 0]; none @ x.T; none.T @ none; z @ x.T; k @ v; dot(x[0, 0], x); x.dot(v); dot(t, t.mT)
    vdot(z, z.T); inner(x, x); inner(t, t); outer(x, v); trace(x)
"""
EINSUM = """
    einsum("ij,kj", x, x); einsum("ij, j -> i", x, v); einsum("ba", x); einsum("ij->", x)
    einsum("ii", x[:, :5]); einsum("ii->i", x[:, :5]); einsum("...j,jk->k...", t, x)
    einsum("i...,...", t, t[0, :1]); einsum("ij,ij,j->i", x, z, v); einsum("aB,,c", x, v[0], v)
    einsum("ij,kj,kl,l", x, x, x, v, optimize=True); einsum("bij,bkj->bik", t, t)
    einsum("ij,ij->ij", x, x[:1]); einsum("iji,jk", t[:, :, :3], x[:4]); einsum("ij,kj", none, x)
    einsum("ij,j->", m, v)
"""


@pytest.mark.parametrize("cases", [STREAMED, EINSUM], ids=["functions", "einsum"])
def test_small_products(target, cases):
    assert_as_numpy(target, cases, compare=epsilons(16, scale=8))


@pytest.mark.parametrize("real", ["float32", "float64"])
def test_matrix_products(target, real):
    if not target.supports(real):
        return
    inputs = {
        "a": small_integers((33, 21), real),
        "b": small_integers((21, 18), "float32", 1),
        "t": small_integers((2, 33, 21), real, 2),
        "z": small_integers((18, 21), np.promote_types(real, "complex64"), 3),
        "u": small_integers((21, 18), "uint8", 4),
    }
    cases = """
        a @ b; a.T @ a; (a + 1) @ (b * 2) - 1; a @ b @ b.T; a[::-1, 1:] @ b[1:]; t @ b; b.T @ t.mT
        t @ t.mT; matmul(t[:, None].mT, t); z @ z.T.conj(); a @ z.T; a @ u; sum(a @ b, axis=0)
        einsum("bij,jk,lk->bil", t, b, b); einsum("bij,bik", t, t); dot(b.T, t.mT)
    """
    assert_as_numpy(target, cases, inputs)


def test_products_of_integers_are_exact(target):
    k = small_integers((20, 30), "int16") * np.int16(4000)
    inputs = {"k": k, "m": k > 27000, "w": np.ones(20, np.float32)}
    text = formula_of("""
        k @ k.T; k[:, :2] @ k[:2]; dot(k[0], k[1]); m @ m.T; m[0] @ m[1]; m @ k.T; diff(uint8(m))
        einsum("ij,ij,ij->i", k, k, k); einsum("ij,k", m, k[0]); einsum("ij->i", m)
    """)
    wide = numpy_values(text.replace("uint8", "int64"), inputs | {"k": k.astype(int)})
    actual = target.evaluate(text + "\nlight = k @ k[0] * w", inputs)
    assert actual.pop("light").dtype == np.float32
    assert [x.dtype for x in actual.values()] == [x.dtype for x in wide.values()]
    assert_agree(actual, wide, identical)


def test_weak_values_stay_single_through_views_and_pieces(float32_device):
    text = formula_of("""
        x * (m * 0.5)[::-1]; x * mean(m, axis=0)[2]; x / (1 + (m * 0.5)[0, 0]); x * roll(m / 2, 1)
        x * pad(sum(m[:, 2:], axis=0), 1); x[:, :3] * [0.25, 1, pi]; x[:, :3] @ [1, -2, 1]
        diff(v, prepend=0); x[:, :5] * (m * 0.5 @ m.T); sum(m, axis=0)[3] * x
    """)
    text += "\nw = pad(m, 9, 'wrap') * 0.5\nproduct = x[0, 0] * (w @ w.T)"
    actual = float32_device.evaluate(text, INPUTS, [n for n in assigned_names(text) if n != "w"])
    assert {x.dtype.name for x in actual.values()} == {"float32"}
    expected = numpy_values(text, INPUTS)
    assert_agree(actual, {name: expected[name] for name in actual}, epsilons(4))


def random_step(rng, shape):
    """Something to do to an array `{}` of this shape."""
    rank, size = len(shape), int(np.prod(shape))
    if not rank:
        return "{}[None]"
    axis = rng.randrange(-rank, rank)

    def index(length):
        if length and rng.random() < 0.2:
            return str(rng.randrange(-length, length))
        start, stop = (rng.choice(["", "", rng.randint(-length - 1, length + 1)]) for _ in "ab")
        return f"{start}:{stop}:{rng.choice([1, 1, 2, -1, -1, -3])}"

    factor = rng.choice([n for n in range(1, size + 1) if size % n == 0] or [1])
    mode = rng.choice(
        ["constant", "edge", "wrap", "reflect", "symmetric"] if size else ["constant"]
    )
    widths = [(rng.randrange(3), rng.choice([0, 1, 5])) for _ in shape]
    return rng.choice(
        [
            "{}[" + ", ".join(map(index, shape[: rng.randint(1, rank)])) + "]",
            "{}[..., " + index(shape[-1]) + "]",
            f"{{}}.transpose({rng.sample(range(rank), rank)})",
            f"{{}}.reshape(-1, {factor})",
            f"{{}}.reshape({factor}, 1, -1)",
            f"flip({{}}, {axis})",
            f"roll({{}}, {rng.randint(-9, 9)}, {rng.choice([axis, None])})",
            f"pad({{}}, {widths}, '{mode}')" if size < 500 else "{}.T",
            f"broadcast_to({{}}, {(2, *shape)})" if rank < 5 else "{}.ravel()",
            f"diagonal({{}}, {rng.randint(-1, 1)}, -1, 0)" if rank > 1 else "{}[:, None]",
            f"concatenate([{{0}}, -{{0}}], {axis})",
            f"diff({{}}, axis={axis})",
            f"sum({{}}, {axis})",
            f"({{}} + arange({shape[-1]}, dtype=float32))",
        ]
    )


def random_chains(seed, count, inputs):
    rng = random.Random(seed)
    for _ in range(count):
        chain = rng.choice(list(inputs))
        for _ in range(rng.randint(2, 6)):
            shape = numpy_values(f"y = {chain}", inputs)["y"].shape
            chain = random_step(rng, shape).format(chain)
        yield chain


CHAINED = {
    "a": small_integers((4, 6, 5), "float32"),
    "f": np.asfortranarray(small_integers((12, 10), "float32", 1)),
    "s": small_integers((9, 40), "float32", 2)[::-1, ::2],
}


@pytest.mark.parametrize("seed", range(8))
def test_random_chains_of_views(host, seed):
    assert_as_numpy(host, "\n".join(random_chains(seed, 40, CHAINED)), CHAINED)


def test_a_few_random_chains_on_each_back_end(target):
    assert_as_numpy(target, "\n".join(random_chains(100, 4, CHAINED)), CHAINED)


def test_eight_dimensions(host):
    cases = """
        h @ h; roll(h, 1, (0, 1, 2, 3, 4, 5, 6, 7)); pad(h[0, 0, 0], (1, 0), "edge")
        pad(h, 1, constant_values=(1, 2))[::2, ::2]; indices((1,) + h.shape[1:], sparse=True)[7]
    """
    assert_as_numpy(host, cases, {"h": small_integers((2,) * 6 + (5, 5), "float32")})


ERRORS = {
    "x«[5]»": "index 5 is out of bounds for axis 0 of shape (5, 7)",
    "x«[:, -8]»": "axis 1 of shape (5, 7)",
    "x«[0, 0, 0]»": "too many indices for shape (5, 7)",
    "x«[..., ...]»": "only once",
    "x«[::0]»": "step cannot be 0",
    "x«[]»": "expected an index",
    "x[1:2:3«:»4]": "a comma or ]",
    "x[:«len(x) / 2»]": "divide with //",
    "x[«2**62»]": "too large",
    "x[:«argmax(v)»]": "known before the formula runs",
    "a, b = «x»": "5 items",
    "a, b = «v[0]»": "single number",
    "a, b = «arange(10**9)»": "whole array",
    "meshgrid(v, v)«[2]»": "2 items",
    "meshgrid(v, v)«[0, 1]»": "array()",
    "«[1, 2]» * 2": "array(...)",
    "«array([v, x])»": "(7,) and (5, 7)",
    "«v.mT»": "1 dimension",
    "«x.transpose(0)»": "2 axes of shape (5, 7)",
    "«x.transpose(0, -2)»": "given twice",
    "«swapaxes(x, 0, 2)»": "axis 2 is out of bounds",
    "«moveaxis(t, (0, 1), 2)»": "a destination for each",
    "«x.reshape(6, 6)»": "(5, 7) cannot become (6, 6)",
    "«x.reshape(-1, 2)»": "(5, 7) does not divide",
    "«none.reshape(-1, 0)»": "no size fits",
    "«x.reshape(-1, -1)»": "only one",
    "«x.reshape(None)»": "cannot be None",
    "x.ravel(«'K'»)": '"C" or "F"',
    "«x.squeeze(0)»": "(5, 7) is not of length 1",
    "«broadcast_to(x, 7)»": "(5, 7) does not broadcast to (7,)",
    "«fliplr(v)»": "1 dimension",
    "«trace(v)»": "the shape is (7,)",
    "«roll(t, (1, 2), (0, 1, 2))»": "2 shifts for 3 axes",
    "«pad(x, -1)»": "slice it",
    "pad(x, «(1, 2, 3)»)": "(before, after)",
    "pad(x, 1, «'mean'»)": '"reflect" or "symmetric"',
    "pad(x, 1, 'edge', constant_values=«1»)": 'mode="constant"',
    "«pad(none, 1, 'edge')»": "is empty",
    "«pad(k, 1, constant_values=nan)»": "float64()",
    "«diff(x, -1)»": "negative",
    "«diff(x, prepend=v)»": "(7,) and (5, 7)",
    "«concatenate([x, x.T])»": "(5, 7) and (7, 5) must agree in all but axis 0",
    "«concatenate([1, 2])»": "use stack",
    "«concatenate([])»": "at least one",
    "«stack([x, v])»": "(5, 7) and (7,)",
    "«zeros(-1)»": "negative",
    "zeros(«2.0»)": "whole number",
    "zeros(2, «3»)": "the type must be",
    "«full(3, v)»": "(7,) does not broadcast to (3,)",
    "«full(3, 300, dtype=uint8)»": "out of bounds for uint8",
    "«array([300], dtype=int8)»": "out of bounds for int8",
    "«array([[1, 2], [3, 256]], uint8)»": "out of bounds for uint8",
    "«asarray(-1, dtype=uint8)»": "out of bounds for uint8",
    "«int8(300)»": "out of bounds for int8",
    "«uint16([1, -1])»": "out of bounds for uint16",
    "«uint64(2**70)»": "out of bounds for uint64",
    "«full_like(u, -1)»": "out of bounds for uint8",
    "«arange(0, 1, 0)»": "step cannot be 0",
    "«arange(nan)»": "finite",
    "«linspace(0, 1, -1)»": "negative",
    "meshgrid(v, indexing=«'yx'»)": '"xy" or "ij"',
    "«x @ x»": "(5, 7) and (5, 7) do not line up",
    "«x @ 2»": "multiply with *",
    "«t @ t[:2].mT»": "(3, 4, 5) and (2, 5, 4) do not broadcast",
    "«inner(x, x.T)»": "axis 1 of the second",
    "«vdot(x, v)»": "as many elements",
    "einsum(«x», [0, 1])": "subscripts first",
    "«einsum('ij,j', x)»": "for 2 operands, not 1",
    "«einsum('i', x)»": "each axis of shape (5, 7)",
    "«einsum('abcdefghijk...', x)»": "each axis of shape (5, 7)",
    "«einsum('i1', x)»": "only letters",
    "«einsum('...i...', x)»": "... once",
    "«einsum('ii', x)»": "must be of length 5",
    "«einsum('ij,i', x, v)»": "of shape (7,), must be of length 5",
    "«einsum('ij->ii', x)»": "`i` once",
    "«einsum('ij->k', x)»": "only if an operand has it",
    "«einsum('...j->j', x)»": "needs ... too",
}


@pytest.mark.parametrize("marked", ERRORS)
def test_errors_point_at_the_place(host, marked):
    assert_points_at(host, marked, ERRORS[marked], INPUTS)


LIMITS = {
    "zeros((2**32, 2**32))": "too many elements",
    "arange(1e300)": "too many elements",
    "arange(-2**63, 2**64 - 1)": "too many elements",
    "eye(2**30)": "too many elements",
    "pad(x, 2**61)": "too many elements",
    "concatenate([zeros(2**54)] + [v])": "too many elements",
    "x.reshape(2**40, 2**40, -1)": "too many elements",
    "ones((2**30, 9)) @ ones((9, 2**30))": "too many elements",
    "a = ones(2**30); einsum('i,j,k', a, a, a)": "too many elements",
    "meshgrid(ones(2**30), ones(2**30))[0]": "too many elements",
    "zeros((1, 1, 1, 1, 1, 1, 1, 1, 1))": "8 dimensions",
    "expand_dims(t, (0, 1, 2, 3, 4, 5))": "8 dimensions",
    "x[" + "None," * 99 + "]": "8 dimensions",
    "einsum('abc,def,ghi', t, t, t)": "8 dimensions",
    "dot(t[None, None, None], t[None, None, None].mT)": "8 dimensions",
    "a = [1]\n" + "a = [a, a]\n" * 5000: "8 dimensions",
    "a = [1]\n" + "a = a + a\n" * 99: "1000 items",
    "a = [" + "1," * 999 + "]\n" + "a = a[:]\n" * 5000: "50000 in all",
    "einsum('" + "i," * 64 + "i'" + ", v" * 65 + ")": "64 operands",
    "pad(v, 2**40, 'wrap')": "1000 in one chain",
    "diff(zeros(2**50), 2**40)": "1000 in one chain",
}


@pytest.mark.parametrize("text", LIMITS, ids=lambda text: text[:40])
def test_limits(host, text):
    assert LIMITS[text] in refusal_of(host, text, INPUTS)

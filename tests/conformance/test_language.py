"""What docs/formulas.md promises and random formulas do not reach: errors, limits, rewrites,
differences from NumPy, passes, and the device without float64."""

import time

import numpy as np
import pytest

from liboffload import STATUS_INVALID, Formula, OffloadError

from .reference import assert_agree, epsilons, identical, normal, numpy_values, widened

X = np.array([[1.5, -2, 3], [4, 0, 6.25]], np.float32)
INPUTS = {"x": X, "v": X[0], "m": X > 1, "z": X + 1j * X[::-1], "d": X.astype(float), "n": 3}


def value_of(target, text, inputs=INPUTS):
    return target.evaluate(text, inputs, ["result"])["result"]


def refusal_of(target, text, inputs=INPUTS):
    with pytest.raises(OffloadError) as refusal:
        value_of(target, text, inputs)
    assert refusal.value.status == STATUS_INVALID
    return str(refusal.value)


def assert_points_at(target, marked, remedy, inputs=INPUTS):
    """The place is marked «so» in the formula."""
    before, place, after = marked.replace("»", "«").split("«")
    message, quote, carets = refusal_of(target, before + place + after, inputs).split("\n")
    start = before.split("\n")[-1]
    assert remedy in message
    assert quote == "    " + start + place + after.split("\n")[0]
    assert carets == "    " + " " * len(start) + "^" * max(len(place), 1)


ERRORS = {
    "«»": "write one",
    "x +«»": "continues only inside brackets",
    "x «x»": "expected an operator",
    "sum«(»x": "add )",
    "a = sum«(»x\nb = a": "add )",
    "sum(x)«)»": "end of the line",
    "«2x»": "put * between",
    "é = x\né «\N{MULTIPLICATION SIGN}» 2": "type *",
    "x «$» 2": "remove it",
    "x.astype(«'»float32)": "never closed",
    "«x + 1»\ny = x": "write name = ...",
    "a, «x + 1» = x, x": "give a name",
    "«sum(x)» += 1": "give a name",
    "0 < x «<» 1": "(a > 0) & (b > 0)",
    "m «and» m": "&, | and ~",
    "x «if» m else 0": "where(condition, a, b)",
    "«import» numpy": "leave the line out",
    "«x[x > 0]»": "where(mask, x, nan)",
    "v«[:, :]»": "1 dimension",
    "x.shape«[2]»": "(2, 3)",
    "«x.shape» * 2": ".shape[0]",
    "x.«sum» + 1": "x.sum()",
    "x.«flat»": "there are .real",
    "total = sum(x)\ny = x / «totl»\ny": "did you mean `total`",
    "«np.x»": "NumPy's `x`",
    "«math».sqrt(x)": "leave out `math.`",
    "«sqr(x)»": "did you mean `sqrt`",
    "«norm(x)»": "linalg.norm",
    "«float16(x)»": "float32()",
    "«x << 1»": "int64()",
    "«0x1G»": "base 16",
    "«0x1_0000_0000_0000_0000»": "64 bits",
    "«uint64(m) & int8(m)»": "no integer type",
    "1 + «int8(100) ** 10»": "power overflows int64",
    "1 + «sum»": "call it",
    "«load('x.npy')»": "as an input",
    "1 + «x / sum(x, axis=1)»": "keepdims=True",
    "«x ^ 2»": "**",
    "«m - m»": "use ^",
    "«-m»": "~",
    "«floor(z)»": ".real",
    "«(m + 1) ** -1»": "-1.0",
    "«where(m)»": "where(condition, x, y)",
    "sqrt(x, x, «x»)": "sqrt(x, out)",
    "sum(x, «axes=0»)": "sum(a, axis,",
    "sum(x, 0, «axis=1»)": "given twice",
    "sum(x, axis=«2»)": "2 dimensions",
    "sum(x, axis=(0, «-2»))": "given twice",
    "argmax(x, axis=«(0, 1)»)": "just one axis",
    "max(x, «v»)": "maximum",
    "max(x, «0.5»)": "maximum",
    "max(n, «2»)": "maximum",
    "std(x, ddof=«n»)": "known before the formula runs",
    "sum(x, dtype=«float16»)": "float32, float64",
    "sum(x, dtype=«bool»)": "convert the array or the result",
    "mean(x, dtype=«int»)": "convert the array or the result",
    "var(z, dtype=«float32»)": "convert the array or the result",
    "clip(x, min=1, a_min=«2»)": "each bound once",
    "«float(x)»": "float64()",
    "«complex(1j, 2)»": "a + 1j * b",
    "«histogram(x)»": "histogram(...)[0]",
    "histogram(x, range=«(0, 1, 2)»)[0]": "range=(0, 1)",
    "«histogram(x, range=(1, 0))»[0]": "lower end first",
    "«histogram(x, bins=65537)»[0]": "65536",
    "«histogram(x, weights=v)»[0]": "must agree",
    "«histogram(z)»[0]": "abs(z)",
}


@pytest.mark.parametrize("marked", ERRORS)
def test_errors_point_at_the_place_and_give_a_remedy(host, marked):
    assert_points_at(host, marked, ERRORS[marked])


LIMITS = {
    "length": ("x" + " " * 65536, "65536"),
    "brackets": ("(" * 30000 + "x" + ")" * 30000, "200 deep"),
    "signs": ("-" * 60000 + "x", "200 deep"),
    "chain": ("x" + "+x" * 30000, "1000 in one chain"),
    "methods": ("z" + ".conj()" * 9000, "1000 in one chain"),
    "operations": ("".join(f"a=argmax(z+{i})\n" for i in range(3500)), "50000 operations"),
    "dimensions": ("x[" + "None," * 7 + "]", "8 dimensions"),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_limits_refuse_quickly(host, limit):
    text, cause = LIMITS[limit]
    start = time.process_time()
    assert cause in refusal_of(host, text)
    assert time.process_time() - start < 5


def test_limits_on_inputs(host):
    assert "256" in refusal_of(host, "x0", {f"x{i}": X for i in range(257)})
    long = np.broadcast_to(np.float32(1), 2**28)
    with pytest.raises(OffloadError, match="too many elements"):
        Formula(host.device, "sum(x * x[:, None])", {"x": long})


def test_formulas_within_the_limits_run(host):
    assert value_of(host, "(" * 199 + "n" + ")" * 199) == 3
    assert (value_of(host, "x" + "+x" * 999) == 1000 * X).all()
    shared = "y = x\n" + "y = (y + y) / 2\n" * 400 + "y[:, None]"
    assert (value_of(host, shared) == X[:, None]).all()


@pytest.mark.parametrize(
    "text",
    [
        "y = -2**2 + 2**3**2 - 7 // 2 * 3 % 4 + 2**-1",
        "y = 0x3F_FF & 0b1010_1010 | 0o17 << 2 + 1 >> 1; z = -9223372036854775808",
        "y = (1 | 6 ^ 3 & 5) + 1_000 + .5 + 5. + 1E-1",
        "y = (x +  # a comment\n x) \\\n * 2;",
        "y = numpy.abs(x).max(1,) * np.float32(np.pi)",
        "e = 2; x = x * e; y = x + np.e",
        "y = clip(x, a_min=0, a_max=3) + x.clip(max=1) + clip(x, None, None)",
        "y = round(d / 7, 2) + around(d * 70, -1) + round(z / 4, decimals=1) + round(1250, -2)",
        "y = sum(x, dtype=float64); s = mean(d, 0, 'float32'); t = sum(x, dtype=int)",
        "y = linalg.norm(x, 'fro') + np.linalg.norm(x, 2, axis=1)",
        "y = x * float(sum(d)) * complex(n) * complex(sum(d), n) + int(2.5)",
        "y = 2 ** -n; s = x * 10 ** (7 * n); t = n**2; u = 2 ** sum(m); w = x * n**40",
        "y = histogram(x, 3, [0, n], weights=z)[0]",
    ],
)
def test_spellings_mean_what_they_do_in_python(host, text):
    actual, expected = host.evaluate(text, INPUTS), numpy_values("numpy = np\n" + text, INPUTS)
    assert {n: x.dtype for n, x in actual.items()} == {n: expected[n].dtype for n in actual}
    assert_agree(actual, {name: expected[name] for name in actual}, epsilons(2))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10 ** 20", 1e20),
        ("2 ** 62", 2**62),
        ("2 ** n", 8.0),
        ("10 ** (5 * n)", 1e15),
        ("1 // 0", 0),
        ("sum(m) % 0", 0),
        ("1 / 0", np.inf),
        ("True + True", True),
        ("sum(square(m))", 4),
        ("sum(sqrt(m))", 4.0),
        ("(10**6 * n) ** 4", 8.1e25),
        ("(1 << n) - 1", 7),
        ("2 ** 63", 2**63),
        ("float32(3 + 4j)", np.float32(3)),
        ("nanmax(x * nan)", np.float32("nan")),
        ("max(where(m, z, nan))", np.complex64(complex(np.nan, np.nan))),
    ],
)
def test_documented_differences(host, text, expected):
    actual, expected = value_of(host, text), np.asarray(expected)
    assert actual.dtype == expected.dtype
    assert identical(actual, expected)


@pytest.mark.parametrize(
    ("written", "computed"),
    [
        ("abs(z) ** 2", "square(abs(z))"),
        ("x ** 3", "x * x * x"),
        ("x ** 4", "(x * x) * (x * x)"),
        ("z ** 16", "square(square(square(square(z))))"),
        ("x ** -1", "reciprocal(x)"),
        ("x ** -2", "square(1 / x)"),
        ("x ** 0.5", "sqrt(x)"),
        ("(z / x).imag", "z.imag / x"),
    ],
)
def test_rewrites(host, written, computed):
    inputs = {"x": normal(1009, "float32"), "z": normal(1009, "complex64", seed=1)}
    inputs["x"][0] = -np.inf
    assert identical(value_of(host, written, inputs), value_of(host, computed, inputs)).all()


def test_a_squared_modulus_takes_no_root(host):
    z = np.array([1 + 1j, 2 + 3j, complex(np.inf, np.nan)], np.complex64)
    assert identical(value_of(host, "abs(z) ** 2", {"z": z}), np.array([2, 13, np.nan])).all()


@pytest.mark.parametrize(
    "text",
    [
        "histogram(x + 1e8, bins=16)[0]",
        "histogram(x * 0 + 1e20)[0]",
        "histogram(x * 5e37, bins=8, range=(-3e38, 3e38))[0]",
    ],
)
def test_bins_that_the_type_cannot_tell_apart_are_refused(host, text):
    assert "fewer bins or another range" in refusal_of(host, text)


SOFTMAX = "t = exp(x - max(x, axis=1, keepdims=True)); y = t / sum(t, axis=1, keepdims=True)"


@pytest.mark.parametrize(
    ("text", "columns", "passes"),
    [
        (
            "y = x + 1; a = sum(x); b = var(x); c = argmax(x); r = max(x, axis=1); s = sum(x, 0)",
            512,
            1,
        ),
        ("y = sqrt(sum(x * x)) / max(x) + x.size", 512, 1),
        ("y = x / max(x)", 512, 2),
        ("y = mean(abs(x - mean(x, axis=0)))", 512, 2),
        ("y = x / linalg.norm(x, axis=1)[:, None]", 512, 1),
        (SOFTMAX, 512, 1),
        (SOFTMAX, 1025, 3),
        ("y = histogram(x, range=(-2, 2), bins=8)[0]", 512, 1),
        ("y = histogram(x, bins=2)[0]", 512, 2),
    ],
)
def test_passes(host, float32_device, text, columns, passes):
    for target in (host, float32_device):
        target.check(text, {"x": normal((40, columns), "float32")}, epsilons(64))
        assert target.passes == passes


def awkward_values(dtype):
    """Every magnitude, with the ties of float32's rounding and their neighbours."""
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        spread = random.integers(limits.min, limits.max, 4096, dtype)
        spread >>= random.integers(0, limits.bits, 4096).astype(dtype)
        ties = [
            (odd << shift) + nudge
            for odd in (2**24 + 1, 2**24 + 3, 2**25 - 1)
            for shift in range(40)
            for nudge in (-1, 0, 1)
        ]
        edges = [0, limits.min, limits.max, *ties, *(-tie for tie in ties)]
        return np.append(
            spread, np.array([n for n in edges if limits.min <= n <= limits.max], dtype)
        )
    singles = (
        random.integers(0, 0x7F7FFFFF, 4096, np.int32) >> random.integers(0, 2, 4096, np.int32) * 9
    )
    ties = (singles.view("float32").astype(float) + (singles + 1).view("float32")) / 2
    edges = [0, np.inf, np.nan, 5e-324, 2.0**-150, 2.0**-149, 1e300, 2.0**128 - 2.0**103]
    values = np.append(ties, edges)
    values = np.concatenate([values, np.nextafter(values, 0), np.nextafter(values, np.inf)])
    return np.append(values, -values).view(dtype)


@pytest.mark.parametrize("dtype", ["float64", "complex128", "int32", "uint32", "int64", "uint64"])
def test_float32_of_wide_inputs_needs_no_float64(float32_device, dtype):
    x, single = awkward_values(dtype), "complex64" if dtype == "complex128" else "float32"
    actual = value_of(float32_device, f"{single}(x)", {"x": x})
    with np.errstate(over="ignore"):
        expected = x.astype(single).view("float32")
    assert actual.dtype == single
    assert identical(actual.view("float32"), expected).all()
    assert (np.signbit(actual.view("float32")) == np.signbit(expected))[expected == 0].all()


@pytest.mark.parametrize(
    "expression",
    [
        "x / sum(where(m, 1.0, 0.0))",
        "x / float(sum(where(m, 1.0, 0.0)))",
        "x / sum(where(m, 1.0, 0.5), axis=0)",
        "x * mean(m, axis=1)[:, None] * std(m)",
        "x * sqrt(sum(m, axis=0)) * (m / 2)",
        "z * exp(1j * pi * m / n)",
        "x * (sum(m, axis=0) // 2) / int(sum(x))",
        "float32(d[None]) * x + sum(d, dtype=float32)",
    ],
)
def test_weak_values_need_no_float64(float32_device, expression):
    actual = float32_device.evaluate(f"y = {expression}", INPUTS)
    assert actual["y"].dtype in (np.float32, np.complex64)
    assert_agree(actual, numpy_values(f"y = {expression}", widened(INPUTS)), epsilons(8))


@pytest.mark.parametrize(
    ("marked", "remedy"),
    [
        ("float32(x + «d» * 2)", "float32(d)"),
        ("x + «float64(x)»", "float32()"),
        ("where(«mean(m, axis=0)» > 0.6, x, 0)", "float32()"),
        ("«int16(x) * 0.5»", "float32()"),
    ],
)
def test_float64_is_refused_where_it_arises(float32_device, marked, remedy):
    assert_points_at(float32_device, marked, remedy)

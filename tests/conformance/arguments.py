"""The functions under test, and ordinary, extreme and special arguments for them."""

import numpy as np

REAL_FUNCTIONS = {
    "exponential": "exp exp2 expm1 log log2 log10 log1p cbrt",
    "circular": "sin cos tan arcsin arccos arctan",
    "hyperbolic": "sinh cosh tanh arcsinh arccosh arctanh",
    "special": "erf erfc expit",
}


def calls(names, argument):
    return "\n".join(f"{name}_{argument} = {name}({argument})" for name in names)


def special_values(dtype):
    limits = np.finfo(dtype)
    extremes = [limits.smallest_subnormal, limits.tiny, limits.eps, limits.max, np.inf]
    positive = np.array([0, 0.5, 1, 1.5, 2, 2.5, 3, np.pi / 2, np.pi, 1e10, *extremes], dtype)
    return np.concatenate([positive, -positive, np.array([np.nan], dtype)])


def samples(dtype, seed, count=2000):
    """Random bits reach every exponent; the rest crowd where functions change their method."""
    rng = np.random.default_rng(seed)
    bits = np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)
    overflow = 1.5 * np.log(np.finfo(dtype).max)
    spans = [rng.uniform(-limit, limit, count) for limit in (1, 4, 30, overflow, 1e5)]
    near_one = 1 + rng.normal(size=count) * 10 ** rng.uniform(-8, 0, count)
    near_axes = rng.integers(-999, 999, count) * (np.pi / 2)
    return np.concatenate([bits[~np.isnan(bits)], *spans, near_one, near_axes], dtype=dtype)


def pairs(dtype, count=2000):
    """Every two special values, then ordinary ones."""
    grid = np.meshgrid(special_values(dtype), special_values(dtype))
    x, y = samples(dtype, 1, count), samples(dtype, 2, count)
    count = min(len(x), len(y))
    shuffled = np.random.default_rng(3).permutation(y)
    return {
        "x": np.concatenate([grid[0].ravel(), x[:count], x[:count]]),
        "y": np.concatenate([grid[1].ravel(), y[:count], shuffled[:count]]),
    }


def from_parts(real, imag):
    """Unlike real + 1j * imag, this keeps infinities and the signs of zeros."""
    z = np.empty(real.shape, np.promote_types(real.dtype, np.complex64))
    z.real, z.imag = real, imag
    return z


def complex_samples(dtype):
    """Every two special parts, which puts points on both sides of each branch cut; then others."""
    return from_parts(*pairs(np.finfo(dtype).dtype, 300).values())


def complex_pairs(dtype):
    """Every two numbers with the parts that decide special results, then ordinary ones."""
    parts = np.array([0, -0.0, 1, -2.5, np.inf, -np.inf, np.nan], np.finfo(dtype).dtype)
    special = from_parts(*np.meshgrid(parts, parts)).ravel()
    z, w = np.meshgrid(special, special)
    return {"z": z.ravel(), "w": w.ravel()}

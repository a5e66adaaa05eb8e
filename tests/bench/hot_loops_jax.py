"""The hot loops for JAX.

Some are their NumPy text with jax.numpy for `np`. The others are written out, because they assign,
loop or have a shape that depends on data, or because another form is faster.
"""

import types
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from hot_loops import HotLoop, Results, functions
from hot_loops.inputs import Arguments


def with_jax_numpy() -> dict[str, Any]:
    names = {**vars(functions), "np": jnp, "erf": jax.scipy.special.erf}
    for name, value in vars(functions).items():
        if isinstance(value, types.FunctionType):
            names[name] = types.FunctionType(value.__code__, names)
    return names


AS_WRITTEN = with_jax_numpy()


def coil_combine(coils: Any) -> Results:
    power = sum(coil.real**2 + coil.imag**2 for coil in coils)
    return {"combined": jnp.sqrt(power).astype(jnp.complex64)}


def azimuthal_average(image: Any, valid: Any, xc: Any, yc: Any, rings: int) -> Results:
    rows, columns = jnp.indices(image.shape, sparse=True)
    ring = jnp.rint(jnp.sqrt((columns - xc) ** 2 + (rows - yc) ** 2)).astype(jnp.int32).ravel()
    weights = jnp.where(valid, image, 0).astype(float).ravel()
    total = jnp.bincount(ring, weights, length=rings)
    pixels = jnp.bincount(ring, valid.astype(jnp.int32).ravel(), length=rings)
    return {"profile": total / jnp.maximum(pixels, 1)}


def ising_half_sweep(spins: Any, colour: Any, u: Any, beta: Any) -> Results:
    around = sum(jnp.roll(spins, shift, axis) for shift in (1, -1) for axis in (0, 1))
    flips = (u < jnp.exp(-2 * beta * (around * spins).astype(jnp.float64))) & colour
    spins = jnp.where(flips, -spins, spins)
    return {"spins": spins, "magnetisation": jnp.sum(spins)}


def heat(u: Any, alpha: Any, steps: int) -> Results:
    def step(_: Any, u: Any) -> Any:
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        return u + jnp.pad(alpha * (around - 4 * u[1:-1, 1:-1]), 1)

    return {"u": lax.fori_loop(0, steps, step, u, unroll=2)}


def gray_scott(u: Any, v: Any, du: Any, dv: Any, feed: Any, kill: Any, steps: int) -> Results:
    def step(_: Any, state: Results) -> Results:
        after: Results = AS_WRITTEN["gray_scott"](state["u"], state["v"], du, dv, feed, kill, 1)
        return after

    last: Results = lax.fori_loop(0, steps, step, {"u": u, "v": v}, unroll=2)
    return last


def wave_3d(previous: Any, u: Any, velocity: Any, dt: Any, dx: Any, steps: int) -> Results:
    courant = (velocity * dt / dx) ** 2

    def step(_: Any, state: Any) -> Any:
        previous, u = state
        around = u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
        around += u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2]
        return u, 2 * u - previous + courant * jnp.pad(around - 6 * u[1:-1, 1:-1, 1:-1], 1)

    previous, u = lax.fori_loop(0, steps, step, (previous, u), unroll=2)
    return {"previous": previous, "u": u}


def nbody(position: Any, velocity: Any, mass: Any, dt: Any, softening: Any) -> Results:
    offsets = [x - x[:, None] for x in position.T]
    distance2 = sum(offset**2 for offset in offsets) + softening**2
    pull = mass / (distance2 * jnp.sqrt(distance2))
    velocity += dt * jnp.stack([jnp.sum(offset * pull, axis=1) for offset in offsets], axis=1)
    return {"position": position + dt * velocity, "velocity": velocity}


def kmeans_step(points: Any, centres: Any) -> Results:
    distances = ((points[:, None, :] - centres) ** 2).sum(axis=2)
    labels = distances.argmin(axis=1)
    counts = jnp.bincount(labels, length=len(centres))
    centres = jax.ops.segment_sum(points, labels, len(centres)) / jnp.maximum(counts, 1)[:, None]
    return {"labels": labels, "centres": centres, "inertia": distances.min(axis=1).sum()}


def welch(signal: Any, rate: Any, size: int) -> Results:
    halves = signal[: len(signal) - len(signal) % (size // 2)].reshape(-1, size // 2)
    segments = jnp.concatenate([halves[:-1], halves[1:]], axis=1)
    segments -= segments.mean(axis=1, keepdims=True)
    window = np.hanning(size)
    spectra = jnp.fft.rfft(segments * window)
    power = jnp.mean(spectra.real**2 + spectra.imag**2, axis=0) / (rate * np.sum(window**2))
    return {"frequency": np.fft.rfftfreq(size) * rate, "power": power.at[1:-1].multiply(2)}


def mandelbrot(x: Any, y: Any, steps: int) -> Results:
    c = x + 1j * y[:, None]

    def step(_: Any, state: Any) -> Any:
        z, counts = state
        inside = z.real**2 + z.imag**2 <= 4
        return jnp.where(inside, z * z + c, z), counts + inside

    start = jnp.zeros_like(c), jnp.zeros(c.shape, int)
    return {"counts": lax.fori_loop(0, steps, step, start)[1]}


def remap(image: Any, x: Any, y: Any, palette: Any) -> Results:
    # NumPy's int64 indices widen these; JAX's do not.
    results: Results = AS_WRITTEN["remap"](image, x.astype(float), y.astype(float), palette)
    return results


def logistic(x: Any, y: Any, weights: Any, bias: Any, rate: Any, steps: int) -> Results:
    def step(_: Any, state: Any) -> Any:
        weights, bias, _ = state
        p = jax.nn.sigmoid(x @ weights + bias)
        return weights - rate * ((p - y) @ x) / len(y), bias - rate * jnp.mean(p - y), p

    weights, bias, p = lax.fori_loop(0, steps, step, (weights, bias, y))
    loss = -jnp.mean(y * jnp.log(p) + (1 - y) * jnp.log(1 - p))
    return {"weights": weights, "bias": bias, "loss": loss}


def drawdown(returns: Any) -> Results:
    def step(state: Any, today: Any) -> Any:
        wealth, peak, depth, worst, day = state
        wealth *= 1 + today
        peak = jnp.maximum(peak, wealth)
        fall = 1 - wealth / peak
        worst = jnp.where(fall > depth, day, worst)
        return (wealth, peak, jnp.maximum(depth, fall), worst, day + 1), None

    zeros = jnp.zeros(returns.shape[1])
    (_, _, depth, day, _), _ = lax.scan(
        step, (zeros + 1, zeros, zeros, zeros.astype(int), 0), returns
    )
    return {"depth": depth, "day": day}


def bind(loop: HotLoop, arguments: Arguments, expected: Results) -> Callable[[], Results]:
    """With the inputs already on the device. Integers are static, and give shapes and counts."""
    jax.config.update("jax_platforms", "cpu")
    form = globals().get(loop.name, AS_WRITTEN[loop.name])
    if form is azimuthal_average:
        arguments = {**arguments, "rings": len(expected["profile"])}
    static = {name: value for name, value in arguments.items() if isinstance(value, int)}
    compiled = jax.jit(form, static_argnames=list(static))
    with jax.enable_x64(True):
        placed = {**jax.block_until_ready(jax.device_put(arguments)), **static}

    def call() -> Results:
        with jax.enable_x64(True):
            results: Results = jax.block_until_ready(compiled(**placed))
        return results

    return call

"""The hot loops as explicit parallel loops for Numba, but for the two that need an FFT.

Each returns its results in the order of the NumPy function's.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import float32, njit, prange

from hot_loops import HotLoop, Results
from hot_loops.inputs import Arguments
from liboffload import Array

from .numba_forms import PARTS, Kernel

# NumPy's rule for division by zero leaves loops free of the checks that stop vectorising.
serial: Callable[[Kernel], Kernel] = njit(fastmath=True, error_model="numpy")
parallel: Callable[[Kernel], Kernel] = njit(fastmath=True, error_model="numpy", parallel=True)

BLOCK = 512


@parallel
def beam_scan(x: Array, spacing: float, nangles: int) -> Any:
    antennas, samples = x.shape
    theta = np.linspace(-np.pi / 2, np.pi / 2, nangles)
    x_re, x_im = x.real.astype(np.float64), x.imag.astype(np.float64)
    power = np.empty(nangles)
    for angle in prange(nangles):
        w = np.exp(2j * np.pi * spacing * np.arange(antennas) * np.sin(theta[angle]))
        y_re, y_im = np.empty(BLOCK), np.empty(BLOCK)
        sum_re = sum_im = squares = 0.0
        for start in range(0, samples, BLOCK):
            count = min(BLOCK, samples - start)
            for j in range(count):
                y_re[j] = y_im[j] = 0
            for a in range(antennas):
                re, im, weight = x_re[a, start:], x_im[a, start:], w[a]
                for j in range(count):
                    y_re[j] += weight.real * re[j] - weight.imag * im[j]
                    y_im[j] += weight.real * im[j] + weight.imag * re[j]
            for j in range(count):
                sum_re += y_re[j]
                sum_im += y_im[j]
                squares += y_re[j] ** 2 + y_im[j] ** 2
        power[angle] = 10 * np.log10(squares / samples - (sum_re**2 + sum_im**2) / samples**2)
    return power - power.max(), theta[power.argmax()]


@parallel
def coil_combine(coils: Array) -> Any:
    flat = coils.reshape(len(coils), -1)
    pixels, block = flat.shape[1], 8 * BLOCK
    combined = np.empty(pixels, np.complex64)
    for part in prange((pixels + block - 1) // block):
        start = part * block
        total = np.zeros(min(block, pixels - start), float32)
        for coil in range(len(flat)):
            z = flat[coil, start:]
            for j in range(len(total)):
                total[j] += z[j].real * z[j].real + z[j].imag * z[j].imag
        for j in range(len(total)):
            combined[start + j] = np.sqrt(total[j])
    return (combined.reshape(coils.shape[1:]),)


@parallel
def jungfrau(raw: Array, pedestal: Array, gain: Array, energy: float) -> Any:
    frames, rows, columns = raw.shape
    photons = np.empty(raw.shape, np.int32)
    for i in prange(rows):
        for frame in range(frames):
            for j in range(columns):
                word = np.int64(raw[frame, i, j])
                mode, adc = word >> 14, word & 0x3FFF
                k = mode - (mode == 3)
                value = (adc - pedestal[k, i, j]) / (gain[k, i, j] * energy)
                photons[frame, i, j] = np.rint(value) * (mode != 2)
    return (photons,)


@serial
def median_row(frames: Array, i: int) -> Any:
    """By an odd-even transposition sort of whole rows, which vectorises."""
    rows = frames[:, i].astype(float32)
    count = len(rows)
    for sweep in range(count):
        for k in range(sweep % 2, count - 1, 2):
            low, high = rows[k], rows[k + 1]
            for j in range(len(low)):
                low[j], high[j] = min(low[j], high[j]), max(low[j], high[j])
    return (rows[(count - 1) // 2] + rows[count // 2]) / float32(2)


@parallel
def flat_field(proj: Array, flats: Array, darks: Array, cutoff: float) -> Any:
    absorption = np.empty(proj.shape, float32)
    for i in prange(proj.shape[1]):
        dark = median_row(darks, i)
        span = np.maximum(median_row(flats, i) - dark, float32(1e-6))
        for angle in range(len(proj)):
            for j in range(len(dark)):
                ratio = (float32(proj[angle, i, j]) - dark[j]) / span[j]
                absorption[angle, i, j] = -np.log(min(ratio, float32(cutoff)))
    return (absorption,)


@parallel
def azimuthal_average(image: Array, valid: Array, xc: float, yc: float) -> Any:
    rows, columns = image.shape
    rings = int(math.hypot(max(xc, columns - xc), max(yc, rows - yc))) + 2
    totals, counts = np.zeros((PARTS, rings)), np.zeros((PARTS, rings), np.int64)
    for part in prange(PARTS):
        ring = np.empty(columns, np.uint32)
        for i in range(part * rows // PARTS, (part + 1) * rows // PARTS):
            for j in range(columns):
                ring[j] = np.rint(np.sqrt((j - xc) ** 2 + (i - yc) ** 2))
            for j in range(columns):
                totals[part, ring[j]] += image[i, j] * valid[i, j]
                counts[part, ring[j]] += valid[i, j]
    pixels = counts.sum(0)
    used = np.flatnonzero(pixels)[-1] + 1
    return (totals.sum(0)[:used] / np.maximum(pixels[:used], 1),)


@parallel
def asian_option(z: Array, s0: float, strike: float, rate: float, vol: float, years: float) -> Any:
    paths, steps = z.shape
    dt = years / steps
    drift, spread = (rate - 0.5 * vol**2) * dt, vol * np.sqrt(dt)
    payoff = np.empty(paths)
    for i in prange(paths):
        exponent = total = 0.0
        for j in range(steps):
            exponent += drift + spread * z[i, j]
            total += np.exp(exponent)
        average = dt * s0 * (0.5 + total - 0.5 * np.exp(exponent)) / years
        payoff[i] = np.exp(-rate * years) * max(average - strike, 0)
    return payoff.mean(), payoff.std() / np.sqrt(paths - 1)


@parallel
def ising_half_sweep(spins: Array, colour: Array, u: Array, beta: float) -> Any:
    rows, columns = spins.shape
    chance = np.exp(-2 * beta * np.arange(-4, 5))
    after = np.empty_like(spins)
    magnetisation = 0
    for i in prange(rows):
        up, row, down = spins[(i + rows - 1) % rows], spins[i], spins[(i + 1) % rows]
        for j in range(columns):
            around = up[j] + down[j] + row[j - 1] + row[j + 1 - columns]
            flips = (u[i, j] < chance[around * row[j] + 4]) & colour[i, j]
            spin = row[j] * (1 - 2 * flips)
            after[i, j] = spin
            magnetisation += spin
    return after, magnetisation


@parallel
def heat_step(u: Array, after: Array, alpha: float) -> None:
    for i in prange(len(u) - 2):
        up, row, down, out = u[i], u[i + 1], u[i + 2], after[i + 1]
        for j in range(len(row) - 2):
            around = up[j + 1] + down[j + 1] + row[j] + row[j + 2]
            out[j + 1] = row[j + 1] + alpha * (around - 4 * row[j + 1])


def heat(u: Array, alpha: float, steps: int) -> Any:
    u, after = u.copy(), u.copy()
    for _ in range(steps):
        heat_step(u, after, alpha)
        u, after = after, u
    return (u,)


@serial
def periodic_laplacian(a: Array, i: int, out: Array) -> None:
    up, row, down = a[(i + len(a) - 1) % len(a)], a[i], a[(i + 1) % len(a)]
    for j in range(len(row) - 2):
        out[j + 1] = up[j + 1] + down[j + 1] + row[j] + row[j + 2] - 4 * row[j + 1]
    for j in (0, -1):
        out[j] = up[j] + down[j] + row[j - 1] + row[j + 1] - 4 * row[j]


@parallel
def gray_scott_step(u: Array, v: Array, next_u: Array, next_v: Array, rates: Any) -> None:
    du, dv, feed, kill = rates
    for i in prange(len(u)):
        a, b, next_a, next_b = u[i], v[i], next_u[i], next_v[i]
        periodic_laplacian(u, i, next_a)
        periodic_laplacian(v, i, next_b)
        for j in range(len(a)):
            reaction = a[j] * b[j] * b[j]
            next_a[j] = a[j] + du * next_a[j] - reaction + feed * (1 - a[j])
            next_b[j] = b[j] + dv * next_b[j] + reaction - (feed + kill) * b[j]


def gray_scott(
    u: Array, v: Array, du: float, dv: float, feed: float, kill: float, steps: int
) -> Any:
    state, buffers = (u, v), [(np.empty_like(u), np.empty_like(v)) for _ in range(2)]
    for step in range(steps):
        gray_scott_step(*state, *buffers[step % 2], (du, dv, feed, kill))
        state = buffers[step % 2]
    return state


@parallel
def wave_step(previous: Array, u: Array, velocity: Array, ratio: Any) -> None:
    """Overwrites `previous` with the next state."""
    planes, rows, columns = u.shape
    two, six = float32(2), float32(6)
    for i in prange(planes):
        for j in range(rows):
            row, out, speed = u[i, j], previous[i, j], velocity[i, j]
            for k in range(columns):
                out[k] = two * row[k] - out[k]
            if 0 < i < planes - 1 and 0 < j < rows - 1:
                front, back = u[np.int64(i) - 1, j], u[np.int64(i) + 1, j]
                up, down = u[i, j - 1], u[i, j + 1]
                for k in range(columns - 2):
                    around = front[k + 1] + back[k + 1] + up[k + 1] + down[k + 1]
                    laplacian = around + row[k] + row[k + 2] - six * row[k + 1]
                    out[k + 1] += (speed[k + 1] * ratio) ** 2 * laplacian


def wave_3d(previous: Array, u: Array, velocity: Array, dt: float, dx: float, steps: int) -> Any:
    previous, u = previous.copy(), u.copy()
    for _ in range(steps):
        wave_step(previous, u, velocity, np.float32(dt / dx))
        previous, u = u, previous
    return previous, u


@parallel
def nbody(position: Array, velocity: Array, mass: Array, dt: float, softening: float) -> Any:
    x, y, z = position[:, 0].copy(), position[:, 1].copy(), position[:, 2].copy()
    after = velocity.copy()
    for i in prange(len(x)):
        ax = ay = az = 0.0
        for j in range(len(x)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            distance2 = dx * dx + dy * dy + dz * dz + softening**2
            pull = mass[j] / (distance2 * np.sqrt(distance2))
            ax += pull * dx
            ay += pull * dy
            az += pull * dz
        after[i, 0] += dt * ax
        after[i, 1] += dt * ay
        after[i, 2] += dt * az
    return position + dt * after, after


@serial
def attend(q: Array, k: Array, v: Array, out: Array) -> None:
    """For one head. Its products take few rows at a time, so that the scores stay in the cache."""
    keys, values = np.ascontiguousarray(k.T), np.ascontiguousarray(v)
    queries = q * float32(1 / np.sqrt(q.shape[1]))
    for start in range(0, len(q), 8):
        scores = queries[start : start + 8] @ keys
        for i in range(len(scores)):
            row = scores[i]
            top, total = row.max(), float32(0)
            for j in range(len(row)):
                row[j] = np.exp(row[j] - top)
                total += row[j]
            row *= float32(1) / total
        out[start : start + 8] = scores @ values


@parallel
def attention(q: Array, k: Array, v: Array, heads: int) -> Any:
    size = q.shape[2] // heads
    mixed = np.empty_like(q)
    for task in prange(len(q) * heads):
        b, low = task // heads, task % heads * size
        high = low + size
        attend(q[b, :, low:high], k[b, :, low:high], v[b, :, low:high], mixed[b, :, low:high])
    return (mixed,)


@parallel
def kmeans_step(points: Array, centres: Array) -> Any:
    count, (clusters, features) = len(points), centres.shape
    labels = np.empty(count, np.int64)
    sums, counts = np.zeros((PARTS, clusters, features)), np.zeros((PARTS, clusters))
    inertia = 0.0
    for part in prange(PARTS):
        for i in range(part * count // PARTS, (part + 1) * count // PARTS):
            least, label = 1e300, 0
            for c in range(clusters):
                distance = 0.0
                for f in range(features):
                    distance += (points[i, f] - centres[c, f]) ** 2
                if distance < least:
                    least, label = distance, c
            labels[i] = label
            counts[part, label] += 1
            inertia += least
            for f in range(features):
                sums[part, label, f] += points[i, f]
    return labels, sums.sum(0) / np.maximum(counts.sum(0), 1).reshape(-1, 1), inertia


@parallel
def black_scholes(spot: Array, strike: Array, years: Array, rate: float, vol: float) -> Any:
    call, put = np.empty_like(spot), np.empty_like(spot)
    for i in prange(len(spot)):
        spread = vol * np.sqrt(years[i])
        d1 = (np.log(spot[i] / strike[i]) + (rate + 0.5 * vol**2) * years[i]) / spread
        n1 = 0.5 + 0.5 * math.erf(d1 * np.sqrt(0.5))
        n2 = 0.5 + 0.5 * math.erf((d1 - spread) * np.sqrt(0.5))
        discounted = strike[i] * np.exp(-rate * years[i])
        call[i] = spot[i] * n1 - discounted * n2
        put[i] = call[i] - spot[i] + discounted
    return call, put


@parallel
def mandelbrot(x: Array, y: Array, steps: int) -> Any:
    counts = np.empty((len(y), len(x)), np.int64)
    for part in prange(PARTS):
        for i in range(part, len(y), PARTS):  # dealt in turn, since rows differ in cost
            for j in range(len(x)):
                re = im = 0.0
                count = 0
                while count < steps and re * re + im * im <= 4:
                    re, im = re * re - im * im + x[j], 2 * re * im + y[i]
                    count += 1
                counts[i, j] = count
    return (counts,)


@parallel
def remap(image: Array, x: Array, y: Array, palette: Array) -> Any:
    height, width = image.shape
    coloured = np.empty((x.shape[0], x.shape[1], 3), np.uint8)
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            x0 = min(max(int(x[i, j]), 0), width - 2)
            y0 = min(max(int(y[i, j]), 0), height - 2)
            fx, fy = min(max(x[i, j] - x0, 0), 1), min(max(y[i, j] - y0, 0), 1)
            top = image[y0, x0] * (1 - fx) + image[y0, x0 + 1] * fx
            bottom = image[y0 + 1, x0] * (1 - fx) + image[y0 + 1, x0 + 1] * fx
            grey = np.uint8(np.rint(top * (1 - fy) + bottom * fy))
            for channel in range(3):
                coloured[i, j, channel] = palette[grey, channel]
    return (coloured,)


@parallel
def logistic_sums(x: Array, y: Array, weights: Array, bias: float, with_loss: bool) -> Any:
    """Reads each sample once, for its prediction and its gradient."""
    count, features = x.shape
    gradients = np.empty((PARTS, features))
    errors = loss = 0.0
    for part in prange(PARTS):
        gradient = np.zeros(features)
        for i in range(part * count // PARTS, (part + 1) * count // PARTS):
            row, score = x[i], bias
            for f in range(features):
                score += row[f] * weights[f]
            p = 1 / (1 + np.exp(-score))
            error = p - y[i]
            for f in range(features):
                gradient[f] += error * row[f]
            errors += error
            if with_loss:
                loss -= y[i] * np.log(p) + (1 - y[i]) * np.log(1 - p)
        gradients[part] = gradient
    return gradients.sum(0), errors, loss


def logistic(x: Array, y: Array, weights: Array, bias: float, rate: float, steps: int) -> Any:
    for step in range(steps):
        gradient, errors, loss = logistic_sums(x, y, weights, bias, step == steps - 1)
        weights, bias = weights - rate * gradient / len(y), bias - rate * errors / len(y)
    return weights, bias, loss / len(y)


@parallel
def drawdown(returns: Array) -> Any:
    days, assets = returns.shape
    depths, worst_days = np.zeros(assets), np.zeros(assets, np.int64)
    for part in prange(PARTS):
        start, stop = part * assets // PARTS, (part + 1) * assets // PARTS
        wealth, peak = np.ones(stop - start), np.zeros(stop - start)
        depth, worst = depths[start:stop], worst_days[start:stop]
        for day in range(days):
            today = returns[day, start:stop]
            for j in range(len(today)):
                wealth[j] *= 1 + today[j]
                peak[j] = max(peak[j], wealth[j])
                fall = 1 - wealth[j] / peak[j]
                worst[j] = day if fall > depth[j] else worst[j]
                depth[j] = max(depth[j], fall)
    return depths, worst_days


def bind(loop: HotLoop, arguments: Arguments, expected: Results) -> Callable[[], Results] | None:
    form = globals().get(loop.name)
    if not form:
        return None
    return lambda: dict(zip(expected, form(**arguments), strict=True))

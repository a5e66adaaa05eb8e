"""Hot loops of the kinds that users bring, in plain NumPy. Each returns a dict of results.

They stand for code that its author will not change, so none may be reshaped to suit offload. The
first eight were written for this project after the public programs named above each.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import erf


# Beamforming: delay-and-sum scan over angles (NumPy; its loop over angles is a matrix here).
# https://github.com/777arc/PySDR/blob/HEAD/content/doa.rst
def beam_scan(x, spacing, nangles):
    theta = np.linspace(-np.pi / 2, np.pi / 2, nangles)
    w = np.exp(-2j * np.pi * spacing * np.arange(x.shape[0])[:, None] * np.sin(theta))
    power = 10 * np.log10(np.var(w.conj().T @ x, axis=1))
    power -= np.max(power)
    return {"power": power, "direction": theta[np.argmax(power)]}


# MRI: root-sum-of-squares coil combination (NumPy).
# https://github.com/gadgetron/gadgetron/blob/HEAD/gadgets/python/gadgets/rms_coil_combine.py
def coil_combine(coils):
    combined = np.sqrt(np.sum(np.square(np.abs(coils)), axis=0)).astype("complex64")
    return {"combined": combined}


# Quantum gases: one imaginary-time split step of the Gross-Pitaevskii equation (CuPy). Repeated
# thousands of times, with psi_k fed back.
# https://github.com/wheelerMT/pygpe/blob/HEAD/pygpe/scalar/evolution.py
def gpe_step(psi_k, k2, dt, g, atoms, cell):
    psi_k = psi_k * np.exp(-0.25j * dt * k2)
    psi = np.fft.ifft2(psi_k)
    psi *= np.exp(-1j * dt * g * np.abs(psi) ** 2)
    psi = np.fft.ifft2(np.fft.fft2(psi) * np.exp(-0.25j * dt * k2))
    psi *= np.sqrt(atoms / (cell * np.sum(np.abs(psi) ** 2)))
    return {"psi_k": np.fft.fft2(psi)}


# X-ray detector: Jungfrau pedestal and gain correction; the top two bits choose the gain (NumPy,
# on HDF5).
# https://github.com/DiamondLightSource/python-morgul/blob/HEAD/morgul/morgul_correct.py
# (correct_frame)
def jungfrau(raw, pedestal, gain, energy):
    mode = np.right_shift(raw, 14)
    adc = np.bitwise_and(raw, 0x3FFF)
    photons = (mode == 0) * (adc - pedestal[0]) / (gain[0] * energy)
    photons += (mode == 1) * (adc - pedestal[1]) / (gain[1] * energy)
    photons += (mode == 3) * (adc - pedestal[2]) / (gain[2] * energy)
    return {"photons": np.around(photons).astype(np.int32)}


# Tomography: flat-field correction with median flats and darks, then minus log (numexpr).
# https://github.com/tomopy/tomopy/blob/HEAD/source/tomopy/prep/normalize.py
# (normalize_nf, minus_log)
def flat_field(proj, flats, darks, cutoff):
    dark = np.median(darks.astype(np.float32), axis=0)
    span = np.median(flats.astype(np.float32), axis=0) - dark
    span = np.where(span < 1e-6, 1e-6, span)
    ratio = (proj - dark) / span
    absorption = -np.log(np.where(ratio > cutoff, cutoff, ratio))
    return {"absorption": absorption}


# Diffraction: azimuthal average (NumPy).
# https://github.com/LaurentRDC/scikit-ued/blob/HEAD/skued/image/powder.py
# (azimuthal_average; read from copies of it in other repositories)
def azimuthal_average(image, valid, xc, yc):
    rows, columns = np.indices(image.shape)
    ring = np.rint(np.hypot(columns - xc, rows - yc)).astype(int)
    total = np.bincount(ring[valid], weights=image[valid])
    pixels = np.bincount(ring[valid])
    return {"profile": total / np.maximum(pixels, 1)}


# Monte Carlo: an Asian option by the trapezoidal rule (NumPy; its loop over time steps is a cumsum
# here). The original draws z inside the function.
# https://github.com/timmyacy/Thesis (asian_call_mc)
def asian_option(z, s0, strike, rate, vol, years):
    dt = years / z.shape[1]
    paths = s0 * np.exp(np.cumsum((rate - 0.5 * vol**2) * dt + vol * np.sqrt(dt) * z, axis=1))
    average = dt * (0.5 * s0 + np.sum(paths[:, :-1], axis=1) + 0.5 * paths[:, -1]) / years
    payoff = np.exp(-rate * years) * np.maximum(average - strike, 0)
    return {"price": np.mean(payoff), "error": np.std(payoff, ddof=1) / np.sqrt(len(payoff))}


# Monte Carlo: half a checkerboard sweep of the Ising model (CuPy; its wrapped convolution is four
# rolls here). Repeated thousands of times, with spins fed back and u drawn afresh.
# https://github.com/hsguidi/EasyIsing/blob/HEAD/EasyIsing/_IsingCupy.py
def ising_half_sweep(spins, colour, u, beta):
    around = (
        np.roll(spins, 1, 0) + np.roll(spins, -1, 0) + np.roll(spins, 1, 1) + np.roll(spins, -1, 1)
    )
    spins = spins.copy()
    spins[(u < np.exp(-2 * beta * around * spins)) & colour] *= -1
    return {"spins": spins, "magnetisation": np.sum(spins)}


# The heat equation on a plate whose edges are held, by explicit steps.
def heat(u, alpha, steps):
    u = u.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] += alpha * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
    return {"u": u}


def periodic_laplacian(a):
    return np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1) - 4 * a


# Reaction and diffusion of two chemicals.
def gray_scott(u, v, du, dv, feed, kill, steps):
    u, v = u.copy(), v.copy()
    for _ in range(steps):
        reaction = u * v * v
        u += du * periodic_laplacian(u) - reaction + feed * (1 - u)
        v += dv * periodic_laplacian(v) + reaction - (feed + kill) * v
    return {"u": u, "v": v}


# Seismics: the acoustic wave equation with a 7-point stencil.
def wave_3d(previous, u, velocity, dt, dx, steps):
    courant = (velocity * dt / dx) ** 2
    for _ in range(steps):
        laplacian = np.zeros_like(u)
        laplacian[1:-1, 1:-1, 1:-1] = (
            u[2:, 1:-1, 1:-1]
            + u[:-2, 1:-1, 1:-1]
            + u[1:-1, 2:, 1:-1]
            + u[1:-1, :-2, 1:-1]
            + u[1:-1, 1:-1, 2:]
            + u[1:-1, 1:-1, :-2]
            - 6 * u[1:-1, 1:-1, 1:-1]
        )
        previous, u = u, 2 * u - previous + courant * laplacian
    return {"previous": previous, "u": u}


# Gravity between all pairs of bodies, and one step of their motion.
def nbody(position, velocity, mass, dt, softening):
    offset = position[np.newaxis, :, :] - position[:, np.newaxis, :]
    distance2 = np.sum(offset**2, axis=-1) + softening**2
    acceleration = np.sum(offset * (mass / distance2**1.5)[:, :, np.newaxis], axis=1)
    velocity = velocity + dt * acceleration
    return {"position": position + dt * velocity, "velocity": velocity}


def softmax(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


# Scaled dot-product attention with several heads.
def attention(q, k, v, heads):
    batch, length, width = q.shape
    q, k, v = (x.reshape(batch, length, heads, -1).transpose(0, 2, 1, 3) for x in (q, k, v))
    scores = q @ k.transpose(0, 1, 3, 2) / math.sqrt(width // heads)
    mixed = softmax(scores) @ v
    return {"mixed": mixed.transpose(0, 2, 1, 3).reshape(batch, length, width)}


# One step of Lloyd's algorithm.
def kmeans_step(points, centres):
    distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
    labels = distances.argmin(axis=1)
    counts = np.bincount(labels, minlength=len(centres))
    members = labels[:, None] == np.arange(len(centres))
    centres = members.T.astype(points.dtype) @ points / np.maximum(counts, 1)[:, None]
    return {"labels": labels, "centres": centres, "inertia": distances.min(axis=1).sum()}


# Welch's power spectral density, with segments that overlap by half.
def welch(signal, rate, size):
    segments = sliding_window_view(signal, size)[:: size // 2]
    segments = segments - segments.mean(axis=1, keepdims=True)
    window = np.hanning(size)
    power = np.mean(np.abs(np.fft.rfft(segments * window, axis=1)) ** 2, axis=0)
    power /= rate * np.sum(window**2)
    power[1:-1] *= 2
    return {"frequency": np.fft.rfftfreq(size, 1 / rate), "power": power}


def normal_cdf(x):
    return 0.5 * (1 + erf(x / np.sqrt(2)))


# Prices of European options.
def black_scholes(spot, strike, years, rate, vol):
    d1 = (np.log(spot / strike) + (rate + 0.5 * vol**2) * years) / (vol * np.sqrt(years))
    d2 = d1 - vol * np.sqrt(years)
    discounted = strike * np.exp(-rate * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d2)
    return {"call": call, "put": call - spot + discounted}


# Escape times of the Mandelbrot set.
def mandelbrot(x, y, steps):
    c = x[None, :] + 1j * y[:, None]
    z = np.zeros_like(c)
    counts = np.zeros(c.shape, dtype=int)
    for _ in range(steps):
        inside = np.abs(z) <= 2
        z[inside] = z[inside] ** 2 + c[inside]
        counts += inside
    return {"counts": counts}


# Undistorts a grey image by bilinear interpolation, and colours it from a palette.
def remap(image, x, y, palette):
    x0 = np.clip(np.floor(x).astype(int), 0, image.shape[1] - 2)
    y0 = np.clip(np.floor(y).astype(int), 0, image.shape[0] - 2)
    fx, fy = np.clip(x - x0, 0, 1), np.clip(y - y0, 0, 1)
    top = image[y0, x0] * (1 - fx) + image[y0, x0 + 1] * fx
    bottom = image[y0 + 1, x0] * (1 - fx) + image[y0 + 1, x0 + 1] * fx
    grey = np.round(top * (1 - fy) + bottom * fy).astype(np.uint8)
    return {"coloured": palette[grey]}


# Logistic regression by gradient descent.
def logistic(x, y, weights, bias, rate, steps):
    for _ in range(steps):
        p = 1 / (1 + np.exp(-(x @ weights + bias)))
        weights = weights - rate * (x.T @ (p - y)) / len(y)
        bias = bias - rate * np.mean(p - y)
    loss = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))
    return {"weights": weights, "bias": bias, "loss": loss}


# Each asset's greatest fall from a peak; rows are days.
def drawdown(returns):
    wealth = np.cumprod(1 + returns, axis=0)
    fall = 1 - wealth / np.maximum.accumulate(wealth, axis=0)
    return {"depth": fall.max(axis=0), "day": fall.argmax(axis=0)}

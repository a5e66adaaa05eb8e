"""Each hot loop's arguments, under the loop's name. On the large ones NumPy takes 0.1 to 0.4 s."""

from typing import Any

import numpy as np
from numpy.random import Generator

Arguments = dict[str, Any]


def complex_normal(rng: Generator, shape: tuple[int, ...], dtype: type) -> Any:
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(dtype)


def beam_scan(rng: Generator, large: bool) -> Arguments:
    antennas, samples, angles = (16, 40_000, 361) if large else (8, 500, 61)
    x = complex_normal(rng, (antennas, samples), np.complex64)
    # A source, so that one direction is clearly the strongest.
    x += np.exp(-0.4j * np.pi * np.arange(antennas))[:, None] * rng.standard_normal(samples)
    return {"x": x, "spacing": 0.5, "nangles": angles}


def coil_combine(rng: Generator, large: bool) -> Arguments:
    shape = (32, 60, 256, 256) if large else (8, 32, 32)
    return {"coils": rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]}


def gpe_step(rng: Generator, large: bool) -> Arguments:
    shape = (1024, 2048) if large else (32, 32)
    ky, kx = (2 * np.pi * np.fft.fftfreq(size, 0.5) for size in shape)
    return {
        "psi_k": complex_normal(rng, shape, np.complex128),
        "k2": ky[:, None] ** 2 + kx**2,
        "dt": -0.01j,
        "g": 1.0,
        "atoms": 256.0,
        "cell": 0.25,
    }


def jungfrau(rng: Generator, large: bool) -> Arguments:
    shape = (32, 512, 1024) if large else (4, 16, 32)
    modes = rng.choice(np.array([0, 1, 3], np.uint16), shape)
    return {
        "raw": rng.integers(0, 16384, shape, np.uint16) | modes << 14,
        "pedestal": rng.uniform(1000, 3000, (3, *shape[1:])),
        "gain": rng.uniform(1, 40, (3, *shape[1:])),
        "energy": 12.4,
    }


def flat_field(rng: Generator, large: bool) -> Arguments:
    angles, references, *frame = (90, 10, 256, 1024) if large else (10, 5, 16, 32)
    return {
        "proj": rng.integers(500, 3000, (angles, *frame), np.uint16),
        "flats": rng.integers(3000, 4000, (references, *frame), np.uint16),
        "darks": rng.integers(90, 110, (references, *frame), np.uint16),
        "cutoff": 1.0,
    }


def azimuthal_average(rng: Generator, large: bool) -> Arguments:
    shape, xc, yc = ((3072, 3072), 1503.31, 1551.67) if large else ((40, 48), 23.31, 19.67)
    image = rng.random(shape, np.float32)
    return {"image": image, "valid": rng.random(shape) > 0.1, "xc": xc, "yc": yc}


def asian_option(rng: Generator, large: bool) -> Arguments:
    z = rng.standard_normal((100_000, 252) if large else (200, 24))
    return {"z": z, "s0": 1.0, "strike": 1.0, "rate": 0.05, "vol": 0.2, "years": 1.0}


def ising_half_sweep(rng: Generator, large: bool) -> Arguments:
    shape = (4096, 4096) if large else (32, 32)
    return {
        "spins": rng.choice(np.array([-1, 1], np.int8), shape),
        "colour": np.indices(shape).sum(axis=0) % 2 == 0,
        "u": rng.random(shape, np.float32),
        "beta": 0.44,
    }


def heat(rng: Generator, large: bool) -> Arguments:
    shape, steps = ((1000, 1000), 60) if large else ((20, 27), 5)
    return {"u": rng.uniform(0, 100, shape), "alpha": 0.2, "steps": steps}


def gray_scott(rng: Generator, large: bool) -> Arguments:
    shape, steps = ((512, 512), 100) if large else ((24, 20), 5)
    state = {"u": rng.uniform(0.5, 1, shape), "v": rng.uniform(0, 0.25, shape)}
    return {**state, "du": 0.16, "dv": 0.08, "feed": 0.035, "kill": 0.065, "steps": steps}


def wave_3d(rng: Generator, large: bool) -> Arguments:
    shape, steps = ((160, 160, 160), 10) if large else ((9, 10, 12), 4)
    u = rng.standard_normal(shape, np.float32)
    velocity = rng.uniform(1500, 4500, shape).astype(np.float32)
    state = {"previous": 0.99 * u, "u": u}
    return {**state, "velocity": velocity, "dt": 1e-3, "dx": 10.0, "steps": steps}


def nbody(rng: Generator, large: bool) -> Arguments:
    bodies = 2000 if large else 50
    return {
        "position": rng.standard_normal((bodies, 3)),
        "velocity": rng.standard_normal((bodies, 3)),
        "mass": rng.uniform(10, 30, bodies) / bodies,
        "dt": 0.01,
        "softening": 0.1,
    }


def attention(rng: Generator, large: bool) -> Arguments:
    shape, heads = ((12, 512, 768), 12) if large else ((2, 20, 32), 4)
    return {**{name: rng.standard_normal(shape, np.float32) for name in "qkv"}, "heads": heads}


def kmeans_step(rng: Generator, large: bool) -> Arguments:
    count, features, clusters = (150_000, 16, 20) if large else (300, 5, 4)
    points = rng.standard_normal((count, features))
    return {"points": points, "centres": points[:clusters].copy()}


def welch(rng: Generator, large: bool) -> Arguments:
    samples, size = (16_000_000, 1024) if large else (1000, 64)
    signal = np.sin(0.3 * np.arange(samples)) + rng.standard_normal(samples)
    return {"signal": signal, "rate": 48_000.0, "size": size}


def black_scholes(rng: Generator, large: bool) -> Arguments:
    options = 4_000_000 if large else 500
    return {
        "spot": rng.uniform(10, 50, options),
        "strike": rng.uniform(10, 50, options),
        "years": rng.uniform(0.25, 2, options),
        "rate": 0.05,
        "vol": 0.2,
    }


def mandelbrot(rng: Generator, large: bool) -> Arguments:
    width, height, steps = (1200, 900, 50) if large else (40, 30, 12)
    return {"x": np.linspace(-2.1, 0.9, width), "y": np.linspace(-1.2, 1.2, height), "steps": steps}


def remap(rng: Generator, large: bool) -> Arguments:
    height, width = (1440, 2560) if large else (30, 40)
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    barrel = 0.95 + 0.05 * (x**2 + y**2)
    return {
        "image": rng.integers(0, 256, (height, width), np.uint8),
        "x": ((x * barrel + 1) * (width - 1) / 2).astype(np.float32),
        "y": ((y * barrel + 1) * (height - 1) / 2).astype(np.float32),
        "palette": rng.integers(0, 256, (256, 3), np.uint8),
    }


def logistic(rng: Generator, large: bool) -> Arguments:
    samples, features, steps = (200_000, 50, 20) if large else (200, 7, 3)
    x = rng.standard_normal((samples, features))
    y = (x @ rng.standard_normal(features) + rng.logistic(1, 1, samples) > 0).astype(float)
    start = {"weights": np.zeros(features), "bias": 0.0}
    return {"x": x, "y": y, **start, "rate": 0.5, "steps": steps}


def drawdown(rng: Generator, large: bool) -> Arguments:
    return {"returns": rng.normal(3e-4, 0.01, (2520, 5000) if large else (60, 17))}

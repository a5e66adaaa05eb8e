"""Common functions of SciPy, written with NumPy's. SciPy itself is never imported."""

import math
from typing import Any

import numpy as np

from .by_name import forward
from .functions import handles
from .operands import as_array, is_sequence, pinned
from .trace import Rejected, Trace

PAD_MODES = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "constant": "constant",
}


def floats(trace: Trace, value: Any) -> Any:
    x = as_array(trace, value)
    if x.dtype.kind == "c":
        raise Rejected("this function is not supported for complex values")
    return x if x.dtype.kind == "f" else x.astype(float)


@handles("scipy.special.ndtr")
def ndtr(trace: Trace, _: Any, x: Any) -> Any:
    return forward(trace, "erfc", [floats(trace, x) * -math.sqrt(0.5)], {}) / 2


@handles("scipy.stats.norm.cdf", "scipy.stats.norm.sf", "scipy.stats.norm.pdf")
def normal(trace: Trace, function: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    scale = floats(trace, scale)
    z = np.where(scale > 0, (floats(trace, x).astype(float) - loc) / scale, np.nan)
    if function.__name__ == "pdf":
        return np.exp(-z * z / 2) / math.sqrt(2 * math.pi) / scale
    return ndtr(trace, None, z if function.__name__ == "cdf" else -z)


@handles("scipy.special.softmax")
def softmax(trace: Trace, _: Any, x: Any, axis: Any = None) -> Any:
    x = floats(trace, x)
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@handles("scipy.special.logsumexp")
def logsumexp(trace: Trace, _: Any, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    x = floats(trace, a)
    top = x.max(axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    total = np.log(np.exp(x - top).sum(axis, keepdims=True)) + top
    return total if keepdims else total.squeeze(axis)[()]


@handles("scipy.integrate.trapezoid")
def trapezoid(trace: Trace, _: Any, *args: Any, **kwargs: Any) -> Any:
    return forward(trace, "trapezoid", args, kwargs)


@handles(*(f"scipy.fftpack.{x}" for x in ("fft", "ifft", "fft2", "ifft2", "fftn", "ifftn")))
def fftpack(trace: Trace, function: Any, *args: Any, **kwargs: Any) -> Any:
    options = {"s" if key == "shape" else key: x for key, x in kwargs.items()}
    return forward(trace, f"fft.{function.__name__}", args[:3], options)


@handles("scipy.signal.fftconvolve")
def fftconvolve(trace: Trace, _: Any, in1: Any, in2: Any, mode: str = "full") -> Any:
    a, b = as_array(trace, in1), as_array(trace, in2)
    if a.ndim != b.ndim or not a.ndim or mode not in ("full", "same") or 0 in a.shape + b.shape:
        raise Rejected("fftconvolve takes arrays of equal rank, and the mode 'full' or 'same'")
    full = [m + n - 1 for m, n in zip(a.shape, b.shape, strict=True)]
    sizes, axes = [1 << (n - 1).bit_length() for n in full], list(range(a.ndim))
    is_real = "c" not in (a.dtype.kind, b.dtype.kind)
    there, back = (np.fft.rfftn, np.fft.irfftn) if is_real else (np.fft.fftn, np.fft.ifftn)
    product = back(there(a, sizes, axes) * there(b, sizes, axes), sizes, axes)
    wanted = zip(full, full if mode == "full" else a.shape, strict=True)
    return product[tuple(slice((n - kept) // 2, (n - kept) // 2 + kept) for n, kept in wanted)]


# scipy.ndimage


def image(trace: Trace, value: Any) -> Any:
    x = as_array(trace, value)
    if x.dtype.kind != "f":
        raise Rejected(f"filters of {x.dtype} are not supported; convert the image with astype")
    return x


def weighted_shifts(x: Any, weights: Any, centres: list[int], mode: Any, cval: Any) -> Any:
    """The correlation of x with weights of as many axes. A weight of 0 hides even a NaN."""
    if not isinstance(mode, str) or mode not in PAD_MODES:
        raise Rejected(f"the mode {mode!r} is not supported; use one of {', '.join(PAD_MODES)}")
    widths = [(c, size - 1 - c) for c, size in zip(centres, weights.shape, strict=True)]
    options = {"constant_values": cval} if mode == "constant" else {}
    padded = np.pad(x, widths, PAD_MODES[mode], **options)  # type: ignore[call-overload]
    total = np.zeros_like(x)
    for corner in np.ndindex(weights.shape):
        part = padded[tuple(slice(i, i + n) for i, n in zip(corner, x.shape, strict=True))]
        weight = weights[corner]
        if type(weights) is not np.ndarray:
            total += np.where(weight == 0, 0, part * weight)
        elif weight:
            total += part * float(weight)
    return total


def along_axis(x: Any, weights: Any, axis: int, mode: Any, cval: Any) -> Any:
    weights = np.reshape(weights, [-1 if i == axis else 1 for i in range(x.ndim)])
    return weighted_shifts(x, weights, [n // 2 for n in weights.shape], mode, cval)


def for_each_axis(x: Any, value: Any) -> list[Any]:
    values = list(pinned(value)) if is_sequence(value) else [pinned(value)] * x.ndim
    if len(values) != x.ndim:
        raise Rejected("a filter takes one size, or one for each axis")
    return values


@handles("scipy.ndimage.convolve", "scipy.ndimage.correlate")
def convolve(
    trace: Trace, function: Any, input: Any, weights: Any, *, mode: Any = "reflect", cval: Any = 0.0
) -> Any:
    x, kernel = image(trace, input), floats(trace, weights)
    if kernel.ndim != x.ndim:
        raise Rejected("the weights must have as many axes as the image")
    if function.__name__ == "correlate":
        return weighted_shifts(x, kernel, [n // 2 for n in kernel.shape], mode, cval)
    return weighted_shifts(x, np.flip(kernel), [(n - 1) // 2 for n in kernel.shape], mode, cval)


@handles("scipy.ndimage.gaussian_filter")
def gaussian_filter(
    trace: Trace,
    _: Any,
    input: Any,
    sigma: Any,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
) -> Any:
    x = image(trace, input).copy()
    for axis, width in enumerate(map(float, for_each_axis(x, sigma))):
        if width > 1e-15:
            radius = int(truncate * width + 0.5)
            bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / width) ** 2)
            x = along_axis(x, bell / bell.sum(), axis, mode, cval)
    return x


@handles("scipy.ndimage.uniform_filter")
def uniform_filter(
    trace: Trace, _: Any, input: Any, size: Any = 3, *, mode: Any = "reflect", cval: Any = 0.0
) -> Any:
    x = image(trace, input).copy()
    for axis, count in enumerate(map(int, for_each_axis(x, size))):
        if count > 1:
            x = along_axis(x, np.full(count, 1 / count), axis, mode, cval)
    return x


@handles("scipy.ndimage.laplace")
def laplace(trace: Trace, _: Any, input: Any, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    x = image(trace, input)
    return sum(along_axis(x, [1, -2, 1], axis, mode, cval) for axis in range(x.ndim))

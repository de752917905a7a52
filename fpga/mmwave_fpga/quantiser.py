"""From a floating-point dense network to 16 bits.

Every scale is a power of two, one for a layer's weights and one for its outputs. That alone is
not enough: folding a batch norm gives a neuron that hardly ever fires huge outgoing weights, which
would take the precision from all the others. Hence `_weight_bits` and `_gains`.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from mmwave_fpga.network import (
    MAX_FRACTION_BITS,
    MAX_SHIFT,
    WORD_BITS,
    WORD_MAX,
    IntegerLayer,
    IntegerNetwork,
    to_fixed,
)

# Room above the largest activation seen in calibration.
_HEADROOM = 1.1
_MAX_CLIPPED_BITS = 12
_MAX_GAIN = 256.0


def quantise_layers(
    layers: Iterable[tuple[ArrayLike, ArrayLike]], features: ArrayLike
) -> IntegerNetwork:
    """Quantise (kernel, bias) `layers` that have a ReLU between them.

    Kernels have shape (inputs, outputs), with any batch norm already folded in. `features`, of
    shape (samples, inputs), are typical inputs, on which the scales are chosen.
    """
    floats = [(np.array(kernel, np.float64), np.array(bias, np.float64)) for kernel, bias in layers]
    x = np.asarray(features, np.float64)
    if x.ndim != 2 or not x.size or not np.isfinite(x).all() or not x.any():
        raise ValueError(
            "calibration needs finite features, not all zero, of shape (samples, inputs); "
            f"got shape {x.shape}"
        )
    input_bits = bits = _fraction_bits(np.abs(x).max())
    gains = np.ones(x.shape[1])
    quantised = []
    for number, (kernel, bias) in enumerate(floats, start=1):
        _check_layer(number, kernel, bias, inputs=x.shape[1])
        hidden = number < len(floats)
        kernel /= gains[:, None]
        y = x @ kernel + bias
        if hidden:
            np.maximum(y, 0, out=y)
        peaks = np.maximum(_HEADROOM * np.abs(y).max(axis=0), np.abs(bias))

        weight_bits = _weight_bits(kernel, x)
        # The shifter only moves right, and only so far.
        output_bits = min(_fraction_bits(peaks.max()), bits + weight_bits)
        weight_bits = min(weight_bits, output_bits + MAX_SHIFT - bits)
        if hidden:
            gains = _gains(np.ldexp(kernel, weight_bits), np.ldexp(peaks, output_bits))
            kernel, bias, y = kernel * gains, bias * gains, y * gains

        # The bias makes up for what rounding the weights changes on average.
        bias += x.mean(axis=0) @ _rounding_error(kernel, weight_bits)
        quantised.append(
            IntegerLayer(
                kernel=to_fixed(kernel, weight_bits),
                bias=to_fixed(bias, output_bits),
                shift=bits + weight_bits - output_bits,
            )
        )
        x, bits = y, output_bits
    return IntegerNetwork(
        layers=tuple(quantised), input_fraction_bits=input_bits, logit_fraction_bits=bits
    )


def _check_layer(number: int, kernel: np.ndarray, bias: np.ndarray, *, inputs: int) -> None:
    if kernel.ndim != 2 or len(kernel) != inputs or bias.shape != kernel.shape[1:]:
        raise ValueError(
            f"layer {number} needs a kernel of shape ({inputs}, outputs) and a bias of "
            f"shape (outputs,), got {kernel.shape} and {bias.shape}"
        )
    if not (np.isfinite(kernel).all() and np.isfinite(bias).all()):
        raise ValueError(f"layer {number} has weights that are not finite; train it again")


def _fraction_bits(peak: float) -> int:
    """The most fraction bits with which `peak` fits a word. A power of two may lose one unit."""
    if peak == 0:
        return MAX_FRACTION_BITS
    return min(WORD_BITS - 1 - math.ceil(math.log2(peak)), MAX_FRACTION_BITS)


def _rounding_error(kernel: np.ndarray, bits: int) -> np.ndarray:
    return kernel - to_fixed(kernel, bits) * 2.0**-bits


def _weight_bits(kernel: np.ndarray, x: np.ndarray) -> int:
    """The scale with the least squared error in the sums. Weights of silent inputs may saturate."""
    mean_squares = np.square(x).mean(axis=0)
    unclipped = _fraction_bits(np.abs(kernel).max())
    return min(
        range(unclipped, unclipped + _MAX_CLIPPED_BITS + 1),
        key=lambda bits: mean_squares @ np.square(_rounding_error(kernel, bits)).sum(axis=1),
    )


def _gains(kernel_words: np.ndarray, peak_words: np.ndarray) -> np.ndarray:
    """For each neuron, the gain at which its weights or its output first fill a word.

    ReLU commutes with a positive gain, so the next layer's weights can take it out again.
    """
    fullest = np.maximum(np.abs(kernel_words).max(axis=0), peak_words)
    return WORD_MAX / np.clip(fullest, WORD_MAX / _MAX_GAIN, WORD_MAX)

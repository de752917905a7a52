"""From a floating-point dense network to 16 bits."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from mmwave_fpga.network import (
    MAX_FRACTION_BITS,
    MAX_SHIFT,
    WORD_BITS,
    IntegerLayer,
    IntegerNetwork,
    to_fixed,
)

# Room above the largest activation seen in calibration.
_HEADROOM = 1.1


def _fraction_bits(peak: float) -> int:
    """The most fraction bits with which `peak` fits a word. A power of two may lose one unit."""
    if peak == 0:
        return MAX_FRACTION_BITS
    return min(WORD_BITS - 1 - math.ceil(math.log2(peak)), MAX_FRACTION_BITS)


def quantise_layers(
    layers: Iterable[tuple[ArrayLike, ArrayLike]], features: ArrayLike
) -> IntegerNetwork:
    """Quantise (kernel, bias) `layers` that have a ReLU between them.

    Kernels have shape (inputs, outputs), with any batch norm already folded in. `features`, of
    shape (samples, inputs), are typical inputs, from which each layer's range is taken.
    """
    floats = [(np.array(kernel, np.float64), np.array(bias, np.float64)) for kernel, bias in layers]
    x = np.asarray(features, np.float64)
    if x.ndim != 2 or not x.size or not np.isfinite(x).all() or not x.any():
        raise ValueError(
            "calibration needs finite features, not all zero, of shape (samples, inputs); "
            f"got shape {x.shape}"
        )
    input_bits = bits = _fraction_bits(np.abs(x).max())
    quantised = []
    for number, (kernel, bias) in enumerate(floats, start=1):
        if kernel.ndim != 2 or len(kernel) != x.shape[1] or bias.shape != kernel.shape[1:]:
            raise ValueError(
                f"layer {number} needs a kernel of shape ({x.shape[1]}, outputs) and a bias of "
                f"shape (outputs,), got {kernel.shape} and {bias.shape}"
            )
        if not (np.isfinite(kernel).all() and np.isfinite(bias).all()):
            raise ValueError(f"layer {number} has weights that are not finite; train it again")
        x = x @ kernel + bias
        if number < len(floats):
            x = np.maximum(x, 0)
        weight_bits = _fraction_bits(np.abs(kernel).max())
        output_bits = _fraction_bits(max(_HEADROOM * np.abs(x).max(), np.abs(bias).max()))
        # The shifter only moves right, and only so far.
        output_bits = min(output_bits, bits + weight_bits)
        weight_bits = min(weight_bits, output_bits + MAX_SHIFT - bits)
        quantised.append(
            IntegerLayer(
                kernel=to_fixed(kernel, weight_bits),
                bias=to_fixed(bias, output_bits),
                shift=bits + weight_bits - output_bits,
            )
        )
        bits = output_bits
    return IntegerNetwork(
        layers=tuple(quantised), input_fraction_bits=input_bits, logit_fraction_bits=bits
    )

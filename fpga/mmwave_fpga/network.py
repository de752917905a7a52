"""The 16-bit network and its arithmetic, which the core reproduces bit for bit."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmwave_gym import checks

WORD_BITS = 16
WORD_MIN = -(1 << WORD_BITS - 1)
WORD_MAX = (1 << WORD_BITS - 1) - 1
MAX_SHIFT = 31
MAX_FRACTION_BITS = 64

# Vectors worked on at once: their activations stay in the processor's cache.
_BLOCK = 512

Words = NDArray[np.int16]


def as_words(name: str, values: ArrayLike) -> Words:
    """`values` as 16-bit words, refusing whatever a cast would change."""
    array = np.asarray(values)
    if array.dtype.kind not in "iu":
        raise ValueError(f"{name} must be integers, got {array.dtype}; quantise them first")
    if array.size and (array.min() < WORD_MIN or array.max() > WORD_MAX):
        raise ValueError(
            f"{name} must lie from {WORD_MIN} to {WORD_MAX}, got {array.min()} to {array.max()}"
        )
    return array.astype(np.int16)


def to_fixed(values: ArrayLike, fraction_bits: int) -> Words:
    """floor(values * 2**fraction_bits + 1/2), saturated to 16 bits."""
    scaled = np.ldexp(np.asarray(values, np.float64), fraction_bits)
    return np.clip(np.floor(scaled + 0.5), WORD_MIN, WORD_MAX).astype(np.int16)


@dataclass(frozen=True, kw_only=True, eq=False)
class IntegerLayer:
    """y = round(x @ kernel / 2**shift) + bias, with an exact sum and halves rounded up.

    `kernel` is int16 of shape (inputs, outputs). `bias` is int16, in the scale of y.
    """

    kernel: Words
    bias: Words
    shift: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel", as_words("a kernel's weights", self.kernel))
        object.__setattr__(self, "bias", as_words("biases", self.bias))
        object.__setattr__(self, "shift", checks.integer("shift", self.shift, 0, MAX_SHIFT))
        if self.kernel.ndim != 2 or not self.kernel.size or self.bias.shape != self.kernel[0].shape:
            raise ValueError(
                "a layer needs a kernel of shape (inputs, outputs) and a bias of shape (outputs,), "
                f"got {self.kernel.shape} and {self.bias.shape}"
            )


@dataclass(frozen=True, kw_only=True, eq=False)
class IntegerNetwork:
    """Dense layers whose outputs saturate to 16 bits, with a ReLU after all but the last.

    An input word is a feature times 2**`input_fraction_bits`, and a logit word is the
    floating-point logit times 2**`logit_fraction_bits`.
    """

    layers: tuple[IntegerLayer, ...]
    input_fraction_bits: int = 0
    logit_fraction_bits: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", tuple(self.layers))
        if not self.layers:
            raise ValueError("a network needs at least one layer")
        for number, (before, after) in enumerate(pairwise(self.layers), start=1):
            if len(before.bias) != len(after.kernel):
                raise ValueError(
                    f"layer {number} has {len(before.bias)} outputs, "
                    f"but layer {number + 1} has {len(after.kernel)} inputs"
                )
        for name in ("input_fraction_bits", "logit_fraction_bits"):
            bits = checks.integer(name, getattr(self, name), -MAX_FRACTION_BITS, MAX_FRACTION_BITS)
            object.__setattr__(self, name, bits)

    @property
    def widths(self) -> tuple[int, ...]:
        """The number of inputs, then each layer's number of outputs."""
        return (len(self.layers[0].kernel), *(len(layer.bias) for layer in self.layers))

    def encode(self, features: ArrayLike) -> Words:
        """The input words for floating-point `features`: all the arithmetic left to the host."""
        if np.isnan(features).any():
            raise ValueError("features must be numbers, got NaN")
        return to_fixed(features, self.input_fraction_bits)

    def check_inputs(self, words: ArrayLike) -> Words:
        """`words` as an int16 array of shape (vectors, inputs)."""
        checked = as_words("input words", words)
        if checked.ndim != 2 or checked.shape[1] != self.widths[0]:
            raise ValueError(
                f"input words must have shape (vectors, {self.widths[0]}), got {checked.shape}"
            )
        return checked

    def logits(self, words: ArrayLike) -> Words:
        """The (vectors, outputs) logit words for (vectors, inputs) input words."""
        inputs = self.check_inputs(words)
        logits = np.empty((len(inputs), self.widths[-1]), np.int16)
        for block, outputs in self._unsaturated(inputs):
            logits[block] = np.clip(outputs[-1], WORD_MIN, WORD_MAX)
        return logits

    def beams(self, words: ArrayLike) -> NDArray[np.intp]:
        """The index of each vector's largest logit; in a tie, the lowest."""
        return self.logits(words).argmax(axis=1)

    def saturates(self, words: ArrayLike) -> NDArray[np.bool_]:
        """(vectors, layers): whether any output of that layer did not fit in 16 bits."""
        inputs = self.check_inputs(words)
        clipped = np.empty((len(inputs), len(self.layers)), bool)
        for block, outputs in self._unsaturated(inputs):
            for index, output in enumerate(outputs):
                clipped[block, index] = (output > WORD_MAX).any(axis=1)
            clipped[block, -1] |= (outputs[-1] < WORD_MIN).any(axis=1)
        return clipped

    def _unsaturated(self, inputs: Words) -> Iterator[tuple[slice, list[NDArray[np.float64]]]]:
        """Every layer's outputs before saturation, a block of vectors at a time."""
        # Sums stay far below 2**53, so float64 holds them exactly, and BLAS does the work.
        kernels = [np.ldexp(layer.kernel.astype(np.float64), -layer.shift) for layer in self.layers]
        for start in range(0, len(inputs), _BLOCK):
            block = slice(start, start + _BLOCK)
            outputs: list[NDArray[np.float64]] = []
            for kernel, layer in zip(kernels, self.layers, strict=True):
                x = outputs[-1].clip(0, WORD_MAX) if outputs else inputs[block].astype(np.float64)
                y = x @ kernel
                y += layer.bias + 0.5
                outputs.append(np.floor(y, out=y))
            yield block, outputs

"""Trained dense networks in NumPy, so that running one needs no JAX."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np


class Dense(NamedTuple):
    """One layer: inputs @ kernel + bias."""

    kernel: np.ndarray
    bias: np.ndarray


def checked(layers: Sequence[Dense]) -> tuple[Dense, ...]:
    """The layers in float32, provided that training has not diverged."""
    if not all(np.isfinite(array).all() for layer in layers for array in layer):
        raise ValueError("the network's weights are not finite; is the learning rate too high?")
    return tuple(Dense(*(np.array(array, np.float32) for array in layer)) for layer in layers)


def forward(layers: Sequence[Dense], inputs: np.ndarray) -> np.ndarray:
    """The outputs, with ReLU between layers and none after the last."""
    for kernel, bias in layers[:-1]:
        inputs = inputs @ kernel
        inputs += bias
        np.maximum(inputs, 0, out=inputs)
    return inputs @ layers[-1].kernel + layers[-1].bias


def in_blocks(function: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray) -> np.ndarray:
    """`function` of any number of rows, taken in blocks that fit the processor's cache."""
    blocks = np.array_split(inputs, 1 + len(inputs) // 1024)
    return np.concatenate([function(block) for block in blocks])


def to_arrays(layers: Sequence[Dense]) -> dict[str, np.ndarray]:
    return {
        f"{part}{index}": array
        for index, layer in enumerate(layers)
        for part, array in layer._asdict().items()
    }


def from_arrays(arrays: Mapping[str, np.ndarray]) -> list[Dense]:
    depth = sum(name.startswith("kernel") for name in arrays)
    return [Dense(arrays[f"kernel{index}"], arrays[f"bias{index}"]) for index in range(depth)]

"""Codebooks: a row of complex weights for each beam, one weight for each element."""

import numpy as np
from numpy.typing import ArrayLike

from mmwave_gym import checks
from mmwave_gym.radio.arrays import AntennaArray

MAX_BEAMS = 4096


def dft_codebook(array: AntennaArray, oversampling: int = 1) -> np.ndarray:
    """DFT beams, `oversampling` times as many as elements along each axis that has several.

    Beams run from the right to the left, then row by row upwards. With K of them across and
    half-wave spacing, beam k peaks where the sine of the azimuth is 2 (k - K // 2) / K.
    """
    oversampling = checks.integer("oversampling", oversampling, 1, 64)
    counts = [n * oversampling if n > 1 else 1 for n in (array.rows, array.columns)]
    checks.integer("the number of beams", counts[0] * counts[1], 1, MAX_BEAMS)
    up, across = (
        np.exp(-2j * np.pi * np.outer(np.arange(beams) - beams // 2, np.arange(n)) / beams)
        for beams, n in zip(counts, (array.rows, array.columns), strict=True)
    )
    return np.kron(up, across) / np.sqrt(array.elements)


def unit_codebook(array: AntennaArray, weights: ArrayLike) -> np.ndarray:
    """The user's weights, (beams, elements), each beam scaled to radiate the station's power."""
    try:
        codebook = np.array(weights, dtype=complex, ndmin=2)
    except (TypeError, ValueError):
        raise ValueError(f"a codebook must be complex weights, got {weights!r:.200}") from None
    if codebook.ndim != 2 or codebook.shape[1] != array.elements:
        raise ValueError(
            f"a codebook must have shape (beams, {array.elements}), a weight for each of the "
            f"array's {array.rows} x {array.columns} elements, got {codebook.shape}"
        )
    checks.integer("the number of beams", len(codebook), 1, MAX_BEAMS)
    norms = np.linalg.norm(codebook, axis=1, keepdims=True) if np.isfinite(codebook).all() else 0.0
    if not np.all(norms):
        raise ValueError("a codebook's weights must be finite, and no beam's may all be zero")
    # Weights that are already scaled stay as they are, so that a copied station keeps its map.
    return np.ascontiguousarray(codebook / np.where(abs(norms - 1) < 1e-12, 1.0, norms))

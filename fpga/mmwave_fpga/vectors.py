"""Test vectors that reach what ordinary inputs seldom do: ties, and saturation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mmwave_fpga.network import WORD_BITS, WORD_MAX, WORD_MIN, IntegerNetwork, Words
from mmwave_gym import checks

MAX_VECTORS = 2_000_000


class Coverage(NamedTuple):
    """Beams chosen at least once; vectors whose best logits tie; vectors that saturate a layer."""

    classes: int
    ties: int
    saturated: int


def make_vectors(
    network: IntegerNetwork, count: int, *, typical: ArrayLike | None = None, seed: int = 0
) -> Words:
    """(count, inputs) words. Of every five, two are drawn from the `typical` words, one lies on a
    boundary between two beams, one is random, and one is mostly extreme words.
    """
    count = checks.integer("vectors", count, 1, MAX_VECTORS)
    rng = np.random.default_rng(checks.integer("seed", seed, 0, 2**63 - 1))
    shape = (-(-count // 5), network.widths[0])

    def random() -> Words:
        """Both signs, and every order of magnitude."""
        words = rng.integers(WORD_MIN, WORD_MAX, shape, np.int16, endpoint=True)
        return words >> rng.integers(0, WORD_BITS, (len(words), 1), np.int16)

    if typical is None:
        ordinary = [random(), random()]
    else:
        ordinary = list(np.resize(rng.permutation(network.check_inputs(typical)), (2, *shape)))
    extremes = rng.choice(np.array([WORD_MIN, 0, WORD_MAX], np.int16), shape)
    extremes = np.where(rng.random(shape) < 0.7, extremes, random())
    kinds = [ordinary[0], _boundary(network, *ordinary), extremes, ordinary[1], random()]
    return np.stack(kinds, axis=1).reshape(-1, shape[1])[:count]


def _boundary(network: IntegerNetwork, near: Words, far: Words) -> Words:
    """Bisect between pairs of vectors towards the change of beam, stopping at a tie."""
    beams = network.beams(near)
    for _ in range(WORD_BITS):
        middle = ((near.astype(np.int32) + far) >> 1).astype(np.int16)
        logits = network.logits(middle)
        same, tied = logits.argmax(axis=1) == beams, _tied(logits)
        near = np.where((same | tied)[:, None], middle, near)
        far = np.where((~same | tied)[:, None], middle, far)
    return near


def _tied(logits: Words) -> np.ndarray:
    return (logits == logits.max(axis=1, keepdims=True)).sum(axis=1) > 1


def coverage(network: IntegerNetwork, words: ArrayLike) -> Coverage:
    """What `words` exercise in `network`."""
    logits = network.logits(words)
    return Coverage(
        classes=len(np.unique(logits.argmax(axis=1))),
        ties=int(_tied(logits).sum()),
        saturated=int(network.saturates(words).any(axis=1).sum()),
    )

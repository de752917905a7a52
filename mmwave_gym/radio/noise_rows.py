"""Keyed standard normals by the hundred, for reports of all beams.

Sixteen random bits pick one of 65,536 equally likely values, which in bulk costs less than
`noise.normal`. The outermost, where those values would be coarse, are drawn exactly instead.
"""

import math
from statistics import NormalDist

import numpy as np

from mmwave_gym.jit import rule
from mmwave_gym.radio.noise import fold, uniform

_U = np.uint64
_BINS, _TAIL_BINS = 2**16, 16
_TAIL_FROM = -NormalDist().inv_cdf(_TAIL_BINS / _BINS)  # 3.49


def _middles() -> np.ndarray:
    """Each bin's median, with the bins of the lower and then the upper tail first."""
    lower = np.array([NormalDist().inv_cdf((k + 0.5) / _BINS) for k in range(_BINS // 2)])
    tail, body = lower[:_TAIL_BINS], lower[_TAIL_BINS:]
    return np.concatenate([tail, -tail, body, -body]).astype(np.float32)


_MIDDLES = _middles()


@rule
def _tail(key: np.uint64) -> float:
    """A normal that is known to exceed `_TAIL_FROM`, by Marsaglia's rejection method."""
    draw = 0
    while True:
        x = math.sqrt(_TAIL_FROM**2 - 2 * math.log(1 - uniform(key, draw)))
        if uniform(key, draw + 1) * x < _TAIL_FROM:
            return x
        draw += 2


@rule
def fill_normals(key: np.uint64, bits: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`: float32, its length a multiple of 4. `bits` is uint64, a quarter as long."""
    for i in range(len(bits)):
        bits[i] = fold(key, i)
    bins = bits.view(np.uint16)
    for i in range(len(bins)):
        out[i] = _MIDDLES[bins[i]]
    lowest = np.uint16(_BINS - 1)
    for i in range(len(bins)):
        lowest = min(lowest, bins[i])
    if lowest < 2 * _TAIL_BINS:
        for i in range(len(bins)):
            if bins[i] < 2 * _TAIL_BINS:
                out[i] = math.copysign(_tail(fold(key, len(bits) + i)), out[i])

"""Random numbers as pure functions of a key.

A draw depends on what it is for (seed, split, episode, sample, beam, repeat) and never on how
many draws came before it, so an agent's actions cannot change the channel that it is scored on.
"""

import math

import numpy as np

from mmwave_gym.jit import rule

_F = np.float32
_U = np.uint64


@rule
def fold(key: np.uint64, number: int | np.integer) -> np.uint64:
    """64 random bits for `number` under `key`, themselves usable as a key (SplitMix64)."""
    bits = _U(key) + (_U(number) + _U(1)) * _U(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> _U(30))) * _U(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> _U(27))) * _U(0x94D049BB133111EB)
    return bits ^ (bits >> _U(31))


@rule
def uniform(key: np.uint64, number: int) -> float:
    """Draw `number` of a stream that is uniform on [0, 1)."""
    return float(np.int64(fold(key, number) >> _U(11))) * 2.0**-53


@rule
def _log(x: np.float32) -> np.float32:
    """The natural logarithm to float32 precision, without a call, so that loops vectorise."""
    bits = _F(x).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))
    mantissa = np.int32(bits - np.int32(exponent << np.int32(23))).view(_F)  # 0.707 to 1.414
    s = (mantissa - _F(1)) / (mantissa + _F(1))
    q = s * s
    twice_atanh = s * (_F(2) + q * (_F(2 / 3) + q * (_F(2 / 5) + q * _F(2 / 7))))
    return _F(exponent) * _F(math.log(2)) + twice_atanh


@rule
def normal_pair(key: np.uint64, number: int) -> tuple[np.float32, np.float32]:
    """Two independent standard normals (Box-Muller). The tails reach 6.66 deviations."""
    bits = fold(key, number)
    high, low = np.int32(bits >> _U(32)), np.int32(bits & _U(0xFFFFFFFF))
    fraction = (_F(np.int32(high & np.int32(0x7FFFFFFF))) + _F(0.5)) * _F(2.0**-31)
    radius = np.sqrt(_F(-2) * _log(fraction))
    # The angle covers half a turn, where short series suffice; the radius's sign gives the rest.
    radius = np.copysign(radius, _F(high))
    angle = _F(low) * _F(math.pi * 2.0**-32)
    q = angle * angle
    sine = _F(-1 / 6) + q * (_F(1 / 120) + q * (_F(-1 / 5040) + q * _F(1 / 362880)))
    cosine = _F(1 / 24) + q * (_F(-1 / 720) + q * (_F(1 / 40320) + q * _F(-1 / 3628800)))
    return radius * (_F(1) + q * (_F(-1 / 2) + q * cosine)), radius * angle * (_F(1) + q * sine)


@rule
def normal(key: np.uint64, number: int) -> np.float32:
    """Draw `number` of a stream of standard normals."""
    even, odd = normal_pair(key, number >> 1)
    is_odd = _F(number & 1)  # As a branch, this would be mispredicted half of the time.
    return odd * is_odd + even * (_F(1) - is_odd)

"""Which of a receiver's rays add in amplitude, whatever the antenna.

Rays add in power, as they do over a wide band. A diffracted ray, though, is the correction to
another ray's abrupt shadow, and within the first Fresnel zone of that shadow the two add in
amplitude. With w = cos(lag / 2), a share w of it joins that ray's *bundle* and sqrt(1 - w^2) stays
on its own, so power is continuous and never negative.
"""

import math
from typing import Any

import numpy as np

from mmwave_gym import jit
from mmwave_gym.city.compiled import arithmetic
from mmwave_gym.city.fields import NEAR_LAG_RAD
from mmwave_gym.radio.constants import FLOOR_DBM

_SAME_IMAGE_M = 1e-6


@jit.rule
def phasor(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


@jit.rule
def departure(ray: Any, axes: np.ndarray) -> tuple[float, float, float]:
    """The direction in which a ray leaves, along the antenna's own axes."""
    x = ray.out_x * axes[0, 0] + ray.out_y * axes[0, 1] + ray.out_z * axes[0, 2]
    y = ray.out_x * axes[1, 0] + ray.out_y * axes[1, 1] + ray.out_z * axes[1, 2]
    z = ray.out_x * axes[2, 0] + ray.out_y * axes[2, 1] + ray.out_z * axes[2, 2]
    return x, y, z


@arithmetic
def _bundle(images: np.ndarray, count: int, image: float) -> int:
    """The bundle of an image, or `count` if it has none."""
    for number in range(count):
        if abs(images[number] - image) < _SAME_IMAGE_M:
            return number
    return count


@jit.rule
def _whole(shares: np.ndarray, coherent: bool) -> bool:
    return coherent or shares[0].lag < 0


@jit.rule
def parts_of(shares: np.ndarray, coherent: bool) -> int:
    """How many parts of a ray may each join a bundle."""
    return 1 if _whole(shares, coherent) else 3


@jit.rule
def join(
    shares: np.ndarray, part: int, coherent: bool, alone: complex, images: np.ndarray, count: int
) -> tuple[int, complex, complex, int]:
    """The bundle that a part joins (or -1), its amplitude, what is left alone, and the new count.

    Take a receiver's rays last first: diffracted ones open the bundles that specular ones join.
    """
    share = shares[part]
    if _whole(shares, coherent):
        bundle = 0 if coherent else _bundle(images, count, share.image)
        return (-1, 0j, alone, count) if bundle == count else (bundle, alone, 0j, count)
    if not share.lag < NEAR_LAG_RAD:
        return -1, 0j, alone, count
    bundle = _bundle(images, count, share.image)
    if bundle == count:
        images[count] = share.image
        count += 1
    joined = share.amplitude * math.cos(share.lag / 2)
    return bundle, joined, alone - share.amplitude * (1 - math.sin(share.lag / 2)), count


def most_bundles(first: np.ndarray) -> int:
    """Room enough for any receiver, given where each one's rays begin."""
    return 1 + 3 * int(np.diff(first).max(initial=0))


def rsrp_dbm(power_dbm: float, gains: np.ndarray) -> np.ndarray:
    """From `FLOOR_DBM` up to the power sent."""
    return np.maximum(power_dbm + 10 * np.log10(gains.clip(1e-30, 1.0)), FLOOR_DBM)

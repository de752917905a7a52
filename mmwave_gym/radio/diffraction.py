"""The uniform theory of diffraction (Kouyoumjian and Pathak) for a lossy wedge.

Angles run round the edge from face 0, through the air, to face n at `opening` times pi. Fields are
pairs of components along theta-hat and phi-hat of their ray, with the edge as the polar axis.
"""

import math

import numpy as np
from scipy.special import modfresnelm

from mmwave_gym import jit
from mmwave_gym.radio.materials import fresnel

_STEPS = 1024


def _tabulate_transition() -> np.ndarray:
    """F(r^2) (1 + r) / r against r / (1 + r), in which form it is smooth and bounded."""
    step = np.arange(_STEPS) / _STEPS
    r = step / (1 - step)
    return np.append(2j * (1 + r) * np.exp(1j * r**2) * modfresnelm(r)[0], [1, 1])


_TRANSITION = _tabulate_transition()
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7))


@jit.rule
def sine(angle: float) -> float:
    """The sine from -pi to pi within 1e-9. A diffracted ray needs 13, and libm's cost too much."""
    x = min(abs(angle), math.pi - abs(angle))
    c, x2 = _SINE_SERIES, x * x
    high = c[4] + x2 * (c[5] + x2 * c[6])
    return math.copysign(x * (c[0] + x2 * c[1] + x2 * x2 * (c[2] + x2 * (c[3] + x2 * high))), angle)


@jit.rule
def boundary_term(angle: float, opening: float, root_2kl: float) -> tuple[complex, float]:
    """One of the four terms cot(angle / 2n) F(k L a), and k L a.

    `angle` is measured from the term's shadow boundary, and is positive on the lit side. k L a is
    the phase by which the diffracted ray lags the ray that ends at that boundary.
    """
    period = 2 * opening * math.pi
    angle -= period * ((angle > period / 2) - (angle < -period / 2))
    angle = angle if angle else 1e-100
    r = root_2kl * abs(sine(angle / 2))
    place = r / (1 + r)
    index = int(place * _STEPS)
    low, high = _TRANSITION[index], _TRANSITION[index + 1]
    transition = low + (high - low) * (place * _STEPS - index)
    half = angle / (2 * opening)
    return transition * (place * sine(math.pi / 2 - abs(half)) / sine(half)), r * r


@jit.rule
def face_coupling(
    relative_permittivity: complex,
    cos_cone: float,
    sin_grazing: float,
    forwards: float,
    incident: tuple[complex, complex],
    received: tuple[complex, complex],
) -> complex:
    """How much of an incident field a face's reflection passes to a received one.

    The face is met at the grazing angle (seen along the edge) whose sine is given. `forwards` is
    that angle's cosine on the reflection boundary, and changes sign when the ends are swapped.
    """
    te, tm = fresnel(relative_permittivity, math.sqrt(1 - cos_cone**2) * sin_grazing)
    q = cos_cone * sin_grazing
    mixed = (te + tm) * (q / (1 - sin_grazing**2 + q * q + 1e-18))
    theta = (te - mixed * q) * incident[0] - mixed * forwards * incident[1]
    phi = mixed * forwards * incident[0] + (tm - mixed * q) * incident[1]
    return theta * received[0] + phi * received[1]

"""The close-in path loss model: free space up to 1 m, then a fitted exponent."""

import math

from mmwave_gym.jit import rule
from mmwave_gym.radio.constants import SPEED_OF_LIGHT_M_S


def loss_at_one_metre_db(carrier_hz: float) -> float:
    """Free-space loss at the reference distance: 20 log10(4 pi / wavelength)."""
    return 20 * math.log10(4 * math.pi * carrier_hz / SPEED_OF_LIGHT_M_S)


@rule
def loss_beyond_one_metre_db(distance_m: float, exponent: float) -> float:
    """10 n log10(d). The model does not hold inside 1 m, where we take the loss at 1 m."""
    return 10 / math.log(10) * exponent * math.log(max(distance_m, 1.0))

"""The antenna pattern and sectors of the DeepIA paper (Cousik et al.)."""

import math

import numpy as np

from mmwave_gym.jit import kernel, rule

_DEEPEST_NULL_DB = 60.0
_BACK_LOSS_DB = 10.0


@rule
def _line_factor(phase_step_rad: float, elements: int) -> float:
    """The magnitude of a uniform line's array factor, 1 at its peak."""
    denominator = elements * math.sin(phase_step_rad / 2)
    if abs(denominator) < 1e-9:
        return 1.0
    return abs(math.sin(elements * phase_step_rad / 2) / denominator)


@rule
def _gain_dbi(off_boresight_rad: float, array_size: int) -> float:
    """Gain of a square half-wave array that lies flat and is steered to the horizon."""
    ahead, aside = math.cos(off_boresight_rad), math.sin(off_boresight_rad)
    factor = _line_factor(math.pi * (ahead - 1), array_size)
    factor *= _line_factor(math.pi * aside, array_size)
    # 10 log10 of a field factor is not physical, but it alone gives the paper's width and results.
    shape_db = 10 * math.log10(max(factor, 10 ** (-_DEEPEST_NULL_DB / 10)))
    return 20 * math.log10(array_size) + shape_db - (_BACK_LOSS_DB if ahead < 0 else 0.0)


@kernel
def beam_gains_dbi(azimuth_rad: np.ndarray, beams: int, array_size: int) -> np.ndarray:
    """Gain (azimuths, beams), float64. Beam k is one pattern turned by k / beams of a circle."""
    gains = np.empty((len(azimuth_rad), beams))
    for i in range(len(azimuth_rad)):
        for beam in range(beams):
            gains[i, beam] = _gain_dbi(azimuth_rad[i] - 2 * math.pi * beam / beams, array_size)
    return gains


def sector(azimuth_deg: np.ndarray, beams: int) -> np.ndarray:
    """The paper's label: with 24 beams, sector k runs from 15 k - 7 up to 15 k + 8 degrees.

    That lies half a degree off the beam, which we keep as a thirtieth of a sector for any count.
    """
    return np.floor(azimuth_deg * beams / 360 + 7 / 15).astype(np.int32) % beams

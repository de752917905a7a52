"""The antenna pattern and sectors of the DeepIA paper (Cousik et al.)."""

import math

import numpy as np

from mmwave_gym.jit import kernel, rule
from mmwave_gym.radio.phase_shifters import PhaseShifters

_DEEPEST_NULL_DB = 60.0
_BACK_LOSS_DB = 10.0


@rule
def _line_factor(phase_step_rad: float, elements: int) -> float:
    """A uniform line's array factor about its centre, where it is real; 1 at its peak."""
    denominator = elements * math.sin(phase_step_rad / 2)
    if abs(denominator) < 1e-9:
        return math.copysign(1.0, math.cos((elements - 1) * phase_step_rad / 2))
    return math.sin(elements * phase_step_rad / 2) / denominator


@rule
def _gain_dbi(off_boresight_rad: float, array_size: int, kept: complex, stray: complex) -> float:
    """Gain of a square half-wave array that lies flat and is steered to the horizon.

    Phase errors leave a share `kept` of its field, and add a `stray` one.
    """
    ahead, aside = math.cos(off_boresight_rad), math.sin(off_boresight_rad)
    factor = _line_factor(math.pi * (ahead - 1), array_size)
    factor *= _line_factor(math.pi * aside, array_size)
    factor = abs(kept * factor + stray)
    # 10 log10 of a field factor is not physical, but it alone gives the paper's width and results.
    shape_db = 10 * math.log10(max(factor, 10 ** (-_DEEPEST_NULL_DB / 10)))
    return 20 * math.log10(array_size) + shape_db - (_BACK_LOSS_DB if ahead < 0 else 0.0)


@kernel
def _gains_dbi(
    azimuth_rad: np.ndarray, array_size: int, kept: np.ndarray, stray: np.ndarray
) -> np.ndarray:
    beams = len(kept)
    gains = np.empty((len(azimuth_rad), beams))
    for i in range(len(azimuth_rad)):
        for beam in range(beams):
            off_rad = azimuth_rad[i] - 2 * math.pi * beam / beams
            gains[i, beam] = _gain_dbi(off_rad, array_size, kept[beam], stray[i, beam])
    return gains


def _response(azimuth_rad: np.ndarray, array_size: int) -> np.ndarray:
    """Each element's field at the horizon, (azimuths, elements), row by row along y."""
    place = np.arange(array_size) - (array_size - 1) / 2
    x, y = (np.exp(1j * np.pi * np.outer(f(azimuth_rad), place)) for f in (np.cos, np.sin))
    return (y[:, :, None] * x[:, None, :]).reshape(len(azimuth_rad), -1)


def beam_gains_dbi(
    azimuth_rad: np.ndarray, beams: int, array_size: int, shifters: PhaseShifters | None = None
) -> np.ndarray:
    """Gain (azimuths, beams), float64. Beam k is one pattern turned by k / beams of a circle.

    The paper has no imperfect `shifters`, so their model is ours. One fixed array is steered to
    each beam's direction. The part of its weights that is still in step keeps the paper's shape,
    and the rest radiates as it would from that array, so that the effect vanishes with the errors.
    """
    if shifters is None or shifters.shifters_are_perfect:
        no_stray = np.broadcast_to(0j, (len(azimuth_rad), beams))
        return _gains_dbi(azimuth_rad, array_size, np.ones(beams, complex), no_stray)
    steering = _response(2 * np.pi * np.arange(beams) / beams, array_size).conj()
    weights = shifters.realised(steering)
    kept = (weights / steering).mean(axis=1)
    rest = (weights - kept[:, None] * steering).T / array_size**2
    blocks = np.array_split(azimuth_rad, 1 + len(azimuth_rad) // 500)
    stray = np.concatenate([_response(block, array_size) @ rest for block in blocks])
    return _gains_dbi(azimuth_rad, array_size, kept, stray)


def sector(azimuth_deg: np.ndarray, beams: int) -> np.ndarray:
    """The paper's label: with 24 beams, sector k runs from 15 k - 7 up to 15 k + 8 degrees.

    That lies half a degree off the beam, which we keep as a thirtieth of a sector for any count.
    """
    return np.floor(azimuth_deg * beams / 360 + 7 / 15).astype(np.int32) % beams

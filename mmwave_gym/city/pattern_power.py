"""RSRP from stations whose beams are a measured pattern in place of an array."""

import math
from functools import partial

import numpy as np

from mmwave_gym import jit
from mmwave_gym.city.beam_power import _bundle, _phasor, beam_power_dbm, describe_beams
from mmwave_gym.city.compiled import wide
from mmwave_gym.city.fields import NEAR_LAG_RAD
from mmwave_gym.city.station import Station
from mmwave_gym.radio.arrays import array_axes
from mmwave_gym.radio.constants import FLOOR_DBM

_DIRECTIONS = 7200


@jit.kernel
def _add_up(
    fields: np.ndarray,
    axes: np.ndarray,
    wavenumber: float,
    coherent: bool,
    rays: np.ndarray,
    shares: np.ndarray,
    first: np.ndarray,
    images: np.ndarray,
    bundles: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Add up each receiver's `gains`, with rays bundled as `beam_power` describes.

    `fields` is (directions, beams), from the boresight round to the left.
    """
    for receiver in range(len(gains)):
        count = wide(coherent)
        for number in range(first[receiver + 1] - 1, first[receiver] - 1, -1):
            ray = rays[number]
            x = ray.out_x * axes[0, 0] + ray.out_y * axes[0, 1] + ray.out_z * axes[0, 2]
            y = ray.out_x * axes[1, 0] + ray.out_y * axes[1, 1] + ray.out_z * axes[1, 2]
            field = fields[round(math.atan2(y, x) / math.tau * len(fields)) % len(fields)]
            alone = ray.amplitude
            whole = coherent or shares[number, 0].lag < 0
            for part in range(1 if whole else 3):
                share = shares[number, part]
                if not (whole or share.lag < NEAR_LAG_RAD):
                    continue
                bundle = 0 if coherent else _bundle(images, count, share.image)
                if whole:
                    if bundle == count:
                        break
                    joined, alone = alone, 0j
                else:
                    if bundle == count:
                        images[count] = share.image
                        count += 1
                    joined = share.amplitude * math.cos(share.lag / 2)
                    alone -= share.amplitude * (1 - math.sin(share.lag / 2))
                joined *= _phasor(-wavenumber * ray.length)
                for beam in range(len(field)):
                    bundles[bundle, beam] += joined * field[beam]
            for beam in range(len(field)):
                gains[receiver, beam] += (alone.real**2 + alone.imag**2) * field[beam] ** 2
        for bundle in range(count):
            for beam in range(gains.shape[1]):
                total = bundles[bundle, beam]
                gains[receiver, beam] += total.real**2 + total.imag**2
                bundles[bundle, beam] = 0


def _pattern_power_dbm(
    station: Station,
    fields: np.ndarray,
    wavenumber: float,
    coherent: bool,
    rays: np.ndarray,
    shares: np.ndarray,
    first: np.ndarray,
) -> np.ndarray:
    most = 1 + 3 * int(np.diff(first).max(initial=0))
    gains = np.zeros((len(first) - 1, station.beams))
    antenna = fields, array_axes(station.bearing_deg, station.tilt_deg)
    scratch = np.empty(most), np.zeros((most, station.beams), complex)
    _add_up(*antenna, wavenumber, coherent, rays, shares, first, *scratch, gains)
    return np.maximum(station.power_dbm + 10 * np.log10(gains.clip(1e-30, 1.0)), FLOOR_DBM)


def power_function(station: Station) -> partial[np.ndarray]:
    """`beam_power_dbm` for this station, whichever antenna it has, less the first argument."""
    if station.pattern is None:
        return partial(beam_power_dbm, describe_beams(station))
    gains_dbi = station.pattern.gains_dbi(np.arange(_DIRECTIONS) * (360 / _DIRECTIONS))
    return partial(_pattern_power_dbm, station, 10 ** (gains_dbi / 20))

"""RSRP from stations whose beams are a measured pattern in place of an array."""

import math
from functools import partial

import numpy as np

from mmwave_gym import jit
from mmwave_gym.city.beam_power import beam_power_dbm, describe_beams
from mmwave_gym.city.bundles import departure, join, most_bundles, parts_of, phasor, rsrp_dbm
from mmwave_gym.city.compiled import wide
from mmwave_gym.city.station import Station
from mmwave_gym.radio.arrays import array_axes

_DIRECTIONS = 7200


@jit.lean_kernel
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
    """Add up each receiver's `gains`.

    `fields` is (directions, beams), from the boresight round to the left.
    """
    for receiver in range(len(gains)):
        count = wide(coherent)
        for number in range(first[receiver + 1] - 1, first[receiver] - 1, -1):
            ray = rays[number]
            x, y, _ = departure(ray, axes)
            field = fields[round(math.atan2(y, x) / math.tau * len(fields)) % len(fields)]
            alone = ray.amplitude
            for part in range(parts_of(shares[number], coherent)):
                bundle, joined, alone, count = join(
                    shares[number], part, coherent, alone, images, count
                )
                if bundle < 0:
                    continue
                joined *= phasor(-wavenumber * ray.length)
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
    most = most_bundles(first)
    gains = np.zeros((len(first) - 1, station.beams))
    antenna = fields, array_axes(station.bearing_deg, station.tilt_deg)
    scratch = np.empty(most), np.zeros((most, station.beams), complex)
    _add_up(*antenna, wavenumber, coherent, rays, shares, first, *scratch, gains)
    return rsrp_dbm(station.power_dbm, gains)


def power_function(station: Station) -> partial[np.ndarray]:
    """`beam_power_dbm` for this station, whichever antenna it has, less the first argument."""
    if station.pattern is None:
        return partial(beam_power_dbm, describe_beams(station))
    gains_dbi = station.pattern.gains_dbi(np.arange(_DIRECTIONS) * (360 / _DIRECTIONS))
    return partial(_pattern_power_dbm, station, 10 ** (gains_dbi / 20))

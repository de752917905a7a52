"""From a station's rays to the RSRP of each beam of its array.

Rays that add in power are summed as the array's correlation at each element offset, which costs
one term an element where the beams themselves would cost one for each element and beam.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.fft import fft2, ifft2

from mmwave_gym import jit
from mmwave_gym.city.bundles import departure, join, most_bundles, parts_of, phasor, rsrp_dbm
from mmwave_gym.city.compiled import arithmetic, wide
from mmwave_gym.city.station import Station
from mmwave_gym.radio.arrays import array_axes, tr38901_gain_db


class Beams(NamedTuple):
    """A station as data. Tables are (terms, real and imaginary part, beams)."""

    axes: np.ndarray
    rows: int
    columns: int
    row_rad: float  # phase from one row to the next, for a ray along the array's z
    column_rad: float
    directional: bool
    power_dbm: float
    weights: np.ndarray  # a term an element
    correlations: np.ndarray  # a term an offset: rows from 1 - rows, columns from 0


def describe_beams(station: Station) -> Beams:
    array = station.array
    rows, columns = array.rows, array.columns
    spectrum = fft2(station.weights.reshape(-1, rows, columns), (2 * rows - 1, 2 * columns - 1))
    correlations = np.roll(ifft2(abs(spectrum) ** 2), rows - 1, axis=1)[:, :, :columns]
    correlations[:, :, 1:] *= 2  # negative column offsets are the conjugates of these
    tables = (
        np.ascontiguousarray(np.stack([table.real.T, table.imag.T], axis=1))
        for table in (station.weights, correlations.reshape(station.beams, -1))
    )
    return Beams(
        array_axes(station.bearing_deg, station.tilt_deg),
        rows,
        columns,
        math.tau * array.row_spacing,
        math.tau * array.column_spacing,
        array.element == "tr38901",
        station.power_dbm,
        *tables,
    )


@arithmetic
def _add_wave(
    terms: np.ndarray, columns: int, first: complex, across: complex, up: complex
) -> None:
    """Add a plane wave, given its value at the first term and its step along each axis."""
    twice = across * across
    for start in range(0, len(terms), columns):
        even, odd = first, first * across  # two chains, to halve the wait for each product
        for term in range(start, start + columns - 1, 2):
            terms[term] += even
            terms[term + 1] += odd
            even, odd = even * twice, odd * twice
        if columns % 2:
            terms[start + columns - 1] += even
        first *= up


@arithmetic
def _project(table: np.ndarray, terms: np.ndarray, real: np.ndarray, imag: np.ndarray) -> None:
    """Each beam's sum of its table's entries times the terms."""
    for beam in range(len(real)):
        real[beam] = imag[beam] = 0.0
    for term in range(len(terms)):
        a, b = terms[term].real, terms[term].imag
        for beam in range(len(real)):
            real[beam] += a * table[term, 0, beam] - b * table[term, 1, beam]
            imag[beam] += a * table[term, 1, beam] + b * table[term, 0, beam]
        terms[term] = 0


@jit.lean_kernel
def _add_up(
    beams: Beams,
    wavenumber: float,
    coherent: bool,
    rays: np.ndarray,
    shares: np.ndarray,
    first: np.ndarray,
    images: np.ndarray,
    bundles: np.ndarray,
    offsets: np.ndarray,
    scratch: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Add up each receiver's `gains`. `bundles` and `offsets` start and end as zeros."""
    axes, real, imag = beams.axes, scratch[0], scratch[1]
    for receiver in range(len(gains)):
        count = wide(coherent)
        for number in range(first[receiver + 1] - 1, first[receiver] - 1, -1):
            ray = rays[number]
            x, y, z = departure(ray, axes)
            gain = 1.0
            if beams.directional:
                gain_db = tr38901_gain_db(math.atan2(y, x), math.asin(max(-1.0, min(z, 1.0))))
                gain = math.exp(gain_db * (math.log(10.0) / 10))
            across = phasor(beams.column_rad * y)
            up = phasor(beams.row_rad * z) if beams.rows > 1 else 1.0 + 0j

            alone = ray.amplitude
            for part in range(parts_of(shares[number], coherent)):
                bundle, joined, alone, count = join(
                    shares[number], part, coherent, alone, images, count
                )
                if bundle < 0:
                    continue
                corner = beams.column_rad * y * (beams.columns - 1)
                corner += beams.row_rad * z * (beams.rows - 1)
                joined *= math.sqrt(gain) * phasor(-wavenumber * ray.length - corner / 2)
                _add_wave(bundles[bundle], beams.columns, joined, across, up)

            power = complex(gain * (alone.real**2 + alone.imag**2))
            if beams.rows > 1:
                power *= phasor(beams.row_rad * z * (1 - beams.rows))
            _add_wave(offsets, beams.columns, power, across, up)

        _project(beams.correlations, offsets, real, imag)
        for beam in range(len(real)):
            gains[receiver, beam] += real[beam]
        for bundle in range(count):
            _project(beams.weights, bundles[bundle], real, imag)
            for beam in range(len(real)):
                gains[receiver, beam] += real[beam] ** 2 + imag[beam] ** 2


def beam_power_dbm(
    beams: Beams,
    wavenumber: float,
    coherent: bool,
    rays: np.ndarray,
    shares: np.ndarray,
    first: np.ndarray,
) -> np.ndarray:
    """RSRP, (receivers, beams), from `FLOOR_DBM` up to the power sent."""
    elements, _, count = beams.weights.shape
    most = most_bundles(first)
    gains = np.zeros((len(first) - 1, count))
    _add_up(
        beams,
        wavenumber,
        coherent,
        rays,
        shares,
        first,
        np.empty(most),
        np.zeros((most, elements), complex),
        np.zeros(len(beams.correlations), complex),
        np.empty((2, count)),
        gains,
    )
    return rsrp_dbm(beams.power_dbm, gains)

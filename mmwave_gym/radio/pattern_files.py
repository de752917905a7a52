"""Measured antenna patterns from CSV files."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmwave_gym import checks
from mmwave_gym.files import PathLike
from mmwave_gym.radio.measured_pattern import MAX_BEAMS, MAX_VALUES, AntennaPattern
from mmwave_gym.tables.headings import listed, named, only, with_word, words
from mmwave_gym.tables.table import Table, open_table

MAX_FILE_BYTES = 200_000_000
_IDEAL_PEAK_DBI = 20.0

_ANGLE = "azimuth az pan phi angle theta deg degree degrees rad radian radians \xb0"
_NO_AZIMUTH = "elevation el tilt zenith phase"
_NO_GAIN = f"{_ANGLE} {_NO_AZIMUTH} low high min max std index id no time date hz mhz ghz frequency"
_DECIBELS = "db dbi dbm snr rss rssi rsrp"

Beam = tuple[np.ndarray, np.ndarray]


def load_pattern(
    path: PathLike | Sequence[PathLike],
    *,
    angle_column: str | None = None,
    gain_column: str | Sequence[str] | None = None,
    angle_units: str | None = None,
    units: str | None = None,
    peak_dbi: float | None = None,
) -> AntennaPattern:
    """Read gain against azimuth from a CSV file, a list of them, or a folder of them.

    Beams are numbered in the order of the files, which a folder sorts by name, and then by the
    numbers in a file's headings or its beam labels.

    Args:
        angle_column, gain_column: where the headings leave doubt. A list names several beams.
        angle_units: "degrees" or "radians", where neither the heading nor the range tells.
        units: "dB" or "linear" (in power), where no heading says dB and no value is negative.
        peak_dbi: the gain to which the strongest value is shifted. By default values in dBi stay
            as they are, and all others, such as SNR, peak at 20 dBi like the paper's array.
    """
    if angle_units is not None:
        checks.choice("angle_units", angle_units, ("degrees", "radians"))
    if units is not None:
        checks.choice("units", units, ("dB", "linear"))
    beams: list[Beam] = []
    headings: list[str] = []
    for file in _files(path):
        if (size := file.stat().st_size) > MAX_FILE_BYTES:
            raise ValueError(f"{file} has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
        columns, found = _read(open_table(file), angle_column, gain_column, angle_units)
        headings += columns
        beams += found
        checks.integer("the number of a pattern's beams", len(beams), 1, MAX_BEAMS)
    azimuth_deg = np.unique(np.concatenate([angles for angles, _ in beams]))
    checks.integer("a pattern's angles times beams", len(azimuth_deg) * len(beams), 0, MAX_VALUES)
    gain = np.full((len(azimuth_deg), len(beams)), np.nan)
    for beam, (angles, values) in enumerate(beams):
        gain[np.searchsorted(azimuth_deg, angles), beam] = values
    gain_db = _in_decibels(gain, units, headings)
    if peak_dbi is not None or with_word(headings, "dbi") != headings:
        peak_dbi = _IDEAL_PEAK_DBI if peak_dbi is None else peak_dbi
        gain_db += checks.number("peak_dbi", peak_dbi, -100.0, 100.0) - np.nanmax(gain_db)
    return AntennaPattern(azimuth_deg, gain_db)


def _files(path: object) -> list[Path]:
    given = path if isinstance(path, list | tuple) and path else [path]
    files = []
    for name in given:
        if not isinstance(name, str | os.PathLike):
            raise ValueError(
                f"a pattern is a CSV file, a list or a folder of them, got {path!r:.200}"
            )
        if not (place := Path(name).expanduser()).is_dir():
            files.append(place)
        elif inside := list(place.glob("[!.]*.[cC][sS][vV]")):
            files += sorted(inside, key=lambda file: _natural(file.name))
        else:
            raise ValueError(f"the folder {place} holds no .csv file")
    return files


def _natural(name: object) -> str:
    """A key that sorts sector 2 before sector 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name).lower())


def _read(
    table: Table,
    angle_column: str | None,
    gain_column: str | Sequence[str] | None,
    angle_units: str | None,
) -> tuple[list[str], list[Beam]]:
    """The headings of one file's gains, and its beams."""
    angle = _angle(table) if angle_column is None else named(table, "angle_column", angle_column)
    labels = [name for name in table.names if _is_label(name)][:1]
    if gain_column is None:
        gains = _gains(table, [angle, *labels])
    else:
        wanted = gain_column if isinstance(gain_column, list | tuple) else [gain_column]
        gains = [named(table, "gain_column", name) for name in wanted]
    rows = table.read([angle, *labels, *gains])
    values = np.column_stack([rows.numbers(name) for name in gains])
    filled = ~np.isnan(values).all(axis=1)
    rows, values = rows.where(filled), values[filled]
    if len(rows) == 0:
        raise ValueError(f"{table.path} has no values under {listed(gains)}")
    angles = rows.numbers(angle)
    if (bad := ~np.isfinite(angles) | (values == math.inf).any(axis=1)).any():
        raise ValueError(f"{rows.place(int(bad.argmax()))} has no angle, or an infinite value")
    azimuth_deg = _in_degrees(table, angle, angles, angle_units)
    label = rows.labels(labels[0]) if labels else np.zeros(len(rows))
    names, number = np.unique(label, return_inverse=True)
    checks.integer(f"the number of beams in {table.path}", len(names), 1, MAX_BEAMS)
    beams = []
    for beam in sorted(range(len(names)), key=lambda beam: _natural(names[beam])):
        own = np.flatnonzero(number == beam)
        own = own[np.argsort(azimuth_deg[own], kind="stable")]
        if (again := np.diff(azimuth_deg[own]) == 0).any():
            row = own[again.argmax() + 1]
            raise ValueError(
                f"{rows.place(row)} repeats the angle {angles[row]:g}; keep one value for each "
                "beam and angle, and of a spherical pattern only the horizontal cut"
            )
        beams += [(azimuth_deg[own], column) for column in values[own].T]
    return gains, beams


def _angle(table: Table) -> str:
    names = [name for name in table.names if name not in with_word(table.names, _NO_AZIMUTH)]
    found = with_word(names, "azimuth az pan") or with_word(names, _ANGLE)
    return only(table, "angle_column", found)


def _is_label(heading: str) -> bool:
    said = words(heading) - {"id", "index", "number", "no"}
    return said in ({"beam"}, {"sector"})


def _gains(table: Table, taken: list[str]) -> list[str]:
    """One column of gains, or several whose headings differ only in a number."""
    names = [name for name in table.names if name in table.numeric and name not in taken]
    if len(table.unnamed) < len(table.names):
        names = [name for name in names if name not in table.unnamed]
    others = with_word(names, _NO_GAIN)
    names = [name for name in names if name not in others]
    names = with_word(names, "mean average avg") or names
    if names and len({re.sub(r"\d+", "", name.lower()) for name in names}) == 1:
        return sorted(names, key=_natural)
    return [only(table, "gain_column", names)]


def _in_degrees(table: Table, heading: str, angles: np.ndarray, units: str | None) -> np.ndarray:
    widest = abs(angles).max()
    if units is None and with_word([heading], "rad radian radians"):
        units = "radians"
    elif units is None and (widest > 6.3 or with_word([heading], "deg degree degrees \xb0")):
        units = "degrees"
    elif units is None:
        raise ValueError(
            f"{table.path}: the angles under {heading!r} reach only {widest:g}; "
            'give angle_units="radians" or "degrees"'
        )
    degrees = np.degrees(angles) if units == "radians" else angles
    if abs(degrees).max() > 361:
        raise ValueError(
            f"{table.path}: an angle of {widest:g} {units} under {heading!r} is over a full turn"
        )
    return degrees


def _in_decibels(gain: np.ndarray, units: str | None, headings: list[str]) -> np.ndarray:
    negative = (gain < 0).any()
    if units is None and with_word(headings, "linear lin mw") == headings:
        units = "linear"
    elif units is None and not negative and with_word(headings, _DECIBELS) != headings:
        raise ValueError(
            f'no value under {listed(headings[:1])} is negative; give units="dB" or "linear"'
        )
    if units != "linear":
        return gain
    if negative or not (gain > 0).any():
        raise ValueError('linear gains must be powers, none negative; are they units="dB"?')
    return 10 * np.log10(np.maximum(gain, 1e-10 * np.nanmax(gain)))

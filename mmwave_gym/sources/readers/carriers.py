"""One carrier's rows, out of a table that may mix several."""

import math
import re

import numpy as np

from mmwave_gym.sources.readers.columns import squashed
from mmwave_gym.tables.table import Table

_SCALES = {"ghz": 1e9, "mhz": 1e6, "khz": 1e3, "hz": 1.0}
# A scanner logs the frequency of the SSB, which is seldom a round number.
_TOLERANCE = 2e-3


def on_carrier(
    table: Table, column: str, values: np.ndarray, carrier_hz: float | None
) -> tuple[np.ndarray, str]:
    """Which rows lie on the carrier, and that carrier in words."""
    stated = [value for value in np.unique(values).tolist() if value == value and value != ""]
    carriers = {value: _hertz(column, value) for value in stated}
    described = {
        value: f"{value!r}" if math.isnan(hz) else f"{hz / 1e9:.9g} GHz ({hz:.0f})"
        for value, hz in carriers.items()
    }
    choices = ", ".join(list(described.values())[:20])
    if carrier_hz is None:
        if len(carriers) > 1:
            raise ValueError(
                f"{table.path} mixes {len(carriers)} carriers in {column!r}, which is ambiguous: "
                f"pass carrier_hz= to choose among {choices}"
            )
        return np.ones(len(values), bool), choices
    # The column's own number will do as well, such as an ARFCN.
    errors = {v: 0.0 if v == carrier_hz else abs(hz / carrier_hz - 1) for v, hz in carriers.items()}
    near = sorted((value for value in errors if errors[value] < _TOLERANCE), key=errors.__getitem__)
    if not near or (len(near) > 1 and errors[near[0]] > 1e-6):
        raise ValueError(
            f"{table.path} has no one carrier at {carrier_hz:g} Hz: "
            f"pass carrier_hz= to choose among {choices or 'none'}"
        )
    return values == near[0], described[near[0]]


def _hertz(column: str, value: float | str) -> float:
    """NaN if the value is no frequency."""
    name = squashed(column)
    if isinstance(value, str):
        if not (match := re.fullmatch(r"(\d+(?:[.,]\d+)?) ?([kmg]?hz)", value.lower())):
            return math.nan
        return float(match[1].replace(",", ".")) * _SCALES[match[2]]
    if "earfcn" in name:
        return math.nan
    if "arfcn" in name:  # TS 38.104, table 5.4.2.1-1
        if value < 600_000:
            return 5e3 * value
        if value < 2_016_667:
            return 3e9 + 15e3 * (value - 600_000)
        return 24_250.08e6 + 60e3 * (value - 2_016_667)
    for unit, scale in _SCALES.items():
        if name.endswith(unit):
            return value * scale
    # Only one unit puts a carrier between 0.3 and 300 GHz.
    return next((value * s for s in _SCALES.values() if 3e8 <= value * s < 3e11), value)

"""Uniform linear and planar antenna arrays.

In an array's own frame x is the boresight, y points to its left and z up (TR 38.901, 7.1).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mmwave_gym import checks, jit

ELEMENTS = ("tr38901", "isotropic")
MAX_ELEMENTS = 1024


@jit.rule
def tr38901_gain_db(azimuth_rad: float, elevation_rad: float) -> float:
    """The element of TR 38.901, Table 7.3-1: 8 dBi, 65 degrees wide, 30 dB front to back."""
    return 8.0 - min(12 * (azimuth_rad**2 + elevation_rad**2) / math.radians(65.0) ** 2, 30.0)


@dataclass(frozen=True, kw_only=True)
class AntennaArray:
    """Vertically polarised elements, numbered along y and then row by row along z.

    Spacings are in wavelengths. One row makes a linear array.
    """

    columns: int = 32
    rows: int = 1
    column_spacing: float = 0.5
    row_spacing: float = 0.5
    element: str = "tr38901"

    def __post_init__(self) -> None:
        vars(self).update(
            columns=checks.integer("columns", self.columns, 1, MAX_ELEMENTS),
            rows=checks.integer("rows", self.rows, 1, MAX_ELEMENTS),
            column_spacing=checks.number("column_spacing", self.column_spacing, 0.1, 10.0),
            row_spacing=checks.number("row_spacing", self.row_spacing, 0.1, 10.0),
            element=checks.choice("element", self.element, ELEMENTS),
        )
        checks.integer("columns times rows", self.elements, 1, MAX_ELEMENTS)

    @property
    def elements(self) -> int:
        return self.columns * self.rows

    def response(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0.0) -> np.ndarray:
        """Each element's far field, (..., elements), at angles left of and above the boresight.

        A beam's gain is `abs(response @ weights) ** 2`, so the conjugate response steers one.
        """
        azimuth, elevation = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
        row, column = np.divmod(np.arange(self.elements), self.columns)
        y = (column - (self.columns - 1) / 2) * self.column_spacing
        z = (row - (self.rows - 1) / 2) * self.row_spacing
        cycles = (np.cos(elevation) * np.sin(azimuth))[..., None] * y
        field = np.exp(2j * np.pi * (cycles + np.sin(elevation)[..., None] * z))
        if self.element == "isotropic":
            return field
        wrapped = (azimuth + np.pi) % math.tau - np.pi
        gain_db = np.vectorize(tr38901_gain_db, otypes=[float])(wrapped, elevation)
        return field * 10 ** (gain_db[..., None] / 20)


def array_axes(bearing_deg: float, tilt_deg: float) -> np.ndarray:
    """An array's x, y and z axes as rows: turned from +x towards +y, then tilted downwards."""
    cos_b, sin_b = math.cos(math.radians(bearing_deg)), math.sin(math.radians(bearing_deg))
    cos_t, sin_t = math.cos(math.radians(tilt_deg)), math.sin(math.radians(tilt_deg))
    return np.array(
        [
            [cos_b * cos_t, sin_b * cos_t, -sin_t],
            [-sin_b, cos_b, 0.0],
            [cos_b * sin_t, sin_b * sin_t, cos_t],
        ]
    )

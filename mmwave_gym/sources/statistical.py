"""The DeepIA paper's cell: one station amid a square, close-in path loss, log-normal shadowing."""

import math
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from mmwave_gym import checks
from mmwave_gym.fingerprints import digest
from mmwave_gym.radio.close_in import loss_at_one_metre_db
from mmwave_gym.radio.sector_pattern import beam_gains_dbi, sector
from mmwave_gym.sources.source import Plain, Receivers

# Receivers lie on rays 0.01 degrees apart, so that a table holds the pattern exactly, nulls too.
_AZIMUTH_DEG = (np.arange(36_000) + 0.5) / 100

_RANGES = {
    "beams": (2, 1024),
    "array_size": (1, 64),
    "cell_size_m": (2.0, 2_000.0),
    "carrier_hz": (1e8, 1e12),
    "power_dbm": (-30.0, 60.0),
    "path_loss_exponent": (0.0, 7.0),
    "shadowing_db": (0.0, 40.0),
}


@lru_cache(maxsize=4)
def _power_at_one_metre_dbm(beams: int, array_size: int, isotropic_dbm: float) -> np.ndarray:
    gains_dbi = beam_gains_dbi(np.radians(_AZIMUTH_DEG), beams, array_size)
    return (gains_dbi + isotropic_dbm).astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class StatisticalCell:
    """Receivers uniform over a square, with shadowing drawn anew for each measurement.

    Attributes:
        beams: how many beams share the circle.
        array_size: elements along each side of the square array.
        cell_size_m: the side of the square.
        carrier_hz: sets the loss at 1 m.
        power_dbm: the station's power, before antenna gain.
        path_loss_exponent: the close-in model's n.
        shadowing_db: the deviation of one snapshot.
    """

    name: ClassVar[str] = "statistical"
    floor_dbm: ClassVar[float] = -math.inf

    beams: int = 24
    array_size: int = 10
    cell_size_m: float = 50.0
    carrier_hz: float = 28e9
    power_dbm: float = 20.0
    path_loss_exponent: float
    shadowing_db: float

    def __post_init__(self) -> None:
        checks.fields(self, **_RANGES)

    @property
    def cells(self) -> np.ndarray:
        return np.zeros(self.beams, np.int32)

    @property
    def noise_db(self) -> float:
        return self.shadowing_db

    @property
    def settings(self) -> dict[str, Plain]:
        return asdict(self)

    @property
    def fingerprint(self) -> str:
        return digest(self.settings)

    def receivers(self, split: str) -> Receivers:
        """Every split has the same rays; its own random stream picks the points on them."""
        azimuth_rad = np.radians(_AZIMUTH_DEG)
        direction = np.stack([np.cos(azimuth_rad), np.sin(azimuth_rad)], axis=1)
        isotropic_dbm = self.power_dbm - loss_at_one_metre_db(self.carrier_hz)
        return Receivers(
            power_dbm=_power_at_one_metre_dbm(self.beams, self.array_size, isotropic_dbm),
            rows=np.arange(len(direction)),
            best_beam=sector(_AZIMUTH_DEG, self.beams),
            position_m=direction * (self.cell_size_m / 2 / np.abs(direction).max(axis=1))[:, None],
            path_loss_exponent=self.path_loss_exponent,
        )


@dataclass(frozen=True, kw_only=True)
class LineOfSightCell(StatisticalCell):
    """The paper's line-of-sight channel."""

    name: ClassVar[str] = "los"
    path_loss_exponent: float = 1.9
    shadowing_db: float = 1.1


@dataclass(frozen=True, kw_only=True)
class NonLineOfSightCell(StatisticalCell):
    """The paper's channel without line of sight."""

    name: ClassVar[str] = "nlos"
    path_loss_exponent: float = 4.5
    shadowing_db: float = 10.0

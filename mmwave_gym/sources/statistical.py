"""The DeepIA paper's cell: one station amid a square, close-in path loss, log-normal shadowing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from mmwave_gym import checks
from mmwave_gym.files import PathLike
from mmwave_gym.fingerprints import digest
from mmwave_gym.radio.close_in import loss_at_one_metre_db
from mmwave_gym.radio.measured_pattern import AntennaPattern
from mmwave_gym.radio.phase_shifters import PhaseShifters
from mmwave_gym.radio.sector_pattern import beam_gains_dbi, sector
from mmwave_gym.sources.source import Plain, Receivers

# Receivers lie on rays 0.01 degrees apart, so that a table holds the pattern exactly, nulls too.
_AZIMUTH_DEG = (np.arange(36_000) + 0.5) / 100
_PAPER_BEAMS = 24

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
def _array_rays(
    beams: int, array_size: int, isotropic_dbm: float, **phase: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The rays' azimuths, and each beam's power along them at 1 m."""
    gains_dbi = beam_gains_dbi(np.radians(_AZIMUTH_DEG), beams, array_size, PhaseShifters(**phase))
    return _AZIMUTH_DEG, (gains_dbi + isotropic_dbm).astype(np.float32)


@lru_cache(maxsize=4)
def _measured_rays(
    beams: int, pattern: AntennaPattern, isotropic_dbm: float
) -> tuple[np.ndarray, np.ndarray]:
    """As `_array_rays`, in the directions that were measured. A lone beam is turned to each."""
    azimuth_deg = _AZIMUTH_DEG - 180
    if pattern.beams == 1:
        peak_deg = pattern.azimuth_deg[np.nanargmax(pattern.gain_dbi)]
        turned_deg = azimuth_deg[:, None] - 360 * np.arange(beams) / beams + peak_deg
        gains_dbi = pattern.gains_dbi(turned_deg)[..., 0]
    else:
        azimuth_deg = azimuth_deg[pattern.covers(azimuth_deg)]
        gains_dbi = pattern.gains_dbi(azimuth_deg)
    return azimuth_deg, (gains_dbi + isotropic_dbm).astype(np.float32)


def _as_pattern(given: Any) -> AntennaPattern:
    if isinstance(given, AntennaPattern):
        return given
    if saved := AntennaPattern.from_text(given):
        return saved
    from mmwave_gym.radio.pattern_files import load_pattern

    return load_pattern(given)


@dataclass(frozen=True, kw_only=True)
class StatisticalCell(PhaseShifters):
    """Receivers uniform over a square, with shadowing drawn anew for each measurement.

    It also takes the keywords of `PhaseShifters`.

    Attributes:
        beams: how many beams share the circle: 24, unless a pattern has several.
        array_size: elements along each side of the square array.
        cell_size_m: the side of the square.
        carrier_hz: sets the loss at 1 m.
        power_dbm: the station's power, before antenna gain.
        path_loss_exponent: the close-in model's n.
        shadowing_db: the deviation of one snapshot.
        pattern: measured beams in place of the array, or the files that `load_pattern` reads.
    """

    name: ClassVar[str] = "statistical"
    floor_dbm: ClassVar[float] = -math.inf

    beams: int = None  # type: ignore[assignment]
    array_size: int = 10
    cell_size_m: float = 50.0
    carrier_hz: float = 28e9
    power_dbm: float = 20.0
    path_loss_exponent: float
    shadowing_db: float
    pattern: AntennaPattern | PathLike | Sequence[PathLike] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fields(self, **_RANGES)
        pattern = None if self.pattern is None else _as_pattern(self.pattern)
        measured = pattern.beams if pattern and pattern.beams > 1 else None
        if measured and self.beams not in (None, measured):
            raise ValueError(f"the pattern has {measured} beams, and beams is {self.beams}")
        if pattern and not self.shifters_are_perfect:
            raise ValueError(
                "phase_bits and phase_error_deg are for the ideal array, and a measured pattern "
                "takes its place; give one or the other"
            )
        vars(self).update(pattern=pattern, beams=measured or self.beams or _PAPER_BEAMS)

    @property
    def cells(self) -> np.ndarray:
        return np.zeros(self.beams, np.int32)

    @property
    def noise_db(self) -> float:
        return self.shadowing_db

    @property
    def settings(self) -> dict[str, Plain]:
        """The antenna's imperfections are listed only where they are set."""
        settings = {name: getattr(self, name) for name in _RANGES}
        if not self.shifters_are_perfect:
            settings |= self._phase_settings
        if isinstance(self.pattern, AntennaPattern):
            settings["pattern"] = self.pattern.to_text()
        return settings

    @property
    def _phase_settings(self) -> dict[str, Plain]:
        return {field.name: getattr(self, field.name) for field in fields(PhaseShifters)}

    @property
    def fingerprint(self) -> str:
        return digest(self.settings)

    def receivers(self, split: str) -> Receivers:
        """Every split has the same rays; its own random stream picks the points on them."""
        isotropic_dbm = self.power_dbm - loss_at_one_metre_db(self.carrier_hz)
        azimuth_deg, power_dbm = (
            _measured_rays(self.beams, self.pattern, isotropic_dbm)
            if isinstance(self.pattern, AntennaPattern)
            else _array_rays(self.beams, self.array_size, isotropic_dbm, **self._phase_settings)
        )
        azimuth_rad = np.radians(azimuth_deg)
        direction = np.stack([np.cos(azimuth_rad), np.sin(azimuth_rad)], axis=1)
        return Receivers(
            power_dbm=power_dbm,
            rows=np.arange(len(direction)),
            best_beam=sector(azimuth_deg, self.beams) if self.pattern is None else None,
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

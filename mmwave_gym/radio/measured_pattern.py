"""Measured gain of each beam against azimuth."""

import base64
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mmwave_gym import checks
from mmwave_gym.fingerprints import digest

MAX_BEAMS = 1024
MAX_VALUES = 4_000_000
_FEWEST_ANGLES = 3
# A gap in a beam's measurements is bridged up to this width, or this many of its usual steps.
_BRIDGED_DEG, _BRIDGED_STEPS = 20.0, 2.5
_TEXT_FORMAT = "pattern-1:"


class AntennaPattern:
    """One cut through each beam, taken to hold at every elevation. It never changes.

    Args:
        azimuth_deg: (angles,), to the left of the boresight, in any order and any turn.
        gain_dbi: (angles, beams), or (angles,) for one beam. NaN where nothing was measured.
    """

    def __init__(self, azimuth_deg: ArrayLike, gain_dbi: ArrayLike) -> None:
        azimuth, gain = np.asarray(azimuth_deg, float), np.asarray(gain_dbi, float)
        gain = gain[:, None] if gain.ndim == 1 else gain
        if azimuth.ndim != 1 or gain.ndim != 2 or len(gain) != len(azimuth):
            raise ValueError(
                "a pattern needs azimuth_deg of shape (angles,) and gain_dbi of shape "
                f"(angles, beams), got {azimuth.shape} and {gain.shape}"
            )
        checks.integer("the number of a pattern's beams", gain.shape[1], 1, MAX_BEAMS)
        checks.integer("the number of a pattern's values", gain.size, 0, MAX_VALUES)
        if not np.isfinite(azimuth).all():
            raise ValueError("a pattern's azimuths must all be finite")
        if (gain > 100).any():
            raise ValueError(f"a pattern's gains are in dBi, and {np.nanmax(gain):g} is too high")
        # Both ends of a full turn are one direction, which takes their mean.
        azimuth, row = np.unique(
            ((azimuth + 180).round(3) % 360 - 180).round(3), return_inverse=True
        )
        total, count = np.zeros((2, len(azimuth), gain.shape[1]))
        np.add.at(total, row, np.nan_to_num(np.maximum(gain, -200.0)))
        np.add.at(count, row, ~np.isnan(gain))
        if (angles := np.count_nonzero(count, axis=0)).min() < _FEWEST_ANGLES:
            raise ValueError(
                f"beam {angles.argmin()} of the pattern has gains at {angles.min()} angles, and "
                f"needs at least {_FEWEST_ANGLES}"
            )
        mean = total / np.where(count, count, np.nan)
        self._bytes = np.column_stack([azimuth, mean]).astype("<f4").tobytes()
        self._beams = gain.shape[1]

    @property
    def beams(self) -> int:
        return self._beams

    @property
    def azimuth_deg(self) -> np.ndarray:
        """(angles,), rising from -180."""
        return self._table[:, 0]

    @property
    def gain_dbi(self) -> np.ndarray:
        """(angles, beams), as measured."""
        return self._table[:, 1:]

    @property
    def _table(self) -> np.ndarray:
        return np.frombuffer(self._bytes, "<f4").reshape(-1, 1 + self.beams)

    def gains_dbi(self, azimuth_deg: ArrayLike) -> np.ndarray:
        """(..., beams), linear in dB between measurements. Beyond them, the lowest of all."""
        return np.fmax(self._interpolated(azimuth_deg), np.nanmin(self.gain_dbi))

    def covers(self, azimuth_deg: ArrayLike) -> np.ndarray:
        """Whether any beam was measured in each direction."""
        return ~np.isnan(self._interpolated(azimuth_deg)).all(axis=-1)

    def _interpolated(self, azimuth_deg: ArrayLike) -> np.ndarray:
        beams = []
        for column in self.gain_dbi.T:
            known = ~np.isnan(column)
            angles, gains = self.azimuth_deg[known].astype(float), column[known]
            steps = np.diff(angles, append=angles[0] + 360)
            wide = steps > max(_BRIDGED_DEG, _BRIDGED_STEPS * np.median(steps))
            # A NaN just inside each end of a wide gap blanks it, and leaves the ends themselves.
            blanks = np.r_[angles[wide] + 1e-4, (angles + steps)[wide] - 1e-4]
            ends = np.r_[angles[wide] + 5e-5, (angles + steps)[wide] - 5e-5]
            angles = np.r_[angles, ends, blanks]
            gains = np.r_[gains, gains[wide], np.roll(gains, -1)[wide], blanks * np.nan]
            beams.append(np.interp(np.asarray(azimuth_deg, float), angles, gains, period=360))
        return np.stack(beams, axis=-1)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self._table)

    def to_text(self) -> str:
        """The whole pattern as a plain setting, so that a saved agent needs no other file."""
        return f"{_TEXT_FORMAT}{self.beams}:{base64.b64encode(self._bytes).decode()}"

    @classmethod
    def from_text(cls, text: object) -> "AntennaPattern | None":
        """The inverse of `to_text`; None for anything that it did not write."""
        if not (isinstance(text, str) and text.startswith(_TEXT_FORMAT)):
            return None
        beams, _, values = text.removeprefix(_TEXT_FORMAT).partition(":")
        table = np.frombuffer(base64.b64decode(values), "<f4").reshape(-1, 1 + int(beams))
        return cls(table[:, 0], table[:, 1:])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AntennaPattern) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return (
            f"<AntennaPattern: {self.beams} beams at {len(self.azimuth_deg):,} angles, "
            f"up to {np.nanmax(self.gain_dbi):.1f} dBi>"
        )

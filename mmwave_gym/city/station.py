"""A base station: where it stands, where it points, and its beams."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mmwave_gym import checks
from mmwave_gym.city.buildings import MAX_COORDINATE_M
from mmwave_gym.radio.arrays import AntennaArray
from mmwave_gym.radio.codebooks import dft_codebook, unit_codebook
from mmwave_gym.radio.measured_pattern import AntennaPattern
from mmwave_gym.radio.phase_shifters import PhaseShifters


@dataclass(frozen=True, kw_only=True, eq=False)
class Station(PhaseShifters):
    """One cell. It also takes the keywords of `PhaseShifters`.

    Attributes:
        position_m: x, y, and height above the ground.
        bearing_deg: the boresight's azimuth, from +x (east) towards +y (north) as in TR 38.901.
        tilt_deg: how far the array leans below the horizon.
        power_dbm: the power of one resource element, so that received power is RSRP.
        array: 32 elements in a row unless given.
        codebook: (beams, elements) complex weights, or None for the array's DFT beams.
        pattern: measured beams, in place of the array and its codebook.
        name: a label for drawings and errors.
    """

    position_m: Sequence[float]
    bearing_deg: float = 0.0
    tilt_deg: float = 0.0
    power_dbm: float = 20.0
    array: AntennaArray = field(default_factory=AntennaArray)
    codebook: ArrayLike | None = field(default=None, repr=False)
    pattern: AntennaPattern | None = None
    name: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        position = np.array(self.position_m, dtype=object)
        if position.shape != (3,):
            raise ValueError(f"position_m must be x, y and height, got {self.position_m!r:.200}")
        if not isinstance(self.array, AntennaArray):
            raise ValueError(f"array must be an AntennaArray, got {self.array!r:.200}")
        if not isinstance(self.name, str):
            raise ValueError(f"name must be text, got {self.name!r:.200}")
        if not isinstance(self.pattern, AntennaPattern | None):
            raise ValueError(f"pattern must come from load_pattern, got {self.pattern!r:.200}")
        if self.pattern is not None and not (
            self.codebook is None and self.array == AntennaArray() and self.shifters_are_perfect
        ):
            raise ValueError(
                "a measured pattern takes the place of the array, its codebook and its phase "
                "settings, so give one or the other"
            )
        x, y, z = position
        vars(self).update(
            position_m=(
                checks.number("x of position_m", x, -MAX_COORDINATE_M, MAX_COORDINATE_M),
                checks.number("y of position_m", y, -MAX_COORDINATE_M, MAX_COORDINATE_M),
                checks.number("the height of position_m", z, 0.0, MAX_COORDINATE_M),
            ),
            bearing_deg=checks.number("bearing_deg", self.bearing_deg, -360.0, 360.0),
            tilt_deg=checks.number("tilt_deg", self.tilt_deg, -90.0, 90.0),
            power_dbm=checks.number("power_dbm", self.power_dbm, -100.0, 100.0),
            codebook=None if self.codebook is None else unit_codebook(self.array, self.codebook),
        )
        self.weights.flags.writeable = False

    @cached_property
    def weights(self) -> np.ndarray:
        """The codebook as the phase shifters apply it, (beams, elements), rows of unit norm."""
        ideal = dft_codebook(self.array) if self.codebook is None else np.asarray(self.codebook)
        return self.realised(ideal)

    @property
    def beams(self) -> int:
        return len(self.weights) if self.pattern is None else self.pattern.beams

    @property
    def imperfections(self) -> list[object]:
        """What decides the beams beyond the array and the codebook, for a fingerprint."""
        if self.pattern is not None:
            return [self.pattern.fingerprint]
        if self.shifters_are_perfect:
            return []
        return [self.phase_bits, self.phase_error_deg, self.phase_seed]

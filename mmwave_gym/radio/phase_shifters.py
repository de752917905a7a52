"""Phase shifters with few states and imperfect calibration."""

import math
from dataclasses import dataclass

import numpy as np

from mmwave_gym import checks


@dataclass(frozen=True, kw_only=True, eq=False)
class PhaseShifters:
    """The settings of one array's phase shifters. By default they are perfect.

    Attributes:
        phase_bits: each weight's phase is rounded to the nearest of 2 ** bits even steps.
        phase_error_deg: the deviation of each element's normal error, the same in every beam.
        phase_seed: which errors the array has. They belong to it, and not to an episode.
    """

    phase_bits: int | None = None
    phase_error_deg: float = 0.0
    phase_seed: int = 0

    def __post_init__(self) -> None:
        checks.fields(
            self, phase_bits=(1, 16), phase_error_deg=(0.0, 180.0), phase_seed=(0, 2**32 - 1)
        )

    @property
    def shifters_are_perfect(self) -> bool:
        return self.phase_bits is None and self.phase_error_deg == 0

    def realised(self, weights: np.ndarray) -> np.ndarray:
        """The weights, (beams, elements), that the array applies when it is asked for these."""
        if self.shifters_are_perfect:
            return weights
        phase_rad = np.angle(weights)
        if self.phase_bits is not None:
            step_rad = math.tau / 2**self.phase_bits
            # DFT phases fall exactly between two states, where the last bit must not decide.
            phase_rad = step_rad * np.floor(phase_rad / step_rad + 0.5 + 1e-7)
        # Unlike a Generator's, this stream is promised to stay the same in every NumPy release.
        errors = np.random.RandomState(self.phase_seed).standard_normal(weights.shape[1])
        return abs(weights) * np.exp(1j * (phase_rad + math.radians(self.phase_error_deg) * errors))

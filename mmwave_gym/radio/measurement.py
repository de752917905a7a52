"""From clean power to what an agent observes."""

import math
from typing import TypeVar

import numpy as np

from mmwave_gym.jit import rule

Levels = TypeVar("Levels", float, np.ndarray)

ZERO_LEVEL_DBM = -80.0
DB_PER_LEVEL = 40.0
MAX_LEVEL = 5.0


def level_to_dbm(level: Levels) -> Levels:
    """The power that an observed level stands for."""
    return level * DB_PER_LEVEL + ZERO_LEVEL_DBM


def averaged_deviation_db(deviation_db: float, snapshots: int) -> float:
    """The deviation of the mean, in dB, of independent Gaussian snapshots.

    That mean is itself Gaussian, so one draw stands exactly for any number of snapshots.
    """
    return deviation_db / math.sqrt(snapshots)


@rule
def measured_level(clean_dbm: np.float32, error_db: np.float32, floor_dbm: np.float32) -> float:
    """The level of one measurement. A beam that is not heard reads the floor, without noise."""
    measured_dbm = max(clean_dbm + error_db, floor_dbm) if clean_dbm > floor_dbm else floor_dbm
    level = (measured_dbm - np.float32(ZERO_LEVEL_DBM)) * np.float32(1 / DB_PER_LEVEL)
    return min(max(level, np.float32(-MAX_LEVEL)), np.float32(MAX_LEVEL))  # type: ignore[return-value]

"""Means with 95 % confidence intervals."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

_Z = 1.959964
_BLOCKS = 10


class Estimate(NamedTuple):
    """A mean and its 95 % confidence interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.4g} [{self.low:.4g}, {self.high:.4g}]"


def exact(value: float) -> Estimate:
    return Estimate(value, value, value)


def estimate(
    values: np.ndarray,
    groups: np.ndarray | None = None,
    *,
    low: float = -math.inf,
    high: float = math.inf,
) -> Estimate:
    """The mean of `values`, which lie from `low` to `high`.

    Values that share a label in `groups` are not independent, so the interval is over the groups
    (Student's t, ratio estimator). A lone group is cut into ten contiguous blocks.
    """
    count, mean = len(values), float(np.mean(values, dtype=np.float64))
    if values.dtype == bool:
        low, high = 0.0, 1.0
        if groups is None:
            return _wilson(mean, count)
    residuals: np.ndarray = values.astype(np.float64) - mean
    if groups is not None:
        if (groups == groups[0]).all():
            groups = np.arange(count) * _BLOCKS // count
        residuals = np.bincount(np.unique(groups, return_inverse=True)[1], residuals)
    units = len(residuals)
    if units < 2:
        return Estimate(mean, low, high)
    error = math.sqrt(np.square(residuals).sum() * units / (units - 1)) / count
    margin = float(stdtrit(units - 1, 0.975)) * error
    return Estimate(mean, max(mean - margin, low), min(mean + margin, high))


def _wilson(share: float, count: int) -> Estimate:
    """Unlike the normal interval, this one does not collapse when every trial succeeds."""
    pull = _Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(share, min(max(centre - margin, 0), share), max(min(centre + margin, 1), share))

"""Means with 95 % confidence intervals."""

import math
from collections.abc import Mapping, Sequence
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
        form = ".0f" if abs(self.mean) >= 1000 else ".4g"
        return f"{self.mean:{form}} [{self.low:{form}}, {self.high:{form}}]"


def exact(value: float) -> Estimate:
    return Estimate(value, value, value)


def estimate(
    values: np.ndarray,
    groups: np.ndarray | None = None,
    *,
    weights: np.ndarray | None = None,
    low: float = -math.inf,
    high: float = math.inf,
) -> Estimate:
    """The mean of `values`, which lie from `low` to `high`.

    Values that share a label in `groups` are not independent, so the interval is over the groups
    (Student's t on the jackknife, which copes with unequal sizes). A lone group is cut into ten
    contiguous blocks.
    """
    count = len(values)
    sizes: np.ndarray = np.ones(count) if weights is None else weights.astype(np.float64)
    sums = values * sizes
    mean = float(sums.sum() / sizes.sum())
    if values.dtype == bool:
        low, high = 0.0, 1.0
    narrowest = _wilson(mean, count) if values.dtype == bool else exact(mean)
    if groups is not None:
        if (groups == groups[0]).all():
            groups = np.arange(count) * _BLOCKS // count
        index = np.unique(groups, return_inverse=True)[1]
        sums, sizes = np.bincount(index, sums), np.bincount(index, sizes)
    elif values.dtype == bool:
        return narrowest
    units = len(sums)
    if units < 2:
        return Estimate(mean, low, high)
    without_each = (sums.sum() - sums) / (sizes.sum() - sizes)
    margin = float(stdtrit(units - 1, 0.975)) * math.sqrt((units - 1) * without_each.var())
    return Estimate(
        mean,
        min(max(mean - margin, low), narrowest.low),
        max(min(mean + margin, high), narrowest.high),
    )


def percentile(values: np.ndarray, percent: float, groups: np.ndarray) -> Estimate:
    """A percentile, with Woodruff's interval: that of the share below it, read back as values."""
    value = float(np.percentile(values, percent))
    below = estimate(values <= value, groups)
    shares = np.array([below.low, below.high]) - below.mean + percent / 100
    low, high = np.quantile(values, shares.clip(0, 1)).tolist()
    return Estimate(value, min(low, value), max(high, value))


def over_seeds(estimates: Sequence[Estimate]) -> Estimate:
    """The mean over trainings. Its interval holds their spread, and that of the shared episodes."""
    if len(estimates) == 1:
        return estimates[0]
    means, lows, highs = np.array(estimates).T
    mean, _, high = estimate(means)
    below, above = np.hypot([(means - lows).mean(), (highs - means).mean()], high - mean).tolist()
    return Estimate(mean, mean - below, mean + above)


def as_json(kpis: Mapping[str, Estimate]) -> dict[str, dict[str, float | None]]:
    """JSON has no infinity, which a bound is after a single episode."""
    return {
        name: {part: x if math.isfinite(x) else None for part, x in value._asdict().items()}
        for name, value in kpis.items()
    }


def _wilson(share: float, count: int) -> Estimate:
    """Unlike the normal interval, this one does not collapse when every trial succeeds."""
    pull = _Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(share, min(max(centre - margin, 0), share), max(min(centre + margin, 1), share))

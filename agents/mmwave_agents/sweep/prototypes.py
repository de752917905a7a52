"""Typical receivers, learned from clean power vectors. Their posterior is a network's input."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from mmwave_agents import dense
from mmwave_agents.sweep.belief import Belief, Hypotheses

_SOFTNESS_DB = 0.3
_ITERATIONS = 6
# The density of gains falls by e this many times, and is then level.
_FALLS = 7


def merit(cost_db: np.ndarray) -> np.ndarray:
    """A soft label: weights on the beams that sum to 1, and fall quickly with each one's cost."""
    return softmax(-np.minimum(cost_db / _SOFTNESS_DB, 16), axis=1)


def nearest_of(centres: np.ndarray, points: np.ndarray) -> np.ndarray:
    halves = (centres**2).sum(axis=1) / 2
    return dense.in_blocks(lambda block: (block @ centres.T - halves).argmax(axis=1), points)


class Prototypes(NamedTuple):
    """K clusters of receivers whose power has one shape and whose best beams agree.

    Attributes:
        shape_db: (K, N), each beam's power about the mean of all, which is the receiver's gain.
        cost_db: (K, N), the mean cost of choosing each beam.
        share: (K,), of the receivers.
        least_gain_dbm: (K,). From there up the density falls exponentially, as it does wherever
            more receivers are far than near.
        spread_db: a receiver's mean gain over the least, and its deviation from the shape.
    """

    shape_db: np.ndarray
    cost_db: np.ndarray
    share: np.ndarray
    least_gain_dbm: np.ndarray
    spread_db: np.ndarray

    @classmethod
    def fit(cls, power_dbm: np.ndarray, cost_db: np.ndarray, count: int) -> Self:
        """At most `count`, by k-means, from receivers in random order."""
        gain_dbm = power_dbm.mean(axis=1)
        shape_db = power_dbm - gain_dbm[:, None]
        points = np.c_[shape_db, 2 * shape_db.std() * merit(cost_db)]
        centres = np.unique(points[:count], axis=0)
        for _ in range(_ITERATIONS):
            nearest = nearest_of(centres, points)
            _, cluster, sizes = np.unique(nearest, return_inverse=True, return_counts=True)
            means = csr_array((1 / sizes[cluster], (cluster, range(len(points)))), dtype=np.float32)
            centres = means @ points
        least_dbm = np.full(len(sizes), np.inf)
        np.minimum.at(least_dbm, cluster, gain_dbm)
        fall_db = max((gain_dbm - least_dbm[cluster]).mean(), 0.5)
        error_db = max((shape_db - (means @ shape_db)[cluster]).std(), 0.05)
        parts = means @ shape_db, means @ cost_db, sizes / sizes.max(), least_dbm
        return cls(*(np.array(part, np.float16) for part in (*parts, [fall_db, error_db])))

    def belief(self, deviation_db: float) -> Belief:
        """For probes with that much noise. Any gain stays possible, as under a blockage."""
        fall_db, error_db = self.spread_db.tolist()
        span_db = np.full(len(self.share), _FALLS * fall_db)
        power_dbm = self.shape_db + (self.least_gain_dbm + span_db)[:, None]
        hypotheses = Hypotheses.of(
            power_dbm, self.cost_db, self.share, span_db, 1 / fall_db, log_stray=0.0
        )
        return Belief(hypotheses, deviation_db**2, error_db**2)

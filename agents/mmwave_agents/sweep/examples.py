"""Labelled sweeps for supervised training, drawn from an environment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmwave_agents.problem import Problem
from mmwave_agents.sweep.predictors import Scaling
from mmwave_gym.sweep import SweepVectorEnv

_VALUES_PER_BATCH = 200_000
_FLOOR_GAP_DB = 3.0


class Examples(NamedTuple):
    """What was measured, (count, probes), and the truth: (count, N) and (count,)."""

    measured_dbm: np.ndarray
    true_power_dbm: np.ndarray
    best_beam: np.ndarray

    def in_batches(self, batches: int) -> "Examples":
        """The same examples with a leading axis of equal batches."""
        size = len(self.best_beam) // batches
        return Examples(*(part.reshape(batches, size, *part.shape[1:]) for part in self))


def batch_of(problem: Problem, **changes: object) -> SweepVectorEnv:
    """A batch small enough to stay in the processor's cache. Its size depends on N alone."""
    env = problem.make(max(_VALUES_PER_BATCH // problem.task.beams, 1), **changes)
    assert isinstance(env, SweepVectorEnv)
    return env


class ExampleStream:
    """Sweeps of fixed `probes` on one split."""

    def __init__(self, problem: Problem, probes: Sequence[int], split: str) -> None:
        self._env = batch_of(problem, probes=probes, split=split)
        self._probes = probes
        self.receivers = self._env.batch.receivers

    def draw(self, count: int, seed: int, *, power: bool = True) -> Examples:
        """`count` receivers, set by the seed alone. Without `power`, that has no columns."""
        task, copies = self._env.task, self._env.num_envs
        drawn = Examples(
            np.empty((count, len(self._probes)), np.float32),
            np.empty((count, task.beams if power else 0), np.float32),
            np.empty(count, np.int32),
        )
        for first in range(0, count, copies):
            observations, info = self._env.reset(seed=None if first else seed)
            rows, taken = slice(first, first + copies), slice(count - first)
            drawn.measured_dbm[rows] = task.measured_dbm(observations[taken])[:, self._probes]
            drawn.best_beam[rows] = info["best_beam"][taken]
            if power:
                drawn.true_power_dbm[rows] = info["true_power_dbm"][taken]
        return drawn

    def scaling(self, seed: int) -> Scaling:
        """The statistics that standardise these sweeps."""
        measured_dbm = self.draw(50_000, seed, power=False).measured_dbm
        strongest_dbm = measured_dbm.max(axis=1, keepdims=True)
        heard = measured_dbm > self._env.batch.source.floor_dbm + 0.01
        range_db = float((strongest_dbm - measured_dbm).max(where=heard, initial=0)) + _FLOOR_GAP_DB
        measured_dbm = np.maximum(measured_dbm, strongest_dbm - range_db, dtype=np.float64)
        mean_db = measured_dbm.mean(axis=1, keepdims=True)
        return Scaling(
            range_db=range_db,
            spread_db=max(float((measured_dbm - mean_db).std()), 0.1),
            mean_db=float(mean_db.mean()),
            # Measurements that were levelled by a gain control would blow up any later offset.
            mean_spread_db=max(float(mean_db.std()), 1.0),
        )

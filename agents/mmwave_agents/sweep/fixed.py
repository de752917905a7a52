"""Agents that probe the same beams for every receiver, then choose."""

from abc import abstractmethod
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents.agent import Agent
from mmwave_gym.sweep import SweepTask, evenly_spaced


def planned_probes(task: SweepTask) -> tuple[int, ...]:
    """The task's fixed probes, or else its budget spent on evenly spaced beams."""
    return task.settings.probes or evenly_spaced(task.settings.budget, task.beams)


@lru_cache(maxsize=16)
def counts_along(probes: tuple[int, ...], beams: int) -> np.ndarray:
    """How often each beam has been probed after 0, 1, ... of `probes`: (probes + 1, beams)."""
    steps = np.zeros((len(probes) + 1, beams), np.float32)
    steps[np.arange(len(probes)) + 1, probes] = 1
    return steps.cumsum(axis=0)


class FixedSweepAgent(Agent):
    """Makes its `probes` in order, unless the environment has, and then ranks by `scores`."""

    task: SweepTask

    @property
    def probes(self) -> tuple[int, ...]:
        return planned_probes(self.task)

    @abstractmethod
    def scores(self, observations: np.ndarray) -> np.ndarray:
        """(copies, N) for a batch of finished sweeps: the higher, the likelier to be best."""

    def rank(self, observations: ArrayLike) -> np.ndarray:
        """All beams, likeliest first, for one finished sweep or a batch. Ties go to the lower."""
        batch, single = self._as_batch(observations)
        ranking = self._ranking(batch)
        return ranking[0] if single else ranking

    def _ranking(self, observations: np.ndarray) -> np.ndarray:
        return np.argsort(-self.scores(observations), axis=1, kind="stable")

    def _act(
        self, observations: np.ndarray, state: Any, episode_start: ArrayLike | None
    ) -> tuple[np.ndarray, Any]:
        probes, width = self.probes, self.task.settings.beams_per_step
        counts = self.task.probe_counts(observations)
        made = np.clip(counts.sum(axis=1), 0, len(probes)).astype(np.intp)
        on_plan = (counts == counts_along(probes, self.task.beams)[made]).all(axis=1)
        probing = on_plan & (made + width <= len(probes))
        if self.task.settings.probes is not None and state is None:
            # Part of our sweep may be the whole of another fixed one, unless we saw it begin.
            probing &= made == 0
        actions = np.take(probes, made[:, None] + np.arange(width), mode="clip")
        if not probing.all():
            finished = observations[~probing]
            if width == 1:
                actions[~probing, 0] = self.scores(finished).argmax(axis=1)
            else:
                actions[~probing] = self._ranking(finished).take(range(width), axis=1, mode="wrap")
        return actions[:, 0] if width == 1 else actions, (made,) if probing.any() else None

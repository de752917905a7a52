"""Agents that probe the same beams for every receiver, then choose."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents.sweep.base import SweepAgent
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


class FixedSweepAgent(SweepAgent):
    """Makes its `probes` in order, unless the environment has, and then ranks by `scores`."""

    @property
    def probes(self) -> tuple[int, ...]:
        return planned_probes(self.task)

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
            actions[~probing] = self._last_actions(observations[~probing])
        return actions[:, 0] if width == 1 else actions, (made,) if probing.any() else None

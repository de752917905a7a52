"""Agents that probe the same beams for every receiver, then choose."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents.sweep.base import SweepAgent
from mmwave_gym.jit import kernel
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


_as_array = lru_cache(maxsize=16)(np.array)


@kernel
def _follow(
    observations: np.ndarray, probes: np.ndarray, plan: np.ndarray, width: int, midway: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each copy's next probes and how many it has made, and the copies that must choose instead."""
    copies, beams = len(observations), plan.shape[1]
    actions, made = np.empty((copies, width), np.int64), np.empty(copies, np.int64)
    finished, count = np.empty(copies, np.int64), 0
    for i in range(copies):
        counts = observations[i, beams:]
        made[i] = min(max(counts.sum(), 0), len(probes))
        probing = made[i] + width <= len(probes) and (midway or made[i] == 0)
        for beam in range(beams):
            probing &= counts[beam] == plan[made[i], beam]
        if probing:
            for j in range(width):
                actions[i, j] = probes[made[i] + j]
        else:
            finished[count] = i
            count += 1
    return actions, made, finished[:count]


class FixedSweepAgent(SweepAgent):
    """Makes its `probes` in order, unless the environment has, and then ranks by `scores`."""

    @property
    def probes(self) -> tuple[int, ...]:
        return planned_probes(self.task)

    def _act(
        self, observations: np.ndarray, state: Any, episode_start: ArrayLike | None
    ) -> tuple[np.ndarray, Any]:
        settings, probes = self.task.settings, self.probes
        # Part of our sweep may be the whole of another fixed one, unless we saw it begin.
        midway = settings.probes is None or state is not None
        width, plan = settings.beams_per_step, counts_along(probes, self.task.beams)
        actions, made, finished = _follow(
            np.ascontiguousarray(observations), _as_array(probes), plan, width, midway
        )
        if len(finished):
            rows = finished if len(finished) < len(made) else slice(None)
            actions[rows] = self._last_actions(observations[rows])
        state = (made,) if len(finished) < len(made) else None
        return actions[:, 0] if width == 1 else actions, state

"""What the agents of the sweep task have in common."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents.agent import Agent
from mmwave_gym.sweep import SweepTask


class Seen(NamedTuple):
    """Each beam's mean measured power and how often it was probed, both (copies, N)."""

    measured_dbm: np.ndarray
    counts: np.ndarray


class SweepAgent(Agent):
    """Ranks the beams by their `scores`."""

    task: SweepTask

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

    def _last_actions(self, observations: np.ndarray) -> np.ndarray:
        """The head of each ranking, (copies, beams_per_step)."""
        width = self.task.settings.beams_per_step
        if width == 1:
            return self.scores(observations).argmax(axis=1)[:, None]
        return self._ranking(observations).take(range(width), axis=1, mode="wrap")


class FeedbackAgent(SweepAgent):
    """Chooses each round's probes from what the earlier rounds measured. It keeps no state."""

    @abstractmethod
    def next_probes(self, observations: np.ndarray) -> np.ndarray:
        """(copies, beams_per_step) for a batch of unfinished sweeps."""

    def _seen(self, observations: np.ndarray) -> Seen:
        batch, _ = self._as_batch(observations)
        return Seen(self.task.measured_dbm(batch), self.task.probe_counts(batch))

    def _act(
        self, observations: np.ndarray, state: Any, episode_start: ArrayLike | None
    ) -> tuple[np.ndarray, Any]:
        settings = self.task.settings
        probing = self.task.probe_counts(observations).sum(axis=1) < settings.budget
        actions = np.empty((len(observations), settings.beams_per_step), np.int64)
        for rows, act in ((probing, self.next_probes), (~probing, self._last_actions)):
            if rows.any():
                actions[rows] = act(observations[rows])
        return actions[:, 0] if settings.beams_per_step == 1 else actions, None

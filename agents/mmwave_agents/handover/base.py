"""What handover agents that remember each beam have in common."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents.agent import Agent
from mmwave_gym.handover import HandoverTask


def require_all_beams(name: str, task: HandoverTask) -> None:
    if task.settings.candidates is not None:
        raise ValueError(
            f"{name} follows each beam over time, which candidates={task.settings.candidates} "
            "hides; leave that setting out"
        )


class RememberingAgent(Agent):
    """Keeps arrays with a row for each copy in `state`, and needs to know which beam is which."""

    task: HandoverTask

    def for_task(self, task: HandoverTask) -> Self:
        twin = super().for_task(task)
        require_all_beams(self.name, task)
        return twin

    def was_fitted_for(self, task: HandoverTask) -> bool:
        ours, theirs = self.task.settings, task.settings
        return (
            super().was_fitted_for(task)
            and ours.handover_cost == theirs.handover_cost
            and ours.cell_change_cost == theirs.cell_change_cost
        )

    def _fresh(self, copies: int, state: Any, episode_start: ArrayLike | None) -> np.ndarray:
        """(copies,) bool: whose memory must begin anew."""
        if state is None:
            return np.ones(copies, bool)
        fresh = np.zeros(copies, bool) if episode_start is None else np.ravel(episode_start) != 0
        if len(state[0]) != copies or len(fresh) != copies:
            raise ValueError(
                f"got {copies} observations, a state for {len(state[0])} and episode_start for "
                f"{len(fresh)}; pass state=None when the batch changes"
            )
        return fresh

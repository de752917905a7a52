"""What handover agents that remember each beam have in common."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents.agent import Agent
from mmwave_gym.handover import HandoverSettings, HandoverTask


def require_all_beams(name: str, task: HandoverTask) -> None:
    if task.settings.candidates is not None:
        raise ValueError(
            f"{name} follows each beam over time, which candidates={task.settings.candidates} "
            "hides; leave that setting out"
        )


def change_costs(settings: HandoverSettings, cells: Any, old: Any, new: Any) -> Any:
    """What going from the beams `old` to `new` costs in dB, for NumPy's or JAX's arrays."""
    other_cell = cells[old] != cells[new]
    return settings.handover_cost * (old != new) + settings.cell_change_cost * other_cell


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

    def _fresh(
        self, state: Any, episode_start: ArrayLike | None, *shapes: tuple[int, ...]
    ) -> np.ndarray:
        """(copies,) bool: whose memory must begin anew. `shapes` are those of `state`'s arrays."""
        copies = shapes[0][0]
        if state is None:
            return np.ones(copies, bool)
        fresh = np.zeros(copies, bool) if episode_start is None else np.ravel(episode_start) != 0
        found = tuple(np.shape(part) for part in state)
        if found != shapes or len(fresh) != copies:
            raise ValueError(
                f"these observations need a state of shapes {shapes} and {copies} episode starts, "
                f"got {found} and {len(fresh)}; pass state=None when the batch or the agent changes"
            )
        return fresh

    def _carried(
        self, state: Any, episode_start: ArrayLike | None, *shapes: tuple[int, ...]
    ) -> tuple[np.ndarray, ...]:
        """A float32 copy of `state` to update, all zero for the copies that begin anew."""
        fresh = self._fresh(state, episode_start, *shapes)
        if state is None:
            return tuple(np.zeros(shape, np.float32) for shape in shapes)
        carried = tuple(np.array(part, np.float32, order="C") for part in state)
        if fresh.any():
            for part in carried:
                part[fresh] = 0
        return carried

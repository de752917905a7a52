"""What all agents have in common."""

import copy
from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents import storage
from mmwave_gym.files import PathLike


class Agent(ABC):
    """A policy for one layout of a task. It sees observations only.

    Attributes:
        name: its name in `train`.
        knows_model: whether it was given the source's own model, which results must say.
        task: the task that it plays.
        training: plain facts about how it was fitted, such as its validation scores.
    """

    name: ClassVar[str]
    knows_model: ClassVar[bool] = False

    def __init__(self, task: Any, training: dict[str, Any] | None = None) -> None:
        self.task = task
        self.training = training or {}

    def __repr__(self) -> str:
        return f"<{self.name} agent for {self.task.beams} beams: {self.task.settings}>"

    def predict(
        self,
        observations: ArrayLike,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        """Actions for one observation or a batch, and the `state` to pass to the next call.

        This is Stable-Baselines3's interface. `episode_start` marks the copies that were reset.
        """
        batch, single = self._as_batch(observations)
        actions, state = self._act(batch, state, episode_start)
        return actions[0] if single else actions, state

    def for_task(self, task: Any) -> Self:
        """This agent set to play `task`, or a ValueError if it cannot read that layout."""
        if task.kind != self.task.kind:
            raise ValueError(f"{self.name} plays the {self.task.kind} task, not {task.kind}")
        if task.beams != self.task.beams:
            raise ValueError(
                f"this {self.name} agent is for {self.task.beams} beams, and the environment has "
                f"{task.beams}; train another for it"
            )
        twin = copy.copy(self)
        twin.task = task
        return twin

    def was_fitted_for(self, task: Any) -> bool:
        """Whether `task` has the source and every setting that mattered to its training."""
        return (task.source, task.source_settings) == (self.task.source, self.task.source_settings)

    def save(self, path: PathLike) -> None:
        """Write the agent and its task to one file, which `mmwave_agents.load` opens."""
        header = {
            "agent": self.name,
            "task_kind": self.task.kind,
            "task": asdict(self.task),
            "training": self.training,
        }
        storage.write(path, "agent", header, self.arrays())

    def arrays(self) -> dict[str, np.ndarray]:
        """All that it has learned."""
        return {}

    @classmethod
    def restore(cls, task: Any, training: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The agent that has these `arrays`."""
        return cls(task, training)

    def _as_batch(self, observations: ArrayLike) -> tuple[np.ndarray, bool]:
        given = np.asarray(observations, np.float32)
        size = self.task.observation_size
        if given.ndim not in (1, 2) or given.shape[-1] != size:
            raise ValueError(
                f"this {self.name} agent is for {self.task.beams} beams and reads observations of "
                f"shape ({size},) or (copies, {size}), got {given.shape}. If only the settings "
                f"differ from its {self.task.settings}, use agent.for_task(env.unwrapped.task)"
            )
        if not np.isfinite(given).all():
            raise ValueError("the observations hold NaN or an infinite value")
        return given.reshape(-1, size), given.ndim == 1

    @abstractmethod
    def _act(
        self, observations: np.ndarray, state: Any, episode_start: ArrayLike | None
    ) -> tuple[np.ndarray, Any]:
        """`predict` for a checked batch."""

"""Policies that `ppo` trains: what each sees of its task, and how it plays, in NumPy."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents import dense
from mmwave_agents.agent import Agent
from mmwave_agents.dense import Dense
from mmwave_agents.sweep.base import SweepAgent
from mmwave_gym.handover import HandoverTask
from mmwave_gym.nr.task import STATUS
from mmwave_gym.sweep import SweepTask

CANDIDATES = 4
# A beam that is further under the others, as one at the floor may be, says no more than this.
_RANGE_DB = 60.0


class View(NamedTuple):
    """A batch of observations as the network takes it.

    Attributes:
        features: (copies, inputs), float32.
        offered: (copies, choices), the action behind each output; None if it is that very number.
    """

    features: np.ndarray
    offered: np.ndarray | None = None


class Policy(Agent):
    """Dense `layers` from a `view` to the logits of independent choices, (heads, choices)."""

    name = "ppo"

    def __init__(
        self, task: Any, training: dict[str, Any] | None = None, layers: Sequence[Dense] = ()
    ) -> None:
        super().__init__(task, training)
        self.layers = dense.checked(layers)
        self._rng = np.random.default_rng(0)

    @property
    @abstractmethod
    def outputs(self) -> tuple[int, int]:
        """How many choices make an action, and how many ways each can go."""

    @abstractmethod
    def view(self, observations: np.ndarray) -> View: ...

    @abstractmethod
    def _layout(self, task: Any) -> dict[str, Any]:
        """The settings that decide what the inputs and outputs mean."""

    def logits(self, features: np.ndarray) -> np.ndarray:
        return dense.forward(self.layers, features).reshape(len(features), *self.outputs)

    @staticmethod
    def actions(view: View, choices: np.ndarray) -> np.ndarray:
        """The environment's actions for `choices`, (copies, heads)."""
        if view.offered is not None:
            choices = np.take_along_axis(view.offered, choices, axis=1)
        return choices[:, 0] if choices.shape[1] == 1 else choices

    def predict(
        self,
        observations: ArrayLike,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[Any, Any]:
        """As `Agent.predict`. Unless `deterministic`, it draws from the policy."""
        if deterministic:
            return super().predict(observations)
        batch, single = self._as_batch(observations)
        view = self.view(batch)
        logits = self.logits(view.features)
        actions = self.actions(view, (logits + self._rng.gumbel(size=logits.shape)).argmax(axis=2))
        return actions[0] if single else actions, None

    def _act(
        self, observations: np.ndarray, state: Any, episode_start: ArrayLike | None
    ) -> tuple[np.ndarray, None]:
        view = self.view(observations)
        return self.actions(view, self.logits(view.features).argmax(axis=2)), None

    def for_task(self, task: Any) -> Self:
        twin = super().for_task(task)
        ours, theirs = self._layout(self.task), self._layout(task)
        for name, value in ours.items():
            if theirs[name] != value:
                raise ValueError(
                    f"this ppo agent was trained with {name}={value}, and the environment has "
                    f"{name}={theirs[name]}; change that setting, or train another agent"
                )
        return twin

    def was_fitted_for(self, task: Any) -> bool:
        rewards = {task.settings.reward, self.task.settings.reward}
        return (
            super().was_fitted_for(task)
            and self._layout(task) == self._layout(self.task)
            and (len(rewards) == 1 or rewards == {"rsrp", "relative"})
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return dense.to_arrays(self.layers)

    @classmethod
    def restore(cls, task: Any, training: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(task, training, dense.from_arrays(arrays))


class SweepPolicy(Policy, SweepAgent):
    """Sees each probe against the strongest so far, and how much of the budget is spent."""

    task: SweepTask

    @property
    def outputs(self) -> tuple[int, int]:
        return self.task.settings.beams_per_step, self.task.beams

    def view(self, observations: np.ndarray) -> View:
        counts, measured_dbm = (
            self.task.probe_counts(observations),
            self.task.measured_dbm(observations),
        )
        probed, spent = counts > 0, counts.sum(axis=1, keepdims=True) / self.task.settings.budget
        strongest_dbm = measured_dbm.max(axis=1, keepdims=True, where=probed, initial=-np.inf)
        strongest_dbm[spent == 0] = -80
        under_db = np.maximum(measured_dbm - strongest_dbm, -_RANGE_DB) * probed
        parts = [under_db, counts, strongest_dbm, spent, spent >= 1]
        return View(np.concatenate(parts, axis=1, dtype=np.float32))

    def scores(self, observations: np.ndarray) -> np.ndarray:
        return self.logits(self.view(observations).features)[:, 0]

    def _layout(self, task: SweepTask) -> dict[str, Any]:
        settings = task.settings
        return {
            "probes": settings.probes and sorted(settings.probes),
            "budget": settings.budget,
            "beams_per_step": settings.beams_per_step,
        }

    def was_fitted_for(self, task: SweepTask) -> bool:
        return (
            super().was_fitted_for(task) and task.settings.snapshots == self.task.settings.snapshots
        )


class HandoverPolicy(Policy):
    """Chooses among the serving beam and the strongest others, as `candidates=` offers them.

    With an output for each of hundreds of beams, it would have to learn the same rule for each.
    """

    task: HandoverTask

    @property
    def outputs(self) -> tuple[int, int]:
        return 1, _candidates(self.task)

    def view(self, observations: np.ndarray) -> View:
        task, offered = self.task, None
        reports_dbm, reported = task.reports_dbm(observations), task.settings.history * task.choices
        marks = observations[:, reported : reported + task.choices]
        appended = task.procedure_state(observations)
        if task.settings.candidates is None:
            offered = _strongest(reports_dbm[:, -1], marks.argmax(axis=1), _candidates(task))
            reports_dbm = np.take_along_axis(reports_dbm, offered[:, None], axis=2)
            cells = np.array(task.cells)[offered]
            marks = cells == cells[:, :1]
            if task.procedure_size:
                status, by_cell = np.split(appended, [len(STATUS)], axis=1)
                shown = (
                    np.take_along_axis(part, cells, 1) for part in np.split(by_cell, 2, axis=1)
                )
                appended = np.hstack([status, *shown])
        serving_dbm = reports_dbm[:, -1, :1]
        lead_db = (reports_dbm - serving_dbm[:, None]).clip(-_RANGE_DB, _RANGE_DB)
        parts = [*lead_db.swapaxes(0, 1), serving_dbm, marks, appended]
        return View(np.concatenate(parts, axis=1, dtype=np.float32), offered)

    def _layout(self, task: HandoverTask) -> dict[str, Any]:
        return {
            "history": task.settings.history,
            "candidates": _candidates(task),
            "procedures": task.procedure_size > 0,
        }

    def was_fitted_for(self, task: HandoverTask) -> bool:
        return super().was_fitted_for(task) and all(
            getattr(task.settings, name, None) == getattr(self.task.settings, name, None)
            for name in ("handover_cost", "cell_change_cost", "procedures", "users")
        )


def _candidates(task: HandoverTask) -> int:
    return task.settings.candidates or min(CANDIDATES, task.beams)


def _strongest(report_dbm: np.ndarray, serving: np.ndarray, count: int) -> np.ndarray:
    """(copies, count): the serving beam, then the strongest others. Ties go to the lower beam."""
    left_dbm, copies, offered = report_dbm.copy(), np.arange(len(serving)), [serving]
    for _ in range(count - 1):
        left_dbm[copies, offered[-1]] = -np.inf
        offered.append(left_dbm.argmax(axis=1))
    return np.stack(offered, axis=1)

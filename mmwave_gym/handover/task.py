"""The settings and the frozen description of a handover task."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from mmwave_gym import checks
from mmwave_gym.radio.measurement import level_to_dbm
from mmwave_gym.task import Task


@dataclass(frozen=True, kw_only=True)
class HandoverSettings:
    """What is observed and how it is rewarded.

    Attributes:
        episode_steps: after how many steps a walk is truncated.
        history: how many reports an observation holds.
        handover_cost: dB taken from the reward for a change of beam.
        cell_change_cost: dB taken on top of that for a change of cell.
        reward: "rsrp", or "relative" to subtract the strongest beam's RSRP.
        candidates: K, to observe and act on the serving beam and the K - 1 strongest others only.
    """

    rewards: ClassVar[tuple[str, ...]] = ("rsrp", "relative")

    episode_steps: int = 1000
    history: int = 1
    handover_cost: float = 10.0
    cell_change_cost: float = 0.0
    reward: str = "rsrp"
    candidates: int | None = None

    def __post_init__(self) -> None:
        checks.fields(self, episode_steps=(1, 10**9), history=(1, 1000), candidates=(2, 4096))
        checks.fields(self, handover_cost=(0.0, 1e6), cell_change_cost=(0.0, 1e6))
        checks.choice("reward", self.reward, self.rewards)

    def keywords(self, **changes: Any) -> dict[str, Any]:
        """These settings as keywords for `gym.make`, under `changes`."""
        return {**asdict(self), **changes}


@dataclass(frozen=True, kw_only=True)
class HandoverTask(Task[HandoverSettings]):
    """A handover task. `step_s` is the time between reports, where the source knows it."""

    kind: ClassVar[str] = "handover"
    settings_class: ClassVar[type] = HandoverSettings

    step_s: float | None

    def __post_init__(self) -> None:
        if self.choices > self.beams:
            raise ValueError(f"candidates must be at most {self.beams} beams, got {self.choices}")

    @property
    def choices(self) -> int:
        """How many beams are observed and can be chosen: N, or the number of candidates."""
        return self.settings.candidates or self.beams

    @property
    def procedure_size(self) -> int:
        """E, how many values follow the reports and the serving beam."""
        return 0

    @property
    def observation_size(self) -> int:
        return (self.settings.history + 1) * self.choices + self.procedure_size

    def reports_dbm(self, observations: np.ndarray) -> np.ndarray:
        """The reports in observations, oldest first: (..., history, choices)."""
        history, choices = self.settings.history, self.choices
        shape = (*observations.shape[:-1], history, choices)
        return level_to_dbm(observations[..., : history * choices]).reshape(shape)

    def latest_report_dbm(self, observations: np.ndarray) -> np.ndarray:
        """(..., choices)."""
        end = self.settings.history * self.choices
        return level_to_dbm(observations[..., end - self.choices : end])

    def staying_action(self, observations: np.ndarray) -> np.ndarray:
        """The action that keeps the serving beam: that beam, or 0 among candidates."""
        start = self.settings.history * self.choices
        return observations[..., start : start + self.choices].argmax(axis=-1)

    def procedure_state(self, observations: np.ndarray) -> np.ndarray:
        """(..., E), what NR procedures append to observations, each value about 0 to 1."""
        return observations[..., (self.settings.history + 1) * self.choices :]

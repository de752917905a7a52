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

    episode_steps: int = 1000
    history: int = 1
    handover_cost: float = 10.0
    cell_change_cost: float = 0.0
    reward: str = "rsrp"
    candidates: int | None = None

    def __post_init__(self) -> None:
        checks.fields(self, episode_steps=(1, 10**9), history=(1, 1000), candidates=(2, 4096))
        checks.fields(self, handover_cost=(0.0, 1e6), cell_change_cost=(0.0, 1e6))
        checks.choice("reward", self.reward, ("rsrp", "relative"))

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
    def observation_size(self) -> int:
        return (self.settings.history + 1) * self.choices

    def reports_dbm(self, observations: np.ndarray) -> np.ndarray:
        """The reports in observations, oldest first: (..., history, choices)."""
        shape = (*observations.shape[:-1], self.settings.history, self.choices)
        return level_to_dbm(observations[..., : -self.choices]).reshape(shape)

    def latest_report_dbm(self, observations: np.ndarray) -> np.ndarray:
        """(..., choices)."""
        return level_to_dbm(observations[..., -2 * self.choices : -self.choices])

    def staying_action(self, observations: np.ndarray) -> np.ndarray:
        """The action that keeps the serving beam: that beam, or 0 among candidates."""
        return observations[..., -self.choices :].argmax(axis=-1)

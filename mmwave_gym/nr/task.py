"""The frozen description of a handover task under NR procedures."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from mmwave_gym.handover.task import HandoverTask
from mmwave_gym.nr.settings import NRSettings

# What `procedure_state` begins with. Each is 0 or 1, but T310 reads the share of it that has run.
STATUS = ("command_pending", "executing", "reestablishing", "t310", "request_ignored")
# A cell's load is observed as the logarithm of 1 + its other users, which is 1 at this many.
FULL_LOAD = 256
_STEP_S = (1e-4, 10.0)


@dataclass(frozen=True, kw_only=True)
class NRTask(HandoverTask):
    """A handover task with procedures. `floor_dbm` is what an unreported beam reads.

    `procedure_state` holds `STATUS`, then `preparation`, then `load`. The last two have a value
    for each cell, or with `candidates=K` for the cell of each of those K beams.
    """

    settings_class: ClassVar[type] = NRSettings

    settings: NRSettings
    step_s: float
    floor_dbm: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.step_s is None:
            raise ValueError(
                "procedures run on timers, and this recording does not say how far apart its "
                "samples are; give step_s= to Recording or load_recording, or --step-s"
            )
        if not _STEP_S[0] <= self.step_s <= _STEP_S[1]:
            raise ValueError(
                f"procedures need samples from {_STEP_S[0]:g} to {_STEP_S[1]:g} s apart, and "
                f"step_s is {self.step_s:g}"
            )

    @cached_property
    def cell_count(self) -> int:
        return max(self.cells) + 1

    @property
    def procedure_size(self) -> int:
        return len(STATUS) + 2 * self._shown_cells

    @property
    def _shown_cells(self) -> int:
        return self.settings.candidates or self.cell_count

    def status(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        """Each of `STATUS` by name."""
        state = self.procedure_state(observations)
        return {name: state[..., place] for place, name in enumerate(STATUS)}

    def preparation(self, observations: np.ndarray) -> np.ndarray:
        """(..., cells or K): 0.5 for a cell that is being prepared, 1 for a ready candidate."""
        return observations[..., -2 * self._shown_cells : -self._shown_cells]

    def other_users(self, observations: np.ndarray) -> np.ndarray:
        """(..., cells or K): how many users each cell serves, besides this one."""
        return np.rint(FULL_LOAD ** observations[..., -self._shown_cells :].astype(float) - 1)

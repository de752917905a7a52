"""The handover paper's baseline."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents.agent import Agent
from mmwave_gym.handover import HandoverTask

HYSTERESIS_DB = 3.0
# Levels are float32, so a lead of exactly 3 dB, common in whole-dB logs, may read a little more.
ROUNDING_DB = 1e-4


class HysteresisRule(Agent):
    """Changes to the strongest reported beam when it leads the serving one by more than 3 dB."""

    name = "3gpp"
    task: HandoverTask

    def _act(
        self, observations: np.ndarray, state: Any, episode_start: ArrayLike | None
    ) -> tuple[np.ndarray, None]:
        report_dbm = self.task.latest_report_dbm(observations)
        serving, strongest = self.task.staying_action(observations), report_dbm.argmax(axis=1)
        copies = np.arange(len(observations))
        lead_db = report_dbm[copies, strongest] - report_dbm[copies, serving]
        return np.where(lead_db > HYSTERESIS_DB + ROUNDING_DB, strongest, serving), None

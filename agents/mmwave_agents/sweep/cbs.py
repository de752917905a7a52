"""Conventional beam sweeping."""

import numpy as np

from mmwave_agents.sweep.fixed import FixedSweepAgent


class ConventionalSweep(FixedSweepAgent):
    """Serves on the probed beam that measured strongest."""

    name = "cbs"

    def scores(self, observations: np.ndarray) -> np.ndarray:
        probed = self.task.probe_counts(observations) > 0
        return np.where(probed, self.task.measured_dbm(observations), -np.inf)

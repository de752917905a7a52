"""Initial access: probe a few beams, then name the best of all."""

from mmwave_gym.sweep.env import SweepEnv, SweepVectorEnv
from mmwave_gym.sweep.task import SweepSettings, SweepTask, evenly_spaced

__all__ = ["SweepEnv", "SweepSettings", "SweepTask", "SweepVectorEnv", "evenly_spaced"]

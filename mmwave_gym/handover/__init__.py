"""Handover: keep a moving user on a strong beam, without changing it too often."""

from mmwave_gym.handover.env import HandoverEnv, HandoverVectorEnv
from mmwave_gym.handover.optimum import optimal_beams
from mmwave_gym.handover.task import HandoverSettings, HandoverTask

__all__ = ["HandoverEnv", "HandoverSettings", "HandoverTask", "HandoverVectorEnv", "optimal_beams"]

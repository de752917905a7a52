"""Handover under the procedures of 5G NR, for one user or for many who share the cells."""

from mmwave_gym.nr.env import NREnv, NRVectorEnv
from mmwave_gym.nr.events import Event
from mmwave_gym.nr.settings import NRSettings, Procedures
from mmwave_gym.nr.task import NRTask

__all__ = ["Event", "NREnv", "NRSettings", "NRTask", "NRVectorEnv", "Procedures"]

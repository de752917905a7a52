"""Agents side by side on fixed tasks and test seeds."""

from mmwave_agents.benchmark.running import benchmark

__all__ = ["benchmark"]

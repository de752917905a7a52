"""Agents for the mmwave-gym environments. JAX is imported only when one needs it."""

from typing import TYPE_CHECKING

from mmwave_gym.lazy import lazy_exports

if TYPE_CHECKING:
    from mmwave_agents.agent import Agent
    from mmwave_agents.catalogue import load, train
    from mmwave_agents.evaluation import evaluate
    from mmwave_agents.handover.cycle import improve
    from mmwave_agents.intervals import Estimate
    from mmwave_agents.shipped import pretrained
    from mmwave_agents.sweep.selection import select_probes

__all__ = [
    "Agent",
    "Estimate",
    "evaluate",
    "improve",
    "load",
    "pretrained",
    "select_probes",
    "train",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "agent": ["Agent"],
        "catalogue": ["load", "train"],
        "evaluation": ["evaluate"],
        "handover.cycle": ["improve"],
        "intervals": ["Estimate"],
        "shipped": ["pretrained"],
        "sweep.selection": ["select_probes"],
    },
)

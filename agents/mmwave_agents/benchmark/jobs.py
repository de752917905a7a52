"""One agent, with one training seed, on one case: the unit that is kept and that is spread."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import mmwave_agents
import mmwave_gym
from mmwave_agents import storage
from mmwave_agents.agent import Agent
from mmwave_agents.benchmark.cases import Case
from mmwave_agents.benchmark.guests import Misfit, as_seen_by, is_factory, require_unseen
from mmwave_agents.catalogue import agent_class, find, train
from mmwave_agents.evaluation import play
from mmwave_agents.intervals import Estimate
from mmwave_agents.problem import Problem
from mmwave_agents.shipped import NotShipped, pretrained
from mmwave_gym.fingerprints import digest

TEST_SEED = 0


@dataclass(frozen=True)
class Outcome:
    """What a job found. If the agent is not for the case, only why it was `refused`.

    Attributes:
        episodes: each one's `score`, on which agents are compared; and its `group` and `weight`
            for `intervals.estimate`, where they are needed.
        trained: the agent, if one of ours was trained for this.
    """

    kpis: dict[str, Estimate]
    episodes: dict[str, np.ndarray] = field(default_factory=dict)
    knows_model: bool = False
    refused: str | None = None
    trained: Agent | None = None

    def save(self, path: Path) -> None:
        header = {"kpis": self.kpis, "knows_model": self.knows_model}
        storage.write(path, "outcome", header, self.episodes)

    @classmethod
    def load(cls, path: Path) -> "Outcome":
        header, arrays = storage.read(path, "outcome")
        kpis = {name: Estimate(*values) for name, values in header["kpis"].items()}
        return cls(kpis, arrays, header["knows_model"])


@dataclass(frozen=True, kw_only=True)
class Job:
    """`agent` is the name of one of ours, a user's agent, or a user's factory.

    With `seed` None, one of ours plays with its shipped weights if there are any for the case.
    """

    case: Case
    label: str
    agent: Any
    keywords: Mapping[str, Any]
    seed: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    episodes: int | None = None

    @property
    def key(self) -> str | None:
        """A name that differs whenever the outcome might. A user's code could change unseen."""
        if not isinstance(self.agent, str):
            return None
        identity = Problem(self.case.env_id, self.keywords).identity
        job = self.case.trained_on, self.agent, self.seed, self.options, self.episodes
        return f"{self.case.name}-{self.agent}-{digest(_release(), identity, *job)}"

    def run(self, checkpoint: Path | None = None) -> Outcome:
        try:
            agent, trained = self._agent(checkpoint)
            problem = as_seen_by(agent, Problem(self.case.env_id, self.keywords))
        except Misfit as error:
            return Outcome({}, refused=str(error))
        keywords = problem.keywords()
        if "split" not in self.keywords:
            del keywords["split"]
        if self.case.kind == "handover":
            keywords["procedures"] = False
        played = play(agent, self.case.env_id, self.episodes, TEST_SEED, **keywords)
        knows_model = getattr(agent, "knows_model", False)
        return Outcome(played.kpis(), _episodes(self.case.kind, played), knows_model, None, trained)

    def _agent(self, checkpoint: Path | None) -> tuple[Any, Agent | None]:
        """The agent, and the same again if it was trained now."""
        name, env_id, seed = self.agent, self.case.env_id, self.seed or 0
        keywords = {**self.keywords, **self.case.trained_on, "split": "train"}
        if not isinstance(name, str):
            agent = name(env_id, seed, **keywords) if is_factory(name) else name
            if agent is None:
                raise Misfit("its factory returned None")
            require_unseen(agent, self.case)
            return agent, None
        if agent_class(name, self.case.kind).knows_model:
            keywords = {**self.keywords, "split": "train"}
        learned = find(name, self.case.kind).learned
        if learned and self.seed is None and not self.options:
            try:
                return pretrained(name, env_id, **keywords), None
            except NotShipped:
                pass
        try:
            agent = train(name, env_id, seed, self.options, checkpoint, **keywords)
        except ValueError as error:
            raise Misfit(str(error)) from None
        return agent, agent if learned else None


def _episodes(kind: str, played: Any) -> dict[str, np.ndarray]:
    if kind == "handover":
        return {"score": played.best_return - played.returns, "group": played.group}
    if kind == "nr":
        return {"score": played.throughput_mbps, "group": played.group, "weight": played.steps}
    groups = {} if played.sequence is None else {"group": played.sequence}
    return {"score": (played.chosen_beam == played.best_beam).astype(np.int8), **groups}


@cache
def _release() -> str:
    """A digest of the code and the weights."""
    folders = (Path(package.__path__[0]) for package in (mmwave_gym, mmwave_agents))
    files = [file for folder in folders for file in sorted(folder.rglob("*"))]
    return digest(*(np.fromfile(f, np.uint8) for f in files if f.suffix in (".py", ".npz")))

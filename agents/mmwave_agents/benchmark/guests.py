"""Users' own agents in the benchmark."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from mmwave_agents.agent import Agent
from mmwave_agents.catalogue import load
from mmwave_agents.problem import Problem
from mmwave_gym import checks
from mmwave_gym.extras import require

_SB3_ALGORITHMS = ("A2C", "DQN", "PPO")


class Misfit(ValueError):
    """An agent is not for this case."""


def find_guest(text: str) -> Any:
    """What a command line names: `module:factory`, `ALGORITHM:model.zip`, or a saved agent."""
    head, colon, tail = text.partition(":")
    if text.lower().endswith(".zip"):
        if not colon:
            raise ValueError(f"name the algorithm of a Stable-Baselines3 model, as in PPO:{text}")
        algorithm = checks.choice("the algorithm", head.upper(), _SB3_ALGORITHMS)
        return getattr(require("stable_baselines3", "sb3"), algorithm).load(tail, device="cpu")
    if not colon or Path(text).exists():
        return load(text)
    # As `python -m` would, and an installed command does not.
    sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(text)
    except AttributeError as error:
        raise ValueError(f"{text} was not found: {error}") from None


def is_factory(guest: Any) -> bool:
    """Whether a guest makes agents, as opposed to being one."""
    if isinstance(guest, type) or not hasattr(guest, "predict"):
        if not callable(guest):
            raise ValueError(f"an agent needs a predict method, or to be a factory; got {guest!r}")
        return True
    return False


def as_seen_by(agent: Any, problem: Problem) -> Problem:
    """The case with the `history` and `candidates` of the agent, which change no episode.

    One of ours has them in its task, and a Stable-Baselines3 model in its spaces. Any other agent
    takes the case as it is.
    """
    task = problem.task
    try:
        if isinstance(agent, Agent):
            if hasattr(task.settings, "history") and hasattr(agent.task.settings, "history"):
                own = agent.task.settings
                problem = problem.changed(history=own.history, candidates=own.candidates)
            agent.for_task(problem.task)
        elif hasattr(agent, "observation_space"):
            problem = _with_spaces(agent.observation_space, agent.action_space, problem)
    except ValueError as error:
        raise Misfit(str(error)) from None
    return problem


def _with_spaces(observed: Any, acted: Any, problem: Problem) -> Problem:
    if hasattr(problem.task.settings, "history") and hasattr(acted, "n"):
        choices = int(acted.n)
        problem = problem.changed(candidates=choices if choices < problem.task.beams else None)
        more = (observed.shape[0] - problem.task.observation_size) // choices
        problem = problem.changed(history=max(problem.task.settings.history + more, 1))
    batch = problem.make(1).batch
    if (observed, acted) != (batch.observation_space, batch.action_space):
        raise ValueError(
            f"its spaces are not the environment's: it sees {observed.shape} values up to "
            f"{observed.high.max():g} and acts in {acted}, for {batch.observation_space.shape} "
            f"up to {batch.observation_space.high.max():g} and {batch.action_space}"
        )
    return problem

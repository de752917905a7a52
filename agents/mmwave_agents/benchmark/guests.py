"""Users' own agents in the benchmark."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from mmwave_agents.agent import Agent
from mmwave_agents.benchmark.cases import Case
from mmwave_agents.catalogue import load
from mmwave_agents.problem import Problem, family, task_and_source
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


def require_unseen(agent: Any, case: Case) -> None:
    """Streets are not held out for an agent that was fitted on them. Only ours can be asked."""
    if case.trained_on and isinstance(agent, Agent) and "split" in agent.training:
        same_city = agent.task.source == task_and_source(case.env_id)[1]
        elsewhere = case.trained_on.items() <= set(agent.task.source_settings)
        if same_city and not elsewhere and not agent.knows_model:
            raise Misfit(f"it has seen the held-out streets; train it with {dict(case.trained_on)}")


def as_seen_by(agent: Any, problem: Problem) -> Problem:
    """The case with the `history` and `candidates` of the agent, which change no episode.

    One of ours has them in its task, and a Stable-Baselines3 model in its spaces. One of ours
    also brings its mode of handover. Any other agent takes the case as it is.
    """
    task = problem.task
    try:
        if isinstance(agent, Agent):
            if hasattr(task.settings, "history") and hasattr(agent.task.settings, "history"):
                own = agent.task.settings
                problem = problem.changed(history=own.history, candidates=own.candidates)
            if family(task) == "nr" == family(agent.task):
                mode = agent.task.settings.procedures.mode
                problem = problem.changed(procedures=task.settings.procedures.changed(mode))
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
            f"its spaces are not the environment's: it has {_described(observed, acted)}, and the "
            f"environment {_described(batch.observation_space, batch.action_space)}"
        )
    return problem


def _described(observed: Any, acted: Any) -> str:
    """In a sweep, the last bound is the budget."""
    return f"{observed.shape} observed values, the last up to {observed.high[-1]:g}, and {acted}"

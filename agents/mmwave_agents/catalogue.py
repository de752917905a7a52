"""The agents by name: how each is trained, and how a saved one is opened."""

import pkgutil
from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any, NamedTuple

from mmwave_agents import storage
from mmwave_agents.agent import Agent
from mmwave_agents.problem import Problem, derive_seed, family, task_and_source
from mmwave_gym import checks
from mmwave_gym.files import PathLike


class Entry(NamedTuple):
    """An agent's class, and the module with its `Options` and `fit`; a plain rule has none.

    One that is `learned` takes long to fit, so `pretrained` looks for its shipped weights.
    """

    agent: str
    recipe: str | None = None
    learned: bool = False


AGENTS = {
    "sweep": {
        "cbs": Entry("sweep.cbs:ConventionalSweep"),
        "deepia-paper": Entry("sweep.predictors:PaperPredictor", "sweep.deepia_paper", True),
        "deepia": Entry("sweep.predictors:DecibelPredictor", "sweep.deepia", True),
        "bayes": Entry("sweep.bayes:BayesAgent", "sweep.bayes"),
        "adaptive": Entry("sweep.adaptive:AdaptiveAgent", "sweep.adaptive_training", True),
        "ppo": Entry("policy:SweepPolicy", "ppo", True),
    },
    "handover": {
        "3gpp": Entry("handover.hysteresis:HysteresisRule"),
        "a3-tuned": Entry("handover.a3:A3Rule", "handover.a3"),
        "staged": Entry("handover.staged:StagedAgent", "handover.staged_training", True),
        "recurrent": Entry(
            "handover.recurrent:RecurrentAgent", "handover.recurrent_training", True
        ),
        "tracker": Entry("handover.tracker:TrackerAgent", "handover.tracker"),
        "ppo": Entry("policy:HandoverPolicy", "ppo", True),
        "load-aware": Entry("nr.rules:LoadAwareRule", "nr.load_tuning"),
    },
}
# The handover agents that can be fitted under NR procedures. The others can only play there.
AGENTS["nr"] = {
    **{name: AGENTS["handover"][name] for name in ("3gpp", "ppo", "load-aware")},
    "a3-tuned": Entry("nr.rules:CellRule", "nr.tuning"),
}


def find(name: str, task_kind: str) -> Entry:
    agents = AGENTS[checks.choice("the task", task_kind, AGENTS)]
    if task_kind == "nr" and name in AGENTS["handover"].keys() - agents.keys():
        raise ValueError(
            f"{name} is fitted to reports of all beams and to handovers that are instant, so train "
            f"it without procedures. These can be trained with them: {', '.join(agents)}"
        )
    return agents[checks.choice(f"the name of a {task_kind} agent", name, agents)]


def agent_class(name: str, task_kind: str) -> Any:
    return pkgutil.resolve_name(f"mmwave_agents.{find(name, task_kind).agent}")


def read_options(owner: str, kind: Any, options: Mapping[str, Any] | None) -> Any:
    """The dataclass `kind` made from a user's `options`; where `kind` is None, none are allowed."""
    allowed = [field.name for field in fields(kind)] if kind else []
    if options is not None and not isinstance(options, Mapping):
        raise ValueError(f"options must be a dictionary, got {options!r}")
    for option in options or {}:
        if option not in allowed:
            raise ValueError(
                f"{owner} has no option {option!r}; it takes {', '.join(allowed) or 'none'}"
            )
    return kind and kind(**(options or {}))


def train(
    name: str,
    env_id: str,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    checkpoint: PathLike | None = None,
    **env_kwargs: Any,
) -> Agent:
    """Fit the named agent on an environment's `split` (default "train"). A rule returns at once.

    Args:
        options: fields of the recipe's `Options`.
        checkpoint: a file in which progress is kept. The same call resumes from it, and ends as
            it would have without the interruption.
    """
    # A wrong name or seed is refused before a city is traced.
    find(name, task_and_source(env_id)[0])
    derived, problem = derive_seed(seed, "train"), Problem(env_id, env_kwargs)
    entry = find(name, family(problem.task))
    if entry.recipe is None:
        read_options(name, None, options)
        return agent_class(name, family(problem.task))(problem.task)
    recipe = import_module(f"mmwave_agents.{entry.recipe}")
    agent = recipe.fit(problem, read_options(name, recipe.Options, options), derived, checkpoint)
    agent.training |= {"split": problem.split, "seed": int(seed)}
    return agent


def load(path: PathLike) -> Agent:
    """Open an agent that `save` wrote."""
    header, arrays = storage.read(path, "agent")
    try:
        kind = header["task_kind"]
        nr = "procedures" in header["task"]["settings"]
        home = "nr:NR" if nr else f"{checks.choice('the task', kind, AGENTS)}:{kind.title()}"
        task = pkgutil.resolve_name(f"mmwave_gym.{home}Task").from_dict(header["task"])
        # An agent that was fitted without procedures may have been set to play with them.
        own_rule = nr and "filter_coefficient" in header["training"].get("settings", ())
        agent = agent_class(header["agent"], "nr" if own_rule else kind)
        return agent.restore(task, header["training"], arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or from a later release: {error!r}") from None

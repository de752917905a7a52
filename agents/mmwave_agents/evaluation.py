"""Scores of any policy that has Stable-Baselines3's `predict`."""

from importlib import import_module
from typing import Any

from mmwave_agents.agent import Agent
from mmwave_agents.intervals import Estimate
from mmwave_agents.problem import Problem, derive_seed, family, task_and_source
from mmwave_gym import checks
from mmwave_gym.registration import WITH_PROCEDURES


def evaluate(
    agent: Any, env_id: str, episodes: int | None = None, seed: int = 0, **env_kwargs: Any
) -> dict[str, Estimate]:
    """Each KPI's mean and 95 % interval, on `split="test"` unless told otherwise.

    Agents that are given the same `seed` meet the same episodes. A recording is scored once for
    each sample, whatever `episodes` says. One of our agents brings its task's settings, and on
    the source that it was trained on also that source's; `env_kwargs` override them.
    """
    return play(agent, env_id, episodes, seed, **env_kwargs).kpis()


def play(
    agent: Any,
    env_id: str,
    episodes: int | None = None,
    seed: int = 0,
    *,
    keep: bool = False,
    **env_kwargs: Any,
) -> Any:
    """The episodes that `evaluate` summarises. With `keep`, walks also log every beam."""
    if not hasattr(agent, "predict"):
        raise ValueError(f"agent must have a predict method, got {agent!r}; see train and load")
    if episodes is not None:
        episodes = checks.integer("episodes", episodes, 1, 10**8)
    problem = problem_for(agent, env_id, {"split": "test", **env_kwargs})
    if isinstance(agent, Agent):
        fitted_on = agent.training.get("split")
        same_data = problem.finite and problem.task.fingerprint == agent.task.fingerprint
        if same_data and fitted_on in ("all", "test") and "split" not in env_kwargs:
            raise ValueError(
                f"this agent was trained with split={fitted_on!r}, so it has seen the test split; "
                "score it on other data, or pass split= to score it here all the same"
            )
        agent = agent.for_task(problem.task)
    scoring = import_module(f"mmwave_agents.{family(problem.task)}.scoring")
    logging = {"keep": True} if keep else {}
    return scoring.play(agent, problem, episodes, derive_seed(seed, "evaluate"), **logging)


def problem_for(agent: Any, env_id: str, keywords: dict[str, Any]) -> Problem:
    """The environment with the agent's own settings, under `keywords`."""
    task_kind, source = task_and_source(env_id)
    if isinstance(agent, Agent) and agent.task.kind == task_kind:
        own = dict(agent.task.source_settings)
        if task_kind == "handover":
            keywords = _handover_keywords(agent.task, env_id, keywords, own)
        else:
            keywords = agent.task.settings.keywords(**keywords)
        if {agent.task.source, source} == {"los", "nlos"}:
            # The two differ in their channel alone; the station and the cell carry over.
            del own["path_loss_exponent"], own["shadowing_db"]
        elif agent.task.source != source:
            own = {}
        if "source" not in keywords:
            keywords = own | keywords
    return Problem(env_id, keywords)


def _handover_keywords(
    task: Any, env_id: str, keywords: dict[str, Any], source_settings: dict[str, Any]
) -> dict[str, Any]:
    """The task's settings under `keywords`. It drops the `source_settings` that do not carry over.

    Where procedures are switched on or off, so are the reward, its costs and the length of a step.
    """
    had = family(task) == "nr"
    asked = keywords.get("procedures", had or env_id.endswith(WITH_PROCEDURES))
    has = asked is not False and asked is not None
    follows_ssb = had and task.step_s == task.settings.procedures.ssb_period_ms / 1000
    if has != had or follows_ssb:
        source_settings.pop("step_s", None)
    if has and had:
        keywords = keywords | {"procedures": task.settings.procedures.changed(asked)}
    if has == had:
        return task.settings.keywords(**keywords)
    layout = ("episode_steps", "history", "candidates")
    return {name: getattr(task.settings, name) for name in layout} | keywords

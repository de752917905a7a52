"""Reports and truth, logged while a policy serves the users: the data that agents learn from."""

from mmwave_agents.agent import Agent
from mmwave_agents.handover.hysteresis import HysteresisRule
from mmwave_agents.handover.scoring import PlayedWalks, play, walks_for
from mmwave_agents.problem import Problem, derive_seed
from mmwave_gym.handover import HandoverSettings


def with_long_walks(problem: Problem, split: str) -> Problem:
    """The problem as agents learn from it, whatever its own episodes and observations hold."""
    return problem.changed(split=split, history=1, episode_steps=HandoverSettings.episode_steps)


def log_walks(
    problem: Problem, split: str, samples: int, seed: int, policy: Agent | None = None
) -> PlayedWalks:
    """At least `samples` samples of a split, or all of a recording's; by default under `3gpp`."""
    problem = with_long_walks(problem, split)
    policy = HysteresisRule(problem.task) if policy is None else policy.for_task(problem.task)
    walks = walks_for(samples, problem.task)
    return play(policy, problem, walks, derive_seed(seed, "log"), keep=True)


def validation_regret(agent: Agent, held: Problem, samples: int, seed: int) -> float:
    """Regret a step in closed loop, on walks that are the same at each call."""
    walks = walks_for(samples, held.task)
    played = play(agent.for_task(held.task), held, walks, derive_seed(seed, "validate"))
    return float((played.best_return.sum() - played.reward.sum()) / len(played.reward))

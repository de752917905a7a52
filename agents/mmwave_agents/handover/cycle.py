"""The paper's operating cycle (section III-A): collect, retrain, validate, promote if better."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mmwave_agents.agent import Agent
from mmwave_agents.catalogue import read_options
from mmwave_agents.evaluation import problem_for
from mmwave_agents.handover import staged_training
from mmwave_agents.handover.logs import with_long_walks
from mmwave_agents.handover.scoring import play, walks_for
from mmwave_agents.intervals import Estimate, estimate
from mmwave_agents.problem import derive_seed


class Cycle(NamedTuple):
    """The outcome of one turn.

    Attributes:
        agent: the one to operate from now on.
        promoted: whether that is the retrained one.
        gain_per_step: the retrained one's reward less the incumbent's, on the same walks.
    """

    agent: Agent
    promoted: bool
    gain_per_step: Estimate


def improve(
    agent: Agent,
    env_id: str,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    **env_kwargs: Any,
) -> Cycle:
    """Log walks while `agent` serves them, train a `staged` model on them, and compare the two.

    A `staged` agent is trained on from its weights; any other is succeeded by a new model. The
    new one is promoted only if the 95 % interval of its gain on validation walks is above 0.
    `options` are those of `staged`. Give each turn its own `seed`, or it meets the same walks.
    """
    if not isinstance(agent, Agent) or agent.task.kind != "handover":
        raise ValueError(f"improve takes one of our handover agents, got {agent!r}")
    settings = read_options("staged", staged_training.Options, options)
    problem = problem_for(agent, env_id, env_kwargs)
    incumbent, seed = agent.for_task(problem.task), derive_seed(seed, "improve")
    successor = staged_training.fit(problem, settings, seed, None, incumbent)
    successor.training["split"] = problem.split

    # Other walks than those on which the successor was stopped, or they would flatter it.
    held = with_long_walks(problem, "validation")
    walks = max(walks_for(settings.closed_loop_samples, held.task), 2)
    old, new = (
        play(one.for_task(held.task), held, walks, derive_seed(seed, "promote"))
        for one in (incumbent, successor)
    )
    steps = np.diff(old.first)
    gains = np.add.reduceat(new.reward - old.reward, old.first[:-1]) / steps
    gain = estimate(gains, old.group, weights=steps)
    return Cycle(successor if gain.low > 0 else incumbent, gain.low > 0, gain)

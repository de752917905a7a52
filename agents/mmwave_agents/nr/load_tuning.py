"""Tuning the load-aware rule for proportional fairness, in crowds on validation walks."""

from dataclasses import dataclass

import numpy as np

from mmwave_agents.handover.base import require_all_beams
from mmwave_agents.handover.scoring import walks_for
from mmwave_agents.nr import tuning
from mmwave_agents.nr.rules import LoadAwareRule, RuleSettings
from mmwave_agents.nr.scoring import PlayedEpisodes
from mmwave_agents.problem import Problem, family
from mmwave_gym import checks
from mmwave_gym.files import PathLike

_AXES = {
    "load_weight": (0, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16),
    "load_filter_ms": (250, 500, 1000, 2000, 4000, 8000, 16_000),
}
_PLAIN = RuleSettings(measurement_period_ms=80, time_to_trigger_ms=0, beam_hysteresis_db=2)
_STARTS = [
    _PLAIN._replace(a3_offset_db=offset_db, load_weight=weight)
    for offset_db in (4, 8)
    for weight in (0, 1, 2, 4)
]
# A user who gets nothing counts as getting this many bit/s/Hz, or one alone would decide.
_LEAST_THROUGHPUT = 1e-6


@dataclass(frozen=True, kw_only=True)
class Options(tuning.Options):
    """`users` is the size of the crowds, if the environment itself has one user.

    A recording with fewer pieces makes smaller crowds.
    """

    users: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fields(self, users=(2, 10**6))


def _fairness(played: PlayedEpisodes) -> float:
    return np.log(played.totals["mean_throughput"] + _LEAST_THROUGHPUT).mean()


def fit(
    problem: Problem, options: Options, seed: int, checkpoint: PathLike | None
) -> LoadAwareRule:
    """The search takes seconds, and keeps no checkpoint."""
    task = problem.task
    if family(task) != "nr":
        raise ValueError("load-aware reads the cells' loads, which need procedures=True")
    require_all_beams(LoadAwareRule.name, task)
    pieces = problem.make(task.settings.users, split=tuning.split_of(problem)).batch.starts
    users = max(min(options.users, pieces), 2)
    crowded = problem if task.settings.users > 1 else problem.changed(users=users)
    episodes = walks_for(options.samples, task)
    settings = tuning.tuned(crowded, episodes, seed, _fairness, _STARTS, **_AXES)
    return LoadAwareRule(task, {"users": crowded.task.settings.users}, settings)

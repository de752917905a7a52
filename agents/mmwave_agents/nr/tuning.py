"""Tuning the cell-level rule in closed loop, on validation walks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from mmwave_agents.handover.base import require_all_beams
from mmwave_agents.handover.scoring import walks_for
from mmwave_agents.nr.rules import CellRule, RuleSettings
from mmwave_agents.nr.scoring import PlayedEpisodes, play
from mmwave_agents.problem import Problem
from mmwave_agents.progress import progress
from mmwave_gym import checks
from mmwave_gym.files import PathLike

# The values searched. Coefficients and times-to-trigger are among those of TS 38.331.
AXES: dict[str, Sequence[float]] = {
    "a3_offset_db": (-30, -20, -15, -10, -6, -3, -1, 0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30),
    "measurement_period_ms": (10, 20, 40, 80, 160, 320, 480),
    "time_to_trigger_ms": (0, 40, 64, 80, 100, 128, 160, 256, 320, 480, 640, 1024, 1280, 2560),
    "filter_coefficient": (0, 1, 2, 4, 6, 8, 11),
    "beam_hysteresis_db": (0, 2, 4, 6, 10),
    "beam_trigger_ms": (0, 20, 40, 80, 160),
    "preparation_offset_db": (-30, -20, -15, -10, -6, -3),
}
_QUICK = RuleSettings(measurement_period_ms=40, a3_offset_db=4, time_to_trigger_ms=0)
_STARTS = (
    RuleSettings(),
    _QUICK,
    _QUICK._replace(filter_coefficient=0, a3_offset_db=6, time_to_trigger_ms=40),
    _QUICK._replace(a3_offset_db=-10),
)


@dataclass(frozen=True, kw_only=True)
class Options:
    """On how many validation samples each setting is tried. A recording's are all used."""

    samples: int = 128_000

    def __post_init__(self) -> None:
        checks.fields(self, samples=(1, 10**8))


def climb(
    score: Callable[[RuleSettings], float],
    starts: Sequence[RuleSettings],
    axes: Mapping[str, Sequence[float]],
) -> RuleSettings:
    """From the best start, follow each axis while it pays, until none does."""
    with progress("tuning", 0) as bar:

        @cache
        def scored(settings: RuleSettings) -> float:
            bar.update()
            return score(settings)

        best, before = max(starts, key=scored), None
        while best != before:
            before = best
            for name, values in axes.items():
                place = values.index(getattr(best, name))
                for onward in (values[place + 1 :], values[:place][::-1]):
                    for value in onward:
                        tried = best._replace(**{name: value})
                        if scored(tried) <= scored(best):
                            break
                        best = tried
    return best


def split_of(problem: Problem) -> str:
    """The split on which settings are tried."""
    return "all" if problem.split == "all" else "validation"


def tuned(
    problem: Problem,
    episodes: int,
    seed: int,
    objective: Callable[[PlayedEpisodes], float],
    starts: Sequence[RuleSettings] = _STARTS,
    **more_axes: Sequence[float],
) -> RuleSettings:
    """The settings that score best, all on the same walks."""
    held = problem.changed(split=split_of(problem), history=1)
    axes = more_axes | AXES
    if held.task.settings.procedures.mode != "ltm":
        del axes["preparation_offset_db"]

    def score(settings: RuleSettings) -> float:
        return objective(play(CellRule(held.task, None, settings), held, episodes, seed))

    return climb(score, starts, axes)


def fit(problem: Problem, options: Options, seed: int, checkpoint: PathLike | None) -> CellRule:
    """The search for the highest return takes seconds, and keeps no checkpoint."""
    require_all_beams(CellRule.name, problem.task)
    episodes = walks_for(options.samples, problem.task)
    settings = tuned(problem, episodes, seed, lambda played: played.returns.sum())
    return CellRule(problem.task, None, settings)

"""The posterior over angle and distance in the statistical cell.

Distance adds one loss to all beams, and is integrated in closed form. Angle is summed over the
cell's own rays, of which neighbours are taken together where the noise cannot tell them apart.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from mmwave_agents.problem import Problem
from mmwave_agents.sweep.base import FeedbackAgent
from mmwave_agents.sweep.belief import LEAST_DEVIATION_DB, Belief, Hypotheses, regrets
from mmwave_agents.sweep.belief_kernel import PICK
from mmwave_gym import checks
from mmwave_gym.files import PathLike
from mmwave_gym.radio.measurement import MAX_LEVEL, averaged_deviation_db, level_to_dbm
from mmwave_gym.sources.statistical import StatisticalCell
from mmwave_gym.sweep import SweepSettings, SweepTask

# The slope of the loss's density must be finite.
_LEAST_EXPONENT = 1e-4
_FEWEST_WEDGES = 2048
_PLANNING_WEDGES = (640, 2048)


@dataclass(frozen=True, kw_only=True)
class Options:
    """`draws` from the posterior that judge a probe: 32, or 64 for several probes a round."""

    draws: int | None = None

    def __post_init__(self) -> None:
        checks.fields(self, draws=(2, 1024))


class _Model(NamedTuple):
    """A fine belief for the choice with each beam's reward, and a coarse one for the probes."""

    fine: Belief
    rewards: np.ndarray
    coarse: Belief
    opening: np.ndarray


@lru_cache(maxsize=4)
def _model(cell: StatisticalCell, settings: SweepSettings) -> _Model:
    rays = cell.receivers("all")
    assert rays.position_m is not None
    exponent = max(cell.path_loss_exponent, _LEAST_EXPONENT)
    span_db = 10 * exponent * np.log10(np.maximum(np.hypot(*rays.position_m.T), 1))
    deviation_db = max(averaged_deviation_db(cell.noise_db, settings.snapshots), LEAST_DEVIATION_DB)
    weak_dbm = np.median(rays.power_dbm) - span_db.max() - 2 * deviation_db
    if weak_dbm < (least_dbm := level_to_dbm(-MAX_LEVEL)):
        raise ValueError(
            f"bayes needs unclipped measurements, and this cell's often fall to {weak_dbm:.0f} "
            f"dBm, under the {least_dbm:.0f} that an observation holds; raise power_dbm"
        )
    regret = regrets(rays.power_dbm, rays.best_beam, settings.reward)
    sector_starts = np.diff(regret.argmin(axis=1), prepend=-1) != 0
    steps_db = np.linalg.norm(np.diff(rays.power_dbm, axis=0, prepend=rays.power_dbm[:1]), axis=1)
    # Wedges as dense as the pattern's slope to the 2/3 leave the least squared error.
    along = np.cumsum((steps_db + 0.01) ** (2 / 3), dtype=np.float64)

    def in_wedges(count: float) -> tuple[Hypotheses, float]:
        first = np.flatnonzero(sector_starts | (np.diff(along * count // along[-1], prepend=0) > 0))
        sizes = np.diff(first, append=len(along))
        power_dbm, lost, span = (
            np.add.reduceat(part, first, dtype=np.float64) / sizes[:, None]
            for part in (rays.power_dbm, regret, span_db[:, None])
        )
        # The area within d of the station grows as d², which is exp(slope * loss).
        slope = math.log(10) / (5 * exponent)
        error_db = rays.power_dbm - power_dbm.astype(np.float32).repeat(sizes, axis=0)
        return Hypotheses.of(power_dbm, lost, sizes, span[:, 0], slope, atom=1.0), float(
            error_db.var()
        )

    # Across a wedge, a sweep's power then moves by about half a deviation.
    count = 2 * steps_db.sum() * math.sqrt(settings.budget / cell.beams) / deviation_db
    fine, _ = in_wedges(max(count, _FEWEST_WEDGES))
    rough, error = in_wedges(np.clip(count / 4, *_PLANNING_WEDGES))
    coarse = Belief(rough, deviation_db**2, error)
    rewards = (settings.reward == "hit") - fine.regret
    opening = coarse.opening(settings.beams_per_step)
    return _Model(Belief(fine, deviation_db**2, 0.0), rewards, coarse, opening)


def _check_source(task: SweepTask) -> None:
    if task.source not in ("los", "nlos", StatisticalCell.name):
        raise ValueError(
            "bayes needs the statistical cell's model of angle, distance and shadowing, and the "
            f"source {task.source!r} has none; train adaptive there, which learns from the data"
        )


class BayesAgent(FeedbackAgent):
    """Chooses the beam of the highest expected reward, and probes to leave the least doubt.

    It keeps the model of the cell that it was built for, in whichever cell it plays.
    """

    name = "bayes"
    knows_model = True

    def __init__(self, task: SweepTask, training: dict[str, Any]) -> None:
        super().__init__(task, training)
        self._model = _model(StatisticalCell(**training["cell"]), task.settings)

    def scores(self, observations: np.ndarray) -> np.ndarray:
        """Each beam's expected reward: its probability of being best, or minus the dB it loses."""
        return self._model.fine.expected(self._model.rewards, *self._seen(observations))

    def next_probes(self, observations: np.ndarray) -> np.ndarray:
        opening, draws = self._model.opening, self.training["options"]["draws"]
        probes = np.tile(opening, (len(observations), 1))
        begun = self.task.probe_counts(observations).any(axis=1)
        probes[begun] = PICK
        probes[begun], _ = self._model.coarse.plan(
            *self._seen(observations[begun]), probes[begun], draws or (32, 64)[len(opening) > 1]
        )
        return probes

    def for_task(self, task: SweepTask) -> Self:
        super().for_task(task)
        _check_source(task)
        return type(self)(task, self.training)

    def was_fitted_for(self, task: SweepTask) -> bool:
        return dict(task.source_settings) == self.training["cell"]


def fit(problem: Problem, options: Options, seed: int, checkpoint: PathLike | None) -> BayesAgent:
    _check_source(problem.task)
    cell = dict(problem.task.source_settings)
    return BayesAgent(problem.task, {"cell": cell, "options": {"draws": options.draws}})

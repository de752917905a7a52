"""Event A3 between beams, with the L3 filter and time-to-trigger of TS 38.331, and its tuning."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mmwave_agents.handover.base import RememberingAgent, require_all_beams
from mmwave_agents.handover.hysteresis import ROUNDING_DB
from mmwave_agents.handover.logs import log_walks
from mmwave_agents.handover.scoring import PlayedWalks
from mmwave_agents.problem import Problem
from mmwave_gym import checks
from mmwave_gym.files import PathLike
from mmwave_gym.handover import HandoverTask
from mmwave_gym.handover.kernel import change_cost
from mmwave_gym.jit import kernel, rule


class A3Settings(NamedTuple):
    """The rule's parameters, at one length of step.

    Attributes:
        filter_weight: a in F = (1 - a) F + a M (5.5.3.2); 1 is no filter.
        hysteresis_db: the lead that a beam needs, hysteresis and offset together (5.5.4.4).
        trigger_steps: for how many more steps it must keep that lead.
        cell_offset_db: the further lead that a beam of another cell needs.
    """

    filter_weight: float
    hysteresis_db: float
    trigger_steps: float
    cell_offset_db: float


@rule
def _decide(
    settings: A3Settings,
    cells: np.ndarray,
    report_dbm: np.ndarray,
    serving: int,
    fresh: bool,
    filtered_dbm: np.ndarray,
    held: np.ndarray,
) -> int:
    """Take in one report, and return the beam to serve on."""
    weight = np.float32(1 if fresh else settings.filter_weight)
    for beam in range(len(report_dbm)):
        filtered_dbm[beam] += weight * (report_dbm[beam] - filtered_dbm[beam])
    near_dbm = np.float32(filtered_dbm[serving] + settings.hysteresis_db + ROUNDING_DB)
    far_dbm, cell = near_dbm + np.float32(settings.cell_offset_db), cells[serving]
    going_on, longest = np.int32(not fresh), np.int32(0)
    for beam in range(len(report_dbm)):
        leads = filtered_dbm[beam] > (near_dbm if cells[beam] == cell else far_dbm)
        held[beam] = going_on * held[beam] + 1 if leads else 0
        longest = max(longest, held[beam])
    if longest <= settings.trigger_steps:
        return serving
    target = serving
    for beam in range(len(report_dbm)):
        if held[beam] > settings.trigger_steps and filtered_dbm[beam] > filtered_dbm[target]:
            target = beam
        held[beam] = 0
    return target


@kernel
def _decide_all(
    settings: A3Settings,
    cells: np.ndarray,
    report_dbm: np.ndarray,
    serving: np.ndarray,
    fresh: np.ndarray,
    filtered_dbm: np.ndarray,
    held: np.ndarray,
) -> None:
    for i in range(len(serving)):
        serving[i] = _decide(
            settings, cells, report_dbm[i], serving[i], fresh[i], filtered_dbm[i], held[i]
        )


@kernel
def _replay(
    settings: A3Settings,
    cells: np.ndarray,
    report_dbm: np.ndarray,
    true_power_dbm: np.ndarray,
    first: np.ndarray,
    costs: tuple[float, float],
) -> float:
    """The rule's total reward on logged walks. Reports do not depend on who served them."""
    filtered_dbm, held = np.zeros(len(cells), np.float32), np.zeros(len(cells), np.int32)
    total = 0.0
    for walk in range(len(first) - 1):
        serving = int(np.argmax(true_power_dbm[first[walk]]))
        for t in range(first[walk], first[walk + 1]):
            fresh = t == first[walk]
            beam = _decide(settings, cells, report_dbm[t], serving, fresh, filtered_dbm, held)
            total += true_power_dbm[t, beam] - change_cost(cells, serving, beam, costs[0], costs[1])
            serving = beam
    return total


class A3Rule(RememberingAgent):
    """Changes to the strongest filtered beam that has led for the time-to-trigger."""

    name = "a3-tuned"

    def __init__(
        self, task: HandoverTask, training: dict[str, Any] | None, settings: A3Settings
    ) -> None:
        super().__init__(task, training)
        self.settings = A3Settings(*map(float, settings))
        self._cells = np.array(task.cells, np.int32)

    def for_task(self, task: HandoverTask) -> Self:
        """At another length of step, the filter and the trigger keep their times in seconds."""
        twin = super().for_task(task)
        twin._cells = np.array(task.cells, np.int32)
        if task.step_s and self.task.step_s and task.step_s != self.task.step_s:
            stretch = task.step_s / self.task.step_s
            twin.settings = self.settings._replace(
                filter_weight=1 - (1 - self.settings.filter_weight) ** stretch,
                trigger_steps=float(np.ceil(self.settings.trigger_steps / stretch - 1e-9)),
            )
        return twin

    def _act(
        self, observations: np.ndarray, state: Any, episode_start: ArrayLike | None
    ) -> tuple[np.ndarray, Any]:
        report_dbm = self.task.latest_report_dbm(observations)
        fresh = self._fresh(state, episode_start, report_dbm.shape, report_dbm.shape)
        filtered_dbm, held = (
            (report_dbm.copy(), np.zeros(report_dbm.shape, np.int32))
            if state is None
            else (state[0].copy(), state[1].copy())
        )
        beams = self.task.staying_action(observations)
        _decide_all(self.settings, self._cells, report_dbm, beams, fresh, filtered_dbm, held)
        return beams, (filtered_dbm, held)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"settings": np.array(self.settings)}

    @classmethod
    def restore(cls, task: Any, training: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(task, training, A3Settings(*arrays["settings"]))


@dataclass(frozen=True, kw_only=True)
class Options:
    """On how many validation samples the settings are searched."""

    samples: int = 60_000

    def __post_init__(self) -> None:
        checks.fields(self, samples=(1, 10**8))


# The values searched, for each of `A3Settings` in turn. They suit steps from 10 ms to seconds.
_GRID = (
    2 ** (-np.arange(33) / 4),
    np.append(np.arange(0, 16, 0.5), np.geomspace(16, 64, 9)),
    np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128]),
    np.append(np.arange(0, 16), np.geomspace(16, 64, 5)),
)
_COARSE = ((0, 4, 8, 16, 24), (0, 4, 8, 12, 20, 32), (0, 2, 6, 10), (0,))


def best_settings(walks: PlayedWalks, costs: tuple[float, float]) -> A3Settings:
    """A coarse grid, then a climb over neighbouring values from each of its three best points."""
    cells = np.array(walks.task.cells, np.int32)
    # Without a cost for changing cells, the rule has no reason to tell them apart.
    moves = list(product((-1, 0, 1), (-1, 0, 1), (-1, 0, 1), (-1, 0, 1) if costs[1] else (0,)))
    last = [len(values) - 1 for values in _GRID]

    def settings(point: tuple[int, ...]) -> A3Settings:
        return A3Settings(*(float(values[i]) for values, i in zip(_GRID, point, strict=True)))

    @cache
    def reward(point: tuple[int, ...]) -> float:
        logged = walks.report_dbm, walks.true_power_dbm, walks.first
        return _replay(settings(point), cells, *logged, costs)

    def climb(point: tuple[int, ...]) -> tuple[int, ...]:
        around = [tuple(np.clip(np.add(point, move), 0, last).tolist()) for move in moves]
        best = max(around, key=reward)
        return climb(best) if reward(best) > reward(point) else point

    leaders = sorted(product(*_COARSE), key=reward, reverse=True)[:3]
    return settings(max(map(climb, leaders), key=reward))


def fit(problem: Problem, options: Options, seed: int, checkpoint: PathLike | None) -> A3Rule:
    """The search takes seconds, and keeps no checkpoint."""
    task = problem.task
    require_all_beams(A3Rule.name, task)
    split = "all" if problem.split == "all" else "validation"
    walks = log_walks(problem, split, options.samples, seed)
    settings = best_settings(walks, (task.settings.handover_cost, task.settings.cell_change_cost))
    return A3Rule(task, {"settings": settings._asdict()}, settings)

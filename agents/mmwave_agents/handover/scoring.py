"""Playing walks, and their KPIs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from mmwave_agents.intervals import Estimate, estimate, percentile
from mmwave_agents.problem import Problem, family
from mmwave_agents.progress import progress
from mmwave_gym.handover import HandoverTask, HandoverVectorEnv
from mmwave_gym.handover.optimum import extend_returns, starting_values
from mmwave_gym.sources.source import Tracks

DEFAULT_SAMPLES = 200_000
MAX_KEPT_VALUES = 1_000_000_000
MAX_SAMPLES = 200_000_000
_MOST_COPIES = 128
_PING_PONG_S = 1.0


@dataclass(frozen=True, kw_only=True, eq=False)
class PlayedWalks:
    """Walks laid end to end.

    Attributes:
        first: (walks + 1,), each walk's first sample, and then the number of samples.
        group: (walks,), a label shared by the walks that are not independent.
        best_return: (walks,), the hindsight optimum's.
        previous_beam, beam, rsrp_dbm, reward: (samples,), before and after each action.
        report_dbm, true_power_dbm: (samples, N) float32, if kept.
        position_m: (samples, 2), if kept; NaN where unknown.
    """

    task: HandoverTask
    first: np.ndarray
    group: np.ndarray
    best_return: np.ndarray
    previous_beam: np.ndarray
    beam: np.ndarray
    rsrp_dbm: np.ndarray
    reward: np.ndarray
    report_dbm: np.ndarray
    true_power_dbm: np.ndarray
    position_m: np.ndarray

    @property
    def walk(self) -> np.ndarray:
        """(samples,), the walk of each."""
        return np.repeat(np.arange(len(self.group)), np.diff(self.first))

    @property
    def steps(self) -> np.ndarray:
        """(walks,), the samples of each."""
        return np.diff(self.first)

    @property
    def returns(self) -> np.ndarray:
        """(walks,)."""
        return np.add.reduceat(self.reward, self.first[:-1])

    def joined(self, other: "PlayedWalks") -> "PlayedWalks":
        """These walks, and then the `other` ones."""
        arrays = {
            name: np.concatenate([ours, getattr(other, name)])
            for name, ours in vars(self).items()
            if name not in ("task", "first")
        }
        first = np.append(self.first, self.first[-1] + other.first[1:])
        return PlayedWalks(task=self.task, first=first, **arrays)

    def kpis(self) -> dict[str, Estimate]:
        walk, cells = self.walk, np.array(self.task.cells)
        group = self.group[walk]
        kpis = {}
        for name, old, new in (
            ("beam", self.previous_beam, self.beam),
            ("cell", cells[self.previous_beam], cells[self.beam]),
        ):
            kpis[f"{name}_changes_per_step"] = estimate(old != new, group)
            if self.task.step_s is not None:
                kpis[f"{name}_ping_pong_share"] = _ping_pongs(
                    old, new, walk, group, self.task.step_s
                )
        kpis["rsrp_dbm"] = estimate(self.rsrp_dbm, group)
        kpis["rsrp_5th_percentile_dbm"] = percentile(self.rsrp_dbm, 5, group)
        returns, steps = self.returns, self.steps
        regret = self.best_return - returns
        kpis["return"] = estimate(returns, self.group)
        kpis["regret"] = estimate(regret, self.group, low=0.0)
        # Regret belongs to whole walks, so its interval cannot come from blocks of one.
        kpis["regret_per_step"] = estimate(regret / steps, self.group, weights=steps, low=0.0)
        return kpis


def _ping_pongs(
    old: np.ndarray, new: np.ndarray, walk: np.ndarray, group: np.ndarray, step_s: float
) -> Estimate:
    """The share of changes that undo the one before, after a stay of less than a second."""
    at = np.flatnonzero(old != new)
    if len(at) == 0:
        return Estimate(0.0, 0.0, 1.0)
    brief = (np.diff(at) * step_s < _PING_PONG_S - 1e-9) & (np.diff(walk[at]) == 0)
    return estimate(np.append(False, brief & (new[at[1:]] == old[at[:-1]])), group[at])


def walks_for(samples: int, task: HandoverTask) -> int:
    """The fewest whole walks that hold this many samples."""
    return -(-samples // task.settings.episode_steps)


def planned_walks(problem: Problem, episodes: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The steps of each walk that is to be scored, and a label shared by those of one sequence."""
    task = problem.task
    probe: Any = problem.make(getattr(task.settings, "users", 1)).batch
    walks, records = probe.walks, probe.start_records
    if isinstance(walks, Tracks):
        return records["steps"], walks.sequence[records["sample"]]
    group = np.arange(episodes or max(walks_for(DEFAULT_SAMPLES, task), 2))
    return np.broadcast_to(task.settings.episode_steps, len(group)), group


def play(
    agent: Any, problem: Problem, episodes: int | None, seed: int, *, keep: bool = False
) -> PlayedWalks:
    """Walk e is seed + e's first; a recording's are each played once. `keep` logs all beams."""
    task = problem.task
    if family(task) == "nr":
        raise ValueError(
            "this needs reports of all beams and handovers that are instant; leave out procedures"
        )
    steps, group = planned_walks(problem, episodes)
    samples, width = int(steps.sum()), task.beams if keep else 0
    if samples > MAX_SAMPLES or samples * width > MAX_KEPT_VALUES:
        most = min(MAX_SAMPLES, MAX_KEPT_VALUES // max(width, 1))
        raise ValueError(f"these walks have {samples:,} samples, and the limit is {most:,}")
    played = PlayedWalks(
        task=task,
        first=np.append(0, steps.cumsum()),
        group=group,
        best_return=np.zeros(len(steps)),
        previous_beam=np.empty(samples, np.int32),
        beam=np.empty(samples, np.int32),
        rsrp_dbm=np.empty(samples, np.float32),
        reward=np.empty(samples),
        report_dbm=np.empty((samples, width), np.float32),
        true_power_dbm=np.empty((samples, width), np.float32),
        position_m=np.full((samples if keep else 0, 2), np.nan),
    )
    # Walks of like length share a batch, so that few copies idle.
    by_length = np.argsort(-steps, kind="stable")
    with progress("walking", samples) as bar:
        for chunk in np.array_split(by_length, -(-len(steps) // _MOST_COPIES)):
            env = problem.make(len(chunk), autoreset_mode=AutoresetMode.NEXT_STEP)
            assert isinstance(env, HandoverVectorEnv)
            _play_batch(agent, env, chunk, seed, played, bar)
    return played


def _play_batch(
    agent: Any, env: HandoverVectorEnv, walks: np.ndarray, seed: int, played: PlayedWalks, bar: Any
) -> None:
    """Fill in the `walks`, which come longest first."""
    task, settings = played.task, played.task.settings
    first, steps = played.first[walks], np.diff(played.first)[walks]
    options = {"start": walks} if isinstance(env.batch.walks, Tracks) else None
    observations, truth = env.reset(seed=[seed + int(walk) for walk in walks], options=options)
    values = starting_values(truth["serving_beam"], task.beams)
    cells, costs = np.array(task.cells), (settings.handover_cost, settings.cell_change_cost)
    state = None
    for step in range(steps[0]):
        actions, state = agent.predict(
            observations,
            state=state,
            episode_start=np.full(len(walks), step == 0),
            deterministic=True,
        )
        following, reward, _, _, then = env.step(actions)
        live = np.count_nonzero(steps > step)
        rows, power_dbm = first[:live] + step, truth["true_power_dbm"][:live]
        beam = played.beam[rows] = then["serving_beam"][:live]
        played.previous_beam[rows] = truth["serving_beam"][:live]
        played.rsrp_dbm[rows] = power_dbm[np.arange(live), beam]
        played.reward[rows] = reward[:live]
        extend_returns(values[:live], power_dbm, cells, costs)
        if settings.reward == "relative":
            played.best_return[walks[:live]] -= power_dbm.max(axis=1)
        if played.report_dbm.size:
            played.report_dbm[rows] = task.latest_report_dbm(observations[:live])
            played.true_power_dbm[rows] = power_dbm
            if "position_m" in truth:
                played.position_m[rows] = truth["position_m"][:live]
        observations, truth = following, then
        bar.update(live)
    played.best_return[walks] += values.max(axis=1)

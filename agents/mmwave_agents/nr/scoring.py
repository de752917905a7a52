"""Playing walks under NR procedures, and their KPIs as 3GPP counts them.

There is no regret here: the Viterbi optimum is that of handovers that are instant and cannot fail.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from mmwave_agents.handover.scoring import MAX_SAMPLES, planned_walks
from mmwave_agents.intervals import Estimate, estimate, percentile
from mmwave_agents.problem import Problem
from mmwave_agents.progress import progress
from mmwave_gym.nr import NRTask
from mmwave_gym.nr.records import RESULT

_MOST_COPIES = 256
_FEWEST_CROWDS = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class PlayedEpisodes:
    """One entry for each episode of each user.

    Attributes:
        steps, returns: (episodes,).
        group: (episodes,), a label shared by those that are not independent: of one recorded
            sequence, or of one crowd.
        totals: (episodes,), structured: what each one's last `info` holds.
    """

    task: NRTask
    steps: np.ndarray
    returns: np.ndarray
    group: np.ndarray
    totals: np.ndarray

    @property
    def throughput_mbps(self) -> np.ndarray:
        """(episodes,), the mean of each."""
        return self.totals["mean_throughput"] * self.task.settings.procedures.bandwidth_mhz

    def kpis(self) -> dict[str, Estimate]:
        totals, group, throughput = self.totals, self.group, self.throughput_mbps
        minutes = self.steps * self.task.step_s / 60

        def share(part: np.ndarray, whole: np.ndarray, high: float = 1.0) -> Estimate:
            some = whole > 0
            if not some.any():
                return Estimate(0.0, 0.0, high)
            found = estimate(
                part[some] / whole[some], group[some], weights=whole[some], low=0.0, high=high
            )
            # Where nothing was seen, Poisson's bound stands in for an interval of no width.
            unseen = min(3.69 / whole.sum(), high) if part.dtype.kind == "i" else 0.0
            return found._replace(high=max(found.high, float(unseen)))

        kpis = {
            "throughput_mbps": estimate(throughput, group, weights=self.steps, low=0.0),
            "throughput_5th_percentile_mbps": percentile(throughput, 5, group),
        }
        for name in ("handovers", "beam_switches", "link_failures", "preparations"):
            kpis[f"{name}_per_minute"] = share(totals[name], minutes, np.inf)
        for suffix in ("", "_36839"):
            failed = totals[f"handover_failures{suffix}"]
            attempts = failed + totals[f"handovers{suffix}"]
            kpis[f"handover_failure_share{suffix}"] = share(failed, attempts)
        return kpis | {
            "ping_pong_share": share(totals["ping_pongs"], totals["handovers"]),
            "interruption_ms": share(totals["interruption_ms"], totals["executions"], np.inf),
            "interruption_share": share(totals["interruption_ms"], 60_000 * minutes),
            "outage_share": share(totals["outage_ms"], 60_000 * minutes),
            "ignored_request_share": share(totals["ignored_requests"], self.steps),
            "rsrp_dbm": estimate(totals["mean_rsrp_dbm"], group, weights=self.steps),
            "return": estimate(self.returns, group),
        }


def play(
    agent: Any, problem: Problem, episodes: int | None, seed: int, *, keep: bool = False
) -> PlayedEpisodes:
    """Walk e is seed + e's first; a recording's are each played once.

    With `users`, the walks are rounded up to whole crowds, and by default are at least 8 of them.
    A recording's last crowd is filled up with its first walks, which are not scored again.
    """
    task, users = problem.task, problem.task.settings.users
    if keep:
        raise ValueError("keep logs reports of all beams, which procedures do not make")
    steps, group = planned_walks(problem, episodes)
    if users > 1:
        if problem.finite and len(steps) < users:
            raise ValueError(
                f"a crowd of {users} needs as many pieces of the recording, and its "
                f"{problem.split} split has {len(steps)}; lower users or episode_steps"
            )
        if not problem.finite:
            crowds = max(-(-len(steps) // users), 1 if episodes else _FEWEST_CROWDS)
            steps = np.broadcast_to(steps[0], crowds * users)
        group = np.arange(len(steps)) // users
    if (samples := int(steps.sum())) > MAX_SAMPLES:
        raise ValueError(f"these walks have {samples:,} samples, and the limit is {MAX_SAMPLES:,}")
    played = PlayedEpisodes(
        task=task,
        steps=np.array(steps),
        returns=np.zeros(len(steps)),
        group=group,
        totals=np.zeros(len(steps), RESULT),
    )
    # Walks of like length share a batch, so that few copies idle. Crowds stay as they are.
    walks = np.argsort(-steps, kind="stable") if users == 1 else np.arange(len(steps))
    copies = max(_MOST_COPIES // users, 1) * users
    with progress("walking", samples) as bar:
        for first in range(0, len(walks), copies):
            _play_batch(agent, problem, walks[first : first + copies], seed, played, bar)
    return played


def _play_batch(
    agent: Any, problem: Problem, walks: np.ndarray, seed: int, played: PlayedEpisodes, bar: Any
) -> None:
    filling = np.arange(-len(walks) % problem.task.settings.users) % len(played.steps)
    starts, steps = np.append(walks, filling), played.steps[walks]
    # A user whose walk ends early begins another, and so keeps a crowd at its size.
    env = problem.make(len(starts), privileged=False, autoreset_mode=AutoresetMode.NEXT_STEP)
    seeds = [seed + int(walk) for walk in (*walks, *(len(played.steps) + filling))]
    observations, _ = env.reset(seed=seeds, options={"start": starts} if problem.finite else None)
    state, returns = None, np.zeros(len(walks))
    beginning, ended = np.ones(len(starts), bool), np.zeros(len(starts), bool)
    for step in range(steps.max()):
        actions, state = agent.predict(
            observations, state=state, episode_start=beginning, deterministic=True
        )
        beginning = ended
        observations, reward, _, ended, _ = env.step(actions)
        live = steps > step
        returns += reward[: len(walks)] * live
        if ended.any():
            last = np.flatnonzero(steps == step + 1)
            played.totals[walks[last]] = env.batch.result[last]
        bar.update(np.count_nonzero(live))
    played.returns[walks] = returns

"""Playing sweep episodes, and their KPIs after TR 38.843's beam prediction study."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmwave_agents.intervals import Estimate, estimate, exact
from mmwave_agents.problem import Problem
from mmwave_agents.progress import progress
from mmwave_agents.sweep.examples import batch_of
from mmwave_agents.sweep.fixed import FixedSweepAgent
from mmwave_gym.radio.ssb import coherence_time_s, sweep_time_s
from mmwave_gym.sweep import SweepTask

DEFAULT_EPISODES = 200_000
_TOP = (2, 3, 5)


@dataclass(frozen=True, kw_only=True, eq=False)
class PlayedSweeps:
    """One entry an episode.

    Attributes:
        place: where the best beam came in the agent's ranking, from 0; `ranked` if not in it.
        ranked: how many beams the agent ranks.
        rounds: how many SSB bursts the agent's probes need.
        sequence: for a recording, the sequence of each sample.
    """

    task: SweepTask
    chosen_beam: np.ndarray
    best_beam: np.ndarray
    power_loss_db: np.ndarray
    place: np.ndarray
    ranked: int
    rounds: int
    sequence: np.ndarray | None

    def kpis(self) -> dict[str, Estimate]:
        kpis = {"accuracy": estimate(self.chosen_beam == self.best_beam, self.sequence)}
        for k in _TOP:
            if k <= self.ranked:
                kpis[f"top_{k}_accuracy"] = estimate(self.place < k, self.sequence)
        kpis["within_1_db"] = estimate(self.power_loss_db <= 1.0, self.sequence)
        kpis["power_loss_db"] = estimate(self.power_loss_db, self.sequence, low=0.0)
        sweep_s = sweep_time_s(self.task.settings.budget, rounds=self.rounds)
        kpis["sweep_time_ms"] = exact(1e3 * sweep_s)
        carrier_hz = dict(self.task.source_settings).get("carrier_hz")
        if isinstance(carrier_hz, float):
            kpis["coherent_up_to_m_s"] = exact(coherence_time_s(1.0, carrier_hz) / sweep_s)
        return kpis

    def confusion(self) -> np.ndarray:
        """Episodes counted by best beam (rows) and chosen beam (columns)."""
        beams = self.task.beams
        pairs = self.best_beam * beams + self.chosen_beam
        return np.bincount(pairs, minlength=beams**2).reshape(beams, beams)


def play(agent: Any, problem: Problem, episodes: int | None, seed: int) -> PlayedSweeps:
    env = batch_of(problem)
    copies, settings, receivers = env.num_envs, env.task.settings, env.batch.receivers
    recorded = receivers.sequence is not None
    episodes = env.batch.starts if recorded else episodes or DEFAULT_EPISODES
    columns = defaultdict(list)
    with progress("evaluating", episodes) as bar:
        for first in range(0, episodes, copies):
            options = {"start": (first + np.arange(copies)) % episodes} if recorded else None
            observations, _ = env.reset(seed=None if first else seed, options=options)
            state = None
            for step in range(settings.rounds + 1):
                actions, state = agent.predict(
                    observations,
                    state=state,
                    episode_start=np.full(copies, step == 0),
                    deterministic=True,
                )
                finished = observations
                observations, _, _, _, info = env.step(actions)

            actions = np.reshape(actions, (copies, -1))
            ranking = (agent.rank(finished) if hasattr(agent, "rank") else actions)[:, : max(_TOP)]
            if receivers.best_beam is None:
                power_dbm = info["true_power_dbm"]
                right = np.take_along_axis(power_dbm, ranking, 1) == power_dbm.max(1, keepdims=True)
            else:
                right = ranking == info["best_beam"][:, None]
            columns["chosen_beam"].append(actions[:, 0])
            columns["best_beam"].append(info["best_beam"])
            columns["power_loss_db"].append(info["power_loss_db"])
            columns["place"].append(np.where(right.any(1), right.argmax(1), ranking.shape[1]))
            bar.update(min(copies, episodes - first))
    return PlayedSweeps(
        task=env.task,
        **{name: np.concatenate(parts)[:episodes] for name, parts in columns.items()},
        ranked=ranking.shape[1],
        # Probes that are planned ahead wait for no feedback, however many steps they take.
        rounds=1 if isinstance(agent, FixedSweepAgent) else max(settings.rounds, 1),
        sequence=receivers.sequence,
    )

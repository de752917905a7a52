"""What probes say about a receiver that is one of many hypotheses, and which to make next."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from mmwave_agents.sweep import belief_kernel
from mmwave_agents.sweep.belief_kernel import PICK
from mmwave_gym.threads import in_slices, thread_count

# An observation's float32 holds no finer power.
LEAST_DEVIATION_DB = 1e-3

_WEIGHTS_PER_BLOCK = 200_000
_OPENING_DRAWS = 512
_MOST_EXCHANGED = 32


class Hypotheses(NamedTuple):
    """K shapes of the clean power, in the order of their best beams, each less an unknown loss.

    The loss L is 0 with the weight `atom`, or else up to `span_db` with the density
    `slope` exp(`slope` L). A density of `slope` exp(`log_stray`) at any L comes on top.

    Attributes:
        power_dbm: (N, K), at no loss.
        regret: (K, N), the reward lost by choosing each beam.
        starts: (N + 1,), where the hypotheses of each best beam begin.
        mean_loss_db, loss_variance: the loss as a normal variable, roughly.
    """

    power_dbm: np.ndarray
    regret: np.ndarray
    best_beam: np.ndarray
    starts: np.ndarray
    prior: np.ndarray
    span_db: np.ndarray
    slope: float
    atom: float
    log_stray: float
    mean_loss_db: np.ndarray
    loss_variance: float

    @classmethod
    def of(
        cls,
        power_dbm: np.ndarray,
        regret: np.ndarray,
        prior: np.ndarray,
        span_db: np.ndarray,
        slope: float,
        atom: float = 0.0,
        log_stray: float = -1e30,
    ) -> Self:
        """From arrays with a row for each hypothesis, in any order."""
        best_beam = regret.argmin(axis=1)
        order = np.argsort(best_beam, kind="stable")
        power_dbm, regret, prior, span_db = (
            part[order].astype(np.float32) for part in (power_dbm, regret, prior, span_db)
        )
        starts = np.searchsorted(best_beam[order], np.arange(regret.shape[1] + 1))
        mean_db = np.maximum(span_db - 1 / slope, span_db / 2)
        variance = min(slope**-2, float(span_db.mean()) ** 2 / 12) + 1e-6
        shapes = np.ascontiguousarray(power_dbm.T), regret, best_beam[order], starts
        loss: tuple[Any, ...] = span_db, slope, atom, log_stray, mean_db, variance
        return cls(*shapes, prior / prior.max(), *loss)


def regrets(power_dbm: np.ndarray, best_beam: np.ndarray | None, reward: str) -> np.ndarray:
    """The reward that each beam loses, (receivers, N). Without labels, the strongest are best."""
    lost_db = power_dbm.max(axis=1, keepdims=True) - power_dbm
    if reward != "hit":
        return lost_db
    missed = lost_db > 0 if best_beam is None else best_beam[:, None] != range(lost_db.shape[1])
    return missed.astype(np.float32)


def _on_all_cores(work: Callable[[slice], None], count: int) -> None:
    in_slices(lambda _, rows: work(rows), count, min(thread_count(), 1 + count // 64), 0)


class Belief(NamedTuple):
    """Hypotheses, with the variances in dB² of a probe's noise and of their own errors.

    Its methods take each beam's mean measured power and how often it was probed, both (copies, N).
    """

    hypotheses: Hypotheses
    noise_variance: float
    model_variance: float

    def _precision(self, counts: np.ndarray) -> np.ndarray:
        variance = max(self.noise_variance, LEAST_DEVIATION_DB**2) + counts * self.model_variance
        return (counts / variance).astype(np.float32)

    def expected(
        self, values: np.ndarray, measured_dbm: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """The posterior mean of `values`, which has a row for each hypothesis."""
        precision, means = self._precision(counts), np.empty((len(counts), values.shape[1]), "f4")
        block = 1 + _WEIGHTS_PER_BLOCK // len(values)

        def work(rows: slice) -> None:
            scratch = np.empty((block, len(values)), np.float32)
            for first in range(rows.start, rows.stop, block):
                part = slice(first, min(first + block, rows.stop))
                weights = scratch[: part.stop - first]
                belief_kernel.weigh(self.hypotheses, measured_dbm[part], precision[part], weights)
                means[part] = weights @ values / weights.sum(axis=1, keepdims=True)

        _on_all_cores(work, len(counts))
        return means

    def plan(
        self, measured_dbm: np.ndarray, counts: np.ndarray, probes: np.ndarray, draws: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """A round's `probes` (copies, k) with each `PICK` picked, by that many posterior `draws`.

        Also the doubt that each beam would leave in each place of the round, (copies, k, N).
        """
        probes, precision = probes.astype(np.int64, order="C"), self._precision(counts)
        doubts = np.empty((*probes.shape, counts.shape[1]), np.float32)
        variances = float(self.noise_variance), float(self.model_variance)

        def work(rows: slice) -> None:
            seen = measured_dbm[rows], precision[rows]
            planned = probes[rows], doubts[rows]
            belief_kernel.plan(self.hypotheses, *seen, *variances, draws, *planned)

        _on_all_cores(work, len(counts))
        return probes, doubts

    def opening(self, width: int) -> np.ndarray:
        """The first round. All receivers share it, so each pick is made again, given the others."""
        nothing = np.zeros((1, len(self.hypotheses.power_dbm)), np.float32)
        probes = self.plan(nothing, nothing, np.full((1, width), PICK), _OPENING_DRAWS)[0]
        for _ in range(width if 1 < width <= _MOST_EXCHANGED else 0):
            probes = self.plan(nothing, nothing, np.c_[probes[:, 1:], PICK], _OPENING_DRAWS)[0]
        return probes[0]

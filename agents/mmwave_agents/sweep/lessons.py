"""What `adaptive` learns from: its own sweeps of the training receivers, with targets for them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from mmwave_agents.problem import Problem
from mmwave_agents.sweep.adaptive import AdaptiveAgent
from mmwave_agents.sweep.base import Seen
from mmwave_agents.sweep.belief import Belief, Hypotheses, regrets
from mmwave_agents.sweep.examples import ExampleStream
from mmwave_agents.sweep.objective import MOST_COST_DB, learns_labels, varied_power
from mmwave_agents.sweep.prototypes import merit
from mmwave_gym.radio.measurement import averaged_deviation_db

# Receivers that are swept together, and are each other's rivals in the final label.
_BANK = 1024
_MISS_DB = 4.0
_FEWEST_MARKED, _MOST_MARKED = 6, 16
_EARLY_CHOICE_WEIGHT = 0.3
_PROBE_SOFTNESS = 0.25


class Receivers(NamedTuple):
    """Clean power, and what choosing each beam would cost: both (count, N)."""

    power_dbm: np.ndarray
    cost_db: np.ndarray


class Lessons(NamedTuple):
    """The network's `inputs`, with weights on the beams for each head, (count, heads, N).

    `barred` is as large, and marks what may not be picked. `cost_db` (count, N) is what each
    choice is expected to lose, where that counts.
    """

    inputs: np.ndarray
    targets: np.ndarray
    barred: np.ndarray
    cost_db: np.ndarray


def _varied(power_dbm: np.ndarray, variation: float, rng: np.random.Generator) -> np.ndarray:
    """As another pass might have it: also with ripples, and now and then a few beams aside."""
    count, beams = power_dbm.shape
    draws, smooth, rough = (
        variation * rng.standard_normal((count, width), np.float32) for width in (4, beams, beams)
    )
    power_dbm = varied_power(power_dbm, draws[:, :3])
    height_db = power_dbm - power_dbm.min(axis=1, keepdims=True)
    ripple = 0.04 * gaussian_filter1d(smooth, 2, axis=1) + 0.005 * rough
    power_dbm += (height_db + height_db.max(axis=1, keepdims=True)) * ripple
    aside = np.rint(2 * draws[:, 3:] * (rng.random((count, 1)) < 0.3)).astype(int)
    return np.take_along_axis(power_dbm, np.clip(np.arange(beams) + aside, 0, beams - 1), axis=1)


def _scaled(weights: np.ndarray) -> np.ndarray:
    """The same weights, so that a mean row sums to 1."""
    return weights / (weights.sum(axis=1).mean() + 1e-12)


def _exploring_target(doubts: np.ndarray, spent: np.ndarray) -> np.ndarray:
    """Most on the probe that leaves the least doubt, and more where more is at stake."""
    doubts = np.where(spent, doubts.max(axis=1, keepdims=True), doubts)
    excess = doubts - doubts.min(axis=1, keepdims=True)
    stake = excess.mean(axis=1, keepdims=True) + 1e-12
    return _scaled(softmax(-np.minimum(excess / stake / _PROBE_SOFTNESS, 16), 1) * np.sqrt(stake))


def _improving_target(cost_db: np.ndarray, probed: np.ndarray) -> np.ndarray:
    """By how much each beam beats the best that was probed. Logits learn its expectation."""
    least_db = cost_db.min(axis=1, keepdims=True, where=probed, initial=np.inf)
    return _scaled(np.maximum(least_db - cost_db, 0))


class Course:
    """The receivers of one split, varied by `variation`, and an agent's sweeps of them."""

    def __init__(self, problem: Problem, split: str, variation: float) -> None:
        self._stream, self._variation = ExampleStream(problem, [0], split), variation
        self.labelled = learns_labels(problem.task, self._stream.receivers)
        self._settings, self._floor_dbm = problem.task.settings, problem.source.floor_dbm
        self._deviation_db = averaged_deviation_db(
            problem.source.noise_db, self._settings.snapshots
        )

    def receivers(self, count: int, rng: np.random.Generator) -> Receivers:
        _, power_dbm, best_beam = self._stream.draw(count, int(rng.integers(2**63)))
        if self._variation:
            power_dbm = np.maximum(_varied(power_dbm, self._variation, rng), self._floor_dbm)
        if self.labelled:
            return Receivers(power_dbm, _MISS_DB * regrets(power_dbm, best_beam, "hit"))
        lost_db = regrets(power_dbm, None, "power_loss")
        hit = self._settings.reward == "hit"
        return Receivers(power_dbm, np.minimum(lost_db, MOST_COST_DB) if hit else lost_db)

    def _probe(
        self, power_dbm: np.ndarray, seen: Seen, beams: np.ndarray | int, rng: np.random.Generator
    ) -> None:
        """Measure as the environment does, which cannot be given varied receivers."""
        at = np.arange(len(power_dbm)), beams
        error_db = self._deviation_db * rng.standard_normal(len(power_dbm), np.float32)
        heard = power_dbm[at] > self._floor_dbm
        measured_dbm = np.maximum(power_dbm[at] + heard * error_db, self._floor_dbm)
        seen.counts[at] += 1
        seen.measured_dbm[at] += (measured_dbm - seen.measured_dbm[at]) / seen.counts[at]

    def _opened(
        self, agent: AdaptiveAgent, power_dbm: np.ndarray, rng: np.random.Generator
    ) -> Seen:
        seen = Seen(np.zeros_like(power_dbm), np.zeros_like(power_dbm))
        for beam in agent.plan.opening:
            self._probe(power_dbm, seen, beam, rng)
        return seen

    def mean_cost_db(self, agent: AdaptiveAgent, count: int, seed: int) -> float:
        """What the agent's choices cost, on receivers and noise that the seed alone sets."""
        rng = np.random.default_rng(seed)
        power_dbm, cost_db = self.receivers(count, rng)
        seen = self._opened(agent, power_dbm, rng)
        for _ in range(self._settings.rounds - 1):
            for beams, _ in agent.picks(seen, agent.plan.exploring):
                self._probe(power_dbm, seen, beams, rng)
        return float(cost_db[np.arange(count), agent.choice_logits(seen).argmax(axis=1)].mean())

    def lessons(self, agent: AdaptiveAgent, count: int, rng: np.random.Generator) -> Lessons:
        """That many or a few more. Each sweep gives one for its choice and some for probes."""
        later = self._settings.budget - len(agent.plan.opening)
        marked = min(later, int(np.clip(later // 2, _FEWEST_MARKED, _MOST_MARKED)))
        banks = -(-count // (_BANK * (1 + marked)))
        drawn = (np.split(part, banks) for part in self.receivers(banks * _BANK, rng))
        parts = [
            part
            for bank in map(Receivers, *drawn)
            for part in self._sweep(agent, bank, -(-_BANK * marked // max(later, 1)), rng)
        ]
        return Lessons(*map(np.concatenate, zip(*parts, strict=True)))

    def _sweep(
        self, agent: AdaptiveAgent, bank: Receivers, marked: int, rng: np.random.Generator
    ) -> Iterator[Lessons]:
        """Lessons from `marked` of the receivers for each later probe, and from all for the end."""
        width, budget = self._settings.beams_per_step, self._settings.budget
        seen = self._opened(agent, bank.power_dbm, rng)
        # How many probes should explore is settled afterwards, so the network meets every number.
        exploring = budget if self.labelled else rng.integers(width, budget + 1, _BANK)
        for _ in range(self._settings.rounds - 1):
            rows = rng.permutation(_BANK)[:marked]
            picks = [(beams, inputs[rows]) for beams, inputs in agent.picks(seen, exploring, rng)]
            before = Seen(seen.measured_dbm[rows], seen.counts[rows])
            probes = np.stack([beams[rows] for beams, _ in picks], axis=1)
            _, doubts = agent.belief.plan(*before, probes, draws=16 if width == 1 else 32)
            cost_db, beaten = bank.cost_db[rows], agent.beaten(before)
            none = np.zeros_like(cost_db)
            choice = none if self.labelled else _EARLY_CHOICE_WEIGHT * merit(cost_db)
            for place, (beams, inputs) in enumerate(picks):
                probed = seen.counts[rows] > 0
                spent = probed & agent.noiseless
                improve = none if self.labelled else _improving_target(cost_db, probed)
                targets = choice, _exploring_target(doubts[:, place], spent), improve
                yield Lessons(
                    inputs, np.stack(targets, 1), np.stack([beaten, spent, spent], 1), none
                )
                self._probe(bank.power_dbm, seen, beams, rng)
        good, cost_db = self._final_label(bank, seen)
        none, barred = np.zeros_like(good), np.stack([agent.beaten(seen)] * 3, axis=1)
        final = np.stack([good, none, none], axis=1)
        yield Lessons(agent.inputs(seen), final, barred, none if self.labelled else cost_db)

    def _final_label(self, bank: Receivers, seen: Seen) -> list[np.ndarray]:
        """Each beam's merit and cost, averaged over the bank by how well each explains the sweep.

        The bank holds the true receiver, so this has the true label's mean with far less noise.
        """
        alike, no_loss_db = np.ones(_BANK), np.zeros(_BANK)
        hypotheses = Hypotheses.of(*bank, alike, no_loss_db, slope=1e-6, atom=1.0)
        values = np.c_[merit(hypotheses.regret), hypotheses.regret]
        belief = Belief(hypotheses, self._deviation_db**2, 0.0)
        return np.split(belief.expected(values, *seen), 2, axis=1)

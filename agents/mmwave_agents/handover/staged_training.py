"""The three stages of the staged model: positioning, imitation, and labels from the future."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx

from mmwave_agents import dense
from mmwave_agents.agent import Agent
from mmwave_agents.checkpoint import Checkpoint
from mmwave_agents.early_stopping import while_improving
from mmwave_agents.handover import staged
from mmwave_agents.handover.base import require_all_beams
from mmwave_agents.handover.logs import log_walks, validation_regret, with_long_walks
from mmwave_agents.handover.positioning import fit_positioning
from mmwave_agents.handover.scoring import PlayedWalks
from mmwave_agents.handover.staged import HISTORY, StagedAgent
from mmwave_agents.problem import Problem, derive_seed
from mmwave_gym import checks
from mmwave_gym.files import PathLike
from mmwave_gym.jit import kernel

FUTURE = 18
_BATCH_SIZE = 128
_OPTIMISER = optax.adam(1.0)
_MARGINS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.125, 1.25, 1.375, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 6.0, 8.0)
# A pass takes every 32nd sample, then those after them, and so on: each is fed the choice made
# on the sample before it, and yet a batch comes from many walks.
_PHASES = 32
_PHASES_PER_ROUND = 8
_FEWEST_STEPS_IN_A_ROUND = 100


@dataclass(frozen=True, kw_only=True)
class Options:
    """Settings of the training.

    Attributes:
        samples: for training: the paper's 60 % of 1,342,701. A recording gives what it has.
        validation_samples: the paper's 20 %, for positioning.
        closed_loop_samples: how many of those are played after each round, and for each margin.
        positioning_epochs: of stage 1.
        rounds: the most of stage 3, each a quarter of an epoch. Stage 2 is one round.
        decay: the weight of each future sample over that of the one before.
        learning_rate: of stages 2 and 3, at first.
        margin: the agent's; by default chosen on validation walks. The paper has 0.
    """

    samples: int = 805_621
    validation_samples: int = 268_540
    closed_loop_samples: int = 64_000
    positioning_epochs: int = 5
    rounds: int = 8
    decay: float = 0.8
    learning_rate: float = 1e-3
    margin: float | None = None

    def __post_init__(self) -> None:
        many = 1, 10**8
        checks.fields(self, samples=many, validation_samples=many, closed_loop_samples=many)
        checks.fields(self, positioning_epochs=(1, 10**4), rounds=(1, 10**4), decay=(0.0, 1.0))
        checks.fields(self, learning_rate=(1e-8, 1.0), margin=(0.0, 100.0))


@kernel
def future_labels(power_dbm: np.ndarray, first: np.ndarray, decay: float) -> np.ndarray:
    """The paper's equation 2: the strongest beam by a weighted sum of this and 17 more samples."""
    labels = np.empty(len(power_dbm), np.int32)
    total = np.empty(power_dbm.shape[1], np.float32)
    for walk in range(len(first) - 1):
        for t in range(first[walk], first[walk + 1]):
            total[:] = 0
            for ahead in range(min(FUTURE, first[walk + 1] - t)):
                weight, row = np.float32(decay**ahead), power_dbm[t + ahead]
                for beam in range(len(total)):
                    total[beam] += weight * row[beam]
            labels[t] = np.argmax(total)
    return labels


def soft_labels(power_dbm: jax.Array) -> jax.Array:
    """Weights that sum to 1 for the beams with 95 % or more of the strongest's RSRP.

    The paper names no scale. Ours counts dB up from 80 dB under the strongest, where the floor of
    a report is for a typical user: the weights fall in a line to 0 at 4 dB below it.
    """
    weights = nnx.relu(power_dbm - power_dbm.max(axis=1, keepdims=True) + 0.05 * 80)
    return weights / weights.sum(axis=1, keepdims=True)


@jax.jit
def _step(carry: Any, inputs: Any, labels: Any, power_dbm: Any, rate: Any) -> tuple[Any, jax.Array]:
    """One step on both losses. It also returns the beams that the network chose."""
    graph, shapes = staged.layout(power_dbm.shape[1])

    def loss(weights: Any) -> tuple[jax.Array, jax.Array]:
        logits = nnx.merge(graph, jax.tree.unflatten(jax.tree.structure(shapes), weights))(*inputs)
        targets = jax.nn.one_hot(labels, logits.shape[1]) + soft_labels(power_dbm)
        return optax.softmax_cross_entropy(logits, targets).mean(), logits

    weights, mean, moments = carry
    grads, logits = jax.grad(loss, has_aux=True)(weights)
    updates, moments = _OPTIMISER.update(grads, moments)
    weights = optax.tree.add_scale(weights, rate, updates)
    return (weights, optax.incremental_update(weights, mean, 0.02), moments), logits.argmax(axis=1)


class _Lessons:
    """Logged walks, arranged for the handover network."""

    def __init__(self, walks: PlayedWalks, agent: StagedAgent, options: Options, seed: int) -> None:
        self.walks, self._options, self._seed = walks, options, seed
        self._place = dense.in_blocks(agent.places, walks.report_dbm)
        self._first = walks.first[walks.walk]

    def round(self, state: Any, index: int, labels: np.ndarray, *, own_choices: bool) -> Any:
        """Train on a quarter of the samples; on a short recording, on several passes over it."""
        carry, previous = state[0], state[1].copy()
        samples = len(labels)
        passes = -(
            -_FEWEST_STEPS_IN_A_ROUND * _BATCH_SIZE * _PHASES // (samples * _PHASES_PER_ROUND)
        )
        rng = np.random.default_rng(derive_seed(self._seed, "round", index))
        rate = self._options.learning_rate * 0.8**index
        phases, stride = _PHASES_PER_ROUND * passes, min(_PHASES, max(samples // _BATCH_SIZE, 1))
        if stride < _PHASES:
            phases = _FEWEST_STEPS_IN_A_ROUND
        for phase in range(index * phases, (index + 1) * phases):
            order = rng.permutation(np.arange(phase % stride, samples, stride))
            for rows in np.resize(order, (-(-len(order) // _BATCH_SIZE), _BATCH_SIZE)):
                window = np.maximum(
                    rows[:, None] + np.arange(1 - HISTORY, 1), self._first[rows, None]
                )
                inputs = self.walks.report_dbm[window], previous[rows], self._place[rows]
                carry, chosen = _step(
                    carry, inputs, labels[rows], self.walks.true_power_dbm[rows], rate
                )
                if own_choices:
                    goes_on = self._first.take(rows + 1, mode="wrap") == self._first[rows]
                    goes_on &= rows + 1 < samples
                    previous[rows[goes_on] + 1] = np.asarray(chosen)[goes_on]
        return carry, previous


def _widest_good_margin(regret: Callable[[float], float]) -> float:
    """The widest margin within 3 % of the least regret: of near equals, it hands over least."""
    widest, least = 0.0, math.inf
    for margin in _MARGINS:
        found = regret(margin)
        least = min(least, found)
        if found <= 1.03 * least:
            widest = margin
        elif found > 1.15 * least:
            break
    return widest


def fit(
    problem: Problem,
    options: Options,
    seed: int,
    checkpoint: PathLike | None,
    serving: Agent | None = None,
) -> StagedAgent:
    """Train on walks logged under the `serving` agent (default: `3gpp`).

    If that is itself a staged model, training goes on from its weights and skips stage 2.
    """
    incumbent = serving if isinstance(serving, StagedAgent) else None
    task = problem.task
    require_all_beams(StagedAgent.name, task)
    if problem.split == "validation":
        raise ValueError('staged stops by the validation split; train it on "train" or "all"')
    identity = {"agent": StagedAgent.name, "options": asdict(options), "seed": seed}
    kept = Checkpoint(checkpoint, identity | problem.identity)
    fit_split, held_split = problem.held_out
    walks = log_walks(problem, fit_split, options.samples, seed, serving)
    if fit_split != problem.split:
        walks = walks.joined(log_walks(problem, "test", options.samples, seed, serving))
    held = log_walks(problem, held_split, options.validation_samples, seed)
    positioning, errors_m = fit_positioning(walks, held, options.positioning_epochs, seed, kept)
    del held

    frame_m = np.array([0, 0, 1.0])
    if incumbent is not None and incumbent.positioning:
        frame_m = incumbent.frame_m
    elif positioning:
        known_m = walks.position_m[np.isfinite(walks.position_m).all(axis=1)]
        frame_m = np.append(known_m.mean(axis=0), max(known_m.std(axis=0).max(), 1.0))
    if incumbent is None:
        weights = jax.tree.leaves(nnx.state(staged.Chooser(task.beams, seed)))
    else:
        weights = incumbent.weights

    def agent(weights: Any, margin: float, training: Any = None) -> StagedAgent:
        return StagedAgent(task, training, positioning, frame_m, weights, margin)

    held_problem = with_long_walks(problem, held_split)

    def regret(weights: Any, margin: float) -> float:
        samples = options.closed_loop_samples
        return validation_regret(agent(weights, margin), held_problem, samples, seed)

    lessons = _Lessons(walks, agent(weights, 0.0), options, seed)
    state = (weights, weights, _OPTIMISER.init(weights)), walks.previous_beam
    if incumbent is None:
        state = kept.iterate(
            "imitating 3gpp",
            state,
            1,
            lambda s, _: lessons.round(s, 0, walks.beam, own_choices=False),
        )
    labels = future_labels(walks.true_power_dbm, walks.first, options.decay)
    best, regrets = while_improving(
        kept,
        "learning from the future",
        state,
        options.rounds,
        lambda s, index: lessons.round(s, index + 1, labels, own_choices=True),
        lambda s: regret(s[0][1], 1.0 if options.margin is None else options.margin),
    )
    weights, margin = best[0][1], options.margin
    if margin is None:
        margin = _widest_good_margin(lambda m: kept.once(f"margin {m}", lambda: regret(weights, m)))
    training = {
        "options": asdict(options),
        "margin": margin,
        "validation_position_error_m": errors_m,
        "validation_regret_per_step": regrets,
    }
    return agent(weights, margin, training)

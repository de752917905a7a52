"""Forward selection of probes with one network, which is shown a different subset each time.

In each round the network goes on training, on the beams chosen so far plus one candidate drawn
for each example. The candidate that leaves the least validation loss is kept.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from mmwave_agents.checkpoint import Checkpoint
from mmwave_agents.network import Perceptron, descend, rise_and_fall
from mmwave_agents.problem import Problem, derive_seed
from mmwave_agents.sweep.examples import Examples, ExampleStream
from mmwave_agents.sweep.objective import choice_loss, learns_labels
from mmwave_agents.sweep.predictors import PaperPredictor, Scaling, relative_power, standardised_db
from mmwave_gym import checks

_BATCH_SIZE = 256
_VALUES_PER_DRAW = 4_000_000
_HIDDEN_WIDTHS = (128, 128, 128)
_LEARNING_RATE = 5e-3
_OPTIMISER = optax.adamw(1.0, weight_decay=0.01)
# Early choices weigh most, so the rounds after these get a third of the steps.
_FULL_ROUNDS = 8


@dataclass(frozen=True, kw_only=True)
class Options:
    """Gradient steps in a round, and validation sweeps on which each candidate is scored."""

    steps: int = 3000
    validation_sweeps: int = 16_384

    def __post_init__(self) -> None:
        checks.fields(self, steps=(1, 10**7), validation_sweeps=(16, 10**6))


def _loss(graph: Any, params: Any, examples: Examples, probed: Any, scaling: Any) -> jax.Array:
    """The mean loss when only the `probed` beams are seen, as the agent in question sees them."""
    probed = jnp.broadcast_to(probed, examples.measured_dbm.shape)
    if scaling is None:
        # The fourth root loses nothing, and lets a network that trains briefly see weak probes.
        seen = jnp.sqrt(jnp.sqrt(relative_power(examples.measured_dbm, probed)))
    else:
        seen = standardised_db(examples.measured_dbm, scaling, probed)
    logits = nnx.merge(graph, params)(jnp.concatenate([seen, probed], axis=-1))
    return choice_loss(logits, examples).mean()


@partial(jax.jit, static_argnums=0)
def _train(graph: Any, carry: Any, batches: Any, rates: Any, chosen: Any, scaling: Any) -> Any:
    def loss(params: Any, batch: Any) -> jax.Array:
        examples, candidates = batch
        probed = chosen | (candidates[:, None] == jnp.arange(len(chosen)))
        return _loss(graph, params, examples, probed, scaling)

    return descend(loss, _OPTIMISER, carry, batches, rates)


_validate = jax.jit(_loss, static_argnums=0)


def select(
    name: str, problem: Problem, count: int, options: Options, seed: int, kept: Checkpoint
) -> list[int]:
    beams = problem.task.beams
    stream, held_stream = (ExampleStream(problem, range(beams), s) for s in problem.held_out)
    with_power = not learns_labels(problem.task, stream.receivers)
    held = jax.device_put(held_stream.draw(options.validation_sweeps, seed, power=with_power))
    scaling: Scaling | None = None if name == PaperPredictor.name else stream.scaling(seed)
    inputs = 2 * beams + (scaling is not None)
    graph, params = nnx.split(Perceptron((inputs, *_HIDDEN_WIDTHS, beams), seed))
    most_steps = max(_VALUES_PER_DRAW // (_BATCH_SIZE * beams), 1)
    parts = -(-options.steps // (3 * most_steps))
    steps = -(-options.steps // (3 * parts))

    def advance(state: Any, round_: int) -> Any:
        carry, order = state
        chosen = np.isin(np.arange(beams), order[:round_])
        candidates = np.flatnonzero(~chosen)
        rng = np.random.default_rng(derive_seed(seed, "round", round_))
        draws = parts * (3 if round_ < _FULL_ROUNDS else 1)
        for draw in range(draws if len(candidates) > 1 else 0):
            drawn = stream.draw(steps * _BATCH_SIZE, int(rng.integers(2**63)), power=with_power)
            batches = drawn.in_batches(steps), rng.choice(candidates, (steps, _BATCH_SIZE))
            rates = _LEARNING_RATE * rise_and_fall(draw, draws, steps)
            carry = _train(graph, carry, batches, rates, chosen, scaling)
        losses = [
            _validate(graph, carry[0], held, chosen | (np.arange(beams) == beam), scaling)
            for beam in candidates
        ]
        order[round_] = candidates[np.argmin(losses)]
        return carry, order

    start = (params, _OPTIMISER.init(params)), np.zeros(beams, np.int64)
    return kept.iterate("fast selection", start, count, advance)[1][:count].tolist()

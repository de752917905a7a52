"""Stage 1 of the staged model: a position from one report."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from mmwave_agents import dense
from mmwave_agents.checkpoint import Checkpoint
from mmwave_agents.dense import Dense
from mmwave_agents.early_stopping import while_improving
from mmwave_agents.handover.scoring import PlayedWalks
from mmwave_agents.network import Perceptron, dense_layers, descend, rise_and_fall
from mmwave_agents.problem import derive_seed

_BATCH_SIZE = 256
_BATCHES_PER_CALL = 64
_LEARNING_RATE = 3e-3
_OPTIMISER = optax.adam(1.0)


def errors_m(layers: list[Dense] | tuple[Dense, ...], walks: PlayedWalks) -> np.ndarray:
    """The distance from estimate to truth at each logged sample; NaN where truth is unknown."""
    estimate_m = dense.in_blocks(partial(dense.forward, dense.checked(layers)), walks.report_dbm)
    return np.linalg.norm(estimate_m - walks.position_m, axis=1)


@partial(jax.jit, static_argnums=0)
def _descend(graph: Any, carry: Any, batches: Any, rates: Any, conditioning: Any) -> Any:
    def loss(params: Any, batch: Any) -> jax.Array:
        mean_dbm, mixing = conditioning
        miss = nnx.merge(graph, params)((batch[0] - mean_dbm) @ mixing) - batch[1]
        return jnp.sqrt(jnp.square(miss).sum(axis=1) + 1e-6).mean()

    return descend(loss, _OPTIMISER, carry, batches, rates)


def _conditioning(report_dbm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean report, and a matrix that evens out its directions of variation halfway.

    Neighbouring beams rise and fall together, and the small differences that tell nearby places
    apart would otherwise be learned last.
    """
    variances, directions = np.linalg.eigh(np.cov(report_dbm.T, ddof=0))
    scales = (variances.clip(0) + 1.0) ** -0.25
    scales /= max(np.sqrt(np.mean(variances * scales**2)), 1e-3)
    return report_dbm.mean(axis=0), ((directions * scales) @ directions.T).astype(np.float32)


def fit_positioning(
    walks: PlayedWalks, held: PlayedWalks, epochs: int, seed: int, kept: Checkpoint
) -> tuple[list[Dense], list[float]]:
    """Layers from dBm to metres, and the mean validation error after each epoch.

    There are none if the source has no positions.
    """
    known = np.flatnonzero(np.isfinite(walks.position_m).all(axis=1))
    if len(known) == 0 or not np.isfinite(held.position_m).all(axis=1).any():
        return [], []
    beams = walks.task.beams
    mean_dbm, mixing = _conditioning(walks.report_dbm[known[:: 1 + len(known) // 100_000]])
    centre_m = walks.position_m[known].mean(axis=0)
    scale_m = max(float((walks.position_m[known] - centre_m).std()), 1.0)
    targets = ((walks.position_m - centre_m) / scale_m).astype(np.float32)
    widths = beams, max(2 * beams, 64), max(beams // 2, 32), 2
    graph, params = nnx.split(Perceptron(widths, seed))
    calls = -(-len(known) // (_BATCH_SIZE * _BATCHES_PER_CALL))

    def train(carry: Any, epoch: int) -> Any:
        order = np.random.default_rng(derive_seed(seed, "positioning", epoch)).permutation(known)
        for call, rows in enumerate(np.resize(order, (calls, _BATCHES_PER_CALL, _BATCH_SIZE))):
            rates = rise_and_fall(epoch * calls + call, epochs * calls, _BATCHES_PER_CALL)
            batches = walks.report_dbm[rows], targets[rows]
            carry = _descend(graph, carry, batches, _LEARNING_RATE * rates, (mean_dbm, mixing))
        return carry

    def layers(carry: Any) -> list[Dense]:
        first, middle, last = dense_layers(nnx.merge(graph, carry[0]))
        kernel = mixing @ first.kernel
        return [
            Dense(kernel, first.bias - mean_dbm @ kernel),
            middle,
            Dense(last.kernel * scale_m, last.bias * scale_m + centre_m),
        ]

    def validate(carry: Any) -> float:
        return float(np.nanmean(errors_m(layers(carry), held)))

    start = params, _OPTIMISER.init(params)
    best, losses = while_improving(kept, "positioning", start, epochs, train, validate, patience=4)
    return layers(best), losses

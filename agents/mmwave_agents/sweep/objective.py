"""What a network that names a beam is trained to minimise."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from mmwave_agents.sweep.examples import Examples
from mmwave_agents.sweep.predictors import DensePredictor
from mmwave_gym.sources.source import Receivers
from mmwave_gym.sweep import SweepTask

_SOFTNESS_DB = 1.0
MOST_COST_DB = 10.0


def learns_labels(task: SweepTask, receivers: Receivers) -> bool:
    """Whether the aim is a labelled sector, as opposed to the strongest beam."""
    return receivers.best_beam is not None and task.settings.reward == "hit"


def varied_power(power_dbm: Any, draws: Any) -> Any:
    """Blend each receiver with a little of another, and change its contrast and its gain.

    `draws` are three normal values for each. NumPy or JAX arrays.
    """
    xp = power_dbm.__array_namespace__()
    blend, contrast, gain_db = xp.split(draws, 3, axis=1)
    power_dbm = power_dbm + 0.12 * xp.abs(blend) * (xp.roll(power_dbm, 1, axis=0) - power_dbm)
    weakest_dbm = power_dbm.min(axis=1, keepdims=True)
    return weakest_dbm + (power_dbm - weakest_dbm) * xp.exp(0.25 * contrast) + gain_db


def choice_loss(logits: jax.Array, examples: Examples) -> jax.Array:
    """A loss for each example: cross-entropy against its label, or against its power if it has any.

    Power says how wrong each other beam would be, which teaches far more from one sample. The
    expected dB lost is added, so that the top choice counts most.
    """
    power_dbm = examples.true_power_dbm
    if power_dbm.shape[-1] == 0:
        return optax.softmax_cross_entropy_with_integer_labels(logits, examples.best_beam)
    lost_db = power_dbm.max(axis=-1, keepdims=True) - power_dbm
    cross_entropy = optax.softmax_cross_entropy(logits, jax.nn.softmax(-lost_db / _SOFTNESS_DB))
    return cross_entropy + (jax.nn.softmax(logits) * jnp.minimum(lost_db, MOST_COST_DB)).sum(-1)


def validation_score(predictor: DensePredictor, examples: Examples) -> float:
    """The mean dB that the predictor loses on the examples."""
    chosen = predictor.choices(predictor.inputs(examples.measured_dbm))
    power_dbm = examples.true_power_dbm
    return float(np.mean(power_dbm.max(axis=1) - power_dbm[np.arange(len(chosen)), chosen]))

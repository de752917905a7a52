"""AdaBound (Luo et al., ICLR 2019), which Optax lacks."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax


class AdaBoundState(NamedTuple):
    steps_taken: jax.Array
    mean: Any
    mean_square: Any


def adabound(
    learning_rate: float,
    final_rate: float,
    gamma: float = 1e-3,
    *,
    b1: float = 0.9,
    b2: float = 0.999,
    eps: float = 1e-8,
) -> optax.GradientTransformation:
    """Adam whose rate for each weight is clipped to bounds that close in on `final_rate`."""

    def init(params: Any) -> AdaBoundState:
        zeros = jax.tree.map(jnp.zeros_like, params)
        return AdaBoundState(jnp.zeros((), jnp.int32), zeros, zeros)

    def update(grads: Any, state: AdaBoundState, params: Any = None) -> tuple[Any, AdaBoundState]:
        t = state.steps_taken + 1
        mean = optax.tree.update_moment(grads, state.mean, b1, 1)
        mean_square = optax.tree.update_moment(grads, state.mean_square, b2, 2)
        rate = learning_rate * jnp.sqrt(1 - b2**t) / (1 - b1**t)
        lower = final_rate * (1 - 1 / (gamma * t + 1))
        upper = final_rate * (1 + 1 / (gamma * t))
        steps = jax.tree.map(
            lambda m, v: -jnp.clip(rate / (jnp.sqrt(v) + eps), lower, upper) * m, mean, mean_square
        )
        return steps, AdaBoundState(t, mean, mean_square)

    return optax.GradientTransformation(init, update)

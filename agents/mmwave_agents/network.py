"""A plain dense network in Flax, and the loop that trains one."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx

from mmwave_agents.dense import Dense


def initial_kernel(seed: int, variance: float = 1.0) -> Callable[..., jax.Array]:
    """Normal weights of `variance` / inputs, drawn in NumPy: JAX would compile for each shape."""
    rng = np.random.default_rng(seed)

    def initialise(key: Any, shape: Sequence[int], dtype: Any = np.float32) -> jax.Array:
        return jax.device_put(rng.normal(0, (variance / shape[0]) ** 0.5, shape).astype(dtype))

    return initialise


def arrays(*variables: Any) -> list[np.ndarray]:
    """The values of Flax variables, as new float64 NumPy arrays."""
    return [np.array(variable[...], np.float64) for variable in variables]


def dense_layers(network: Any) -> list[Dense]:
    """The `dense` list of a Flax network, in NumPy."""
    return [Dense(*arrays(layer.kernel, layer.bias)) for layer in network.dense]


class Perceptron(nnx.Module):
    """Dense layers with ReLU between them. `widths` run from the inputs to the outputs."""

    def __init__(self, widths: Sequence[int], seed: int) -> None:
        rngs, kernel_init = nnx.Rngs(0), initial_kernel(seed)
        self.dense = nnx.List(
            [nnx.Linear(*pair, kernel_init=kernel_init, rngs=rngs) for pair in pairwise(widths)]
        )

    def __call__(self, x: jax.Array) -> jax.Array:
        for dense in self.dense[:-1]:
            x = nnx.relu(dense(x))
        return self.dense[-1](x)


def rise_and_fall(stage: int, stages: int, steps: int) -> np.ndarray:
    """Factors for the learning rate in one of equal `stages`: a short rise, then a line to 0."""
    progress = (stage + (np.arange(steps) + 0.5) / steps) / stages
    return np.minimum(progress / 0.05, (1 - progress) / 0.95)


def descend(
    loss: Callable[[Any, Any], jax.Array],
    optimiser: optax.GradientTransformation,
    carry: tuple[Any, Any],
    batches: Any,
    rates: jax.Array,
) -> tuple[Any, Any]:
    """Take a step on `loss(params, batch)` for each of `batches`, at each of `rates`.

    `carry` is the parameters and the state of the optimiser, whose own rate must be 1.
    """

    def step(carry: Any, given: Any) -> tuple[Any, None]:
        (params, moments), (batch, rate) = carry, given
        updates, moments = optimiser.update(jax.grad(loss)(params, batch), moments, params)
        return (optax.tree.add_scale(params, rate, updates), moments), None

    return jax.lax.scan(step, carry, (batches, rates))[0]

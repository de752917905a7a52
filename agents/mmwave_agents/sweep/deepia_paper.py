"""DeepIA as Cousik et al. describe it: their network, inputs, optimiser and amount of data."""

from dataclasses import asdict, dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx

from mmwave_agents.adabound import adabound
from mmwave_agents.checkpoint import Checkpoint
from mmwave_agents.dense import Dense
from mmwave_agents.network import arrays, dense_layers, initial_kernel
from mmwave_agents.problem import Problem, derive_seed
from mmwave_agents.sweep.examples import ExampleStream
from mmwave_agents.sweep.fixed import planned_probes
from mmwave_agents.sweep.predictors import PaperPredictor, relative_power
from mmwave_gym import checks
from mmwave_gym.files import PathLike

HIDDEN_WIDTHS = (32, 64, 128, 64, 32)
_TRAIN_SHARE, _VALIDATION_SHARE = 0.65, 0.15
_SETTLING_BATCHES = 48
_MAX_INPUT_VALUES = 500_000_000


@dataclass(frozen=True, kw_only=True)
class Options:
    """The paper's values, and our choice of the two things that it leaves open.

    Attributes:
        receivers: 65 % of them train, 15 % validate, and `evaluate` draws the other 20 %.
        gamma: how fast AdaBound's bounds close. The paper finds it as accurate as Adam, which
            holds at 1e-5, and not at the usual 1e-3.
        averaged: keep the mean of the last epoch's weights, as opposed to the last step's. The
            learning rate never decays, so single steps differ by a point or more.
    """

    receivers: int = 1_000_000
    epochs: int = 10
    batch_size: int = 1024
    learning_rate: float = 1e-2
    final_rate: float = 0.2
    gamma: float = 1e-5
    averaged: bool = True

    def __post_init__(self) -> None:
        checks.fields(self, receivers=(10, 10**8), epochs=(1, 10**5), batch_size=(2, 10**6))
        checks.fields(self, learning_rate=(1e-8, 10.0), final_rate=(1e-8, 10.0), gamma=(1e-9, 1.0))
        object.__setattr__(self, "averaged", checks.flag("averaged", self.averaged))


class Network(nnx.Module):
    """Five hidden layers, each dense, ReLU and batch norm in that order, and a dense output."""

    def __init__(self, inputs: int, beams: int, seed: int) -> None:
        # The variance with which PyTorch starts a dense layer.
        rngs, kernel_init = nnx.Rngs(0), initial_kernel(seed, variance=1 / 3)
        widths = pairwise((inputs, *HIDDEN_WIDTHS, beams))
        self.dense = nnx.List([nnx.Linear(*w, kernel_init=kernel_init, rngs=rngs) for w in widths])
        self.norms = nnx.List([nnx.BatchNorm(w, momentum=0.9, rngs=rngs) for w in HIDDEN_WIDTHS])

    def __call__(self, x: jax.Array) -> jax.Array:
        for dense, norm in zip(self.dense, self.norms, strict=False):
            x = norm(nnx.relu(dense(x)))
        return self.dense[-1](x)

    def folded(self) -> list[Dense]:
        """The network at inference, where a batch norm is affine and joins the next layer."""
        layers = dense_layers(self)
        for index, norm in enumerate(self.norms, start=1):
            gain, shift, mean, variance = arrays(norm.scale, norm.bias, norm.mean, norm.var)
            gain /= np.sqrt(variance + norm.epsilon)
            kernel, bias = layers[index]
            layers[index] = Dense(gain[:, None] * kernel, bias + (shift - mean * gain) @ kernel)
        return layers


@partial(jax.jit, static_argnums=(0, 1))
def _epoch(graph: Any, rates: tuple[float, ...], carry: Any, inputs: Any, labels: Any) -> Any:
    """Return the new carry, and the epoch's mean weights with batch statistics of their own."""

    def loss(params: Any, statistics: Any, x: jax.Array, y: jax.Array) -> tuple[jax.Array, Any]:
        network = nnx.merge(graph, params, statistics, copy=True)
        cross_entropy = optax.softmax_cross_entropy_with_integer_labels(network(x), y)
        return cross_entropy.mean(), nnx.state(network, nnx.BatchStat)

    def step(state: Any, batch: Any) -> tuple[Any, None]:
        (params, statistics, moments), mean = state
        grads, statistics = jax.grad(loss, has_aux=True)(params, statistics, *batch)
        updates, moments = adabound(*rates).update(grads, moments)
        params = optax.apply_updates(params, updates)
        return ((params, statistics, moments), optax.tree.add_scale(mean, share, params)), None

    share = 1 / len(labels)
    carry, mean = jax.lax.scan(step, (carry, optax.tree.zeros_like(carry[0])), (inputs, labels))[0]

    def settle(index: jax.Array, statistics: Any) -> Any:
        return loss(mean, statistics, inputs[index % len(labels)], labels[index % len(labels)])[1]

    return carry, (mean, jax.lax.fori_loop(0, _SETTLING_BATCHES, settle, carry[1]))


def fit(
    problem: Problem, options: Options, seed: int, checkpoint: PathLike | None
) -> PaperPredictor:
    """Train for a fixed number of epochs. Validation is reported, and decides nothing."""
    task, probes = problem.task, planned_probes(problem.task)
    if options.receivers * len(probes) > _MAX_INPUT_VALUES:
        raise ValueError(
            f"{options.receivers:,} receivers of {len(probes):,} probes are more than "
            f"{_MAX_INPUT_VALUES:,} values; lower the option receivers"
        )
    identity = {"agent": PaperPredictor.name, "options": asdict(options), "seed": seed}
    kept = Checkpoint(checkpoint, identity | problem.identity)

    def labelled(split: str, share: float) -> tuple[np.ndarray, np.ndarray]:
        count = round(share * options.receivers)
        examples = ExampleStream(problem, probes, split).draw(count, seed, power=False)
        return relative_power(examples.measured_dbm), examples.best_beam

    inputs, labels = labelled(problem.split, _TRAIN_SHARE)
    # A split that contains the validation samples leaves nothing to validate on.
    validates = problem.held_out[0] == problem.split
    validation = labelled("validation", _VALIDATION_SHARE) if validates else None
    batch_size = min(options.batch_size, len(labels))
    rates = options.learning_rate, options.final_rate, options.gamma
    network = Network(len(probes), task.beams, seed)
    graph, params, statistics = nnx.split(network, nnx.Param, nnx.BatchStat)  # type: ignore[misc]

    def predictor(weights: Any, training: dict[str, Any]) -> PaperPredictor:
        return PaperPredictor(task, training, probes, nnx.merge(graph, *weights).folded())

    def advance(state: Any, epoch: int) -> Any:
        carry, _, accuracies = state
        order = np.random.default_rng(derive_seed(seed, "shuffle", epoch)).permutation(len(labels))
        batches = order[: len(order) // batch_size * batch_size].reshape(-1, batch_size)
        carry, mean = _epoch(graph, rates, carry, inputs.take(batches, axis=0), labels[batches])
        weights = mean if options.averaged else carry[:2]
        if validation is not None:
            chosen = predictor(weights, {}).choices(validation[0])
            accuracies[epoch] = np.mean(chosen == validation[1])
        return carry, weights, accuracies

    weights: Any = params, statistics
    carry = params, statistics, adabound(*rates).init(params)
    start = carry, weights, np.zeros(options.epochs)
    _, weights, accuracies = kept.iterate("deepia-paper", start, options.epochs, advance)
    scores = {"validation_accuracy": accuracies.tolist()} if validates else {}
    return predictor(weights, {"options": asdict(options), **scores})

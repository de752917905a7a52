"""Our fixed-sweep predictor: dB inputs, fresh sweeps for every step, and labels that know power.

A recording has few samples, so they are also varied as another pass might vary them. How much
is chosen on the validation split, which may well say "not at all".
"""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx

from mmwave_agents.checkpoint import Checkpoint
from mmwave_agents.network import Perceptron, dense_layers, descend, rise_and_fall
from mmwave_agents.problem import Problem, derive_seed
from mmwave_agents.sweep.examples import Examples, ExampleStream
from mmwave_agents.sweep.fixed import planned_probes
from mmwave_agents.sweep.objective import choice_loss, learns_labels, validation_score, varied_power
from mmwave_agents.sweep.predictors import DecibelPredictor, Scaling, standardised_db
from mmwave_gym import checks
from mmwave_gym.files import PathLike

_VALUES_PER_STAGE = 4_000_000
_VALIDATION_SWEEPS = 50_000
_VARIATIONS = (1.0, 0.3, 0.0)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Settings of the training. Those left at None follow from the source.

    Attributes:
        steps: gradient steps.
        batch_size: 128 for a recording, otherwise 512.
        width, depth: of the hidden layers.
        learning_rate: the peak, for AdamW.
        variation: how much a recording's samples are varied, 0 to 2; by default the best of three.
    """

    steps: int = 12_000
    batch_size: int | None = None
    width: int = 128
    depth: int = 3
    learning_rate: float = 1e-2
    variation: float | None = None

    def __post_init__(self) -> None:
        checks.fields(self, steps=(1, 10**8), batch_size=(2, 65_536), width=(1, 4096))
        checks.fields(self, depth=(1, 16), learning_rate=(1e-8, 10.0), variation=(0.0, 2.0))


def _optimiser(variation: Any) -> optax.GradientTransformation:
    return optax.adamw(1.0, weight_decay=0.01 + 0.2 * variation)


def _varied(examples: Examples, probes: Any, draws: jax.Array, variation: Any) -> Examples:
    error_db = examples.measured_dbm - examples.true_power_dbm[:, probes]
    power_dbm = varied_power(examples.true_power_dbm, variation * draws)
    return examples._replace(measured_dbm=power_dbm[:, probes] + error_db, true_power_dbm=power_dbm)


@partial(jax.jit, static_argnums=0)
def _stage(
    graph: Any, carry: Any, batches: Any, rates: Any, probes: Any, scaling: Scaling, variation: Any
) -> Any:
    def loss(params: Any, batch: Any) -> jax.Array:
        examples, draws = batch
        if draws is not None:
            examples = _varied(examples, probes, draws, variation)
        logits = nnx.merge(graph, params)(standardised_db(examples.measured_dbm, scaling))
        return choice_loss(logits, examples).mean()

    return descend(loss, _optimiser(variation), carry, batches, rates)


def fit(
    problem: Problem, options: Options, seed: int, checkpoint: PathLike | None
) -> DecibelPredictor:
    task, probes = problem.task, planned_probes(problem.task)
    identity = {"agent": DecibelPredictor.name, "options": asdict(options), "seed": seed}
    kept = Checkpoint(checkpoint, identity | problem.identity)
    receivers = problem.source.receivers(problem.split)
    recorded = receivers.sequence is not None
    if options.variation and not recorded:
        raise ValueError("the option variation is for recordings; other sources need none")
    with_power = not learns_labels(task, receivers)
    batch_size = options.batch_size or (128 if recorded else 512)
    stages = -(-options.steps * batch_size * max(task.beams, len(probes)) // _VALUES_PER_STAGE)
    stages = min(stages, options.steps)
    stage_steps = -(-options.steps // stages)
    widths = (len(probes) + 1, *[options.width] * options.depth, task.beams)
    graph, first_params = nnx.split(Perceptron(widths, seed))

    def trained(split: str, variation: float) -> DecibelPredictor:
        stream = ExampleStream(problem, probes, split)
        scaling = stream.scaling(seed)

        def advance(carry: Any, stage: int) -> Any:
            stage_seed = derive_seed(seed, "stage", stage)
            drawn = stream.draw(stage_steps * batch_size, stage_seed, power=with_power)
            rng = np.random.default_rng(stage_seed)
            draws = (
                rng.standard_normal((stage_steps, batch_size, 3), np.float32) if recorded else None
            )
            rates = options.learning_rate * rise_and_fall(stage, stages, stage_steps)
            batches = drawn.in_batches(stage_steps), draws
            return _stage(graph, carry, batches, rates, np.array(probes), scaling, variation)

        label = f"deepia on {split}, variation {variation:g}" if recorded else "deepia"
        start = first_params, _optimiser(variation).init(first_params)
        network = nnx.merge(graph, kept.iterate(label, start, stages, advance)[0])
        training = {"options": {**asdict(options), "variation": variation}}
        return DecibelPredictor(task, training, probes, dense_layers(network), scaling)

    if not recorded or options.variation is not None:
        return trained(problem.split, options.variation or 0.0)
    fit_split, held_split = problem.held_out
    held = ExampleStream(problem, probes, held_split).draw(_VALIDATION_SWEEPS, seed)
    candidates = [trained(fit_split, variation) for variation in _VARIATIONS]
    losses_db = [validation_score(candidate, held) for candidate in candidates]
    best = int(np.argmin(losses_db))
    agent = candidates[best]
    if fit_split != problem.split:
        agent = trained(problem.split, _VARIATIONS[best])
    agent.training["validation_power_loss_db"] = dict(
        zip(map(str, _VARIATIONS), losses_db, strict=True)
    )
    return agent

"""Training `adaptive`: prototypes by k-means, then a network on the agent's own sweeps."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from mmwave_agents.checkpoint import Checkpoint
from mmwave_agents.dense import Dense
from mmwave_agents.network import Perceptron, dense_layers, descend, rise_and_fall
from mmwave_agents.problem import Problem, derive_seed
from mmwave_agents.sweep import adaptive
from mmwave_agents.sweep.adaptive import AdaptiveAgent, Plan
from mmwave_agents.sweep.base import Seen
from mmwave_agents.sweep.examples import ExampleStream
from mmwave_agents.sweep.lessons import Course, Lessons
from mmwave_agents.sweep.prototypes import Prototypes
from mmwave_gym import checks
from mmwave_gym.files import PathLike
from mmwave_gym.radio.measurement import averaged_deviation_db
from mmwave_gym.sweep import evenly_spaced

_STAGE_STEPS = 80
# A lesson takes several times as long to make as to learn from.
_PASSES = 2
# Noise over this hides the detail that more prototypes would add.
_BLURRING_DB = 4.0
_RECEIVERS_PER_PROTOTYPE = 80
_VALIDATION_SWEEPS = 8000
_VARIATIONS = (1.0, 0.25)
_MOST_TURNS = 8
_OPTIMISER = optax.adamw(1.0, weight_decay=0.02)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Settings of the training. Those left at None follow from the source.

    Attributes:
        steps: gradient steps: 1,600 for a recording, otherwise 3,200.
        batch_size: 256 for a recording, otherwise 512.
        width, depth: of the hidden layers.
        learning_rate: the peak, for AdamW.
        prototypes: 1,536, or 640 under strong noise; at most one for every four receivers.
        variation: how much receivers are varied, 0 to 2. For a recording it is the better of 1
            and 0.25, and otherwise 0.
    """

    steps: int | None = None
    batch_size: int | None = None
    width: int = 128
    depth: int = 3
    learning_rate: float = 5e-3
    prototypes: int | None = None
    variation: float | None = None

    def __post_init__(self) -> None:
        checks.fields(self, steps=(1, 10**8), batch_size=(2, 8192), width=(1, 4096), depth=(1, 16))
        checks.fields(self, learning_rate=(1e-8, 10.0), prototypes=(1, 8192), variation=(0.0, 2.0))


class Network(nnx.Module):
    """It begins by trusting the prototypes, and by probing where they disagree most."""

    def __init__(self, inputs: int, beams: int, options: Options, seed: int) -> None:
        outputs = len(adaptive.HEADS) * beams
        self.body = Perceptron((inputs, *[options.width] * options.depth, outputs), seed)
        last = self.body.dense[-1].kernel
        last[...] = jax.device_put(np.zeros(last.shape, np.float32))
        shortcut = np.zeros((len(adaptive.HEADS), adaptive.BEAM_FEATURES), np.float32)
        shortcut[adaptive.CHOOSE, adaptive.LOG_MERIT] = 3
        shortcut[adaptive.EXPLORE, adaptive.UNCERTAINTY] = 1
        shortcut[adaptive.IMPROVE, adaptive.LOG_MERIT] = 1
        self.shortcut = nnx.Param(jax.device_put(shortcut))

    def __call__(self, inputs: jax.Array) -> jax.Array:
        return adaptive.heads(self.body(inputs), inputs, self.shortcut[...])


@partial(jax.jit, static_argnums=0)
def _stage(graph: Any, carry: Any, batches: Lessons, rates: Any) -> Any:
    def loss(params: Any, batch: Lessons) -> jax.Array:
        logits = jnp.where(batch.barred, -30, nnx.merge(graph, params)(batch.inputs))
        log_chances = jax.nn.log_softmax(logits)
        cross_entropy = -jnp.where(batch.barred, 0, batch.targets * log_chances).sum()
        cost_db = (jnp.exp(log_chances[:, adaptive.CHOOSE]) * batch.cost_db).sum()
        return (cross_entropy + cost_db) / len(logits)

    return descend(loss, _OPTIMISER, carry, batches, rates)


def _untrained(
    problem: Problem, split: str, course: Course, count: int, seed: int
) -> AdaptiveAgent:
    """An agent that has its prototypes and its opening, and no network yet."""
    task, settings, noise_db = problem.task, problem.task.settings, problem.source.noise_db
    rng = np.random.default_rng(derive_seed(seed, "prototypes"))
    prototypes = Prototypes.fit(*course.receivers(count * _RECEIVERS_PER_PROTOTYPE, rng), count)
    belief = prototypes.belief(averaged_deviation_db(noise_db, settings.snapshots))
    opening = settings.probes or belief.opening(settings.beams_per_step).tolist()
    plan = Plan(list(opening), settings.budget, noise_db, course.labelled)
    scaling = ExampleStream(problem, evenly_spaced(8, task.beams), split).scaling(seed)
    return AdaptiveAgent(task, {}, plan, scaling, prototypes)


def _with_best_turn(agent: AdaptiveAgent, held: Course, seed: int) -> AdaptiveAgent:
    """The agent that turns from exploring to improving where that costs least."""
    first, last = len(agent.plan.opening), agent.task.settings.budget
    if agent.plan.labelled or first == last:
        return agent
    turns = np.unique(np.linspace(first, last, _MOST_TURNS).round().astype(int)).tolist()
    candidates = [agent.changed(plan=agent.plan._replace(exploring=turn)) for turn in turns]
    return min(candidates, key=lambda one: held.mean_cost_db(one, _VALIDATION_SWEEPS, seed))


def fit(
    problem: Problem, options: Options, seed: int, checkpoint: PathLike | None
) -> AdaptiveAgent:
    identity = {"agent": AdaptiveAgent.name, "options": asdict(options), "seed": seed}
    kept = Checkpoint(checkpoint, identity | problem.identity)
    receivers = problem.source.receivers(problem.split)
    recorded = receivers.sequence is not None
    if options.variation and receivers.path_loss_exponent is not None:
        raise ValueError("the option variation is for recordings and cities; the cell needs none")
    batch_size = options.batch_size or (256 if recorded else 512)
    blurred = problem.source.noise_db**2 > problem.task.settings.snapshots * _BLURRING_DB**2
    count = options.prototypes or min(-(-len(receivers.rows) // 4), 640 if blurred else 1536)
    all_steps = options.steps or (1600 if recorded else 3200)
    stages = -(-all_steps // _STAGE_STEPS)
    steps = -(-all_steps // stages)
    fit_split, held_split = problem.held_out

    def trained(split: str, variation: float) -> AdaptiveAgent:
        course = Course(problem, split, variation)
        agent = _untrained(problem, split, course, count, seed)
        ones = np.ones((1, problem.task.beams), np.float32)
        inputs = agent.inputs(Seen(ones, ones)).shape[1]
        graph, first_params = nnx.split(Network(inputs, problem.task.beams, options, seed))

        def playing(params: Any) -> AdaptiveAgent:
            network = nnx.merge(graph, params)
            layers = [
                Dense(*(part.astype(np.float16) for part in layer))
                for layer in dense_layers(network.body)
            ]
            return agent.changed(layers=layers, shortcut=network.shortcut[...])

        def advance(carry: Any, stage: int) -> Any:
            rng = np.random.default_rng(derive_seed(seed, "stage", stage))
            lessons = course.lessons(playing(carry[0]), -(-steps * batch_size // _PASSES), rng)
            rows = np.resize(rng.permutation(len(lessons.inputs)), (steps, batch_size))
            batches = Lessons(*(part[rows] for part in lessons))
            rates = options.learning_rate * rise_and_fall(stage, stages, steps)
            return _stage(graph, carry, batches, rates)

        label = f"adaptive on {split}, variation {variation:g}" if recorded else "adaptive"
        start = first_params, _OPTIMISER.init(first_params)
        agent = playing(kept.iterate(label, start, stages, advance)[0])
        agent.training = {"options": {**asdict(options), "variation": variation}}
        return agent

    held = Course(problem, held_split, 0.0)
    variations = (
        _VARIATIONS if recorded and options.variation is None else [options.variation or 0.0]
    )
    candidates = [
        # A few passes say little about where to turn, so for that they are varied too.
        _with_best_turn(trained(fit_split, variation), Course(problem, held_split, variation), seed)
        for variation in variations
    ]
    costs_db = [held.mean_cost_db(one, _VALIDATION_SWEEPS, seed) for one in candidates]
    best = int(np.argmin(costs_db))
    agent = candidates[best]
    if fit_split != problem.split:
        refitted = trained(problem.split, variations[best])
        agent = refitted.changed(plan=refitted.plan._replace(exploring=agent.plan.exploring))
    if not agent.plan.labelled:
        by_variation = dict(zip(map(str, variations), costs_db, strict=True))
        agent.training["validation_cost_db"] = by_variation
    return agent

"""Proximal policy optimisation (Schulman et al., 2017): the plain RL baseline for every task.

It learns from observations and rewards alone. The environments reset in the same step, so every
stored step is a real one, and a truncated walk is valued from its own last observation.
"""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from gymnasium.vector import AutoresetMode, VectorEnv

from mmwave_agents.catalogue import agent_class
from mmwave_agents.checkpoint import Checkpoint
from mmwave_agents.dense import Dense
from mmwave_agents.network import Perceptron, dense_layers, descend, rise_and_fall
from mmwave_agents.policy import Policy
from mmwave_agents.problem import Problem, derive_seed
from mmwave_gym import checks
from mmwave_gym.files import PathLike

_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(1.0, eps=1e-6))


@dataclass(frozen=True, kw_only=True)
class Options:
    """Settings of the training.

    Attributes:
        steps: of the environment, over all copies.
        copies, horizon: each update learns from `horizon` steps of each copy.
        epochs, minibatches: passes over those steps, and gradient steps in a pass.
        width: of the two hidden layers of the actor, and of the critic.
        learning_rate: Adam's, at its peak.
        discount, smoothing: gamma and lambda of the advantage estimate.
        clip: how far an action's probability ratio may go from 1 and still count.
        entropy: the weight of the bonus for exploring; it falls with the learning rate.
    """

    steps: int = 10_000_000
    copies: int = 512
    horizon: int = 32
    epochs: int = 2
    minibatches: int = 16
    width: int = 128
    learning_rate: float = 2e-3
    discount: float = 0.97
    smoothing: float = 0.95
    clip: float = 0.2
    entropy: float = 0.03

    def __post_init__(self) -> None:
        checks.fields(self, steps=(1, 10**12), copies=(1, 65_536), horizon=(1, 65_536))
        checks.fields(self, epochs=(1, 100), minibatches=(1, self.copies * self.horizon))
        checks.fields(self, width=(1, 4096), learning_rate=(1e-8, 1.0), entropy=(0.0, 10.0))
        checks.fields(self, discount=(0.0, 1.0), smoothing=(0.0, 1.0), clip=(0.0, 10.0))


class ActorCritic(nnx.Module):
    def __init__(self, inputs: int, outputs: tuple[int, int], width: int, seed: int) -> None:
        self.outputs = outputs
        self.actor = Perceptron((inputs, width, width, outputs[0] * outputs[1]), seed)
        self.critic = Perceptron((inputs, width, width, 1), seed + 1)
        # The first policy is close to uniform.
        self.actor.dense[-1].kernel[...] *= 0.01

    def __call__(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Log probabilities (batch, heads, choices), and values (batch,)."""
        logits = self.actor(features).reshape(len(features), *self.outputs)
        return nnx.log_softmax(logits), self.critic(features)[:, 0]


class Scaling(NamedTuple):
    """What random play is like. Features and rewards are standardised with it.

    Shifting the reward changes no optimum, as no action changes the length of an episode.
    """

    feature_mean: np.ndarray
    feature_spread: np.ndarray
    reward_mean: float
    reward_spread: float


class Rollout(NamedTuple):
    """(horizon, copies, ...). `ahead` is the value of what followed a step, where that ended."""

    features: Any
    choices: Any
    log_probability: Any
    value: Any
    reward: Any
    ended: Any
    ahead: Any


def _chosen(log_probabilities: jax.Array, choices: jax.Array) -> jax.Array:
    """The log probability of whole actions."""
    return (log_probabilities * nnx.one_hot(choices, log_probabilities.shape[-1])).sum(axis=(1, 2))


@partial(jax.jit, static_argnums=0)
def _draw(graph: Any, params: Any, features: jax.Array, chance: jax.Array) -> Any:
    """Choices, by where `chance` falls among their probabilities; how likely; and the values."""
    log_probabilities, value = nnx.merge(graph, params)(features)
    choices = (jnp.exp(log_probabilities).cumsum(axis=2)[..., :-1] < chance[..., None]).sum(axis=2)
    return choices, _chosen(log_probabilities, choices), value


def collect(
    env: VectorEnv,
    policy: Policy,
    draw: Any,
    scaling: Scaling,
    observations: np.ndarray,
    horizon: int,
) -> tuple[Rollout, np.ndarray]:
    """Play on from `observations` with `draw(features)`; return the steps, and where they end."""

    def look(observations: np.ndarray) -> Any:
        view = policy.view(observations)
        features = (view.features - scaling.feature_mean) / scaling.feature_spread
        return view, features, *map(np.asarray, draw(features))

    steps = []
    for step in range(horizon):
        view, features, choices, log_probability, value = look(observations)
        observations, reward, terminated, truncated, info = env.step(policy.actions(view, choices))
        ended, ahead = terminated | truncated, np.zeros_like(value)
        if step + 1 == horizon:
            ended, ahead = np.ones_like(ended), look(observations)[-1] * ~terminated
        if truncated.any():
            # `observations` already begins the next episode. This one would have gone on.
            ahead = np.where(truncated & ~terminated, look(info["final_obs"])[-1], ahead)
        reward = (reward - scaling.reward_mean) / scaling.reward_spread
        steps.append(Rollout(features, choices, log_probability, value, reward, ended, ahead))
    return Rollout(*map(np.stack, zip(*steps, strict=True))), observations


def advantages(rollout: Rollout, discount: float, smoothing: float) -> jax.Array:
    """Generalised advantage estimates. Nothing flows back across the end of an episode."""

    def back(later: Any, step: Rollout) -> Any:
        later_value, later_advantage = later
        error = step.reward + discount * jnp.where(step.ended, step.ahead, later_value) - step.value
        advantage = error + discount * smoothing * jnp.where(step.ended, 0, later_advantage)
        return (step.value, advantage), advantage

    nothing = jnp.zeros_like(rollout.value[0])
    return jax.lax.scan(back, (nothing, nothing), rollout, reverse=True)[1]


@partial(jax.jit, static_argnums=(0, 1))
def _update(
    graph: Any, options: Options, carry: Any, rollout: Rollout, order: Any, fade: Any
) -> Any:
    """A gradient step on each row of `order`, which numbers the rollout's steps."""
    advantage = advantages(rollout, options.discount, options.smoothing)
    standardised = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    columns = (*rollout[:3], standardised, advantage + rollout.value)
    columns = jax.tree.map(lambda column: column.reshape(-1, *column.shape[2:]), columns)

    def loss(params: Any, rows: jax.Array) -> jax.Array:
        features, choices, old, advantage, target = (column[rows] for column in columns)
        log_probabilities, value = nnx.merge(graph, params)(features)
        ratio = jnp.exp(_chosen(log_probabilities, choices) - old)
        clipped = ratio.clip(1 - options.clip, 1 + options.clip)
        gain = jnp.minimum(ratio * advantage, clipped * advantage)
        entropy = -(jnp.exp(log_probabilities) * log_probabilities).sum(axis=(1, 2))
        return (optax.huber_loss(value, target) - gain - options.entropy * fade[0] * entropy).mean()

    return descend(loss, _OPTIMISER, carry, order, options.learning_rate * fade)


def _scaling(env: VectorEnv, policy: Policy, seed: int, horizon: int) -> Scaling:
    rng, (heads, choices) = np.random.default_rng(seed), policy.outputs
    observations, features, rewards = env.reset(seed=seed)[0], [], []
    for _ in range(horizon):
        view = policy.view(observations)
        actions = policy.actions(view, rng.integers(choices, size=(env.num_envs, heads)))
        observations, reward, *_ = env.step(actions)
        features.append(view.features)
        rewards.append(reward)
    seen = np.concatenate(features)
    # A flag that random play seldom raises has a tiny deviation, which must not inflate it.
    spread = np.maximum(seen.std(axis=0), np.ptp(seen, axis=0) / 6)
    spread[spread < 1e-3] = 1
    return Scaling(seen.mean(axis=0), spread, float(np.mean(rewards)), float(np.std(rewards) or 1))


def learn(env: Any, policy: Policy, options: Options, seed: int, kept: Checkpoint) -> Policy:
    """A trained copy of `policy`. `env` is a batch with `AutoresetMode.SAME_STEP`."""
    scaling = _scaling(env, policy, derive_seed(seed, "scaling"), max(options.horizon, 64))
    network = ActorCritic(len(scaling.feature_mean), policy.outputs, options.width, seed)
    graph, params = nnx.split(network)
    size = env.num_envs * options.horizon
    updates, gradient_steps = -(-options.steps // size), options.epochs * options.minibatches
    episodes = [getattr(env.batch, name) for name in env.batch.mutable]

    def advance(state: Any, update: int) -> Any:
        carry, observations, as_kept = state
        for array, values in zip(episodes, as_kept, strict=True):
            array[...] = values
        rng = np.random.default_rng([seed, update])

        def draw(features: np.ndarray) -> Any:
            chance = rng.random((len(features), policy.outputs[0]), np.float32)
            return _draw(graph, carry[0], features, chance)

        rollout, observations = collect(env, policy, draw, scaling, observations, options.horizon)
        used = size - size % options.minibatches
        order = np.reshape(
            [rng.permutation(size)[:used] for _ in range(options.epochs)], (gradient_steps, -1)
        )
        fade = rise_and_fall(update, updates, gradient_steps)
        return _update(graph, options, carry, rollout, order, fade), observations, episodes

    start = (params, _OPTIMISER.init(params)), env.reset(seed=seed)[0], episodes
    params = kept.iterate("ppo", start, updates, advance)[0][0]
    first, *others = dense_layers(nnx.merge(graph, params).actor)
    kernel = first.kernel / scaling.feature_spread[:, None]
    layers = [Dense(kernel, first.bias - scaling.feature_mean @ kernel), *others]
    return type(policy)(policy.task, {"options": asdict(options)}, layers)


def fit(problem: Problem, options: Options, seed: int, checkpoint: PathLike | None) -> Policy:
    identity = {"agent": Policy.name, "options": asdict(options), "seed": seed}
    kept = Checkpoint(checkpoint, identity | problem.identity)
    # The same optimum, with far less variance.
    steadier = {"reward": "relative"} if problem.task.settings.reward == "rsrp" else {}
    users = getattr(problem.task.settings, "users", 1)
    whole_crowds = -(-options.copies // users) * users
    env = problem.make(
        whole_crowds, privileged=False, autoreset_mode=AutoresetMode.SAME_STEP, **steadier
    )
    untrained = agent_class(Policy.name, problem.task.kind)(problem.task)
    return learn(env, untrained, options, seed, kept)

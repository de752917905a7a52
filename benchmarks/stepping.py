"""Loops that step an environment through each interface, and each interface's floor.

Each maker returns `(run, calls)`: `run()` makes that many calls of `step`, with random actions
that were drawn beforehand and with every reset that they need. A floor is the same interface over
an environment that computes nothing, and only hands out new values of the kinds that it must.
"""

import time

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

import mmwave_gym
from mmwave_gym.episodes import STEP_OR_RESTART
from mmwave_gym.extras import require
from mmwave_gym.jax import JaxEnv

ROUND_S = 0.04


def microseconds(run, calls):
    """The time of one call, in the best of five rounds, so that other work counts for little."""
    run()
    rounds = []
    for _ in range(5):
        made, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < ROUND_S:
            run()
            made += calls
        rounds.append(1e6 * elapsed / made)
    return min(rounds)


def random_actions(space, copies):
    """(calls, copies): whole episodes of the default sweep, and fewer for large batches."""
    calls = 9 if copies > 10_000 else 72 if copies > 100 else 720
    return np.random.default_rng(0).integers(0, space.n, (calls, copies))


def each(step, actions):
    def run():
        for action in actions:
            step(action)

    return run, len(actions)


def kernel(env_id, copies, **keywords):
    batch = gym.make_vec(env_id, copies, **keywords).batch
    batch.reset(0)
    actions = list(random_actions(batch.action_space, copies)[..., None])
    return each(lambda action: batch.advance(action, STEP_OR_RESTART), actions)


def single(env_id, copies=1, **keywords):
    env = gym.make(env_id, **keywords)
    env.reset(seed=0)
    actions = random_actions(env.action_space, 1).ravel().tolist()

    def run():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return run, len(actions)


def vector(env_id, copies, **keywords):
    env = gym.make_vec(env_id, copies, **keywords)
    env.reset(seed=0)
    return each(env.step, list(random_actions(env.single_action_space, copies)))


def sb3(env_id, copies, **keywords):
    if env_id.startswith("Beam"):
        from mmwave_gym.sb3 import make_vec_env

        env = make_vec_env(env_id, copies, seed=0, **keywords)
    else:
        env = require("stable_baselines3.common.env_util", "sb3").make_vec_env(env_id, copies)
    env.reset()
    return each(env.step, list(random_actions(env.action_space, copies)[:72]))


def _scanned(step, state, actions):
    """A compiled loop that goes on from where it last stopped."""
    scan = jax.jit(lambda state, actions: jax.lax.scan(step, state, actions), donate_argnums=0)
    states, actions = [state], jnp.asarray(actions)

    def run():
        states[0], _ = jax.block_until_ready(scan(states[0], actions))

    return run, len(actions)


def scan(env_id, copies, **keywords):
    env = JaxEnv(env_id, **keywords)

    def step(states, actions):
        states, steps = jax.vmap(env.step)(states, actions)
        return states, steps.reward

    states, _ = jax.vmap(env.reset)(jnp.arange(copies))
    return _scanned(step, states, random_actions(env.action_space, copies))


def _by_user(env, users):
    actions = random_actions(env.action_space("user_0"), users)[:72]
    return [dict(zip(env.possible_agents, row, strict=True)) for row in actions.tolist()]


def pettingzoo(env_id, users, **keywords):
    env = mmwave_gym.parallel_env(users, **keywords)
    env.reset(seed=0)
    return each(lambda a: env.step(a) if env.agents else env.reset(), _by_user(env, users))


def crowd_kernel(env_id, users, **keywords):
    return kernel(env_id, users, users=users, event_log=1000, **keywords)


class Idle(gym.Env):
    """The sweep's spaces and its episodes of 8 steps, with no work behind them."""

    observation_space, action_space = gym.spaces.Box(-5, 5, (48,)), gym.spaces.Discrete(24)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(48, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(48, np.float32), 0.0, self.steps == 8, False, {}


def single_floor(env_id, copies):
    return single(gym.envs.registration.EnvSpec("Idle-v0", Idle))


def vector_floor(env_id, copies):
    def step(actions):
        observations, rewards = np.empty((copies, 48), np.float32), np.zeros(copies)
        return observations, rewards, np.zeros(copies, bool), np.zeros(copies, bool), {}

    return each(step, range(72))


def sb3_floor(env_id, copies):
    vec_env = require("stable_baselines3.common.vec_env", "sb3")

    class IdleVecEnv(vec_env.DummyVecEnv):
        steps = 0

        def step_wait(self):
            self.steps += 1
            observations, ended = np.empty((copies, 48), np.float32), self.steps % 8 == 0
            infos = [{"TimeLimit.truncated": False} for _ in range(copies)]
            for info, observation in zip(infos, observations, strict=True) if ended else ():
                info.update(terminal_observation=observation, best_beam=0, power_loss_db=0.0)
            return observations, np.zeros(copies, np.float32), np.full(copies, ended), infos

    return each(vec_env.VecMonitor(IdleVecEnv([Idle] * copies)).step, range(72))


def scan_floor(env_id, copies):
    env = JaxEnv(env_id)
    states, steps = jax.vmap(env.reset)(jnp.arange(copies))

    def touch(_, outputs, *inputs):
        for buffer in (*outputs, inputs[-1]):
            buffer.__array__()

    idle = buffer_callback(
        touch,
        [*states.arrays, steps.observation, steps.reward],
        input_output_aliases={index: index for index in range(len(states.arrays))},
    )

    def step(arrays, actions):
        *arrays, _, rewards = idle(*arrays, actions)
        return tuple(arrays), rewards

    return _scanned(step, states.arrays, random_actions(env.action_space, copies))


def pettingzoo_floor(env_id, users):
    env = mmwave_gym.parallel_env(users)
    agents = env.possible_agents

    def step(actions):
        rewards = np.array([actions[agent] for agent in agents]).tolist()
        observations = dict(zip(agents, np.empty((users, 1), np.float32), strict=True))
        endings = dict.fromkeys(agents, False), dict.fromkeys(agents, False)
        infos = {agent: {"request_ignored": False} for agent in agents}
        return observations, dict(zip(agents, rewards, strict=True)), *endings, infos

    return each(step, _by_user(env, users))

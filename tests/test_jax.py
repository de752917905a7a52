"""The functional interface, against Gymnasium's."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from mmwave_gym.jax import JaxEnv
from tests.test_contract import CASES, DATA

# Every variant of every task, on one source.
SOME = [case for case in CASES if "Recorded" in case[0] or "procedures" in case[1]]


def random_actions(space, *shape):
    high = space.nvec[0] if space.shape else space.n
    return np.random.default_rng(0).integers(0, high, (*shape, *space.shape))


def rollout(env, seed, actions):
    state, first = env.reset(seed)
    return first, jax.lax.scan(env.step, state, actions)[1]


def assert_same(one, other):
    jax.tree.map(np.testing.assert_array_equal, one, other)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("case", SOME, ids=lambda case: f"{case[0]}-{'-'.join(case[1])}")
def test_a_scan_under_nested_vmaps_equals_the_vector_environment(case, mode):
    keywords = {**DATA.get(case[0], dict)(), **case[1], "autoreset_mode": mode}
    env, vector = JaxEnv(case[0], **keywords), gym.make_vec(case[0], 6, **keywords)
    actions = random_actions(env.action_space, 2, 3, 25)
    run = jax.jit(jax.vmap(jax.vmap(lambda *given: rollout(env, *given))))
    played = run(11 + np.arange(6).reshape(2, 3), actions)
    first, steps = jax.tree.map(lambda x: np.asarray(x).reshape(6, *x.shape[2:]), played)

    assert_same(first.observation, vector.reset(seed=11)[0])
    for t in range(25):
        *theirs, info = vector.step(actions.reshape(6, *actions.shape[2:])[:, t])
        ours = jax.tree.map(lambda x, t=t: x[:, t], steps)
        assert_same(list(ours[:4]), [theirs[0], np.float32(theirs[1]), *theirs[2:]])
        assert not ours.info.pop("refused").any()
        if "final_info" in info:
            info = {
                **info["final_info"],
                "final_obs": info["final_obs"],
                "_final_obs": info["_final_obs"],
            }
        for name in (name for name in info if name[0] != "_"):
            mask, column = info["_" + name], ours.info[name]
            assert_same(column[mask], info[name][mask].astype(column.dtype))
    assert (steps.terminated | steps.truncated).any()


THREE_STEPS = {
    "sweep": ("BeamIA-Recorded-v0", {"budget": 2}),
    "handover": ("BeamHO-Recorded-v0", {"episode_steps": 3, "history": 2}),
    "nr": ("BeamHO-Recorded-v0", {"episode_steps": 3, "procedures": True, "event_log": 9}),
}


@pytest.fixture(scope="module", params=THREE_STEPS)
def env(request):
    env_id, settings = THREE_STEPS[request.param]
    given = {**DATA[env_id](), **settings, "render_mode": "rgb_array"}
    env = JaxEnv(env_id, autoreset_mode=AutoresetMode.DISABLED, **given)
    env.single = gym.make(env_id, **given)
    return env


def test_every_kind_of_seed_means_gymnasiums(env):
    for seed in (7, np.int64(7), jnp.int32(7), jax.random.key(7), jax.random.PRNGKey(7)):
        assert_same(env.reset(seed)[1].observation, env.single.reset(seed=7)[0])
    state, _ = env.reset(2**40 + 7)
    env.single.reset(seed=2**40 + 7)
    state, step = env.step(state, 3)
    assert_same(step.observation, env.single.step(3)[0])
    assert_same(env.render(state), env.single.render())


def test_an_old_state_can_be_stepped_again(env):
    state, _ = env.reset(0)
    before = jax.tree.map(np.array, state)
    alone = [env.step(state, action) for action in range(3)]
    together = jax.vmap(env.step, (None, 0))(state, jnp.arange(3))
    branches = jax.jit(lambda state: [env.step(state, action) for action in range(3)])(state)
    assert_same(together, jax.tree.map(lambda *rows: np.stack(rows), *alone))
    assert_same(branches, alone)
    assert_same(state, before)
    assert not all(map(np.array_equal, alone[0][0].arrays, alone[1][0].arrays))


def test_a_refused_step_changes_nothing_and_spares_the_other_copies(env):
    step = jax.vmap(env.step)
    states, _ = jax.vmap(env.reset)(jnp.arange(3))
    states, last = step(states, jnp.ones(3, int))
    expected = step(states, jnp.array([2, 2, 2]))
    after, got = step(states, jnp.array([-1, 2, 12]))
    assert got.info["refused"].tolist() == np.isnan(got.reward).tolist() == [True, False, True]
    assert_same(*(jax.tree.map(lambda x: x[1], both) for both in (expected, (after, got))))
    kept = (states, last.observation), (after, got.observation)
    assert_same(*(jax.tree.map(lambda x: x[::2], both) for both in kept))

    state, _ = env.reset(0)
    assert env.step(state, np.int64(2**32))[1].info["refused"]
    _, steps = jax.lax.scan(env.step, state, jnp.zeros(4, int))
    assert (steps.terminated | steps.truncated).tolist() == [False, False, True, False]
    assert steps.info["refused"].tolist() == [False, False, False, True]


def test_a_misshapen_call_names_its_cause(env):
    state, _ = env.reset(0)
    for action in (0.5, jnp.zeros(2, int), None):
        with pytest.raises(ValueError, match="action must be"):
            env.step(state, action)
    for seed in (-1, 0.5, jnp.arange(3), jax.random.split(jax.random.key(0))):
        with pytest.raises(ValueError, match="seed must be"):
            env.reset(seed)
    with pytest.raises(ValueError, match="jax.vmap"):
        env.step(jax.vmap(env.reset)(jnp.arange(2))[0], 0)
    with pytest.raises(ValueError, match="this environment's"):
        JaxEnv("BeamIA-LoS-v0", split="test").step(JaxEnv("BeamIA-LoS-v0").reset(0)[0], 0)
    with pytest.raises(ValueError, match="one user"):
        JaxEnv("BeamHO-MadridNR-v0", users=2)
    with pytest.raises(ValueError, match="env_id"):
        JaxEnv("CartPole-v1")


def test_a_gradient_passes_by_the_environment(env):
    def loss(weight):
        state, first = env.reset(0)
        observation = env.step(state, (weight * first.observation[:12]).argmax())[1].observation
        return weight * observation.sum()

    assert jax.grad(loss)(2.0) == pytest.approx(loss(2.0) / 2)

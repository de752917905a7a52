"""What every registered environment must do. Warnings are errors here, as in all the tests."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

from mmwave_gym import Recording
from tests.city.towns import street_corner


def _recording():
    rng = np.random.default_rng(0)
    return Recording(
        rng.normal(-80, 8, (200, 12)),
        sequence=np.arange(200) // 20,
        cell=np.arange(12) // 6,
        position_m=rng.uniform(0, 50, (200, 2)),
        step_s=0.03,
    )


# What the IDs without data of their own need.
DATA = {
    "BeamIA-City-v0": lambda: {"scenario": street_corner()},
    "BeamHO-City-v0": lambda: {"scenario": street_corner()},
    "BeamHO-Recorded-v0": lambda: {"recording": _recording(), "noise_db": 1.0},
    "BeamIA-Recorded-v0": lambda: {"recording": _recording(), "noise_db": 1.0},
}
# The settings under which each task is tried.
VARIANTS = {
    "BeamIA": [
        {},
        {"probes": [0, 3, 3, 7], "privileged": True},
        {"budget": 4, "beams_per_step": 2, "reward": "power_loss", "privileged": True},
    ],
    "BeamHO": [
        {"episode_steps": 7},
        {"episode_steps": 9, "history": 3, "cell_change_cost": 5, "privileged": True},
        {"episode_steps": 5, "candidates": 4, "history": 2, "reward": "relative"},
    ],
}
# Timers so short that a few steps see handovers and failures of every kind.
QUICK = {"t310_ms": 40, "reestablishment_ms": 30, "t_evaluate_out_ms": 0, "t_evaluate_in_ms": 0}
NR_CASES = [
    ("BeamHO-City-v0", {"procedures": {"mode": "ltm", **QUICK}, "episode_steps": 13}),
    (
        "BeamHO-Recorded-v0",
        {"procedures": {"mode": "conditional", **QUICK}, "candidates": 3, "privileged": True},
    ),
]
IDS = [i for i, spec in gym.registry.items() if str(spec.entry_point).startswith("mmwave_gym")]
CASES = [(i, variant) for i in IDS for variant in VARIANTS[i.split("-")[0]]] + NR_CASES


@pytest.fixture(params=CASES, ids=lambda case: f"{case[0]}-{'-'.join(case[1])}")
def case(request):
    env_id, variant = request.param
    return env_id, {**DATA.get(env_id, dict)(), **variant}


def make(case, **more):
    return gym.make(case[0], **case[1], **more)


def make_vec(case, copies, **more):
    return gym.make_vec(case[0], copies, **case[1], **more)


def play(env, steps=40):
    """A fixed run of actions, with everything that the environment returned."""
    space = copy.deepcopy(env.action_space)
    space.seed(5)
    returned = []
    for _ in range(steps):
        returned.append(env.step(space.sample()))
        if isinstance(env, gym.Env) and any(returned[-1][2:4]):
            returned.append(env.reset())
    return returned


def same(one, other):
    return data_equivalence(one, other, exact=True)


def test_passes_gymnasiums_checker(case):
    check_env(make(case, render_mode="rgb_array").unwrapped, skip_close_check=True)


def test_a_seed_replays_and_another_does_not(case):
    env = make(case)
    runs = [[env.reset(seed=seed), *play(env)] for seed in (3, 3, 4)]
    assert same(runs[0], runs[1])
    assert not same(runs[0], runs[2])


def test_unseeded_environments_differ(case):
    one, other = ([env.reset(), *play(env)] for env in (make(case), make(case)))
    assert not same(one, other)


def test_observations_stay_in_their_space(case):
    env = make(case)
    assert all(step[0] in env.observation_space for step in [env.reset(seed=0), *play(env)])


def dense(info, copies):
    """A vector `info` as plain lists, with only the entries that its masks select."""
    return {
        name: dense(value, copies)
        if isinstance(value, dict)
        else [np.asarray(value[i]).tolist() if info["_" + name][i] else None for i in range(copies)]
        for name, value in info.items()
        if not name.startswith("_")
    }


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_native_batch_equals_single_environments(case, mode):
    copies = 5
    native = make_vec(case, copies, autoreset_mode=mode)
    singles = make_vec(
        case, copies, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}
    )
    assert native.metadata["autoreset_mode"] is mode
    assert native.observation_space == singles.observation_space
    assert native.action_space == singles.action_space

    def agree(call):
        (*ours, our_info), (*theirs, their_info) = call(native), call(singles)
        assert same(ours, theirs)
        assert dense(our_info, copies) == dense(their_info, copies)
        return ours

    agree(lambda env: env.reset(seed=11))
    native.action_space.seed(0)
    for step in range(40):
        actions = native.action_space.sample()
        _, _, terminated, truncated = agree(lambda env, actions=actions: env.step(actions))
        # An early reset of one copy puts the episodes out of step with each other.
        mask = (np.arange(copies) == step) & (step < 3)
        if mode is AutoresetMode.DISABLED:
            mask |= terminated | truncated
        if mask.any():
            agree(lambda env, mask=mask: env.reset(options={"reset_mask": mask}))
    agree(lambda env: env.reset(seed=[9, None, 2, 2, 2**40]))


def through_read_only_buffers(env):
    buffers = []
    pickled = pickle.dumps(env, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(pickled, buffers=[bytes(buffer.raw()) for buffer in buffers])


@pytest.mark.parametrize("clone", [copy.deepcopy, through_read_only_buffers])
@pytest.mark.parametrize("vector", [False, True])
def test_a_copy_made_mid_episode_goes_on_alike_and_apart(case, clone, vector):
    env = make_vec(case, 3) if vector else make(case)
    env.reset(seed=1)
    play(env, 2)
    twin = clone(env)
    assert same(play(env), play(twin))


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("context", ["fork", "spawn"])
# JAX, which other tests have started in this process, objects to any fork.
@pytest.mark.filterwarnings("ignore:.*fork.*multi-?threaded", "ignore:.*multi-?threaded.*fork")
def test_worker_processes_equal_the_native_batch(env_id, context):
    case = env_id, DATA.get(env_id, dict)()
    native = make_vec(case, 2)
    expected = [native.reset(seed=7)[:1], *(step[:4] for step in play(native, 20))]
    workers = make_vec(case, 2, vectorization_mode="async", vector_kwargs={"context": context})
    try:
        assert same([workers.reset(seed=7)[:1], *(s[:4] for s in play(workers, 20))], expected)
    finally:
        workers.close()


@pytest.mark.parametrize("vector", [False, True])
def test_a_bad_call_is_refused_and_changes_nothing(case, vector):
    env = make_vec(case, 3) if vector else make(case)
    good = np.zeros(env.action_space.shape, int)
    with pytest.raises(gym.error.ResetNeeded, match="reset"):
        env.step(good)
    env.reset(seed=2)
    twin = copy.deepcopy(env)
    last = np.arange(good.size).reshape(good.shape) == good.size - 1
    for bad in (-1, 10**6, 2**32, np.uint64(2**63), 0.5, np.nan, None, "1"):
        with pytest.raises(ValueError, match="action"):
            env.step(np.where(last, np.array(bad), good.astype(np.array(bad).dtype))[()])
    with pytest.raises(ValueError, match="action"):
        env.step(np.zeros((7, 7), int))
    for bad in ({"seed": -1}, {"seed": 1.5}, {"seed": 5, "options": {"start": -3}}):
        with pytest.raises(ValueError, match="seed|start"):
            env.reset(**bad)
    assert same(play(env), play(twin))


def test_a_misspelt_setting_lists_the_right_ones(case):
    with pytest.raises(TypeError, match="unknown setting 'splitt'.* split,"):
        make(case, splitt="test")


def test_the_task_is_frozen_and_comparable(case):
    task = make(case).unwrapped.task
    assert task == make_vec(case, 2, split="test").unwrapped.task
    assert hash(task) == hash(pickle.loads(pickle.dumps(task)))
    with pytest.raises(AttributeError):
        task.beams = 3

"""Users who share a network, as arrays and through PettingZoo."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from pettingzoo.test import parallel_api_test, parallel_seed_test

from mmwave_gym import Recording, crowd_env, parallel_env
from mmwave_gym.handover import batch as batch_module
from tests.city.towns import street_corner

CAP = 7.4


def uneven_recording():
    sequence = np.repeat(np.arange(6), [9, 14, 20, 11, 30, 16])
    power = np.random.default_rng(0).normal(-80, 8, (len(sequence), 6))
    return Recording(power, sequence=sequence, cell=np.arange(6) // 2, step_s=0.02)


SOURCES = {
    "madrid": lambda: {"episode_steps": 30},
    "city": lambda: {"scenario": street_corner(), "episode_steps": 30, "candidates": 4},
    "recorded": lambda: {"recording": uneven_recording(), "split": "all", "privileged": True},
}


@pytest.mark.parametrize("source", SOURCES)
def test_passes_pettingzoos_tests(source):
    parallel_api_test(parallel_env(5, **SOURCES[source]()), num_cycles=100)
    parallel_seed_test(lambda: parallel_env(5, **SOURCES[source]()))


def test_one_user_is_the_single_environment():
    same = {"episode_steps": 60, "privileged": True, "procedures": "ltm"}
    single, parallel = gym.make("BeamHO-MadridNR-v0", **same), parallel_env(1, **same)

    def agree(ours, theirs):
        assert data_equivalence(tuple(part["user_0"] for part in ours), theirs, exact=True)

    agree(parallel.reset(seed=4), single.reset(seed=4))
    for action in np.random.default_rng(0).integers(224, size=60):
        agree(parallel.step({"user_0": action}), single.step(action))
    assert parallel.agents == []
    assert parallel.events("user_0") == single.unwrapped.events() != []


def test_pettingzoo_is_the_array_interface():
    arrays, parallel = crowd_env(6), parallel_env(6)
    arrays.reset(seed=1), parallel.reset(seed=1)
    for actions in np.random.default_rng(0).integers(224, size=(30, 6)):
        expected = arrays.step(actions)
        returned = parallel.step(dict(zip(parallel.agents, actions, strict=True)))
        for ours, theirs in zip(returned[:4], expected, strict=False):
            np.testing.assert_array_equal(list(ours.values()), theirs)
    assert parallel.state() in parallel.state_space
    np.testing.assert_array_equal(parallel.state(), arrays.state())


def standing(powers, cells, **procedures):
    """A crowd in which user i always hears `powers[i]`."""
    users = np.arange(len(powers))
    recording = Recording(
        np.repeat(powers, 50, axis=0), sequence=users.repeat(50), cell=cells, step_s=0.02
    )
    procedures["report_delay_ms"] = 0
    env = crowd_env(
        len(users), recording=recording, split="all", privileged=True, procedures=procedures
    )
    env.reset(seed=0, options={"start": users})
    return env


def test_a_cells_time_is_shared_among_those_whom_it_serves():
    env = standing([[-60, -70]] * 3 + [[-70, -60]], [0, 1], interference=False)
    observations, rewards, *_ = env.step(np.array([1, 0, 0, 1]))
    assert rewards == pytest.approx(CAP * np.array([1 / 3, 1 / 3, 1 / 3, 1]))
    assert env.task.other_users(observations).tolist() == [[2, 1]] * 3 + [[3, 0]]
    shares = []
    for _ in range(5):
        observations, rewards, *_ = env.step(env.task.staying_action(observations))
        shares.append(rewards / CAP)
    # The first user leaves at 50 ms and arrives at 90 ms, each in the middle of a step.
    expected = [[0.2, 0.4, 0.4, 1], [0, 0.5, 0.5, 1], [1 / 3, 0.5, 0.5, 2 / 3], [0.5] * 4]
    np.testing.assert_allclose(shares[1:], expected, rtol=1e-6)
    assert env.state().reshape(4, 2, 2)[:, 1].argmax(axis=1).tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(("beam", "sinr_db"), [(1, 10), (2, 30)])
def test_a_users_beam_interferes_with_the_other_cell(beam, sinr_db):
    env = standing([[-50, -60, -80], [-90, -60, -61]], [0, 1, 1])
    for _ in range(3):
        info = env.step(np.array([0, beam]))[4]
    assert info["sinr_db"][0] == pytest.approx(sinr_db, abs=0.01)


def test_a_user_whose_recording_ends_leaves_its_cell():
    recording = Recording(np.full((8, 2), -60.0), sequence=[0] * 3 + [1] * 5, step_s=0.02)
    env = parallel_env(2, recording=recording, split="all")
    env.reset(seed=0, options={"start": [0, 1]})
    rewards = []
    while env.agents:
        rewards.append(env.step(dict.fromkeys(env.agents, 0))[1]["user_1"])
    assert rewards == pytest.approx([CAP / 2] * 3 + [CAP] * 2)
    with pytest.raises(gym.error.ResetNeeded):
        env.step({})


def test_crowds_of_neighbouring_seeds_share_no_walk():
    env = crowd_env(20, privileged=True)
    places = [{*map(tuple, env.reset(seed=seed)[1]["position_m"])} for seed in (0, 1)]
    assert not places[0] & places[1]


def test_threads_and_other_crowds_change_nothing(monkeypatch):
    apart = [crowd_env(8, episode_steps=9) for _ in range(2)]
    monkeypatch.setattr(batch_module, "_VALUES_PER_THREAD", 1)
    monkeypatch.setattr(batch_module, "_VALUES_PER_WAKE", 224)
    monkeypatch.setattr(batch_module, "thread_count", lambda: 3)
    together = gym.make_vec("BeamHO-MadridNR-v0", 16, users=8, episode_steps=9)
    together.reset(seed=5), apart[0].reset(seed=5), apart[1].reset(seed=6)
    for actions in np.random.default_rng(0).integers(224, size=(25, 2, 8)):
        halves = [env.step(half)[:4] for env, half in zip(apart, actions, strict=True)]
        expected = tuple(map(np.concatenate, zip(*halves, strict=True)))
        assert data_equivalence(together.step(actions.ravel())[:4], expected, exact=True)


def test_a_bad_step_is_refused_and_changes_nothing():
    env = parallel_env(2)
    env.reset(seed=0)
    twin, good = copy.deepcopy(env), {"user_0": 40, "user_1": 9}
    for bad, message in [
        ({"user_0": 1}, "no action for 'user_1'"),
        (good | {"user_2": 0}, "'user_2', who is none"),
        (good | {"user_1": 0.5}, "must be an integer"),
        (good | {"user_1": 2**70}, "must be an integer"),
        (good | {"user_1": 224}, "out of range"),
        ([1, 2], "crowd_env takes arrays"),
    ]:
        with pytest.raises(ValueError, match=message):
            env.step(bad)
    assert data_equivalence(env.step(good), twin.step(good), exact=True)


@pytest.mark.parametrize("source", ["city", "recorded"])
def test_a_picture_shows_the_crowd_as_it_is(source):
    env = parallel_env(12, render_mode="rgb_array", **SOURCES[source]())
    pictures = [(env.reset(seed=seed), env.render())[1] for seed in (0, 0, 1)]
    assert pictures[0].shape == (400, 960, 3)
    assert (pictures[0] == pictures[1]).all() and (pictures[0] != pictures[2]).any()


def test_cells_go_on_scheduling_after_the_first_user_has_left():
    # Users 1 and 2 take turns in the cell that interferes with user 3, on unlike beams.
    rows = np.repeat([[-50, -90, -90], [-90, -60, -70], [-90, -70, -60], [-50, -60, -80]], 60, 0)
    sequence = np.arange(240)[57:] // 60
    recording = Recording(rows[57:], sequence=sequence, cell=[0, 1, 1], step_s=0.02)
    env = parallel_env(4, recording=recording, split="all", privileged=True)
    observations, sinr_db = env.reset(seed=0, options={"start": [0, 1, 2, 3]})[0], []
    for _ in range(40):
        actions = {user: env.task.staying_action(observations[user]) for user in env.agents}
        observations, *_, infos = env.step(actions)
        sinr_db.append(round(infos["user_3"]["sinr_db"]))
    assert set(sinr_db[6:]) == {10, 30}

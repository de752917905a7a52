"""The sweep's rules, on a recording whose every value is known."""

import pickle
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mmwave_gym import Recording
from mmwave_gym.sources.source import Receivers

TABLE = np.array([[-50, -60, -70, np.nan], [-90, -55, -55, -70], [-300, 100, -80, -80]])


def recorded(table=TABLE, **keywords):
    return gym.make("BeamIA-Recorded-v0", recording=Recording(table), split="all", **keywords)


@given(st.integers(0, 2), st.lists(st.integers(0, 3), min_size=2, max_size=9), st.booleans())
def test_an_episode_equals_a_plain_reference(row, actions, hit):
    *probes, choice = actions
    env = recorded(budget=len(probes), reward="hit" if hit else "power_loss")
    power = np.nan_to_num(TABLE[row], nan=-300)
    expected = np.zeros(8)
    np.testing.assert_array_equal(env.reset(options={"start": row})[0], expected)
    for beam in probes:
        expected[beam] = np.clip((power[beam] + 80) / 40, -5, 5)
        expected[4 + beam] += 1
        observation, *rest = env.step(beam)
        np.testing.assert_allclose(observation, expected, atol=1e-6)
        assert rest == [0.0, False, False, {}]
    _, reward, terminated, truncated, info = env.step(choice)
    lost_db = power.max() - power[choice]
    assert (reward, terminated, truncated) == (lost_db == 0 if hit else -lost_db, True, False)
    assert info["power_loss_db"] == lost_db
    assert power[info["best_beam"]] == power.max()
    with pytest.raises(gym.error.ResetNeeded, match="has ended"):
        env.step(0)


def test_beam_zero_earns_its_reward():
    env = recorded(probes=[0])
    env.reset(options={"start": 0})
    assert env.step(0)[1::3] == (1.0, {"best_beam": 0, "power_loss_db": 0.0})


def test_only_the_first_entry_of_a_ranking_is_rewarded():
    env = recorded(budget=2, beams_per_step=2)
    for ranking, reward in (([0, 1], 1), ([1, 0], 0)):
        env.reset(options={"start": 0})
        assert env.step([2, 2])[0][4:].tolist() == [0, 0, 2, 0]
        assert env.step(ranking)[1:3] == (reward, True)


def test_a_beam_that_is_not_heard_reads_the_floor_without_noise():
    env = recorded(TABLE[:1], probes=[0, 3], noise_db=5)
    levels = np.array([env.reset(seed=seed)[0] for seed in range(20)])
    assert (levels[:, 3] == -1.5).all()
    assert levels[:, 0].std() > 0.05


def test_samples_are_drawn_uniformly_from_those_that_hear_a_beam():
    table = np.vstack([np.arange(20.0).reshape(10, 2) - 70, [np.nan, np.nan]])
    env = recorded(table, privileged=True)
    env.reset(seed=0)
    drawn = [env.reset()[1]["true_power_dbm"][0] for _ in range(2000)]
    values, counts = np.unique(drawn, return_counts=True)
    assert values.tolist() == table[:10, 0].tolist()
    assert stats.chisquare(counts).pvalue > 0.001


def test_the_label_may_be_weaker_than_the_strongest_beam():
    env = gym.make_vec("BeamIA-LoS-v0", 2000, probes=[0], privileged=True)
    _, truth = env.reset(seed=0)
    _, reward, _, _, info = env.step(truth["best_beam"])
    power = truth["true_power_dbm"]
    lost_db = power.max(1) - power[np.arange(2000), truth["best_beam"]]
    assert reward.all()
    assert lost_db.max() > 0
    np.testing.assert_allclose(info["power_loss_db"], lost_db, atol=1e-4)


def test_the_order_and_grouping_of_probes_change_no_measurement():
    probes = [3, 9, 3, 20]
    fixed, _ = gym.make("BeamIA-NLoS-v0", probes=probes).reset(seed=4)
    for width, actions in ((1, probes[::-1]), (2, [[20, 3], [3, 9]])):
        env = gym.make("BeamIA-NLoS-v0", budget=4, beams_per_step=width)
        env.reset(seed=4)
        np.testing.assert_array_equal([env.step(action)[0] for action in actions][-1], fixed)


def receivers(seed, split="train", steps=0):
    env = gym.make("BeamIA-LoS-v0", split=split, privileged=True)
    found = [tuple(env.reset(seed=seed)[1]["position_m"])]
    for _ in range(200):
        for step in range(steps):
            env.step(step)
        found.append(tuple(env.reset()[1]["position_m"]))
    return found


def test_actions_do_not_change_which_receivers_come():
    assert receivers(0) == receivers(0, steps=3) == receivers(0, steps=8)


def test_episodes_seeds_and_splits_share_no_receiver():
    found = receivers(0) + receivers(1) + receivers(0, "validation") + receivers(0, "test")
    assert len(set(found)) == len(found)


def test_truth_is_hidden_unless_asked_for():
    env = gym.make("BeamIA-LoS-v0")
    assert env.reset(seed=0)[1] == env.step(0)[4] == {}


def test_a_pickle_leaves_out_what_the_source_can_make_again():
    assert len(pickle.dumps(gym.make("BeamIA-LoS-v0"))) < 30_000


@pytest.mark.parametrize(
    "bad",
    [
        {"budget": 0},
        {"budget": 2.5},
        {"budget": True},
        {"beams_per_step": 2},
        {"probes": []},
        {"probes": 7},
        {"probes": [24]},
        {"probes": [-1]},
        {"probes": [0.5]},
        {"probes": [1, 2], "budget": 3},
        {"snapshots": 0},
        {"reward": "rate"},
        {"split": "dev"},
        {"privileged": "no"},
        {"beams": 1},
        {"cell_size_m": float("nan")},
        {"carrier_hz": 28},
        {"shadowing_db": -1},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        gym.make("BeamIA-LoS-v0", **bad)


def test_a_recorded_environment_asks_for_data_that_it_can_show():
    with pytest.raises(ValueError, match="pass recording="):
        gym.make("BeamIA-Recorded-v0")
    with pytest.raises(ValueError, match="peaks at 150 dB"):
        recorded(TABLE + 50)


def test_the_picture_follows_the_episode():
    for env in (
        gym.make("BeamIA-LoS-v0", render_mode="rgb_array"),
        recorded(render_mode="rgb_array"),
    ):
        env.reset(seed=0)
        before = env.render()
        env.step(1)
        assert (before.shape, before.dtype) == ((400, 880, 3), np.uint8)
        assert (env.render() != before).any()


@pytest.mark.parametrize(
    ("width", "rows", "message"),
    [(8, [0, 3], "from 0 to 2"), (8, [-1], "from 0 to 2"), (8, [], "one or more"), (9, [0], "8 b")],
)
def test_a_users_own_source_is_checked_before_a_kernel_sees_it(width, rows, message):
    source = SimpleNamespace(name="", fingerprint="", settings={}, cells=np.zeros(8, int))
    source.noise_db, source.floor_dbm = 0.0, -140.0
    source.receivers = lambda _: Receivers(power_dbm=np.zeros((3, width)), rows=np.array(rows))
    with pytest.raises(ValueError, match=message):
        gym.make("BeamIA-Recorded-v0", source=source)

"""The handover task against a plain reference, on recordings and on a traced map."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mmwave_gym import Recording
from mmwave_gym.handover import batch as batch_module
from tests.city.towns import street_corner

CELLS = np.array([0, 0, 1, 1, 1])
TABLE = np.random.default_rng(0).integers(-90, -80, (12, 5)).astype(float)


def recorded(table=TABLE, sequence=None, cell=CELLS, **keywords):
    recording = Recording(table, sequence=sequence, cell=cell)
    return gym.make("BeamHO-Recorded-v0", recording=recording, **{"split": "all", **keywords})


@given(
    st.lists(st.integers(0, 59), min_size=12, max_size=12),
    st.integers(1, 4),
    st.sampled_from([None, 2, 3, 5]),
    st.sampled_from(["rsrp", "relative"]),
)
def test_an_episode_equals_a_plain_reference(draws, history, candidates, reward):
    env = recorded(
        history=history, candidates=candidates, reward=reward, handover_cost=4, cell_change_cost=3
    )
    observation, _ = env.reset(seed=0)
    serving = TABLE[0].argmax()
    for t, draw in enumerate(draws):
        levels = (TABLE[np.maximum(np.arange(t - history, t) + 1, 0)] + 80) / 40
        beams, marks = np.arange(5), np.arange(5) == serving
        if candidates:
            others = [b for b in np.argsort(-TABLE[t], kind="stable") if b != serving]
            beams = np.array([serving, *others[: candidates - 1]])
            marks = CELLS[beams] == CELLS[serving]
        np.testing.assert_allclose(observation, [*levels[:, beams].ravel(), *marks], atol=1e-6)

        beam = beams[draw % len(beams)]
        expected = TABLE[t, beam] - 4 * (beam != serving) - 3 * (CELLS[beam] != CELLS[serving])
        observation, *rest = env.step(draw % len(beams))
        assert rest == [expected - (reward == "relative") * TABLE[t].max(), False, t == 11, {}]
        serving = beam


def walk(env, **reset):
    """The clean power of beam 0 at each sample on which the episode was rewarded."""
    _, info = env.reset(**reset)
    seen, truncated = [], False
    while not truncated:
        seen.append(int(info["true_power_dbm"][0]))
        *_, truncated, info = env.step(0)
    return tuple(seen)


def test_episodes_cover_every_sample_and_stay_in_their_sequence():
    table = np.arange(10.0)[:, None] - [0, 1, 2, 3, 4]
    env = recorded(table, list("abababbbbc"), episode_steps=4, privileged=True)
    env.reset(seed=0)
    assert {walk(env) for _ in range(60)} == {(0, 2, 4), (1, 3, 5, 6), (7, 8), (9,)}


def test_splits_of_a_recording_share_no_sample():
    table = np.arange(10.0)[:, None] - [0, 1, 2, 3, 4]
    walks = [
        walk(recorded(table, split=s, privileged=True)) for s in ("train", "validation", "test")
    ]
    assert walks == [(0, 1, 2, 3, 4, 5), (6, 7), (8, 9)]


def test_report_noise_is_normal_and_independent_across_beams_steps_and_copies():
    recording = Recording(np.full((3, 7), -80.0))
    env = gym.make_vec("BeamHO-Recorded-v0", 60_000, recording=recording, split="all", noise_db=3)
    reports = [env.reset(seed=0)[0], env.step(np.zeros(60_000, int))[0]]
    errors = np.hstack([report[:, :7] * 40 / 3 for report in reports]).reshape(-1, 28)
    assert stats.kstest(errors.ravel(), "norm").pvalue > 0.001
    for values in (errors, np.abs(errors)):
        assert np.abs(np.corrcoef(values.T) - np.eye(28)).max() < 4.8 / np.sqrt(len(values))


def test_a_citys_power_is_its_maps_and_actions_change_neither_walk_nor_reports():
    scenario = street_corner()
    env = gym.make_vec("BeamHO-City-v0", 20, scenario=scenario, privileged=True)
    env.reset(seed=0)
    twin, beams = copy.deepcopy(env), env.task.beams
    for step in range(30):
        observations, *_, info = env.step(np.zeros(20, int))
        others, *_, their_info = twin.step(np.full(20, step % beams))
        np.testing.assert_array_equal(observations[:, :beams], others[:, :beams])
        np.testing.assert_array_equal(info["position_m"], their_info["position_m"])
        expected = scenario.radio_map().lookup(info["position_m"])
        np.testing.assert_allclose(info["true_power_dbm"], expected, atol=1e-3)


def test_threads_change_nothing_and_a_bad_action_stops_them_all(monkeypatch):
    def make():
        env = gym.make_vec("BeamHO-City-v0", 7, scenario=street_corner(), episode_steps=4)
        return env, env.reset(seed=0)[0]

    serial, expected = make()
    monkeypatch.setattr(batch_module, "_VALUES_PER_THREAD", 1)
    monkeypatch.setattr(batch_module, "_VALUES_PER_WAKE", 64)
    monkeypatch.setattr(batch_module, "thread_count", lambda: 3)
    threaded, observations = make()
    with pytest.raises(ValueError, match="copy 6"):
        threaded.step(np.array([0] * 6 + [-1]))
    for _ in range(10):
        np.testing.assert_array_equal(observations, expected)
        observations, expected = (env.step(np.arange(7))[0] for env in (threaded, serial))


@pytest.mark.parametrize(
    "bad",
    [
        {"history": 0},
        {"episode_steps": 0},
        {"handover_cost": -1},
        {"cell_change_cost": float("nan")},
        {"reward": "hit"},
        {"candidates": 1},
        {"candidates": 1000},
        {"noise_db": -1},
        {"mobility": "bicycle"},
        {"speed_m_s": -1},
        {"step_s": 0},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        gym.make("BeamHO-City-v0", scenario=street_corner(), **bad)

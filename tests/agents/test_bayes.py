"""The Bayes agent, against a posterior that sums over every ray and a grid of distances."""

from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest

from mmwave_agents import evaluate, load, pretrained, train
from mmwave_gym import Recording, sweep_time_s
from mmwave_gym.radio.measured_pattern import AntennaPattern

LOS, NLOS = "BeamIA-LoS-v0", "BeamIA-NLoS-v0"
AZIMUTH_DEG = np.linspace(-60, 60, 41)
LOBES = AntennaPattern(AZIMUTH_DEG, -np.abs(AZIMUTH_DEG[:, None] - [-40, -5, 10, 45]) / 3)


def brute_force(env, observation):
    """Each beam's expected reward, from rings of the cell that are 0.2 deviations of loss wide."""
    task, cell, rays = env.task, env.batch.source, env.batch.receivers
    weights = task.probe_counts(observation) * task.settings.snapshots / cell.shadowing_db**2
    gap_db = rays.power_dbm.astype(float) - task.measured_dbm(observation)
    squares, gaps = gap_db**2 @ weights, gap_db @ weights
    reach_m = np.hypot(*rays.position_m.T)
    span_db = 10 * cell.path_loss_exponent * np.log10(reach_m.max())
    rings = 40 + int(5 * span_db * weights.sum() ** 0.5)
    edges_m = np.r_[0, np.geomspace(1, reach_m.max(), rings)]
    likely = np.zeros(len(reach_m))
    for inner_m, outer_m in pairwise(edges_m):
        inner_m, outer_m = np.minimum(inner_m, reach_m), np.minimum(outer_m, reach_m)
        loss_db = 5 * cell.path_loss_exponent * np.log10(np.maximum(inner_m * outer_m, 1))
        misfit = squares - 2 * gaps * loss_db + weights.sum() * loss_db**2
        likely += (outer_m**2 - inner_m**2) * np.exp(-np.minimum(misfit, 400) / 2)
    if task.settings.reward == "power_loss":
        return likely @ (rays.power_dbm - rays.power_dbm.max(axis=1, keepdims=True)) / likely.sum()
    best = rays.power_dbm.argmax(axis=1) if rays.best_beam is None else rays.best_beam
    return np.bincount(best, likely, task.beams) / likely.sum()


@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        (NLOS, {"probes": range(24)}),
        (NLOS, {"probes": [3]}),
        (NLOS, {"probes": [0, 0, 0, 5, 9, 9], "snapshots": 4, "reward": "power_loss"}),
        (NLOS, {"probes": [0, 2, 5], "beams": 7, "array_size": 4, "cell_size_m": 3}),
        (NLOS, {"probes": [0, 8, 16], "path_loss_exponent": 0, "phase_bits": 2}),
        (NLOS, {"probes": [0, 3], "pattern": LOBES, "shadowing_db": 3}),
        (LOS, {"probes": [0, 6, 12]}),
    ],
)
def test_the_posterior_equals_brute_force(env_id, settings):
    env = gym.make_vec(env_id, 4, **settings)
    observations, _ = env.reset(seed=1)
    expected = [brute_force(env, observation) for observation in observations]
    scores = train("bayes", env_id, **settings).scores(observations)
    np.testing.assert_allclose(scores, expected, rtol=0.01, atol=0.002)


def test_its_confidence_is_the_share_that_it_gets_right():
    env = gym.make_vec(NLOS, 20_000, probes=range(0, 24, 3), privileged=True)
    observations, info = env.reset(seed=0)
    scores = train("bayes", NLOS, probes=range(0, 24, 3)).scores(observations)
    hits = scores.argmax(axis=1) == info["best_beam"]
    assert hits.mean() == pytest.approx(scores.max(axis=1).mean(), abs=0.01)


@pytest.mark.parametrize(
    ("env_id", "settings", "least"),
    [
        (LOS, {"budget": 5}, 0.99),
        (LOS, {"budget": 3, "shadowing_db": 0}, 0.97),
        (NLOS, {"budget": 12}, 0.78),
        (NLOS, {"budget": 12, "beams_per_step": 6}, 0.74),
    ],
)
def test_it_adapts_and_pays_a_period_for_each_round(env_id, settings, least):
    agent = pretrained("bayes", env_id, **settings)
    kpis, task = evaluate(agent, env_id, 8000), agent.task.settings
    assert kpis["accuracy"].mean > least
    assert kpis["sweep_time_ms"].mean == 1e3 * sweep_time_s(task.budget, rounds=task.rounds)


def test_each_reward_is_best_served_by_its_own_agent():
    hit, power = (
        evaluate(train("bayes", NLOS, budget=4, reward=reward), NLOS, 8000)
        for reward in ("hit", "power_loss")
    )
    assert hit["accuracy"].mean > power["accuracy"].mean
    assert hit["power_loss_db"].mean > power["power_loss_db"].mean


def test_it_keeps_its_own_cell_through_a_change_of_task_and_a_file(tmp_path):
    env = gym.make_vec(NLOS, 50, probes=[0, 2], pattern=LOBES)
    observations, _ = env.reset(seed=0)
    agent = train("bayes", LOS, probes=[0, 2], pattern=LOBES)
    agent.for_task(env.task).save(tmp_path / "agent.npz")
    opened = load(tmp_path / "agent.npz")
    np.testing.assert_array_equal(opened.scores(observations), agent.scores(observations))
    assert opened.knows_model and opened.was_fitted_for(agent.task)
    assert not opened.was_fitted_for(env.task)


def test_it_is_refused_where_its_model_does_not_hold():
    recording = Recording(np.random.default_rng(0).normal(-80, 5, (50, 24)))
    with pytest.raises(ValueError, match="statistical cell.*'recorded' has none"):
        train("bayes", "BeamIA-Recorded-v0", recording=recording)
    with pytest.raises(ValueError, match="statistical cell.*'recorded' has none"):
        evaluate(train("bayes", LOS), "BeamIA-Recorded-v0", recording=recording)
    with pytest.raises(ValueError, match="unclipped"):
        train("bayes", NLOS, cell_size_m=2000, path_loss_exponent=7, power_dbm=-30)

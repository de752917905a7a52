"""Reports, interference, fading and blockage, against plain NumPy and their own statistics."""

import json
from dataclasses import asdict

import gymnasium as gym
import numpy as np
import pytest

from mmwave_gym import Procedures, Recording
from mmwave_gym.nr import NRTask
from tests.city.towns import street_corner

CELLS = np.array([0, 1, 2, 0, 1, 2, 3, 3, 0, 4, 2, 1])  # neither in order, nor of one size


def recorded(power, cells, **keywords):
    recording = Recording(power, cell=cells, step_s=0.02)
    keywords = {"split": "all", "privileged": True, **keywords}
    return gym.make("BeamHO-Recorded-v0", recording=recording, **keywords)


def random_power(samples=120):
    rng = np.random.default_rng(0)
    power = np.round(rng.normal(-90, 22, (samples, len(CELLS))) * 64) / 64
    return np.where((rng.random(power.shape) < 0.2) | (power < -139), -140, power)


def plain_report(power, serving_cell, cells, beams):
    """TS 38.133's mapping of the strongest beams of the serving and the strongest other cells."""
    best = [np.inf if c == serving_cell else power[c == CELLS].max() for c in range(5)]
    chosen = [
        beam
        for cell in np.argsort(-np.array(best), kind="stable")[:cells]
        for beam in sorted(np.flatnonzero(cell == CELLS), key=lambda b: -power[b])[:beams]
        if power[beam] > -140
    ]
    report, top = np.full(len(power), -140.0), power.max()
    below = 2 * np.minimum((top - power[chosen]) // 2, 15)
    report[chosen] = np.maximum(np.clip(np.floor(top), -140, -44) - below, -140)
    return report


@pytest.mark.parametrize(("cells", "beams", "delay"), [(4, 2, 1), (2, 1, 0), (9, 9, 3)])
def test_reports_are_few_quantised_and_late(cells, beams, delay):
    power = random_power()
    procedures = {"reported_cells": cells, "reported_beams": beams, "report_delay_ms": 20 * delay}
    env = recorded(power, CELLS, procedures=procedures | {"t310_ms": 1e5}, history=2)
    observation, info = env.reset(seed=0)
    serving, task = info["serving_beam"], env.unwrapped.task
    for step in range(len(power) - 1):
        ages = np.maximum([step - delay - 1, step - delay], 0)
        expected = [plain_report(power[age], CELLS[serving], cells, beams) for age in ages]
        np.testing.assert_allclose(task.reports_dbm(observation), expected, atol=1e-4)
        observation = env.step(serving)[0]


def test_candidates_are_the_strongest_of_the_same_reports():
    whole, cut = (
        recorded(random_power(), CELLS, procedures="ltm", history=2, candidates=k)
        for k in (None, 4)
    )
    (all_of, _), (some_of, _) = whole.reset(seed=0), cut.reset(seed=0)
    task, its_task = whole.unwrapped.task, cut.unwrapped.task
    for choice in np.random.default_rng(1).integers(4, size=100):
        serving, latest = task.staying_action(all_of), task.latest_report_dbm(all_of)
        beams = [serving, *(b for b in np.argsort(-latest, kind="stable") if b != serving)][:4]
        assert (its_task.reports_dbm(some_of) == task.reports_dbm(all_of)[:, beams]).all()
        assert (its_task.preparation(some_of) == task.preparation(all_of)[CELLS[beams]]).all()
        (all_of, reward, *_), (some_of, its_reward, *_) = (
            whole.step(beams[choice]),
            cut.step(choice),
        )
        assert reward == its_reward


@pytest.mark.parametrize("reward", ["rsrp", "relative"])
def test_without_delays_or_failures_the_rsrp_reward_is_the_plain_tasks(reward):
    instant = dict.fromkeys(["report_delay_ms", "beam_switch_ms", "preparation_ms"], 0)
    instant |= {"execution_ms": 0, "qout_db": -60, "interference": False}
    costs = {"handover_cost": 4, "cell_change_cost": 3, "reward": reward}
    plain, nr = (recorded(random_power(), CELLS, procedures=p, **costs) for p in (False, instant))
    plain.reset(seed=0), nr.reset(seed=0)
    for action in np.random.default_rng(1).integers(len(CELLS), size=100):
        assert nr.step(action)[1] == pytest.approx(plain.step(action)[1], abs=1e-4)


def test_each_other_cell_interferes_through_one_beam():
    env = recorded(np.tile([-70, -75, -90, -100, -105], (900, 1)), [0, 0, 1, 1, 2], procedures=True)
    env.reset(seed=0)
    sinr_db = np.array([env.step(0)[4]["sinr_db"] for _ in range(800)])
    noise_and_third = 10**-11.3208 + 10**-10.5
    expected = [-70 - 10 * np.log10(mw + noise_and_third) for mw in (1e-9, 1e-10)]
    shares = [np.isclose(sinr_db, value, atol=1e-3).mean() for value in expected]
    assert sum(shares) == 1 and shares[0] == pytest.approx(0.5, abs=0.06)


def gains_db(steps, copies=200, policy=None, **keywords):
    """(steps, copies, cells): the true power, less that of the same walks with a clean channel."""
    same = {"scenario": street_corner(), "privileged": True, "episode_steps": steps, **keywords}
    procedures = same.pop("procedures", {})
    clean = {**procedures, "fading_db": 0, "blockages_per_s": 0}
    runs = []
    for one in (procedures, clean):
        env = gym.make_vec("BeamHO-City-v0", copies, procedures=one, **same)
        env.action_space.seed(0)
        _, info = env.reset(seed=0)
        power = []
        for _ in range(steps):
            power.append(info["true_power_dbm"].reshape(copies, 2, -1).max(axis=2))
            info = env.step(env.action_space.sample() if policy else info["serving_beam"])[4]
        runs.append(np.array(power))
    return np.where(runs[1] > -110, runs[0] - runs[1], np.nan)


def test_actions_change_nothing_and_half_the_step_samples_the_same_channel():
    usual = gains_db(100, 20)
    np.testing.assert_array_equal(gains_db(100, 20, policy="random"), usual)
    np.testing.assert_allclose(gains_db(200, 20, step_s=0.01)[::2], usual, atol=2e-3)


def test_fading_has_its_deviation_and_changes_over_its_distance():
    fading = gains_db(200, procedures={"blockages_per_s": 0})

    def correlation(steps):
        return np.nanmean(fading[steps:] * fading[:-steps]) / np.nanvar(fading)

    assert (np.nanmean(fading), np.nanstd(fading)) == pytest.approx((0, 2), abs=0.15)
    # A step is about 2.7 cm.
    assert correlation(1) > 0.99 and 0.15 < correlation(37) < 0.4 and abs(correlation(110)) < 0.1


def test_blockers_come_at_their_rate_and_stay_for_their_time():
    procedures = {"fading_db": 0, "blockages_per_s": 0.5}
    loss_db = -gains_db(500, procedures=procedures, speed_m_s=0)
    loss_db = loss_db[:, np.isfinite(loss_db).all(axis=0)]
    blocked = loss_db > 10
    # Spells that are too short to reach half their depth are few.
    assert blocked.mean() == pytest.approx(0.5 / 2.6, abs=0.02)
    assert blocked[0].mean() == pytest.approx(0.5 / 2.6, abs=0.06)
    assert (blocked[1:] > blocked[:-1]).mean() / 0.02 == pytest.approx(1 / 2.6, rel=0.1)
    assert (loss_db.max(), np.abs(np.diff(loss_db, axis=0)).max()) == pytest.approx((20, 4), 1e-3)


def test_a_standing_users_channel_is_not_redrawn():
    assert np.nanmax(np.ptp(gains_db(50, procedures={"blockages_per_s": 0}, speed_m_s=0), 0)) == 0


def test_procedures_are_given_in_any_form_and_set_the_step_of_a_city():
    def task(env_id="BeamHO-Madrid-v0", **keywords):
        return gym.make(env_id, **keywords).unwrapped.task

    assert task(procedures=True) == task("BeamHO-MadridNR-v0") != task(procedures=False) == task()
    ltm = task(procedures="ltm")
    assert ltm == task(procedures={"mode": "ltm"}) == task(procedures=Procedures(mode="ltm"))
    assert NRTask.from_dict(json.loads(json.dumps(asdict(ltm)))) == ltm
    assert (ltm.step_s, task(procedures={"ssb_period_ms": 10}).step_s) == (0.02, 0.01)
    assert task().procedure_state(np.zeros((3, 448))).shape == (3, 0)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"procedures": "cho"}, "mode must be one of 'command'"),
        ({"procedures": 1}, "procedures must be True"),
        ({"procedures": {"t310": 1}}, "unknown setting 't310' in procedures.* t310_ms"),
        ({"procedures": True, "t310_ms": 1}, r"procedures=\{'t310_ms': "),
        ({"procedures": {"t310_ms": -1}}, "t310_ms must be"),
        ({"procedures": {"qin_db": -9}}, "qin_db must be at least qout_db"),
        ({"procedures": {"execution_ms": 300}}, "t304_ms must be at least"),
        ({"procedures": True, "users": 4}, "parallel_env"),
        ({"procedures": True, "recording": Recording(np.ones((9, 2)) - 80)}, "give step_s="),
        ({"procedures": True, "recording": Recording([[-80, -9]] * 9, step_s=60)}, "to 10 s apart"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(keywords, message):
    recording = Recording(random_power(), step_s=0.1)
    with pytest.raises(ValueError, match=message):
        gym.make("BeamHO-Recorded-v0", **{"recording": recording, **keywords})

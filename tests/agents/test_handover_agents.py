"""The rules, the KPIs, and the shipped staged model."""

import gymnasium as gym
import numpy as np
import pytest

from mmwave_agents import evaluate, load, pretrained, train
from mmwave_agents.evaluation import play
from mmwave_agents.handover.a3 import A3Rule, A3Settings
from mmwave_gym import Recording
from mmwave_gym.handover import optimal_beams

MADRID, RECORDED = "BeamHO-Madrid-v0", "BeamHO-Recorded-v0"


def on(table, **recording):
    return {"recording": Recording(table, **recording), "split": "all"}


def a3(data, *settings):
    return A3Rule(train("3gpp", RECORDED, **data).task, None, A3Settings(*settings))


def beams(agent, data, **more):
    return play(agent, RECORDED, **data, **more).beam.tolist()


class Script:
    def __init__(self, actions):
        self.actions = actions

    def predict(self, observations, state=None, **_):
        return np.array([self.actions[state or 0]]), (state or 0) + 1


@pytest.mark.parametrize("layout", [{}, {"history": 3}, {"candidates": 2}])
def test_the_3gpp_rule_needs_a_lead_of_more_than_3_db(layout):
    data = on(
        [[-70, -75, -90], [-73, -70, -90], [-73, -69.9, -90], [-67, -70, -66], [-60, -70, -66]]
    )
    assert beams(train("3gpp", RECORDED, **data), data, **layout) == [0, 0, 1, 2, 0]


def test_a3_timelines_worked_by_hand():
    def lead(*db):
        return on([[-70, -70 + value] for value in db], cell=[0, 1])

    broken = lead(-5, 4, 4, 1, 4, 4, 4, -4)
    assert beams(a3(broken, 1, 3, 2, 0), broken) == [0, 0, 0, 0, 0, 0, 1, 1]
    assert beams(a3(broken, 1, 3, 0, 2), broken) == [0] * 8
    # Filtered with a = 1/2, the lead is -8, 0, 4, 6.
    rising = lead(-8, 8, 8, 8)
    assert beams(a3(rising, 0.5, 5, 0, 0), rising) == [0, 0, 0, 1]


def test_a3_keeps_its_times_when_the_step_changes():
    def change_s(step_s):
        table = np.where(np.arange(0, 3, step_s)[:, None] < 0.999, [-70, -80], [-70, -60])
        return beams(agent, on(table, step_s=step_s)).index(1) * step_s

    agent = a3(on([[-70, -80]], step_s=0.1), 0.2, 3, 4, 0)
    assert change_s(0.01) == pytest.approx(change_s(0.1), abs=0.1)
    assert change_s(0.1) == pytest.approx(1.8)


def test_kpis_worked_by_hand():
    table = np.tile([-60.0, -62.0, -70.0], (10, 1))
    data = on(table, cell=[0, 0, 1], step_s=0.4)
    # Back to 0 after 0.4 s is a ping-pong; back from 2 after 1.2 s is not.
    kpis = evaluate(Script([0, 1, 0, 2, 2, 2, 0, 0, 0, 0]), RECORDED, cell_change_cost=1, **data)
    assert {name: value.mean for name, value in kpis.items()} == pytest.approx(
        {
            "beam_changes_per_step": 0.4,
            "beam_ping_pong_share": 0.25,
            "cell_changes_per_step": 0.2,
            "cell_ping_pong_share": 0,
            "rsrp_dbm": -63.2,
            "rsrp_5th_percentile_dbm": -70,
            "return": -674,
            "regret": 74,
            "regret_per_step": 7.4,
        }
    )


@pytest.mark.parametrize("reward", ["rsrp", "relative"])
def test_playing_the_optimum_leaves_no_regret(reward):
    table = np.random.default_rng(0).normal(-80, 6, (60, 6))
    costs, cells = {"handover_cost": 3, "cell_change_cost": 4}, np.arange(6) // 2
    script = Script(optimal_beams(table, cells, **costs))
    kpis = evaluate(script, RECORDED, reward=reward, **costs, **on(table, cell=cells))
    assert kpis["regret"].mean == pytest.approx(0, abs=1e-6)


def test_ragged_sequences_are_each_scored_once_and_apart():
    rng = np.random.default_rng(0)
    table, sequence = rng.normal(-80, 6, (90, 4)), rng.integers(0, 6, 90)
    agent = a3(on(table), 0.5, 2, 1, 0)
    together = play(agent, RECORDED, **on(table, sequence=sequence))
    apart = [play(agent, RECORDED, **on(table[sequence == s])) for s in dict.fromkeys(sequence)]
    for name in ("beam", "reward", "best_return"):
        expected = np.concatenate([getattr(one, name) for one in apart])
        np.testing.assert_array_equal(getattr(together, name), expected)


@pytest.fixture(scope="module")
def agents():
    tuned = train("a3-tuned", MADRID, options={"samples": 10_000})
    return {
        "3gpp": train("3gpp", MADRID),
        "a3-tuned": tuned,
        "staged": pretrained("staged", MADRID),
    }


def test_on_madrid_none_beats_the_optimum_and_staged_holds_the_noiseless_rate(agents):
    played = {name: play(agent, MADRID, 40) for name, agent in agents.items()}
    for walks in played.values():
        assert (walks.reward.reshape(40, -1).sum(axis=1) <= walks.best_return).all()
    rule, tuned, staged = (walks.kpis() for walks in played.values())
    noiseless = evaluate(agents["3gpp"], MADRID, 40, noise_db=0)["beam_changes_per_step"].mean
    assert 0.045 < noiseless < 0.08
    assert staged["beam_changes_per_step"].mean < 1.25 * noiseless
    assert staged["rsrp_dbm"].mean > rule["rsrp_dbm"].mean - 0.25
    assert staged["regret"].mean < tuned["regret"].mean < 0.5 * rule["regret"].mean


def test_the_shipped_model_locates_users():
    env = gym.make_vec(MADRID, 2000, noise_db=0, split="test", privileged=True)
    observations, info = env.reset(seed=0)
    estimates_m = pretrained("staged", MADRID, noise_db=0).locate(observations)
    assert np.linalg.norm(estimates_m - info["position_m"], axis=1).mean() < 0.75


@pytest.mark.parametrize("name", ["3gpp", "a3-tuned", "staged"])
def test_a_standing_user_without_noise_never_hands_over(agents, name):
    still = {"speed_m_s": 0, "noise_db": 0, "episode_steps": 12}
    assert evaluate(agents[name], MADRID, 1000, **still)["beam_changes_per_step"].mean == 0


@pytest.mark.parametrize("name", ["a3-tuned", "staged"])
def test_memory_is_the_callers_and_ends_with_the_episode(agents, name, tmp_path):
    agents[name].save(tmp_path / "agent")
    agent, env = load(tmp_path / "agent"), gym.make_vec(MADRID, 64)
    observations, state = env.reset(seed=0)[0], None
    for _ in range(12):
        actions, _ = agents[name].predict(observations, state)
        again, state = agent.predict(observations, state)
        np.testing.assert_array_equal(actions, again)
        observations = env.step(actions)[0]
    observations = env.reset()[0]
    restarted = agent.predict(observations, state, np.ones(64, bool))
    np.testing.assert_array_equal(restarted[0], agent.predict(observations)[0])
    assert agent.predict(observations[3])[0] == restarted[0][3]
    with pytest.raises(ValueError, match="state of shapes"):
        agent.predict(observations[:5], state)
    with pytest.raises(ValueError, match="state of shapes"):
        agent.predict(observations, tuple(part[..., :2] for part in state))
    with pytest.raises(ValueError, match="candidates"):
        evaluate(agent, MADRID, 1, candidates=4)
    with pytest.raises(ValueError, match="handover task"):
        evaluate(agent, "BeamIA-LoS-v0", 1)

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from mmwave_agents import evaluate, load, pretrained, train
from mmwave_agents.policy import HandoverPolicy, SweepPolicy
from mmwave_agents.ppo import Rollout, Scaling, advantages, collect
from mmwave_gym import Recording

LOS, RECORDED = "BeamIA-LoS-v0", "BeamHO-Recorded-v0"
SMALL = {"copies": 64, "horizon": 16, "minibatches": 4, "width": 32}


@pytest.fixture(scope="module")
def passes():
    """Ten passes, in which six beams of two cells take turns to lead."""
    turn = np.arange(2000)[:, None] / 25 - np.arange(6)
    power_db = -70 + 12 * np.cos(turn * np.pi / 3)
    sequence = np.arange(2000) // 200
    return Recording(power_db, sequence=sequence, cell=[0, 0, 0, 1, 1, 1], step_s=0.02)


def rollout_of(env_id, policy_class, horizon, **keywords):
    """Steps of one copy that always takes action 0, valued at the sum of their features."""
    env = gym.make_vec(env_id, 1, autoreset_mode=AutoresetMode.SAME_STEP, **keywords)
    policy = policy_class(env.task)

    def draw(features):
        return np.zeros((1, 1), int), np.zeros(1), features.sum(axis=1)

    rollout, _ = collect(env, policy, draw, Scaling(0, 1, 0, 1), env.reset(seed=5)[0], horizon)
    return Rollout(*(column[:, 0] for column in rollout)), policy


def test_a_truncated_walk_is_valued_from_its_own_last_observation(passes):
    keywords = {"recording": passes, "episode_steps": 3}
    rollout, policy = rollout_of(RECORDED, HandoverPolicy, 7, **keywords)
    env = gym.make(RECORDED, **keywords)
    observation, _ = env.reset(seed=5)
    for step in range(7):
        assert rollout.value[step] == policy.view(observation[None]).features.sum()
        observation, reward, _, truncated, _ = env.step(
            env.unwrapped.task.staying_action(observation)
        )
        assert (rollout.reward[step], rollout.ended[step]) == (reward, truncated or step == 6)
        if rollout.ended[step]:
            assert rollout.ahead[step] == policy.view(observation[None]).features.sum()
        if truncated:
            observation, _ = env.reset()


def test_nothing_follows_a_finished_sweep():
    rollout, _ = rollout_of(LOS, SweepPolicy, 6, budget=2)
    assert rollout.ended.tolist() == [False, False, True] * 2
    assert not rollout.ahead.any()


def test_advantages_are_the_weighted_sums_of_their_definition():
    value, reward, ahead = np.random.default_rng(0).normal(size=(3, 9))
    ended = np.isin(np.arange(9), [2, 3, 8])
    errors = reward + 0.9 * np.where(ended, ahead, np.roll(value, -1)) - value
    expected = [
        sum(errors[t + k] * (0.9 * 0.7) ** k for k in range(ended[t:].argmax() + 1))
        for t in range(9)
    ]
    rollout = Rollout(value, value, value, value, reward, ended, ahead)
    np.testing.assert_allclose(advantages(rollout, 0.9, 0.7), expected, atol=1e-5)


@pytest.mark.parametrize("more", [{}, {"procedures": "ltm", "users": 3}])
def test_its_own_candidates_are_the_environments(passes, more):
    keywords = {"recording": passes, "noise_db": 3, "history": 2, **more}
    whole, few = (
        gym.make_vec(RECORDED, 9, **keywords),
        gym.make_vec(RECORDED, 9, candidates=4, **keywords),
    )
    seen, offered = whole.reset(seed=0)[0], few.reset(seed=0)[0]
    for choices in np.random.default_rng(0).integers(4, size=(30, 9, 1)):
        view = HandoverPolicy(whole.task).view(seen)
        np.testing.assert_array_equal(
            view.features, HandoverPolicy(few.task).view(offered).features
        )
        seen, offered = (
            whole.step(HandoverPolicy.actions(view, choices))[0],
            few.step(choices[:, 0])[0],
        )


def test_it_learns_to_beat_the_3_db_rule_and_resumes(passes, tmp_path, interrupt):
    def run(checkpoint=None):
        options = {**SMALL, "steps": 60_000}
        return train("ppo", RECORDED, 0, options, checkpoint, recording=passes, noise_db=5)

    def regret(agent):
        return evaluate(agent, RECORDED, recording=passes, noise_db=5)["regret_per_step"].mean

    agent = run()
    assert regret(agent) < 0.7 * regret(train("3gpp", RECORDED, recording=passes))
    interrupt(lambda: run(tmp_path / "kept"), 20)
    run(tmp_path / "kept").save(tmp_path / "agent.npz")
    np.testing.assert_equal(load(tmp_path / "agent.npz").arrays(), agent.arrays())


def test_it_trains_on_whole_crowds_of_any_size(passes):
    data = {"recording": passes, "procedures": True, "users": 10}
    agent = train("ppo", RECORDED, options={**SMALL, "steps": 1}, **data)
    assert agent.predict(np.zeros((0, agent.task.observation_size)))[0].shape == (0,)


def test_it_learns_to_choose_several_probes_a_step():
    keywords = {"budget": 4, "beams_per_step": 2}
    agent = train("ppo", LOS, options={**SMALL, "steps": 250_000}, **keywords)
    kpis = evaluate(agent, LOS, 5000)
    assert kpis["top_2_accuracy"].mean > kpis["accuracy"].mean > 3 / 24
    first = np.zeros((200, 48))
    assert len(np.unique(agent.predict(first)[0], axis=0)) == 1
    assert len(np.unique(agent.predict(first, deterministic=False)[0], axis=0)) > 1
    with pytest.raises(ValueError, match="trained with beams_per_step=2, and the environment has"):
        evaluate(agent, LOS, beams_per_step=1)


@pytest.mark.parametrize("keywords", [{}, {"probes": [0, 3, 6, 10, 13, 17, 20]}])
def test_the_shipped_sweeps_reach_80_percent(keywords):
    agent = pretrained("ppo", LOS, **keywords)
    assert evaluate(agent, LOS, 10_000)["accuracy"].low > 0.8

"""The Stable-Baselines3 interface, against that library's own loop over single environments."""

import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize, VecVideoRecorder

import mmwave_agents
from mmwave_gym.sb3 import BatchVecEnv, make_vec_env
from tests.test_contract import CASES, DATA


def same(one, other):
    return data_equivalence(one, other, exact=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]}-{'-'.join(case[1])}")
def test_the_batch_equals_dummy_vec_env(case):
    keywords = {**DATA.get(case[0], dict)(), **case[1]}
    check_env(gym.make(case[0], **keywords))
    ours = BatchVecEnv(case[0], 3, **keywords)
    theirs = DummyVecEnv([lambda: gym.make(case[0], **keywords)] * 3)

    def agree(call):
        assert same(call(ours), call(theirs))
        assert same(ours.reset_infos, theirs.reset_infos)

    agree(lambda env: (env.seed(5), env.reset()))
    ours.action_space.seed(0)
    for step in range(30):
        actions = np.array([ours.action_space.sample() for _ in range(3)])
        agree(lambda env, actions=actions: env.step(actions))
        if step == 1:  # This puts the episodes out of step with each other.
            agree(lambda env: env.env_method("reset", indices=1, seed=9))
    agree(lambda env: (env.set_options([{"start": start} for start in (2, 0, 1)]), env.reset()))
    agree(lambda env: env.reset())
    for name in ("task", "render_mode", "observation_space", "action_space"):
        assert ours.get_attr(name, [0, 2]) == theirs.get_attr(name, [0, 2])


def test_attributes_belong_to_single_copies():
    env = make_vec_env("BeamIA-LoS-v0", 2)
    assert env.task.beams == 24 and not env.has_attr("label")
    env.set_attr("label", "a")
    env.set_attr("label", "b", indices=1)
    assert env.get_attr("label") == ["a", "b"]


def test_evaluate_policy_reports_raw_episodes_through_vec_normalize():
    keywords = {**DATA["BeamHO-Recorded-v0"](), "episode_steps": 10}
    agent = mmwave_agents.train("3gpp", "BeamHO-Recorded-v0", **keywords)
    env = VecNormalize(make_vec_env("BeamHO-Recorded-v0", 4, seed=3, **keywords), norm_obs=False)
    returns, lengths = evaluate_policy(agent, env, 4, return_episode_rewards=True)

    vector = gym.make_vec("BeamHO-Recorded-v0", 4, **keywords)
    observations, expected = vector.reset(seed=3)[0], np.zeros(4)
    for _ in range(10):
        observations, rewards, *_ = vector.step(agent.predict(observations)[0])
        expected += rewards
    assert lengths == [10] * 4
    assert returns == pytest.approx(expected, rel=1e-6)


def test_a_model_is_scored_on_ranked_actions_and_filmed(tmp_path):
    keywords = {"budget": 4, "beams_per_step": 2}
    env = make_vec_env("BeamIA-LoS-v0", 2, render_mode="rgb_array", **keywords)
    env = VecVideoRecorder(env, str(tmp_path), lambda step: step == 0, video_length=2)
    model = PPO("MlpPolicy", env, n_steps=8, batch_size=16, seed=0, device="cpu").learn(16)
    assert {info["l"] for info in model.ep_info_buffer} == {3}
    assert same(env.env_method("render", indices=1), [env.get_images()[1]])
    assert len(list(tmp_path.glob("*.mp4"))) == 1
    kpis = mmwave_agents.evaluate(model, "BeamIA-LoS-v0", episodes=5000, **keywords)
    assert kpis["accuracy"].mean < kpis["top_2_accuracy"].mean < 0.3


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
@pytest.mark.parametrize("task", ["sweep", "handover"])
def test_the_example_learns(example, algorithm, task):
    printed = example("train_sb3.py", algorithm, task, "--steps", "400000")
    rule, learned = map(float, re.findall(r"^\w+ +([\d.]+) \[", printed, re.MULTILINE))
    assert learned > 0.8 if task == "sweep" else learned < rule

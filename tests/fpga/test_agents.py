import gymnasium as gym
import numpy as np
import pytest

import mmwave_agents
import mmwave_fpga
from mmwave_agents.sweep.predictors import PaperPredictor
from mmwave_fpga import Design, HardwareAgent, IntegerAgent, IntegerLayer, IntegerNetwork, quantise
from mmwave_gym import Recording

LOS = "BeamIA-LoS-v0"


def sweeps(agent, count, env_id=LOS):
    env = gym.make_vec(env_id, count, probes=agent.probes, split="test", privileged=True)
    observations, info = env.reset(seed=0)
    return observations, info["best_beam"]


def small_agent(env_id=LOS, **keywords):
    """An untrained network of one narrow hidden layer."""
    task = gym.make(env_id, probes=[0, 2, 3], **keywords).unwrapped.task
    rng = np.random.default_rng(0)
    layers = [(rng.normal(size=s), 0.1 * rng.normal(size=s[1])) for s in [(3, 6), (6, task.beams)]]
    return PaperPredictor(task, None, [0, 2, 3], layers)


@pytest.mark.parametrize(("name", "budget"), [("deepia-paper", 6), ("deepia", 7)])
def test_16_bits_decide_as_floating_point_does(name, budget):
    original = mmwave_agents.pretrained(name, LOS, budget=budget)
    observations, best = sweeps(original, 100_000)
    floating = original.predict(observations)[0]
    integer = quantise(original).predict(observations)[0]
    assert np.mean(integer == floating) >= 0.999
    assert np.mean(floating == best) - np.mean(integer == best) <= 0.001


def test_the_integer_agent_probes_and_plays_like_any_other(shipped):
    floating, integer = (
        mmwave_agents.evaluate(agent, LOS, episodes=5000)["accuracy"].mean
        for agent in (shipped.original, shipped)
    )
    assert integer > 0.75
    assert integer == pytest.approx(floating, abs=0.002)
    with pytest.raises(ValueError, match="reads the 6 probes"):
        mmwave_agents.evaluate(shipped, LOS, episodes=10, budget=7)


def test_the_input_words_are_as_documented(shipped):
    observations, _ = sweeps(shipped, 1000)
    dbm = observations[:, [0, 4, 8, 12, 16, 20]].astype(float) * 40 - 80
    relative = 10 ** ((dbm - dbm.max(axis=1, keepdims=True)) / 10)
    expected = np.minimum(np.floor(32768 * relative + 0.5), 32767)
    assert np.abs(shipped.words(observations) - expected).max() <= 1  # float32 features


def test_the_input_words_of_deepia_follow_from_its_published_constants():
    agent = quantise(mmwave_agents.pretrained("deepia", LOS, budget=7))
    observations, _ = sweeps(agent, 1000)
    known = agent.feature_constants
    dbm = observations[:, agent.probes].astype(float) * 40 - 80
    dbm = np.maximum(dbm, dbm.max(axis=1, keepdims=True) - known["range_db"])
    mean = dbm.mean(axis=1, keepdims=True)
    level = np.clip((mean - known["mean_db"]) / known["mean_spread_db"], -3, 3)
    features = np.hstack([(dbm - mean) / known["spread_db"], level])
    expected = np.floor(features * 2**agent.network.input_fraction_bits + 0.5).clip(-32768, 32767)
    assert np.abs(agent.words(observations) - expected).max() <= 1


def test_the_lowest_logit_ranks_last():
    original = small_agent()
    bias = np.zeros(24, int)
    bias[[0, 5]] = -32768, 1
    layer = IntegerLayer(kernel=np.zeros((3, 24), int), bias=bias, shift=0)
    agent = IntegerAgent(original, IntegerNetwork(layers=[layer]), [[0, 0, 0]])
    assert agent.rank(sweeps(agent, 1)[0][0])[[0, 1, -1]].tolist() == [5, 1, 0]


@pytest.mark.parametrize("name", ["deepia-paper", "deepia"])
def test_a_saved_integer_agent_opens_unchanged(name, tmp_path):
    agent = quantise(mmwave_agents.pretrained(name, LOS, budget=7))
    agent.save(tmp_path / "agent.npz")
    opened = mmwave_fpga.load(tmp_path / "agent.npz")
    observations, _ = sweeps(agent, 200)
    assert np.array_equal(opened.scores(observations), agent.scores(observations))
    assert opened.network.logit_fraction_bits == agent.network.logit_fraction_bits
    assert np.array_equal(opened.calibration, agent.calibration)


def test_the_simulated_core_plays_an_episode():
    agent = quantise(small_agent())
    hardware = HardwareAgent(agent, Design(widths=(3, 6, 24), lanes=4, taps=2), "amaranth")
    env = gym.make(LOS, budget=3)
    for seed in range(3):
        player, state, done = hardware.for_task(env.unwrapped.task), None, False
        observation, _ = env.reset(seed=seed)
        while not done:
            seen = observation
            action, state = player.predict(seen, state)
            observation, _, done, _, _ = env.step(action)
        assert action == agent.predict(seen)[0]
        assert np.array_equal(player.rank(seen), agent.rank(seen))


def test_an_agent_from_a_recording_is_calibrated_on_that_recording():
    recording = Recording(np.random.default_rng(0).normal(-70, 5, (100, 4)))
    original = small_agent("BeamIA-Recorded-v0", recording=recording)
    assert len(np.unique(quantise(original, recording=recording).calibration, axis=0)) == 60
    with pytest.raises(ValueError, match="recording"):
        quantise(original)


def test_an_agent_that_is_no_dense_network_is_refused():
    with pytest.raises(ValueError, match=r"dense networks.*got 'cbs'"):
        quantise(mmwave_agents.train("cbs", LOS))

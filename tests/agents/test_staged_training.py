import jax
import numpy as np
import pytest
from flax import nnx

from mmwave_agents import evaluate, improve, train
from mmwave_agents.checkpoint import Checkpoint
from mmwave_agents.early_stopping import while_improving
from mmwave_agents.handover.staged import Chooser
from mmwave_agents.handover.staged_training import future_labels, soft_labels
from mmwave_gym import Recording
from tests.city.towns import street_corner

CITY, RECORDED = "BeamHO-City-v0", "BeamHO-Recorded-v0"
BRIEF = {"samples": 20_000, "validation_samples": 2000, "closed_loop_samples": 4000}
BRIEF |= {"positioning_epochs": 2, "rounds": 2, "margin": 1}


def test_labels_are_equation_2_and_stop_at_the_end_of_a_walk():
    power = np.random.default_rng(0).normal(-80, 5, (70, 9)).astype(np.float32)
    expected = [
        np.argmax(0.9 ** np.arange(len(walk[t : t + 18])) @ walk[t : t + 18])
        for walk in (power[:45], power[45:])
        for t in range(len(walk))
    ]
    assert future_labels(power, np.array([0, 45, 70]), 0.9).tolist() == expected


def test_soft_labels_weigh_only_beams_near_the_strongest():
    np.testing.assert_allclose(soft_labels(np.array([[-60, -63, -64.1]])), [[0.8, 0.2, 0]], 1e-5)


def test_the_network_is_figure_4_with_true_convolutions():
    network, rng = Chooser(224, 0), np.random.default_rng(0)
    shapes = [layer.kernel.shape for layer in network.head.dense]
    assert shapes == [(450, 450), (450, 225), (225, 224)]
    for variable in (*network.kernels, *network.biases):
        variable[...] = rng.normal(0.1, 0.3, variable.shape).astype(np.float32)
    history = rng.uniform(-85, -60, (2, 9, 224)).astype(np.float32)
    x = (history - history[:, -1:].max(axis=2, keepdims=True) + 30) / 10
    x = x.transpose(0, 2, 1).reshape(-1, 9, 1)
    for kernel, bias, padding in zip(
        network.kernels, network.biases, ("SAME", "SAME", "VALID"), strict=True
    ):
        x = jax.lax.conv_general_dilated(
            x, kernel[...], (1,), padding, dimension_numbers=("NWC", "WIO", "NWC")
        )
        x = nnx.relu(x + bias[...])
    serving, place = np.array([0, 7]), rng.normal(size=(2, 2))
    expected = network.head(np.hstack([x.reshape(2, 224), np.eye(224)[serving], place]))
    np.testing.assert_allclose(network(history, serving, place), expected, rtol=1e-4, atol=1e-3)


def test_training_stops_when_validation_does_and_keeps_the_best():
    losses = [5, 3, 2, 2.5, 1.995, 1, 1]
    stopped = while_improving(
        Checkpoint(None, {}), "", np.array(-1), 7, lambda s, _: s + 1, losses.__getitem__
    )
    assert (stopped.state, stopped.losses) == (4, losses[:5])


def test_training_resumes_to_the_same_weights(tmp_path, interrupt):
    def call(checkpoint=tmp_path / "kept"):
        return train("staged", CITY, 0, BRIEF, checkpoint, scenario=street_corner())

    interrupt(call, writes=5)
    resumed, straight = call().arrays(), call(None).arrays()
    assert all(np.array_equal(array, straight[name]) for name, array in resumed.items())


def test_the_cycle_promotes_a_better_model_and_only_that():
    data = {"scenario": street_corner()}
    first = improve(train("3gpp", CITY, **data), CITY, 0, BRIEF, **data)
    assert (first.promoted, first.agent.name) == (True, "staged")
    ruined = improve(first.agent, CITY, 1, BRIEF | {"margin": 100}, **data)
    assert not ruined.promoted
    assert ruined.agent.weights is first.agent.weights


def test_it_learns_from_a_recording_without_positions():
    phase = np.arange(6000)[:, None] / 25 + np.arange(4) * np.pi / 2
    data = {"recording": Recording(-80 + 8 * np.sin(phase)), "noise_db": 4}
    agent = train("staged", RECORDED, options={"rounds": 3}, split="all", **data)
    rule = train("3gpp", RECORDED, **data)
    regrets = [
        evaluate(one, RECORDED, seed=1, split="test", **data)["regret"].mean
        for one in (agent, rule)
    ]
    assert regrets[0] < 0.5 * regrets[1]
    with pytest.raises(ValueError, match="without positions"):
        agent.locate(np.zeros(8))

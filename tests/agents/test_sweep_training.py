"""Short trainings: they learn, repeat, resume and keep away from test data."""

import jax.numpy as jnp
import numpy as np
import pytest

from mmwave_agents import evaluate, select_probes, train
from mmwave_agents.adabound import adabound
from mmwave_agents.sweep.deepia_paper import Network
from mmwave_agents.sweep.predictors import PaperPredictor
from mmwave_gym import Recording

LOS, RECORDED = "BeamIA-LoS-v0", "BeamIA-Recorded-v0"
BRIEF = {"deepia-paper": {"receivers": 40_000, "epochs": 3}, "deepia": {"steps": 400, "width": 32}}


def same_weights(one, other):
    return all(np.array_equal(array, other.arrays()[key]) for key, array in one.arrays().items())


def test_adabound_equals_a_plain_reference():
    rng, optimiser = np.random.default_rng(0), adabound(0.01, 0.2, 0.05)
    state, mean, square = optimiser.init(jnp.zeros(3)), 0, 0
    for t in range(1, 40):
        # The first weight meets the upper bound, and the last the lower.
        grad = rng.normal(size=3) * [1e-4, 0.05, 100]
        mean, square = 0.9 * mean + 0.1 * grad, 0.999 * square + 0.001 * grad**2
        rate = 0.01 * (mean / (1 - 0.9**t)) / np.sqrt(square / (1 - 0.999**t)) / mean
        bounded = np.clip(rate, 0.2 - 0.2 / (0.05 * t + 1), 0.2 + 0.2 / (0.05 * t))
        step, state = optimiser.update(jnp.array(grad), state)
        np.testing.assert_allclose(step, -bounded * mean, rtol=1e-3)


def test_folding_batch_norm_keeps_the_logits():
    network, rng = Network(7, 24, seed=0), np.random.default_rng(0)
    for norm in network.norms:
        for variable in (norm.scale, norm.bias, norm.mean, norm.var):
            variable[...] = jnp.array(rng.uniform(0.5, 1.5, variable.shape), jnp.float32)
    network.eval()
    inputs = rng.random((50, 7), np.float32)
    agent = PaperPredictor(train("cbs", LOS).task, {}, range(7), network.folded())
    assert [layer.bias.size for layer in agent.layers] == [32, 64, 128, 64, 32, 24]
    np.testing.assert_allclose(agent.logits(inputs), network(inputs), atol=1e-4)


@pytest.mark.parametrize("name", BRIEF)
def test_it_learns_and_resumes_to_the_same_weights(name, tmp_path, interrupt):
    agent = train(name, LOS, options=BRIEF[name])
    assert evaluate(agent, LOS, 5000)["accuracy"].mean > 0.85

    def call(seed=0):
        return train(name, LOS, seed, BRIEF[name], tmp_path / "checkpoint")

    interrupt(call, writes=2)
    assert same_weights(call(), agent)
    with pytest.raises(ValueError, match="another seed"):
        call(seed=1)
    assert not same_weights(train(name, LOS, 1, BRIEF[name]), agent)


def passes(seed=0):
    """Ten passes through a fan of 16 beams, in relative units, with weak beams unheard."""
    rng = np.random.default_rng(seed)
    angle = np.tile(np.linspace(0, 15, 60), 10)[:, None] + rng.normal(0, 0.2, (600, 1))
    power_db = 30 - 0.4 * (angle - np.arange(16)) ** 2 + rng.normal(0, 2, (600, 1))
    return np.where(power_db > 5, power_db, np.nan), np.arange(600) // 60


def test_deepia_learns_a_small_recording_without_its_test_split():
    power_db, sequence = passes()
    recording, probes = Recording(power_db, sequence=sequence), [1, 5, 10, 14]
    agent = train("deepia", RECORDED, 0, BRIEF["deepia"], recording=recording, probes=probes)
    assert evaluate(agent, RECORDED, recording=recording)["power_loss_db"].mean < 0.1
    power_db[recording.split_rows("test")] = 0
    blinded = Recording(power_db, sequence=sequence)
    assert same_weights(
        agent, train("deepia", RECORDED, 0, BRIEF["deepia"], recording=blinded, probes=probes)
    )
    on_all = train(
        "deepia", RECORDED, 0, BRIEF["deepia"], recording=blinded, probes=probes, split="all"
    )
    assert not same_weights(agent, on_all)
    with pytest.raises(ValueError, match="has seen the test split"):
        evaluate(on_all, RECORDED, recording=blinded)

    weaker = Recording(passes()[0] - 60, sequence=sequence)
    assert evaluate(agent, RECORDED, recording=weaker)["power_loss_db"].mean < 0.5


def telling():
    """Beams 2 and 5 each give one bit of which other beam is best, and lie by less than it does."""
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (4000, 2))
    power_db = rng.normal(-70, 0.3, (4000, 6))
    power_db[:, [2, 5]] += np.where(bits, -10, -30)
    power_db[np.arange(4000), np.array([0, 1, 3, 4])[bits @ [1, 2]]] += 3
    return Recording(power_db)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("fast", {"steps": 300, "validation_sweeps": 2000}),
        ("sfs", {"steps": 150, "width": 16, "depth": 1, "variation": 0}),
    ],
)
def test_selection_finds_the_telling_beams_and_resumes(method, options, tmp_path, interrupt):
    def call():
        return select_probes(
            "deepia", RECORDED, 2, method, 0, options, tmp_path / "kept",
            recording=telling(), noise_db=2.0,
        )  # fmt: skip

    interrupt(call, writes=2)
    assert sorted(call()) == [2, 5]


def test_evenly_spaced_selection():
    assert select_probes("cbs", LOS, 5, "msb") == [0, 4, 9, 14, 19]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: train("deepai", LOS), "'deepia'"),
        (lambda: train("cbs", "CartPole-v1"), "BeamIA-LoS-v0"),
        (lambda: train("cbs", LOS, seed=-1), "seed"),
        (lambda: train("cbs", LOS, options={"steps": 1}), "takes none"),
        (lambda: train("deepia", LOS, options={"epochs": 1}), "takes steps"),
        (lambda: train("deepia", LOS, options={"steps": 0}), "steps must be"),
        (lambda: select_probes("deepia", LOS, 25), "count"),
        (lambda: select_probes("deepia", LOS, 3, budget=3), "budget"),
    ],
)
def test_bad_requests_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()

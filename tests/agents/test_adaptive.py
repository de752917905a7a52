"""The adaptive agent: short trainings, and the shipped weights."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

from mmwave_agents import evaluate, load, pretrained, train
from mmwave_gym import Recording, sweep_time_s

LOS, NLOS, RECORDED = "BeamIA-LoS-v0", "BeamIA-NLoS-v0", "BeamIA-Recorded-v0"
BRIEF = {"steps": 240, "batch_size": 128, "width": 32, "depth": 2, "prototypes": 200}


def same_arrays(one, other):
    return all(np.array_equal(array, other.arrays()[key]) for key, array in one.arrays().items())


def played(agent, env):
    """Each round's probes, and the last observations."""
    observations, _ = env.reset(seed=0)
    probes = []
    for _ in range(env.task.settings.rounds):
        probes.append(agent.predict(observations)[0])
        observations = env.step(probes[-1])[0]
    return np.array(probes), observations


def passes(seed=0):
    """Ten passes through a fan of 32 beams, whose ripple decides between neighbours."""
    rng = np.random.default_rng(seed)
    angle = np.tile(np.linspace(0, 31, 60), 10)[:, None] + rng.normal(0, 0.3, (600, 1))
    power_db = 12 * np.exp(-(((angle - np.arange(32)) / 6) ** 2)) + rng.normal(0, 2, (600, 1))
    return power_db + rng.normal(0, 0.3, power_db.shape), np.arange(600) // 60


def test_it_learns_resumes_to_the_same_weights_and_is_saved_whole(tmp_path, interrupt):
    settings = {"budget": 12, "beams_per_step": 4}
    agent = train("adaptive", NLOS, options=BRIEF, **settings)
    # No twelve evenly spaced probes reach this.
    assert evaluate(agent, NLOS, 8000)["accuracy"].mean > 0.69

    def call():
        return train("adaptive", NLOS, 0, BRIEF, tmp_path / "checkpoint", **settings)

    interrupt(call, writes=3)
    assert same_arrays(call(), agent)

    agent.save(tmp_path / "agent.npz")
    opened, env = load(tmp_path / "agent.npz"), gym.make_vec(NLOS, 100, **settings)
    (probes, finished), (again, _) = played(agent, env), played(opened, env)
    np.testing.assert_array_equal(probes, again)
    np.testing.assert_array_equal(opened.scores(finished), agent.scores(finished))
    np.testing.assert_array_equal(agent.predict(finished)[0], agent.rank(finished)[:, :4])


def test_on_a_recording_it_beats_fixed_probes_without_repeats_or_test_data():
    power_db, sequence = passes()
    recording, options = Recording(power_db, sequence=sequence), BRIEF | {"variation": 0.5}
    agent = train("adaptive", RECORDED, 0, options, recording=recording, budget=6)
    fixed = train("adaptive", RECORDED, 0, options, recording=recording, probes=range(3, 32, 5))
    ours, theirs = (evaluate(one, RECORDED, recording=recording) for one in (agent, fixed))
    assert ours["power_loss_db"].mean < 0.6 * theirs["power_loss_db"].mean < 0.3
    assert theirs["sweep_time_ms"].mean == 1e3 * sweep_time_s(6)

    env = gym.make_vec(RECORDED, 200, recording=recording, budget=6, split="test")
    assert env.task.probe_counts(played(agent, env)[1]).max() == 1
    assert len(set(agent.belief.opening(20))) == 20

    weaker = Recording(power_db - 30, sequence=sequence)
    assert evaluate(agent, RECORDED, recording=weaker)["power_loss_db"].mean < 0.5
    power_db[recording.split_rows("test")] = 0
    blinded = Recording(power_db, sequence=sequence)
    assert same_arrays(agent, train("adaptive", RECORDED, 0, options, recording=blinded, budget=6))


@pytest.mark.parametrize(
    ("env_id", "settings", "least"),
    [
        (LOS, {"budget": 5}, 0.99),
        (NLOS, {"budget": 12}, 0.78),
        (NLOS, {"budget": 24}, 0.92),
        (NLOS, {"budget": 24, "beams_per_step": 12}, 0.91),
    ],
)
def test_shipped_agents_reach_their_accuracy_and_pay_for_each_round(env_id, settings, least):
    agent = pretrained("adaptive", env_id, **settings)
    kpis, task = evaluate(agent, env_id, 16_000), agent.task.settings
    assert kpis["accuracy"].mean > least
    assert kpis["sweep_time_ms"].mean == 1e3 * sweep_time_s(task.budget, rounds=task.rounds)


def test_a_batch_at_mixed_stages_equals_its_rows():
    agent, env = pretrained("adaptive", LOS, budget=5), gym.make(LOS, budget=5)
    rows = [env.reset(seed=0)[0]]
    for _ in range(5):
        rows.append(env.step(agent.predict(rows[-1])[0])[0])
    assert agent.predict(np.array(rows))[0].tolist() == [agent.predict(row)[0] for row in rows]


def test_another_way_of_probing_is_refused_and_another_channel_is_played():
    agent = pretrained("adaptive", NLOS, budget=12)
    for other, message in (
        ({"beams": 32}, "24 beams"),
        ({"budget": 8}, "budget=12.*has budget=8"),
        ({"beams_per_step": 2}, "beams_per_step=1.*beams_per_step=2"),
        ({"probes": range(12)}, "has the fixed probes"),
    ):
        with pytest.raises(ValueError, match=message):
            evaluate(agent, NLOS, 10, **other)
    for other in ({"snapshots": 2}, {"reward": "power_loss"}, {"shadowing_db": 5}):
        with pytest.raises(ValueError, match="Train your own"):
            pretrained("adaptive", NLOS, budget=12, **other)
    assert evaluate(agent, NLOS, 2000, shadowing_db=5)["accuracy"].mean > 0.85


def test_it_plays_without_jax():
    program = (
        "import sys, mmwave_agents as m\n"
        f"m.evaluate(m.pretrained('adaptive', '{LOS}', budget=5), '{LOS}', 10)\n"
        "assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)

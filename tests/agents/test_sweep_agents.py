"""Playing, saving and opening sweep agents."""

import json
import pickle

import gymnasium as gym
import numpy as np
import pytest

from mmwave_agents import evaluate, load, pretrained, storage, train
from mmwave_agents.shipped import FOLDER, SHIPPED

LOS, NLOS = "BeamIA-LoS-v0", "BeamIA-NLoS-v0"
MSB_7 = [0, 3, 6, 10, 13, 17, 20]


def episode(agent, env, seed):
    observation, _ = env.reset(seed=seed)
    actions, state, ended = [], None, False
    while not ended:
        action, state = agent.predict(observation, state)
        assert action in env.action_space
        actions.append(action.tolist())
        observation, _, ended, _, _ = env.step(action)
    return actions


@pytest.mark.parametrize(
    ("name", "env_id", "budget", "least"),
    [
        ("deepia-paper", LOS, 7, 0.99),
        ("deepia-paper", NLOS, 24, 0.70),
        ("deepia", LOS, 7, 0.995),
        ("deepia", NLOS, 24, 0.885),
    ],
)
def test_shipped_agents_reach_their_accuracy(name, env_id, budget, least):
    agent = pretrained(name, env_id, budget=budget)
    assert evaluate(agent, env_id, 50_000, probes=agent.probes)["accuracy"].low > least


def test_every_shipped_file_is_reached():
    assert {path.stem for path in FOLDER.iterdir()} == set(SHIPPED)
    for name, env_id, keywords in SHIPPED.values():
        assert pretrained(name, env_id, **keywords).name == name


@pytest.mark.parametrize("other", [{"budget": 9}, {"snapshots": 4}, {"cell_size_m": 90}])
def test_weights_for_another_task_are_not_handed_out(other):
    with pytest.raises(ValueError, match="Train your own with mmwave_agents.train"):
        pretrained("deepia", LOS, **other)


@pytest.mark.parametrize("name", ["cbs", "deepia-paper", "deepia"])
def test_each_way_of_probing_ends_in_the_same_choice(name):
    stepwise = episode(pretrained(name, LOS), gym.make(LOS), 3)
    assert stepwise[:7] == MSB_7
    fixed = pretrained(name, LOS, probes=MSB_7)
    assert episode(fixed, gym.make(LOS, probes=MSB_7[::-1]), 3) == stepwise[7:]
    assert episode(fixed, gym.make(LOS), 3) == stepwise
    sweep, ranking = episode(
        pretrained(name, LOS, beams_per_step=7), gym.make(LOS, beams_per_step=7), 3
    )
    assert (sweep, ranking[0], len(set(ranking))) == (MSB_7, stepwise[7], 7)


def test_cbs_ranks_the_probed_beams_by_level_even_below_zero():
    observation = np.zeros(48, np.float32)
    observation[[2, 5]], observation[[26, 29]] = [-0.5, -0.2], 1
    agent = train("cbs", LOS, probes=[2, 5])
    assert agent.predict(observation)[0] == 5
    assert agent.rank(observation)[:3].tolist() == [5, 2, 0]


def test_a_batch_at_mixed_stages_equals_its_rows():
    agent, env = pretrained("deepia", LOS), gym.make(LOS)
    rows = [env.reset(seed=0)[0], *(env.step(beam)[0] for beam in MSB_7)]
    assert agent.predict(np.array(rows))[0].tolist() == [agent.predict(row)[0] for row in rows]


def test_a_layout_that_cannot_be_read_is_refused_and_any_other_is_played():
    agent = pretrained("deepia", LOS, probes=MSB_7)
    for other, message in (
        ({"beams": 32}, "24 beams"),
        ({"budget": 8}, "budget of 8"),
        ({"probes": range(7)}, "reads the 7 probes"),
    ):
        with pytest.raises(ValueError, match=message):
            evaluate(agent, LOS, 10, **other)
    for probes in (range(7), MSB_7[:3]):
        with pytest.raises(ValueError, match="reads the 7 probes"):
            agent.predict(gym.make(LOS, probes=probes).reset()[0])
    for bad, message in ((np.zeros(47), "shape"), (np.full(48, np.nan), "NaN")):
        with pytest.raises(ValueError, match=message):
            agent.predict(bad)
    assert 0.05 < evaluate(agent, NLOS, 2000)["accuracy"].mean < 0.5


@pytest.mark.parametrize("name", ["cbs", "deepia-paper", "deepia"])
def test_a_saved_agent_opens_whole(name, tmp_path):
    agent, path = pretrained(name, LOS, probes=MSB_7), tmp_path / "new" / "any name.v1"
    agent.save(path)
    opened = load(path)
    assert (type(opened), opened.task, opened.training) == (type(agent), agent.task, agent.training)
    observations, _ = gym.make_vec(LOS, 200, probes=MSB_7).reset(seed=0)
    np.testing.assert_array_equal(opened.scores(observations), agent.scores(observations))


def test_files_that_are_no_agents_are_refused(tmp_path):
    path = tmp_path / "agent.npz"
    train("cbs", LOS).save(path)
    header, whole = storage.read(path, "agent")[0], path.read_bytes()
    for content in (b"", whole[:-30], pickle.dumps({})):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a whole mmwave-agents agent file"):
            load(path)
    for change, message in (({"version": 2}, "version 2.*upgrade"), ({"agent": "x"}, "later")):
        np.savez(path, header=np.frombuffer(json.dumps(header | change).encode(), np.uint8))
        with pytest.raises(ValueError, match=message):
            load(path)

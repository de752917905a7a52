"""The tracker, and what it has in common with `recurrent`."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from mmwave_agents import evaluate, load, pretrained, storage, train
from mmwave_agents.handover.cost_to_go import solve
from mmwave_gym import Recording
from mmwave_gym.handover import HandoverSettings
from mmwave_gym.sources.mobility import MOBILITIES
from mmwave_gym.sources.source import Ground
from tests.city.towns import street_corner

MADRID, CITY = "BeamHO-Madrid-v0", "BeamHO-City-v0"


@pytest.fixture(scope="module")
def tracker():
    return pretrained("tracker", MADRID)


@pytest.mark.parametrize(("cells", "full_cost"), [([0, 0], 10), ([0, 1], 16)])
def test_the_table_foresees_a_shadow_for_those_who_walk_towards_it(cells, full_cost):
    # Along a corridor of 200 m, beam 0 leads by 0.1 dB, until it drops by 30 dB half way.
    room_m = np.pad(np.ones((1, 200), np.float32), 1, constant_values=-1)
    power_dbm = np.where(np.arange(200)[:, None] < 100, [-60, -60.1], [-90, -60]).astype("f4")
    ground = Ground(
        power_dbm=power_dbm,
        grid=np.arange(200)[None],
        origin_m=(0.5, 0.5),
        resolution_m=1.0,
        room_m=room_m,
        room_corner_m=(-1, -1),
        room_resolution_m=1.0,
        start_m=np.array([[5.0, 0.5]]),
        mobility=MOBILITIES["pedestrian"],
    )
    table = solve(ground, np.array(cells), HandoverSettings(cell_change_cost=6), step_m=0.5)
    assert table.beams[90].tolist() == [0, 1]
    eastwards_db, westwards_db = table.lead[90, [0, 8]] * (16 / 255)
    # Beam 1 saves the change, and costs 0.1 dB for 20 steps.
    np.testing.assert_allclose(eastwards_db, [0, full_cost - 2], atol=0.2)
    assert westwards_db[0] > 0 == westwards_db[1]


@pytest.mark.parametrize("noise_db", [3, 5])
def test_its_regret_is_under_a_fifth_of_the_tuned_rules(tracker, noise_db):
    assert tracker.knows_model
    agents = tracker, pretrained("a3-tuned", MADRID, noise_db=noise_db)
    ours, theirs = (evaluate(a, MADRID, 24, noise_db=noise_db)["regret_per_step"] for a in agents)
    assert ours.mean < 0.2 * theirs.mean


def test_it_finds_the_user_again_after_a_jump(tracker):
    env, state = gym.make_vec(MADRID, 16, privileged=True), None
    for seed in (0, 100):
        observations, info = env.reset(seed=seed)
        for _ in range(40):
            actions, state = tracker.predict(observations, state)
            errors_m = np.linalg.norm(tracker.position_m(state) - info["position_m"], axis=1)
            observations, *_, info = env.step(actions)
        assert np.median(errors_m) < 0.5
        assert np.count_nonzero(errors_m > 5) <= 1


def test_with_a_wrong_map_it_falls_back_on_the_reports():
    twin = street_corner()
    first, second = twin.stations
    stations = [replace(first, power_dbm=12), replace(second, bearing_deg=10)]
    world = {"scenario": replace(twin, stations=stations)}
    agents = [train("tracker", CITY, scenario=s) for s in (world["scenario"], twin)]
    agents.append(train("3gpp", CITY, **world))
    right, wrong, rule = (evaluate(a, CITY, 8, **world)["regret_per_step"].mean for a in agents)
    assert right < wrong < rule


def test_it_refuses_what_it_cannot_read(tracker, tmp_path):
    with pytest.raises(ValueError, match="a report holds only a few"):
        evaluate(tracker, "BeamHO-MadridNR-v0", 1)
    with pytest.raises(ValueError, match="needs a radio map, and the recorded source has none"):
        train("tracker", "BeamHO-Recorded-v0", recording=Recording(np.zeros((50, 3))))
    train("tracker", CITY, scenario=street_corner()).save(tmp_path / "agent")
    header, arrays = storage.read(tmp_path / "agent", "agent")
    storage.write(tmp_path / "agent", "agent", header, arrays | {"beams": arrays["beams"] + 64})
    with pytest.raises(ValueError, match="do not fit together"):
        load(tmp_path / "agent")


@pytest.mark.parametrize("name", ["recurrent", "tracker"])
def test_a_saved_agent_plays_a_copy_as_it_would_in_a_batch_and_forgets_at_a_reset(name, tmp_path):
    agent = pretrained(name, MADRID, history=2)
    agent.save(tmp_path / "agent")
    loaded, env = load(tmp_path / "agent"), gym.make_vec(MADRID, 3, history=2)
    observations, _ = env.reset(seed=0)
    state, alone = None, None
    for step in range(60):
        starts = np.array([False, step == 20, False])
        before = state and [part.copy() for part in state]
        actions, following = agent.predict(observations, state, starts)
        np.testing.assert_equal(state, before and tuple(before))
        action, alone = loaded.predict(observations[1], None if starts[1] else alone)
        assert action == actions[1]
        state, observations = following, env.step(actions)[0]
    for ours, theirs in zip(alone, state, strict=True):
        np.testing.assert_allclose(ours[0], theirs[1], atol=1e-3)
    with pytest.raises(ValueError, match="candidates=4"):
        evaluate(agent, MADRID, 1, candidates=4)

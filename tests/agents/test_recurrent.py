import subprocess
import sys
from itertools import product

import gymnasium as gym
import numpy as np
import pytest

from mmwave_agents import evaluate, pretrained, train
from mmwave_agents.handover.lessons import Lessons, hindsight
from mmwave_agents.handover.logs import validation_regret, with_long_walks
from mmwave_agents.handover.recurrent_training import expected_return
from mmwave_agents.handover.shortlist import FILTERS, Shortlister, levels_db
from mmwave_agents.problem import Problem, derive_seed
from mmwave_gym import Recording
from tests.city.towns import street_corner

MADRID, CITY, RECORDED = "BeamHO-Madrid-v0", "BeamHO-City-v0", "BeamHO-Recorded-v0"
BRIEF = {"samples": 400_000, "validation_samples": 2000, "width": 16}
COSTS = {"handover_cost": 2, "cell_change_cost": 30}


def test_hindsight_is_the_best_of_all_paths_and_stops_at_the_end_of_a_walk():
    power = np.random.default_rng(0).normal(-80, 5, (1, 7, 4)).astype(np.float32)
    cells, ahead = np.array([0, 1, 1, 0], np.int32), np.empty_like(power)
    of_cells = np.empty((1, 7, 2), np.float32)
    hindsight(power, np.arange(7)[None] % 5 == 0, cells, (3.0, 4.0), ahead, of_cells)
    assert np.abs(of_cells + 2).max() <= 2
    assert np.abs(ahead - of_cells[..., cells] + 1.5).max() <= 1.501

    def best(beam, rows):
        paths = np.array([(beam, *rest) for rest in product(range(4), repeat=len(rows))])
        costs = 3 * (np.diff(paths) != 0) + 4 * (np.diff(cells[paths]) != 0)
        return (rows[np.arange(len(rows)), paths[:, 1:]] - costs).sum(axis=1).max()

    for t in range(7):
        values = np.array([best(beam, power[0, t + 1 : 5 if t < 5 else 7]) for beam in range(4)])
        np.testing.assert_allclose(ahead[0, t], values - values.max(), atol=1e-3)


def test_the_expected_return_is_the_mean_over_all_paths():
    rng = np.random.default_rng(0)
    value, power = rng.normal(0, 3, (2, 3, 2, 1))
    cost, ahead = rng.uniform(0, 4, (3, 2, 2, 1)), rng.normal(size=(2, 1))
    odds = np.exp((value[:, None] - cost) / 0.7)
    expected, likeliest = 0, 0
    for path in product(range(2), repeat=3):
        steps = np.arange(3), (0, *path[:-1]), path
        chance = (odds / odds.sum(axis=2, keepdims=True))[steps].prod()
        expected += chance * (power[np.arange(3), path].sum() - cost[steps].sum() + ahead[path[-1]])
    for t in range(3):
        likeliest = odds[t, likeliest].argmax()
    found, place = expected_return(value, cost, power, ahead, 0.7)
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    assert place == likeliest


def test_the_shortlist_has_the_serving_beam_and_then_the_most_promising():
    shortlister = Shortlister((0, 1, 0, 1, 0), 3)
    means = np.zeros((1, *shortlister.shape), np.float32)
    steady = np.float32([[-60, -70, -65, -200, -90]])
    for age in range(50):
        listed = shortlister(steady, np.array([4]), np.float32([age]), means)
    assert listed.beams.ravel().tolist() == [4, 0, 2]
    np.testing.assert_allclose(levels_db(listed.features).ravel(), [-30, 0, -5], atol=1e-3)
    np.testing.assert_allclose(means[0, :, 5:], [[-215 / 3, -90]] * FILTERS, atol=1e-3)
    emerged = shortlister(steady + np.float32([0, 0, 0, 150, 0]), np.array([4]), np.ones(1), means)
    assert emerged.beams.ravel().tolist() == [4, 0, 3]


def test_lessons_of_a_recording_hold_its_training_sequences_with_the_stated_noise():
    table = np.arange(200.0)[:, None] / 4 - 90 + np.zeros(3)
    recording = Recording(table, sequence=np.arange(200) // 20)
    problem = Problem(RECORDED, {"recording": recording, "noise_db": 2})
    lessons, rng = Lessons(problem, ["train"], 64, 32, variety=0), np.random.default_rng(0)
    lessons.draw(rng)
    assert set(lessons.power_dbm.ravel()) == set(table[recording.split_rows("train"), 0])
    serving = np.zeros(64, int)
    _, piece = lessons.pieces(slice(64), Shortlister((0, 0, 0), 2), serving, rng)
    assert piece.fresh.all(axis=1).nonzero()[0].tolist() == [4]
    assert (piece.report_dbm - piece.true_power_dbm).std() == pytest.approx(2, rel=0.05)


@pytest.fixture(scope="module")
def trained():
    return train("recurrent", CITY, 0, BRIEF, scenario=street_corner(), **COSTS)


def test_it_learns_the_costs_and_beats_the_tuned_rule(trained):
    data = {"scenario": street_corner()}
    rule = train("a3-tuned", CITY, options={"samples": 8000}, **data, **COSTS)
    ours, theirs = (evaluate(agent, CITY, 16, **data) for agent in (trained, rule))
    assert ours["regret_per_step"].high < theirs["regret_per_step"].low


def test_training_resumes_to_the_same_weights(trained, tmp_path, interrupt):
    def call():
        return train("recurrent", CITY, 0, BRIEF, tmp_path / "k", scenario=street_corner(), **COSTS)

    interrupt(call, writes=4)
    straight = trained.arrays()
    assert all(np.array_equal(array, straight[name]) for name, array in call().arrays().items())


def test_on_a_recording_it_keeps_its_best_round():
    phase = np.arange(1500)[:, None] / 15 + np.arange(64)
    table = 8 * np.sin(phase) - 70 - 30 * (np.arange(64) > 3)
    data = {"recording": Recording(table, cell=np.arange(64) // 32), "noise_db": 3}
    agent = train("recurrent", RECORDED, 0, BRIEF, **data, **COSTS)
    regrets = agent.training["validation_regret_per_step"]
    assert len(regrets) > 1
    held = with_long_walks(Problem(RECORDED, data | COSTS), "validation")
    assert validation_regret(agent, held, 1, derive_seed(0, "train")) == min(regrets)
    rule = train("3gpp", RECORDED, **data, **COSTS)
    ours, theirs = (evaluate(a, RECORDED, **data)["regret_per_step"].mean for a in (agent, rule))
    assert ours < theirs
    with pytest.raises(ValueError, match="validation split"):
        train("recurrent", RECORDED, split="validation", **data)


@pytest.mark.parametrize("noise_db", [3, 5])
def test_shipped_weights_have_under_four_tenths_of_the_tuned_rules_regret(noise_db):
    agents = (pretrained(name, MADRID, noise_db=noise_db) for name in ("recurrent", "a3-tuned"))
    ours, theirs = (evaluate(a, MADRID, 32, seed=1)["regret_per_step"] for a in agents)
    assert ours.high < 0.4 * theirs.mean


def test_it_keeps_its_trained_costs_under_procedures():
    agents = pretrained("recurrent", MADRID), pretrained("3gpp", MADRID)
    ours, theirs = (evaluate(a, "BeamHO-MadridNR-v0", 16, episode_steps=300) for a in agents)
    assert ours["handovers_per_minute"].mean < theirs["handovers_per_minute"].mean / 3


@pytest.mark.parametrize("change", [{"speed_m_s": 0}, {"mobility": "vehicle"}, {"noise_db": 6}])
def test_shipped_weights_stay_sane_away_from_their_training(change):
    agents = pretrained("recurrent", MADRID), pretrained("a3-tuned", MADRID)
    ours, theirs = (evaluate(a, MADRID, 12, **change)["regret_per_step"].mean for a in agents)
    assert ours < theirs


def test_it_plays_without_jax(trained, tmp_path):
    trained.save(tmp_path / "agent")
    observation, _ = gym.make(CITY, scenario=street_corner()).reset(seed=0)
    code = (
        f"import sys, mmwave_agents; agent = mmwave_agents.load({str(tmp_path / 'agent')!r});"
        f"print(agent.predict({observation.tolist()})[0], 'jax' in sys.modules)"
    )
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert shown.split() == [str(trained.predict(observation)[0]), "False"]

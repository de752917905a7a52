import numpy as np
import pytest
from scipy import stats

from mmwave_agents import evaluate, train
from mmwave_agents.evaluation import play
from mmwave_agents.intervals import estimate
from mmwave_gym import Recording, sweep_time_s

LOS, NLOS, RECORDED = "BeamIA-LoS-v0", "BeamIA-NLoS-v0", "BeamIA-Recorded-v0"


class Stranger:
    """A model with nothing but Stable-Baselines3's `predict`."""

    def __init__(self, action):
        self.action, self.starts = action, []

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        self.starts.append(bool(episode_start.all()))
        return np.array([self.action] * len(observation)), state


def test_intervals_equal_scipys():
    values = np.random.default_rng(0).normal(size=60)
    assert estimate(values)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    by_group = stats.ttest_1samp(values.reshape(6, 10).mean(1), 0).confidence_interval()
    assert estimate(values, np.arange(60) // 10)[1:] == pytest.approx(by_group)
    for hits in (0, 17, 60):
        wilson = stats.binomtest(hits, 60).proportion_ci(method="wilson")
        assert estimate(np.arange(60) < hits)[1:] == pytest.approx(wilson, abs=1e-6)


def test_a_recording_is_scored_once_for_each_test_sample():
    power_db = np.random.default_rng(0).normal(-70, 5, (500, 1000))
    recording = Recording(power_db, sequence=np.arange(500) // 10)
    for split in ("test", "all"):
        rows = recording.power_db[recording.split_rows(split)]
        by_sequence = (rows.max(1) - rows[:, 3]).reshape(-1, 10).mean(1)
        given = {} if split == "test" else {"split": split}
        lost = evaluate(Stranger(3), RECORDED, 7, recording=recording, **given)["power_loss_db"]
        interval = stats.ttest_1samp(by_sequence, 0).confidence_interval()
        assert lost == pytest.approx((by_sequence.mean(), *interval), rel=1e-5)


def test_top_k_is_about_the_ranking_and_not_about_neighbours():
    recording = Recording(np.tile([-70, -60.5, -60, -70, -70, -70], (10, 1)))
    keywords = {"recording": recording, "budget": 3, "beams_per_step": 3}
    neighbours = evaluate(Stranger([1, 3, 4]), RECORDED, **keywords)
    third = evaluate(Stranger([5, 0, 2]), RECORDED, **keywords)
    names = ("accuracy", "top_2_accuracy", "top_3_accuracy", "within_1_db")
    assert [neighbours[name].mean for name in names] == [0, 0, 0, 1]
    assert [third[name].mean for name in names] == [0, 0, 1, 0]
    assert "top_5_accuracy" not in third


def test_only_probes_that_may_depend_on_feedback_wait_for_it():
    stranger = Stranger(0)
    assert evaluate(stranger, LOS, 10)["sweep_time_ms"].mean == 1e3 * sweep_time_s(7, rounds=7)
    assert stranger.starts == [True] + [False] * 7
    planned = evaluate(train("cbs", LOS), LOS, 10)
    assert planned["sweep_time_ms"].mean == pytest.approx(0.196, abs=0.001)
    assert planned["coherent_up_to_m_s"].mean == pytest.approx(299792458 / 28e9 / 0.196e-3, 0.01)


def test_agents_meet_the_same_episodes_and_seeds_share_none():
    cbs = train("cbs", LOS, budget=24)
    ours, theirs = play(cbs, LOS, 500), play(Stranger(0), LOS, 500)
    np.testing.assert_array_equal(ours.best_beam, theirs.best_beam)
    lost_db = [play(Stranger(0), LOS, 200, seed).power_loss_db for seed in (0, 1)]
    assert len(np.intersect1d(*lost_db)) < 20


def test_an_agent_brings_its_settings_and_keywords_override_them():
    agent = train("cbs", LOS, budget=12, beams=12, snapshots=4, shadowing_db=3.0)
    assert play(agent, LOS, 1).task == agent.task
    assert play(agent, LOS, 1, probes=[1, 2]).task.settings.budget == 2
    elsewhere = play(agent, NLOS, 1).task
    assert (elsewhere.settings.snapshots, dict(elsewhere.source_settings)["shadowing_db"]) == (
        4,
        10,
    )


@pytest.mark.parametrize("lengths", [(30, 60, 100, 400), (20, 20, 300), (2, 198)])
def test_intervals_over_unequal_sequences_cover_the_truth(lengths):
    rng, groups = np.random.default_rng(0), np.repeat(range(len(lengths)), lengths)
    runs = rng.normal(size=(400, len(lengths)))[:, groups] + rng.normal(size=(400, len(groups)))
    intervals = [estimate(values, groups) for values in runs]
    assert np.mean([one.low < 0 < one.high for one in intervals]) > 0.88
    assert estimate(np.ones(6, bool), np.arange(6) // 3).low < 0.7

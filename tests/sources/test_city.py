import pickle
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from mmwave_gym.sources.city import CitySource
from tests.city.towns import street_corner


@pytest.mark.parametrize(
    ("station", "beams"), [(0, slice(32)), (1, slice(32, 64)), ("all", slice(64))]
)
def test_an_episode_is_a_point_of_the_map(station, beams):
    scenario = street_corner()
    env = gym.make(
        "BeamIA-City-v0",
        scenario=scenario,
        station=station,
        noise_db=0,
        probes=[3],
        privileged=True,
    )
    for seed in range(20):
        observation, info = env.reset(seed=seed)
        expected = scenario.trace_power_dbm(info["position_m"])[beams]
        np.testing.assert_allclose(info["true_power_dbm"], expected, atol=1e-3)
        assert observation[3] == pytest.approx((expected[3] + 80) / 40, abs=1e-4)
        assert env.step(int(expected.argmax()))[1] == 1


def test_splits_are_disjoint_squares_whatever_the_station():
    squares = {}
    for split, share in [("train", 0.6), ("validation", 0.2), ("test", 0.2)]:
        sources = [CitySource(scenario=street_corner(), station=s) for s in (0, 1, "all")]
        position_m = np.vstack([source.receivers(split).position_m for source in sources])
        squares[split] = set(map(tuple, (position_m + 10) // 4))
        everyone = len(sources[2].receivers("all").rows)
        assert len(sources[2].receivers(split).rows) / everyone == pytest.approx(share, abs=0.05)
    assert len(set.union(*squares.values())) == sum(map(len, squares.values()))


def test_only_receivers_that_hear_a_beam_are_drawn():
    scenario = street_corner(diffraction=False, max_reflections=0)
    receivers = CitySource(scenario=scenario).receivers("all")
    assert 0 < len(receivers.rows) < 0.8 * len(receivers.power_dbm)
    assert receivers.power_dbm[receivers.rows].max(axis=1).min() > -140
    silent = replace(scenario, stations=[replace(scenario.stations[0], power_dbm=-100)])
    with pytest.raises(ValueError, match="hears station 0"):
        gym.make("BeamIA-City-v0", scenario=silent)


def test_madrid_offers_one_station_or_all_and_pickles_no_map():
    assert gym.make("BeamIA-Madrid-v0").action_space.n == 32
    env = gym.make("BeamIA-Madrid-v0", station="all")
    assert env.unwrapped.task.cells == tuple(np.arange(224) // 32)
    assert len(pickle.dumps(env)) < 500_000
    with pytest.raises(ValueError, match="from 0 to 6"):
        gym.make("BeamIA-Madrid-v0", station=7)


def test_two_halves_share_out_the_receivers():
    whole, west, east = (
        CitySource(scenario=street_corner(), area=area) for area in ("all", "west", "east")
    )
    left, right = west.receivers("all"), east.receivers("all")
    assert sorted([*left.rows, *right.rows]) == whole.receivers("all").rows.tolist()
    assert left.position_m[:, 0].max() < right.position_m[:, 0].min()
    assert len({whole.fingerprint, west.fingerprint, east.fingerprint}) == 3
    with pytest.raises(ValueError, match="area must be one of 'all', 'west'"):
        CitySource(scenario=street_corner(), area="left")

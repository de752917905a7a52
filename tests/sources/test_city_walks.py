"""How users move."""

import gymnasium as gym
import numpy as np
import pytest
import shapely

from mmwave_gym import Building, City, Scenario, Station


@pytest.fixture(scope="module")
def town():
    """A block with a courtyard, a turned L, and a wall far thinner than the map's squares."""
    turned = shapely.affinity.rotate(
        shapely.Polygon([(60, 10), (90, 10), (90, 20), (70, 20), (70, 45), (60, 45)]), 25
    )
    buildings = [
        Building(
            shapely.box(10, 10, 45, 45).exterior.coords[:],
            9,
            courtyards=[[(20, 20), (35, 20), (35, 35), (20, 35)]],
        ),
        Building(turned.exterior.coords[:], 15),
        Building([(10, 61.1), (80, 71.1), (80, 71.15), (10, 61.15)], 3),
    ]
    stations = [Station(position_m=(52, 55, 20), bearing_deg=0)]
    return Scenario(City(buildings), stations, resolution_m=4, bounds_m=(0, 0, 100, 90))


def tracks(env_id="BeamHO-City-v0", steps=500, copies=40, **keywords):
    """Positions as (walks, steps + 1, 2)."""
    env = gym.make_vec(env_id, copies, privileged=True, noise_db=0, **keywords)
    positions = [env.reset(seed=0)[1]["position_m"]]
    positions += [env.step(np.zeros(copies, int))[4]["position_m"] for _ in range(steps)]
    return np.stack(positions, axis=1)


@pytest.mark.parametrize(("mobility", "clearance_m"), [("pedestrian", 0.5), ("vehicle", 1.5)])
def test_users_keep_clear_of_walls_and_stay_on_the_map(town, mobility, clearance_m):
    walks = tracks(scenario=town, mobility=mobility)
    blocks = shapely.union_all([shapely.Polygon(b.footprint) for b in town.city.buildings])
    assert shapely.distance(shapely.multipoints(walks), blocks).min() >= clearance_m
    assert not shapely.intersects(shapely.linestrings(walks), blocks).any()
    assert ((walks > 0) & (walks < (100, 90))).all()


def test_each_user_has_a_pace_and_they_average_the_papers(town):
    paces_m = np.linalg.norm(np.diff(tracks(scenario=town, copies=300, steps=50), axis=1), axis=2)
    assert paces_m.mean() == pytest.approx(0.48, abs=0.015)
    assert paces_m.mean(axis=1).std() > 0.06


def test_halving_the_step_samples_the_same_walks(town):
    coarse, fine = tracks(scenario=town, steps=200), tracks(scenario=town, steps=400, step_s=0.18)
    np.testing.assert_allclose(fine[:, ::2], coarse, atol=1e-3)


def test_splits_have_other_walks(town):
    ends = [tracks(scenario=town, steps=20, split=split)[:, -1] for split in ("train", "test")]
    assert len(np.unique(np.vstack(ends), axis=0)) == 80


def test_walks_on_madrid_travel_far_and_reach_all_its_streets():
    walks = tracks("BeamHO-Madrid-v0", steps=1000, copies=200)
    assert np.median(np.ptp(walks, axis=1).min(axis=1)) > 60
    outdoors = Scenario.madrid().radio_map().position_m
    squares = [
        {*map(tuple, np.unique(xy // 10, axis=0))} for xy in (walks.reshape(-1, 2), outdoors)
    ]
    assert len(squares[0]) > 0.8 * len(squares[1])


def test_a_map_with_no_room_to_move_is_refused(town):
    narrow = Scenario(town.city, town.stations, resolution_m=1, bounds_m=(46, 10, 48, 40))
    with pytest.raises(ValueError, match="no open ground"):
        gym.make("BeamHO-City-v0", scenario=narrow)


@pytest.mark.parametrize(
    ("lower", "upper", "axis", "middle_m"), [("west", "east", 0, 50), ("south", "north", 1, 45)]
)
def test_users_keep_to_their_half_of_the_map(town, lower, upper, axis, middle_m):
    assert middle_m - 5 < tracks(scenario=town, area=lower)[..., axis].max() < middle_m
    assert middle_m + 5 > tracks(scenario=town, area=upper)[..., axis].min() > middle_m

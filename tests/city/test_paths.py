"""Physical identities of `trace_paths`, and agreement with a brute-force image method."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmwave_gym.city import Building, City, trace_paths, tracer
from mmwave_gym.radio.constants import SPEED_OF_LIGHT_M_S
from tests.city import brute_force
from tests.city.towns import SQUARE, block, outdoor_points, random_town, turned

seeds = st.integers(0, 2**32)


def field(paths, receivers):
    waves = paths.amplitude * np.exp(-2j * np.pi * 30e9 * paths.delay_s)
    return np.bincount(paths.rx, waves.real, receivers) + 1j * np.bincount(
        paths.rx, waves.imag, receivers
    )


def assert_same_angles(a_deg, b_deg):
    np.testing.assert_allclose((a_deg - b_deg + 180) % 360, 180, atol=1e-3)


def assert_reciprocal(city, ends, others):
    there = trace_paths(city, ends, others, diffraction=True)
    back = trace_paths(city, others, ends, diffraction=True)
    order = np.lexsort((back.delay_s, back.tx, back.rx))
    np.testing.assert_array_equal([there.tx, there.rx], [back.rx[order], back.tx[order]])
    np.testing.assert_allclose(there.delay_s, back.delay_s[order], rtol=1e-10)
    np.testing.assert_allclose(there.amplitude, back.amplitude[order], rtol=1e-5, atol=1e-13)
    assert_same_angles(there.aod_azimuth_deg, back.aoa_azimuth_deg[order])
    assert_same_angles(there.aoa_zenith_deg, back.aod_zenith_deg[order])


@settings(max_examples=8)
@given(seeds)
def test_specular_paths_equal_brute_force(seed):
    town = random_town(seed)
    city = City(
        [
            replace(b, material=("brick", "glass", "metal")[i % 3])
            for i, b in enumerate(town.buildings)
        ],
        ground_material="asphalt_concrete",
    )
    tx, *rx = outdoor_points(city, seed, 7)
    expected = np.array(brute_force.specular_paths(city, tx, rx, 3)).reshape(-1, 3)
    paths = trace_paths(city, tx, rx)
    np.testing.assert_array_equal(paths.rx, expected[:, 0].real)
    np.testing.assert_allclose(paths.delay_s * SPEED_OF_LIGHT_M_S, expected[:, 1].real, atol=1e-6)
    np.testing.assert_allclose(paths.amplitude, expected[:, 2], rtol=1e-5)


@settings(max_examples=12)
@given(seeds)
def test_diffracted_paths_equal_brute_force(seed):
    city = random_town(seed, side=3, touching=False)
    tx, rx = outdoor_points(city, seed, 2)
    paths = trace_paths(city, tx, rx, diffraction=True)
    lengths = paths.delay_s[paths.diffracted] * SPEED_OF_LIGHT_M_S
    np.testing.assert_allclose(lengths, brute_force.diffracted_lengths(city, tx, rx), atol=1e-6)


@given(seeds)
def test_swapping_the_ends_changes_nothing(seed):
    city = random_town(seed, side=4)
    assert_reciprocal(city, *np.split(outdoor_points(city, seed, 8), 2))


@given(seeds, st.sampled_from([0, 1e-9, 1e-4, 5e-3, 2e-2]))
def test_round_numbers_and_sloppy_outlines_lose_no_path(seed, jitter_m):
    """On a lattice rays run exactly through corners and along walls; jitter opens slivers."""
    rng = np.random.default_rng(seed)
    corners, sizes = 10 * rng.integers(-5, 5, (12, 2)), 10 * rng.integers(1, 4, (12, 3))
    city = City(
        Building(corner + (SQUARE > 0) * size[:2] + rng.normal(0, jitter_m, (4, 2)), size[2])
        for corner, size in zip(corners, sizes, strict=True)
    )
    points = np.c_[5 * rng.integers(-12, 12, (20, 2)), rng.choice([0, 1.5, 10, 20, 30, 35], 20)]
    points = np.unique(points[points[:, 2] >= city.height_at(points[:, :2])], axis=0)
    there = trace_paths(city, points[:4], points[4:], diffraction=True)
    assert len(there) == len(trace_paths(city, points[4:], points[:4], diffraction=True))
    distance_m = np.linalg.norm(points[there.tx] - points[4 + there.rx], axis=1)
    assert (abs(there.amplitude) <= 0.01 / (4 * np.pi * distance_m)).all()


@pytest.mark.parametrize("name", ["kawasaki", "rome_overpass"])
def test_real_cities_are_reciprocal(shared, name):
    city = City.from_geojson(shared / "data" / "buildings" / f"{name}.geojson")
    centre = np.median([b.footprint[0] for b in city.buildings], axis=0)
    xy = centre + np.random.default_rng(0).uniform(-200, 200, (8, 2))
    points = np.c_[xy, city.height_at(xy) + np.tile([1.5, 8.0], 4)]
    assert_reciprocal(city, points[:4], points[4:])


@given(seeds, st.floats(-180, 180), st.tuples(st.floats(-5e6, 5e6), st.floats(-5e6, 5e6)))
def test_turning_and_moving_everything_only_turns_the_azimuths(seed, turn_deg, shift):
    def move(points):
        points = np.array(points)
        points[:, :2] = turned(points[:, :2], np.radians(turn_deg), shift)
        return points

    city = random_town(seed, side=3)
    moved = City(
        Building(move(b.footprint), b.height_m, courtyards=[move(c) for c in b.courtyards])
        for b in city.buildings
    )
    points = outdoor_points(city, seed, 8)
    before = trace_paths(city, points[:2], points[2:], diffraction=True)
    after = trace_paths(moved, move(points[:2]), move(points[2:]), diffraction=True)
    np.testing.assert_allclose(after.delay_s, before.delay_s, rtol=1e-7)
    np.testing.assert_allclose(after.amplitude, before.amplitude, rtol=1e-3, atol=1e-12)
    assert_same_angles(after.aod_azimuth_deg, before.aod_azimuth_deg + turn_deg)
    assert_same_angles(after.aoa_zenith_deg, before.aoa_zenith_deg)


@settings(max_examples=4)
@given(seeds)
def test_paths_are_the_same_for_any_batch_and_thread_count(seed):
    city = random_town(seed, side=3)
    points = outdoor_points(city, seed, 320)
    tx, rx = points[:18], points[18:]
    whole = trace_paths(city, tx, rx, diffraction=True, threads=1)
    for a, b in zip(
        astuple(whole), astuple(trace_paths(city, tx, rx, diffraction=True, threads=5)), strict=True
    ):
        np.testing.assert_array_equal(a, b)
    for one_tx, one_rx in [(0, 0), (17, 301), (5, 256), (16, 100)]:
        alone = trace_paths(city, tx[one_tx], rx[one_rx], diffraction=True)
        link = (whole.tx == one_tx) & (whole.rx == one_rx)
        np.testing.assert_array_equal(alone.amplitude, whole.amplitude[link])
        np.testing.assert_array_equal(alone.aoa_azimuth_deg, whole.aoa_azimuth_deg[link])


def test_buffers_that_overflow_lose_nothing(monkeypatch):
    city = random_town(0, side=4)
    points = outdoor_points(city, 0, 40)
    roomy = trace_paths(city, points[:3], points[3:], diffraction=True)
    monkeypatch.setattr(tracer, "FIRST_ROOM", 8)
    cramped = trace_paths(city, points[:3], points[3:], diffraction=True)
    for a, b in zip(astuple(roomy), astuple(cramped), strict=True):
        np.testing.assert_array_equal(a, b)
    monkeypatch.setattr(tracer, "MAX_IMAGES", 8)
    with pytest.raises(ValueError, match="ask for fewer reflections"):
        trace_paths(city, points[:3], points[3:])


def test_line_of_sight_is_friis_and_zenith_is_measured_from_straight_up():
    paths = trace_paths(City(), (0, 0, 31.5), (0, 40, 1.5), 28e9, max_reflections=0)
    assert paths.amplitude == pytest.approx([SPEED_OF_LIGHT_M_S / 28e9 / (4 * np.pi * 50)])
    assert paths.aod_azimuth_deg == pytest.approx([90])
    assert paths.aoa_azimuth_deg == pytest.approx([-90])
    assert paths.aod_zenith_deg == pytest.approx([126.8699])
    assert paths.aoa_zenith_deg == pytest.approx([53.1301])


def test_a_receiver_under_the_transmitter_is_like_one_next_to_it():
    city = City([block(10, -5, 20, 5, 20)])
    paths = trace_paths(city, (0, 0, 10), [(0, 0, 2), (1e-4, 0, 2)], diffraction=True)
    under, beside = (np.sort(abs(paths.amplitude[paths.rx == rx])) for rx in (0, 1))
    np.testing.assert_allclose(under, beside, rtol=1e-3)
    assert paths.amplitude[0].real > 0


def test_a_building_cut_in_pieces_traces_like_the_whole():
    whole = City([block(0, 0, 30, 20, 15)])
    pieces = City(
        [
            block(0, 0, 12, 20, 15),
            block(12.001, 0, 30, 9, 15),
            block(12, 9, 30, 20, 15),
            block(3, 3, 9, 9, 5),
        ]
    )
    points = outdoor_points(whole, 0, 60)
    a, b = (trace_paths(city, points[:4], points[4:], diffraction=True) for city in (whole, pieces))
    np.testing.assert_allclose(a.amplitude, b.amplitude, rtol=1e-6)


# A transmitter, a point on a shadow boundary of the two blocks below, and a step across it.
BOUNDARIES = {
    "direct, vertical edge": ((-20, -10, 10), (20, 10, 1.5), (0, 1, 0)),
    "direct, roof edge": ((10, -50, 45), (10, 30, 5), (0, 0, 1)),
    "wall, vertical edge": ((-20, -10, 10), (-20, 10, 1.5), (0, 1, 0)),
    "wall, steeply": ((-4, -2, 1), (-8, 4, 29), (0, 1, 0)),
    "wall, roof edge": ((-20, -30, 5), (-20, -10, 35), (0, 0, 1)),
    "roof, roof edge": ((-20, -30, 30), (20, -10, 30), (1, 0, 0)),
    "ground, roof edge": ((-30, -20, 10), (10, -20, 30), (0, 0, 1)),
    "wall, then another block": ((-40, -30, 10), (-100, 40, 3), (0, 1, 0)),
}


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_the_field_is_continuous_across_a_shadow_boundary(boundary):
    city = City([block(0, -60, 30, 0, 20), block(-80, 30, -50, 60, 25)])
    tx, point, across = map(np.array, BOUNDARIES[boundary])
    rx = point + np.outer([-2e-7, 0, 2e-7], across)  # the middle one is exactly on it
    # Behind the second block a ray with two reflections ends too, and nothing here mends that.
    depth = 1 if "another" in boundary else 3
    abrupt, smooth = (field(trace_paths(city, tx, rx, 30e9, depth, on), 3) for on in (False, True))
    step = abs(abrupt[2] - abrupt[0])
    assert step > 1e-7
    assert abs(np.diff(smooth)).max() < 0.02 * step


def test_a_receiver_indoors_has_no_paths():
    city = City([block(0, 0, 20, 20, 10)])
    paths = trace_paths(city, (-9, 5, 30), [(5, 5, 2), (5, 5, 11)], diffraction=True)
    assert set(paths.rx) == {1}
    assert len(trace_paths(city, [], (1, 2, 3))) == len(trace_paths(city, (-1, 2, 3), [])) == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tx_xyz": (5, 5, 3)}, "transmitter 0 .* inside a building 10 m high"),
        ({"rx_xyz": [(1, 2)]}, r"shape \(n, 3\)"),
        ({"rx_xyz": (30, 0, -1)}, "below the ground"),
        ({"rx_xyz": (np.nan, 0, 1)}, "finite"),
        ({"frequency_hz": 30}, "concrete from 1 to 100 GHz"),
        ({"max_reflections": 99}, "max_reflections"),
        ({"diffraction": "no"}, "True or False"),
        ({"city": []}, "must be a City"),
    ],
)
def test_bad_input_is_named(change, message):
    good = {"city": City([block(0, 0, 20, 20, 10)]), "tx_xyz": (-9, 5, 3), "rx_xyz": (30, 0, 1)}
    with pytest.raises(ValueError, match=message):
        trace_paths(**good | change)


@pytest.mark.parametrize(
    ("footprint", "height_m", "message"),
    [
        ([(0, 0), (1, 1)], 5, "three or more"),
        ([(0, 0), (9, 9), (9, 0), (0, 9)], 5, "crossing itself"),
        ([(0, 0), (9, 0), (0, np.inf)], 5, "finite"),
        ([(0, 0), (9, 0), (0, 9)], -5, "height_m"),
    ],
)
def test_a_bad_building_is_named(footprint, height_m, message):
    with pytest.raises(ValueError, match=message):
        Building(footprint, height_m)

import pickle
import subprocess
import sys
import zlib
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from mmwave_gym.city import City, Scenario, Station, coverage
from mmwave_gym.radio.arrays import AntennaArray
from tests.city.towns import street_corner

pytestmark = pytest.mark.usefixtures("maps")


def test_the_map_is_the_tracer_at_every_outdoor_point_and_has_no_holes():
    scenario = street_corner(bounds_m=(-10.5, -10.5, 60, 45))  # some points lie exactly on walls
    radio_map = scenario.radio_map()
    j, i = np.indices(radio_map.grid.shape)
    outdoors = scenario.city.height_at(np.stack([i - 10, j - 10], axis=-1)) == 0
    np.testing.assert_array_equal(radio_map.grid >= 0, outdoors)
    traced = scenario.trace_power_dbm(radio_map.position_m, threads=1)
    np.testing.assert_array_equal(radio_map.power_dbm, traced)
    np.testing.assert_allclose(radio_map.lookup(radio_map.position_m), traced, atol=1e-4)
    assert traced.max(axis=1).min() > -140
    assert isinstance(radio_map.power_dbm, np.memmap)
    assert not radio_map.power_dbm.flags.writeable
    assert radio_map.cells.tolist() == [0] * 32 + [1] * 32


def test_lookup_is_bilinear_between_outdoor_points_only():
    radio_map = street_corner().radio_map()
    a, b, c, d = radio_map.lookup([(22.5, 3.5), (23.5, 3.5), (22.5, 4.5), (23.5, 4.5)])
    expected = 0.6 * (0.75 * a + 0.25 * b) + 0.4 * (0.75 * c + 0.25 * d)
    assert radio_map.lookup((22.75, 3.9)) == pytest.approx(expected, abs=1e-4)
    assert radio_map.lookup((20.1, 3.5)) == pytest.approx(radio_map.lookup((20.5, 3.5)), abs=1e-4)
    assert (radio_map.lookup((10, 7)) == -140).all()
    assert radio_map.lookup(np.zeros((2, 3, 2))).shape == (2, 3, 64)
    for position in [(61, 0), (np.nan, 0)]:
        with pytest.raises(ValueError, match="off the map"):
            radio_map.lookup(position)


def test_receivers_above_a_roof_are_outdoors():
    radio_map = street_corner(receiver_height_m=15, resolution_m=5).radio_map()
    assert radio_map.lookup((10, 7)).max() > -100
    assert radio_map.lookup((40, 10)).max() == -140


def test_everything_that_affects_a_map_changes_its_key():
    base = street_corner()
    first, second = base.stations
    house, *others = base.city.buildings
    scenarios = [base, replace(base, stations=[second, first])]
    for change in [
        {"frequency_hz": 28e9},
        {"resolution_m": 2},
        {"bounds_m": None},
        {"receiver_height_m": 2},
        {"max_reflections": 2},
        {"diffraction": False},
        {"coherent": True},
        {"city": City(base.city.buildings, ground_material="metal")},
        {"city": City([replace(house, height_m=12.001), *others])},
        {"city": City([replace(house, material="glass"), *others])},
        {"city": City([replace(house, courtyards=[[(2, 2), (8, 2), (2, 8)]]), *others])},
    ]:
        scenarios.append(replace(base, **change))
    for change in [
        {"position_m": (25, -5, 9)},
        {"bearing_deg": 91},
        {"tilt_deg": 1},
        {"power_dbm": 0},
        {"array": AntennaArray(element="isotropic")},
        {"codebook": first.weights[::-1]},
    ]:
        scenarios.append(replace(base, stations=[replace(first, **change), second]))
    assert len({scenario.fingerprint for scenario in scenarios}) == len(scenarios)
    assert street_corner(resolution_m=1).fingerprint == base.fingerprint


def test_a_map_is_traced_once_and_pickles_by_reference(monkeypatch, capsys):
    radio_map = street_corner().radio_map()
    assert "100%" in capsys.readouterr().err
    monkeypatch.delattr(coverage, "trace_power")
    pickled = pickle.dumps(radio_map)
    assert len(pickled) < radio_map.power_dbm.nbytes / 10
    assert np.shares_memory(pickle.loads(pickled).power_dbm, radio_map.power_dbm)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-256],
        lambda data: data + bytes(256),
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: data[:100] + b"\x07" + data[101:],
        lambda data: street_corner(frequency_hz=28e9).radio_map().path.read_bytes(),
    ],
    ids=["empty", "cut", "longer", "table", "grid", "another map"],
)
def test_a_damaged_map_is_traced_again(damage):
    path = street_corner().radio_map().path
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert whole.endswith(street_corner().radio_map().power_dbm.tobytes())
    assert path.read_bytes() == whole


# Builds a map in a process of its own, which dies without cleaning up if asked to.
BUILD = """
import os, sys, zlib
from mmwave_gym.city import coverage
from tests.city.towns import street_corner

def watched(*arguments, trace=coverage.trace_power):
    print("traced", file=sys.stderr)
    for block in trace(*arguments):
        yield block
        if sys.argv[1] == "die":
            os._exit(9)

coverage.trace_power = watched
print(zlib.crc32(street_corner(resolution_m=0.5).radio_map(progress=False).power_dbm))
"""


def test_after_a_killed_build_concurrent_processes_trace_one_right_map(maps, pytestconfig):
    def start(mode):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, "-c", BUILD, mode], cwd=pytestconfig.rootpath, **pipes
        )

    killed = start("die")
    killed.communicate()
    assert killed.returncode == 9
    assert not list(maps.glob("*.map"))

    checksums, logs = zip(
        *(p.communicate() for p in [start("live") for _ in range(3)]), strict=True
    )
    assert sum(log.count(b"traced") for log in logs) == 1
    scenario = street_corner(resolution_m=0.5)
    traced = scenario.trace_power_dbm(scenario.radio_map().position_m)
    assert set(map(int, checksums)) == {zlib.crc32(traced)}
    assert not list(maps.glob("*.partial"))


@pytest.mark.parametrize(
    ("blocks", "damage", "kept"),
    [
        (0, lambda data: data, 0),
        (3, lambda data: data, 384),
        (3, lambda data: data + bytes(1000), 384),
        (3, lambda data: data[:-1], 0),
        (3, lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], 0),
        (10**6, lambda data: data, None),
    ],
    ids=["at once", "midway", "within a block", "cut", "damaged", "at the end"],
)
def test_an_interrupted_build_goes_on_from_its_whole_rows(maps, monkeypatch, blocks, damage, kept):
    radio_map, trace, asked = street_corner().radio_map(), coverage.trace_power, []
    path, whole, rows = radio_map.path, radio_map.path.read_bytes(), len(radio_map.power_dbm)
    path.unlink()

    def interrupted(scenario, points, threads):
        asked.append(len(points))
        yield from islice(trace(scenario, points, threads), blocks if len(asked) == 1 else None)
        if len(asked) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(coverage, "trace_power", interrupted)
    with pytest.raises(KeyboardInterrupt):
        street_corner().radio_map()
    assert not path.exists()
    partial = path.with_suffix(".partial")
    partial.write_bytes(damage(partial.read_bytes()))
    street_corner().radio_map()
    assert path.read_bytes() == whole
    assert asked == [rows, 0 if kept is None else rows - kept]

    path.replace(partial)  # Killed with only the renaming left to do.
    street_corner().radio_map()
    assert path.read_bytes() == whole and len(asked) == 2 and not partial.exists()


def test_impossible_maps_are_refused_with_the_cause(maps):
    city = street_corner().city
    with pytest.raises(ValueError, match=r"station 0 \('mast'\) .* inside a building 12 m high"):
        Scenario(city, [Station(position_m=(5, 5, 10), name="mast")])
    with pytest.raises(ValueError, match=r"70,000 x 55,000 points .* memory; raise resolution_m"):
        street_corner(resolution_m=0.001).radio_map()
    with pytest.raises(ValueError, match="every point of the map is inside a building"):
        street_corner(bounds_m=(2, 2, 9, 9)).radio_map()
    with pytest.raises(ValueError, match="west, south, east and north"):
        street_corner(bounds_m=(0, 50, 0, 50))


def test_a_cache_that_cannot_be_written_is_named(maps):
    maps.write_text("a file in the folder's place")
    with pytest.raises(OSError, match="MMWAVE_GYM_CACHE"):
        street_corner().radio_map()

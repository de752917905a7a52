"""Agreement with Sionna RT. Run with -s for the figures."""

import json
from pathlib import Path

import numpy as np
import pytest

from mmwave_gym.city import Building, City, Scenario, Station, trace_paths
from mmwave_gym.radio.arrays import AntennaArray

HERE = Path(__file__).parent / "reference"
ANGLES = {
    "aod_azimuth_deg": "aod_az_deg",
    "aod_zenith_deg": "aod_zen_deg",
    "aoa_azimuth_deg": "aoa_az_deg",
    "aoa_zenith_deg": "aoa_zen_deg",
}


def load(folder, name, table):
    scene = json.loads((folder / f"{name}.json").read_text())
    city = City(Building(b["footprint"], b["height"]) for b in scene["buildings"])
    rows = np.genfromtxt(
        folder / f"{name}.{table}.csv.gz", None, delimiter=",", names=True, encoding="utf-8"
    )
    return city, scene, rows


def find(request, name, table):
    if (HERE / f"{name}.{table}.csv.gz").exists():
        return load(HERE, name, table)
    return load(request.getfixturevalue("shared") / "reference", name, table)


def matches(paths, rows):
    """For each reference row, our path with its delay and directions, or -1."""
    links = paths.tx * 1000 + paths.rx
    found = []
    for row in rows:
        link = row["tx"] * 1000 + row["rx"]
        ours = np.arange(*np.searchsorted(links, [link, link + 1]))
        ours = ours[abs(paths.delay_s[ours] - row["delay_s"]) < 1e-11]
        for mine, theirs in ANGLES.items():
            ours = ours[abs((getattr(paths, mine)[ours] - row[theirs] + 180) % 360 - 180) < 0.05]
        found.append(ours[abs(paths.delay_s[ours] - row["delay_s"]).argmin()] if len(ours) else -1)
    return np.array(found)


@pytest.mark.parametrize("name", ["ground", "box", "madrid", "town1"])
def test_specular_paths_are_the_same(request, name):
    city, scene, rows = find(request, name, "paths")
    paths = trace_paths(city, scene["tx"], scene["rx"])
    ours = matches(paths, rows)
    assert sorted(ours) == list(range(len(paths)))
    # The rest hit a wall within millimetres of the ground, which single precision cannot resolve.
    close = np.mean(abs(paths.gain_db[ours] - rows["gain_db"]) < 0.1)
    print(f"{name}: all {len(rows)} specular paths, {close:.2%} within 0.1 dB")
    assert close >= 0.995
    assert abs(np.angle(paths.amplitude[ours] / (rows["re"] + 1j * rows["im"]))).max() < 0.05


@pytest.mark.parametrize("name", ["box", "madrid", "town1"])
def test_diffracted_paths_are_found_and_links_are_as_strong(request, name):
    city, scene, rows = find(request, name, "diffraction.paths")
    rows = rows[[len(kind) < 3 or "D" not in kind for kind in rows["kind"]]]
    paths = trace_paths(city, scene["tx"], scene["rx"], diffraction=True)
    assert np.mean(matches(paths, rows) >= 0) > 0.999
    theirs = np.bincount(rows["tx"] * 150 + rows["rx"], 10 ** (rows["gain_db"] / 10), 450)
    ours = np.bincount(paths.tx * 150 + paths.rx, abs(paths.amplitude) ** 2, 450)
    heard = theirs > 1e-15
    close = np.mean(abs(10 * np.log10(ours[heard] / theirs[heard])) < 2)
    print(f"{name}: {close:.1%} of {heard.sum()} links with diffraction within 2 dB")
    assert close >= 0.9


def test_coherent_beam_powers_are_the_same():
    city, scene, rows = load(HERE, "madrid", "beams")
    array = AntennaArray(element="isotropic")
    station = Station(position_m=scene["tx"][0], bearing_deg=25, power_dbm=100, array=array)
    scenario = Scenario(city, [station], diffraction=False, coherent=True)
    ours = scenario.trace_power_dbm(scene["rx"])[rows["rx"], rows["beam"]].reshape(-1, 32) - 100
    theirs = rows["gain_db"].reshape(-1, 32)
    strong = theirs > theirs.max(axis=1, keepdims=True) - 20
    worst_db = abs(ours - theirs)[strong].max()
    print(f"coherent beams within {worst_db:.2f} dB")
    assert worst_db < 0.7


def test_madrid_is_the_published_grid():
    city, _, _ = load(HERE, "madrid", "beams")
    assert set(City.madrid().buildings) == set(city.buildings)

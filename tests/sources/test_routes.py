import gzip
import json

import gymnasium as gym
import numpy as np
import pytest

from mmwave_gym import Building, City, Routes, Scenario, Station, load_routes
from mmwave_gym.radio.arrays import AntennaArray

BLOCK = [(0, 0), (20, 0), (20, 20), (0, 20)]


def town(city):
    station = Station(position_m=(-15, -15, 10), bearing_deg=45, array=AntennaArray(columns=4))
    return Scenario(city, [station], resolution_m=2, bounds_m=(-40, -40, 40, 40), diffraction=False)


TOWN = town(City([Building(BLOCK, 10)]))
FCD = """<?xml version="1.0" encoding="UTF-8"?>
<fcd-export>
  <timestep time="0.00"><vehicle id="a" x="-10" y="-5"/><container id="c" x="0" y="0"/></timestep>
  <timestep time="1.00"><vehicle id="a" x="-2" y="-5"/><person id="a" x="-5" y="1.5"/></timestep>
  <timestep time="0:0:03"><vehicle id="a" x="14" y="-5"/><person id="a" x="-5" y="3.5"/></timestep>
  <timestep time="4.00"/>
</fcd-export>
"""
POINTS = [[0, 0, -10, -5], [0, 1, -2, -5], [0, 3, 14, -5], [1, 1, -5, 1.5], [1, 3, -5, 3.5]]
TABLES = {
    "plain": "time,id,x,y\n0,a,-10,-5\n1,a,-2,-5\n1,b,-5,1.5\n3,a,14,-5\n3,b,-5,3.5\n",
    "unsorted, with a repeat and no fix": "Y [m],X [m],Speed X,userId,Time (ms)\n-5,14,8,7,3000\n"
    "-5,-2,8,7,1000\n-5,-10,8,7,0\n-5,-10,8,7,0\n,,,7,2000\n3.5,-5,0,2,3000\n1.5,-5,0,2,1000\n",
    "spreadsheet": "\ufeffWalks\n\nDate;Time;Person;x;y\n31.12.2025;23:59:59;a;-10;-5\n"
    "01.01.2026;00:00:00;a;-2;-5\n01.01.2026;00:00:00;b;-5;1,5\n01.01.2026;00:00:02;a;14;-5\n"
    "01.01.2026;00:00:02;b;-5;3,5\n",
    "sumo": "timestep_time;vehicle_id;vehicle_x;vehicle_y;vehicle_pos;person_id;person_x;person_y\n"
    "0.00;a;-10;-5;0;;;\n1.00;a;-2;-5;8;;;\n1.00;;;;;a;-5;1.5\n3.00;a;14;-5;24;;;\n"
    "3.00;;;;;a;-5;3.5\n4.00;;;;;;;\n",
}


@pytest.fixture
def read(tmp_path):
    def read(text, name="fcd.xml", **options):
        data = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return load_routes(tmp_path / name, **options)

    return read


def points(routes):
    return np.c_[routes.user, routes.time_s - routes.time_s.min(), routes.position].tolist()


@pytest.mark.parametrize("name", ["fcd.xml", "FCD.XML.gz"])
def test_fcd_holds_vehicles_and_persons(read, name):
    routes = read(FCD, name)
    assert (points(routes), routes.names) == (POINTS, ["vehicle a", "person a"])
    assert read(FCD, name, kind="person", coordinates="metres").names == ["person a"]


@pytest.mark.parametrize("form", TABLES)
def test_tables_read_alike(read, form):
    assert points(read(TABLES[form], "routes.csv")) == POINTS


def test_a_replay_samples_the_map_evenly_in_time_and_plays(read):
    recording = read(FCD).replay(TOWN, step_s=0.5)
    expected_m = [(-10 + 4 * i, -5) for i in range(7)] + [(-5, 1.5 + i / 2) for i in range(5)]
    np.testing.assert_allclose(recording.position_m, expected_m)
    np.testing.assert_allclose(recording.power_db, TOWN.radio_map().lookup(expected_m), atol=1e-4)
    assert recording.sequence.tolist() == [0] * 7 + [1] * 5
    env = gym.make("BeamHO-Recorded-v0", recording=recording, split="all", handover_cost=0)
    env.reset(options={"start": 1})
    assert env.unwrapped.task.step_s == 0.5
    assert [env.step(2)[1] for _ in range(5)] == pytest.approx(recording.power_db[7:, 2])


def test_points_indoors_or_off_the_map_are_refused_or_cut_out():
    routes = Routes(np.arange(12), np.c_[np.arange(12) * 8 - 35, np.full(12, 10)])
    with pytest.raises(ValueError, match="2 are off the map and 2 indoors.*at 5 s is at .5, 10"):
        routes.replay(TOWN)
    recording = routes.replay(TOWN, outside="drop")
    assert recording.position_m[:, 0].tolist() == [-35, -27, -19, -11, -3, 21, 29, 37]
    assert recording.sequence.tolist() == [0] * 5 + [1] * 3
    with pytest.raises(ValueError, match="12 are off the map.*offset_m$"):
        routes.replay(TOWN, outside="drop", offset_m=(0, 500))


def test_no_sample_cuts_through_a_corner_or_a_silence():
    corner = Routes([0, 1], [(-1, 6), (6, -1)]).replay(TOWN, step_s=0.1)
    assert corner.samples == 11 and not TOWN.city.height_at(corner.position_m).any()
    paused = Routes([0, 1, 2, 60, 61], np.c_[np.arange(5), np.full(5, -5)])
    assert paused.replay(TOWN).sequence.tolist() == [0, 0, 0, 1, 1]
    assert paused.replay(TOWN, max_gap_s=60).samples == 62
    with pytest.raises(ValueError, match="raise step_s"):
        paused.replay(TOWN, max_gap_s=60, step_s=1e-6)


def test_a_jump_cuts_a_route_and_users_that_are_mixed_up_are_refused():
    time_s = np.arange(12) / 10
    teleported = Routes(time_s, np.c_[np.where(time_s < 0.5, -30, 30), np.full(12, -5)])
    assert teleported.replay(TOWN).sequence.tolist() == [0] * 5 + [1] * 7
    with pytest.raises(ValueError, match="11 of the routes' 11 moves.*user_column"):
        Routes(time_s, [(-30, -5), (30, -5)] * 6).replay(TOWN)


def test_an_id_that_counts_rows_is_no_user(read):
    assert len(read("id,time,x,y\n1,0,1,1\n2,1,5,5\n3,2,9,9\n", "a.csv").names) == 1


def test_longitude_and_latitude(read, tmp_path):
    ring = [[10, 60], [10.0001, 60], [10.0001, 60.0001], [10, 60.0001], [10, 60]]
    feature = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}
    (tmp_path / "map.json").write_text(json.dumps(feature | {"properties": {}}))
    scenario = town(City.from_geojson(tmp_path / "map.json", origin_deg=(10, 60)))
    steps = """<fcd-export><timestep time="0"><person id="p" x="9.9999" y="60"/></timestep>
        <timestep time="1"><person id="p" x="10" y="59.9999"/></timestep></fcd-export>"""
    table = "t,Latitude,Longitude\n0,60,9.9999\n1,59.9999,10\n"
    for routes in (
        read('<!-- <fcd-output.geo value="true"/> -->' + steps),
        read(steps, coordinates="degrees"),
        read(table, "gps.csv"),
    ):
        # At 60 degrees north, a degree is 55.8 km to the east and 111.4 km to the north.
        position_m = routes.replay(scenario).position_m
        np.testing.assert_allclose(position_m, [(-5.58, 0), (0, -11.14)], atol=0.01)
    with pytest.raises(ValueError, match="may be longitude and latitude"):
        read(steps)
    with pytest.raises(ValueError, match="no place on the globe"):
        routes.replay(TOWN)
    with pytest.raises(ValueError, match="swapped"):
        Routes(routes.time_s, routes.position[:, ::-1], coordinates="degrees").replay(scenario)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xml", "", "empty, truncated"),
        ("a.xml", FCD[:200], "truncated"),
        ("a.xml", "<routes/>", "--fcd-output"),
        ("a.xml", "<fcd-export/>", "no vehicle and no person"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><fcd-export>&b;</fcd-export>', "DOCTYPE"),
        ("a.xml", "<fcd-export>" + "<a>" * 99, "nested"),
        ("a.xml", FCD.replace('x="-2" ', ""), "line 4: a vehicle has no attribute 'x'"),
        ("a.xml", FCD.replace('x="-2"', 'x="nan"'), "line 4.*finite"),
        ("a.csv", "time,x,y\n0,1,1\n0,9,9\n", "also somewhere else"),
        ("a.csv", "time,x,y\n0,1,1\n1,,9\n2,9,9\n", "line 3 lacks"),
        ("a.csv", "step,x,y\n0,1,1\n1,9,9\n", "time_column=.*'step', 'x', 'y'"),
        ("a.csv", "time,car,trip,x,y\n0,1,1,1,1\n1,1,1,9,9\n", "user_column=.*'car', 'trip'"),
        ("a.csv", "time,x,y\n1700000000000,1,1\n1700000000100,9,9\n", "too large for seconds"),
        ("a.csv", "time,x,y\n45770.38553,1,1\n45770.38554,9,9\n", "spreadsheet's days"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(read, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, name)


def test_a_real_sumo_file(shared):
    file = shared / "data/routes/fcd.xml"
    routes = load_routes(file)
    assert len(routes.time_s) == file.read_text().count("<vehicle ")
    station = Station(position_m=(-1690, 0, 10), bearing_deg=90, array=AntennaArray(columns=4))
    bounds_m = [*routes.position.min(axis=0) - 20, *routes.position.max(axis=0) + 20]
    scenario = Scenario(City(), [station], resolution_m=20, bounds_m=bounds_m, diffraction=False)
    recording = routes.replay(scenario)
    assert recording.step_s == 1 and recording.position_m[1].tolist() == [-1702.05, 6.25]

"""Scenario files, and `mmwave-gym map`."""

import re
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmwave_gym.canvas import pixels
from mmwave_gym.city import City, Scenario, Station
from mmwave_gym.city.drawing import draw_map
from mmwave_gym.cli import main
from tests.city.towns import street_corner

SCENARIO = """
city = "block.geojson"
resolution_m = 4

[[stations]]
longitude = 11.0006
latitude = 47.9999
height_m = 8
bearing_deg = 90
columns = 4
rows = 2
oversampling = 2
"""


@pytest.fixture
def write(tmp_path):
    shutil.copy(Path(__file__).parent / "block.geojson", tmp_path)

    def write_scenario(text):
        (tmp_path / "block.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
        return tmp_path / "block.toml"

    return write_scenario


def test_a_short_file(write):
    scenario = Scenario.from_toml(write(SCENARIO))
    (station,) = scenario.stations
    assert (scenario.diffraction, scenario.resolution_m, station.beams) == (True, 4, 32)
    assert station.position_m == (*scenario.city.project(11.0006, 47.9999), 8)


def test_the_other_ways_to_give_a_city_and_beams(write, tmp_path):
    np.save(tmp_path / "weights.npy", [[1, 1j], [2, 0]])
    station = '[[stations]]\nposition_m = [0, -50, 9]\ncolumns = 2\ncodebook = "weights.npy"\n'
    scenario = Scenario.from_toml(write('city = "Madrid"\n' + station))
    assert scenario.city.buildings == City.madrid().buildings
    np.testing.assert_allclose(scenario.stations[0].weights, [[0.5**0.5, 1j * 0.5**0.5], [1, 0]])
    options = '[city]\npath = "block.geojson"\ndefault_height_m = 40\n'
    assert Scenario.from_toml(write(options + station)).city.buildings[5].height_m == 40
    inline = (
        "[[buildings]]\nfootprint = [[0, 0], [9, 0], [0, 9]]\nheight_m = 5\nmaterial = 'Brick'\n"
    )
    assert Scenario.from_toml(write(inline + station)).area_m == (-20, -70, 29, 29)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("resolution_m", "resolution", "unknown key 'resolution'.*resolution_m"),
        ("bearing_deg", "bearing", "station 0: unknown key 'bearing'"),
        ("height_m = 8", "", "station 0: height_m is missing"),
        ("height_m = 8", "height_m = 8\nposition_m = [0, 0, 9]", "either position_m"),
        ("= 90", '= "north"', "bearing_deg must be a finite number"),
        ("= 4\n\n", "= 4\ndiffraction = 0\n", "diffraction must be True or False"),
        ("= 4\n\n", "= 0,5\n", "TOML.*line 3"),
        ("= 4\n\n", "= 4\nformat = 2\n", "reads format 1"),
        ("[[stations]]", "[stations]", r"\[\[stations\]\]"),
        ('city = "block.geojson"', "", "give either city"),
        ("11.0006\nlatitude = 47.9999", "11.0001\nlatitude = 48.0001", "inside a building 18 m"),
        ("11.0006\nlatitude = 47.9999", "47.9999\nlatitude = 11.0006", "km from the city"),
    ],
)
def test_a_mistake_is_named(write, old, new, message):
    with pytest.raises(ValueError, match=f"block.toml: .*{message}"):
        Scenario.from_toml(write(SCENARIO.replace(old, new)))


def test_the_command_draws_each_view(write, maps, tmp_path, capsys):
    pictures = set()
    for view in ([], ["--show", "best-beam"], ["--beam", "0"]):
        assert main(["map", str(write(SCENARIO)), "-o", str(tmp_path / "a.png"), *view]) == 0
        with Image.open(tmp_path / "a.png") as picture:
            pictures.add(picture.tobytes())
    assert len(pictures) == 3
    assert "1 repaired, 2 skipped" in capsys.readouterr().out
    assert len(list(maps.glob("*.map"))) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--beam", "32"], "from 0 to 31"),
        (["-o", "a.txt"], "'.png'"),
        (["--resolution", "0.001"], "memory"),
    ],
)
def test_the_command_refuses_before_it_traces(write, maps, capsys, arguments, message):
    assert main(["map", str(write(SCENARIO)), *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not maps.exists()


def test_the_arrow_points_where_the_power_goes_and_a_name_stays_text(maps):
    station = Station(position_m=(25, -5, 8), bearing_deg=90, name=r"$\bad$")
    radio_map = replace(street_corner(), stations=[station]).radio_map()
    figure = draw_map(radio_map, 16)
    pixels(figure)
    arrow, label = figure.axes[0].texts
    assert label.get_text() == r"$\bad$"
    assert arrow.xy[0] == pytest.approx(25)
    assert arrow.xy[1] > -5
    assert radio_map.lookup((25, 15)).argmax() == 16


def test_the_example_runs(maps, pytestconfig, capsys):
    runpy.run_path(pytestconfig.rootpath / "examples" / "own_city.py")["main"]()
    losses_db = [float(loss) for loss in re.findall(r"loses (\S+) dB", capsys.readouterr().out)]
    assert losses_db[0] < 0.5 < losses_db[1] < losses_db[2]

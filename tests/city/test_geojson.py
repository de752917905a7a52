import json
from pathlib import Path

import numpy as np
import pyproj
import pytest

from mmwave_gym.city import City, trace_paths

BLOCK = Path(__file__).parent / "block.geojson"
RING = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])


def feature(ring=RING * 1e-4 + (11, 48), **properties):
    geometry = {"type": "Polygon", "coordinates": [np.asarray(ring).tolist()]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


@pytest.fixture
def read(tmp_path):
    def write_and_read(*features, members=(), **options):
        document = {"type": "FeatureCollection", "features": features, **dict(members)}
        (tmp_path / "city.geojson").write_text(json.dumps(document), encoding="utf-8-sig")
        return City.from_geojson(tmp_path / "city.geojson", **options)

    return write_and_read


def test_the_awkward_block():
    city = City.from_geojson(BLOCK, default_height_m=7)
    assert [b.height_m for b in city.buildings] == pytest.approx(
        [18, 12.5, 12, 6, 6, 7, 9, 9, 9.144]
    )
    areas = [400, 400, 1200, 100, 100, 225, 100, 100, 400]
    assert [b.polygon.area for b in city.buildings] == pytest.approx(areas, rel=0.003)
    assert str(city.report) == (
        "9 buildings from 9 features: 1 repaired, 2 skipped (2 without an outline), "
        "2 heights from levels, 1 given the default height"
    )
    assert city.project(11.0, 48.0) == pytest.approx(city.bounds_m[:2], abs=0.01)
    courtyard = (*city.project(11.00107, 48.00018), 1.5)
    assert len(trace_paths(city, (*courtyard[:2], 10), np.add(courtyard, (1, 2, 0)))) > 2


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("kawasaki", (1374, 3, 0, 0)),
        ("rome_overpass", (176, 0, 12, 160)),
        ("utrecht_overture", (3754, 0, 0, 3739)),
    ],
)
def test_real_exports(shared, name, counts):
    city = City.from_geojson(shared / "data" / "buildings" / f"{name}.geojson")
    report = city.report
    assert (report.buildings, report.repaired, report.skipped, report.default_height) == counts
    assert len(city.mesh.walls) > 3 * report.buildings


@pytest.mark.parametrize(
    ("properties", "height_m"),
    [
        ({"HEIGHT": " 20 Metres"}, 20),
        ({"height": "10'6\""}, 3.2004),
        ({"height": "1.5e1"}, 15),
        ({"tags": {"building": "yes", "height": "8"}}, 8),
        ({"height": 0, "num_floors": 5}, 15),
        ({"height": "tall", "building:levels": "2.5"}, 7.5),
        ({"height": -1}, 12),
        ({"height": float("nan")}, 12),
    ],
)
def test_heights(read, properties, height_m):
    assert read(feature(**properties)).buildings[0].height_m == pytest.approx(height_m)


def test_a_height_under_another_name(read, caplog):
    assert read(feature(HOEHE=31), height_property="hoehe").buildings[0].height_m == 31
    assert not caplog.text
    read(feature(HOEHE=31))
    assert "no height for most buildings" in caplog.text
    with pytest.raises(ValueError, match="has the property 'hohe'"):
        read(feature(HOEHE=31), height_property="hohe")


def test_what_is_no_building_is_skipped_and_counted(read):
    way = feature(building="yes")
    way["geometry"] = {"type": "LineString", "coordinates": way["geometry"]["coordinates"][0]}
    flat = feature([(11, 48), (11.001, 48), (11, 48)])
    others = [feature(leisure="park"), feature(building="no"), feature(location="underground")]
    report = read(way, feature(leisure="stadium", building="yes"), flat, *others).report
    assert report.buildings == 2
    assert report.reasons == {"tagged as something else": 2, "underground": 1, "without area": 1}


def test_other_coordinate_systems_give_the_same_city(read):
    degrees = RING * 1e-3 + (11, 48)
    expected = read(feature(degrees)).bounds_m
    to_mercator = pyproj.Transformer.from_crs(4326, 3857, always_xy=True)
    mercator = feature(np.stack(to_mercator.transform(*degrees.T), axis=1))
    named = {"crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}}
    assert read(mercator, members=named).bounds_m == pytest.approx(expected, abs=1e-3)
    assert read(mercator, crs="EPSG:3857").bounds_m == pytest.approx(expected, abs=1e-3)
    assert read(feature(RING * 30), crs="local").bounds_m == (0, 0, 30, 30)
    for unnamed in (mercator, feature(RING * 30)):
        with pytest.raises(ValueError, match="give crs"):
            read(unnamed)


def test_a_city_across_the_date_line(read):
    city = read(feature(RING * 1e-4 + (179.9998, 0)), feature(RING * 1e-4 + (-179.9999, 0)))
    assert city.bounds_m[2] - city.bounds_m[0] == pytest.approx(44.53, abs=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a GeoJSON document"),
        ('{"elements": []}', "no list of features"),
        ('{"features": []}', "no building outlines"),
        ('{"type": "Polygon", "coordinates": [[1, 2, 3]]}', "feature 0 has a malformed geometry"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.geojson").write_text(text)
    with pytest.raises(ValueError, match=f"bad.geojson.*{message}"):
        City.from_geojson(tmp_path / "bad.geojson")

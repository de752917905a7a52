"""Buildings from GeoJSON, as OpenStreetMap, Overture and GIS programs export it."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import ArrayLike

from mmwave_gym import checks
from mmwave_gym.city.buildings import MAX_BUILDINGS, MAX_CITY_WIDTH_M, MAX_HEIGHT_M, Building
from mmwave_gym.files import PathLike

MAX_FILE_BYTES = 500_000_000
MIN_AREA_M2 = 0.01

_HEIGHT_KEYS = ("height", "height_m", "building:height", "render_height", "measuredheight")
_LEVEL_KEYS = ("building:levels", "building_levels", "levels", "num_floors", "numfloors", "floors")
# An outline with one of these tags, and none for a building, is a park, a lake or the like.
_LAND_KEYS = ("boundary", "highway", "landuse", "leisure", "natural", "place", "waterway")
_NUMBER = r"\+?((?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d{1,2})?)"
_METRES = re.compile(rf"{_NUMBER}\s*(?:m|meters?|metres?)?")
_FEET = re.compile(rf"{_NUMBER}\s*(?:ft|feet|foot|')(?:\s*{_NUMBER}\s*(?:in|\"|''))?")
_HINT = 'if they are not longitude and latitude, give crs, such as "EPSG:25832" or "local"'


@dataclass(frozen=True, kw_only=True)
class ImportReport:
    """What became of a file's features.

    Attributes:
        features: how many the file holds.
        buildings: how many they gave; a feature in several parts gives several.
        skipped: features that are no building or have no area, with `reasons` counted.
        repaired: features whose outline was invalid, for instance by crossing itself.
        from_levels: features whose height was worked out from their number of floors.
        default_height: features that state neither, or nothing readable.
        origin_deg: the longitude and latitude of x = y = 0, or None for a file in local metres.
    """

    features: int
    buildings: int
    skipped: int
    reasons: dict[str, int]
    repaired: int
    from_levels: int
    default_height: int
    origin_deg: tuple[float, float] | None

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.reasons.items())
        return (
            f"{self.buildings:,} buildings from {self.features:,} features: "
            f"{self.repaired:,} repaired, {self.skipped:,} skipped"
            f"{f' ({reasons})' if reasons else ''}, {self.from_levels:,} heights from levels, "
            f"{self.default_height:,} given the default height"
        )


def project(origin_deg: tuple[float, float], degrees: ArrayLike) -> np.ndarray:
    """Longitude and latitude, (..., 2), as metres east and north of an origin."""
    plane = pyproj.Proj(proj="aeqd", lon_0=origin_deg[0], lat_0=origin_deg[1], ellps="WGS84")
    return np.stack(plane(*np.moveaxis(np.asarray(degrees, dtype=float), -1, 0)), axis=-1)


def read_geojson(
    path: PathLike,
    *,
    default_height_m: float,
    level_height_m: float,
    height_property: str | None,
    material: str,
    crs: str | None,
    origin_deg: ArrayLike | None,
) -> tuple[list[Building], ImportReport]:
    default_height_m = checks.number("default_height_m", default_height_m, 0.1, MAX_HEIGHT_M)
    level_height_m = checks.number("level_height_m", level_height_m, 0.1, 100.0)
    features, stated_crs = _features(Path(path))
    height_keys = _HEIGHT_KEYS if height_property is None else (str(height_property).lower(),)
    if height_property is not None and not any(height_keys[0] in _tags(f) for f in features):
        raise ValueError(f"no feature of {path} has the property {height_property!r}")

    outlines, tags_of, reasons = [], [], Counter[str]()
    for number, feature in enumerate(features):
        tags = _tags(feature)
        try:
            polygons = list(_polygons(feature.get("geometry"), "building" in tags))
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            raise ValueError(f"{path}: feature {number} has a malformed geometry") from None
        if reason := ("without an outline" if not polygons else _no_building(tags)):
            reasons[reason] += 1
        else:
            outlines.append(shapely.MultiPolygon(polygons))
            tags_of.append(tags)
    if not outlines:
        raise ValueError(f"{path} holds no building outlines among its {len(features)} features")
    placed, origin = _to_metres(path, np.array(outlines), crs or stated_crs, origin_deg)

    buildings: list[Building] = []
    counts = Counter[str]()
    for outline, tags in zip(placed, tags_of, strict=True):
        mended = outline
        if not outline.is_valid:
            mended = shapely.make_valid(outline, method="structure", keep_collapsed=False)
        parts = [part for part in shapely.get_parts(mended) if part.area >= MIN_AREA_M2]
        if not parts:
            reasons["without area"] += 1
            continue
        counts["repaired"] += mended is not outline
        height_m = _first_length(tags, height_keys, 1.0)
        if height_m is None:
            height_m = _first_length(tags, _LEVEL_KEYS, level_height_m)
            counts["default" if height_m is None else "levels"] += 1
        for part in parts:
            footprint, *courtyards = map(shapely.get_coordinates, (part.exterior, *part.interiors))
            height_m = height_m or default_height_m
            buildings.append(
                Building(footprint, height_m, courtyards=courtyards, material=material)
            )
    if not buildings:
        raise ValueError(f"{path}: no outline encloses an area; {_HINT}")

    report = ImportReport(
        features=len(features),
        buildings=len(buildings),
        skipped=reasons.total(),
        reasons=dict(reasons),
        repaired=counts["repaired"],
        from_levels=counts["levels"],
        default_height=counts["default"],
        origin_deg=origin,
    )
    if report.default_height > len(outlines) / 2:
        logging.getLogger(__name__).warning(
            "%s states no height for most buildings; they are default_height_m = %g m high",
            path,
            default_height_m,
        )
    return buildings, report


def _features(path: Path) -> tuple[list[dict[str, Any]], str | None]:
    """The file's features, and the coordinate system that it names, if any."""
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(
            f"{path} has {size:,} bytes, over {MAX_FILE_BYTES:,}; export a smaller area"
        )
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a GeoJSON document: {error}") from None
    match document:
        case {"features": list(features)}:
            pass
        case {"type": "Feature"}:
            features = [document]
        case {"type": "Polygon" | "MultiPolygon" | "GeometryCollection"}:
            features = [{"geometry": document}]
        case _:
            raise ValueError(f"{path} is JSON but not GeoJSON: it has no list of features")
    checks.integer(f"the number of features in {path}", len(features), 0, MAX_BUILDINGS)
    match document.get("crs"):
        case None:
            crs = None
        case {"properties": {"name": str(crs)}} | str(crs):
            pass
        case {"properties": {"code": int(code)}}:
            crs = f"EPSG:{code}"
        case other:
            crs = json.dumps(other)
    return [feature if isinstance(feature, dict) else {} for feature in features], crs


def _tags(feature: dict[str, Any]) -> dict[str, str]:
    """A feature's filled-in properties as lower-case text, with OSM's nested `tags` among them."""
    properties = feature.get("properties")
    if not isinstance(properties, dict):
        return {}
    nested = properties.get("tags")
    pairs = {**(nested if isinstance(nested, dict) else {}), **properties}.items()
    tags = {key.strip().lower(): str(value).strip().lower() for key, value in pairs}
    return {key: value for key, value in tags.items() if value not in ("", "none", "null")}


def _no_building(tags: dict[str, str]) -> str | None:
    if tags.get("location") == "underground" or tags.get("is_underground") == "true":
        return "underground"
    kind = tags.get("building", tags.get("building:part"))
    if kind in ("no", "false") or (kind is None and any(key in tags for key in _LAND_KEYS)):
        return "tagged as something else"
    return None


def _polygons(geometry: Any, tagged_building: bool) -> Iterator[shapely.Polygon]:
    kind = "" if geometry is None else geometry["type"].lower()
    if kind == "geometrycollection":
        for member in geometry["geometries"]:
            yield from _polygons(member, tagged_building)
    elif kind in ("polygon", "multipolygon", "linestring"):
        parts = geometry["coordinates"]
        if kind == "linestring":  # some exports leave a building's closed way as a line
            parts = [[parts]] if tagged_building and parts and parts[0] == parts[-1] else []
        for part in [parts] if kind == "polygon" else parts:
            rings = [np.array([(point[0], point[1]) for point in ring], float) for ring in part]
            if not all(np.isfinite(ring).all() for ring in rings):
                raise ValueError("a coordinate is not finite")
            if rings and len(rings[0]) >= 3:
                yield shapely.Polygon(rings[0], [ring for ring in rings[1:] if len(ring) >= 3])


def _first_length(tags: dict[str, str], keys: tuple[str, ...], scale: float) -> float | None:
    """The first of the tags that reads as a plausible height in metres, once scaled."""
    for text in (tags[key] for key in keys if key in tags):
        for pattern, units_m in ((_METRES, (1.0,)), (_FEET, (0.3048, 0.0254))):
            if match := pattern.fullmatch(text):
                values = [float(group.replace(",", ".")) for group in match.groups("0")]
                height_m = scale * float(np.dot(values, units_m))
                if 0.01 <= height_m <= MAX_HEIGHT_M:
                    return height_m
    return None


def _to_metres(
    path: PathLike, outlines: np.ndarray, crs: str | None, origin_deg: ArrayLike | None
) -> tuple[np.ndarray, tuple[float, float] | None]:
    if crs == "local":
        if origin_deg is not None:
            raise ValueError('a file in crs="local" metres cannot take origin_deg')
        return outlines, None
    degrees = shapely.get_coordinates(outlines)
    if crs is not None:
        try:
            to_degrees = pyproj.Transformer.from_crs(crs, "OGC:CRS84", always_xy=True)
        except pyproj.exceptions.ProjError:
            raise ValueError(f"{path}: the coordinate system {crs!r:.200} is unknown") from None
        degrees = np.stack(to_degrees.transform(*degrees.T), axis=1)
    if not (abs(degrees) <= (360, 90)).all():
        raise ValueError(f"{path}: coordinates are out of range, longitude first; {_HINT}")

    if origin_deg is None:
        around = np.c_[np.unwrap(degrees[:, 0], period=360), degrees[:, 1]]
        origin_deg = ((around.min(axis=0) + around.max(axis=0)) / 2).round(7)
    given = np.array(origin_deg, dtype=object)
    if given.shape != (2,):
        raise ValueError(f"origin_deg must be longitude and latitude, got {origin_deg!r:.200}")
    origin = (
        checks.number("the origin's longitude", given[0], -360, 360),
        checks.number("the origin's latitude", given[1], -90, 90),
    )
    metres = project(origin, degrees)
    if not (reach_m := abs(metres).max()) <= MAX_CITY_WIDTH_M / 2:
        raise ValueError(
            f"{path}: outlines lie up to {reach_m / 1e3:,.0f} km from the origin {origin}, and the "
            f"limit is {MAX_CITY_WIDTH_M / 2e3:g} km; {_HINT}"
        )
    return shapely.set_coordinates(outlines, metres), origin

"""A city: flat ground, and buildings extruded from their footprints."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from mmwave_gym import checks
from mmwave_gym.city.mesh import Mesh, build_mesh
from mmwave_gym.files import PathLike
from mmwave_gym.radio.materials import MATERIALS

if TYPE_CHECKING:
    from mmwave_gym.city.geojson import ImportReport

MAX_BUILDINGS = 200_000
MAX_REFLECTIONS = 10
MAX_HEIGHT_M = 2_000.0
# Wide enough for UTM coordinates.
MAX_COORDINATE_M = 1e7
MAX_CITY_WIDTH_M = 200_000.0

Outline = Sequence[Sequence[float]] | np.ndarray
Ring = tuple[tuple[float, float], ...]


def check_positions(name: str, value: ArrayLike) -> np.ndarray:
    """Points on or above the ground, as float64 of shape (n, 3)."""
    try:
        xyz = np.array(value, dtype=float, ndmin=2)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be (x, y, z) points in metres, got {value!r:.200}") from None
    if xyz.shape == (1, 0):
        return np.empty((0, 3))
    if xyz.ndim != 2 or xyz.shape[1] != 3:
        raise ValueError(f"{name} must have shape (n, 3) or (3,), got {np.shape(value)}")
    bad = ~((abs(xyz) <= MAX_COORDINATE_M).all(axis=1) & (xyz[:, 2] >= 0))
    if bad.any():
        raise ValueError(
            f"{name}[{bad.argmax()}] is {xyz[bad.argmax()].tolist()}; points must be finite, "
            f"within {MAX_COORDINATE_M:g} m of the origin, and not below the ground at z = 0"
        )
    return xyz


def _ring(name: str, points: Any) -> Ring:
    try:
        xy = np.array(points, dtype=float)
    except (TypeError, ValueError):
        xy = np.empty(0)
    if xy.ndim == 2 and len(xy) > 1 and (xy[0] == xy[-1]).all():
        xy = xy[:-1]
    if xy.ndim != 2 or xy.shape[1] != 2 or len(xy) < 3 or not (abs(xy) <= MAX_COORDINATE_M).all():
        raise ValueError(
            f"{name} must be three or more (x, y) points in metres, each finite and within "
            f"{MAX_COORDINATE_M:g} m of the origin, got {points!r:.200}"
        )
    return tuple(map(tuple, xy.tolist()))


@dataclass(frozen=True)
class Building:
    """A prism with a flat roof. Its outlines may be concave and wound either way."""

    footprint: Outline
    height_m: float
    _: KW_ONLY
    courtyards: Sequence[Outline] = ()
    material: str = "concrete"

    def __post_init__(self) -> None:
        if not isinstance(self.courtyards, Iterable):
            raise ValueError(f"courtyards must be a list of outlines, got {self.courtyards!r:.200}")
        checked = {
            "footprint": _ring("footprint", self.footprint),
            "height_m": checks.number("height_m", self.height_m, 0.01, MAX_HEIGHT_M),
            "courtyards": tuple(_ring("a courtyard", ring) for ring in self.courtyards),
            "material": checks.choice("material", self.material, MATERIALS),
        }
        vars(self).update(checked)
        if not self.polygon.is_valid:
            raise ValueError(
                "a footprint must enclose an area without crossing itself, with its courtyards "
                f"inside it; this one has: {shapely.is_valid_reason(self.polygon)}"
            )

    @cached_property
    def polygon(self) -> shapely.Polygon:
        """The footprint less its courtyards."""
        return shapely.Polygon(self.footprint, self.courtyards)


class City:
    """Buildings on endless flat ground at z = 0, in metres. They may touch or overlap.

    A city read from GeoJSON has a `report` of what was repaired, and can `project` coordinates.
    """

    def __init__(self, buildings: Iterable[Building] = (), *, ground_material: str = "concrete"):
        self._buildings = tuple(buildings)
        self._ground_material = checks.choice("ground_material", ground_material, MATERIALS)
        self.report: ImportReport | None = None
        checks.integer("the number of buildings", len(self._buildings), 0, MAX_BUILDINGS)
        for building in self._buildings:
            if not isinstance(building, Building):
                raise ValueError(f"a city is made of Building objects, got {building!r:.200}")
        west, south, east, north = self.bounds_m
        checks.number("the city's width in m", max(east - west, north - south), 0, MAX_CITY_WIDTH_M)

    @property
    def buildings(self) -> tuple[Building, ...]:
        return self._buildings

    @property
    def ground_material(self) -> str:
        return self._ground_material

    @classmethod
    def madrid(cls) -> "City":
        """The Madrid grid of the METIS project: 15 blocks and a park on 387 x 552 m."""
        columns = [(9, 129), (147, 267), (297, 327), (348, 378)]
        rows = [(423, 543), (285, 405), (147, 267), (9, 129)]
        heights_m: list[list[float | None]] = [
            [52.5, 49.0, 42.0, 45.5],
            [31.5, None, 52.5, 28.0],
            [31.5, 45.5, 38.5, 42.0],
            [45.5, 49.0, 38.5, 42.0],
        ]
        return cls(
            Building([(west, south), (east, south), (east, north), (west, north)], height_m)
            for (west, east), column in zip(columns, heights_m, strict=True)
            for (south, north), height_m in zip(rows, column, strict=True)
            if height_m is not None
        )

    @classmethod
    def from_geojson(
        cls,
        path: PathLike,
        *,
        default_height_m: float = 12.0,
        level_height_m: float = 3.0,
        height_property: str | None = None,
        material: str = "concrete",
        ground_material: str = "concrete",
        crs: str | None = None,
        origin_deg: ArrayLike | None = None,
    ) -> "City":
        """Read outlines, with x east and y north of `origin_deg` (by default their middle).

        A height comes from `height_property` (by default `height` and its usual variants), else
        from the number of levels, else it is `default_height_m`. Coordinates are longitude and
        latitude, unless the file or `crs` names another system; `crs="local"` takes them as metres.
        """
        from mmwave_gym.city.geojson import read_geojson

        buildings, report = read_geojson(
            path,
            default_height_m=default_height_m,
            level_height_m=level_height_m,
            height_property=height_property,
            material=material,
            crs=crs,
            origin_deg=origin_deg,
        )
        city = cls(buildings, ground_material=ground_material)
        city.report = report
        return city

    def project(self, longitude: float, latitude: float) -> tuple[float, float]:
        """The x and y of a place on the globe, in a city that was read from a map of it."""
        from mmwave_gym.city.geojson import project

        if self.report is None or self.report.origin_deg is None:
            raise ValueError("this city has no place on the globe; give positions in metres")
        degrees = (
            checks.number("longitude", longitude, -360, 360),
            checks.number("latitude", latitude, -90, 90),
        )
        x, y = project(self.report.origin_deg, degrees).tolist()
        if not (distance_m := np.hypot(x, y)) <= MAX_CITY_WIDTH_M:
            raise ValueError(
                f"longitude {longitude} and latitude {latitude} are {distance_m / 1e3:,.0f} km "
                f"from the city at {self.report.origin_deg}; are the two swapped?"
            )
        return x, y

    @cached_property
    def _polygons(self) -> np.ndarray:
        return np.array([building.polygon for building in self.buildings], dtype=object)

    @cached_property
    def bounds_m(self) -> tuple[float, float, float, float]:
        """West, south, east and north of all footprints; zeros if there are none."""
        if not self.buildings:
            return 0.0, 0.0, 0.0, 0.0
        west, south, east, north = shapely.total_bounds(self._polygons).tolist()
        return west, south, east, north

    def height_at(self, xy_m: ArrayLike) -> np.ndarray:
        """The roof height over points of shape (..., 2); 0 in the open. Walls count as roofs."""
        xy = np.asarray(xy_m, dtype=float)
        point, building = self._index.query(shapely.points(xy.reshape(-1, 2)), "dwithin", 1e-7)
        heights = np.zeros(xy.size // 2)
        np.maximum.at(heights, point, self._heights_m[building])
        return heights.reshape(xy.shape[:-1])

    def check_outdoors(self, name: str, xyz_m: ArrayLike) -> None:
        """Refuse an antenna that is inside a building, or exactly on its wall."""
        x, y, z = np.asarray(xyz_m, dtype=float).tolist()
        roof_m = float(self.height_at((x, y)))
        if z < roof_m:
            raise ValueError(
                f"{name} at ({x:g}, {y:g}, {z:g}) m is inside a building {roof_m:g} m high; "
                "move it clear of the walls, or raise it above the roof"
            )

    @cached_property
    def _index(self) -> shapely.STRtree:
        return shapely.STRtree(self._polygons)

    @cached_property
    def _heights_m(self) -> np.ndarray:
        return np.array([building.height_m for building in self.buildings])

    @cached_property
    def materials(self) -> tuple[str, ...]:
        """The materials in use, the ground's first."""
        return tuple(dict.fromkeys([self.ground_material, *(b.material for b in self.buildings)]))

    @cached_property
    def centre_m(self) -> np.ndarray:
        """The origin of the mesh, which keeps rounding small in any coordinate system."""
        return np.reshape(self.bounds_m, (2, 2)).mean(axis=0).round()

    @cached_property
    def mesh(self) -> Mesh:
        """The tracer's form of the city, built on first use."""
        footprints = shapely.transform(self._polygons, lambda xy: xy - self.centre_m)
        materials = np.array([self.materials.index(b.material) for b in self.buildings], dtype=int)
        return build_mesh(footprints, self._heights_m, materials, 0)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("_buildings", "_ground_material", "report")}

    def __repr__(self) -> str:
        return f"City({len(self.buildings):,} buildings)"

"""A scenario: a city, its stations, and how its radio map is traced."""

import math
import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mmwave_gym import checks
from mmwave_gym.city.buildings import (
    MAX_COORDINATE_M,
    MAX_HEIGHT_M,
    MAX_REFLECTIONS,
    City,
    check_positions,
)
from mmwave_gym.city.radio_map import RadioMap
from mmwave_gym.city.station import Station
from mmwave_gym.files import PathLike
from mmwave_gym.fingerprints import digest
from mmwave_gym.radio.materials import permittivity

MAX_STATIONS = 1000
_MARGIN_M = 20.0

# x, y and bearing. The paper gives no figures for its sites, so these are ours.
_MADRID_SITES = [
    (144.0, 281.0, 60.0),
    (264.0, 408.0, -135.0),
    (3.0, 548.0, -45.0),
    (384.0, 280.0, 135.0),
    (339.0, 548.0, -130.0),
    (4.0, 412.0, -20.0),
    (293.0, 420.0, 45.0),
]


@dataclass(frozen=True, eq=False)
class Scenario:
    """All that decides the RSRP of each beam. Beams are numbered station after station.

    Attributes:
        resolution_m: the spacing of the map's points.
        bounds_m: west, south, east and north of the map; by default 20 m round everything.
        coherent: add all paths in amplitude, as one narrow carrier sees them, in place of power.
    """

    city: City
    stations: Sequence[Station]
    _: KW_ONLY
    frequency_hz: float = 30e9
    resolution_m: float = 1.0
    bounds_m: Sequence[float] | None = None
    receiver_height_m: float = 1.5
    max_reflections: int = 3
    diffraction: bool = True
    coherent: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.city, City):
            raise ValueError(f"city must be a City, got {self.city!r:.200}")
        if not isinstance(self.stations, Sequence) or not all(
            isinstance(station, Station) for station in self.stations
        ):
            raise ValueError(f"stations must be a list of Station, got {self.stations!r:.200}")
        checks.integer("the number of stations", len(self.stations), 1, MAX_STATIONS)
        height_m = checks.number("receiver_height_m", self.receiver_height_m, 0.01, MAX_HEIGHT_M)
        vars(self).update(
            stations=tuple(self.stations),
            frequency_hz=checks.number("frequency_hz", self.frequency_hz, 1.0, 1e15),
            resolution_m=checks.number("resolution_m", self.resolution_m, 1e-4, 1000.0),
            bounds_m=None if self.bounds_m is None else _checked_bounds(self.bounds_m),
            receiver_height_m=height_m,
            max_reflections=checks.integer(
                "max_reflections", self.max_reflections, 0, MAX_REFLECTIONS
            ),
            diffraction=checks.flag("diffraction", self.diffraction),
            coherent=checks.flag("coherent", self.coherent),
        )
        for material in self.city.materials:
            permittivity(material, self.frequency_hz)
        for number, station in enumerate(self.stations):
            label = f"station {number}" + (f" ({station.name!r})" if station.name else "")
            self.city.check_outdoors(label, station.position_m)

    @classmethod
    def madrid(cls) -> "Scenario":
        """The handover paper's scenario: 7 stations of 32 beams round the park, at 30 GHz."""
        stations = [
            Station(position_m=(x, y, 10.0), bearing_deg=bearing, power_dbm=20.0)
            for x, y, bearing in _MADRID_SITES
        ]
        return cls(City.madrid(), stations, resolution_m=0.5, bounds_m=(0, 276, 387, 552))

    @staticmethod
    def from_toml(path: PathLike) -> "Scenario":
        """Read a scenario file, as docs/cities.md describes it."""
        from mmwave_gym.city.scenario_file import read_scenario

        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"a scenario must be a Scenario or a TOML file, got {path!r:.200}")
        return read_scenario(path)

    @cached_property
    def area_m(self) -> tuple[float, float, float, float]:
        """West, south, east and north of the map: `bounds_m`, or its default."""
        if self.bounds_m is not None:
            west, south, east, north = self.bounds_m
            return west, south, east, north
        points = [station.position_m[:2] for station in self.stations]
        if self.city.buildings:
            points += [self.city.bounds_m[:2], self.city.bounds_m[2:]]
        (west, south), (east, north) = np.min(points, axis=0), np.max(points, axis=0)
        return (
            math.floor(west) - _MARGIN_M,
            math.floor(south) - _MARGIN_M,
            math.ceil(east) + _MARGIN_M,
            math.ceil(north) + _MARGIN_M,
        )

    @property
    def cells(self) -> np.ndarray:
        """(beams,), the station of each beam."""
        return np.repeat(np.arange(len(self.stations)), [s.beams for s in self.stations])

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the city, the stations and the settings."""
        parts: list[object] = [self.city.ground_material, self.city.buildings]
        parts += [getattr(self, field.name) for field in fields(self)[2:]]
        for s in self.stations:
            parts += [s.position_m, s.bearing_deg, s.tilt_deg, s.power_dbm, s.array, s.codebook]
            parts += s.imperfections
        return digest(*parts)

    def radio_map(self, *, progress: bool = True, threads: int | None = None) -> RadioMap:
        """The scenario's map, from the cache or else traced now."""
        return RadioMap(self, progress=progress, threads=threads)

    def trace_power_dbm(self, position_m: ArrayLike, *, threads: int | None = None) -> np.ndarray:
        """RSRP traced without a map, (..., beams), at (..., 2) or with heights (..., 3)."""
        from mmwave_gym.city.coverage import trace_power
        from mmwave_gym.city.tracer import terminals

        xyz = np.array(position_m, dtype=float, ndmin=1)
        if xyz.shape[-1] not in (2, 3):
            raise ValueError(f"position_m must have shape (..., 2) or (..., 3), got {xyz.shape}")
        if xyz.shape[-1] == 2:
            xyz = np.insert(xyz, 2, self.receiver_height_m, axis=-1)
        points = terminals(self.city, check_positions("position_m", xyz.reshape(-1, 3)))
        beams = len(self.cells)
        blocks = [np.empty((0, beams), np.float32), *trace_power(self, points, threads)]
        return np.concatenate(blocks).reshape(*xyz.shape[:-1], beams)


def _checked_bounds(bounds_m: Sequence[float]) -> tuple[float, ...]:
    values = np.array(bounds_m, dtype=object)
    if values.shape == (4,):
        limit = MAX_COORDINATE_M
        bounds = tuple(checks.number("bounds_m", value, -limit, limit) for value in values)
        if bounds[0] < bounds[2] and bounds[1] < bounds[3]:
            return bounds
    raise ValueError(f"bounds_m must be west, south, east and north in turn, got {bounds_m!r:.200}")

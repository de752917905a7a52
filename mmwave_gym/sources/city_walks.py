"""A traced city with users moving in it, as a source for handover."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import shapely
from scipy import ndimage

from mmwave_gym import checks
from mmwave_gym.city.radio_map import RadioMap
from mmwave_gym.city.scenario import Scenario
from mmwave_gym.files import PathLike
from mmwave_gym.fingerprints import digest
from mmwave_gym.radio.constants import FLOOR_DBM
from mmwave_gym.sources.areas import area_bounds_m, area_setting
from mmwave_gym.sources.mobility import MOBILITIES
from mmwave_gym.sources.source import Ground, Plain

_FINEST_SQUARE_M = 0.5
_MOST_SQUARES = 16_000_000
_MOST_STARTS = 50_000
# Walks do not begin in a courtyard or other pocket with less than this share of the largest area.
_SMALLEST_AREA_SHARE = 0.1


class CityWalks:
    """All beams of a scenario, along walks that are made up as they go.

    Args:
        mobility: "pedestrian" or "vehicle".
        speed_m_s: the mean speed, in place of that kind's; 0 for users who stand.
        step_s: the time between reports.
        noise_db: the deviation of a report.
        area: "west", "east", "south" or "north", to keep users to that half of the map.
    """

    name: ClassVar[str] = "city"
    floor_dbm: ClassVar[float] = FLOOR_DBM

    def __init__(
        self,
        *,
        scenario: Scenario | PathLike,
        mobility: str = "pedestrian",
        speed_m_s: float | None = None,
        step_s: float = 0.36,
        noise_db: float = 3.0,
        area: str = "all",
    ) -> None:
        self.area = area
        self.noise_db = checks.number("noise_db", noise_db, 0.0, 40.0)
        self.step_s = checks.number("step_s", step_s, 1e-4, 10.0)
        self.mobility = MOBILITIES[checks.choice("mobility", mobility, MOBILITIES)]
        if speed_m_s is not None:
            speed_m_s = checks.number("speed_m_s", speed_m_s, 0.0, 100.0)
            self.mobility = replace(self.mobility, speed_m_s=speed_m_s)
        self.settings: dict[str, Plain] = {
            "mobility": mobility,
            "speed_m_s": speed_m_s,
            "step_s": self.step_s,
            "noise_db": self.noise_db,
            **area_setting(area),
        }
        self.scenario = scenario if isinstance(scenario, Scenario) else Scenario.from_toml(scenario)
        self.cells = self.scenario.cells

    @property
    def fingerprint(self) -> str:
        return digest(
            self.scenario.fingerprint, self.mobility, self.step_s, *area_setting(self.area).values()
        )

    def walks(self, split: str) -> Ground:
        """Every split has the same ground; its own random stream makes the walks on it."""
        return self._ground

    @cached_property
    def _ground(self) -> Ground:
        radio_map = self.scenario.radio_map()
        room_m, corner_m, side_m = _room(self.scenario, self.area, self.mobility.clearance_m)
        return Ground(
            power_dbm=radio_map.power_dbm,
            grid=radio_map.grid,
            origin_m=radio_map.origin_m,
            resolution_m=radio_map.resolution_m,
            room_m=room_m,
            room_corner_m=corner_m,
            room_resolution_m=side_m,
            start_m=_starts(radio_map, room_m >= 0, corner_m, side_m),
            mobility=self.mobility,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_ground"}


class MadridWalks(CityWalks):
    """`Scenario.madrid()` as a source for handover."""

    name: ClassVar[str] = "madrid"

    def __init__(
        self,
        *,
        mobility: str = "pedestrian",
        speed_m_s: float | None = None,
        step_s: float = 0.36,
        noise_db: float = 3.0,
        area: str = "all",
    ) -> None:
        super().__init__(
            scenario=Scenario.madrid(),
            mobility=mobility,
            speed_m_s=speed_m_s,
            step_s=step_s,
            noise_db=noise_db,
            area=area,
        )


def _room(
    scenario: Scenario, area: str, clearance_m: float
) -> tuple[np.ndarray, tuple[float, float], float]:
    """`Ground.room_m`, its corner and its squares' side. The area's edge counts as a wall.

    It comes from the walls themselves, since a thin one can fall between the radio map's points.
    """
    west, south, east, north = bounds_m = area_bounds_m(scenario, area)
    side_m = max(_FINEST_SQUARE_M, math.sqrt((east - west) * (north - south) / _MOST_SQUARES))
    shape = int((north - south) / side_m) + 2, int((east - west) / side_m) + 2
    corner_m = west - side_m, south - side_m
    clear = np.zeros(shape, bool)
    clear[1:-1, 1:-1] = True
    outlines = shapely.boundary([building.polygon for building in scenario.city.buildings])
    walls = shapely.segmentize(shapely.clip_by_rect(outlines, *bounds_m), side_m / 2)
    column, row = ((shapely.get_coordinates(walls) - corner_m) // side_m).astype(int).T
    clear[row.clip(0, shape[0] - 1), column.clip(0, shape[1] - 1)] = False
    # A user and a wall's sample may each be half a diagonal from their squares' centres, the wall a
    # quarter of a side from that sample, and the way half a side from where it was probed.
    slack_m = side_m * (math.sqrt(2) + 0.75)
    room_m = ndimage.distance_transform_edt(clear, sampling=side_m) - slack_m - clearance_m
    return room_m.astype(np.float32), corner_m, side_m


def _starts(
    radio_map: RadioMap, free: np.ndarray, corner_m: tuple[float, float], side_m: float
) -> np.ndarray:
    """Evenly spread outdoor points that are free, hear a beam, and lie on the open streets."""
    position_m = radio_map.position_m
    squares = ((position_m - corner_m) // side_m).astype(int)
    area = ndimage.label(free)[0][tuple(squares.clip(0, np.array(free.shape[::-1]) - 1).T[::-1])]
    sizes = np.bincount(area)
    sizes[0] = 0
    rows = np.flatnonzero((area > 0) & (sizes[area] >= _SMALLEST_AREA_SHARE * sizes.max()))
    rows = rows[:: 1 + len(rows) // _MOST_STARTS]
    rows = rows[radio_map.power_dbm[rows].max(axis=1) > FLOOR_DBM]
    if len(rows) == 0:
        raise ValueError(
            "the map has no open ground that hears a station and has room to move; check the "
            "scenario's positions, bounds_m and power_dbm with `mmwave-gym map`"
        )
    return position_m[rows]

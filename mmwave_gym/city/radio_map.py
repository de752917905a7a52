"""RSRP of each beam on a grid over a scenario's streets."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mmwave_gym import jit
from mmwave_gym.city.map_file import load_or_trace, map_path
from mmwave_gym.radio.constants import FLOOR_DBM

if TYPE_CHECKING:
    from mmwave_gym.city.scenario import Scenario


@jit.rule
def neighbours(
    grid: np.ndarray,
    origin_x_m: float,
    origin_y_m: float,
    resolution_m: float,
    x_m: float,
    y_m: float,
) -> tuple[tuple[np.uint32, ...], tuple[np.float32, ...]]:
    """The four rows round a position, and their bilinear weights.

    Indoor points get no weight (and row 0), and the others' weights sum to 1. If all four are
    indoors, every weight is 0. A position off the grid takes the grid's edge.
    """
    last_j, last_i = grid.shape[0] - 1, grid.shape[1] - 1
    u = min(max((x_m - origin_x_m) / resolution_m, 0.0), last_i)
    v = min(max((y_m - origin_y_m) / resolution_m, 0.0), last_j)
    i, j = int(u), int(v)
    u, v = u - i, v - j
    east, north = min(i + 1, last_i), min(j + 1, last_j)
    a, b, c, d = grid[j, i], grid[j, east], grid[north, i], grid[north, east]
    # The tiny extra lets an outdoor point count when the position is in line with indoor ones.
    wa, wb = (a >= 0) * ((1 - u) * (1 - v) + 1e-12), (b >= 0) * (u * (1 - v) + 1e-12)
    wc, wd = (c >= 0) * ((1 - u) * v + 1e-12), (d >= 0) * (u * v + 1e-12)
    scale = 1 / max(wa + wb + wc + wd, 1e-30)
    row, weight = np.uint32, np.float32
    rows = row(max(a, 0)), row(max(b, 0)), row(max(c, 0)), row(max(d, 0))
    return rows, (weight(wa * scale), weight(wb * scale), weight(wc * scale), weight(wd * scale))


@jit.rule
def blend(table: np.ndarray, rows: Any, weights: Any, beam: int) -> np.float32:
    """One beam's RSRP from `neighbours`' rows and float32 weights; the floor if those are all 0."""
    # Weighing heights above the floor keeps a beam that no neighbour hears exactly on it.
    floor = np.float32(FLOOR_DBM)
    a, b = table[rows[0], beam] - floor, table[rows[1], beam] - floor
    c, d = table[rows[2], beam] - floor, table[rows[3], beam] - floor
    return floor + ((weights[0] * a + weights[1] * b) + (weights[2] * c + weights[3] * d))


@jit.kernel
def _look_up(
    grid: np.ndarray,
    table: np.ndarray,
    origin_m: tuple[float, float],
    resolution_m: float,
    xy_m: np.ndarray,
    out: np.ndarray,
) -> None:
    for point in range(len(xy_m)):
        x_m, y_m = xy_m[point, 0], xy_m[point, 1]
        rows, weights = neighbours(grid, origin_m[0], origin_m[1], resolution_m, x_m, y_m)
        for beam in range(table.shape[1]):
            out[point, beam] = blend(table, rows, weights, beam)


class RadioMap:
    """A scenario's map, traced on first use and then shared through the cache by all processes.

    Attributes:
        power_dbm: (outdoor points, beams), float32, memory-mapped and floored at -140 dBm.
        grid: (points north, points east), int32: each point's row of `power_dbm`, -1 indoors.
        origin_m: x and y of `grid[0, 0]`. Points are the centres of squares that tile the area.
        resolution_m: the spacing of the points.
        cells: (beams,), the station of each beam.
        path: the file in the cache.
    """

    def __init__(self, scenario: "Scenario", *, progress: bool = True, threads: int | None = None):
        west, south, east, north = scenario.area_m
        self.scenario = scenario
        self.resolution_m = step = scenario.resolution_m
        self.origin_m = (west + step / 2, south + step / 2)
        self.cells = scenario.cells
        self.path = map_path(scenario)
        rows, columns = (max(math.ceil(m / step - 1e-6), 1) for m in (north - south, east - west))
        self.grid, self.power_dbm = load_or_trace(
            scenario, self.origin_m, (rows, columns), progress, threads
        )

    @property
    def position_m(self) -> np.ndarray:
        """(outdoor points, 2), where each row of `power_dbm` is."""
        return np.argwhere(self.grid >= 0)[:, ::-1] * self.resolution_m + self.origin_m

    def lookup(self, position_m: ArrayLike) -> np.ndarray:
        """RSRP, (..., beams), at (..., 2): bilinear in dB between the outdoor points round it.

        A position with no outdoor point next to it reads the floor.
        """
        xy = np.array(position_m, dtype=float, ndmin=1, order="C")
        if xy.shape[-1] != 2:
            raise ValueError(f"position_m must have shape (..., 2), got {xy.shape}")
        area = self.scenario.area_m
        off = ~((xy >= area[:2]) & (xy <= area[2:])).all(axis=-1)
        if off.any():
            raise ValueError(
                f"{xy[off][0].tolist()} is off the map, which covers x from {area[0]:g} to "
                f"{area[2]:g} m and y from {area[1]:g} to {area[3]:g} m"
            )
        out = np.empty((xy.size // 2, len(self.cells)), np.float32)
        _look_up(
            self.grid, self.power_dbm, self.origin_m, self.resolution_m, xy.reshape(-1, 2), out
        )
        return out.reshape(*xy.shape[:-1], len(self.cells))

    def image(self, values: ArrayLike) -> np.ndarray:
        """One value for each row of `power_dbm`, laid out like `grid`, with NaN indoors."""
        return np.where(self.grid >= 0, np.asarray(values)[self.grid], np.nan)

    def __reduce__(self) -> tuple[Any, ...]:
        return RadioMap, (self.scenario,)

    def __repr__(self) -> str:
        points, beams = self.power_dbm.shape
        return f"RadioMap({points:,} outdoor points {self.resolution_m:g} m apart, {beams} beams)"

"""Halves of a city's map, so that an agent can be tested on streets that it never saw."""

import numpy as np

from mmwave_gym import checks
from mmwave_gym.city.scenario import Scenario

# The axis along which each half is cut, and whether it is the lower one.
_HALVES = {"west": (0, True), "east": (0, False), "south": (1, True), "north": (1, False)}


def area_setting(area: str) -> dict[str, str]:
    """A source's entry for `area` among its settings. The whole map needs none."""
    return {} if checks.choice("area", area, ("all", *_HALVES)) == "all" else {"area": area}


def area_bounds_m(scenario: Scenario, area: str) -> tuple[float, float, float, float]:
    """West, south, east and north."""
    bounds_m = list(scenario.area_m)
    if area in _HALVES:
        axis, lower = _HALVES[area]
        bounds_m[axis + 2 * lower] = (bounds_m[axis] + bounds_m[axis + 2]) / 2
    west, south, east, north = bounds_m
    return west, south, east, north


def in_area(scenario: Scenario, area: str, position_m: np.ndarray) -> np.ndarray:
    """Which of the map's points, (points, 2), lie in the area. Two halves share none."""
    if area not in _HALVES:
        return np.ones(len(position_m), bool)
    axis, lower = _HALVES[area]
    return (position_m[:, axis] < area_bounds_m(scenario, area)[axis + 2 * lower]) == lower

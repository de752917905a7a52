"""People and vehicles moving through any city, in straight legs that never meet a wall.

At the end of a leg a user looks about, and prefers directions that are open for long and lie
ahead. That follows streets, turns at junctions and crosses squares, with no need of a road map.
The model is our own. A walk depends on its key alone, and not on the length of a step.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmwave_gym.jit import rule
from mmwave_gym.radio.noise import fold, uniform


@dataclass(frozen=True, kw_only=True)
class Mobility:
    """A kind of user.

    Attributes:
        speed_m_s: the mean; each user keeps a speed within 30 % of it.
        clearance_m: the distance kept from walls.
        sight_m: how far ahead open ground counts. A leg is 20 to 80 % of what is open.
        steadiness: how much a direction ahead is preferred, as a power of cos(turn / 2) ** 2.
    """

    speed_m_s: float
    clearance_m: float
    sight_m: float
    steadiness: int


MOBILITIES = {
    "pedestrian": Mobility(speed_m_s=0.48 / 0.36, clearance_m=0.5, sight_m=25.0, steadiness=4),
    "vehicle": Mobility(speed_m_s=30 / 3.6, clearance_m=1.5, sight_m=40.0, steadiness=6),
}

MOBILITY_FIELDS: list[tuple[str, Any]] = [
    ("mean_step_m", np.float64),
    ("sight_m", np.float64),
    ("steadiness", np.int64),
    ("room_west_m", np.float64),
    ("room_south_m", np.float64),
    ("room_resolution_m", np.float64),
]

WALKER_FIELDS: list[tuple[str, Any]] = [
    ("walk_key", np.uint64),
    ("legs", np.int64),  # begun so far
    ("x_m", np.float64),
    ("y_m", np.float64),
    ("east", np.float64),  # the heading, as a unit vector
    ("north", np.float64),
    ("leg_left_m", np.float64),
    ("step_m", np.float64),
]

_DIRECTIONS = 12
_COS, _SIN = math.cos(2 * math.pi / _DIRECTIONS), math.sin(2 * math.pi / _DIRECTIONS)
# A step ends early after this many legs, which only a user shut in a tiny space can need.
_MOST_LEGS_IN_A_STEP = 1000


@rule
def _open_m(walker: Any, rules: Any, room_m: np.ndarray, east: float, north: float) -> float:
    """How far the way is free in one direction, found by hopping as far as there is room."""
    per_m = 1 / rules.room_resolution_m
    u, v = (walker.x_m - rules.room_west_m) * per_m, (walker.y_m - rules.room_south_m) * per_m
    free_m, probe_m = 0.0, 0.5 * rules.room_resolution_m
    while free_m < rules.sight_m:
        room = room_m[np.uint32(v + north * per_m * probe_m), np.uint32(u + east * per_m * probe_m)]
        if room < 0:
            return free_m
        free_m = probe_m
        probe_m += max(room, 0.5 * rules.room_resolution_m)
    return rules.sight_m


@rule
def _begin_leg(walker: Any, rules: Any, room_m: np.ndarray) -> None:
    key = fold(walker.walk_key, walker.legs)
    walker.legs += 1
    ahead_east, ahead_north = walker.east, walker.north
    turn = 2 * math.pi * (uniform(key, 0) - 0.5) / _DIRECTIONS
    east = ahead_east * math.cos(turn) - ahead_north * math.sin(turn)
    north = ahead_east * math.sin(turn) + ahead_north * math.cos(turn)
    total, chosen_m = 0.0, 0.0
    for direction in range(_DIRECTIONS):
        open_m = _open_m(walker, rules, room_m, east, north)
        aheadness = (1 + east * ahead_east + north * ahead_north) / 2
        weight = open_m**2 * (aheadness**rules.steadiness + 1e-4)
        total += weight
        # Replacing the choice with this chance draws in proportion to weight, in one pass.
        if uniform(key, 2 + direction) * total <= weight:
            walker.east, walker.north, chosen_m = east, north, open_m
        east, north = east * _COS - north * _SIN, east * _SIN + north * _COS
    walker.leg_left_m = chosen_m * (0.2 + 0.6 * uniform(key, 1))


@rule
def begin_walk(walker: Any, rules: Any, key: np.uint64, x_m: float, y_m: float) -> None:
    heading = 2 * math.pi * uniform(key, 0)
    walker.step_m = rules.mean_step_m * (0.7 + 0.6 * uniform(key, 1))
    walker.walk_key, walker.legs, walker.leg_left_m = fold(key, 2), 0, 0.0
    walker.x_m, walker.y_m = x_m, y_m
    walker.east, walker.north = math.cos(heading), math.sin(heading)


@rule
def take_step(walker: Any, rules: Any, room_m: np.ndarray) -> None:
    left_m = walker.step_m
    for _ in range(_MOST_LEGS_IN_A_STEP):
        gone_m = min(left_m, walker.leg_left_m)
        walker.x_m += gone_m * walker.east
        walker.y_m += gone_m * walker.north
        walker.leg_left_m -= gone_m
        left_m -= gone_m
        if left_m <= 0:
            break
        _begin_leg(walker, rules, room_m)

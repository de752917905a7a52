"""Small cities for the tests."""

import numpy as np

from mmwave_gym.city import Building, City, Scenario, Station

SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], dtype=float)
ELL = np.array([(-1, -1), (1, -1), (1, 0), (0, 0), (0, 1), (-1, 1)], dtype=float)


def block(west, south, east, north, height_m, **keywords):
    return Building(
        [(west, south), (east, south), (east, north), (west, north)], height_m, **keywords
    )


def turned(xy, angle_rad, shift=(0, 0)):
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    return np.asarray(xy) @ [[cos, sin], [-sin, cos]] + shift


def random_town(seed, side=2, touching=True):
    """Turned squares, L shapes and courtyards; with `touching`, annexes and overlapping towers."""
    rng = np.random.default_rng(seed)
    buildings = []
    for centre in 50.0 * (np.indices((side, side)).reshape(2, -1).T - (side - 1) / 2):
        size, angle = rng.uniform(7, 11, 2), rng.uniform(0, 7)
        kind = rng.integers(5 if touching else 3)
        outlines = [ELL[::-1] if kind == 1 else SQUARE]
        if kind >= 3:
            outlines.append(SQUARE * 0.4 + ((1.4, 0.3) if kind == 3 else (0.9, 0.8)))
        yards = [turned(SQUARE * size * 0.6, angle, centre)] if kind == 2 else []
        for outline in outlines:
            footprint = turned(outline * size, angle, centre)
            buildings.append(Building(footprint, rng.uniform(3, 30), courtyards=yards))
    return City(buildings)


def outdoor_points(city, seed, count):
    """Points in the open, from the street to above the roofs."""
    rng = np.random.default_rng([seed, 1])
    xy = rng.uniform(np.subtract(city.bounds_m[:2], 9), np.add(city.bounds_m[2:], 9), (count, 2))
    return np.c_[
        xy, city.height_at(xy) + rng.choice([1.5, 6, 25], count) * rng.uniform(0.5, 1, count)
    ]


def street_corner(**keywords):
    """Two stations of 32 beams among three buildings: a map of a few thousand points."""
    city = City([block(0, 0, 20, 15, 12), block(30, 0, 50, 20, 20), block(5, 28, 45, 40, 9)])
    stations = [
        Station(position_m=(25, -5, 8), bearing_deg=90),
        Station(position_m=(-6, 22, 6), tilt_deg=5),
    ]
    return Scenario(city, stations, **{"bounds_m": (-10, -10, 60, 45), **keywords})

"""The edges that a terminal sees, in the form in which two terminals' lists are joined."""

from typing import Any

import numpy as np

from mmwave_gym import jit
from mmwave_gym.city.compiled import inner, wide
from mmwave_gym.city.mesh import Mesh, record
from mmwave_gym.city.visibility import View

# A terminal, or its image (x, y, z) in a `wall` or a `floor`, that sees part of an edge. It lies
# `along` the edge's line and `away` from it.
SIGHTING = record("x y z along away start end", "edge wall floor mirrored")


@inner
def _sight(edge: Any, glimpse: Any, image: Any, z: float, floor: int, sighting: Any) -> bool:
    """Fill in a sighting, unless the point lies inside the edge's wedge."""
    dx, dy, dz = image.x - edge.x, image.y - edge.y, z - edge.z
    off_0 = dx * edge.nx + dy * edge.ny + dz * edge.nz
    if off_0 <= 0 and dx * edge.mx + dy * edge.my + dz * edge.mz <= 0:
        return False
    sighting.x, sighting.y, sighting.z = image.x, image.y, z
    sighting.along = dx * edge.ex + dy * edge.ey + dz * edge.ez
    sighting.away = np.sqrt(off_0**2 + (dx * edge.tx + dy * edge.ty + dz * edge.tz) ** 2)
    sighting.start, sighting.end = glimpse.start, glimpse.end
    sighting.edge, sighting.wall, sighting.floor = glimpse.edge, image.wall, floor
    sighting.mirrored = max(image.wall, floor) >= 0
    return True


@inner
def _may_bounce(source: Any, floor: Any, edge: Any, glimpse: Any) -> bool:
    """Whether rays to the glimpsed part of an edge meet a floor's level within its bounding box."""
    drop = source.z - floor.height
    west, south, east, north = np.inf, np.inf, -np.inf, -np.inf
    for along in (glimpse.start, glimpse.end):
        share = drop / (drop + max(edge.z + edge.ez * along - floor.height, 0.0))
        x = source.x + share * (edge.x + edge.ex * along - source.x)
        y = source.y + share * (edge.y + edge.ey * along - source.y)
        west, south, east, north = min(west, x), min(south, y), max(east, x), max(north, y)
    return west < floor.east and east > floor.west and south < floor.north and north > floor.south


@jit.kernel
def list_sightings(
    mesh: Mesh, source: Any, bounces: bool, view: View, seen: int, sightings: np.ndarray, count: int
) -> int:
    """Append a view's glimpses and those by way of a floor. Returns the new count, or -1."""
    floors = mesh.floors
    for number in range(seen):
        if count + len(floors) >= len(sightings):
            return -1
        glimpse = view.glimpses[number]
        edge, image = mesh.edges[glimpse.edge], view.images[glimpse.image]
        count += _sight(edge, glimpse, image, source.z, wide(-1), sightings[count])
        if bounces and glimpse.image == 0:
            for floor in range(len(floors)):
                height = floors[floor].height
                if height >= min(source.z, edge.z + edge.ez * edge.length):
                    break
                if _may_bounce(source, floors[floor], edge, glimpse):
                    z = 2 * height - source.z
                    count += _sight(edge, glimpse, image, z, floor, sightings[count])
    return count

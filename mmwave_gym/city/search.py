"""Turn what the terminals see into paths, and keep those that nothing blocks.

A *route* is a row of hops from the transmitter to the receiver.
"""

from typing import Any, NamedTuple

import numpy as np

from mmwave_gym import jit
from mmwave_gym.city.compiled import inner, wide
from mmwave_gym.city.mesh import Mesh
from mmwave_gym.city.walk import ON_EDGE, ON_FLOOR, ON_WALL, TERMINAL, walk

# A vertical ray has no azimuth, and so no polarisation: its receiver steps aside by this.
ASIDE_M = 1e-9


class Tree(NamedTuple):
    """All that is worked out once for a transmitter."""

    images: np.ndarray
    visits: np.ndarray
    last_visit: np.ndarray  # for each triangle
    sightings: np.ndarray
    first_sighting: np.ndarray  # for each edge, and one past the last


@inner
def _place(hop: Any, x: float, y: float, z: float, kind: int, index: int) -> None:
    hop.x, hop.y, hop.z, hop.kind, hop.index = x, y, z, kind, index


@inner
def _is_clear(mesh: Mesh, route: np.ndarray, start: int, stop: int) -> bool:
    """Whether a route is free from the terminal at hop `start` to hop `stop`."""
    step = 1 if stop > start else -1
    triangle = wide(route[start].index)
    while start != stop:
        hop = route[start + step]
        triangle = walk(mesh.sides, triangle, route[start], hop)
        if triangle < 0 or hop.z < mesh.triangles[triangle].height:
            return False
        if hop.kind == ON_FLOOR and mesh.triangles[triangle].floor != hop.index:
            return False
        if hop.kind == ON_WALL:
            triangle = wide(mesh.walls[hop.index].triangle)
        start += step
    return True


@inner
def _unfold(
    walls: np.ndarray, images: np.ndarray, image: Any, rx: Any, tx: Any, plan: np.ndarray
) -> bool:
    """Trace an image's walls back from the receiver, with each hop's share of the way as its z."""
    x, y, share = rx.x, rx.y, 1.0
    while image.depth:
        wall = walls[image.wall]
        behind = (wall.x - image.x) * wall.nx + (wall.y - image.y) * wall.ny
        ahead = (x - wall.x) * wall.nx + (y - wall.y) * wall.ny
        if ahead <= 0:
            return False
        part = behind / (behind + ahead)
        x, y, share = image.x + part * (x - image.x), image.y + part * (y - image.y), share * part
        along = (x - wall.x) * wall.tx + (y - wall.y) * wall.ty
        if not image.start <= along <= image.end or tx.z + share * (rx.z - tx.z) < image.lowest:
            return False
        hop = plan[image.depth]
        hop.x, hop.y, hop.z, hop.index = x, y, share, image.wall
        image = images[image.parent]
    return True


@inner
def _lift(
    mesh: Mesh, plan: np.ndarray, depth: int, tx: Any, rx: Any, floor: int, route: Any
) -> int:
    """Give a plan its heights, straight or by way of a floor, and check it.

    Returns 1 for a path, -1 if a building blocks it, and 0 if it misses a wall or the floor.
    """
    level, fall, turn = tx.z, rx.z - tx.z, np.inf
    box = mesh.floors[max(floor, 0)]
    if floor >= 0:
        level, fall = box.height, tx.z + rx.z - 2 * box.height
        turn = (tx.z - level) / fall
    route[0] = tx
    last, hits = 0, True
    for number in range(1, depth + 2):
        before, hop = plan[number - 1], plan[number]
        if before.z <= turn < hop.z:
            part = (turn - before.z) / (hop.z - before.z)
            x, y = before.x + part * (hop.x - before.x), before.y + part * (hop.y - before.y)
            if not (box.west < x < box.east and box.south < y < box.north):
                return 0
            last += 1
            _place(route[last], x, y, level, wide(ON_FLOOR), floor)
        last += 1
        if number <= depth:
            z = level + fall * (hop.z if floor < 0 else abs(hop.z - turn))
            hits &= z <= mesh.walls[hop.index].top
            _place(route[last], hop.x, hop.y, z, wide(ON_WALL), wide(hop.index))
    route[last] = rx
    if not _is_clear(mesh, route, last, wide(0)):
        return -1
    return 1 if hits else 0


@inner
def _reflect(mesh: Mesh, sighting: Any, point: Any, hop: Any) -> bool:
    """Find where the ray between a terminal's image and a point on an edge meets the mirror."""
    if sighting.wall >= 0:
        wall = mesh.walls[sighting.wall]
        behind = (wall.x - sighting.x) * wall.nx + (wall.y - sighting.y) * wall.ny
        ahead = (point.x - wall.x) * wall.nx + (point.y - wall.y) * wall.ny
    else:
        behind = mesh.floors[sighting.floor].height - sighting.z
        ahead = point.z - mesh.floors[sighting.floor].height
    if ahead <= 1e-10:
        return False
    part = behind / (behind + ahead)
    hop.x = sighting.x + part * (point.x - sighting.x)
    hop.y = sighting.y + part * (point.y - sighting.y)
    if sighting.wall < 0:
        hop.z, hop.kind, hop.index = mesh.floors[sighting.floor].height, ON_FLOOR, sighting.floor
        return True
    hop.z, hop.kind, hop.index = sighting.z + part * (point.z - sighting.z), ON_WALL, sighting.wall
    wall = mesh.walls[sighting.wall]
    along = (hop.x - wall.x) * wall.tx + (hop.y - wall.y) * wall.ty
    return 0 <= along <= wall.length and wall.base <= hop.z <= wall.top


@inner
def _diffract(mesh: Mesh, tx: Any, lit: Any, rx: Any, seen: Any, route: np.ndarray) -> bool:
    """Join two sightings of one edge at the point that Keller's law picks."""
    before, after = lit.mirrored, seen.mirrored
    along = (lit.along * seen.away + seen.along * lit.away) / (lit.away + seen.away)
    if not max(lit.start, seen.start) <= along < min(lit.end, seen.end):
        return False
    edge = mesh.edges[lit.edge]
    middle, last = 1 + before, 2 + before + after
    point = route[middle]
    x, y, z = edge.x + along * edge.ex, edge.y + along * edge.ey, edge.z + along * edge.ez
    _place(point, x, y, z, wide(ON_EDGE), wide(lit.edge))
    if before and not _reflect(mesh, lit, point, route[1]):
        return False
    if after and not _reflect(mesh, seen, point, route[2]):
        return False
    route[0], route[last] = tx, rx
    return _is_clear(mesh, route, last, middle) and _is_clear(mesh, route, wide(0), middle)


@jit.kernel
def find_routes(
    mesh: Mesh,
    tree: Tree,
    tx: Any,
    receivers: np.ndarray,
    sightings: np.ndarray,
    first_sighting: np.ndarray,
    max_reflections: int,
    routes: np.ndarray,
    first_route: np.ndarray,
) -> int:
    """Fill `routes`, receiver by receiver. Returns how many there are, or -1 if they overflow."""
    floors = mesh.floors
    plan = routes[-1]  # the last two rows are working space
    room, count = len(routes) - 3, 0
    _place(plan[0], tx.x, tx.y, 0.0, wide(TERMINAL), wide(0))
    for receiver in range(len(receivers)):
        first_route[receiver] = count
        rx = receivers[receiver]
        if rx.z < mesh.triangles[rx.index].height:
            continue
        if rx.x == tx.x and rx.y == tx.y:
            rx = routes[-2, 0]
            _place(
                rx,
                tx.x + ASIDE_M,
                tx.y,
                receivers[receiver].z,
                wide(TERMINAL),
                wide(tx.index),
            )
        visit = tree.last_visit[rx.index]
        while visit >= 0:
            image = tree.images[tree.visits[visit].image]
            visit = tree.visits[visit].next
            if not _unfold(mesh.walls, tree.images, image, rx, tx, plan):
                continue
            depth = wide(image.depth)
            _place(plan[depth + 1], rx.x, rx.y, 1.0, wide(TERMINAL), wide(0))
            for floor in range(-1, len(floors) if depth < max_reflections else 0):
                if floor >= 0 and floors[floor].height >= min(tx.z, rx.z):
                    break
                found = _lift(mesh, plan, depth, tx, rx, floor, routes[count])
                if found < 0 and floor < 0:
                    break  # a ray that bounces runs lower still
                count += found > 0
                if count > room:
                    return -1

        for number in range(first_sighting[receiver], first_sighting[receiver + 1]):
            seen = sightings[number]
            for other in range(tree.first_sighting[seen.edge], tree.first_sighting[seen.edge + 1]):
                lit = tree.sightings[other]
                if lit.mirrored and seen.mirrored:
                    break  # the direct sighting of an edge comes first
                count += _diffract(mesh, tx, lit, rx, seen, routes[count])
                if count > room:
                    return -1
    first_route[len(receivers)] = count
    return count

"""Follow a straight segment through the mesh, triangle by triangle."""

from typing import Any

import numpy as np

from mmwave_gym import jit
from mmwave_gym.city.compiled import inner
from mmwave_gym.city.mesh import record

# A point of a path. `index` counts walls, floors or edges; for a terminal it is its triangle.
HOP = record("x y z", "kind index")
TERMINAL, ON_WALL, ON_FLOOR, ON_EDGE = range(4)


@inner
def walk(sides: np.ndarray, triangle: int, start: Any, end: Any) -> int:
    """The triangle in which a segment between two hops ends, or -1 if a wall is in its way."""
    x, y = start.x, start.y
    dx, dy = end.x - x, end.y - y
    # A wall and its roof edge share their index.
    goal = end.index if (end.kind == ON_WALL) | (end.kind == ON_EDGE) else -2
    reach = dx * dx + dy * dy
    arrived = 1 - 1e-12 * (end.kind == ON_EDGE)  # rounding must not carry it round a corner

    # Each vertex is put on one side of the line once, so the walk cannot slip between triangles.
    way_out, right, left = -1, 0.0, 0.0
    for candidate in range(3 * triangle, 3 * triangle + 3):
        side = sides[candidate]
        a = dx * (side.ay - y) - dy * (side.ax - x)
        b = dx * (side.by - y) - dy * (side.bx - x)
        if a <= 0 < b:
            way_out, right, left = candidate, a, b
    if way_out < 0:
        return triangle if reach < 1e-20 else -1

    for _ in range(len(sides)):
        side = sides[way_out]
        along_a = dx * (side.ax - x) + dy * (side.ay - y)
        along_b = dx * (side.bx - x) + dy * (side.by - y)
        crossing, whole = along_a * left - along_b * right, reach * (left - right)
        if side.wall == goal or crossing >= whole * arrived:
            return way_out // 3
        if side.wall >= 0 and (end.z - start.z) * crossing < (side.top - start.z) * whole:
            return -1
        if side.beyond < 0:
            break
        c = dx * (side.cy - y) - dy * (side.cx - x)
        if c > 0:
            way_out, left = side.right, c
        else:
            way_out, right = side.left, c
    return -1


@jit.kernel
def locate(sides: np.ndarray, points: np.ndarray) -> None:
    """Set each terminal's triangle by walking from the one before. The first one's is known."""
    for i in range(1, len(points)):
        points[i].index = walk(sides, points[i - 1].index, points[i - 1], points[i])
        if points[i].index < 0:
            points[i].index = walk(sides, points[0].index, points[0], points[i])
        if points[i].index < 0:
            return

"""A city as the tracer sees it: the plane cut into triangles, each at its own height.

Streets and roofs are triangles alike, and a wall is a side between two different heights. Shared
walls, overlaps and courtyards therefore need no cases of their own.
"""

import math
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

# Footprints closer than this touch: map data leaves such gaps between terraced houses.
TOUCH_M = 0.01
# The mesh reaches this far from the city's centre.
FRAME_M = 2.0**24
# A point that no side passes through, from which all others are found.
HOME_M = (math.pi / 10, math.e / 10)


def record(floats: str, integers: str = "") -> np.dtype:
    """A structured type of float64 and int32 fields, given their names."""
    fields = [(name, "f8") for name in floats.split()] + [(name, "i4") for name in integers.split()]
    return np.dtype(fields, align=True)


# Side 3 t + k of triangle t. A ray that leaves through it has `a` on its right and `b` on its left,
# and enters triangle `beyond`, whose third vertex is `c` and whose exits are `right` and `left`.
# `top` is the height of its `wall`, if any, and `corner` the lowest vertical edge on `a`, if any.
SIDE = record("ax ay bx by cx cy top", "right left beyond wall corner")
TRIANGLE = record("height", "floor")
# The ground (floor 0) or a roof, with its bounding box. Floors are sorted by height.
FLOOR = record("height west south east north", "material")
# From (x, y) along the unit vector t. The normal n points at the lower `triangle`, which `entry`
# leads into.
WALL = record("x y tx ty nx ny length base top", "triangle entry material")
# A wedge from (x, y, z) along e = t x n. Face 0 leaves it along t with normal n, face n has normal
# m, and the air between them spans `opening` times pi. Edge w is the top of wall w; the vertical
# edges follow, each linked to the one `above` it.
EDGE = record(
    "x y z ex ey ez tx ty tz nx ny nz mx my mz length opening", "material_0 material_n above"
)

# The walls' tree of bounding boxes is an array (nodes, 6, boxes), with the root last. A box is the
# x and y of its centre, its half sizes, its top, and what it holds: a node, or wall w as -1 - w.
BOXES_A_NODE = 16


class Mesh(NamedTuple):
    """Arrays of the record types above, in metres from the city's centre."""

    sides: np.ndarray
    triangles: np.ndarray
    floors: np.ndarray
    walls: np.ndarray
    edges: np.ndarray
    boxes: np.ndarray
    home: int  # the triangle of HOME_M


def build_mesh(
    footprints: np.ndarray, heights_m: np.ndarray, materials: np.ndarray, ground_material: int
) -> Mesh:
    """Mesh an array of Shapely polygons. Where they overlap, the tallest counts."""
    frame = shapely.box(-FRAME_M, -FRAME_M, FRAME_M, FRAME_M).exterior
    outlines = shapely.union_all([frame, *_close_gaps(shapely.get_rings(footprints))])
    regions = shapely.get_parts(shapely.polygonize(shapely.get_parts(outlines)))

    by_height = np.argsort(heights_m, kind="stable")
    region, rank = shapely.STRtree(footprints[by_height]).query(
        shapely.point_on_surface(regions), predicate="intersects"
    )
    floor_of_region = np.zeros(len(regions), np.int32)
    np.maximum.at(floor_of_region, region, rank + 1)

    floors = np.zeros(len(footprints) + 1, FLOOR)
    floors["height"][1:] = heights_m[by_height]
    floors["material"] = [ground_material, *materials[by_height]]
    boxes = np.vstack([frame.bounds, shapely.bounds(footprints[by_height])])
    floors["west"], floors["south"] = boxes[:, :2].T - 2 * TOUCH_M
    floors["east"], floors["north"] = boxes[:, 2:].T + 2 * TOUCH_M

    pieces, region = shapely.get_parts(
        shapely.constrained_delaunay_triangles(regions), return_index=True
    )
    points = shapely.get_coordinates(pieces).reshape(-1, 4, 2)[:, :3]
    clockwise = ~shapely.is_ccw(shapely.get_exterior_ring(pieces))
    points[clockwise] = points[clockwise, ::-1]
    triangles = np.zeros(len(points), TRIANGLE)
    triangles["floor"] = floor_of_region[region]
    triangles["height"] = floors["height"][triangles["floor"]]
    return _connect(points.reshape(-1, 2), triangles, floors)


def _close_gaps(rings: np.ndarray) -> np.ndarray:
    """Make outlines that nearly touch share their vertices, and leave all others as they are."""
    if not len(rings):
        return rings
    xy = shapely.get_coordinates(rings)
    points = shapely.points(xy)
    point, neighbour = shapely.STRtree(points).query(points, "dwithin", TOUCH_M)
    first = np.arange(len(xy))
    np.minimum.at(first, point, neighbour)
    while (first[first] != first).any():
        first = first[first]
    rings = shapely.set_coordinates(rings.copy(), xy[first])

    points = points[np.unique(first)]
    ring, point = shapely.STRtree(points).query(rings, "dwithin", TOUCH_M)
    return shapely.snap(rings, shapely.multipoints(points[point], indices=ring), TOUCH_M)


def _connect(points: np.ndarray, triangles: np.ndarray, floors: np.ndarray) -> Mesh:
    """Link counter-clockwise triangles, given as three points each, and find walls and edges."""
    index = np.arange(len(points))
    following = index - index % 3 + (index + 1) % 3
    a = np.unique(points[:, 0] + 1j * points[:, 1], return_inverse=True)[1]
    b = a[following]
    key, reverse = a * len(a) + b, b * len(a) + a
    order = np.argsort(key)
    twin = order[np.searchsorted(key[order], reverse) % len(key)]
    inside = key[twin] == reverse
    if np.count_nonzero(~inside) != 4:
        raise ValueError("the footprints could not be meshed; simplify those that nearly coincide")

    sides = np.zeros(len(points), SIDE)
    sides["ax"], sides["ay"] = points.T
    sides["bx"], sides["by"] = points[following].T
    sides["right"] = following[twin]
    sides["left"] = following[following[twin]]
    sides["cx"], sides["cy"] = points[sides["left"]].T
    sides["beyond"] = np.where(inside, twin // 3, -1)

    height = triangles["height"][index // 3]
    foot = np.flatnonzero(inside & (height[twin] > height))
    walls = np.zeros(len(foot), WALL)
    along = points[following[foot]] - points[foot]
    walls["length"] = np.hypot(*along.T)
    walls["x"], walls["y"] = points[foot].T
    walls["tx"], walls["ty"] = along.T / walls["length"]
    walls["nx"], walls["ny"] = -walls["ty"], walls["tx"]
    walls["base"], walls["top"] = height[foot], height[twin[foot]]
    walls["triangle"], walls["entry"] = foot // 3, twin[foot]
    walls["material"] = floors["material"][triangles["floor"][twin[foot] // 3]]
    sides["wall"] = -1
    for side in (foot, twin[foot]):
        sides["wall"][side] = np.arange(len(walls))
        sides["top"][side] = walls["top"]

    corners, lowest = _vertical_edges(walls, a[foot], b[foot])
    sides["corner"] = [lowest.get(vertex, -1) for vertex in a.tolist()]
    edges = np.concatenate([_roof_edges(walls), corners])
    a_x, a_y = (points - HOME_M).T
    home = (a_x * a_y[following] - a_y * a_x[following]).reshape(-1, 3).min(axis=1).argmax()
    return Mesh(sides, triangles, floors, walls, edges, _box_tree(walls), int(home))


def _box_tree(walls: np.ndarray) -> np.ndarray:
    start = np.stack([walls["x"], walls["y"]], axis=1)
    end = start + np.stack([walls["tx"], walls["ty"]], axis=1) * walls["length"][:, None]
    # Halve the walls again and again across their longer extent, so that neighbours are adjacent.
    depth = max(len(walls) - 1, 1).bit_length()
    middles = np.full((2**depth, 2), np.nan)
    middles[: len(walls)] = (start + end) / 2
    order: np.ndarray = np.arange(2**depth)
    for level in range(depth):
        order = order.reshape(2**level, -1)
        extent = np.fmax.reduce(middles[order], axis=1) - np.fmin.reduce(middles[order], axis=1)
        key = middles[order, extent.argmax(axis=1)[:, None]]
        order = np.take_along_axis(order, key.argsort(axis=1, kind="stable"), axis=1)
    order = order.ravel()[: len(walls)]

    low, high = np.minimum(start, end)[order] - TOUCH_M, np.maximum(start, end)[order] + TOUCH_M
    top, contents = walls["top"][order], -1 - order
    nodes = np.empty((0, 6, BOXES_A_NODE))
    while not len(nodes) or len(top) > 1:
        count = max(-(-len(top) // BOXES_A_NODE), 1)
        table = np.zeros((count * BOXES_A_NODE, 6))
        table[:, 4] = -1e9
        table[: len(top)] = np.c_[(low + high) / 2, (high - low) / 2, top, contents]
        firsts = np.arange(0, len(top), BOXES_A_NODE)
        low, high = np.minimum.reduceat(low, firsts), np.maximum.reduceat(high, firsts)
        top, contents = np.maximum.reduceat(top, firsts), len(nodes) + np.arange(count)
        nodes = np.concatenate([nodes, table.reshape(count, -1, 6).transpose(0, 2, 1)])
    return np.ascontiguousarray(nodes)


def _roof_edges(walls: np.ndarray) -> np.ndarray:
    """Right-angled wedges whose face 0 is the wall and whose face n is the roof."""
    edges = np.zeros(len(walls), EDGE)
    for name in ("x", "y", "nx", "ny", "length"):
        edges[name] = walls[name]
    edges["z"], edges["ex"], edges["ey"] = walls["top"], walls["tx"], walls["ty"]
    edges["tz"], edges["mz"], edges["opening"], edges["above"] = -1.0, 1.0, 1.5, -1
    edges["material_0"] = edges["material_n"] = walls["material"]
    return edges


def _vertical_edges(
    walls: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, dict[int, int]]:
    """The convex corners, cut where a neighbour's roof changes them, and each vertex's lowest."""
    x, y, tx, ty, nx, ny, base, top, material = (
        walls[name].tolist()
        for name in ("x", "y", "tx", "ty", "nx", "ny", "base", "top", "material")
    )
    leaving, arriving = defaultdict(list), defaultdict(list)
    for wall, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        leaving[start].append(wall)
        arriving[end].append(wall)

    def air(first: int, last: int) -> float:
        turn = math.atan2(-ty[last], -tx[last]) - math.atan2(ty[first], tx[first])
        return turn % math.tau / math.pi

    edges: list[tuple[float, ...]] = []
    lowest: dict[int, int] = {}
    for vertex, firsts in leaving.items():
        levels = sorted({level[w] for w in firsts + arriving[vertex] for level in (base, top)})
        for high, low in pairwise(reversed(levels)):
            lasts = [w for w in arriving[vertex] if base[w] <= low < top[w]]
            for w in (w for w in firsts if base[w] <= low < top[w]):
                opening, v = min((air(w, v), v) for v in lasts)
                if opening > 1 + 1e-7:
                    axes = (0, 0, 1, tx[w], ty[w], 0, nx[w], ny[w], 0, nx[v], ny[v], 0)
                    links = (material[w], material[v], lowest.get(vertex, -1))
                    lowest[vertex] = len(walls) + len(edges)
                    edges.append((x[w], y[w], low, *axes, high - low, opening, *links))
    return np.array(edges, EDGE), lowest

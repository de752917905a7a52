"""What a point sees of the city, directly and in mirroring walls.

A wedge of rays spreads from triangle to triangle and splits at each vertex. It carries a *horizon*,
a plane through the source that lies under every ray which cleared the walls so far. Floors only
ever bend a ray upwards, so the horizon holds for rays that bounce as well. All of this may report
too much but never too little: each path is checked on its own afterwards.
"""

from typing import Any, NamedTuple

import numpy as np

from mmwave_gym import jit
from mmwave_gym.city.compiled import inner, wide
from mmwave_gym.city.mesh import Mesh, record

# Every bound is loosened by this, far more than rounding can move it.
SLACK_M = 1e-3

# The source mirrored in `wall` after its `parent` (image 0 is the source). Its rays pass the wall
# from `start` to `end` along it, above `lowest`. Until they bounce they stay under the `lid` slope.
IMAGE = record("x y start end lowest lid_x lid_y", "wall parent depth")
# Rays between two directions that are about to cross `side`, and the slope of their horizon.
WEDGE = record("right_x right_y left_x left_y slope_x slope_y", "side")
# An image sees an edge from `start` to `end` along it, and its wall above `lowest`.
GLIMPSE = record("start end lowest", "edge image")
# An image whose rays enter a triangle, and the triangle's `next` visit.
VISIT = record("", "image next")
# A terminal, or its image (x, y, z) in a `wall` or a `floor`, that sees part of an edge. It lies
# `along` the edge's line and `away` from it.
SIGHTING = record("x y z along away start end", "edge wall floor")


class View(NamedTuple):
    """The results and the working space of `look`."""

    images: np.ndarray
    glimpses: np.ndarray
    visits: np.ndarray
    last_visit: np.ndarray  # for each triangle: an index, NONE or UNWANTED
    wedges: np.ndarray
    slots: np.ndarray  # for each wall, its latest glimpse


NONE, UNWANTED = -1, -2


def empty_view(mesh: Mesh, capacity: int, wanted_triangles: np.ndarray) -> View:
    last_visit = np.full(len(mesh.triangles), UNWANTED, np.int32)
    last_visit[wanted_triangles] = NONE
    return View(
        np.empty(capacity, IMAGE),
        np.empty(capacity + len(mesh.edges), GLIMPSE),
        np.empty(8 * capacity + len(mesh.triangles), VISIT),
        last_visit,
        np.empty(len(mesh.sides) + 3, WEDGE),
        np.zeros(len(mesh.walls), np.int32),
    )


@inner
def _push(
    wedge: Any,
    side: int,
    right: tuple[float, float],
    left: tuple[float, float],
    slope: tuple[float, float],
) -> None:
    wedge.side = side
    wedge.right_x, wedge.right_y = right
    wedge.left_x, wedge.left_y = left
    wedge.slope_x, wedge.slope_y = slope


@inner
def _hit(a: tuple[float, float], b: tuple[float, float], ray: tuple[float, float]) -> float:
    """Where a ray from the origin meets the segment from a to b, from 0 to 1."""
    off_a, off_b = ray[0] * a[1] - ray[1] * a[0], ray[0] * b[1] - ray[1] * b[0]
    if off_a >= 0:
        return 0.0
    return 1.0 if off_b <= 0 else off_a / (off_a - off_b)


@inner
def _slope(a: tuple[float, float], b: tuple[float, float], rise: float) -> tuple[float, float]:
    """The gradient of the plane through the origin and the level line a-b, `rise` above it."""
    scale = rise / max(a[0] * b[1] - a[1] * b[0], 1e-30)
    return (b[1] - a[1]) * scale, (a[0] - b[0]) * scale


@inner
def _glimpse_corner(
    edges: np.ndarray, glimpses: np.ndarray, count: int, edge: int, image: int, horizon: float
) -> int:
    while edge >= 0:
        hidden = horizon - SLACK_M - edges[edge].z
        if hidden < edges[edge].length:
            glimpse = glimpses[count]
            glimpse.edge, glimpse.image = edge, image
            glimpse.start, glimpse.end = max(hidden, 0.0), edges[edge].length
            count += 1
        edge = edges[edge].above
    return count


@inner
def _visit(view: View, count: int, triangle: int, image: int) -> int:
    last = view.last_visit[triangle]
    if last == UNWANTED or (last != NONE and view.visits[last].image == image):
        return count
    view.visits[count].image, view.visits[count].next = image, last
    view.last_visit[triangle] = count
    return count + 1


@jit.kernel
def look(mesh: Mesh, source: Any, depth: int, target_z: float, at_edges: bool, view: View) -> int:
    """Build the tree of a source's images, for rays that end no higher than `target_z`.

    Returns how many glimpses were kept (none unless `at_edges`), or -1 if the view is too small.
    """
    sides, walls, edges = mesh.sides, mesh.walls, mesh.edges
    images, glimpses, wedges = view.images, view.glimpses, view.wedges
    z = source.z
    target = target_z - z + SLACK_M  # heights below are measured from the source
    root = images[0]
    root.x, root.y, root.lid_x, root.lid_y = source.x, source.y, 0.0, 0.0
    root.wall, root.parent, root.depth = -1, -1, 0
    image_count, seen, visits, index = wide(1), wide(0), wide(0), wide(0)

    while index < image_count:
        if seen + len(edges) > len(glimpses) or visits + len(mesh.triangles) > len(view.visits):
            return -1
        image = images[index]
        x, y, first_seen = image.x, image.y, seen
        pending, entry = 0, -1
        if index == 0:
            visits = _visit(view, visits, wide(source.index), index)
            for number in range(3 * source.index, 3 * source.index + 3):
                side = sides[number]
                a, b = (side.ax - x, side.ay - y), (side.bx - x, side.by - y)
                _push(wedges[pending], number, a, b, _slope(a, b, -z - 1.0))
                pending += 1
                if at_edges:
                    seen = _glimpse_corner(edges, glimpses, seen, wide(side.corner), index, 0.0)
        else:
            wall = walls[image.wall]
            entry = wall.entry
            right = (wall.x + wall.tx * image.end - x, wall.y + wall.ty * image.end - y)
            left = (wall.x + wall.tx * image.start - x, wall.y + wall.ty * image.start - y)
            _push(wedges[0], entry, right, left, _slope(right, left, image.lowest - z))
            pending = 1

        while pending:
            pending -= 1
            wedge = wedges[pending]
            side = sides[wedge.side]
            right, left = (wedge.right_x, wedge.right_y), (wedge.left_x, wedge.left_y)
            slope = (wedge.slope_x, wedge.slope_y)
            if side.beyond < 0:
                continue
            a, b = (side.ax - x, side.ay - y), (side.bx - x, side.by - y)

            if side.wall >= 0 and wedge.side != entry:
                u, v = _hit(a, b, right), _hit(a, b, left)
                px, py = a[0] + u * (b[0] - a[0]), a[1] + u * (b[1] - a[1])
                qx, qy = a[0] + v * (b[0] - a[0]), a[1] + v * (b[1] - a[1])
                low_p, low_q = slope[0] * px + slope[1] * py, slope[0] * qx + slope[1] * qy
                lid_p = image.lid_x * px + image.lid_y * py + SLACK_M
                lid_q = image.lid_x * qx + image.lid_y * qy + SLACK_M
                if max(lid_p, lid_q) + z < -target_z:
                    continue  # every ray has bounced, and risen past its target
                top = side.top - z
                if min(low_p, low_q) < top + SLACK_M and (at_edges or image.depth < depth):
                    wall = walls[side.wall]
                    if max(low_p, low_q) > top + SLACK_M:
                        emerges = u + (v - u) * (top + SLACK_M - low_p) / (low_q - low_p)
                        u, v = (u, emerges) if low_p < low_q else (emerges, v)
                    if wedge.side == wall.entry:
                        u, v = 1.0 - v, 1.0 - u
                    slot = view.slots[side.wall]
                    if not (first_seen <= slot < seen and glimpses[slot].edge == side.wall):
                        slot = view.slots[side.wall] = seen
                        seen += 1
                        glimpse = glimpses[slot]
                        glimpse.edge, glimpse.image = side.wall, index
                        glimpse.start, glimpse.end, glimpse.lowest = wall.length, 0.0, wall.top
                    glimpse = glimpses[slot]
                    glimpse.start = max(min(glimpse.start, u * wall.length - SLACK_M), 0.0)
                    glimpse.end = min(max(glimpse.end, v * wall.length + SLACK_M), wall.length)
                    glimpse.lowest = min(glimpse.lowest, min(low_p, low_q) + z)
                if 2 * top > low_p + low_q:
                    slope, low_p, low_q = _slope(a, b, top), top, top
                if low_p > max(lid_p, target) and low_q > max(lid_q, target):
                    continue

            c = (side.cx - x, side.cy - y)
            low_c = slope[0] * c[0] + slope[1] * c[1]
            low_a, low_b = slope[0] * a[0] + slope[1] * a[1], slope[0] * b[0] + slope[1] * b[1]
            if min(low_c, min(low_a, low_b)) < target:
                visits = _visit(view, visits, wide(side.beyond), index)
            if right[0] * c[1] - right[1] * c[0] <= 0:
                _push(wedges[pending], wide(side.left), right, left, slope)
            elif left[0] * c[1] - left[1] * c[0] >= 0:
                _push(wedges[pending], wide(side.right), right, left, slope)
            else:
                if at_edges:
                    corner = wide(sides[side.left].corner)
                    seen = _glimpse_corner(edges, glimpses, seen, corner, index, low_c + z)
                _push(wedges[pending], wide(side.left), c, left, slope)
                pending += 1
                _push(wedges[pending], wide(side.right), right, c, slope)
            pending += 1

        if image.depth < depth:
            if image_count + seen - first_seen > len(images):
                return -1
            for slot in range(first_seen, seen):
                glimpse = glimpses[slot]
                if glimpse.edge < len(walls):
                    image_count += _mirror(
                        image, z, walls[glimpse.edge], glimpse, images[image_count]
                    )
        if not at_edges:
            seen = 0
        index += 1
    return seen


@inner
def _mirror(image: Any, z: float, wall: Any, glimpse: Any, child: Any) -> bool:
    """Fill in the image of an image in a wall that it sees, unless it sees the wall's back."""
    distance = (image.x - wall.x) * wall.nx + (image.y - wall.y) * wall.ny
    if distance <= 0:
        return False
    child.x, child.y = image.x - 2 * distance * wall.nx, image.y - 2 * distance * wall.ny
    child.start, child.end = glimpse.start, glimpse.end
    child.lowest = max(glimpse.lowest, wall.base) - SLACK_M
    child.wall, child.parent, child.depth = glimpse.edge, glimpse.image, image.depth + 1

    middle = (glimpse.start + glimpse.end) / 2
    to_x, to_y = wall.x + wall.tx * middle - image.x, wall.y + wall.ty * middle - image.y
    if wall.top - z < image.lid_x * to_x + image.lid_y * to_y:
        drop = (wall.top - z) / distance
        child.lid_x, child.lid_y = drop * wall.nx, drop * wall.ny
    else:
        across = 2 * (image.lid_x * wall.nx + image.lid_y * wall.ny)
        child.lid_x, child.lid_y = image.lid_x - across * wall.nx, image.lid_y - across * wall.ny
    return True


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

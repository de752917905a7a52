"""What a point sees of the city, directly and in mirroring walls.

A wedge of rays spreads from triangle to triangle and splits at each vertex. It carries a *horizon*,
a plane through the source that lies under every ray which cleared the walls so far. Floors only
ever bend a ray upwards, so the horizon holds for rays that bounce as well. All of this may report
too much but never too little: each path is checked on its own afterwards.
"""

from typing import Any, NamedTuple

import numpy as np

from mmwave_gym import jit
from mmwave_gym.city.compiled import arithmetic, inner, wide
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


class View(NamedTuple):
    """The results and the working space of `look`."""

    images: np.ndarray
    glimpses: np.ndarray
    visits: np.ndarray
    last_visit: np.ndarray  # for each triangle: an index, NONE or UNWANTED
    wedges: np.ndarray
    slots: np.ndarray  # for each edge, its latest glimpse
    margins: np.ndarray  # by how much each box of a node is within a wedge
    waiting: np.ndarray  # what the boxes within it hold


NONE, UNWANTED = -1, -2


def empty_view(mesh: Mesh, capacity: int, wanted_triangles: np.ndarray) -> View:
    last_visit = np.full(len(mesh.triangles), UNWANTED, np.int32)
    last_visit[wanted_triangles] = NONE
    return View(
        np.empty(capacity, IMAGE),
        np.empty(capacity + len(mesh.edges), GLIMPSE),
        np.empty(8 * capacity + len(mesh.triangles), VISIT),
        last_visit,
        np.empty(len(mesh.sides) + 4, WEDGE),
        np.zeros(len(mesh.edges), np.int32),
        np.empty(mesh.boxes.shape[2]),
        np.empty(16 * mesh.boxes.shape[2]),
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
def _glimpse(
    view: View, seen: int, edge: int, image: int, start: float, end: float, lowest: float
) -> int:
    """Add a glimpse, or widen the one that this image already has of the edge."""
    slot = wide(view.slots[edge])
    glimpse = view.glimpses[min(slot, seen)]
    if slot < seen and glimpse.edge == edge and glimpse.image == image:
        start, end = min(start, glimpse.start), max(end, glimpse.end)
        lowest = min(lowest, glimpse.lowest)
    else:
        view.slots[edge], glimpse = seen, view.glimpses[seen]
        seen += 1
    glimpse.edge, glimpse.image = edge, image
    glimpse.start, glimpse.end, glimpse.lowest = start, end, lowest
    return seen


@inner
def _glimpse_corner(
    edges: np.ndarray, view: View, seen: int, edge: int, image: int, horizon: float
) -> int:
    while edge >= 0:
        hidden = horizon - SLACK_M - edges[edge].z
        if hidden < edges[edge].length:
            seen = _glimpse(view, seen, edge, image, max(hidden, 0.0), edges[edge].length, horizon)
        edge = wide(edges[edge].above)
    return seen


@inner
def _unit(x: float, y: float) -> tuple[float, float]:
    scale = 1 / np.sqrt(x * x + y * y + 1e-300)
    return x * scale, y * scale


@arithmetic
def _glimpse_skyline(mesh: Mesh, view: View, seen: int, index: int, z: float, wedge: Any) -> int:
    """Glimpse all that stands above a rising horizon, beyond the side that a wedge has reached.

    Little does, so the tree of boxes finds it far sooner than the wedge would by splitting on.
    """
    image, side = view.images[index], mesh.sides[wedge.side]
    slope = (wedge.slope_x, wedge.slope_y)
    right, left = _unit(-wedge.right_y, wedge.right_x), _unit(wedge.left_y, -wedge.left_x)
    ahead = _unit(side.by - side.ay, side.ax - side.bx)
    near = ahead[0] * (side.ax - image.x) + ahead[1] * (side.ay - image.y)
    # A point (x, y) from the image, `top` above it, counts if a x + b y + c top + d >= 0 in each.
    bounds = (
        (-slope[0], -slope[1], 1.0, SLACK_M),
        (right[0], right[1], 0.0, SLACK_M),
        (left[0], left[1], 0.0, SLACK_M),
        (ahead[0], ahead[1], 0.0, SLACK_M - near),
    )
    # Up to a given height, the wedge lies within these multiples of that height.
    rise_right = slope[0] * wedge.right_x + slope[1] * wedge.right_y
    rise_left = slope[0] * wedge.left_x + slope[1] * wedge.left_y
    xs = (0.0, wedge.right_x / rise_right, wedge.left_x / rise_left)
    ys = (0.0, wedge.right_y / rise_right, wedge.left_y / rise_left)
    west, east, south, north = min(xs), max(xs), min(ys), max(ys)
    boxes, margins, waiting = mesh.boxes, view.margins, view.waiting
    apex_x, apex_y = image.x, image.y
    waiting[0], pending = len(boxes) - 1, 1
    while pending:
        pending -= 1
        held = wide(waiting[pending])
        if held >= 0:
            for k in range(len(margins)):  # free of branches, so that it is vectorised
                x, y = boxes[held, 0, k] - apex_x, boxes[held, 1, k] - apex_y
                half_x, half_y = boxes[held, 2, k], boxes[held, 3, k]
                top = boxes[held, 4, k] - z + SLACK_M
                margin = min(x + half_x - west * top, east * top - x + half_x)
                margin = min(margin, min(y + half_y - south * top, north * top - y + half_y))
                for bound in range(4):
                    a, b, c, d = bounds[bound]
                    reach = abs(a) * half_x + abs(b) * half_y
                    margin = min(margin, a * x + b * y + c * top + d + reach)
                margins[k] = margin
            for k in range(len(margins)):
                waiting[pending] = boxes[held, 5, k]
                pending += margins[k] >= 0
        else:
            wall = mesh.walls[-1 - held]
            x, y = wall.x - image.x, wall.y - image.y
            start, end = 0.0, wall.length
            for k in range(4):
                a, b, c, d = bounds[k]
                value, rate = a * x + b * y + c * (wall.top - z) + d, a * wall.tx + b * wall.ty
                if rate > 0:
                    start = max(start, -value / rate)
                elif rate < 0:
                    end = min(end, -value / rate)
                elif value < 0:
                    end = -1.0
            if start <= end:
                low, rate = z + slope[0] * x + slope[1] * y, slope[0] * wall.tx + slope[1] * wall.ty
                if x * wall.nx + y * wall.ny < 0:
                    lowest = low + min(rate * start, rate * end)
                    seen = _glimpse(view, seen, -1 - held, index, start, end, lowest)
                if end == wall.length:
                    corner = wide(mesh.sides[wall.entry].corner)
                    seen = _glimpse_corner(mesh.edges, view, seen, corner, index, low + rate * end)
    return seen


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
    # Once its horizon is above the lowest quarter of the roofs, little is left for a wedge to see.
    skyline = max(mesh.floors[len(mesh.floors) // 4].height - z, 0.0)
    root, above = images[0], wedges[-1]
    root.x, root.y, root.lid_x, root.lid_y = source.x, source.y, 0.0, 0.0
    root.wall, root.parent, root.depth = -1, -1, 0
    image_count, seen, visits, index = wide(1), wide(0), wide(0), wide(0)

    while index < image_count:
        if seen + len(edges) > len(glimpses) or visits + len(mesh.triangles) > len(view.visits):
            return -1
        image = images[index]
        x, y, first_seen = image.x, image.y, seen
        pending, entry, above.side = 0, -1, -1
        if index == 0:
            visits = _visit(view, visits, wide(source.index), index)
            for number in range(3 * source.index, 3 * source.index + 3):
                side = sides[number]
                a, b = (side.ax - x, side.ay - y), (side.bx - x, side.by - y)
                _push(wedges[pending], number, a, b, _slope(a, b, -z - 1.0))
                pending += 1
                if at_edges:
                    seen = _glimpse_corner(edges, view, seen, wide(side.corner), index, 0.0)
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
                    start = max(u * wall.length - SLACK_M, 0.0)
                    end = min(v * wall.length + SLACK_M, wall.length)
                    lowest = min(low_p, low_q) + z
                    seen = _glimpse(view, seen, wide(side.wall), index, start, end, lowest)
                if 2 * top > low_p + low_q:
                    slope, low_p, low_q = _slope(a, b, top), top, top
                if low_p > max(lid_p, target) and low_q > max(lid_q, target):
                    continue
                if at_edges and min(low_p, low_q) > skyline:
                    # Wedges come from right to left, so those that one wall lifts can join.
                    if (
                        above.side == wedge.side
                        and (above.slope_x, above.slope_y) == slope
                        and (above.left_x, above.left_y) == right
                    ):
                        above.left_x, above.left_y = left
                        continue
                    if above.side >= 0:
                        seen = _glimpse_skyline(mesh, view, seen, index, z, above)
                    _push(above, wide(wedge.side), right, left, slope)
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
                    seen = _glimpse_corner(edges, view, seen, corner, index, low_c + z)
                _push(wedges[pending], wide(side.left), c, left, slope)
                pending += 1
                _push(wedges[pending], wide(side.right), right, c, slope)
            pending += 1

        if above.side >= 0:
            seen = _glimpse_skyline(mesh, view, seen, index, z, above)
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

"""The image method over every sequence of surfaces, in plain NumPy and Shapely."""

from itertools import pairwise, product

import numpy as np
import shapely

from mmwave_gym.radio.materials import permittivity

UP = np.array([0.0, 0.0, 1.0])
WAVELENGTH_M = 299_792_458 / 30e9


def rings(building):
    """Each outline's points, with the building on their left."""
    return [
        np.array(r.coords) for r in shapely.get_rings(shapely.orient_polygons(building.polygon))
    ]


def surfaces(city):
    """A point, the normal, the material and a test of containment for each."""
    found = [(np.zeros(3), UP, city.ground_material, lambda point: True)]
    for b in city.buildings:
        found.append(
            (UP * b.height_m, UP, b.material, lambda p, b=b: shapely.contains_xy(b.polygon, *p[:2]))
        )
        for start, end in (pair for ring in rings(b) for pair in pairwise(ring)):
            along = end - start

            def holds(p, start=start, along=along, top=b.height_m):
                return 0 < p[2] < top and 0 < (p[:2] - start) @ along < along @ along

            normal = np.array([along[1], -along[0], 0]) / np.hypot(*along)
            found.append((np.append(start, 0), normal, b.material, holds))
    return found


def blocked(city, points):
    for (a, b), building in product(pairwise(points), city.buildings):
        low, high = sorted([a, b], key=lambda point: point[2])
        if low[2] < building.height_m - 1e-9:
            if high[2] > building.height_m:
                high = low + (high - low) * (building.height_m - low[2]) / (high[2] - low[2])
            if shapely.LineString([low[:2], high[:2]]).intersection(building.polygon).length > 1e-7:
                return True
    return False


def mirrored(point, surface):
    return point - 2 * ((point - surface[0]) @ surface[1]) * surface[1]


def chains(faces, source, depth):
    """Every sequence of surfaces that faces the image before it, with its images."""
    level = found = [((), (source,))]
    for _ in range(depth):
        level = [
            ((*chain, face), (*images, mirrored(images[-1], face)))
            for chain, images in level
            for face in faces
            if (images[-1] - face[0]) @ face[1] > 1e-9
        ]
        found = found + level
    return found


def unfold(chain, images, target):
    """The points of the path from the source to the target, or None if it misses a surface."""
    points = [target]
    for (origin, normal, _, holds), image in zip(chain[::-1], images[::-1], strict=False):
        ahead, behind = (points[0] - origin) @ normal, (origin - image) @ normal
        if ahead < 1e-9:
            return None
        points.insert(0, image + (points[0] - image) * behind / (behind + ahead))
        if not holds(points[0]):
            return None
    return [images[0], *points]


def unit(vector):
    return vector / np.linalg.norm(vector)


def theta_hat(ray):
    return unit(ray * ray[2] - UP)


def amplitude(chain, points):
    rays = [unit(b - a) for a, b in pairwise(points)]
    field = theta_hat(rays[0])
    for (_, normal, material, _), (arriving, leaving) in zip(chain, pairwise(rays), strict=True):
        eta, cosine = permittivity(material, 30e9), -arriving @ normal
        root = np.sqrt(eta - 1 + cosine**2)
        te, tm = (cosine - root) / (cosine + root), (eta * cosine - root) / (eta * cosine + root)
        s = unit(np.cross(arriving, normal))
        field = te * (field @ s) * s + tm * (field @ np.cross(s, arriving)) * np.cross(s, leaving)
    return field @ theta_hat(-rays[-1]) * WAVELENGTH_M / (4 * np.pi * length(points))


def length(points):
    return sum(np.linalg.norm(b - a) for a, b in pairwise(points))


def specular_paths(city, tx, receivers, depth):
    """(receiver, length, amplitude) of each path, in order."""
    found = []
    for (chain, images), (number, rx) in product(
        chains(surfaces(city), tx, depth), enumerate(receivers)
    ):
        points = unfold(chain, images, rx)
        if points is not None and not blocked(city, points):
            found.append((number, length(points), amplitude(chain, points)))
    return sorted(found, key=lambda path: path[:2])


def edges(city):
    """The two ends of each convex edge of buildings that do not touch."""
    for building in city.buildings:
        top = building.height_m
        for ring in rings(building):
            for before, a, b in zip(np.roll(ring[:-1], 1, axis=0), ring, ring[1:], strict=False):
                yield np.append(a, top), np.append(b, top)
                if np.linalg.det([a - before, b - a]) > 0:
                    yield np.append(a, 0), np.append(a, top)


def diffracted_lengths(city, tx, rx):
    """The length of each path with one diffraction and at most one reflection, in order."""
    faces = surfaces(city)
    from_tx, from_rx = chains(faces, tx, 1), chains(faces, rx, 1)
    pairs = [(one, from_rx[0]) for one in from_tx] + [(from_tx[0], one) for one in from_rx[1:]]
    found = []
    for (start, end), pair in product(edges(city), pairs):
        axis = unit(end - start)
        along = [(images[-1] - start) @ axis for _, images in pair]
        away = [
            np.linalg.norm(images[-1] - start - axis * t)
            for (_, images), t in zip(pair, along, strict=True)
        ]
        place = (along[0] * away[1] + along[1] * away[0]) / sum(away)
        if 0 < place < np.linalg.norm(end - start):
            legs = [unfold(chain, images, start + axis * place) for chain, images in pair]
            if None not in legs and not any(blocked(city, leg) for leg in legs):
                found.append(sum(map(length, legs)))
    return sorted(found)

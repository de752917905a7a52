"""Runs the tracer's kernels in order, and owns their memory."""

import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mmwave_gym import jit
from mmwave_gym.city.buildings import City
from mmwave_gym.city.fields import RAY, SHARE, Media, Vector, find_fields
from mmwave_gym.city.mesh import HOME_M, Mesh
from mmwave_gym.city.search import Tree, find_routes
from mmwave_gym.city.sightings import SIGHTING, list_sightings
from mmwave_gym.city.visibility import View, empty_view, look
from mmwave_gym.city.walk import HOP, locate
from mmwave_gym.radio.constants import SPEED_OF_LIGHT_M_S
from mmwave_gym.radio.materials import permittivity

FIRST_ROOM = 2**15
MAX_IMAGES = 2**23
# Terminals are moved by about this. Round coordinates would otherwise put rays exactly through
# corners, where a ray and the diffraction that corrects it could disagree on which side it is.
NUDGE_M = np.array([1.1283e-8, 0.6931e-8, 0.4343e-8])


class Receivers(NamedTuple):
    """Terminals, and the edges that each one sees."""

    points: np.ndarray
    sightings: np.ndarray
    first_sighting: np.ndarray


class Rays(NamedTuple):
    """One transmitter's rays: receiver i has those from `first[i]` to `first[i + 1]`."""

    rays: np.ndarray
    shares: np.ndarray
    first: np.ndarray


def terminals(city: City, xyz_m: np.ndarray) -> np.ndarray:
    """Points of shape (n, 3) as hops, each with its triangle."""
    # Equal nudges would cancel halfway along a ray that a corner sends back.
    nudge_m = NUDGE_M * (1 + (xyz_m[:, :1] * 2**0.5 + xyz_m[:, 1:2] * 3**0.5) % 1 / 2)
    points = np.zeros(len(xyz_m) + 1, HOP)
    points["x"][0], points["y"][0], points["index"][0] = *HOME_M, city.mesh.home
    points["x"][1:], points["y"][1:], heights = (xyz_m - [*city.centre_m, 0] + nudge_m).T
    points["z"] = 1e9  # the search passes over every wall
    locate(city.mesh.sides, points)
    if (points["index"] < 0).any():
        lost = xyz_m[np.argmax(points["index"] < 0) - 1].tolist()
        raise ValueError(f"the point {lost} is too far from the city, which is at {city.bounds_m}")
    points["z"][1:] = heights
    return points[1:]


@jit.kernel
def _sight_all(
    mesh: Mesh,
    points: np.ndarray,
    depth: int,
    view: View,
    sightings: np.ndarray,
    first: np.ndarray,
) -> int:
    """List the edges that each point sees, directly or in one mirror. Returns how many fit."""
    at_edges = len(points) > 0  # a literal True would have `look` compiled a second time
    for number in range(len(points)):
        point = points[number]
        first[number + 1] = first[number]
        if point.z >= mesh.triangles[point.index].height:
            seen = look(mesh, point, depth, mesh.floors[-1].height, at_edges, view)
            if seen < 0:
                return number
            count = list_sightings(mesh, point, depth > 0, view, seen, sightings, first[number])
            if count < 0:
                return number
            first[number + 1] = count
    return len(points)


class Tracer:
    """One city at one frequency. Its methods may be called from several threads at once."""

    def __init__(self, city: City, frequency_hz: float, max_reflections: int, diffraction: bool):
        self.wavenumber = 2 * np.pi * frequency_hz / SPEED_OF_LIGHT_M_S
        permittivities = [permittivity(material, frequency_hz) for material in city.materials]
        self._media = Media(self.wavenumber, np.array(permittivities))
        self._mesh = city.mesh
        self._max_reflections = max_reflections
        self._diffraction = diffraction
        self._scratch = threading.local()

    def _room(self, name: str, outgrown: bool = False) -> int:
        """How many entries this thread gives a buffer: enough for every call so far."""
        sizes = vars(self._scratch)
        sizes[name] = sizes.get(name, FIRST_ROOM) * (4 if outgrown else 1)
        return sizes[name]

    def tree(self, tx: Any, points: np.ndarray) -> Tree:
        """Prepare a transmitter for receivers among `points`."""
        target_z = float(points["z"].max(initial=0.0))
        while True:
            view = empty_view(self._mesh, self._room("images"), points["index"])
            if look(self._mesh, tx, self._max_reflections, target_z, False, view) >= 0:
                break
            if self._room("images", outgrown=True) > MAX_IMAGES:
                raise ValueError(
                    f"with max_reflections={self._max_reflections} a transmitter has more than "
                    f"{MAX_IMAGES:,} images in this city; ask for fewer reflections"
                )
        sightings = next(self.receivers(np.array([tx], HOP))).sightings
        sightings = sightings[np.argsort(sightings["edge"], kind="stable")]
        first = np.searchsorted(sightings["edge"], np.arange(len(self._mesh.edges) + 1))
        return Tree(view.images, view.visits, view.last_visit, sightings, first)

    def receivers(self, points: np.ndarray) -> Iterator[Receivers]:
        """Prepare receivers for any transmitter, as many at a time as there is room for."""
        depth = min(self._max_reflections, 1)
        while len(points):
            first, done = np.zeros(len(points) + 1, np.int64), len(points)
            sightings = np.empty(0, SIGHTING)
            if self._diffraction:
                room = self._room("sightings")
                view, sightings = empty_view(self._mesh, room, first[:0]), np.empty(room, SIGHTING)
                done = _sight_all(self._mesh, points, depth, view, sightings, first)
            if done:
                yield Receivers(points[:done], sightings[: first[done]], first[: done + 1])
                points = points[done:]
            else:
                self._room("sightings", outgrown=True)

    def rays(self, tx: Any, tree: Tree, receivers: Receivers, polarisation: Vector) -> Rays:
        """Every ray from a transmitter whose field is polarised along the given unit vector."""
        first = np.empty(len(receivers.points) + 1, np.int64)
        depth = self._max_reflections
        while True:
            routes = np.empty((self._room("routes"), max(depth, 2) + 2), HOP)
            count = find_routes(self._mesh, tree, tx, *receivers, depth, routes, first)
            if count >= 0:
                break
            self._room("routes", outgrown=True)
        rays, shares = np.empty(count, RAY), np.empty((count, 3), SHARE)
        find_fields(self._mesh, self._media, polarisation, routes, rays, shares)
        return Rays(rays, shares, first)

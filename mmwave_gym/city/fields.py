"""The polarised field that each route carries."""

import math
from typing import Any, NamedTuple

import numpy as np

from mmwave_gym import jit
from mmwave_gym.city.compiled import arithmetic, wide
from mmwave_gym.city.mesh import Mesh
from mmwave_gym.city.walk import ON_EDGE, ON_WALL, TERMINAL
from mmwave_gym.radio.diffraction import boundary_term, face_coupling, sine
from mmwave_gym.radio.materials import fresnel

# A path's amplitude without the carrier phase, and unit vectors along it from each end.
RAY = np.dtype(
    [("amplitude", "c16"), ("length", "f8")]
    + [(f"{end}_{axis}", "f8") for end in ("out", "back") for axis in "xyz"]
)
# A diffracted ray has three shares, which correct the incident ray and each face's reflection, and
# `lag` those rays by a phase. A specular ray is one share, with a lag of -1. Shares belong together
# when their `image`, a projection of the mirrored transmitter, is the same.
SHARE = np.dtype([("amplitude", "c16"), ("lag", "f8"), ("image", "f8")])
# The first Fresnel zone. The image of a share that lags by more is not worked out.
NEAR_LAG_RAD = math.pi

Vector = tuple[Any, Any, Any]
UP = (0.0, 0.0, 1.0)


class Media(NamedTuple):
    """The air and the city's materials at one frequency."""

    wavenumber: float
    permittivities: np.ndarray


@jit.rule
def _dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@jit.rule
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@jit.rule
def _scaled(a: Vector, scale: Any) -> Vector:
    return a[0] * scale, a[1] * scale, a[2] * scale


@jit.rule
def _plus(a: Vector, scale: Any, b: Vector) -> Vector:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@arithmetic
def _basis(axis: Vector, ray: Vector) -> tuple[Vector, Vector]:
    """Theta-hat and phi-hat of a ray about an axis. Along the axis, any such pair."""
    phi = _cross(axis, ray)
    if _dot(phi, phi) < 1e-28:
        phi = _cross(axis, (0.48, 0.6, 0.64))
    phi = _scaled(phi, 1 / math.sqrt(_dot(phi, phi)))
    return _cross(phi, ray), phi


@arithmetic
def _surface(mesh: Mesh, hop: Any) -> tuple[Vector, int]:
    """The normal and the material at a reflection."""
    if hop.kind == ON_WALL:
        wall = mesh.walls[hop.index]
        return (wall.nx, wall.ny, 0.0), wall.material
    return UP, mesh.floors[hop.index].material


@arithmetic
def _carry(
    mesh: Mesh, media: Media, route: np.ndarray, start: int, stop: int, axis: Vector
) -> tuple[Vector, Vector, Vector, float]:
    """Carry a terminal's field to hop `stop`: the field, first and last direction, and length."""
    step = 1 if stop > start else -1
    here, hop = route[start], route[start + step]
    first = (hop.x - here.x, hop.y - here.y, hop.z - here.z)
    length = math.sqrt(_dot(first, first))
    first = ray = _scaled(first, 1 / length)
    theta = _basis(axis, ray)[0]
    field = (complex(theta[0]), complex(theta[1]), complex(theta[2]))
    for number in range(start + step, stop, step):
        here, hop = route[number], route[number + step]
        normal, material = _surface(mesh, here)
        cosine = -_dot(ray, normal)
        te, tm = fresnel(media.permittivities[material], abs(cosine))
        within, across = _basis(normal, ray)
        ray = _plus(ray, 2 * cosine, normal)
        field = _plus(
            _scaled(across, te * _dot(field, across)), tm * _dot(field, within), _cross(across, ray)
        )
        length += _dot(ray, (hop.x - here.x, hop.y - here.y, hop.z - here.z))
    return field, first, ray, length


@arithmetic
def _image(mesh: Mesh, route: np.ndarray, face: Vector) -> float:
    """A number that names the transmitter's image in a route's mirrors, and in an edge's face."""
    image = (route[0].x, route[0].y, route[0].z)
    number = 1
    while route[number].kind != TERMINAL:
        hop = route[number]
        normal = face if hop.kind == ON_EDGE else _surface(mesh, hop)[0]
        height = _dot((image[0] - hop.x, image[1] - hop.y, image[2] - hop.z), normal)
        image = _plus(image, -2 * height, normal)
        number += 1
    return image[0] + math.e * image[1] + math.pi * image[2]


@arithmetic
def _specular(
    mesh: Mesh, media: Media, axis: Vector, route: np.ndarray, last: int, ray: Any, share: Any
) -> None:
    sent, out, arriving, ray.length = _carry(mesh, media, route, wide(0), last, axis)
    back = _scaled(arriving, -1.0)
    ray.out_x, ray.out_y, ray.out_z = out
    ray.back_x, ray.back_y, ray.back_z = back
    spreading = min(1 / (2 * media.wavenumber * ray.length), 1.0)
    ray.amplitude = _dot(sent, _basis(UP, back)[0]) * spreading
    share.amplitude, share.lag, share.image = ray.amplitude, -1.0, _image(mesh, route, UP)


@arithmetic
def _diffracted(
    mesh: Mesh,
    media: Media,
    polarisation: Vector,
    route: np.ndarray,
    middle: int,
    last: int,
    ray: Any,
    share: np.ndarray,
) -> None:
    sent, out, arriving, before = _carry(mesh, media, route, wide(0), middle, polarisation)
    ray.out_x, ray.out_y, ray.out_z = out
    # By reciprocity, the receiver's own field carried to the edge says what it picks up there.
    wanted, back, returning, after = _carry(mesh, media, route, last, middle, UP)
    ray.back_x, ray.back_y, ray.back_z = back
    ray.length = before + after
    edge = mesh.edges[route[middle].index]
    axis, tangent = (edge.ex, edge.ey, edge.ez), (edge.tx, edge.ty, edge.tz)
    face_0, face_n = (edge.nx, edge.ny, edge.nz), (edge.mx, edge.my, edge.mz)
    theta, phi = _basis(axis, arriving)
    incident = (_dot(sent, theta), _dot(sent, phi))
    theta, phi = _basis(axis, returning)
    received = (_dot(wanted, theta), -_dot(wanted, phi))

    n = edge.opening
    cos_cone = _dot(arriving, axis)
    sin_cone = math.sqrt(_dot(arriving, face_0) ** 2 + _dot(arriving, tangent) ** 2 + 1e-40)
    source = math.pi + math.atan2(_dot(arriving, face_0), _dot(arriving, tangent))
    target = math.pi + math.atan2(_dot(returning, face_0), _dot(returning, tangent))
    root_2kl = sin_cone * math.sqrt(2 * media.wavenumber * before * after / ray.length)
    passing, lag = boundary_term(math.pi - abs(target - source), n, root_2kl)
    passing += boundary_term(math.pi + abs(target - source), n, root_2kl)[0]
    off_0, lag_0 = boundary_term(math.pi - source - target, n, root_2kl)
    off_n, lag_n = boundary_term(math.pi + source + target - 2 * n * math.pi, n, root_2kl)

    # Luebbers' heuristic, with each face reflecting the ray nearer to it, which is reciprocal.
    near_0, near_n = (arriving, returning) if source < target else (returning, arriving)
    grazing_0 = min(abs(_dot(near_0, face_0)) / sin_cone, 1.0)
    grazing_n = min(abs(_dot(near_n, face_n)) / sin_cone, 1.0)
    forwards = sine((target - source) / 2)
    eta_0, eta_n = media.permittivities[edge.material_0], media.permittivities[edge.material_n]
    passing *= incident[0] * received[0] + incident[1] * received[1]
    off_0 *= face_coupling(eta_0, cos_cone, grazing_0, forwards, incident, received)
    off_n *= face_coupling(eta_n, cos_cone, grazing_n, forwards, incident, received)

    # -exp(-j pi / 4) / (2 n sqrt(2 pi k) sin(cone)), and the spreading of a spherical wave.
    spread = math.sqrt(math.pi * media.wavenumber * before * after * ray.length)
    scale = (-1 + 1j) * (1 / (8 * media.wavenumber * n * sin_cone * spread))
    ray.amplitude = (passing + off_0 + off_n) * scale
    share[0].amplitude, share[0].lag = passing * scale, lag
    share[1].amplitude, share[1].lag = off_0 * scale, lag_0
    share[2].amplitude, share[2].lag = off_n * scale, lag_n
    faces = ((0.0, 0.0, 0.0), face_0, face_n)
    for part in range(3):
        if share[part].lag < NEAR_LAG_RAD:
            share[part].image = _image(mesh, route, faces[part])


@jit.kernel
def find_fields(
    mesh: Mesh,
    media: Media,
    polarisation: Vector,
    routes: np.ndarray,
    rays: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Fill `rays` and `shares` (rays, 3). The receiver is vertical, the transmitter as given."""
    for number in range(len(rays)):
        route, ray = routes[number], rays[number]
        last, middle = wide(1), wide(0)
        while route[last].kind != TERMINAL:
            if route[last].kind == ON_EDGE:
                middle = last
            last += 1
        if middle:
            _diffracted(mesh, media, polarisation, route, middle, last, ray, shares[number])
        else:
            _specular(mesh, media, polarisation, route, last, ray, shares[number, 0])

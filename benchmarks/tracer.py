"""Links a second of `trace_paths` beside Sionna RT, in one run.

    pip install ".[sionna]"
    python benchmarks/tracer.py [SCENE.json ...]

A scene file has `buildings` (each a `footprint` and a `height`), `tx` and `bounds`. Both tracers
are warm, use all cores, and start each call from the scene alone. Sionna RT needs LLVM 19 or later
on a CPU; point DRJIT_LIBLLVM_PATH at it.
"""

import argparse
import json
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely

from mmwave_gym.city import Building, City, Scenario, trace_paths

FREQUENCY_HZ = 30e9
REFLECTIONS = 3
SIONNA_RAYS = 10_000


def madrid():
    return City.madrid(), [s.position_m for s in Scenario.madrid().stations], (0, 0, 387, 552)


def random_town():
    """49 rotated L shapes, 7 to 40 m high, with a transmitter above most roofs and one below."""
    rng = np.random.default_rng(0)
    shape = np.array([(-1, -1), (1, -1), (1, -0.2), (-0.2, -0.2), (-0.2, 1), (-1, 1)])
    buildings = []
    for centre in 50.0 * (np.indices((7, 7)).reshape(2, -1).T - 3):
        points = (shape * rng.uniform(9, 17, 2)) @ [1, 1j] * np.exp(2j * np.pi * rng.random())
        buildings.append(Building(np.c_[points.real, points.imag] + centre, rng.uniform(7, 40)))
    return City(buildings), [(-25, 25, 30), (25, -25, 5)], (-175, -175, 175, 175)


def from_file(path):
    scene = json.loads(path.read_text())
    city = City(Building(b["footprint"], b["height"]) for b in scene["buildings"])
    return city, scene.get("tx_benchmark", scene["tx"]), scene["bounds"]


def outdoor_receivers(city, bounds, count):
    xy = np.random.default_rng(1).uniform(bounds[:2], bounds[2:], (10 * count, 2))
    return np.c_[xy[city.height_at(xy) == 0][:count], np.full(count, 1.5)]


def triangles(city, bounds):
    """The ground, the walls and the roofs as (triangles, 3, 3)."""
    flats = [(shapely.box(*bounds).buffer(200, join_style="mitre"), 0.0)]
    faces = []
    for building in city.buildings:
        top = building.height_m
        flats.append((building.polygon, top))
        ring = shapely.orient_polygons(building.polygon).exterior.coords
        for a, b in pairwise(ring):
            faces += [[(*a, 0), (*b, 0), (*b, top)], [(*a, 0), (*b, top), (*a, top)]]
    for polygon, z in flats:
        for piece in shapely.orient_polygons(shapely.constrained_delaunay_triangles(polygon)).geoms:
            faces.append([(*xy, z) for xy in piece.exterior.coords[:3]])
    return np.array(faces, dtype=np.float32)


def sionna_tracer(city, bounds, tx, rx):
    """A function that solves the scene, and returns the power gain of each (tx, rx)."""
    from sionna import rt  # isort: skip (it must choose the Mitsuba variant)
    import mitsuba

    vertices, faces = np.unique(triangles(city, bounds).reshape(-1, 3), axis=0, return_inverse=True)
    mesh = mitsuba.Mesh("city", len(vertices), faces.size // 3)
    parameters = mitsuba.traverse(mesh)
    parameters["vertex_positions"] = vertices.ravel()
    parameters["faces"] = faces.ravel().astype(np.uint32)
    parameters.update()
    scene = rt.load_scene()
    concrete = rt.ITURadioMaterial("concrete", "concrete", thickness=1.0)
    scene.edit(add=rt.SceneObject(mi_mesh=mesh, name="city", radio_material=concrete))
    scene.frequency = FREQUENCY_HZ
    scene.tx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    scene.rx_array = scene.tx_array
    for kind, points in ((rt.Transmitter, tx), (rt.Receiver, rx)):
        for number, point in enumerate(points):
            scene.add(kind(f"{kind.__name__}{number}", position=[float(v) for v in point]))
    solver = rt.PathSolver()

    def solve():
        paths = solver(scene, max_depth=REFLECTIONS, samples_per_src=SIONNA_RAYS, refraction=False)
        real, imag = (part.numpy() for part in paths.a)
        return (real**2 + imag**2).sum(axis=(1, 3, 4)).T

    return solve


def median_seconds(function, repeats):
    """The median time of a function that has already run once."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def compare(name, city, tx, bounds, receivers, with_sionna):
    rx = outdoor_receivers(city, bounds, receivers)
    links = len(tx) * len(rx)

    def ours(diffraction=False):
        return trace_paths(city, tx, rx, FREQUENCY_HZ, REFLECTIONS, diffraction)

    paths, _ = ours(), ours(diffraction=True)
    rate = links / median_seconds(ours, 21)
    with_edges = links / median_seconds(lambda: ours(diffraction=True), 5)
    print(f"{name}: {len(tx)} x {len(rx)} links, {len(paths):,} paths")
    print(f"  mmwave-gym {rate:12,.0f} links/s ({with_edges:,.0f} with diffraction)")
    if with_sionna:
        solve = sionna_tracer(city, bounds, tx, rx)
        gains = solve().ravel()
        theirs = links / median_seconds(solve, 3)
        exact = np.bincount(paths.tx * len(rx) + paths.rx, abs(paths.amplitude) ** 2, links)
        found = np.mean(gains[exact > 0] / exact[exact > 0])
        print(f"  Sionna RT  {theirs:12,.0f} links/s, finding {found:.1%} of a link's power")
        print(f"  ratio      {rate / theirs:12,.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", nargs="*", type=Path, help="default: Madrid and a random town")
    parser.add_argument("--alone", action="store_true", help="leave Sionna RT out")
    parser.add_argument("--receivers", type=int, nargs="+", default=[1000])
    arguments = parser.parse_args()
    scenes = {path.stem: from_file(path) for path in arguments.scenes}
    for name, scene in (scenes or {"madrid": madrid(), "random town": random_town()}).items():
        for receivers in arguments.receivers:
            compare(name, *scene, receivers, with_sionna=not arguments.alone)


if __name__ == "__main__":
    main()

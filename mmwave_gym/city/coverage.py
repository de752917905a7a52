"""The RSRP of every beam of a scenario at many points, traced on all cores."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from mmwave_gym.city.pattern_power import power_function
from mmwave_gym.city.tracer import NUDGE_M, Receivers, Tracer, terminals
from mmwave_gym.radio.arrays import array_axes
from mmwave_gym.threads import thread_count

if TYPE_CHECKING:
    from mmwave_gym.city.scenario import Scenario

_BATCH = 128


def trace_power(
    scenario: "Scenario", points: np.ndarray, threads: int | None
) -> Iterator[np.ndarray]:
    """Yield float32 blocks of shape (some points, all beams), in the order of the terminals."""
    workers = thread_count(threads)
    city, stations = scenario.city, scenario.stations
    tracer = Tracer(city, scenario.frequency_hz, scenario.max_reflections, scenario.diffraction)
    sites = terminals(city, np.array([station.position_m for station in stations]))
    powers = [power_function(station) for station in stations]
    ups = [tuple(array_axes(s.bearing_deg, s.tilt_deg)[2].tolist()) for s in stations]

    def power_dbm(receivers: Receivers) -> np.ndarray:
        blocks = []
        for site, tree, up, power in zip(sites, trees, ups, powers, strict=True):
            rays = tracer.rays(site, tree, receivers, up)
            blocks.append(power(tracer.wavenumber, scenario.coherent, *rays))
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    def trace(batch: np.ndarray) -> np.ndarray:
        return np.concatenate([power_dbm(receivers) for receivers in tracer.receivers(batch)])

    with ThreadPoolExecutor(workers) as pool:
        trees = list(pool.map(lambda site: tracer.tree(site, points), sites))
        # Few jobs wait at a time, so that memory stays small and an interrupt acts at once.
        jobs: deque[Future[np.ndarray]] = deque()
        for start in range(0, len(points), _BATCH):
            jobs.append(pool.submit(trace, points[start : start + _BATCH]))
            if len(jobs) > 3 * workers:
                yield jobs.popleft().result()
        for job in jobs:
            yield job.result()


def outdoor_points(
    scenario: "Scenario", origin_m: tuple[float, float], shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Which points of a grid are in the open air, flattened, and those points as terminals."""
    city = scenario.city
    j, i = np.indices(shape).reshape(2, -1) * scenario.resolution_m
    xyz = np.stack(
        [origin_m[0] + i, origin_m[1] + j, np.full(len(i), scenario.receiver_height_m)], 1
    )
    outdoors = np.ones(len(xyz), bool)
    # A point on a wall is indoors from one of the first three directions.
    for shift in [(-9, -9, 0), (-9, 9, 0), (9, -9, 0), (0, 0, 0)]:
        points = terminals(city, xyz + NUDGE_M * shift)
        outdoors &= points["z"] >= city.mesh.triangles["height"][points["index"]]
    if not outdoors.any():
        raise ValueError(
            f"every point of the map is inside a building; its area is {scenario.area_m}"
        )
    return outdoors, points[outdoors]

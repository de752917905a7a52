"""`trace_paths`: every path between transmitters and receivers in a city."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import itemgetter

import numpy as np
from numpy.typing import ArrayLike

from mmwave_gym import checks, jit
from mmwave_gym.city.buildings import MAX_REFLECTIONS, City, check_positions
from mmwave_gym.city.fields import UP
from mmwave_gym.city.search import Tree
from mmwave_gym.city.tracer import Tracer, terminals
from mmwave_gym.radio.constants import SPEED_OF_LIGHT_M_S
from mmwave_gym.threads import thread_count

# Transmitters whose trees are held at once, and receivers in one job.
_TX_BATCH, _RX_BATCH = 16, 256

Columns = tuple[np.ndarray, ...]


@dataclass(frozen=True, eq=False)
class Paths:
    """Flat arrays with one entry a path, sorted by transmitter, receiver and delay.

    `amplitude` is complex and leaves out the carrier phase: a link's channel is the sum of
    `amplitude * exp(-2j * pi * frequency_hz * delay_s)`. Azimuth runs from +x towards +y and zenith
    from +z. Arrival angles point from the receiver back along the ray.
    """

    tx: np.ndarray
    rx: np.ndarray
    delay_s: np.ndarray
    amplitude: np.ndarray
    aod_azimuth_deg: np.ndarray
    aod_zenith_deg: np.ndarray
    aoa_azimuth_deg: np.ndarray
    aoa_zenith_deg: np.ndarray
    diffracted: np.ndarray

    def __len__(self) -> int:
        return len(self.tx)

    @property
    def gain_db(self) -> np.ndarray:
        """Each path's power gain between isotropic antennas."""
        with np.errstate(divide="ignore"):
            return 20 * np.log10(np.abs(self.amplitude))


def trace_paths(
    city: City,
    tx_xyz: ArrayLike,
    rx_xyz: ArrayLike,
    frequency_hz: float = 30e9,
    max_reflections: int = 3,
    diffraction: bool = False,
    *,
    threads: int | None = None,
) -> Paths:
    """Find every path from each transmitter to each receiver, given in metres as (n, 3) or (3,).

    Paths are the line of sight and reflections from walls, roofs and the ground. `diffraction` adds
    those that bend at one edge, alone or with one reflection. Antennas are isotropic and vertically
    polarised. A receiver inside a building has no paths; a transmitter there is an error.
    """
    if not isinstance(city, City):
        raise ValueError(f"city must be a City, got {city!r:.200}")
    tx_m, rx_m = check_positions("tx_xyz", tx_xyz), check_positions("rx_xyz", rx_xyz)
    workers = thread_count(threads)
    tracer = Tracer(
        city,
        checks.number("frequency_hz", frequency_hz, 1.0, 1e15),
        checks.integer("max_reflections", max_reflections, 0, MAX_REFLECTIONS),
        checks.flag("diffraction", diffraction),
    )
    for number, position in enumerate(tx_m):
        city.check_outdoors(f"transmitter {number}", position)
    points = terminals(city, np.vstack([tx_m, rx_m]))
    tx, rx = points[: len(tx_m)], points[len(tx_m) :]

    def trace(batch: range, trees: list[Tree], start: int) -> list[tuple[int, Columns]]:
        columns = []
        for receivers in tracer.receivers(rx[start : start + _RX_BATCH]):
            for number, tree in zip(batch, trees, strict=True):
                rays = tracer.rays(tx[number], tree, receivers, UP)
                columns.append((number, _describe(number, start, *rays)))
            start += len(receivers.points)
        return columns

    pieces = []
    with ThreadPoolExecutor(workers) as pool:
        for first in range(0, len(tx), _TX_BATCH):
            batch = range(first, min(first + _TX_BATCH, len(tx)))
            trees = list(pool.map(lambda number: tracer.tree(tx[number], rx), batch))
            jobs = pool.map(partial(trace, batch, trees), range(0, len(rx), _RX_BATCH))
            pieces += [piece for _, piece in sorted(chain(*jobs), key=itemgetter(0))]
    kinds = (int, int, float, complex, float, float, float, float, bool)
    columns = zip([np.empty(0, kind) for kind in kinds], *pieces, strict=True)
    return Paths(*map(np.concatenate, columns))


@jit.kernel
def _by_delay(rays: np.ndarray, first: np.ndarray, order: np.ndarray) -> None:
    """Shell-sort each link. Mirror-image paths can tie, so direction decides between them."""
    for link in range(len(first) - 1):
        gap = first[link + 1] - first[link]
        while gap > 1:
            gap = (gap + 2) // 3
            for place in range(first[link] + gap, first[link + 1]):
                moving = order[place]
                ray = rays[moving]
                while place - gap >= first[link]:
                    other = rays[order[place - gap]]
                    if other.length < ray.length or (
                        other.length == ray.length
                        and other.out_x + np.e * other.out_y <= ray.out_x + np.e * ray.out_y
                    ):
                        break
                    order[place] = order[place - gap]
                    place -= gap
                order[place] = moving


def _describe(
    tx: int, first_rx: int, rays: np.ndarray, shares: np.ndarray, first: np.ndarray
) -> Columns:
    """The columns of `Paths` for one transmitter and one batch of receivers."""
    order = np.arange(len(rays))
    _by_delay(rays, first, order)
    rays = rays.take(order)
    angles = []
    for end in ("out", "back"):
        x, y, z = (rays[f"{end}_{axis}"] for axis in "xyz")
        angles += [np.degrees(np.arctan2(y, x)), np.degrees(np.arccos(z.clip(-1, 1)))]
    return (
        np.full(len(rays), tx),
        np.repeat(np.arange(first_rx, first_rx + len(first) - 1), np.diff(first)),
        rays["length"] / SPEED_OF_LIGHT_M_S,
        rays["amplitude"],
        *angles,
        shares["lag"][order, 0] >= 0,
    )

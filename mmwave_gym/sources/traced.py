"""Paths from other ray tracers, through our antennas, as a recording.

Only the objects' public attributes are read, so neither tracer is imported or needed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mmwave_gym import checks
from mmwave_gym.city.fields import RAY, SHARE
from mmwave_gym.city.pattern_power import power_function
from mmwave_gym.city.station import Station
from mmwave_gym.radio.arrays import AntennaArray, array_axes
from mmwave_gym.radio.constants import FLOOR_DBM
from mmwave_gym.sources.recording import Recording

Stations = Sequence[Station | Mapping[str, Any]] | None

_PATHS_A_BLOCK = 50_000
_DEEPMIMO_KEYS = ("power", "phase", "aod_az", "aod_el")


class _Links(NamedTuple):
    """One transmitter's paths, each (receivers, paths). Amplitudes include the carrier phase."""

    amplitude: np.ndarray
    azimuth_rad: np.ndarray
    zenith_rad: np.ndarray
    from_corner: bool = False  # phases hold at the array's first element, and not at its centre


def from_sionna(
    paths: Any,
    stations: Stations = None,
    *,
    coherent: bool = False,
    sequence: ArrayLike | None = None,
    step_s: float | None = None,
    **station: Any,
) -> Recording:
    """RSRP of every beam at the first antenna of each receiver of Sionna RT's `Paths`.

    Paths from one isotropic antenna go through the station's array or pattern. Paths from a planar
    array keep its elements and orientation, and take the station's codebook, phases and power.

    Args:
        paths: one `Paths`, or a list whose receivers follow one another.
        stations: for each transmitter, a `Station` or its keywords. Positions are not used.
        coherent: add paths in amplitude, as one narrow carrier sees them, in place of power.
        sequence, step_s: as for `Recording`, where receivers lie along routes.
        station: keywords of `Station` that all transmitters share.
    """
    coherent = checks.flag("coherent", coherent)
    batches = list(paths) if isinstance(paths, list | tuple) else [paths]
    if not batches or not all(hasattr(type(batch), "cir") for batch in batches):
        raise ValueError(f"paths must be what Sionna RT's PathSolver returns, got {paths!r:.200}")
    rows, positions = [], []
    for batch in batches:
        rows.append(_sionna_power(batch, _keywords(batch.num_tx, stations, station), coherent))
        positions.append(np.array(batch.targets).reshape(3, batch.num_rx, -1)[:2, :, 0].T)
    return _recording(rows, np.concatenate(positions), sequence, step_s)


def _sionna_power(paths: Any, stations: list[dict[str, Any]], coherent: bool) -> list[np.ndarray]:
    array = paths.tx_array
    if array.num_ant != array.array_size or (array.num_ant > 1 and not paths.synthetic_array):
        raise ValueError(
            "trace with one polarisation at the transmitter, and with synthetic_array=True"
        )
    if paths.tau.shape[-1] == 0:
        amplitude = np.zeros((paths.num_rx, paths.num_tx, array.num_ant, 1), complex)
        azimuth = zenith = amplitude[:, :, 0].real
    else:
        amplitude = paths.cir(normalize_delays=False, out_type="numpy")[0][:, 0, ..., 0]
        azimuth, zenith = np.array(paths.phi_t), np.array(paths.theta_t)
        if not paths.synthetic_array:
            azimuth, zenith = azimuth[:, 0, :, 0], zenith[:, 0, :, 0]
    if array.num_ant > 1:
        shape, order = _planar(np.array(array.normalized_positions))
        return [
            _weighted_power(amplitude[:, tx, order], _on_array(shape, keywords), coherent)
            for tx, keywords in enumerate(stations)
        ]
    element = getattr(array.antenna_pattern, "v_pattern", None)
    if getattr(element, "__name__", "") != "v_iso_pattern":
        raise ValueError(
            "these paths already hold the gain of a transmit antenna, which the station's would "
            'count twice; trace with pattern="iso", or with the whole array'
        )
    return [
        _power(_Links(amplitude[:, tx, 0], azimuth[:, tx], zenith[:, tx]), keywords, coherent)
        for tx, keywords in enumerate(stations)
    ]


def _planar(xyz: np.ndarray) -> tuple[AntennaArray, np.ndarray]:
    """An array with the rows and columns of elements at (3, n), and their order in it."""
    x, y, z = (np.unique(axis.round(4), return_inverse=True)[1] for axis in xyz)
    array = AntennaArray(columns=int(y.max()) + 1, rows=int(z.max()) + 1)
    if x.any() or array.elements != len(x):
        raise ValueError("the transmit array must be a PlanarArray, or one isotropic antenna")
    return array, np.lexsort((y, z))


def _on_array(array: AntennaArray, keywords: dict[str, Any]) -> Station:
    for name in ("array", "pattern", "bearing_deg", "tilt_deg"):
        if name in keywords:
            raise ValueError(
                f"these paths were traced with an array of {array.rows} x {array.columns} "
                f"elements and its orientation, so {name} cannot be set; give only codebook, "
                "power_dbm and phase settings as keywords, or trace with one isotropic antenna"
            )
    return Station(array=array, **keywords)


def _weighted_power(amplitude: np.ndarray, station: Station, coherent: bool) -> np.ndarray:
    """RSRP, (receivers, beams), from amplitudes of shape (receivers, elements, paths)."""
    gains = np.zeros((len(amplitude), station.beams))
    for path in np.moveaxis(amplitude.sum(2, keepdims=True) if coherent else amplitude, 2, 0):
        gains += abs(path @ station.weights.T) ** 2
    return np.maximum(station.power_dbm + 10 * np.log10(gains.clip(1e-30)), FLOOR_DBM)


def from_deepmimo(
    dataset: Any,
    stations: Stations = None,
    *,
    coherent: bool = False,
    sequence: ArrayLike | None = None,
    step_s: float | None = None,
    **station: Any,
) -> Recording:
    """RSRP of every beam at each receiver of what DeepMIMO 4's `load` returns.

    Each transmitter becomes a cell, and receiver sets follow one another. In a dynamic scenario
    each receiver is a sequence through the scenes. The other arguments are `from_sionna`'s.
    """
    coherent = checks.flag("coherent", coherent)
    # These classes answer an unknown attribute with a KeyError, so hasattr is of no use.
    own = getattr(dataset, "__dict__", {})
    scenes = dataset.datasets if "n_scenes" in own else [dataset]
    rows, positions = [], []
    for scene in scenes:
        transmitters = _by_transmitter(scene)
        places = [np.vstack([_entry(pair, "rx_pos") for pair in sets]) for sets in transmitters]
        if not all(np.array_equal(place, places[0]) for place in places):
            raise ValueError(
                "every transmitter must have the same receivers, in the same order; load the same "
                "rx_sets for all, and trim them with the same indices"
            )
        positions.append(places[0][:, :2])
        each = _keywords(len(transmitters), stations, station)
        rows.append(
            [
                np.concatenate([_power(_deepmimo_links(pair), keywords, coherent) for pair in sets])
                for sets, keywords in zip(transmitters, each, strict=True)
            ]
        )
    if len(scenes) > 1 and sequence is None:
        if len({len(place) for place in positions}) > 1:
            raise ValueError(
                "the scenes differ in their number of receivers, so give sequence: a label for "
                f"each of the {sum(map(len, positions)):,} receivers, scene after scene"
            )
        sequence = np.tile(np.arange(len(positions[0])), len(scenes))
    if step_s is None and len(steps_s := np.diff(own.get("timestamps", [0]))):
        if not np.allclose(steps_s, steps_s[0]):
            raise ValueError("the scenes' timestamps are not evenly spaced; give step_s")
        step_s = float(steps_s[0])
    return _recording(rows, np.concatenate(positions), sequence, step_s)


def _by_transmitter(scene: Any) -> list[list[Any]]:
    """Each transmitter's datasets: one for each set of receivers."""
    pairs = getattr(scene, "__dict__", {}).get("datasets", scene)
    transmitters: dict[tuple, list[Any]] = {}
    for pair in pairs if isinstance(pairs, list | tuple) and pairs else [pairs]:
        try:
            name = pair["txrx"]["tx_set_id"], pair["txrx"]["tx_idx"]
        except (KeyError, TypeError, IndexError):
            name = tuple(_entry(pair, "tx_pos").ravel())
        transmitters.setdefault(name, []).append(pair)
    return list(transmitters.values())


def _entry(pair: Any, key: str) -> np.ndarray:
    try:
        value = pair[key]
    except (KeyError, TypeError, IndexError):
        value = None
    if value is None:
        raise ValueError(
            f"dataset must be what deepmimo.load returns, with the matrices tx_pos, rx_pos, "
            f"{', '.join(_DEEPMIMO_KEYS)}; this {type(pair).__name__} has no {key}"
        )
    return np.asarray(value)


def _deepmimo_links(pair: Any) -> _Links:
    """Power is in dBW for 1 W sent, "el" is from the zenith, and NaN pads each row."""
    power_db, phase, azimuth, zenith = matrices = [_entry(pair, key) for key in _DEEPMIMO_KEYS]
    shapes, receivers = [matrix.shape for matrix in matrices], len(_entry(pair, "rx_pos"))
    if power_db.ndim != 2 or set(shapes) != {(receivers, power_db.shape[1])}:
        raise ValueError(
            f"{', '.join(_DEEPMIMO_KEYS)} must each be ({receivers} receivers, paths), got {shapes}"
        )
    amplitude = 10 ** (power_db / 20) * np.exp(1j * np.radians(phase))
    amplitude[np.isnan(power_db)] = 0
    return _Links(amplitude, np.radians(azimuth), np.radians(zenith), from_corner=True)


def _keywords(count: int, stations: Stations, shared: dict[str, Any]) -> list[dict[str, Any]]:
    """The keywords of each transmitter's `Station`."""
    stations = [{}] * count if stations is None else stations
    if not isinstance(stations, Sequence) or len(stations) != count:
        raise ValueError(
            f"stations must be a list with an entry for each of the {count} transmitters, "
            f"got {stations!r:.200}"
        )
    names = [field.name for field in fields(Station)]
    each = []
    for given in stations:
        if isinstance(given, Station):
            own = {name: getattr(given, name) for name in names} | shared
        elif isinstance(given, Mapping):
            own = {"position_m": (0, 0, 0), **shared, **given}
        else:
            raise ValueError(f"each station must be a Station or its keywords, got {given!r:.200}")
        if unknown := [name for name in own if name not in names]:
            raise ValueError(f"unknown setting {unknown[0]!r}; a station takes {', '.join(names)}")
        each.append(own)
    return each


def _power(links: _Links, keywords: dict[str, Any], coherent: bool) -> np.ndarray:
    """RSRP, (receivers, beams), by the same sums as our own tracer's rays."""
    station = Station(**keywords)
    power = power_function(station)
    array, (_, left, up) = station.array, array_axes(station.bearing_deg, station.tilt_deg)
    diagonal = (array.columns - 1) * array.column_spacing * left
    diagonal += (array.rows - 1) * array.row_spacing * up
    receivers, paths = links.amplitude.shape
    power_dbm = np.empty((receivers, station.beams), np.float32)
    step = 1 + _PATHS_A_BLOCK // max(paths, 1)
    for start in range(0, receivers, step):
        block = [part[start : start + step] for part in links[:3]]
        found = block[0] != 0
        amplitude, azimuth, zenith = (part[found] for part in block)
        if not np.isfinite(amplitude + azimuth + zenith).all():
            raise ValueError("a path has power, but its phase or an angle is missing or infinite")
        rays, shares = np.zeros(len(amplitude), RAY), np.zeros((len(amplitude), 3), SHARE)
        out = np.sin(zenith) * np.cos(azimuth), np.sin(zenith) * np.sin(azimuth), np.cos(zenith)
        if coherent and links.from_corner and station.pattern is None:
            amplitude = amplitude * np.exp(1j * np.pi * (diagonal @ out))
        rays["amplitude"], shares["lag"] = amplitude, -1
        rays["out_x"], rays["out_y"], rays["out_z"] = out
        first = np.r_[0, found.sum(axis=1).cumsum()]
        power_dbm[start : start + step] = power(0.0, coherent, rays, shares, first)
    return power_dbm


def _recording(
    rows: list[list[np.ndarray]],
    position_m: np.ndarray,
    sequence: ArrayLike | None,
    step_s: float | None,
) -> Recording:
    """`rows` holds a table of power for each batch of receivers and each transmitter."""
    beams = [[table.shape[1] for table in row] for row in rows]
    if any(counts != beams[0] for counts in beams):
        raise ValueError("every batch or scene must have the same transmitters and arrays")
    power_dbm = np.block(rows)
    if not (power_dbm > FLOOR_DBM).any():
        raise ValueError(
            f"no receiver hears any beam above {FLOOR_DBM:g} dBm; check that the tracer found "
            "paths, and the stations' power_dbm"
        )
    cell = np.repeat(np.arange(len(beams[0])), beams[0])
    return Recording(power_dbm, sequence=sequence, cell=cell, position_m=position_m, step_s=step_s)

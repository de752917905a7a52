"""What a task needs from a source, and how a source is found by its name."""

import inspect
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Protocol

import numpy as np

from mmwave_gym.sources.mobility import Mobility

SPLITS = ("train", "validation", "test", "all")

# Imported on first use, so that a statistical cell does not pay for the ray tracer.
SWEEP_SOURCES = {
    "los": "mmwave_gym.sources.statistical:LineOfSightCell",
    "nlos": "mmwave_gym.sources.statistical:NonLineOfSightCell",
    "madrid": "mmwave_gym.sources.city:MadridSource",
    "city": "mmwave_gym.sources.city:CitySource",
    "recorded": "mmwave_gym.sources.recorded:RecordedSource",
}

HANDOVER_SOURCES = {
    "madrid": "mmwave_gym.sources.city_walks:MadridWalks",
    "city": "mmwave_gym.sources.city_walks:CityWalks",
    "recorded": "mmwave_gym.sources.recorded:RecordedSource",
}

Plain = None | bool | int | float | str


class UnknownSettingError(TypeError, ValueError):
    """Python calls an unknown keyword a TypeError; to a command it is bad input like any other."""


def _check_rows(power_dbm: np.ndarray, rows: np.ndarray, *columns: np.ndarray | None) -> None:
    """Kernels check no bounds, so a source's rows are checked here."""
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.size == 0:
        raise ValueError(f"rows must list one or more integers, got {rows!r:.80}")
    if rows.min() < 0 or rows.max() >= len(power_dbm):
        raise ValueError(
            f"rows must be from 0 to {len(power_dbm) - 1:,}, got {rows.min():,} to {rows.max():,}"
        )
    if any(column is not None and len(column) != len(rows) for column in columns):
        raise ValueError(f"labels, positions and sequences must be as long as rows, {len(rows):,}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Receivers:
    """The receivers of one split, as data for a kernel. An episode draws one uniformly.

    Attributes:
        power_dbm: (table rows, beams), C-contiguous float32, no value under the source's floor.
            It may be memory-mapped, and is neither copied nor pickled.
        rows: (receivers,), each receiver's row of that table.
        best_beam: (receivers,), the label, where that is not simply the strongest beam.
        position_m: (receivers, 2), where known.
        sequence: (receivers,), set if the receivers are measurements that are each scored once.
            Those of one sequence are not independent.
        path_loss_exponent: set if each receiver stands for the whole ray from a station at the
            origin to `position_m`. The table then holds power at 1 m, and an episode draws a
            point uniformly from the area that the equally spaced rays cover.
    """

    power_dbm: np.ndarray
    rows: np.ndarray
    best_beam: np.ndarray | None = None
    position_m: np.ndarray | None = None
    sequence: np.ndarray | None = None
    path_loss_exponent: float | None = None

    def __post_init__(self) -> None:
        _check_rows(self.power_dbm, self.rows, self.best_beam, self.position_m, self.sequence)


@dataclass(frozen=True, kw_only=True, eq=False)
class Tracks:
    """Recorded walks of one split, as data for a kernel.

    Attributes:
        power_dbm: as for `Receivers`.
        rows: (samples,), rows of that table, sequence after sequence and each in its order.
        sequence: (samples,), the sequence of each.
        position_m: (samples, 2), where known.
    """

    power_dbm: np.ndarray
    rows: np.ndarray
    sequence: np.ndarray
    position_m: np.ndarray | None = None

    def __post_init__(self) -> None:
        _check_rows(self.power_dbm, self.rows, self.sequence, self.position_m)


@dataclass(frozen=True, kw_only=True, eq=False)
class Ground:
    """A radio map over which a kernel makes up walks.

    Attributes:
        power_dbm, grid, origin_m, resolution_m: as for `RadioMap`.
        room_m: (north, east) float32, for squares of `room_resolution_m` from `room_corner_m`: how
            far a user may go in any direction from anywhere in the square; negative if not free.
        start_m: (starts, 2), the free points at which a walk may begin.
        mobility: how users move.
    """

    power_dbm: np.ndarray
    grid: np.ndarray
    origin_m: tuple[float, float]
    resolution_m: float
    room_m: np.ndarray
    room_corner_m: tuple[float, float]
    room_resolution_m: float
    start_m: np.ndarray
    mobility: Mobility

    def __post_init__(self) -> None:
        _check_rows(self.power_dbm, self.grid[self.grid >= 0])
        squares = (self.start_m - self.room_corner_m) // self.room_resolution_m
        inside = (squares >= 0) & (squares < self.room_m.shape[::-1])
        edges = self.room_m[[0, -1]], self.room_m[:, [0, -1]]
        if not (inside.size and inside.all() and all((edge < 0).all() for edge in edges)):
            raise ValueError("room_m must be negative along its edges, with start_m inside them")


class Source(Protocol):
    """Clean power per beam. A source never changes, and is pickled with its environment."""

    @property
    def name(self) -> str:
        """Its key in the task's table of sources."""

    @property
    def cells(self) -> np.ndarray:
        """(beams,), the cell of each beam."""

    @property
    def noise_db(self) -> float:
        """The deviation of one measurement."""

    @property
    def floor_dbm(self) -> float:
        """What a beam reads when it is not heard."""

    @property
    def settings(self) -> Mapping[str, Plain]:
        """The keywords that made it, less its data. Agents are evaluated with them by default."""

    @property
    def fingerprint(self) -> str:
        """A digest of all that decides the clean power."""


class SweepSource(Source, Protocol):
    """A source for the sweep task."""

    def receivers(self, split: str) -> Receivers:
        """The receivers of one of `SPLITS`. An empty split is a ValueError."""


class HandoverSource(Source, Protocol):
    """A source for the handover task."""

    @property
    def step_s(self) -> float | None:
        """The time between samples, where known."""

    def walks(self, split: str) -> Tracks | Ground:
        """The walks of one of `SPLITS`. An empty split is a ValueError."""


def settings_and_source(
    settings_class: Any, source: Any, known: Mapping[str, str], keywords: Mapping[str, Any]
) -> tuple[Any, Any]:
    """Share `keywords` between a task's settings and a source that is named in `known`.

    A source that is already built passes through.
    """
    names = [field.name for field in fields(settings_class)]
    settings = settings_class(**{name: keywords[name] for name in names if name in keywords})
    keywords = {name: value for name, value in keywords.items() if name not in names}
    if isinstance(source, str) and source not in known:
        raise ValueError(f"source must be a source object or one of {list(known)}, got {source!r}")
    build = pkgutil.resolve_name(known[source]) if isinstance(source, str) else lambda: source
    parameters = inspect.signature(build).parameters
    if unknown := [name for name in keywords if name not in parameters]:
        allowed = ", ".join([*names, *parameters, "split", "privileged", "render_mode"])
        raise UnknownSettingError(
            f"unknown setting {unknown[0]!r}; this environment takes {allowed}"
        )
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in keywords:
            raise ValueError(f"this environment has no data of its own: pass {name}=")
    return settings, build(**keywords)

"""What a task needs from a source, and how a source is found by its name."""

import hashlib
import inspect
import pkgutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

SPLITS = ("train", "validation", "test", "all")

# Imported on first use, so that a statistical cell does not pay for the ray tracer.
SWEEP_SOURCES = {
    "los": "mmwave_gym.sources.statistical:LineOfSightCell",
    "nlos": "mmwave_gym.sources.statistical:NonLineOfSightCell",
    "madrid": "mmwave_gym.sources.city:MadridSource",
    "city": "mmwave_gym.sources.city:CitySource",
    "recorded": "mmwave_gym.sources.recorded:RecordedSource",
}

Plain = None | bool | int | float | str


class UnknownSettingError(TypeError, ValueError):
    """Python calls an unknown keyword a TypeError; to a command it is bad input like any other."""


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


def digest(*parts: object) -> str:
    """A short fingerprint of arrays and plain values."""
    summary = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            summary.update(repr((part.dtype.str, part.shape)).encode())
            summary.update(np.ascontiguousarray(part).data)
        else:
            summary.update(repr(part).encode())
    return summary.hexdigest()[:16]


def build_source(
    source: Any, known: Mapping[str, str], keywords: Mapping[str, Any], others: Collection[str]
) -> Any:
    """The source named in `known`, made with `keywords`; one that is already built passes through.

    `others` are the environment's remaining settings, listed when a keyword is misspelt.
    """
    if isinstance(source, str) and source not in known:
        raise ValueError(f"source must be a source object or one of {list(known)}, got {source!r}")
    build = pkgutil.resolve_name(known[source]) if isinstance(source, str) else lambda: source
    parameters = inspect.signature(build).parameters
    if unknown := [name for name in keywords if name not in parameters]:
        allowed = ", ".join([*others, *parameters])
        raise UnknownSettingError(
            f"unknown setting {unknown[0]!r}; this environment takes {allowed}"
        )
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in keywords:
            raise ValueError(f"this environment has no data of its own: pass {name}=")
    return build(**keywords)

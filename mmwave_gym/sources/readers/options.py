"""What the user says about a file, and what a reader finds in it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mmwave_gym import checks

# Files from `mmwave-gym export` carry their format's version under this name.
FORMAT_KEY = "mmwave_gym_format"
FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `load_recording`."""

    units: str | None = None
    beam_axis: int | None = None
    carrier_hz: float | None = None
    power_column: str | int | Sequence[str | int] | None = None
    beam_column: str | None = None
    time_column: str | None = None
    scan_s: float | None = None
    not_heard: Any = None
    sequence: Any = None
    cell: Any = None
    position_m: Any = None
    step_s: float | str | None = None

    def __post_init__(self) -> None:
        checks.fields(self, beam_axis=(-2, 1), carrier_hz=(1.0, 1e13), scan_s=(1e-9, 1e6))
        if self.beam_axis is not None:
            object.__setattr__(self, "beam_axis", self.beam_axis % 2)
        if self.units is not None:
            spelled = {"db": "dB", "dbm": "dB", "linear": "linear"}.get(str(self.units).lower())
            units = checks.choice("units", spelled or self.units, ("dB", "linear"))
            object.__setattr__(self, "units", units)
        if self.not_heard is not None:
            values = np.ravel(self.not_heard).tolist()
            values = [checks.number("not_heard", value, -1e300, 1e300) for value in values]
            object.__setattr__(self, "not_heard", values)

    def refuse(self, path: Path, kind: str, *keywords: str) -> None:
        """A keyword that this kind of file cannot honour must not pass unnoticed."""
        for keyword in keywords:
            if getattr(self, keyword) is not None:
                raise ValueError(f"{path} is {kind}, to which {keyword}= does not apply")

    def named(self, keyword: str, path: Path, available: Sequence[str]) -> list[str]:
        """The columns or variables that a keyword names; none if it is an array or a file."""
        given = getattr(self, keyword)
        if isinstance(given, str):
            if name := lookup(given, available):
                return [name]
            may_be_file = keyword in ("sequence", "cell", "position_m")
            if not (may_be_file and (Path(given).suffix or Path(given).expanduser().exists())):
                raise absent(keyword, given, path, available)
        elif isinstance(given, list | tuple) and given and all(isinstance(g, str) for g in given):
            names = [lookup(one, available) for one in given[:4]]
            if keyword == "position_m" and None in names:
                raise absent(keyword, given[names.index(None)], path, available)
            if keyword != "cell" and len(given) <= 3 and None not in names:
                return [name for name in names if name]
        return []


@dataclass(kw_only=True)
class Part:
    """What was read from one file.

    Attributes:
        power_db: float32, with NaN or -inf where a beam was not heard.
        beam_axis: of `power_db`, if the file shows it.
        states_db: whether the file gives its units as dB.
        labels: those of `Recording`'s keywords that came from the file.
        time_s: of each sample, in any unit.
        empty_rows: as for `Table`.
        notes: what was understood, by topic.
    """

    path: Path
    power_db: np.ndarray
    beam_axis: int | None = None
    states_db: bool = False
    labels: dict[str, Any] = field(default_factory=dict)
    beam_names: list[str] | None = None
    time_s: np.ndarray | None = None
    empty_rows: list[int] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def lookup(name: str, available: Sequence[str], ignoring: str = " ") -> str | None:
    """The name as the file spells it, whatever its letter case."""
    wanted = name.strip(ignoring).casefold()
    alike = [other for other in available if other.strip(ignoring).casefold() == wanted]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def listed(names: Sequence[Any], most: int = 12) -> str:
    shown = [f"{name!r:.60}" for name in names]
    return ", ".join(shown if len(shown) <= most else [*shown[: most - 2], "...", shown[-1]])


def absent(keyword: str, name: object, path: Path, available: Sequence[str]) -> ValueError:
    has = f"it has {listed(available, 50)}" if available else "it names nothing"
    return ValueError(f"{path} has no {name!r:.100} to use for {keyword}=; {has}")


def require_known_format(path: Path, version: object) -> None:
    if version != FORMAT:
        raise ValueError(f"{path} has format {version!r}; this release reads {FORMAT}, so upgrade")

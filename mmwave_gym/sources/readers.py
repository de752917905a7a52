"""Recordings from files."""

import os
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.typing import ArrayLike

from mmwave_gym import checks
from mmwave_gym.files import PathLike
from mmwave_gym.sources.recording import MAX_VALUES, Recording, check_table


def load_recording(
    path_or_paths: PathLike | Sequence[PathLike],
    *,
    units: str | None = None,
    beam_axis: int | None = None,
    sequence: ArrayLike | PathLike | None = None,
    cell: ArrayLike | PathLike | None = None,
    position_m: ArrayLike | PathLike | None = None,
    step_s: float | None = None,
) -> Recording:
    """Read power per beam from one `.npy` file, or from one file for each cell.

    Args:
        path_or_paths: tables of the same samples; their beams are joined in the order given.
        units: "dB" or "linear" (power, where 0 is "not heard"). Needed if no value is negative.
        beam_axis: 1 if each row is a sample, 0 if each row is a beam. Needed unless the table has
            more rows than columns, or the length of `sequence`, `cell` or `position_m` settles it.
        sequence, cell, position_m, step_s: as for `Recording`; the arrays may be `.npy` files.
    """
    paths = [path_or_paths] if isinstance(path_or_paths, str | os.PathLike) else path_or_paths
    if not isinstance(paths, Sequence) or not all(isinstance(p, str | os.PathLike) for p in paths):
        raise TypeError(
            f"expected a path or a list of paths, got {type(path_or_paths).__name__}; "
            "wrap an array of dB values in Recording(...)"
        )
    if not paths:
        raise ValueError("the list of files is empty")
    if units is not None:
        units = {"db": "dB", "dbm": "dB", "linear": "linear"}.get(str(units).lower(), units)
        checks.choice("units", units, ("dB", "linear"))
    sequence, cell, position_m = map(_array_or_file, (sequence, cell, position_m))

    tables = [_read_array(path) for path in paths]
    for path, table in zip(paths, tables, strict=True):
        check_table(str(path), table)
    if (values := sum(table.size for table in tables)) > MAX_VALUES:
        raise ValueError(f"the files hold {values:,} values, and the limit is {MAX_VALUES:,}")
    if beam_axis is None:
        beam_axis = _beam_axis(paths[0], tables, sequence, cell, position_m)
    if checks.integer("beam_axis", beam_axis, -2, 1) % 2 == 0:
        tables = [table.T for table in tables]
    if len({len(table) for table in tables}) > 1:
        lengths = ", ".join(f"{p} has {len(t):,}" for p, t in zip(paths, tables, strict=True))
        raise ValueError(f"each file is one cell and must hold the same samples, but {lengths}")

    tables = [_in_db(path, table, units) for path, table in zip(paths, tables, strict=True)]
    if cell is None and len(tables) > 1:
        cell = np.repeat(np.arange(len(tables)), [table.shape[1] for table in tables])
    power_db = tables[0] if len(tables) == 1 else np.concatenate(tables, axis=1, dtype=np.float32)
    return Recording(power_db, sequence=sequence, cell=cell, position_m=position_m, step_s=step_s)


def _read_array(path: PathLike) -> np.ndarray:
    """Map a `.npy` file, so that its size can be checked before it is read. Never unpickles."""
    try:
        return np.asarray(np.lib.format.open_memmap(Path(path).expanduser(), mode="r"))
    except (ValueError, OverflowError, TokenError) as error:
        raise ValueError(
            f"{path} is not a whole .npy file of numbers or text, as numpy.save writes: {error}"
        ) from None


def _array_or_file(given: ArrayLike | PathLike | None) -> np.ndarray | None:
    if isinstance(given, str | os.PathLike):
        return _read_array(given)
    return None if given is None else np.asarray(given)


def _beam_axis(
    path: PathLike,
    tables: list[np.ndarray],
    sequence: np.ndarray | None,
    cell: np.ndarray | None,
    position_m: np.ndarray | None,
) -> int:
    shape = tables[0].shape
    fitting = [
        axis
        for axis in (0, 1)
        if len({table.shape[1 - axis] for table in tables}) == 1
        and (sequence is None or sequence.size == shape[1 - axis])
        and (position_m is None or position_m.size == 2 * shape[1 - axis])
        and (cell is None or cell.size == sum(table.shape[axis] for table in tables))
    ]
    if len(fitting) == 1:
        return fitting[0]
    if shape[0] > shape[1]:
        return 1
    raise ValueError(
        f"{path} has shape {shape}, so it is ambiguous which axis holds the beams: "
        f"pass beam_axis=0 for {shape[0]:,} beams in rows, or beam_axis=1 for {shape[1]:,} "
        "beams in columns"
    )


def _in_db(path: PathLike, table: np.ndarray, units: str | None) -> np.ndarray:
    lowest = np.fmin.reduce(table, axis=None)
    if units is None and lowest >= 0:
        raise ValueError(
            f"{path} has no negative value, so its units are ambiguous: "
            'pass units="linear" or units="dB"'
        )
    if units != "linear":
        return table
    if lowest < 0:
        raise ValueError(f'{path} holds {lowest:g}, which is no linear power; is it units="dB"?')
    power_db = np.empty(table.shape, np.float32)
    with np.errstate(divide="ignore"):
        np.log10(table, out=power_db, dtype=np.float64, casting="same_kind")
    power_db *= 10
    return power_db

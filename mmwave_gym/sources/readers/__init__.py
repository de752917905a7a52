"""Recordings from files."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from mmwave_gym.files import PathLike
from mmwave_gym.sources.readers.files import read_files
from mmwave_gym.sources.readers.options import Options
from mmwave_gym.sources.recording import Recording


def load_recording(
    path_or_paths: PathLike | Sequence[PathLike],
    *,
    units: str | None = None,
    beam_axis: int | None = None,
    carrier_hz: float | None = None,
    power_column: str | int | Sequence[str | int] | None = None,
    beam_column: str | None = None,
    time_column: str | None = None,
    scan_s: float | None = None,
    not_heard: float | Sequence[float] | None = None,
    sequence: ArrayLike | PathLike | None = None,
    cell: ArrayLike | PathLike | None = None,
    position_m: ArrayLike | PathLike | None = None,
    step_s: float | str | None = None,
) -> Recording:
    """Read power per beam from `.npy`, `.npz`, `.mat`, Parquet or CSV.

    A table may have a column for each beam, or a row for each beam of each scan. Whatever a file
    leaves ambiguous is a ValueError that names the keyword to pass and its choices.

    Args:
        path_or_paths: one file, or one for each cell; their beams are joined in the order given.
        units: "dB" or "linear" (power, where 0 is "not heard").
        beam_axis: 1 if each row is a sample, 0 if each row is a beam.
        carrier_hz: the carrier to keep, of a table that mixes several.
        power_column: the variable or the columns of power: a name, a pattern such as "rsrp_*", a
            range such as "first:last", an index from 0, or a list of those.
        beam_column: the column that says which beam a row is.
        time_column: the column of times, or of the numbers of scans.
        scan_s: rows less than this after a scan's first belong to it; repeats are averaged.
        not_heard: values that stand for "not heard", such as 0.
        sequence, cell, position_m, step_s: as for `Recording`, or the names of columns or of
            variables. The first three may also be files.
    """
    keywords = {name: value for name, value in locals().items() if name != "path_or_paths"}
    return read_files(path_or_paths, Options(**keywords)).recording

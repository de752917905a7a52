"""One or several files, joined into a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mmwave_gym.checks import MAX_VALUES
from mmwave_gym.files import PathLike
from mmwave_gym.sources.readers import arrays
from mmwave_gym.sources.readers.options import Options, Part, is_path, listed, lookup
from mmwave_gym.sources.readers.power import require_plain_db
from mmwave_gym.sources.recording import Recording

_OTHER_FORMATS = (
    ".xlsx",
    ".xls",
    ".ods",
    ".pkl",
    ".pickle",
    ".p",
    ".pt",
    ".h5",
    ".hdf5",
    ".json",
    ".zip",
)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A recording, its beams' names where the files give any, and what was understood of each."""

    recording: Recording
    beam_names: list[str] | None
    notes: list[tuple[Path, dict[str, str]]]


def read_files(path_or_paths: PathLike | Sequence[PathLike], options: Options) -> Reading:
    paths: Any = [path_or_paths] if is_path(path_or_paths) else path_or_paths
    if not isinstance(paths, Sequence) or not all(map(is_path, paths)):
        raise TypeError(
            f"expected a path or a list of paths, got {type(path_or_paths).__name__}; "
            "wrap an array of dB values in Recording(...)"
        )
    if not paths:
        raise ValueError("the list of files is empty")
    parts: list[Part] = []
    for path in paths:
        parts.append(_read(Path(path).expanduser(), options))
        require_plain_db(parts[-1], options)
        if (values := sum(part.power_db.size for part in parts)) > MAX_VALUES:
            raise ValueError(f"the files hold {values:,} values, and the limit is {MAX_VALUES:,}")

    labels = {name: _label(name, parts, options) for name in ("sequence", "position_m", "step_s")}
    in_files = any("cell" in part.labels for part in parts)
    labels["cell"] = None if in_files else _label("cell", parts, options)
    tables = [
        part.power_db if axis == 1 else part.power_db.T
        for part, axis in zip(parts, _beam_axes(parts, options, labels), strict=True)
    ]
    if len(parts) > 1:
        tables = _aligned(parts, tables)
    if labels["cell"] is None and (in_files or len(parts) > 1):
        labels["cell"] = _cells(parts, tables)
    power_db = tables[0]
    if len(tables) > 1:
        power_db = np.empty((len(tables[0]), sum(table.shape[1] for table in tables)), np.float32)
        np.concatenate(tables, axis=1, out=power_db)
    try:
        recording = Recording(power_db, **labels, _copy=False)
    except ValueError as error:
        raise ValueError(f"{', '.join(str(part.path) for part in parts)}: {error}") from None
    names = [name for part in parts for name in part.beam_names or ()]
    return Reading(
        recording=recording,
        beam_names=names if len(names) == recording.beams else None,
        notes=[(part.path, part.notes) for part in parts],
    )


def _read(path: Path, options: Options) -> Part:
    if (suffix := path.suffix.lower()) in arrays.SUFFIXES:
        return arrays.read_arrays(path, options)
    if suffix in _OTHER_FORMATS:
        raise ValueError(f"{path} is not read; save it as .npy, .npz, .mat, .parquet or .csv")
    # Arrow is imported only when there is a table to read.
    from mmwave_gym.sources.readers import columns, long, wide
    from mmwave_gym.tables.table import open_table

    table = open_table(path)
    roles = columns.Roles.of(table, options)
    read = long.read_long if long.is_long(table, roles, options) else wide.read_wide
    return read(table, roles, options)


def _label(keyword: str, parts: list[Part], options: Options) -> Any:
    """One of `Recording`'s keywords: from the recording's files, another file, or as given."""
    for part in parts:
        if keyword in part.labels:
            return part.labels[keyword]
    given = getattr(options, keyword)
    if keyword == "step_s" or not is_path(given):
        return given
    path = Path(given).expanduser()
    if path.suffix.lower() in arrays.SUFFIXES:
        return arrays.read_labels(keyword, path)
    from mmwave_gym.tables.table import read_columns

    found = read_columns(path)
    names = [name] if (name := lookup(keyword, [*found])) else list(found)
    if len(names) != (count := 2 if keyword == "position_m" else 1):
        raise ValueError(f"{path} must have {count} column(s) for {keyword}=, got {listed(names)}")
    return np.column_stack([found[name] for name in names])


def _beam_axes(parts: list[Part], options: Options, labels: dict[str, Any]) -> list[int]:
    if options.beam_axis is not None:
        return [options.beam_axis] * len(parts)
    shapes = [part.power_db.shape for part in parts if part.beam_axis is None]
    usual = 1
    if shapes:
        sizes = {name: None if labels[name] is None else np.size(labels[name]) for name in labels}
        shape = shapes[0]
        fitting = [
            axis
            for axis in (0, 1)
            if sizes["sequence"] in (None, shape[1 - axis])
            and sizes["position_m"] in (None, 2 * shape[1 - axis])
            and sizes["cell"] in (None, sum(other[axis] for other in shapes))
        ]
        if len(set(shapes)) > 1:
            # Files that differ in their longer side differ in samples, and are refused later.
            fitting = [a for a in fitting if all(s[1 - a] == shape[1 - a] >= s[a] for s in shapes)]
        if len(fitting) == 1:
            usual = fitting[0]
        elif shape[0] <= shape[1]:
            path = next(part.path for part in parts if part.beam_axis is None)
            raise ValueError(
                f"{path} has shape {shape}, so it is ambiguous which axis holds the beams: "
                f"pass beam_axis=0 for {shape[0]:,} beams in rows, or beam_axis=1 for "
                f"{shape[1]:,} beams in columns"
            )
    return [usual if part.beam_axis is None else part.beam_axis for part in parts]


def _aligned(parts: list[Part], tables: list[np.ndarray]) -> list[np.ndarray]:
    """The cells' tables, once it is sure that row by row they hold the same samples."""
    totals = {len(table) + len(part.empty_rows) for part, table in zip(parts, tables, strict=True)}
    if len(totals) == 1 and len({tuple(part.empty_rows) for part in parts}) > 1:
        # A row of bare separators is then a sample at which that cell was not heard.
        return [
            np.insert(t, p.empty_rows, np.nan, 0) if p.empty_rows else t
            for p, t in zip(parts, tables, strict=True)
        ]
    rule = "each file is one cell and must hold the same samples"
    if len({len(table) for table in tables}) > 1:
        lengths = ", ".join(f"{p.path} has {len(t):,}" for p, t in zip(parts, tables, strict=True))
        raise ValueError(f"{rule}, but {lengths}")
    timed = [(part.path, part.time_s) for part in parts if part.time_s is not None]
    for path, time_s in timed[1:]:
        half_step = np.fmin.reduce(abs(np.diff(time_s)), initial=np.inf) / 2
        if (apart := abs(time_s - timed[0][1]) > half_step).any():
            raise ValueError(
                f"{rule}, but the times of {timed[0][0]} and {path} differ at sample "
                f"{apart.argmax()}"
            )
    return tables


def _cells(parts: list[Part], tables: list[np.ndarray]) -> np.ndarray:
    """Each beam's cell: the files' own if those tell the files apart, or else the file's number."""
    own = [np.ravel(part.labels["cell"]) for part in parts if "cell" in part.labels]
    if len(own) == len(parts):
        joined = np.concatenate(own)
        if len(np.unique(joined)) == sum(len(np.unique(cells)) for cells in own):
            return joined
    if own:
        raise ValueError(
            "each file must hold other cells, but these name the same ones, or only some name "
            "theirs; pass cell= with an entry a beam, or join drives into one file"
        )
    return np.repeat(np.arange(len(tables)), [table.shape[1] for table in tables])

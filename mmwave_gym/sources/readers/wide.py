"""Tables with a column for each beam."""

import json
import re

import numpy as np

from mmwave_gym.sources.readers import columns
from mmwave_gym.sources.readers.beam_columns import beam_columns, says_power
from mmwave_gym.sources.readers.columns import NAMES_A_BEAM, Roles, words
from mmwave_gym.sources.readers.options import (
    FORMAT_KEY,
    Options,
    Part,
    listed,
    require_known_format,
)
from mmwave_gym.sources.readers.rows import (
    Gathered,
    describe_samples,
    gather,
    joint_number,
    missing,
    whole,
)
from mmwave_gym.sources.recording import check_table, numbered
from mmwave_gym.tables.table import Table

_CELL_THEN_BEAM = re.compile(r"\D*\b(cell|pci|bs|gnb|site|station|trp|c) (\d+) \D*\d+\D*")
_CELL_ALONE = re.compile(r"\D*\b(cell|pci) (\d+)\D*")


def read_wide(table: Table, roles: Roles, options: Options) -> Part:
    options.refuse(table.path, "a table with a column a beam", "scan_s")
    exported = json.loads(table.metadata.get(FORMAT_KEY.encode(), b"{}"))
    if exported:
        require_known_format(table.path, exported.get("format"))
    given = exported.get("power") if options.power_column is None else options.power_column
    power = beam_columns(table, roles) if given is None else columns.chosen(table, given)
    row_names = _names_of_beams_in_rows(table, roles)
    beam_axis = options.beam_axis
    if beam_axis is None and (exported or _shows_beams_in_columns(power, roles)):
        beam_axis = 1
    elif beam_axis is None and row_names:
        beam_axis = 0
    more = [roles.cell, row_names] if beam_axis == 0 else [roles.cell, roles.cell and roles.scan]
    rows = gather(table, roles, options, power, [name for name in more if name], long=False)
    if rows.time is not None and np.isnan(rows.time).any():
        rows.keep(np.isfinite(rows.time) | np.isfinite(rows.power_db).any(axis=1))

    # Separators before the first value or after the last make columns that are no beams.
    first, last = 0, len(power)
    while last > 1 and _is_margin(table, power[last - 1], rows.power_db[:, last - 1]):
        last -= 1
    while first < last - 1 and _is_margin(table, power[first], rows.power_db[:, first]):
        first += 1
    power, rows.power_db = power[first:last], rows.power_db[:, first:last]
    cells = None
    if beam_axis != 0:
        cells = _join_rows_of_cells(rows)
        if cells is None and isinstance(options.cell, str) and roles.cell:
            raise ValueError(
                f"{table.path} has a row a sample, so the column {roles.cell!r} cannot give each "
                "beam's cell; pass cell= as a list with an entry a beam"
            )
        _sort_if_shuffled(rows, options)
    part = Part(
        path=table.path,
        power_db=rows.power_db,
        beam_axis=beam_axis,
        states_db=bool(exported) or all(re.search(r"\bdbm?\b", words(name)) for name in power),
        empty_rows=table.empty_rows,
        notes=rows.notes,
    )
    part.notes["power"] = f"from {listed(power, 6)}"
    if beam_axis == 0:
        part.beam_names = whole(rows.values[row_names]).astype(str).tolist() if row_names else None
        if roles.cell:
            part.labels["cell"] = whole(rows.values[roles.cell])
    else:
        part.labels = describe_samples(rows, options, slice(None), rows.sequence())
        part.time_s = rows.time
        part.beam_names = None if table.unnamed.issuperset(power) else power
        for form in (_CELL_THEN_BEAM, _CELL_ALONE):
            named = [match[2] for name in power if (match := form.fullmatch(words(name)))]
            if options.cell is None and len(named) == len(power):
                part.labels["cell"] = np.array(named, np.int64)
        if cells is not None:
            part.beam_names = [f"{roles.cell} {cell} {name}" for cell in cells for name in power]
            if options.cell is None or isinstance(options.cell, str):
                part.labels["cell"] = np.repeat(cells, len(power))
        for keyword in ("cell", "step_s"):
            if getattr(options, keyword) is None and exported.get(keyword) is not None:
                part.labels[keyword] = exported[keyword]
    if table.empty_rows:
        part.notes["skipped"] = f"{len(table.empty_rows):,} rows of bare separators"
    used = {*power, *rows.values, roles.time, roles.date}
    if unused := [name for name in table.names if name not in used]:
        part.notes["left out"] = listed(unused)
    return part


def _join_rows_of_cells(rows: Gathered) -> np.ndarray | None:
    """If each sample has a row for each cell, set those side by side, and return the cells."""
    roles = rows.roles
    if roles.cell is None or missing(cell := rows.values[roles.cell]).any():
        return None
    moment = rows.values[roles.scan] if roles.scan else rows.time
    if moment is None or missing(moment).any():
        return None
    sequence = rows.sequence()
    moment = moment if moment.dtype.kind == "f" else numbered(moment)
    sample = joint_number([moment] if sequence is None else [numbered(sequence), moment])
    cells, number = np.unique(cell, return_inverse=True)
    samples, pairs = int(sample.max()) + 1, int(joint_number([sample, number]).max()) + 1
    if pairs < 1.2 * samples:
        return None  # the column names the serving cell
    if pairs < len(sample):
        raise ValueError(
            f"{rows.table.path} has several rows for one {roles.cell!r} at one time, which is "
            "ambiguous; pass sequence= if a column tells receivers apart"
        )
    beams = rows.power_db.shape[1]
    check_table(str(rows.table.path), (samples, len(cells) * beams), rows.power_db.dtype)
    power_db = np.full((samples, len(cells), beams), np.nan, np.float32)
    power_db[sample, number] = rows.power_db
    rows.keep(np.unique(sample, return_index=True)[1])
    rows.power_db = power_db.reshape(samples, -1)
    rows.notes["samples"] = f"a row for each {roles.cell!r}"
    return whole(cells)


def _sort_if_shuffled(rows: Gathered, options: Options) -> None:
    """Sort by time where that gives steady steps, and no label comes from outside the table."""
    outside = [(options.sequence, rows.roles.sequence), (options.position_m, rows.roles.position)]
    if rows.time is None or any(given is not None and not names for given, names in outside):
        return
    sequence = rows.sequence()
    walk = np.zeros(len(rows.time)) if sequence is None else numbered(sequence)
    order = np.lexsort((rows.time, walk))
    within = np.diff(walk[order]) == 0
    steps = np.diff(rows.time[order])[within]
    if (np.diff(order)[within] < 0).any() and steps.min() > 0.75 * np.median(steps) > 0:
        rows.keep(order)
        rows.notes["order"] = "sorted by time"


def _is_margin(table: Table, name: str, power_db: np.ndarray) -> bool:
    blank = name in table.unnamed and not any(table.first_rows.columns[name].to_pylist())
    return blank and bool(np.isnan(power_db).all())


def _shows_beams_in_columns(power: list[str], roles: Roles) -> bool:
    return bool(
        says_power(power[0]) or roles.time or roles.scan or roles.sequence or roles.position
    )


def _names_of_beams_in_rows(table: Table, roles: Roles) -> str | None:
    """A first column that has "Beam 1", "Beam 2" and so on, or "beam" above different numbers."""
    name = table.names[0]
    labels = table.first_rows.columns[name].to_pylist()
    says_so = name == roles.beam or all(NAMES_A_BEAM.search(words(str(one))) for one in labels)
    return name if says_so and len(set(labels)) == len(labels) else None

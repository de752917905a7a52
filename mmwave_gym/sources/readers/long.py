"""Tables with a row for each beam that a scan heard, as drive-test scanners write them."""

import re

import numpy as np

from mmwave_gym.sources.readers import columns
from mmwave_gym.sources.readers.beam_columns import beam_families
from mmwave_gym.sources.readers.columns import Roles, words
from mmwave_gym.sources.readers.options import Options, Part, listed
from mmwave_gym.sources.readers.rows import (
    Gathered,
    describe_samples,
    gather,
    joint_number,
    missing,
    whole,
)
from mmwave_gym.sources.readers.scans import scans_by_time
from mmwave_gym.sources.recording import MAX_BEAMS, check_table, numbered
from mmwave_gym.tables.table import Table


def is_long(table: Table, roles: Roles, options: Options) -> bool:
    """A wide table may name a beam or a cell too, as a label."""
    if options.beam_column is not None:
        return True
    if not (roles.beam or roles.cell) or options.beam_axis == 0:
        return False
    if options.power_column is not None:
        return len(columns.chosen(table, options.power_column)) == 1
    groups = beam_families(table, roles)
    if not groups:
        return True
    lone = set(table.names).difference(*groups.values())
    lone_rsrp = any("rsrp" in words(n) and not columns.NO_POWER.search(words(n)) for n in lone)
    if lone_rsrp and not any(re.search(r"rsrp|beam|ssb|^$", words(name)) for name in groups):
        return True
    if any(columns.NAMES_A_BEAM.search(words(name)) or not words(name) for name in groups):
        return False
    # What is left are such as rsrp_0 and rsrp_1: beams, or else the antennas of a scanner.
    if columns.matching(table.names, [columns.SSB]) and min(map(len, groups.values())) <= 4:
        return True
    clock = roles.scan or roles.time
    moments = table.first_rows.columns[clock].to_pylist() if clock else []
    return len(set(moments)) < 0.75 * len(moments)


def read_long(table: Table, roles: Roles, options: Options) -> Part:
    power = _power_column(table, roles, options)
    names = [name for name in (roles.cell, roles.beam) if name]
    rows = gather(table, roles, options, [power], [*names, *filter(None, [roles.scan])], long=True)
    names = [name for name in names if not missing(rows.values[name]).all()]
    if not names:
        raise ValueError(f"{table.path} names no beam or cell in any row")
    _drop_rows_without(rows, {name: rows.values[name] for name in names})
    by_scan = roles.scan is not None and _repeats(rows.values[roles.scan]) and not options.scan_s
    if roles.scan and (by_scan or (rows.time is None and roles.time is None)):
        key, moment = [roles.scan], [rows.values[roles.scan]]
    elif roles.time:
        key, moment = [roles.time], [rows.values[roles.time] if rows.time is None else rows.time]
    elif roles.position:
        key, moment = roles.position, [rows.values[name] for name in roles.position]
    else:
        raise ValueError(
            f"{table.path} has a row a beam, and nothing that groups them into scans: pass "
            f"time_column= to name the time or the scan's number among {listed(table.names, 50)}"
        )
    kept = _drop_rows_without(rows, dict(zip(key, moment, strict=True)))
    moment = moment if kept.all() else [values[kept] for values in moment]

    identity = [rows.values.pop(name) for name in names]
    beam = joint_number([_natural_rank(values) for values in identity])
    if (beams := int(beam.max()) + 1) > MAX_BEAMS:
        raise ValueError(
            f"{table.path} has {beams:,} beams by {listed(names)}, and the limit is {MAX_BEAMS:,}"
        )
    sequence = rows.sequence()
    walk = np.zeros(len(beam), np.int8) if sequence is None else numbered(sequence)
    if key == [roles.time] and rows.time is not None:
        scan = scans_by_time(table.path, rows.time, walk, beam, options.scan_s)
    else:
        options.refuse(table.path, f"grouped by {listed(key)}", "scan_s")
        counted = len(key) == 1 and moment[0].dtype.kind == "f"
        scan = joint_number([walk, moment[0] if counted else numbered(joint_number(moment))])
    shape = int(scan.max()) + 1, beams
    check_table(str(table.path), shape, rows.power_db.dtype)

    firsts, examples = np.empty(shape[0], np.intp), np.empty(beams, np.intp)
    backwards = np.arange(len(scan))[::-1]
    firsts[scan[::-1]], examples[beam[::-1]] = backwards, backwards
    identity = [whole(values[examples]) for values in identity]
    beam_names = [
        " ".join(f"{name} {values[row]}" for name, values in zip(names, identity, strict=True))
        for row in range(beams)
    ]
    power_db = _spread(rows, scan, beam, shape, beam_names, average=options.scan_s is not None)
    labels = describe_samples(rows, options, firsts, sequence)
    if roles.cell in names:
        labels["cell"] = identity[0]
    rows.notes["power"] = f"from {power!r}, a row a beam"
    rows.notes["scans"] = f"{len(scan):,} rows grouped by {listed(key)}"
    return Part(
        path=table.path,
        power_db=power_db,
        beam_axis=1,
        states_db=bool(re.search(r"\bdbm?\b", words(power))),
        labels=labels,
        beam_names=beam_names,
        time_s=None if rows.time is None else rows.time[firsts],
        notes=rows.notes,
    )


def _power_column(table: Table, roles: Roles, options: Options) -> str:
    if options.power_column is not None:
        found = columns.chosen(table, options.power_column)
    else:
        found = [name for name in table.names if name not in roles.known | table.unnamed]
        kinds = ([name for name in found if kind.search(words(name))] for kind in columns.POWER)
        plain = [n for n in found if n in table.numeric and not columns.NO_POWER.search(words(n))]
        found = next(filter(None, kinds), plain)
        found = [name for name in found if not words(name).startswith("tx ")]
        if len(found) == 1 and columns.OTHER_MEASURE.search(words(found[0])):
            raise ValueError(
                f"{table.path} has no column of power, such as RSRP; "
                f"pass power_column={found[0]!r} to use that in its place"
            )
    if len(found) != 1:
        raise ValueError(
            f"{table.path} has a row a beam, and it is ambiguous which column holds the power: "
            f"pass power_column= to choose among {listed(found or table.names, 50)}"
        )
    return found[0]


def _drop_rows_without(rows: Gathered, needed: dict[str, np.ndarray]) -> np.ndarray:
    """Rows that hold no measurement, such as a position fix, may lack anything."""
    kept = np.ones(len(rows.lines), bool)
    for name, values in needed.items():
        kept &= ~missing(values)
        if (lost := ~kept & np.isfinite(rows.power_db[:, 0])).any():
            raise ValueError(f"{rows.place(int(lost.argmax()))} has a power but no {name!r}")
    if not kept.any():
        raise ValueError(f"{rows.table.path} has no row with {listed([*needed])}")
    rows.keep(kept)
    return kept


def _repeats(values: np.ndarray) -> bool:
    return len(np.unique(values[:1000])) < len(values[:1000]) and len(np.unique(values)) > 1


def _natural_rank(labels: np.ndarray) -> np.ndarray:
    """Numbers that sort as people would, with "beam 2" before "beam 10"."""
    if labels.dtype.kind != "U":
        return labels
    kinds, index = np.unique(labels, return_inverse=True)
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), kind) for kind in kinds]
    return np.argsort(np.argsort(padded))[index]


def _spread(
    rows: Gathered,
    scan: np.ndarray,
    beam: np.ndarray,
    shape: tuple[int, int],
    beam_names: list[str],
    *,
    average: bool,
) -> np.ndarray:
    """(scans, beams), NaN where a scan has no row for a beam."""
    heard = np.flatnonzero(np.isfinite(rows.power_db[:, 0]))
    place, values = scan[heard].astype(np.int64) * shape[1] + beam[heard], rows.power_db[heard, 0]
    power_db = np.full(shape, np.nan, np.float32)
    power_db.put(place, values)
    if (clashes := power_db.take(place) != values).any():
        if not average:
            row = heard[clashes.argmax()]
            raise ValueError(
                f"{rows.place(row)}: {beam_names[beam[row]]} has two powers in one scan, which is "
                "ambiguous. Pass sequence= if a column tells receivers apart, cell= if one tells "
                "cells apart, or scan_s= to average over scans of that length"
            )
        places, index = np.unique(place, return_inverse=True)
        mean = np.bincount(index, 10 ** (values.astype(float) / 10)) / np.bincount(index)
        power_db.put(places, 10 * np.log10(mean))
    return power_db

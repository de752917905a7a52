"""A table's power and labels as arrays with an entry a row, which wide and long tables share."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from mmwave_gym.sources.readers import columns
from mmwave_gym.sources.readers.carriers import on_carrier
from mmwave_gym.sources.readers.columns import Roles
from mmwave_gym.sources.readers.options import Options, listed
from mmwave_gym.sources.readers.power import store_db
from mmwave_gym.tables.table import Table

MAX_LONG_ROWS = 50_000_000
_SECONDS = {"ms": 1e-3, "milliseconds": 1e-3, "us": 1e-6, "ns": 1e-9}
_SECONDS |= dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0)


@dataclass(kw_only=True)
class Gathered:
    """The rows of one carrier.

    Attributes:
        power_db: (rows, power columns), float32.
        values: the other columns that were asked for, by name.
        lines: where each row stands in the file.
        time: in seconds if `time_is_seconds`, and otherwise in the file's unknown unit.
    """

    table: Table
    roles: Roles
    power_db: np.ndarray
    values: dict[str, np.ndarray]
    lines: np.ndarray
    time: np.ndarray | None = None
    time_is_seconds: bool = False
    notes: dict[str, str] = field(default_factory=dict)

    def keep(self, kept: np.ndarray) -> None:
        """Select rows by a mask, or by their numbers."""
        if kept.dtype != bool or not kept.all():
            self.power_db, self.lines = self.power_db[kept], self.lines[kept]
            self.values = {name: values[kept] for name, values in self.values.items()}
            self.time = None if self.time is None else self.time[kept]

    def place(self, row: int) -> str:
        return f"{self.table.path}, {self.table.row_word} {self.lines[row]:,}"

    def sequence(self) -> np.ndarray | None:
        parts = []
        for name in self.roles.sequence:
            if (lacking := missing(self.values[name])).all():
                continue
            if lacking.any():
                raise ValueError(f"{self.place(int(lacking.argmax()))}: {name!r} has no value")
            parts.append(whole(self.values[name]))
        if not parts:
            return None
        self.notes["sequence"] = f"from {listed(self.roles.sequence)}"
        return parts[0] if len(parts) == 1 else joint_number(parts)

    def position_m(self) -> np.ndarray | None:
        """(rows, 2). Longitude and latitude become metres east and north of the first fix."""
        if not (names := self.roles.position):
            return None
        self.notes["position_m"] = f"from {listed(names)}"
        in_degrees = [columns.matching(names, [axis]) for axis in columns.POSITIONS[1]]
        if not all(in_degrees):
            return np.column_stack([self.values[name] for name in names])
        from mmwave_gym.city.geojson import project

        degrees = np.column_stack([self.values[found[0]] for found in in_degrees])
        fixed = (abs(degrees) <= (360, 90)).all(axis=1) & degrees.any(axis=1)
        position_m = np.full(degrees.shape, np.nan)
        if fixed.any():
            position_m[fixed] = project(tuple(degrees[fixed.argmax()]), degrees[fixed])
        self.notes["position_m"] += ", as metres east and north of the first fix"
        return position_m


def gather(
    table: Table, roles: Roles, options: Options, power: list[str], more: list[str], *, long: bool
) -> Gathered:
    """Read the `power` columns, those that describe any row, and `more`."""
    if options.carrier_hz is not None and roles.carrier is None:
        raise ValueError(
            f"{table.path} has no column of carriers, such as 'frequency', for carrier_hz= to "
            f"choose from; it has {listed(table.names, 50)}"
        )
    labels = [*more, *roles.sequence, *([roles.carrier] if roles.carrier else [])]
    clock, date = _clock(table, roles)
    times = [name for name in (roles.time, date) if name]
    blocks, lines = [], []
    parts: dict[str, list[np.ndarray]] = {}
    clocks = []
    for rows in table.blocks([*power, *labels, *roles.position, *times]):
        values = np.stack([rows.numbers(name) for name in power]).T
        if np.isposinf(values).any():
            row, column = np.argwhere(np.isposinf(values))[0]
            raise ValueError(f"{rows.place(row)}, column {power[column]!r}: the power is infinite")
        blocks.append(np.empty(values.shape, np.float32))
        store_db(table.path, values, options, blocks[-1])
        lines.append(rows.lines.astype(np.uint32))
        if long and max(rows.lines[-1], table.estimated_rows) > MAX_LONG_ROWS:
            raise ValueError(
                f"{table.path} has a row a beam and over {MAX_LONG_ROWS:,} rows, which is the "
                "limit; save it with a column a beam"
            )
        read = {name: rows.labels(name) for name in labels}
        read |= {name: rows.numbers(name) for name in roles.position}
        if clock:
            clocks.append(rows.only(times))
        elif roles.time:
            read[roles.time] = rows.labels(roles.time)
        for name, part in read.items():
            parts.setdefault(name, []).append(part)

    gathered = Gathered(
        table=table,
        roles=roles,
        power_db=np.concatenate(blocks),
        values={name: np.concatenate(parts.pop(name)) for name in list(parts)},
        lines=np.concatenate(lines),
        notes={"format": table.description},
    )
    blocks.clear()
    if roles.time and clock:
        try:
            gathered.time = table.joined(clocks).seconds(roles.time, date)
            gathered.time_is_seconds = True
        except ValueError as error:
            if long:
                raise
            gathered.notes["time"] = f"not used, as the rows are in order anyway: {error}"
    elif roles.time in table.numeric and roles.time:
        time = gathered.values[roles.time]
        unit_s = _unit_s(roles.time, np.fmax.reduce(time))
        gathered.time, gathered.time_is_seconds = time * (unit_s or 1), unit_s is not None
    if gathered.time is not None:
        gathered.notes["time"] = f"from {listed(times)}"
    if roles.carrier:
        values = gathered.values[roles.carrier]
        kept, carrier = on_carrier(table, roles.carrier, values, options.carrier_hz)
        gathered.notes["carrier"] = f"{carrier}: {kept.sum():,} of {len(kept):,} rows"
        gathered.keep(kept)
    return gathered


def _clock(table: Table, roles: Roles) -> tuple[bool, str | None]:
    """Whether the time is written as on a clock, and the column of dates that it needs."""
    if roles.time is None or roles.time in table.numeric:
        return False, None
    written = [text for text in table.first_rows.labels(roles.time).tolist() if text]
    if not written or not re.search(r"\d:\d\d|\d\D+\d+\D+\d+\D+\d|^\d\d?\.\d\d\.\d\d$", written[0]):
        return False, None
    has_date = re.search(r"\d{4}\D.*\d[:.-]\d|/", written[0]) and len(written[0]) > 15
    if has_date or roles.date is None:
        return True, None
    dates = table.first_rows.columns[roles.date].cast("string").to_pylist()
    return True, roles.date if any(len(date or "") >= 6 for date in dates) else None


def _unit_s(name: str, latest: float) -> float | None:
    """From the column's name, or else from the size of a Unix time between 2001 and 2065."""
    unit = re.sub(r"^.*(time|stamp|elapsed|epoch|zeit)|^t(?= )", "", columns.words(name)).strip()
    if unit in _SECONDS:
        return _SECONDS[unit]
    return next((unit_s for unit_s in _SECONDS.values() if 1e9 < latest * unit_s < 3e9), None)


def missing(labels: np.ndarray) -> np.ndarray:
    return np.isnan(labels) if labels.dtype.kind == "f" else labels == ""


def whole(labels: np.ndarray) -> np.ndarray:
    """Labels as integers, if they are."""
    if labels.dtype.kind == "f" and (abs(labels) < 2**53).all() and not (labels % 1).any():
        return labels.astype(np.int64)
    return labels


def joint_number(parts: list[np.ndarray]) -> np.ndarray:
    """Numbers from 0 that tell rows apart as all the parts do together, in their sorted order."""
    number = _ranks(parts[0])
    for part in map(_ranks, parts[1:]):
        number = _ranks(number.astype(np.int64) * (int(part.max()) + 1) + part)
    return number


def _ranks(values: np.ndarray) -> np.ndarray:
    """int32. Only the different values are sorted, so the time is linear in the rows."""
    encoded = pa.array(values).dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    rank = np.argsort(np.argsort(encoded.dictionary.to_numpy(zero_copy_only=False)))
    return rank.astype(np.int32)[encoded.indices.to_numpy()]


def describe_samples(
    rows: Gathered, options: Options, firsts: np.ndarray | slice, sequence: np.ndarray | None
) -> dict[str, Any]:
    """`Recording`'s keywords for samples that begin at the rows `firsts`."""
    labels: dict[str, Any] = {}
    if sequence is not None:
        sequence = sequence[firsts]
        if options.sequence is None and len(np.unique(sequence)) == len(sequence):
            rows.notes["sequence"] = f"none: {listed(rows.roles.sequence)} only counts the samples"
            sequence = None
        else:
            labels["sequence"] = sequence
    if (position_m := rows.position_m()) is not None:
        labels["position_m"] = position_m[firsts]
    if rows.time is not None and options.step_s is None:
        time = rows.time[firsts]
        if sequence is not None:
            order = np.argsort(sequence, kind="stable")
            steps = np.diff(time[order])[sequence[order][1:] == sequence[order][:-1]]
        else:
            steps = np.diff(time)
        steps = steps[np.isfinite(steps)]
        if (steps < 0).any():
            rows.notes["order"] = "the file's, though the time runs back; sequence= parts drives"
        step = np.median(steps) if len(steps) else 0.0
        if not rows.time_is_seconds:
            rows.notes["step_s"] = f"unknown, as {rows.roles.time!r} states no unit; pass step_s="
        elif step > 0 and np.mean(abs(steps / step - 1) < 0.25) >= 0.8:
            labels["step_s"] = float(f"{round(step, 6) or step:.6g}")
            rows.notes["step_s"] = "the median step of the time"
        else:
            rows.notes["step_s"] = "unknown, as the time takes no steady steps; pass step_s="
    return labels

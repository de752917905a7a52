"""Tables with a column for each beam."""

import json
import re

import numpy as np

from mmwave_gym.sources.readers import columns
from mmwave_gym.sources.readers.columns import NAMES_A_BEAM, NO_POWER, Roles, words
from mmwave_gym.sources.readers.options import (
    FORMAT_KEY,
    Options,
    Part,
    listed,
    require_known_format,
)
from mmwave_gym.sources.readers.rows import describe_samples, gather, whole
from mmwave_gym.sources.tables import Table

_CELL_THEN_BEAM = re.compile(r"\D*\b(cell|pci|bs|gnb|site|station|trp|c) (\d+) \D*\d+\D*")
_CELL_ALONE = re.compile(r"\D*\b(cell|pci) (\d+)\D*")
_KINDS_OF_MEASURE = re.compile(r"\b(ss|sss|pss|csi|dmrs|rssi|rsrq|sinr|snr|cqi|nrx|mean|max|avg)\b")
# Received power in dBm lies below this, and times, counts and most coordinates do not.
_PLAINLY_POWER_DBM = -20.0


def read_wide(table: Table, roles: Roles, options: Options) -> Part:
    options.refuse(table.path, "a table with a column a beam", "scan_s")
    exported = json.loads(table.metadata.get(FORMAT_KEY.encode(), b"{}"))
    if exported:
        require_known_format(table.path, exported.get("format"))
    given = exported.get("power") if options.power_column is None else options.power_column
    power = _beam_columns(table, roles) if given is None else columns.chosen(table, given)
    row_names = _names_of_beams_in_rows(table, roles)
    beam_axis = options.beam_axis
    if beam_axis is None and (exported or _shows_beams_in_columns(power, roles)):
        beam_axis = 1
    elif beam_axis is None and row_names:
        beam_axis = 0
    more = [name for name in (row_names, roles.cell) if name] if beam_axis == 0 else []
    if beam_axis != 0 and isinstance(options.cell, str) and roles.cell:
        raise ValueError(
            f"{table.path} has a column a beam, so the column {roles.cell!r} cannot give each "
            "beam's cell; pass cell= as a list with an entry a beam"
        )
    rows = gather(table, roles, options, power, more, long=False)
    if rows.time is not None and np.isnan(rows.time).any():
        rows.keep(np.isfinite(rows.time) | np.isfinite(rows.power_db).any(axis=1))

    # Separators before the first value or after the last make columns that are no beams.
    first, last = 0, len(power)
    while last > 1 and _is_margin(table, power[last - 1], rows.power_db[:, last - 1]):
        last -= 1
    while first < last - 1 and _is_margin(table, power[first], rows.power_db[:, first]):
        first += 1
    power = power[first:last]
    part = Part(
        path=table.path,
        power_db=rows.power_db[:, first:last],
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
            cells = [match[2] for name in power if (match := form.fullmatch(words(name)))]
            if options.cell is None and len(cells) == len(power):
                part.labels["cell"] = np.array(cells, np.int64)
        for keyword in ("cell", "step_s"):
            if getattr(options, keyword) is None and exported.get(keyword) is not None:
                part.labels[keyword] = exported[keyword]
    used = {*power, *rows.values, roles.time, roles.date}
    if unused := [name for name in table.names if name not in used]:
        part.notes["left out"] = listed(unused)
    return part


def beam_families(table: Table, roles: Roles) -> dict[str, list[str]]:
    """The sets of numbered columns that may be beams."""
    named = [name for name in table.names if name not in table.unnamed | roles.known]
    found = {
        pattern: members
        for pattern, members in columns.families(named).items()
        if table.numeric.intersection(members)
        and not NO_POWER.search(re.sub(r"(beam|ssb|cell) (id|idx|index)", "", words(pattern)))
    }
    plain = {p: m for p, m in found.items() if not columns.OTHER_MEASURE.search(words(p))}
    rsrp = {p: m for p, m in plain.items() if "rsrp" in p.lower()}
    return rsrp if rsrp and len(rsrp) == len(plain) else found


def _beam_columns(table: Table, roles: Roles) -> list[str]:
    headed = len(table.unnamed) < len(table.names)
    candidates = [
        name
        for name in table.names
        if name not in roles.known
        and not (headed and (name in table.unnamed or NO_POWER.search(words(name))))
        and (name in table.numeric or _has_negative_numbers(table, name))
    ]
    groups = beam_families(table, roles)
    if len(groups) > 1:
        raise _ambiguous(table, f"which of {listed([*groups])} are the beams", "one or several")
    if groups:
        ((pattern, power),) = groups.items()
        low, high = _range(table, power)
        alike = [
            name
            for name in sorted(set(candidates) - set(power), key=table.names.index)
            if not columns.OTHER_MEASURE.search(words(name))
            and (words(name).startswith(words(pattern) or "beam") or high < _PLAINLY_POWER_DBM)
            and low <= np.mean(_range(table, [name])) <= high
        ]
        if alike:
            raise _ambiguous(table, f"whether {listed(alike)} are beams beside {pattern!r}", "them")
        return power

    if any(columns.POWER[0].search(words(name)) for name in candidates):
        candidates = [name for name in candidates if columns.POWER[0].search(words(name))]
    if not candidates:
        raise ValueError(
            f"{table.path} has no columns of power among {listed(table.names, 50)}; "
            "pass power_column= to name them"
        )
    samples = {name: _sample(table, name) for name in candidates}
    peers = [values for values in samples.values() if len(values)]
    peers = peers[:: len(peers) // 20 + 1]
    odd = [name for name in candidates if _is_unlike_power(samples[name], peers)]
    if not headed and odd == candidates[:1]:
        counting, *others = samples.values()
        if (np.diff(counting) > 0).all() and all((other < 0).all() for other in others):
            return candidates[1:]  # a time or a count, and then the beams
    if len({frozenset(_KINDS_OF_MEASURE.findall(words(name))) for name in candidates}) > 1:
        raise _ambiguous(table, f"which of {listed(candidates, 50)} are the beams", "them")
    if odd:
        rest = [name for name in candidates if name not in odd] or candidates
        raise _ambiguous(
            table,
            f"whether {listed(odd)} are beams like the other columns",
            f'the beams, such as "{rest[0]}:{rest[-1]}", or "*" for all',
        )
    return candidates


def _ambiguous(table: Table, doubt: str, what: str) -> ValueError:
    return ValueError(f"{table.path}: it is ambiguous {doubt}; pass power_column= to name {what}")


def _sample(table: Table, name: str) -> np.ndarray:
    values = table.first_rows.numbers(name)
    return values[np.isfinite(values)]


def _range(table: Table, names: list[str]) -> tuple[float, float]:
    values = np.concatenate([_sample(table, name) for name in names])
    values = values[values != 0]  # which may be a mark for "not heard"
    return (values.min(), values.max()) if len(values) else (np.nan, np.nan)


def _has_negative_numbers(table: Table, name: str) -> bool:
    """A column of beams with many words in it must fail as such, and not vanish."""
    return any(re.fullmatch(r"-[\d.,]+", text) for text in table.first_rows.labels(name).tolist())


def _is_unlike_power(values: np.ndarray, peers: list[np.ndarray]) -> bool:
    """Whether a column looks like a time, a count or a coordinate, beside the others."""
    if len(values) == 0 or len(peers) == 1 or not values.any():
        return False
    steps = np.diff(values)
    if values[0] >= 0 and len(steps) >= 4 and steps[0] > 0 and np.ptp(steps) < 1e-3 * steps[0]:
        return True
    others = [other for other in peers if other is not values]
    deep = [other.max() < _PLAINLY_POWER_DBM for other in others]
    high = np.median(values) > _PLAINLY_POWER_DBM / 2 or values.max() > -_PLAINLY_POWER_DBM
    if high and 3 * sum(deep) >= len(deep) > 0:
        return True
    counts = len(values) >= 5 and (values >= 0).all() and not (values % 1).any()
    return bool(counts and 2 * sum((other % 1).any() for other in others) > len(others))


def _is_margin(table: Table, name: str, power_db: np.ndarray) -> bool:
    blank = name in table.unnamed and not any(table.first_rows.columns[name].to_pylist())
    return blank and bool(np.isnan(power_db).all())


def _shows_beams_in_columns(power: list[str], roles: Roles) -> bool:
    name = words(power[0])
    says_so = NAMES_A_BEAM.search(name) or any(kind.search(name) for kind in columns.POWER)
    return bool(says_so or roles.time or roles.scan or roles.sequence or roles.position)


def _names_of_beams_in_rows(table: Table, roles: Roles) -> str | None:
    """A first column that has "Beam 1", "Beam 2" and so on, or "beam" above different numbers."""
    name = table.names[0]
    labels = table.first_rows.columns[name].to_pylist()
    says_so = name == roles.beam or all(NAMES_A_BEAM.search(words(str(one))) for one in labels)
    return name if says_so and len(set(labels)) == len(labels) else None

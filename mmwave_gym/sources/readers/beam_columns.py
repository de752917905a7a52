"""Which columns of a wide table are its beams."""

import re

import numpy as np

from mmwave_gym.sources.readers import columns
from mmwave_gym.sources.readers.columns import NAMES_A_BEAM, NO_POWER, Roles, words
from mmwave_gym.sources.readers.options import listed
from mmwave_gym.tables.table import Table

_KINDS_OF_MEASURE = re.compile(r"\b(ss|sss|pss|csi|dmrs|rssi|rsrq|sinr|snr|cqi|nrx|mean|max|avg)\b")
# Received power in dBm lies below this, and times, counts and most coordinates do not.
_PLAINLY_POWER_DBM = -20.0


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


def beam_columns(table: Table, roles: Roles) -> list[str]:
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
        others = sorted(set(candidates) - set(power), key=table.names.index)
        span = _range(table, power)
        if alike := [
            name for name in others if _rivals(name, _range(table, [name]), pattern, span)
        ]:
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
        counting, *beams = samples.values()
        if (np.diff(counting) > 0).all() and all((beam < 0).all() for beam in beams):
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


def _rivals(name: str, own: tuple[float, float], pattern: str, span: tuple[float, float]) -> bool:
    """Whether a lone column, by its range, is as likely a beam as a set of numbered ones."""
    if columns.OTHER_MEASURE.search(words(name)):
        return False
    if own[1] < 2 * _PLAINLY_POWER_DBM and span[0] > _PLAINLY_POWER_DBM:
        return not says_power(pattern)
    kin = words(name).startswith(words(pattern) or "beam") or span[1] < _PLAINLY_POWER_DBM
    return kin and span[0] <= sum(own) / 2 <= span[1]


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


def says_power(name: str) -> bool:
    return any(kind.search(words(name)) for kind in (NAMES_A_BEAM, *columns.POWER))

"""What the terminal measures, and what of it reaches the network.

A report has the form of Release 18's for LTM: the strongest beams of the serving cell and of the
strongest others.
"""

import math
from typing import Any

import numpy as np

from mmwave_gym.nr.channel import with_gain
from mmwave_gym.nr.compiled import inner_rule
from mmwave_gym.nr.records import Layout, User
from mmwave_gym.radio.measurement import DB_PER_LEVEL, MAX_LEVEL, ZERO_LEVEL_DBM, measured_level

_F, _I = np.float32, np.int32

# A key is a measurement, to 1/1024 dB, above the beam's rank in its cell. The largest of some keys
# names both their strongest beam and its power, and is found without a branch.
_RANK_BITS, _UNITS_PER_DB = 12, 1024
MOST_BEAMS = 2**_RANK_BITS
_ABOVE_ALL_KEYS = 2**31 - 1
_LOWEST_DBM = ZERO_LEVEL_DBM - MAX_LEVEL * DB_PER_LEVEL

# TS 38.133 10.1.6.1: 7 bits for the strongest beam, and 4 for how far each other lies below it.
_REPORTED_FROM_DBM, _REPORTED_TO_DBM = -140.0, -44.0
_DIFFERENTIAL_STEP_DB, _LARGEST_CODE = 2.0, 15


def layout_of(cells: tuple[int, ...]) -> Layout:
    of_beam = np.array(cells, _I)
    sizes = np.bincount(of_beam)
    if sizes.max() > MOST_BEAMS:
        raise ValueError(f"procedures take up to {MOST_BEAMS} beams a cell, got {sizes.max():,}")
    order, first = np.argsort(of_beam, kind="stable"), np.append(0, sizes.cumsum())
    ranks = np.empty_like(of_beam)
    ranks[order] = MOST_BEAMS - 1 - (np.arange(len(order)) - first[of_beam[order]])
    return Layout(of_beam, order.astype(_I), first.astype(_I), ranks)


@inner_rule
def key_of(level: Any, rank: Any) -> np.int32:
    units = _I((level + _F(MAX_LEVEL)) * _F(DB_PER_LEVEL * _UNITS_PER_DB) + _F(0.5))
    return _I(_I(units << _I(_RANK_BITS)) | rank)


@inner_rule
def key_dbm(key: Any) -> np.float32:
    return _F(key >> _RANK_BITS) * _F(1 / _UNITS_PER_DB) + _F(_LOWEST_DBM)


@inner_rule
def key_beam(layout: Layout, cell: int, key: Any) -> int:
    return layout.order[layout.first[cell] + MOST_BEAMS - 1 - (key & (MOST_BEAMS - 1))]


@inner_rule
def largest_key(layout: Layout, keys: np.ndarray, cell: int, below: Any) -> np.int32:
    """Of one cell's keys that are under `below`, or 0. `keys` go cell after cell."""
    largest, limit = _I(0), _I(below)
    for place in range(np.uint32(layout.first[cell]), np.uint32(layout.first[cell + 1])):
        largest = max(largest, keys[place] if keys[place] < limit else _I(0))
    return largest


@inner_rule
def best_key(layout: Layout, keys: np.ndarray, cell: int) -> np.int32:
    return largest_key(layout, keys, cell, _ABOVE_ALL_KEYS)


@inner_rule
def in_order(layout: Layout, grouped: bool, keys: np.ndarray, spare: np.ndarray) -> np.ndarray:
    """The keys of all beams, cell after cell."""
    if grouped:
        return keys
    for place in range(len(keys)):
        spare[place] = keys[layout.order[place]]
    return spare


@inner_rule
def level_of(dbm: Any, floor_dbm: Any) -> float:
    return measured_level(_F(dbm), _F(0), _F(floor_dbm))


@inner_rule
def _measured_dbm(rules: Any, link: Any, key: Any) -> np.float32:
    heard = key > key_of(level_of(rules.floor_dbm, rules.floor_dbm), _I(MOST_BEAMS - 1))
    return with_gain(key_dbm(key), link.gain_db, rules.floor_dbm) if heard else rules.floor_dbm


@inner_rule
def fill_keys(
    rules: Any, ranks: np.ndarray, clean: np.ndarray, errors: np.ndarray, keys: np.ndarray
) -> None:
    """One noisy measurement of each beam. Its cell's gain cannot change the order, and waits."""
    deviation_db, floor_dbm = rules.deviation_db, rules.floor_dbm
    for beam in range(len(keys)):
        level = measured_level(clean[beam], deviation_db * errors[beam], floor_dbm)
        keys[beam] = key_of(level, ranks[beam])


@inner_rule
def measure_cells(user: User, layout: Layout, keys: np.ndarray) -> None:
    """A cell's quality is its best beam (TS 38.331 5.5.3.3), under the L3 filter (5.5.3.2)."""
    weight = 1.0 if user.copy.step == 0 else user.rules.filter_weight
    for cell in range(len(user.links)):
        link = user.links[cell]
        link.best_key = best_key(layout, keys, cell)
        link.best_beam = key_beam(layout, cell, link.best_key) if link.best_key else 0
        link.measured_dbm = _measured_dbm(user.rules, link, link.best_key)
        link.filtered_dbm = (1 - weight) * link.filtered_dbm + weight * link.measured_dbm
        link.reported = False


@inner_rule
def _strongest_unreported(links: np.ndarray) -> int:
    chosen, chosen_dbm = 0, _F(-np.inf)
    for cell in range(len(links)):
        dbm = _F(-np.inf) if links[cell].reported else links[cell].measured_dbm
        chosen, chosen_dbm = cell if dbm > chosen_dbm else chosen, max(dbm, chosen_dbm)
    return chosen


@inner_rule
def write_report(user: User, layout: Layout, keys: np.ndarray, report: np.ndarray) -> None:
    """Fill the entries of `report` with beams and their levels."""
    rules, links = user.rules, user.links
    top_dbm = rules.floor_dbm
    for place in range(rules.reported_cells):
        cell = _strongest_unreported(links) if place else user.cells[user.copy.serving]
        link = links[cell]
        link.reported, key = True, link.best_key
        top_dbm = max(top_dbm, link.measured_dbm)
        for rank in range(rules.reported_beams):
            if rank:
                key = largest_key(layout, keys, cell, key)
            entry = report[place * rules.reported_beams + rank]
            entry.value = _measured_dbm(rules, link, key)
            entry.beam = key_beam(layout, cell, key) if entry.value > rules.floor_dbm else -1
    top_read_dbm = min(max(math.floor(top_dbm), _REPORTED_FROM_DBM), _REPORTED_TO_DBM)
    for entry in report:
        code = min(int((top_dbm - entry.value) / _DIFFERENTIAL_STEP_DB), _LARGEST_CODE)
        read_dbm = top_read_dbm - _DIFFERENTIAL_STEP_DB * code if rules.quantised else entry.value
        entry.value = level_of(read_dbm, rules.floor_dbm)


@inner_rule
def spread_reports(copy: Any, rules: Any, ring: np.ndarray, beams: int, out: np.ndarray) -> None:
    """The reports that have arrived, oldest first, as levels of all beams in `out`."""
    floor = level_of(rules.floor_dbm, rules.floor_dbm)
    for value in range(rules.history * beams):
        out[value] = floor
    for age in range(rules.history):
        # The ring ends with the report of this step, so the oldest is the next one round.
        for entry in ring[(copy.step + 1 + age) % len(ring)]:
            if entry.beam >= 0:
                out[age * beams + entry.beam] = entry.value

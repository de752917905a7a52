"""A particle filter over place and velocity on a radio map, and the choice of beam that follows.

Places are in the map's points from its origin, and velocities in points a step.
"""

import math
from typing import Any

import numpy as np

from mmwave_gym.city.radio_map import blend, neighbours
from mmwave_gym.handover.kernel import change_cost
from mmwave_gym.jit import lean_kernel, rule
from mmwave_gym.radio.constants import FLOOR_DBM
from mmwave_gym.radio.noise import fold, normal_pair, uniform

_F = np.float32

RULES = np.dtype(
    [
        ("key", np.uint64),
        ("noise_db", np.float64),
        ("pace", np.float64),  # the mean user's speed
        ("stride", np.float64),  # of the cost-to-go table
        ("handover_cost", np.float64),
        ("cell_change_cost", np.float64),
    ]
)
# The columns of a particle.
X, Y, EAST, NORTH = range(4)
# The columns of what is known of a cell's error on the map, in dB and dB².
OFFSET, VARIANCE = range(2)
# The columns of a copy's tally: its reports so far, and their variance beyond noise and offsets.
AGE, EXCESS = range(2)

# Scouts are particles dropped where the report's strongest beams are the map's strongest. They
# find the user at first, and again whenever one fits so much better as to overcome its handicap.
_FIRST_SCOUTS, _SCOUTS, _SCOUT_HANDICAP = 4096, 16, 12.0
# In a step, some particles turn and some take any velocity. The rest drift, as a share of theirs.
_TURNING_SHARE, _LEAPING_SHARE, _DRIFT, _SHAKE = 0.1, 0.05, 0.03, 0.1
# Sharper likelihoods than this noise gives would leave a single particle.
_LEAST_NOISE_DB = 2.0
_OUTLIER_DEVIATIONS = 4.0
_STEPS = 256  # in which an error is counted, up to that of an outlier
_VOTERS = 32  # the particles that the choice is averaged over
# The weights of the latest report in the running means of a beam's and of a cell's error.
_ERROR_WEIGHT, _OFFSET_WEIGHT = 0.35, 0.6
# The table counts half where the errors of the beams this near the strongest differ by this much.
_LEADING_DB, _HALF_TRUST_DB = 8.0, 1.4
_LASTING_STEPS = 2.5


@rule
def _leap(particle: np.ndarray, pace: float, key: np.uint64) -> None:
    """Any heading; most often about the mean speed, or else from standing to ten times that."""
    east, north = normal_pair(key, 0)
    usual, draw = uniform(key, 1) < 0.6, uniform(key, 2)
    speed = pace * (0.7 + 0.6 * draw if usual else 10 * draw**4)
    speed /= math.sqrt(east * east + north * north) + 1e-9
    particle[EAST], particle[NORTH] = speed * east, speed * north


@rule
def _move(particle: np.ndarray, rules: Any, key: np.uint64) -> None:
    chance, (along, across) = uniform(key, 3), normal_pair(key, 4)
    if chance < _LEAPING_SHARE:
        _leap(particle, rules.pace, key)
    else:
        # The tangent of half the turn gives its sine and cosine without a call.
        half = across * (0.3 if chance < _LEAPING_SHARE + _TURNING_SHARE else _DRIFT)
        scale = (1 + _DRIFT * along) / (1 + half * half)
        cos, sin, east, north = 1 - half * half, 2 * half, particle[EAST], particle[NORTH]
        particle[EAST] = scale * (east * cos - north * sin)
        particle[NORTH] = scale * (east * sin + north * cos)
    east, north = normal_pair(key, 5)
    shake = _SHAKE * (math.sqrt(particle[EAST] ** 2 + particle[NORTH] ** 2) + 0.3)
    particle[X] += particle[EAST] + shake * east
    particle[Y] += particle[NORTH] + shake * north


@rule
def _leaders(report_dbm: np.ndarray, first_place: np.ndarray, out: np.ndarray) -> None:
    """The strongest reported beams, of those that the map has as the strongest somewhere."""
    for rank in range(len(out)):
        out[rank], best_dbm = out[0] if rank else -1, -np.inf
        for beam in range(len(report_dbm)):
            if report_dbm[beam] > best_dbm and first_place[beam + 1] > first_place[beam]:
                taken = False
                for earlier in range(rank):
                    taken |= out[earlier] == beam
                if not taken:
                    out[rank], best_dbm = beam, report_dbm[beam]


@rule
def _misfit(
    table: np.ndarray,
    grid: np.ndarray,
    edges: np.ndarray,
    pardon: np.ndarray,
    particle: np.ndarray,
    report_dbm: np.ndarray,
    most_db: float,
    errors: np.ndarray,
) -> float:
    """The sum of squared errors in dB², less a `pardon` for what all beams of a cell share."""
    x, y = particle[X], particle[Y]
    rows, weights = neighbours(grid, 0.0, 0.0, 1.0, x, y)
    # Sums of integers may be reordered, and so vectorise.
    squares, per_db = np.int32(0), _F(_STEPS / most_db)
    for beam in range(len(report_dbm)):
        scaled = (report_dbm[beam] - blend(table, rows, weights, beam)) * per_db
        errors[beam] = error = np.int32(min(max(scaled, _F(-_STEPS)), _F(_STEPS)))
        squares = np.int32(squares + error * error)
    total = float(squares)
    for cell in range(len(pardon)):
        if pardon[cell] > 0:
            shared, own = np.int32(0), errors[edges[cell] : edges[cell + 1]]
            for beam in range(len(own)):
                shared = np.int32(shared + own[beam])
            total -= pardon[cell] * float(shared) ** 2
    off_map = x < -1 or y < -1 or x > grid.shape[1] or y > grid.shape[0]
    return (total + off_map * _STEPS**2 * len(report_dbm)) / per_db**2


@rule
def _resample(pool: np.ndarray, cost: np.ndarray, offset: float, out: np.ndarray) -> None:
    """Systematic resampling in proportion to exp(-cost), which is overwritten."""
    least, total = min(cost), 0.0
    for index in range(len(cost)):
        total += math.exp(least - cost[index]) if cost[index] - least < 20 else 0.0
        cost[index] = total
    index = 0
    for drawn in range(len(out)):
        while index < len(cost) - 1 and cost[index] <= (drawn + offset) * total / len(out):
            index += 1
        for column in range(4):
            out[drawn, column] = pool[index, column]


@rule
def _poll(
    rules: Any,
    table: np.ndarray,
    grid: np.ndarray,
    nodes: np.ndarray,
    listed: np.ndarray,
    lead: np.ndarray,
    particles: np.ndarray,
    power_dbm: np.ndarray,
    share: np.ndarray,
) -> float:
    """Each beam's mean power and lead after one more step, over some particles; and their speed."""
    power_dbm[:], share[:], speed = 0, 0, 0.0
    for voter in range(_VOTERS):
        x, y, east, north = particles[(2 * voter + 1) * len(particles) // (2 * _VOTERS)]
        rows, weights = neighbours(grid, 0.0, 0.0, 1.0, x, y)
        for beam in range(len(power_dbm)):
            power_dbm[beam] += blend(table, rows, weights, beam) * _F(1 / _VOTERS)
        speed += math.sqrt(east * east + north * north) / _VOTERS
        heading = round(math.atan2(north, east) / math.tau * lead.shape[1]) % lead.shape[1]
        rows, weights = neighbours(nodes, 0.0, 0.0, rules.stride, x + east, y + north)
        for corner in range(4):
            node, weight = rows[corner], weights[corner] * _F(1 / (255 * _VOTERS))
            for k in range(listed.shape[1]):
                share[listed[node, k]] += weight * lead[node, heading, k]
    return speed


@rule
def _learn_errors(
    rules: Any,
    edges: np.ndarray,
    report_dbm: np.ndarray,
    power_dbm: np.ndarray,
    tally: np.ndarray,
    of_cells: np.ndarray,
    of_beams_db: np.ndarray,
    correction_db: np.ndarray,
) -> None:
    """Follow how the reports differ from the map, and say how much of that is not noise."""
    noise, weight = rules.noise_db**2, max(_ERROR_WEIGHT, 1 / (1 + tally[AGE]))
    most_db = _OUTLIER_DEVIATIONS * max(rules.noise_db, _LEAST_NOISE_DB)
    # The variance that noise alone leaves in a running mean.
    chance, squares, count = noise * weight / (2 - weight) + 1e-3, 0.0, 1e-9
    for cell in range(len(of_cells)):
        own, total, heard = of_cells[cell], 0.0, 1e-9
        for beam in range(edges[cell], edges[cell + 1]):
            if min(report_dbm[beam], power_dbm[beam]) > FLOOR_DBM + 2 * rules.noise_db:
                total, heard = total + report_dbm[beam] - power_dbm[beam], heard + 1
        own[OFFSET] += _OFFSET_WEIGHT * (total / heard - own[OFFSET])
        # The margins here leave out what a small error of place would explain.
        beyond = min(own[OFFSET] ** 2, 100) - noise / max(heard, 1) - 0.3
        own[VARIANCE] += max(0.1, 1 / (1 + tally[AGE])) * (beyond - own[VARIANCE])
        real = max(own[VARIANCE], beyond - 4, 0.0)
        offset_db = own[OFFSET] * real / (real + noise / max(heard, 1) + 1e-3)
        for beam in range(edges[cell], edges[cell + 1]):
            correction_db[beam] = offset_db
            off_db = report_dbm[beam] - power_dbm[beam] - offset_db
            of_beams_db[beam] += weight * (off_db - of_beams_db[beam])
            if report_dbm[beam] > FLOOR_DBM:
                squares, count = squares + min(off_db**2, most_db**2), count + 1
    tally[EXCESS] += 0.25 * (squares / count - 1.2 * noise - tally[EXCESS])
    for beam in range(len(report_dbm)):
        real = max(tally[EXCESS], of_beams_db[beam] ** 2 - 9 * chance, 0.0)
        correction_db[beam] += of_beams_db[beam] * real / (real + chance)


@rule
def _choose(
    rules: Any,
    cells: np.ndarray,
    serving: int,
    speed: float,
    power_dbm: np.ndarray,
    correction_db: np.ndarray,
    share: np.ndarray,
) -> int:
    """The beam of most value. The table counts as far as the map has the leading beams right."""
    top_dbm, top_on_map_dbm = -np.inf, max(power_dbm)
    for beam in range(len(cells)):
        top_dbm = max(top_dbm, power_dbm[beam] + correction_db[beam])
    total, mean, squares = 0.0, 0.0, 0.0
    for beam in range(len(cells)):
        under_db = min(top_dbm - correction_db[beam], top_on_map_dbm) - power_dbm[beam]
        weight = max(_LEADING_DB - under_db, 0.0)
        total, mean = total + weight, mean + weight * correction_db[beam]
        squares += weight * correction_db[beam] ** 2
    moving = min(2 * speed / rules.pace, 1.0)
    trust = moving / (1 + (squares / total - (mean / total) ** 2) / _HALF_TRUST_DB**2)
    # Without the table, a lead is taken to last a few steps, or longer for a user who stands.
    lasting = _LASTING_STEPS / max(moving, 0.25)
    costs = rules.handover_cost, rules.cell_change_cost
    best, best_db = serving, -np.inf
    for beam in range(len(cells)):
        now_db = power_dbm[beam] + correction_db[beam] - top_dbm
        later_db = trust * sum(costs) * share[beam]
        later_db += (1 - trust) * max(sum(costs) + lasting * now_db, 0.0)
        value_db = now_db + later_db - change_cost(cells, serving, beam, costs[0], costs[1])
        if value_db > best_db:
            best, best_db = beam, value_db
    return best


def workspace(count: int, beams: int) -> tuple[np.ndarray, ...]:
    """The last arguments of `track`, for `count` particles a copy."""
    size = max(_FIRST_SCOUTS, count + _SCOUTS)
    per_beam = np.empty((5, beams), np.float32)
    return np.empty((size, 4), np.float32), np.empty(size), np.empty(4, np.int64), per_beam


@lean_kernel
def track(
    all_rules: np.ndarray,
    table: np.ndarray,
    grid: np.ndarray,
    cells: np.ndarray,
    edges: np.ndarray,
    nodes: np.ndarray,
    listed: np.ndarray,
    lead: np.ndarray,
    places: np.ndarray,
    first_place: np.ndarray,
    report_dbm: np.ndarray,
    serving: np.ndarray,
    particles: np.ndarray,
    of_cells: np.ndarray,
    of_beams_db: np.ndarray,
    tallies: np.ndarray,
    pool: np.ndarray,
    cost: np.ndarray,
    leaders: np.ndarray,
    per_beam: np.ndarray,
) -> None:
    """Take in each copy's report, and write the beam to serve on over `serving`.

    `places[first_place[b] : first_place[b + 1]]` are the nodes at which beam b is the strongest.
    """
    rules, count = all_rules[0], particles.shape[1]
    power_dbm, correction_db, share = per_beam[0], per_beam[1], per_beam[2]
    pardon, errors = per_beam[3, : len(edges) - 1], per_beam[4].view(np.int32)
    for copy in range(len(serving)):
        report, tally = report_dbm[copy], tallies[copy]
        key = fold(rules.key, int(tally[AGE]))
        old, size = (count, count + _SCOUTS) if tally[AGE] else (0, _FIRST_SCOUTS)
        variance = max(rules.noise_db, _LEAST_NOISE_DB) ** 2 + 2 * max(tally[EXCESS], 0.0)
        widest = 0.0
        for cell in range(len(pardon)):
            # This integrates a Gaussian offset of the cell out of the likelihood.
            doubt = max(of_cells[copy, cell, VARIANCE], 0.0) if old else 9.0
            pardon[cell] = doubt / (variance + doubt * (edges[cell + 1] - edges[cell]))
            widest = max(widest, doubt)
        most_db = _OUTLIER_DEVIATIONS * math.sqrt(variance + min(widest, 9.0))
        _leaders(report, first_place, leaders)
        for index in range(size):
            own, particle = fold(key, index), pool[index]
            if index < old:
                for column in range(4):
                    particle[column] = particles[copy, index, column]
                _move(particle, rules, own)
            else:
                beam = leaders[int(len(leaders) * uniform(own, 3) ** 2)]
                span = first_place[beam + 1] - first_place[beam]
                x, y = places[first_place[beam] + int(span * uniform(own, 4))]
                particle[X] = x + rules.stride * (uniform(own, 5) - 0.5)
                particle[Y] = y + rules.stride * (uniform(own, 6) - 0.5)
                _leap(particle, rules.pace, own)
        for index in range(size):
            misfit = _misfit(table, grid, edges, pardon, pool[index], report, most_db, errors)
            cost[index] = misfit / (2 * variance) + _SCOUT_HANDICAP * (index >= old)
        _resample(pool, cost[:size], uniform(key, size), particles[copy])

        speed = _poll(rules, table, grid, nodes, listed, lead, particles[copy], power_dbm, share)
        _learn_errors(
            rules, edges, report, power_dbm, tally, of_cells[copy], of_beams_db[copy], correction_db
        )
        serving[copy] = _choose(rules, cells, serving[copy], speed, power_dbm, correction_db, share)
        tally[AGE] += 1

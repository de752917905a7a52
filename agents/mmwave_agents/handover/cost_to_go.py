"""What it is worth to be on each beam, for a user at each place and heading of a radio map."""

import math
from typing import NamedTuple

import numpy as np

from mmwave_gym.handover import HandoverSettings
from mmwave_gym.handover.kernel import change_cost
from mmwave_gym.jit import kernel
from mmwave_gym.sources.source import Ground

# North and east of the 16 moves between nodes, anticlockwise from the east, about 22.5° apart.
_QUARTER = np.array([1, 2 + 1j, 1 + 1j, 1 + 2j])
_MOVES = np.concatenate([_QUARTER * 1j**turns for turns in range(4)]).round()
HEADINGS = len(_MOVES)
_MOST_ENTRIES = 8_000_000
_SWEEPS = 8
# Bounds the worth of a move for users who hardly move.
_MOST_STEPS_A_METRE = 20


class CostToGo(NamedTuple):
    """The table. Its nodes are every `stride`-th point of the map, along both axes.

    Attributes:
        nodes: (north, east) int32, each node's row in the other arrays, or -1 indoors.
        beams: (nodes, K) int32, the strongest there, in order.
        lead: (nodes, HEADINGS, K) uint8: the further return to expect when arriving on that
            beam, over arriving on the worst of them, in 255ths of both costs together.
    """

    stride: int
    nodes: np.ndarray
    beams: np.ndarray
    lead: np.ndarray


def solve(ground: Ground, cells: np.ndarray, settings: HandoverSettings, step_m: float) -> CostToGo:
    """Value iteration for a user who knows their place and heading, but not when they will turn."""
    costs = settings.handover_cost, settings.cell_change_cost
    # The dearer a change, the weaker the beams on which it may pay to stay.
    listed = min(len(cells), round(8 * math.sqrt(np.clip(sum(costs) / 10, 1, 16))))
    entries = len(ground.power_dbm) * HEADINGS * listed
    stride = math.ceil(math.sqrt(entries / _MOST_ENTRIES))
    rows = ground.grid[::stride, ::stride]
    places, spacing_m = np.argwhere(rows >= 0), stride * ground.resolution_m
    nodes = np.full(rows.shape, -1, np.int32)
    nodes[rows >= 0] = np.arange(len(places))
    beams, power_dbm = _strongest(np.asarray(ground.power_dbm), rows[rows >= 0], listed)

    squares = places[:, ::-1] * spacing_m + ground.origin_m - ground.room_corner_m
    east, north = (squares // ground.room_resolution_m).astype(int).T
    free = ground.room_m[
        north.clip(0, len(ground.room_m) - 1), east.clip(0, ground.room_m.shape[1] - 1)
    ]
    padded = np.pad(np.where((rows >= 0) & (free >= 0)[nodes], nodes, -1), 2, constant_values=-1)
    following = padded[
        places[:, :1] + 2 + _MOVES.imag.astype(int), places[:, 1:] + 2 + _MOVES.real.astype(int)
    ]
    move_m = np.abs(_MOVES) * spacing_m
    open_m = _open_m(following, move_m, ground.mobility.sight_m)
    # As in `mmwave_gym.sources.mobility`: a leg is on average half of what is open, and the next
    # heading is drawn by its open length squared, and by how nearly it lies ahead.
    aheadness = (1 + np.cos(np.angle(_MOVES)[:, None] - np.angle(_MOVES))) / 2
    liking = (aheadness**ground.mobility.steadiness + 1e-4).astype(np.float32)
    turning = np.minimum(2 * move_m / np.maximum(open_m, 1e-9), 1).astype(np.float32)
    steps = (move_m / max(step_m, 1 / _MOST_STEPS_A_METRE)).astype(np.float32)
    relative_db = power_dbm - power_dbm[:, :1]
    lead_db = _iterate(
        beams, relative_db, cells, costs, following, steps, turning, open_m**2 + 1e-6, liking
    )
    lead_db *= 255 / max(sum(costs), 1e-9)
    return CostToGo(stride, nodes, beams, np.rint(lead_db, out=lead_db).clip(0, 255).astype("u1"))


@kernel
def _strongest(table: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    beams = np.zeros((len(rows), count), np.int32)
    power_dbm = np.full((len(rows), count), -np.inf, np.float32)
    for node, row in enumerate(rows):
        for beam, dbm in enumerate(table[row]):
            place = count
            while place > 0 and power_dbm[node, place - 1] < dbm:
                place -= 1
                if place + 1 < count:
                    beams[node, place + 1] = beams[node, place]
                    power_dbm[node, place + 1] = power_dbm[node, place]
                beams[node, place], power_dbm[node, place] = beam, dbm
    return beams, power_dbm


@kernel
def _open_m(following: np.ndarray, move_m: np.ndarray, sight_m: float) -> np.ndarray:
    """How far the way is free from each node in each heading, as far as `sight_m`."""
    count = len(following)
    open_m = np.zeros((count, HEADINGS), np.float32)
    for heading in range(HEADINGS):
        # Nodes are numbered row by row, so the first half of the moves lead to higher ones.
        for node in range(count - 1, -1, -1) if heading < HEADINGS // 2 else range(count):
            there = following[node, heading]
            if there >= 0:
                open_m[node, heading] = min(move_m[heading] + open_m[there, heading], sight_m)
    return open_m


@kernel
def _iterate(
    beams: np.ndarray,
    power_db: np.ndarray,
    cells: np.ndarray,
    costs: tuple[float, float],
    following: np.ndarray,
    steps: np.ndarray,
    turning: np.ndarray,
    appeal: np.ndarray,
    liking: np.ndarray,
) -> np.ndarray:
    """Sweeps in place, forwards and backwards in turn, so that news travels far in each."""
    count, listed = beams.shape
    lead_db = np.zeros((count, HEADINGS, listed), np.float32)
    going, staying = np.empty((listed, HEADINGS), np.float32), np.empty(listed, np.float32)
    by_beam, chance = np.zeros(len(cells), np.float32), np.empty(HEADINGS, np.float32)
    for sweep in range(_SWEEPS):
        for node in range(count - 1, -1, -1) if sweep % 2 else range(count):
            own = beams[node]
            for heading in range(HEADINGS):
                there = following[node, heading] if following[node, heading] >= 0 else node
                for k in range(listed):
                    by_beam[beams[there, k]] = lead_db[there, heading, k]
                for k in range(listed):
                    going[k, heading] = steps[heading] * power_db[node, k] + by_beam[own[k]]
                for k in range(listed):
                    by_beam[beams[there, k]] = 0
            for heading in range(HEADINGS):
                total = np.float32(0)
                for new in range(HEADINGS):
                    chance[new] = liking[heading, new] * appeal[node, new]
                    total += chance[new]
                turns, best = turning[node, heading], 0
                for k in range(listed):
                    turned = np.float32(0)
                    for new in range(HEADINGS):
                        turned += chance[new] * going[k, new]
                    staying[k] = going[k, heading] + turns * (turned / total - going[k, heading])
                    best = k if staying[k] > staying[best] else best
                out = lead_db[node, heading]
                for k in range(listed):
                    cost = change_cost(cells, own[k], own[best], costs[0], costs[1])
                    out[k] = max(staying[k], staying[best] - cost)
                    if cost > costs[0]:
                        for other in range(listed):
                            if cells[own[other]] == cells[own[k]]:
                                out[k] = max(out[k], staying[other] - costs[0])
                worst = out[0]
                for k in range(listed):
                    worst = min(worst, out[k])
                for k in range(listed):
                    out[k] -= worst
    return lead_db

"""The handover task's rules, and the kernel that composes them over a batch."""

from typing import Any

import numpy as np

from mmwave_gym.city.radio_map import blend, neighbours
from mmwave_gym.episodes import (
    ANY_START,
    ENDED,
    EPISODE_FIELDS,
    NO_START,
    RESET,
    RESULT_FIELDS,
    begin_episode,
    first_refused,
)
from mmwave_gym.jit import lean_kernel, rule
from mmwave_gym.prefetch import prefetch_row
from mmwave_gym.radio.measurement import measured_level
from mmwave_gym.radio.noise import fold, uniform
from mmwave_gym.radio.noise_rows import fill_normals
from mmwave_gym.sources.mobility import MOBILITY_FIELDS, WALKER_FIELDS, begin_walk, take_step

RULES_FIELDS: list[tuple[str, Any]] = [
    *MOBILITY_FIELDS,
    ("origin_x_m", np.float64),  # of the radio map
    ("origin_y_m", np.float64),
    ("resolution_m", np.float64),
    ("handover_cost", np.float64),
    ("cell_change_cost", np.float64),
    ("deviation_db", np.float32),
    ("floor_dbm", np.float32),
    ("recorded", np.bool_),  # whether the grid is one line that lists the samples' rows
    ("relative", np.bool_),
]
RULES = np.dtype(RULES_FIELDS, align=True)

# A place at which an episode may begin: a point, or a sample of a recording.
START = np.dtype(
    [
        ("x_m", np.float64),
        ("y_m", np.float64),
        ("sample", np.int64),
        ("last_sample", np.int64),  # of its sequence
        ("steps", np.int64),  # of the episode
    ]
)

# What one step was like, kept for drawing.
TRAIL_STEPS = 128
TRAIL = np.dtype(
    [
        ("x_m", np.float32),
        ("y_m", np.float32),
        ("serving_dbm", np.float32),
        ("changed", np.bool_),
    ],
    align=True,
)

USER_FIELDS: list[Any] = [
    ("serving", np.int32),
    *WALKER_FIELDS,
    ("step", np.int64),
    ("steps", np.int64),
    ("sample", np.int64),
    ("last_sample", np.int64),
    # The clean power is a blend of these rows of the table, or for a recording the first.
    ("rows", np.uint32, (4,)),
    ("weights", np.float32, (4,)),
    ("latest", np.int32),  # the slot of the latest report in their ring
    ("reference_dbm", np.float32),  # subtracted from the reward
]
STATE = np.dtype([*EPISODE_FIELDS, *USER_FIELDS], align=True)

RESULT = np.dtype(RESULT_FIELDS, align=True)

# The episode's key is folded with these for the start and the walk, and with the step for noise.
_START, _WALK = 2**40, 2**40 + 1


@rule
def change_cost(
    cells: np.ndarray, old: int, new: int, handover_cost: float, cell_change_cost: float
) -> float:
    return (old != new) * handover_cost + (cells[old] != cells[new]) * cell_change_cost


@rule
def locate(copy: Any, rules: Any, grid: np.ndarray) -> None:
    """Find the rows of the table, and their weights, for the user's place."""
    if rules.recorded:
        copy.rows[0] = grid[0, copy.sample]
    else:
        x_m, y_m = rules.origin_x_m, rules.origin_y_m
        rows, weights = neighbours(grid, x_m, y_m, rules.resolution_m, copy.x_m, copy.y_m)
        for corner in range(4):
            copy.rows[corner], copy.weights[corner] = rows[corner], weights[corner]


@rule
def clean_power(
    rows: Any, weights: Any, recorded: bool, table: np.ndarray, beam: int
) -> np.float32:
    """One beam's clean power at a user's place."""
    return table[rows[0], beam] if recorded else blend(table, rows, weights, beam)


@rule
def all_clean(copy: Any, rules: Any, table: np.ndarray, out: np.ndarray) -> None:
    # As tuples these stay in registers, and the loop vectorises.
    rows = copy.rows[0], copy.rows[1], copy.rows[2], copy.rows[3]
    weights = copy.weights[0], copy.weights[1], copy.weights[2], copy.weights[3]
    recorded = rules.recorded
    for beam in range(len(out)):
        out[beam] = clean_power(rows, weights, recorded, table, beam)


@rule
def strongest(clean: np.ndarray) -> int:
    best, best_dbm = 0, clean[0]
    for beam in range(len(clean)):
        if clean[beam] > best_dbm:
            best, best_dbm = beam, clean[beam]
    return best


@rule
def begin(copy: Any, rules: Any, starts: np.ndarray, wanted: int) -> None:
    begin_episode(copy)
    start = starts[int(uniform(copy.key, _START) * len(starts)) if wanted == ANY_START else wanted]
    copy.step, copy.steps = 0, start.steps
    copy.sample, copy.last_sample = start.sample, start.last_sample
    begin_walk(copy, rules, fold(copy.key, _WALK), start.x_m, start.y_m)


@rule
def mark_trail(copy: Any, trail: np.ndarray, rsrp_dbm: float | np.float32, changed: bool) -> None:
    if len(trail):
        mark = trail[copy.step % TRAIL_STEPS]
        mark.x_m, mark.y_m = copy.x_m, copy.y_m
        mark.serving_dbm, mark.changed = rsrp_dbm, changed


@rule
def move(copy: Any, rules: Any, room_m: np.ndarray) -> bool:
    """Go on to the next sample, and say whether that ends the episode."""
    copy.step += 1
    copy.sample = min(copy.sample + 1, copy.last_sample)
    take_step(copy, rules, room_m)
    if copy.step == copy.steps:
        copy.phase = ENDED
    return copy.phase == ENDED


@rule
def _serve(
    copy: Any, rules: Any, cells: np.ndarray, beam: int, rsrp_dbm: np.float32, trail: np.ndarray
) -> float:
    """Serve the sample just observed on `beam`, and return the reward."""
    cost = change_cost(cells, copy.serving, beam, rules.handover_cost, rules.cell_change_cost)
    mark_trail(copy, trail, rsrp_dbm, beam != copy.serving)
    copy.serving = beam
    return rsrp_dbm - cost - copy.reference_dbm


@rule
def _report(rules: Any, clean: np.ndarray, errors: np.ndarray, out: np.ndarray) -> None:
    deviation_db, floor_dbm = rules.deviation_db, rules.floor_dbm
    for beam in range(len(clean)):
        out[beam] = measured_level(clean[beam], deviation_db * errors[beam], floor_dbm)


@rule
def offer(copy: Any, report: np.ndarray, offered: np.ndarray) -> None:
    """List the serving beam, then the strongest others in order. Ties go to the lower beam."""
    # The last step's candidates set a bar that enough beams clear, and that spares most the sort.
    bar = np.float32(np.inf if copy.step else -np.inf)
    for beam in offered:
        bar = min(bar, report[beam])
    offered[0] = serving = copy.serving
    listed, weakest = 1, np.float32(-np.inf)
    for beam in range(len(report)):
        if report[beam] >= bar and report[beam] > weakest and beam != serving:
            listed = min(listed + 1, len(offered))
            place = listed - 1
            while place > 1 and report[offered[place - 1]] < report[beam]:
                offered[place] = offered[place - 1]
                place -= 1
            offered[place] = beam
            if listed == len(offered):
                weakest = report[offered[listed - 1]]


@rule
def observe(
    copy: Any, cells: np.ndarray, reports: np.ndarray, offered: np.ndarray, out: np.ndarray
) -> None:
    """Write the reports, oldest first, from their ring; then mark the serving beam."""
    history, beams = reports.shape
    choices, slot = len(offered) or beams, copy.latest
    for age in range(history):
        slot = slot + 1 if slot + 1 < history else 0
        report = reports[slot]
        part = out[age * choices :]
        if len(offered):
            for place in range(choices):
                part[place] = report[offered[place]]
        else:
            for beam in range(beams):
                part[beam] = report[beam]
    marks = out[len(out) - choices :]
    if len(offered):
        for place in range(choices):
            marks[place] = cells[offered[place]] == cells[copy.serving]
    else:
        for beam in range(beams):
            marks[beam] = 0
        marks[copy.serving] = 1


@lean_kernel
def clean_powers(rules: np.ndarray, table: np.ndarray, state: np.ndarray, out: np.ndarray) -> None:
    """The truth behind each copy's observation, into `out` (copies, N)."""
    for i in range(len(state)):
        all_clean(state[i], rules[0], table, out[i])


@lean_kernel
def advance(
    all_rules: np.ndarray,
    table: np.ndarray,
    grid: np.ndarray,
    room_m: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    state: np.ndarray,
    reports: np.ndarray,
    offered: np.ndarray,
    trails: np.ndarray,
    results: np.ndarray,
    actions: np.ndarray,
    out: np.ndarray,
    scratch: np.ndarray,
    mode: int,
) -> int:
    """Step or reset the copies and return -1, or change nothing and return one that cannot step.

    `out` takes the observations. These three have no columns where they are not needed: `reports`
    (copies, history, N), a ring of levels, if the latest report goes whole and alone into `out`;
    `offered` (copies, candidates), the beam behind each action; and `trails`, a ring for drawing.
    `scratch` is (3, N rounded up to fours) float32, at first zero, and one thread's own. Under
    `RESET`, `actions` holds each copy's start.
    """
    rules, (_, history, beams) = all_rules[0], reports.shape
    refused = first_refused(state, actions, offered.shape[1] or beams, mode)
    if refused >= 0:
        return refused
    errors, clean = scratch[0], scratch[1, :beams]
    bits = scratch[2, : len(errors) // 2].view(np.uint64)

    # The map is far larger than any cache. Short passes over all users let their reads overlap.
    for i in range(len(state)):
        copy, result = state[i], results[i]
        result.reward, result.ended = 0.0, False
        if mode != RESET and copy.phase != ENDED:
            beam = offered[i, actions[i, 0]] if offered.shape[1] else actions[i, 0]
            rsrp_dbm = clean_power(copy.rows, copy.weights, rules.recorded, table, beam)
            result.reward = _serve(copy, rules, cells, beam, rsrp_dbm, trails[i])

    for i in range(len(state)):
        copy = state[i]
        wanted = actions[i, 0] if mode == RESET else ANY_START
        if mode != RESET and copy.phase != ENDED:
            results[i].ended = move(copy, rules, room_m)
        elif wanted != NO_START:
            begin(copy, rules, starts, wanted)

    for i in range(len(state)):
        locate(state[i], rules, grid)

    for i in range(len(state)):
        copy = state[i]
        moved = mode != RESET or actions[i, 0] != NO_START
        if moved or history == 0:
            copy.latest = copy.latest + 1 if copy.step > 0 and copy.latest + 1 < history else 0
            latest = reports[i, copy.latest] if history else out[i, :beams]
            # A later user's rows are asked for between other work: all four at once would stall.
            coming = state[min(i + 2, len(state) - 1)].rows
            all_clean(copy, rules, table, clean)
            prefetch_row(table, coming[0])
            prefetch_row(table, coming[1])
            if rules.deviation_db > 0:
                fill_normals(fold(copy.key, copy.step), bits, errors)
            prefetch_row(table, coming[2])
            _report(rules, clean, errors, latest)
            prefetch_row(table, coming[3])
            if copy.step == 0:
                copy.serving = strongest(clean)
                for age in range(1, history):
                    for beam in range(beams):
                        reports[i, age, beam] = latest[beam]
            if rules.relative:
                copy.reference_dbm = clean[strongest(clean)]
            if offered.shape[1]:
                offer(copy, latest, offered[i])
        observe(copy, cells, reports[i], offered[i], out[i])
    return -1

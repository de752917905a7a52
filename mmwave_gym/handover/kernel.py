"""The handover task's rules, and the kernel that composes them over a batch."""

from typing import Any

import numpy as np

from mmwave_gym.city.radio_map import interpolate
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
from mmwave_gym.radio.measurement import measured_level
from mmwave_gym.radio.noise import fill_normals, fold, uniform
from mmwave_gym.sources.mobility import MOBILITY_FIELDS, WALKER_FIELDS, begin_walk, take_step

RULES = np.dtype(
    [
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
    ],
    align=True,
)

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

STATE = np.dtype(
    [
        *EPISODE_FIELDS,
        ("serving", np.int32),
        *WALKER_FIELDS,
        ("start", np.int64),
        ("step", np.int64),
        ("sample", np.int64),
        ("trail", TRAIL, (TRAIL_STEPS,)),  # a ring
    ],
    align=True,
)

RESULT = np.dtype(RESULT_FIELDS, align=True)

# The episode's key is folded with these for the start and the walk, and with the step for noise.
_START, _WALK = 2**40, 2**40 + 1


@rule
def change_cost(
    cells: np.ndarray, old: int, new: int, handover_cost: float, cell_change_cost: float
) -> float:
    return (old != new) * handover_cost + (cells[old] != cells[new]) * cell_change_cost


@rule
def _look_up(copy: Any, rules: Any, table: np.ndarray, grid: np.ndarray, clean: np.ndarray) -> None:
    """The clean power of all beams at the user's place."""
    if rules.recorded:
        row = np.uint32(grid[0, copy.sample])
        for beam in range(len(clean)):
            clean[beam] = table[row, beam]
    else:
        origin_m = rules.origin_x_m, rules.origin_y_m
        interpolate(grid, table, origin_m, rules.resolution_m, copy.x_m, copy.y_m, clean)


@rule
def _strongest(clean: np.ndarray) -> int:
    best, best_dbm = 0, clean[0]
    for beam in range(len(clean)):
        if clean[beam] > best_dbm:
            best, best_dbm = beam, clean[beam]
    return best


@rule
def _begin(copy: Any, rules: Any, starts: np.ndarray, wanted: int) -> None:
    begin_episode(copy)
    copy.start = int(uniform(copy.key, _START) * len(starts)) if wanted == ANY_START else wanted
    start = starts[copy.start]
    copy.step, copy.sample = 0, start.sample
    begin_walk(copy, rules, fold(copy.key, _WALK), start.x_m, start.y_m)


@rule
def _report(
    copy: Any, rules: Any, clean: np.ndarray, words: np.ndarray, errors: np.ndarray, out: np.ndarray
) -> None:
    if rules.deviation_db > 0:
        fill_normals(fold(copy.key, copy.step), words, errors)
    deviation_db, floor_dbm = rules.deviation_db, rules.floor_dbm
    for beam in range(len(clean)):
        out[beam] = measured_level(clean[beam], deviation_db * errors[beam], floor_dbm)


@rule
def _offer(serving: int, report: np.ndarray, offered: np.ndarray) -> None:
    """List the serving beam, then the strongest others in order. Ties go to the lower beam."""
    offered[0] = serving
    listed, weakest = 1, np.float32(-np.inf)
    for beam in range(len(report)):
        if report[beam] > weakest and beam != serving:
            listed = min(listed + 1, len(offered))
            place = listed - 1
            while place > 1 and report[offered[place - 1]] < report[beam]:
                offered[place] = offered[place - 1]
                place -= 1
            offered[place] = beam
            if listed == len(offered):
                weakest = report[offered[listed - 1]]


@rule
def _observe(
    copy: Any, cells: np.ndarray, reports: np.ndarray, offered: np.ndarray, out: np.ndarray
) -> None:
    """Write the reports, oldest first, from their ring; then mark the serving beam."""
    history, beams = reports.shape
    choices = len(offered) or beams
    for age in range(history):
        report = reports[(copy.step + 1 + age) % history]
        part = out[age * choices :]
        if len(offered):
            for place in range(choices):
                part[place] = report[offered[place]]
        else:
            for beam in range(beams):
                part[beam] = report[beam]
    marks = out[history * choices :]
    if len(offered):
        for place in range(choices):
            marks[place] = cells[offered[place]] == cells[copy.serving]
    else:
        for beam in range(beams):
            marks[beam] = 0
        marks[copy.serving] = 1


@lean_kernel
def refusal(state: np.ndarray, actions: np.ndarray, choices: int, mode: int) -> int:
    """What `advance` would return, for a batch that is to be advanced in slices."""
    return first_refused(state, actions, choices, mode)


@lean_kernel
def advance(
    all_rules: np.ndarray,
    table: np.ndarray,
    grid: np.ndarray,
    room_m: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    state: np.ndarray,
    powers: np.ndarray,
    offered: np.ndarray,
    results: np.ndarray,
    actions: np.ndarray,
    out: np.ndarray,
    scratch: np.ndarray,
    mode: int,
) -> int:
    """Step or reset the copies and return -1, or change nothing and return one that cannot step.

    `powers` (copies, 1 + history, N) holds the clean power and then a ring of reported levels.
    `offered` (copies, candidates) is the beam behind each action, and has no columns if every beam
    is an action. `out` takes the observations. Under `RESET`, `actions` holds each copy's start.
    `scratch` is (2, N rounded up to even) float32, at first zero, and not shared between threads.
    """
    rules, beams, history = all_rules[0], table.shape[1], powers.shape[1] - 1
    refused = first_refused(state, actions, offered.shape[1] or beams, mode)
    if refused >= 0:
        return refused
    words, errors = scratch[0].view(np.int32), scratch[1]
    for i in range(len(state)):
        copy, result, clean, reports = state[i], results[i], powers[i, 0], powers[i, 1:]
        result.reward, result.ended = 0.0, False
        wanted = actions[i, 0] if mode == RESET else ANY_START
        if wanted != NO_START:
            if mode == RESET or copy.phase == ENDED:
                _begin(copy, rules, starts, wanted)
            else:
                beam = offered[i, actions[i, 0]] if offered.shape[1] else actions[i, 0]
                costs = rules.handover_cost, rules.cell_change_cost
                result.reward = clean[beam] - change_cost(
                    cells, copy.serving, beam, costs[0], costs[1]
                )
                if rules.relative:
                    result.reward -= clean[_strongest(clean)]
                mark = copy.trail[copy.step % TRAIL_STEPS]
                mark.x_m, mark.y_m = copy.x_m, copy.y_m
                mark.serving_dbm, mark.changed = clean[beam], beam != copy.serving
                copy.serving = beam
                copy.step += 1
                copy.sample = min(copy.sample + 1, starts[copy.start].last_sample)
                take_step(copy, rules, room_m)
                if copy.step == starts[copy.start].steps:
                    copy.phase, result.ended = ENDED, True

            _look_up(copy, rules, table, grid, clean)
            latest = reports[copy.step % history]
            _report(copy, rules, clean, words, errors, latest)
            if copy.step == 0:
                copy.serving = _strongest(clean)
                for age in range(1, history):
                    for beam in range(beams):
                        reports[age, beam] = latest[beam]
            if offered.shape[1]:
                _offer(copy.serving, latest, offered[i])
        _observe(copy, cells, reports, offered[i], out[i])
    return -1

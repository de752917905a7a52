"""The sweep task's rules, and the kernel that composes them over a batch."""

from typing import Any

import numpy as np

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
from mmwave_gym.radio.close_in import loss_beyond_one_metre_db
from mmwave_gym.radio.measurement import measured_level
from mmwave_gym.radio.noise import fold, normal, uniform

RULES = np.dtype(
    [
        ("budget", np.int32),
        ("deviation_db", np.float32),  # of one probe, after averaging its snapshots
        ("floor_dbm", np.float32),
        ("farthest_m", np.float32),  # the longest ray, or 0 if receivers are points
        ("path_loss_exponent", np.float32),
        ("strongest_wins", np.bool_),  # as opposed to the labelled beam alone
        ("reward_is_hit", np.bool_),
    ],
    align=True,
)

RECEIVER = np.dtype(
    [
        ("row", np.int32),
        ("best_beam", np.int32),
        ("strongest_dbm", np.float32),
        ("reach_m", np.float32),  # the length of its ray
    ]
)

STATE = np.dtype(
    [
        *EPISODE_FIELDS,
        ("receiver", np.uint32),
        ("row", np.uint32),
        ("offset_db", np.float32),  # added to the row
        ("distance_m", np.float64),
        ("probes_made", np.int32),
        ("best_beam", np.int32),
        ("chosen_beam", np.int32),
    ],
    align=True,
)

RESULT = np.dtype(
    [*RESULT_FIELDS, ("best_beam", np.int64), ("power_loss_db", np.float64)], align=True
)

# The kernel works on this many copies or probes at a time, in short loops without branches. Those
# vectorise, and let their reads of the tables overlap.
_BLOCK = 256

SCRATCH = np.dtype(
    [
        # Probes that wait to be measured.
        ("key", np.uint64, (_BLOCK,)),
        ("copy_index", np.uint32, (_BLOCK,)),
        ("beam", np.uint32, (_BLOCK,)),
        ("repeat", np.int32, (_BLOCK,)),
        ("clean_dbm", np.float32, (_BLOCK,)),
        ("level", np.float32, (_BLOCK,)),
        # Copies that begin an episode, and those of them that still need a place.
        ("begun", np.uint32, (_BLOCK,)),
        ("unplaced", np.uint32, (_BLOCK,)),
    ],
    align=True,
)

# The episode's key is folded with this to place the receiver, and with 0, 1, ... for each repeat.
_PLACEMENT = 2**32


@rule
def _try_place(copy: Any, rules: Any, receivers: np.ndarray, wanted: int, draw: int) -> bool:
    """Draw a receiver, unless one is `wanted`, and a point in a disc. Is that on its ray?"""
    key = fold(copy.key, _PLACEMENT)
    copy.receiver = int(uniform(key, draw) * len(receivers)) if wanted == ANY_START else wanted
    copy.distance_m = rules.farthest_m * np.sqrt(uniform(key, draw + 1))
    return copy.distance_m <= receivers[copy.receiver].reach_m


@rule
def _settle(copy: Any, rules: Any, receivers: np.ndarray) -> None:
    """Look up what follows from the copy's place."""
    copy.row = receivers[copy.receiver].row
    copy.best_beam = receivers[copy.receiver].best_beam
    copy.offset_db = -loss_beyond_one_metre_db(copy.distance_m, rules.path_loss_exponent)


@rule
def _request(
    copy: Any, i: int, beam: int, table: np.ndarray, seen: np.ndarray, queue: Any, place: int
) -> None:
    """Count a probe of copy `i`, and put it at this `place` of the queue."""
    column, slot = np.uint32(beam), np.uint32(place)
    counted = np.uint32(table.shape[1] + beam)
    times = seen[i, counted]
    seen[i, counted] = times + 1
    queue.key[slot], queue.repeat[slot] = copy.key, times
    queue.copy_index[slot], queue.beam[slot] = i, column
    queue.clean_dbm[slot] = table[copy.row, column] + copy.offset_db


@rule
def _measure(rules: Any, seen: np.ndarray, queue: Any, count: int) -> None:
    """Measure the first `count` probes of the queue anew, and take each into its beam's mean."""
    deviation_db, floor_dbm = rules.deviation_db, rules.floor_dbm
    for j in range(count):
        error_db = deviation_db * normal(fold(queue.key[j], queue.repeat[j]), queue.beam[j])
        queue.level[j] = measured_level(queue.clean_dbm[j], error_db, floor_dbm)
    for j in range(count):
        i, beam = queue.copy_index[j], queue.beam[j]
        seen[i, beam] += (queue.level[j] - seen[i, beam]) / np.float32(queue.repeat[j] + 1)


@rule
def _probe(
    copy: Any,
    i: int,
    beams: np.ndarray,
    rules: Any,
    table: np.ndarray,
    seen: np.ndarray,
    queue: Any,
    queued: int,
) -> int:
    """Request these `beams` for copy `i`, and return how many probes then wait in the queue."""
    copy.probes_made += len(beams)
    for j in range(len(beams)):
        _request(copy, i, beams[j], table, seen, queue, queued)
        queued += 1
        if queued == _BLOCK:
            _measure(rules, seen, queue, queued)
            queued = 0
    return queued


@rule
def _choose(
    copy: Any, rules: Any, receivers: np.ndarray, table: np.ndarray, beam: int, result: Any
) -> None:
    """End the episode on `beam`, and score it."""
    copy.phase = ENDED
    copy.chosen_beam = beam
    result.power_loss_db = receivers[copy.receiver].strongest_dbm - table[copy.row, beam]
    if rules.strongest_wins and result.power_loss_db == 0:
        copy.best_beam = beam
    result.ended = True
    result.best_beam = copy.best_beam
    result.reward = beam == copy.best_beam if rules.reward_is_hit else 0.0 - result.power_loss_db


@lean_kernel
def advance(
    all_rules: np.ndarray,
    sweep: np.ndarray,
    receivers: np.ndarray,
    table: np.ndarray,
    state: np.ndarray,
    seen: np.ndarray,
    results: np.ndarray,
    actions: np.ndarray,
    out: np.ndarray,
    all_scratch: np.ndarray,
    mode: int,
) -> int:
    """Step or reset the copies and return -1, or change nothing and return one that cannot step.

    `sweep` lists the fixed probes. `seen` (copies, 2N) keeps the observations, and `out` takes a
    copy of them. `all_scratch` is one `SCRATCH`, and one thread's own. Under `RESET`, `actions`
    holds each copy's start: a receiver, `ANY_START` or `NO_START`.
    """
    refused = first_refused(state, actions, table.shape[1], mode)
    if refused >= 0:
        return refused
    rules, scratch = all_rules[0], all_scratch[0]
    for block in range((len(state) + _BLOCK - 1) // _BLOCK):
        first, last = block * _BLOCK, min((block + 1) * _BLOCK, len(state))
        queued = begun = 0
        for i in range(np.uint32(first), np.uint32(last)):
            copy, result = state[i], results[i]
            result.reward, result.ended, result.best_beam, result.power_loss_db = 0.0, False, 0, 0.0
            if mode == RESET or copy.phase == ENDED:
                if mode != RESET or actions[i, 0] != NO_START:
                    begin_episode(copy)
                    scratch.begun[begun] = scratch.unplaced[begun] = i
                    begun += 1
            elif copy.probes_made < rules.budget:
                queued = _probe(copy, i, actions[i], rules, table, seen, scratch, queued)
            else:
                _choose(copy, rules, receivers, table, actions[i, 0], result)

        unplaced, draw = begun, 0
        while unplaced:
            tried, unplaced = unplaced, 0
            for j in range(tried):
                k = scratch.unplaced[np.uint32(unplaced)] = scratch.unplaced[j]
                wanted = actions[k, 0] if mode == RESET else ANY_START
                unplaced += not _try_place(state[k], rules, receivers, wanted, draw)
            draw += 2
        for j in range(begun):
            k = scratch.begun[j]
            _settle(state[k], rules, receivers)
            state[k].probes_made = 0
            for column in range(seen.shape[1]):
                seen[k, column] = 0
        for j in range(begun if len(sweep) else 0):
            k = scratch.begun[j]
            queued = _probe(state[k], k, sweep, rules, table, seen, scratch, queued)

        _measure(rules, seen, scratch, queued)
        for i in range(np.uint32(first), np.uint32(last)):
            for column in range(seen.shape[1]):
                out[i, column] = seen[i, column]
    return -1

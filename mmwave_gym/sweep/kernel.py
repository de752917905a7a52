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

PROBE = np.dtype(
    [
        ("key", np.uint64),
        ("copy_index", np.uint32),
        ("beam", np.uint32),
        ("times_probed", np.float32),
    ],
    align=True,
)

# The episode's key is folded with this to place the receiver, and with 0, 1, ... for each repeat.
_PLACEMENT = 2**32


@rule
def _place(copy: Any, rules: Any, receivers: np.ndarray, wanted: int) -> None:
    """Draw a receiver, unless one is `wanted`. On rays, draw in a disc until one is inside."""
    key = fold(copy.key, _PLACEMENT)
    index, draw = wanted, 0
    while True:
        if wanted == ANY_START:
            index = int(uniform(key, draw) * len(receivers))
        copy.distance_m = rules.farthest_m * np.sqrt(uniform(key, draw + 1))
        if copy.distance_m <= receivers[index].reach_m:
            break
        draw += 2
    copy.receiver = index
    copy.row = receivers[index].row
    copy.best_beam = receivers[index].best_beam
    copy.offset_db = -loss_beyond_one_metre_db(copy.distance_m, rules.path_loss_exponent)


@rule
def _request(copy: Any, i: int, beam: int, seen: np.ndarray, probe: Any) -> None:
    """Count a probe of copy `i`, and fill in its request."""
    counted = seen.shape[1] // 2 + beam
    probe.key = fold(copy.key, np.int32(seen[i, counted]))
    seen[i, counted] += 1
    probe.copy_index, probe.beam, probe.times_probed = i, beam, seen[i, counted]
    copy.probes_made += 1


@rule
def _measure(
    rules: Any,
    table: np.ndarray,
    state: np.ndarray,
    seen: np.ndarray,
    queue: np.ndarray,
    errors: np.ndarray,
    count: int,
) -> None:
    """Measure the first `count` requests anew, and take each into its beam's mean."""
    # On its own this loop vectorises, which makes the noise several times cheaper.
    for j in range(count):
        errors[j] = normal(queue[j].key, queue[j].beam)
    for j in range(count):
        i, beam = queue[j].copy_index, queue[j].beam
        clean_dbm = table[state[i].row, beam] + state[i].offset_db
        level = measured_level(clean_dbm, rules.deviation_db * errors[j], rules.floor_dbm)
        seen[i, beam] += (level - seen[i, beam]) / queue[j].times_probed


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
    rules: np.ndarray,
    sweep: np.ndarray,
    receivers: np.ndarray,
    table: np.ndarray,
    state: np.ndarray,
    seen: np.ndarray,
    queue: np.ndarray,
    errors: np.ndarray,
    results: np.ndarray,
    actions: np.ndarray,
    mode: int,
) -> int:
    """Step or reset the copies and return -1, or change nothing and return one that cannot step.

    `sweep` lists the fixed probes, `seen` (copies, 2N) is the observation, and `queue` and
    `errors` are scratch with room for twice the probes of one step. Under `RESET`, `actions` holds
    each copy's start: a receiver, `ANY_START` or `NO_START`.
    """
    refused = first_refused(state, actions, table.shape[1], mode)
    if refused >= 0:
        return refused
    queued = 0
    for i in range(len(state)):
        copy, result = state[i], results[i]
        result.reward, result.ended, result.best_beam, result.power_loss_db = 0.0, False, 0, 0.0
        if mode == RESET or copy.phase == ENDED:
            start = actions[i, 0] if mode == RESET else ANY_START
            if start == NO_START:
                continue
            begin_episode(copy)
            _place(copy, rules[0], receivers, start)
            copy.probes_made = 0
            for j in range(seen.shape[1]):
                seen[i, j] = 0
            for j in range(len(sweep)):
                _request(copy, i, sweep[j], seen, queue[queued + j])
            queued += len(sweep)
        elif copy.probes_made < rules[0].budget:
            for j in range(actions.shape[1]):
                _request(copy, i, actions[i, j], seen, queue[queued + j])
            queued += actions.shape[1]
        else:
            _choose(copy, rules[0], receivers, table, actions[i, 0], result)
        if 2 * queued > len(queue):
            _measure(rules[0], table, state, seen, queue, errors, queued)
            queued = 0
    _measure(rules[0], table, state, seen, queue, errors, queued)
    return -1

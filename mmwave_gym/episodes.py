"""The life of an episode, as every task's kernel keeps it."""

from typing import Any

import numpy as np

from mmwave_gym.jit import kernel, lean_kernel, rule
from mmwave_gym.radio.noise import fold

# Phases of a copy.
UNSTARTED, RUNNING, ENDED = 0, 1, 2

# What a kernel is asked to do. Under STEP_OR_RESTART, a copy whose episode has ended begins the
# next in place of acting.
STEP, STEP_OR_RESTART, RESET = 0, 1, 2

# Where a copy begins under RESET, unless it is told a place of the source.
ANY_START, NO_START = -1, -2

# The fields with which every task's state begins.
EPISODE_FIELDS: list[tuple[str, Any]] = [
    ("stream", np.uint64),  # from the seed and the split
    ("episode", np.int64),  # episodes begun since seeding
    ("key", np.uint64),  # of all draws in this episode
    ("phase", np.int32),
]

# The fields with which every task's result of a step begins. Any others make the last `info`,
# and are zero until then.
RESULT_FIELDS: list[tuple[str, Any]] = [("reward", np.float64), ("ended", np.bool_)]


@kernel
def seed_copies(state: np.ndarray, chosen: np.ndarray, seeds: np.ndarray, split: int) -> None:
    """Put each chosen copy at the start of the stream of its seed and the split."""
    for i in range(len(state)):
        if chosen[i]:
            state[i]["stream"] = fold(fold(np.uint64(0), seeds[i]), split)
            state[i]["episode"] = 0


@rule
def begin_episode(copy: Any) -> None:
    """Move a copy on to the next episode of its stream."""
    copy.key = fold(copy.stream, copy.episode)
    copy.episode += 1
    copy.phase = RUNNING


@rule
def _is_refused(state: np.ndarray, actions: np.ndarray, i: int, choices: int, mode: int) -> bool:
    phase = state[i]["phase"]
    if phase != RUNNING:
        return phase == UNSTARTED or mode == STEP
    outside = False
    for j in range(actions.shape[1]):
        outside |= not 0 <= actions[i, j] < choices
    return outside


@rule
def first_refused(state: np.ndarray, actions: np.ndarray, choices: int, mode: int) -> int:
    """The first copy that cannot take its action, or -1. Kernels ask before changing anything."""
    if mode != RESET:
        for i in range(len(state)):
            if _is_refused(state, actions, i, choices, mode):
                return i
    return -1


@lean_kernel
def refusal(state: np.ndarray, actions: np.ndarray, choices: int, mode: int) -> int:
    """What a task's kernel would return, for a batch that is to be advanced in slices."""
    return first_refused(state, actions, choices, mode)


@kernel
def refusals(state: np.ndarray, actions: np.ndarray, choices: int, mode: int) -> np.ndarray:
    """Which copies cannot take their action."""
    refused = np.empty(len(state), np.bool_)
    for i in range(len(state)):
        refused[i] = _is_refused(state, actions, i, choices, mode)
    return refused

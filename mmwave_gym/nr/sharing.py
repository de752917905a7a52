"""The second pass of a step: users who share a network also share each cell's time."""

import math
from typing import Any

import numpy as np

from mmwave_gym.episodes import RUNNING
from mmwave_gym.nr.channel import SCHEDULE
from mmwave_gym.nr.compiled import inner_rule
from mmwave_gym.nr.records import CONNECTED
from mmwave_gym.nr.task import FULL_LOAD
from mmwave_gym.radio.noise import fold, uniform

# What one cell of a network is doing.
CELL = np.dtype(
    [
        ("busy", np.float64),  # the parts of the last step for which it had users, summed
        ("users", np.int64),
        ("turn", np.int64),
        ("scheduled", np.int32),
        ("load", np.float32),  # as a user of another cell observes it
        ("own_load", np.float32),  # as one of its own does
    ],
    align=True,
)


@inner_rule
def _cell_of(copy: Any, cells: np.ndarray) -> int:
    """The cell that serves a user, or -1."""
    present = copy.phase == RUNNING or copy.acted
    return cells[copy.serving] if present and copy.connection == CONNECTED else -1


@inner_rule
def _observed(others: int) -> float:
    return math.log(1 + others) / math.log(FULL_LOAD) if others > 0 else 0.0


@inner_rule
def survey(cells: np.ndarray, state: np.ndarray, links: np.ndarray, network: np.ndarray) -> None:
    """Count each cell's users, and draw the one whose beam is to interfere with other cells."""
    for cell in network:
        cell.busy, cell.users, cell.scheduled = 0.0, 0, -1
    step = 0
    for i in range(len(state)):
        # Any one user may have left, and stopped counting.
        step = max(step, state[i].step)
        for number in range(len(network)):
            network[number].busy += links[i, number].served
        own = _cell_of(state[i], cells)
        if own >= 0:
            network[own].users += 1
    key = fold(fold(state[0].key, SCHEDULE), step)
    for number in range(len(network)):
        cell = network[number]
        cell.turn = int(uniform(key, number) * cell.users)
        cell.load, cell.own_load = _observed(cell.users), _observed(cell.users - 1)
    for i in range(len(state)):
        own = _cell_of(state[i], cells)
        if own >= 0:
            if network[own].turn == 0:
                network[own].scheduled = state[i].serving
            network[own].turn -= 1


@inner_rule
def throughput_alone(links: np.ndarray) -> float:
    total = 0.0
    for link in links:
        total += link.carried
    return total


@inner_rule
def throughput(links: np.ndarray, network: np.ndarray) -> float:
    """A user's bit/s/Hz in the last step. Those whom a cell serves get equal time."""
    total = 0.0
    for number in range(len(links)):
        if links[number].served > 0:
            total += links[number].carried / max(network[number].busy, 1.0)
    return total


@inner_rule
def inform(
    copy: Any,
    cells: np.ndarray,
    links: np.ndarray,
    offered: np.ndarray,
    network: np.ndarray,
    out: np.ndarray,
) -> None:
    """Pass the survey on to one user, whose observation `out` ends with the loads."""
    own, shown = _cell_of(copy, cells), len(offered) or len(links)
    for number in range(len(links)):
        # Should the user leave a cell, its own beam does not stay behind to interfere.
        alone = number == own and network[number].users == 1
        links[number].scheduled = -1 if alone else network[number].scheduled
    for place in range(shown):
        number = cells[offered[place]] if len(offered) else place
        cell = network[number]
        out[len(out) - shown + place] = cell.own_load if number == own else cell.load

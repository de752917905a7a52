"""The log of what happened to a user, and why."""

from typing import NamedTuple

import numpy as np

from mmwave_gym.nr.compiled import inner_rule
from mmwave_gym.nr.records import User
from mmwave_gym.nr.settings import MODES

KINDS = (
    *("beam_switch", "preparation", "prepared", "released", "execution", "handover"),
    *("t310_start", "t310_stop", "link_failure", "handover_failure", "reestablished", "ignored"),
)
BEAM_SWITCH, PREPARATION, PREPARED, RELEASED, EXECUTION, HANDOVER = range(6)
T310_START, T310_STOP, LINK_FAILURE, HANDOVER_FAILURE, REESTABLISHED, IGNORED = range(6, 12)

# A handover's cause is the mode that triggered it.
CAUSES = (
    *MODES,
    *("request", "out_of_sync", "in_sync", "execution", "no_better_cell", "too_late", "t304"),
    *("cell_selection", "preparation", "outage", "replaced"),
)
REQUEST, OUT_OF_SYNC, IN_SYNC, BY_EXECUTION, NO_BETTER_CELL, TOO_LATE, T304 = range(3, 10)
CELL_SELECTION, IN_PREPARATION, IN_OUTAGE, REPLACED = range(10, 14)


class Event(NamedTuple):
    """One line of the log. `kind` is one of `KINDS`, and `cause` one of `CAUSES`."""

    time_ms: float
    kind: str
    cause: str
    from_cell: int
    to_cell: int
    from_beam: int
    to_beam: int


@inner_rule
def log(user: User, kind: int, cause: int, old: int, new: int) -> None:
    if len(user.events):
        event = user.events[user.copy.logged % len(user.events)]
        event.time_us, event.kind, event.cause = user.copy.now_us, kind, cause
        event.old, event.new = old, new
    user.copy.logged += 1


def read_log(ring: np.ndarray, logged: int, cells: tuple[int, ...]) -> list[Event]:
    """The events that a ring still holds, oldest first."""
    kept = ring[np.arange(max(logged - len(ring), 0), logged) % len(ring)]
    return [
        Event(time_us / 1000, KINDS[kind], CAUSES[cause], cells[old], cells[new], old, new)
        for time_us, kind, cause, old, new in kept.tolist()
    ]

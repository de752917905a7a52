"""The records that the NR kernel works on. Times are whole microseconds since the episode began."""

from typing import Any, NamedTuple

import numpy as np

from mmwave_gym.episodes import EPISODE_FIELDS, RESULT_FIELDS
from mmwave_gym.handover.kernel import RULES_FIELDS, USER_FIELDS

# When a timer that is not running is due. Adding a time to it cannot overflow.
NEVER = 2**62

# As in `settings.MODES`.
COMMAND, CONDITIONAL, LTM = range(3)
CONNECTED, EXECUTING, REESTABLISHING = range(3)

# A mode beside those of `episodes`: a user whose episode has ended waits for the rest of a crowd.
STEP_OR_WAIT = 3


def _all(kind: type, *names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names]


# Settings of `Procedures` that the kernel takes as they are, and those that it takes in us.
PLAIN_SETTINGS = [
    *_all(np.int64, "reported_cells", "reported_beams", "max_candidates", "n310", "n311"),
    *_all(np.float64, "max_bits_per_hz", "fading_m", "blockage_db"),
    *_all(np.bool_, "quantised", "interference"),
]
TIMES = (
    *("ssb_period", "beam_switch", "preparation", "interruption", "t304", "ping_pong"),
    *("time_to_trigger", "t310", "reestablishment", "blockage", "blockage_ramp"),
)

# The handover task's fields come last here and in `STATE`. Were its records the start of these,
# Numba would take these for subtypes of them, and could call rules compiled for those.
RULES = np.dtype(
    [
        *PLAIN_SETTINGS,
        *_all(np.int64, *(f"{name}_us" for name in TIMES)),
        *_all(np.int64, "mode", "users", "history", "step_us", "indication_period_us"),
        # A report's delay is whole steps until it is seen, and then the rest until it is acted on.
        *_all(np.int64, "delay_steps", "delay_rest_us"),
        *_all(np.int64, "out_samples", "in_samples"),  # in the two windows of link monitoring
        *_all(np.float64, "qout", "qin", "noise_mw"),  # linear
        *_all(np.float64, "filter_weight", "a3_lead_db", "fading_db", "blockages_per_s"),
        ("recorded_step_m", np.float64),  # how far a recorded user counts as moving
        ("rewards_throughput", np.bool_),
        ("grouped", np.bool_),  # whether the beams come cell after cell
        *RULES_FIELDS,
    ],
    align=True,
)

# The timers of a user, in the order in which those that are due together take effect.
TIMERS = ("access", "switch", "indication", "t310", "command", "candidate", "request")

STATE = np.dtype(
    [
        *EPISODE_FIELDS,
        *_all(np.int64, "now_us", "joined_us", "t304_us", *(f"{name}_us" for name in TIMERS)),
        ("logged", np.int64),  # events so far
        ("knot", np.int64),  # of the fading, that the user last passed
        *_all(np.float64, "rsrp_dbm", "sinr"),  # of the serving beam
        ("interference_mw", np.float64),  # from all cells, the serving one included
        ("earned", np.float64),  # in this step, besides throughput
        *_all(np.int32, "connection", "out_of_syncs", "in_syncs", "window_slot"),
        *_all(np.int32, "requested", "switching_to", "target", "source"),  # beams
        ("previous_cell", np.int32),
        ("faulted", np.bool_),  # whether TR 36.839 has counted the handover under way as failed
        *_all(np.bool_, "ignored", "acted", "moved"),  # in this step
        *USER_FIELDS,
    ],
    align=True,
)

# One user's link to one cell.
LINK = np.dtype(
    [
        *_all(np.int64, "blocked_from_us", "blocked_until_us"),
        ("ready_us", np.int64),  # when it became, or will become, a candidate
        ("entered_us", np.int64),  # since when the terminal's event A3 has held
        ("interference_mw", np.float64),
        *_all(np.float32, "fading_behind", "fading_ahead", "gain_db"),
        *_all(np.float32, "measured_dbm", "filtered_dbm"),  # of its best beam
        *_all(np.float32, "served", "carried"),  # share of this step, and bit/s/Hz if alone
        *_all(np.int32, "blockages", "best_key", "best_beam"),
        ("scheduled", np.int32),  # the beam of the user whom the cell serves, or -1 if it has none
        *_all(np.bool_, "prepared", "reported"),
    ],
    align=True,
)

# One entry of a report. Its beam is -1 if fewer beams were heard than it has room for.
ENTRY = np.dtype([("beam", np.int32), ("value", np.float32)])

EVENT = np.dtype([("time_us", np.int64), *_all(np.int32, "kind", "cause", "old", "new")])

# An episode's totals are kept in a record of this kind too, and make its last `info`.
RESULT = np.dtype(
    [
        *RESULT_FIELDS,
        *_all(np.int64, "handovers", "handover_failures"),
        *_all(np.int64, "handovers_36839", "handover_failures_36839"),
        *_all(np.int64, "executions", "ping_pongs", "link_failures"),
        *_all(np.int64, "beam_switches", "preparations", "ignored_requests"),
        *_all(np.float64, "interruption_ms", "outage_ms", "mean_throughput", "mean_rsrp_dbm"),
    ],
    align=True,
)


class Layout(NamedTuple):
    """Which beam is in which cell; all int32.

    Attributes:
        cells: (N,), the cell of each beam.
        order: (N,), the beams, cell after cell.
        first: (cells + 1,), where each cell begins in `order`.
        ranks: (N,), counting down from `reports.MOST_BEAMS` - 1 along each cell.
    """

    cells: np.ndarray
    order: np.ndarray
    first: np.ndarray
    ranks: np.ndarray

    @property
    def grouped(self) -> bool:
        """Whether the beams come cell after cell as they are."""
        return bool((np.diff(self.cells) >= 0).all())


class User(NamedTuple):
    """All that the rules need of one user.

    Attributes:
        rules, copy, totals: records of `RULES`, `STATE` and `RESULT`.
        table: the source's clean power.
        links: (cells,) of `LINK`.
        window: a ring of the SINR at recent indications.
        events: a ring of `EVENT`, which is empty if no log is kept.
    """

    rules: Any
    copy: Any
    totals: Any
    table: np.ndarray
    cells: np.ndarray
    links: np.ndarray
    window: np.ndarray
    events: np.ndarray

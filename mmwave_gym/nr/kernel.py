"""The kernel that composes the NR rules over a batch."""

from typing import Any

import numpy as np

from mmwave_gym.episodes import ANY_START, NO_START, RESET, RUNNING, STEP_OR_RESTART, first_refused
from mmwave_gym.handover import kernel as handover
from mmwave_gym.jit import lean_kernel
from mmwave_gym.nr import channel, protocol, reports, sharing
from mmwave_gym.nr.compiled import inner_rule
from mmwave_gym.nr.records import EXECUTING, NEVER, REESTABLISHING, Layout, User
from mmwave_gym.nr.task import STATUS
from mmwave_gym.prefetch import prefetch_row
from mmwave_gym.radio.noise import fold
from mmwave_gym.radio.noise_rows import fill_normals

SCRATCH_ROWS = 5
# Short passes let users' reads of the map overlap. This many stay in the cache between passes.
_BLOCK = 64
_STATUS_SIZE = len(STATUS)


@inner_rule
def _add_gains(rules: Any, cells: np.ndarray, links: np.ndarray, power_dbm: np.ndarray) -> None:
    for beam in range(len(power_dbm)):
        gain_db = links[cells[beam]].gain_db
        power_dbm[beam] = channel.with_gain(power_dbm[beam], gain_db, rules.floor_dbm)


@lean_kernel
def true_powers(
    rules: np.ndarray,
    table: np.ndarray,
    cells: np.ndarray,
    state: np.ndarray,
    links: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each copy's power with fading and blockage, into `out` (copies, N)."""
    for i in range(len(state)):
        handover.all_clean(state[i], rules[0], table, out[i])
        _add_gains(rules[0], cells, links[i], out[i])


@inner_rule
def _measure(
    user: User, layout: Layout, coming: Any, ring: np.ndarray, scratch: np.ndarray
) -> None:
    """Take in a new sample, and send its report on its way. `coming` are the next user's rows."""
    copy, rules, beams = user.copy, user.rules, len(user.cells)
    errors, clean = scratch[0], scratch[1, :beams]
    keys, spare = scratch[3, :beams].view(np.int32), scratch[4, :beams].view(np.int32)
    handover.all_clean(copy, rules, user.table, clean)
    prefetch_row(user.table, coming[0])
    prefetch_row(user.table, coming[1])
    if rules.deviation_db > 0:
        bits = scratch[2, : len(errors) // 2].view(np.uint64)
        fill_normals(fold(copy.key, copy.step), bits, errors)
    prefetch_row(user.table, coming[2])
    reports.fill_keys(rules, layout.ranks, clean, errors, keys)
    prefetch_row(user.table, coming[3])
    keys = reports.in_order(layout, rules.grouped, keys, spare)
    channel.sample_channel(user, layout, clean)
    reports.measure_cells(user, layout, keys)
    serving = copy.serving
    if copy.step == 0 or rules.relative:
        _add_gains(rules, user.cells, user.links, clean)
        best = handover.strongest(clean)
        serving = serving if copy.step else best
        copy.reference_dbm = clean[best] * rules.relative
    channel.tune(user, serving)
    if copy.step == 0:
        protocol.begin_connection(user)
    protocol.watch_cells(user)
    latest = ring[copy.step % len(ring)]
    reports.write_report(user, layout, keys, latest)
    if copy.step == 0:
        for slot in range(1, len(ring)):
            for place in range(len(latest)):
                ring[slot, place] = latest[place]


@inner_rule
def _observe(
    user: User, ring: np.ndarray, offered: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """All of an observation, with the loads of a user who is alone."""
    copy, rules, beams = user.copy, user.rules, len(user.cells)
    shown = len(offered) or len(user.links)
    usual, appended = out[: -_STATUS_SIZE - 2 * shown], out[-_STATUS_SIZE - 2 * shown :]
    spread = scratch[SCRATCH_ROWS:].reshape(-1)[: rules.history * beams] if len(offered) else usual
    reports.spread_reports(copy, rules, ring, beams, spread)
    whole = spread[: (rules.history if len(offered) else 0) * beams]
    by_age = whole.reshape(len(whole) // beams, beams)
    if len(offered):
        copy.latest = rules.history - 1
        handover.offer(copy, by_age[copy.latest], offered)
    handover.observe(copy, user.cells, by_age, offered, usual)

    pending = copy.command_us != NEVER
    appended[0] = pending
    appended[1], appended[2] = copy.connection == EXECUTING, copy.connection == REESTABLISHING
    left = (copy.t310_us - copy.now_us) / (rules.t310_us + rules.indication_period_us)
    appended[3], appended[4] = 1 - left if copy.t310_us != NEVER else 0.0, copy.ignored
    for place in range(shown):
        cell = user.cells[offered[place]] if len(offered) else place
        link = user.links[cell]
        begun = link.ready_us != NEVER or (pending and cell == user.cells[copy.target])
        appended[_STATUS_SIZE + place] = 0.5 * begun + 0.5 * link.prepared
        appended[_STATUS_SIZE + shown + place] = 0


@inner_rule
def _pay(rules: Any, copy: Any, throughput: float, totals: np.ndarray, results: np.ndarray) -> None:
    """Give the result of a step. `totals` and `results` begin with the user's own."""
    totals[0].mean_throughput += throughput / copy.steps
    if copy.phase != RUNNING:
        results[0] = totals[0]
        results[0].ended = True
    results[0].reward = copy.earned + throughput * rules.rewards_throughput


@lean_kernel
def advance(
    all_rules: np.ndarray,
    table: np.ndarray,
    grid: np.ndarray,
    room_m: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    order: np.ndarray,
    first: np.ndarray,
    ranks: np.ndarray,
    blank: np.ndarray,
    state: np.ndarray,
    links: np.ndarray,
    totals: np.ndarray,
    offered: np.ndarray,
    results: np.ndarray,
    out: np.ndarray,
    windows: np.ndarray,
    events: np.ndarray,
    rings: np.ndarray,
    trails: np.ndarray,
    actions: np.ndarray,
    scratch: np.ndarray,
    mode: int,
) -> int:
    """Step or reset the copies and return -1, or change nothing and return one that cannot step.

    The arrays are those of the handover kernel, of `Layout` and of `User`, and: `blank`, a result
    of zeros; `rings` (copies, delay + history, entries), the reports; and one thread's own
    `scratch`, with `history` more rows than `SCRATCH_ROWS`. Users of a crowd still need `share`.
    """
    rules, layout = all_rules[0], Layout(cells, order, first, ranks)
    refused = first_refused(state, actions, offered.shape[1] or len(cells), mode)
    if refused >= 0:
        return refused

    for start in range(0, len(state), _BLOCK):
        stop = min(start + _BLOCK, len(state))

        # The step that begins at the sample just observed, and the move to the next.
        for i in range(start, stop):
            copy, action = state[i], actions[i, 0]
            user = User(rules, copy, totals[i], table, cells, links[i], windows[i], events[i])
            results[i] = blank[0]
            for link in user.links:
                link.served = link.carried = 0
            copy.acted = mode != RESET and copy.phase == RUNNING
            copy.moved = (
                action != NO_START if mode == RESET else copy.acted or mode == STEP_OR_RESTART
            )
            if copy.acted:
                before, end_us = copy.serving, copy.now_us + rules.step_us
                copy.ignored, copy.earned = False, -copy.reference_dbm
                protocol.request(user, offered[i, action] if offered.shape[1] else action)
                protocol.run(user, end_us, end_us - 1)
                handover.mark_trail(copy, trails[i], copy.rsrp_dbm, copy.serving != before)
                handover.move(copy, rules, room_m)
            elif copy.moved:
                handover.begin(copy, rules, starts, action if mode == RESET else ANY_START)
                copy.now_us, copy.ignored = 0, False
                totals[i] = blank[0]
                channel.begin_channel(user)

        for i in range(start, stop):
            handover.locate(state[i], rules, grid)

        # The new sample, and the timers that are due at its very time.
        for i in range(start, stop):
            copy = state[i]
            user = User(rules, copy, totals[i], table, cells, links[i], windows[i], events[i])
            if copy.moved:
                _measure(user, layout, state[min(i + 1, len(state) - 1)].rows, rings[i], scratch)
                protocol.run(user, copy.now_us, copy.now_us)
            _observe(user, rings[i], offered[i], scratch, out[i])
            if copy.acted and rules.users == 1:
                _pay(rules, copy, sharing.throughput_alone(user.links), totals[i:], results[i:])
    return -1


@lean_kernel
def share(
    all_rules: np.ndarray,
    cells: np.ndarray,
    state: np.ndarray,
    links: np.ndarray,
    totals: np.ndarray,
    offered: np.ndarray,
    results: np.ndarray,
    out: np.ndarray,
    network: np.ndarray,
) -> None:
    """After `advance`, share each network's cells among its users. `network` is scratch."""
    rules = all_rules[0]
    for i in range(len(state)):
        if i % rules.users == 0:
            sharing.survey(cells, state[i : i + rules.users], links[i : i + rules.users], network)
        sharing.inform(state[i], cells, links[i], offered[i], network, out[i])
        if state[i].acted:
            _pay(rules, state[i], sharing.throughput(links[i], network), totals[i:], results[i:])

"""One user's procedures, as timers that run in continuous time.

The channel holds still between two samples, and each timer takes effect at its own microsecond,
so no time depends on the length of a step.
"""

import math
from typing import Any

import numpy as np

from mmwave_gym.nr import events
from mmwave_gym.nr.channel import tune
from mmwave_gym.nr.compiled import inner_rule
from mmwave_gym.nr.events import log
from mmwave_gym.nr.records import (
    COMMAND,
    CONDITIONAL,
    CONNECTED,
    EXECUTING,
    LTM,
    NEVER,
    REESTABLISHING,
    User,
)


@inner_rule
def _next_burst_us(user: User) -> int:
    period_us = user.rules.ssb_period_us
    return (user.copy.now_us // period_us + 1) * period_us


@inner_rule
def _release_candidates(links: np.ndarray) -> None:
    for link in links:
        link.ready_us, link.prepared = NEVER, False


@inner_rule
def _stop_timers(copy: Any) -> None:
    copy.access_us = copy.switch_us = copy.t310_us = copy.command_us = copy.candidate_us = NEVER
    copy.out_of_syncs = copy.in_syncs = 0


@inner_rule
def _connect(user: User) -> None:
    """Begin service on the beam that is tuned in. Link monitoring starts afresh."""
    copy = user.copy
    _stop_timers(copy)
    copy.connection, copy.joined_us, copy.faulted = CONNECTED, copy.now_us, False
    for slot in range(len(user.window)):
        user.window[slot] = copy.sinr
    for link in user.links:
        link.entered_us = NEVER


@inner_rule
def begin_connection(user: User) -> None:
    copy = user.copy
    _release_candidates(user.links)
    _connect(user)
    copy.request_us, copy.indication_us, copy.window_slot = NEVER, 0, 0
    copy.previous_cell, copy.logged = -1, 0


@inner_rule
def _candidate_due_us(rules: Any, link: Any) -> int:
    """When a cell's configuration arrives, or else its execution condition will have held."""
    if not link.prepared:
        return link.ready_us
    if rules.mode != CONDITIONAL:
        return NEVER
    return max(link.ready_us, link.entered_us) + rules.time_to_trigger_us


@inner_rule
def watch_cells(user: User) -> None:
    """The terminal's event A3 (TS 38.331 5.5.4.4), and when its candidates next need attention."""
    copy, links = user.copy, user.links
    if copy.connection == CONNECTED:
        serving, due_us = user.cells[copy.serving], NEVER
        bar_dbm = links[serving].filtered_dbm + user.rules.a3_lead_db
        for cell in range(len(links)):
            link = links[cell]
            leads = link.filtered_dbm > bar_dbm and cell != serving
            link.entered_us = min(link.entered_us, copy.now_us) if leads else NEVER
            due_us = min(due_us, _candidate_due_us(user.rules, link))
        copy.candidate_us = max(due_us, copy.now_us)


@inner_rule
def _hears_commands(user: User) -> bool:
    """While T310 runs, a message waits for a burst at which the link is at Qout or above."""
    return user.copy.t310_us == NEVER or user.copy.sinr >= user.rules.qout


@inner_rule
def _fault(user: User) -> None:
    """TR 36.839 counts the handover under way as failed, even if it goes on to succeed."""
    user.totals.handover_failures_36839 += not user.copy.faulted
    user.copy.faulted = True


@inner_rule
def _fail(user: User, in_handover: bool) -> None:
    copy = user.copy
    if in_handover:
        _fault(user)
        user.totals.handover_failures += 1
    _stop_timers(copy)
    _release_candidates(user.links)
    copy.connection, copy.previous_cell = REESTABLISHING, -1
    copy.access_us = copy.now_us + user.rules.reestablishment_us


@inner_rule
def _execute(user: User, target: int) -> None:
    """Leave the serving cell. That stops T310 and starts T304 (TS 38.331 5.3.5.5.2)."""
    copy, rules = user.copy, user.rules
    if copy.t310_us != NEVER:
        log(user, events.T310_STOP, events.BY_EXECUTION, copy.serving, copy.serving)
    log(user, events.EXECUTION, rules.mode, copy.serving, target)
    user.totals.executions += 1
    copy.earned -= rules.handover_cost + rules.cell_change_cost
    _stop_timers(copy)
    copy.connection, copy.source = EXECUTING, copy.serving
    copy.access_us, copy.t304_us = copy.now_us + rules.interruption_us, copy.now_us + rules.t304_us
    tune(user, target)


@inner_rule
def _complete_handover(user: User) -> None:
    copy, rules, totals = user.copy, user.rules, user.totals
    source, target = user.cells[copy.source], user.cells[copy.serving]
    log(user, events.HANDOVER, rules.mode, copy.source, copy.serving)
    totals.handovers += 1
    totals.handovers_36839 += not copy.faulted
    brief = copy.now_us - copy.joined_us < rules.ping_pong_us
    totals.ping_pongs += brief and target == copy.previous_cell
    copy.previous_cell = source
    if rules.mode == LTM:
        # Its candidates outlast a switch, and the cell that was left takes the target's place.
        user.links[source].ready_us, user.links[source].prepared = copy.now_us, True
        user.links[target].ready_us, user.links[target].prepared = NEVER, False
    else:
        _release_candidates(user.links)
    _connect(user)


@inner_rule
def _access(user: User) -> None:
    """Random access, to a handover's target or to the best cell. It needs an SINR of Qout."""
    copy, links, old = user.copy, user.links, user.copy.serving
    if copy.connection == REESTABLISHING:
        best = 0
        for cell in range(len(links)):
            if links[cell].filtered_dbm > links[best].filtered_dbm:
                best = cell
        tune(user, links[best].best_beam)
        if copy.sinr >= user.rules.qout:
            log(user, events.REESTABLISHED, events.CELL_SELECTION, old, copy.serving)
            _connect(user)
        else:
            tune(user, old)
            copy.access_us = _next_burst_us(user)
    elif copy.sinr >= user.rules.qout:
        _complete_handover(user)
    elif copy.now_us < copy.t304_us:
        _fault(user)
        copy.access_us = min(_next_burst_us(user), copy.t304_us)
    else:
        log(user, events.HANDOVER_FAILURE, events.T304, copy.source, copy.serving)
        _fail(user, True)


@inner_rule
def _switch_beam(user: User) -> None:
    copy = user.copy
    log(user, events.BEAM_SWITCH, events.REQUEST, copy.serving, copy.switching_to)
    user.totals.beam_switches += 1
    copy.earned -= user.rules.handover_cost
    copy.switch_us = NEVER
    tune(user, copy.switching_to)


@inner_rule
def _indicate(user: User) -> None:
    """Compare the mean SINR of two windows with Qout and Qin, and count (TS 38.331 5.3.10)."""
    copy, rules, window = user.copy, user.rules, user.window
    copy.indication_us += rules.indication_period_us
    if copy.connection != CONNECTED:
        return
    slot = copy.window_slot = copy.window_slot + 1 if copy.window_slot + 1 < len(window) else 0
    window[slot] = copy.sinr
    out_sum = in_sum = 0.0
    for age in range(len(window)):
        sinr = window[slot - age]
        out_sum += sinr * (age < rules.out_samples)
        in_sum += sinr * (age < rules.in_samples)
    running = copy.t310_us != NEVER
    if in_sum > rules.qin * rules.in_samples:
        copy.out_of_syncs, copy.in_syncs = 0, copy.in_syncs + 1 if running else 0
        if copy.in_syncs == rules.n311:
            log(user, events.T310_STOP, events.IN_SYNC, copy.serving, copy.serving)
            copy.t310_us, copy.in_syncs = NEVER, 0
    elif out_sum < rules.qout * rules.out_samples:
        copy.out_of_syncs, copy.in_syncs = 0 if running else copy.out_of_syncs + 1, 0
        if copy.out_of_syncs == rules.n310:
            log(user, events.T310_START, events.OUT_OF_SYNC, copy.serving, copy.serving)
            copy.t310_us, copy.out_of_syncs = copy.now_us + rules.t310_us, 0


@inner_rule
def _lose_link(user: User) -> None:
    """T310 has expired. That fails a handover if one was requested, or if event A3 held."""
    copy, cause = user.copy, events.NO_BETTER_CELL
    for link in user.links:
        if link.entered_us != NEVER:
            cause = events.TOO_LATE
    if copy.command_us != NEVER:
        cause = events.IN_PREPARATION
    log(user, events.LINK_FAILURE, cause, copy.serving, copy.serving)
    user.totals.link_failures += 1
    _fail(user, cause != events.NO_BETTER_CELL)


@inner_rule
def _deliver_command(user: User) -> int:
    """The beam to hand over to, or -1 if the command does not get through."""
    copy = user.copy
    if copy.t310_us != NEVER:
        _fault(user)
    if _hears_commands(user):
        return copy.target
    copy.command_us = _next_burst_us(user)
    return -1


@inner_rule
def _attend_candidates(user: User) -> int:
    """Deliver configurations. Return the best beam of the best cell whose condition has held."""
    copy, target, target_dbm = user.copy, -1, np.float32(-np.inf)
    for link in user.links:
        if not link.prepared and link.ready_us <= copy.now_us:
            link.prepared = _hears_commands(user)
            link.ready_us = copy.now_us if link.prepared else _next_burst_us(user)
            if link.prepared:
                log(user, events.PREPARED, user.rules.mode, copy.serving, link.best_beam)
        if _candidate_due_us(user.rules, link) <= copy.now_us and link.filtered_dbm > target_dbm:
            target, target_dbm = link.best_beam, link.filtered_dbm
    return target


@inner_rule
def _prepare_candidate(user: User, cell: int) -> None:
    """A full list gives up its weakest cell."""
    links, listed, weakest = user.links, 0, -1
    for other in range(len(links)):
        if links[other].ready_us != NEVER:
            listed += 1
            if weakest < 0 or links[other].filtered_dbm < links[weakest].filtered_dbm:
                weakest = other
    if listed >= user.rules.max_candidates:
        log(user, events.RELEASED, events.REPLACED, user.copy.serving, links[weakest].best_beam)
        links[weakest].ready_us, links[weakest].prepared = NEVER, False
    links[cell].ready_us = user.copy.now_us + user.rules.preparation_us


@inner_rule
def _take_request(user: User) -> None:
    copy, rules, beam = user.copy, user.rules, user.copy.requested
    copy.request_us = NEVER
    cell = user.cells[beam]
    link, connected = user.links[cell], copy.connection == CONNECTED
    awaited = rules.mode == LTM and link.ready_us != NEVER and not link.prepared
    if beam == copy.serving:
        return
    if connected and cell == user.cells[copy.serving]:
        if copy.switch_us == NEVER or beam != copy.switching_to:
            copy.switching_to, copy.switch_us = beam, copy.now_us + rules.beam_switch_us
    elif not connected or copy.command_us != NEVER or awaited:
        cause = events.IN_PREPARATION if connected else events.IN_OUTAGE
        log(user, events.IGNORED, cause, copy.serving, beam)
        user.totals.ignored_requests += 1
        copy.ignored = True
    elif link.ready_us == NEVER:
        log(user, events.PREPARATION, rules.mode, copy.serving, beam)
        user.totals.preparations += 1
        if rules.mode == COMMAND:
            copy.target, copy.command_us = beam, copy.now_us + rules.preparation_us
        else:
            _prepare_candidate(user, cell)
    elif rules.mode == LTM:
        # A cell switch command is a MAC control element, as a beam switch is.
        copy.target, copy.command_us = beam, copy.now_us + rules.beam_switch_us


@inner_rule
def request(user: User, beam: int) -> None:
    """Ask for a beam. Naming the one that serves asks for nothing, whatever happens next."""
    copy = user.copy
    if beam != copy.serving:
        copy.requested, copy.request_us = beam, copy.now_us + user.rules.delay_rest_us


@inner_rule
def _pass_time(user: User, until_us: int) -> None:
    """Serve the user as things stand. Without a connection, the RSRP counts as the floor."""
    copy, rules, totals = user.copy, user.rules, user.totals
    span_us, copy.now_us = until_us - copy.now_us, until_us
    if span_us == 0:
        return
    part, rsrp_dbm = span_us / rules.step_us, np.float64(rules.floor_dbm)
    if copy.connection == CONNECTED:
        link, rsrp_dbm = user.links[user.cells[copy.serving]], copy.rsrp_dbm
        link.served += part
        link.carried += part * min(math.log2(1 + copy.sinr), rules.max_bits_per_hz)
    if copy.connection == EXECUTING:
        totals.interruption_ms += span_us / 1000
    elif copy.connection == REESTABLISHING or copy.sinr < rules.qout:
        totals.outage_ms += span_us / 1000
    totals.mean_rsrp_dbm += part * rsrp_dbm / copy.steps
    if not rules.rewards_throughput:
        copy.earned += part * rsrp_dbm


@inner_rule
def run(user: User, until_us: int, last_due_us: int) -> None:
    """Go on to a time. The timers that are due by `last_due_us` take effect on the way."""
    copy = user.copy
    while True:
        due_us = min(copy.access_us, copy.switch_us, copy.indication_us, copy.t310_us)
        due_us = min(due_us, copy.command_us, copy.candidate_us, copy.request_us)
        _pass_time(user, min(due_us, until_us))
        if due_us > last_due_us:
            return
        target = -1
        if due_us == copy.access_us:
            _access(user)
        elif due_us == copy.switch_us:
            _switch_beam(user)
        elif due_us == copy.indication_us:
            _indicate(user)
            continue
        elif due_us == copy.t310_us:
            _lose_link(user)
        elif due_us == copy.command_us:
            target = _deliver_command(user)
        elif due_us == copy.candidate_us:
            target = _attend_candidates(user)
        else:
            _take_request(user)
        if target >= 0:
            _execute(user, target)
        watch_cells(user)

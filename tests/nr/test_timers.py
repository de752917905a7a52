"""Each timer and how they interact, on timelines worked out by hand."""

from functools import partial

import numpy as np
import pytest

from tests.nr.timelines import BAD, GOOD, MIDDLING, Timeline

CAP = 7.4
ALL_BAD = dict.fromkeys(range(6), BAD)


@pytest.fixture(params=[20, 10, 5], ids="{} ms".format)
def timeline(request):
    """Every timeline holds at the usual step, at half of it, and at a quarter."""
    return partial(Timeline, step_ms=request.param)


def test_a_beam_switch_takes_3_ms_and_interrupts_nothing(timeline):
    run = timeline({}, {100: 1})
    assert run.events == [(103, "beam_switch", "request", 0, 0, 0, 1)]
    assert run.counts("beam_switches", "handovers", "interruption_ms") == (1, 0, 0)


def test_the_reward_is_the_rate_over_the_uninterrupted_part_of_a_step():
    run = Timeline({}, {20: 2, 200: 3}, length_ms=240)
    weak = np.log2(1 + 10 ** ((-100 + 174 - 10 * np.log10(120e3) - 10) / 10))
    # The command arrives at 70 ms, and the target serves from 110 ms.
    assert run.rewards[:7] == pytest.approx([CAP] * 3 + [CAP / 2, 0, weak / 2, weak], rel=1e-5)
    assert run.totals["mean_throughput"] == pytest.approx(np.mean(run.rewards))


def test_a_handover_is_prepared_and_then_interrupts(timeline):
    run = timeline({}, {100: 3})
    assert run.events == [
        (100, "preparation", "command", 0, 1, 0, 3),
        (150, "execution", "command", 0, 1, 0, 3),
        (190, "handover", "command", 0, 1, 0, 3),
    ]
    assert run.conventions == (1, 0, 1, 0)
    assert run.counts("interruption_ms", "outage_ms") == (40, 0)


@pytest.mark.parametrize("step_ms", [5, 20, 50, 100, 500])
def test_a_report_is_acted_on_its_delay_after_it_was_measured(step_ms):
    run = Timeline({500: {2: -60}}, {}, step_ms, report_delay_ms=30)
    seen_ms = int(step_ms * (run.task.latest_report_dbm(run.observations)[:, 2] > -65).argmax())
    run = Timeline({500: {2: -60}}, {seen_ms: 2}, step_ms, report_delay_ms=30)
    assert [event.time_ms for event in run.events] == [530, 580, 620]


def test_requests_for_other_cells_are_ignored_until_the_handover_is_over(timeline):
    run = timeline({}, {100: 2, 120: 4, 140: 1, 160: 3, 180: 0, 200: 3})
    assert run.log == [
        (100, "preparation", "command"),
        (120, "ignored", "preparation"),
        (143, "beam_switch", "request"),
        (150, "execution", "command"),
        (160, "ignored", "outage"),
        (180, "ignored", "outage"),
        (190, "handover", "command"),
        (203, "beam_switch", "request"),
    ]
    assert run.ignored == [120, 160, 180]
    assert run.task.status(run.observations)["request_ignored"].sum() == 3
    assert run.totals["ignored_requests"] == 3


def test_the_observation_shows_the_procedure():
    run = Timeline({}, {20: 2}, length_ms=140)
    status = run.task.status(run.observations)
    assert status["command_pending"].tolist() == [0, 0, 1, 1, 0, 0, 0, 0, 0]
    assert status["executing"].tolist() == [0, 0, 0, 0, 1, 1, 0, 0, 0]
    assert run.task.preparation(run.observations)[2].tolist() == [0, 0.5, 0]
    assert run.task.staying_action(run.observations).tolist() == [0] * 4 + [2] * 5


def test_t310_expires_and_the_link_is_reestablished_in_the_best_cell(timeline):
    run = timeline({200: {0: BAD, 1: BAD, 5: -90}}, {1400: 2}, reestablishment_ms=300)
    assert run.log == [
        (200, "t310_start", "out_of_sync"),
        (1200, "link_failure", "too_late"),
        (1400, "ignored", "outage"),
        (1500, "reestablished", "cell_selection"),
    ]
    assert run.events[-1].to_beam == 5
    assert run.conventions == (0, 1, 0, 1)
    assert run.counts("link_failures", "outage_ms") == (1, 1300)


def test_a_hole_in_coverage_is_no_handover_failure_and_lasts_until_a_cell_is_heard(timeline):
    run = timeline({200: ALL_BAD, 2500: {0: GOOD}}, {})
    assert run.log[1:] == [
        (1200, "link_failure", "no_better_cell"),
        (2500, "reestablished", "cell_selection"),
    ]
    assert run.conventions == (0, 0, 0, 0)


def test_n310_and_n311_count_indications_in_a_row(timeline):
    script = {100: {0: BAD}, 140: {0: GOOD}, 160: {0: BAD}}  # two, a break, and then many
    script |= {400: {0: GOOD}, 420: {0: BAD}, 500: {0: GOOD}}  # one, a break, and then many
    run = timeline(script, {}, n310=3, n311=2)
    assert run.log == [(200, "t310_start", "out_of_sync"), (520, "t310_stop", "in_sync")]


def test_between_qout_and_qin_t310_neither_starts_nor_stops(timeline):
    run = timeline({100: {0: MIDDLING}, 300: {0: BAD}, 400: {0: MIDDLING}}, {}, length_ms=1400)
    assert run.log == [(300, "t310_start", "out_of_sync"), (1300, "link_failure", "no_better_cell")]


def test_the_link_is_judged_over_its_windows(timeline):
    # One good sample outweighs nine bad ones. At -4.8 dB, four of five must be good for Qin.
    script = {200: {0: BAD}, 600: {0: -118}}
    run = timeline(script, {}, t_evaluate_out_ms=200, t_evaluate_in_ms=100)
    assert run.log == [(380, "t310_start", "out_of_sync"), (660, "t310_stop", "in_sync")]


def test_a_beam_switch_can_save_the_link(timeline):
    run = timeline({200: {0: BAD}}, {300: 1})
    assert [event.time_ms for event in run.events] == [200, 303, 320]
    assert run.counts("link_failures", "outage_ms") == (0, 103)


def test_t310_does_not_survive_a_handover_and_only_tr_36839_calls_that_a_failure(timeline):
    run = timeline({200: {0: BAD}, 300: {0: MIDDLING}}, {400: 2})
    assert run.log == [
        (200, "t310_start", "out_of_sync"),
        (400, "preparation", "command"),
        (450, "t310_stop", "execution"),
        (450, "execution", "command"),
        (490, "handover", "command"),
    ]
    assert run.conventions == (1, 0, 0, 1)


def test_the_new_cell_gets_a_whole_t310(timeline):
    run = timeline({200: {0: BAD}, 300: {0: MIDDLING}, 600: ALL_BAD}, {400: 2}, length_ms=1700)
    assert run.log[-2:] == [
        (600, "t310_start", "out_of_sync"),
        (1600, "link_failure", "no_better_cell"),
    ]


def test_a_command_waits_while_the_link_is_under_qout(timeline):
    run = timeline({200: {0: BAD}, 700: {0: MIDDLING}}, {400: 2})
    assert run.log[-2:] == [(700, "execution", "command"), (740, "handover", "command")]
    lost = timeline({200: {0: BAD}}, {400: 2})
    assert lost.log[2] == (1200, "link_failure", "preparation")
    assert lost.conventions == (0, 1, 0, 1)


def test_a_weak_target_is_tried_until_t304_expires(timeline):
    late = timeline({0: {2: BAD}, 300: {2: -80}}, {100: 2})
    assert late.log[-1] == (300, "handover", "command")
    assert (late.conventions, late.totals["interruption_ms"]) == ((1, 0, 0, 1), 150)
    never = timeline({0: {2: BAD}}, {100: 2})
    assert never.log[-2:] == [
        (350, "handover_failure", "t304"),
        (1350, "reestablished", "cell_selection"),
    ]
    assert never.conventions == (0, 1, 0, 1)
    assert never.counts("link_failures", "interruption_ms", "outage_ms") == (0, 200, 1000)


@pytest.mark.parametrize(
    ("requests", "ping_pongs"),
    [({0: 2, 980: 0}, 1), ({0: 2, 1000: 0}, 0), ({0: 2, 200: 4, 400: 0}, 0), ({0: 2}, 0)],
)
def test_a_ping_pong_is_a_return_within_a_second(timeline, requests, ping_pongs):
    assert timeline({}, requests).counts("handovers", "ping_pongs") == (len(requests), ping_pongs)


def test_the_terminal_executes_once_the_condition_has_held(timeline):
    # A lead of 6 dB is not over offset and hysteresis, and 7 dB must last 100 ms without a break.
    script = {300: {3: -64}, 400: {3: -63}, 480: {3: -70}, 500: {3: -63}}
    run = timeline(script, {100: 2, 120: 4}, mode="conditional", time_to_trigger_ms=100)
    assert run.log == [
        (100, "preparation", "conditional"),
        (120, "preparation", "conditional"),
        (150, "prepared", "conditional"),
        (170, "prepared", "conditional"),
        (600, "execution", "conditional"),
        (640, "handover", "conditional"),
    ]
    assert run.events[-1].to_beam == 3
    assert not run.task.preparation(run.observations)[-1].any()


def test_the_condition_is_timed_from_the_configuration_and_only_for_candidates(timeline):
    script = {100: {2: -60, 4: -50}}
    run = timeline(script, {400: 2}, mode="conditional", time_to_trigger_ms=64)
    assert [(event.time_ms, event.to_cell) for event in run.events[-2:]] == [(514, 1), (554, 1)]


def test_a_candidate_saves_a_link_that_no_command_would_reach(timeline):
    script, quickly = {200: {0: BAD, 1: BAD}}, {"time_to_trigger_ms": 40}
    early = timeline(script, {0: 2}, mode="conditional", **quickly)
    assert (early.log[-1], early.conventions) == ((280, "handover", "conditional"), (1, 0, 1, 0))
    late = timeline(script, {200: 2}, mode="conditional", **quickly)
    assert late.log[2] == (1200, "link_failure", "too_late")


def test_a_full_list_of_candidates_gives_up_its_weakest(timeline):
    run = timeline({}, {0: 2, 100: 4}, mode="conditional", max_candidates=1)
    assert run.events[3] == (100, "released", "replaced", 0, 1, 0, 2)
    assert run.task.preparation(run.observations)[-1].tolist() == [0, 0, 1]


def test_ltm_prepares_ahead_switches_quickly_and_keeps_its_candidates(timeline):
    run = timeline({}, {0: 2, 20: 2, 40: 4, 200: 3, 300: 4, 400: 0}, mode="ltm")
    assert run.log[:3] == [
        (0, "preparation", "ltm"),
        (20, "ignored", "preparation"),
        (40, "preparation", "ltm"),
    ]
    done = [(e.time_ms, e.cause, e.to_beam) for e in run.events if e.kind == "handover"]
    assert done == [(228, "ltm", 3), (328, "ltm", 4), (428, "ltm", 0)]
    assert run.counts("preparations", "interruption_ms") == (2, 75)


def test_a_full_log_keeps_the_latest_events():
    run = Timeline({}, {0: 2, 200: 4}, keywords={"event_log": 4})
    assert [event.time_ms for event in run.events] == [90, 200, 250, 290]

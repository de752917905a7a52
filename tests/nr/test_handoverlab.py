"""Our filter, triggers and failures beside handoverlab's, on identical traces."""

import math

import gymnasium as gym
import numpy as np
import pytest
from scipy.signal import lfilter

from mmwave_agents.nr.rules import CellRule, RuleSettings
from mmwave_gym import Procedures, Recording

hl = pytest.importorskip("handoverlab")

CELLS, STEP_S, STEPS = 3, 0.02, 1000
# Where the two model the same thing. `TestDifferences` takes these away one by one.
OURS = {"preparation_ms": 60, "t_evaluate_out_ms": 0, "t_evaluate_in_ms": 0}
THEIRS = {"prep_s": 0.06, "qout_window_s": 1e-6, "qin_window_s": 1e-6, "rlm_holdoff_s": 0.0}
KINDS = {
    "preparation": "report",
    "execution": "exec",
    "handover": "attach",
    "link_failure": "failure",
    "handover_failure": "failure",
    "reestablished": "reestablish",
}


def wandering(users):
    """(steps, users, cells): slow shadowing, with jitter, that often takes a link under Qout."""
    draws = np.random.default_rng(0).normal(size=(2, STEPS + 300, users, CELLS))
    slow = lfilter([math.sqrt(1 - 0.99**2)], [1, -0.99], draws[0], axis=0)
    return np.round((-100 + 9 * slow + draws[1])[300:].clip(-135, -50) * 64) / 64


def theirs(trace, rule, **protocol):
    """Each user's (ms, event, cell), and the filter at the end."""
    from handoverlab.channel.source import Chunk
    from handoverlab.engine.core import Engine

    steps, users, _ = trace.shape
    # The noise of one 120 kHz resource element, and every other cell on the air at full power.
    radio = {"carrier_ghz": 30, "bandwidth_mhz": 0.12, "noise_figure_db": 10, "isolation": 1.0}
    timing = {"step_s": STEP_S, "l1_period_s": STEP_S, "t304_s": 0.2}
    scenario = {
        "layout": {"kind": "open_area", "area_m": [60, 60], "sites": [[9, 9], [50, 9], [30, 50]]},
        "radio": radio,
        "protocol": timing | THEIRS | protocol,
        "mobility": {"users": users},
        "run": {"duration_s": steps * STEP_S, "warmup_s": 0.0},
    }
    world = hl.build_world(hl.Scenario.from_dict(scenario), 0)
    world.bg_load[:] = 1
    engine = Engine(world, rule, log_events="full")
    engine.advance(Chunk.from_rsrp(0, trace, 1))
    logs = [[] for _ in range(users)]
    for row in engine.trace:
        if row["event"] in KINDS.values():
            logs[row["ue"]].append((round(1000 * row["t"]), row["event"], row["cell"]))
    return logs, engine.meas


def ours(trace, settings, **procedures):
    """The same, and the rule's filter as well as the terminal's."""
    steps, users, _ = trace.shape
    power = trace.transpose(1, 0, 2).reshape(-1, CELLS)
    sequence = np.arange(users).repeat(steps)
    env = gym.make_vec(
        "BeamHO-Recorded-v0",
        users,
        recording=Recording(power, sequence=sequence, cell=range(CELLS), step_s=STEP_S),
        procedures=OURS | {"quantised": False, "report_delay_ms": 0} | procedures,
        split="all",
        privileged=True,
        event_log=5000,
    )
    rule, state = CellRule(env.task, None, settings), None
    observations, info = env.reset(seed=0, options={"start": np.arange(users)})
    for _ in range(steps):
        actions, state = rule.predict(observations, state)
        filtered_dbm = info["filtered_dbm"]
        observations, *_, info = env.step(actions)
    logs = [
        [
            (event.time_ms, KINDS[event.kind], event.to_cell)
            for event in env.events(user)
            if event.kind in KINDS and event.time_ms <= 1000 * (steps - 1) * STEP_S
        ]
        for user in range(users)
    ]
    return logs, state[0], filtered_dbm


def until_failure(log, kinds=("report", "exec", "attach")):
    """The two choose the cell after a failure at different times, and may part ways there."""
    kept = []
    for time_ms, kind, cell in log:
        if kind == "failure":
            return [*kept, (time_ms, kind)]
        if kind in kinds:
            kept.append((time_ms, kind, cell))
    return kept


@pytest.mark.parametrize(
    ("k", "offset_db", "trigger_ms", "counts"),
    [(4, 2, 320, (1, 1)), (0, 3, 40, (1, 1)), (8, 1, 0, (3, 2))],
)
def test_filter_triggers_handovers_and_failures_agree(k, offset_db, trigger_ms, counts):
    trace, timers = wandering(100), dict(zip(("n310", "n311"), counts, strict=True))
    # Half a step of the trace's grid keeps leads off the very threshold.
    offset_db += 1 / 128
    expected, their_filter = theirs(trace, hl.A3(offset_db, trigger_ms / 1000), l3_k=k, **timers)
    settings = RuleSettings(k, 480, offset_db, trigger_ms)
    logs, *filters = ours(
        trace, settings, filter_coefficient=k, measurement_period_ms=480, **timers
    )
    for our_filter in filters:
        np.testing.assert_allclose(our_filter, their_filter, atol=1e-3)
    compared = list(map(until_failure, logs))
    assert compared == list(map(until_failure, expected))
    kinds = [event[1] for log in compared for event in log]
    assert kinds.count("attach") > 50 and kinds.count("failure") > 5


def test_conditional_executions_agree():
    # Both prepare every other cell at once. Ours takes a step for each request, and a cell that
    # was left stays unprepared for longer in theirs, so first executions are compared.
    trace = wandering(100)
    trace[:10] = [-90, -100, -100]
    rule = hl.CHO(o_prep_db=-100, o_exec_db=3 + 1 / 128, ttt_exec_s=0.08)
    terminal = {"filter_coefficient": 1, "measurement_period_ms": 480, "time_to_trigger_ms": 80}
    terminal |= {"mode": "conditional", "a3_offset_db": 2 + 1 / 128, "hysteresis_db": 1}
    both = ours(trace, RuleSettings(0, 480, -100, 0), **terminal)[0], theirs(trace, rule, l3_k=1)[0]
    first, expected = ([until_failure(log, ("exec", "attach"))[:2] for log in one] for one in both)
    assert first == expected
    assert sum(len(log) == 2 for log in first) > 90


class TestDifferences:
    @staticmethod
    def trace(*changes):
        trace = np.tile([-100.0, -139.0, -139.0], (STEPS, 1, 1))
        for time_ms, powers in changes:
            trace[time_ms // 20 :] = powers
        return trace

    def test_their_timers_wait_for_the_next_tick(self):
        trace, rule = self.trace((200, [-100, -96, -139])), RuleSettings(0, 480, 3, 0)
        assert ours(trace, rule, preparation_ms=50)[0][0][1] == (250, "exec", 1)
        assert theirs(trace, hl.A3(3, 0), l3_k=0, prep_s=0.05)[0][0][1] == (260, "exec", 1)

    def test_their_link_quality_decays_where_our_window_slides(self):
        trace, noise_dbm = self.trace((200, [-130, -139, -139])), Procedures().noise_dbm
        log = ours(trace, RuleSettings(), t_evaluate_out_ms=200, t_evaluate_in_ms=100)[0][0]
        assert log[0][:2] == (200 + 180 + 1000, "failure")
        before, after = 10 ** ((np.array([-100, -130]) - noise_dbm) / 10)
        decay_ms = 200 * math.log((before - after) / (10**-0.8 - after))
        log = theirs(trace, hl.A3(), qout_window_s=0.2, qin_window_s=0.1)[0][0]
        assert log[0][:2] == (pytest.approx(200 + decay_ms + 1000, abs=20), "failure")

    def test_they_choose_the_next_cell_at_the_failure_and_we_at_the_end_of_the_search(self):
        trace = self.trace((200, [-130, -139, -139]), (1500, [-130, -139, -100]))
        assert ours(trace, RuleSettings())[0][0][1] == (2200, "reestablish", 2)
        assert theirs(trace, hl.A3())[0][0][1] == (2200, "reestablish", 0)

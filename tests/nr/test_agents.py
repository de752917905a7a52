"""The rules under NR procedures, their tuning, and their KPIs."""

import json

import gymnasium as gym
import numpy as np
import pytest

import mmwave_agents
from mmwave_agents.cli import main
from mmwave_agents.evaluation import play
from mmwave_agents.handover.a3 import A3Rule, A3Settings
from mmwave_agents.nr.rules import CellRule, RuleSettings
from mmwave_agents.nr.scoring import PlayedEpisodes
from mmwave_gym import Recording
from mmwave_gym.nr.records import RESULT
from tests.nr.timelines import scripted

NR, PLAIN = "BeamHO-MadridNR-v0", "BeamHO-Madrid-v0"
SHORT = {"samples": 16_000}


def events(script, settings, step_ms=20, **procedures):
    env = scripted(script, step_ms, 1500, procedures=procedures)
    # It is made for another step, so that a timer which was not rescaled would show.
    rule = CellRule(scripted({}, 100).unwrapped.task, None, settings).for_task(env.unwrapped.task)
    (observation, _), state, ended = env.reset(seed=0), None, False
    while not ended:
        action, state = rule.predict(observation, state)
        observation, _, _, ended, _ = env.step(action)
    return [(event.time_ms, event.kind, event.to_beam) for event in env.unwrapped.events()]


@pytest.mark.parametrize("step_ms", [20, 10])
class TestTimelines:
    def test_a_cell_must_lead_for_the_whole_time_to_trigger(self, step_ms):
        script = {100: {3: -66}, 240: {3: -68}, 260: {3: -66}}
        log = events(script, RuleSettings(0, 480, 2, 160), step_ms)
        assert log == [(420, "preparation", 3), (470, "execution", 3), (510, "handover", 3)]

    def test_the_filter_halves_a_gap_in_each_measurement_period(self, step_ms):
        # From 30 dB under the serving cell to 10 dB over it: 0.1 dB over after two periods.
        log = events({100: {2: -60}}, RuleSettings(4, 200, -0.1, 0), step_ms, quantised=False)
        assert log[0] == (100 + 400 - step_ms, "preparation", 2)

    def test_a_beam_of_the_cell_needs_no_handover(self, step_ms):
        settings = RuleSettings(beam_hysteresis_db=2, beam_trigger_ms=40)
        assert events({100: {1: -68}, 200: {1: -66}}, settings, step_ms) == [
            (243, "beam_switch", 1)
        ]

    def test_ltm_prepares_early_and_switches_on_the_lead(self, step_ms):
        script = {100: {4: -78}, 400: {4: -60}}
        assert events(script, RuleSettings(0, 480, 3, 0), step_ms, mode="ltm") == [
            (100, "preparation", 4),
            (150, "prepared", 4),
            (403, "execution", 4),
            (428, "handover", 4),
        ]


def test_a_standing_user_does_not_keep_handing_over():
    rule = CellRule(gym.make(NR).unwrapped.task, None, RuleSettings())
    still = {"speed_m_s": 0, "procedures": {"blockages_per_s": 0}}
    handovers = play(rule, NR, 50, **still).totals["handovers"]
    assert handovers.max() <= 2 and handovers.mean() < 0.2


@pytest.mark.parametrize("mode", ["command", "conditional", "ltm"])
def test_the_tuned_rule_beats_the_untuned_ones_and_is_saved(mode, tmp_path):
    mmwave_agents.train("a3-tuned", NR, options=SHORT, procedures=mode).save(tmp_path / "a3.npz")
    tuned = mmwave_agents.load(tmp_path / "a3.npz")
    assert tuned.task.settings.procedures.mode == mode
    others = (
        mmwave_agents.train("3gpp", NR, procedures=mode),
        CellRule(tuned.task, None, RuleSettings()),
    )
    returns = [play(agent, NR, 40).returns.mean() for agent in (tuned, *others)]
    assert returns[0] > max(returns[1:])


def test_the_load_aware_rule_lifts_the_worst_off_in_a_crowd(tmp_path):
    mmwave_agents.train("load-aware", NR, options={"samples": 64_000}).save(tmp_path / "load.npz")
    aware, strongest = (
        mmwave_agents.evaluate(agent, NR, users=50)["throughput_5th_percentile_mbps"]
        for agent in (mmwave_agents.load(tmp_path / "load.npz"), mmwave_agents.train("3gpp", NR))
    )
    assert aware.mean > 1.1 * strongest.mean


def test_kpis_are_ratios_of_totals():
    totals = np.zeros(2, RESULT)
    for name, values in {
        **{"handovers": (6, 2), "handover_failures": (2, 0), "ping_pongs": (1, 1)},
        **{"handovers_36839": (4, 2), "handover_failures_36839": (4, 0), "executions": (8, 2)},
        **{"interruption_ms": (520, 80), "outage_ms": (0, 1200), "mean_throughput": (1, 4)},
    }.items():
        totals[name] = values
    task, steps = gym.make(NR).unwrapped.task, np.array([1000, 2000])
    kpis = PlayedEpisodes(task=task, steps=steps, returns=steps, group=steps, totals=totals).kpis()
    expected = {
        **{"handovers_per_minute": 8, "ping_pong_share": 0.25, "throughput_mbps": 300},
        **{"handover_failure_share": 0.2, "handover_failure_share_36839": 0.4},
        **{"interruption_ms": 60, "interruption_share": 0.01, "outage_share": 0.02},
    }
    assert {name: kpis[name].mean for name in expected} == pytest.approx(expected)
    assert kpis["link_failures_per_minute"] == (0, 0, pytest.approx(3.69))


@pytest.mark.parametrize("users", [1, 4])
def test_a_recording_is_scored_once_for_each_sample(users):
    lengths = [30, 7, 12, 50, 9, 21]
    power = np.random.default_rng(0).normal(-80, 8, (sum(lengths), 4))
    sequence = np.repeat(np.arange(6), lengths)
    data = {"recording": Recording(power, sequence=sequence, cell=[0, 1, 0, 1], step_s=0.1)}
    rule = mmwave_agents.train("a3-tuned", "BeamHO-Recorded-v0", procedures="ltm", **data)
    played = play(rule, "BeamHO-Recorded-v0", split="all", users=users, **data)
    assert played.steps.tolist() == lengths
    np.testing.assert_allclose(played.returns, played.totals["mean_throughput"] * lengths)
    assert played.returns.min() > 0


def test_agents_cross_between_environments_with_and_without_procedures(tmp_path):
    plain, nr = (mmwave_agents.train("3gpp", env_id) for env_id in (PLAIN, NR))
    assert mmwave_agents.evaluate(plain, NR, 3) == mmwave_agents.evaluate(nr, NR, 3)
    assert mmwave_agents.evaluate(nr, PLAIN, 3, procedures=False) == (
        mmwave_agents.evaluate(plain, PLAIN, 3)
    )
    assert "regret" not in mmwave_agents.evaluate(plain, PLAIN, 2, procedures="ltm")
    assert play(nr, NR, 1, procedures={"ssb_period_ms": 10}).task.step_s == 0.01
    A3Rule(plain.task, None, A3Settings(1, 3, 0, 0)).for_task(nr.task).save(tmp_path / "a3.npz")
    assert isinstance(mmwave_agents.load(tmp_path / "a3.npz"), A3Rule)


def test_what_cannot_work_is_refused_with_its_cause():
    rule = CellRule(gym.make(NR).unwrapped.task, None, RuleSettings())
    for call, message in [
        (lambda: mmwave_agents.train("staged", NR), "train it without procedures"),
        (lambda: mmwave_agents.train("load-aware", PLAIN), "need procedures=True"),
        (lambda: mmwave_agents.evaluate(rule, PLAIN, procedures=False), "pass procedures=True"),
        (lambda: mmwave_agents.evaluate(rule, NR, candidates=4), "candidates=4"),
        (lambda: mmwave_agents.improve(rule, NR), "procedures"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_change_to_an_agents_procedures_keeps_the_others():
    agent = mmwave_agents.train("3gpp", NR, procedures={"mode": "ltm", "n310": 3})
    for given, kept in (({"t310_ms": 500}, ("ltm", 3)), ("command", ("command", 3))):
        found = play(agent, NR, 1, episode_steps=5, procedures=given).task.settings.procedures
        assert (found.mode, found.n310) == kept


def test_a_crowd_is_not_scored_on_clones():
    short = Recording(np.full((100, 4), -70.0), cell=[0, 0, 1, 1], step_s=0.02)
    data = {"env_id": "BeamHO-Recorded-v0", "recording": short, "procedures": True}
    with pytest.raises(ValueError, match="a crowd of 8 needs as many pieces"):
        mmwave_agents.evaluate(mmwave_agents.train("3gpp", **data), users=8, **data)


def test_the_command_sets_procedures(capsys):
    settings = ["--set", 'procedures={"mode": "ltm", "ltm_execution_ms": 21}']
    assert not main(["evaluate", "3gpp", NR, "--episodes", "2", "--json", *settings])
    assert json.loads(capsys.readouterr().out)["interruption_ms"]["mean"] == pytest.approx(
        21, abs=1
    )


def test_the_example_learns_a_shared_policy(example):
    rows = [line.split() for line in example("shared_policy.py", "--quick").splitlines()]
    mbps = {row[0]: float(row[1]) for row in rows if row and row[0] in ("ppo", "3gpp")}
    # Choosing at random among the reported beams gets under half.
    assert mbps["ppo"] > 0.85 * mbps["3gpp"]

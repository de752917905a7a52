import json
import sys
from pathlib import Path

import numpy as np
import pytest

from mmwave_agents import evaluate, load, pretrained, shipped, train
from mmwave_agents.benchmark import benchmark, jobs
from mmwave_agents.benchmark.cases import CASES
from mmwave_agents.catalogue import find
from mmwave_agents.cli import main
from mmwave_agents.intervals import Estimate, over_seeds
from mmwave_gym import Recording

HANDOVER = "BeamHO-Recorded-v0"
FACTORY = """
import numpy as np

class Always:
    def __init__(self, beam):
        self.beam = beam

    def predict(self, observations, state=None, episode_start=None, deterministic=True):
        return np.full(len(observations), self.beam), None

def make(env_id, seed, **env_kwargs):
    assert env_kwargs["split"] == "train"
    return Always(seed) if env_id.startswith("BeamIA") else None
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture(scope="module")
def drive():
    rng = np.random.default_rng(0)
    power_db = -80 + rng.normal(size=(30, 60, 8)).cumsum(axis=1).reshape(-1, 8)
    return Recording(power_db + rng.normal(0, 2, power_db.shape), sequence=np.arange(1800) // 60)


def by_agent(results):
    return {row.agent: row for row in results.rows}


def test_scores_are_those_of_evaluate_and_regret_is_paired():
    rows = by_agent(benchmark(["los-7-fixed"], only=["deepia-paper"], episodes=4000))
    assert list(rows) == ["deepia-paper", "bayes"]
    assert (rows["bayes"].knows_model, rows["deepia-paper"].knows_model) == (True, False)
    agent = pretrained("deepia-paper", "BeamIA-LoS-v0")
    alone = evaluate(agent, "BeamIA-LoS-v0", 4000, probes=agent.probes)
    kpis, limit = rows["deepia-paper"].kpis, rows["bayes"].kpis
    assert kpis["accuracy"] == alone["accuracy"]
    assert kpis["regret"].mean == pytest.approx(limit["accuracy"].mean - alone["accuracy"].mean)
    assert limit["regret"] == (0, 0, 0)


def test_a_guest_keeps_its_view_but_not_its_costs(drive):
    guest = train("3gpp", HANDOVER, recording=drive, candidates=2, handover_cost=0, noise_db=9)
    rows = by_agent(benchmark(["handover"], {"twin": guest}, only=["3gpp"], recording=drive))
    assert rows["twin"].kpis == rows["3gpp"].kpis
    ours, tuned = rows["twin"].kpis, rows["a3-tuned"].kpis
    assert ours["regret_share"].mean == pytest.approx(ours["regret"].mean / tuned["regret"].mean)


def test_a_factory_joins_from_the_command_line(capsys):
    Path("my_own_agents.py").write_text(FACTORY)
    np.save("power.npy", np.tile([-60.0, -63, -70], (100, 1)))
    command = "benchmark --recording power.npy --agent my_own_agents:make --only cbs --seeds 2"
    assert main(command.split()) == 0
    assert "my_own_agents:make is left out of recording-handover" in capsys.readouterr().out
    saved = json.loads(Path("results/benchmark/results.json").read_text())["results"]
    mine = next(row for row in saved if row["agent"] == "my_own_agents:make")
    assert [kpis["power_loss_db"]["mean"] for kpis in mine["seeds"]] == [0, 3]
    assert mine["kpis"]["power_loss_db"]["mean"] == 1.5
    assert Path("results/benchmark/sweep.png").stat().st_size > 5000


def test_finished_work_is_kept_and_other_work_is_not_mistaken_for_it(drive, monkeypatch):
    def run(steps):
        options = {"deepia": {"steps": steps, "variation": 0}}
        return benchmark("sweep", only=["deepia"], options=options, recording=drive, budget=3)

    first = run(20)
    agent = load("results/benchmark/agents/recording-sweep-deepia-0.npz")
    assert evaluate(agent, "BeamIA-Recorded-v0", recording=drive) == first.rows[0].kpis
    monkeypatch.setattr(jobs.Job, "run", lambda *_: sys.exit("ran again"))
    assert run(20).json() == first.json()
    with pytest.raises(SystemExit, match="ran again"):
        run(21)


def test_each_mode_meets_the_users_procedures_and_a_guest_brings_its_own(drive):
    timed = Recording(drive.power_db, sequence=drive.sequence, cell=np.arange(8) // 2, step_s=0.02)
    guest = train("a3-tuned", HANDOVER, recording=timed, procedures="ltm")
    slow = {"execution_ms": 80, "ltm_execution_ms": 60, "interference": False}
    rows = by_agent(benchmark((), {"mine": guest}, only="3gpp", recording=timed, procedures=slow))
    interruption_ms = {
        name: round(row.kpis["interruption_ms"].mean, -1) for name, row in rows.items()
    }
    # The tuned rule seldom hands over, and an episode's end may cut that short.
    assert 40 < interruption_ms.pop("a3-tuned") <= 80
    assert interruption_ms == {"3gpp": 80, "mine": 60}
    assert "but procedures={'execution_ms': 80" in rows["mine"].case.title
    plain = benchmark(
        "handover",
        {"mine": train("3gpp", HANDOVER, recording=timed, procedures=True)},
        only="3gpp",
        recording=timed,
    )
    assert by_agent(plain)["mine"].kpis == by_agent(plain)["3gpp"].kpis


def test_streets_are_not_held_out_for_an_agent_that_trained_on_them():
    guests = {area: pretrained("deepia", "BeamIA-Madrid-v0", area=area) for area in ("all", "west")}
    rows = by_agent(benchmark("madrid-sweep-held-out", guests, only="deepia", episodes=1000))
    assert "has seen the held-out streets" in rows["all"].refused
    assert rows["west"].kpis == rows["deepia"].kpis


def test_a_label_stays_text(drive):
    guest = train("cbs", "BeamIA-Recorded-v0", recording=drive)
    results = benchmark("sweep", {"_a|$\\b$ <i>": guest}, only=[], recording=drive)
    assert r"\_a\|$\\b$ \<i>" in str(results)


def test_an_agent_that_saw_the_test_split_is_refused(drive):
    guest = train("a3-tuned", HANDOVER, recording=drive, split="all")
    with pytest.raises(ValueError, match="has seen the test split"):
        benchmark("handover", {"mine": guest}, only=[], recording=drive)


def test_every_case_plays_from_shipped_weights():
    for case in CASES:
        for player in case.players:
            if find(player.name, case.kind).learned:
                keywords = player.keywords(case) | case.trained_on
                assert pretrained(player.name, case.env_id, **keywords).name == player.name
    assert sum(file.stat().st_size for file in shipped.FOLDER.iterdir()) < 15_000_000


def test_the_interval_over_seeds_holds_both_spreads():
    # Student's t for two degrees of freedom is 4.303, and the standard error is 1 / sqrt(3).
    combined = over_seeds([Estimate(mean, mean - 2, mean + 2) for mean in (1, 2, 3)])
    margin = (4.303**2 / 3 + 4) ** 0.5
    assert combined == pytest.approx((2, 2 - margin, 2 + margin), abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("los-8", "must be one of 'sweep'"),
        ("los-7 --only staged", "each agent in only"),
        ("los-7 --option ppo.epoch=3", "ppo has no option 'epoch'"),
        ("los-7 --set noise=3", "in los-7: unknown setting 'noise'"),
        ("madrid-3db --set procedures=ltm", "a setting of the nr cases"),
        ("los-7 --set seeds=3", "no setting of an environment"),
        ("los-7 --agent model.zip", "as in PPO:model.zip"),
        ("los-7 --agent json:absent", "json:absent was not found"),
        ("los-7 --agent math:pi", "needs a predict method"),
        ("los-7 --agent absent.npz", "absent.npz"),
    ],
)
def test_mistakes_are_found_before_any_work(arguments, cause, capsys):
    assert main(["benchmark", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line

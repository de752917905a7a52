"""The benchmark with Stable-Baselines3's models, and on Ray."""

import json
import sys

import numpy as np
import pytest
from stable_baselines3 import DQN, PPO

from mmwave_agents import evaluate, load
from mmwave_agents.cli import main
from mmwave_gym import Recording
from mmwave_gym.sb3 import make_vec_env

FACTORY = """
import mmwave_agents

def make(env_id, seed, **env_kwargs):
    return mmwave_agents.train("cbs", env_id, **env_kwargs)
"""


@pytest.fixture
def power_db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    power_db = -80 + np.random.default_rng(0).normal(size=(1000, 8)).cumsum(axis=0) / 3
    np.save("power.npy", power_db)
    return power_db


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_saved_model_plays_the_cases_that_it_fits_as_it_saw_them(power_db, algorithm, capsys):
    keywords = {"recording": Recording(power_db), "candidates": 3, "history": 2}
    model = algorithm("MlpPolicy", make_vec_env("BeamHO-Recorded-v0", 2, **keywords), seed=0)
    model.save("model.zip")
    command = (
        f"benchmark --recording power.npy --agent {algorithm.__name__}:model.zip --only --json"
    )
    assert main(command.split()) == 0
    sweep, _, handover = json.loads(capsys.readouterr().out)["results"]
    assert "its spaces are not the environment's" in sweep["refused"]
    alone = evaluate(model, "BeamHO-Recorded-v0", **keywords)
    assert handover["kpis"]["return"]["mean"] == alone["return"].mean


def test_a_cluster_gives_the_results_of_a_local_run(power_db, isolated, tmp_path):
    (tmp_path / "travelling.py").write_text(FACTORY)
    command = (
        "benchmark sweep --recording power.npy --only ppo deepia --agent travelling:make --seeds 2 "
        "--option ppo.steps=50000 --option deepia.steps=100 --option deepia.variation=0 -o"
    )
    program = sys.executable, "-m", "mmwave_agents.cli", *command.split()
    isolated(*program, "here")
    isolated(*program, "spread", "--ray", "local")
    here, spread = ((tmp_path / name / "results.json").read_text() for name in ("here", "spread"))
    assert here == spread
    assert [len(row["seeds"]) for row in json.loads(here)["results"]] == [2, 2, 2]
    agents = (load(f"{name}/agents/recording-sweep-ppo-1.npz") for name in ("here", "spread"))
    np.testing.assert_equal(*(agent.arrays() for agent in agents))

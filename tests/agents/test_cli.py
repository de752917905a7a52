import csv
import json

import numpy as np
import pytest

from mmwave_agents.cli import main
from mmwave_agents.handover import staged_training
from mmwave_agents.reproduce import handover, initial_access


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_train_then_evaluate_on_a_recording(capsys):
    np.save("power.npy", np.random.default_rng(0).random((50, 4)))
    data = "BeamIA-Recorded-v0 --recording power.npy --units linear"
    assert main(f"train cbs {data} --set probes=[0,1,2,3] -o cbs.npz".split()) == 0
    capsys.readouterr()
    assert main(f"evaluate cbs.npz {data} --json".split()) == 0
    assert json.loads(capsys.readouterr().out)["accuracy"]["mean"] == 1


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate cbs BeamIA-LoS-v0 --set budgett=3", "unknown setting 'budgett'"),
        ("evaluate absent.npz BeamIA-LoS-v0", "absent.npz"),
        ("train deepia BeamIA-LoS-v0 -o .", "is a folder"),
        ("select deepia BeamIA-LoS-v0 --count 3 --method best", "'fast'"),
    ],
)
def test_bad_input_ends_in_one_line(command, cause, capsys):
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_reproduce_initial_access_writes_everything_and_resumes(tmp_path, monkeypatch, capsys):
    command = ["reproduce", "initial-access", "--receivers", "2000", "--counts", "7", "-o", "out"]
    assert main(command) == 0
    summary = capsys.readouterr().out
    assert "close to 100" in summary
    with (tmp_path / "out" / "accuracy.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 12
    assert float(rows[0]["accuracy"]) == pytest.approx(0.284, abs=0.07)
    assert {path.stem for path in tmp_path.glob("out/*.png")} == {
        "accuracy",
        "confusion",
        "pattern",
    }

    monkeypatch.setattr(initial_access, "train", None)
    assert main(command) == 0
    assert capsys.readouterr().out == summary


def test_reproduce_handover_writes_everything_and_resumes(tmp_path, monkeypatch, capsys):
    command = ["reproduce", "handover", "--samples", "5000", "--noise-db", "3", "-o", "out"]
    monkeypatch.setattr(staged_training, "_FEWEST_STEPS_IN_A_ROUND", 4)
    monkeypatch.setattr(staged_training, "_MARGINS", (0.0, 1.0))
    assert main(command) == 0
    summary = capsys.readouterr().out
    assert "0.1471, -31.68" in summary
    pictures = {path.stem for path in tmp_path.glob("out/*.png")}
    assert pictures == {"figure3", "figure5", "figure6", "frontier"}

    monkeypatch.setattr(handover, "train", None)
    assert main(command) == 0
    assert capsys.readouterr().out == summary


def test_train_keeps_its_progress_beside_the_output_until_it_is_done(tmp_path, interrupt):
    words = ["train", "deepia", "BeamIA-LoS-v0", "--option", "steps=20", "-o", f"{tmp_path}/a.npz"]

    def until_interrupted():
        if main(words) == 130:
            raise KeyboardInterrupt

    interrupt(until_interrupted, writes=2)
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz.checkpoint"]
    assert main(words) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]

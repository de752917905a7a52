"""`mmwave-gym inspect` and `export`, and the data arguments that all three commands share."""

import inspect
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

from mmwave_agents.cli import main as agents_main
from mmwave_gym import Recording, arguments, load_recording
from mmwave_gym.cli import main
from mmwave_gym.export import labelled_samples

SCANNER = str(Path(__file__).parent / "sources" / "awkward" / "scanner.csv")
YARD = """
resolution_m = 4
bounds_m = [-40, -40, 40, 40]
[[stations]]
position_m = [-20, 0, 8]
[[buildings]]
footprint = [[0, -5], [10, -5], [10, 5], [0, 5]]
height_m = 15
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_keyword_has_a_flag():
    assert [*arguments._READING] == [*inspect.signature(load_recording).parameters][1:]


def test_inspect_says_what_it_understood(capsys):
    assert main(["inspect", SCANNER, "--carrier-hz", "27.5e9"]) == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("72 of 84 rows", "'SSS_RSRP'", "57, 101", "2 s"))
    assert Path("scanner.inspect.png").stat().st_size > 5000


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["inspect", SCANNER], "pass --carrier-hz to choose among 3.6 GHz"),
        (["inspect", "absent.csv"], "absent.csv"),
        (["export", "-o", "a.npz"], "give an environment's ID"),
        (["export", "BeamHO-MadridNR-v0", "-o", "a.npz"], "procedures only hide"),
        (["export", "BeamIA-LoS-v0", "-o", "a.csv"], "'.parquet'"),
        (["export", "BeamIA-LoS-v0", "-o", "a.npz", "--units", "dB"], "--units needs --recording"),
        (["export", "--recording", "a.npz", "-o", "a.npz"], "the recording itself"),
    ],
)
def test_bad_input_ends_in_one_line(command, cause, capsys):
    assert main(command) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize("output", ["out.npz", "out.parquet"])
def test_an_exported_recording_loads_back(output):
    # Positive values and few samples, which a file without the format's mark would leave in doubt.
    power_db, places = np.random.default_rng(0).random((10, 12)), np.arange(20.0).reshape(10, 2)
    labels = {"sequence": list("aabbccddee"), "cell": [7] * 6 + [3] * 6, "position_m": places}
    np.savez("in.npz", power_db=power_db, step_s=0.02, **labels)
    assert main(["export", "--recording", "in.npz", "-o", output]) == 0
    back = load_recording(output)
    assert back.fingerprint == Recording(power_db, step_s=0.02, **labels).fingerprint
    assert all(np.array_equal(getattr(back, name), labels[name]) for name in labels)


def test_exported_receivers_are_labelled_and_keep_their_splits():
    assert main(["export", "BeamIA-NLoS-v0", "--samples", "500", "-o", "out.parquet"]) == 0
    table, back = pyarrow.parquet.read_table("out.parquet"), load_recording("out.parquet")
    split = np.array(table["split"])
    assert np.flatnonzero(split == "test").tolist() == back.split_rows("test").tolist()
    assert len(np.unique(back.position_m, axis=0)) == 500
    assert np.mean(np.array(table["best_beam"]) == back.power_db.argmax(axis=1)) > 0.9
    assert np.std(np.array(table["measured_db_3"]) - back.power_db[:, 3]) > 1


def test_a_scenario_is_exported_trained_on_and_scored(capsys):
    Path("yard.toml").write_text(YARD)
    walks = labelled_samples("BeamHO-City-v0", scenario="yard.toml", samples=100)
    assert np.hypot(*np.diff(walks["position_m"][:20], axis=0).T).max() < 3
    tested = Recording(walks["power_db"], sequence=walks["sequence"]).split_rows("test")
    assert np.flatnonzero(walks["split"] == "test").tolist() == tested.tolist()
    np.testing.assert_array_equal(walks["best_beam"], walks["power_db"].argmax(axis=1))

    data = ["BeamIA-City-v0", "--scenario", "yard.toml"]
    assert agents_main(["train", "cbs", *data, "-o", "cbs.npz"]) == 0
    capsys.readouterr()
    assert agents_main(["evaluate", "cbs.npz", *data, "--episodes", "200", "--json"]) == 0
    assert 0 < json.loads(capsys.readouterr().out)["accuracy"]["mean"] < 1

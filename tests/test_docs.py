"""The docs' code and the examples run, each in an empty folder.

Blocks that open with "python extras", and examples that need an extra, run in tests/extras.
"""

import re
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    namespace = {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(block, page.name, "exec"), namespace)


def test_ci_runs_the_readmes_test_command():
    (command,) = (line for line in PAGES[0].read_text("utf-8").splitlines() if "/pytest" in line)
    assert command in (ROOT / ".ci" / "run").read_text("utf-8").splitlines()


def test_train_deepia(example):
    printed = example("train_deepia.py", "--quick")
    accuracy = dict(re.findall(r"^(\S+), 7 probes +([\d.]+)", printed, re.MULTILINE))
    assert float(accuracy["deepia"]) > 0.8 > 0.3 > float(accuracy["cbs"])
    assert len(list(Path("results/deepia").glob("*.png"))) == 3


def test_train_deepia_on_a_recording(example):
    np.save("power.npy", np.random.default_rng(0).random((100, 16)))
    printed = example("train_deepia.py", "--quick", "--recording", "power.npy", "--units", "linear")
    assert re.search(r"cbs, all 16 beams +1 ", printed)


def test_train_handover(example):
    assert "is placed at" in example("train_handover.py", "--quick")
    assert Path("results/staged/walk.png").exists()


def test_operating_cycle(example):
    assert example("operating_cycle.py", "--quick").count("promoted") == 2

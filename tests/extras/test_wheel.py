"""A built wheel holds all that the commands and the main example need."""

import os
import subprocess
import sys

from tests.conftest import ROOT


def test_the_commands_and_the_main_example_run_from_a_wheel(tmp_path):
    site = tmp_path / "site"

    def run(*command):
        variables = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(
            [sys.executable, *command], cwd=tmp_path, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("-m", "pip", "wheel", "--no-deps", ROOT)
    run("-m", "pip", "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl"))
    for package in ("mmwave_gym", "mmwave_agents", "mmwave_fpga"):
        assert run("-c", f"import {package}; print({package}.__file__)").startswith(str(site))

    run(site / "bin/mmwave-gym", "export", "BeamIA-LoS-v0", "--samples", "100", "-o", "data.npz")
    assert "100" in run(site / "bin/mmwave-gym", "inspect", "data.npz")
    assert "accuracy" in run(site / "bin/mmwave-agents", "evaluate", "deepia", "BeamIA-LoS-v0")
    run(site / "bin/mmwave-fpga", "export", "rtl")
    assert list((tmp_path / "rtl").glob("*.v"))
    assert "deepia, 7 probes" in run(ROOT / "examples" / "train_deepia.py", "--quick")

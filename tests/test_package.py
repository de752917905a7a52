"""Importing, caching and writing files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mmwave_gym
from mmwave_gym.files import atomic_path


def python(code, **variables):
    done = subprocess.run(
        [sys.executable, "-P", "-c", code],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_playing_a_shipped_agent_imports_nothing_heavy():
    code = """
import sys, gymnasium, mmwave_agents
env = gymnasium.make("mmwave_gym:BeamIA-LoS-v0")
env.step(mmwave_agents.pretrained("deepia", "BeamIA-LoS-v0").predict(env.reset()[0])[0])
print([name for name in ("jax", "amaranth", "matplotlib", "shapely") if name in sys.modules])
"""
    assert python(code) == "[]"


@pytest.mark.parametrize("package", ["mmwave_gym", "mmwave_agents", "mmwave_fpga"])
def test_every_public_name_resolves(package):
    module = __import__(package)
    assert all(getattr(module, name).__name__ == name for name in module.__all__)
    assert not hasattr(module, "absent")


def test_a_kernel_sees_a_change_to_its_callee_and_needs_no_cache(tmp_path):
    package = shutil.copytree(Path(mmwave_gym.__file__).parent, tmp_path / "mmwave_gym")
    (package / "caller.py").write_text(
        "from mmwave_gym import callee, jit\n@jit.kernel\ndef call(): return callee.value()"
    )

    def call(value, cache):
        (package / "callee.py").write_text(
            f"from mmwave_gym import jit\n@jit.rule\ndef value(): return {value}"
        )
        code = "from mmwave_gym.caller import call; print(call(), len(call.stats.cache_hits))"
        return python(code, PYTHONPATH=str(tmp_path), MMWAVE_GYM_CACHE=str(cache))

    cache = tmp_path / "cache"
    assert [call(1, cache), call(1, cache), call(20, cache)] == ["1 0", "1 1", "20 0"]
    assert call(300, package / "caller.py" / "cannot-be-a-folder") == "300 0"


def test_a_failed_write_keeps_the_old_file(tmp_path):
    target = tmp_path / "kept.txt"
    target.write_text("old")
    with pytest.raises(OSError, match="No space.*kept.txt"), atomic_path(target) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_killed_writers_scratch_goes_with_the_next_write_and_a_live_ones_stays(tmp_path):
    target = tmp_path / "kept.txt"
    code = f"""
import os
from mmwave_gym.files import atomic_path
with atomic_path({str(target)!r}) as scratch:
    scratch.write_text("half")
    os._exit(0)
"""
    with atomic_path(target) as scratch:
        scratch.write_text("whole")
        python(code)
        python(code)
        assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["half", "whole"]
    with atomic_path(target) as scratch:
        scratch.write_text("again")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["again"]


def test_a_missing_extra_gives_the_command_that_installs_it():
    code = """
import sys
sys.modules["stable_baselines3"] = None
try:
    import mmwave_gym.sb3
except ModuleNotFoundError as error:
    print(error)
"""
    assert python(code).endswith("pip install -e '.[sb3]'")

"""RLlib's PPO learns through remote runners."""

import re
import sys

from tests.conftest import ROOT


def returns(isolated, *arguments):
    printed = isolated(sys.executable, ROOT / "examples" / "train_rllib.py", *arguments)
    return [float(value) for value in re.findall(r"mean return (\S+)", printed)]


def test_the_namespace_has_loopback_alone(isolated):
    assert re.findall(r"^\S+", isolated("ip", "-brief", "link", "show", "up"), re.M) == ["lo"]


def test_one_agent_learns_to_find_the_beam(isolated, tmp_path):
    first, *_, last = returns(isolated, "single", "--iterations", "15")
    assert first < 0.15 < 0.4 < last
    assert any((tmp_path / "results" / "rllib").iterdir())


def test_a_crowd_learns_to_raise_its_throughput(isolated):
    played = returns(isolated, "multi", "--iterations", "14")
    assert sum(played[-3:]) > 1.25 * sum(played[:3])

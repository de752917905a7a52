"""Gymnasium's vector wrappers on the native batch, against the same on single environments."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector

from tests.test_contract import DATA, dense

WRAPPERS = {
    "ClipReward": {"min_reward": -70.0, "max_reward": 0.5},
    "DictInfoToList": {},
    "DtypeObservation": {"dtype": np.float64},
    "FlattenObservation": {},
    "NormalizeObservation": {},
    "NormalizeReward": {},
    "RecordEpisodeStatistics": {},
    "RescaleObservation": {"min_obs": np.float32(-1), "max_obs": np.float32(1)},
    "ReshapeObservation": {"shape": (2, 12)},
    "TransformAction": {"func": lambda actions: 11 - actions},
    "TransformObservation": {"func": np.tanh},
    "TransformReward": {"func": np.negative},
    "VectorizeTransformAction": {
        "wrapper": gym.wrappers.TransformAction,
        "func": lambda a: a // 2,
        "action_space": None,
    },
}
# Gymnasium's observation wrappers refuse SAME_STEP.
USES = [(name, AutoresetMode.NEXT_STEP) for name in WRAPPERS]
USES += [(name, AutoresetMode.SAME_STEP) for name in WRAPPERS if "Observation" not in name]
SHORT = {"BeamIA-Recorded-v0": {"budget": 3}, "BeamHO-Recorded-v0": {"episode_steps": 4}}


def comparable(info):
    """An `info` without the wall-clock time of its episodes."""
    if isinstance(info, list):
        return [{k: v for k, v in one.items() if not k.startswith("final")} for one in info]
    if "episode" in info:
        return [info["episode"][name][info["_episode"]].tolist() for name in "rl"]
    return dense(info, 3)


@pytest.mark.parametrize("env_id", SHORT)
@pytest.mark.parametrize(("name", "mode"), USES)
# Gymnasium 1.2.2 overflows when it widens any bounds.
@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_a_vector_wrapper_works_as_on_gymnasiums_own_vector(name, env_id, mode):
    keywords = DATA[env_id]() | SHORT[env_id]
    native = gym.make_vec(env_id, 3, autoreset_mode=mode, **keywords)
    singles = gym.make_vec(env_id, 3, "sync", {"autoreset_mode": mode}, **keywords)
    ours, theirs = (getattr(vector, name)(env, **WRAPPERS[name]) for env in (native, singles))
    assert data_equivalence(ours.reset(seed=1), theirs.reset(seed=1), exact=True)
    for actions in np.random.default_rng(0).integers(0, 12, (12, 3)):
        (*got, our_info), (*expected, their_info) = ours.step(actions.copy()), theirs.step(actions)
        assert data_equivalence(got, expected, exact=True)
        assert comparable(our_info) == comparable(their_info)

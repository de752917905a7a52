"""Threads and recycled memory change no result."""

import gymnasium as gym
import numpy as np
import pytest

from mmwave_gym import Recording

RECORDING = Recording(np.random.default_rng(0).normal(-80, 8, (200, 512)))
KEYWORDS = {"recording": RECORDING, "noise_db": 1.0, "budget": 2}


def test_a_sweep_on_threads_equals_small_batches_and_refuses_as_a_whole(monkeypatch):
    monkeypatch.setattr("mmwave_gym.sweep.batch.thread_count", lambda: 3)
    large = gym.make_vec("BeamIA-Recorded-v0", 3000, **KEYWORDS)
    small = [gym.make_vec("BeamIA-Recorded-v0", 100, **KEYWORDS) for _ in range(30)]
    assert (len(large.batch._scratches), len(small[0].batch._scratches)) == (3, 1)
    large.reset(seed=0)
    for index, env in enumerate(small):
        env.reset(seed=100 * index)
    with pytest.raises(ValueError, match="512 of copy 2999"):
        large.step(np.append(np.zeros(2999, int), 512))
    for actions in np.random.default_rng(0).integers(0, 512, (6, 3000)):
        parts = [env.step(a)[:3] for env, a in zip(small, actions.reshape(30, 100), strict=True)]
        for ours, theirs in zip(large.step(actions), zip(*parts, strict=True), strict=False):
            np.testing.assert_array_equal(ours, np.concatenate(theirs))


def test_memory_is_used_again_only_once_its_last_view_has_gone():
    env = gym.make_vec("BeamIA-Recorded-v0", 8192, **KEYWORDS, probes=[0, 1])
    observations, _ = env.reset(seed=0)
    address, view, expected = observations.ctypes.data, observations[5, :2], observations[5, :2] + 0
    del observations
    assert address not in [env.reset()[0].ctypes.data for _ in range(3)]
    np.testing.assert_array_equal(view, expected)
    del view
    assert env.reset()[0].ctypes.data == address

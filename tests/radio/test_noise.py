"""The keyed generator, on its own and as the environments use it."""

import gymnasium as gym
import numba
import numpy as np
import pytest
from scipy import stats

import mmwave_gym  # noqa: F401
from mmwave_gym.radio.noise import fold, normal, uniform
from mmwave_gym.radio.noise_rows import fill_normals


@numba.njit
def draws(key, count):
    bits, uniforms, normals = np.empty(count, np.uint64), np.empty(count), np.empty(count)
    for i in range(count):
        bits[i], uniforms[i], normals[i] = fold(key, i), uniform(key, i), normal(key, i)
    return bits, uniforms, normals


@numba.njit
def tail_counts(key, count, edges):
    above, below = np.zeros(len(edges)), np.zeros(len(edges))
    for i in range(count):
        z = normal(key, i)
        if abs(z) > edges[0]:
            above += z > edges
            below += z < -edges
    return above, below


def test_bits_are_splitmix64s_published_sequence():
    bits = draws(np.uint64(1234567), 3)[0]
    assert bits.tolist() == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_normals_equal_box_muller_in_float64():
    bits, _, normals = draws(np.uint64(7), 200_000)
    low, high = bits[:100_000].view(np.int32).reshape(-1, 2).T
    radius = np.sqrt(-2 * np.log(((high & 0x7FFFFFFF) + 0.5) / 2**31)) * np.where(high < 0, -1, 1)
    expected = radius * np.exp(1j * np.pi * low / 2**32)
    np.testing.assert_allclose(normals, expected.view(float), atol=3e-5)


def test_distributions():
    _, uniforms, normals = draws(np.uint64(1), 1_000_000)
    assert stats.kstest(uniforms, "uniform").pvalue > 0.001
    assert stats.kstest(normals, "norm").pvalue > 0.001


def test_both_tails_hold_to_five_deviations():
    edges, count = np.array([3.0, 4.0, 4.5, 5.0]), 60_000_000
    low, high = stats.poisson.interval(0.9999, count * stats.norm.sf(edges))
    for seen in tail_counts(np.uint64(2), count, edges):
        assert (low <= seen).all()
        assert (seen <= high).all()
        assert seen[-1] > 0


def errors(env, observations, info):
    return (env.task.measured_dbm(observations) - info["true_power_dbm"]) / 10


def assert_independent(columns):
    """No pair of columns is correlated, in value or in size, beyond what chance allows."""
    for values in (columns, np.abs(columns)):
        correlation = np.corrcoef(values.T) - np.eye(values.shape[1])
        assert np.abs(correlation).max() < 4.8 / np.sqrt(len(values))


@pytest.fixture
def env():
    return gym.make_vec("BeamIA-NLoS-v0", 40_000, probes=range(24), privileged=True)


def test_independent_across_beams_episodes_and_the_receivers_place(env):
    observations, info = env.reset(seed=0)
    first, second = errors(env, observations, info), errors(env, *env.reset())
    assert_independent(np.hstack([first, second, info["position_m"]]))


def test_independent_across_copies_and_thus_across_neighbouring_seeds(env):
    assert_independent(errors(env, *env.reset(seed=0))[:, :4].reshape(-1, 32))


def test_independent_across_distant_seeds_and_splits(env):
    other = gym.make_vec("BeamIA-NLoS-v0", 40_000, probes=range(24), privileged=True, split="test")
    runs = [env.reset(seed=seed) for seed in (0, 2**32, 2**63)] + [other.reset(seed=0)]
    assert_independent(np.hstack([errors(env, *run)[:, :8] for run in runs]))


def test_independent_across_the_steps_of_an_episode():
    env = gym.make_vec("BeamIA-NLoS-v0", 40_000, budget=8, privileged=True)
    env.reset(seed=0)
    means = []
    for _ in range(8):
        observations, *_, info = env.step(np.full(40_000, 5))
        means.append(errors(env, observations, info)[:, 5])
    each = np.diff(np.array(means).T * np.arange(1, 9), prepend=0)
    np.testing.assert_allclose(each.std(axis=0), 1, atol=0.02)
    assert_independent(each)


@numba.njit
def rows_of_normals(key, count):
    bits, out = np.empty(56, np.uint64), np.empty((count, 224), np.float32)
    for row in range(count):
        fill_normals(fold(key, row), bits, out[row])
    return out


def test_rows_are_normal_in_body_and_tails_and_independent():
    rows = rows_of_normals(np.uint64(3), 200_000)
    assert stats.kstest(rows[:4000].ravel(), "norm").pvalue > 0.001
    assert_independent(rows[:20_000])
    far = rows[np.abs(rows) > 3]
    edges = np.array([3.0, 3.3, 3.45, 3.52, 4.0, 4.5, 5.0])
    low, high = stats.poisson.interval(0.9999, rows.size * stats.norm.sf(edges))
    # Up to 3.49 the values are 65,536 bins' medians, so a count may be off by half a bin's.
    half_bin = (edges < 3.49) * rows.size / 2**17
    low, high = low - half_bin, high + half_bin
    for side in (far, -far):
        seen = (side[:, None] > edges).sum(axis=0)
        assert ((low <= seen) & (seen <= high) & (seen > 0)).all()

"""The paper's cell against a plain float64 reference."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mmwave_gym.radio.sector_pattern import beam_gains_dbi


def reference_power_dbm(xy, beams, array_size, carrier_hz, power_dbm, path_loss_exponent):
    """Sums the elements one by one, where the kernel uses the closed form."""
    angle = np.arctan2(xy[:, 1:], xy[:, :1]) - 2 * np.pi * np.arange(beams) / beams
    elements = np.arange(array_size)
    along = np.exp(1j * np.pi * (np.cos(angle)[..., None] - 1) * elements).mean(-1)
    across = np.exp(1j * np.pi * np.sin(angle)[..., None] * elements).mean(-1)
    gain = 10 * np.log10(array_size**2 * np.maximum(np.abs(along * across), 1e-6))
    loss = 20 * np.log10(4 * np.pi * carrier_hz / 299792458)
    loss += 10 * path_loss_exponent * np.log10(np.maximum(np.hypot(*xy.T), 1))[:, None]
    return power_dbm + gain - 10 * (np.cos(angle) < 0) - loss


def draw(env_id="BeamIA-LoS-v0", copies=50_000, **keywords):
    env = gym.make_vec(env_id, copies, privileged=True, **keywords)
    observations, info = env.reset(seed=0)
    return env.task.measured_dbm(observations), info


@settings(max_examples=8)
@given(
    st.fixed_dictionaries(
        {
            "beams": st.sampled_from([2, 7, 24, 40]),
            "array_size": st.integers(1, 16),
            "carrier_hz": st.floats(1e9, 1e11),
            "power_dbm": st.floats(0, 40),
            "path_loss_exponent": st.floats(1, 5),
        }
    ),
    st.floats(2, 500),
)
def test_clean_power_is_the_formulas(keywords, cell_size_m):
    _, info = draw(copies=300, cell_size_m=cell_size_m, **keywords)
    expected = reference_power_dbm(info["position_m"], **keywords)
    np.testing.assert_allclose(info["true_power_dbm"], expected, atol=2e-4)
    assert np.abs(info["position_m"]).max() <= cell_size_m / 2 * (1 + 1e-6)


@pytest.mark.parametrize(("channel", "exponent"), [("LoS", 1.9), ("NLoS", 4.5)])
def test_the_defaults_are_the_papers(channel, exponent):
    _, info = draw(f"BeamIA-{channel}-v0", 500)
    expected = reference_power_dbm(info["position_m"], 24, 10, 28e9, 20, exponent)
    np.testing.assert_allclose(info["true_power_dbm"], expected, atol=2e-4)


def test_the_beam_is_about_as_wide_as_the_paper_says():
    azimuth_deg = np.arange(-30, 30, 0.01)
    gain_dbi = beam_gains_dbi(np.radians(azimuth_deg), 24, 10)[:, 0]
    assert gain_dbi.max() == pytest.approx(20)
    assert np.ptp(azimuth_deg[gain_dbi > 17]) == pytest.approx(13.9, abs=0.1)


def test_receivers_are_uniform_over_the_square():
    counts, *_ = np.histogram2d(*draw()[1]["position_m"].T, bins=20, range=[(-25, 25)] * 2)
    assert counts.sum() == 50_000
    assert stats.chisquare(counts.ravel()).pvalue > 0.001


def test_labels_follow_the_papers_formula():
    _, info = draw()
    x, y = info["position_m"].T
    counted_from_one = np.ceil((np.floor(np.degrees(np.arctan2(y, x)) % 360) + 8) / 15)
    np.testing.assert_array_equal(info["best_beam"], (counted_from_one - 1) % 24)


@pytest.mark.parametrize(
    ("channel", "snapshots", "deviation_db"), [("LoS", 1, 1.1), ("NLoS", 1, 10), ("NLoS", 25, 2)]
)
def test_shadowing_shrinks_with_snapshots(channel, snapshots, deviation_db):
    measured, info = draw(f"BeamIA-{channel}-v0", 10_000, probes=range(24), snapshots=snapshots)
    errors = (measured - info["true_power_dbm"]).ravel()
    assert stats.kstest(errors / deviation_db, "norm").pvalue > 0.001


@pytest.mark.parametrize(("channel", "accuracy"), [("LoS", 0.956), ("NLoS", 0.399)])
def test_a_full_conventional_sweep(channel, accuracy):
    measured, info = draw(f"BeamIA-{channel}-v0", probes=range(24))
    assert np.mean(measured.argmax(1) == info["best_beam"]) == pytest.approx(accuracy, abs=0.01)

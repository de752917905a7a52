"""Other tracers' paths, through stand-ins for their objects. test_tracers.py has the real ones."""

import json
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

from mmwave_gym import AntennaPattern, Station, from_deepmimo, from_sionna
from mmwave_gym.radio.arrays import AntennaArray
from mmwave_gym.radio.codebooks import dft_codebook

REFERENCE = Path(__file__).parents[1] / "city" / "reference"


def v_iso_pattern():
    """Sionna RT's isotropic pattern has this name."""


class StoredPaths:
    """The paths that Sionna RT found from Madrid's first transmitter, laid out as it does."""

    num_tx, num_rx, synthetic_array = 1, 150, True

    def __init__(self):
        rows = np.genfromtxt(REFERENCE / "madrid.paths.csv.gz", delimiter=",", names=True)
        rows = rows[rows["tx"] == 0]
        rx = rows["rx"].astype(int)
        table = np.zeros((150, 1, np.bincount(rx).max()), rows.dtype)
        table[rx, 0, np.arange(len(rx)) - np.searchsorted(rx, rx)] = rows
        self.tau, self.a = table["delay_s"], table["re"] + 1j * table["im"]
        self.phi_t, self.theta_t = np.radians([table["aod_az_deg"], table["aod_zen_deg"]])
        self.targets = np.transpose(json.loads((REFERENCE / "madrid.json").read_text())["rx"])
        pattern = SimpleNamespace(v_pattern=v_iso_pattern)
        self.tx_array = SimpleNamespace(num_ant=1, array_size=1, antenna_pattern=pattern)

    def cir(self, *, normalize_delays, out_type):
        baseband = self.a * np.exp(-2j * np.pi * 30e9 * self.tau)
        return baseband[:, None, :, None, :, None], self.tau


def test_sionnas_stored_paths_give_its_beams():
    paths, array = StoredPaths(), AntennaArray(element="isotropic")
    recording = from_sionna(paths, array=array, bearing_deg=25, power_dbm=100, coherent=True)
    rows = np.genfromtxt(REFERENCE / "madrid.beams.csv.gz", delimiter=",", names=True)
    heard, theirs = np.unique(rows["rx"]).astype(int), rows["gain_db"].reshape(-1, 32)
    strong = theirs > theirs.max(axis=1, keepdims=True) - 20
    assert abs(recording.power_db[heard] - 100 - theirs)[strong].max() < 0.7
    assert (np.delete(recording.power_db, heard, axis=0) == -140).all()
    assert np.array_equal(recording.position_m, paths.targets[:2].T)
    assert from_sionna([paths, paths]).samples == 300


def test_an_antenna_gain_is_never_counted_twice():
    paths = StoredPaths()
    paths.tx_array.antenna_pattern.v_pattern = lambda: None
    with pytest.raises(ValueError, match="count twice"):
        from_sionna(paths)


def pair(seed, tx=0, receivers=20):
    rng = np.random.default_rng(seed)
    ranges = {
        "power": (-110, -80),
        "phase": (-180, 180),
        "aod_az": (-180, 180),
        "aod_el": (60, 120),
    }
    absent = np.arange(5) >= 1 + np.arange(receivers)[:, None] % 5
    matrices = {
        key: np.where(absent, np.nan, rng.uniform(*limits, absent.shape))
        for key, limits in ranges.items()
    }
    rx_pos = np.arange(receivers)[:, None] * [1.0, 2.0, 0.0]
    return matrices | {"rx_pos": rx_pos, "tx_pos": np.array([[tx, 0, 10]])}


@pytest.mark.parametrize("coherent", [False, True])
def test_power_is_the_sum_over_paths_through_the_array(coherent):
    data, array = pair(0), AntennaArray(columns=4, rows=2)
    station = Station(position_m=(0, 0, 9), bearing_deg=40, array=array, phase_bits=1)
    amplitude = 10 ** (data["power"] / 20) * np.exp(1j * np.radians(data["phase"]))
    angles = np.nan_to_num([data["aod_az"] - 40, 90 - data["aod_el"]])
    response = array.response(*angles)
    response *= np.exp(-1j * np.angle(response[..., :1]))  # DeepMIMO's origin is the first element
    field = np.nan_to_num(amplitude)[..., None] * (response @ station.weights.T)
    gain = abs(field.sum(axis=1)) ** 2 if coherent else (abs(field) ** 2).sum(axis=1)
    expected = np.maximum(20 + 10 * np.log10(gain), -140)
    recording = from_deepmimo(data, [station], coherent=coherent)
    np.testing.assert_allclose(recording.power_db, expected, atol=1e-3)


def test_paths_through_a_measured_pattern():
    data, angles = pair(1), np.arange(-180, 181)
    pattern = AntennaPattern(angles, np.c_[np.sin(np.radians(angles)), np.ones(361)] * 10)
    gain_db = 10 * np.sin(np.radians(data["aod_az"] - 70))
    expected = 20 + 10 * np.log10(np.nansum(10 ** ((data["power"] + gain_db) / 10), axis=1))
    recording = from_deepmimo(data, pattern=pattern, bearing_deg=70)
    np.testing.assert_allclose(recording.power_db[:, 0], expected, atol=0.01)


def test_transmitters_are_cells_and_receiver_sets_follow_one_another():
    pairs = [pair(0, 0), pair(1, 1), pair(2, 0, 7), pair(3, 1, 7)]
    wide = {"codebook": dft_codebook(AntennaArray(), 2)}
    recording = from_deepmimo(SimpleNamespace(datasets=pairs), [{}, wide])
    assert recording.cell.tolist() == [0] * 32 + [1] * 64
    assert np.array_equal(recording.power_db[20:, 32:], from_deepmimo(pairs[3], **wide).power_db)


def test_scenes_make_walks_and_both_tasks_play():
    scenes = [SimpleNamespace(datasets=[pair(t), pair(9 + t, 1)]) for t in range(3)]
    dynamic = SimpleNamespace(datasets=scenes, n_scenes=3, timestamps=np.arange(3) / 10)
    recording = from_deepmimo(dynamic)
    assert recording.step_s == 0.1
    walk = gym.make("BeamHO-Recorded-v0", recording=recording, split="all", privileged=True)
    walk.reset(options={"start": 4})
    assert np.array_equal(walk.step(0)[4]["true_power_dbm"], recording.power_db[24])
    assert gym.make("BeamIA-Recorded-v0", recording=recording).reset()[0].shape == (128,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: from_sionna("paths.pkl"), "PathSolver"),
        (lambda: from_deepmimo("asu_campus"), "deepmimo.load"),
        (lambda: from_deepmimo(pair(0) | {"phase": None}), "has no phase"),
        (lambda: from_deepmimo(pair(0) | {"phase": np.zeros((20, 4))}), "must each be"),
        (lambda: from_deepmimo(pair(0) | {"phase": np.full((20, 5), np.nan)}), "missing"),
        (lambda: from_deepmimo(pair(0) | {"power": np.full((20, 5), np.nan)}), "no receiver"),
        (lambda: from_deepmimo([pair(0), pair(1, 1, 7)]), "same receivers"),
        (lambda: from_deepmimo(pair(0), [{}, {}]), "each of the 1 transmitters"),
        (lambda: from_deepmimo(pair(0), bearing=3), "unknown setting 'bearing'"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()

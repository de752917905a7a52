"""Measured patterns and imperfect phase shifters, in the cell and in a city."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import mmwave_agents
from mmwave_gym import AntennaPattern, Building, City, Scenario, Station, load_pattern
from mmwave_gym.radio.arrays import AntennaArray
from mmwave_gym.radio.codebooks import dft_codebook
from mmwave_gym.radio.phase_shifters import PhaseShifters
from mmwave_gym.radio.sector_pattern import beam_gains_dbi
from mmwave_gym.sources.statistical import LineOfSightCell

ANGLES = np.arange(-90, 91, 5.0)
LOBES = AntennaPattern(ANGLES, 15 - abs(ANGLES[:, None] - [-60, 0, 60]) / 4)
CITY = City([Building([(0, 0), (20, 0), (20, 20), (0, 20)], 10)])


def test_quantised_phases_lie_on_the_nearest_state():
    weights = np.exp(1j * np.random.default_rng(0).uniform(-4, 4, (8, 500))) * 0.3
    realised = PhaseShifters(phase_bits=2).realised(weights)
    np.testing.assert_allclose(realised**4, 0.3**4, atol=1e-12)
    assert abs(np.angle(realised / weights)).max() <= np.pi / 4 + 1e-6


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"phase_error_deg": 30}, np.exp(-(np.radians(30) ** 2) / 2)),  # Ruze
        ({"phase_bits": 2}, np.sinc(1 / 4)),
    ],
)
def test_the_cells_peak_falls_as_theory_says(settings, field):
    peaks_rad = 2 * np.pi * np.arange(23) / 23
    gains_dbi = beam_gains_dbi(peaks_rad, 23, 30, PhaseShifters(**settings)).diagonal()[1:]
    assert np.mean(10 ** (gains_dbi / 10)) / 900 == pytest.approx(field, abs=0.015)


def test_the_cells_imperfections_vanish_with_the_errors_and_keep_its_labels():
    def receivers(**settings):
        return LineOfSightCell(beams=8, **settings).receivers("test")

    ideal, slight, rough = receivers(), receivers(phase_error_deg=1e-7), receivers(phase_bits=1)
    np.testing.assert_allclose(slight.power_dbm, ideal.power_dbm, atol=0.01)
    assert abs(rough.power_dbm - ideal.power_dbm).mean() > 1
    assert np.array_equal(rough.best_beam, ideal.best_beam)
    assert "phase_bits" not in LineOfSightCell().settings


def test_a_pattern_bridges_short_gaps_only():
    pattern = AntennaPattern([350, 0, 10, 20, 30, 120], [0, 4, np.nan, 8, 2, 6])
    expected = [2, 6, 2, 0, 6, 0]
    np.testing.assert_allclose(pattern.gains_dbi([-5, 370, 30, 70, 120, 180])[:, 0], expected)
    assert pattern.covers([-10, 10, 70, 180]).tolist() == [True, True, False, False]
    assert AntennaPattern([-180, -60, 60, 180], [1, 5, 5, 3]).gains_dbi(180) == 2
    assert AntennaPattern.from_text(pattern.to_text()) == pattern


def test_receivers_lie_where_the_pattern_was_measured_and_the_strongest_beam_wins():
    _, info = gym.make_vec("BeamIA-LoS-v0", 2000, pattern=LOBES, privileged=True).reset(seed=0)
    x_m, y_m = info["position_m"].T
    azimuth_deg = np.degrees(np.arctan2(y_m, x_m))
    assert 89 < abs(azimuth_deg).max() <= 90
    assert np.array_equal(info["best_beam"], np.digitize(azimuth_deg, [-30, 30]))
    loss_db = 61.39 + 19 * np.log10(np.hypot(x_m, y_m).clip(1))
    expected_dbm = 20 + 15 - abs(azimuth_deg) / 4 - loss_db
    np.testing.assert_allclose(info["true_power_dbm"][:, 1], expected_dbm, atol=0.01)


def test_a_lone_beam_is_turned_to_each_direction():
    cell = LineOfSightCell(pattern=AntennaPattern(ANGLES, LOBES.gain_dbi[:, 2]), beams=6)
    receivers = cell.receivers("all")
    x_m, y_m = receivers.position_m[receivers.power_dbm.argmax(axis=0)].T
    turn = (x_m + 1j * y_m) * np.exp(-2j * np.pi * np.arange(6) / 6)
    assert abs(np.angle(turn, deg=True)).max() < 0.02


@pytest.mark.parametrize("settings", [{"pattern": LOBES}, {"phase_bits": 1, "phase_error_deg": 9}])
def test_a_saved_agent_brings_its_antenna(tmp_path, settings):
    agent = mmwave_agents.train("cbs", "BeamIA-LoS-v0", budget=2, **settings)
    agent.save(tmp_path / "agent.npz")
    loaded = mmwave_agents.load(tmp_path / "agent.npz")

    def score(**changes):
        return mmwave_agents.evaluate(loaded, "BeamIA-LoS-v0", 500, **changes)["power_loss_db"]

    ideal = {"pattern": None, "phase_bits": None, "phase_error_deg": 0}
    assert score() == score(**settings) != score(**ideal)


@pytest.mark.parametrize("coherent", [False, True])
def test_a_station_with_an_arrays_pattern_is_that_array(coherent):
    """Two elements side by side, with lobes of one sign. At one height, all rays are level."""
    array, angles = AntennaArray(columns=2, column_spacing=0.2, element="isotropic"), np.arange(360)
    weights = [[1, 1], [1, np.exp(1j)]]
    ideal = Station(position_m=(-9, -7, 30), bearing_deg=70, array=array, codebook=weights)
    pattern = AntennaPattern(angles, 20 * np.log10(abs(array.response(angles) @ ideal.weights.T)))
    measured = Station(position_m=(-9, -7, 30), bearing_deg=70, pattern=pattern)
    tower = City([Building(CITY.buildings[0].footprint, 2000)])
    options = {"receiver_height_m": 30, "max_reflections": 0, "coherent": coherent}
    points = np.c_[np.linspace(-30, 60, 300), np.full(300, 25)]
    both = Scenario(tower, [ideal, measured], **options).trace_power_dbm(points)
    strong = both[:, :2] > -135
    assert strong.mean() > 0.5 and abs(both[:, :2] - both[:, 2:])[strong].max() < 0.05


def test_each_antenna_has_its_own_map():
    ideal = Station(position_m=(-9, -7, 8), array=AntennaArray(columns=8))
    stations = [
        ideal,
        replace(ideal, phase_bits=1),
        replace(ideal, phase_error_deg=20),
        replace(ideal, phase_error_deg=20, phase_seed=1),
        Station(position_m=(-9, -7, 8), pattern=LOBES),
        Station(position_m=(-9, -7, 8), pattern=AntennaPattern(ANGLES, LOBES.gain_dbi - 1)),
    ]
    scenarios = [Scenario(CITY, [station], resolution_m=8) for station in stations]
    maps = [scenario.radio_map(progress=False) for scenario in scenarios]
    assert len({radio_map.power_dbm.tobytes() for radio_map in maps}) == len(maps)
    exact = scenarios[4].trace_power_dbm(maps[4].position_m)
    np.testing.assert_allclose(maps[4].power_dbm, exact, atol=1e-3)
    errors = np.angle(stations[2].weights / dft_codebook(ideal.array))
    np.testing.assert_allclose(errors, errors[[0] * 8], atol=1e-9)
    assert np.array_equal(replace(stations[2], name="a").weights, stations[2].weights)


GAINS = [[10, 2], [4.5, 8], [0, 3]]
FILES = {
    "wide": ["Azimuth (deg);Beam 2 (dBi);Beam 1 (dBi)\n-10;2;10\n0;8;4,5\n10;3;0\n"],
    "long": ["beam,angle,gain_dBi\n10,0,8\n2,350,10\n2,0,4.5\n2,10,0\n10,10,3\n10,-10,2\n"],
    "a file a sector": [
        "pan_rad,snr_mean,snr_low\n-0.3,,\n-0.174533,30,1\n0,24.5,1\n0.174533,20,1\n",
        "pan_rad,snr_mean,snr_low\n-0.174533,22,1\n0,28,1\n0.174533,23,1\n",
    ],
}


@pytest.mark.parametrize("form", FILES)
def test_files_read_alike(tmp_path, form):
    for name, text in zip(("s2.csv", "s10.CSV"), FILES[form], strict=False):
        (tmp_path / name).write_text(text)
    pattern = load_pattern(tmp_path)
    shift_db = 10 * (form == "a file a sector")  # SNR is no gain, and peaks at 20 dBi
    np.testing.assert_allclose(pattern.gains_dbi([-10, 0, 10]) - shift_db, GAINS, atol=1e-3)


def test_a_scenario_file_names_patterns_and_phase_settings(tmp_path):
    (tmp_path / "beams.csv").write_text(FILES["wide"][0])
    (tmp_path / "town.toml").write_text(
        'city = "madrid"\n[[stations]]\nposition_m = [0, 0, 9]\nphase_bits = 3\n'
        '[[stations]]\nposition_m = [1, 1, 9]\npattern = {path = "beams.csv", peak_dbi = 12}\n'
    )
    first, second = Scenario.from_toml(tmp_path / "town.toml").stations
    assert (first.phase_bits, second.beams, second.pattern.gain_dbi.max()) == (3, 2, 12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("angle,gain_db\n0,1\n1,2\n2,3\n", "angle_units"),
        ("angle,gain\n0,1\n10,2\n20,3\n", 'units="dB" or "linear"'),
        ("angle,co_db,cross_db\n0,1,1\n10,2,1\n20,3,1\n", "gain_column=.*'co_db', 'cross_db'"),
        ("0,1.5\n10,2.5\n20,3.5\n", "angle_column="),
        ("az,el,db\n0,0,1\n10,0,2\n20,0,3\n0,5,1\n", "line 5 repeats the angle 0"),
        ("az,db\n0,1\n10,2\n", "at least 3"),
        ("az,db\n0,1\n,2\n20,3\n30,3\n", "line 3 has no angle"),
    ],
)
def test_doubtful_files_are_refused(tmp_path, text, message):
    (tmp_path / "beam.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        load_pattern(tmp_path / "beam.csv")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: LineOfSightCell(pattern=LOBES, beams=24), "pattern has 3 beams"),
        (lambda: LineOfSightCell(pattern=LOBES, phase_bits=2), "one or the other"),
        (lambda: LineOfSightCell(phase_bits=0), "phase_bits must be"),
        (lambda: Station(position_m=(0, 0, 9), pattern=LOBES, phase_bits=2), "one or the other"),
    ],
)
def test_settings_that_clash_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_deepia_learns_the_talon_sectors(shared):
    pattern = load_pattern(shared / "data/talon")
    assert pattern.beams == 36 and pattern.covers([-157, 158, 170]).tolist() == [True, True, False]
    agent = mmwave_agents.train("deepia", "BeamIA-LoS-v0", options={"steps": 200}, pattern=pattern)
    rule = mmwave_agents.train("cbs", "BeamIA-LoS-v0", pattern=pattern)
    ours, theirs = (mmwave_agents.evaluate(a, "BeamIA-LoS-v0", 2000) for a in (agent, rule))
    assert ours["power_loss_db"].mean < theirs["power_loss_db"].mean / 2

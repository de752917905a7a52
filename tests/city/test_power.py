"""From paths to each beam's RSRP."""

import numpy as np
import pytest

from mmwave_gym.city import City, Scenario, Station, trace_paths
from mmwave_gym.radio.arrays import AntennaArray
from mmwave_gym.radio.codebooks import dft_codebook
from tests.city.towns import block, outdoor_points, random_town

ONE_ELEMENT = AntennaArray(columns=1, element="isotropic")


@pytest.mark.parametrize(("coherent", "diffraction"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize(("rows", "columns"), [(1, 32), (3, 5), (4, 1)])
def test_rsrp_is_the_paths_through_the_array(rows, columns, coherent, diffraction):
    city = random_town(3, side=3)
    tx, *rx = outdoor_points(city, 3, 30)
    array = AntennaArray(rows=rows, columns=columns, row_spacing=0.7)
    weights = np.random.default_rng(0).normal(size=(7, array.elements, 2)) @ [1, 1j]
    station = Station(position_m=tx, bearing_deg=130, power_dbm=30, array=array, codebook=weights)
    scenario = Scenario(city, [station], coherent=coherent, diffraction=diffraction)

    paths = trace_paths(city, tx, rx, diffraction=diffraction)
    response = array.response(paths.aod_azimuth_deg - 130, 90 - paths.aod_zenith_deg)
    waves = paths.amplitude * np.exp(-2j * np.pi * 30e9 * paths.delay_s)
    waves = waves[:, None] * (response @ weights.T) / np.linalg.norm(weights, axis=1)
    links = paths.rx == np.arange(len(rx))[:, None]
    gain = abs(links @ waves) ** 2 if coherent else links @ abs(waves) ** 2
    expected = np.maximum(30 + 10 * np.log10(gain + 1e-30), -140)
    assert (expected > -140).mean() > 0.5
    np.testing.assert_allclose(scenario.trace_power_dbm(rx), expected, atol=1e-3)


def test_a_tilted_station_has_its_full_gain_on_the_boresight():
    array = AntennaArray(rows=4, columns=8)
    station = Station(
        position_m=(0, 0, 31.5), bearing_deg=-90, tilt_deg=np.degrees(np.arctan(0.75)), array=array
    )
    power_dbm = Scenario(City(), [station], max_reflections=0).trace_power_dbm((0, -40))
    assert power_dbm.argmax() == 2 * 8 + 4
    friis_db = 20 * np.log10(299_792_458 / 30e9 / (4 * np.pi * 50))
    assert power_dbm.max() == pytest.approx(20 + 8 + 10 * np.log10(32) + friis_db, abs=1e-3)


@pytest.mark.parametrize("rx_x", [20, -20], ids=["direct", "reflected"])
def test_power_has_no_step_at_a_shadow_boundary(rx_x):
    array = AntennaArray(columns=32)
    station = Station(position_m=(-20, -10, 10), array=array, codebook=dft_codebook(array, 2))
    scenario = Scenario(City([block(0, -60, 30, 0, 20)]), [station])
    y = 10 + np.arange(-1500, 1501) * 1e-3
    power_dbm = scenario.trace_power_dbm(np.c_[np.full(len(y), rx_x), y])
    aimed = power_dbm[:, 32 + round(32 * np.sin(np.arctan(0.5)) * np.cos(0.3))]
    assert np.ptp(aimed) > 6
    assert abs(np.diff(aimed)).max() < 0.1


def test_power_is_a_quarter_on_the_shadow_boundary_and_a_plain_sum_far_from_it():
    city, tx = City([block(0, -60, 30, 0, 20)]), (-20, -10, 10)
    scenario = Scenario(city, [Station(position_m=tx, array=ONE_ELEMENT)], max_reflections=0)
    rx = [(20, 10, 10), (20, 4, 10), (20, 20, 10)]
    power_dbm = scenario.trace_power_dbm(rx)[:, 0]
    assert power_dbm[0] == pytest.approx(
        trace_paths(City(), tx, rx[0]).gain_db[0] + 20 - 6, abs=0.3
    )
    paths = trace_paths(city, tx, rx[1:], max_reflections=0, diffraction=True)
    plain_dbm = 20 + 10 * np.log10(np.bincount(paths.rx, abs(paths.amplitude) ** 2))
    assert power_dbm[1:] == pytest.approx(plain_dbm, abs=1e-3)


def test_no_point_gets_more_than_was_sent():
    scenario = Scenario(City(), [Station(position_m=(0, 0, 1.5), power_dbm=7)])
    assert scenario.trace_power_dbm([(0, 0), (0.001, 0), (0, 0.01)]).max() == 7

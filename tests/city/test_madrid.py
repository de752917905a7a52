import numpy as np
import pytest

from mmwave_gym.city import Scenario


@pytest.fixture(scope="module")
def madrid():
    return Scenario.madrid().radio_map()


def test_every_street_is_covered_within_the_range_of_a_report(madrid):
    assert madrid.power_dbm.shape == (4 * (387 * 276 - 3 * 120**2 - 4 * 30 * 120), 7 * 32)
    strongest_dbm = madrid.power_dbm.max(axis=1)
    assert strongest_dbm.min() > -90
    assert np.mean(strongest_dbm > -44) < 0.001
    assert np.bincount(madrid.cells[madrid.power_dbm.argmax(axis=1)]).min() > 0.03 * len(
        strongest_dbm
    )


def test_interpolation_is_close_to_tracing(madrid):
    xy = np.random.default_rng(0).uniform((0, 276), (387, 552), (2000, 2))
    xy = xy[madrid.scenario.city.height_at(xy) == 0]
    traced = madrid.scenario.trace_power_dbm(xy)
    strong = traced > traced.max(axis=1, keepdims=True) - 20
    median_db, high_db = np.quantile(abs(madrid.lookup(xy) - traced)[strong], [0.5, 0.95])
    assert median_db < 0.1
    assert high_db < 1.5

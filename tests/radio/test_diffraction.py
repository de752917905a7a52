import numpy as np
import pytest
from scipy.special import erfc

from mmwave_gym.radio.diffraction import boundary_term
from mmwave_gym.radio.materials import fresnel, permittivity


def test_concrete_at_30_ghz():
    assert permittivity("concrete", 30e9) == pytest.approx(5.24 - 0.39591j, abs=1e-5)


def test_fresnel_at_normal_grazing_and_brewster_incidence():
    assert fresnel(4 + 0j, 1.0) == pytest.approx((-1 / 3, 1 / 3))
    assert fresnel(4 + 0j, 0.0) == pytest.approx((-1, -1))
    assert fresnel(4 + 0j, 5**-0.5)[1] == pytest.approx(0)
    assert fresnel(permittivity("metal", 30e9), 0.5) == pytest.approx((-1, 1), abs=3e-3)


@pytest.mark.parametrize("opening", [1.01, 1.5, 1.99])
@pytest.mark.parametrize("root_2kl", [0.5, 10.0, 400.0])
def test_a_term_is_the_cotangent_times_the_transition_function(opening, root_2kl):
    for angle in [1e-9, -1e-4, *np.linspace(-8, 8, 40)]:
        nearest = angle - 2 * opening * np.pi * round(angle / (2 * opening * np.pi))
        x = (root_2kl * np.sin(nearest / 2)) ** 2
        transition = np.sqrt(1j * np.pi * x) * np.exp(1j * x) * erfc(np.sqrt(1j * x))
        term, lag = boundary_term(angle, opening, root_2kl)
        assert term == pytest.approx(transition / np.tan(angle / (2 * opening)), rel=1e-4)
        assert lag == pytest.approx(x, rel=1e-6)

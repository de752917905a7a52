import numpy as np
import pytest

from mmwave_gym.radio.arrays import AntennaArray, array_axes
from mmwave_gym.radio.codebooks import dft_codebook, unit_codebook


def gain_db(array, weights, azimuth_deg, elevation_deg=0.0):
    return 20 * np.log10(
        abs(array.response(azimuth_deg, elevation_deg) @ np.transpose(weights)) + 1e-20
    )


def test_the_element_follows_its_table():
    gains = gain_db(
        AntennaArray(columns=1), [1], [0, 32.5, 0, 180, 327.5, 65], [0, 0, -32.5, 0, 0, 65]
    )
    assert gains == pytest.approx([8, 5, 5, -22, 5, -16])


@pytest.mark.parametrize("oversampling", [1, 4])
def test_each_dft_beam_peaks_where_it_should_with_the_full_gain(oversampling):
    array, beams = AntennaArray(columns=8, element="isotropic"), 8 * oversampling
    azimuth_deg = np.degrees(np.arcsin(2 * (np.arange(beams) - beams // 2) / beams))
    gains = gain_db(array, dft_codebook(array, oversampling), azimuth_deg)
    assert gains.argmax(axis=1).tolist() == list(range(beams))
    assert gains.diagonal() == pytest.approx(10 * np.log10(8))


def test_planar_beams_are_orthonormal_and_run_upwards_row_by_row():
    array = AntennaArray(columns=6, rows=4)
    codebook = dft_codebook(array)
    np.testing.assert_allclose(codebook @ codebook.conj().T, np.eye(24), atol=1e-12)
    assert gain_db(array, codebook, 0, [-30, 0, 30]).argmax(axis=1).tolist() == [9, 15, 21]


def test_bearing_turns_towards_y_and_tilt_points_down():
    axes = array_axes(90, 30)
    np.testing.assert_allclose(axes[0], [0, 3**0.5 / 2, -0.5], atol=1e-12)
    np.testing.assert_allclose(np.cross(axes[0], axes[1]), axes[2], atol=1e-12)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.ones((2, 3)), r"\(beams, 2\)"),
        ([[1, 1], [0, 0]], "zero"),
        ([1, np.nan], "finite"),
        ("a", "complex"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        unit_codebook(AntennaArray(columns=2), weights)

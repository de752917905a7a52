"""Building materials of Recommendation ITU-R P.2040, and how a flat face of one reflects."""

import math

from mmwave_gym import jit

VACUUM_PERMITTIVITY_F_M = 8.8541878128e-12

# Table 3: from and to GHz, then a, b, c, d. Permittivity is a f^b and conductivity c f^d in S/m.
MATERIALS: dict[str, list[tuple[float, ...]]] = {
    "concrete": [(1, 100, 5.24, 0, 0.0462, 0.7822), (110, 330, 5.17, 0, 0.0145, 1.09)],
    "brick": [(1, 40, 3.91, 0, 0.0238, 0.16), (110, 330, 4.15, 0, 0.0006, 1.5712)],
    "glass": [(0.1, 100, 6.31, 0, 0.0036, 1.3394), (100, 400, 6.5767, 0, 0.0012, 1.4697)],
    "wood": [(0.001, 100, 1.99, 0, 0.0047, 1.0718), (100, 400, 2.1183, 0, 0.0055, 1.1113)],
    "marble": [(1, 60, 7.074, 0, 0.0055, 0.9262), (100, 400, 8.62, 0, 0.0027, 1.15)],
    "metal": [(1, 100, 1, 0, 1e7, 0)],
    "asphalt_concrete": [(1, 40, 4.83, 0, 0.0108, 1.3969)],
    "very_dry_ground": [(1, 10, 3, 0, 0.00015, 2.52)],
    "medium_dry_ground": [(1, 10, 15, -0.1, 0.035, 1.63)],
    "wet_ground": [(1, 10, 30, -0.4, 0.15, 1.3)],
}


def permittivity(material: str, frequency_hz: float) -> complex:
    """The complex relative permittivity, for the time factor exp(+j w t)."""
    ghz = frequency_hz / 1e9
    for low, high, a, b, c, d in MATERIALS[material]:
        if low <= ghz <= high:
            loss = c * ghz**d / (math.tau * frequency_hz * VACUUM_PERMITTIVITY_F_M)
            return complex(a * ghz**b, -loss)
    ranges = " and ".join(f"{low:g} to {high:g} GHz" for low, high, *_ in MATERIALS[material])
    raise ValueError(
        f"ITU-R P.2040 describes {material} from {ranges}, got frequency_hz={frequency_hz:g}; "
        "choose another frequency or material"
    )


@jit.rule
def fresnel(relative_permittivity: complex, cosine: float) -> tuple[complex, complex]:
    """The TE and TM reflection coefficients of a half-space, given the cosine of incidence.

    A perfect conductor gives -1 and +1.
    """
    eta = relative_permittivity
    real, imag = eta.real - 1.0 + cosine * cosine, eta.imag
    half = math.sqrt((math.sqrt(real * real + imag * imag) + real) / 2)
    root = complex(half, imag / (2 * half))
    te, tm = cosine + root, eta * cosine + root
    return (
        (cosine - root) * te.conjugate() * (1 / (te.real * te.real + te.imag * te.imag)),
        (eta * cosine - root) * tm.conjugate() * (1 / (tm.real * tm.real + tm.imag * tm.imag)),
    )

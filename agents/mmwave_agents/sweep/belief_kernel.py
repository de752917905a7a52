"""A posterior over hypotheses of the clean power, and the probes that it calls for.

Numba notices changes to this file alone, so the kernels call nothing from another.
"""

from typing import Any

import numba
import numpy as np
from scipy.special import erfcx

from mmwave_gym.jit import kernel

f32 = np.float32

PICK = -1

# Bhattacharyya's coefficient has 1/8 and a collision's chance 1/4; this did best on validation.
_SHARPNESS = 0.35
_FEWEST_DRAWS = 16
_NEARLY_SURE = 0.97
_PARTED = 0.02
_ROOT_TWO_PI = f32((2 * np.pi) ** 0.5)

# Sums may be reordered, and so vectorised. A function that is not inlined would round one way when
# just compiled and another when read from the cache, and a resumed training would then drift.
_inline = numba.njit(fastmath=True, error_model="numpy", forceinline=True)


def _polynomial(function: Any, degree: int, low: float, high: float) -> tuple[np.float32, ...]:
    series = np.polynomial.Chebyshev.interpolate(function, degree, domain=(low, high))
    return tuple(series.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(f32))


# The C library's exp and erfc do not vectorise. These agree with them to 1e-5.
_EXP2 = _polynomial(np.exp2, 4, 0, 1)
_MILLS = _polynomial(lambda t: (np.pi / 2) ** 0.5 * erfcx((3 / t - 3) / 2**0.5) / t, 7, 0, 1)


@_inline
def _horner(coefficients: Any, x: Any) -> Any:
    total = f32(0)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@_inline
def _exp(x: Any) -> Any:
    """For x up to about 0. It stops at 2^-64, since subnormal numbers are slow."""
    power = max(x * f32(1.442695), f32(-64))
    whole = np.floor(power)
    return _horner(_EXP2, power - whole) * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@_inline
def _signed_mills(z: Any) -> Any:
    """The normal tail beyond |z| over the density at z, with the sign of z."""
    t = f32(3) / (f32(3) + abs(z))
    ratio = t * _horner(_MILLS, t)
    return ratio if z >= 0 else -ratio


@_inline
def _fit(
    power_dbm: np.ndarray, measured_dbm: np.ndarray, precision: np.ndarray, loss_db: Any, fit: Any
) -> None:
    """Each hypothesis's least-squares loss, and the log-likelihood at that loss."""
    # Sums are taken about one beam's gap, or they would cancel where the noise is small.
    pivot = np.argmax(precision)
    pivot_dbm, inverse = power_dbm[pivot], f32(1) / precision.sum()
    for k in range(len(fit)):
        loss_db[k], fit[k] = 0, 0
    for beam in range(len(precision)):
        if precision[beam] > 0 and beam != pivot:
            beam_dbm, weight = power_dbm[beam], precision[beam]
            lead_db = measured_dbm[beam] - measured_dbm[pivot]
            for k in range(len(fit)):
                gap_db = beam_dbm[k] - pivot_dbm[k] - lead_db
                loss_db[k] += weight * gap_db
                fit[k] += weight * gap_db * gap_db
    at_pivot_dbm = measured_dbm[pivot]
    for k in range(len(fit)):
        fit[k] = f32(0.5) * (loss_db[k] * loss_db[k] * inverse - fit[k])
        loss_db[k] = loss_db[k] * inverse + pivot_dbm[k] - at_pivot_dbm


@_inline
def _log_density(at_db: Any, loss_db: Any, total: Any, slope: Any) -> Any:
    return slope * at_db - f32(0.5) * total * (at_db - loss_db) * (at_db - loss_db)


@_inline
def _weigh(
    model: Any, measured_dbm: np.ndarray, precision: np.ndarray, loss_db: Any, weights: Any
) -> None:
    """Fill `weights` with the posterior, up to a factor. The loss is integrated in closed form."""
    span_db, prior, slope, atom = model.span_db, model.prior, f32(model.slope), f32(model.atom)
    if not precision.any():
        # A measurement that says nothing.
        precision = np.full_like(precision, 1e-9)
    _fit(model.power_dbm, measured_dbm, precision, loss_db, weights)
    total = precision.sum()
    root, pull_db, stray, top = np.sqrt(total), slope / total, f32(model.log_stray), f32(-1e30)
    for k in range(len(weights)):
        mode_db = min(max(loss_db[k] + pull_db, f32(0)), span_db[k])
        at_mode = _log_density(mode_db, loss_db[k], total, slope)
        top = max(top, weights[k] + max(at_mode, stray))
    for k in range(len(weights)):
        centre_db, fit = loss_db[k] + pull_db, weights[k] - top
        mode_db = min(max(centre_db, f32(0)), span_db[k])
        near = _exp(min(fit + _log_density(f32(0), loss_db[k], total, slope), f32(1)))
        far = _exp(min(fit + _log_density(span_db[k], loss_db[k], total, slope), f32(1)))
        peak = _exp(min(fit + _log_density(mode_db, loss_db[k], total, slope), f32(1)))
        z_near, z_far = -root * centre_db, root * (span_db[k] - centre_db)
        area = near * _signed_mills(z_near) - far * _signed_mills(z_far)
        area += _ROOT_TWO_PI * peak if (z_near < 0) & (z_far >= 0) else f32(0)
        area = max(area, f32(0)) + _ROOT_TWO_PI * _exp(fit + stray)
        weights[k] = prior[k] * (atom * near + slope / root * area) + f32(1e-25)


@_inline
def _total(values: np.ndarray) -> Any:
    total = f32(0)
    for k in range(len(values)):
        total += values[k]
    return total


@_inline
def _draw(starts: np.ndarray, weights: np.ndarray, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced draws of hypotheses, and the share of the posterior that each stands for.

    Each best beam is drawn by the root of its probability, so that weak rivals show up.
    """
    roots = np.empty(len(starts) - 1, f32)
    for beam in range(len(roots)):
        roots[beam] = np.sqrt(_total(weights[starts[beam] : starts[beam + 1]]))
    roots /= roots.max()
    if _total(roots * roots) * _NEARLY_SURE < 1:
        draws = min(draws, _FEWEST_DRAWS)
    drawn, shares = np.zeros(draws, np.intp), np.zeros(draws, f32)
    spacing = _total(roots) / f32(draws)
    ahead, count = spacing / f32(2), 0
    for beam in range(len(roots)):
        if ahead >= roots[beam]:
            ahead -= roots[beam]
            continue
        first, own = count, weights[starts[beam] : starts[beam + 1]]
        scale = roots[beam] / _total(own)
        for k in range(len(own)):
            ahead -= own[k] * scale
            while ahead < 0 and count < len(drawn):
                drawn[count] = starts[beam] + k
                ahead, count = ahead + spacing, count + 1
        for i in range(first, count):
            shares[i] = roots[beam] * roots[beam] / f32(count - first)
    return drawn, shares / _total(shares)


@_inline
def _overlap(gap: Any) -> Any:
    """Near exp(-gap^2), with a heavier tail."""
    x = gap * gap
    return f32(1) / (f32(1) + x * (f32(1) + f32(0.5) * x))


@_inline
def _doubts(means: np.ndarray, alike: Any, regret: Any, shares: Any, doubts: np.ndarray) -> None:
    """For a probe of each beam, the regret of mistaking each draw for those that still look alike.

    `means` is (beams, draws), in units of the noise. `alike[j, i]` is the weight of draw j if i is
    true, and `regret[j, i]` what j's best beam would then lose.
    """
    draws = len(shares)
    rivals, everyone = np.empty(draws, f32), np.empty(draws, f32)
    for beam in range(len(doubts)):
        for i in range(draws):
            rivals[i], everyone[i] = 0, 1e-25
        for j in range(draws):
            mean = means[beam, j]
            for i in range(draws):
                weight = alike[j, i] * _overlap(means[beam, i] - mean)
                rivals[i] += weight * regret[j, i]
                everyone[i] += weight
        doubt = f32(0)
        for i in range(draws):
            doubt += shares[i] * rivals[i] / everyone[i]
        doubts[beam] = doubt


@_inline
def _plan_round(
    model: Any, drawn: Any, shares: Any, loss_db: Any, variances: Any, probes: Any, doubts: Any
) -> None:
    """Pick greedily, each probe for what the round's earlier ones would leave in doubt.

    `variances` are those of the noise, of the hypotheses' errors, and of each draw's `loss_db`.
    """
    beams, draws = len(model.power_dbm), len(drawn)
    noise, unknown, sharpness = f32(variances[0] + variances[1]), variances[2], f32(_SHARPNESS)
    wasted = np.zeros(beams, f32)
    power_dbm, means = np.empty((beams, draws), f32), np.empty((beams, draws), f32)
    closeness, regret = np.ones((draws, draws), f32), np.empty((draws, draws), f32)
    alike = np.empty((draws, draws), f32)
    for j in range(draws):
        best = model.best_beam[drawn[j]]
        for i in range(draws):
            regret[j, i] = model.regret[drawn[i], best]
        for beam in range(beams):
            power_dbm[beam, j] = model.power_dbm[beam, drawn[j]]
    for slot in range(len(probes)):
        scale = np.sqrt(sharpness / (noise + unknown))
        for beam in range(beams):
            for i in range(draws):
                means[beam, i] = scale * (power_dbm[beam, i] - loss_db[i])
        for j in range(draws):
            for i in range(draws):
                alike[j, i] = shares[j] * closeness[j, i]
        _doubts(means, alike, regret, shares, doubts[slot])
        if probes[slot] == PICK:
            probes[slot] = np.argmin(doubts[slot] + wasted)
        if variances[0] == 0:
            wasted[probes[slot]] += f32(1e4)
        if slot + 1 == len(probes):
            break
        picked = means[probes[slot]]
        for j in range(draws):
            for i in range(draws):
                closeness[j, i] = max(closeness[j, i] * _overlap(picked[i] - picked[j]), f32(1e-9))
        if doubts[slot, probes[slot]] < f32(_PARTED) * doubts[0].max():
            # So few draws are soon all parted, and would leave the rest of the round to chance.
            closeness, sharpness = np.sqrt(closeness), sharpness / f32(2)
        # The probe also says something of the loss that all beams share: a Kalman step.
        gain = unknown / (unknown + noise)
        for i in range(draws):
            loss_db[i] += gain * (power_dbm[probes[slot], i] - loss_db[i])
        unknown = gain * noise


@kernel
def weigh(model: Any, measured_dbm: np.ndarray, precision: np.ndarray, weights: np.ndarray) -> None:
    """Fill `weights` (copies, hypotheses). `precision` is 1 / variance, and 0 where unprobed."""
    loss_db = np.empty(weights.shape[1], f32)
    for row in range(len(weights)):
        _weigh(model, measured_dbm[row], precision[row], loss_db, weights[row])


@kernel
def plan(
    model: Any,
    measured_dbm: np.ndarray,
    precision: np.ndarray,
    noise_variance: float,
    model_variance: float,
    draws: int,
    probes: np.ndarray,
    doubts: np.ndarray,
) -> None:
    """Replace each `PICK` of `probes` (copies, k), and fill `doubts` (copies, k, beams)."""
    loss_db, weights = np.empty(len(model.prior), f32), np.empty(len(model.prior), f32)
    for row in range(len(probes)):
        _weigh(model, measured_dbm[row], precision[row], loss_db, weights)
        drawn, shares = _draw(model.starts, weights, draws)
        # For planning, the loss is taken to be normal.
        measured, expected = precision[row].sum(), 1 / model.loss_variance
        mean_db = np.empty(len(drawn), f32)
        for i, k in enumerate(drawn):
            weighed_db = measured * loss_db[k] + expected * model.mean_loss_db[k]
            mean_db[i] = min(max(weighed_db / (measured + expected), 0), model.span_db[k])
        variances = noise_variance, model_variance, f32(1 / (measured + expected))
        _plan_round(model, drawn, shares, mean_db, variances, probes[row], doubts[row])

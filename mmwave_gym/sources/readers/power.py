"""Stored values as power in dB, and the marks that stand for "not heard"."""

from pathlib import Path

import numpy as np

from mmwave_gym.sources.readers.options import Options, Part

# No power is this low: -999, -9999 and -32768 are marks.
_HIGHEST_MARK_DB = -900.0
_GAP_BELOW_MARK_DB = 20.0


def store_db(path: Path, values: np.ndarray, options: Options, out: np.ndarray) -> None:
    """Write a block of stored values to `out`, float32 of the same shape."""
    if options.not_heard:
        precision = values.dtype if values.dtype.kind == "f" else np.float64
        values = np.where(np.isin(values, np.array(options.not_heard, precision)), np.nan, values)
    with np.errstate(divide="ignore", over="ignore"):
        if options.units != "linear":
            out[...] = values
            out[out <= _HIGHEST_MARK_DB] = np.nan
        elif (lowest := np.fmin.reduce(values, axis=None)) < 0:
            raise ValueError(
                f'{path} holds {lowest:g}, which is no linear power; pass units="dB" if it is in '
                f"dB, or not_heard={lowest:g} if that marks a beam as not heard"
            )
        else:
            out[...] = 10 * np.log10(values, dtype=np.float64)


def require_plain_db(part: Part, options: Options) -> None:
    """Refuse values that may be something other than power in dB."""
    if options.units == "linear":
        return
    power = part.power_db
    if options.units is None and not part.states_db and np.fmin.reduce(power, axis=None) >= 0:
        raise ValueError(
            f"{part.path} has no negative value, so its units are ambiguous: "
            'pass units="linear" or units="dB"'
        )
    top = np.fmax.reduce(power, axis=None)
    if options.not_heard is None and (top == 0 or 99 <= top < np.inf):
        below = power.max(where=power < top, initial=-np.inf)
        peaks = power == top
        levelled = top == 0 and any((peaks.sum(axis) == 1).all() for axis in (0, 1))
        if -np.inf < below < -_GAP_BELOW_MARK_DB and not levelled:
            raise ValueError(
                f"{part.path} holds {top:.10g} where all else is {below:g} dB or less, which is "
                f"ambiguous: pass not_heard={top:.10g} if it marks a beam as not heard, or "
                "not_heard=[] if it is a power"
            )

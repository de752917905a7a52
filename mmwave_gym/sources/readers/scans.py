"""Which rows of a drive test belong to one scan, going by their times."""

from pathlib import Path

import numpy as np

# Shares of the scanner's period. A pause longer than one of these ends a scan.
_PAUSES = (0.4, 1 / 4, 1 / 8, 1 / 16)
_BRIEF_S = 0.02


def scans_by_time(
    path: Path, time: np.ndarray, walk: np.ndarray, beam: np.ndarray, scan_s: float | None
) -> np.ndarray:
    """Each row's scan, counted from 0 through time, walk after walk.

    A scanner stamps the beams of one scan a little apart, so rounding the time would split scans.
    Its period shows instead in how soon a beam is measured again. With `scan_s`, a scan is the
    rows less than that long after its first.
    """
    order = np.lexsort((time, walk))
    time, walk, beam = time[order], walk[order], beam[order]
    pauses = np.where(np.diff(walk) == 0, np.diff(time), np.inf)
    if scan_s is None:
        begins = _by_pauses(path, time, walk, beam, pauses)
    else:
        # Walks are laid end to end, and the margin keeps a time of exactly scan_s out.
        elapsed = np.r_[0, np.cumsum(np.minimum(pauses, 2 * scan_s))]
        following = np.searchsorted(elapsed, elapsed + 0.999 * scan_s)
        begins, row = np.zeros(len(time), bool), 0
        while row < len(time):
            begins[row], row = True, max(following[row], row + 1)
    scan = np.empty(len(time), np.int64)
    scan[order] = np.cumsum(begins) - 1
    return scan


def _by_pauses(
    path: Path, time: np.ndarray, walk: np.ndarray, beam: np.ndarray, pauses: np.ndarray
) -> np.ndarray:
    by_beam = np.argsort(beam.astype(np.uint16), kind="stable")
    earlier, later = by_beam[:-1], by_beam[1:]
    again = (beam[earlier] == beam[later]) & (walk[earlier] == walk[later])
    again &= time[later] > time[earlier]
    earlier, later = earlier[again], later[again]
    if not len(later):
        if ((pauses > _BRIEF_S) & (pauses < np.inf)).any():
            raise _ambiguous(path, "no beam comes twice")
        return np.r_[True, pauses == np.inf]
    # Beams that are absent from some scans come again late, hence a low quantile.
    soonest, period = np.quantile(time[later] - time[earlier], [0, 0.2], method="lower")

    def tidy(begins: np.ndarray) -> bool:
        """No scan holds a beam at two times, and scans follow each other at about the period."""
        scan = np.cumsum(begins)
        steps = np.diff(time[begins])[np.diff(walk[begins]) == 0]
        if (scan[earlier] == scan[later]).any():
            return False
        short, long = np.quantile(steps, [0.25, 0.75])
        # Where beams are seldom heard, that period is too long, but brief scans still stand apart.
        firsts, rows_a_scan = np.flatnonzero(begins), 1 / begins.mean()
        longest = (np.maximum.reduceat(time, firsts) - time[firsts]).max()
        apart = short > max(3 * longest, period / 5, soonest / 1.5) and rows_a_scan > 1.2
        # Few rows far apart may as well be scans of one beam each.
        compact = longest < period / 4 or rows_a_scan >= max(2, (beam.max() + 1) / 2)
        return bool((apart or short > 0.6 * period) and compact and long < 20 * period)

    for share in _PAUSES:
        begins = np.r_[True, pauses > share * period]
        within, between = pauses[~begins[1:]], pauses[begins[1:] & (pauses < np.inf)]
        if not len(between) or (
            len(within) and np.quantile(within, 0.99) > 0.8 * np.quantile(between, 0.01)
        ):
            continue  # this would draw a line where the pauses show none
        if tidy(begins):
            return begins
    # A scanner that never pauses goes round its beams, and a scan ends where it starts over.
    for begins in (np.r_[True, (np.diff(beam) <= 0) | (pauses == np.inf)], beam == beam[0]):
        full = begins.sum() * (beam.max() + 1) < 1.25 * len(beam)
        if full and begins[1:][pauses == np.inf].all() and tidy(begins):
            return begins
    # Times that many rows share mark scans exactly, however unevenly these follow each other.
    shortest = np.quantile(pauses[pauses > 0], 0.05, method="lower")
    if np.mean(pauses == 0) >= 0.5 and shortest > max(period / 16, soonest / 1.5):
        return np.r_[True, pauses > 0]
    raise _ambiguous(path, f"the times show no steady period (many beams repeat in {period:g})")


def _ambiguous(path: Path, reason: str) -> ValueError:
    return ValueError(
        f"{path}: it is ambiguous which rows form a scan, as {reason}; pass scan_s= with the "
        "length of a scan, or time_column= to name a column that numbers the scans"
    )

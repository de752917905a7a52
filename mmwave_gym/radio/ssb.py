"""How long a sweep of synchronisation signal blocks takes, and how long a channel holds still."""

from mmwave_gym import checks
from mmwave_gym.radio.constants import SPEED_OF_LIGHT_M_S

_SYMBOLS_PER_BLOCK = 4

# First symbols of the 64 blocks of a burst, by subcarrier spacing in kHz (TS 38.213 4.1, D and E).
_FIRST_SYMBOLS = {
    120: [first + 28 * n for n in range(19) if n % 5 != 4 for first in (4, 8, 16, 20)],
    240: [first + 56 * n for n in range(9) if n != 4 for first in (8, 12, 16, 20, 32, 36, 40, 44)],
}


def sweep_time_s(
    probes: int, *, rounds: int = 1, spacing_khz: int = 240, period_s: float = 0.02
) -> float:
    """Time from the start of the first burst to the end of the last probe's block.

    Each probe takes one block. Probes that wait for feedback wait for the next burst, so the
    probes are shared equally among `rounds` bursts; a round of more than 64 takes several.
    """
    probes = checks.integer("probes", probes, 1, 10**9)
    rounds = checks.integer("rounds", rounds, 1, probes)
    period_s = checks.number("period_s", period_s, 0.005, 0.16)
    if probes % rounds:
        raise ValueError(f"rounds must divide probes ({probes}), got {rounds}")
    if spacing_khz not in _FIRST_SYMBOLS:
        raise ValueError(f"spacing_khz must be 120 or 240, got {spacing_khz!r}")
    first_symbols = _FIRST_SYMBOLS[spacing_khz]
    full_bursts, last_block = divmod(probes // rounds - 1, len(first_symbols))
    symbol_s = 1e-3 / (14 * spacing_khz / 15)
    waited_s = (rounds * (full_bursts + 1) - 1) * period_s
    return waited_s + (first_symbols[last_block] + _SYMBOLS_PER_BLOCK) * symbol_s


def coherence_time_s(speed_m_s: float, carrier_hz: float = 28e9) -> float:
    """One over the largest Doppler shift, as the DeepIA paper has it: an upper bound."""
    speed_m_s = checks.number("speed_m_s", speed_m_s, 1e-6, 1e4)
    carrier_hz = checks.number("carrier_hz", carrier_hz, 1e8, 1e12)
    return SPEED_OF_LIGHT_M_S / (speed_m_s * carrier_hz)

"""Fading, blockage and interference, on top of a source's clean power.

Both models are our own. Each acts on all beams of a cell alike, and is a function of the episode's
key and of distance or time, so that another length of step samples the same channel.
"""

import math
from typing import Any

import numpy as np

from mmwave_gym.handover.kernel import clean_power
from mmwave_gym.nr.compiled import inner_rule
from mmwave_gym.nr.records import NEVER, Layout, User
from mmwave_gym.radio.noise import fold, normal, uniform

# The episode's key is folded with these; the handover task's own stop at 2 ** 40 + 1.
_FADING, _BLOCKAGE, _INTERFERER, SCHEDULE = range(2**40 + 2, 2**40 + 6)
_NEPERS_PER_DB = math.log(10) / 10
# Blockers come and go for this many of their durations before an episode, which may begin blocked.
_LEAD_IN = 5


@inner_rule
def begin_channel(user: User) -> None:
    rules = user.rules
    user.copy.knot = -1
    lead_in_us = _LEAD_IN * (rules.blockage_us + rules.blockage_ramp_us) + 1
    for link in user.links:
        link.blockages, link.scheduled = 0, -1
        link.blocked_from_us = NEVER
        link.blocked_until_us = -lead_in_us if rules.blockages_per_s > 0 else NEVER


@inner_rule
def _blockage_db(copy: Any, rules: Any, link: Any, cell: int) -> float:
    """Clear and blocked spells alternate, each of exponential length. The loss ramps in dB."""
    while copy.now_us >= link.blocked_until_us:
        key = fold(fold(fold(copy.key, _BLOCKAGE), cell), link.blockages)
        link.blockages += 1
        clear_us = min(-math.log(1 - uniform(key, 0)) * 1e6 / rules.blockages_per_s, 1e17)
        blocked_us = -math.log(1 - uniform(key, 1)) * rules.blockage_us
        link.blocked_from_us = link.blocked_until_us + int(clear_us)
        link.blocked_until_us = link.blocked_from_us + int(blocked_us) + rules.blockage_ramp_us + 1
    if copy.now_us < link.blocked_from_us:
        return 0.0
    inside_us = min(copy.now_us - link.blocked_from_us, link.blocked_until_us - copy.now_us)
    return rules.blockage_db * min(inside_us / max(rules.blockage_ramp_us, 1), 1.0)


@inner_rule
def with_gain(clean_dbm: Any, gain_db: Any, floor_dbm: Any) -> np.float32:
    """A beam that is not heard stays on the floor."""
    return max(clean_dbm + gain_db, floor_dbm) if clean_dbm > floor_dbm else floor_dbm


@inner_rule
def _milliwatts(dbm: np.float32) -> np.float32:
    return np.exp(dbm * np.float32(_NEPERS_PER_DB))


@inner_rule
def sample_channel(user: User, layout: Layout, clean: np.ndarray) -> None:
    """Each link's gain and interference at the present time and place."""
    copy, rules, links = user.copy, user.rules, user.links
    # Fading is normal in dB: drawn at knots along the walk, and blended at a constant variance.
    along = copy.step * (rules.recorded_step_m + copy.step_m) / rules.fading_m
    knot, ahead = int(along), along % 1
    if knot != copy.knot and rules.fading_db > 0:
        for cell in range(len(links)):
            key, link = fold(fold(copy.key, _FADING), cell), links[cell]
            link.fading_behind = (
                link.fading_ahead if 0 < knot == copy.knot + 1 else normal(key, knot)
            )
            link.fading_ahead = normal(key, knot + 1)
        copy.knot = knot
    scale_db = rules.fading_db / math.sqrt(ahead**2 + (1 - ahead) ** 2)
    key = fold(fold(copy.key, _INTERFERER), copy.now_us // rules.ssb_period_us)
    total_mw = 0.0
    for cell in range(len(links)):
        link = links[cell]
        fading_db = scale_db * ((1 - ahead) * link.fading_behind + ahead * link.fading_ahead)
        link.gain_db = fading_db - _blockage_db(copy, rules, link, cell)
        first, beams = layout.first[cell], layout.first[cell + 1] - layout.first[cell]
        link.interference_mw = 0.0
        if rules.interference and beams > 0:
            beam = link.scheduled
            if beam < 0:
                beam = layout.order[first + int(uniform(key, cell) * beams)]
            dbm = with_gain(clean[beam], link.gain_db, rules.floor_dbm)
            link.interference_mw = _milliwatts(dbm) * (dbm > rules.floor_dbm)
        total_mw += link.interference_mw
    copy.interference_mw = total_mw


@inner_rule
def tune(user: User, beam: int) -> None:
    """Make `beam` the serving one, and find its RSRP and SINR."""
    copy, rules, link = user.copy, user.rules, user.links[user.cells[beam]]
    clean_dbm = clean_power(copy.rows, copy.weights, rules.recorded, user.table, beam)
    dbm = with_gain(clean_dbm, link.gain_db, rules.floor_dbm)
    others_mw = max(copy.interference_mw - link.interference_mw, 0.0)
    copy.serving, copy.rsrp_dbm = beam, dbm
    copy.sinr = _milliwatts(dbm) / (rules.noise_mw + others_mw)

"""The benchmark's tasks, and which of our agents play each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mmwave_gym import checks
from mmwave_gym.nr.settings import Procedures
from mmwave_gym.sweep import evenly_spaced

_OWN_DATA = {"recording": "Recorded", "scenario": "City"}


@dataclass(frozen=True)
class Player:
    """One of our agents in a case, with its own `mode` of handover and `history`, if any."""

    name: str
    label: str
    mode: str | None = None
    history: int | None = None

    def keywords(self, case: "Case") -> dict[str, Any]:
        keywords = dict(case.keywords)
        if self.mode is not None:
            keywords["procedures"] = Procedures.read(keywords["procedures"]).changed(self.mode)
        if self.history is not None:
            keywords.setdefault("history", self.history)
        return keywords


@dataclass(frozen=True, kw_only=True)
class Case:
    """One environment, on whose test episodes all its players meet.

    Attributes:
        kind: the task, which also names the group of cases.
        trained_on: keywords that differ while agents are fitted.
        reference: the label of the player with whom all others are compared.
        episodes: how many are played, if not `evaluate`'s default.
    """

    name: str
    title: str
    kind: str
    env_id: str
    players: tuple[Player, ...]
    keywords: Mapping[str, Any] = field(default_factory=dict)
    trained_on: Mapping[str, Any] = field(default_factory=dict)
    reference: str | None = None
    episodes: int | None = None


def _players(names: str) -> tuple[Player, ...]:
    return tuple(Player(name, name) for name in names.split())


def _cell(channel: str, budget: int, rounds: int, names: str) -> Case:
    """A case in the statistical cell. Its probes are fixed if they make one round."""
    suffix, how = f"-{rounds}-rounds", f"probes in {rounds} rounds"
    keywords: dict[str, Any] = {"budget": budget, "beams_per_step": budget // rounds}
    if rounds == 1:
        suffix, how, keywords = "-fixed", "fixed probes", {"probes": evenly_spaced(budget, 24)}
    elif rounds == budget:
        suffix, how = "", "probes, one by one"
    return Case(
        name=f"{channel.lower()}-{budget}{suffix}",
        title=f"{channel}, {budget} {how}",
        kind="sweep",
        env_id=f"BeamIA-{channel}-v0",
        players=_players(f"{names} bayes"),
        keywords=keywords,
        reference="bayes",
    )


def _sweep(name: str, title: str, source: str) -> Case:
    return Case(
        name=f"{name}-sweep",
        title=title,
        kind="sweep",
        env_id=f"BeamIA-{source}-v0",
        players=_players("cbs deepia-paper deepia ppo adaptive"),
    )


def _handover(name: str, title: str, source: str, **keywords: Any) -> Case:
    on_a_map = source != "Recorded"
    return Case(
        name=name,
        title=title,
        kind="handover",
        env_id=f"BeamHO-{source}-v0",
        players=_players("3gpp a3-tuned ppo staged recurrent" + " tracker" * on_a_map),
        keywords=keywords,
        reference="a3-tuned",
    )


def _nr(name: str, title: str, source: str = "MadridNR", **keywords: Any) -> Case:
    """The modes differ in how a cell is changed, and in nothing that is reported."""
    return Case(
        name=name,
        title=title,
        kind="nr",
        env_id=f"BeamHO-{source}-v0",
        players=(
            Player("3gpp", "3gpp", "command"),
            Player("a3-tuned", "a3-tuned", "command"),
            Player("a3-tuned", "a3-tuned, conditional", "conditional"),
            Player("a3-tuned", "a3-tuned, LTM", "ltm"),
            Player("ppo", "ppo", "command", history=4),
            Player("ppo", "ppo, LTM", "ltm", history=4),
        ),
        keywords={"procedures": True, **keywords},
        reference="a3-tuned",
        episodes=1000,
    )


def _held_out(case: Case) -> Case:
    return replace(
        case,
        name=f"{case.name}-held-out",
        title=f"{case.title}, held-out streets",
        keywords={**case.keywords, "area": "east"},
        trained_on={"area": "west"},
    )


_MADRID_SWEEP = _sweep("madrid", "Madrid, 7 probes", "Madrid")
_MADRID_3_DB = _handover("madrid-3db", "Madrid, 3 dB", "Madrid", noise_db=3)

CASES = (
    _cell("LoS", 5, 1, "cbs deepia"),
    _cell("LoS", 5, 5, "adaptive"),
    _cell("LoS", 7, 1, "cbs deepia-paper deepia ppo"),
    _cell("LoS", 7, 7, "ppo adaptive"),
    _cell("NLoS", 12, 1, "cbs deepia"),
    *(_cell("NLoS", 12, rounds, "adaptive") for rounds in (2, 3, 12)),
    _cell("NLoS", 24, 1, "cbs deepia-paper deepia"),
    *(_cell("NLoS", 24, rounds, "adaptive") for rounds in (2, 3, 24)),
    _MADRID_SWEEP,
    _held_out(_MADRID_SWEEP),
    _MADRID_3_DB,
    _handover("madrid-5db", "Madrid, 5 dB", "Madrid", noise_db=5),
    _held_out(_MADRID_3_DB),
    _nr("nr-5kmh", "5 km/h", speed_m_s=5 / 3.6),
    _nr("nr-30kmh", "30 km/h", mobility="vehicle"),
    replace(
        _nr("nr-crowd", "Crowds of 32", users=32),
        players=_players("3gpp a3-tuned load-aware"),
    ),
)


def choose_cases(names: Sequence[str], keywords: Mapping[str, Any]) -> list[Case]:
    """The cases with these names or of these tasks (by default all), under `keywords`.

    With a `recording` or a `scenario` among them, the cases are those for a user's own data. That
    may not suit NR procedures, so their case is played only if it or they are asked for.
    """
    known: Sequence[Case] = CASES
    usual = {"nr"} if "procedures" in keywords else {"sweep", "handover", "nr"}
    for data, source in _OWN_DATA.items():
        if data in keywords:
            title = f"Your {data}"
            known = (
                _sweep(data, title, source),
                _handover(f"{data}-handover", title, source),
                _nr(f"{data}-nr", title, source),
            )
            usual = usual - {"nr"} or usual
    allowed = dict.fromkeys([*(case.kind for case in known), *(case.name for case in known)])
    wanted = {checks.choice("each task", name, allowed) for name in names} or usual
    cases = [case for case in known if wanted & {case.kind, case.name}]
    for case in cases:
        if "procedures" in keywords and case.kind != "nr":
            raise ValueError(f"procedures is a setting of the nr cases, and {case.name} is none")
    changes = ", ".join(f"{k}={v}" for k, v in keywords.items() if k not in _OWN_DATA)
    suffix = f", but {changes}" if changes else ""
    return [
        replace(case, title=case.title + suffix, keywords={**case.keywords, **keywords})
        for case in cases
    ]

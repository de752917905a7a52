"""What a table's columns are, going by their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mmwave_gym.sources.readers.options import Options, absent, listed, lookup
from mmwave_gym.tables.table import Table

# Each pattern matches a whole name, in lower case and with nothing but its letters and digits.
# Where a role has several, the first that matches a column wins.
_NUMBER = "(idx|index|id|no|nr|num|number)"
_UNIT = "(s|sec|secs|seconds|ms|us|ns)"
TIME = (
    f"(time|zeit|uhrzeit|t){_UNIT}?",
    f"(timestamp|datetime|ts|zeitstempel){_UNIT}?|{_UNIT}|milliseconds",
    f"(.*time|.*timestamp|elapsed|epoch){_UNIT}?|time(utc|local|hhmm.*)|timestamputc",
    "utc|date",
)
DATE = ("date|datum|day",)
SCAN = (f"(sample|scan|sweep|snapshot|step|timestep|point|rx|receiver|measurement){_NUMBER}?",)
SEQUENCE = (
    f"(sequence|seq){_NUMBER}?",
    f"(pass|run|route|track|trajectory|drive|walk|trip|episode|ue|user|vehicle){_NUMBER}?",
)
CELL = (
    "(nr|5g|ssb|ss)?(pci|physicalcellid|physcellid)",
    f"cell{_NUMBER}?|n?ci",
    f"(gnb|bs|station|site|trp){_NUMBER}?",
)
SSB = f"(nr|5g)?(ssb|ssblock|ssbbeam)({_NUMBER}|i)?"
BEAM = (SSB, f"(tx)?beam{_NUMBER}?", f"(tx)?(sector|codeword){_NUMBER}?")
CARRIER = (
    "(ssb|ss|dl|cent(er|re)|carrier)?(freq|frequency|frequenz|carrier|fc)([kmg]?hz)?",
    "(ssb|dl)?(nr|e)?arfcn(dl)?",
)
_PLACE = "(ue|rx|user|gps)?(pos|position|loc)?"
POSITIONS = (
    (f"{_PLACE}(xm?|easting|eastm)|positionm?0", f"{_PLACE}(ym?|northing|northm)|positionm?1"),
    (f"{_PLACE}(lon|lng|long|longitude)(deg)?", f"{_PLACE}(lat|latitude)(deg)?"),
)

# These search a name's words.
OTHER_MEASURE = re.compile(r"\b(ss)?(sinr|snr|cinr|rsrq|cqi)\b")
NO_POWER = re.compile(
    r"\b(time|timestamp|date|utc|index|idx|id|label|best|serving|target|split|x|y|z|pos|position"
    r"|loc|lat|latitude|lon|longitude|alt|altitude|height|speed|velocity|heading|distance|noise"
    r"|temp|temperature|phase|delay|toa|remarks?|comments?|notes?|unnamed|tx power|frame|slot)\b"
)
POWER = (
    re.compile(r"rsrp"),
    re.compile(r"\b(power|pwr|rss|level|rxlev|gain|dbm|strength|pegel)\b"),
    re.compile(r"\b(rssi|signal)\b"),
)
NAMES_A_BEAM = re.compile(r"\b(beams?|ssb|sector|cell|pci|b)\b")

_FIGURE = re.compile(r"(?:(?<![^\W_])-)?\d+(?:\.\d+)?")


def words(name: str) -> str:
    """`SSBIdx_2` as `ssb idx 2`."""
    name = re.sub(r"dB(m?)", r" db\1 ", name.replace("\xb5", "u"))
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", name)).lower()


def squashed(name: str) -> str:
    return re.sub(r"[\W_]", "", words(name))


def matching(names: Sequence[str], role: Sequence[str]) -> list[str]:
    for pattern in role:
        if found := [name for name in names if re.fullmatch(pattern, squashed(name))]:
            return found
    return []


def figures(name: str) -> list[float]:
    return [float(figure) for figure in _FIGURE.findall(name)]


def families(names: Sequence[str]) -> dict[str, list[str]]:
    """Names that differ only in their numbers, such as `beam_*`, in the order of those."""
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(_FIGURE.sub("*", name.lower()), []).append(name)
    return {
        _FIGURE.sub("*", members[0]): sorted(members, key=figures)
        for members in found.values()
        if len(members) > 1
    }


def chosen(table: Table, given: str | int | Sequence[str | int]) -> list[str]:
    """The columns that `power_column` selects: by name, `*` pattern, `first:last` or index."""
    names: list[str] = []
    groups = families(table.names)
    for one in [given] if isinstance(given, str) or not hasattr(given, "__iter__") else given:
        if not isinstance(one, str):
            found = [name for place, name in enumerate(table.names) if place == one]
        elif name := lookup(one, table.names):
            found = [name]
        elif group := lookup(one, [*groups]) or lookup(one, [*groups], ignoring="*_-[] "):
            found = groups[group]
        elif len(ends := one.split(":")) == 2:
            first, last = (table.names.index(chosen(table, end)[0]) for end in ends)
            found = table.names[first : last + 1]
        else:
            pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", one))), re.IGNORECASE)
            found = [name for name in table.names if pattern.fullmatch(name)]
        if not found:
            raise absent("power_column", one, table.path, table.names)
        names += found
    if not names:
        raise ValueError("power_column= is empty")
    return list(dict.fromkeys(names))


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The columns that describe a row. Each is None, or empty, if the table has none."""

    time: str | None
    date: str | None
    scan: str | None
    carrier: str | None
    cell: str | None
    beam: str | None
    sequence: list[str]
    position: list[str]
    known: set[str]

    @classmethod
    def of(cls, table: Table, options: Options) -> "Roles":
        names = table.names

        def first(role: Sequence[str], keyword: str | None = None) -> str | None:
            if keyword is not None and getattr(options, keyword) is not None:
                return next(iter(options.named(keyword, table.path, names)), None)
            return next(iter(matching(names, role)), None)

        time = first(TIME, "time_column")
        sequence = options.named("sequence", table.path, names)
        if options.sequence is None and len(sequence := matching(names, SEQUENCE)) > 1:
            raise ValueError(
                f"{table.path} is ambiguous: pass sequence= to say which of {listed(sequence)} "
                "tells its sequences apart, or a list of those that do so together"
            )
        position = options.named("position_m", table.path, names)
        pairs = [[matching(names, [axis]) for axis in axes] for axes in POSITIONS]
        for xs, ys in pairs:
            if options.position_m is None and not position and xs and ys:
                position = [xs[0], ys[0]] if {xs[0], ys[0]} <= table.numeric else []
        if len(position) not in (0, 2):
            raise ValueError(f"position_m= must name two columns, got {listed(position)}")
        cell, beam = first(CELL, "cell"), first(BEAM, "beam_column")
        every = [*TIME, *DATE, *SCAN, *SEQUENCE, *CELL, *BEAM, *CARRIER, *sum(POSITIONS, ())]
        known = {*matching(names, ["|".join(every)]), *sequence, *position}
        return cls(
            time=time,
            date=date if (date := first(DATE)) != time else None,
            scan=None if options.time_column else first(SCAN),
            carrier=first(CARRIER),
            cell=cell,
            beam=beam,
            sequence=sequence,
            position=position,
            known=known | {name for name in (time, cell, beam) if name},
        )

"""Routes from SUMO's floating car data, or from a table with a row for each point."""

import os
from pathlib import Path

import numpy as np

from mmwave_gym import checks
from mmwave_gym.files import PathLike
from mmwave_gym.sources.readers.fcd import KINDS, FloatingCarData
from mmwave_gym.sources.routes import COORDINATES, Routes
from mmwave_gym.tables.headings import named, only, with_word, words
from mmwave_gym.tables.table import Rows, Table, open_table

_USERS = (
    "id uid user ue imsi imei device node agent object name vehicle veh car taxi bus person "
    "pedestrian route track trace trajectory trip walk drive run sequence"
)
_OTHER_THAN_PLACE = "speed velocity vel v acceleration accel acc error accuracy std"
_UNITS_S = {
    "s sec seconds": 1.0,
    "ms millis milliseconds": 1e-3,
    "us \xb5s": 1e-6,
    "ns": 1e-9,
    "min minutes": 60.0,
    "days": 86_400.0,
}
_UNITS_M = {"km": 1e3, "cm": 1e-2, "mm": 1e-3, "ft feet": 0.3048}
# Seconds since 1970 stay below this until the year 5138, and milliseconds passed it in 1973.
_MOST_SECONDS = 1e11
# A spreadsheet counts days from 1900.
_SERIAL_DAYS = (30_000, 80_000)


def load_routes(
    path: PathLike,
    *,
    coordinates: str | None = None,
    kind: str | None = None,
    time_column: str | None = None,
    user_column: str | None = None,
    x_column: str | None = None,
    y_column: str | None = None,
) -> Routes:
    """Read SUMO's `--fcd-output` (.xml or .xml.gz), or a CSV or Parquet table.

    Args:
        coordinates: "metres" or "degrees" (longitude and latitude), where the file leaves doubt.
        kind: "vehicle" or "person", to read only those from SUMO's file.
        time_column, user_column, x_column, y_column: where a table's headings leave doubt.
    """
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"routes are read from one file, got {path!r:.200}")
    if coordinates is not None:
        checks.choice("coordinates", coordinates, COORDINATES)
    kinds = KINDS if kind is None else (checks.choice("kind", kind, KINDS),)
    file = Path(path).expanduser()
    given = {"time": time_column, "user": user_column, "x": x_column, "y": y_column}
    names = None
    if file.name.lower().removesuffix(".gz").endswith((".xml", ".fcd")):
        if any(given.values()):
            raise ValueError(f"{file} is XML, so it has no columns to name")
        data = FloatingCarData(file, kinds)
        user, time_s, xy = data.points[:, 0].astype(int), data.points[:, 1], data.points[:, 2:]
        names, stated = data.names, data.coordinates
    else:
        time_s, xy, user, stated = _read_table(open_table(file), given, kind)
    try:
        coordinates = coordinates or stated or _plain_metres(xy)
        return Routes(time_s, xy, user, coordinates=coordinates, names=names)
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _plain_metres(xy: np.ndarray) -> str:
    """Positions of no stated unit are metres, unless they would make sense as degrees."""
    if (abs(xy) <= (360, 90)).all() and np.ptp(xy, axis=0).max() < 2:
        raise ValueError(
            'x and y may be longitude and latitude; give coordinates="degrees" or "metres"'
        )
    return "metres"


def _read_table(
    table: Table, given: dict[str, str | None], kind: str | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, str | None]:
    """Times, positions, users, and the coordinates that the headings state."""
    chosen = {key: named(table, f"{key}_column", name) for key, name in given.items() if name}
    free = [name for name in table.names if name not in chosen.values()]
    # SUMO's own tables have a set of columns for vehicles, and another for persons.
    kinds = [one for one in KINDS if f"{one}_x" in table.names and kind in (None, one)]
    if kind is not None and not kinds:
        raise ValueError(f"{table.path} has no column {kind}_x, so kind={kind!r} does not apply")
    time = chosen.get("time") or _time_column(table, free)
    dates = [name for name in free if words(name) in ({"date"}, {"day"}) and name != time]
    date = dates[0] if dates and time not in table.numeric else None
    sets = [
        _columns(table, with_word(free, one) if one else [n for n in free if n != time], chosen)
        for one in (kinds if kinds and "x" not in chosen else [""])
    ]
    wanted = [time, date, *(name for columns in sets for name in columns)]
    every = table.read([name for name in dict.fromkeys(wanted) if name is not None])
    parts = []
    for x, y, user in sets:
        xy = np.column_stack([every.numbers(n) * _scale(n, _UNITS_M) for n in (x, y)])
        placed = ~np.isnan(xy).all(axis=1)  # an empty step, or a receiver without a fix
        rows, xy = every.where(placed), xy[placed]
        time_s = _seconds(rows, time, date)
        labels = np.zeros(len(rows), int) if user is None else rows.labels(user)
        nameless = np.isnan(labels) if labels.dtype.kind == "f" else labels == ""
        if (bad := ~np.isfinite(time_s + xy.sum(axis=1)) | nameless).any():
            raise ValueError(
                f"{rows.place(int(bad.argmax()))} lacks its time, its user or half of its position"
            )
        if labels.dtype.kind == "f" and not (labels % 1).any():
            labels = labels.astype(np.int64)
        if "user" not in chosen and len(sets) == 1 and len(np.unique(labels)) == len(labels):
            labels = np.zeros(len(labels), int)  # an ID of the row, and not of a user
        if len(sets) > 1:
            labels = np.char.add(f"{x.partition('_')[0]} ", labels.astype(str))
        parts.append((time_s, xy, labels))
    time_s, xy, labels = map(np.concatenate, zip(*parts, strict=True))
    if len(xy) == 0:
        raise ValueError(f"{table.path} has no row with a position")
    stated = "metres" if with_word([x], " ".join(["m", *_UNITS_M])) else None
    return time_s, xy, labels, "degrees" if with_word([x], "lon lng long longitude") else stated


def _time_column(table: Table, free: list[str]) -> str:
    for any_of in ("time timestamp datetime", "t seconds sec utc", "date"):
        if found := with_word(free, any_of):
            break
    return only(table, "time_column", found)


def _columns(table: Table, free: list[str], chosen: dict[str, str]) -> tuple[str, str, str | None]:
    """Those of x, y and the user. Longitude and latitude go first, as they need no origin."""
    places = [name for name in free if name not in with_word(free, _OTHER_THAN_PLACE)]
    east, north = with_word(places, "lon lng long longitude"), with_word(places, "lat latitude")
    if not (east and north) or with_word([chosen.get("x", ""), chosen.get("y", "")], "x y"):
        east = with_word(places, "x east easting") or east
        north = with_word(places, "y north northing") or north
    x = chosen.get("x") or only(table, "x_column", east)
    y = chosen.get("y") or only(table, "y_column", north)
    allowed = {*_USERS.split(), "no", "number", "index"}
    users = [name for name in with_word(free, _USERS) if words(name) <= allowed]
    return x, y, chosen.get("user") or (only(table, "user_column", users) if users else None)


def _scale(heading: str, units: dict[str, float]) -> float:
    return next((scale for unit, scale in units.items() if with_word([heading], unit)), 1.0)


def _seconds(rows: Rows, time: str, date: str | None) -> np.ndarray:
    if time not in rows.table.numeric:
        return rows.seconds(time, date)
    time_s = rows.numbers(time) * _scale(time, _UNITS_S)
    if (time_s[np.isfinite(time_s)] > _MOST_SECONDS).any():
        raise ValueError(
            f"{rows.table.path}: the times under {time!r} are too large for seconds; put their "
            f"unit in the heading, as in '{time} (ms)'"
        )
    moments = np.unique(time_s[np.isfinite(time_s)])
    if (
        len(moments) > 1
        and not with_word([time], " ".join(_UNITS_S))
        and _SERIAL_DAYS[0] < moments[0] < moments[-1] < _SERIAL_DAYS[1]
        and np.median(np.diff(moments)) < 0.005
    ):
        raise ValueError(
            f"{rows.table.path}: the times under {time!r} may be a spreadsheet's days; put their "
            f"unit in the heading, as '{time} (days)' or '{time} (s)'"
        )
    return time_s

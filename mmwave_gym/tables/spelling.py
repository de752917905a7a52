"""The numbers and times in a table's columns, as people and instruments spell them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = (
    "",
    "?",
    "-",
    "--",
    "---",
    "\u2013",
    "\u2014",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
)
_MINUS = "\u2212"
_PADDING = ' \t\xa0\u202f"'
_UNIT = r"\s*dbm?$"
_NUMBER = re.compile(r"[-+]?(inf(inity)?|[.,]?\d+([.,' \xa0\u202f]\d+)*[.,]?(e[-+]?\d+)?)")
_PLAIN_NUMBER = r"^[-+]?(inf(inity)?|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)$"
_ONLY_DECIMAL = re.compile(r"([.,])(\d{1,2}|\d{4,}|\d+e[-+]?\d+)$|^[-+]?(?:0?|\d{4,})([.,])\d{3}$")

_MOMENT = (
    r"^(?P<date>\d{8}|\d{1,4}[-./]\d{1,2}[-./]\d{1,4}|\d{1,2}[-. ]+[a-z]+[-. ]+\d{2,4}"
    r"|[a-z]+\.? \d{1,2},? \d{4})??(?:^|[ t_,-]+)"
    r"(?P<hour>\d{1,2})[:.-](?P<minute>\d\d)(?:[:.-](?P<second>\d\d(?:[.,:]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<east>[-+]\d\d):?(?P<east_minute>\d\d)?)?$"
)
_DATES = ("%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y")
_DATES_IN_WORDS = ("%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y")
_DAY_S = 86_400.0


class BadValueError(ValueError):
    """A value that cannot be read, at `row` of the array that was given."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(reason)
        self.row = row


def _tidy(cell: str) -> str:
    return re.sub(_UNIT, "", cell.strip(_PADDING).lower().replace(_MINUS, "-")) or cell.strip()


def is_missing(cell: str) -> bool:
    return cell.strip(_PADDING).lower() in MISSING


def is_number(cell: str) -> bool:
    tidy = _tidy(cell)
    return bool(_NUMBER.fullmatch(tidy)) and not re.match(r"\d+\.\d\d?\.\d", tidy)  # 03.04.2025


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that can only be decimal ones: that of 12,5 but not that of 1,250."""
    found = (_ONLY_DECIMAL.search(_tidy(cell)) for cell in cells if is_number(cell))
    return {match[1] or match[3] for match in found if match}


def texts(column: pa.Array) -> pa.Array:
    """The column as text without padding, null where a value is missing."""
    text = pc.utf8_trim(column.cast(pa.string()), _PADDING)
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(MISSING)), None, text)


def numbers(column: pa.Array, decimal: str = ".") -> np.ndarray:
    """The column as float64, NaN where a value is missing."""
    if not pa.types.is_string(column.type):
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    with suppress(pa.ArrowInvalid):
        if decimal == ".":
            return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
        if not pc.any(pc.match_substring(column, ".")).as_py():
            pointed = pc.replace_substring(column, ",", ".")
            return pointed.cast(pa.float64()).to_numpy(zero_copy_only=False)
    text = pc.replace_substring(pc.utf8_lower(texts(column)), _MINUS, "-")
    with suppress(pa.ArrowInvalid):
        if decimal == ".":
            return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    text = pc.replace_substring_regex(text, _UNIT, "")
    grouping = f"[{'.' if decimal == ',' else ','}' \xa0\u202f]"
    grouped = pc.match_substring_regex(text, rf"^[-+]?[1-9]\d?\d?({grouping}\d\d\d)+([.,]\d+)?$")
    text = pc.if_else(grouped, pc.replace_substring_regex(text, grouping, ""), text)
    text = pc.replace_substring(text, decimal, ".")
    if (row := pc.index(pc.match_substring_regex(text, _PLAIN_NUMBER), False).as_py()) >= 0:
        raise BadValueError(row, "is no number; correct it, or leave it empty")
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def seconds(column: pa.Array) -> np.ndarray:
    """Times of day, with or without dates, as float64 seconds; NaN where a value is missing."""
    text = pc.utf8_lower(texts(column))
    parts = pc.extract_regex(text, _MOMENT)

    def part(name: str) -> np.ndarray:
        digits = pc.replace_substring_regex(pc.struct_field(parts, name), "[,:]", ".")
        return numbers(pc.if_else(pc.equal(digits, ""), "0", digits))

    hour, minute, second, east = map(part, ("hour", "minute", "second", "east"))
    # A spreadsheet shortens 09:15:01.001 to 15:01.0, which has lost its hour.
    readable = pc.and_(parts.is_valid(), pc.invert(pc.match_substring_regex(text, r"^\d+:\d+\.")))
    bad = ~readable.fill_null(True).to_numpy(zero_copy_only=False) | (minute > 59) | (second >= 61)
    if bad.any():
        raise BadValueError(int(bad.argmax()), "is no time such as 2025-04-03 09:15:01.250")
    half = pc.struct_field(parts, "half").to_numpy(zero_copy_only=False)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    time_s = 3600 * (hour - east) + 60 * (minute - np.copysign(part("east_minute"), east)) + second

    dates = pc.struct_field(parts, "date").dictionary_encode()
    known = np.isfinite(time_s)
    if (written := dates.dictionary.to_pylist()) not in ([""], []):
        return time_s + _DAY_S * _days(written)[dates.indices.fill_null(0).to_numpy()]
    if known.any() and np.ptp(time_s[known]) > _DAY_S - 3600 and time_s[known].max() < _DAY_S:
        time_s[known] = np.unwrap(time_s[known], period=_DAY_S)  # across midnight
    return time_s


def _days(dates: list[str]) -> np.ndarray:
    """Day numbers. Only their order matters, so 03/04 is refused only where that is in doubt."""
    plain = [" ".join(re.findall(r"\w+", date)) for date in dates]
    readings = []
    for form in (*_DATES, *_DATES_IN_WORDS):
        if not (form.startswith("%m") and "." in dates[0]):  # nobody writes month.day.year
            with suppress(ValueError):
                readings.append(np.array([datetime.strptime(d, form).toordinal() for d in plain]))
    shown = ", ".join(map(repr, dates[:4]))
    if not readings:
        raise ValueError(f"the dates {shown} follow no one calendar; write them as 2025-04-03")
    if len({tuple(np.argsort(days)) for days in readings}) > 1:
        raise ValueError(
            f"the order of the dates {shown} is ambiguous, as they may be day first or month "
            "first; write them as 2025-04-03"
        )
    return min(readings, key=np.ptp) - datetime(1970, 1, 1).toordinal()

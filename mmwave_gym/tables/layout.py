"""Where the header and the data begin in a text table, found from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

import clevercsv
import numpy as np

from mmwave_gym.tables.spelling import decimal_marks, is_missing, is_number

MAX_COLUMNS = 50_000
_SAMPLED_CELLS = 20_000
_UNITS = re.compile(r"[\[(]?(dbm?|m?w|[mun\xb5]?s|sec|[kmg]?hz|k?m|m/s|km/h|deg|rad|\xb0|%)[\])]?")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a text table is written.

    Attributes:
        separator: a space stands for any run of blanks.
        skipped_lines: titles and the header.
        header: each column's name, or "" if it has none.
        rows: the first rows of data.
        numeric: whether each column holds numbers, going by those rows.
        decimals: each column's decimal mark.
    """

    separator: str
    skipped_lines: int
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    decimals: list[str]


def find_layout(lines: list[str]) -> Layout:
    lines = [line.replace("\0", "") for line in lines]
    separator = _separator(lines)
    if separator == " ":
        lines = [" ".join(line.lstrip("#% ").split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts, start, cells = [], [], 0, 0
    for row in reader:
        if any(cell.strip() for cell in row) and not row[0].startswith("```"):
            rows.append([cell.strip() for cell in row])
            starts.append(start)
        start, cells = reader.line_num, cells + len(row)
        if cells > _SAMPLED_CELLS and len(rows) > 20:
            break
    if not rows:
        raise ValueError("it is empty")
    tail = [row for row in rows[len(rows) // 2 :] if any(map(is_number, row))]
    tail = tail or [row for row in rows if any(map(is_number, row))]
    if not tail:
        raise ValueError(f"it has no rows of numbers; its last line read is {rows[-1]!s:.100}")
    width = Counter(map(len, tail)).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise ValueError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    tail = [row for row in tail if len(row) == width]
    numeric = [_mostly_numbers(column) for column in zip(*tail, strict=True)]

    header, first = _header(rows, numeric)
    data = [row for row in rows[first:] if len(row) == width]
    if not data:
        raise ValueError("it has a header but no rows of numbers")
    columns = list(zip(*data, strict=True))
    return Layout(
        separator=separator,
        skipped_lines=starts[first],
        header=_fitted(header, columns),
        rows=data,
        numeric=[_mostly_numbers(column) for column in columns],
        decimals=_decimals(columns),
    )


def _separator(lines: list[str]) -> str:
    """Sniffed from the last of the lines, which are past any title."""
    filled = [re.sub(" +", " ", line.strip(" \n")) for line in lines if re.search(r"\d", line)]
    count = min(20, max(2, 8000 // max(map(len, filled[-20:]), default=1)))
    sample = "\n".join(line[:4000] for line in filled[-count:])
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(",;\t| ")) if sample else None
    return (dialect and dialect.delimiter) or ","


def _is_word(cell: str) -> bool:
    return not (is_missing(cell) or is_number(cell))


def _mostly_numbers(cells: tuple[str, ...]) -> bool:
    return sum(map(_is_word, cells)) <= sum(map(is_number, cells))


def _header(rows: list[list[str]], numeric: list[bool]) -> tuple[list[str], int]:
    """The row of names, if there is one, and the index of the first row of data."""
    width, wanted = len(numeric), sum(numeric)
    header: list[str] = []
    first = 0
    for index, row in enumerate(rows):
        cells = [cell for cell, holds_numbers in zip(row, numeric, strict=False) if holds_numbers]
        words, figures = sum(map(_is_word, cells)), sum(map(is_number, cells))
        units = [cell for cell in row if not is_missing(cell)]
        if header and len(row) == len(header) and _is_row_of_units(units, rows[index + 1 :]):
            header = [
                name if is_missing(unit) else f"{name} ({unit.strip('[]()')})"
                for name, unit in zip(header, row, strict=True)
            ]
        elif abs(len(row) - width) <= 1 and 2 * words > wanted - (len(row) < width):
            if _are_names(header) and not _are_names(row):
                break  # data that says "no signal" or the like
            header = row
        elif len(row) == width and not _are_names(header) and _numbered(rows[index:], numeric):
            return row, index + 1
        elif len(row) == width and 2 * figures > wanted:
            break
        elif header or not (words or len(row) != width) or not any(map(_is_word, row)):
            continue  # a sparse or broken row of data, unless a header is still to come
        first = index + 1
    return header, first


def _are_names(header: list[str]) -> bool:
    return len(set(header)) > len(header) / 2


def _is_row_of_units(filled: list[str], below: list[list[str]]) -> bool:
    if filled:
        return all(_UNITS.fullmatch(cell.lower()) for cell in filled)
    # Dashes alone may instead be a sample at which nothing was heard.
    return bool(below) and any(map(_is_word, below[0]))


def _numbered(rows: list[list[str]], numeric: list[bool]) -> bool:
    """Whether the first row names its columns by number: 0, 1, 2, or by angle or cell."""
    row, below = rows[0], [other for other in rows[1:20] if len(other) == len(numeric)]
    named = [place for place, cell in enumerate(row) if re.fullmatch(r"-?\d+([.,]\d+)?", cell)]
    values = np.array([float(row[place].replace(",", ".")) for place in named])
    if len(named) < 2 or not below or not (np.diff(values) > 0).all():
        return False
    others = [other[place] for other in below for place in named if is_number(other[place])]
    negative = [cell.startswith("-") for cell in others]
    foreign_sign = (all(negative) and values[-1] > 0) or (not any(negative) and values[0] < 0)
    whole = all(row[place].isdigit() for place in named)
    counts = whole and values[0] <= 1 and (np.diff(values) == 1).all()
    beside_name = any(numeric[p] and _is_word(cell) for p, cell in enumerate(row)) or not row[0]
    unlike_data = beside_name or not all(cell.isdigit() for cell in others)
    return bool(foreign_sign or (counts and unlike_data) or (whole and beside_name))


def _fitted(header: list[str], columns: list[tuple[str, ...]]) -> list[str]:
    """A name for each column."""
    if not header:
        return [""] * len(columns)
    header = [header[0].lstrip("#% "), *header[1:]]
    if len(header) == len(columns) or (len(header) > len(columns) and not header[-1]):
        return header[: len(columns)]
    if len(header) < len(columns) and not any(columns[-1]):
        return [*header, ""]
    labels = columns[0]
    counted = labels == tuple(str(row + 1) for row in range(len(labels)))
    if len(header) < len(columns) and (counted or all(map(_is_word, labels))):
        return ["", *header]  # as R writes row names
    raise ValueError(f"its header has {len(header)} names, but its rows have {len(columns)} values")


def _decimals(columns: list[tuple[str, ...]]) -> list[str]:
    """A column that does not show its own decimal mark takes the file's."""
    own = [decimal_marks(column) for column in columns]
    shared = set().union(*own)
    if not shared:  # -81,625 is a power, and not thousands of anything
        cells = (cell for column in columns for cell in column)
        shared = {","} if any(re.fullmatch(r"-\d+,\d{3}", cell) for cell in cells) else {"."}
    return ["," if "," in (marks or shared) else "." for marks in own]

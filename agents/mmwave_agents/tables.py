"""Rows of results, as CSV and as text."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmwave_gym.files import atomic_path

Row = Mapping[str, Any]


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def markdown(rows: Sequence[Row]) -> str:
    """A table that also reads well in a terminal."""
    cells = [list(rows[0]), *([str(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)


def flattened(kpis: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """Estimates as columns: `name`, `name_low` and `name_high`."""
    return {
        name + suffix: round(value, 6)
        for name, estimate in kpis.items()
        for suffix, value in zip(("", "_low", "_high"), estimate, strict=True)
    }

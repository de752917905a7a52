"""Users' CSV and Parquet files as named columns, read a block of rows at a time.

CleverCSV finds the separator, and Arrow splits the rows and converts the values.
"""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from mmwave_gym.checks import MAX_VALUES
from mmwave_gym.files import PathLike
from mmwave_gym.tables import spelling
from mmwave_gym.tables.layout import find_layout

MAX_TEXT_BYTES = 20_000_000_000
MAX_LINE_CHARACTERS = 2_000_000
_BLOCK_CHARACTERS = 8_000_000
_BLOCK_VALUES = 2_000_000
_SAMPLED_LINES = 400
_LONGEST_LABEL = 200
_SUMMARY = r"(grand )?totals?|sum(me)?|gesamt|mean|average|avg|median|min|max|std"


def read_columns(path: PathLike) -> dict[str, np.ndarray]:
    """A CSV file's columns by name, in order: float64 with NaN where missing, or else text.

    Titles, empty rows, any common separator and decimal commas are understood. A column without
    a name is called "column 1", "column 2" and so on.
    """
    table = open_table(path)
    rows = table.read(table.names)
    return {name: rows.labels(name) for name in table.names}


def open_table(path: PathLike) -> "Table":
    """A Parquet file if its suffix says so, and otherwise a text table, which may be gzipped."""
    file = Path(path).expanduser()
    return (_Parquet if file.suffix.lower() in (".parquet", ".pq") else _Text)(file)


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, and the `lines` of the file on which they stand."""

    table: "Table"
    columns: dict[str, pa.Array]
    lines: np.ndarray

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, kept: np.ndarray) -> "Rows":
        columns = {name: column.filter(kept) for name, column in self.columns.items()}
        return Rows(self.table, columns, self.lines[kept])

    def only(self, names: Sequence[str]) -> "Rows":
        return Rows(self.table, {name: self.columns[name] for name in names}, self.lines)

    def numbers(self, name: str) -> np.ndarray:
        """float64, NaN where missing."""
        with self.reading(name):
            return spelling.numbers(self.columns[name], self.table.decimals.get(name, "."))

    def labels(self, name: str) -> np.ndarray:
        """`numbers` if the column holds numbers, and otherwise text, "" where missing."""
        if name in self.table.numeric:
            return self.numbers(name)
        with self.reading(name):
            text = spelling.texts(self.columns[name]).fill_null("").dictionary_encode()
        words = [word[:_LONGEST_LABEL] for word in text.dictionary.to_pylist()]
        return np.array(words, str)[text.indices.to_numpy()]

    def seconds(self, name: str, date: str | None = None) -> np.ndarray:
        """Clock times as float64 seconds, NaN where missing. `date` names a column of dates."""
        with self.reading(name):
            moments = spelling.texts(self.columns[name])
            if date is not None:
                days = spelling.texts(self.columns[date])
                moments = pc.binary_join_element_wise(days, moments, " ")
            return spelling.seconds(moments)

    def place(self, row: int) -> str:
        return f"{self.table.path}, {self.table.row_word} {self.lines[row]:,}"

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except spelling.BadValueError as error:
            value = self.columns[name][error.row].as_py()
            raise ValueError(
                f"{self.place(error.row)}, column {name!r}: {value!r:.60} {error}"
            ) from None
        except (ValueError, pa.ArrowException) as error:
            raise ValueError(f"{self.table.path}, column {name!r}: {error}") from None


class Table:
    """An open file of which only the first rows have been read.

    Attributes:
        names: of the columns, all different.
        unnamed: those that the file leaves without a name.
        numeric: those that hold numbers.
        first_rows: a sample, from which to tell what the columns hold.
        empty_rows: once all is read, the number of data rows above each row of bare separators.
        description: how the file was understood, in words.
        metadata: a Parquet file's own.
    """

    row_word = "row"
    names: list[str]
    unnamed: set[str]
    numeric: set[str]
    first_rows: Rows
    estimated_rows: float
    description: str

    def __init__(self, path: Path) -> None:
        self.path = path
        self.decimals: dict[str, str] = {}
        self.empty_rows: list[int] = []
        self.metadata: dict[bytes, bytes] = {}

    def blocks(self, names: Sequence[str]) -> Iterator[Rows]:
        raise NotImplementedError

    def read(self, names: Sequence[str]) -> Rows:
        return self.joined(list(self.blocks(names)))

    def joined(self, blocks: list[Rows]) -> Rows:
        names = blocks[0].columns
        columns = {name: pa.concat_arrays([b.columns[name] for b in blocks]) for name in names}
        return Rows(self, columns, np.concatenate([block.lines for block in blocks]))

    def _name_columns(self, header: Sequence[str]) -> None:
        seen = Counter[str]()
        self.names, self.unnamed = [], set()
        for place, written in enumerate(header):
            name = base = " ".join(written.split()) or f"column {place + 1}"
            while name in seen:
                seen[base] += 1
                name = f"{base} ({seen[base]})"
            seen[name] = 1
            self.names.append(name)
            if not written.strip():
                self.unnamed.add(name)

    def _require_size(self, values: float) -> None:
        if values > MAX_VALUES:
            raise ValueError(
                f"{self.path} holds some {values:,.0f} values, and the limit is {MAX_VALUES:,}"
            )


class _Text(Table):
    row_word = "line"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if (size := path.stat().st_size) > MAX_TEXT_BYTES:
            raise ValueError(f"{path} has {size:,} bytes, and the limit is {MAX_TEXT_BYTES:,}")
        with self._opened() as file:
            text = self._whole_lines(file, 500_000)
        lines = [f"{line}\n" for line in text.split("\n")[:_SAMPLED_LINES]]
        try:
            if text[:1000].count("\0") > min(len(text), 1000) / 50:
                raise ValueError("it is not UTF-8 text; save it as CSV in UTF-8")
            layout = self._layout = find_layout(lines)
        except (ValueError, csv.Error, pa.ArrowException) as error:
            raise ValueError(f"{path} is no table: {error}") from None
        self._name_columns(layout.header)
        self.estimated_rows = size / len(text) * text.count("\n")
        self._require_size(self.estimated_rows * len(self.names))
        self.numeric = {n for n, holds in zip(self.names, layout.numeric, strict=True) if holds}
        self.decimals = dict(zip(self.names, layout.decimals, strict=True))
        separator = re.escape(layout.separator)
        blank = rf'(?:[^\S\n]|["{separator}])*+$'
        self._no_data = re.compile(
            rf'(?im)\n(?![-\d])(?:{blank}|```|# |"?(?:{_SUMMARY}):?"?{separator}).*'
        )
        rows = [row for row in layout.rows if not re.fullmatch(f"(?i){_SUMMARY}", row[0])]
        columns = map(pa.array, zip(*(rows or layout.rows), strict=True))
        self.first_rows = Rows(
            self,
            dict(zip(self.names, columns, strict=True)),
            layout.skipped_lines + 1 + np.arange(len(rows or layout.rows)),
        )
        self.description = (
            f"text separated by {layout.separator!r}"
            f"{', with decimal commas' if ',' in layout.decimals else ''}, "
            f"{'with' if any(layout.header) else 'without'} a header; "
            f"data from line {layout.skipped_lines + 1}"
        )

    @contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        opener = gzip.open if self.path.suffix.lower() == ".gz" else open
        try:
            with opener(self.path, "rt", encoding="utf-8-sig", errors="backslashreplace") as file:
                yield file
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{self.path} is not a whole gzip file: {error}") from None

    def _whole_lines(self, file: IO[str], characters: int) -> str:
        """About so many characters, ending with a line and outside quotes."""
        parts = [file.read(characters)]
        quotes = parts[0].count('"')
        while len(parts) == 1 or (quotes % 2 and len(parts) < 100):
            parts.append(file.readline(MAX_LINE_CHARACTERS))
            quotes += parts[-1].count('"')
            if len(parts[-1]) == MAX_LINE_CHARACTERS:
                raise ValueError(
                    f"{self.path} is no table: a line has over {MAX_LINE_CHARACTERS:,} characters"
                )
        return "".join(parts)

    def blocks(self, names: Sequence[str]) -> Iterator[Rows]:
        line, count, characters = self._layout.skipped_lines + 1, 0, 0
        self.empty_rows = []
        with self._opened() as file:
            list(islice(file, line - 1))
            while text := self._whole_lines(file, _BLOCK_CHARACTERS):
                if (characters := characters + len(text)) > MAX_TEXT_BYTES:
                    raise ValueError(f"{self.path} unpacks to over {MAX_TEXT_BYTES:,} bytes")
                data, numbers = self._without_other_lines(text.removesuffix("\n"), line, count)
                if len(numbers):
                    rows = self._parsed(data, numbers, names)
                    if text.endswith(data[-20:]) and not text.endswith("\n"):
                        self._require_whole_end(data.rsplit("\n", 50)[1:] or [data])
                    count += len(rows)
                    self._require_size(count * len(names))
                    yield rows
                line += text.count("\n")
        if count == 0:
            raise ValueError(f"{self.path} has no rows of data")

    def _without_other_lines(self, text: str, line: int, rows_above: int) -> tuple[str, np.ndarray]:
        """The lines of data among those from number `line` on, and their numbers."""
        text = f"\n{text}"
        skipped: list[int] = []
        pieces, place, end = [], 0, 0
        for match in self._no_data.finditer(text):
            pieces.append(text[end : match.start()])
            place, end = place + pieces[-1].count("\n"), match.end()
            if match[0][1:] == self._layout.separator * (len(self.names) - 1):
                self.empty_rows.append(rows_above + place)
            skipped.append(place + len(skipped))
        numbers = line + np.delete(np.arange(text.count("\n")), skipped)
        return "".join([*pieces, text[end:]])[1:], numbers

    def _parsed(self, data: str, numbers: np.ndarray, names: Sequence[str]) -> Rows:
        if self._layout.separator == " ":
            data = "\n".join(" ".join(line.split()) for line in data.split("\n"))
        text = f"{data}\n".encode()
        ragged = []

        def refuse(row: pyarrow.csv.InvalidRow) -> str:
            ragged.append(row)
            return "error"

        try:
            block = pyarrow.csv.read_csv(
                pa.BufferReader(text),
                pyarrow.csv.ReadOptions(
                    column_names=self.names, use_threads=False, block_size=len(text) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._layout.separator,
                    newlines_in_values=True,
                    invalid_row_handler=refuse,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=list(dict.fromkeys(names)),
                    null_values=spelling.MISSING,
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid as error:
            if not ragged:
                raise ValueError(f"{self.path} is no table: {error}") from None
            row = ragged[0]
            raise ValueError(
                f"{self.path}, line {numbers[row.number - 1]:,} has {row.actual_columns} values "
                f"where others have {row.expected_columns}, so the file is truncated or damaged: "
                f"{row.text!r:.80}"
            ) from None
        columns = {name: block[name].combine_chunks() for name in block.column_names}
        return Rows(self, columns, numbers[: block.num_rows])

    def _require_whole_end(self, lines: list[str]) -> None:
        """A file cut inside its last number still has all its columns, but not all its digits."""
        ends = [line.rpartition(self._layout.separator)[2] for line in lines[-50:]]
        *others, last = (len(re.sub(r"^[^.,]*", "", end)) for end in ends)
        if len(others) >= 5 and len(set(others[1:])) == 1 and last < others[-1]:
            raise ValueError(
                f"{self.path} seems truncated, as it ends in {ends[-1]!r:.40} without a line "
                "end; if that value is whole, add one"
            )


class _Parquet(Table):
    """A column of equally long lists of numbers counts as a column for each of their entries."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        path.stat()
        with self._reading():
            self._file = pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=65_536)
            groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
            self._require_size(
                sum(g.column(c).num_values for g in groups for c in range(g.num_columns))
            )
            if self._file.metadata.num_rows == 0:
                raise ValueError(f"{path} has no rows of data")
            columns = _flattened(next(self._file.iter_batches(_SAMPLED_LINES)))
        self.estimated_rows = self._file.metadata.num_rows
        self.metadata = self._file.schema_arrow.metadata or {}
        self.names, self.unnamed = list(columns), set()
        kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null
        self.numeric = {name for name in columns if any(k(columns[name].type) for k in kinds)}
        self.first_rows = Rows(self, columns, 1 + np.arange(len(columns[self.names[0]])))
        self.description = "Parquet"

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{self.path} is not a whole Parquet table: {error}") from None

    def blocks(self, names: Sequence[str]) -> Iterator[Rows]:
        wanted = {*names, *(name.rpartition("[")[0] for name in names)}
        stored = [name for name in self._file.schema_arrow.names if name in wanted]
        first = 1
        with self._reading():
            size = max(_BLOCK_VALUES // len(self.names), 1)
            for batch in self._file.iter_batches(size, columns=stored, use_threads=False):
                columns = _flattened(batch)
                if not columns.keys() >= set(names) or len(columns) > len(self.names):
                    raise ValueError(f"{self.path} holds lists of different lengths")
                lines = first + np.arange(len(batch))
                yield Rows(self, {name: columns[name] for name in names}, lines)
                first += len(batch)


def _flattened(batch: pa.RecordBatch) -> dict[str, pa.Array]:
    columns: dict[str, pa.Array] = {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
            lengths = pc.list_value_length(column).unique().to_pylist()
            if len(lengths) == 1 and lengths[0]:
                entries = range(lengths[0])
                columns |= {f"{name}[{i}]": pc.list_element(column, i) for i in entries}
                continue
        if pa.types.is_duration(column.type):
            column = column.cast(pa.int64()).cast(pa.timestamp(column.type.unit))
        columns[name] = column.dictionary_decode() if hasattr(column, "dictionary") else column
    return columns

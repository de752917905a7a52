"""SUMO's floating car data (`--fcd-output`), parsed as a stream."""

import gzip
import math
import re
import zlib
from array import array
from pathlib import Path
from xml.parsers import expat

import numpy as np

from mmwave_gym.sources.routes import MAX_POINTS

KINDS = ("vehicle", "person")
MAX_BYTES = 20_000_000_000
_BLOCK_BYTES = 1_000_000
_LONGEST_TAG_BYTES = 8_000_000
_DEEPEST = 50
_GEO_OPTION = re.compile(r"<fcd-output\.geo\s+value=.(?:true|1|yes|on|x)\W", re.IGNORECASE)


class FloatingCarData:
    """The points of one file's vehicles and persons, of the wanted `kinds`.

    Attributes:
        points: (points, 4): the user's number in `names`, time in seconds, x and y.
        coordinates: what the options that SUMO wrote into the file say, or None if it has none.
    """

    def __init__(self, path: Path, kinds: tuple[str, ...]) -> None:
        self.coordinates: str | None = None
        self._kinds, self._values, self._time_s, self._depth = kinds, array("d"), math.nan, 0
        self._numbers: dict[tuple[str, str], int] = {}
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CommentHandler, parser.StartDoctypeDeclHandler = self._comment, _refuse_doctype
        try:
            with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
                while block := file.read(_BLOCK_BYTES):
                    parser.Parse(block)
                    if file.tell() - parser.CurrentByteIndex > _LONGEST_TAG_BYTES:
                        raise ValueError(f"a tag has over {_LONGEST_TAG_BYTES:,} bytes")
                    if file.tell() > MAX_BYTES or len(self._values) > 4 * MAX_POINTS:
                        raise ValueError(f"over {MAX_BYTES:,} bytes or {MAX_POINTS:,} points")
                parser.Parse(b"", True)
        except (expat.ExpatError, EOFError, gzip.BadGzipFile, zlib.error, LookupError) as error:
            raise ValueError(f"{path} is empty, truncated or not XML: {error}") from None
        except ValueError as error:
            raise ValueError(f"{path}, line {parser.CurrentLineNumber:,}: {error}") from None
        if not self._values:
            raise ValueError(f"{path} holds no {' and no '.join(kinds)}")
        self.points = np.frombuffer(self._values).reshape(-1, 4)
        self.names = [f"{kind} {name}" for kind, name in self._numbers]

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        try:
            if self._depth == 1 and tag != "fcd-export":
                raise ValueError(
                    f"this is <{tag:.80}>, and not <fcd-export>; run sumo with --fcd-output"
                )
            if self._depth > _DEEPEST:
                raise ValueError(f"elements are nested over {_DEEPEST} deep")
            if tag in self._kinds:
                user = self._numbers.setdefault((tag, attributes["id"]), len(self._numbers))
                point = user, self._time_s, float(attributes["x"]), float(attributes["y"])
                if not math.isfinite(sum(point)):
                    raise ValueError(f"a {tag} needs a timestep round it, and a finite x and y")
                self._values.extend(point)
            elif tag == "timestep":
                self._time_s = _seconds(attributes["time"])
            elif tag == "fcd-output.geo":  # options are elements under --write-metadata
                self._comment(f'<fcd-output.geo value="{attributes["value"]}"/>')
        except KeyError as error:
            raise ValueError(f"a {tag} has no attribute {error}") from None

    def _end(self, tag: str) -> None:
        self._depth -= 1

    def _comment(self, text: str) -> None:
        if "<fcd-output" in text:
            self.coordinates = "degrees" if _GEO_OPTION.search(text) else "metres"


def _refuse_doctype(*declaration: object) -> None:
    """Without one there are no entities, so nothing can expand or be fetched."""
    raise ValueError("a DOCTYPE is not allowed, and SUMO writes none")


def _seconds(time: str) -> float:
    """Seconds, or [days:]hours:minutes:seconds as under --human-readable-time."""
    parts = reversed(time.split(":", 3))
    return sum(float(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86_400), strict=False))

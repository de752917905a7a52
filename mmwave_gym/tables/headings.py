"""Finding a table's column by the words in its heading."""

import re
from collections.abc import Sequence

from mmwave_gym.tables.table import Table


def words(heading: str) -> set[str]:
    """The words and numbers of a heading in lower case, however they are joined."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"dB|\bD B(?=[im]?\b)", " db", heading))
    return set(re.findall(r"[^\W\d_]+|\d+|\xb0", spaced.lower()))


def with_word(names: Sequence[str], any_of: str) -> list[str]:
    """The headings that hold one of the space-separated words."""
    return [name for name in names if words(name) & set(any_of.split())]


def named(table: Table, keyword: str, given: object) -> str:
    """The column that the user named, in whatever letter case."""
    for match in (str, str.lower):
        if found := [name for name in table.names if match(name) == match(str(given))]:
            return found[0]
    raise ValueError(f"{table.path} has no {keyword} {given!r:.80}; it has {listed(table.names)}")


def only(table: Table, keyword: str, candidates: Sequence[str]) -> str:
    """The one candidate, or an error that says which keyword settles it."""
    if len(candidates) == 1:
        return candidates[0]
    doubt = "more than one column may be meant" if candidates else "no heading tells which it is"
    choices = listed(candidates or table.names)
    raise ValueError(f"{table.path} needs {keyword}=, as {doubt}: choose from {choices}")


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"{name!r:.60}" for name in names[:20]) + (", ..." if len(names) > 20 else "")

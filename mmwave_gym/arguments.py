"""The command-line arguments that name a user's own data, which all commands share."""

import argparse
import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmwave_gym.sources.readers.files import Reading

_NAMES: dict[str, Any] = {"nargs": "+", "metavar": "NAME"}
# A flag for each keyword of `load_recording`.
_READING: dict[str, dict[str, Any]] = {
    "units": {"help": "dB or linear; needed if no value is negative"},
    "beam_axis": {"type": int, "metavar": "N", "help": "1 if rows are samples, 0 if beams"},
    "carrier_hz": {"type": float, "metavar": "HZ", "help": "the carrier to keep, such as 27.5e9"},
    "power_column": {**_NAMES, "help": "a variable, columns, 'rsrp_*' or FIRST:LAST"},
    "beam_column": {"metavar": "NAME", "help": "says which beam a row is"},
    "time_column": {"metavar": "NAME", "help": "holds times, or the numbers of scans"},
    "scan_s": {"type": float, "metavar": "S", "help": "how long a scan takes"},
    "not_heard": {"type": float, "nargs": "*", "metavar": "X", "help": "values that mean so"},
    "sequence": {**_NAMES, "help": "columns, or a file, with each sample's pass"},
    "cell": {**_NAMES, "help": "a column, a file or a list with each beam's cell"},
    "position_m": {**_NAMES, "help": "two columns, or a file"},
    "step_s": {"type": float, "metavar": "S", "help": "the time between samples"},
}


def assignment(text: str) -> tuple[str, Any]:
    """The type of an argument such as `--set NAME=VALUE`, whose value is JSON or else text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    try:
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return name, value


def add_data_arguments(parser: argparse.ArgumentParser, title: str = "your own data") -> None:
    """The arguments that `data_keywords` reads."""
    add = parser.add_argument_group(title).add_mutually_exclusive_group().add_argument
    add("--scenario", metavar="FILE", help="a city, as TOML")
    add("--recording", nargs="+", metavar="FILE", help=".npy, .npz, .mat, Parquet or CSV")
    add_reading_arguments(parser)


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments that `read_recording` reads."""
    group = parser.add_argument_group("how to read a recording, where it does not say")
    for keyword, settings in _READING.items():
        group.add_argument(_flag(keyword), **settings)


def data_keywords(parsed: argparse.Namespace) -> dict[str, Any]:
    """The environment's `recording=` or `scenario=`, if the command line names one."""
    if parsed.recording is not None:
        return {"recording": read_recording(parsed.recording, parsed).recording}
    if given := [keyword for keyword in _READING if getattr(parsed, keyword) is not None]:
        raise ValueError(f"{_flag(given[0])} needs --recording")
    if parsed.scenario is None:
        return {}
    from mmwave_gym.city import Scenario

    return {"scenario": Scenario.from_toml(parsed.scenario)}


def read_recording(files: Sequence[str], parsed: argparse.Namespace) -> "Reading":
    """Messages and notes name flags in place of keywords."""
    from mmwave_gym.sources.readers.files import read_files
    from mmwave_gym.sources.readers.options import Options

    given = {keyword: getattr(parsed, keyword) for keyword in _READING}
    for keyword, value in given.items():
        if isinstance(value, list) and len(value) == 1:
            given[keyword] = value[0]
    try:
        reading = read_files(files, Options(**given))
    except ValueError as error:
        raise ValueError(_with_flags(str(error))) from None
    for _, notes in reading.notes:
        notes.update({topic: _with_flags(note) for topic, note in notes.items()})
    return reading


def _flag(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def _with_flags(message: str) -> str:
    def flag(match: re.Match[str]) -> str:
        return _flag(match[1]) + {"[]": " alone", None: ""}.get(match[2], f" {match[2]}")

    return re.sub(rf"""(?<= )({"|".join(_READING)})=(\[]|[-\w"'])?""", flag, message)

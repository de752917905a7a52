"""A scenario from a TOML file. Its keys are the keywords of the classes that it describes."""

import inspect
import tomllib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from mmwave_gym.city.buildings import Building, City
from mmwave_gym.city.scenario import Scenario
from mmwave_gym.city.station import Station
from mmwave_gym.files import PathLike
from mmwave_gym.radio.arrays import AntennaArray
from mmwave_gym.radio.codebooks import dft_codebook
from mmwave_gym.radio.measured_pattern import AntennaPattern

FORMAT = 1
MAX_FILE_BYTES = 20_000_000
_ON_THE_GLOBE = ("longitude", "latitude", "height_m")
_WORDS = ("material", "ground_material", "element")


def read_scenario(path: PathLike) -> Scenario:
    """Files that the scenario names are looked for beside it."""
    file = Path(path)
    with _within(str(file)):
        if file.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"a scenario file may have at most {MAX_FILE_BYTES:,} bytes")
        try:
            table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise ValueError(
                f"a scenario is a TOML file in UTF-8, and this is not: {error}"
            ) from None
        if (version := table.pop("format", FORMAT)) != FORMAT:
            raise ValueError(f"this release reads format {FORMAT}, got {version!r}; upgrade it")
        _admit(table, [*_keywords(Scenario), "buildings"], ["stations"])
        city = _city(table.pop("city", None), table.pop("buildings", None), file.parent)
        stations = []
        for number, entry in enumerate(_tables("stations", table.pop("stations"))):
            with _within(f"station {number}"):
                stations.append(_station(entry, city, file.parent))
        return Scenario(city, stations, **table)


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _keywords(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


def _admit(table: dict[str, Any], allowed: Collection[str], needed: Collection[str]) -> None:
    """Check a table's keys, and put its fixed words in lower case."""
    if unknown := [key for key in table if key not in allowed]:
        raise ValueError(f"unknown key {unknown[0]!r}; the keys here are {', '.join(allowed)}")
    if missing := [key for key in needed if key not in table]:
        raise ValueError(f"{missing[0]} is missing")
    for key in _WORDS:
        if isinstance(table.get(key), str):
            table[key] = table[key].lower()


def _tables(name: str, value: Any) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise ValueError(f"{name} must be tables, each under a [[{name}]] line")
    return value


def _beside(folder: Path, key: str, name: Any) -> Path:
    if not isinstance(name, str):
        raise ValueError(f"{key} must be a file's name in quotes, got {name!r:.200}")
    return folder / Path(name).expanduser()


def _city(city: Any, buildings: Any, folder: Path) -> City:
    if (city is None) == (buildings is None):
        raise ValueError('give either city (a GeoJSON file, or "madrid") or [[buildings]]')
    if buildings is not None:
        built = []
        for number, entry in enumerate(_tables("buildings", buildings)):
            with _within(f"building {number}"):
                _admit(entry, _keywords(Building), ["footprint", "height_m"])
                built.append(Building(**entry))
        return City(built)
    if isinstance(city, str) and city.lower() == "madrid":
        return City.madrid()
    options = city if isinstance(city, dict) else {"path": city}
    with _within("city"):
        _admit(options, _keywords(City.from_geojson), ["path"])
        return City.from_geojson(_beside(folder, "path", options.pop("path")), **options)


def _station(entry: dict[str, Any], city: City, folder: Path) -> Station:
    array_keys = _keywords(AntennaArray)
    own_keys = [key for key in _keywords(Station) if key != "array"]
    by_degrees = any(key in entry for key in _ON_THE_GLOBE)
    if by_degrees and "position_m" in entry:
        raise ValueError("give either position_m, or longitude, latitude and height_m")
    _admit(
        entry,
        [*own_keys, *_ON_THE_GLOBE, *array_keys, "oversampling"],
        _ON_THE_GLOBE if by_degrees else ["position_m"],
    )
    if by_degrees:
        longitude, latitude, height_m = (entry.pop(key) for key in _ON_THE_GLOBE)
        entry["position_m"] = (*city.project(longitude, latitude), height_m)
    array = AntennaArray(**{key: entry.pop(key) for key in array_keys if key in entry})
    if "oversampling" in entry and "codebook" in entry:
        raise ValueError("oversampling is for DFT beams, and cannot go with a codebook")
    if "oversampling" in entry:
        entry["codebook"] = dft_codebook(array, entry.pop("oversampling"))
    elif "codebook" in entry:
        file = _beside(folder, "codebook", entry["codebook"])
        try:
            entry["codebook"] = np.lib.format.open_memmap(file, mode="r")
        except (ValueError, TokenError) as error:
            raise ValueError(f"{file} is not a .npy file of weights: {error}") from None
    if "pattern" in entry:
        entry["pattern"] = _pattern(entry["pattern"], folder)
    return Station(array=array, **entry)


def _pattern(given: Any, folder: Path) -> AntennaPattern:
    from mmwave_gym.radio.pattern_files import load_pattern

    options = given if isinstance(given, dict) else {"path": given}
    with _within("pattern"):
        _admit(options, _keywords(load_pattern), ["path"])
        names = options.pop("path")
        names = names if isinstance(names, list) else [names]
        return load_pattern([_beside(folder, "path", name) for name in names], **options)

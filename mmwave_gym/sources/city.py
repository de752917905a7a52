"""A traced city as a source."""

from functools import cached_property
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np

from mmwave_gym import checks
from mmwave_gym.city.radio_map import RadioMap
from mmwave_gym.city.scenario import Scenario
from mmwave_gym.files import PathLike
from mmwave_gym.fingerprints import digest
from mmwave_gym.radio.constants import FLOOR_DBM
from mmwave_gym.sources.areas import area_setting, in_area
from mmwave_gym.sources.source import SPLITS, Plain, Receivers

# Points next to each other are nearly the same receiver, so splits take whole squares of this size.
SPLIT_SQUARE_M = 4.0
_FIFTHS = {"train": (0, 1, 2), "validation": (3,), "test": (4,), "all": (0, 1, 2, 3, 4)}

# One station's columns of a map, copied once for all the environments of a process.
_station_tables: WeakValueDictionary[tuple[str, int], np.ndarray] = WeakValueDictionary()


class CitySource:
    """The beams of one `station` of a scenario, or of `"all"`, at the points of its radio map.

    `area` keeps the receivers to one half of the map: "west", "east", "south" or "north".
    """

    name: ClassVar[str] = "city"
    floor_dbm: ClassVar[float] = FLOOR_DBM

    def __init__(
        self,
        *,
        scenario: Scenario | PathLike,
        station: int | str | None = 0,
        noise_db: float = 1.0,
        area: str = "all",
    ) -> None:
        self.area, self._area_setting = area, area_setting(area)
        self.noise_db = checks.number("noise_db", noise_db, 0.0, 40.0)
        self.scenario = scenario if isinstance(scenario, Scenario) else Scenario.from_toml(scenario)
        self.cells = self.scenario.cells
        self.station: int | None = None
        if not (station is None or (isinstance(station, str) and station == "all")):
            last = len(self.scenario.stations) - 1
            self.station = checks.integer('station, unless "all",', station, 0, last)
            self.cells = np.zeros(self.scenario.stations[self.station].beams, int)

    @property
    def settings(self) -> dict[str, Plain]:
        station = "all" if self.station is None else self.station
        return {"station": station, "noise_db": self.noise_db, **self._area_setting}

    @property
    def fingerprint(self) -> str:
        return digest(self.scenario.fingerprint, self.station, *self._area_setting.values())

    @cached_property
    def radio_map(self) -> RadioMap:
        return self.scenario.radio_map()

    def receivers(self, split: str) -> Receivers:
        """The split's outdoor points that hear one of the beams."""
        power_dbm = self._table()
        rows = np.flatnonzero(
            np.isin(self._fifths(), _FIFTHS[checks.choice("split", split, SPLITS)])
            & in_area(self.scenario, self.area, self.radio_map.position_m)
            & (power_dbm.max(axis=1) > FLOOR_DBM)
        )
        if len(rows) == 0:
            whom = "any station" if self.station is None else f"station {self.station}"
            where = f"the map's {split} split" + (
                f" in the {self.area}" if self._area_setting else ""
            )
            raise ValueError(
                f"no point of {where} hears {whom}; check the scenario's "
                "positions, bounds_m and power_dbm with `mmwave-gym map`"
            )
        return Receivers(power_dbm=power_dbm, rows=rows, position_m=self.radio_map.position_m[rows])

    def _table(self) -> np.ndarray:
        if self.station is None or len(self.scenario.stations) == 1:
            return self.radio_map.power_dbm
        key = (self.radio_map.path.stem, self.station)
        if (table := _station_tables.get(key)) is None:
            first = np.searchsorted(self.scenario.cells, self.station)
            table = np.array(self.radio_map.power_dbm[:, first : first + len(self.cells)])
            table.flags.writeable = False
            _station_tables[key] = table
        return table

    def _fifths(self) -> np.ndarray:
        """For each row of the map, 0 to 4: a fixed scramble of the square that it lies in."""
        side = max(round(SPLIT_SQUARE_M / self.scenario.resolution_m), 1)
        north, east = (np.argwhere(self.radio_map.grid >= 0) // side).T
        # Five squares in a row take each fifth once, so that even a small map has every split.
        scramble = (east // 5 * 73_856_093) ^ (north * 19_349_663)
        return (east + scramble % 1_000_003) % 5

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "radio_map"}


class MadridSource(CitySource):
    """`Scenario.madrid()` as a source."""

    name: ClassVar[str] = "madrid"

    def __init__(
        self, *, station: int | str | None = 0, noise_db: float = 1.0, area: str = "all"
    ) -> None:
        super().__init__(scenario=Scenario.madrid(), station=station, noise_db=noise_db, area=area)

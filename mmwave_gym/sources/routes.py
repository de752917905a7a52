"""Users' own routes, and their replay through a scenario as a recording."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from mmwave_gym import checks
from mmwave_gym.checks import MAX_VALUES
from mmwave_gym.city.buildings import MAX_CITY_WIDTH_M, City
from mmwave_gym.city.scenario import Scenario
from mmwave_gym.files import PathLike
from mmwave_gym.sources.recording import Recording

COORDINATES = ("metres", "degrees")
MAX_POINTS = 50_000_000
# By default, silence for longer than this and than so many usual steps breaks a route.
_GAP_S, _GAP_STEPS = 10.0, 3.0
# Faster than any train: a simulator's teleport, or a false fix.
_JUMP_M_S = 200.0
_MOST_JUMPS = 0.2


class Routes:
    """Where each user was at which time. Points are kept by user, and then in order of time.

    Args:
        time_s: (points,), in any order and at any spacing.
        position: (points, 2), x and y in metres, or longitude and latitude.
        user: (points,), a label for the vehicle or person; by default all are one.
        coordinates: "metres" or "degrees".
        names: what errors call each user, where `user` counts from 0.

    Attributes:
        names: each user's label, in order of first appearance.
        user: (points,), an index into `names`.
    """

    def __init__(
        self,
        time_s: ArrayLike,
        position: ArrayLike,
        user: ArrayLike | None = None,
        *,
        coordinates: str = "metres",
        names: Sequence[str] | None = None,
    ) -> None:
        self.coordinates = checks.choice("coordinates", coordinates, COORDINATES)
        time, xy = np.asarray(time_s, float), np.asarray(position, float)
        labels = np.zeros(time.shape, int) if user is None else np.asarray(user)
        if time.ndim != 1 or xy.shape != (len(time), 2) or labels.shape != time.shape:
            raise ValueError(
                "routes need time_s and user of shape (points,) and position of shape (points, 2), "
                f"got {time.shape}, {labels.shape} and {xy.shape}"
            )
        checks.integer("the number of the routes' points", len(time), 2, MAX_POINTS)
        if not (np.isfinite(time).all() and np.isfinite(xy).all()):
            raise ValueError("the routes' times and positions must all be finite")
        if coordinates == "degrees" and (abs(xy) > (360, 90)).any():
            raise ValueError(
                f"{xy[(abs(xy) > (360, 90)).any(axis=1)][0].tolist()} is no longitude and latitude"
            )
        _, first, number = np.unique(labels, return_index=True, return_inverse=True)
        self.names = [
            str(label) if names is None else names[label] for label in labels[np.sort(first)]
        ]
        number = np.argsort(np.argsort(first))[number]
        order = np.lexsort((time, number))
        self.time_s, self.position, self.user = time[order], xy[order], number[order]
        again = np.r_[False, (np.diff(self.user) == 0) & (np.diff(self.time_s) == 0)]
        if (moved := again & np.r_[False, np.diff(self.position, axis=0).any(axis=1)]).any():
            raise ValueError(
                f"{self._describe(int(moved.argmax()))} and also somewhere else; give each user "
                "a label of their own, and times fine enough to tell the points apart"
            )
        self.time_s, self.position = self.time_s[~again], self.position[~again]
        self.user = self.user[~again]

    def __repr__(self) -> str:
        return (
            f"<Routes: {len(self.names):,} users, {len(self.time_s):,} points over "
            f"{np.ptp(self.time_s):g} s, in {self.coordinates}>"
        )

    def replay(
        self,
        scenario: Scenario | PathLike,
        *,
        step_s: float | None = None,
        outside: str = "refuse",
        offset_m: ArrayLike = (0.0, 0.0),
        max_gap_s: float | None = None,
    ) -> Recording:
        """The RSRP of the scenario's beams along the routes, with a sequence for each.

        Args:
            step_s: the time between samples, which lie on straight lines between the points.
                By default it is the routes' own median step.
            outside: "refuse" points that are indoors or off the map, or "drop" them, which cuts
                a route into separate sequences.
            offset_m: added to every position, where the routes have another origin than the city.
            max_gap_s: a longer silence also cuts a route; by default 10 s, or three usual steps.
        """
        checks.choice("outside", outside, ("refuse", "drop"))
        scenario = scenario if isinstance(scenario, Scenario) else Scenario.from_toml(scenario)
        steps_s = np.diff(self.time_s)[np.diff(self.user) == 0]
        if len(steps_s) == 0:
            raise ValueError("no user has more than one point, so there is no route to follow")
        usual_s = round(float(np.median(steps_s)), 6)
        step_s = checks.number("step_s", usual_s if step_s is None else step_s, 1e-6, 1e6)
        max_gap_s = max(_GAP_S, _GAP_STEPS * usual_s) if max_gap_s is None else max_gap_s
        max_gap_s = checks.number("max_gap_s", max_gap_s, 0.0, 1e12)

        xy_m = self._metres(scenario.city, offset_m)
        kept = self._on_the_streets(scenario, xy_m, outside)
        joined = self._joined(xy_m, max_gap_s) & kept[:-1] & kept[1:]
        firsts = np.flatnonzero(joined & ~np.r_[False, joined[:-1]])
        lasts = np.flatnonzero(joined & ~np.r_[joined[1:], False]) + 1
        # The small extra keeps the last point where times such as 0.1 * 3 fall just short.
        counts = np.floor((self.time_s[lasts] - self.time_s[firsts]) / step_s + 1e-3) + 1
        if (counts < 2).all():
            raise ValueError(f"no unbroken stretch of a route lasts one step of {step_s:g} s")
        if (values := counts.sum() * len(scenario.cells)) > MAX_VALUES or counts.sum() > MAX_POINTS:
            raise ValueError(
                f"a step of {step_s:g} s makes {counts.sum():,.0f} samples and {values:,.0f} "
                f"values, and the limits are {MAX_POINTS:,} and {MAX_VALUES:,}; raise step_s"
            )
        firsts, lasts, counts = firsts[counts > 1], lasts[counts > 1], counts[counts > 1]
        place = np.concatenate(
            [
                np.interp(
                    np.arange(count) * step_s,
                    self.time_s[first : last + 1] - self.time_s[first],
                    np.arange(first, last + 1),
                )
                for first, last, count in zip(firsts, lasts, counts, strict=True)
            ]
        )
        position_m = np.column_stack([np.interp(place, np.arange(len(xy_m)), c) for c in xy_m.T])
        # A straight line can cut a corner, which the user went round.
        between = np.flatnonzero(place % 1)
        cut = between[_indoors(scenario, position_m[between])]
        position_m[cut] = xy_m[place[cut].round().astype(int)]
        return Recording(
            scenario.radio_map().lookup(position_m),
            sequence=np.repeat(np.arange(len(counts)), counts.astype(int)),
            cell=scenario.cells,
            position_m=position_m,
            step_s=step_s,
        )

    def _metres(self, city: City, offset_m: ArrayLike) -> np.ndarray:
        offset = np.array(offset_m, dtype=object)
        if offset.shape != (2,):
            raise ValueError(f"offset_m must be x and y, got {offset_m!r:.200}")
        shift_m = [checks.number("offset_m", value, -1e8, 1e8) for value in offset]
        if self.coordinates == "metres":
            return self.position + shift_m
        if city.report is None or city.report.origin_deg is None:
            raise ValueError(
                "the routes are in longitude and latitude, and this city has no place on the "
                "globe; read it from a GeoJSON map, or give the routes in metres"
            )
        from mmwave_gym.city.geojson import project

        xy_m = project(city.report.origin_deg, self.position)
        if not np.hypot(*xy_m.T).min() <= MAX_CITY_WIDTH_M:
            raise ValueError(
                f"{self._describe(0)}, far from the city at {city.report.origin_deg}; are "
                "longitude and latitude swapped?"
            )
        return xy_m + shift_m

    def _joined(self, xy_m: np.ndarray, max_gap_s: float) -> np.ndarray:
        """Whether the user moves on from each point to the next, with no silence and no jump."""
        own, steps_s = np.diff(self.user) == 0, np.diff(self.time_s)
        jumps = own & (np.hypot(*np.diff(xy_m, axis=0).T) > _JUMP_M_S * steps_s)
        if jumps.sum() > _MOST_JUMPS * own.sum():
            raise ValueError(
                f"{jumps.sum():,} of the routes' {own.sum():,} moves are faster than "
                f"{_JUMP_M_S:g} m/s, first after {self._describe(int(jumps.argmax()))}; check the "
                "units, and that each user has a label of their own (user_column)"
            )
        return own & ~jumps & (steps_s <= max_gap_s)

    def _on_the_streets(self, scenario: Scenario, xy_m: np.ndarray, outside: str) -> np.ndarray:
        west, south, east, north = scenario.area_m
        x_m, y_m = xy_m.T
        on_map = (west <= x_m) & (x_m <= east) & (south <= y_m) & (y_m <= north)
        kept = on_map.copy()
        kept[on_map] = ~_indoors(scenario, xy_m[on_map])
        if kept.all() or (outside == "drop" and kept.any()):
            return kept
        (left, low), (right, high) = xy_m.min(axis=0), xy_m.max(axis=0)
        raise ValueError(
            f"of the routes' {len(kept):,} points, {(~on_map).sum():,} are off the map and "
            f"{(on_map & ~kept).sum():,} indoors; first, {self._describe(int(kept.argmin()))}. The "
            f"routes span x from {left:g} to {right:g} m and y from {low:g} to {high:g} m, and "
            f"the map {west:g} to {east:g} and {south:g} to {north:g} m. Shift them with offset_m"
            + (', or cut those points out with outside="drop"' if kept.any() else "")
        )

    def _describe(self, point: int) -> str:
        x, y = self.position[point]
        name = self.names[self.user[point]]
        return f"user {name!r:.80} at {self.time_s[point]:.13g} s is at ({x:.10g}, {y:.10g})"


def _indoors(scenario: Scenario, xy_m: np.ndarray) -> np.ndarray:
    blocks = np.array_split(xy_m, 1 + len(xy_m) // 100_000)
    return np.concatenate([scenario.city.height_at(b) for b in blocks]) > scenario.receiver_height_m

"""Checks for settings, made once where they enter. Each returns the value as a plain type."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np

# The most that any table of a user's may hold.
MAX_VALUES = 2_000_000_000


def integer(name: str, value: object, low: int, high: int) -> int:
    """A whole number from `low` to `high`, both included."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be an integer from {low:,} to {high:,}, got {value!r}")
    return int(value)


def number(name: str, value: object, low: float, high: float) -> float:
    """A finite number from `low` to `high`, both included."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not (math.isfinite(value) and low <= float(value) <= high)
    ):
        raise ValueError(f"{name} must be a finite number from {low:g} to {high:g}, got {value!r}")
    return float(value)


def fields(settings: object, **ranges: tuple[float, float]) -> None:
    """Check the named fields of a frozen dataclass, and store them as plain numbers.

    A range of two ints asks for an integer. A field whose default is None may stay None.
    """
    for name, (low, high) in ranges.items():
        value = getattr(settings, name)
        if value is None and getattr(type(settings), name, 0) is None:
            continue
        if isinstance(low, int) and isinstance(high, int):
            object.__setattr__(settings, name, integer(name, value, low, high))
        else:
            object.__setattr__(settings, name, number(name, value, low, high))


def choice(name: str, value: object, allowed: Collection[str]) -> str:
    """One of the `allowed` words."""
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, got {value!r}")
    return value


def flag(name: str, value: object) -> bool:
    """True or False, and nothing that merely converts to one, such as the text "false"."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return bool(value)

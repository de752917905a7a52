"""Many copies of one task, stepped together. Every public interface is an adapter over this."""

import secrets
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from mmwave_gym import checks
from mmwave_gym.episodes import (
    ANY_START,
    NO_START,
    RESET,
    RESULT_FIELDS,
    RUNNING,
    UNSTARTED,
    refusal,
    seed_copies,
)
from mmwave_gym.jit import entry_point
from mmwave_gym.sources.source import SPLITS
from mmwave_gym.threads import in_slices

Seed = int | Sequence[int | None] | np.ndarray | None

MAX_OBSERVED_VALUES = 1_000_000_000
# From 32 MiB the C library maps new pages for each array, which takes longer than a whole step.
_RECYCLED_VALUES = 8_000_000
# Where a copy begins, by whether it is chosen.
_STARTS = np.array([NO_START, ANY_START], np.int64)


class Batch(ABC):
    """The state of `copies` episodes, in arrays.

    Attributes:
        state: (copies,), structured, beginning with `EPISODE_FIELDS`.
        actions: (copies, width), int64: room for the next step's, as `advance` takes them.
        result: (copies,), structured, beginning with `RESULT_FIELDS`: what the last step gave.
    """

    # Whether an episode's end is a truncation, as opposed to a termination.
    truncates: ClassVar[bool]
    state_dtype: ClassVar[np.dtype]
    result_dtype: ClassVar[np.dtype]
    # The attributes that hold all that a step changes and a later one reads: C-ordered arrays
    # with a row for each copy, which `advance` looks up anew on each call.
    mutable: ClassVar[tuple[str, ...]]
    # Attributes that `_attach` derives from the source, and that are therefore not pickled.
    _derived: ClassVar[tuple[str, ...]]

    # The kernel's `entry_point`, from the first call on.
    _compiled: Any = None
    # For `_call`: the kernel's first arguments, each thread's own room, and how many copies the
    # caller gets through while a thread wakes.
    _constants: tuple[Any, ...]
    _scratches: list[Any]
    _head_start: int

    # Memory of an adapter's own, in which `advance` may then put its observations.
    destination: np.ndarray | None = None

    task: Any
    source: Any
    observation_space: spaces.Box
    action_space: spaces.Space[Any]

    def __init__(
        self, copies: int, *, width: int, observed: int, split: str, privileged: bool
    ) -> None:
        self.copies = checks.integer("num_envs", copies, 1, MAX_OBSERVED_VALUES // observed)
        self.split = checks.choice("split", split, SPLITS)
        self.privileged = checks.flag("privileged", privileged)
        self.state = np.zeros(self.copies, self.state_dtype)
        self.result = np.zeros(self.copies, self.result_dtype)
        self.actions = np.zeros((self.copies, width), np.int64)
        self.outcome_names = (self.result_dtype.names or ())[len(RESULT_FIELDS) :]
        self.everyone = np.ones(self.copies, bool)
        self._any_start = np.full((self.copies, 1), ANY_START, np.int64)
        self._seeded = False
        self._attach()

    def __getstate__(self) -> dict[str, Any]:
        left_out = {*self._derived, "_compiled", "_spare"}
        return {name: value for name, value in vars(self).items() if name not in left_out}

    def __setstate__(self, kept: dict[str, Any]) -> None:
        # Unpickled arrays may lie in read-only buffers, as Ray hands them over.
        for name, value in kept.items():
            setattr(self, name, value.copy() if isinstance(value, np.ndarray) else value)
        self._attach()

    def reset(
        self,
        seed: Seed = None,
        chosen: np.ndarray | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> np.ndarray:
        """Begin the next episode of the chosen copies (default: all); return all observations.

        An integer `seed` first reseeds copy i with `seed + i`. The option "start" names the place
        at which to begin, in place of a random one.
        """
        starts = self._any_start
        if options and "start" in options:
            starts = self._checked_starts(options["start"])
        if chosen is not None:
            if not self._seeded and not chosen.all():
                raise ResetNeeded("reset all copies once before resetting some of them")
            starts = np.where(chosen[:, None], starts, NO_START)
        if seed is not None or not self._seeded:
            self._seed(seed, self.everyone if chosen is None else chosen)
        return self.advance(starts, RESET)

    def restart(self, chosen: np.ndarray) -> np.ndarray:
        """`reset` of some copies of a batch that has begun, as an autoreset needs it."""
        return self.advance(_STARTS.take(chosen)[:, None], RESET)

    def _checked_starts(self, given: Any) -> np.ndarray:
        starts = np.asarray(given)
        if (
            starts.dtype.kind not in "iu"
            or starts.shape not in ((), (self.copies,))
            or not 0 <= starts.min() <= starts.max() < self.starts
        ):
            raise ValueError(
                f'the option "start" must be an integer from 0 to {self.starts - 1:,}, or one for '
                f"each copy, got {given!r:.80}"
            )
        return np.full(self.copies, starts, np.int64)[:, None]

    def _seed(self, seed: Seed, chosen: np.ndarray) -> None:
        if seed is None or isinstance(seed, Integral):
            seeds = np.arange(self.copies, dtype=np.uint64) + np.uint64(_seed_word(seed))
        elif isinstance(seed, np.ndarray) and (seed.dtype, seed.shape) == (np.uint64, chosen.shape):
            seeds = seed.copy()
        else:
            if not isinstance(seed, Sequence | np.ndarray) or len(seed) != self.copies:
                raise ValueError(
                    f"seed must be an integer or a list of {self.copies} of them, got {seed!r}"
                )
            seeds = np.array([_seed_word(one) for one in seed], np.uint64)
            if self._seeded:
                chosen = chosen & [one is not None for one in seed]
        seed_copies(self.state, chosen, seeds, SPLITS.index(self.split))
        self._seeded = True

    def require_started(self, call: str) -> None:
        if not self._seeded:
            raise ResetNeeded(f"call reset() before {call}()")

    def _room(self, shape: tuple[int, int]) -> np.ndarray:
        """An array that nothing else uses, for `advance` to fill with observations."""
        if self.destination is not None:
            return self.destination
        if shape[0] * shape[1] < _RECYCLED_VALUES:
            return np.empty(shape, np.float32)
        memory = self._spare.pop() if self._spare else np.empty(shape, np.float32)
        # Every view of this array keeps it alive, so the memory comes back only after the last.
        lent = np.frombuffer(memory.data, np.float32)
        weakref.finalize(lent, self._spare.append, memory)
        return lent.reshape(shape)

    @cached_property
    def _spare(self) -> deque[np.ndarray]:
        return deque(maxlen=2)

    def _call(
        self, advance: Any, arrays: tuple[np.ndarray, ...], actions: np.ndarray, mode: int
    ) -> None:
        """Run `advance(*_constants, *arrays, scratch, mode)`; `arrays` have a row for each copy."""
        arguments = self._constants + arrays + (self._scratches[0], mode)
        if self._compiled is None:
            self._compiled = entry_point(advance, arguments)
        if len(self._scratches) == 1:
            refused = self._compiled(*arguments)
        else:
            refused = self._in_slices(arrays, actions, mode, self._head_start)
        if refused >= 0:
            raise self._refusal(refused, actions)

    def _in_slices(
        self, arrays: Sequence[np.ndarray], actions: np.ndarray, mode: int, head_start: int
    ) -> int:
        """What one call of the kernel would do, on a thread for each scratch."""

        def work(part: int, rows: slice) -> None:
            own = [array[rows] for array in arrays]
            self._compiled(*self._constants, *own, self._scratches[part], mode)

        if (refused := refusal(self.state, actions, self.choices, mode)) < 0:
            in_slices(work, self.copies, len(self._scratches), head_start)
        return refused

    def _refusal(self, copy: int, actions: np.ndarray) -> Exception:
        """Why a kernel turned down the step of `copy`."""
        which = f" of copy {copy}" if self.copies > 1 else ""
        if self.state[copy]["phase"] == UNSTARTED:
            return ResetNeeded("call reset() before step()")
        if self.state[copy]["phase"] != RUNNING:
            return ResetNeeded(f"the episode{which} has ended; call reset() before step()")
        return ValueError(
            f"action {actions[copy].squeeze().tolist()}{which} is out of range: "
            f"the action space is {self.action_space}, counted from 0"
        )

    @cached_property
    def choices(self) -> int:
        """How many values each entry of an action can take."""
        space: Any = self.action_space
        return int(space.nvec[0] if space.shape else space.n)

    @abstractmethod
    def _attach(self) -> None:
        """Set the `_derived` attributes."""

    @property
    @abstractmethod
    def starts(self) -> int:
        """How many places the split has at which an episode can be told to begin."""

    @property
    @abstractmethod
    def finite(self) -> bool:
        """Whether the splits share out a fixed set of data, so that "all" holds the others."""

    @abstractmethod
    def advance(self, actions: np.ndarray, mode: int) -> np.ndarray:
        """Run the kernel on C-ordered int64 actions (copies, width); return new observations."""

    @abstractmethod
    def truth(self) -> dict[str, np.ndarray]:
        """New arrays of what lies behind each copy's observation, for `privileged=True`."""

    @abstractmethod
    def draw(self, copy: int) -> np.ndarray:
        """A picture of one copy: (height, width, 3), uint8."""


def read_only(array: np.ndarray, dtype: type) -> np.ndarray:
    """A source's array as kernels take it. Files and arrays in memory then compile alike."""
    view = np.ascontiguousarray(array, dtype).view(np.ndarray)
    view.flags.writeable = False
    return view


def checked_table(power_dbm: np.ndarray, beams: int) -> np.ndarray:
    """A source's table, `read_only`. Kernels check no bounds, so its width must be right."""
    if power_dbm.ndim != 2 or power_dbm.shape[1] != beams:
        raise ValueError(
            f"the source's cells name {beams} beams, and its power_dbm has shape {power_dbm.shape}"
        )
    return read_only(power_dbm, np.float32)


def _seed_word(seed: object) -> int:
    if seed is None:
        return secrets.randbits(64)
    if not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f"a seed must be a non-negative integer, got {seed!r}")
    return int(seed) % 2**64

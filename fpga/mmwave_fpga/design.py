"""What is fixed at synthesis, a network's shape and the multipliers, and the latency they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

from mmwave_gym import checks

PAPER_WIDTHS = (6, 32, 64, 128, 64, 32, 24)

# (lanes, taps) of each named configuration.
CONFIGS = {"paper": (32, 2), "fast": (32, 4), "wide": (64, 16)}

MAX_LAYERS = 16
MAX_WIDTH = 4096
MAX_MULTIPLIERS = 4096
MAX_CYCLES = 1 << 16
MAX_WEIGHT_WORDS = 1 << 21


def _ceil_div(count: int, size: int) -> int:
    return -(-count // size)


class LayerPlan(NamedTuple):
    """A layer reads `rows_in` rows of `taps` values for each of its `groups` of `lanes` neurons."""

    rows_in: int
    rows_out: int
    groups: int


class Phase(NamedTuple):
    """A part of the latency: cycles of `work`, then cycles of `wait` for a result in flight."""

    name: str
    work: int
    wait: int


@dataclass(frozen=True, kw_only=True)
class Design:
    """A core for a dense network of `widths` (its inputs, then each layer's outputs).

    `lanes` neurons are worked on at once, and each takes `taps` inputs a cycle. The lanes form a
    chain of square tiles, so `lanes` must be a multiple of `taps`.
    """

    widths: tuple[int, ...]
    lanes: int
    taps: int

    def __post_init__(self) -> None:
        if not 2 <= len(self.widths) <= MAX_LAYERS + 1:
            raise ValueError(
                f"the core holds 1 to {MAX_LAYERS} layers, got {max(len(self.widths) - 1, 0)}"
            )
        widths = tuple(checks.integer("a layer's width", n, 1, MAX_WIDTH) for n in self.widths)
        object.__setattr__(self, "widths", widths)
        for name in ("lanes", "taps"):
            count = checks.integer(name, getattr(self, name), 1, MAX_MULTIPLIERS)
            object.__setattr__(self, name, count)
        if self.lanes % self.taps:
            raise ValueError(f"lanes must be a multiple of taps, got {self.lanes} and {self.taps}")
        if self.multipliers > MAX_MULTIPLIERS:
            raise ValueError(
                f"the core has at most {MAX_MULTIPLIERS:,} multipliers, "
                f"got {self.lanes} lanes x {self.taps} taps = {self.multipliers:,}"
            )
        if (words := self.weight_rows * self.multipliers) > MAX_WEIGHT_WORDS:
            raise ValueError(
                f"the core holds at most {MAX_WEIGHT_WORDS:,} weights, and a {self.shape} network "
                f"needs {words:,} with padding; use a smaller network"
            )
        if self.cycles > MAX_CYCLES:
            raise ValueError(
                f"the core's program has at most {MAX_CYCLES:,} cycles, and a {self.shape} network "
                f"needs {self.cycles:,}; use more lanes or taps"
            )

    @classmethod
    def named(cls, config: str, widths: Sequence[int] = PAPER_WIDTHS) -> Self:
        """The configuration `paper`, `fast` or `wide` for a network of `widths`."""
        lanes, taps = CONFIGS[checks.choice("config", config, CONFIGS)]
        return cls(widths=tuple(widths), lanes=lanes, taps=taps)

    @property
    def shape(self) -> str:
        """The widths as text, such as 6-32-24."""
        return "-".join(map(str, self.widths))

    @property
    def multipliers(self) -> int:
        return self.lanes * self.taps

    @property
    def tiles(self) -> int:
        return self.lanes // self.taps

    @property
    def tree_levels(self) -> int:
        """Stages of a binary tree over `taps` values: a lane's adders, and the argmax."""
        return (self.taps - 1).bit_length()

    @property
    def depth(self) -> int:
        """Cycles from reading a neuron's last inputs until its output can be read.

        The stages are operands, product, the adder tree, accumulate, collect, shift, bias and
        saturate.
        """
        return 7 + self.tree_levels

    @property
    def sum_bits(self) -> int:
        """Width of an accumulator that no weights and inputs can overflow."""
        return 32 + (max(self.widths[:-1]) - 1).bit_length()

    @property
    def plans(self) -> tuple[LayerPlan, ...]:
        return tuple(
            LayerPlan(_ceil_div(n, self.taps), _ceil_div(m, self.taps), _ceil_div(m, self.lanes))
            for n, m in pairwise(self.widths)
        )

    @property
    def weight_rows(self) -> int:
        """Depth of the weight memory, which has a word for each multiplier in a row."""
        return sum(plan.rows_in * plan.groups for plan in self.plans)

    @property
    def bias_rows(self) -> int:
        """Depth of the bias memory, which has `taps` words in a row."""
        return sum(plan.rows_out for plan in self.plans)

    @property
    def parameter_words(self) -> int:
        """Words in one load of weights, biases and shifts."""
        return self.weight_rows * self.multipliers + self.bias_rows * self.taps + len(self.plans)

    def phases(self) -> list[Phase]:
        """The latency formula, term by term."""
        phases = [Phase("input", self.widths[0], 0)]
        for number, (rows_in, rows_out, groups) in enumerate(self.plans, start=1):
            # A group's outputs leave one tile a cycle, and the next group's must not overtake them.
            work = (groups - 1) * max(rows_in, self.tiles) + rows_in
            early_rows = (groups - 1) * self.tiles
            if number < len(self.plans):
                # The next layer reads the earlier groups' rows while the last group is in flight.
                phases.append(Phase(f"layer {number}", work, max(self.depth - 1 - early_rows, 0)))
            else:
                phases.append(Phase(f"layer {number}", work, self.depth - 1))
                phases.append(Phase("argmax", rows_out - early_rows, self.tree_levels))
        return phases

    @property
    def cycles(self) -> int:
        """From the clock edge that accepts the first input word to the one that raises the beam."""
        return sum(phase.work + phase.wait for phase in self.phases())

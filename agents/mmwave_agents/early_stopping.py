"""Training that goes on only while validation says that it pays."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mmwave_agents.checkpoint import Checkpoint


class Stopped(NamedTuple):
    """The best epoch's state, and the validation loss after each epoch that ran."""

    state: Any
    losses: list[float]


def while_improving(
    kept: Checkpoint,
    label: str,
    state: Any,
    epochs: int,
    train: Callable[[Any, int], Any],
    validate: Callable[[Any], float],
    patience: int = 2,
) -> Stopped:
    """Run `train(state, epoch)` until `patience` epochs in a row gain under 1 % of the loss."""

    def advance(all_of_it: Any, epoch: int) -> Any:
        state, best, losses = all_of_it
        if epoch > patience:
            recent = losses[epoch - patience : epoch]
            if not recent.min() < 0.99 * losses[: epoch - patience].min():
                return all_of_it
        state = train(state, epoch)
        losses[epoch] = validate(state)
        return state, state if losses.argmin() == epoch else best, losses

    start = state, state, np.full(epochs, math.inf)
    _, best, losses = kept.iterate(label, start, epochs, advance)
    return Stopped(best, losses[losses < math.inf].tolist())

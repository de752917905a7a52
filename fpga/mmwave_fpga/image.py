"""Where a network's numbers lie in the core's memories, and the order in which they load."""

from typing import NamedTuple

import numpy as np

from mmwave_fpga.design import Design
from mmwave_fpga.network import IntegerNetwork, Words


class Image(NamedTuple):
    """`weights` (rows, lanes, taps), `biases` (rows, taps) and `shifts` (layers,), all int16."""

    weights: Words
    biases: Words
    shifts: Words


def check_fit(design: Design, network: IntegerNetwork) -> None:
    """Refuse a network that the core cannot hold. Narrower hidden layers fit, padded with zeros."""
    built, given = design.widths, network.widths
    refusal = f"a core built for {design.shape} cannot hold a {'-'.join(map(str, given))} network"
    if len(given) != len(built):
        raise ValueError(f"{refusal}: it has {len(given) - 1} layers, not {len(built) - 1}")
    for name, end in (("inputs", 0), ("outputs", -1)):
        if given[end] != built[end]:
            raise ValueError(f"{refusal}: it has {given[end]} {name}, not {built[end]}")
    for number, (room, width) in enumerate(zip(built, given, strict=True)):
        if width > room:
            raise ValueError(f"{refusal}: layer {number} has {width} neurons, more than {room}")


def memory_image(design: Design, network: IntegerNetwork) -> Image:
    """Lay `network` out for `design`: layer by layer, group by group, row by row."""
    check_fit(design, network)
    lanes, taps = design.lanes, design.taps
    weights, biases = [], []
    for layer, (rows_in, rows_out, groups) in zip(network.layers, design.plans, strict=True):
        inputs, outputs = layer.kernel.shape
        kernel = np.pad(layer.kernel, ((0, rows_in * taps - inputs), (0, groups * lanes - outputs)))
        by_group = kernel.reshape(rows_in, taps, groups, lanes).transpose(2, 0, 3, 1)
        weights.append(by_group.reshape(-1, lanes, taps))
        biases.append(np.pad(layer.bias, (0, rows_out * taps - outputs)).reshape(-1, taps))
    shifts = np.array([layer.shift for layer in network.layers], np.int16)
    return Image(np.concatenate(weights), np.concatenate(biases), shifts)


def parameter_words(design: Design, network: IntegerNetwork) -> Words:
    """What the host sends to the core's `parameters` port: the weights, the biases, the shifts."""
    return np.concatenate([part.ravel() for part in memory_image(design, network)])


def blank_image(design: Design) -> Image:
    """The memories of a core that has not been loaded."""
    return Image(
        np.zeros((design.weight_rows, design.lanes, design.taps), np.int16),
        np.zeros((design.bias_rows, design.taps), np.int16),
        np.zeros(len(design.plans), np.int16),
    )

import numpy as np
import pytest
from hypothesis import given, settings

from mmwave_fpga import Core, Design, parameter_words
from mmwave_fpga.rtl.sequencer import program
from tests.fpga.networks import designs, random_network


@settings(max_examples=200)
@given(designs(max_width=150, max_taps=16))
def test_the_formula_equals_the_earliest_schedule(design):
    """The sequencer starts each group as early as it can, so no cycle of the formula is padding."""
    assert design.cycles == design.widths[0] + len(program(design)) + design.tree_levels + 1


def test_the_named_configurations_keep_their_budgets():
    paper, fast, wide = map(Design.named, ["paper", "fast", "wide"])
    assert 377 <= paper.cycles <= 385
    assert fast.multipliers <= 156
    assert wide.cycles <= 96 and wide.multipliers <= 1024


def test_parameters_load_in_the_documented_order():
    network = random_network([3, 5, 2])
    design = Design(widths=network.widths, lanes=4, taps=2)
    weights, biases = [], []
    for layer in network.layers:
        inputs, outputs = layer.kernel.shape
        kernel, bias = np.pad(layer.kernel, (0, 4)), np.pad(layer.bias, (0, 4))
        weights += [
            kernel[row + tap, group + lane]
            for group in range(0, outputs, 4)
            for row in range(0, inputs, 2)
            for lane in range(4)
            for tap in range(2)
        ]
        biases += [bias[row + tap] for row in range(0, outputs, 2) for tap in range(2)]
    expected = weights + biases + [layer.shift for layer in network.layers]
    assert parameter_words(design, network).tolist() == expected
    assert design.parameter_words == len(expected)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"widths": [6]}, "1 to 16 layers, got 0"),
        ({"widths": [4] * 18}, "1 to 16 layers, got 17"),
        ({"widths": [6, 5000]}, "width must be an integer from 1 to 4,096, got 5000"),
        ({"lanes": 6, "taps": 4}, "multiple of taps"),
        ({"lanes": 0}, "lanes must be"),
        ({"lanes": 128, "taps": 128}, "at most 4,096 multipliers"),
        ({"widths": [4096, 4096]}, "at most 2,097,152 weights"),
        ({"widths": [512, 512], "lanes": 1, "taps": 1}, "use more lanes or taps"),
    ],
)
def test_an_impossible_core_is_refused_with_the_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Design(**{"widths": [6, 24], "lanes": 4, "taps": 2, **settings})


@pytest.mark.parametrize(
    ("widths", "cause"),
    [
        ([3, 9, 4], "layer 1 has 9 neurons, more than 8"),
        ([3, 8, 8, 4], "3 layers, not 2"),
        ([2, 8, 4], "2 inputs, not 3"),
        ([3, 8, 3], "3 outputs, not 4"),
    ],
)
def test_a_network_that_does_not_fit_is_refused_with_the_cause(widths, cause):
    design, network = Design(widths=[3, 8, 4], lanes=4, taps=2), random_network(widths)
    with pytest.raises(ValueError, match=cause):
        parameter_words(design, network)
    with pytest.raises(ValueError, match=cause):
        Core(design, preload=network)

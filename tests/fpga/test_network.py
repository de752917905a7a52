import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmwave_fpga import IntegerLayer, IntegerNetwork, coverage, make_vectors, quantise_layers
from tests.fpga.networks import random_network


def plain_logits(network, vector):
    """The documented arithmetic in Python's exact numbers."""
    x = [int(word) for word in vector]
    for layer in network.layers:
        low = -32768 if layer is network.layers[-1] else 0
        sums = [sum(a * b for a, b in zip(x, w, strict=True)) for w in layer.kernel.T.tolist()]
        rounded = [math.floor(Fraction(total, 2**layer.shift) + Fraction(1, 2)) for total in sums]
        x = [min(max(y + b, low), 32767) for y, b in zip(rounded, layer.bias.tolist(), strict=True)]
    return x


def float_logits(layers, x):
    for kernel, bias in layers[:-1]:
        x = np.maximum(x @ kernel + bias, 0)
    return x @ layers[-1][0] + layers[-1][1]


@given(st.lists(st.integers(1, 20), min_size=2, max_size=5), st.integers(0, 1000))
def test_the_model_equals_exact_arithmetic(widths, seed):
    network = random_network(widths, seed)
    words = make_vectors(network, 10, seed=seed)
    assert network.logits(words).tolist() == [plain_logits(network, vector) for vector in words]


@pytest.mark.parametrize("shift", [0, 1, 17, 31])
def test_the_widest_sums_stay_exact(shift):
    kernel = np.tile([-32768, 32767, 1], (4096, 1))
    network = IntegerNetwork(
        layers=[IntegerLayer(kernel=kernel, bias=[-32768, 32767, 5], shift=shift)]
    )
    words = np.tile([[-32768], [32767], [1]], 4096)
    assert network.logits(words).tolist() == [plain_logits(network, vector) for vector in words]


def test_halves_round_up_and_inputs_saturate():
    layer = IntegerLayer(kernel=[[1]], bias=[0], shift=1)
    network = IntegerNetwork(layers=[layer], input_fraction_bits=15)
    assert network.logits([[-3], [-1], [1], [3]]).ravel().tolist() == [-1, 0, 1, 2]
    features = [-np.inf, -1, -(2**-16), 2**-16, 0.5, 1]
    assert network.encode(features).tolist() == [-32768, -32768, 0, 1, 16384, 32767]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda n: n.logits([[0.5, 1.0]]), "must be integers"),
        (lambda n: n.logits([[40000, 1]]), "must lie from -32768 to 32767"),
        (lambda n: n.logits([[1, 2, 3]]), r"shape \(vectors, 2\)"),
        (lambda n: n.encode([[np.nan, 0]]), "NaN"),
        (lambda n: IntegerLayer(kernel=[[1]], bias=[0], shift=32), "shift must be"),
        (lambda n: IntegerLayer(kernel=[[1]], bias=[0, 0], shift=0), "a bias of shape"),
        (lambda n: IntegerNetwork(layers=n.layers * 2), "3 outputs, but layer 2 has 2 inputs"),
        (lambda n: quantise_layers([([[np.inf]], [0])], [[1]]), "layer 1 has weights that are not"),
        (lambda n: quantise_layers([([[1], [1]], [0])], [[1]]), r"kernel of shape \(1, outputs\)"),
        (lambda n: quantise_layers([([[1]], [0])], [[0]]), "not all zero"),
    ],
)
def test_bad_input_is_refused_with_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(random_network([2, 3]))


@given(st.lists(st.floats(-3, 3), min_size=4, max_size=4))
def test_quantised_logits_follow_floating_point_at_any_scale(decades):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 5)) * 10 ** decades[0]
    sizes = 10 ** np.cumsum(decades)
    layers = [
        (rng.normal(size=shape) * 10**decade, rng.normal(size=shape[1]) * size)
        for shape, decade, size in zip(
            [(5, 9), (9, 9), (9, 4)], decades[1:], sizes[1:], strict=True
        )
    ]
    network = quantise_layers(layers, x)
    words, expected = network.encode(x), float_logits(layers, x)
    found = np.ldexp(network.logits(words).astype(float), -network.logit_fraction_bits)
    assert np.abs(found - expected).max() < 1e-3 * np.abs(expected).max()
    assert not network.saturates(words).any()


@pytest.mark.parametrize(
    ("kernel", "bias"), [([[0.0], [0.0]], 0.75), ([[1e-12], [0.0]], 0.75), ([[1.0], [-1.0]], 0.0)]
)
def test_layers_beyond_the_shifters_range_still_quantise(kernel, bias):
    x = np.array([[0.5, 0.5], [0.25, 0.25]])
    network = quantise_layers([(kernel, [bias])], x)
    logits = network.logits(network.encode(x)) * 2.0**-network.logit_fraction_bits
    assert logits == pytest.approx(bias, abs=1e-4)


def test_coverage_counts_classes_ties_and_saturation():
    layer = IntegerLayer(kernel=[[2, 0, 0], [0, 2, 0]], bias=[0, 0, -5], shift=0)
    words = [[1, 0], [0, 1], [4, 4], [20000, 0], [0, -20000]]
    assert coverage(IntegerNetwork(layers=[layer]), words) == (2, 1, 2)


@pytest.mark.parametrize("size", [0.0, 1e-2], ids=["dead", "faint"])
def test_a_quiet_neuron_with_huge_weights_costs_the_others_no_precision(size):
    rng = np.random.default_rng(0)
    x, first, second = (rng.normal(size=shape) for shape in [(500, 5), (5, 9), (9, 4)])
    first[:, 0] *= size
    first[:, 1], second[:2] = 0, second[:2] * [[100], [1e5]]
    layers = [(first, np.zeros(9)), (second, np.zeros(4))]
    network = quantise_layers(layers, x)
    found = network.logits(network.encode(x)) * 2.0**-network.logit_fraction_bits
    expected = float_logits(layers, x)
    assert np.abs(found - expected).max() < 5e-4 * np.abs(expected).max()

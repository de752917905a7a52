"""Random networks and shapes for the hardware tests."""

from itertools import pairwise

import numpy as np
from hypothesis import strategies as st

from mmwave_fpga import Design, IntegerLayer, IntegerNetwork


def random_network(widths, seed=0):
    """Full-range weights, with shifts at which some outputs saturate and most do not."""
    rng = np.random.default_rng(seed)
    return IntegerNetwork(
        layers=[
            IntegerLayer(
                kernel=rng.integers(-32768, 32768, (inputs, outputs)),
                bias=rng.integers(-8000, 16000, outputs),
                shift=15 + inputs.bit_length() // 2 - rng.integers(2),
            )
            for inputs, outputs in pairwise(widths)
        ]
    )


@st.composite
def designs(draw, max_width=12, max_taps=4):
    taps = draw(st.integers(1, max_taps))
    return Design(
        widths=draw(st.lists(st.integers(1, max_width), min_size=2, max_size=5)),
        lanes=taps * draw(st.integers(1, 5)),
        taps=taps,
    )

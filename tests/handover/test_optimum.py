from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mmwave_gym.handover import optimal_beams


def returns(paths, power, cells, handover_cost, cell_change_cost):
    before = np.insert(paths[:, :-1], 0, power[0].argmax(), axis=1)
    costs = handover_cost * (paths != before) + cell_change_cost * (cells[paths] != cells[before])
    return (power[np.arange(len(power)), paths] - costs).sum(axis=1)


@given(
    st.lists(arrays(np.int64, (6, 4), elements=st.integers(-100, -80)), min_size=4, max_size=4),
    arrays(np.int64, 4, elements=st.integers(0, 2)),
    st.integers(0, 15),
    st.integers(0, 15),
)
def test_the_optimum_equals_brute_force(walks, cells, handover_cost, cell_change_cost):
    every_path = np.array(list(product(range(4), repeat=6)))
    for power in [*walks, np.random.default_rng(handover_cost).integers(-110, -80, (6, 4))]:
        path = optimal_beams(
            power, cells, handover_cost=handover_cost, cell_change_cost=cell_change_cost
        )
        task = power, cells, handover_cost, cell_change_cost
        assert returns(path[None], *task)[0] == returns(every_path, *task).max()

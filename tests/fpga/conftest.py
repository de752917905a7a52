import pytest

import mmwave_agents
import mmwave_fpga
from mmwave_fpga.simulation import choose_simulator


@pytest.fixture(scope="session")
def shipped():
    return mmwave_fpga.quantise(mmwave_agents.pretrained("deepia-paper", "BeamIA-LoS-v0", budget=6))


@pytest.fixture(scope="session")
def verilator():
    if choose_simulator() != "verilator":
        pytest.skip("Verilator 5 is not installed")

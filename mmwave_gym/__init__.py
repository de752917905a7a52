"""Gymnasium environments for mmWave beam management. Importing this registers them."""

from typing import TYPE_CHECKING

from mmwave_gym.lazy import lazy_exports
from mmwave_gym.registration import register_environments

if TYPE_CHECKING:
    from mmwave_gym.city import Building, City, RadioMap, Scenario, Station, trace_paths
    from mmwave_gym.nr.env import crowd_env
    from mmwave_gym.nr.parallel import parallel_env
    from mmwave_gym.nr.settings import Procedures
    from mmwave_gym.radio.measured_pattern import AntennaPattern
    from mmwave_gym.radio.pattern_files import load_pattern
    from mmwave_gym.radio.ssb import coherence_time_s, sweep_time_s
    from mmwave_gym.sources.readers import load_recording
    from mmwave_gym.sources.readers.routes import load_routes
    from mmwave_gym.sources.recording import Recording
    from mmwave_gym.sources.routes import Routes
    from mmwave_gym.sources.traced import from_deepmimo, from_sionna

__all__ = [
    "AntennaPattern",
    "Building",
    "City",
    "Procedures",
    "RadioMap",
    "Recording",
    "Routes",
    "Scenario",
    "Station",
    "coherence_time_s",
    "crowd_env",
    "from_deepmimo",
    "from_sionna",
    "load_pattern",
    "load_recording",
    "load_routes",
    "parallel_env",
    "sweep_time_s",
    "trace_paths",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "city": ["Building", "City", "RadioMap", "Scenario", "Station", "trace_paths"],
        "nr.env": ["crowd_env"],
        "nr.parallel": ["parallel_env"],
        "nr.settings": ["Procedures"],
        "radio.measured_pattern": ["AntennaPattern"],
        "radio.ssb": ["coherence_time_s", "sweep_time_s"],
        "radio.pattern_files": ["load_pattern"],
        "sources.readers": ["load_recording"],
        "sources.recording": ["Recording"],
        "sources.readers.routes": ["load_routes"],
        "sources.routes": ["Routes"],
        "sources.traced": ["from_deepmimo", "from_sionna"],
    },
)

register_environments()

"""Gymnasium environments for mmWave beam management. Importing this registers them."""

from typing import TYPE_CHECKING

from mmwave_gym.lazy import lazy_exports
from mmwave_gym.registration import register_environments

if TYPE_CHECKING:
    from mmwave_gym.city import Building, City, RadioMap, Scenario, Station, trace_paths
    from mmwave_gym.radio.ssb import coherence_time_s, sweep_time_s
    from mmwave_gym.sources.readers import load_recording
    from mmwave_gym.sources.recording import Recording

__all__ = [
    "Building",
    "City",
    "RadioMap",
    "Recording",
    "Scenario",
    "Station",
    "coherence_time_s",
    "load_recording",
    "sweep_time_s",
    "trace_paths",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "city": ["Building", "City", "RadioMap", "Scenario", "Station", "trace_paths"],
        "radio.ssb": ["coherence_time_s", "sweep_time_s"],
        "sources.readers": ["load_recording"],
        "sources.recording": ["Recording"],
    },
)

register_environments()

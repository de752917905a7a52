"""Cities, an exact ray tracer for them, and radio maps."""

from typing import TYPE_CHECKING

from mmwave_gym.lazy import lazy_exports

if TYPE_CHECKING:
    from mmwave_gym.city.buildings import Building, City
    from mmwave_gym.city.paths import Paths, trace_paths
    from mmwave_gym.city.radio_map import RadioMap
    from mmwave_gym.city.scenario import Scenario
    from mmwave_gym.city.station import Station

__all__ = ["Building", "City", "Paths", "RadioMap", "Scenario", "Station", "trace_paths"]

# A process that only reads a cached map never imports the tracer.
__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "buildings": ["Building", "City"],
        "paths": ["Paths", "trace_paths"],
        "radio_map": ["RadioMap"],
        "scenario": ["Scenario"],
        "station": ["Station"],
    },
)

"""Time, memory and interpolation error of a radio map, from an empty cache.

    python benchmarks/maps.py [SCENARIO.toml]

The time includes importing the package and compiling its kernels.
"""

import argparse
import os
import resource
import tempfile
import time

import numpy as np

POSITIONS = 20_000


def measure(scenario_file):
    start = time.perf_counter()
    from mmwave_gym.city import Scenario

    scenario = Scenario.from_toml(scenario_file) if scenario_file else Scenario.madrid()
    radio_map = scenario.radio_map(progress=False)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{radio_map}: {time.perf_counter() - start:.1f} s cold, {peak_gb:.2f} GB at the peak")

    area = scenario.area_m
    xy = np.random.default_rng(0).uniform(area[:2], area[2:], (20 * POSITIONS, 2))
    xy = xy[scenario.city.height_at(xy) < scenario.receiver_height_m][:POSITIONS]
    radio_map.lookup(xy[0])
    start = time.perf_counter()
    looked_up = radio_map.lookup(xy)
    print(f"{len(xy) / (time.perf_counter() - start):,.0f} look-ups/s")

    traced = scenario.trace_power_dbm(xy)
    strongest = traced.max(axis=1, keepdims=True)
    heard = traced > -140
    print(f"Error in dB at {len(xy):,} random outdoor positions: median, 95th and 99th percentile")
    for name, beams in [
        ("the strongest beam", traced == strongest),
        ("beams within 20 dB of it", traced > strongest - 20),
        ("all beams that are heard", heard),
    ]:
        errors = np.quantile(abs(looked_up - traced)[beams & heard], [0.5, 0.95, 0.99])
        print(f"  {name:26}", *(f"{error:6.2f}" for error in errors))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenario", nargs="?", help="default: the Madrid scenario")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["MMWAVE_GYM_CACHE"]:
        measure(arguments.scenario)


if __name__ == "__main__":
    main()

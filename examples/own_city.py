"""Trace a town, list the strongest paths to one spot, and see what a sparse sweep loses there.

python examples/own_city.py [SCENARIO.toml]
"""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

from mmwave_gym import Scenario, trace_paths

OLD_TOWN = Path(__file__).with_name("old_town.toml")


def main(path=OLD_TOWN):
    scenario = Scenario.from_toml(path)
    radio_map = scenario.radio_map()
    strongest_dbm = radio_map.power_dbm.max(axis=1)
    print(f"{radio_map}: {np.mean(strongest_dbm > -100):.0%} of them above -100 dBm")

    station = scenario.stations[0]
    heard = np.flatnonzero(radio_map.power_dbm[:, 0] > -120)
    spot = (*radio_map.position_m[heard[len(heard) // 3]].tolist(), scenario.receiver_height_m)
    paths = trace_paths(
        scenario.city, station.position_m, spot, scenario.frequency_hz, diffraction=True
    )
    print(f"The strongest of {len(paths)} paths from station 0 to {spot}:")
    for i in np.argsort(-paths.gain_db)[:3]:
        print(
            f"  {paths.gain_db[i]:6.1f} dB after {paths.delay_s[i] * 1e9:5.1f} ns, "
            f"leaving at an azimuth of {paths.aod_azimuth_deg[i]:.1f} degrees"
        )

    for stride in (1, 2, 4):
        probes = list(range(0, station.beams, stride))
        envs = gym.make_vec(
            "BeamIA-City-v0", 2000, scenario=scenario, probes=probes, reward="power_loss"
        )
        observations, _ = envs.reset(seed=0)
        _, rewards, *_ = envs.step(stride * observations[:, probes].argmax(axis=1))
        print(f"Keeping the best of {len(probes)} probes loses {-rewards.mean():.1f} dB on average")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""`tracker` on Madrid's walks when the map that it was built with is wrong."""

import argparse
from dataclasses import replace

import numpy as np
from scipy import ndimage

import mmwave_agents
from mmwave_gym import City, Scenario
from mmwave_gym.radio.constants import FLOOR_DBM
from mmwave_gym.sources.city_walks import CityWalks

MADRID, CORRELATION_M = Scenario.madrid(), 10.0


class Misjudged(CityWalks):
    """Madrid, with `error_db(rng, grid)` added to each station's beams wherever they are heard."""

    def __init__(self, error_db):
        super().__init__(scenario=MADRID)
        self.error_db = error_db

    def walks(self, split):
        ground, rng = super().walks(split), np.random.default_rng(0)
        power_dbm = np.array(ground.power_dbm)
        for beams in np.split(power_dbm, len(MADRID.stations), axis=1):
            wrong_dbm = np.maximum(beams + self.error_db(rng, ground.grid), FLOOR_DBM)
            np.copyto(beams, wrong_dbm, where=beams > FLOOR_DBM)
        return replace(ground, power_dbm=power_dbm)


def offsets(deviation_db):
    return Misjudged(lambda rng, _: rng.normal(0, deviation_db))


def shadowing(deviation_db, fields):
    """Smooth errors, whose correlation falls to 1/e at `CORRELATION_M`."""

    def error_db(rng, grid):
        width = CORRELATION_M / 2 / MADRID.resolution_m
        white = rng.standard_normal((fields, *grid.shape), np.float32)
        smooth = ndimage.gaussian_filter(white, width, mode="wrap", axes=(1, 2))[:, grid >= 0]
        return deviation_db * smooth.T / smooth.std()

    return Misjudged(error_db)


def traced(buildings):
    """On a coarser grid, which takes a quarter of the time."""
    city = City(buildings, ground_material=MADRID.city.ground_material)
    return CityWalks(scenario=replace(MADRID, city=city, resolution_m=1.0))


def shifted(distance_m):
    rng, moved = np.random.default_rng(0), []
    for building in MADRID.city.buildings:
        angle = rng.uniform(0, 2 * np.pi)
        shift_m = distance_m * np.array([np.cos(angle), np.sin(angle)])
        moved.append(replace(building, footprint=building.footprint + shift_m))
    return traced(moved)


def without_the_most_central():
    middle_m = np.reshape(MADRID.area_m, (2, 2)).mean(axis=0)
    buildings = MADRID.city.buildings
    gone = min(buildings, key=lambda b: np.linalg.norm(np.mean(b.footprint, axis=0) - middle_m))
    return traced([building for building in buildings if building is not gone])


TWINS = {
    "None": lambda: CityWalks(scenario=MADRID),
    "Each station's power, deviation 3 dB": lambda: offsets(3.0),
    "Shadowing of each station, 2 dB": lambda: shadowing(2.0, 1),
    "Shadowing of each station, 4 dB": lambda: shadowing(4.0, 1),
    "Shadowing of each beam, 4 dB": lambda: shadowing(4.0, MADRID.stations[0].beams),
    "A 1 m grid in place of 0.5 m": lambda: traced(MADRID.city.buildings),
    "That, and each building moved by 1 m": lambda: shifted(1.0),
    "That, and the most central building missing": without_the_most_central,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--split", default="test")
    world = {"env_id": "BeamHO-Madrid-v0", **vars(parser.parse_args())}
    print("| The map's error | Regret a step (dB) | Share of `a3-tuned`'s |\n|---|---|---|")
    rule = mmwave_agents.pretrained("a3-tuned", world["env_id"])
    baseline = mmwave_agents.evaluate(rule, **world)["regret_per_step"].mean
    for label, twin in TWINS.items():
        agent = mmwave_agents.train("tracker", "BeamHO-City-v0", source=twin())
        mean, _, high = mmwave_agents.evaluate(agent, **world)["regret_per_step"]
        print(f"| {label} | {mean:.2f} ± {high - mean:.2f} | {mean / baseline:.2f} |", flush=True)

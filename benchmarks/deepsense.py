"""`deepia` beside five nearest neighbours on DeepSense 6G's measurements, split by pass.

The folder holds scenarioK_unit1_pwr_60ghz.npy and scenarioK_seq_index.npy for each site K.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import mmwave_agents
from mmwave_gym import load_recording
from mmwave_gym.radio.measurement import level_to_dbm

ENV_ID = "BeamIA-Recorded-v0"
PROBES = list(range(4, 64, 8))


def shape_of(power_db):
    probed = power_db[:, PROBES]
    return probed - probed.mean(axis=1, keepdims=True)


class Neighbours:
    """The five nearest sweeps either vote with their best beams, or average all their powers."""

    def __init__(self, power_db, *, vote):
        self.tree = KDTree(shape_of(power_db))
        self.evidence = np.eye(64)[power_db.argmax(axis=1)] if vote else power_db

    def predict(self, observations, **_):
        _, nearest = self.tree.query(shape_of(level_to_dbm(observations)), k=5)
        return self.evidence[nearest].sum(axis=1).argmax(axis=1), None


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder

ratios = []
print("| Site | 5-NN, vote | 5-NN, mean power | deepia | Ratios |")
for path in sorted(folder.glob("scenario*_unit1_pwr_60ghz.npy")):
    site = path.name.split("_")[0]
    recording = load_recording(path, units="linear", sequence=folder / f"{site}_seq_index.npy")
    settings = {"recording": recording, "probes": PROBES}
    # deepia only makes one choice on the validation passes; the neighbours may learn from them.
    known_db = np.delete(recording.power_db, recording.split_rows("test"), axis=0)
    agents = [Neighbours(known_db, vote=True), Neighbours(known_db, vote=False)]
    agents.append(mmwave_agents.train("deepia", ENV_ID, **settings))
    lost = [mmwave_agents.evaluate(agent, ENV_ID, **settings)["power_loss_db"] for agent in agents]
    ratios.append([lost[2].mean / lost[0].mean, lost[2].mean / lost[1].mean])
    cells = ("{:.3f} [{:.3f}, {:.3f}]".format(*estimate) for estimate in lost)
    print(f"| {site} | {' | '.join(cells)} | {np.round(ratios[-1], 2)} |", flush=True)
print("Mean ratios to the vote and to the mean power:", np.mean(ratios, axis=0).round(2))

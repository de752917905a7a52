"""Our agents beside five nearest neighbours on DeepSense 6G's measurements, split by pass.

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
PROBING = {"deepia": {"probes": PROBES}, "adaptive": {"budget": len(PROBES)}}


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
parser.add_argument("--agents", nargs="+", choices=PROBING, default=list(PROBING))
arguments = parser.parse_args()

means_db = []
print(f"| Site | 5-NN, vote | 5-NN, mean power | {' | '.join(arguments.agents)} |")
for path in sorted(arguments.folder.glob("scenario*_unit1_pwr_60ghz.npy")):
    site = path.name.split("_")[0]
    sequence = path.with_name(f"{site}_seq_index.npy")
    recording = load_recording(path, units="linear", sequence=sequence)
    # Our agents only make choices on the validation passes; the neighbours may learn from them.
    known_db = np.delete(recording.power_db, recording.split_rows("test"), axis=0)
    players = [(Neighbours(known_db, vote=vote), PROBING["deepia"]) for vote in (True, False)]
    for name in arguments.agents:
        agent = mmwave_agents.train(name, ENV_ID, recording=recording, **PROBING[name])
        players.append((agent, PROBING[name]))
    lost = [
        mmwave_agents.evaluate(agent, ENV_ID, recording=recording, **probing)["power_loss_db"]
        for agent, probing in players
    ]
    means_db.append([estimate.mean for estimate in lost])
    cells = ("{:.3f} [{:.3f}, {:.3f}]".format(*estimate) for estimate in lost)
    print(f"| {site} | {' | '.join(cells)} |", flush=True)

means_db = np.array(means_db)
ratios = means_db[:, 2:] / means_db[:, :2].min(axis=1, keepdims=True)
for name, ratio in zip(arguments.agents, ratios.mean(axis=0), strict=True):
    print(f"{name} loses {ratio:.2f} of what the better neighbours lose, on average over sites")

"""`recurrent` beside `a3-tuned` away from Madrid, both fitted with their default settings."""

import argparse
import time
from pathlib import Path

import mmwave_agents
from mmwave_gym import load_recording


def sites(path):
    """Each site's name, environment and keywords."""
    if path.is_file():
        yield path.stem, "BeamHO-City-v0", {"scenario": path}
    recordings = {}
    for file in sorted(path.glob("scenario*_unit1_pwr_60ghz.npy")):
        site = file.name.split("_")[0]
        sequence = path / f"{site}_seq_index.npy"
        recordings[site] = load_recording(file, units="linear", sequence=sequence)
    for file in sorted(path.glob("rsrp_*.mat")):
        recordings[file.stem] = load_recording(file, units="dB", beam_axis=0, step_s=0.01)
    for site, recording in recordings.items():
        label = "{}, {:,} x {}".format(site, *recording.power_db.shape)
        yield label, "BeamHO-Recorded-v0", {"recording": recording}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "paths",
    type=Path,
    nargs="+",
    help="scenario files, or folders with DeepSense 6G's arrays or KIT's rsrp_*.mat",
)
print("| Site | Regret a step: `a3-tuned` | `recurrent` | Training, CPU seconds |")
for label, env_id, data in (site for path in parser.parse_args().paths for site in sites(path)):
    cells = []
    for name in ("a3-tuned", "recurrent"):
        began_s = time.process_time()
        agent = mmwave_agents.train(name, env_id, **data)
        training_s = time.process_time() - began_s
        regret = mmwave_agents.evaluate(agent, env_id, **data)["regret_per_step"]
        cells.append("{:.3f} [{:.3f}, {:.3f}]".format(*regret))
    print(f"| {label} | {' | '.join(cells)} | {training_s:.0f} |", flush=True)

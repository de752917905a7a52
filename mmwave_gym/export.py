"""Any source as a labelled data set, for those who want no reinforcement learning."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from mmwave_gym import checks
from mmwave_gym.checks import MAX_VALUES
from mmwave_gym.files import PathLike, atomic_path, require_writable
from mmwave_gym.radio.measurement import level_to_dbm
from mmwave_gym.registration import ENVIRONMENTS, WITH_PROCEDURES
from mmwave_gym.sources.readers.options import FORMAT, FORMAT_KEY
from mmwave_gym.sources.recorded import RecordedSource
from mmwave_gym.sources.recording import Recording, split_numbers
from mmwave_gym.sources.source import SPLITS

DEFAULT_SAMPLES = 50_000
_VALUES_PER_BATCH = 200_000
_VALUES_PER_ROW_GROUP = 8_000_000
_OF_THE_WHOLE = ("cell", "step_s")

Arrays = dict[str, np.ndarray]


def labelled_samples(
    env_id: str, *, samples: int | None = None, seed: int = 0, **env_kwargs: Any
) -> Arrays:
    """Receivers or walks from the three splits of an environment's source, or a whole recording.

    They are laid out so that, read back as a recording, each falls in the split that it came from.

    Returns:
        `power_db` (samples, beams), the clean power; `best_beam` and `split` (samples,); `cell`
        (beams,); and, where the source has them, `measured_db` (one noisy measurement of each
        beam), `position_m`, `sequence` and `step_s`.
    """
    task, _ = ENVIRONMENTS[checks.choice("env_id", env_id, ENVIRONMENTS)]
    seed = checks.integer("seed", seed, 0, 2**128)
    if "split" in env_kwargs:
        raise ValueError("all splits are exported; select rows by the `split` label")
    if env_id in WITH_PROCEDURES or env_kwargs.get("procedures"):
        raise ValueError(
            "a data set holds a source's power, which procedures only hide; export "
            "BeamHO-Madrid-v0, -City- or -Recorded- without them, with step_s=0.02 for their step"
        )
    sweep = {"budget": 1} if task == "sweep" else {}
    batch = _batch(env_id, 1, split="all", **sweep | env_kwargs).batch
    if isinstance(batch.source, RecordedSource):
        if samples is not None:
            raise ValueError("a recording is exported whole, so samples does not apply")
        return _of_recording(batch.source.recording)
    samples = DEFAULT_SAMPLES if samples is None else samples
    samples = checks.integer("samples", samples, 5, MAX_VALUES // batch.task.beams)
    settings = batch.task.settings
    seeds = [int(word) >> 1 for word in np.random.SeedSequence(seed).generate_state(3, np.uint64)]

    if task == "sweep":
        split, steps = split_numbers(np.zeros(samples, np.intp)), 1
        played = {"probes": range(batch.task.beams), "snapshots": settings.snapshots}
    else:
        # A recording needs five sequences to be split by them.
        walks = max(-(-samples // settings.episode_steps), 5)
        split, steps = split_numbers(np.arange(walks)), -(-samples // walks)
        played = {"episode_steps": steps}
    arrays: Arrays = {}
    for number, name in enumerate(SPLITS[:3]):
        episodes = np.flatnonzero(split == number)
        copies = min(len(episodes), _VALUES_PER_BATCH // batch.task.beams)
        env = _batch(env_id, copies, source=batch.source, split=name, privileged=True, **played)
        for first in range(0, len(episodes), copies):
            taken = episodes[first : first + copies]
            observations, info = env.reset(seed=seeds[number] + first)
            for step in range(steps):
                if step:
                    observations, *_, info = env.step(info["best_beam"])
                for key, values in _labels(env.batch, observations, info).items():
                    if key not in arrays:
                        arrays[key] = np.empty(
                            (len(split) * steps, *values.shape[1:]), values.dtype
                        )
                    arrays[key][taken * steps + step] = values[: len(taken)]
    arrays["split"] = np.array(SPLITS)[np.repeat(split, steps)]
    arrays["cell"] = np.array(batch.task.cells)
    if task != "sweep":
        arrays["sequence"] = np.repeat(np.arange(len(split)), steps)
        arrays["step_s"] = np.array(batch.task.step_s)
    return arrays


def _batch(env_id: str, copies: int, **keywords: Any) -> Any:
    return gym.make_vec(env_id, copies, **keywords)


def _labels(batch: Any, observations: np.ndarray, info: Mapping[str, np.ndarray]) -> Arrays:
    labels = {"power_db": info["true_power_dbm"], "best_beam": info["best_beam"]}
    if batch.source.noise_db > 0:
        levels = observations[:, : batch.task.beams]
        labels["measured_db"] = np.asarray(level_to_dbm(levels), np.float32)
    if "position_m" in info:
        labels["position_m"] = info["position_m"]
    return labels


def _of_recording(recording: Recording) -> Arrays:
    arrays = {
        "power_db": recording.power_db,
        "best_beam": recording.power_db.argmax(axis=1),
        "split": np.array(SPLITS)[split_numbers(recording.sequence_number)],
    }
    for name in ("position_m", "sequence", *_OF_THE_WHOLE):
        if (value := getattr(recording, name)) is not None:
            arrays[name] = np.asarray(value)
    return arrays


def check_output(path: PathLike) -> None:
    """Fail now if `write_samples` would."""
    checks.choice("the output's suffix", Path(path).suffix.lower(), (".npz", ".parquet"))
    require_writable(path)


def write_samples(arrays: Arrays, path: PathLike) -> None:
    """Write what `labelled_samples` returned as `.npz` or `.parquet`, for `load_recording`."""
    check_output(path)
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        if scratch.suffix.lower() == ".npz":
            stored: dict[str, Any] = {FORMAT_KEY: FORMAT, **arrays}
            np.savez(file, **stored)
        else:
            _write_parquet(arrays, file)


def _write_parquet(arrays: Arrays, file: Any) -> None:
    """A row a sample and a column a beam. What is no column goes in the file's metadata."""
    import pyarrow as pa
    import pyarrow.parquet

    beams = range(arrays["power_db"].shape[1])
    columns: Arrays = {
        name: arrays[name] for name in ("split", "sequence", "best_beam") if name in arrays
    }
    if "position_m" in arrays:
        columns["x_m"], columns["y_m"] = arrays["position_m"].T
    for name in ("power_db", "measured_db"):
        if name in arrays:
            columns |= {f"{name}_{beam}": arrays[name][:, beam] for beam in beams}
    about = {name: arrays[name].tolist() for name in _OF_THE_WHOLE if name in arrays}
    metadata = {FORMAT_KEY: json.dumps({"format": FORMAT, "power": "power_db_*", **about})}
    schema = pa.table(
        {name: column[:1] for name, column in columns.items()}, metadata=metadata
    ).schema
    step = max(_VALUES_PER_ROW_GROUP // len(columns), 1)
    with pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=["split"]) as writer:
        for first in range(0, len(arrays["split"]), step):
            part = {name: column[first : first + step] for name, column in columns.items()}
            writer.write_table(pa.table(part, schema=schema))

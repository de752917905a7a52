"""Recordings from .npz and .mat files."""

import io
import zipfile
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pytest
import scipy.io

import mmwave_agents
from mmwave_gym import Recording, load_recording

POWER_DB = np.random.default_rng(0).normal(-70, 6, (40, 6)).astype(np.float32)
PASSES = np.arange(40) // 4


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def npz(**arrays):
    np.savez_compressed("power.npz", **arrays)
    return Path("power.npz")


def mat(**arrays):
    scipy.io.savemat("power.mat", arrays, do_compression=True)
    return Path("power.mat")


def mat_7_3(**arrays):
    """HDF5 with the axes reversed, behind MATLAB's 128-byte header in a block of 512."""
    with h5py.File("power.mat", "w", userblock_size=512) as file:
        for name, array in arrays.items():
            stored = file.create_dataset(name, data=np.atleast_2d(array).T, compression="gzip")
            stored.attrs["MATLAB_class"] = np.bytes_("double")
    with Path("power.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return Path("power.mat")


@pytest.fixture(params=[npz, mat, mat_7_3])
def save(request):
    return request.param


def test_one_table_among_labels(save):
    place = np.arange(80.0).reshape(40, 2)
    path = save(rsrp=POWER_DB.T, lap=PASSES, pos=place, step_s=0.01, cell=np.arange(6) // 3)
    recording = load_recording(path, sequence="lap", position_m="pos")
    np.testing.assert_array_equal(recording.power_db, POWER_DB)
    np.testing.assert_array_equal(recording.sequence, PASSES)
    np.testing.assert_array_equal(recording.position_m, place)
    assert (recording.step_s, recording.cell.tolist()) == (0.01, [0, 0, 0, 1, 1, 1])


def test_several_tables_are_listed(save):
    path = save(rsrp=POWER_DB, sinr=POWER_DB + 90)
    with pytest.raises(ValueError, match=r"power_column=.*'rsrp' \(40, 6\), 'sinr'"):
        load_recording(path)
    np.testing.assert_array_equal(load_recording(path, power_column="rsrp").power_db, POWER_DB)


def test_every_truncation_is_refused(save):
    path = save(rsrp=POWER_DB)
    whole = path.read_bytes()
    for length in (0, 10, 100, 130, 140, len(whole) // 2, len(whole) - 9):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="is not a whole"):
            load_recording(path)


def test_a_matlab_structure():
    recording = load_recording(mat(drive={"rsrp": POWER_DB, "lap": PASSES}), sequence="drive.lap")
    assert recording.fingerprint == Recording(POWER_DB, sequence=PASSES).fingerprint


def test_complex_channels_are_refused():
    with pytest.raises(ValueError, match="complex"):
        load_recording(mat(h=POWER_DB * 1j))


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_nothing_is_unpickled():
    objects = np.array([[Trap(), Trap()]] * 40)
    np.testing.assert_array_equal(load_recording(npz(a=POWER_DB, notes=objects)).power_db, POWER_DB)
    for arrays in ({"a": objects}, {"a": POWER_DB, "sequence": objects}):
        with pytest.raises(ValueError, match="pickled"):
            load_recording(npz(**arrays))
    assert not Path("unpickled").exists()


def test_a_declared_size_is_refused_unread():
    header = io.BytesIO()
    form = {"descr": "<f4", "fortran_order": False, "shape": (10**9, 224)}
    np.lib.format.write_array_header_1_0(header, form)
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.writestr("power.npy", header.getvalue())
    with h5py.File(mat_7_3(), "r+") as file:
        file.create_dataset("power", (224, 10**9), "f4", chunks=(224, 1000))
    for path in ("huge.npz", "power.mat"):
        with pytest.raises(ValueError, match="224,000,000,000 values, and the limit"):
            load_recording(path)


@pytest.mark.parametrize("floor_db", [-100, -200])
def test_a_sweep_leaves_out_samples_at_the_files_own_floor(floor_db):
    power_db = POWER_DB.copy()
    power_db[:10], power_db[10, 1:] = floor_db, floor_db
    env = gym.make("BeamIA-Recorded-v0", recording=npz(a=power_db), split="all", budget=2)
    assert env.unwrapped.batch.receivers.rows.tolist() == list(range(10, 40))


def test_the_rules_run_on_the_kit_routes_at_their_own_step(shared):
    path = shared / "data" / "kit" / "rsrp_50kmh_0.mat"
    recording = load_recording(path, beam_axis=0, cell=range(5), step_s=0.01)
    np.testing.assert_array_equal(recording.power_db, np.float32(scipy.io.loadmat(path)["rsrp"].T))
    data = {"env_id": "BeamHO-Recorded-v0", "recording": recording, "noise_db": 3}
    agents = [mmwave_agents.train(name, **data) for name in ("3gpp", "a3-tuned")]
    assert [agent.task.step_s for agent in agents] == [0.01, 0.01]
    plain, tuned = (mmwave_agents.evaluate(agent, split="all", **data) for agent in agents)
    assert 0 <= tuned["regret"].mean < plain["regret"].mean

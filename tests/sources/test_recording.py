import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmwave_gym import Recording, load_recording

POWER_DB = np.random.default_rng(0).normal(-70, 6, (40, 6)).astype(np.float32)
PARTS = ("train", "validation", "test")


@pytest.fixture
def saved(tmp_path):
    def save(array, name="power.npy"):
        np.save(tmp_path / name, array)
        return tmp_path / name

    return save


@given(st.lists(st.integers(0, 30), min_size=40, max_size=40).filter(lambda s: len(set(s)) >= 5))
def test_splits_partition_the_sequences(sequence):
    recording, count = Recording(POWER_DB, sequence=sequence), len(set(sequence))
    rows = [recording.split_rows(part) for part in PARTS]
    assert sorted(np.concatenate(rows)) == list(range(40))
    sizes = [len(set(np.take(sequence, part))) for part in rows]
    assert sum(sizes) == count
    assert np.abs(np.array(sizes[1:]) - 0.2 * count).max() <= 0.5


def test_which_sequences_are_held_out_is_fixed():
    recording = Recording(POWER_DB, sequence=[f"pass {i // 4}" for i in range(40)])
    assert set(recording.split_rows("validation") // 4) == {1, 6}
    assert set(recording.split_rows("test") // 4) == {3, 8}


@pytest.mark.parametrize("sequence", [None, np.arange(40) // 10])
def test_few_sequences_are_cut_into_contiguous_blocks(sequence):
    recording = Recording(POWER_DB, sequence=sequence)
    blocks = [range(24), range(24, 32), range(32, 40)]
    assert [recording.split_rows(part).tolist() for part in PARTS] == [list(b) for b in blocks]


def test_an_empty_split_is_an_error():
    with pytest.raises(ValueError, match="test split .* is empty"):
        gym.make("BeamIA-Recorded-v0", recording=Recording(POWER_DB[:2]), split="test")


def test_a_recording_is_its_own_unchanging_copy():
    mine = POWER_DB.copy()
    recording = Recording(mine)
    mine[0] = 0
    np.testing.assert_array_equal(recording.power_db, POWER_DB)
    for one in (recording, pickle.loads(pickle.dumps(recording))):
        with pytest.raises(ValueError, match="read-only"):
            one.power_db[0] = 0
    with pytest.raises(AttributeError, match="cannot change"):
        recording.step_s = 1
    assert recording.fingerprint != Recording(mine).fingerprint
    assert recording.fingerprint != Recording(POWER_DB, position_m=mine[:, :2]).fingerprint


def test_missing_values_read_the_floor():
    table = np.ma.array([[np.nan, -60.0, -70.0], [-np.inf, -61.0, -5.0]], mask=[[0] * 3, [0, 0, 1]])
    assert Recording(table).power_db.tolist() == [[-140, -60, -70], [-140, -61, -140]]
    assert Recording([[np.nan, -200.0]]).power_db.tolist() == [[-200, -200]]


@pytest.mark.parametrize(
    ("power", "keywords", "message"),
    [
        (POWER_DB[0], {}, "table of samples and beams"),
        (POWER_DB[:0], {}, "table of samples and beams"),
        (POWER_DB * 1j, {}, "complex"),
        (POWER_DB.astype(str), {}, "real numbers"),
        (POWER_DB * np.nan, {}, "no measurement"),
        ([[-1.0, np.inf]], {}, "infinite at sample 0, beam 1"),
        (np.zeros((2, 5000)), {}, "transpose"),
        (np.broadcast_to(-1.0, (10**9, 64)), {}, "limit"),
        (POWER_DB, {"sequence": [1, 2]}, "each of the 40 samples"),
        (POWER_DB, {"sequence": [np.nan] * 40}, "none missing"),
        (POWER_DB, {"cell": [0]}, "each of the 6 beams"),
        (POWER_DB, {"position_m": np.zeros((40, 3))}, "position_m"),
        (POWER_DB, {"step_s": 0}, "step_s"),
    ],
)
def test_bad_arrays_are_refused(power, keywords, message):
    with pytest.raises(ValueError, match=message):
        Recording(power, **keywords)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda a: a.astype(">f8")])
def test_any_layout_of_npy_reads_alike(saved, form):
    np.testing.assert_array_equal(load_recording(saved(form(POWER_DB))).power_db, POWER_DB)


def test_positive_values_need_units(saved):
    linear = 10 ** (POWER_DB.astype(float) / 10)
    linear[0, 0] = 0
    path = saved(linear)
    with pytest.raises(ValueError, match='ambiguous.*"linear".*"dB"'):
        load_recording(path)
    with pytest.raises(ValueError, match="ambiguous"):
        gym.make("BeamIA-Recorded-v0", recording=path)
    power_db = load_recording(path, units="linear").power_db
    np.testing.assert_allclose(power_db.ravel(), [-140, *POWER_DB.ravel()[1:]], rtol=1e-6)
    assert load_recording(saved(-POWER_DB), units="dBm").power_db[0, 0] == -POWER_DB[0, 0]
    with pytest.raises(ValueError, match="no linear power"):
        load_recording(saved(POWER_DB), units="linear")


def test_a_wide_table_needs_its_axis_unless_labels_settle_it(saved):
    path = saved(POWER_DB.T)
    with pytest.raises(ValueError, match="beam_axis=0 for 6 beams.*beam_axis=1 for 40"):
        load_recording(path)
    for hint in ({"beam_axis": 0}, {"sequence": saved(np.arange(40)[:, None], "passes.npy")}):
        np.testing.assert_array_equal(load_recording(path, **hint).power_db, POWER_DB)


def test_a_file_for_each_cell(saved):
    paths = [saved(POWER_DB[:, :2], "a.npy"), saved(POWER_DB[:, 2:], "b.npy")]
    recording = load_recording(paths)
    np.testing.assert_array_equal(recording.power_db, POWER_DB)
    assert recording.cell.tolist() == [0, 0, 1, 1, 1, 1]
    with pytest.raises(ValueError, match="same samples"):
        load_recording([paths[0], saved(POWER_DB[:30], "c.npy")])


def test_broken_files_are_refused(saved):
    path = saved(POWER_DB)
    whole = path.read_bytes()
    for content in (b"", whole[:20], whole[:-8], b"1,2\n3,4\n", pickle.dumps(POWER_DB)):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="power.npy is not a whole .npy"):
            load_recording(path)
    with pytest.raises(ValueError, match="not a whole .npy"):
        load_recording(saved(np.array([{}, {}])))
    with pytest.raises(FileNotFoundError):
        load_recording(path.with_name("absent.npy"))

"""Imports from the real Sionna RT and DeepMIMO, where installed. Run with -s for the figures."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from mmwave_gym import City, from_deepmimo, from_sionna, trace_paths
from mmwave_gym.radio.arrays import AntennaArray
from mmwave_gym.radio.codebooks import dft_codebook

ROOT = Path(__file__).parents[2]
MADRID = json.loads((ROOT / "tests/city/reference/madrid.json").read_text())
ISOTROPIC = AntennaArray(element="isotropic")


def worst_db(ours, theirs):
    """The largest difference among the beams within 20 dB of the best."""
    return abs(ours - theirs)[theirs > theirs.max(axis=1, keepdims=True) - 20].max()


@pytest.fixture(scope="module")
def solve():
    rt = pytest.importorskip("sionna.rt")
    import mitsuba

    triangles = runpy.run_path(str(ROOT / "benchmarks/tracer.py"))["triangles"]
    corners = triangles(City.madrid(), MADRID["bounds"]).reshape(-1, 3)
    vertices, faces = np.unique(corners, axis=0, return_inverse=True)
    mesh = mitsuba.Mesh("city", len(vertices), faces.size // 3)
    mitsuba.traverse(mesh).update(
        {"vertex_positions": vertices.ravel(), "faces": faces.ravel().astype(np.uint32)}
    )
    scene = rt.load_scene()
    concrete = rt.ITURadioMaterial("concrete", "concrete", thickness=1.0)
    scene.edit(add=rt.SceneObject(mi_mesh=mesh, name="city", radio_material=concrete))
    scene.frequency = 30e9
    scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    orientation = [np.radians(25).item(), 0, 0]
    scene.add(rt.Transmitter("tx", position=MADRID["tx"][0], orientation=orientation))

    def solve(points, rows=1, columns=1, pattern="iso", **options):
        scene.tx_array = rt.PlanarArray(
            num_rows=rows, num_cols=columns, pattern=pattern, polarization="V"
        )
        for name in list(scene.receivers):
            scene.remove(name)
        for number, point in enumerate(points):
            scene.add(rt.Receiver(f"rx{number}", position=point))
        return rt.PathSolver()(scene, refraction=False, **({"samples_per_src": 200_000} | options))

    return solve


def test_sionnas_own_paths_give_the_reference_beams(solve):
    rows = np.genfromtxt(
        ROOT / "tests/city/reference/madrid.beams.csv.gz", delimiter=",", names=True
    )
    points = [MADRID["rx"][int(rx)] for rx in np.unique(rows["rx"])]
    # Sionna RT loses paths when it solves many receivers at once.
    batches = [solve(points[start : start + 10]) for start in range(0, len(points), 10)]
    recording = from_sionna(batches, array=ISOTROPIC, bearing_deg=25, power_dbm=100, coherent=True)
    worst = worst_db(recording.power_db - 100, rows["gain_db"].reshape(-1, 32))
    print(f"Sionna RT: {len(points)} receivers within {worst:.3f} dB")
    assert worst < 0.7
    np.testing.assert_allclose(recording.position_m, np.array(points)[:, :2], atol=1e-3)


def test_sionnas_array_is_ours(solve):
    points, ours = MADRID["rx"][:12], {"array": AntennaArray(columns=8, rows=2), "bearing_deg": 25}
    few = {"max_depth": 1, "samples_per_src": 20_000}
    whole = solve(points, 2, 8, "tr38901", **few)
    for coherent in (False, True):
        theirs = from_sionna(whole, coherent=coherent).power_db
        for synthetic in (True, False):
            single = solve(points, synthetic_array=synthetic, **few)
            assert worst_db(from_sionna(single, coherent=coherent, **ours).power_db, theirs) < 0.1
    with pytest.raises(ValueError, match="bearing_deg cannot be set"):
        from_sionna(whole, bearing_deg=3)
    with pytest.raises(ValueError, match="count twice"):
        from_sionna(solve(points, pattern="dipole", **few))
    assert (from_sionna([whole, solve([[60, 60, 1]], 2, 8, **few)]).power_db[-1] == -140).all()


def write_scene(folder, tx_xyz, rx_xyz):
    """One scene of a DeepMIMO 4 scenario, from our own tracer."""
    folder.mkdir(parents=True)
    paths = trace_paths(City.madrid(), tx_xyz, rx_xyz, max_reflections=2)
    phase = np.angle(paths.amplitude * np.exp(-2j * np.pi * 30e9 * paths.delay_s), deg=True)
    columns = {"power": paths.gain_db, "phase": phase, "delay": paths.delay_s, "inter": 0 * phase}
    for end in ("aod", "aoa"):
        columns[f"{end}_az"] = getattr(paths, f"{end}_azimuth_deg")
        columns[f"{end}_el"] = getattr(paths, f"{end}_zenith_deg")
    for tx, position in enumerate(tx_xyz):
        rx = paths.rx[paths.tx == tx]
        matrices = {key: np.full((len(rx_xyz), 25), np.nan, np.float32) for key in columns}
        for key, values in columns.items():
            matrices[key][rx, np.arange(len(rx)) - np.searchsorted(rx, rx)] = values[paths.tx == tx]
        matrices |= {"rx_pos": rx_xyz, "tx_pos": [position]}
        matrices["inter_pos"] = np.full((len(rx_xyz), 25, 2, 3), np.nan)
        for key, matrix in matrices.items():
            np.savez(folder / f"{key}_t000_tx{tx:03}_r001.npz", **{key: matrix})


@pytest.fixture
def deepmimo_scenario(tmp_path, monkeypatch):
    deepmimo = pytest.importorskip("deepmimo")
    monkeypatch.chdir(tmp_path)

    def load(scenes, **options):
        folder = Path(deepmimo.get_scenario_folder("madrid"))
        for scene in range(scenes):
            rx_xyz = np.add(MADRID["rx"], [0.1 * scene, 0, 0])
            write_scene(folder / f"scene{scene}" if scenes > 1 else folder, MADRID["tx"], rx_xyz)
        sets = [
            {"id": 0, "is_tx": True, "is_rx": False, "num_points": 3},
            {"id": 1, "is_tx": False, "is_rx": True, "num_points": 150},
        ]
        parameters = {
            "txrx_sets": {f"txrx_set_{entry['id']}": entry for entry in sets},
            "scene": {"num_scenes": scenes},
            "rt_params": {"frequency": 30e9},
            "materials": {},
        }
        (folder / "params.json").write_text(json.dumps(parameters))
        return deepmimo.load("madrid", **options)

    return deepmimo, load


@pytest.mark.parametrize("coherent", [False, True])
def test_deepmimos_own_channels_give_the_same_beams(deepmimo_scenario, coherent):
    deepmimo, load = deepmimo_scenario
    dataset, array = load(1), AntennaArray(columns=8, rows=4, element="isotropic")
    ours = {"array": array, "bearing_deg": 25, "tilt_deg": 10, "power_dbm": 100}
    recording = from_deepmimo(dataset, coherent=coherent, **ours)
    antenna = {"shape": [8, 4], "rotation": [0, 10, 25]}
    parameters = deepmimo.ChannelParameters(bs_antenna=antenna, freq_domain=coherent)
    for tx, channel in enumerate(dataset.compute_channels(parameters)):
        # The last axis is paths, or else the first of 512 subcarriers that share the power.
        gain = (abs(dft_codebook(array) @ np.asarray(channel)[:, 0]) ** 2).sum(axis=-1)
        heard, power_db = gain.any(axis=1), recording.power_db[:, recording.cell == tx]
        theirs = 100 + 10 * np.log10(gain[heard] * (512 if coherent else 1) + 1e-30)
        worst = worst_db(power_db[heard], theirs)
        print(f"DeepMIMO: {heard.sum()} receivers within {worst:.5f} dB")
        assert worst < 0.01 and (power_db[~heard] == -140).all()
    some = from_deepmimo(dataset.trim(idxs=np.arange(40)), coherent=coherent, **ours)
    assert np.array_equal(some.power_db, recording.power_db[:40])
    one = from_deepmimo(dataset[1], coherent=coherent, **ours)
    assert np.array_equal(one.power_db, recording.power_db[:, 32:64])


def test_deepmimos_dynamic_scenario_is_walks(deepmimo_scenario):
    dataset = deepmimo_scenario[1](3, tx_sets={0: [1]})
    dataset.timestamps = np.array([0.0, 0.25, 0.5])  # set_timestamps needs moving objects
    recording = from_deepmimo(dataset)
    assert (recording.beams, recording.step_s) == (32, 0.25)
    walk = recording.position_m[recording.sequence == 7]
    np.testing.assert_allclose(np.diff(walk, axis=0), [[0.1, 0]] * 2, atol=1e-4)

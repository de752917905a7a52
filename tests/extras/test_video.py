"""Gymnasium's video recorders write what the environments draw."""

import subprocess

import gymnasium as gym
import numpy as np
import pytest
from imageio_ffmpeg import get_ffmpeg_exe

from tests.test_contract import DATA, IDS

SHORT = {"BeamIA": {"budget": 3}, "BeamHO": {"episode_steps": 4}}


def values_of(folder):
    """Every pixel of the one video there. MoviePy's own reader may leave its pipes open."""
    (path,) = folder.glob("*.mp4")
    command = [get_ffmpeg_exe(), "-v", "error", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24"]
    return np.frombuffer(subprocess.check_output([*command, "-"]), np.uint8)


def keywords_of(env_id):
    return {**DATA.get(env_id, dict)(), **SHORT[env_id[:6]], "render_mode": "rgb_array"}


@pytest.mark.parametrize("env_id", IDS)
def test_record_video_keeps_each_frame_of_an_episode(env_id, tmp_path):
    env = gym.wrappers.RecordVideo(gym.make(env_id, **keywords_of(env_id)), str(tmp_path / "new"))
    env.reset(seed=0)
    for action in range(4):
        env.step(action)
    drawn = env.unwrapped.render()
    env.close()
    frames = values_of(tmp_path / "new").reshape(-1, *drawn.shape)
    assert len(frames) == 5
    errors = [np.abs(frame.astype(int) - drawn).mean() for frame in frames]
    assert errors[-1] < min(errors[0], 3)


@pytest.mark.parametrize("env_id", ["BeamIA-LoS-v0", "BeamHO-Recorded-v0"])
def test_the_vector_recorder_tiles_the_copies(env_id, tmp_path):
    env = gym.make_vec(env_id, 2, **keywords_of(env_id))
    env = gym.wrappers.vector.RecordVideo(env, str(tmp_path / "new"))
    env.reset(seed=0)
    env.step(np.array([0, 1]))
    drawn = env.unwrapped.render()
    env.close()
    assert values_of(tmp_path / "new").size == 2 * np.size(drawn)

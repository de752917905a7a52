"""Gymnasium's video recorders write what the environments draw."""

import gymnasium as gym
import numpy as np
import pytest
from moviepy import VideoFileClip

from tests.test_contract import DATA, IDS

SHORT = {"BeamIA": {"budget": 3}, "BeamHO": {"episode_steps": 4}}


def frames_of(folder):
    (path,) = folder.glob("*.mp4")
    with VideoFileClip(path) as clip:
        return list(clip.iter_frames())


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
    frames = frames_of(tmp_path / "new")
    assert len(frames) == 5
    errors = [np.abs(frame.astype(int) - drawn).mean() for frame in frames]
    assert errors[-1] == min(errors) < 3


@pytest.mark.parametrize("env_id", ["BeamIA-LoS-v0", "BeamHO-Recorded-v0"])
def test_the_vector_recorder_tiles_the_copies(env_id, tmp_path):
    env = gym.make_vec(env_id, 2, **keywords_of(env_id))
    env = gym.wrappers.vector.RecordVideo(env, str(tmp_path / "new"))
    env.reset(seed=0)
    env.step(np.array([0, 1]))
    drawn = env.unwrapped.render()
    env.close()
    assert [frame.size for frame in frames_of(tmp_path / "new")] == [2 * drawn[0].size] * 2

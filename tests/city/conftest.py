import pytest

from mmwave_gym.files import cache_folder


@pytest.fixture
def maps(tmp_path, monkeypatch):
    """An empty cache of maps. Compiled kernels stay shared, so that subprocesses start quickly."""
    kernels = cache_folder() / "kernels"
    kernels.mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "kernels").symlink_to(kernels)
    monkeypatch.setenv("MMWAVE_GYM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "maps"

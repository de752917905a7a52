import pytest

from mmwave_agents import checkpoint


@pytest.fixture
def interrupt(monkeypatch):
    """Run a call until its checkpoint has been written `writes` times, then stop it like Ctrl-C."""

    def run(call, writes):
        write, left = checkpoint.storage.write, iter(range(writes - 1))

        def write_then_stop(*arguments):
            write(*arguments)
            if next(left, None) is None:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(checkpoint, "_SAVE_EVERY_S", 0)
            patch.setattr(checkpoint.storage, "write", write_then_stop)
            call()

    return run

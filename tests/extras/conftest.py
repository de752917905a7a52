import os
import subprocess

import pytest

# Ray looks for outside addresses, so it runs where there is loopback alone. Its processes also
# get their own namespace, and so all end with the command.
ISOLATE = [
    *("unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"),
    *("sh", "-ec", 'ip link set lo up; "$@"', "isolated"),
]


@pytest.fixture
def isolated(tmp_path):
    """Runs a command that starts Ray, in an empty folder, and returns what it printed.

    No test starts Ray in any other way. The command itself must turn the dashboard off.
    """
    trial = subprocess.run(["env", *ISOLATE, "true"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"Ray needs a network namespace, and none can be made: {trial.stderr.strip()}")

    def run(*command):
        variables = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ADDRESS": "local"}
        done = subprocess.run(
            [*ISOLATE, *command],
            cwd=tmp_path,
            env=variables,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run

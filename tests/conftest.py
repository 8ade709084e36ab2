import os
import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public test data beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public test data in ../shared is not there")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def state_home(tmp_path_factory):
    """Keeps checkpoints out of the real home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Once other tests have loaded a native library, even a forked child may have threads."""
    if not pyfuncitem.get_closest_marker("alone") or os.environ.get("TEST_IS_ALONE"):
        return None
    command = [sys.executable, "-m", "pytest", "-q", "-m", "alone", pyfuncitem.nodeid]
    env = os.environ | {"TEST_IS_ALONE": "1"}
    done = subprocess.run(command, cwd=pyfuncitem.config.rootpath, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip in CI: {report.longrepr}"
    return report

"""Settings and fixtures for all tests."""

import os
import signal

import hypothesis
import pytest

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def require():
    """Give a function that skips the test if something is missing here. In CI it fails."""

    def check(present, what):
        if not present:
            end = pytest.fail if os.environ.get("FASTSHUFFLE_TEST_EVERYTHING") else pytest.skip
            end(f"needs {what}")

    return check


@pytest.fixture
def scratch(tmp_path):
    """A folder for the `tmp` setting, which the test must leave empty."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    yield folder
    assert not list(folder.iterdir())

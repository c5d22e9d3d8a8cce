import os

import pytest
from hypothesis import HealthCheck, settings

from tools.control_plane import control_plane
from tools.processes import isolated_environment

# Before any test imports anything: no real kubeconfig, no settings from the shell, no call to Microsoft.
_isolated = isolated_environment()
os.environ.clear()
os.environ.update(_isolated)

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def plane():
    """A whole control plane, new for each module."""
    with control_plane() as started:
        yield started


@pytest.fixture(scope="module")
def api():
    """An API server alone, for modules that need no scheduler or controller."""
    with control_plane(scheduler=False, controllers=False) as started:
        yield started

import inspect
import os

import pytest
from hypothesis import HealthCheck, settings

from tools import toolchain
from tools.control_plane import control_plane
from tools.processes import isolated_environment

# Before any test imports anything: no real kubeconfig, no settings from the shell, no call to Microsoft.
_isolated = isolated_environment()
os.environ.clear()
os.environ.update(_isolated)

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

# Folders and files whose tests are all slow. A single test says so with `@pytest.mark.slow`.
SLOW = (
    "tests/azure/",
    "tests/cli/test_yaml.py",
    "tests/fuzz/",
    "tests/shipping/test_demo.py",
    "tests/shipping/test_function_app.py",
    "tests/shipping/test_install.py",
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests marked control_plane or slow")


@pytest.hookimpl(tryfirst=True)  # So that `-m` sees the marks.
def pytest_collection_modifyitems(config, items):
    for item in items:
        if _starts_a_control_plane(item):
            item.add_marker("control_plane")
        if item.nodeid.startswith(SLOW):
            item.add_marker("slow")

    quick, slow = [], []
    for item in items:
        is_slow = item.get_closest_marker("control_plane") or item.get_closest_marker("slow")
        (slow if is_slow else quick).append(item)
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=slow)
        items[:] = quick
    elif hasattr(config, "workerinput"):
        # The short files come last, so that the workers finish together.
        slow_files = {item.path for item in slow}
        items.sort(key=lambda item: item.path not in slow_files)


def _starts_a_control_plane(item):
    """Whether the test, or any fixture that it needs, calls `control_plane`."""
    fixtures = [each.func for definitions in item._fixtureinfo.name2fixturedefs.values() for each in definitions]
    return any(control_plane.__name__ in inspect.unwrap(each).__code__.co_names for each in (item.function, *fixtures))


@pytest.fixture(scope="session", autouse=True)
def _quick_tests_need_no_fetched_program(pytestconfig):
    def refuse(name, *_):
        pytest.fail(f"this test needs {name}, so mark it slow or control_plane")

    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("quick"):
            patch.setattr(toolchain, "cached", refuse)
        yield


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

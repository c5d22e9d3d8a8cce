import pytest

from tests.migrate.lab import Lab
from tests.migrate.stand_ins import stand_ins
from tools.control_plane import control_plane


@pytest.fixture(scope="package")
def aks_plane():
    """A control plane with the stand-ins, and their `Azure`."""
    # The volume controller's workers can collide over a binding, which then waits for its next round.
    with control_plane(controller_flags=["--pvclaimbinder-sync-period=3s"]) as plane, stand_ins(plane) as azure:
        yield plane, azure


@pytest.fixture
def new_lab(aks_plane, tmp_path):
    """Makes a namespace to work in. Whatever else a test shows, it did no harm in any of them."""
    plane, azure = aks_plane
    labs = []

    def make():
        labs.append(lab := Lab(plane, azure, tmp_path))
        return lab

    yield make
    harm = [each for lab in labs for each in lab.tenant.harm]
    assert (harm, azure.crashes) == ([], [])


@pytest.fixture
def lab(new_lab):
    return new_lab()

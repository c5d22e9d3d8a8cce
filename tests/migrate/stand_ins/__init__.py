"""What AKS adds to a control plane: the Azure Disk driver with its sidecars, the snapshotter, and kubelets.

They keep what each disk holds in `Azure`, and note there whatever would have cost a user data. Kubernetes' own
controllers still do the binding, the attaching, the evicting and the replacing of pods.
"""

from contextlib import contextmanager

from tests.migrate.stand_ins.azure import Azure
from tests.migrate.stand_ins.controllers import Controllers
from tests.migrate.stand_ins.driver import Driver
from tests.migrate.stand_ins.kubelet import Kubelet
from tests.migrate.stand_ins.snapshotter import Snapshotter, install_definitions
from tools import aks

ATTACHED_BY_CONTROLLER = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}


@contextmanager
def stand_ins(plane):
    """Gives the plane a node in each zone, and yields the `Azure` that keeps the score."""
    for zone in aks.ZONES:
        node = aks.node(f"node-{zone}", zone)
        node["metadata"]["annotations"] = ATTACHED_BY_CONTROLLER
        node["status"]["allocatable"]["pods"] = "500"
        plane.create(node)
    install_definitions(plane)
    azure = Azure()
    driver = Driver(plane, azure)
    handlers = {
        "/api/v1/persistentvolumeclaims": driver.provision,
        "/api/v1/persistentvolumes": driver.reclaim,
        "/apis/storage.k8s.io/v1/volumeattachments": driver.attach,
        "/apis/snapshot.storage.k8s.io/v1/volumesnapshots": Snapshotter(plane, azure).sync,
        "/api/v1/pods": Kubelet(plane, azure).sync,
    }

    def while_its_test_lasts(handler):
        def handle(obj, is_gone):
            is_over = azure.tenants[obj["metadata"].get("namespace")].is_over
            return None if is_over else handler(obj, is_gone)

        return handle

    handlers = {path: while_its_test_lasts(handler) for path, handler in handlers.items()}
    with Controllers(plane, handlers, on_crash=azure.crashes.append):
        yield azure

"""One namespace on the control plane with the stand-ins, and the workloads that tests put in it."""

import secrets
import time

from tests.in_process import zonefix
from tests.operations.result import Result
from tools import aks
from tools.processes import wait_for
from zonefix_cluster.operations import hold
from zonefix_cluster.snapshot.kinds.pod import is_ready
from zonefix_core import samples
from zonefix_core.documents import dig
from zonefix_core.zones import STANDARD_KEY

PATIENCE = 180
TO_ZRS = ("--sku", "Premium_ZRS")
APPLY = ("--apply", "--evict")


class NamespaceLab:
    def __init__(self, plane, azure, folder):
        self.plane, self.azure = plane, azure
        self.namespace = f"lab-{secrets.token_hex(4)}"
        self.tenant = azure.tenants[self.namespace]
        self.journal = folder / self.namespace
        self._classes = []
        plane.create(aks.namespace(self.namespace))

    def zonefix(self, *arguments, kubeconfig=None):
        done = zonefix(*arguments, "--kubeconfig", kubeconfig or self.plane.kubeconfig)
        assert "internal error" not in done.stderr, done.stderr
        return done

    def arguments(self, *arguments):
        return ["migrate", *arguments, "-n", self.namespace, "--journal", str(self.journal)]

    def migrate(self, *arguments, **options):
        return Result.of(self.zonefix(*self.arguments(*arguments), "-o", "json", **options))

    def storage_class(self, parameters=None, zone=None, **fields):
        """A class of LRS disks. With a zone, its disks are made there."""
        made = samples.storage_class("Premium_LRS", allowVolumeExpansion=True, **fields)
        made["metadata"]["name"] = f"{self.namespace}-{secrets.token_hex(2)}"
        made["parameters"] |= parameters or {}
        if zone:
            made["allowedTopologies"] = [samples.topology(zone)]
        self._classes.append(self.plane.create(made)["metadata"]["name"])
        return self._classes[-1]

    def stateful_set(self, replicas=1, storage_class=None, claims=("data",), **spec):
        """Running, on return."""
        storage_class = storage_class or self.storage_class()
        templates = [{"metadata": {"name": name}, "spec": claim_spec(storage_class)} for name in claims]
        spec = {"serviceName": "db", "volumeClaimTemplates": templates, **spec}
        spread = samples.zone_spread("ScheduleAnyway", labelSelector={"matchLabels": {"app": "db"}})
        return self._workload("StatefulSet", "db", replicas, {"topologySpreadConstraints": [spread]}, spec)

    def deployment(self, storage_class=None, zone="eastus2-1", claim_metadata=None, **pod_spec):
        """One running pod, on the claim "files"."""
        claim = {"metadata": claim_metadata or {}, "spec": claim_spec(storage_class or self.storage_class(zone=zone))}
        self.create("v1", "PersistentVolumeClaim", "files", **claim)
        volumes = [{"name": "files", "persistentVolumeClaim": {"claimName": "files"}}]
        return self._workload(
            "Deployment", "web", 1, {"volumes": volumes, **pod_spec}, {"strategy": {"type": "Recreate"}}
        )

    def budget(self, app, **spec):
        made = self.create(
            "policy/v1", "PodDisruptionBudget", app, spec={"selector": {"matchLabels": {"app": app}}, **spec}
        )
        self.wait(lambda: dig(self.plane.get(made), "status", "currentHealthy"), "the budget's status")
        return made

    def create(self, api_version, kind, name, metadata=None, **fields):
        metadata = {**(metadata or {}), "name": name, "namespace": self.namespace}
        return self.plane.create({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields})

    def items(self, resource, root="/api/v1"):
        listing = self.plane.request("GET", f"{root}/namespaces/{self.namespace}/{resource}")
        kind = {"apiVersion": listing["apiVersion"], "kind": listing["kind"].removesuffix("List")}
        return {each["metadata"]["name"]: kind | each for each in listing["items"]}

    def pods(self):
        return self.items("pods")

    def claims(self):
        return self.items("persistentvolumeclaims")

    def snapshots(self):
        return self.items("volumesnapshots", "/apis/snapshot.storage.k8s.io/v1")

    def volume(self, claim):
        return self.plane.request("GET", f"/api/v1/persistentvolumes/{self.claims()[claim]['spec']['volumeName']}")

    def volumes(self):
        """All that name a claim of this namespace."""
        every = self.plane.request("GET", "/api/v1/persistentvolumes")["items"]
        return [each for each in every if dig(each, "spec", "claimRef", "namespace") == self.namespace]

    def expect_undo(self, claim, old_volume):
        """The next pod may then find only what the old disk holds."""
        self.tenant.undoing[claim] = self.azure.disk_of(old_volume)

    def disk(self, claim):
        return self.azure.disk_of(self.volume(claim))

    def zone_of(self, pod):
        return self.plane.request("GET", f"/api/v1/nodes/{pod['spec']['nodeName']}")["metadata"]["labels"][STANDARD_KEY]

    def holds(self):
        """The policies and bindings."""
        found = []
        for kind, plural in (
            (hold.POLICY, "validatingadmissionpolicies"),
            (hold.BINDING, "validatingadmissionpolicybindings"),
        ):
            for each in self.plane.request("GET", f"/apis/{hold.GROUP}/v1/{plural}")["items"]:
                if (dig(each, "metadata", "annotations", hold.CLAIM) or "").startswith(f"{self.namespace}/"):
                    found.append({"apiVersion": f"{hold.GROUP}/v1", "kind": kind, **each})
        return found

    def ready_pods(self):
        return [name for name, pod in self.pods().items() if is_ready(pod)]

    def lift_holds(self):
        """As the hold's refusal says to. A change to the workload ends its controller's back-off."""
        for each in self.holds():
            self.plane.delete(each)

        def is_back():
            for resource in ("statefulsets", "replicasets"):
                for each in self.items(resource, "/apis/apps/v1").values():
                    self.plane.patch(each, {"metadata": {"annotations": {"poke": secrets.token_hex(4)}}})
            time.sleep(0.3)
            return self.pods()

        self.wait(is_back, "a pod")

    def assert_settled(self, claim, sku):
        """The pod runs on such a disk, nothing temporary is left, and every other disk is kept and listed."""
        self.wait_until_running(1)
        volume, volumes = self.volume(claim), self.volumes()
        assert (self.azure.disk_of(volume).sku, self.holds()) == (sku, [])
        assert self.azure.disk_of(volume).data == self.tenant.written[claim]
        self.wait(lambda: list(self.claims()) == [claim], "the temporary claim to go")
        for each in volumes:
            is_in_use = each["metadata"]["name"] == volume["metadata"]["name"]
            assert each["spec"]["persistentVolumeReclaimPolicy"] == ("Delete" if is_in_use else "Retain")
            assert "zonefix/migrating" not in each["metadata"]["annotations"]
            assert dig(each, "spec", "claimRef", "uid"), "a volume is still reserved for the claim's name"
        disks = [handle for handle, disk in list(self.azure.disks.items()) if disk.namespace == self.namespace]
        assert sorted(each["spec"]["csi"]["volumeHandle"] for each in self.volumes()) == sorted(disks)

    def forgive(self, *kinds_of_harm):
        """The test's own deploy tool did these."""
        self.tenant.harm[:] = [each for each in self.tenant.harm if not any(kind in each for kind in kinds_of_harm)]

    def forgive_snapshots_of_deleted_namespace(self):
        """Kubernetes deletes those in its own time, which may be after the test's last line."""
        self.tenant.loses_its_snapshots = True
        self.forgive("snapshot")

    def clear(self):
        """Every run reads the whole cluster, so each test would otherwise be slower than the last."""
        self.tenant.is_over = True
        for each in self.holds():
            self.plane.delete(each)
        volumes = [f"/api/v1/persistentvolumes/{each['metadata']['name']}" for each in self.volumes()]
        for path in volumes:
            self.plane.send("PATCH", path, {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
        for resource in ("deployments", "replicasets", "statefulsets"):
            self.plane.request("DELETE", f"/apis/apps/v1/namespaces/{self.namespace}/{resource}")
        for resource in ("pods", "persistentvolumeclaims"):
            self.plane.request("DELETE", f"/api/v1/namespaces/{self.namespace}/{resource}", {"gracePeriodSeconds": 0})
        for path in (*volumes, *map("/apis/storage.k8s.io/v1/storageclasses/{}".format, self._classes)):
            self.plane.send("DELETE", path)

    def wait(self, condition, what):
        return wait_for(condition, f"{what} in {self.namespace}", PATIENCE)

    def wait_until_running(self, replicas):
        self.wait(lambda: len(self.tenant.running) == replicas and len(self.ready_pods()) == replicas, "Ready pods")

    def _workload(self, kind, name, replicas, pod_spec, spec):
        labels = {"app": name}
        template = {"metadata": {"labels": labels}, "spec": samples.pod(**pod_spec)["spec"]}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template, **spec}
        made = self.create("apps/v1", kind, name, spec=spec)
        self.wait_until_running(replicas)
        self.tenant.fewest_running = replicas
        return made


def claim_spec(storage_class, size="8Gi"):
    requests = {"requests": {"storage": size}}
    return {"accessModes": ["ReadWriteOnce"], "resources": requests, "storageClassName": storage_class}

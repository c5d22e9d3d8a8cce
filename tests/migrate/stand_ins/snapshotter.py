"""The snapshot controller and its sidecar. There are no VolumeSnapshotContents, since zonefix reads none."""

from tests.migrate.stand_ins.controllers import AGAIN
from tools.processes import wait_for
from zonefix_core.documents import dig

GROUP = "snapshot.storage.k8s.io"
CLAIM_FINALIZER = f"{GROUP}/pvc-as-source-protection"


def definition(kind, plural, scope):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}", "annotations": {"api-approved.kubernetes.io": "unapproved, a test"}},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {"name": "v1", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
            ],
        },
    }


def install_definitions(plane):
    plane.create(definition("VolumeSnapshot", "volumesnapshots", "Namespaced"))
    plane.create(definition("VolumeSnapshotClass", "volumesnapshotclasses", "Cluster"))
    for plural in ("volumesnapshots", "volumesnapshotclasses"):
        wait_for(lambda path=f"/apis/{GROUP}/v1/{plural}": plane.send("GET", path).status == 200, plural)


class Snapshotter:
    def __init__(self, plane, azure):
        self._plane, self._azure = plane, azure
        self._cut = {}

    def sync(self, snapshot, is_gone):
        namespace, name = snapshot["metadata"]["namespace"], snapshot["metadata"]["name"]
        tenant = self._azure.tenants[namespace]
        if not tenant.has_snapshot_controller:
            return None
        if is_gone or dig(snapshot, "status", "readyToUse"):
            if is_gone:
                tenant.harm.append(f"snapshot {name} was deleted")
            self._sync_finalizer(snapshot)
            return None

        claim = self._sync_finalizer(snapshot)
        self._plane.request(
            "GET", f"/apis/{GROUP}/v1/volumesnapshotclasses/{snapshot['spec']['volumeSnapshotClassName']}"
        )
        if tenant.snapshot_error:  # It is tried again for ever, and the error goes when a try succeeds.
            self._set_status(snapshot, {"readyToUse": False, "error": {"message": tenant.snapshot_error}})
            return AGAIN
        if (namespace, name) not in self._cut:
            volume = self._plane.request("GET", f"/api/v1/persistentvolumes/{claim['spec']['volumeName']}")
            disk = self._azure.disk_of(volume)
            if disk.node or disk.mounts:
                tenant.harm.append(f"snapshot {name} was taken of a disk in use")
            self._cut[namespace, name] = list(disk.data), disk.gibibytes
        if tenant.snapshots_hang:
            self._set_status(snapshot, {"readyToUse": False})
            return AGAIN
        tenant.snapshots[name] = self._cut[namespace, name]
        self._set_status(snapshot, {"readyToUse": True, "restoreSize": f"{tenant.snapshots[name][1]}Gi"})
        return None

    def _sync_finalizer(self, snapshot):
        """The claim can't be deleted while any snapshot that names it isn't ready."""
        namespace, source = snapshot["metadata"]["namespace"], snapshot["spec"]["source"]
        path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{source['persistentVolumeClaimName']}"
        claim = self._plane.request("GET", path)
        snapshots = self._plane.request("GET", f"/apis/{GROUP}/v1/namespaces/{namespace}/volumesnapshots")["items"]
        finalizers = [each for each in claim["metadata"].get("finalizers", []) if each != CLAIM_FINALIZER]
        if any(each["spec"]["source"] == source and not dig(each, "status", "readyToUse") for each in snapshots):
            finalizers.append(CLAIM_FINALIZER)
        if finalizers != claim["metadata"].get("finalizers", []):
            version = claim["metadata"]["resourceVersion"]
            self._plane.patch(claim, {"metadata": {"finalizers": finalizers, "resourceVersion": version}})
        return claim

    def _set_status(self, snapshot, status):
        if snapshot.get("status") != status:
            self._plane.patch(snapshot, {"status": {"error": None, **status}}, "status")

"""The snapshot controller, which gives each VolumeSnapshot a content, copies its status back, and keeps finalizers."""

from tests.operations.stand_ins.controllers import find, set_finalizer
from tests.operations.stand_ins.events import timestamp
from tools.controllers import AGAIN
from tools.processes import wait_for
from zonefix_core.documents import dig

GROUP = "snapshot.storage.k8s.io"
CLAIM_FINALIZER = "snapshot.storage.kubernetes.io/pvc-as-source-protection"
SOURCE_FINALIZER = "snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection"
BOUND_FINALIZER = "snapshot.storage.kubernetes.io/volumesnapshot-bound-protection"
CONTENT_FINALIZER = "snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection"
BEING_DELETED = "snapshot.storage.kubernetes.io/volumesnapshot-being-deleted"
_KINDS = (
    ("VolumeSnapshot", "volumesnapshots", "Namespaced"),
    ("VolumeSnapshotClass", "volumesnapshotclasses", "Cluster"),
    ("VolumeSnapshotContent", "volumesnapshotcontents", "Cluster"),
)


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
    for kind in _KINDS:
        plane.create(definition(*kind))
    for _, plural, _ in _KINDS:
        wait_for(lambda path=f"/apis/{GROUP}/v1/{plural}": plane.send("GET", path).status == 200, plural)


def snapshot_path(namespace, name=""):
    return f"/apis/{GROUP}/v1/namespaces/{namespace}/volumesnapshots/{name}".rstrip("/")


def content_of(plane, snapshot):
    return find(plane, f"/apis/{GROUP}/v1/volumesnapshotcontents/snapcontent-{snapshot['metadata']['uid']}")


def class_of(plane, snapshot_or_content):
    name = snapshot_or_content["spec"]["volumeSnapshotClassName"]
    return find(plane, f"/apis/{GROUP}/v1/volumesnapshotclasses/{name}")


def is_being_restored(plane, snapshot):
    """Whether a Pending claim has the snapshot for its source."""
    metadata = snapshot["metadata"]
    claims = plane.request("GET", f"/api/v1/namespaces/{metadata['namespace']}/persistentvolumeclaims")["items"]
    return any(
        dig(each, "spec", "dataSource", "name") == metadata["name"] and each["status"]["phase"] == "Pending"
        for each in claims
    )


class SnapshotController:
    def __init__(self, plane, azure):
        self._plane, self._azure = plane, azure

    def sync(self, snapshot, is_gone):
        metadata = snapshot["metadata"]
        tenant = self._azure.tenants[metadata["namespace"]]
        if not tenant.has_snapshot_controller:
            return None
        if is_gone:
            if not tenant.loses_its_snapshots:
                tenant.harm.append(f"snapshot {metadata['name']} was deleted")
            return None
        if "deletionTimestamp" in metadata:
            return self._delete(snapshot)
        if dig(snapshot, "status", "readyToUse"):
            self._release_claim(snapshot)
        elif not dig(snapshot, "status", "boundVolumeSnapshotContentName"):
            return self._take_up(snapshot)
        return None

    def sync_content(self, content, is_gone):
        reference, status = content["spec"]["volumeSnapshotRef"], content.get("status")
        if is_gone or not status:
            return
        snapshot = find(self._plane, snapshot_path(reference["namespace"], reference["name"]))
        if snapshot is None or snapshot["metadata"]["uid"] != reference["uid"]:
            return
        copied = {
            "boundVolumeSnapshotContentName": content["metadata"]["name"],
            "readyToUse": status["readyToUse"],
            "error": status.get("error"),
        }
        if "creationTime" in status:
            copied["creationTime"] = timestamp(status["creationTime"] / 1e9)
            copied["restoreSize"] = f"{status['restoreSize'] >> 30}Gi"
        if any(dig(snapshot, "status", key) != value for key, value in copied.items()):
            self._plane.patch(snapshot, {"status": copied}, "status")

    def _take_up(self, snapshot):
        snapshot = set_finalizer(self._plane, snapshot, SOURCE_FINALIZER, True)
        if not (content := content_of(self._plane, snapshot)):
            claim, snapshot_class = self._claim_of(snapshot), class_of(self._plane, snapshot)
            if problem := _problem(snapshot, claim, snapshot_class):
                if dig(snapshot, "status", "error", "message") != problem:
                    error = {"message": problem, "time": timestamp()}
                    self._plane.patch(snapshot, {"status": {"readyToUse": False, "error": error}}, "status")
                return AGAIN
            set_finalizer(self._plane, claim, CLAIM_FINALIZER, True)
            volume = self._plane.request("GET", f"/api/v1/persistentvolumes/{claim['spec']['volumeName']}")
            content = self._plane.create(_content(snapshot, snapshot_class, volume))
        set_finalizer(self._plane, snapshot, BOUND_FINALIZER, content["spec"]["deletionPolicy"] == "Delete")
        if not content.get("status"):
            status = {"boundVolumeSnapshotContentName": content["metadata"]["name"], "readyToUse": False, "error": None}
            self._plane.patch(snapshot, {"status": status}, "status")
        return None

    def _delete(self, snapshot):
        content = content_of(self._plane, snapshot)
        if content and is_being_restored(self._plane, snapshot):
            return AGAIN
        deletes = content and content["spec"]["deletionPolicy"] == "Delete"
        if content:
            self._plane.patch(content, {"metadata": {"annotations": {BEING_DELETED: "yes"}}})
        if deletes:
            self._plane.delete(content)
        self._release_claim(snapshot)
        snapshot = set_finalizer(self._plane, snapshot, SOURCE_FINALIZER, False)
        if deletes:
            return AGAIN
        set_finalizer(self._plane, snapshot, BOUND_FINALIZER, False)
        return None

    def _release_claim(self, snapshot):
        """The claim can't go while any other snapshot that names it isn't ready."""
        claim = self._claim_of(snapshot)
        if claim is None or CLAIM_FINALIZER not in claim["metadata"].get("finalizers", ()):
            return
        is_needed = any(
            each["spec"]["source"] == snapshot["spec"]["source"]
            and each["metadata"]["uid"] != snapshot["metadata"]["uid"]
            and "deletionTimestamp" not in each["metadata"]
            and not dig(each, "status", "readyToUse")
            for each in self._plane.request("GET", snapshot_path(snapshot["metadata"]["namespace"]))["items"]
        )
        set_finalizer(self._plane, claim, CLAIM_FINALIZER, is_needed)

    def _claim_of(self, snapshot):
        namespace, name = snapshot["metadata"]["namespace"], snapshot["spec"]["source"]["persistentVolumeClaimName"]
        return find(self._plane, f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}")


def _problem(snapshot, claim, snapshot_class):
    """Why the snapshot can get no content yet, or ""."""
    name = snapshot["spec"]["source"]["persistentVolumeClaimName"]
    if snapshot_class is None:
        return f"Failed to get snapshot class with error {snapshot['spec']['volumeSnapshotClassName']} not found"
    if claim is None or "deletionTimestamp" in claim["metadata"] or claim["status"]["phase"] != "Bound":
        return f"Failed to create snapshot content with error the PVC {name} is absent, being deleted or not yet bound"
    return ""


def _content(snapshot, snapshot_class, volume):
    reference = {key: snapshot["metadata"][key] for key in ("name", "namespace", "uid")}
    return {
        "apiVersion": f"{GROUP}/v1",
        "kind": "VolumeSnapshotContent",
        "metadata": {"name": f"snapcontent-{reference['uid']}", "finalizers": [CONTENT_FINALIZER]},
        "spec": {
            "deletionPolicy": snapshot_class["deletionPolicy"],
            "driver": snapshot_class["driver"],
            "source": {"volumeHandle": volume["spec"]["csi"]["volumeHandle"]},
            "volumeSnapshotClassName": snapshot_class["metadata"]["name"],
            "volumeSnapshotRef": {"apiVersion": f"{GROUP}/v1", "kind": "VolumeSnapshot", **reference},
        },
    }

"""The kinds that the commands read, and how each object is cut down as it comes in."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from zonefix_cluster import fields
from zonefix_cluster.managers import managed_by, manifest_is_merged
from zonefix_cluster.shapes import InputError, Reader
from zonefix_core.azure_disk import DRIVER, parameter, sku_parameter
from zonefix_core.documents import Json, clip, dig

POOL_DEFINITION = "nodepools.karpenter.sh"
NODE_CLASS_DEFINITION = "aksnodeclasses.karpenter.azure.com"


def _trim_pod_spec(spec: Json) -> None:
    if "volumes" in spec:
        spec["volumes"] = [each for each in spec["volumes"] if len(each) > 1]  # The rest have only their name left.


def _keep_karpenter_image(kept: Json, raw: Json, *spec: str) -> None:
    """No other image is needed, and its name may be private."""
    metadata = kept["metadata"]
    if "karpenter" in metadata["name"] or metadata.get("labels", {}).get("app.kubernetes.io/name") == "karpenter":
        for index, container in enumerate(dig(kept, *spec, "containers") or ()):
            image = dig(raw, *spec, "containers", index, "image")
            if isinstance(image, str) and "karpenter" in image:
                container["image"] = image


def _trim_pod(pod: Json, raw: Json) -> None:
    _trim_pod_spec(pod["spec"])
    _keep_karpenter_image(pod, raw, "spec")
    if (status := pod.get("status")) and "conditions" in status:
        status["conditions"] = [each for each in status["conditions"] if each["type"] == "PodScheduled"]


def _trim_workload(workload: Json, raw: Json) -> None:
    for path in (("spec", "template", "spec"), ("spec", "jobTemplate", "spec", "template", "spec")):
        if spec := dig(workload, *path):
            _trim_pod_spec(spec)
            _keep_karpenter_image(workload, raw, *path)


def _trim_node(node: Json, raw: Json) -> None:
    if (status := node.get("status")) and "conditions" in status:
        status["conditions"] = [each for each in status["conditions"] if each["type"] == "Ready"]


def _trim_volume(volume: Json, raw: Json) -> None:
    metadata = volume["metadata"]
    if manager := managed_by(volume):
        volume["zonefix"] = {"managedBy": manager, "manifestIsMerged": manifest_is_merged(volume)}
    metadata.pop("managedFields", None)
    if ours := {key: text for key, text in metadata.pop("annotations", {}).items() if key.startswith("zonefix/")}:
        metadata["annotations"] = ours
    if csi := dig(volume, "spec", "csi"):
        sku = sku_parameter(csi.pop("volumeAttributes", None))
        if csi.get("driver") != DRIVER:
            csi.pop("volumeHandle", None)
        elif sku:
            csi["volumeAttributes"] = dict([sku])


def _trim_class(storage_class: Json, raw: Json) -> None:
    given = storage_class.get("parameters")
    storage_class["parameters"] = dict(filter(None, (sku_parameter(given), parameter(given, "zone", "zones"))))


class Kind(NamedTuple):
    name: str
    group: str
    resource: str
    reader: Reader
    trim: Callable[[Json, Json], None] | None = None  # Takes the copy, which it edits, and the original.
    namespaced: bool = False
    only: tuple[str, ...] = ()  # The names of the only objects that matter.

    def read(self, obj: Json) -> Json:
        """A checked copy of the parts of an object that the commands read."""
        try:
            kept = self.reader.read(obj)
        except InputError as error:
            parts = (dig(obj, "metadata", "namespace"), dig(obj, "metadata", "name"))
            name = "/".join(clip(part, 253) for part in parts if part and isinstance(part, str))
            raise InputError(f"{self.name} {name or 'with no name'}: {error}") from None
        if self.namespaced and not kept["metadata"].get("namespace"):
            kept["metadata"]["namespace"] = "default"
        if "apiVersion" not in kept:
            kept["apiVersion"] = f"{self.group}/v1".lstrip("/")
        if self.trim:
            self.trim(kept, obj)
        return kept


def _workload(name: str, group: str) -> Kind:
    return Kind(name, group, f"{name.lower()}s", _WORKLOAD, _trim_workload, namespaced=True)


_WORKLOAD = Reader(fields.WORKLOAD)

NODE = Kind("Node", "", "nodes", Reader(fields.NODE), _trim_node)
NAMESPACE = Kind("Namespace", "", "namespaces", Reader(fields.NAMESPACE))
POD = Kind("Pod", "", "pods", Reader(fields.POD), _trim_pod, namespaced=True)
CLAIM = Kind("PersistentVolumeClaim", "", "persistentvolumeclaims", Reader(fields.CLAIM), namespaced=True)
VOLUME = Kind("PersistentVolume", "", "persistentvolumes", Reader(fields.VOLUME), _trim_volume)
STORAGE_CLASS = Kind("StorageClass", "storage.k8s.io", "storageclasses", Reader(fields.STORAGE_CLASS), _trim_class)
ATTACHMENT = Kind("VolumeAttachment", "storage.k8s.io", "volumeattachments", Reader(fields.ATTACHMENT))
NODE_POOL = Kind("NodePool", "karpenter.sh", "nodepools", Reader(fields.NODE_POOL))
WEBHOOKS = Kind(
    "MutatingWebhookConfiguration",
    "admissionregistration.k8s.io",
    "mutatingwebhookconfigurations",
    Reader(fields.WEBHOOKS),
)
DEFINITION = Kind(
    "CustomResourceDefinition",
    "apiextensions.k8s.io",
    "customresourcedefinitions",
    Reader(fields.DEFINITION),
    only=(POOL_DEFINITION, NODE_CLASS_DEFINITION),
)
WORKLOADS = (
    *(_workload(name, "apps") for name in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")),
    *(_workload(name, "batch") for name in ("CronJob", "Job")),
)

# Each kind is listed before those that it refers to, so that on a live cluster a new pod's claim is not missed.
PLACEMENT = (POD, *WORKLOADS, CLAIM, VOLUME, STORAGE_CLASS, NODE, NAMESPACE, NODE_POOL, DEFINITION)
ALL = (*PLACEMENT, WEBHOOKS, ATTACHMENT)
BY_NAME = {kind.name: kind for kind in ALL}

if not TYPE_CHECKING:
    from zonefix_cluster.snapshot.kinds import BY_NAME as _NEW

    globals().update({name: _NEW[kind.name] for name, kind in dict(globals()).items() if isinstance(kind, Kind)})
    WORKLOADS, PLACEMENT, ALL = (tuple(_NEW[kind.name] for kind in each) for each in (WORKLOADS, PLACEMENT, ALL))
    BY_NAME = {kind.name: kind for kind in ALL}

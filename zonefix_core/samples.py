"""Small valid objects, for the rules' examples and for `zonefix verify`."""

from typing import Any

from zonefix_core.azure_disk import DRIVER
from zonefix_core.documents import Json
from zonefix_core.zones import DISK_KEY, STANDARD_KEY

ZRS_ZONES = ("eastus2-1", "eastus2-2", "eastus2-3", "eastus2-4", "")


def term(*values: str, key: str = DISK_KEY) -> Json:
    return {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}


def split_terms(key: str = DISK_KEY) -> list[Json]:
    """What the Azure Disk driver writes for a ZRS disk."""
    return [term(zone, key=key) for zone in ZRS_ZONES]


def volume(terms: list[Json] | None, sku: str = "Premium_ZRS", driver: str = DRIVER, **metadata: Any) -> Json:
    metadata = {"name": "data", **metadata}
    disk = f"/subscriptions/0/resourceGroups/example/providers/Microsoft.Compute/disks/{metadata['name']}"
    spec: Json = {
        "capacity": {"storage": "8Gi"},
        "accessModes": ["ReadWriteOnce"],
        "csi": {"driver": driver, "volumeHandle": disk, "volumeAttributes": {"skuName": sku}},
    }
    if terms:
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}


def topology(*values: str) -> Json:
    return {"matchLabelExpressions": [{"key": DISK_KEY, "values": list(values)}]}


def storage_class(sku: str = "Premium_ZRS", binding: str = "WaitForFirstConsumer", **fields: Any) -> Json:
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "disks"},
        "provisioner": DRIVER,
        "parameters": {"skuName": sku},
        "volumeBindingMode": binding,
        **fields,
    }


def zone_spread(when: str = "DoNotSchedule", **fields: Any) -> Json:
    selector = {"matchLabels": {"app": "web"}}
    return {
        "maxSkew": 1,
        "topologyKey": STANDARD_KEY,
        "whenUnsatisfiable": when,
        "labelSelector": selector,
        **fields,
    }


def required(*terms: Json) -> Json:
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}}


def pod(metadata: Json | None = None, **spec: Any) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web", **(metadata or {})},
        "spec": {"containers": [{"name": "web", "image": "web"}], **spec},
    }

"""Objects shaped like those of an AKS cluster, for the local control plane."""

from typing import Any

from tools.control_plane import Json
from zonefix_core import samples
from zonefix_core.zones import DISK_KEY, STANDARD_KEY, is_zonal

ZONES = ("eastus2-1", "eastus2-2", "eastus2-3")


def node(name: str, zone: str, labels: dict[str, str] | None = None, **spec: Any) -> Json:
    """A Ready node. A non-zonal one has its fault domain, such as "0", for a zone."""
    room = {"cpu": "4", "memory": "16Gi", "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {
                "kubernetes.io/hostname": name,
                "kubernetes.io/os": "linux",
                "topology.kubernetes.io/region": "eastus2",
                STANDARD_KEY: zone,
                DISK_KEY: zone if is_zonal(zone) else "",
                **(labels or {}),
            },
        },
        "spec": spec,
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def volume(name: str, terms: list[Json] | None, sku: str = "Premium_ZRS", **spec: Any) -> Json:
    obj = samples.volume(terms, sku, name=name)
    obj["spec"].update(spec)
    return obj


def claim(name: str, volume_name: str, namespace: str = "default") -> Json:
    """A claim that binds to the volume of that name."""
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "8Gi"}},
            "storageClassName": "",
            "volumeName": volume_name,
        },
    }


def pod(name: str, *claims: str, namespace: str = "default", **spec: Any) -> Json:
    volumes = [
        {"name": f"disk-{index}", "persistentVolumeClaim": {"claimName": each}} for index, each in enumerate(claims)
    ]
    return samples.pod({"name": name, "namespace": namespace}, **({"volumes": volumes} if volumes else {}), **spec)


def namespace(name: str, labels: dict[str, str] | None = None) -> Json:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels or {}}}

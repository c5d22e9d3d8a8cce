"""Objects shaped like those of an AKS cluster, for the local control plane."""

import time
from typing import Any

from tools.control_plane import ControlPlane, Json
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


def provision(plane: ControlPlane, volume: Json, namespace: str = "default") -> Json:
    """Create a claim of the same name and then its volume, as the driver does. Returns the claim, Bound."""
    wanted = claim(volume["metadata"]["name"], "", namespace)
    wanted["spec"]["storageClassName"] = "provisioned"  # So that it takes no volume that happens to be Available.
    created = plane.create(wanted)
    reference = {key: created["metadata"][key] for key in ("name", "namespace", "uid")}
    plane.create({**volume, "spec": {**volume["spec"], "claimRef": reference, "storageClassName": "provisioned"}})
    # The controller's two workers can collide over a new binding, and it then waits 15 s unless the claim changes.
    for attempt in range(200):
        if (bound := plane.get(created))["status"]["phase"] == "Bound":
            return bound
        time.sleep(0.05)
        if attempt % 5 == 4:
            plane.patch(created, {"metadata": {"annotations": {"attempt": str(attempt)}}})
    raise TimeoutError("the claim was not bound")


def pod(name: str, *claims: str, namespace: str = "default", **spec: Any) -> Json:
    volumes = [
        {"name": f"disk-{index}", "persistentVolumeClaim": {"claimName": each}} for index, each in enumerate(claims)
    ]
    return samples.pod({"name": name, "namespace": namespace}, **({"volumes": volumes} if volumes else {}), **spec)


def namespace(name: str, labels: dict[str, str] | None = None) -> Json:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels or {}}}

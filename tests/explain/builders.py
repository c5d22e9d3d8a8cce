"""The objects that carry a cluster's own evidence."""

import yaml

from tests.cluster.world import Z1, World, wanting
from zonefix_core.azure_disk import DRIVER
from zonefix_core.samples import term

NOON = "2026-09-01T12:00:00Z"


def minutes_past(minutes):
    return f"2026-09-01T12:{minutes:02}:00Z"


def event(world, obj, reason, message, at=NOON, source=""):
    metadata = obj["metadata"]
    subject = {"kind": obj["kind"], **{key: metadata[key] for key in ("namespace", "name", "uid") if key in metadata}}
    names = {"name": f"event-{len(world.objects)}", "namespace": metadata.get("namespace", "default")}
    details = {"reason": reason, "message": message, "lastTimestamp": at, "source": {"component": source}}
    return world.add({"apiVersion": "v1", "kind": "Event", "metadata": names, "involvedObject": subject, **details})


def attachment(world, volume, node, attached=True, **status):
    spec = {"attacher": DRIVER, "nodeName": node, "source": {"persistentVolumeName": volume}}
    metadata = {"name": f"csi-{volume}-{node}"}
    return world.add(
        {"kind": "VolumeAttachment", "metadata": metadata, "spec": spec, "status": {"attached": attached, **status}}
    )


def disk_limit(world, node, count):
    drivers = [{"name": DRIVER, "allocatable": {"count": count}}]
    world.add({"kind": "CSINode", "metadata": {"name": node}, "spec": {"drivers": drivers}})


def kill(world, name, status="Unknown"):
    node = world.get("Node", name)
    node["status"]["conditions"] = [{"type": "Ready", "status": status}]
    key = "node.kubernetes.io/" + ("unreachable" if status == "Unknown" else "not-ready")
    node["spec"]["taints"] = [{"key": key, "effect": effect} for effect in ("NoSchedule", "NoExecute")]


def group(pool, target, most, scale_up="NoActivity", **backoff):
    health = {"status": "Healthy", "cloudProviderTarget": target, "minSize": 0, "maxSize": most}
    return {
        "name": f"aks-{pool}-12345678-vmss",
        "health": health,
        "scaleUp": {"status": scale_up, "backoffInfo": backoff},
    }


def autoscaler(world, *groups, text=None):
    status = text or yaml.safe_dump({"autoscalerStatus": "Running", "nodeGroups": list(groups)})
    metadata = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
    return world.add({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"status": status}})


def recorded(name, *zones, most=3, **fields):
    """A pool as az prints it. It scales unless `most` is None."""
    scaling = {"enableAutoScaling": most is not None, "minCount": most and 0, "maxCount": most}
    return {"name": name, "vmSize": "Standard_D4s_v5", "availabilityZones": list(zones) or None, **scaling, **fields}


def stuck_on_disk(zone, zones=(Z1,), sku="Premium_LRS", **spec):
    """The world, and its one Pending pod, whose disk is in `zone`."""
    world = World(zones)
    world.disk("data", [term(zone)], sku)
    return world, world.pod("db", "data", metadata={"uid": "db"}, **spec)


def too_big_for_what_is_left():
    world = World([Z1])
    world.pod("big", on="apps-1", containers=wanting("3"))
    return world, world.pod("web", containers=wanting("2"), metadata={"uid": "web"})

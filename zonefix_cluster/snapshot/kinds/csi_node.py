from typing import Required

from typing_extensions import TypedDict

from zonefix_cluster.snapshot.kind import Kind
from zonefix_cluster.snapshot.objects import Object


class VolumeLimit(TypedDict, total=False):
    count: int


class NodeDriver(TypedDict, total=False):
    name: Required[str]
    allocatable: VolumeLimit


class CsiNodeSpec(TypedDict, total=False):
    drivers: list[NodeDriver]


class CsiNode(Object, total=False):
    spec: CsiNodeSpec


def volume_limits(csi_node: CsiNode) -> dict[str, int]:
    """How many volumes the node can attach, for each driver that has a limit."""
    drivers = csi_node.get("spec", {}).get("drivers", ())
    return {each["name"]: each["allocatable"]["count"] for each in drivers if "count" in each.get("allocatable", {})}


KIND = Kind("CSINode", "storage.k8s.io", "csinodes", CsiNode, "How many disks a node can take", optional=True)

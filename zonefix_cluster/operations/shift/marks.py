"""What a shift adds to a node. One patch makes the change and records it, so no run can end between the two."""

from datetime import datetime

from zonefix_cluster.operations import requests
from zonefix_cluster.operations.requests import ApiRequest
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.geography import zone_of
from zonefix_cluster.snapshot.kinds.node import Node
from zonefix_cluster.snapshot.objects import AnyObject, Taint, annotations_of, condition_of, labels_of
from zonefix_cluster.snapshot.outages import OUT_OF_SERVICE, SHUTDOWN, has_taint, is_unreachable
from zonefix_cluster.snapshot.shifts import RECORD, Mark, ShiftRecord, record_on
from zonefix_core.documents import Json, dig

# An empty or unready node would otherwise be removed, and the zone would have none to come back to.
_ANNOTATIONS = {
    Mark.SCALE_DOWN_DISABLED: "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    Mark.DO_NOT_DISRUPT: "karpenter.sh/do-not-disrupt",
}
OFF_TAINT: Taint = {"key": OUT_OF_SERVICE, "value": "nodeshutdown", "effect": "NoExecute"}


def unreachable_in(zone: str, cluster: Cluster) -> list[Node]:
    return [node for node in cluster.all(kinds.NODE) if zone_of(labels_of(node)) == zone and is_unreachable(node)]


def may_be_declared_off(node: AnyObject, *, is_off_in_azure: bool = False, assume_off: bool = False) -> bool:
    """Whether a node may be put out of service. One that is only cut off goes on running its pods."""
    ready = condition_of(node, "Ready").get("status")
    is_proven = is_off_in_azure or has_taint(node, SHUTDOWN)
    return (is_proven and ready in ("Unknown", "False")) or (assume_off and ready == "Unknown")


def marking(node: Json, zone: str, since: datetime, *, out_of_service: bool = False) -> ApiRequest | None:
    """The patch that gives a node the marks that it lacks. None if it has them all, and its record."""
    earlier = record_on(node)
    spec: Json = {}
    annotations = {key: "true" for key in _ANNOTATIONS.values() if key not in annotations_of(node)}
    added = [mark for mark, key in _ANNOTATIONS.items() if key in annotations]
    if not dig(node, "spec", "unschedulable"):
        added.append(Mark.CORDON)
        spec["unschedulable"] = True
    if out_of_service and not has_taint(node, OUT_OF_SERVICE):
        added.append(Mark.OUT_OF_SERVICE)
        spec["taints"] = [*(dig(node, "spec", "taints") or ()), OFF_TAINT]
    if earlier and not added:
        return None
    every = tuple(sorted({*(earlier.added if earlier else ()), *added}))
    record = ShiftRecord(version=1, zone=zone, since=earlier.since if earlier else since, added=every)
    return requests.patch(node, {"metadata": {"annotations": annotations | {RECORD: record.as_text()}}, "spec": spec})


def unmarking(node: Json, record: ShiftRecord) -> ApiRequest:
    """The patch that takes away what the record names, and nothing that the node had before."""
    annotations = dict.fromkeys([RECORD, *(key for mark, key in _ANNOTATIONS.items() if mark in record.added)])
    spec: Json = {"unschedulable": None} if Mark.CORDON in record.added else {}
    if Mark.OUT_OF_SERVICE in record.added:
        spec["taints"] = [each for each in dig(node, "spec", "taints") or () if each["key"] != OUT_OF_SERVICE] or None
    return requests.patch(node, {"metadata": {"annotations": annotations}, "spec": spec})

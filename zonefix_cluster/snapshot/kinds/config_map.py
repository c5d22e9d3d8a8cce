"""The one ConfigMap in which the cluster autoscaler reports."""

from typing_extensions import TypedDict

from zonefix_cluster.snapshot.kind import Kind
from zonefix_cluster.snapshot.objects import Object

STATUS_NAME = "cluster-autoscaler-status"
STATUS_NAMESPACE = "kube-system"
LAST_UPDATED = "cluster-autoscaler.kubernetes.io/last-updated"


class StatusData(TypedDict, total=False):
    status: str


class ConfigMap(Object, total=False):
    data: StatusData


KIND = Kind(
    "ConfigMap",
    "",
    "configmaps",
    ConfigMap,
    "Which pools the cluster autoscaler scales, their limits, and their backoff",
    namespaced=True,
    optional=True,
    only=(STATUS_NAME,),
    only_in=STATUS_NAMESPACE,
    annotations=(LAST_UPDATED,),
)

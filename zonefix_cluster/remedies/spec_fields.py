"""Comparing and replacing whole fields of a pod's spec."""

from typing import cast

from zonefix_cluster.snapshot.kinds.pod import Pod, PodSpec
from zonefix_core.documents import Json

_PLACEMENT_FIELDS = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")


def changed_fields(before: PodSpec, after: PodSpec) -> Json:
    """The fields that say where a pod may run and that differ, with their new values."""
    return {key: after.get(key) for key in _PLACEMENT_FIELDS if after.get(key) != before.get(key)}


def with_fields(spec: PodSpec, fields: Json) -> PodSpec:
    """A spec with some fields replaced. None takes one away."""
    return cast(PodSpec, {key: value for key, value in {**spec, **fields}.items() if value is not None})


def pod_with(pod: Pod, fields: Json) -> Pod:
    return {**pod, "spec": with_fields(pod["spec"], fields)}

"""Which workload a pod belongs to."""

from typing import NamedTuple

from zonefix_cluster import kinds
from zonefix_cluster.state import Cluster, labels_of, name_of, namespace_of
from zonefix_core.documents import Json, dig

_WORKLOADS = {kind.name: kind for kind in kinds.WORKLOADS}
# A ReplicaSet is named after its owner and the hash that its pods carry.
_HASH_LABELS = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}


class Owner(NamedTuple):
    kind: str
    namespace: str
    name: str


def itself(obj: Json) -> Owner:
    return Owner(obj["kind"], namespace_of(obj), name_of(obj))


def controller_of(obj: Json) -> Owner | None:
    references = obj["metadata"].get("ownerReferences")
    if not references:
        return None
    chosen = references[0]
    if len(references) > 1:
        chosen = next((each for each in references if each.get("controller")), chosen)
    return Owner(chosen["kind"], namespace_of(obj), chosen["name"])


def find(cluster: Cluster, owner: Owner) -> Json | None:
    kind = _WORKLOADS.get(owner.kind)
    return cluster.get(kind, owner.name, owner.namespace) if kind else None


def owners(cluster: Cluster, pod: Json) -> list[Owner]:
    """A pod's owner, that one's owner and so on, as far as the input shows. Empty for a bare pod."""
    chain: list[Owner] = []
    owner = controller_of(pod)
    while owner and owner not in chain:
        chain.append(owner)
        found = find(cluster, owner)
        owner = controller_of(found) if found else _implied_owner(owner, pod)
    return chain


def top_owner(cluster: Cluster, pod: Json) -> Owner:
    """The workload that a person would name: the last of `owners`, or the bare pod itself."""
    chain = owners(cluster, pod)
    return chain[-1] if chain else itself(pod)


def _implied_owner(absent: Owner, pod: Json) -> Owner | None:
    for label, kind in _HASH_LABELS.items():
        if absent.kind == "ReplicaSet" and absent.name.endswith(suffix := f"-{labels_of(pod).get(label)}"):
            return Owner(kind, absent.namespace, absent.name.removesuffix(suffix))
    return None


def template_of(workload: Json) -> Json:
    return dig(workload, "spec", "template") or dig(workload, "spec", "jobTemplate", "spec", "template") or {}


def template_behind(cluster: Cluster, pod: Json) -> Json | None:
    """The template that a pod was made from, if the input has it."""
    found = next(filter(None, (find(cluster, owner) for owner in owners(cluster, pod))), None)
    return template_of(found) if found else None


def pods_by_workload(cluster: Cluster) -> dict[Owner, list[Json]]:
    """Every pod, under its top owner."""
    tops: dict[Owner, Owner] = {}
    groups: dict[Owner, list[Json]] = {}
    for pod in cluster.all(kinds.POD):
        nearest = controller_of(pod) or itself(pod)
        if (top := tops.get(nearest)) is None:
            top = tops[nearest] = top_owner(cluster, pod)
        groups.setdefault(top, []).append(pod)
    return groups

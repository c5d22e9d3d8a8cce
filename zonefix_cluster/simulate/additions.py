"""A cluster with objects added or replaced, and with the pods that its controllers would then make."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.aks import PoolRecord
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.kind import Kind
from zonefix_cluster.snapshot.kinds.claim import SELECTED_NODE, Claim, volume_name_of
from zonefix_cluster.snapshot.kinds.controller import Controller
from zonefix_cluster.snapshot.kinds.pod import Pod, VolumeEntry, is_finished
from zonefix_cluster.snapshot.kinds.storage_class import waits_for_pod
from zonefix_cluster.snapshot.kinds.volume import Volume, claim_key_of
from zonefix_cluster.snapshot.objects import Reference, annotations_of, key_of, name_of, namespace_of, reference_to
from zonefix_cluster.snapshot.pod_volumes import default_class
from zonefix_cluster.snapshot.validation import InputError
from zonefix_cluster.snapshot.workloads import controller_of, find_controller, owners_of, pod_from_template

Key = tuple[str, str]

MOST_NEW_PODS = 150_000  # All that a Kubernetes cluster can have.
_WITH_REPLICAS = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Job")
# A backup holds these too. They say what was, and restoring them brings no node or attachment.
_OBSERVED = (kinds.NODE, kinds.CSI_NODE, kinds.NODE_CLAIM, kinds.ATTACHMENT, kinds.EVENT, kinds.AUTOSCALER_STATUS)


class Changed(NamedTuple):
    cluster: Cluster
    restarted: set[Key]  # The pods that are new, and those whose volumes are.
    replaced: set[Reference]  # The controllers whose pods make way for new ones.


def with_additions(old: Cluster, objects: Sequence[tuple[Kind[Any], Any]], pools: Sequence[PoolRecord]) -> Changed:
    """Raises InputError."""
    added = [(kind, obj) for kind, obj in objects if kind not in _OBSERVED]
    cluster = _without_pods(old, pools)
    for kind, obj in added:
        if kind is not kinds.POD:
            cluster.put(kind, _without_status(obj, old.get(kind, name_of(obj), namespace_of(obj)), kind))
    claims = {key_of(obj) for kind, obj in added if kind is kinds.CLAIM}
    _settle_claims(cluster, claims)

    controllers = {reference_to(obj): obj for kind, obj in added if _makes_pods(cluster, kind, obj)}
    replaced: set[Reference] = set()
    for pod in old.all(kinds.POD):
        if owners := controllers.keys() & owners_of(old, pod) if controllers else None:
            replaced |= owners
        else:
            cluster.put(kinds.POD, pod)
    if sum(map(_replicas_of, controllers.values())) > MOST_NEW_PODS:
        raise InputError(f"the added workloads have more than {MOST_NEW_PODS:,} replicas")
    new_pods = [pod for each in controllers.values() for pod in _pods_of(cluster, each)]
    given = (obj for kind, obj in added if kind is kinds.POD and not is_finished(obj))
    new_pods += [_unscheduled(pod) for pod in given if controllers.keys().isdisjoint(owners_of(cluster, pod))]
    priorities = {pod["spec"].get("priorityClassName"): pod["spec"].get("priority", 0) for pod in old.all(kinds.POD)}
    for pod in new_pods:
        name = pod["spec"].get("priorityClassName")
        if name and name in priorities:
            pod["spec"].setdefault("priority", priorities[name])
        cluster.put(kinds.POD, pod)

    volumes = {name_of(obj) for kind, obj in added if kind is kinds.VOLUME and _differs(obj, old)}
    changed_claims = [
        key_of(claim)
        for claim in cluster.all(kinds.CLAIM)
        if volume_name_of(claim) in volumes or (key_of(claim) in claims and _is_rebound(claim, old))
    ]
    users = [pod for key in changed_claims for pod in cluster.pods_by_claim.get(key, ())]
    new_pods += [_user_of(key) for key in sorted(claims) if key not in cluster.pods_by_claim]
    for pod in new_pods:
        cluster.put(kinds.POD, _with_volumes_to_come(cluster, pod, claims))
    return Changed(cluster, set(map(key_of, [*new_pods, *users])), replaced)


def _without_pods(old: Cluster, pools: Sequence[PoolRecord]) -> Cluster:
    cluster = Cluster()
    cluster.listed, cluster.refused, cluster.disks = old.listed, old.refused, old.disks
    cluster.karpenter_version, cluster.aks = old.karpenter_version, old.aks
    if pools:
        records = {each["name"]: each for each in (*(old.aks or {}).get("agentPoolProfiles", ()), *pools)}
        cluster.aks = {**(old.aks or {}), "agentPoolProfiles": list(records.values())}
    for kind in kinds.ALL:
        for obj in old.all(kind) if kind is not kinds.POD else ():
            cluster.put(kind, obj)
    return cluster


def _without_status(obj: Any, earlier: Any, kind: Kind[Any]) -> Any:
    """Applying an object sets no status. A NodePool that is replaced still has its nodes."""
    if kind is kinds.VOLUME:
        return obj
    applied = {key: value for key, value in obj.items() if key != "status"}
    if kind is kinds.NODE_POOL and earlier and "status" in earlier:
        applied["status"] = earlier["status"]
    if kind is kinds.CLAIM and earlier and volume_name_of(earlier) and not volume_name_of(obj):
        return earlier  # Its manifest, applied again, leaves it bound.
    return applied


def _settle_claims(cluster: Cluster, keys: set[Key]) -> None:
    """Give each claim the volume that is reserved for it, or the default class, as the cluster would."""
    reserved = {claim_key_of(volume): name_of(volume) for volume in cluster.all(kinds.VOLUME)} if keys else {}
    default = default_class(cluster)
    for namespace, name in keys:
        claim = cluster.get(kinds.CLAIM, name, namespace)
        if claim is None or volume_name_of(claim):
            continue
        spec = claim.get("spec", {}).copy()
        if volume := reserved.get((namespace, name)):
            spec["volumeName"] = volume
        elif default:
            spec.setdefault("storageClassName", name_of(default))
        annotations = {key: value for key, value in annotations_of(claim).items() if key != SELECTED_NODE}
        settled: Claim = {**claim, "metadata": {**claim["metadata"], "annotations": annotations}, "spec": spec}
        cluster.put(kinds.CLAIM, settled)


def _differs(volume: Volume, old: Cluster) -> bool:
    earlier = old.get(kinds.VOLUME, name_of(volume))
    return earlier is None or earlier.get("spec") != volume.get("spec")


def _is_rebound(claim: Claim, old: Cluster) -> bool:
    earlier = old.get(kinds.CLAIM, name_of(claim), namespace_of(claim))
    return earlier is None or volume_name_of(earlier) != volume_name_of(claim)


def _makes_pods(cluster: Cluster, kind: Kind[Any], obj: Any) -> bool:
    if kind.name not in _WITH_REPLICAS:
        return False
    owner = controller_of(obj)
    return owner is None or find_controller(cluster, owner) is None


def _replicas_of(controller: Controller) -> int:
    return max(controller.get("spec", {}).get("replicas", 1), 0)


def _pods_of(cluster: Cluster, controller: Controller) -> Iterator[Pod]:
    is_stateful = controller["kind"] == "StatefulSet"
    for ordinal in range(_replicas_of(controller)):
        name = f"{name_of(controller)}-{ordinal}"
        pod = pod_from_template(controller, name if is_stateful else f"{name}-{controller['kind'].lower()}")
        pod["spec"].pop("nodeName", None)
        entries = list(pod["spec"].get("volumes", ()))
        for template in controller.get("spec", {}).get("volumeClaimTemplates", ()):
            entry = template.get("metadata", {}).get("name", "")
            if cluster.get(kinds.CLAIM, f"{entry}-{name}", namespace_of(pod)):
                entries.append({"name": entry, "persistentVolumeClaim": {"claimName": f"{entry}-{name}"}})
            else:  # Like an ephemeral volume, it is made once the pod has a node.
                entries.append({"name": entry, "ephemeral": {"volumeClaimTemplate": template}})
        pod["spec"]["volumes"] = entries
        yield pod


def _unscheduled(pod: Pod) -> Pod:
    spec = pod["spec"].copy()
    spec.pop("nodeName", None)
    return {**pod, "spec": spec, "status": {}}


def _user_of(claim: Key) -> Pod:
    """A claim that no workload uses is tried with a pod that asks for nothing else, and gets a row of its own."""
    namespace, name = claim
    return {
        "kind": "Pod",
        "metadata": {
            "name": f"user of {name}",
            "namespace": namespace,
            "ownerReferences": [{"kind": kinds.CLAIM.name, "name": name}],
        },
        "spec": {"volumes": [{"persistentVolumeClaim": {"claimName": name}}]},
    }


def _with_volumes_to_come(cluster: Cluster, pod: Pod, new_claims: set[Key]) -> Pod:
    """A new claim whose class binds at once has no volume yet, but will have."""

    def settled(entry: VolumeEntry) -> VolumeEntry:
        name = entry["persistentVolumeClaim"]["claimName"] if "persistentVolumeClaim" in entry else ""
        claim = cluster.get(kinds.CLAIM, name, namespace_of(pod))
        if claim is None or key_of(claim) not in new_claims or volume_name_of(claim):
            return entry
        class_name = claim.get("spec", {}).get("storageClassName", "")
        storage_class = cluster.get(kinds.STORAGE_CLASS, class_name)
        if storage_class is None or waits_for_pod(storage_class):
            return entry
        return {"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": {"storageClassName": class_name}}}}

    return {**pod, "spec": {**pod["spec"], "volumes": list(map(settled, pod["spec"].get("volumes", ())))}}

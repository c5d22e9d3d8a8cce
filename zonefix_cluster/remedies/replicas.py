"""Whether a workload can run more replicas, and the step that gives it them."""

from dataclasses import replace

from zonefix_cluster.disruption.quorums import Quorum, Quorums
from zonefix_cluster.findings import Step
from zonefix_cluster.remedies.lasting import keeper_of, lasting_step, manifest_of
from zonefix_cluster.remedies.pod_specs import edit_step
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.deploy_tools import Tool
from zonefix_cluster.snapshot.kinds.controller import template_of
from zonefix_cluster.snapshot.kinds.pod import Pod, claims_of
from zonefix_cluster.snapshot.objects import Reference, labels_of
from zonefix_cluster.snapshot.owners import autoscaler_of, is_aks_own
from zonefix_cluster.snapshot.software import Need, keeps_own_data, software_of
from zonefix_cluster.snapshot.workloads import Group, owners_of, top_owner, workload_of
from zonefix_core.documents import dig

_SHARED_MODES = {"ReadWriteMany", "ReadOnlyMany"}
_INTERCHANGEABLE = ("Deployment", "Rollout", "ReplicaSet", "ReplicationController")


def why_no_more_replicas(group: Group, quorum: Quorum, state: State) -> str:
    """Why another replica wouldn't work, as a clause. Empty if it would."""
    return _why_not(group, quorum, state.cluster)


def takes_more_replicas(pod: Pod, cluster: Cluster) -> bool:
    """Whether a pod's workload would work with another replica."""
    workload = workload_of(cluster, pod)
    group = next((each for each in workload.groups if pod in each.pods), None)
    return group is not None and not _why_not(
        group, Quorums(cluster).join(workload.reference, group, group.pods)[0], cluster
    )


def _why_not(group: Group, quorum: Quorum, cluster: Cluster) -> str:
    pod, kind = group.sample, group.reference.kind
    if is_aks_own(cluster, pod):
        return "AKS owns it"
    if kind in ("Pod", "Job", "CronJob"):
        return f"a {kind} has no replicas"
    if why := _why_not_shared(group, cluster):
        return why
    if quorum.size > 1:
        return ""
    if kind not in _INTERCHANGEABLE:
        software = software_of(labels_of(pod), [each.kind for each in owners_of(cluster, pod)])
        if software is None or quorum.software.need not in (Need.ONE, Need.MAJORITY):
            return "its software isn't known to replicate"
        # A chart's standalone mode has the same labels, and more replicas would be empty databases of their own.
        keeper = keeper_of(cluster, pod)
        is_set_up = software.need is Need.ONE or (keeper and keeper.tool is Tool.OPERATOR)
        return "" if is_set_up else "nothing shows that it is set up to replicate"
    if dig(group.controller, "spec", "strategy", "type") == "Recreate":
        return "its Recreate strategy suggests that two can't run at once"
    if keeps_own_data(labels_of(pod)) or quorum.software.need is Need.MAJORITY:
        return "each replica would keep data of its own"
    return ""


def _why_not_shared(group: Group, cluster: Cluster) -> str:
    """Why the volumes that every replica would get can't be shared. A claim template's are each replica's own."""
    is_alike = group.reference.kind in _INTERCHANGEABLE
    common = group.sample if is_alike else template_of(group.controller) if group.controller else {}
    if any("azureDisk" in each for each in dig(common, "spec", "volumes") or ()):
        return "its replicas would share an inline disk, which only one node can mount"
    for name in claims_of(common):
        if (claim := cluster.get(kinds.CLAIM, name, group.reference.namespace)) is None:
            return f"its replicas would share claim {name}, which the input lacks"
        if _SHARED_MODES.isdisjoint(dig(claim, "spec", "accessModes") or ()):
            return f"its replicas would share claim {name}, which only one node can mount"
    return ""


def size_to_survive(quorum: Quorum, zones: int) -> int | None:
    """The fewest replicas, and no fewer than now, that have enough left without any one zone. None if none would."""
    can_grow = quorum.stated is not None or quorum.software.need in (Need.ONE, Need.MAJORITY)
    sizes = range(quorum.size, (2 * max(quorum.size, quorum.enough.most) + 1 if can_grow else quorum.size) + 1)
    return next((size for size in sizes if (size - replace(quorum, size=size).enough.most) * zones >= size), None)


def replicas_step(pod: Pod, state: State, count: int) -> Step:
    """A step that raises the number of replicas, in the workload's HorizontalPodAutoscaler if it has one."""
    change = f"run {count:,} replicas"
    if (autoscaler := autoscaler_of(state.cluster, top_owner(state.cluster, pod))) is None:
        return edit_step(pod, state, change, replicas=count)
    keeper = keeper_of(state.cluster, autoscaler)
    if keeper and keeper.tool is Tool.OPERATOR and keeper.kind == "ScaledObject":  # KEDA writes the autoscaler.
        subject = Reference(keeper.kind, keeper.namespace, keeper.name)
        manifest = manifest_of(keeper.api_version, subject, {"spec": {"minReplicaCount": count}})
        advice = f"in {keeper}, set minReplicaCount to {count:,}, wherever you deploy it from"
        return Step(advice, title=change, owner=keeper, manifest=manifest)
    limits = {"minReplicas": count, "maxReplicas": max(count, autoscaler["spec"].get("maxReplicas", count))}
    step = lasting_step(state.cluster, autoscaler, f"set minReplicas to {count:,}", {"spec": limits})
    return replace(step, title=change)

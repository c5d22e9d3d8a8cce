"""What a plan warns of, and what it says to change afterwards."""

from collections.abc import Iterator, Mapping

from zonefix_cluster.disruption.budgets import budgets_of
from zonefix_cluster.disruption.drainability import Blockage, eviction_blockers
from zonefix_cluster.disruption.stopping import (
    keep_claims_command,
    scale_down_step,
    scaling_keeps_claims,
)
from zonefix_cluster.findings import Remedy, Step, kubectl
from zonefix_cluster.operations.migrate import parameters
from zonefix_cluster.operations.migrate.plan import SkuAndZones
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.claim_users import Users
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.deploy_tools import Tool, deploy_tool_of
from zonefix_cluster.snapshot.disks import Disk
from zonefix_cluster.snapshot.geography import NON_ZONAL, zone_of
from zonefix_cluster.snapshot.kinds.pod import claims_of, is_finished, node_name_of
from zonefix_cluster.snapshot.objects import labels_of, name_of, namespace_of
from zonefix_cluster.snapshot.software import software_of
from zonefix_cluster.snapshot.workloads import find_controller, owners_of, workloads_of
from zonefix_cluster.wording import listed
from zonefix_core.azure_disk import is_zrs
from zonefix_core.documents import Json, dig


def about_the_disk(
    given: Mapping[str, str], before: SkuAndZones, after: SkuAndZones, disk: Disk | None, *, is_whole: bool
) -> Iterator[str]:
    if dropped := parameters.dropped(given, after.sku):
        yield f"{after.sku} doesn't take {listed(dropped)}, so the copy goes without"
    if {before.sku, after.sku} & set(parameters.TUNABLE_SKUS):
        yield "a copy from or to Premium SSD v2 or Ultra can take hours, and the pod is down for all of that time"
    if is_zrs(after.sku) and after.zones == {NON_ZONAL}:
        yield "nothing shows that this region has zones. If it has none, the copy fails after the pod has stopped"
    is_recorded = disk is not None and bool(disk.settings.encryption_type)
    if is_whole and not is_recorded and not parameters.is_provisioned(given):
        yield (
            "its volume doesn't say how the disk was made, so the copy gets only the encryption set, tags and "
            "network policy that its class and attributes name; add --azure, or compare them with az disk show"
        )
    elif disk and not is_recorded:
        yield (
            "Azure's record of its disk is cut down or from an older snapshot, so it may not show a shared disk, "
            "a customer's key or a network policy that was set by hand"
        )


def about_the_class(copied: Mapping[str, str], storage_class: Json | None) -> Iterator[str]:
    """A class serves other claims too, so it never gets what was set on one disk."""
    if storage_class is None:
        return
    for name, what in (("diskencryptionsetid", "encryption set"), ("diskaccessid", "disk access")):
        of_copy = parameters.value_of(copied, name)
        if of_copy and of_copy.lower() != parameters.value_of(storage_class.get("parameters") or {}, name).lower():
            yield (
                f"the copy keeps its disk's {what} {of_copy.rpartition('/')[2]}, but other disks of class "
                f"{name_of(storage_class)} won't get that"
            )


def about_the_workload(cluster: Cluster, users: Users, before: SkuAndZones, after: SkuAndZones) -> Iterator[str]:
    if is_zrs(after.sku) and not is_zrs(before.sku) and (replication := _replication(cluster, users)):
        yield f"{replication} ZRS adds write latency and cost, and little safety"
    for pod in users.pods:
        for blocked in eviction_blockers(pod, budgets_of(cluster)):
            budget = f"PodDisruptionBudget {name_of(blocked.status.budget)}"
            if blocked.why is Blockage.OVERLAP:
                yield f"{budget} is not the only one on pod {name_of(pod)}, which therefore can't be evicted"
            else:
                yield f"{budget} allows no eviction just now, and is never overridden"


def _replication(cluster: Cluster, users: Users) -> str:
    """The start of a sentence, if the workload keeps disks in several zones."""
    workload = workloads_of(cluster).get(users.workload) if users.workload else None
    if workload is None or users.returning is None:
        return ""
    nodes = (cluster.get(kinds.NODE, node_name_of(pod)) for pod in workload.pods if claims_of(pod))
    zones = {zone_of(labels_of(node)) for node in nodes if node} - {NON_ZONAL}
    if len(zones) < 2:
        return ""
    if software_of(labels_of(users.returning), [owner.kind for owner in owners_of(cluster, users.returning)]):
        return f"this application already replicates across {len(zones)} zones. So"
    return f"its replicas are in {len(zones)} zones. If the application already replicates across them,"


def about_the_old_disk(claim: Json, left_at: str | None) -> Iterator[str]:
    if left_at:
        yield f"claim {name_of(claim)} goes back to its data as of {left_at}"


def about_the_manifest(claim: Json, class_name: str) -> Iterator[str]:
    if class_name and (owner := deploy_tool_of(claim)) and owner.tool in (Tool.ARGO_CD, Tool.FLUX):
        yield (
            f"{owner.tool} manages the claim, whose class changes. If it is set to force or replace, it would delete "
            "the claim and the new disk with it: pause it until the manifest matches"
        )


def afterwards(cluster: Cluster, claim: Json, volume: Json, users: Users, class_name: str) -> Remedy:
    """`class_name` is the claim's new class, or "" if it keeps its own."""
    steps, name = [], name_of(claim)
    if owner := deploy_tool_of(volume):
        advice = f"{owner.tool} manages volume {name_of(volume)}: put the claim's new volume in its place, and name it"
        steps.append(Step(f"{advice} in the manifest of claim {name}"))
    if not class_name:
        return Remedy(tuple(steps))
    setting, workload = f"storageClassName: {class_name}", users.workload
    found = find_controller(cluster, workload) if workload else None
    templates = found.get("spec", {}).get("volumeClaimTemplates", ()) if found else ()
    template = next((each for each in templates if name.startswith(f"{dig(each, 'metadata', 'name')}-")), None)
    if workload and template:
        if dig(template, "spec", "storageClassName") != class_name:
            advice = (
                f"so that new replicas get such disks, set {setting} in the claim template "
                f"{dig(template, 'metadata', 'name')} of StatefulSet {workload.name}. That can't be edited, so delete "
                "the StatefulSet without its pods, and apply it again"
            )
            orphan = kubectl("delete", "statefulset", workload.name, "--cascade=orphan", namespace=workload.namespace)
            steps.append(Step(advice, (orphan,)))
    elif workload and workload.kind not in kinds.BY_NAME:
        steps.append(
            Step(
                f"so that new replicas get such disks, set the class to {class_name} in {workload.kind} {workload.name}"
            )
        )
    else:
        applier = owner.tool if (owner := deploy_tool_of(claim)) else "applying it again"
        steps.append(Step(f"set {setting} in the manifest of claim {name}, or {applier} will fail on it"))
    return Remedy(tuple(steps))


def stopping(cluster: Cluster, users: Users) -> Remedy:
    """How to stop a claim's pods by hand, but never in a way that takes the claim along."""
    pod = users.pods[0]
    namespace, owners = namespace_of(pod), owners_of(cluster, pod)
    if not owners or is_finished(pod):
        return Remedy.of(
            "save its manifest, and delete it", kubectl("delete", "pod", name_of(pod), namespace=namespace)
        )
    workload = owners[-1]
    if workload.kind not in ("StatefulSet", "Deployment", "ReplicaSet"):
        return Remedy.of(f"let {workload.kind} {workload.name} finish, or stop it")
    stop = scale_down_step(cluster, workload, "pause whatever would scale it up again, and stop it")
    if scaling_keeps_claims(cluster, workload) or not stop.commands:
        return Remedy((stop,))
    keep = Step("keep scaling down from deleting its claims, in its manifest too", (keep_claims_command(workload),))
    return Remedy((keep, stop))

"""How to free a volume that is in use, but never in a way that would take a claim with it."""

from zonefix_cluster.disruption.stopping import (
    Loss,
    Lost,
    keep_claims_command,
    scale_down_step,
    scaling_keeps_claims,
    who_would_scale_up,
    worst_loss,
)
from zonefix_cluster.findings import Remedy, kubectl, zonefix
from zonefix_cluster.operations.repair.obstacles import in_use, scheduled_users
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.kinds.volume import Volume, claim_key_of
from zonefix_cluster.snapshot.objects import Reference, as_argument, name_of
from zonefix_cluster.snapshot.workloads import find_controller, top_owner, workloads_of

_SCALABLE = ("Deployment", "ReplicaSet", "ReplicationController", "Rollout", "StatefulSet")


def loss_if_freed(volume: Volume, cluster: Cluster) -> Loss | None:
    """The worst that evicting all of a volume's pods would cost."""
    return worst_loss(cluster.pods_using(volume), cluster, claim_key_of(volume)[1])


def how_to_free(volume: Volume, cluster: Cluster, flags: tuple[str, ...]) -> Remedy:
    """Advice for a volume in use, when --evict wasn't given. `flags` are the others that the repair needs."""
    pods = scheduled_users(volume, cluster)
    if not pods or loss_if_freed(volume, cluster):
        return how_to_free_by_hand(volume, cluster)
    fact, owner = in_use(volume, cluster), top_owner(cluster, pods[0])
    if _is_lone_replica(owner, cluster) and not who_would_scale_up(cluster, owner):
        advice = f"{fact}; add --evict to stop it just for the repair, or scale down first"
        return Remedy((scale_down_step(cluster, owner, advice),))
    # Scaling down would stop a whole quorum, and an operator or GitOps would undo it.
    evict = zonefix("repair", name_of(volume), *flags, "--evict")
    return Remedy.of(f"{fact}; --evict stops one replica at a time, and scales nothing", evict)


def how_to_free_by_hand(volume: Volume, cluster: Cluster) -> Remedy:
    fact, pods = in_use(volume, cluster), scheduled_users(volume, cluster)
    if not pods:
        attachment = f"volumeattachment/{name_of(cluster.attachments_of(volume)[0])}"
        wait = kubectl("wait", "--for=delete", "--timeout=10m", attachment)
        return Remedy.of(f"{fact}; wait for it to detach", wait)
    owner = top_owner(cluster, pods[0])
    if (loss := loss_if_freed(volume, cluster)) and loss.what is Lost.CLAIM:
        which = "that pod" if loss.pod == name_of(pods[0]) else f"pod {loss.pod}"
        return Remedy.of(f"{fact}, and stopping {which} would delete its claim {loss.name} and the data on it")
    if not (keeps_claims := scaling_keeps_claims(cluster, owner)):
        danger = f"scaling {as_argument(owner)} down {'may' if keeps_claims is None else 'would'} delete its claims"
        advice = f"{fact}, and {danger}. Prevent that first, in its manifest too, and then plan again"
        return Remedy.of(advice, keep_claims_command(owner))
    if owner.kind in _SCALABLE:
        step = scale_down_step(cluster, owner, "scale down first")
        return Remedy.of(f"{fact}; {step.advice}", *step.commands)
    if owner.kind == "Pod":
        delete = kubectl("delete", as_argument(owner), namespace=owner.namespace)
        return Remedy.of(f"{fact}; save its manifest, then free it", delete)
    look = kubectl("get", as_argument(owner), "-o", "yaml", namespace=owner.namespace)
    return Remedy.of(f"{fact}; let {owner.kind} {owner.name} finish, or stop it. To see it", look)


def _is_lone_replica(owner: Reference, cluster: Cluster) -> bool:
    """Whether scaling down is safe, and stops no more than an eviction would."""
    found = find_controller(cluster, owner)
    if found is None or owner.kind not in _SCALABLE or not scaling_keeps_claims(cluster, owner):
        return False
    running = workloads_of(cluster)[owner].pods if owner in workloads_of(cluster) else []
    return max(found.get("spec", {}).get("replicas", 1), len(running)) <= 1

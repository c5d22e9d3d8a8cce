"""Whether a pod can be stopped for a while without loss, by eviction or by scaling its workload down."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from zonefix_cluster.findings import Command, Step, compact, kubectl
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.deploy_tools import ObjectOwner, Tool
from zonefix_cluster.snapshot.kinds.pod import claims_of, is_finished, runs_once
from zonefix_cluster.snapshot.objects import AnyObject, Reference, as_argument, name_of, namespace_of
from zonefix_cluster.snapshot.owners import autoscaler_of, is_aks_own, owner_of
from zonefix_cluster.snapshot.workloads import controller_of, find_controller
from zonefix_cluster.wording import listed
from zonefix_core.documents import dig

_RETENTION = "persistentVolumeClaimRetentionPolicy"


class Lost(Enum):
    CLAIM = auto()  # The claim is deleted with the pod, however the pod is stopped.
    POD = auto()  # Nothing makes the pod again.
    JOB_ATTEMPT = auto()


class Loss(NamedTuple):
    what: Lost
    pod: str
    name: str = ""  # Of the claim, the Job, or the owner of a pod that runs once.

    def __str__(self) -> str:
        match self.what:
            case Lost.CLAIM:
                return f"stopping pod {self.pod} would delete its claim {self.name}, which it owns, and the data on it"
            case Lost.POD if self.name:
                return f"pod {self.pod} runs only once, and {self.name} may not make it again; let it finish"
            case Lost.POD:
                return f"pod {self.pod} has no controller to bring it back; save its manifest, and delete it yourself"
        return f"pod {self.pod} belongs to Job {self.name}, which would count that as a failure; let it finish"


def loss_if_stopped(pod: AnyObject, cluster: Cluster | None = None, needed_claim: str = "") -> Loss | None:
    """The worst that evicting a pod would cost, or None if the pod would only be down for a while.

    Without the cluster, claims aren't looked at. The claims of ephemeral volumes are meant to go with their pod, so
    only the `needed_claim` counts among those.
    """
    name, controller = name_of(pod), controller_of(pod)
    ephemeral = [f"{name}-{each.get('name')}" for each in dig(pod, "spec", "volumes") or () if "ephemeral" in each]
    if needed_claim in ephemeral:
        return Loss(Lost.CLAIM, name, needed_claim)
    for claim in claims_of(pod):
        stored = cluster.get(kinds.CLAIM, claim, namespace_of(pod)) if cluster else None
        owners = dig(stored, "metadata", "ownerReferences") or ()
        if any((each["kind"], each["name"]) == ("Pod", name) for each in owners):
            return Loss(Lost.CLAIM, name, claim)
    if is_finished(pod):
        return None
    if controller is None or controller.kind == "Node":
        return Loss(Lost.POD, name)
    if controller.kind == "Job":
        return Loss(Lost.JOB_ATTEMPT, name, controller.name)
    return Loss(Lost.POD, name, f"{controller.kind} {controller.name}") if runs_once(pod) else None


def worst_loss(pods: Iterable[AnyObject], cluster: Cluster, needed_claim: str = "") -> Loss | None:
    """What evicting several pods would cost. A lost claim comes first, since stopping a pod by hand loses it too."""
    losses = filter(None, (loss_if_stopped(pod, cluster, needed_claim) for pod in pods))
    return min(losses, key=lambda loss: loss.what is not Lost.CLAIM, default=None)


def scaling_keeps_claims(cluster: Cluster, workload: Reference) -> bool | None:
    """Whether a workload's claims outlast scaling it down. None for a StatefulSet that the input lacks."""
    if workload.kind != "StatefulSet":
        return True
    found = find_controller(cluster, workload)
    return dig(found, "spec", _RETENTION, "whenScaled") != "Delete" if found else None


def keep_claims_command(stateful_set: Reference) -> Command:
    patch = compact({"spec": {_RETENTION: {"whenScaled": "Retain"}}})
    return kubectl("patch", as_argument(stateful_set), "-p", patch, namespace=stateful_set.namespace)


def who_would_scale_up(cluster: Cluster, workload: Reference) -> list[ObjectOwner]:
    """The owners that would undo scaling a workload down, with nobody asking them to. Helm and kubectl wouldn't."""
    controller, autoscaler = find_controller(cluster, workload), autoscaler_of(cluster, workload)
    if controller and is_aks_own(cluster, controller):
        return [ObjectOwner(Tool.AKS)]
    deployer = owner_of(cluster, controller) if controller else None
    owners = [deployer] if deployer and deployer.tool not in (Tool.HELM, Tool.KUBECTL) else []
    # A HorizontalPodAutoscaler leaves a workload of no replicas alone, but an operator that wrote one, as KEDA, won't.
    if autoscaler and (writer := owner_of(cluster, autoscaler)) and writer.tool is Tool.OPERATOR:
        owners.append(writer)
    return owners


def scale_down_step(cluster: Cluster, workload: Reference, advice: str) -> Step:
    """A step that scales a workload to no replicas, once whatever would undo that is paused."""
    command = kubectl("scale", as_argument(workload), "--replicas=0", namespace=workload.namespace)
    if not (owners := who_would_scale_up(cluster, workload)):
        return Step(advice, (command,))
    if owners[0].tool is Tool.AKS:
        return Step(f"AKS owns {as_argument(workload)} and would undo scaling it down, so ask Azure's support")
    pause = f"pause {listed(map(str, owners))}, which would scale {as_argument(workload)} up again"
    return Step(f"{pause}, and only then scale down", (command,))

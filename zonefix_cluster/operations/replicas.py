"""The pods that use a claim, and whether they can be spared. Pods may be whole, or from a snapshot."""

from collections.abc import Collection, Iterable

from zonefix_cluster.snapshot.objects import AnyObject, is_terminating
from zonefix_core.documents import Json, dig


def claims_of(pod: AnyObject) -> list[str]:
    """The claims that it names. Those of its ephemeral volumes go with the pod, so nothing here is for them."""
    names = (dig(volume, "persistentVolumeClaim", "claimName") for volume in dig(pod, "spec", "volumes") or ())
    return [name for name in names if name]


def pods_using(claims: Collection[str], pods: Iterable[Json]) -> list[Json]:
    return [pod for pod in pods if any(name in claims for name in claims_of(pod))]


def controller_of(pod: AnyObject) -> Json | None:
    """Its owner reference."""
    return next((each for each in dig(pod, "metadata", "ownerReferences") or () if each.get("controller")), None)


def is_finished(pod: AnyObject) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def is_ready(pod: AnyObject) -> bool:
    conditions = dig(pod, "status", "conditions") or ()
    says_so = any(each.get("type") == "Ready" and each.get("status") == "True" for each in conditions)
    return says_so and not is_terminating(pod)


def against_evicting(pod: AnyObject) -> str:
    """Why evicting it would do more than stop it for a while."""
    name, controller = pod["metadata"]["name"], controller_of(pod)
    if is_finished(pod):
        return ""
    if controller is None or controller["kind"] == "Node":
        return f"pod {name} has no controller to bring it back; save its manifest, and delete it yourself"
    if controller["kind"] == "Job":
        return f"pod {name} belongs to Job {controller['name']}, which would count that as a failure; let it finish"
    return ""


def why_not_ready(pod: AnyObject) -> str:
    """In Kubernetes' own words, which hold nothing from the pod's environment."""
    for containers in ("initContainerStatuses", "containerStatuses"):
        for status in dig(pod, "status", containers) or ():
            if reason := dig(status, "state", "waiting", "reason"):
                return str(reason)
    if not dig(pod, "spec", "nodeName"):
        return "not scheduled"
    return ""

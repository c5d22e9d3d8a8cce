"""Why a volume must be left alone, and what would free it."""

import json
import re

from zonefix_cluster import kinds
from zonefix_cluster.owners import find, top_owner
from zonefix_cluster.state import (
    Cluster,
    annotations_of,
    claim_name,
    is_terminating,
    name_of,
    namespace_of,
    phase_of,
)
from zonefix_cluster.words import Shell, Step
from zonefix_core import labels
from zonefix_core.documents import Json, dig

POLICY = "persistentVolumeReclaimPolicy"
_RETENTION = "persistentVolumeClaimRetentionPolicy"
_SCALABLE = ("Deployment", "ReplicaSet", "ReplicationController", "Rollout", "StatefulSet")


def claim_of(volume: Json, cluster: Cluster) -> Json | None:
    """The very claim that a volume is bound to, not another of the same name."""
    reference = dig(volume, "spec", "claimRef") or {}
    claim = cluster.get(kinds.CLAIM, reference.get("name", ""), reference.get("namespace", ""))
    return claim if claim and claim["metadata"].get("uid") == reference.get("uid") else None


def leftovers(volume: Json, cluster: Cluster, shell: Shell) -> str:
    """What an unfinished repair has left on a volume. Its journal may be lost, so this needs none."""
    marks = annotations_of(volume)
    policy = marks.get(labels.RECLAIM_POLICY)
    if policy is None and labels.REPAIRING not in marks:
        return ""
    name, held = name_of(volume), labels.REPAIRING in marks
    story = "a repair was stopped"
    if held:
        story = "another repair has it; let that end, or run it again with its journal. If that journal is lost"
    release = shell.kubectl("annotate", "pv", name, f"{labels.REPAIRING}-", f"{labels.RECLAIM_POLICY}-")
    if held and is_terminating(volume):
        return f"{story}, save the volume now: {shell.kubectl('get', 'pv', name, '-o', 'yaml')}"
    if policy is None:
        return str(Step(f"{story}, release it", (release,)))
    story += f": its reclaim policy was {policy} and is still Retain"
    if phase_of(volume) in ("Released", "Failed") or is_terminating(volume):
        return str(Step(f"{story}, so its disk is kept until you delete it. To acknowledge this", (release,)))
    holder = "/".join(dig(volume, "spec", "claimRef", key) or "" for key in ("namespace", "name")).strip("/")
    for claim in cluster.all(kinds.CLAIM):
        if dig(claim, "spec", "volumeName") == name and (rival := f"{namespace_of(claim)}/{name_of(claim)}") != holder:
            return f"{story}. Leave it so: claim {rival} expects this volume, but {holder or 'no claim'} has it"
    restore = shell.kubectl("patch", "pv", name, "-p", json.dumps({"spec": {POLICY: policy}}, separators=(",", ":")))
    return str(
        Step(f"{story}. It is held by {holder or 'no claim'}; if that is right, restore the policy", (restore, release))
    )


def against_replacing(volume: Json, cluster: Cluster, shell: Shell) -> str:
    if is_terminating(volume):
        return "it is being deleted"
    if phase_of(volume) in ("Released", "Failed"):
        return f"it is {phase_of(volume)}"
    for pod in cluster.pods_using(volume):
        if pod["spec"].get("nodeName"):
            return str(_freeing(volume, pod, cluster, shell))
    for attachment in cluster.attachments_of(volume):
        wait = shell.kubectl("wait", "--for=delete", "--timeout=10m", f"volumeattachment/{name_of(attachment)}")
        return str(
            Step(f"it is attached to node {dig(attachment, 'spec', 'nodeName')}; wait for it to detach", (wait,))
        )
    if dig(volume, "spec", "claimRef", "uid") and cluster.knows(kinds.CLAIM):
        claim = claim_of(volume, cluster)
        if claim is None or is_terminating(claim):
            return "its claim is gone, or is being deleted"
        if phase_of(claim) != "Bound" or dig(claim, "spec", "volumeName") != name_of(volume):
            return f"its claim {name_of(claim)} is not Bound to it"
        if _is_owned_by(claim, "PersistentVolume"):
            return f"it owns its claim {name_of(claim)}, which would be garbage-collected with it"
        # Binding again sets the claim's capacity to the volume's, and the kubelet would think the work done.
        if any(re.search("Resiz|Modify", each["type"]) for each in dig(claim, "status", "conditions") or ()):
            return f"its claim {name_of(claim)} is being resized or modified; let a pod mount it to finish that"
    return ""


def _is_owned_by(claim: Json, kind: str) -> bool:
    return any(each["kind"] == kind for each in claim["metadata"].get("ownerReferences", ()))


def _freeing(volume: Json, pod: Json, cluster: Cluster, shell: Shell) -> Step:
    """How to stop a pod, but never in a way that would take a claim with it."""
    owner, namespace = top_owner(cluster, pod), namespace_of(pod)
    in_use, target = f"pod {name_of(pod)} uses it", f"{owner.kind.lower()}/{owner.name}"
    for entry in pod["spec"].get("volumes", ()):
        name = claim_name(pod, entry) or ""
        claim = cluster.get(kinds.CLAIM, name, namespace)
        # Other ephemeral volumes are meant to go with the pod.
        if name == volume["spec"]["claimRef"]["name"] if "ephemeral" in entry else claim and _is_owned_by(claim, "Pod"):
            return Step(f"{in_use}, and stopping that pod would delete its claim {name} and the data on it")
    if owner.kind == "StatefulSet":
        found = find(cluster, owner)
        if found is None or dig(found, "spec", _RETENTION, "whenScaled") == "Delete":
            keep = json.dumps({"spec": {_RETENTION: {"whenScaled": "Retain"}}}, separators=(",", ":"))
            danger = f"scaling {target} down {'would' if found else 'may'} delete its claims"
            advice = f"{in_use}, and {danger}. Prevent that first, in its manifest too, and then plan again"
            return Step(advice, (shell.kubectl("patch", target, "-p", keep, namespace=namespace),))
    if owner.kind in _SCALABLE:
        return Step(
            f"{in_use}; scale down first", (shell.kubectl("scale", target, "--replicas=0", namespace=namespace),)
        )
    if owner.kind == "Pod":
        return Step(
            f"{in_use}; save its manifest, then free it", (shell.kubectl("delete", target, namespace=namespace),)
        )
    look = shell.kubectl("get", target, "-o", "yaml", namespace=namespace)
    return Step(f"{in_use}; let {owner.kind} {owner.name} finish, or stop it. To see it", (look,))

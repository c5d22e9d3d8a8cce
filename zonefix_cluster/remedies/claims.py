"""Steps for a claim that has no volume."""

from typing import cast

from zonefix_cluster.findings import Step, compact, kubectl
from zonefix_cluster.scheduling.changes import PutObject
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.kinds.claim import Claim
from zonefix_cluster.snapshot.kinds.storage_class import waits_for_pod
from zonefix_cluster.snapshot.kinds.volume import Volume, claim_key_of
from zonefix_cluster.snapshot.objects import key_of, name_of, namespace_of, phase_of
from zonefix_core.azure_disk import class_sku, is_disk_class, is_zrs
from zonefix_core.documents import Json


def recreate_claim_step(claim: Claim, spec: Json, advice: str) -> Step:
    """A claim's spec can't be changed. The first command fails if it has been bound since, so no data can be lost."""
    name, namespace = name_of(claim), namespace_of(claim)
    patch = [
        {"op": "test", "path": "/status/phase", "value": "Pending"},
        *({"op": "add", "path": f"/spec/{field}", "value": value} for field, value in spec.items()),
    ]
    file = "new-claim.yaml"
    draft = ("patch", "pvc", name, "--type=json", "-p", compact(patch), "--dry-run=client", "-o", "yaml")
    commands = (
        kubectl(*draft, namespace=namespace)._replace(saves_to=file),
        kubectl("replace", "--force", "-f", file, namespace=namespace),
    )
    advice += ", in its manifest too; the claim holds no data yet, and must be created again"
    return Step(advice, commands, (PutObject(kinds.CLAIM, _with_spec(claim, spec)),))


def set_class_step(claim: Claim, state: State) -> Step | None:
    """For a claim with no class, which may still be given one. ZRS is the safest guess."""
    classes = [each for each in state.cluster.all(kinds.STORAGE_CLASS) if is_disk_class(each) and waits_for_pod(each)]
    if not classes:
        return None
    name = name_of(min(classes, key=lambda each: (not is_zrs(class_sku(each)), name_of(each))))
    spec = {"storageClassName": name}
    command = kubectl("patch", "pvc", name_of(claim), "-p", compact({"spec": spec}), namespace=namespace_of(claim))
    return Step(f"give it a class, such as {name}", (command,), (PutObject(kinds.CLAIM, _with_spec(claim, spec)),))


def rebind_step(claim: Claim, volume: Volume) -> Step | None:
    """For a volume that was kept when an earlier claim of the same name was deleted."""
    is_kept = volume.get("spec", {}).get("persistentVolumeReclaimPolicy") == "Retain"
    if phase_of(volume) != "Released" or not is_kept or claim_key_of(volume) != key_of(claim):
        return None
    patch = compact({"spec": {"claimRef": {"uid": None, "resourceVersion": None}}})
    bound: Claim = {**claim, "status": {"phase": "Bound"}}
    advice = "if this claim is meant to have the earlier one's data, let the volume bind to it"
    return Step(advice, (kubectl("patch", "pv", name_of(volume), "-p", patch),), (PutObject(kinds.CLAIM, bound),))


def _with_spec(claim: Claim, spec: Json) -> Claim:
    return cast(Claim, {**claim, "spec": {**claim.get("spec", {}), **spec}})

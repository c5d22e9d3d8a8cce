"""Steps that correct a volume, or move its disk."""

import re
from typing import cast

from zonefix_cluster.findings import Command, Step, compact, kubectl, zonefix
from zonefix_cluster.scheduling.changes import Change, PutDisk, PutObject
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.disks import Disk, disk_id
from zonefix_cluster.snapshot.geography import shown, zone_number
from zonefix_cluster.snapshot.kinds.storage_class import StorageClass, Topology
from zonefix_cluster.snapshot.kinds.volume import Volume
from zonefix_cluster.snapshot.objects import labels_of, name_of, namespace_of
from zonefix_cluster.snapshot.pod_volumes import TOPOLOGY_LABELS, PodVolume
from zonefix_cluster.volumes.affinity import held_to
from zonefix_cluster.volumes.assessment import assess
from zonefix_cluster.volumes.faults import Cure, HeldByLabels, OtherRegion
from zonefix_core.azure_disk import is_zrs, parameter
from zonefix_core.documents import dig
from zonefix_core.merge import TOPOLOGY_SELECTOR, merge_zone_terms
from zonefix_core.views import Term
from zonefix_core.zones import ZONE_KEYS

PRINTS_THE_PLAN = "this prints the plan, and changes nothing"

_RESOURCE_GROUP = re.compile(r"/subscriptions/([^/]+)/resourcegroups/([^/]+)/", re.IGNORECASE)
# A volume that names no SKU has the driver's default.
_ZRS_FORM = {
    "": "StandardSSD_ZRS",
    "standard_lrs": "StandardSSD_ZRS",
    "standardssd_lrs": "StandardSSD_ZRS",
    "premium_lrs": "Premium_ZRS",
}


def repair_step(volume: PodVolume, state: State, advice: str) -> Step | None:
    """None if `repair` would change nothing."""
    assessment = assess(volume, state)
    if volume.volume is None or not assessment.has_cure(Cure.REPAIR):
        return None
    change = PutObject(kinds.VOLUME, with_terms(volume.volume, assessment.corrected))
    return Step(f"{advice}; {PRINTS_THE_PLAN}", (zonefix("repair", volume.name),), (change,))


def with_record(volume: PodVolume, state: State, *arguments: str) -> tuple[Command, ...]:
    """A zonefix command, after the one that fetches Azure's record of the volume's disk if the input lacks it."""
    if volume.disk:
        return (zonefix(*arguments),)
    found = _RESOURCE_GROUP.match(disk_id(volume.volume or {}))
    scope = ("--subscription", found[1], "--resource-group", found[2]) if found else ()
    file = "more-disks.json" if state.cluster.disks else "disks.json"  # Not over the list that was given.
    fetch = Command("az", ("disk", "list", *scope, "-o", "json"), saves_to=file)
    return fetch, zonefix(*arguments, "--disks", file)


def unlabel_step(volume: PodVolume, state: State) -> Step | None:
    """For a volume whose own zone labels keep pods from where its disk can attach."""
    if volume.volume is None or (fault := assess(volume, state).find(HeldByLabels)) is None:
        return None
    return Step(
        f"remove the zone labels of {volume}, which the scheduler obeys",
        (kubectl("label", "pv", volume.name, *(f"{key}-" for key in fault.keys)),),
        (PutObject(kinds.VOLUME, _without_zone_labels(volume.volume)),),
    )


def zrs_form(volume: PodVolume) -> str:
    """The ZRS SKU that a disk can be copied to. Empty for Premium v2 and Ultra, and for one that is ZRS."""
    sectors = parameter(dig(volume.volume, "spec", "csi", "volumeAttributes"), "logicalsectorsize")
    return "" if sectors and sectors[1] == "4096" else _ZRS_FORM.get(volume.sku.lower(), "")


def migrate_step(volume: PodVolume, state: State, zone: str = "") -> Step | None:
    """Copy the disk to ZRS or, if it has no ZRS form, to `zone`. None if `migrate` would refuse."""
    if not (volume.volume and volume.claim and _can_be_copied(volume, state)):
        return None
    region = state.geography.region
    if sku := zrs_form(volume):
        flags, where = ("--sku", sku), "to ZRS, which attaches in any zone"
        copy = Disk(disk_id(volume.volume), sku, region, "")
    elif zone_number(zone):
        flags, where = ("--zone", zone), f"to {shown(zone)}"
        copy = Disk(disk_id(volume.volume), volume.sku, region, zone)
    else:
        return None
    moved = with_terms(_without_zone_labels(volume.volume), held_to([], copy))
    changes: tuple[Change, ...] = (PutDisk(copy), PutObject(kinds.VOLUME, moved))
    claim = name_of(volume.claim)
    command = zonefix("migrate", f"pvc/{claim}", "-n", namespace_of(volume.claim), *flags)
    return Step(f"the disk of claim {claim} must move, so copy it {where}; {PRINTS_THE_PLAN}", (command,), changes)


def class_step(volume: PodVolume, zone: str) -> Step | None:
    """Let the class of an unbound claim make disks in one more zone."""
    if not (volume.storage_class and zone and (topologies := volume.storage_class.get("allowedTopologies"))):
        return None
    wanted = topologies[0].get("matchLabelExpressions", [])
    if not any(each["key"] in ZONE_KEYS and zone not in each.get("values", ()) for each in wanted):
        return None
    widened = [
        {**each, "values": [*each.get("values", ()), zone]} if each["key"] in ZONE_KEYS else each for each in wanted
    ]
    first = cast(Topology, {"matchLabelExpressions": widened})
    return _class_patch(volume.storage_class, [first, *topologies[1:]], f"add {zone} to")


def class_merge_step(volume: PodVolume) -> Step | None:
    """Merge the zones of the class of an unbound claim into one term."""
    if not volume.storage_class:
        return None
    merge = merge_zone_terms(volume.storage_class.get("allowedTopologies", []), TOPOLOGY_SELECTOR)
    return merge and _class_patch(volume.storage_class, cast(list[Topology], merge.terms), "merge the zones in")


def with_terms(volume: Volume, terms: list[Term]) -> Volume:
    return {**volume, "spec": {**volume.get("spec", {}), "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}}


def _class_patch(storage_class: StorageClass, topologies: list[Topology], action: str) -> Step:
    name = name_of(storage_class)
    return Step(
        f"{action} the allowedTopologies of class {name}",
        (kubectl("patch", "storageclass", name, "--type=merge", "-p", compact({"allowedTopologies": topologies})),),
        (PutObject(kinds.STORAGE_CLASS, {**storage_class, "allowedTopologies": topologies}),),
    )


def _without_zone_labels(volume: Volume) -> Volume:
    labels = {key: value for key, value in labels_of(volume).items() if key not in TOPOLOGY_LABELS}
    return {**volume, "metadata": {**volume["metadata"], "labels": labels}}


def _can_be_copied(volume: PodVolume, state: State) -> bool:
    if not volume.is_azure_disk or state.geography.other_cloud or is_zrs(volume.sku):
        return False
    shares = parameter(dig(volume.volume, "spec", "csi", "volumeAttributes"), "maxshares")
    owners = dig(volume.claim, "metadata", "ownerReferences") or ()
    return not (
        dig(volume.volume, "spec", "csi") is None
        or (shares and shares[1] != "1")
        or any(each["kind"] == "Pod" for each in owners)
        or assess(volume, state).find(OtherRegion)
    )

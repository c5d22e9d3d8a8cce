"""Which disks `migrate` would agree to copy, and where to."""

from collections.abc import Iterator
from typing import NamedTuple

from zonefix_cluster.remedies import refused
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.scheduling.autoscalers.interface import Likelihood
from zonefix_cluster.scheduling.changes import Evict, after
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot.disks import Disk, disk_id
from zonefix_cluster.snapshot.geography import zone_number
from zonefix_cluster.snapshot.kinds.pod import Pod
from zonefix_cluster.snapshot.kinds.volume import Volume
from zonefix_cluster.snapshot.objects import key_of, labels_of, name_of
from zonefix_cluster.snapshot.pod_volumes import TOPOLOGY_LABELS, PodVolume, volumes_of
from zonefix_cluster.volumes.affinity import held_to
from zonefix_cluster.volumes.assessment import assess
from zonefix_cluster.volumes.faults import OtherRegion
from zonefix_core.azure_disk import is_zrs
from zonefix_core.documents import dig
from zonefix_core.views import Term

# A volume that names no SKU has the driver's default.
_ZRS_FORM = {
    "": "StandardSSD_ZRS",
    "standard_lrs": "StandardSSD_ZRS",
    "standardssd_lrs": "StandardSSD_ZRS",
    "premium_lrs": "Premium_ZRS",
}


class Move(NamedTuple):
    """One run of `migrate`. It has either a SKU or a zone."""

    volumes: list[PodVolume]
    sku: str = ""
    zone: str = ""

    def copy_of(self, volume: PodVolume, state: State) -> PodVolume:
        assert volume.volume is not None
        disk = Disk(disk_id(volume.volume), self.sku or volume.sku, state.geography.region, self.zone)
        terms = held_to([], disk)
        return volume._replace(volume=with_terms(without_zone_labels(volume.volume), terms), terms=terms, disk=disk)


def zrs_form(volume: PodVolume) -> str:
    """The ZRS SKU that a disk can be copied to. Empty for Premium v2 and Ultra, and for one that is ZRS."""
    return "" if _has_large_sectors(volume) else _ZRS_FORM.get(volume.sku.lower(), "")


def find_move(volume: PodVolume, state: State, zone: str) -> Move | None:
    """The smallest move of this disk after which its pod can run. The pod's other disks may have to go along."""
    if volume.volume is None or volume.claim is None:
        return None
    if state.failed_zones:  # The disk is to move beforehand, in the cluster as it was read.
        state = state.cluster.fact(state_of, ())
    users = state.cluster.pods_by_claim.get(key_of(volume.claim), [])
    found = volumes_of(state.cluster, users[0]).found if users else []
    # Stopping the pod would delete a claim that it owns. An ephemeral volume's claim is meant to go.
    named = {dig(each, "persistentVolumeClaim", "claimName") for pod in users for each in pod["spec"]["volumes"]}
    if any(each.claim and name_of(each.claim) in named and refused.is_owned_by_its_user(each.claim) for each in found):
        return None
    others = [each for each in found if each.volume and each.name != volume.name and not is_zrs(each.sku)]
    for move in _moves(volume, others, state, zone):
        if all(_can_be_copied(each, state) for each in move.volumes) and _pod_could_run(users, move, state):
            return move
    return None


def with_terms(volume: Volume, terms: list[Term]) -> Volume:
    return {**volume, "spec": {**volume.get("spec", {}), "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}}


def without_zone_labels(volume: Volume) -> Volume:
    labels = {key: value for key, value in labels_of(volume).items() if key not in TOPOLOGY_LABELS}
    return {**volume, "metadata": {**volume["metadata"], "labels": labels}}


def _moves(volume: PodVolume, others: list[PodVolume], state: State, zone: str) -> Iterator[Move]:
    disks = [each for each in others if each.is_azure_disk]
    if sku := zrs_form(volume):
        yield Move([volume], sku=sku)
        if alike := [each for each in disks if zrs_form(each) == sku]:
            yield Move([volume, *alike], sku=sku)
    if zone_number(zone):
        if not sku:
            yield Move([volume], zone=zone)
        if elsewhere := [each for each in disks if zone not in assess(each, state).zones]:
            yield Move([volume, *elsewhere], zone=zone)


def _has_large_sectors(volume: PodVolume) -> bool:
    return refused.attribute(volume.volume, "logicalsectorsize") == "4096"


def _can_be_copied(volume: PodVolume, state: State) -> bool:
    claim, stored = volume.claim, volume.volume
    if claim is None or stored is None or dig(stored, "spec", "csi") is None:
        return False
    if not volume.is_azure_disk or state.geography.other_cloud or is_zrs(volume.sku):
        return False
    return not (
        (_has_large_sectors(volume) and volume.sku.lower() in _ZRS_FORM)  # Only Premium v2 and Ultra restore those.
        or refused.is_shared(claim, stored)
        or refused.cannot_be_swapped(claim, stored, state.cluster)
        or assess(volume, state).find(OtherRegion)
    )


def _pod_could_run(users: list[Pod], move: Move, state: State) -> bool:
    if not users:
        return True
    pod = state.current(users[0])
    copies = {each.name: move.copy_of(each, state) for each in move.volumes}
    volumes = volumes_of(state.cluster, pod)
    moved = volumes._replace(found=[copies.get(each.name, each) for each in volumes.found])
    fit = Fit(pod, after(state, map(Evict, users)), moved)
    if fit.nodes:
        needs_premium = any(each.sku.startswith(("Premium", "Ultra")) for each in copies.values())
        return not needs_premium or any(map(refused.takes_premium, fit.state.nodes.each(fit.nodes)))
    return any(each.likelihood is not Likelihood.WONT for each in fit.scale_ups)

"""The smallest move of a disk that `migrate` would agree to, found by asking its planner."""

from collections.abc import Iterator
from typing import NamedTuple

from zonefix_cluster.disruption.stopping import Loss, Lost
from zonefix_cluster.operations.migrate.plan import MigrationPlan
from zonefix_cluster.operations.migrate.planner import plan_replicas
from zonefix_cluster.operations.migrate.record import Aim
from zonefix_cluster.operations.steps import RunStatus
from zonefix_cluster.operations.targets import Selected
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.scheduling.filters.volumes import usable_zones
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot.claim_users import users_of
from zonefix_cluster.snapshot.geography import zone_number
from zonefix_cluster.snapshot.objects import key_of, name_of, namespace_of
from zonefix_cluster.snapshot.pod_volumes import PodVolume, volumes_of
from zonefix_cluster.volumes.assessment import assess
from zonefix_core.azure_disk import is_zrs, parameter
from zonefix_core.documents import dig

# A volume that names no SKU has the driver's default.
_ZRS_FORM = {
    "": "StandardSSD_ZRS",
    "standard_lrs": "StandardSSD_ZRS",
    "standardssd_lrs": "StandardSSD_ZRS",
    "premium_lrs": "Premium_ZRS",
}


class DiskMove(NamedTuple):
    """One run of `migrate`. It has either a SKU or a zone."""

    volumes: list[PodVolume]
    sku: str = ""
    zone: str = ""
    loss: Loss | None = None  # Why a pod must be stopped by hand first.

    @property
    def aim(self) -> Aim:
        return Aim(sku=self.sku, zone=self.zone)

    @property
    def claims(self) -> list[str]:
        return [name_of(each.claim) for each in self.volumes if each.claim]

    @property
    def namespace(self) -> str:
        return next(namespace_of(each.claim) for each in self.volumes if each.claim)


def zrs_form(volume: PodVolume) -> str:
    """The ZRS SKU that a disk can be copied to. Empty for Premium v2 and Ultra, and for one that is ZRS."""
    sectors = parameter(dig(volume.volume, "spec", "csi", "volumeAttributes"), "logicalsectorsize")
    return "" if sectors and sectors[1] == "4096" else _ZRS_FORM.get(volume.sku.lower(), "")


def lost_with_zones(volume: PodVolume, state: State) -> frozenset[str]:
    """The zones that hold a volume's only copy, if they are all down. No snapshot of it can be counted on."""
    zones = usable_zones(volume, state) if state.zones_down and volume.volume else frozenset()
    return zones if zones <= state.zones_down and not is_zrs(volume.sku) else frozenset()


def find_move(volume: PodVolume, state: State, zone: str, *, to_zrs: bool = True) -> DiskMove | None:
    """The smallest move of this disk after which its pod can run. The pod's other disks may have to go along.

    It goes to ZRS if it can and `to_zrs` allows, and otherwise to the zone.
    """
    if volume.volume is None or volume.claim is None or is_zrs(volume.sku) or lost_with_zones(volume, state):
        return None
    state = _beforehand(state)
    pod = users_of(state.cluster, *key_of(volume.claim)).returning
    found = volumes_of(state.cluster, pod).found if pod else []
    others = [each for each in found if each.volume and each.name != volume.name and not is_zrs(each.sku)]
    for move in _moves(volume, others, state, zone, zrs_form(volume) if to_zrs else ""):
        plans = _plans_for(move, state)
        if all(map(_can_go_ahead, plans)):
            return move._replace(loss=next((plan.loss for plan in plans if plan.loss), None))
    return None


def refused_zrs_copy(volume: PodVolume, state: State) -> MigrationPlan | None:
    """The plan in which `migrate` says why it won't copy a disk whose SKU has a ZRS form."""
    if not (volume.volume and volume.claim and volume.is_azure_disk and (sku := zrs_form(volume))):
        return None
    plans = _plans_for(DiskMove([volume], sku=sku), _beforehand(state))
    return next((plan for plan in plans if not _can_go_ahead(plan)), None)


def _beforehand(state: State) -> State:
    """A disk is to move before any zone fails, in the cluster as it was read."""
    return state.cluster.fact(state_of, ()) if state.failed_zones else state


def _plans_for(move: DiskMove, state: State) -> list[MigrationPlan]:
    selected = [Selected(move.namespace, claim, "") for claim in move.claims]
    return [plan for replica in plan_replicas(state.cluster, move.aim, None, selected, state) for plan in replica]


def _can_go_ahead(plan: MigrationPlan) -> bool:
    """A pod that `migrate` won't evict can be stopped by hand, unless that would take a claim along."""
    return plan.status is RunStatus.PLANNED or (plan.loss is not None and plan.loss.what is not Lost.CLAIM)


def _moves(volume: PodVolume, others: list[PodVolume], state: State, zone: str, sku: str) -> Iterator[DiskMove]:
    disks = [each for each in others if each.is_azure_disk]
    if sku:
        yield DiskMove([volume], sku=sku)
        if alike := [each for each in disks if zrs_form(each) == sku]:
            yield DiskMove([volume, *alike], sku=sku)
    if zone_number(zone):
        if not sku:
            yield DiskMove([volume], zone=zone)
        if elsewhere := [each for each in disks if zone not in assess(each, state).zones]:
            yield DiskMove([volume, *elsewhere], zone=zone)

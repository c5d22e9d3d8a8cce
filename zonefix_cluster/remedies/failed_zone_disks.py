"""The steps that free a workload's disks from the zone that fails."""

from collections.abc import Iterable, Iterator

from zonefix_cluster.findings import Step
from zonefix_cluster.operations.migrate.plan import MigrationPlan
from zonefix_cluster.remedies import volumes
from zonefix_cluster.remedies.moves import DiskMove, find_move, lost_with_zones, refused_zrs_copy
from zonefix_cluster.remedies.outages import wait_for_zone_step
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot.pod_volumes import PodVolume, Source
from zonefix_cluster.wording import listed
from zonefix_core.azure_disk import is_zrs

_BY_HAND = "its storage can't be made zone-redundant, so run replicas in other zones that keep their own copies"


def steps_for_disks(held: Iterable[PodVolume], state: State, *, keeps_serving: bool) -> Iterator[Step]:
    """The steps for a workload's volumes in the failed zone. One that `keeps_serving` needs no copy to ZRS."""
    by_sku: dict[str, list[DiskMove]] = {}
    for volume in held:
        if keeps_serving and not is_freed_in_place(volume):
            continue
        if zones := lost_with_zones(volume, state):
            yield wait_for_zone_step(listed(sorted(zones)))
        elif copy := find_move(volume, state, ""):
            by_sku.setdefault(copy.sku, []).append(copy)
        else:
            yield _without_a_copy(volume, state)
    for copies in by_sku.values():
        yield _copy_step(copies, state)


def is_freed_in_place(volume: PodVolume) -> bool:
    """Whether only a class or an affinity ties a volume to its zone, so that no data has to be copied."""
    return bool(volume.storage_class) or (volume.is_azure_disk and is_zrs(volume.sku))


def _without_a_copy(volume: PodVolume, state: State) -> Step:
    if volume.source is Source.NEW_DISK:
        return Step(f"give claim {volume.name} a ZRS storage class, whose disks attach in any zone")
    if volume.storage_class:
        zone = next((each for each in state.geography.zones if each not in state.zones_to_avoid), "")
        return volumes.class_step(volume, zone, state) or Step("use a storage class that allows other zones")
    if not is_freed_in_place(volume):
        refused = refused_zrs_copy(volume, state)
        return _refusal_step(refused) if refused else Step(_BY_HAND)
    if volume.disk is None:
        advice = f"{volume} says that its disk is ZRS, so widen it"
        return volumes.repair_by_record_step(volume, state, advice)
    repair = volumes.repair_step(volume, state, f"let {volume} use every zone")
    return repair or volumes.unlabel_step(volume, state) or Step(_BY_HAND)


def _refusal_step(refused: MigrationPlan) -> Step:
    way_out = ", and then ".join(each.advice for each in refused.remedy.steps)
    advice = f"copy the disk of claim {refused.name} to ZRS, which zonefix migrate refuses for now: {refused.reason}"
    return Step(f"{advice} ({way_out})" if way_out else advice, tuple(refused.remedy.commands))


def _copy_step(copies: list[DiskMove], state: State) -> Step:
    """One run of `migrate` for disks that get the same SKU."""
    count = len({claim for each in copies for claim in each.claims})
    disks = "its disk" if count == 1 else f"its {count:,} disks"
    advice = f"copy {disks} in this zone to ZRS, which attaches in any zone; {volumes.PRINTS_THE_PLAN}"
    changes = tuple(change for each in copies for change in volumes.changes_of(each, state))
    return Step(advice, (volumes.migrate_command(copies),), changes)

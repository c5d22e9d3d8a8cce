"""Steps that correct a volume, or move its disk."""

from collections.abc import Sequence
from typing import cast

from zonefix_cluster.disruption.stopping import Loss, Lost
from zonefix_cluster.findings import Command, Remedy, Step, kubectl, zonefix
from zonefix_cluster.operations.holds_left import holds_left
from zonefix_cluster.operations.repair.held_claims import heeding_holds
from zonefix_cluster.operations.repair.in_use_advice import loss_if_freed
from zonefix_cluster.operations.repair.plan import RepairPlan, RepairRefusal, Scope
from zonefix_cluster.operations.repair.planner import Planner
from zonefix_cluster.remedies.deferred import DeferredRemedy
from zonefix_cluster.remedies.lasting import made_lasting, patch_step
from zonefix_cluster.remedies.moves import DiskMove, find_move
from zonefix_cluster.scheduling.changes import Change, PutDisk, PutObject
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.disks import Disk, disk_id
from zonefix_cluster.snapshot.geography import shown
from zonefix_cluster.snapshot.kinds.storage_class import StorageClass, Topology
from zonefix_cluster.snapshot.kinds.volume import Volume
from zonefix_cluster.snapshot.objects import labels_of, name_of
from zonefix_cluster.snapshot.pod_volumes import TOPOLOGY_LABELS, PodVolume
from zonefix_cluster.volumes.affinity import held_to
from zonefix_cluster.volumes.assessment import assess
from zonefix_cluster.volumes.commands import unlabel_command, with_record
from zonefix_cluster.volumes.faults import Cure, HeldByLabels, OtherRegion
from zonefix_cluster.wording import listed
from zonefix_core.merge import TOPOLOGY_SELECTOR, merge_zone_terms
from zonefix_core.views import Term
from zonefix_core.zones import ZONE_KEYS

PRINTS_THE_PLAN = "this is a dry run, which changes nothing"


def repair_step(volume: PodVolume, state: State, advice: str) -> Step | None:
    """None if `repair` would change nothing. If it would refuse, the step says what comes first, and has no changes."""
    if volume.volume is None or not assess(volume, state).has_cure(Cure.REPAIR):
        return None
    # With the flags that the printed plan goes on to ask for.
    planner = Planner(state.cluster, Scope(named=[volume.name], replace=True, evict=True), state=state)
    (plan,) = heeding_holds([planner.repair(volume.volume)], holds_left(state.cluster))
    if plan.refusal is RepairRefusal.IN_USE and (loss := loss_if_freed(volume.volume, state.cluster)):
        if loss.what is Lost.CLAIM:
            return _before_repairing(volume, plan, state)
        advice += _once_stopped(loss)
    elif plan.refusal:
        return _before_repairing(volume, plan, state)
    change = PutObject(kinds.VOLUME, with_terms(volume.volume, plan.terms or []))
    return Step(f"{advice}; {PRINTS_THE_PLAN}", (zonefix("repair", volume.name),), (change,))


def repair_by_record_step(
    volume: PodVolume, state: State, advice: str, changes: tuple[Change, ...] | None = None
) -> Step:
    """A step that fetches Azure's record of a disk, which the input lacks, and runs `repair` with it."""
    return Step(f"{advice}; {PRINTS_THE_PLAN}", with_record(volume, state, "repair", volume.name), changes)


def by_repair(volume: PodVolume, state: State, advice: str) -> Remedy | None:
    """The remedy of running `repair` on a volume. None if that would change nothing."""
    if not assess(volume, state).has_cure(Cure.REPAIR):
        return None
    return DeferredRemedy(lambda: tuple(filter(None, [repair_step(volume, state, advice)])))


def by_record(volume: PodVolume, state: State, advice: str) -> Remedy | None:
    """The remedy of a repair that goes by Azure's record of the disk, which is fetched first if the input lacks it."""
    return by_repair(volume, state, advice) if volume.disk else Remedy((repair_by_record_step(volume, state, advice),))


def unlabel_step(volume: PodVolume, state: State) -> Step | None:
    """For a volume whose own zone labels keep pods from where its disk can attach."""
    if volume.volume is None or (fault := assess(volume, state).find(HeldByLabels)) is None:
        return None
    step = Step(
        f"remove the zone labels of {volume}, which the scheduler obeys",
        (unlabel_command(volume, fault),),
        (PutObject(kinds.VOLUME, _without_zone_labels(volume.volume)),),
    )
    return made_lasting(step, state.cluster, volume.volume, {"metadata": {"labels": dict.fromkeys(fault.keys)}})


def migrate_step(volume: PodVolume, state: State, zone: str = "", *, to_zrs: bool = True) -> Step | None:
    """Copy the disk to ZRS or, if that won't do, to `zone`. None if `migrate` would refuse."""
    if (move := find_move(volume, state, zone, to_zrs=to_zrs)) is None:
        return None
    where = "to ZRS, which attaches in any zone" if move.sku else f"to {shown(move.zone)}"
    advice = f"the disk of claim {move.claims[0]} must move, so copy it {where}"
    if len(move.claims) > 1:
        advice = f"the disks of claims {listed(move.claims)} must move together, so copy them {where}"
    if move.loss:
        advice += _once_stopped(move.loss)
    return Step(f"{advice}; {PRINTS_THE_PLAN}", (migrate_command([move]),), changes_of(move, state))


def migrate_all_step(advice: str, steps: Sequence[Step]) -> Step:
    """One step with the commands and changes of several from `migrate_step`."""
    commands = tuple(command for step in steps for command in step.commands)
    changes = tuple(change for step in steps for change in step.changes or ())
    return Step(f"{advice}; {PRINTS_THE_PLAN}", commands, changes)


def migrate_command(moves: Sequence[DiskMove]) -> Command:
    """One run of `migrate` for moves that have the same namespace and destination."""
    claims = dict.fromkeys(f"pvc/{claim}" for move in moves for claim in move.claims)
    return zonefix("migrate", *claims, "-n", moves[0].namespace, *moves[0].aim.flags)


def changes_of(move: DiskMove, state: State) -> tuple[Change, ...]:
    """What a move does to a state: each volume gets its copy's record and affinity."""
    changes: list[Change] = []
    for volume in move.volumes:
        assert volume.volume is not None
        disk = Disk(disk_id(volume.volume), move.sku or volume.sku, state.geography.region, move.zone)
        copy = with_terms(_without_zone_labels(volume.volume), held_to([], disk))
        changes += [PutDisk(disk), PutObject(kinds.VOLUME, copy)]
    return tuple(changes)


def with_terms(volume: Volume, terms: list[Term]) -> Volume:
    return {**volume, "spec": {**volume.get("spec", {}), "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}}


def class_step(volume: PodVolume, zone: str, state: State) -> Step | None:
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
    return _class_patch(volume.storage_class, [first, *topologies[1:]], f"add {zone} to", state)


def class_merge_step(volume: PodVolume, state: State) -> Step | None:
    """Merge the zones of the class of an unbound claim into one term."""
    if not volume.storage_class:
        return None
    merge = merge_zone_terms(volume.storage_class.get("allowedTopologies", []), TOPOLOGY_SELECTOR)
    if merge is None:
        return None
    return _class_patch(volume.storage_class, cast(list[Topology], merge.terms), "merge the zones in", state)


def edit_class_step(storage_class: StorageClass, action: str, state: State) -> Step:
    """A step that opens a class for editing. `action` is the words before "class NAME"."""
    name = name_of(storage_class)
    step = Step(f"{action} class {name}", (kubectl("edit", "storageclass", name),))
    return made_lasting(step, state.cluster, storage_class)


def _class_patch(storage_class: StorageClass, topologies: list[Topology], action: str, state: State) -> Step:
    advice = f"{action} the allowedTopologies of class {name_of(storage_class)}"
    change = PutObject(kinds.STORAGE_CLASS, {**storage_class, "allowedTopologies": topologies})
    return patch_step(state.cluster, storage_class, advice, {"allowedTopologies": topologies}, change)


def _without_zone_labels(volume: Volume) -> Volume:
    labels = {key: value for key, value in labels_of(volume).items() if key not in TOPOLOGY_LABELS}
    return {**volume, "metadata": {**volume["metadata"], "labels": labels}}


def _once_stopped(loss: Loss) -> str:
    return f", once you have stopped pod {loss.pod}, which it won't evict"


def _before_repairing(volume: PodVolume, plan: RepairPlan, state: State) -> Step:
    """The planner's refusal, worded for a reader who hasn't run `repair`."""
    look = (kubectl("get", "pv", volume.name, "-o", "yaml"),)
    match plan.refusal:
        case RepairRefusal.MIGRATING:
            return Step(f"a migration has {volume}; let that end, or finish it where its journal is", look)
        case RepairRefusal.LEFT_BY_MIGRATION:
            return Step(f"a migration left {volume} behind, and no claim has it, so it needs no repair")
        case RepairRefusal.TERMINATING:
            return Step(f"{volume} is being deleted, so it can't be repaired; save it before its claim goes", look)
        case RepairRefusal.NO_NODE if assess(volume, state).find(OtherRegion):
            advice = "attaches only in its own region, so copy it to this one through a snapshot"
            return Step(f"the disk of {volume} {advice}")
        case RepairRefusal.NO_NODE if disk := volume.disk:
            return Step(f"no node can attach the disk of {volume}, which is {disk.where}; add one, or move the disk")
    assert plan.obstacle is not None
    if plan.refusal is RepairRefusal.UNFINISHED_REPAIR:
        return plan.obstacle
    return Step(f"{volume} can't be repaired yet, because {plan.obstacle.advice}", plan.obstacle.commands)

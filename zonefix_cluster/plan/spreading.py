"""Getting enough replicas into enough zones that any one zone can be lost."""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from zonefix_cluster.disruption.quorums import Quorum
from zonefix_cluster.plan.draft import Draft, WorkloadEdit
from zonefix_cluster.plan.rollouts import edited_fields, roll_out
from zonefix_cluster.plan.room import allow_zone_step, make_room, place
from zonefix_cluster.remedies.replicas import size_to_survive, why_no_more_replicas
from zonefix_cluster.remedies.spec_fields import changed_fields, pod_with, with_fields
from zonefix_cluster.remedies.volumes import migrate_step
from zonefix_cluster.remedies.zone_spreads import (
    has_sure_spread,
    is_hard_zone_spread,
    keep_to_real_zones,
    set_zone_spread,
    spread_by_deleting_step,
    spreads_of,
    sure_spread,
)
from zonefix_cluster.scheduling.changes import FailZone, after
from zonefix_cluster.scheduling.filters.volumes import usable_zones
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.replicas import Replica
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.deploy_tools import Tool
from zonefix_cluster.snapshot.geography import NON_ZONAL
from zonefix_cluster.snapshot.kinds.pod import Pod
from zonefix_cluster.snapshot.objects import Reference, name_of
from zonefix_cluster.snapshot.owners import is_aks_own, owner_of
from zonefix_cluster.snapshot.pod_volumes import NO_VOLUMES, PodVolume, Source, volumes_of


def spread(draft: Draft, members: Sequence[Replica], workloads: Sequence[Reference]) -> None:
    """Changes what a quorum lacks next: its disks' zones, or else its number of replicas and their spread."""
    if not members:
        return
    quorum, group, state = members[0].quorum, members[0].group, draft.state
    size = size_to_survive(quorum, len(state.geography.zones))
    if size is None or not all(each.runs and each.node for each in members) or len(members) < quorum.size:
        return
    is_one_group = all(each.group is group for each in members)
    if size > quorum.size and (not is_one_group or why_no_more_replicas(group, quorum, state)):
        return
    spare = _spare(quorum, size)
    excess = _in_excess(members, spare)
    if not excess and size == quorum.size:
        return
    trial = draft.trial()
    edit = _open_zones(trial, group.sample, math.ceil(size / spare), workloads)
    if edit is None:
        return
    if held := [each for each in excess if _zonal_disk(each, state)]:
        is_done = not edit.fields or roll_out(trial, group, workloads, edit)
        is_done = is_done and (bool(edit.fields) or _move_disks(trial, held, members, workloads))
    elif is_aks_own(state.cluster, group.sample):
        is_done = not edit.fields and _reschedule(trial, excess, workloads)
    else:
        is_done = is_one_group and _spread_group(
            trial, members[0], size, edit._replace(restarts=bool(excess)), workloads
        )
    if is_done:
        draft.keep(trial)


def _spare(quorum: Quorum, size: int) -> int:
    return size - replace(quorum, size=size).enough.most


def _in_excess(members: Sequence[Replica], spare: int) -> list[Replica]:
    """The replicas that have to move: those past a zone's share, and any on a non-zonal node."""
    counts: Counter[str] = Counter()
    excess = []
    for replica in members:
        zone = replica.node.zone if replica.node else NON_ZONAL
        counts[zone] += 1
        if zone == NON_ZONAL or counts[zone] > spare:
            excess.append(replica)
    return excess


def _zonal_disk(replica: Replica, state: State) -> PodVolume | None:
    lasting = (each for each in replica.volumes.found if each.source is not Source.UNBOUND_CLAIM)
    return next((each for each in lasting if len(usable_zones(each, state)) == 1), None)


def _zones_open_to(pod: Pod, state: State) -> set[str]:
    nodes = state.nodes
    return nodes.zones_of(Fit(pod, state, NO_VOLUMES).open & nodes.existing) - {NON_ZONAL}


def _alone(pod: Pod) -> Pod:
    """A pod like this one, which no spread holds."""
    spec = with_fields(pod["spec"], {"topologySpreadConstraints": None, "nodeName": None})
    return {**pod, "metadata": {**pod["metadata"], "name": f"{name_of(pod)} (alone)"}, "spec": spec}


def _open_zones(draft: Draft, pod: Pod, wanted: int, workloads: Sequence[Reference]) -> WorkloadEdit | None:
    """Sees that a pod has nodes, or an autoscaler, in so many zones. Gives the edit that it needs for that, if any."""
    edit, probe = WorkloadEdit(pod), _alone(pod)
    zones = _zones_open_to(probe, draft.state)
    while len(zones) < wanted:
        # Failing a zone visits each of its pods, so it is the last resort.
        step = allow_zone_step(probe, NO_VOLUMES, draft.state, zones)
        scenario = draft.state.fork() if step else after(draft.state, map(FailZone, zones))
        if step or (node := place(probe, NO_VOLUMES, scenario)) is None:
            if (steps := [step] if step else make_room(draft, probe, NO_VOLUMES, scenario, workloads)) is None:
                return None
            if steps:
                fields = edited_fields(steps, probe)
                probe = pod_with(probe, fields)
                titles = (*edit.titles, *(each.title for each in steps))
                edit = WorkloadEdit(pod, titles, edit.fields | fields, restarts=True)
            if (node := place(probe, NO_VOLUMES, scenario, closed=zones)) is None:
                return None
        zones.add(node.zone)
    return edit


def _make_room_in(draft: Draft, zone: str, pod: Pod, workloads: Sequence[Reference]) -> bool:
    """Sees that a zone has a node for a pod as it is, or will get one."""
    state, others = draft.state, [each for each in draft.state.geography.zones if each != zone]
    if place(pod, NO_VOLUMES, state.fork(), closed=others):
        return True
    trial = draft.trial()
    if make_room(trial, pod, NO_VOLUMES, after(state, map(FailZone, others)), workloads) != []:
        return False
    draft.keep(trial)
    return True


def _move_disks(draft: Draft, held: list[Replica], members: Sequence[Replica], workloads: Sequence[Reference]) -> bool:
    """Moves each held replica's disks to the zone with the fewest replicas. They need no ZRS to survive."""
    counts = Counter(each.node.zone for each in members if each.node and each not in held)
    for replica in held:
        pod, disk = replica.pod, _zonal_disk(replica, draft.state)
        assert disk is not None
        reached = _zones_open_to(pod, draft.state)
        zones = sorted(draft.state.geography.zones, key=lambda zone: (counts[zone], zone not in reached))
        if (zone := next((each for each in zones if _make_room_in(draft, each, _alone(pod), workloads)), None)) is None:
            return False
        state = draft.state
        if zone in usable_zones(disk, state) or (step := migrate_step(disk, state, zone, to_zrs=False)) is None:
            return False
        for change in step.changes or ():
            change.apply(state)
        state.evict(pod)
        moved: Pod = {**pod, "spec": {**pod["spec"]}}
        if (node := place(moved, volumes_of(state.cluster, moved), state)) is None:
            return False
        moved["spec"]["nodeName"] = node.name
        draft.put_later(kinds.POD, moved)
        counts[zone] += 1
        step = replace(step, title=f"move the disk of pod {name_of(pod)} to {zone}", restarts=True)
        draft.note(disk.name, step, workloads, replica.workload)
    return True


def _reschedule(draft: Draft, excess: list[Replica], workloads: Sequence[Reference]) -> bool:
    """AKS's own pods can't be given a spread, and can only be deleted. Most prefer to be apart."""
    state = draft.state
    for pod, spread in ((each.pod, sure_spread(each.group, state)) for each in excess):
        state.evict(pod)
        apart = pod_with(pod, {"topologySpreadConstraints": [spread]})
        if spread is None or (node := place(apart, NO_VOLUMES, state)) is None:
            return False
        draft.put_later(kinds.POD, pod_with(pod, {"nodeName": node.name}))
    pods = [each.pod for each in excess]
    draft.note(excess[0].workload, spread_by_deleting_step(pods), workloads, excess[0].workload)
    return True


def _spread_group(
    draft: Draft, replica: Replica, size: int, edit: WorkloadEdit, workloads: Sequence[Reference]
) -> bool:
    group, state = replica.group, draft.state
    spec = copy.deepcopy(with_fields(group.sample["spec"], edit.fields))
    titles = [f"run {size:,} replicas"] if size > replica.quorum.size else []
    # The scheduler counts only the zones that have a node, and would never leave a pod for an autoscaler to see.
    wanted = math.ceil(size / _spare(replica.quorum, size))
    min_domains = wanted if len(_zones_open_to({**group.sample, "spec": spec}, state)) < wanted else None
    if min_domains or not has_sure_spread(group):
        if (constraint := sure_spread(group, state, min_domains)) is None:
            return False
        has_one = any(map(is_hard_zone_spread, spreads_of(spec)))
        set_zone_spread(spec, constraint)
        owner = owner_of(state.cluster, replica.pod)
        if state.nodes.non_zonal or not (owner and owner.tool is Tool.OPERATOR):  # Its resource may have no such field.
            keep_to_real_zones(spec, state)
        titles.append("replace its hard zone spread" if has_one else "add a hard zone spread")
    fields = changed_fields(group.sample["spec"], spec)
    replicas = size if size > replica.quorum.size else None
    edit = WorkloadEdit(edit.pod, (*edit.titles, *titles), fields, replicas, edit.restarts or bool(fields))
    return roll_out(draft, group, workloads, edit)

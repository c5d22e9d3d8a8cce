"""Seeing that a lost replica can restart in another zone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from zonefix_cluster.findings import Step
from zonefix_cluster.plan.draft import Draft, WorkloadEdit
from zonefix_cluster.plan.rollouts import edited_fields, roll_out, to_real_zones
from zonefix_cluster.plan.room import make_room, place
from zonefix_cluster.remedies.failed_zone_disks import steps_for_disks
from zonefix_cluster.remedies.pod_specs import unpin_step
from zonefix_cluster.remedies.spec_fields import pod_with, with_fields
from zonefix_cluster.remedies.tolerations import limit_toleration_step
from zonefix_cluster.remedies.volumes import migrate_step
from zonefix_cluster.scheduling.autoscalers.cluster_autoscaler import Undescribed, ZonesUnknown
from zonefix_cluster.scheduling.changes import ReplacePod, after
from zonefix_cluster.scheduling.filters.volumes import usable_zones
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate import doubts, never_placed
from zonefix_cluster.simulate.doubt_advice import steps_for_doubt
from zonefix_cluster.simulate.drill import Drill
from zonefix_cluster.simulate.moves import ReplicaMove
from zonefix_cluster.simulate.replicas import Replica
from zonefix_cluster.simulate.results import WorkloadResult
from zonefix_cluster.snapshot.geography import NON_ZONAL
from zonefix_cluster.snapshot.kinds.pod import Pod
from zonefix_cluster.snapshot.objects import Reference
from zonefix_cluster.snapshot.owners import is_aks_own
from zonefix_cluster.snapshot.pod_volumes import NO_VOLUMES, PodVolume

_MOST_SPARE_PODS = 200


def free_disks(draft: Draft, result: WorkloadResult, workloads: Sequence[Reference]) -> bool:
    """Copies to ZRS, or repairs, the disks that hold a workload's replicas in the failed zone or outside the zones."""
    start, is_freed = result.effects.start, False
    for replica in result.members:
        is_outside = replica.node is not None and replica.node.zone == NON_ZONAL
        is_hit = replica in result.effects.moves
        held = [
            each
            for each in replica.volumes.found
            if (is_hit and never_placed.is_held_in_failed_zone(each, start))
            or (is_outside and usable_zones(each, start) == {NON_ZONAL})
        ]
        steps = {each.name: _freeing_step(each, start) for each in held if each.name not in draft.entries}
        if steps and all(step.changes for step in steps.values()):
            # Its pod restarts, and may then use any node.
            edit = to_real_zones(WorkloadEdit(replica.pod), draft.state)
            if edit.fields and not is_outside:
                roll_out(draft, replica.group, workloads, edit)
            for name, step in steps.items():
                draft.note(name, step, workloads, result.workload)
                draft.apply_later(step.changes or ())
            is_freed = True
    return is_freed


def _freeing_step(volume: PodVolume, state: State) -> Step:
    if step := migrate_step(volume, state):
        return replace(step, title="copy its disk to ZRS", restarts=True)
    step = next(steps_for_disks([volume], state, keeps_serving=False))
    return replace(step, title=f"let {volume} use every zone", restarts=volume.volume is not None)


def edit_to_restart(draft: Draft, result: WorkloadResult, workloads: Sequence[Reference]) -> bool:
    """Makes the edit that a replica needs whatever room there is. False if there is none to make."""
    for replica, step in _edits(result):
        first = next(iter(step.changes or ()), None)
        if isinstance(first, ReplacePod):
            edit = WorkloadEdit(replica.pod, (step.title,), edited_fields([step], replica.pod), restarts=True)
            if isinstance(result.effects.moves[replica].blocker, never_placed.NamesNode):
                edit = edit._replace(fields={"nodeName": None})
            return roll_out(draft, replica.group, workloads, edit)
        if first and step.advice not in draft.entries:
            draft.note(step.advice, step, workloads, result.workload)
            draft.apply_later(step.changes or ())
            return True
    outside = (doubts.OnNonZonalNodes, doubts.RestartsNonZonal)
    if any(isinstance(each, outside) for each in result.doubts):
        groups = {each.group.reference: each.group for each in result.members}.values()
        edits = [(group, to_real_zones(WorkloadEdit(group.sample), draft.state)) for group in groups]
        return sum(roll_out(draft, group, workloads, edit) for group, edit in edits if edit.fields) > 0
    return False


def wants_room(result: WorkloadResult, *, must_restart: bool) -> bool:
    """Whether a workload's miss may come from a lack of nodes."""
    if any(isinstance(result.effects.threats.get(each), doubts.MayBePreempted) for each in result.members):
        return True
    return must_restart and any(_lacks_place(each) or (each.doubt and each.doubt.is_contest) for each in result.moves)


def add_room(draft: Draft, drill: Drill, wanting: dict[Reference, Sequence[Reference]], edited: set[Reference]) -> None:
    """Finds a place for each replica of the `wanting` workloads, and for every rival that could take theirs."""
    scenario = after(drill.end, draft.node_changes)
    moves = [move for result in drill.results for move in result.moves]
    own = [each for each in moves if each.replica.workload in wanting]
    is_contested = any(each.doubt and each.doubt.is_contest for each in own) or not any(map(_lacks_place, own))
    everyone = [each for served in wanting.values() for each in served]
    changes_before = len(draft.node_changes)
    hopeless: set[Reference] = set()
    for move in filter(_lacks_place, moves):
        replica, is_own = move.replica, move.replica.workload in wanting
        is_rival = is_contested and move.doubt is not None and move.doubt.is_contest
        if (is_own or is_rival) and not {replica.group.reference} & (edited | hopeless):
            served = wanting.get(replica.workload, everyone)
            if not _settle(draft, replica, replica.pod, scenario, served, edited if is_own else None):
                hopeless.add(replica.group.reference)
    doubtful = [each.replica for each in own if each.node and each.doubt and each.doubt.is_contest]
    if doubtful and len(draft.node_changes) == changes_before:
        _add_margin(draft, doubtful, scenario, wanting)


def _add_margin(
    draft: Draft, doubtful: list[Replica], scenario: State, wanting: dict[Reference, Sequence[Reference]]
) -> None:
    """The replicas fit, but not in every order. So more like them are placed, until one needs another node."""
    changes_before = len(draft.node_changes)
    for number in range(_MOST_SPARE_PODS):
        replica = doubtful[number % len(doubtful)]
        affinity = {"nodeAffinity": replica.pod["spec"].get("affinity", {}).get("nodeAffinity", {})}
        spec = with_fields(
            replica.pod["spec"], {"topologySpreadConstraints": None, "affinity": affinity, "volumes": None}
        )
        spare: Pod = {
            "kind": "Pod",
            "metadata": {"name": f"spare {number}", "namespace": replica.workload.namespace},
            "spec": spec,
        }
        _settle(draft, replace(replica, volumes=NO_VOLUMES), spare, scenario, wanting[replica.workload], None)
        if len(draft.node_changes) > changes_before and number + 1 >= len(doubtful):
            return


def _settle(
    draft: Draft,
    replica: Replica,
    pod: Pod,
    scenario: State,
    served: Sequence[Reference],
    edited: set[Reference] | None,
) -> bool:
    """Places a pod, with more nodes if need be. Its spec is edited only if it can be added to `edited`."""
    if place(pod, replica.volumes, scenario):
        return True
    trial, tried = draft.trial(), scenario.fork()
    steps = make_room(trial, pod, replica.volumes, tried, served)
    if steps is None or (steps and (edited is None or is_aks_own(draft.state.cluster, pod))):
        return False
    if steps and edited is not None:
        edit = WorkloadEdit(pod, tuple(each.title for each in steps), edited_fields(steps, pod), restarts=True)
        if not roll_out(trial, replica.group, served, edit):
            return False
        edited.add(replica.group.reference)
        pod = pod_with(pod, edit.fields)
    for change in trial.node_changes[len(draft.node_changes) :]:
        change.apply(scenario)
    draft.keep(trial)
    return place(pod, replica.volumes, scenario) is not None


def _lacks_place(move: ReplicaMove) -> bool:
    """Whether the scheduler refuses a replica, for a reason that more of the input wouldn't settle."""
    match move.doubt:
        case doubts.NodeMayCome(scale_up) if isinstance(scale_up.obstacle, ZonesUnknown | Undescribed):
            return False
        case doubts.NodePoolsUnseen() | doubts.OtherCloudMayScale() | doubts.PriorityNotKept():
            return False
    return move.fit is not None and not move.replica.is_unready


def _edits(result: WorkloadResult) -> Iterator[tuple[Replica, Step]]:
    start = result.effects.start
    for move in result.moves:
        if isinstance(move.blocker, never_placed.NamesNode):
            yield move.replica, unpin_step(move.replica.pod, start, "remove nodeName")
        elif isinstance(move.blocker, never_placed.NeverEvicted):
            yield move.replica, limit_toleration_step(move.replica.pod, start)
        elif isinstance(move.doubt, doubts.MayGetOtherSystem | doubts.MayNotAttach):
            yield from ((move.replica, step) for step in steps_for_doubt(result, move.doubt))

"""The next step of undoing a shift: the nodes, then admission, and last the pods that the affinity holds Pending."""

from dataclasses import dataclass, replace

from zonefix_cluster.operations import requests
from zonefix_cluster.operations.shift import marks
from zonefix_cluster.operations.shift.exits import can_be_freed
from zonefix_cluster.operations.shift.run import Run, Writes
from zonefix_cluster.operations.shift.shifting import IN_FORCE_SECONDS, SeenCluster
from zonefix_cluster.operations.steps import Ending, Finish, NextStep, RunStatus, Save, Wait
from zonefix_cluster.snapshot.objects import is_terminating, key_of, name_of
from zonefix_cluster.snapshot.shifts import record_on
from zonefix_core.shift import shifted_from
from zonefix_core.shift_admission import NAME


@dataclass(frozen=True, kw_only=True)
class UndoRun(Run):
    zone: str
    is_lifted: bool = False  # Whether new pods are known to get the affinity no more.
    affinity_lingers: bool = False  # Though none of the shift's objects is to be seen.
    problems: tuple[str, ...] = ()  # At the end.


def next_undo_step(run: UndoRun, seen: SeenCluster) -> NextStep[UndoRun]:
    # Nodes first: without admission, a tied pod that restarted would not tolerate the cordon.
    restoring: Writes = [
        (marks.unmarking(node, record), f"restored node {name_of(node)}")
        for node in seen.nodes
        if (record := record_on(node)) and record.zone == run.zone
    ]
    removing: Writes = [
        (requests.delete(each), f"deleted {each['kind']} {name_of(each)}")
        for each in seen.admission
        if (record := record_on(each)) and record.zone == run.zone
    ]
    for writes in (restoring, removing):
        if due := run.due(writes, seen.seconds):
            return run.sending(due, seen.seconds)
    held = [pod for pod in seen.unscheduled.values() if shifted_from(pod) == run.zone and not is_terminating(pod)]
    if not (removing or run.is_lifted):
        is_unknown = seen.adds_affinity is None and seen.is_admission_hidden
        if not (seen.adds_affinity or is_unknown):
            return Save(replace(run, is_lifted=True))
        if not (run.affinity_lingers or is_unknown):
            return Wait("the affinity to end", IN_FORCE_SECONDS, if_late=replace(run, affinity_lingers=True))
    freeing: Writes = [
        (requests.delete(pod), f"deleted the Pending pod {'/'.join(key_of(pod))}, so that it loses the affinity")
        for pod in held
        if run.is_lifted and can_be_freed(pod, seen.state.cluster)
    ]
    if due := run.due(freeing, seen.seconds):
        return run.sending(due, seen.seconds)
    refused = run.refused_among([*restoring, *removing, *freeing])
    if (passing := {path: each.message for path, each in refused.items() if each.may_pass}) and not run.is_late:
        return run.waiting(passing)
    problems = [f"{path}: {each.message}" for path, each in refused.items()]
    if not (removing or run.is_lifted):
        still = "still get" if seen.adds_affinity else "may still get"
        problems.append(f"new pods {still} the affinity; you may lack the right to see the policy or webhook {NAME}")
    problems += [
        f"pod {'/'.join(key_of(pod))} keeps the affinity, since deleting it would lose it or its claim; make it again"
        for pod in held
        if not can_be_freed(pod, seen.state.cluster)
    ]
    return Finish(replace(run, problems=tuple(problems)), Ending(RunStatus.FAILED if problems else RunStatus.DONE))

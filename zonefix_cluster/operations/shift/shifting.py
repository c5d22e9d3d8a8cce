"""The next step of a shift: admission, then the nodes, and only then the pods, whose replacements need both."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from zonefix_cluster.disruption.budgets import budgets_of, is_moved_by_operator
from zonefix_cluster.disruption.drainability import eviction_blockers
from zonefix_cluster.operations import requests
from zonefix_cluster.operations.eviction import eviction_of
from zonefix_cluster.operations.eviction_steps import POLICY_SECONDS
from zonefix_cluster.operations.shift import marks, turns
from zonefix_cluster.operations.shift.admission import Route, Via, admission_writes
from zonefix_cluster.operations.shift.exits import Exits
from zonefix_cluster.operations.shift.run import Run, Writes
from zonefix_cluster.operations.steps import Ending, Finish, NextStep, RunStatus, Save, Wait
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.geography import zone_of
from zonefix_cluster.snapshot.kinds.pod import Pod, is_ready
from zonefix_cluster.snapshot.objects import Reference, is_terminating, key_of, labels_of, name_of
from zonefix_cluster.snapshot.redaction import redacted
from zonefix_cluster.snapshot.workloads import top_owner
from zonefix_cluster.wording import full_name
from zonefix_core.documents import Json

IN_FORCE_SECONDS = POLICY_SECONDS / 4  # Long enough for a Function's cold start, and nothing is lost by going on.
_LOADING_SECONDS = 3  # An API server looks for changed policies once a second.
_MOST_DELETIONS = 3  # Of each Pending replica. More would mean that admission keeps missing them.


class SeenCluster(NamedTuple):
    """One look. The objects that may be written to are also there whole."""

    state: State
    nodes: list[Json]
    unscheduled: Mapping[tuple[str, str], Json]
    admission: list[Json]  # The shift's own objects.
    adds_affinity: bool | None  # Whether a dry run of a pod got it. None if none was made, or if each was refused.
    seconds: float  # Any clock's.
    is_admission_hidden: bool = False  # The user may not see some of the shift's objects.


@dataclass(frozen=True, kw_only=True)
class ShiftRun(Run):
    zone: str
    since: datetime
    route: Route
    evict: bool = False
    out_of_service: bool = False
    assume_off: bool = False
    off_in_azure: frozenset[str] = frozenset()

    is_in_force: bool = False
    retold_at: float | None = None  # When admission last got other ties. No dry run shows that it has loaded them.
    affected: frozenset[Reference] = frozenset()  # The workloads that had a pod in the zone, or one held by it.
    deletions: Counter[Reference] = field(default_factory=Counter)
    staying: Mapping[tuple[str, str], str] = field(default_factory=dict)  # At the end: why each pod wasn't evicted.
    problems: tuple[str, ...] = ()  # At the end: the other writes that were refused.

    @property
    def awaits_admission(self) -> bool:
        return self.route.via is not Via.NONE and not self.is_in_force

    def without_admission(self, problem: str) -> "ShiftRun":
        return replace(self, route=Route(problem=problem))


def next_shift_step(run: ShiftRun, seen: SeenCluster) -> NextStep[ShiftRun]:
    exits = Exits(seen.state, run.zone, run.route)
    if run.first_pods is None:
        held = filter(exits.is_held_by_the_zone, _unscheduled(seen))
        coming = filter(exits.was_turned_away, exits.cluster.all(kinds.POD))  # An earlier run may have moved them.
        affected = frozenset(top_owner(exits.cluster, pod) for pod in (*exits.pods, *held, *coming))
        first_pods, first_sizes = turns.first_look(exits.cluster)
        run = replace(run, first_pods=first_pods, first_sizes=first_sizes, affected=affected)
    # Azure was asked once. A node that has run since then may be only cut off the next time that it is silent.
    if awake := run.off_in_azure & {node.name for node in exits.nodes if node.ready}:
        return Save(replace(run, off_in_azure=run.off_in_azure - awake))
    if step := _admit(run, seen, exits):
        return step
    cordoning = list(_node_writes(run, seen.nodes, out_of_service=False))
    if due := run.due(cordoning, seen.seconds):
        return run.sending(due, seen.seconds)
    if run.awaits_admission:
        if seen.adds_affinity:
            return Save(replace(run, is_in_force=True))
        late = run.without_admission(_why_not_in_force(run.route, seen))
        return Wait("new pods to get the affinity", IN_FORCE_SECONDS, if_late=late)

    if run.retold_at is not None and seen.seconds - run.retold_at < _LOADING_SECONDS:
        return Wait("admission to load its change", None)

    moves = _Moves(run, seen, exits)
    may_be_tainted = [node for node in seen.nodes if run.out_of_service and name_of(node) not in exits.guarded_nodes]
    tainting = list(_node_writes(run, may_be_tainted, out_of_service=True))
    deleting = list(moves.deletions())
    # The taints go first, since they are few, and freeing a disk takes longest.
    writes = [*tainting, *(write for write, _ in deleting), *moves.evictions()]
    if not run.is_late and (due := run.due(writes, seen.seconds)):
        deleted = Counter(workload for write, workload in deleting if write in due)
        return replace(run, deletions=run.deletions + deleted).sending(due, seen.seconds)
    refused = run.refused_among([*cordoning, *writes])
    awaited = moves.awaited | {path: each.message for path, each in refused.items() if each.may_pass}
    if awaited and not run.is_late:
        return run.waiting(awaited)
    problems = tuple(f"{path}: {each.message}" for path, each in refused.items() if not path.endswith("/eviction"))
    ended = replace(run, staying=moves.staying, problems=problems)
    return Finish(ended, Ending(RunStatus.FAILED if problems else RunStatus.DONE))


def _admit(run: ShiftRun, seen: SeenCluster, exits: Exits) -> NextStep[ShiftRun] | None:
    """Admission comes before the cordon, so that a tied pod which restarts meanwhile can come back."""
    try:
        wanted = run.route.objects(run.zone, exits.ties)
    except ValueError as error:
        return Save(run.without_admission(str(error)))
    for request in admission_writes(wanted, seen.admission, run.zone, run.since):
        if refusal := run.standing_refusal(request, seen.seconds):
            said = redacted(refusal.message)  # It may quote the Function's address, with its token.
            without = run.without_admission(f"the cluster refused it: {said}")
            waiting = Wait("the cluster to take the affinity", IN_FORCE_SECONDS, said, if_late=without)
            return waiting if refusal.may_pass else Save(without)
        if request.method == "PATCH":
            return replace(run, retold_at=seen.seconds).sending([(request, "")], seen.seconds)
        return run.sending([(request, f"created {request.body['kind']} {name_of(request.body)}")], seen.seconds)
    return None


def _why_not_in_force(route: Route, seen: SeenCluster) -> str:
    if seen.adds_affinity is None:
        return "every dry run of a pod was refused, so nothing shows that new pods get it"
    hint = "; the Function may be down, in DRY_RUN, or from before this release" if route.via is Via.FUNCTION else ""
    return f"a dry run of a pod didn't get it{hint}"


def _node_writes(
    run: ShiftRun, nodes: list[Json], *, out_of_service: bool
) -> Iterator[tuple[requests.ApiRequest, str]]:
    for node in nodes:
        name = name_of(node)
        if zone_of(labels_of(node)) != run.zone:
            continue
        is_off = marks.may_be_declared_off(node, is_off_in_azure=name in run.off_in_azure, assume_off=run.assume_off)
        if (is_off or not out_of_service) and (
            request := marks.marking(node, run.zone, run.since, out_of_service=out_of_service)
        ):
            yield request, f"put node {name} out of service" if out_of_service else f"cordoned node {name}"


def _unscheduled(seen: SeenCluster) -> Iterator[Pod]:
    cluster = seen.state.cluster
    return filter(None, (cluster.get(kinds.POD, name, namespace) for namespace, name in seen.unscheduled))


class _Moves:
    """What one look calls for among the pods: the writes, what to wait for, and who stays."""

    def __init__(self, run: ShiftRun, seen: SeenCluster, exits: Exits) -> None:
        self._run, self._seen, self._exits = run, seen, exits
        self._scenario = exits.cordoned.fork()
        self.awaited: dict[str, str] = {}
        self.staying: dict[tuple[str, str], str] = {}

    def deletions(self) -> Iterator[tuple[tuple[requests.ApiRequest, str], Reference]]:
        for pod in filter(self._exits.is_held_by_the_zone, _unscheduled(self._seen)):
            workload, run = top_owner(self._exits.cluster, pod), self._run
            if run.deletions[workload] < _MOST_DELETIONS * max(run.first_sizes.get(workload, 1), 1):
                doing = f"deleted the Pending pod {'/'.join(key_of(pod))}, so that it gets the affinity"
                yield (requests.delete(self._seen.unscheduled[key_of(pod)]), doing), workload

    def evictions(self) -> Writes:
        run, exits, cluster = self._run, self._exits, self._exits.cluster
        leaving = {key_of(pod): pod for pod in exits.pods if run.evict and not is_terminating(pod)}
        for key, pod in list(leaving.items()):
            is_new = turns.uid_of(pod) not in (run.first_pods or ())
            why = "it came to the zone during the shift" if is_new else self._why_it_may_come_back(pod)
            if why := exits.why_it_stays(pod) or why:
                self.staying[key] = why
                del leaving[key]
        lanes = [lane for lane in turns.lanes_of(cluster) if self._is_affected(lane)]
        # What is down gets the room first.
        chosen = [pod for pod in leaving.values() if exits.is_on_dead_node(pod) and self._may_go(pod)]
        if not all(map(exits.is_on_dead_node, leaving.values())):
            turns.reserve_room(lanes, run, self._scenario, exits.replacement)
        for lane in lanes:
            gaps = list(turns.gaps_in(lane, exits.state, run))
            own = [pod for pod in lane.pods if key_of(pod) in leaving and not exits.is_on_dead_node(pod)]
            elsewhere = [each for each in gaps if each.pod not in own]
            if closing := next((each for each in elsewhere if each.is_closing), None):
                self.awaited[full_name(lane.name)] = closing.why
                self.staying |= dict.fromkeys(map(key_of, own), f"its workload can't spare it while {closing.why}")
            elif next_pod := self._next_of(lane, own, gaps):
                chosen.append(next_pod)
        return list(map(turns.evicting, chosen))

    def _why_it_may_come_back(self, pod: Pod) -> str:
        exits = self._exits
        is_open = any(node.ready and not node.cordoned for node in exits.nodes)
        if is_open and not exits.is_on_dead_node(pod) and not exits.route.covers(pod, exits.cluster):
            return "a node of the zone isn't cordoned, and nothing else keeps its replacement out"
        return ""

    def _is_affected(self, lane: turns.Lane) -> bool:
        cluster = self._exits.cluster
        return any(top_owner(cluster, group.sample) in self._run.affected for group in lane.groups)

    def _next_of(self, lane: turns.Lane, own: list[Pod], gaps: list[turns.Gap]) -> Pod | None:
        """The lane's next pod to leave a live node. One that doesn't serve goes first."""
        for pod in sorted(own, key=is_ready):
            if is_ready(pod) and (why := turns.why_none_can_be_spared(gaps, pod, self._exits.cluster, self._run)):
                self.staying[key_of(pod)] = why
            elif self._may_go(pod, lane if not gaps else None):
                return pod
        return None

    def _may_go(self, pod: Pod, whole: turns.Lane | None = None) -> bool:
        cluster, key = self._exits.cluster, key_of(pod)
        refusal = self._run.refusal_of(eviction_of(pod))
        blockers = eviction_blockers(pod, budgets_of(cluster))
        if blocked := next((each for each in blockers if not is_moved_by_operator(each.status, cluster)), None):
            self.staying[key] = blocked.reason
            if whole:  # Its status is behind, or it covers another workload that is moving.
                self.awaited[full_name(whole.name)] = blocked.reason
        elif refusal and not refusal.may_pass:
            self.staying[key] = refusal.message
        elif isinstance(why := self._exits.move(pod, self._scenario), str):
            self.staying[key] = why
        else:
            self.staying[key] = refusal.message if refusal else "the run ended before its turn"
            return True
        return False

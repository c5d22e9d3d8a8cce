"""What each step of a shift would bring back, and what would stay down."""

from collections import Counter
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from zonefix_cluster.disruption.budgets import budgets_of, missing_replicas
from zonefix_cluster.disruption.drainability import eviction_blockers
from zonefix_cluster.operations.shift.exits import Exits
from zonefix_cluster.operations.shift.turns import is_held_by_dead_node, is_stranded_for_now, outlasts_out_of_service
from zonefix_cluster.scheduling.changes import FailZone, after
from zonefix_cluster.scheduling.filters.spread import SpreadReason
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.moves import ReplicaMove
from zonefix_cluster.simulate.replicas import Replica, ReplicaInventory, keeps_name_or_disk
from zonefix_cluster.simulate.simulator import Simulation
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.kinds.pod import Pod, claims_of, is_ready, node_name_of
from zonefix_cluster.snapshot.objects import Reference, is_terminating, key_of, namespace_of
from zonefix_cluster.snapshot.outages import UNREACHABLE, zone_health
from zonefix_cluster.snapshot.workloads import top_owner, workloads_of
from zonefix_core.shift import shifted_from
from zonefix_core.zones import ZONE_KEYS


class Stage(StrEnum):
    """What brings a replica back, the least drastic first."""

    WAITING = "waiting"  # It needs nothing more.
    APPLY = "--apply"
    EVICT = "--evict"
    OUT_OF_SERVICE = "--out-of-service"


class ShiftRow(NamedTuple):
    workload: Reference
    replicas: int
    running: int  # Now.
    needed: int  # The fewest with which it may serve.
    returning: Counter[Stage]  # The replicas that don't run, and surely will.
    moving: int  # The running replicas that `--evict` takes out of the zone.
    tied: int  # The running replicas that a volume or their selectors keep there.
    can_restart: bool  # Whether those would get past the cordon.
    reasons: list[str]  # Why the others stay down, or stay in the zone.

    @property
    def is_down(self) -> bool:
        return self.running < self.needed

    @property
    def running_after(self) -> int:
        return self.running + self.returning.total()

    @property
    def stage(self) -> Stage | None:
        """The last step that it needs."""
        return next((each for each in reversed(Stage) if self.returning[each]), Stage.EVICT if self.moving else None)


def forecast(exits: Exits, moved: Collection[Reference] = ()) -> list[ShiftRow]:
    """A row for each workload that has a pod in the zone, or one that the zone holds up. The worst off are first.

    `moved` names the workloads that had a pod there when a run began.
    """
    cluster, state = exits.cluster, exits.state
    unscheduled = [pod for pod in cluster.all(kinds.POD) if not node_name_of(pod)]
    held = {key_of(pod) for pod in unscheduled if exits.is_held_by_the_zone(pod)}
    there = {key_of(pod): pod for pod in exits.pods}
    remade = [*there.values(), *(pod for pod in unscheduled if key_of(pod) in held)]
    shifted = state.fork()
    shifted.cluster = cluster.with_objects(kinds.POD, [_as_replacement(pod, exits) for pod in remade])
    inventory = ReplicaInventory(shifted)
    staying = {
        key: why for key, pod in there.items() if not exits.is_on_dead_node(pod) and (why := exits.why_it_stays(pod))
    }
    displaced = [
        each
        for each in inventory.replicas
        if (key_of(each.pod) in there and key_of(each.pod) not in staying)
        or (each.is_pending and not is_terminating(each.pod))
    ]
    moves = Simulation(inventory, _start(exits, shifted, displaced), displaced, ()).moves

    rows, affected = [], {*moved, *(top_owner(cluster, pod) for pod in exits.pods)}
    for workload in inventory.workloads:
        row = _Row(exits, held, staying)
        for replica in workload.members:
            row.add(replica, moves.get(replica))
        if missing := sum(map(missing_replicas, workloads_of(cluster)[workload.workload].groups)):
            row.reasons["its controller has yet to make the pod"] += missing
        if row.is_affected or workload.workload in affected or (missing and exits.has_dead_node):
            needed = max(each.enough.least for each in workload.quorums)
            reasons = [
                why if row.reasons.total() == 1 else f"{count:,} {'replica' if count == 1 else 'replicas'}: {why}"
                for why, count in row.reasons.items()
            ]
            rows.append(
                ShiftRow(
                    workload.workload,
                    len(workload.members) + missing,
                    row.running,
                    needed,
                    row.returning,
                    row.moving,
                    row.tied,
                    row.can_restart,
                    reasons,
                )
            )
    return sorted(rows, key=lambda each: (not each.is_down, each.running == each.replicas, each.workload))


def _as_replacement(pod: Pod, exits: Exits) -> Pod:
    """The pod with its replacement's spec. An eviction doesn't ask how long it tolerates a dead node."""
    new = exits.replacement(pod)
    limit = {"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}
    spec = {**new["spec"], "tolerations": [limit, *new["spec"].get("tolerations", ())], "nodeName": node_name_of(pod)}
    return {**new, "spec": spec}  # type: ignore[typeddict-item]


def _start(exits: Exits, shifted: State, displaced: list[Replica]) -> State:
    health = zone_health(exits.cluster).get(exits.zone)
    start = after(exits.cordoned, [FailZone(exits.zone)] if health and health.is_mostly_dead else [])
    start.cluster = shifted.cluster
    for each in displaced:
        start.evict(each.pod)
    return start


class _Row:
    def __init__(self, exits: Exits, held: set[tuple[str, str]], staying: dict[tuple[str, str], str]) -> None:
        self._exits, self._held, self._staying = exits, held, staying
        self.is_affected, self.running, self.moving, self.tied = False, 0, 0, 0
        self.can_restart = True
        self.returning: Counter[Stage] = Counter()
        self.reasons: Counter[str] = Counter()

    def add(self, replica: Replica, move: ReplicaMove | None) -> None:
        exits, key = self._exits, key_of(replica.pod)
        pod = exits.cluster.get(kinds.POD, key[1], key[0]) or replica.pod
        is_there = replica.node is not None and replica.node.zone == exits.zone
        waits_for_disk = not is_ready(pod) and is_held_by_dead_node(pod, exits.cluster)
        # Once a dead node's pod has gone, nothing shows that a Pending one took its place.
        is_of_the_zone = exits.has_dead_node or key in self._held or exits.ties.hold(pod) or _has_zone_spread(pod)
        self.is_affected |= waits_for_disk or exits.was_turned_away(pod) or (replica.is_pending and is_of_the_zone)
        self.running += (runs := is_ready(pod) and not exits.is_on_dead_node(pod))
        why = self._staying.get(key) or (self._why_not_placed(move) if move else "")
        if not why and exits.is_on_dead_node(pod) and outlasts_out_of_service(pod) and exits.why_it_stays(pod):
            why = f"it tolerates a node that is out of service, and {exits.why_it_stays(pod)}"
        if runs and exits.ties.hold(pod):
            self.tied += 1
            self.can_restart &= exits.route.covers(pod, exits.cluster)
        elif runs:
            if why:
                self.reasons[f"stays in the zone, since {why}"] += 1
            self.moving += is_there and not why
        elif why or (replica.is_unready and not waits_for_disk):
            self.reasons[why or "not Ready"] += 1
        elif (stage := self._stage(replica, pod, waits_for_disk=waits_for_disk)) is Stage.OUT_OF_SERVICE and (
            why := self._why_never_freed(pod)
        ):
            self.reasons[why] += 1
        else:
            self.returning[stage] += 1

    def _why_never_freed(self, pod: Pod) -> str:
        guarded, users = self._exits.guarded_nodes, self._exits.cluster.pods_by_claim
        holders = (each for claim in claims_of(pod) for each in users.get((namespace_of(pod), claim), ()))
        if node := next((name for name in map(node_name_of, (pod, *holders)) if name in guarded), None):
            return f"node {node} stays in service, since {guarded[node]}; remove the claim's ownerReference first"
        return ""

    def _stage(self, replica: Replica, pod: Pod, *, waits_for_disk: bool) -> Stage:
        exits = self._exits
        if waits_for_disk:
            return Stage.OUT_OF_SERVICE
        if not exits.is_on_dead_node(pod):
            return Stage.APPLY if key_of(pod) in self._held else Stage.WAITING
        if not is_stranded_for_now(pod, exits.cluster):
            return Stage.WAITING
        is_refused = exits.why_it_stays(pod) or eviction_blockers(pod, budgets_of(exits.cluster))
        return Stage.OUT_OF_SERVICE if is_refused or is_terminating(pod) or keeps_name_or_disk(replica) else Stage.EVICT

    def _why_not_placed(self, move: ReplicaMove) -> str:
        spreads = move.fit.constraints(SpreadReason) if move.fit else []
        counts_the_zone = any(self._exits.zone in spread.counts for spread, _ in spreads)
        if counts_the_zone and not shifted_from(move.replica.pod):
            return "its hard spread waits for this zone, and no webhook or admission policy is there to change that"
        return str(move.doubt or move.blocker or "")


def _has_zone_spread(pod: Pod) -> bool:
    return any(each["topologyKey"] in ZONE_KEYS for each in pod["spec"].get("topologySpreadConstraints", ()))

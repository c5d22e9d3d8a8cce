"""Disruption budgets, as the Eviction API applies them to a drain."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from zonefix_cluster.scheduling.bindings import Bindings
from zonefix_cluster.scheduling.pod_query import PodSelector
from zonefix_cluster.simulate.drains import Drain
from zonefix_cluster.simulate.quorums import Quorum
from zonefix_cluster.simulate.replicas import Census, Replica
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.kinds.budget import Budget, computed_status
from zonefix_cluster.snapshot.objects import key_of, name_of, namespace_of, phase_of


@dataclass(frozen=True, eq=False)
class BudgetStatus:
    """A budget as the disruption controller sees it, and the replicas that it covers."""

    budget: Budget
    replicas: list[Replica]
    current_healthy: int
    desired_healthy: int
    disruptions_allowed: int  # How many may be evicted at once.


class Blockage(Enum):
    NONE_ALLOWED = auto()
    UNREADY_KEPT = auto()  # It is short already, and then guards the pods that aren't Ready too.
    OVERLAP = auto()
    USED_UP = auto()  # By evicted replicas that can't start again.
    MAY_BE_USED_UP = auto()


class Blocked(NamedTuple):
    status: BudgetStatus
    why: Blockage
    stuck: int = 0  # How many evicted replicas can't, or may not, start again.
    other: BudgetStatus | None = None  # One that covers the same pod.

    @property
    def is_certain(self) -> bool:
        return self.why is not Blockage.MAY_BE_USED_UP

    @property
    def reason(self) -> str:
        status = self.status
        healthy, desired = status.current_healthy, status.desired_healthy
        match self.why:
            case Blockage.NONE_ALLOWED:
                return f"the budget allows no eviction, with {healthy:,} healthy and {desired:,} required"
            case Blockage.UNREADY_KEPT:
                return "the budget isn't met, so it refuses to evict even the pods that aren't Ready"
            case Blockage.OVERLAP:
                other = name_of(self.other.budget) if self.other else ""
                return f"the budget {other} covers the same pod, and a pod under two budgets can't be evicted"
        allows = f"the budget allows {status.disruptions_allowed:,} to be evicted at a time"
        if self.why is Blockage.USED_UP:
            return f"{allows}, and {self.stuck:,} can't start again during the drain"
        return f"{allows}, and {self.stuck:,} may not start again, which would stop the evictions that follow"


class Budgets:
    def __init__(self, census: Census, new_pods: Collection[tuple[str, str]]) -> None:
        self._statuses: dict[Replica, list[BudgetStatus]] = {}
        # Each replica is filed as if it were alone on a node, so that the nodes in an answer are replicas.
        index = Bindings(census.state.cluster)
        for position, replica in enumerate(census.replicas):
            index.add(replica.pod, position)
        for budget in census.state.cluster.all(kinds.BUDGET):
            selector = PodSelector(budget.get("spec", {}).get("selector"), (namespace_of(budget),))
            covered = [census.replicas[position] for position in index.occupancy([selector]).with_at_least(1)]
            status = _status_of(budget, covered, new_pods)
            for replica in covered:
                self._statuses.setdefault(replica, []).append(status)

    def cover(self, replicas: Collection[Replica]) -> bool:
        return any(each in self._statuses for each in replicas)

    def kept_running(self, census: Census) -> dict[Quorum, int]:
        """How many of each quorum a drain leaves running. To get anywhere, it must take at least one."""
        kept: dict[Quorum, int] = {}
        for quorum, members in census.by_quorum.items():
            for status in self._statuses.get(members[0], ()):
                if all(status in self._statuses.get(each, ()) for each in members):
                    running = sum(each.runs for each in members)
                    kept[quorum] = max(kept.get(quorum, 0), running - max(status.disruptions_allowed, 1))
        return kept

    def blocking(self, drain: Drain, evicted: Collection[Replica]) -> Iterator[Blocked]:
        by_budget: dict[BudgetStatus, list[Replica]] = {}
        for replica in evicted:
            if phase_of(replica.pod) != "Pending":  # The API server evicts those without looking at a budget.
                for status in self._statuses.get(replica, ()):
                    by_budget.setdefault(status, []).append(replica)
        for status, replicas in by_budget.items():
            if other := next((each for one in replicas for each in self._statuses[one] if each is not status), None):
                yield Blocked(status, Blockage.OVERLAP, other=other)
            elif blocked := _blocked(status, replicas, drain):
                yield blocked


def _blocked(status: BudgetStatus, evicted: list[Replica], drain: Drain) -> Blocked | None:
    healthy = [drain.moves[each] for each in evicted if each.runs]
    if healthy and status.disruptions_allowed < 1:
        return Blocked(status, Blockage.NONE_ALLOWED)
    spares_unready = status.budget.get("spec", {}).get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
    if len(healthy) < len(evicted) and status.current_healthy < status.desired_healthy and not spares_unready:
        return Blocked(status, Blockage.UNREADY_KEPT)
    if (stuck := sum(each.is_surely_stuck for each in healthy)) > status.disruptions_allowed:
        return Blocked(status, Blockage.USED_UP, stuck)
    at_risk = sum(bool(each.stuck or (each.doubt and not each.doubt.is_counted)) for each in healthy)
    holds_up_others = (
        at_risk == status.disruptions_allowed and at_risk < len(healthy) and not _are_alike(evicted, drain)
    )
    if at_risk > status.disruptions_allowed or holds_up_others:
        return Blocked(status, Blockage.MAY_BE_USED_UP, at_risk)
    return None


def _are_alike(replicas: list[Replica], drain: Drain) -> bool:
    """Then those that find no place are the last to be evicted, and hold up no other."""
    return any({move.replica for move in batch.moves}.issuperset(replicas) for batch in drain.best.batches)


def _status_of(budget: Budget, covered: list[Replica], new_pods: Collection[tuple[str, str]]) -> BudgetStatus:
    healthy = sum(each.runs or key_of(each.pod) in new_pods for each in covered)
    status = computed_status(budget, healthy=healthy, expected=_expected_pods(covered))
    stored = budget.get("status", {})
    # Until the disruption controller has seen its pods, a budget's status is all zeros.
    is_stale = stored.get("expectedPods") == 0 or any(key_of(each.pod) in new_pods for each in covered)
    if not is_stale and "disruptionsAllowed" in stored:
        status.update(stored)
    return BudgetStatus(
        budget, covered, status["currentHealthy"], status["desiredHealthy"], status["disruptionsAllowed"]
    )


def _expected_pods(covered: list[Replica]) -> int:
    expected = len(covered)
    for group in {each.group.reference: each.group for each in covered}.values():
        if group.controller:
            expected += max(group.controller.get("spec", {}).get("replicas", 0) - len(group.pods), 0)
    return expected

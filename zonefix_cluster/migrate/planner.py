"""Planning the migration of some claims, and the order of their replicas."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from zonefix_cluster.migrate.claim_planner import ClaimPlanner
from zonefix_cluster.migrate.placement import Placement, Verdict
from zonefix_cluster.migrate.plan import Action, LiveFacts, Plan, Replica
from zonefix_cluster.migrate.record import Aim
from zonefix_cluster.migrate.users import users_of
from zonefix_cluster.operations import replicas
from zonefix_cluster.operations.steps import Status
from zonefix_cluster.operations.targets import Selected
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.kinds.claim import volume_name_of


def plan_replicas(cluster: Cluster, aim: Aim, live: LiveFacts | None, selected: Sequence[Selected]) -> list[Replica]:
    """In the order in which they move: stuck replicas first, since a Ready one waits for all the others."""
    plans = {plan.key: plan for plan in map(ClaimPlanner(cluster, aim, live).plan, selected)}
    grouped = _by_replica(cluster, plans.values())
    grouped.sort(key=lambda replica: any(map(replicas.is_ready, users_of(cluster, *replica[0].key).pods)))
    placement = Placement(cluster)
    return [_placed(cluster, replica, placement) for replica in grouped]


def _by_replica(cluster: Cluster, plans: Iterable[Plan]) -> list[Replica]:
    grouped: list[Replica] = []
    for plan in plans:
        of_its_pods = {(plan.namespace, name) for name in users_of(cluster, *plan.key).claims}
        joined: Replica = []
        others = []
        for replica in grouped:
            if any(each.key in of_its_pods for each in replica):
                joined += replica
            else:
                others.append(replica)
        grouped = [*others, [*joined, plan]]
    return grouped


def _placed(cluster: Cluster, replica: Replica, placement: Placement) -> Replica:
    """With the model's verdict on whether its pod could run afterwards."""
    moves, users = [], []
    for plan in replica:
        claim = cluster.get(kinds.CLAIM, plan.name, plan.namespace)
        if claim and plan.after and (volume := cluster.get(kinds.VOLUME, volume_name_of(claim))):
            moves.append((volume, plan.after))
            users.append(users_of(cluster, *plan.key))
    returning = next((each.returning for each in users if each.returning), None)
    if returning is None:
        return replica
    verdict = placement.move(returning, [pod for each in users for pod in each.pods], moves)
    return [_judged(plan, verdict) if plan.action is Action.COPY else plan for plan in replica]


def _judged(plan: Plan, verdict: Verdict) -> Plan:
    if verdict.obstacle:
        return plan.left_as_it_is(Action.MANUAL, Status.SKIPPED, verdict.obstacle)
    return replace(plan, warnings=(*plan.warnings, verdict.warning)) if verdict.warning else plan

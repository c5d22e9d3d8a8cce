"""What a planned change would do: objects are added first, then pools are removed, and then pools are upgraded."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from zonefix_cluster.scheduling.autoscalers import cluster_autoscaler_of, karpenter_of
from zonefix_cluster.scheduling.changes import Cordon, PutAgentPool, RemovePool, StopScaling, after
from zonefix_cluster.scheduling.node_info import NodeInfo, Pool, PoolKind
from zonefix_cluster.scheduling.node_set import NodeSet
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.additions import Changed
from zonefix_cluster.simulate.availability import Aftermath
from zonefix_cluster.simulate.budgets import Blocked, Budgets, BudgetStatus
from zonefix_cluster.simulate.drains import Drain, NewNodes, drain
from zonefix_cluster.simulate.fates import Fate, worst_first
from zonefix_cluster.simulate.quorums import Quorum
from zonefix_cluster.simulate.replicas import Census, Replica, in_ordinal_order
from zonefix_cluster.snapshot.agent_pools import SIZE_KEY, AgentPool, agent_pool
from zonefix_cluster.snapshot.aks import PoolRecord
from zonefix_cluster.snapshot.geography import zone_of
from zonefix_cluster.snapshot.objects import key_of, labels_of

MOST_NODES_IN_POOL = 1_000  # AKS's limit.
_DEFAULT_COUNT = 3  # That of az aks nodepool add.


class Plan(NamedTuple):
    changed: Changed
    added: Sequence[PoolRecord] = ()
    removed: Sequence[Pool] = ()
    upgraded: Sequence[Pool] = ()
    has_additions: bool = False


class WhatIf(NamedTuple):
    fates: list[Fate]  # Worst first. They are what happens if no budget stops the drain.
    blocked: list[Blocked]


def pools_of(state: State) -> list[Pool]:
    agent_pools = (Pool(PoolKind.AGENT_POOL, name) for name in cluster_autoscaler_of(state).pools)
    node_pools = (each.pool for each in karpenter_of(state).pools.values())
    return sorted({*agent_pools, *node_pools, *state.nodes.by_pool.groups}, key=lambda each: (each.name, each.kind))


def what_if(state: State, plan: Plan) -> WhatIf:
    """The state must be that of the plan's cluster. Raises InputError."""
    census = Census(state)
    budgets = Budgets(census, plan.changed.restarted)
    removal, blocked = _remove(census, plan, budgets)
    protected = budgets.kept_running(census) | _kept_by_rollouts(census, plan.changed)
    aftermath = Aftermath(census, removal.best.start, removal.moves, removal.threats, protected)
    fates = {each.workload: Fate(each, aftermath) for each in census.workloads}

    by_workload = {each.workload: each for each in census.workloads}
    unsettled = {replica: move for replica, move in removal.moves.items() if move.stuck or move.doubt}
    for one in _upgrade(census, removal.best.end, plan.upgraded):
        blocked += budgets.blocking(one, one.moves)
        moves, threats = ChainMap(one.moves, unsettled), ChainMap(one.threats, removal.threats)
        aftermath = Aftermath(census, one.best.start, moves, threats, protected, is_upgrade=True)
        for workload in {each.workload for each in (*one.moves, *one.threats)}:
            fate = Fate(by_workload[workload], aftermath)
            fates[workload] = min(fates[workload], fate, key=lambda each: (each.severity, each.surviving))
    return WhatIf(worst_first(list(fates.values())), _one_for_each_budget(blocked))


def _remove(census: Census, plan: Plan, budgets: Budgets) -> tuple[Drain, list[Blocked]]:
    state = census.state
    recreated = list(_recreated(state, plan))
    removed = [*plan.removed, *(Pool(PoolKind.AGENT_POOL, each.name) for each in recreated)]
    nodes = NodeSet.union(state.nodes.by_pool[pool] for pool in removed) & state.nodes.existing
    evicted = {each for each in census.replicas if each.node and each.node.position in nodes}
    restarted = {each for each in census.replicas if key_of(each.pod) in plan.changed.restarted}
    retried = set(census.pending) - restarted if plan.has_additions else set()  # What is added may give them a place.
    displaced = [each for each in census.replicas if each in evicted or each in restarted or each in retried]
    gone = after(state, [*map(RemovePool, removed), *map(PutAgentPool, recreated)])
    new = list(_new_nodes(gone, plan.added))
    removal = drain(census, gone, displaced, new, census.pending)
    for each in retried:
        if removal.moves[each].stuck:
            del removal.moves[each]
    if not budgets.cover(evicted):
        return removal, []
    # Until its drain is over a node is only cordoned, and a hard spread goes on counting it.
    cordon = Cordon(tuple(node.name for node in state.nodes.each(nodes)))
    cordoned = after(state, [cordon, *map(StopScaling, removed), *map(PutAgentPool, recreated)])
    meanwhile = drain(census, cordoned, displaced, new, census.pending)
    return removal, list(budgets.blocking(meanwhile, [each for each in displaced if each in evicted]))


def _recreated(state: State, plan: Plan) -> Iterator[AgentPool]:
    """The added pools that take the name of one which has to go first."""
    for record in plan.added:
        old = cluster_autoscaler_of(state).pools[record["name"]]
        if Pool(PoolKind.AGENT_POOL, old.name) in plan.removed or _has_outdated_nodes(old):
            # The state has lost the old nodes from its count, and would lose them twice.
            yield replace(agent_pool(state.cluster, old.name, [], record, None), count=len(old.nodes))


def _has_outdated_nodes(pool: AgentPool) -> bool:
    """AKS can't change a pool's zones or size in place."""
    for labels in map(labels_of, pool.nodes):
        if zone_of(labels) not in pool.zones or labels.get(SIZE_KEY, pool.vm_size).lower() != pool.vm_size.lower():
            return True
    return False


def _new_nodes(state: State, records: Sequence[PoolRecord]) -> Iterator[NewNodes]:
    for record in records:
        pool = cluster_autoscaler_of(state).pools[record["name"]]
        unstated = record.get("minCount", 0) if pool.scales else _DEFAULT_COUNT
        count = min(record.get("count", unstated), MOST_NODES_IN_POOL)
        yield NewNodes(pool, max(count - len(pool.nodes), 0))


def _upgrade(census: Census, state: State, pools: Sequence[Pool]) -> Iterator[Drain]:
    """Each node comes back before the next is drained, so each drain starts from the same room."""
    for pool in pools:
        # Karpenter has no surge node: it launches what the pods need.
        surging = cluster_autoscaler_of(state).pools.get(pool.name) if pool.kind is PoolKind.AGENT_POOL else None
        for node in state.nodes.each(state.nodes.by_pool[pool] & census.state.nodes.existing):
            if not (evicted := _replicas_on(node, census, state)):
                continue
            cordoned = after(state, [Cordon((node.name,))])
            one = drain(census, cordoned, evicted, [])
            if surging and not one.is_smooth:
                one = drain(census, cordoned, evicted, [NewNodes(surging, 1, is_surge=True)])
            yield one


def _replicas_on(node: NodeInfo, census: Census, state: State) -> list[Replica]:
    return sorted(
        filter(None, map(census.of, state.pods_on(node))),
        key=lambda each: (each.group.reference, in_ordinal_order(each.pod)),
    )


def _kept_by_rollouts(census: Census, changed: Changed) -> dict[Quorum, int]:
    """A new workload has no service to interrupt, and one that is replaced rolls over."""
    kept = {}
    for quorum, (first, *_) in census.by_quorum.items():
        if first.is_pending and key_of(first.pod) in changed.restarted:
            kept[quorum] = quorum.size
            if first.group.controller and first.group.reference in changed.replaced:
                if first.group.controller.get("spec", {}).get("strategy", {}).get("type") == "Recreate":
                    kept[quorum] = 0
                elif first.group.reference.kind != "Deployment":
                    kept[quorum] -= 1
    return kept


def _one_for_each_budget(blocked: list[Blocked]) -> list[Blocked]:
    surest: dict[BudgetStatus, Blocked] = {}
    for each in sorted(blocked, key=lambda each: not each.is_certain):
        surest.setdefault(each.status, each)
    return sorted(surest.values(), key=lambda each: key_of(each.status.budget))

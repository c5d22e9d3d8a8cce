"""Proofs that a replica finds room in whatever order the others are placed, and on whatever nodes.

A replica is crowded out only if every node that it could use is filled past the point where it fits. Each proof
weighs what it would take to fill them all against all that the competing replicas request. A proof may fail although
there is always room, but never the other way round.
"""

import math
from collections import Counter
from collections.abc import Callable

from zonefix_cluster.scheduling.amounts import Amounts
from zonefix_cluster.scheduling.node_set import NO_NODES, NodeSet
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.moves import ATTACHABLE

Demand = tuple[tuple[str, int], ...]

_FEW_NODES = 16  # Up to so many, it is worth asking about each alone.
_ROUNDING = 1e-9


class Crowd:
    """All the replicas that may take room."""

    def __init__(self, state: State) -> None:
        """The state must be the one from before any is placed."""
        self._state = state
        self._claims: dict[tuple[NodeSet, int], Counter[Demand]] = {}
        self._free: dict[tuple[str, int], float] = {}
        self._measures: dict[object, list[_Measure]] = {}

    def add(self, candidates: NodeSet, demand: Amounts, priority: int, count: int) -> None:
        if candidates and count:
            self._claims.setdefault((candidates, priority), Counter())[_as_key(demand)] += count
            self._measures.clear()

    def shortfall(self, nodes: NodeSet, within: NodeSet, demand: Amounts, priority: int, closed: int = 0) -> float:
        """How many replicas with this demand would have to leave the crowd for the rest to be sure of a place.

        It is about `nodes`, of which any `closed` may be lost to other constraints. `within` is a larger set that
        other questions share. Replicas of a lower priority are taken to come later.
        """
        if len(nodes) <= closed:
            return math.inf
        if len(nodes) <= _FEW_NODES:
            within = nodes
        least = self._shortfall(within, within - nodes, demand, priority, closed)
        if least > 0 and 1 < len(nodes) <= _FEW_NODES:
            alone = sorted(self._shortfall(NodeSet.of(each), NO_NODES, demand, priority, 0) for each in nodes)
            least = min(least, alone[closed])
        return least

    def _shortfall(self, nodes: NodeSet, without: NodeSet, demand: Amounts, priority: int, closed: int) -> float:
        question = nodes, _as_key(demand), priority
        if question not in self._measures:
            self._measures[question] = self._measured(nodes, demand, priority)
        return min(each.shortfall(without, closed) for each in self._measures[question])

    def _measured(self, nodes: NodeSet, demand: Amounts, priority: int) -> list["_Measure"]:
        crowd: Counter[Demand] = Counter()
        for (candidates, theirs), demands in self._claims.items():
            if theirs >= priority and candidates & nodes:
                crowd.update(demands)
        rivals = [({name: amount for name, amount in each if name in demand}, count) for each, count in crowd.items()]
        # How much of each resource the others must take for the replica not to fit.
        to_fill = {
            name: {node: max(self._free_on(name, node) - amount + 1, 0) for node in nodes}
            for name, amount in demand.items()
        }
        total = {name: sum(each.get(name, 0) * count for each, count in rivals) for name in demand}
        scarce = [name for name in demand if min(to_fill[name].values()) <= total[name]] or ["pods"]
        largest = {name: max([demand[name], *(each.get(name, 0) for each, _ in rivals)]) for name in scarce}
        supply = {name: sum(filter(math.isfinite, to_fill[name].values())) or 1 for name in scarce}

        def share(amounts: Amounts) -> float:
            return max(amounts.get(name, 0) / supply[name] for name in scarce)

        def in_pods(node: int) -> float:
            count = min(to_fill[name][node] / largest[name] for name in scarce)
            return math.ceil(count) if math.isfinite(count) else count

        def in_shares(node: int) -> float:
            return min(to_fill[name][node] / supply[name] for name in scarce)

        return [
            _Measure(nodes, in_pods, crowd.total(), 1),
            _Measure(nodes, in_shares, sum(share(each) * count for each, count in rivals), share(demand)),
        ]

    def _free_on(self, resource: str, node: int) -> float:
        if (resource, node) not in self._free:
            capacity = self._state.capacity
            if resource.startswith(ATTACHABLE):
                free = capacity.free_slots(node, resource.removeprefix(ATTACHABLE))
            else:
                amounts = capacity.free(node)
                free = None if amounts is None else amounts.get(resource, 0)
            self._free[resource, node] = math.inf if free is None else free
        return self._free[resource, node]


class _Measure:
    """One way to weigh replicas, under which filling a node takes at least its `cost`."""

    def __init__(self, nodes: NodeSet, cost: Callable[[int], float], of_crowd: float, of_one: float) -> None:
        # A node that can't be filled costs more than the whole crowd, which keeps the sums finite.
        self._costs = {node: min(cost(node), of_crowd + of_one) for node in nodes}
        self._dearest = sorted(self._costs, key=self._costs.__getitem__, reverse=True)
        self._total = sum(self._costs.values())
        self._of_crowd, self._of_one = of_crowd, of_one

    def shortfall(self, without: NodeSet, closed: int) -> int:
        cost = self._total - sum(self._costs[node] for node in without)
        if closed:
            kept = [node for node in self._dearest[: closed + len(without)] if node not in without]
            cost -= sum(self._costs[node] for node in kept[:closed])
        # The last replica has a place if the crowd without it weighs less than the cost.
        return max(math.floor((self._of_crowd - cost) / self._of_one + _ROUNDING * len(self._costs)), 0)


def _as_key(demand: Amounts) -> Demand:
    return tuple(sorted(demand.items()))

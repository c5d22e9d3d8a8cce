"""Whether the places that a batch got in one placement would be its own in any other."""

import math
from collections.abc import Iterator

from zonefix_cluster.scheduling.autoscalers.interface import Likelihood
from zonefix_cluster.scheduling.filters.pod_affinity import PodAffinity
from zonefix_cluster.scheduling.filters.spread import Spread
from zonefix_cluster.scheduling.filters.status import Reason
from zonefix_cluster.scheduling.fit import ROOM, Fit
from zonefix_cluster.scheduling.node_info import Pool
from zonefix_cluster.scheduling.node_set import NodeSet
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.crowding import Crowd
from zonefix_cluster.simulate.doubts import Doubt, OrderAmongPeers, OrderDecides
from zonefix_cluster.simulate.moves import Batch, Move
from zonefix_cluster.simulate.peers import Link, Peers
from zonefix_cluster.simulate.placement import Placement
from zonefix_core.selectors import HOSTNAME_KEY


class Promises:
    def __init__(self, start: State, placement: Placement, crowd: Crowd, peers: Peers, contested: set[Pool]) -> None:
        """`contested` has the pools whose limit keeps out a replica that might have come first."""
        self._start, self._placement, self._crowd, self._peers = start, placement, crowd, peers
        self._contested = contested
        self._turns = {move: turn for turn, move in enumerate(placement.placed)}

    def doubts(self, batch: Batch) -> Iterator[tuple[Move, Doubt]]:
        links = [*self._peers.repelling(batch), *self._peers.spreading(batch)]
        leaders = [each for each in self._peers.leading(batch) if each.batches]
        rivals = self._rivals(batch, links)
        keys = {each.key for each in links if batch in each.batches} if len(batch.moves) > 1 else set()
        for earlier, move in enumerate(placed := batch.placed):
            node, fit = self._placement.placed[move]
            later = {key: sum(self._comes_after(each, move) for each in moves) for key, moves in rivals.items()}
            nodes = self._choice(batch, fit)
            if any(count and self._domains_open(key, fit, nodes) <= count for key, count in later.items()) or (
                leaders and not self._can_follow(batch, leaders)
            ):
                yield move, OrderAmongPeers()
            elif node.position in self._start.nodes.existing or nodes:
                # Its siblings that come later, or went elsewhere, take no room from it.
                elsewhere = batch.contenders - 1 - earlier
                if keys or later:
                    elsewhere += sum(each.node.position not in nodes for each in placed[:earlier] if each.node)
                if self._shortfall(batch, move, nodes, keys, later) > elsewhere and not self._node_would_come(fit):
                    yield move, OrderDecides()
            elif node.pool in self._contested:
                yield move, OrderDecides()

    def _rivals(self, batch: Batch, links: list[Link]) -> dict[str, set[Move]]:
        """The replicas of other batches that could close one of its domains, by topology key."""
        rivals: dict[str, set[Move]] = {}
        for key, others in links:
            for other in others:
                if other is not batch and self._domains_of(other, key) & self._domains_of(batch, key):
                    rivals.setdefault(key, set()).update(each for each in other.moves if not each.is_surely_stuck)
        return rivals

    def _domains_of(self, batch: Batch, key: str) -> NodeSet:
        nodes = self._start.nodes
        return nodes.domains(key).widened(batch.reach | batch.first.allowed & nodes.templates)

    def _comes_after(self, rival: Move, move: Move) -> bool:
        """Whether it came later in this placement, and could come first in another."""
        is_later = self._turns.get(rival, math.inf) > self._turns[move]
        return is_later and rival.replica.priority >= move.replica.priority

    def _choice(self, batch: Batch, fit: Fit) -> NodeSet:
        """The nodes that it could have had at its turn, had the others taken no room."""
        return fit.ignoring(*ROOM) & batch.reach

    def _domains_open(self, key: str, fit: Fit, nodes: NodeSet) -> float:
        if self._node_would_come(fit):
            if key == HOSTNAME_KEY:
                return math.inf
            nodes |= NodeSet.union(each.templates for each in fit.scale_ups if each.likelihood is Likelihood.WILL)
        return len(nodes) if key == HOSTNAME_KEY else len(self._start.nodes.domains(key).values_in(nodes))

    def _shortfall(self, batch: Batch, move: Move, nodes: NodeSet, keys: set[str], later: dict[str, int]) -> float:
        within = batch.reach
        parts = [within]
        for key in {*keys, *later} - {HOSTNAME_KEY}:
            # Its peers may take any domain, so it can count on no more than one.
            domains = self._start.nodes.domains(key)
            if later.get(key):
                parts = [part & group for part in parts for group in domains.groups.values() if part & group & nodes]
            elif move.node:
                parts = [part & domains[move.node.labels.get(key, "")] for part in parts]
        closed = later.get(HOSTNAME_KEY, 0)
        each_part = (self._crowd.shortfall(nodes & part, part, batch.demand, _rank(batch), closed) for part in parts)
        return max(each_part, default=math.inf)

    def _can_follow(self, batch: Batch, leaders: list[Link]) -> bool:
        """Whether there is room for the whole batch in every domain where the pods that it runs with may go."""
        own = batch.first.ignoring(PodAffinity, Spread) & batch.reach
        for key, others in leaders:
            if _allowed_at_first(batch, PodAffinity) and batch not in others:
                continue  # Some of those pods stay where they are.
            for other in (each for each in others if each.placed):
                if other is not batch and any(move.doubt for move in other.moves):
                    return False
                groups = self._start.nodes.domains(key).groups.values()
                for part in (own & group for group in groups if group & other.reach):
                    if self._crowd.shortfall(part, part, batch.demand, _rank(batch)) > 0:
                        return False
        return True

    def _node_would_come(self, fit: Fit) -> bool:
        """Whether an autoscaler would add a node for it, even after all the nodes that this placement added."""
        if not fit.allowed & self._start.nodes.templates:
            return False
        sure = (each for each in fit.scale_ups if each.likelihood is Likelihood.WILL)
        return any(each.pool not in self._contested and each.templates - self._start.nodes.non_zonal for each in sure)


def _allowed_at_first(batch: Batch, kind: type[Reason]) -> bool:
    return bool(batch.first.by(kind) & batch.reach)


def _rank(batch: Batch) -> float:
    """A pod that can't preempt is kept out by any that happens to come first."""
    return -math.inf if batch.replica.pod["spec"].get("preemptionPolicy") == "Never" else batch.replica.priority

"""Whether the places that a batch got in one placement would be its own in any other."""

import math
from collections import Counter
from collections.abc import Iterator

from zonefix_cluster.scheduling.autoscalers.interface import Likelihood
from zonefix_cluster.scheduling.filters.pod_affinity import PodAffinity
from zonefix_cluster.scheduling.fit import ROOM, Fit
from zonefix_cluster.scheduling.node_info import NodeInfo, Pool
from zonefix_cluster.scheduling.node_set import NO_NODES, NodeSet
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

    def doubts(self, batch: Batch) -> Iterator[tuple[Move, Doubt]]:
        if not (placed := batch.placed):
            return
        links = [*self._peers.repelling(batch), *self._peers.spreading(batch)]
        own_keys = {each.key for each in links if batch in each.batches} if len(batch.moves) > 1 else set()
        rivals, reliable = self._rivals(batch, links), self._without_leaders(batch)
        if not (own_keys or self._doubt(batch, placed[-1], placed[:-1], own_keys, rivals, reliable)):
            return  # They all ask for the same nodes, so if the last is sure of one, all are.
        doubt: Doubt | None = None
        for earlier, move in enumerate(placed):
            # Where siblings constrain each other, none is surer than those before it.
            if not (doubt and own_keys):
                doubt = self._doubt(batch, move, placed[:earlier], own_keys, rivals, reliable)
            if doubt:
                yield move, doubt

    def _doubt(
        self, batch: Batch, move: Move, earlier: list[Move], own_keys: set[str], rivals: Counter[str], reliable: NodeSet
    ) -> Doubt | None:
        node, fit, taken = self._placement.placed[move]
        needs_no_room = batch.contenders - 1 - len(earlier)  # Its siblings that come later.
        if rivals:
            # Each rival, and each sibling before it, may close any one of the domains that it had at first.
            closed = rivals + Counter(dict.fromkeys(own_keys, len(earlier)))
            nodes = batch.first.ignoring(*ROOM, PodAffinity) & batch.candidates & reliable
            if any(self._domains_open(key, fit, nodes) <= count for key, count in closed.items()):
                return OrderAmongPeers()
        else:
            closed = rivals
            nodes = (fit.ignoring(*ROOM) & batch.candidates & reliable) - taken
            if own_keys:
                needs_no_room += sum(each.node.position not in nodes for each in earlier if each.node)
        if not nodes and not batch.candidates <= reliable:
            return OrderAmongPeers()
        if not nodes and node.position not in self._start.nodes.existing:
            return OrderDecides() if node.pool in self._contested else None
        if self._shortfall(batch, node, nodes, own_keys, closed) > needs_no_room and not self._node_would_come(fit):
            return OrderDecides()
        return None

    def _rivals(self, batch: Batch, links: list[Link]) -> Counter[str]:
        """How many replicas of other batches could come first and close one of its domains, by topology key."""
        rivals: Counter[str] = Counter()
        for key, other in {(key, other) for key, others in links for other in others if other is not batch}:
            could_come_first = other.replica.priority >= batch.replica.priority
            if could_come_first and other.contenders and self._domains_of(other, key) & self._domains_of(batch, key):
                rivals[key] += other.contenders
        return rivals

    def _domains_of(self, batch: Batch, key: str) -> NodeSet:
        nodes = self._start.nodes
        return nodes.domains(key).widened(batch.candidates | batch.first.allowed & nodes.templates)

    def _domains_open(self, key: str, fit: Fit, nodes: NodeSet) -> float:
        if self._node_would_come(fit):
            if key == HOSTNAME_KEY:
                return math.inf
            nodes |= NodeSet.union(each.templates for each in fit.scale_ups if each.likelihood is Likelihood.WILL)
        return len(nodes) if key == HOSTNAME_KEY else len(self._start.nodes.domains(key).values_in(nodes))

    def _shortfall(self, batch: Batch, node: NodeInfo, nodes: NodeSet, keys: set[str], closed: Counter[str]) -> float:
        parts = [batch.candidates]
        for key in {*keys, *closed} - {HOSTNAME_KEY}:
            # Its peers may leave it any one domain, so it can't count on the room in several.
            domains = self._start.nodes.domains(key)
            if closed[key]:
                parts = [part & group for part in parts for group in domains.groups.values() if part & group & nodes]
            else:
                parts = [part & domains[node.labels.get(key, "")] for part in parts]
        priority, hosts = batch.replica.priority, closed[HOSTNAME_KEY]
        each_part = (self._crowd.shortfall(nodes & part, part, batch.demand, priority, hosts) for part in parts)
        return max(each_part, default=math.inf)

    def _without_leaders(self, batch: Batch) -> NodeSet:
        """The nodes that it can count on, wherever the displaced pods that it must run with go."""
        everywhere = self._start.nodes.all
        links = [each for each in self._peers.leading(batch) if any(other.placed for other in each.batches)]
        if all(self._can_follow(batch, key, other) for key, others in links for other in others):
            return everywhere
        at_first = batch.first.by(PodAffinity)
        is_first_of_its_group = batch.candidates <= at_first and any(batch in each.batches for each in links)
        return NO_NODES if is_first_of_its_group else at_first

    def _can_follow(self, batch: Batch, key: str, leader: Batch) -> bool:
        """Whether there is room for the whole batch in every domain where the leader may go."""
        if leader is not batch and any(move.doubt for move in leader.moves):
            return False
        own = batch.first.ignoring(PodAffinity) & batch.candidates
        parts = (own & group for group in self._start.nodes.domains(key).groups.values() if group & leader.candidates)
        return all(self._crowd.shortfall(part, part, batch.demand, batch.replica.priority) == 0 for part in parts)

    def _node_would_come(self, fit: Fit) -> bool:
        """Whether an autoscaler would add a node for it, if the others took all the room that there is."""
        if not fit.allowed & self._start.nodes.templates:
            return False
        sure = (each for each in fit.scale_ups if each.likelihood is Likelihood.WILL)
        return any(each.pool not in self._contested and each.templates - self._start.nodes.non_zonal for each in sure)

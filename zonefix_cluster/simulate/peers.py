"""Which displaced replicas matter to each other through a spread, an affinity or an anti-affinity."""

from collections.abc import Iterator
from typing import NamedTuple

from zonefix_cluster.scheduling.bindings import Bindings
from zonefix_cluster.scheduling.filters.pod_affinity import PodAffinity
from zonefix_cluster.scheduling.filters.spread import Spread
from zonefix_cluster.scheduling.node_set import NodeSet
from zonefix_cluster.scheduling.occupancy import Occupancy
from zonefix_cluster.scheduling.pod_query import affinity_terms, anti_affinity_terms, term_selector
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.moves import Batch


class Link(NamedTuple):
    """A constraint on a batch, and the batches that it is about, which may include that one."""

    key: str
    batches: list[Batch]


class Peers:
    def __init__(self, batches: list[Batch], state: State) -> None:
        self._batches = batches
        # Each batch is filed as if it were alone on a node, so that the nodes in an answer are batches.
        self._index = Bindings(state.cluster)
        for position, batch in enumerate(batches):
            self._index.add(batch.replica.pod, position)

    def repelling(self, batch: Batch) -> Iterator[Link]:
        pod = batch.replica.pod
        for term in anti_affinity_terms(pod):
            yield self._link(term["topologyKey"], self._index.occupancy([term_selector(term, pod)]))
        for theirs, occupancy in self._index.repelling(pod):
            yield self._link(theirs.topology_key, occupancy)

    def spreading(self, batch: Batch) -> Iterator[Link]:
        for spread, _ in batch.first.constraints(Spread):
            yield self._link(spread.key, self._index.occupancy([spread.selector]))

    def leading(self, batch: Batch) -> Iterator[Link]:
        """Those that it must run with."""
        pod = batch.replica.pod
        for term in affinity_terms(pod):
            yield self._link(term["topologyKey"], self._index.occupancy([term_selector(term, pod)]))

    def could_open_a_place(self, batch: Batch) -> bool:
        """Whether a peer could, with another place, have let in a replica that wasn't."""
        nodes, first = batch.first.state.nodes, batch.first
        for key, others in self.leading(batch):
            own = first.ignoring(PodAffinity) & batch.candidates
            leaders = (other for other in others if other.placed or (other is not batch and other.first.allowed))
            if any(own & nodes.domains(key).widened(other.candidates) for other in leaders):
                return True
        for spread, _ in first.constraints(Spread):
            others = self._link(spread.key, self._index.occupancy([spread.selector])).batches
            movable = NodeSet.union(other.candidates for other in others if other is not batch and other.placed)
            # They would have to fill the emptiest domain, which raises what the spread allows in the rest.
            if (
                movable
                and first.ignoring(Spread) & batch.candidates
                and _reaches_emptiest(spread, movable | batch.candidates)
            ):
                return True
        return False

    def _link(self, key: str, occupancy: Occupancy) -> Link:
        return Link(key, [self._batches[position] for position in occupancy.with_at_least(1)])


def _reaches_emptiest(spread: Spread, nodes: NodeSet) -> bool:
    domains, fewest = spread.nodes.domains(spread.key), min(spread.counts.values(), default=0)
    return all(domains[domain] & nodes for domain, count in spread.counts.items() if count == fewest)

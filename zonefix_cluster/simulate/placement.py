"""One way in which the displaced replicas could be placed: a favourable one, that uses up room as it goes."""

from collections.abc import Iterable
from typing import NamedTuple

from zonefix_cluster.scheduling.autoscalers import new_node_for
from zonefix_cluster.scheduling.autoscalers.interface import Likelihood
from zonefix_cluster.scheduling.filters.pod_affinity import AntiAffinity, PodAffinity
from zonefix_cluster.scheduling.filters.spread import Spread
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.scheduling.node_set import NO_NODES, NodeSet
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.moves import Batch, Move
from zonefix_cluster.snapshot.objects import key_of
from zonefix_core.selectors import HOSTNAME_KEY


class Placed(NamedTuple):
    node: NodeInfo
    fit: Fit  # At its turn. Only its statuses still hold.
    closed: NodeSet = NO_NODES  # By siblings that were placed since that fit was made.


class Placement:
    """It changes its state, and not the moves."""

    def __init__(self, state: State, *, packs: bool = False) -> None:
        """The scheduler prefers the emptiest node. With `packs` the fullest is taken, which leaves larger gaps."""
        self.state = state
        self.placed: dict[Move, Placed] = {}
        self._packs = packs
        self._original_nodes = (
            state.nodes.existing
        )  # These come first, so that only a replica that needs a new node is on one.
        self._waiting: list[Batch] = []

    def place(self, batches: Iterable[Batch]) -> None:
        """The scheduler tries a Pending pod again when another is placed, so a later call retries those that wait."""
        self._waiting += sorted(
            (each for each in batches if each.first.allowed or each.depends_on_peers), key=_hardest_first
        )
        while self._waiting:
            before = len(self.placed)
            self._waiting = [each for each in self._waiting if not self._place_all(each) and each.depends_on_peers]
            if len(self.placed) == before:
                break

    def count(self, batch: Batch) -> int:
        return sum(move in self.placed for move in batch.moves)

    def _place_all(self, batch: Batch) -> bool:
        waiting = [move for move in reversed(batch.moves) if move not in self.placed]
        while waiting:
            replica = waiting[-1].replica
            fit, nodes = Fit(replica.pod, self.state, replica.volumes), self.state.nodes
            # A zonal node is known to survive an outage, so even one that is still to come beats a non-zonal one.
            preferred = nodes.all - nodes.non_zonal if self.state.failed_zones else nodes.all
            node = self._node_among(preferred, fit) or self._node_among(nodes.all - preferred, fit)
            if node is None:
                return False
            self._bind(waiting.pop(), Placed(node, fit))
            if waiting and _holds_for_siblings(fit):
                self._deal_out(waiting, fit, fit.nodes & preferred & self._original_nodes, NodeSet.of(node.position))
        return True

    def _deal_out(self, waiting: list[Move], fit: Fit, nodes: NodeSet, taken: NodeSet) -> None:
        """One replica to each of the nodes that no sibling has taken, which saves fitting each again."""
        keeps_apart = bool(fit.constraints(AntiAffinity))
        while waiting and (node := self._best(nodes - taken, fit)):
            self._bind(waiting.pop(), Placed(node, fit, taken if keeps_apart else NO_NODES))
            taken |= NodeSet.of(node.position)

    def _bind(self, move: Move, placed: Placed) -> None:
        self.state.bind(move.replica.pod, placed.node)
        self.placed[move] = placed

    def _best(self, nodes: NodeSet, fit: Fit) -> NodeInfo | None:
        if not nodes:
            return None
        return self.state.nodes.first(self.state.capacity.ranked_first(nodes, _main_resource(fit), fullest=self._packs))

    def _node_among(self, among: NodeSet, fit: Fit) -> NodeInfo | None:
        nodes = self.state.nodes
        feasible = fit.nodes & among
        if node := self._best(feasible & self._original_nodes, fit) or self._best(feasible, fit):
            return node
        if not fit.allowed & among:
            return None
        for scale_up in fit.scale_ups:
            if scale_up.likelihood is Likelihood.WILL and (templates := scale_up.templates & among):
                of_pool = nodes.by_pool[scale_up.pool]
                template = min(nodes.each(templates), key=lambda each: len(of_pool & nodes.by_zone[each.zone]))
                return self.state.add_node(new_node_for(fit, template))
        return None


def _holds_for_siblings(fit: Fit) -> bool:
    """Whether placing the pod changes nothing for its siblings on any other node."""
    for _, reason in fit.statuses:
        if isinstance(reason, Spread | PodAffinity):
            return False
        if isinstance(reason, AntiAffinity) and reason.topology_key != HOSTNAME_KEY:
            return False
    users = fit.state.cluster.pods_by_claim
    return all(len(users.get(key_of(each.claim), ())) < 2 for each in fit.info.volumes.found if each.claim)


def _hardest_first(batch: Batch) -> tuple[int, int, int, int]:
    demand = batch.demand
    return -batch.replica.priority, len(batch.candidates), -demand.get("cpu", 0), -demand.get("memory", 0)


def _main_resource(fit: Fit) -> str:
    return next((each for each in ("cpu", "memory") if fit.info.requests.get(each)), "pods")

"""One way in which the displaced replicas could be placed: a favourable one, that uses up room as it goes."""

from collections.abc import Iterable
from typing import NamedTuple

from zonefix_cluster.scheduling.autoscalers import new_node_for
from zonefix_cluster.scheduling.autoscalers.interface import Likelihood
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.scheduling.node_set import NodeSet
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.moves import Batch, Move


class Placed(NamedTuple):
    node: NodeInfo
    fit: Fit  # At its turn. Only its statuses still hold.


class Placement:
    """It changes its state, and not the moves."""

    def __init__(self, state: State, *, packs: bool = False) -> None:
        """The scheduler prefers the emptiest node. With `packs` the fullest is taken, which leaves larger gaps."""
        self.state = state
        self.placed: dict[Move, Placed] = {}
        self._packs = packs
        self._waiting: list[Batch] = []

    def place(self, batches: Iterable[Batch]) -> None:
        """The scheduler tries a Pending pod again when another is placed, so a later call retries those that wait."""
        self._waiting += sorted(
            (each for each in batches if each.first.allowed or each.has_helpers), key=_hardest_first
        )
        while self._waiting:
            before = len(self.placed)
            self._waiting = [each for each in self._waiting if not self._place_all(each) and each.has_helpers]
            if len(self.placed) == before:
                break

    def count(self, batch: Batch) -> int:
        return sum(move in self.placed for move in batch.moves)

    def _place_all(self, batch: Batch) -> bool:
        return all(move in self.placed or self._place(move) for move in batch.moves)

    def _place(self, move: Move) -> bool:
        fit = Fit(move.replica.pod, self.state, move.replica.volumes)
        nodes = self.state.nodes
        # A zonal node is known to have survived an outage, so one that is still to come is better than a non-zonal one.
        preferred = nodes.all - nodes.non_zonal if self.state.failed_zones else nodes.all
        if node := self._node_among(preferred, fit) or self._node_among(nodes.all - preferred, fit):
            self.state.bind(fit.pod, node)
            self.placed[move] = Placed(node, fit)
        return node is not None

    def _node_among(self, among: NodeSet, fit: Fit) -> NodeInfo | None:
        nodes = self.state.nodes
        if there := fit.nodes & among:
            return nodes.first(self.state.capacity.ranked_first(there, _main_resource(fit), fullest=self._packs))
        if not fit.allowed & among:
            return None
        for scale_up in fit.scale_ups:
            if scale_up.likelihood is Likelihood.WILL and (templates := scale_up.templates & among):
                of_pool = nodes.by_pool[scale_up.pool]
                template = min(nodes.each(templates), key=lambda each: len(of_pool & nodes.by_zone[each.zone]))
                return self.state.add_node(new_node_for(fit, template))
        return None


def _hardest_first(batch: Batch) -> tuple[int, int, int, int]:
    demand = batch.demand
    return -batch.replica.priority, len(batch.reach), -demand.get("cpu", 0), -demand.get("memory", 0)


def _main_resource(fit: Fit) -> str:
    return next((each for each in ("cpu", "memory") if fit.info.requests.get(each)), "pods")

"""An amount for each node, kept so that "which nodes have at least this much?" doesn't look at each."""

from collections.abc import Mapping
from typing import NamedTuple

from zonefix_cluster.scheduling.node_set import NO_NODES, NodeSet


class AmountIndex(NamedTuple):
    """`digits[n]` has a bit for each node whose amount has binary digit n set.

    Comparing digit by digit then compares every node at once, and a fork can share the whole index.
    """

    digits: tuple[int, ...] = ()
    unlimited: NodeSet = NO_NODES

    def with_at_least(self, wanted: int) -> NodeSet:
        """`wanted` must be 1 or more."""
        if wanted.bit_length() > len(self.digits):
            return self.unlimited
        enough = -1  # Going by the digits seen so far, from the lowest up. At first that is every node.
        for place, nodes in enumerate(self.digits):
            enough = enough & nodes if wanted >> place & 1 else enough | nodes
        return NodeSet(enough) | self.unlimited

    def with_most(self, among: NodeSet) -> NodeSet:
        """Those of some nodes that have the largest amount."""
        if unlimited := among & self.unlimited:
            return unlimited
        best = among.bits
        for nodes in reversed(self.digits):
            best = best & nodes or best
        return NodeSet(best)

    def with_least(self, among: NodeSet) -> NodeSet:
        best = (among - self.unlimited or among).bits
        for nodes in reversed(self.digits):
            best = best & ~nodes or best
        return NodeSet(best)

    def changed(self, amounts: Mapping[int, int | None]) -> "AmountIndex":
        """With new amounts for the nodes at some positions. None is no limit."""
        if len(amounts) == 1 and None not in amounts.values():
            ((position, amount),) = amounts.items()
            return self._with_one(position, max(amount or 0, 0))
        by_amount: dict[int | None, int] = {}
        for position, amount in amounts.items():
            by_amount[amount] = by_amount.get(amount, 0) | 1 << position
        changed = NodeSet.of(*amounts)
        others = ~changed.bits
        digits = [nodes & others for nodes in self.digits]
        for amount, nodes in by_amount.items():
            if amount is not None and amount > 0:
                digits += [0] * (amount.bit_length() - len(digits))
                for place in range(amount.bit_length()):
                    if amount >> place & 1:
                        digits[place] |= nodes
        return AmountIndex(tuple(digits), self.unlimited - changed | NodeSet(by_amount.get(None, 0)))

    def _with_one(self, position: int, amount: int) -> "AmountIndex":
        """The usual change, when one pod is bound."""
        node, others = 1 << position, ~(1 << position)
        padded = self.digits + (0,) * (amount.bit_length() - len(self.digits))
        digits = [nodes | node if amount >> place & 1 else nodes & others for place, nodes in enumerate(padded)]
        return AmountIndex(tuple(digits), self.unlimited - NodeSet(node))

"""How many of some pods each node has."""

from typing import NamedTuple

from zonefix_cluster.scheduling.node_set import NO_NODES, NodeSet


class Occupancy(NamedTuple):
    """`levels[0]` has the nodes with at least one of the pods, `levels[1]` those with at least two, and so on."""

    levels: tuple[NodeSet, ...] = ()

    def with_at_least(self, count: int) -> NodeSet:
        """`count` must be 1 or more."""
        return self.levels[count - 1] if count <= len(self.levels) else NO_NODES

    def total(self, nodes: NodeSet) -> int:
        return sum(len(level & nodes) for level in self.levels)

    def fewest(self, nodes: NodeSet) -> int:
        """How many the emptiest of these nodes has."""
        return sum(nodes <= level for level in self.levels) if nodes else 0

    def changed(self, by_position: dict[int, int]) -> "Occupancy":
        """With so many more, or fewer, on each of some nodes."""
        levels = list(self.levels)
        for position, change in by_position.items():
            node = NodeSet.of(position)
            before = sum(position in level for level in levels)
            after = before + change
            levels += [NO_NODES] * (after - len(levels))
            for level in range(before, after):
                levels[level] |= node
            for level in range(after, before):
                levels[level] -= node
        return Occupancy(tuple(filter(None, levels)))

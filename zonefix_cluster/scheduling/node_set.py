"""A set of nodes as one bit for each, so that constraints combine in a few instructions at any cluster size."""

from collections.abc import Iterable, Iterator


class NodeSet:
    """Its members are positions in `Nodes`. It is immutable."""

    __slots__ = ("bits",)

    def __init__(self, bits: int = 0) -> None:
        self.bits = bits

    @classmethod
    def of(cls, *positions: int) -> "NodeSet":
        bits = 0
        for position in positions:
            bits |= 1 << position
        return cls(bits)

    @classmethod
    def union(cls, sets: Iterable["NodeSet"]) -> "NodeSet":
        bits = 0
        for each in sets:
            bits |= each.bits
        return cls(bits)

    def __and__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet(self.bits & other.bits)

    def __or__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet(self.bits | other.bits)

    def __sub__(self, other: "NodeSet") -> "NodeSet":
        return NodeSet(self.bits & ~other.bits)

    def __le__(self, other: "NodeSet") -> bool:
        return not self.bits & ~other.bits

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NodeSet) and self.bits == other.bits

    def __hash__(self) -> int:
        return hash(self.bits)

    def __bool__(self) -> bool:
        return self.bits != 0

    def __len__(self) -> int:
        return self.bits.bit_count()

    def __contains__(self, position: int) -> bool:
        return bool(self.bits >> position & 1)

    def __iter__(self) -> Iterator[int]:
        left = self.bits
        while left:
            lowest = left & -left
            yield lowest.bit_length() - 1
            left ^= lowest

    def __repr__(self) -> str:
        return f"NodeSet.of({', '.join(map(str, self))})"


NO_NODES = NodeSet()

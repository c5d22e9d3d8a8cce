from typing_extensions import TypedDict

from zonefix_cluster.snapshot.kind import Kind
from zonefix_cluster.snapshot.objects import Condition, Object, Requirements


class NodeClaimSpec(TypedDict, total=False):
    requirements: Requirements


class NodeClaimStatus(TypedDict, total=False):
    nodeName: str
    conditions: list[Condition]


class NodeClaim(Object, total=False):
    spec: NodeClaimSpec
    status: NodeClaimStatus


KIND = Kind(
    "NodeClaim",
    "karpenter.sh",
    "nodeclaims",
    NodeClaim,
    "Why a node that Karpenter asked for hasn't come",
    optional=True,
    discovered=True,
)

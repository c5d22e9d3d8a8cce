"""Where one pod fits, and why not elsewhere."""

from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from zonefix_cluster.scheduling.filters import FILTERS
from zonefix_cluster.scheduling.filters.disk_slots import NoDiskSlot
from zonefix_cluster.scheduling.filters.node_affinity import NotSelected
from zonefix_cluster.scheduling.filters.resources import Insufficient
from zonefix_cluster.scheduling.filters.status import PodInfo, Reason, Status
from zonefix_cluster.scheduling.filters.taints import Cordoned, NotReady, Tainted
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.scheduling.node_set import NodeSet
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot.kinds.pod import Pod
from zonefix_cluster.snapshot.pod_volumes import PodVolumes, volumes_of

if TYPE_CHECKING:
    from zonefix_cluster.scheduling.autoscalers.interface import ScaleUp

R = TypeVar("R", bound=Reason)

# What closes a node to a pod whatever its volumes, its requests and the other pods are.
CLOSED = (NotSelected, NotReady, Cordoned, Tainted)
ROOM = (Insufficient, NoDiskSlot)


class Fit:
    """The verdict of every filter, on the nodes and on the templates. It holds until the state is next changed.

    The pod's nodeName isn't looked at. A pod that is bound counts against itself, so evict it first.
    """

    def __init__(self, pod: Pod, state: State, volumes: PodVolumes | None = None) -> None:
        """Give `volumes` for a pod whose claims don't exist yet."""
        self.pod, self.state = pod, state
        self.info = PodInfo(pod, volumes or volumes_of(state.cluster, pod))
        self.statuses = [status for each in FILTERS for status in each(self.info, state)]
        self.allowed = self._intersection(self.statuses)

    @property
    def nodes(self) -> NodeSet:
        """The real nodes on which it would start."""
        return self.allowed & self.state.nodes.existing

    @property
    def schedulable(self) -> NodeSet:
        """What kube-scheduler would accept, although a disk may then fail to attach."""
        return self._intersection([each for each in self.statuses if each.reason.scheduler_knows])

    @cached_property
    def open(self) -> NodeSet:
        """The nodes and templates that are selected, Ready, not cordoned and tolerated."""
        return self.by(*CLOSED)

    @cached_property
    def scale_ups(self) -> list["ScaleUp"]:
        """For each pool whose new node would suit the pod, whether one will come. The surest are first."""
        found = [each for autoscaler in self.state.autoscalers.values() for each in autoscaler.scale_ups(self)]
        return sorted(found, key=lambda each: each.likelihood, reverse=True)

    def by(self, *reasons: type[Reason]) -> NodeSet:
        """What the constraints of these kinds alone allow."""
        return self._intersection([each for each in self.statuses if isinstance(each.reason, reasons)])

    def ignoring(self, *reasons: type[Reason] | Reason) -> NodeSet:
        """What would be allowed but for the constraints of these kinds, or these very constraints."""
        kinds = tuple(each for each in reasons if isinstance(each, type))
        others = [each for each in self.statuses if not isinstance(each.reason, kinds)]
        return self._intersection([each for each in others if not any(each.reason is one for one in reasons)])

    def constraints(self, kind: type[R]) -> list[tuple[R, NodeSet]]:
        """Each constraint of a kind, with what it allows."""
        return [(reason, allowed) for allowed, reason in self.statuses if isinstance(reason, kind)]

    def reasons_against(self, node: NodeInfo) -> list[Reason]:
        return [reason for allowed, reason in self.statuses if node.position not in allowed]

    def by_first_reason(self, nodes: NodeSet) -> list[tuple[Reason, NodeSet]]:
        """Those of some nodes that are ruled out, grouped by the first constraint that does so."""
        groups = []
        for allowed, reason in self.statuses:
            if ruled_out := nodes - allowed:
                groups.append((reason, ruled_out))
                nodes &= allowed
        return groups

    def _intersection(self, statuses: list[Status]) -> NodeSet:
        bits = self.state.nodes.all.bits
        for each in statuses:
            bits &= each.allowed.bits
        return NodeSet(bits)

"""Why what the simulator found for a replica may not hold. Each text says what would settle it, if anything would."""

from dataclasses import dataclass
from typing import ClassVar

from zonefix_cluster.scheduling.autoscalers.interface import Obstacle, ScaleUp
from zonefix_cluster.snapshot.dependencies import Dependency, PodWebhook
from zonefix_cluster.snapshot.objects import Reference
from zonefix_cluster.snapshot.pod_volumes import PodVolume, Unseen
from zonefix_cluster.wording import listed


def replicas_that(count: int, singular: str, plural: str) -> str:
    return f"1 replica {singular}" if count == 1 else f"{count:,} replicas {plural}"


class Doubt:
    # True where the replica has a place, and the doubt is about what the input can't show. It counts as `surviving`.
    is_counted: ClassVar[bool] = False
    # True where a replica that found no place could get one only in another's stead.
    is_contest: ClassVar[bool] = False

    def __str__(self) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class NeedsUnseen(Doubt):
    unseen: Unseen
    is_counted = True

    def __str__(self) -> str:
        return str(self.unseen)


@dataclass(frozen=True)
class DiskZoneUnknown(Doubt):
    volume: PodVolume
    in_outage: bool
    is_counted = True

    def __str__(self) -> str:
        risk = "be in this zone" if self.in_outage else "not attach where it lands"
        return f"{self.volume} names no zone, so its disk may {risk}; --disks would tell"


@dataclass(frozen=True)
class ShareMayBeInZone(Doubt):
    volume: PodVolume
    sku: str  # Empty if nothing says.
    is_counted = True

    def __str__(self) -> str:
        if self.sku:
            return f"{self.volume} is a {self.sku} file share, which may be in this zone; Azure doesn't say where"
        return f"{self.volume} is a file share that may be LRS, and in this zone; its storage account's SKU would tell"


@dataclass(frozen=True)
class OnNonZonalNodes(Doubt):
    count: int
    is_counted = True

    def __str__(self) -> str:
        return f"{replicas_that(self.count, 'is', 'are')} on non-zonal nodes, which may physically be in this zone"


class RestartsNonZonal(Doubt):
    is_counted = True

    def __str__(self) -> str:
        return "it can restart only on a non-zonal node, which may physically be in this zone"


@dataclass(frozen=True)
class OnUnseenNodes(Doubt):
    count: int
    is_counted = True

    def __str__(self) -> str:
        return f"{replicas_that(self.count, 'is', 'are')} on nodes that the input lacks"


@dataclass(frozen=True)
class HasNoPods(Doubt):
    controller: Reference

    def __str__(self) -> str:
        name = f"{self.controller.kind} {self.controller.name}"
        return f"{name} should have pods, but the input shows none or only Terminating ones"


@dataclass(frozen=True)
class NodePoolsUnseen(Doubt):
    why: str

    def __str__(self) -> str:
        return f"no other node suits it, and {self.why}"


@dataclass(frozen=True)
class OtherCloudMayScale(Doubt):
    cloud: str

    def __str__(self) -> str:
        return f"it needs a new node, and zonefix can't tell what the autoscaler does on {self.cloud}"


@dataclass(frozen=True)
class NodeMayCome(Doubt):
    scale_up: ScaleUp

    def __str__(self) -> str:
        return f"it needs a new node, and {self.scale_up.pool} {self.scale_up.obstacle}"


@dataclass(frozen=True)
class SurgeMayFail(Doubt):
    pool: str
    trouble: Obstacle

    def __str__(self) -> str:
        return f"it needs the surge node, but pool {self.pool} {self.trouble}"


@dataclass(frozen=True)
class NewNodeZoneUnknown(Doubt):
    pool: str
    is_surge: bool
    zones_are_known: bool
    volume: PodVolume | None  # One that keeps the replica in a zone.
    is_contest = True

    def __str__(self) -> str:
        node = "the surge node" if self.is_surge else "a new node"
        hint = "" if self.zones_are_known else "; --aks or --azure would tell the pool's zones"
        return f"it depends on the zone that Azure picks for {node} of pool {self.pool}{hint}"


@dataclass(frozen=True)
class NewNodeSizeUnknown(Doubt):
    pool: str
    is_counted = True

    def __str__(self) -> str:
        return f"it needs a new node of pool {self.pool}, and no node shows how much room that size has"


@dataclass(frozen=True)
class DiskMadeFirst(Doubt):
    volume: PodVolume

    def __str__(self) -> str:
        return f"the class of {self.volume} makes its disk before the pod has a node, maybe in a zone that has none"


class OrderDecides(Doubt):
    """The replica competes with other displaced replicas for a place."""

    is_contest = True

    def __str__(self) -> str:
        return "there may not be room for all that move, so the order of placement decides"


class OrderAmongPeers(OrderDecides):
    def __str__(self) -> str:
        return "its spread or pod affinity may leave it no place, depending on which of the moving pods goes first"


class MayPreempt(Doubt):
    is_contest = True

    def __str__(self) -> str:
        return "it fits only if the scheduler preempts pods of lower priority"


@dataclass(frozen=True)
class MayBePreempted(Doubt):
    by: Reference

    def __str__(self) -> str:
        return f"it may be preempted to make room for {self.by.namespace}/{self.by.kind.lower()}/{self.by.name}"


class MayFollowPreemption(Doubt):
    is_contest = True

    def __str__(self) -> str:
        return "it fits only if another pod's preemption happens to leave room"


class PriorityNotKept(Doubt):
    is_contest = True

    def __str__(self) -> str:
        return "it fits only by preempting other pods, and this old snapshot kept no priorities"


class TolerationLimitNotKept(Doubt):
    def __str__(self) -> str:
        return "it may stay on its dead node for ever, since this old snapshot kept no tolerationSeconds"


class MayReturnToDeadNode(Doubt):
    def __str__(self) -> str:
        return "it tolerates the dead nodes' taints, so the scheduler may put it back on one"


@dataclass(frozen=True)
class MayNotAttach(Doubt):
    volume: PodVolume

    def __str__(self) -> str:
        return f"the scheduler may pick a node to which the disk of {self.volume} can't attach"


class MayGetOtherSystem(Doubt):
    def __str__(self) -> str:
        return "it selects no operating system, so the scheduler may pick a node that has another"


@dataclass(frozen=True)
class OtherScheduler(Doubt):
    name: str
    is_counted = True

    def __str__(self) -> str:
        return f"it is placed by the scheduler {self.name}, whose rules zonefix doesn't know"


@dataclass(frozen=True)
class NotModelled(Doubt):
    fields: tuple[str, ...]
    is_counted = True

    def __str__(self) -> str:
        return f"its spec has {listed(self.fields)}, and zonefix can't tell which nodes that allows"


@dataclass(frozen=True)
class DependencyMayBeLost(Doubt):
    dependency: Dependency
    is_needed: bool  # False if the input can't tell whether the replica needs it.

    def __str__(self) -> str:
        if self.is_needed:
            return f"it needs {self.dependency.title}, which may be left with no pod"
        unknown = "the namespaces that it watches"
        if isinstance(self.dependency, PodWebhook):
            unknown = "its matchConditions" if self.dependency.entry.get("matchConditions") else "namespace labels"
        return f"{self.dependency.title} may be left with no pod, and {unknown} decide whether this one needs it"

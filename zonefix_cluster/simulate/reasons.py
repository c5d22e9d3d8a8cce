"""Why a displaced replica can't start again. Code looks at the types and fields. Only people read the text."""

from dataclasses import dataclass

from zonefix_cluster.scheduling.autoscalers.interface import ScaleUp
from zonefix_cluster.scheduling.filters.spread import Spread
from zonefix_cluster.snapshot.pod_volumes import ClaimProblem, PodVolume, Source
from zonefix_cluster.wording import listed, located
from zonefix_core.documents import quote


class Stuck:
    def __str__(self) -> str:
        raise NotImplementedError


class BarePod(Stuck):
    def __str__(self) -> str:
        return "nothing recreates a bare pod"


@dataclass(frozen=True)
class NamesNode(Stuck):
    node: str

    def __str__(self) -> str:
        return f"its template names node {self.node}"


class NeverEvicted(Stuck):
    def __str__(self) -> str:
        return "it tolerates an unreachable node with no time limit, so nothing replaces it until the node is deleted"


@dataclass(frozen=True)
class WaitsForEarlier(Stuck):
    pod: str

    def __str__(self) -> str:
        return f"its StatefulSet is OrderedReady, and waits for {self.pod}"


@dataclass(frozen=True)
class ClaimUnusable(Stuck):
    problem: ClaimProblem

    def __str__(self) -> str:
        return str(self.problem)


@dataclass(frozen=True)
class VolumeStuck(Stuck):
    volume: PodVolume


class HeldInZone(VolumeStuck):
    """The volume can't be used outside the zone that has failed."""

    def __str__(self) -> str:
        if self.volume.disk and self.volume.disk.is_zrs:
            return "its disk is ZRS, but until zonefix repair widens its volume it is held to this zone"
        if self.volume.source is Source.UNBOUND_CLAIM:
            return "its class allows only this zone"
        return "its disk is only in this zone"


@dataclass(frozen=True)
class NoNodeForVolume(VolumeStuck):
    zones: frozenset[str]

    def __str__(self) -> str:
        if not self.zones:
            return "no node matches its volume's affinity"
        return f"its volume can be used only {located(self.zones)}, and no node or pool there suits it"


@dataclass(frozen=True)
class VolumeInUse(VolumeStuck):
    def __str__(self) -> str:
        return "another pod has its disk, on a node where it can't run"


@dataclass(frozen=True)
class NoOpenNode(Stuck):
    in_outage: bool

    def __str__(self) -> str:
        where = "node or NodePool elsewhere" if self.in_outage else "other node or pool"
        return f"no {where} meets its selectors and tolerations"


@dataclass(frozen=True)
class VolumesUnusable(Stuck):
    in_outage: bool

    def __str__(self) -> str:
        return f"no open {'node or NodePool elsewhere' if self.in_outage else 'node or pool'} can use its volumes"


@dataclass(frozen=True)
class FirstTermRead(Stuck):
    volume: PodVolume
    release: str

    def __str__(self) -> str:
        return f"Karpenter {self.release} reads only its volume's first zone term (see zonefix repair)"


@dataclass(frozen=True)
class SpreadStuck(Stuck):
    spread: Spread


class SpreadFull(SpreadStuck):
    def __str__(self) -> str:
        return f"its spread over {self.spread.key} allows no more"


class SpreadCountsFailedZone(SpreadStuck):
    def __str__(self) -> str:
        if self.spread.constraint.get("nodeTaintsPolicy") == "Honor":
            return "its spread still counts the failed zone, since it tolerates the dead nodes' taints"
        return "its hard spread still counts the failed zone (nodeTaintsPolicy: Honor would not)"


class KarpenterCountsFailedZone(SpreadStuck):
    def __str__(self) -> str:
        return "Karpenter's count of its spread still includes the failed zone"


@dataclass(frozen=True)
class TooFewDomains(SpreadStuck):
    in_outage: bool

    def __str__(self) -> str:
        result = "it still counts the failed zone" if self.in_outage else "it counts a domain that has no node"
        return f"its spread has minDomains: {self.spread.min_domains}, so {result}"


@dataclass(frozen=True)
class SpreadCountsPhantoms(SpreadStuck):
    domains: tuple[str, ...]
    failed: frozenset[str]

    def __str__(self) -> str:
        names = ["the failed zone" if each in self.failed else quote(each) for each in self.domains]
        return f"its spread counts {listed(names)}, where it can't run"


class KeptApart(Stuck):
    def __str__(self) -> str:
        return "anti-affinity leaves it no other place"


class NoPlaceAmongPods(Stuck):
    def __str__(self) -> str:
        return "its spreads and pod affinity leave it no other place"


@dataclass(frozen=True)
class NoRoom(Stuck):
    resources: tuple[str, ...]  # Those that some node which suits it is short of.
    lacks_disk_slots: bool
    scale_up: ScaleUp | None  # Of a pool whose new node would hold it.
    has_autoscaler: bool

    def __str__(self) -> str:
        needs = ["room for another pod" if each == "pods" else f"enough free {each}" for each in self.resources]
        if self.lacks_disk_slots:
            needs.append("a free disk slot")
        shortage = f"no node that suits it has {listed(needs)}"
        if self.scale_up:
            return f"{shortage}, and {self.scale_up.pool} {self.scale_up.obstacle}"
        if self.has_autoscaler:
            return f"{shortage}, and no autoscaled pool would hold it"
        return f"{shortage}, and there is no sign of an autoscaler, which would help"


@dataclass(frozen=True)
class NoNodeComes(Stuck):
    scale_up: ScaleUp

    def __str__(self) -> str:
        return f"it needs a new node, and {self.scale_up.pool} {self.scale_up.obstacle}"

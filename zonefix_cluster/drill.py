"""What happens to each workload when a zone fails."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from zonefix_cluster import kinds, room
from zonefix_cluster.geography import NON_ZONAL
from zonefix_cluster.karpenter import Karpenter
from zonefix_cluster.owners import Owner, controller_of, template_behind
from zonefix_cluster.placement import Model, Placement
from zonefix_cluster.places import Mask, bits, union
from zonefix_cluster.state import Cluster, is_finished, is_terminating, name_of, phase_of
from zonefix_cluster.storage import Need
from zonefix_cluster.words import listed
from zonefix_core.documents import Json, dig, quote

_ONE_PER_NODE = ("DaemonSet", "Node")


class Outcome(StrEnum):
    """Worst first."""

    DOWN = "down"
    DEGRADED = "degraded"
    UNKNOWN = "unknown"
    MOVES = "moves"
    UNAFFECTED = "unaffected"


class Fate(NamedTuple):
    workload: Owner
    outcome: Outcome
    replicas: int
    surviving: int
    reason: str
    zones: dict[str, int]  # Where its replicas are now.
    loses_majority: bool


class Drill(NamedTuple):
    zone: str
    nodes: int
    fates: list[Fate]
    wanted: room.Amounts  # What the replicas that move request.
    spare: room.Amounts  # What is free on the surviving nodes that any of them may use.
    can_launch: bool
    has_stateful_sets: bool  # Among the workloads that lose a replica.
    karpenter: Karpenter | None


class _Lost:
    """A replica that was in the zone."""

    def __init__(self, model: Model, pod: Json, fixed: str) -> None:
        self.placement = Placement(model, pod, replaced=True)
        self.fixed = fixed  # Why it is never scheduled again, if that is so.
        self.place: int | None = None
        self.could_use: Mask = 0

    def freedom(self) -> int:
        placement = self.placement
        return (placement.open & placement.by_volumes).bit_count()

    def move(self) -> bool:
        placement, places = self.placement, self.placement.places
        self.could_use = 0 if self.fixed else placement.candidates() & placement.attachable
        if not self.could_use:
            return False
        # A zonal place is known to survive. Nodes come before offers.
        self.place = next(bits(self.could_use & ~places.non_zonal or self.could_use))
        placement.model.residents.settle(placement.pod, self.place)
        return True


class _Workload(NamedTuple):
    owner: Owner
    replicas: list[Json]
    zones: dict[str, int]
    lost: list[_Lost]
    unplaced: int  # On a node that the input lacks.
    ailing: int  # In another zone, but not running there.


def drill(cluster: Cluster, zone: str) -> Drill:
    model = Model(cluster, zone)
    places = model.places
    workloads = [
        workload
        for owner, pods in sorted(model.pods_by_workload.items())
        if (workload := _workload(model, zone, owner, pods))
    ]
    # The scheduler tries a Pending pod again when another is placed. Those with the least choice go first.
    waiting = sorted((each for workload in workloads for each in workload.lost), key=_Lost.freedom)
    while len(still := [each for each in waiting if not each.move()]) < len(waiting):
        waiting = still

    moved = [each for workload in workloads for each in workload.lost if each.place is not None]
    usable = union(each.could_use for each in moved)
    spare = (model.free(place) or {} for place in bits(usable & places.existing))
    rank = {outcome: place for place, outcome in enumerate(Outcome)}
    return Drill(
        zone,
        (places.failed & places.existing).bit_count(),
        sorted(
            map(_fate, workloads), key=lambda fate: (rank[fate.outcome], not fate.loses_majority, *fate.workload[1:])
        ),
        room.summed(room.requests(each.placement.pod) for each in moved),
        room.summed({name: max(amount, 0) for name, amount in left.items()} for left in spare),
        bool(usable & places.launchable),
        any(workload.lost and _is_stateful(workload.replicas[0]) for workload in workloads),
        places.karpenter if places.pools else None,
    )


def _workload(model: Model, zone: str, owner: Owner, pods: list[Json]) -> _Workload | None:
    replicas = [
        pod
        for pod in pods
        if not (is_finished(pod) or is_terminating(pod))
        and not any(each["kind"] in _ONE_PER_NODE for each in pod["metadata"].get("ownerReferences", ()))
    ]
    if not replicas:
        return None
    places = model.places
    zones: dict[str, int] = {}
    lost, unplaced, ailing = [], 0, 0
    for pod in sorted(replicas, key=name_of):
        node = pod["spec"].get("nodeName")
        if (place := places.index.get(node)) is not None:
            here = places.zones[place]
            zones[here] = zones.get(here, 0) + 1
            if here == zone:
                lost.append(_Lost(model, pod, _why_fixed(model.cluster, owner, pod)))
            else:
                ailing += _is_ailing(model, pod, place)
        elif node:
            unplaced += 1
    return _Workload(owner, replicas, zones, lost, unplaced, ailing)


def _is_ailing(model: Model, pod: Json, place: int) -> bool:
    if not model.places.working >> place & 1:
        return True
    return phase_of(pod) == "Pending" and not Placement(model, pod).attachable >> place & 1


def _why_fixed(cluster: Cluster, owner: Owner, pod: Json) -> str:
    if owner.kind == "Pod" and controller_of(pod) is None:
        return "nothing recreates a bare pod"
    node = dig(template_behind(cluster, pod), "spec", "nodeName")
    return f"its template names node {node}" if node else ""


def _is_stateful(pod: Json) -> bool:
    owner = controller_of(pod)
    return owner is not None and owner.kind == "StatefulSet"


def _fate(workload: _Workload) -> Fate:
    total, lost = len(workload.replicas), workload.lost
    placed = sum(workload.zones.values()) + workload.unplaced
    stuck = [each for each in lost if each.place is None]
    surviving = placed - len(stuck) - workload.ailing
    doubts = [doubt for each in lost if (doubt := _doubt(each))]
    certain = [each for each in stuck if not _doubt(each)]
    if outside := workload.zones.get(NON_ZONAL):
        doubts.append(f"{_replicas(outside, 'is', 'are')} on non-zonal nodes, which may physically be in this zone")
    if workload.unplaced:
        doubts.append(f"{_replicas(workload.unplaced, 'is', 'are')} on nodes that the input lacks")

    if certain:
        outcome = Outcome.DEGRADED if surviving else Outcome.DOWN
        reasons = [*_why_all_stuck(certain), *doubts[:1]]
    elif doubts:
        outcome, reasons = Outcome.UNKNOWN, doubts[:1]
    elif lost:
        outcome, reasons = Outcome.MOVES, [f"{_replicas(len(lost), 'restarts', 'restart')} in another zone"]
        existing = lost[0].placement.places.existing
        if any(not each.could_use & existing for each in lost):
            reasons[0] += ", once a NodePool adds a node"
    else:
        outcome, reasons = Outcome.UNAFFECTED, ["no replica is in this zone"]
    if placed < total:
        reasons.append(f"{_replicas(total - placed, 'is', 'are')} Pending already")
    if workload.ailing:
        reasons.append(
            f"{_replicas(workload.ailing, 'is', 'are')} down already, for a dead node or a disk that can't attach"
        )

    has_quorum = bool(lost) and total > 1 and _is_stateful(workload.replicas[0])
    loses_majority = has_quorum and surviving * 2 <= total
    if loses_majority:
        reasons.insert(0, "loses its majority")
    elif has_quorum and (placed - len(lost) - workload.ailing) * 2 <= total:
        reasons.append("it has no majority until then")
    return Fate(workload.owner, outcome, total, surviving, "; ".join(reasons), workload.zones, loses_majority)


def _replicas(count: int, singular: str, plural: str) -> str:
    return f"1 replica {singular}" if count == 1 else f"{count:,} replicas {plural}"


def _doubt(lost: _Lost) -> str:
    """Why what the model found for a replica may not hold."""
    placement, places = lost.placement, lost.placement.places
    if lost.place is None:
        cluster = placement.model.cluster
        if cluster.lacks(kinds.NODE_POOL) and not lost.fixed and not _held_by(placement):
            return f"no other node suits it, and {cluster.why_unknown(kinds.NODE_POOL)}"
        return ""
    if placement.needs.unknowns:
        return placement.needs.unknowns[0]
    for need in placement.needs.found:
        if need.zone_is_unknown:
            return f"{need} names no zone, so its disk may be in this zone; --disks would tell"
    if places.zones[lost.place] == NON_ZONAL:
        return "it can restart only on a non-zonal node, which may physically be in this zone"
    return ""


def _held_by(placement: Placement) -> Need | None:
    """A volume that can't be used outside the failed zone."""
    places = placement.places
    failed = places.zones_of(places.failed)
    for need in placement.needs.found:
        if need.disk and need.disk.zone in failed:
            return need
        others = {*places.geography.zones, NON_ZONAL} - failed
        if not need.selected & ~places.failed and not places.geography.allowed(need.zone_terms, others):
            return need
    return None


def _why_all_stuck(stuck: list[_Lost]) -> Iterator[str]:
    by_reason: dict[str, list[_Lost]] = {}
    for each in stuck:
        by_reason.setdefault(_why_stuck(each), []).append(each)
    for reason, (first, *others) in by_reason.items():
        need = None if first.fixed else _held_by(first.placement)
        example = f" ({need.name}{', ...' * bool(others)})" if need else ""
        yield f"{1 + len(others):,} can't restart: {reason}{example}"


def _why_stuck(lost: _Lost) -> str:
    placement, places = lost.placement, lost.placement.places
    if lost.fixed or placement.needs.blockers:
        return lost.fixed or placement.needs.blockers[0]
    if need := _held_by(placement):
        if need.disk and need.disk.is_zrs:
            return "its disk is ZRS, but until zonefix repair widens its volume it is held to this zone"
        return "its class allows only this zone" if need.noun == "claim" else "its disk is only in this zone"
    if not placement.open:
        return "no node or NodePool elsewhere meets its selectors and tolerations"
    usable = placement.open & placement.by_volumes & placement.attachable
    if not usable:
        if not places.karpenter.reads_all_terms and placement.open & placement.by_every_term():
            return f"Karpenter {places.karpenter.name} reads only its volume's first zone term (see zonefix repair)"
        return "no open node or NodePool elsewhere can use its volumes"
    for spread in placement.spreads:
        if not usable & spread.allows():
            dead = [domain for domain, mask in places.domains(spread.key).items() if mask & places.failed]
            if not usable & spread.allows(without=dead):
                if usable & spread.allows(without=(phantoms := placement.phantoms(spread))):
                    names = ["the failed zone" if each in dead else quote(each) for each in phantoms]
                    return f"its spread counts {listed(names)}, where it can't run"
                return f"its spread over {spread.key} allows no more"
            if len(spread.domains.scheduler.difference(dead)) < spread.min_domains:
                return f"its spread has minDomains: {spread.min_domains}, so it still counts the failed zone"
            if spread.constraint.get("nodeTaintsPolicy") == "Honor":
                return "Karpenter's count of its spread still includes the failed zone"
            return "its hard spread still counts the failed zone (nodeTaintsPolicy: Honor would not)"
    if not usable & placement.by_anti_affinity():
        return "anti-affinity leaves it no other place"
    return "its spreads and pod affinity leave it no other place"

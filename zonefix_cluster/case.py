"""One pod under examination: the facts that every cause draws on."""

from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from zonefix_cluster import kinds, room
from zonefix_cluster.geography import NON_ZONAL, in_order, named_zones
from zonefix_cluster.owners import Owner, top_owner
from zonefix_cluster.placement import Model, Placement
from zonefix_cluster.places import Mask, bits, is_ready, untolerated
from zonefix_cluster.pools import why_idle
from zonefix_cluster.state import is_finished, name_of, namespace_of
from zonefix_cluster.storage import Need
from zonefix_cluster.words import Shell, Step, listed, located
from zonefix_core.documents import Json, dig


class Cause(StrEnum):
    DISK_ZONE_MISMATCH = "disk-zone-mismatch"
    PINNED_NODE = "pinned-node"
    VOLUMES_IN_DIFFERENT_ZONES = "volumes-in-different-zones"
    STALE_AFFINITY_KEY = "stale-affinity-key"
    NONZONAL_MISMATCH = "nonzonal-mismatch"
    POD_EXCLUDES_DISK_ZONE = "pod-excludes-disk-zone"
    KARPENTER_FIRST_TERM = "karpenter-first-term"
    NO_NODE_IN_DISK_ZONE = "no-node-in-disk-zone"
    SPREAD_PHANTOM_ZONE = "spread-phantom-zone"
    SPREAD_BLOCKED_BY_DISK = "spread-blocked-by-disk"
    WAITING_FOR_NODE = "waiting-for-node"
    NOT_ZONE_RELATED = "not-zone-related"
    UNKNOWN = "unknown"


class Verdict(NamedTuple):
    cause: Cause
    message: str
    step: Step


def taint_text(taint: Json) -> str:
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint['key']}{value}:{taint.get('effect', '')}"


class Case(Placement):
    def __init__(self, model: Model, pod: Json, shell: Shell) -> None:
        super().__init__(model, pod)
        self.cluster, self.shell = model.cluster, shell
        self.name, self.namespace = name_of(pod), namespace_of(pod)
        self.node_name: str = pod["spec"].get("nodeName", "")

    @cached_property
    def all_zones(self) -> list[str]:
        """The cluster's zones, those that the pod and its volumes name, and the place outside them all."""
        needs = self.needs.found
        named = named_zones([*self.terms, *(term for need in needs for term in need.zone_terms)])
        recorded = (need.disk.zone for need in needs if need.disk)
        return in_order({*self.places.geography.zones, *named, *recorded, NON_ZONAL})

    def declared_zones(self, need: Need) -> set[str]:
        return self.places.geography.allowed(need.zone_terms, self.all_zones)

    def zones_for(self, need: Need) -> set[str]:
        """Where a volume can be used. If Azure's record flatly contradicts it, the scheduler still goes by it."""
        declared = self.declared_zones(need)
        return (need.disk and set(filter(need.disk.attaches_in, declared))) or declared

    @cached_property
    def disk_zones(self) -> set[str]:
        return set(self.all_zones).intersection(*map(self.zones_for, self.needs.found))

    @cached_property
    def tightest(self) -> Need | None:
        """The volume that leaves the least choice, if any rules out a zone."""
        need = min(self.needs.found, key=lambda each: len(self.zones_for(each)), default=None)
        return need if need and not self.zones_for(need).issuperset([*self.places.geography.zones, NON_ZONAL]) else None

    @cached_property
    def own_zones(self) -> set[str]:
        return self.places.geography.allowed(self.terms, self.all_zones)

    @cached_property
    def by_disks(self) -> Mask:
        """What its volumes allow, by Azure's record too where that leaves anything."""
        contradicted = any(
            need.disk and not any(map(need.disk.attaches_in, self.declared_zones(need))) for need in self.needs.found
        )
        return self.by_volumes if contradicted else self.by_volumes & self.attachable

    def can_take(self, mask: Mask) -> bool:
        """Whether any of these places is an offer, or a node with room."""
        return bool(mask & self.places.launchable or self.with_room(mask))

    @cached_property
    def owner(self) -> Owner:
        return top_owner(self.cluster, self.pod)

    @property
    def replicas(self) -> list[Json]:
        """The pod, and those of its workload that have volumes."""
        others = self.model.pods_by_workload.get(self.owner, ())
        return [self.pod, *(each for each in others if each["spec"].get("volumes") and not is_finished(each))]

    @property
    def target(self) -> str:
        """Its workload, as kubectl names it."""
        return f"{self.owner.kind.lower()}/{self.owner.name}"

    def kubectl(self, *words: str) -> str:
        return self.shell.kubectl(*words, namespace=self.namespace)

    def change_spec(self, change: str) -> Step:
        """The step of changing the pod's spec, wherever that comes from."""
        if self.owner.kind in ("Pod", "Job"):  # Their placement is immutable.
            advice = f"{change}; a {self.owner.kind} can't be changed like that, so create it again from its manifest"
            return Step(advice, (self.kubectl("get", self.target, "-o", "yaml"),))
        advice = f"in {self.owner.kind} {self.owner.name}, {change}; that restarts its pods"
        if self.owner.kind == "StatefulSet":
            advice += ", but you must delete a Pending one, or the rollout waits for it"
        return Step(advice, (self.kubectl("edit", self.target),))

    def unless_pools_lack(self, verdict: Verdict) -> Verdict:
        """For a verdict that a NodePool could overturn."""
        if not self.cluster.lacks(kinds.NODE_POOL):
            return verdict
        why = self.cluster.why_unknown(kinds.NODE_POOL)
        step = Step("look at the NodePools", (self.shell.kubectl("get", "nodepools", "-o", "yaml"),))
        return Verdict(
            Cause.UNKNOWN, f"{verdict.message}; whether Karpenter can add a node is unknown, since {why}", step
        )

    def usable_only(self, need: Need) -> str:
        sku = f" ({need.sku})" if need.sku else ""
        if not (zones := self.zones_for(need)):
            return f"{need}{sku} asks for a zone label that no AKS node has"
        return f"{need}{sku} can {'be used' if need.noun != 'claim' else 'get a disk'} only {located(zones)}"

    def why_closed(self, place: int) -> str:
        """Why a node won't take the pod, volumes and other pods' rules aside. Empty if it would."""
        node = self.places.nodes[place]
        if not self.selected >> place & 1:
            return "doesn't match the pod's selectors"
        if not self.open >> place & 1:
            if not is_ready(node):
                return "is not Ready"
            if not self.places.tolerated(self.tolerations)[1] >> place & 1:
                return "is cordoned"
            return f"has the taint {taint_text(untolerated(dig(node, 'spec', 'taints'), self.tolerations) or {})}"
        lacking = room.short_of(self.requests, self.model.free(place))
        return f"has too little free {listed(lacking)}".replace("free pods", "room for pods") if lacking else ""

    def closed_nodes(self, mask: Mask) -> dict[str, list[str]]:
        """The names of these nodes, by why they won't take the pod."""
        reasons: dict[str, list[str]] = {}
        for place in bits(mask & self.places.existing):
            reasons.setdefault(self.why_closed(place), []).append(name_of(self.places.nodes[place]))
        return reasons

    def idle_pools(self, mask: Mask) -> dict[str, str]:
        """The NodePools that would suit the pod in these places, with why they launch nothing."""
        suited = self.places.offers_in(mask & self.selected & self.tolerated)
        return {offer.name: why for offer in suited if (why := why_idle(offer.pool))}

    def pool_names(self, mask: Mask) -> list[str]:
        return list(dict.fromkeys(offer.name for offer in self.places.offers_in(mask)))

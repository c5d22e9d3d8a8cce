"""The one model of placement that explain, scan and drill share: where each constraint lets a pod run."""

from functools import cached_property

from zonefix_cluster import room
from zonefix_cluster.geography import NON_ZONAL
from zonefix_cluster.owners import Owner, pods_by_workload
from zonefix_cluster.places import Mask, Places, union, untolerated
from zonefix_cluster.pools import phantom_zones
from zonefix_cluster.residents import Residents, neighbour_terms
from zonefix_cluster.spread import Domains, Spread
from zonefix_cluster.state import Cluster, is_terminating, labels_of, namespace_of
from zonefix_cluster.storage import Storage, with_all
from zonefix_core.documents import Json, dig
from zonefix_core.selectors import (
    HOSTNAME_KEY,
    expressions,
    fields,
    keys_of,
    label_selector_matches,
    pod_terms,
    requiring,
    satisfies,
)
from zonefix_core.views import Term
from zonefix_core.zones import STANDARD_KEY, ZONE_KEYS


class Model:
    """A cluster, indexed for placement. With `failed_zone`, that zone's nodes are unreachable and their pods gone."""

    def __init__(self, cluster: Cluster, failed_zone: str | None = None) -> None:
        self.cluster = cluster
        self.places = Places(cluster, failed_zone)
        self.storage = Storage(cluster, self.places)
        self._free: dict[int, room.Amounts | None] = {}
        self._domains: dict[object, Domains] = {}
        self._in_zones: dict[str, Mask] = {}
        self._room: dict[object, Mask] = {}

    @cached_property
    def pods_by_workload(self) -> dict[Owner, list[Json]]:
        return pods_by_workload(self.cluster)

    @cached_property
    def residents(self) -> Residents:
        return Residents(self.cluster, self.places)

    def free(self, place: int) -> room.Amounts | None:
        if place not in self._free:
            self._free[place] = room.free(self.places.nodes[place], self.residents.on_node[place])
        return self._free[place]

    def room_for(self, wanted: room.Amounts) -> Mask:
        if (key := tuple(wanted.items())) not in self._room:
            nodes = range(len(self.places.nodes))
            self._room[key] = union(1 << place for place in nodes if not room.short_of(wanted, self.free(place)))
        return self._room[key]

    @cached_property
    def unreal_zones(self) -> list[tuple[str, Json]]:
        """Each zone that a NodePool lists and that doesn't exist, with that NodePool."""
        places = self.places
        return [
            (zone, pool) for pool in places.pools for zone in phantom_zones(pool, places.geography, places.karpenter)
        ]

    def in_zones_of(self, terms: list[Term]) -> Mask:
        """The places in the zones that terms allow, whatever else they ask for."""
        if (key := repr(terms)) not in self._in_zones:
            geography = self.places.geography
            self._in_zones[key] = union(
                map(self.places.in_zone, geography.allowed(terms, (*geography.zones, NON_ZONAL)))
            )
        return self._in_zones[key]

    def domains(self, key: str, counted: Mask, unreal: frozenset[str]) -> Domains:
        if (key, counted, unreal) not in self._domains:
            places = self.places
            by_domain = places.domains(key).items()
            scheduler = frozenset(domain for domain, mask in by_domain if mask & counted & places.existing)
            offered = {domain for domain, mask in by_domain if mask & counted & places.launchable}
            if key == STANDARD_KEY and "0" in offered and not places.karpenter.non_zonal:
                offered.add("")  # It counts its non-zonal offerings under "", and their nodes under "0".
            self._domains[key, counted, unreal] = Domains(scheduler, scheduler | offered | unreal)
        return self._domains[key, counted, unreal]


def own_terms(pod: Json) -> list[Term]:
    """A pod's required terms, with its nodeSelector folded into each."""
    terms = pod_terms(pod) if "affinity" in pod["spec"] else []
    return with_all(terms, [requiring(*pair) for pair in pod["spec"].get("nodeSelector", {}).items()])


class Placement:
    """Where one pod may go. Its nodeName is not looked at."""

    def __init__(self, model: Model, pod: Json, *, replaced: bool = False) -> None:
        places = model.places
        self.model, self.places, self.pod = model, places, pod
        self.terms = own_terms(pod)
        self.selected = places.selected(self.terms)
        if self.terms and places.offers:
            self.selected &= places.existing if self.names_hosts else places.understood(self.terms)
        self.tolerations: list[Json] = pod["spec"].get("tolerations", [])
        self.tolerated, uncordoned = places.tolerated(self.tolerations)
        # Ready, not cordoned, tolerated and selected.
        self.open = places.working & uncordoned & self.tolerated & self.selected
        self.needs = model.storage.needs(pod, replaced=replaced)
        self.by_volumes = self.attachable = places.everywhere
        for need in self.needs.found:
            self.by_volumes &= need.allows
            if need.disk:
                self.attachable &= places.attachable(need.disk)

    @property
    def names_hosts(self) -> bool:
        """Karpenter launches nothing for such a pod."""
        return HOSTNAME_KEY in keys_of(self.terms) or any(map(fields, self.terms))

    def candidates(self) -> Mask:
        """The nodes that kube-scheduler would accept if they had room, and the offers that Karpenter would take."""
        mask = 0 if self.needs.blockers else self.open & self.by_volumes
        return mask and mask & self.by_spreads() & self.by_neighbours()

    def by_every_term(self) -> Mask:
        """What `by_volumes` would be if Karpenter read all of each volume's terms."""
        mask = self.places.everywhere
        for need in self.needs.found:
            mask &= need.selected & self.places.understood(need.terms)
        return mask

    def with_room(self, mask: Mask) -> Mask:
        """The nodes among `mask` that have room for the pod."""
        return mask & self.places.existing and mask & self.model.room_for(self.requests)

    @cached_property
    def requests(self) -> room.Amounts:
        return room.requests(self.pod)

    def by_spreads(self) -> Mask:
        mask = self.places.everywhere
        for spread in self.spreads:
            mask &= spread.allows()
        return mask

    @cached_property
    def spreads(self) -> list[Spread]:
        constraints = self.pod["spec"].get("topologySpreadConstraints", ())
        hard = [each for each in constraints if each.get("whenUnsatisfiable") != "ScheduleAnyway"]
        labelled = self.places.everywhere
        for each in hard:
            labelled &= self.places.may_have(each["topologyKey"])
        return [self._spread(each, labelled) for each in hard]

    def _spread(self, constraint: Json, counted: Mask) -> Spread:
        key, namespace, labels = constraint["topologyKey"], namespace_of(self.pod), labels_of(self.pod)
        if constraint.get("nodeAffinityPolicy") != "Ignore":
            offers = self.places.launchable if key in ZONE_KEYS else 0
            # Karpenter counts the zones of every NodePool, even of one that the pod doesn't select.
            counted &= self.selected | (offers and offers & self.model.in_zones_of(self.terms))
        if constraint.get("nodeTaintsPolicy") == "Honor":
            counted &= self.tolerated
        selector = constraint.get("labelSelector")
        if selector is not None and (keys := constraint.get("matchLabelKeys")):
            same = [requiring(each, labels[each]) for each in keys if each in labels]
            selector = {**selector, "matchExpressions": [*selector.get("matchExpressions", ()), *same]}
        residents = self.model.residents
        # Unlike elsewhere, a selector with nothing in it counts no pod.
        matching = residents.matching(namespace, selector if selector and any(selector.values()) else None)
        peers = (pod for pod in matching if not is_terminating(pod))
        tally = residents.tally(("spread", namespace, repr(selector)), peers, key, counted)
        domains = self.model.domains(key, counted, self._unreal_domains(constraint))
        return Spread(constraint, self.places, domains, tally, int(label_selector_matches(selector, labels)))

    def _unreal_domains(self, constraint: Json) -> frozenset[str]:
        """The zones that don't exist and that Karpenter counts for this pod, because a NodePool lists them."""
        if constraint["topologyKey"] != STANDARD_KEY or not self.model.unreal_zones:
            return frozenset()
        honours_taints = constraint.get("nodeTaintsPolicy") == "Honor"
        terms = [] if constraint.get("nodeAffinityPolicy") == "Ignore" else self.terms
        on_zone = [[each for each in expressions(term) if each.get("key") == STANDARD_KEY] for term in terms] or [[]]
        return frozenset(
            zone
            for zone, pool in self.model.unreal_zones
            if any(all(satisfies(zone, each) for each in term) for term in on_zone)
            and not (
                honours_taints and untolerated(dig(pool, "spec", "template", "spec", "taints") or (), self.tolerations)
            )
        )

    def phantoms(self, spread: Spread) -> list[str]:
        """The domains that a spread counts, and in which this pod's replicas can never run."""
        places = self.places
        by_domain = places.domains(spread.key)
        # Until 1.12 Karpenter can't fill the domain of its non-zonal offerings.
        fillable = self.open if places.karpenter.non_zonal else self.open & ~(places.launchable & places.non_zonal)
        counted = spread.domains.karpenter if self.open & places.launchable else spread.domains.scheduler
        return sorted(domain for domain in counted if not by_domain.get(domain, 0) & fillable)

    def by_neighbours(self) -> Mask:
        return self.by_anti_affinity() & self.by_pod_affinity()

    def by_anti_affinity(self) -> Mask:
        residents, namespace, everywhere = self.model.residents, namespace_of(self.pod), self.places.everywhere
        closed = residents.repelling(self.pod)
        for term in neighbour_terms(self.pod, "podAntiAffinity"):
            others = residents.matching_term(term, namespace)
            closed |= residents.tally(
                ("apart", namespace, repr(term)), others, term["topologyKey"], everywhere
            ).occupied
        return everywhere & ~closed

    def by_pod_affinity(self) -> Mask:
        mask = everywhere = self.places.everywhere
        if not (terms := neighbour_terms(self.pod, "podAffinity")):
            return mask
        residents, namespace = self.model.residents, namespace_of(self.pod)

        def meets_all(pod: Json) -> bool:
            return all(residents.term_matches(term, namespace, pod) for term in terms)

        tallies = {
            key: residents.tally(
                ("together", namespace, repr(terms)),
                filter(meets_all, residents.matching_term(terms[0], namespace)),
                key,
                everywhere,
            )
            for key in {term["topologyKey"] for term in terms}
        }
        # The first pod of a group that keeps together may start anywhere.
        is_first = not union(tally.occupied for tally in tallies.values()) and meets_all(self.pod)
        for key, tally in tallies.items():
            mask &= self.places.may_have(key) if is_first else tally.occupied
        return mask

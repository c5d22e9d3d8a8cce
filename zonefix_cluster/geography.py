"""Which zones exist, and which of them a selector allows, whether or not a node is there."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from zonefix_cluster import kinds
from zonefix_cluster.state import Cluster, labels_of
from zonefix_core.documents import dig
from zonefix_core.selectors import expressions, is_empty, satisfies, volume_terms, with_stable_keys
from zonefix_core.views import Term
from zonefix_core.zones import DISK_KEY, NON_ZONAL_VALUES, STANDARD_KEY, ZONE_KEYS, is_zonal

REGION_KEY = "topology.kubernetes.io/region"
SCOPE_KEY = "karpenter.azure.com/placement-scope"
NON_ZONAL = ""  # Stands for every node and disk outside the zones, whatever its labels say.


def zone_of(labels: Mapping[str, str]) -> str:
    return next((labels[key] for key in ZONE_KEYS if is_zonal(labels.get(key, ""))), NON_ZONAL)


def shown(zone: str) -> str:
    return zone or "non-zonal"


def in_order(zones: Iterable[str]) -> list[str]:
    return sorted(zones, key=lambda zone: (zone == NON_ZONAL, zone))


def named_zones(terms: Iterable[Term]) -> set[str]:
    """The real zones that terms ask for by name."""
    return {
        value
        for term in terms
        for each in expressions(term)
        if each.get("key") in ZONE_KEYS and each.get("operator") == "In"
        for value in each.get("values") or ()
        if is_zonal(value)
    }


class Geography:
    def __init__(self, cluster: Cluster) -> None:
        nodes = [labels_of(node) for node in cluster.all(kinds.NODE)]
        occupied = {zone_of(labels) for labels in nodes} - {NON_ZONAL}
        regions = [labels.get(REGION_KEY, "") for labels in nodes] + [_region(zone) for zone in sorted(occupied)]
        named = (_region(zone) for zones in _named(cluster) for zone in sorted(zones))  # For want of any node.
        self.region = next(filter(None, chain(regions, named)), "")
        seen = occupied | {disk.zone for disk in cluster.disks if disk.zone and disk.location == self.region}
        # A region that has zones has at least three. A fourth is taken to exist only on evidence.
        usual = {f"{self.region}-{number}" for number in (1, 2, 3)}
        has_zones = not usual.isdisjoint(seen) or (
            not seen and any(not usual.isdisjoint(each) for each in _named(cluster))
        )
        self.zones = sorted(seen | usual if has_zones else seen)

    def labels_in(self, zone: str, fault_domain: str = "0") -> dict[str, str]:
        """The labels that a node has for being in a zone."""
        region = _region(zone) if zone and zone not in self.zones else self.region
        labels = {STANDARD_KEY: zone or fault_domain, DISK_KEY: zone, SCOPE_KEY: "zonal" if zone else "regional"}
        return labels | {REGION_KEY: region} if region else labels

    def allowed(self, terms: Sequence[Term], candidates: Iterable[str]) -> set[str]:
        """The candidates that some term allows, by its requirements on zones and regions alone."""
        stable = [expressions(term) for term in with_stable_keys(terms) if not is_empty(term)]

        def allows(labels: Mapping[str, str]) -> bool:
            return any(
                all(satisfies(labels[key], each) for each in term if (key := each.get("key") or "") in labels)
                for term in stable
            )

        return {
            zone
            for zone in candidates
            if not terms
            or any(allows(self.labels_in(zone, domain)) for domain in ("",) * bool(zone) or NON_ZONAL_VALUES)
        }

    def all_allowed(self, terms: Sequence[Term]) -> set[str]:
        """What the terms allow of this cluster's zones, those that they name, and the place outside them all."""
        return self.allowed(terms, {*self.zones, *named_zones(terms), NON_ZONAL})


def _region(zone: str) -> str:
    return zone.rpartition("-")[0]


def _named(cluster: Cluster) -> Iterable[set[str]]:
    for pool in cluster.all(kinds.NODE_POOL):
        yield named_zones([{"matchExpressions": dig(pool, "spec", "template", "spec", "requirements")}])
    for volume in cluster.all(kinds.VOLUME):
        yield named_zones(volume_terms(volume))

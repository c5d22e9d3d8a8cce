"""All that is wrong with one volume in one cluster."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from zonefix_cluster.scheduling.autoscalers import karpenter_of
from zonefix_cluster.scheduling.filters.volumes import allowed_by, attachable, missing_keys
from zonefix_cluster.scheduling.node_info import PoolKind
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.geography import REGION_KEY, named_zones, region_of, zone_number
from zonefix_cluster.snapshot.pod_volumes import PodVolume
from zonefix_cluster.volumes.affinity import correct
from zonefix_cluster.volumes.faults import (
    Cure,
    Fault,
    FaultDomain,
    HeldByLabels,
    MissingLabel,
    NoNode,
    OtherCloud,
    OtherRegion,
    ZoneUnknown,
)
from zonefix_core.selectors import expressions, with_stable_keys
from zonefix_core.views import Term
from zonefix_core.zones import ZONE_KEYS

F = TypeVar("F", bound=Fault)

_CLOUD_OF_DRIVER = {"ebs.csi.aws.com": "AWS", "efs.csi.aws.com": "AWS", "pd.csi.storage.gke.io": "Google Cloud"}


class Assessment(NamedTuple):
    zones: frozenset[str]  # Where its affinity and its own labels let pods run.
    corrected: list[Term]  # What a repair would make its terms.
    faults: list[Fault]

    def find(self, kind: type[F]) -> F | None:
        return next((each for each in self.faults if isinstance(each, kind)), None)

    def has_cure(self, cure: Cure) -> bool:
        return any(each.cure is cure for each in self.faults)


def assess(volume: PodVolume, state: State) -> Assessment:
    """Make the argument with `of_volume`, or take it from a pod's volumes."""
    disk = volume.disk and (volume.disk.sku, volume.disk.location, volume.disk.zone)
    # Thousands of volumes share a few affinities, and each of those is judged once.
    question = ("assessment", repr(volume.terms), repr(volume.label_requirements), volume.driver, volume.sku, disk)
    return state.nodes.remembered(question, lambda: _assess(volume, state))


def _assess(volume: PodVolume, state: State) -> Assessment:
    zones = state.geography.all_allowed(volume.zone_terms)
    terms = volume.terms
    faults: list[Fault] = []
    if volume.is_azure_disk:
        terms, faults = correct(volume.terms, volume.disk, state.geography)
        faults += _of_a_disk(volume, state)
    if foreign := _foreign(volume, state):
        faults.append(foreign)
    if state.nodes.existing:
        faults += _against_nodes(volume._replace(terms=terms), volume, state)
    return Assessment(zones, terms, faults)


def _of_a_disk(volume: PodVolume, state: State) -> Iterator[Fault]:
    if volume.disk is None:
        if volume.zone_is_unknown or not volume.terms:
            yield ZoneUnknown()
        on_zone = (each for term in volume.terms for each in expressions(term) if each.get("key") in ZONE_KEYS)
        asked = (value for each in on_zone if each.get("operator") == "In" for value in each.get("values") or ())
        if digit := next((value for value in asked if value in ("1", "2", "3")), None):
            yield FaultDomain(digit)
    elif requirements := volume.label_requirements:
        allowed = state.geography.all_allowed([{"matchExpressions": requirements}])
        if any(zone not in allowed for zone in state.geography.zones if volume.disk.attaches_in(zone)):
            yield HeldByLabels(tuple(each.get("key") or "" for each in requirements))


def _foreign(volume: PodVolume, state: State) -> Fault | None:
    geography = state.geography
    if geography.other_cloud:
        return None
    if cloud := _CLOUD_OF_DRIVER.get(volume.driver):
        return OtherCloud(cloud)
    zones = named_zones(volume.zone_terms)
    if volume.disk:
        regions = {volume.disk.location}
    elif zones.isdisjoint(geography.zones):
        regions = {region_of(zone) if zone_number(zone) else zone for zone in zones} or _named_regions(volume)
    else:
        return None
    return OtherRegion(min(regions)) if regions and geography.region not in ("", *regions) else None


def _named_regions(volume: PodVolume) -> set[str]:
    wanted = (each for term in with_stable_keys(volume.zone_terms) for each in expressions(term))
    on_region = (each for each in wanted if (each.get("key"), each.get("operator")) == (REGION_KEY, "In"))
    return {value for each in on_region for value in each.get("values") or ()}


def _against_nodes(repaired: PodVolume, volume: PodVolume, state: State) -> Iterator[Fault]:
    nodes = state.nodes
    missing = missing_keys(volume, nodes)
    if any(missing):
        keys = tuple(sorted(set().union(*missing)))
        yield MissingLabel(keys, all(missing), outlasts_repair=any(missing_keys(repaired, nodes)))
    usable = attachable(volume.disk, nodes) if volume.disk else allowed_by(repaired, nodes)
    if not karpenter_of(state).release.matches_non_zonal_disks:
        usable -= state.templates_of(PoolKind.NODE_POOL) & nodes.non_zonal
    is_explained = bool(missing) and all(missing_keys(repaired, nodes))
    if not (usable & nodes.known or is_explained or state.cluster.lacks(kinds.NODE_POOL)):
        yield NoNode()

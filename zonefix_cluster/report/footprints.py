"""Where each workload's replicas are, and which of its volumes tie it to a zone."""

from collections import Counter
from dataclasses import dataclass, field

from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster, derived
from zonefix_cluster.snapshot.geography import geography_of, zone_of
from zonefix_cluster.snapshot.kinds.pod import node_name_of
from zonefix_cluster.snapshot.objects import Reference, labels_of, name_of
from zonefix_cluster.snapshot.pod_volumes import PodVolume, Source, volumes_of
from zonefix_cluster.snapshot.workloads import workloads_of
from zonefix_core.azure_disk import is_lrs, is_zrs


@dataclass
class Footprint:
    replicas: Counter[str] = field(default_factory=Counter)  # Those that have a node, by its zone.
    unplaced: int = 0  # With no node, or with one that the input lacks.
    tied: Counter[str] = field(default_factory=Counter)  # The volumes that can be used in only one zone, by that zone.
    zrs: int = 0  # ZRS volumes that are free to move.
    lrs_elsewhere: int = 0  # LRS volumes in a zone that the input doesn't show, such as file shares.
    unknown_volumes: int = 0


@derived(kinds.POD, kinds.NODE, kinds.CLAIM, kinds.VOLUME, *kinds.CONTROLLERS)
def footprints_of(cluster: Cluster) -> dict[Reference, Footprint]:
    node_zones = {name_of(node): zone_of(labels_of(node)) for node in cluster.all(kinds.NODE)}
    footprints = {}
    for reference, workload in workloads_of(cluster).items():
        footprint = footprints[reference] = Footprint()
        volumes: dict[str, PodVolume] = {}  # By name, since replicas may share one.
        unseen: set[str] = set()
        for pod in workload.pods:
            if (zone := node_zones.get(node_name_of(pod))) is None:
                footprint.unplaced += 1
            else:
                footprint.replicas[zone] += 1
            if pod["spec"].get("volumes"):
                of_pod = volumes_of(cluster, pod)
                volumes.update((each.name, each) for each in of_pod.found)
                unseen.update(each.what for each in of_pod.unseen)
                unseen.update(each.name for each in of_pod.problems if not each.claim)
        footprint.unknown_volumes = len(unseen)
        for volume in volumes.values():
            _count(cluster, volume, footprint)
    return footprints


def _count(cluster: Cluster, volume: PodVolume, footprint: Footprint) -> None:
    if (zone := _only_zone(cluster, volume)) is not None:
        footprint.tied[zone] += 1
    elif is_zrs(volume.sku):
        footprint.zrs += 1
    elif is_lrs(volume.sku) and volume.source is not Source.UNBOUND_CLAIM:
        footprint.lrs_elsewhere += 1
    else:
        footprint.unknown_volumes += 1


def _only_zone(cluster: Cluster, volume: PodVolume) -> str | None:
    """Azure's record of an LRS disk decides. Otherwise the affinity does, which can tie down even a ZRS disk."""
    if volume.source is Source.UNBOUND_CLAIM:
        return None
    if volume.disk and is_lrs(volume.disk.sku):
        return volume.disk.zone
    zones = geography_of(cluster).all_allowed(volume.zone_terms)
    return next(iter(zones)) if len(zones) == 1 and volume.zone_terms else None

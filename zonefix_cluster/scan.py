"""The zone risks in a cluster."""

from typing import NamedTuple

from zonefix_cluster import kinds, scan_rules
from zonefix_cluster.geography import NON_ZONAL
from zonefix_cluster.karpenter import Karpenter
from zonefix_cluster.owners import itself
from zonefix_cluster.placement import Model
from zonefix_cluster.scan_storage import scan_classes, scan_volumes, scan_webhooks
from zonefix_cluster.scan_workloads import Vouch, scan_workloads
from zonefix_cluster.state import Cluster, claim_namespace, name_of
from zonefix_cluster.words import Shell, Step, listed
from zonefix_core.azure_disk import is_disk_volume
from zonefix_core.documents import dig, quote
from zonefix_core.offline import Report
from zonefix_core.policy import Policy
from zonefix_core.rules import RULES, pod_node_name, pod_spread_nonzonal, pv_zone_terms
from zonefix_core.webhook_config import PODS, VOLUMES

_SEVERITIES = ("error", "warning", "info")
_ORDER = {rule.id: place for place, rule in enumerate((*RULES, *scan_rules.SCAN_RULES))}  # type: ignore[attr-defined]


class Overview(NamedTuple):
    nodes: dict[str, int]  # For each zone, and for "" if any node is non-zonal.
    pools: int
    karpenter: Karpenter | None
    disk_volumes: int
    recorded_disks: int  # How many of those volumes `--disks` covers.
    webhooks: list[str] | None  # Our own mutating configurations that are in force, if that is known.
    needs: dict[str, str]  # The admission rules that this cluster has a use for, and why.


class Scan(NamedTuple):
    overview: Overview
    findings: list[Report]
    vouches: list[Vouch]


def scan(cluster: Cluster, policy: Policy, shell: Shell, namespace: str | None = None) -> Scan:
    model = Model(cluster)
    vouches: list[Vouch] = []
    findings = [
        *scan_volumes(model, policy, shell),
        *scan_classes(cluster, policy),
        *scan_workloads(model, policy, shell, vouches),
        *_scan_pools(model, shell),
        *scan_webhooks(cluster),
    ]
    overview = _overview(model, findings)
    if namespace is not None:
        findings = [each for each in findings if _namespace_of(cluster, each) == namespace]
        vouches = [each for each in vouches if each.workload.namespace == namespace]
    findings.sort(
        key=lambda each: (_SEVERITIES.index(each.severity), _ORDER[each.rule], each.namespace, each.name, each.kind)
    )
    return Scan(overview, findings, vouches)


def _namespace_of(cluster: Cluster, finding: Report) -> str:
    """A volume belongs with its claim."""
    if finding.kind != kinds.VOLUME.name:
        return finding.namespace
    return claim_namespace(cluster.get(kinds.VOLUME, finding.name) or {})


def _scan_pools(model: Model, shell: Shell) -> list[Report]:
    region, zones = model.places.geography.region, model.places.geography.zones
    known = listed(zones)
    return [
        scan_rules.NODEPOOL_PHANTOM_ZONE.report(
            itself(pool),
            f"it lists the zone {quote(zone)}, but the zones that exist here are {known or 'none'}",
            Step(
                f"write it as {region}-{zone}" if f"{region}-{zone}" in zones else "remove that zone",
                (shell.kubectl("edit", "nodepool", name_of(pool)),),
            ),
        )
        for zone, pool in (model.unreal_zones if region else ())
    ]


def _overview(model: Model, findings: list[Report]) -> Overview:
    cluster, places = model.cluster, model.places
    nodes = {
        zone: (places.in_zone(zone) & places.existing).bit_count() for zone in (*places.geography.zones, NON_ZONAL)
    }
    if not nodes[NON_ZONAL]:
        del nodes[NON_ZONAL]
    has_karpenter = bool(places.pools) or cluster.lacks(kinds.NODE_POOL)
    volumes = list(filter(is_disk_volume, cluster.all(kinds.VOLUME)))
    ours = [name for name in (VOLUMES, PODS) if dig(cluster.get(kinds.WEBHOOKS, name), "webhooks")]
    return Overview(
        nodes,
        len(places.pools),
        places.karpenter if has_karpenter else None,
        len(volumes),
        sum(cluster.disks.of(volume) is not None for volume in volumes),
        ours if cluster.knows(kinds.WEBHOOKS) else None,
        _needs(model, has_karpenter, {each.rule for each in findings}),
    )


def _needs(model: Model, has_karpenter: bool, fired: set[str]) -> dict[str, str]:
    places, needs = model.places, {}
    if has_karpenter and places.geography.zones:
        needs[pv_zone_terms.RULE.id] = (
            "Karpenter puts every pod with a split ZRS volume in its first zone"
            if places.karpenter.reads_all_terms
            else "this Karpenter reads only the first zone of a split ZRS volume"
        )
    if places.non_zonal and places.geography.zones:
        source = "there are" if places.non_zonal & places.existing else "a NodePool can launch"
        needs[pod_spread_nonzonal.RULE.id] = f"{source} non-zonal nodes, which a hard zone spread counts as a zone"
    if pod_node_name.RULE.id in fired:
        needs[pod_node_name.RULE.id] = "a workload's template sets nodeName"
    for rule in RULES:
        if rule.prefilter and rule.target.kind == kinds.STORAGE_CLASS.name and rule.id in fired:
            needs[rule.id] = "a storage class has this fault already"
    return needs

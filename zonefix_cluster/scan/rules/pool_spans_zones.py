from collections.abc import Iterator

from zonefix_cluster.findings import Remedy
from zonefix_cluster.remedies.pools import pool_per_zone_steps
from zonefix_cluster.scan.rule import Problem, ScanExample, ScanRule
from zonefix_cluster.scan.samples import MERGED_TERMS, ZONE_1, aks_record, stateful_set
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.scheduling.autoscalers import cluster_autoscaler_of
from zonefix_cluster.scheduling.autoscalers.cluster_autoscaler import nodes_of
from zonefix_cluster.scheduling.filters.status import required_terms
from zonefix_cluster.scheduling.filters.taints import tolerated
from zonefix_cluster.scheduling.filters.volumes import usable_zones
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.node_set import NodeSet
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.agent_pools import AgentPool
from zonefix_cluster.snapshot.kinds.pod import is_finished, node_name_of
from zonefix_cluster.snapshot.objects import Reference
from zonefix_cluster.wording import listed, zones_listed
from zonefix_core.documents import Json
from zonefix_core.samples import term


def find(survey: Survey) -> Iterator[Problem]:
    pools = cluster_autoscaler_of(survey.state).pools.values()
    spanning = [pool for pool in pools if pool.scales and len(pool.zones) > 1]
    if not spanning:
        return
    sure = survey.state.nodes.templates & survey.state.nodes.known
    for pool in spanning:
        sure -= nodes_of(pool, survey.state)
    for pool in spanning:
        if disks := _exposed_disks(pool, sure, survey):
            count = "an LRS disk" if len(disks) == 1 else f"{len(disks):,} LRS disks"
            message = (
                f"it is autoscaled over {zones_listed(pool.zones)} and serves {count} ({listed(sorted(disks))}), "
                "but Azure picks the zone of each new node"
            )
            steps = pool_per_zone_steps(pool, set(disks.values()), survey.state)
            yield Problem(Reference("AgentPool", "", pool.name), message, Remedy(steps))


def _exposed_disks(pool: AgentPool, sure: NodeSet, survey: Survey) -> dict[str, str]:
    """The zone of each LRS disk whose pod is on the pool or waits for it, and is sure of no new node."""
    state, nodes = survey.state, survey.state.nodes
    own = nodes_of(pool, state)
    running = (pod for node in nodes.each(own & nodes.existing) for pod in state.pods_on(node))
    pending = (pod for pod in survey.cluster.all(kinds.POD) if not (node_name_of(pod) or is_finished(pod)))
    waiting = (pod for pod in pending if survey.zonal_disks([pod]) and not Fit(pod, state).nodes)
    exposed = {}
    for pod in (*running, *waiting):
        for disk in survey.zonal_disks([pod]):
            open_to_it = nodes.selected(required_terms(pod)) & tolerated(nodes, pod["spec"].get("tolerations", []))
            node = state.node_of(pod)
            for zone in [node.zone] if node else usable_zones(disk, state):
                there = open_to_it & nodes.by_zone[zone]
                if (node or own & there & nodes.known) and not sure & there:
                    exposed[disk.name] = zone
    return exposed


def _pool(name: str, *zones: str, scales: bool = True) -> Json:
    return {"name": name, "availabilityZones": list(zones), "enableAutoScaling": scales, "minCount": 1, "maxCount": 9}


_APPS = _pool("apps", "1", "2", "3")
_ON_LRS = stateful_set("apps-1", terms=[term(ZONE_1)])

RULE = ScanRule(
    id="pool-spans-zones",
    severity="warning",
    summary="An autoscaled pool over several zones that serves LRS disks",
    why=(
        "The cluster autoscaler judges a whole pool by one of its nodes, and can't choose a new node's zone. A pod "
        "whose disk's zone is full, or has lost its last node, may wait for ever or get nodes in the wrong zones."
    ),
    remedy="give each zone an autoscaled pool of its own",
    details="It needs the ConfigMap `kube-system/cluster-autoscaler-status`, `--aks` or `--azure`.",
    find=find,
    examples=(
        ScanExample("A pool of three zones with an LRS disk", _ON_LRS, "warning", aks=aks_record(_APPS)),
        ScanExample(
            "A pool of three zones, and one for the disk's", _ON_LRS, aks=aks_record(_APPS, _pool("zone1", "1"))
        ),
        ScanExample(
            "A pool that isn't autoscaled", _ON_LRS, aks=aks_record(_pool("apps", "1", "2", "3", scales=False))
        ),
        ScanExample("A ZRS disk", stateful_set("apps-1", terms=MERGED_TERMS, sku="Premium_ZRS"), aks=aks_record(_APPS)),
    ),
)

"""What a new node of an AKS pool would be like."""

import re

from zonefix_cluster.scheduling.amounts import GIB, ONE, Amounts, less, requests_of, summed
from zonefix_cluster.scheduling.node_info import NodeInfo, Pool, PoolKind, node_info
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.agent_pools import SIZE_KEY, AgentPool
from zonefix_cluster.snapshot.cluster import Cluster, derived
from zonefix_cluster.snapshot.geography import geography_of
from zonefix_cluster.snapshot.kinds.node import Node
from zonefix_cluster.snapshot.kinds.pod import is_finished, node_name_of
from zonefix_cluster.snapshot.objects import labels_of
from zonefix_cluster.snapshot.workloads import is_one_per_node
from zonefix_core.selectors import HOSTNAME_KEY
from zonefix_core.views import Requirement
from zonefix_core.zones import STABLE_KEYS

# From version 3, the name of a general size gives its CPUs, and its family the memory for each.
_GENERAL_SIZE = re.compile(r"standard_([def])([0-9]{1,3})([a-z]*)_v[3-9]")
_GIB_PER_CPU = {"d": 4, "e": 8, "f": 2}
_USUAL_MAX_PODS = 110


def new_agent_node(cluster: Cluster, pool: AgentPool, zone: str) -> NodeInfo:
    """A template. Its room is what would be left once the DaemonSets have started."""
    name = f"{pool.name} in {zone or 'no zone'}"
    twin = pool.nodes[0] if pool.nodes else _node_of_each_size(cluster).get(pool.vm_size.lower())
    sample = node_info(cluster, twin) if twin else None
    allocatable = sample.allocatable if sample else _estimated_size(pool)
    if sample and allocatable:
        allocatable = less(allocatable, _daemon_requests(cluster).get(sample.name, {}))
    return NodeInfo(
        name=name,
        labels={**pool.labels, **geography_of(cluster).labels_in(zone), HOSTNAME_KEY: name},
        zone=zone,
        taints=pool.taints,
        allocatable=allocatable,
        capacity=sample.capacity if sample else {},
        volume_limits=sample.volume_limits if sample else {},
        pool=Pool(PoolKind.AGENT_POOL, pool.name),
        is_template=True,
    )


def undescribed_node(cluster: Cluster, pool: AgentPool, zone: str) -> NodeInfo:
    """A template for a pool of which only the name is known, so that it may have any label."""
    name = f"{pool.name} in {zone or 'no zone'}"
    return NodeInfo(
        name=name,
        labels={**pool.labels, **geography_of(cluster).labels_in(zone), HOSTNAME_KEY: name},
        zone=zone,
        pool=Pool(PoolKind.AGENT_POOL, pool.name),
        is_template=True,
        is_assumed=True,
        choices=_any_current_label,
    )


def _any_current_label(key: str) -> list[Requirement] | None:
    return None if key in STABLE_KEYS else []


def _estimated_size(pool: AgentPool) -> Amounts | None:
    """About what AKS leaves to pods on a size that no node shows."""
    if not (size := _GENERAL_SIZE.fullmatch(pool.vm_size.lower())):
        return None
    family, cpus, features = size[1], int(size[2]), size[3]
    memory = cpus * _GIB_PER_CPU[family] * GIB
    if "l" in features:  # The low-memory variants.
        memory //= 2
    pods = pool.record.get("maxPods", _USUAL_MAX_PODS) if pool.record else _USUAL_MAX_PODS
    return {"cpu": cpus * ONE * 9 // 10, "memory": memory * 3 // 4, "pods": pods * ONE, "ephemeral-storage": 100 * GIB}


@derived(kinds.NODE)
def _node_of_each_size(cluster: Cluster) -> dict[str, Node]:
    return {size.lower(): node for node in cluster.all(kinds.NODE) if (size := labels_of(node).get(SIZE_KEY))}


@derived(kinds.POD)
def _daemon_requests(cluster: Cluster) -> dict[str, Amounts]:
    by_node: dict[str, list[Amounts]] = {}
    for pod in cluster.all(kinds.POD):
        if is_one_per_node(pod) and not is_finished(pod):
            by_node.setdefault(node_name_of(pod), []).append(requests_of(pod))
    return {node: summed(requests) for node, requests in by_node.items()}

"""What one NodePool can launch."""

from dataclasses import replace
from functools import cached_property

from zonefix_cluster.scheduling.amounts import GIB, ONE, Amounts, amounts, summed
from zonefix_cluster.scheduling.autoscalers.interface import AtLimit, Obstacle
from zonefix_cluster.scheduling.autoscalers.karpenter.obstacles import Idle, Idleness, NoMachineFits
from zonefix_cluster.scheduling.autoscalers.karpenter.release import Release
from zonefix_cluster.scheduling.node_info import NodeInfo, Pool, PoolKind, node_info
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster, derived
from zonefix_cluster.snapshot.geography import NON_ZONAL, Geography
from zonefix_cluster.snapshot.kinds.node_pool import POOL_KEY, NodePool, node_labels_of, node_spec_of
from zonefix_cluster.snapshot.objects import condition_of, is_terminating, name_of
from zonefix_core.selectors import HOSTNAME_KEY, requiring, satisfies
from zonefix_core.views import Requirement
from zonefix_core.zones import STANDARD_KEY

_AKS_LABELS = ("cluster", "mode", "priority", "scalesetpriority", "os-sku", "fips_enabled", "sku-cpu", "sku-memory")
# Karpenter chooses these labels' values to suit the pod. It launches nothing for a label that it doesn't know.
_CHOSEN = {
    "karpenter.sh/capacity-type",
    "node.kubernetes.io/instance-type",
    *(f"{prefix}kubernetes.io/{name}" for prefix in ("", "beta.") for name in ("arch", "os", "instance-type")),
    *(f"kubernetes.azure.com/{name}" for name in _AKS_LABELS),
}
_CHOSEN_PREFIX = "karpenter.azure.com/"
_CPU_KEY = "karpenter.azure.com/sku-cpu"
_CPU_COUNTS = (2, 4, 8, 16, 32, 48, 64, 96, 128, 192, 416)
_LEAST_MEMORY_PER_CPU = 2 * GIB
_MAX_PODS = 110 * ONE


class Offering:
    """A NodePool as one release of Karpenter reads it."""

    def __init__(self, node_pool: NodePool, release: Release, geography: Geography) -> None:
        self.node_pool, self._release, self._geography = node_pool, release, geography
        self.pool = Pool(PoolKind.NODE_POOL, name_of(node_pool))
        self.taints = node_spec_of(node_pool).get("taints", [])
        given = node_spec_of(node_pool).get("requirements", [])
        from_labels = [requiring(key, value) for key, value in node_labels_of(node_pool).items()]
        self.requirements = list(map(release.reading_of, [*given, *from_labels]))

    @cached_property
    def templates(self) -> list[NodeInfo]:
        found = []
        for zone in (*self._geography.zones, NON_ZONAL):
            located = self._geography.labels_in(zone)
            as_read = {**located, STANDARD_KEY: self.domain_of(zone)}
            if all(satisfies(value, each) for key, value in as_read.items() for each in self.on_key(key)):
                name = f"{self.pool} in {zone or 'no zone'}"
                labels = {**node_labels_of(self.node_pool), **located, POOL_KEY: self.pool.name, HOSTNAME_KEY: name}
                found.append(
                    NodeInfo(name, labels, zone, self.taints, pool=self.pool, is_template=True, choices=self._choices)
                )
        return found

    @cached_property
    def unreal_zones(self) -> list[str]:
        """The zones that it lists and that don't exist."""
        if self._geography.other_cloud:
            return []  # Only its nodes say which zones it has.
        on_zone = self.on_key(STANDARD_KEY)
        listed = {value for each in on_zone if each["operator"] == "In" for value in each["values"] or ()}
        unreal = listed - {*self._geography.zones, self._release.non_zonal}
        return sorted(value for value in unreal if all(satisfies(value, each) for each in on_zone))

    @cached_property
    def idle(self) -> Idle | None:
        """Why Karpenter passes it over altogether, if it does."""
        if is_terminating(self.node_pool):
            return Idle(Idleness.DELETING)
        if condition_of(self.node_pool, "Ready").get("status", "True") != "True":
            return Idle(Idleness.NOT_READY)
        if "replicas" in self.node_pool.get("spec", {}):
            return Idle(Idleness.STATIC)
        return None

    def domain_of(self, zone: str) -> str:
        return zone or self._release.non_zonal

    def on_key(self, key: str) -> list[Requirement]:
        return [each for each in self.requirements if each["key"] == key]

    def obstacle(self, state: State, requests: Amounts) -> Obstacle | None:
        """What keeps it from launching for these requests. A whole machine must fit under each limit."""
        if self.idle:
            return self.idle
        if (machine := self._smallest_machine(requests)) is None:
            return NoMachineFits()
        # A NodePool from a manifest has no status, and its nodes count all the same.
        used = amounts(self.node_pool.get("status", {}).get("resources")) or _usage(state.cluster).get(self.pool, {})
        needed = summed([used, state.growth.get(self.pool, {}), machine, {"nodes": ONE}])
        for resource, limit in amounts(self.node_pool.get("spec", {}).get("limits")).items():
            if (resource in machine or resource == "nodes") and needed[resource] > limit:
                is_reached = resource == "nodes" or needed[resource] - machine[resource] >= limit
                return AtLimit(resource, limit, needed[resource], is_reached)
        return None

    def sized(self, template: NodeInfo, requests: Amounts) -> NodeInfo:
        """The template as the smallest machine that holds the requests."""
        machine = self._smallest_machine(requests) or requests
        allocatable = {name: max(amount * 9 // 10, requests.get(name, 0)) for name, amount in machine.items()}
        return replace(template, capacity=machine, allocatable={**allocatable, "pods": _MAX_PODS})

    def _smallest_machine(self, requests: Amounts) -> Amounts | None:
        # A node keeps some of its machine for itself, so a machine of just the requested size is too small.
        allowed = (count for count in self._cpu_counts if count * ONE > requests.get("cpu", 0))
        if (cpus := next(allowed, None)) is None:
            return None
        memory = cpus * _LEAST_MEMORY_PER_CPU
        while memory <= requests.get("memory", 0):
            memory *= 2
        others = {name: amount for name, amount in requests.items() if name != "pods"}
        return {**others, "cpu": cpus * ONE, "memory": memory}

    @cached_property
    def _cpu_counts(self) -> list[int]:
        wanted = self.on_key(_CPU_KEY)
        named = (value for each in wanted if each["operator"] == "In" for value in each["values"] or ())
        counts = {*_CPU_COUNTS, *(int(value) for value in named if value.isdecimal() and len(value) < 5)}
        return sorted(count for count in counts if count and all(satisfies(str(count), each) for each in wanted))

    def _choices(self, key: str) -> list[Requirement] | None:
        limits = self.on_key(key)
        return limits if limits or key in _CHOSEN or key.startswith(_CHOSEN_PREFIX) else None


@derived(kinds.NODE)
def _usage(cluster: Cluster) -> dict[Pool | None, Amounts]:
    by_pool: dict[Pool | None, list[Amounts]] = {}
    for node in cluster.all(kinds.NODE):
        info = node_info(cluster, node)
        by_pool.setdefault(info.pool, []).append({**info.capacity, "nodes": ONE})
    return {pool: summed(nodes) for pool, nodes in by_pool.items()}

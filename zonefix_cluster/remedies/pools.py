"""Steps that bring a node: scaling a pool, raising its limit, widening it, or adding one."""

import math
import re
from collections import Counter
from dataclasses import replace
from itertools import chain, count

from zonefix_cluster.findings import Command, Step, Variable, az, kubectl
from zonefix_cluster.remedies.lasting import made_lasting, patch_step
from zonefix_cluster.remedies.node_pool_zones import zones_step
from zonefix_cluster.scheduling.amounts import GIB, ONE
from zonefix_cluster.scheduling.autoscalers import cluster_autoscaler_of, karpenter_of
from zonefix_cluster.scheduling.autoscalers.agent_nodes import new_agent_node
from zonefix_cluster.scheduling.autoscalers.cluster_autoscaler import missed_labels
from zonefix_cluster.scheduling.autoscalers.interface import AtLimit
from zonefix_cluster.scheduling.changes import AddNode, Change, PutAgentPool, PutObject
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.node_info import NodeInfo, Pool, PoolKind
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.agent_pools import AGENT_POOL_KEYS, MODE_KEY, PRIORITY_KEY, SIZE_KEY, AgentPool
from zonefix_cluster.snapshot.geography import NON_ZONAL, zone_number, zone_of
from zonefix_cluster.snapshot.kinds.node_pool import NodePool, node_spec_of
from zonefix_cluster.snapshot.objects import Labels, Taint, labels_of, name_of, taint_text
from zonefix_cluster.wording import listed
from zonefix_core.documents import Json
from zonefix_core.selectors import OS_KEY
from zonefix_core.zones import ZONE_KEYS

_CLUSTER_KEY = "kubernetes.azure.com/cluster"
_OS_SKU_KEY = "kubernetes.azure.com/os-sku"
_FIPS_KEY = "kubernetes.azure.com/fips_enabled"
# Of those below, the ones that follow from the cluster, the size, or another flag that is printed.
_IMPLIED_LABEL = re.compile(
    r"(beta\.|node\.)?kubernetes\.io/(os|arch|instance-type)|storageprofile|storagetier|accelerator"
    r"|kubernetes\.azure\.com/(cluster|role|os-sku|fips_enabled|accelerator|(scaleset)?priority|storage.*|sku-.*)"
    r"|kubernetes\.azure\.com/(ebpf-dataplane|azure-cni-overlay|network-.*)"
)
# AKS sets these itself, and refuses them in --labels.
_RESERVED_LABEL = re.compile(
    r"([^/]*\.)?(kubernetes\.io|k8s\.io|azure\.com)/.*|agentpool|storageprofile|storagetier|accelerator"
)


def agent_pool_of(node: NodeInfo, state: State) -> AgentPool:
    assert node.pool is not None
    return cluster_autoscaler_of(state).part(node.pool.name, node.labels.get(SIZE_KEY, ""))


def nodepool_command(state: State, verb: str, name: str, *more: str) -> Command:
    group, cluster = _cluster_names(state)
    names = "--resource-group", group, "--cluster-name", cluster, "--name", name
    return az("aks", "nodepool", *verb.split(), *names, *more)


def limits_command(pool: AgentPool, least: int, most: int, state: State) -> Command:
    limits = "--min-count", str(least), "--max-count", str(most)
    if pool.is_one_size:
        return nodepool_command(state, "auto-scale update", pool.name, "--current-node-vm-size", pool.vm_size, *limits)
    return nodepool_command(state, "update", pool.name, "--update-cluster-autoscaler", *limits)


def grow_command(pool: AgentPool, added: int, state: State) -> Command:
    """Adds nodes by hand. AKS refuses to scale an autoscaled pool, so there it raises the minimum."""
    # Azure may count nodes that the input lacks, and a count that is too low would remove some.
    recorded = pool.record.get("count", 0) if pool.record and not pool.is_one_size else 0
    wanted = max(pool.count, recorded) + added
    if pool.scales:
        return limits_command(pool, wanted, max(wanted, pool.maximum or 0), state)
    if pool.is_one_size:
        flags = "--current-vm-sizes", pool.vm_size, "--node-count", str(wanted)
        return nodepool_command(state, "manual-scale update", pool.name, *flags)
    return nodepool_command(state, "scale", pool.name, "--node-count", str(wanted))


def az_step(advice: str, *commands: Command, changes: tuple[Change, ...] | None = None) -> Step:
    """A step of az commands, whose advice names the shell variables that the reader must set first."""
    unknown = {each: None for command in commands for each in command.arguments if isinstance(each, Variable)}
    return Step(f"{advice} (set {listed(unknown)} first)" if unknown else advice, commands, changes)


def raise_limit_step(pool: Pool, limit: AtLimit, state: State) -> Step:
    if pool.kind is PoolKind.NODE_POOL:
        return _raise_node_pool_limit(karpenter_of(state).pools[pool.name].node_pool, limit, state)
    agent_pool, most = cluster_autoscaler_of(state).part(pool.name, limit.size), limit.needed // ONE
    return az_step(
        f"raise the maximum of {pool} to {most:,}",
        limits_command(agent_pool, agent_pool.minimum or 0, most, state),
        changes=(PutAgentPool(replace(agent_pool, maximum=most)),),
    )


def zones_of_next_node(pool: AgentPool, state: State) -> set[str]:
    """Where a node that is added by hand may land. Azure fills a pool's emptiest zones first."""
    counts = Counter(zone_of(labels_of(node)) for node in pool.nodes)
    if pool.zones_are_known:
        fewest = min(counts[zone] for zone in pool.zones)
        return {zone for zone in pool.zones if counts[zone] == fewest}
    # Two nodes would be in two zones, if it had them.
    has_one_zone = len(counts) == 1 and len(pool.nodes) > 1
    return set(counts) if has_one_zone else set(state.geography.zones)


def scale_step(pool: AgentPool, zone: str, state: State) -> Step:
    """A step that adds a node to a pool by hand. `zone` is one of `zones_of_next_node`."""
    return az_step(
        f"add a node to pool {pool.name}" + (" by hand, by raising its minimum" if pool.scales else ""),
        grow_command(pool, 1, state),
        changes=(AddNode(new_agent_node(state.cluster, pool, zone)),),
    )


def add_pool_step(like: AgentPool, zone: str, state: State, count: int = 1, mode: str = "user") -> Step:
    """A pool of a few nodes in one zone, with the settings, labels and taints of another."""
    name = _name_of_copy(like, zone, state)
    own = _own_labels(like)
    labels = {key: value for key, value in like.labels.items() if _IMPLIED_LABEL.fullmatch(key)} | own
    labels |= {**dict.fromkeys(AGENT_POOL_KEYS, name), MODE_KEY: mode}
    copy = replace(like, name=name, labels=labels, taints=_with_values(like.taints))
    node = replace(new_agent_node(state.cluster, copy, zone), is_made_for_ultra=like.has_ultra_enabled)
    changes = (AddNode(node, like),) * count
    where = f"in {zone}" if zone else "outside the zones (hard zone spreads will count its node as a zone)"
    if state.geography.other_cloud:
        return Step(f"add {'a node' if count == 1 else f'{count:,} nodes'} {where}", (), changes)

    flags = ["--zones", zone_number(zone)] if zone else []
    flags += ["--mode", "System"] if mode == "system" else []
    flags += ["--node-count", str(count), *flags_like(like, state)]
    advice = f"add a pool like {like.name} {where}" if like.name else f"add a pool {where}"
    return az_step(advice + taint_note(like), nodepool_command(state, "add", name, *flags), changes=changes)


def flags_like(like: AgentPool, state: State) -> list[str]:
    """The flags that make a new pool like this one, since `az aks nodepool add` copies nothing."""
    record: Json = dict(like.record or {})
    # With no model, it still has to be on the cluster's network.
    pools = cluster_autoscaler_of(state).pools.values()
    network: Json = record if like.name else next((dict(each.record) for each in pools if each.record), {})
    values = {
        "--node-vm-size": like.vm_size,
        "--os-type": "Windows" if _is_windows(like) else "",
        "--os-sku": record.get("osSku") or like.labels.get(_OS_SKU_KEY),
        "--vnet-subnet-id": network.get("vnetSubnetId"),
        "--pod-subnet-id": network.get("podSubnetId"),
        "--max-pods": record.get("maxPods"),
        "--priority": "Spot" if like.labels.get(PRIORITY_KEY) == "spot" else "",
    }
    switches = {
        "--enable-ultra-ssd": like.has_ultra_enabled,
        "--enable-encryption-at-host": record.get("enableEncryptionAtHost"),
        "--enable-fips-image": record.get("enableFips") or like.labels.get(_FIPS_KEY) == "true",
    }
    flags = [word for flag, value in values.items() if value for word in (flag, str(value))]
    flags += [flag for flag, is_on in switches.items() if is_on]
    if own := _own_labels(like):
        flags += _label_flags(own)
    if taints := [taint_text(each) for each in _with_values(like.taints) if each["key"] != PRIORITY_KEY]:
        flags += ["--node-taints", ",".join(taints)]
    return flags


def taint_note(like: AgentPool) -> str:
    """What to add to the advice if a copy's taints can't be the same as its model's."""
    bare = [each["key"] for each in like.taints if not each.get("value")]
    return f" (az refuses a taint with no value, so pods must tolerate {listed(bare)} set to true)" if bare else ""


def record_labels_step(template: NodeInfo, fit: Fit) -> Step | None:
    """A step that has AKS give a pool's new nodes the labels, so far put on by hand, that the pod selects."""
    if template.pool is None or template.pool.kind is not PoolKind.AGENT_POOL:
        return None
    pool = agent_pool_of(template, fit.state)
    missed = {key: value for key, value in missed_labels(pool, fit).items() if key not in pool.labels}
    if not missed or any(map(_RESERVED_LABEL.fullmatch, missed)):
        return None
    # The command replaces the pool's labels, so it repeats those that are there.
    recorded = pool.record.get("nodeLabels", {}) if pool.record else {}
    kept = {key: value for key, value in recorded.items() if not _RESERVED_LABEL.fullmatch(key)}
    return az_step(
        f"add {listed(missed)} to the labels of pool {pool.name}, so that its new nodes match",
        nodepool_command(fit.state, "update", pool.name, *_label_flags(kept | missed)),
        changes=(PutAgentPool(replace(pool, labels=pool.labels | missed)),),
    )


def pool_per_zone_steps(pool: AgentPool, zones: set[str], state: State) -> tuple[Step, Step]:
    """Steps that add an autoscaled copy of a pool in each of these zones."""
    most = Variable("MAX_NODES") if pool.maximum is None else str(max(pool.maximum // len(pool.zones), 1))
    scaling = ("--enable-cluster-autoscaler", "--min-count", "0", "--max-count", most)
    closed = zones & state.zones_to_avoid
    added = [command for zone in sorted(zones - closed) for command in add_pool_step(pool, zone, state).commands]
    commands = tuple(each._replace(arguments=(*each.arguments, *scaling)) for each in added)
    advice = "add an autoscaled pool like it in each zone that has such a disk"
    if closed:
        advice += f", but not in {listed(sorted(closed), 'or')} until it is back"
    afterwards = (
        "set balance-similar-node-groups in the cluster's autoscaler profile, and have pods that name the old pool "
        "select a label that the new ones share"
    )
    return az_step(advice + taint_note(pool), *commands), Step(afterwards)


def widen_step(node_pool: NodePool, zone: str, state: State) -> Step | None:
    """Let a NodePool that lists its zones launch in one more."""
    if zone == NON_ZONAL:  # That would send other pods outside the zones too.
        return None
    requirements = node_spec_of(node_pool).get("requirements", [])
    for index, each in enumerate(requirements):
        if each.get("key") in ZONE_KEYS and each.get("operator") == "In" and zone not in (each.get("values") or ()):
            path = f"/spec/template/spec/requirements/{index}"
            patch = [
                {"op": "test", "path": f"{path}/key", "value": each.get("key")},
                {"op": "add", "path": f"{path}/values/-", "value": zone},
            ]
            zones = [*(each.get("values") or ()), zone]
            return zones_step(node_pool, index, zones, patch, f"launch in {zone}", state.cluster)
    return None


def more_sizes_step(pool: Pool, state: State) -> Step:
    """A step for a NodePool whose machines Azure can't supply."""
    advice = f"Azure is short of such machines, so allow {pool} more sizes, more zones, or on-demand capacity"
    step = Step(advice, (kubectl("edit", "nodepool", pool.name),), title="allow more sizes, zones or capacity types")
    return made_lasting(step, state.cluster, karpenter_of(state).pools[pool.name].node_pool)


def _raise_node_pool_limit(node_pool: NodePool, limit: AtLimit, state: State) -> Step:
    name, spec = name_of(node_pool), node_pool.get("spec", {})
    is_bytes = limit.resource in ("memory", "ephemeral-storage")
    quantity = f"{math.ceil(limit.needed / GIB)}Gi" if is_bytes else str(math.ceil(limit.needed / ONE))
    limits = {limit.resource: quantity}
    advice = f"raise the {limit.resource} limit of NodePool {name} to at least {quantity}"
    change = PutObject(kinds.NODE_POOL, {**node_pool, "spec": {**spec, "limits": {**spec.get("limits", {}), **limits}}})
    return patch_step(state.cluster, node_pool, advice, {"spec": {"limits": limits}}, change)


def _label_flags(labels: Labels) -> list[str]:
    return ["--labels", *(f"{key}={value}" for key, value in labels.items())]


def _own_labels(pool: AgentPool) -> Labels:
    labels = pool.labels | pool.unrecorded_labels
    return {key: value for key, value in labels.items() if not _RESERVED_LABEL.fullmatch(key)}


def _with_values(taints: list[Taint]) -> list[Taint]:
    return [{**each, "value": each.get("value") or "true"} for each in taints]


def _is_windows(pool: AgentPool) -> bool:
    return pool.labels.get(OS_KEY) == "windows"


def _name_of_copy(like: AgentPool, zone: str, state: State) -> str:
    """A name that no pool has, and that other advice gives to no copy of another pool: `appsz3` for apps in zone 3."""
    pools = cluster_autoscaler_of(state).pools
    taken = {*pools, *(pool.name for pool in state.growth)}
    model = pools.get(like.name)
    is_resized = model is not None and like.vm_size != model.vm_size
    is_made_for_ultra = like.has_ultra_enabled and not (model and model.has_ultra_enabled)
    ending = ("u" if is_made_for_ultra else "p" if is_resized else "z") + (zone_number(zone) if zone else "0")
    # Long names are cut, and may then be alike. So the pools take their turns, in the same order each time.
    for pool in (*(pools[name] for name in sorted(pools) if name < like.name), like):
        room = (6 if _is_windows(pool) else 12) - len(ending)
        stem = re.sub("^[^a-z]+|[^a-z0-9]", "", pool.name.lower()) or "pool"
        names = (f"{stem[: room - len(mark)]}{mark}{ending}" for mark in chain([""], map(str, count(2))))
        taken.add(name := next(each for each in names if each not in taken))
    return name


def _cluster_names(state: State) -> tuple[str, str]:
    """The cluster's resource group and name, as far as the input shows them."""
    record = state.cluster.aks or {}
    if "resourceGroup" in record and "name" in record:
        return record["resourceGroup"], record["name"]
    # The default name of the nodes' group is MC_GROUP_CLUSTER_REGION, which is plain unless a name has a "_".
    parts = next(iter(state.nodes.domains(_CLUSTER_KEY).groups), "").split("_")
    if len(parts) == 4 and parts[0] == "MC" and parts[3] == state.geography.region:
        return parts[1], parts[2]
    return Variable("RG"), Variable("CLUSTER")

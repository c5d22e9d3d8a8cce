"""`--azure`: asking az about the subscriptions and groups that the cluster's own objects name."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from zonefix_cli.render.terminal import note
from zonefix_cli.sources.azure.az import Az, AzError
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.agent_pools import agent_pool_name
from zonefix_cluster.snapshot.aks import AksRecord, is_cluster, read_aks
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.disk_lists import disk_ids
from zonefix_cluster.snapshot.disks import Disks
from zonefix_cluster.snapshot.objects import labels_of
from zonefix_cluster.snapshot.validation import InputError

NODE_GROUP_KEY = "kubernetes.azure.com/cluster"
_LONGEST_LABEL = 63
_AT_ONCE = 4
# Whoever can create a volume chooses this text, so it must not read as an option, an @file or a shell's syntax.
_GROUP = re.compile(r"(?:azure://)?/subscriptions/(\w[\w-]{0,63})/resourcegroups/(\w[\w.()-]{0,89})/", re.IGNORECASE)


class Group(NamedTuple):
    subscription: str
    name: str


@dataclass
class Fetched:
    disk_lists: dict[str, Disks] = field(default_factory=dict)  # By the command that gave each.
    aks: AksRecord | None = None
    failures: list[str] = field(default_factory=list)


def fetch(cluster: Cluster, *, disks: bool, aks: bool) -> Fetched:
    az, fetched = Az(), Fetched()
    disk_groups = _groups_in(disk_ids(cluster))
    note("zonefix: asking az")
    if aks:  # First and alone, so that only one az renews the login.
        _fetch_cluster(az, cluster, disk_groups, fetched)
    if disks:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            answers = list(pool.map(lambda group: _disks_in(az, group), disk_groups))
        for group, answer in zip(disk_groups, answers, strict=True):
            if isinstance(answer, Disks):
                fetched.disk_lists[f"az disk list -g {group.name}"] = answer
            else:
                fetched.failures.append(f"az can't list the disks of resource group {group.name}: {answer}")
    return fetched


def describes(record: AksRecord, cluster: Cluster) -> bool | None:
    """Whether a record is this cluster's, going by its node resource group. None if either doesn't name one."""
    group = record.get("nodeResourceGroup", "").lower()
    by_id = {each.name for each in _node_groups(cluster)}
    by_label = {labels_of(node).get(NODE_GROUP_KEY, "").lower() for node in cluster.all(kinds.NODE)} - {""}
    if not group or not (by_id or by_label):
        return None
    # A label can't hold all of a long name.
    is_cut_label = any(len(each) >= _LONGEST_LABEL - 1 and group.startswith(each[:-1]) for each in by_label)
    return group in by_id or group in by_label or (is_cut_label and not by_id)


def may_describe(record: AksRecord, cluster: Cluster) -> bool:
    """Whether it shares a pool with the nodes, and only a label is against it, as in an edited dump."""
    recorded = {each["name"] for each in record.get("agentPoolProfiles", ())}
    seen = {agent_pool_name(labels_of(node)) for node in cluster.all(kinds.NODE)} - {""}
    return not _node_groups(cluster) and not recorded.isdisjoint(seen)


def _groups_in(ids: Iterable[str]) -> list[Group]:
    matches = filter(None, map(_GROUP.match, ids))
    return sorted({Group(each[1].lower(), each[2].lower()) for each in matches})


def _node_groups(cluster: Cluster) -> list[Group]:
    return _groups_in(node.get("spec", {}).get("providerID", "") for node in cluster.all(kinds.NODE))


def _disks_in(az: Az, group: Group) -> Disks | Exception:
    disks = Disks()
    try:
        disks.add(az.disks(group.subscription, group.name))
    except (AzError, InputError) as error:
        # An old volume may name a group that is long gone, which is an answer and not a failure.
        if "ResourceGroupNotFound" not in str(error):
            return error
    return disks


def _fetch_cluster(az: Az, cluster: Cluster, disk_groups: list[Group], fetched: Fetched) -> None:
    # An older snapshot has no providerID, but the disks are most often in the nodes' subscription.
    subscriptions = sorted({each.subscription for each in _node_groups(cluster) or disk_groups})
    why = "no node or volume names a subscription"
    for subscription in subscriptions:
        try:
            records = map(read_aks, filter(is_cluster, az.clusters(subscription)))
            ours = [each for each in records if describes(each, cluster)]
        except (AzError, InputError) as error:
            why = str(error)
            continue
        if len(ours) == 1:
            fetched.aks = ours[0]
            return
        why = f"no cluster that you may read in subscription {subscription} has these nodes"
    fetched.failures.append(f"az can't show this cluster: {why}; pass the output of az aks show with --aks")

"""Asking the cluster's model whether a replica could run on its new disks."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from zonefix_cluster.migrate.plan import SkuAndZones
from zonefix_cluster.scheduling.autoscalers import new_node_for, state_of
from zonefix_cluster.scheduling.autoscalers.interface import Likelihood
from zonefix_cluster.scheduling.changes import Evict, PutObject, after
from zonefix_cluster.scheduling.filters.volumes import VolumeAffinity
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.geography import in_order
from zonefix_cluster.snapshot.kinds.pod import Pod, node_name_of
from zonefix_cluster.snapshot.kinds.volume import Volume
from zonefix_cluster.snapshot.objects import name_of
from zonefix_cluster.wording import listed, located
from zonefix_core.azure_disk import DRIVER
from zonefix_core.selectors import requiring
from zonefix_core.zones import DISK_KEY

_SIZE_KEY = "node.kubernetes.io/instance-type"
# A size takes Premium disks if an S ends its family, as in DS2_v2, or is among its features, as in D4ads_v5.
_SIZE = re.compile(r"Standard_([A-Z]+)[0-9]+(?:-[0-9]+)?([a-z]*)")


class Verdict(NamedTuple):
    obstacle: str = ""
    warning: str = ""


class Placement:
    """Replicas are asked about in the order in which they will move, and each takes up its room."""

    def __init__(self, cluster: Cluster) -> None:
        self._state = state_of(cluster)

    def move(self, pod: Pod, users: Sequence[Pod], moves: Sequence[tuple[Volume, SkuAndZones]]) -> Verdict:
        changes: list[Evict | PutObject] = [Evict(each) for each in users]
        for volume, place in moves:
            changes.append(PutObject(kinds.VOLUME, _moved(volume, place)))
        state = after(self._state, changes)
        fit, name = Fit(pod, state), name_of(pod)
        needs_premium = any(place.sku.startswith(("Premium", "Ultra")) for _, place in moves)
        nodes = list(state.nodes.each(fit.nodes))
        unfit = [node for node in nodes if needs_premium and not takes_premium(node)]
        warning = ""
        if usable := [node for node in nodes if node not in unfit]:
            state.bind(pod, next((node for node in usable if node.name == node_name_of(pod)), usable[0]))
            if unfit:
                warning = f"pod {name} may be sent to node {unfit[0].name}, whose size can't attach a Premium disk"
        elif unfit:
            sizes = listed(sorted({node.labels[_SIZE_KEY] for node in unfit}))
            return Verdict(f"the nodes that pod {name} could use are {sizes}, which can't attach a Premium disk")
        elif fit.scale_ups and (best := fit.scale_ups[0]).likelihood > Likelihood.WONT:
            state.bind(pod, state.add_node(new_node_for(fit, next(state.nodes.each(best.templates)))))
            warning = f"pod {name} will need a new node from {best.pool}" + (
                f", which {best.obstacle}" if best.obstacle else ""
            )
        else:
            return Verdict(f"pod {name} could not run afterwards: {_why_not(fit, moves)}")
        self._state = state
        for unseen in fit.info.volumes.unseen:
            warning = warning or f"it isn't sure that pod {name} can run afterwards: {unseen}"
        return Verdict(warning=warning)


def _moved(volume: Volume, place: SkuAndZones) -> Volume:
    """It has no labels, and no handle by which Azure's record of the old disk would be found."""
    terms = [{"matchExpressions": [requiring(DISK_KEY, *in_order(place.zones))]}]
    spec = {
        **volume.get("spec", {}),
        "csi": {"driver": DRIVER, "volumeAttributes": {"skuName": place.sku}},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}} if place.zones else {},
    }
    return kinds.VOLUME.read({**volume, "metadata": {"name": name_of(volume)}, "spec": spec})


def _why_not(fit: Fit, moves: Sequence[tuple[Volume, SkuAndZones]]) -> str:
    nodes, zones = fit.state.nodes, frozenset.intersection(*(place.zones for _, place in moves))
    moved = {name_of(volume) for volume, _ in moves}
    reach = nodes.existing
    for reason, allowed in fit.constraints(VolumeAffinity):
        if reason.volume.name in moved:
            reach &= allowed
    causes = []
    for cause, ruled_out in fit.by_first_reason(reach):
        node = next(nodes.each(ruled_out))
        others = f" (and {len(ruled_out) - 1:,} more)" if len(ruled_out) > 1 else ""
        causes.append(f"node {node.name}{others} {cause.about(node)}")
    causes = causes or [f"there is no node {located(zones, 'outside the zones')}"]
    return "; ".join([*causes, *(f"{each.pool} {each.obstacle}" for each in fit.scale_ups)])


def takes_premium(node: NodeInfo) -> bool:
    size = _SIZE.match(node.labels.get(_SIZE_KEY, ""))
    return size is None or size[1].endswith("S") or "s" in size[2]

"""Whether a change would leave one of a workload's replicas with nowhere to run."""

from zonefix_cluster.remedies.spec_fields import changed_fields, pod_with
from zonefix_cluster.scheduling.autoscalers import new_node_for
from zonefix_cluster.scheduling.changes import Evict, after
from zonefix_cluster.scheduling.filters.status import required_terms
from zonefix_cluster.scheduling.filters.taints import tolerated
from zonefix_cluster.scheduling.filters.volumes import allowed_by, attachable
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.scheduling.node_set import NodeSet
from zonefix_cluster.scheduling.outlook import Outlook
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot.kinds.pod import Pod
from zonefix_cluster.snapshot.objects import key_of, reference_to
from zonefix_cluster.snapshot.pod_volumes import PodVolumes, add_new_claim, kept_volumes, of_volume, volumes_of
from zonefix_cluster.snapshot.workloads import Group, workload_of

_MOST_REPLICAS = 12


def group_of(state: State, pod: Pod) -> Group:
    """The pods that share this one's template."""
    groups = workload_of(state.cluster, pod).groups
    if len(groups) == 1:
        return groups[0]
    found = (group for group in groups if key_of(pod) in map(key_of, group.pods))
    return next(found, Group(reference_to(pod), None, [pod]))


def stranded_by_cure(stuck: Fit, cured: Fit, target: NodeInfo) -> Pod | None:
    """A running replica that could start again before the cure, and can't after it.

    A new template restarts every replica, and a node in a new zone lowers the minimum of a hard spread.
    """
    changed = changed_fields(stuck.pod["spec"], cured.pod["spec"])
    if not (changed or cured.pod["spec"].get("topologySpreadConstraints")):
        return None
    running = [each for each in group_of(stuck.state, stuck.pod).pods if cured.state.node_of(each)]
    if not running:
        return None
    state = cured.state.fork()
    if target.position in cured.allowed:
        state.bind(cured.pod, state.add_node(new_node_for(cured, target)) if target.is_template else target)
    for replica in running[:_MOST_REPLICAS]:
        if not _can_restart(pod_with(replica, changed), state) and _can_restart(replica, stuck.state):
            return replica
    return None


def _can_restart(pod: Pod, state: State) -> bool:
    return Outlook(Fit(pod, after(state, [Evict(pod)]))).will_run


def acceptable_nodes(pod: Pod, state: State) -> NodeSet:
    """The nodes that a pod selects, and whose taints it tolerates."""
    return state.nodes.selected(required_terms(pod)) & tolerated(state.nodes, pod["spec"].get("tolerations", []))


def what_strands(state: State, group: Group, kept: NodeSet, which: str = "zonal") -> str:
    """What would strand a replica if the group could use only the `kept` nodes. Empty if nothing would."""
    cluster, nodes, sample = state.cluster, state.nodes, group.sample
    usable = acceptable_nodes(sample, state) & kept & nodes.known
    if not usable:
        return f"it selects no {which} node or NodePool"
    future = PodVolumes([], [], [])
    for template in group.controller.get("spec", {}).get("volumeClaimTemplates", ()) if group.controller else ():
        add_new_claim(cluster, future, "for a new replica", template)
    future.problems.clear()  # A replica that can't be made now is no worse off.
    future.found.extend(of_volume(cluster, volume) for volume in kept_volumes(cluster, group.reference))
    present = (volumes_of(cluster, pod) for pod in group.pods or [sample] if pod["spec"].get("volumes"))
    for volumes in (*present, future):
        if doubts := [*volumes.unseen, *volumes.problems]:
            return str(doubts[0])
        for volume in volumes.found:
            if volume.zone_is_unknown:
                return f"{volume} names no zone, so only --disks can tell where its disk is"
            allowed = usable & allowed_by(volume, nodes)
            if not (allowed & attachable(volume.disk, nodes) if volume.disk else allowed):
                return f"{volume} can't be used on any {which} node that it selects"
    return ""

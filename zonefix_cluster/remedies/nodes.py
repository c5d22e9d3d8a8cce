"""Steps on an existing node."""

from zonefix_cluster.disruption.stopping import Lost, worst_loss
from zonefix_cluster.findings import Step, kubectl, zonefix
from zonefix_cluster.operations.shift.marks import OFF_TAINT
from zonefix_cluster.operations.shift.refusals import why_not_shift
from zonefix_cluster.remedies.outages import undo_step
from zonefix_cluster.scheduling.changes import Evict, Uncordon
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.objects import annotations_of, taint_text
from zonefix_cluster.snapshot.shifts import RECORD, readable_shifts


def uncordon_step(node: NodeInfo, state: State) -> Step:
    """A shift's cordon is lifted by its undo, which also takes away the rest of what it added."""
    if record := readable_shifts(state.cluster).on_nodes.get(node.name):
        return undo_step(record.zone, state.cluster)
    if (stored := state.cluster.get(kinds.NODE, node.name)) and RECORD in annotations_of(stored):
        return look_at_node(node, f"a shift has marked node {node.name}, and its record can't be read; see to that")
    advice = f"if the work on node {node.name} is over, let pods onto it again"
    return Step(advice, (kubectl("uncordon", node.name),), (Uncordon(node.name),))


def out_of_service_step(node: NodeInfo, state: State) -> Step:
    """A step that taints a dead node, so that Kubernetes deletes its pods and detaches its disks without waiting."""
    pods = list(state.pods_on(node))
    if (loss := worst_loss(pods, state.cluster)) and loss.what is Lost.CLAIM:
        return Step(
            f"don't declare node {node.name} out of service yet, since {loss}; remove the claim's ownerReference first"
        )
    changes = tuple(map(Evict, pods))
    if node.zone in state.zones_down and not why_not_shift(node.zone, state):
        advice = (
            f"shift out of {node.zone} with --out-of-service, which frees the pods and disks of the nodes that are "
            "proven off; this only reads, and ends with the command that does it"
        )
        return Step(advice, (zonefix("shift", node.zone),), changes)
    return Step(
        f"make sure that node {node.name} is off, since a disk that is still being written would be damaged; "
        "then declare it out of service, which frees its pods and disks",
        (kubectl("taint", "node", node.name, taint_text(OFF_TAINT)),),
        changes,
    )


def mislabelled_node_steps(node: NodeInfo) -> tuple[Step, Step]:
    """The first and last step for a node whose zone label isn't its machine's. The model can't try them."""
    drain = kubectl("drain", node.name, "--ignore-daemonsets")
    return (
        Step(f"leave the volume as it is, and keep pods off node {node.name}", (kubectl("cordon", node.name),)),
        Step("drain the node and replace its machine, since every spread and new disk goes by that label", (drain,)),
    )


def look_at_node(node: NodeInfo, advice: str) -> Step:
    return Step(advice, (kubectl("describe", "node", node.name),))

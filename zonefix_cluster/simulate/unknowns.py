"""The doubts that come from what the input doesn't show, or from what the scheduler doesn't know."""

from zonefix_cluster.scheduling.autoscalers.interface import Likelihood
from zonefix_cluster.scheduling.filters.taints import NotReady, tolerated
from zonefix_cluster.scheduling.filters.volumes import DiskElsewhere, DiskInUse
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.simulate import doubts, reasons
from zonefix_cluster.simulate.moves import Batch, Move
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.geography import NON_ZONAL

_USUAL_SCHEDULERS = ("", "default-scheduler")


def about_unplaced(fit: Fit) -> doubts.Doubt | None:
    cluster = fit.state.cluster
    if fit.scale_ups and fit.scale_ups[0].likelihood is Likelihood.MAY:
        return doubts.NodeMayCome(fit.scale_ups[0])
    if cluster.lacks(kinds.NODE_POOL):
        return doubts.NodePoolsUnseen(cluster.why_unknown(kinds.NODE_POOL))
    if (cloud := fit.state.geography.other_cloud) and cluster.count(kinds.AUTOSCALER_STATUS):
        return doubts.OtherCloudMayScale(cloud)
    return None


def new_node_would_help(fit: Fit, stuck: reasons.Stuck) -> bool:
    if isinstance(stuck, reasons.NoRoom | reasons.NoOpenNode | reasons.NoNodeForVolume):
        return True
    return bool(fit.scale_ups)


def doubt_placed(batch: Batch) -> None:
    if placed := batch.placed:
        of_all = _about_scheduler(batch)
        for move in placed:
            move.doubt = move.doubt or of_all or _about_input(move, in_outage=bool(batch.first.state.failed_zones))


def _about_scheduler(batch: Batch) -> doubts.Doubt | None:
    fit, nodes = batch.first, batch.first.state.nodes
    if (dead := tolerated(nodes, fit.info.tolerations) & nodes.failed & nodes.existing) and dead & fit.ignoring(
        NotReady
    ):
        return doubts.MayReturnToDeadNode()
    for reason, allowed in (*fit.constraints(DiskElsewhere), *fit.constraints(DiskInUse)):
        if fit.schedulable & nodes.existing - allowed:
            return doubts.MayNotAttach(reason.volume)
    name = fit.pod["spec"].get("schedulerName", "")
    return None if name in _USUAL_SCHEDULERS else doubts.OtherScheduler(name)


def _about_input(move: Move, *, in_outage: bool) -> doubts.Doubt | None:
    volumes = move.replica.volumes
    if volumes.unseen:
        return doubts.NeedsUnseen(volumes.unseen[0])
    for volume in volumes.found:
        if volume.zone_is_unknown:
            return doubts.DiskZoneUnknown(volume, in_outage)
    if in_outage and move.node and move.node.zone == NON_ZONAL:
        return doubts.RestartsNonZonal()
    return None

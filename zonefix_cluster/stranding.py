"""Whether keeping a workload out of some places would leave a replica with nowhere to run."""

from zonefix_cluster.owners import Owner, find
from zonefix_cluster.placement import Model, Placement
from zonefix_cluster.places import Mask
from zonefix_cluster.storage import Needs
from zonefix_core.documents import Json, dig


def what_strands(model: Model, owner: Owner, pods: list[Json], kept: Mask, which: str = "zonal") -> str:
    """What would strand a replica if the workload could use only the `kept` places. Empty if nothing would."""
    places = model.places
    placements = [Placement(model, pod) for pod in pods]
    usable = placements[0].selected & placements[0].tolerated & kept
    if not usable:
        return f"it selects no {which} node or NodePool"
    more = Needs([], [], [])
    for template in dig(find(model.cluster, owner), "spec", "volumeClaimTemplates") or ():
        model.storage.add_new_claim(more, "for a new replica", template)
    more.found.extend(map(model.storage.of_volume, model.storage.kept_for(owner)))
    for needs in (*(each.needs for each in placements), more):
        if doubts := needs.unknowns + needs.blockers * (needs is not more):
            return doubts[0]
        for need in needs.found:
            if need.zone_is_unknown:
                return f"{need} names no zone, so only --disks can tell where its disk is"
            if not usable & need.selected & (places.attachable(need.disk) if need.disk else usable):
                return f"{need} can't be used on any {which} node that it selects"
    return ""

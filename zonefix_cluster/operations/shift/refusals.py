"""When a cluster must not be shifted out of a zone."""

from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot.agent_pools import SYSTEM_TAINT
from zonefix_cluster.snapshot.geography import NON_ZONAL
from zonefix_cluster.snapshot.outages import zones_down
from zonefix_cluster.snapshot.shifts import shifts_of
from zonefix_cluster.snapshot.validation import InputError


def why_not_shift(zone: str, state: State) -> str:
    """Empty if the shift may go ahead."""
    try:
        shifts = shifts_of(state.cluster)
    except InputError as error:
        return str(error)
    for other in shifts:
        if other.zone != zone:
            return f"the cluster is shifted out of {other.zone} already; undo that first"
    for down in zones_down(state.cluster):
        if down != zone:
            return f"{down} is down, and the cluster can't do without both"
    nodes = state.nodes
    if not nodes.zones_of(nodes.existing & nodes.ready - nodes.cordoned) - {zone, NON_ZONAL}:
        return "no other zone has a node that is Ready and takes pods"
    for_users = (node for node in nodes.each(nodes.all) if all(each["key"] != SYSTEM_TAINT for each in node.taints))
    if {node.zone for node in for_users} == {zone}:
        return "the other zones have only system nodes, so add a pool for your own pods there first"
    return ""

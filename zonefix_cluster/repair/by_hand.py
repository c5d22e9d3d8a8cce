"""What to tell the user where a repair can't act, or can't yet."""

import re

from zonefix_cluster.findings import Command, Remedy, Variable, az, kubectl, zonefix
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot.disks import Disk, disk_id
from zonefix_cluster.snapshot.geography import zone_number
from zonefix_cluster.snapshot.kinds.volume import Volume, claim_key_of
from zonefix_cluster.snapshot.objects import name_of
from zonefix_cluster.volumes.faults import HeldByLabels

DISKS_OPTION = "--disks"
_DISK_FILE = "disks.json"
_DISK_ID = re.compile(r"/subscriptions/(?P<subscription>[^/]+)/resourcegroups/(?P<group>[^/]+)/", re.IGNORECASE)
_ZRS_FORMS = {"premium_lrs": "Premium_ZRS", "standardssd_lrs": "StandardSSD_ZRS", "standard_lrs": "StandardSSD_ZRS"}


def fetch_record(volume: Volume, advice: str) -> Remedy:
    found = _DISK_ID.match(disk_id(volume))
    scope = ("--subscription", found["subscription"], "--resource-group", found["group"]) if found else ()
    fetch = Command("az", ("disk", "list", *scope, "-o", "json"), saves_to=_DISK_FILE)
    return Remedy.of(advice, fetch, zonefix("repair", name_of(volume), DISKS_OPTION, _DISK_FILE))


def remove_labels(volume: Volume, fault: HeldByLabels) -> Remedy:
    remove = kubectl("label", "pv", name_of(volume), *(f"{key}-" for key in fault.keys))
    return Remedy.of("its own zone labels keep pods from where its disk can attach", remove)


def move_disk(volume: Volume, disk: Disk, state: State) -> Remedy:
    """For a disk that no node, present or future, can attach."""
    region = state.geography.region
    fault = f"its {disk.sku} disk is {disk.where}, which no node or NodePool can attach"
    if region and disk.location != region:
        advice = f"Copy an incremental snapshot of it to {region}, and make a disk and a volume from that"
        return Remedy.of(f"{fault}. {advice}")
    zone = _zone_with_nodes(state)
    namespace, claim = claim_key_of(volume)
    goal = ("--zone", zone) if zone else ("--sku", _ZRS_FORMS.get(disk.sku.lower(), ""))
    if claim and "csi" in volume.get("spec", {}) and all(goal):
        migrate = zonefix("migrate", f"pvc/{claim}", "-n", namespace, *goal)
        return Remedy.of(f"{fault}. Add a node pool there, or give its claim a copy that they can attach", migrate)
    advice = "Add a node pool there; or stop its pods, copy the disk, and bind a new volume to the copy"
    return Remedy.of(f"{fault}. {advice}", *_copying(disk_id(volume), disk, zone))


def _zone_with_nodes(state: State) -> str:
    nodes = state.nodes
    return next((zone for zone in state.geography.zones if nodes.by_zone[zone] & nodes.known), "")


def _copying(source: str, disk: Disk, zone: str) -> tuple[Command, Command]:
    found = _DISK_ID.match(source)
    group = ("--resource-group", found["group"] if found else Variable("GROUP"))
    name = source.rpartition("/")[2]
    snapshot = f"{name}-snapshot"
    place = ("--zone", zone_number(zone)) if zone else ()
    return (
        az("snapshot", "create", *group, "--name", snapshot, "--source", source, "--incremental"),
        az("disk", "create", *group, "--name", f"{name}-copy", "--source", snapshot, "--sku", disk.sku, *place),
    )

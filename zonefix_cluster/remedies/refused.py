"""What `migrate` refuses to move, as far as a snapshot shows.

`migrate` is a layer above, so its reasons are restated here, and a property test holds the two together.
"""

import re
from collections import Counter

from zonefix_cluster.scheduling.amounts import thousandths
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.agent_pools import SIZE_KEY
from zonefix_cluster.snapshot.cluster import Cluster, derived
from zonefix_cluster.snapshot.disks import disk_id
from zonefix_cluster.snapshot.kinds.claim import Claim
from zonefix_cluster.snapshot.kinds.pod import Pod
from zonefix_cluster.snapshot.kinds.volume import Volume
from zonefix_cluster.snapshot.managers import managed_by
from zonefix_cluster.snapshot.objects import annotations_of, is_terminating, phase_of
from zonefix_cluster.snapshot.workloads import controller_of
from zonefix_core import labels
from zonefix_core.azure_disk import parameter
from zonefix_core.documents import dig

MIGRATING, LEFT_BEHIND = "zonefix/migrating", "zonefix/left-behind"

_HARMLESS_FINALIZERS = {"kubernetes.io/pvc-protection", "snapshot.storage.kubernetes.io/pvc-as-source-protection"}
_MID_CHANGE = ("Resizing", "FileSystemResizePending", "ControllerResizeError", "NodeResizeError", "ModifyingVolume")
_WITHOUT_PREMIUM = re.compile(r"Standard_[A-Z]*[A-RT-Z][0-9]+(-[0-9]+)?[a-rt-z]*(_.*)?")


def cannot_be_swapped(claim: Claim, volume: Volume, cluster: Cluster) -> bool:
    is_retained = dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Retain"
    return (
        phase_of(claim) not in ("Bound", "")
        or is_terminating(claim)
        or is_terminating(volume)
        or not annotations_of(volume).keys().isdisjoint((MIGRATING, labels.REPAIRING, labels.RECLAIM_POLICY))
        or is_owned_by_its_user(claim)
        or not _HARMLESS_FINALIZERS.issuperset(claim["metadata"].get("finalizers", ()))
        or _is_growing(claim)
        or _volumes_of_each_disk(cluster)[disk_id(volume).lower()] > 1
        or (managed_by(volume) is not None and not is_retained)
    )


def is_owned_by_its_user(claim: Claim) -> bool:
    return any(each["kind"] in ("Pod", "PersistentVolume") for each in claim["metadata"].get("ownerReferences", ()))


def is_shared(claim: Claim, volume: Volume) -> bool:
    modes = {*claim.get("spec", {}).get("accessModes", ()), *volume.get("spec", {}).get("accessModes", ())}
    return attribute(volume, "maxshares") not in ("", "1") or not modes.isdisjoint(("ReadWriteMany", "ReadOnlyMany"))


def attribute(volume: Volume | None, name: str) -> str:
    found = parameter(dig(volume, "spec", "csi", "volumeAttributes"), name)
    return found[1] if found else ""


def must_be_stopped_by_hand(pod: Pod) -> bool:
    controller = controller_of(pod)
    return controller is None or controller.kind in ("Job", "Node")


def takes_premium(node: NodeInfo) -> bool:
    """A size does if an S ends its family, as in DS2_v2, or is among its features, as in D4ads_v5."""
    return not _WITHOUT_PREMIUM.fullmatch(node.labels.get(SIZE_KEY, ""))


def _is_growing(claim: Claim) -> bool:
    if any(each["type"] in _MID_CHANGE for each in claim.get("status", {}).get("conditions", ())):
        return True
    wanted, has = dig(claim, "spec", "resources", "requests", "storage"), dig(claim, "status", "capacity", "storage")
    return bool(wanted and has) and thousandths(wanted) > thousandths(has)


@derived(kinds.VOLUME)
def _volumes_of_each_disk(cluster: Cluster) -> Counter[str]:
    return Counter(disk_id(each).lower() for each in cluster.all(kinds.VOLUME))

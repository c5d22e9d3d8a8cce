"""The rules that need a whole cluster, and so run only in `scan`."""

from typing import NamedTuple

from zonefix_cluster.owners import Owner
from zonefix_core.offline import Report


class ScanRule(NamedTuple):
    id: str
    severity: str  # The usual one. `details` says when a finding has another.
    summary: str
    why: str
    remedy: str
    details: str = ""

    def report(self, subject: Owner, message: str, remedy: object = "", severity: str = "") -> Report:
        return Report(self.id, severity or self.severity, *subject, message, str(remedy) or self.remedy)


PV_NO_AFFINITY = ScanRule(
    id="pv-no-affinity",
    severity="warning",
    summary="An Azure disk volume with no node affinity",
    why=(
        "The scheduler may send its pod to any zone. Unless the disk is ZRS it attaches in only one, so the pod works "
        "until the day it moves, and then stays in ContainerCreating."
    ),
    remedy="give the volume its disk's affinity (zonefix repair --disks FILE)",
    details="It is only `info` if `--disks` shows that the disk is ZRS.",
)
PV_STALE_KEY = ScanRule(
    id="pv-stale-key",
    severity="error",
    summary="An Azure disk volume that requires a label key that no node has",
    why=(
        "Volumes from before the CSI driver ask for `failure-domain.beta.kubernetes.io` labels, which current nodes "
        "lack. Karpenter takes the old key for the new one and launches nodes that the scheduler then can't use."
    ),
    remedy="rename the key (zonefix repair)",
    details="It is a `warning` if another of the volume's terms still works, or if the volume is Released.",
)
PV_NO_NODE = ScanRule(
    id="pv-no-node",
    severity="error",
    summary="An Azure disk volume that no node or NodePool can reach",
    why=(
        "Its pod can't start. The last node of its zone may have gone, a restore may have brought another region's "
        "zone, or the disk may be non-zonal in a zonal cluster."
    ),
    remedy="add a node where the disk is, or check the volume against Azure's record (zonefix repair --disks FILE)",
    details="It is a `warning` if the volume is Released. A node counts even while it is cordoned or not Ready.",
)
PV_DISK_MISMATCH = ScanRule(
    id="pv-disk-mismatch",
    severity="error",
    summary="A volume that disagrees with Azure's record of its disk",
    why=(
        "A volume that allows more than its disk does sends pods where the disk can't attach. One that allows less, "
        "as after a conversion to ZRS, keeps its pod in one zone for no reason."
    ),
    remedy="give the volume its disk's affinity (zonefix repair --disks FILE)",
    details="It needs `--disks`. It is a `warning` if the volume only allows too little.",
)
PV_MANIFEST_DRIFT = ScanRule(
    id="pv-manifest-drift",
    severity="warning",
    summary="A volume that zonefix merged or repaired, whose manifest elsewhere may still be split",
    why=(
        "A stored affinity is immutable. Applying the split manifest again works only while the webhook is there to "
        "merge it, so a sync fails whenever the webhook is down, and for good once it is removed."
    ),
    remedy="commit the new form (zonefix check --print-fixed), then remove its zonefix/fixed or /repaired annotation",
    details=(
        "It covers volumes that kubectl apply, Helm, Argo CD or Flux manage. It ends by itself once the last applied "
        "manifest has the merged form, where the tool records that on the volume."
    ),
)
PV_REPAIR_UNFINISHED = ScanRule(
    id="pv-repair-unfinished",
    severity="warning",
    summary="A volume that a repair still holds, or left at Retain",
    why="Until its reclaim policy is restored, deleting its claim leaves a disk behind that is still billed.",
    remedy="run the same zonefix repair again, or follow the steps that its plan prints",
)
WORKLOAD_ONE_ZONE = ScanRule(
    id="workload-one-zone",
    severity="warning",
    summary="A workload with several replicas, all in one zone",
    why="Its replicas guard against the loss of a node, but not of that zone. `zonefix drill` says what follows.",
    remedy="add a spread over topology.kubernetes.io/zone; replicas on LRS disks also need their disks moved",
    details="Jobs and DaemonSets are left out.",
)
SPREAD_PHANTOM_ZONE = ScanRule(
    id="spread-phantom-zone",
    severity="warning",
    summary="A hard zone spread that counts a domain that can't fill",
    why=(
        "The emptiest domain sets the limit for all the others. If the workload can never run there, say because the "
        "only node there is tainted, each real zone stops at maxSkew replicas."
    ),
    remedy="keep that domain out of the count, with node affinity or nodeTaintsPolicy: Honor",
    details="It is an `error` if a replica is Pending for this reason now. A `minDomains` that is too high counts too.",
)
NODEPOOL_PHANTOM_ZONE = ScanRule(
    id="nodepool-phantom-zone",
    severity="warning",
    summary="A NodePool that lists a zone that doesn't exist",
    why="Karpenter counts every zone that any NodePool lists in every hard zone spread, and can never fill this one.",
    remedy="list only zones that exist, each as REGION-NUMBER",
    details="Zones 1 to 3 of the cluster's region are taken to exist, and any other that has a node or a disk.",
)
WEBHOOK_MISSED = ScanRule(
    id="webhook-missed",
    severity="warning",
    summary="A volume or class that the webhook should have fixed, and didn't",
    why=(
        "The webhook fails open, so an object that is created while it is down, slow or in DRY_RUN goes in unchanged, "
        "and nothing else tells you."
    ),
    remedy="find the cause with zonefix verify, and fix the volumes with zonefix repair",
    details=(
        "It lists what was created in a later second than the `zonefix-volumes` mutating configuration, which that "
        "configuration sends to a rule in `fix` mode, and which that rule would still change."
    ),
)
WEBHOOK_UNSAFE = ScanRule(
    id="webhook-unsafe",
    severity="warning",
    summary="Another mutating webhook that matches every volume UPDATE, or fails closed on volumes",
    why=(
        "If it rewrites affinity on UPDATE, older volumes can no longer be bound, resized or deleted, since their "
        "affinity is immutable. If it fails closed, the same is true of every volume while it is down."
    ),
    remedy="narrow it with matchConditions or an objectSelector, and set failurePolicy: Ignore",
    details="Configurations that AKS manages are left out.",
)

SCAN_RULES = (
    PV_NO_AFFINITY,
    PV_STALE_KEY,
    PV_NO_NODE,
    PV_DISK_MISMATCH,
    PV_MANIFEST_DRIFT,
    PV_REPAIR_UNFINISHED,
    WORKLOAD_ONE_ZONE,
    SPREAD_PHANTOM_ZONE,
    NODEPOOL_PHANTOM_ZONE,
    WEBHOOK_MISSED,
    WEBHOOK_UNSAFE,
)

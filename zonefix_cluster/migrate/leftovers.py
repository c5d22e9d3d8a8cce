"""What migrations have left on a cluster: disks and snapshots that are still paid for, and unfinished work."""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from zonefix_cluster.findings import Command, Remedy, az, compact, kubectl
from zonefix_cluster.migrate import marks
from zonefix_cluster.migrate.marks import Left
from zonefix_cluster.operations.holds_left import finishing_command
from zonefix_cluster.operations.requests import RECLAIM_POLICY
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.disks import disk_id
from zonefix_cluster.snapshot.kinds.claim import volume_name_of
from zonefix_cluster.snapshot.kinds.volume import Volume, claim_key_of
from zonefix_cluster.snapshot.objects import AnyObject, annotations_of, is_terminating, name_of, phase_of
from zonefix_cluster.wording import listed
from zonefix_core.documents import dig


class LeftoverKind(StrEnum):
    UNFINISHED = "unfinished"  # A replica may be down.
    DISK = "disk"  # These two only cost money.
    SNAPSHOT = "snapshot"


class Leftover(NamedTuple):
    kind: LeftoverKind
    volume: str
    namespace: str
    claim: str
    message: str
    remedy: Remedy


def leftovers(cluster: Cluster) -> list[Leftover]:
    """At most one for each volume."""
    marked = sorted(filter(_is_marked, cluster.all(kinds.VOLUME)), key=name_of)
    return list(_Leftovers(cluster, marked).each()) if marked else []


def unfinished(volume: AnyObject) -> Remedy:
    """For a volume that a migration has marked as its own."""
    lost = 'see "If the journal is lost" in docs/migrate.md'
    if finish := finishing_command(volume):
        return Remedy.of(f"if that run has ended, finish it where its journal is (or {lost})", finish)
    return Remedy.of(lost)


def _is_marked(volume: Volume) -> bool:
    is_noted = not annotations_of(volume).keys().isdisjoint((marks.MIGRATING, marks.LEFT, marks.SNAPSHOTS))
    return is_noted or _is_temporary(volume)


def _is_temporary(volume: Volume) -> bool:
    return volume.get("spec", {}).get("storageClassName", "").startswith(marks.WORK_PREFIX)


class _Leftovers:
    def __init__(self, cluster: Cluster, marked: list[Volume]) -> None:
        self._cluster, self._marked = cluster, marked
        self._objects_per_disk = Counter(disk_id(each).lower() for each in cluster.all(kinds.VOLUME))
        # A copy's temporary class and claim are named as its snapshot is.
        self._sources = {name: each for each in marked for name in marks.snapshots_of(each)}

    def each(self) -> Iterator[Leftover]:
        for volume in self._marked:
            if marks.MIGRATING in annotations_of(volume):
                message = f"a migration of claim {claim_key_of(volume)[1]} is at work on it, or was cut short"
                yield _leftover(LeftoverKind.UNFINISHED, volume, message, unfinished(volume))
            elif _is_temporary(volume):
                yield from self._temporary(volume)
            elif marks.LEFT in annotations_of(volume) and phase_of(volume) != "Bound":
                yield self._left_disk(volume)
            elif snapshots := marks.snapshots_of(volume):
                message = f"a migration took snapshot {listed(snapshots)} of it, which is still paid for"
                forget = kubectl("annotate", "pv", name_of(volume), f"{marks.SNAPSHOTS}-")
                remedy = Remedy.of("delete it when you no longer need it", *_snapshot_deletion(volume), forget)
                yield _leftover(LeftoverKind.SNAPSHOT, volume, message, remedy)

    def _temporary(self, volume: Volume) -> Iterator[Leftover]:
        name = volume["spec"]["storageClassName"]
        source = self._sources.get(name)
        if (source and marks.MIGRATING in annotations_of(source)) or self._cluster.pods_using(volume):
            return
        namespace, claim = claim_key_of(source or volume)
        commands = [kubectl("delete", "pvc,storageclass", name, "--ignore-not-found", namespace=namespace)]
        message = f"it is a copy that a migration made of claim {claim} and never used, and is still paid for"
        if self._is_shared(volume):
            message = f"it is the temporary volume of a migration of claim {claim}, and another volume has its disk"
        remedy = Remedy.of("delete it", *commands, *self._deletion(volume))
        yield Leftover(LeftoverKind.DISK, name_of(volume), namespace, claim, message, remedy)

    def _left_disk(self, volume: Volume) -> Leftover:
        namespace, name = claim_key_of(volume)
        left, snapshots = annotations_of(volume)[marks.LEFT], marks.snapshots_of(volume)
        what, advice = f"the old disk of claim {name}", "once you have checked the data on the new disk, delete it"
        if left == Left.UNDONE:
            what = f"the copy that claim {name} wrote to until an undo"
            advice = "once you need none of what was written there, delete it"
        elif left == Left.UNUSED:
            what, advice = f"a copy that a migration made of claim {name} and never used", "delete it"
        size = dig(volume, "spec", "capacity", "storage")
        message = f"it is {what}{f' ({size})' if size else ''}, and is still paid for"
        if snapshots:
            message += f", as is snapshot {listed(snapshots)}"
        remedy = Remedy.of(advice, *_snapshot_deletion(volume), *self._deletion(volume))
        claim = self._cluster.get(kinds.CLAIM, name, namespace)
        if not claim or is_terminating(claim) or phase_of(claim) != "Bound" or volume_name_of(claim) == name_of(volume):
            remedy = Remedy.of(
                f"claim {name} has no other volume now, so keep this one until you know where its data is"
            )
        return _leftover(LeftoverKind.DISK, volume, message, remedy)

    def _deletion(self, volume: Volume) -> list[Command]:
        name = name_of(volume)
        if self._is_shared(volume):
            retain = kubectl("patch", "pv", name, "-p", compact({"spec": {RECLAIM_POLICY: "Retain"}}))
            return [retain, kubectl("delete", "pv", name)]
        if marks.STATIC in annotations_of(volume):
            return [kubectl("delete", "pv", name), az("disk", "delete", "--ids", disk_id(volume))]
        # The driver deletes the disk of a Released volume, even where AKS locks the node resource group.
        # The command may be kept for weeks, so it does nothing if an undo has bound the volume again by then.
        patch = [
            {"op": "test", "path": "/status/phase", "value": "Released"},
            {"op": "replace", "path": f"/spec/{RECLAIM_POLICY}", "value": "Delete"},
        ]
        return [kubectl("patch", "pv", name, "--type=json", "-p", compact(patch))]

    def _is_shared(self, volume: Volume) -> bool:
        return self._objects_per_disk[disk_id(volume).lower()] > 1


def _snapshot_deletion(volume: Volume) -> list[Command]:
    if not (names := marks.snapshots_of(volume)):
        return []
    return [kubectl("delete", "volumesnapshot", *names, "--ignore-not-found", namespace=claim_key_of(volume)[0])]


def _leftover(kind: LeftoverKind, volume: Volume, message: str, remedy: Remedy) -> Leftover:
    return Leftover(kind, name_of(volume), *claim_key_of(volume), message, remedy)

"""The cheapest safe action for each volume."""

import shlex
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import NamedTuple

from zonefix_cluster import kinds
from zonefix_cluster.disks import Disk, disk_id
from zonefix_cluster.managers import managed_by
from zonefix_cluster.operations.steps import Status as Status
from zonefix_cluster.places import Places
from zonefix_cluster.repair import obstacles
from zonefix_cluster.repair.affinity import correct, describe
from zonefix_cluster.state import Cluster, is_terminating, name_of
from zonefix_cluster.storage import label_requirements
from zonefix_cluster.words import Shell, Step, located
from zonefix_core import labels
from zonefix_core.azure_disk import is_disk_volume, is_zrs, sku_hint
from zonefix_core.documents import Json, dig
from zonefix_core.engine import is_skipped
from zonefix_core.selectors import only_renames_beta_keys, volume_terms, with_stable_keys
from zonefix_core.views import Term


class Action(StrEnum):
    NONE = "none"
    EDIT = "edit"
    REPLACE = "replace"
    MANUAL = "manual"


class Plan(NamedTuple):
    name: str
    action: Action
    status: Status
    reason: str
    before: str = ""
    after: str = ""
    terms: list[Term] | None = None  # What to change them to. Empty for no affinity at all.
    annotations: Mapping[str, str | None] = {}
    unfinished: bool = False  # Even once this is done, something is left to do.

    def ending(self, status: Status, reason: str) -> "Plan":
        return self._replace(status=status, reason=reason)


class Scope(NamedTuple):
    named: bool  # The user picked the volumes one by one.
    replace: bool
    every: bool = False  # With --all.


def is_always_editable(volume: Json, terms: list[Term]) -> bool:
    """Whether every Kubernetes version allows this change in place."""
    return not volume_terms(volume) or only_renames_beta_keys(volume_terms(volume), terms)


class Planner:
    def __init__(
        self,
        cluster: Cluster,
        scope: Scope,
        shell: Shell,
        can_edit: Callable[[Json, list[Term]], bool] = is_always_editable,
    ) -> None:
        self._cluster, self._scope, self._shell, self._can_edit = cluster, scope, shell, can_edit
        self._places = Places(cluster)
        self._geography = self._places.geography

    def repair(self, volume: Json) -> Plan:
        if not is_disk_volume(volume):
            return Plan(name_of(volume), Action.NONE, Status.SKIPPED, "it is not an Azure disk")
        if left := obstacles.leftovers(volume, self._cluster, self._shell):
            return self._unchanged(volume, Action.MANUAL, left)
        before, disk = volume_terms(volume), self._cluster.disks.of(volume)
        terms, faults = correct(before, disk, self._geography)
        if (disk or not faults) and (steps := self._misplaced(volume, disk)):
            return self._unchanged(volume, Action.MANUAL, steps)
        held = self._held_by_labels(volume, disk)
        if not faults:
            if held:
                return self._unchanged(volume, Action.MANUAL, held)
            if before:
                return self._unchanged(volume, Action.NONE, "nothing to repair")
            need = Step("it has no affinity, and adding one takes Azure's record of its disk")
            commands = self._shell._replace(disk_files=()).repair(volume, on_evidence=True)
            return self._unchanged(volume, Action.EDIT, str(need._replace(commands=commands)))

        plan = self.change(volume, terms, "; ".join(faults + ["its zone labels must go too"] * bool(held)))._replace(
            unfinished=bool(held)
        )
        if disk and (node := self._attached_elsewhere(volume, disk)):
            return plan.ending(Status.SKIPPED, f"it is attached to node {node}, so the disk list must be out of date")
        must_wait = plan.action is Action.REPLACE and not (self._scope.replace and plan.status is Status.PLANNED)
        # The rename alone frees a stuck pod, so it shouldn't have to wait for a replacement.
        if must_wait and (renamed := with_stable_keys(before)) != before and self._within(renamed, terms):
            rename = self.change(volume, renamed, f"{faults[0]}. What remains will need --replace: {faults[-1]}")
            return rename._replace(unfinished=True)
        if plan.action is Action.EDIT and disk and disk.is_zrs and not is_zrs(sku_hint(volume)) and before:
            return plan._replace(annotations={labels.DISK_SKU: disk.sku})  # Or pv-affinity-change would object.
        return plan

    def change(self, volume: Json, terms: list[Term], why: str) -> Plan:
        """How to give a volume these terms, and whether that may be done."""
        before, manager = volume_terms(volume), managed_by(volume)
        action = Action.EDIT if self._can_edit(volume, terms) else Action.REPLACE
        if left := obstacles.leftovers(volume, self._cluster, self._shell):
            return self._unchanged(volume, Action.MANUAL, left)
        obstacle = "it is being deleted" if is_terminating(volume) else ""
        if not self._scope.named and is_skipped(volume):
            obstacle = f"it is labelled {labels.SKIP}=true; name it to repair it all the same"
        elif action is Action.REPLACE:
            obstacle = obstacles.against_replacing(volume, self._cluster, self._shell)
        if manager and not self._scope.named and (self._scope.every or action is Action.REPLACE):
            obstacle = obstacle or f"{manager} manages it; pause that, then name the volume"

        remarks = [why]
        if obstacle:
            remarks.append(f"Left alone because {obstacle}")
        else:
            remarks += self._cautions(volume, terms, action, manager)
        shown = self.describe(before), self.describe(terms)
        status = Status.SKIPPED if obstacle else Status.PLANNED
        return Plan(name_of(volume), action, status, ". ".join(remarks), *shown, terms)

    def describe(self, terms: list[Term]) -> str:
        return describe(terms, self._geography)

    def _cautions(self, volume: Json, terms: list[Term], action: Action, manager: str | None) -> list[str]:
        narrows = not self._within(volume_terms(volume), terms)
        unseen = [kind.resource for kind in (kinds.POD, kinds.ATTACHMENT) if not self._cluster.knows(kind)]
        cautions = {
            "Narrowing can race the scheduler: a pod placed at that moment may stay in ContainerCreating": (
                action is Action.EDIT and narrows and not is_always_editable(volume, terms)
            ),
            f"With no {' or '.join(unseen)} to go by, it may be in use": action is Action.REPLACE and unseen,
            f"Change its manifest to match, since {manager} will apply that again": manager,
        }
        return [text for text, applies in cautions.items() if applies]

    def _within(self, terms: list[Term], others: list[Term]) -> bool:
        return self._geography.all_allowed(terms) <= self._geography.all_allowed(others)

    def _unchanged(self, volume: Json, action: Action, reason: str) -> Plan:
        zones = self.describe(volume_terms(volume))
        return Plan(name_of(volume), action, Status.SKIPPED, reason, zones, zones)

    def _misplaced(self, volume: Json, disk: Disk | None) -> str:
        """How to move a disk that no node, present or future, can attach."""
        places = self._places
        if not places.nodes or self._cluster.lacks(kinds.NODE_POOL):
            return ""
        zones = self._geography.all_allowed(volume_terms(volume))
        if places.attachable(disk) if disk else any(map(places.in_zone, zones)):
            return ""
        if disk is None:
            where = f"no node or NodePool is {located(zones)}, where its affinity holds it"
            check = self._shell._replace(disk_files=()).repair(volume, on_evidence=True)
            return str(Step(f"{where}. Azure's record tells whether the disk or the volume is wrong", check))
        source, region = disk_id(volume), self._geography.region
        fault = f"its {disk.sku} disk is {disk.where}, which no node or NodePool can attach"
        if region and disk.location != region:
            return f"{fault}. Copy an incremental snapshot of it to {region}, and make a disk and a volume from that"
        zone = next((each for each in self._geography.zones if places.in_zone(each)), "")
        group = ["--resource-group", [*source.split("/")[4:5], "GROUP"][0]]
        snapshot, copy = (f"{source.rpartition('/')[2]}-{suffix}" for suffix in ("snapshot", "copy"))
        place = ["--zone", zone.rpartition("-")[2]] if zone else []
        steps = (
            ["az", "snapshot", "create", *group, "--name", snapshot, "--source", source, "--incremental"],
            ["az", "disk", "create", *group, "--name", copy, "--source", snapshot, "--sku", disk.sku, *place],
        )
        advice = f"{fault}. Add a node pool there; or stop its pods, copy the disk, and bind a new volume to the copy"
        return str(Step(advice, tuple(map(shlex.join, steps))))

    def _attached_elsewhere(self, volume: Json, disk: Disk) -> str:
        """A node that has the disk although the record says that it can't."""
        for each in self._cluster.attachments_of(volume):
            place = self._places.index.get(node := dig(each, "spec", "nodeName"))
            if dig(each, "status", "attached") and place is not None and not self._places.attachable(disk) >> place & 1:
                return str(node)
        return ""

    def _held_by_labels(self, volume: Json, disk: Disk | None) -> str:
        """The scheduler obeys an old volume's own zone labels too, and a repair changes no label."""
        requirements = label_requirements(volume)
        if not disk or not requirements:
            return ""
        allowed = self._geography.all_allowed([{"matchExpressions": requirements}])
        if all(zone in allowed for zone in self._geography.zones if disk.attaches_in(zone)):
            return ""
        remove = self._shell.kubectl("label", "pv", name_of(volume), *(f"{each['key']}-" for each in requirements))
        return f"its own zone labels keep pods from where its disk can attach: {remove}"

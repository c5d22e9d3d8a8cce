"""Scan's rules for volumes, classes and the webhooks that see them."""

from collections.abc import Iterator
from typing import Any

from zonefix_cluster import kinds, scan_rules
from zonefix_cluster.kinds import Kind
from zonefix_cluster.managers import managed_by, manifest_is_merged
from zonefix_cluster.owners import itself
from zonefix_cluster.placement import Model
from zonefix_cluster.repair.obstacles import leftovers
from zonefix_cluster.state import Cluster, annotations_of, labels_of, name_of, phase_of
from zonefix_cluster.storage import Need
from zonefix_cluster.words import Shell, Step, listed, located
from zonefix_core import labels, offline
from zonefix_core.azure_disk import is_disk_volume
from zonefix_core.documents import Json, dig, quote
from zonefix_core.engine import is_skipped
from zonefix_core.offline import Report
from zonefix_core.policy import Policy
from zonefix_core.rule import Finding, Rule
from zonefix_core.rules import class_zone_terms, pv_zone_terms
from zonefix_core.selectors import label_selector_matches
from zonefix_core.webhook_config import RULES_ANNOTATION, VOLUMES

_SPLIT_VOLUME, _SPLIT_CLASS = pv_zone_terms.RULE, class_zone_terms.RULE
_SECONDS = len("2026-01-31T12:00:00")
_PLAN = "this prints the plan"


def is_managed_by_aks(obj: Json) -> bool:
    own = labels_of(obj)
    return own.get("kubernetes.azure.com/managedby") == "aks" or "addonmanager.kubernetes.io/mode" in own


def scan_volumes(model: Model, policy: Policy, shell: Shell) -> Iterator[Report]:
    # Thousands of volumes share a few affinities, and each of those is judged once.
    splits: dict[str, Finding | None] = {}
    zones: dict[str, set[str]] = {}
    missed = _Expected(model.cluster, kinds.VOLUME, _SPLIT_VOLUME)
    for volume in filter(is_disk_volume, model.cluster.all(kinds.VOLUME)):
        need = model.storage.of_volume(volume)
        if (key := repr(need.zone_terms)) not in splits:
            splits[key] = _SPLIT_VOLUME.check(volume, None)  # type: ignore[arg-type]
            zones[key] = model.places.geography.all_allowed(need.zone_terms)
        if (split := splits[key]) and not is_skipped(volume):
            step = Step(f"merge them into one term; {_PLAN}", shell.repair(volume))
            if _SPLIT_VOLUME in policy.enabled:
                yield offline.report(volume, _SPLIT_VOLUME, split._replace(remedy=str(step)))
            if missed.covers(volume):
                step = Step(f"find the cause with zonefix verify, and merge its terms; {_PLAN}", step.commands)
                yield scan_rules.WEBHOOK_MISSED.report(itself(volume), missed.message, step)
        yield from _reach(model, need, zones[key], shell)
        yield from _drift(volume)
        if left := leftovers(volume, model.cluster, shell):
            yield scan_rules.PV_REPAIR_UNFINISHED.report(itself(volume), "a repair of it has not been finished", left)


def _reach(model: Model, need: Need, zones: set[str], shell: Shell) -> Iterator[Report]:
    volume, disk, places = need.source, need.disk, model.places

    def report(
        rule: scan_rules.ScanRule, message: str, advice: str, severity: str = "", evidence: bool = True
    ) -> Report:
        step = Step(f"{advice}; {_PLAN}", shell.repair(volume, on_evidence=evidence))
        return rule.report(itself(volume), message, step, severity)

    if not need.terms:
        if disk and disk.is_zrs:
            message, severity = "it has no affinity, which is harmless while its disk is ZRS", "info"
        else:
            known = f"its {disk.sku} disk is {disk.where}" if disk else "its disk may attach in only one zone"
            freedom = (
                "only its labels hold its pod, and Karpenter ignores those"
                if need.zone_terms
                else "its pod may go anywhere"
            )
            message, severity = f"it has no affinity, so {freedom}, but {known}", ""
        yield report(scan_rules.PV_NO_AFFINITY, message, "give it its disk's affinity", severity)
        return
    if need.zone_is_unknown:
        message = "its affinity names no zone, so its pod may go to any, but its disk may attach in only one"
        yield report(scan_rules.PV_NO_AFFINITY, message, "give it its disk's affinity")

    if disk:
        record = f"by Azure's record its {disk.sku} disk is {disk.where}"
        if not all(map(disk.attaches_in, zones)) or not zones:
            yield report(scan_rules.PV_DISK_MISMATCH, f"it lets pods run {located(zones)}, but {record}", "correct it")
        elif disk.is_zrs and not zones >= {each for each in places.geography.zones if disk.attaches_in(each)}:
            message = f"it keeps pods {located(zones)}, but by Azure's record its disk is {disk.sku}"
            yield report(scan_rules.PV_DISK_MISMATCH, message, "widen it to every zone", "warning")

    if not places.nodes or (len(need.terms) == 1 and need.allows & places.existing):
        return
    unused = "warning" if phase_of(volume) == "Released" else ""
    stale = model.storage.stale_keys(need)
    if any(stale):
        message = f"it requires the label {listed(sorted(set().union(*stale)))}, which no node has"
        yield report(
            scan_rules.PV_STALE_KEY, message, "use the current key", unused if all(stale) else "warning", False
        )
    reachable = need.selected & places.understood(need.terms)
    if not reachable and not (stale and all(stale)) and not model.cluster.lacks(kinds.NODE_POOL):
        wants = f"can be used only {located(zones)}" if zones else "asks for a zone label that no AKS node has"
        message = f"it {wants}, and no node or NodePool matches it"
        yield report(scan_rules.PV_NO_NODE, message, "add a node there, or check it against its disk", unused)


def _drift(volume: Json) -> Iterator[Report]:
    marks = annotations_of(volume)
    changed = _SPLIT_VOLUME.id in marks.get(labels.FIXED, "") or labels.REPAIRED in marks
    if changed and (tool := managed_by(volume)) and not manifest_is_merged(volume):
        message = f"zonefix changed its terms, but {tool} manages it from a manifest that may still have the old ones"
        yield scan_rules.PV_MANIFEST_DRIFT.report(itself(volume), message)


def scan_classes(cluster: Cluster, policy: Policy) -> Iterator[Report]:
    missed = _Expected(cluster, kinds.STORAGE_CLASS, _SPLIT_CLASS)
    for each in cluster.all(kinds.STORAGE_CLASS):
        yield from (offline.report(each, rule, finding) for rule, finding in offline.findings(each, policy))
        if missed.covers(each) and not is_skipped(each) and _SPLIT_CLASS.check(each, None):  # type: ignore[arg-type]
            remedy = f"find the cause with zonefix verify, and {_SPLIT_CLASS.remedy}"
            yield scan_rules.WEBHOOK_MISSED.report(itself(each), missed.message, remedy)


class _Expected:
    """Which objects the installed configuration should have had fixed by a rule."""

    def __init__(self, cluster: Cluster, kind: Kind, rule: Rule[Any]) -> None:
        configuration = cluster.get(kinds.WEBHOOKS, VOLUMES) or {}
        modes = dig(configuration, "metadata", "annotations", RULES_ANNOTATION)
        self._since: str = dig(configuration, "metadata", "creationTimestamp") or ""
        self._webhooks = [
            webhook
            for webhook in configuration.get("webhooks", ())
            if self._since and "CREATE" in _operations(webhook, kind) and (modes is None or f"{rule.id}=fix" in modes)
        ]
        self.message = (
            f"it was created after the webhook's configuration ({self._since}), and its zones are still split"
        )

    def covers(self, obj: Json) -> bool:
        # Times are whole seconds, so one of the same second may well have come first.
        return obj["metadata"].get("creationTimestamp", "")[:_SECONDS] > self._since[:_SECONDS] and any(
            label_selector_matches(webhook.get("objectSelector", {}), labels_of(obj)) for webhook in self._webhooks
        )


def _operations(webhook: Json, kind: Kind) -> set[str]:
    """The operations on a cluster-scoped kind that are sent to a webhook."""
    found = {
        operation
        for rule in webhook.get("rules", ())
        if not {kind.group, "*"}.isdisjoint(rule.get("apiGroups", ()))
        and not {kind.resource, f"{kind.resource}/*", "*", "*/*"}.isdisjoint(rule.get("resources", ()))
        and rule.get("scope") != "Namespaced"
        for operation in rule.get("operations", ())
    }
    return {"CREATE", "UPDATE", "DELETE"} if "*" in found else found - {"CONNECT"}


def scan_webhooks(cluster: Cluster) -> Iterator[Report]:
    for configuration in cluster.all(kinds.WEBHOOKS):
        if name_of(configuration) == VOLUMES or is_managed_by_aks(configuration):
            continue
        for webhook in configuration.get("webhooks", ()):
            operations = _operations(webhook, kinds.VOLUME)
            # A selector that passes a volume with no labels is an opt-out, and passes nearly all of them.
            takes_all = label_selector_matches(webhook.get("objectSelector", {}), {})
            faults = ["is sent every volume UPDATE"] * (
                "UPDATE" in operations and takes_all and not webhook.get("matchConditions")
            )
            faults += ["fails closed on volumes"] * (bool(operations) and webhook.get("failurePolicy") != "Ignore")
            if faults:
                message = f"its webhook {quote(webhook['name'])} {listed(faults)}"
                yield scan_rules.WEBHOOK_UNSAFE.report(itself(configuration), message)

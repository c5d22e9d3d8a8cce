"""Scan's rules for workloads."""

from collections.abc import Iterator
from typing import NamedTuple

from zonefix_cluster import kinds, scan_rules
from zonefix_cluster.case import Case, Cause
from zonefix_cluster.explain import explain
from zonefix_cluster.geography import NON_ZONAL
from zonefix_cluster.owners import Owner, controller_of, find, itself, owners, template_of
from zonefix_cluster.placement import Model
from zonefix_cluster.scan_storage import is_managed_by_aks
from zonefix_cluster.spread_causes import describe_phantoms
from zonefix_cluster.state import Cluster, is_finished, is_terminating, name_of, namespace_of
from zonefix_cluster.stranding import what_strands
from zonefix_cluster.words import Shell
from zonefix_core import labels, offline
from zonefix_core.documents import Json, dig
from zonefix_core.offline import Report
from zonefix_core.policy import Policy
from zonefix_core.rules import pod_spread_nonzonal

_NOT_REPLICAS = ("DaemonSet", "Node", "Job", "CronJob")


class Vouch(NamedTuple):
    """Whether a workload that `pod-spread-nonzonal` may only warn about can be labelled zonefix/zonal=true."""

    workload: Owner
    obstacle: str  # Empty if it can.


class _Workload(NamedTuple):
    owner: Owner
    obj: Json  # What the admission rules judge: the object with its template, or else a pod.
    pods: list[Json]  # Those that are neither finished nor terminating.

    @property
    def sample(self) -> Json:
        """A pod of the workload, or the one that it would make."""
        if self.pods:
            return next((pod for pod in self.pods if not pod["spec"].get("nodeName")), self.pods[0])
        template = template_of(self.obj)
        metadata = {**template.get("metadata", {}), "name": self.owner.name, "namespace": self.owner.namespace}
        metadata["ownerReferences"] = [{"kind": self.owner.kind, "name": self.owner.name}]
        return {"kind": "Pod", "metadata": metadata, "spec": template.get("spec", {})}


def scan_workloads(model: Model, policy: Policy, shell: Shell, vouches: list[Vouch]) -> Iterator[Report]:
    for workload in _workloads(model):
        for rule, finding in offline.findings(workload.obj, policy):
            report = Report(rule.id, rule.severity, *workload.owner, finding.message, finding.remedy or rule.remedy)
            if rule is pod_spread_nonzonal.RULE and model.places.nodes:
                obstacle = what_strands(
                    model, workload.owner, workload.pods or [workload.sample], ~model.places.non_zonal
                )
                if not finding.edits:
                    vouches.append(vouch := Vouch(workload.owner, obstacle))
                    report = report._replace(remedy=_vouch_remedy(vouch))
                elif obstacle:
                    report = report._replace(remedy=f"don't keep it to real zones, nor use fix mode on it: {obstacle}")
                if not model.places.non_zonal and not model.cluster.lacks(kinds.NODE_POOL):
                    report = report._replace(severity="info", message=f"{report.message}; there are none here yet")
            yield report
        if workload.owner.kind not in _NOT_REPLICAS:
            yield from _one_zone(model, workload)
        if model.places.nodes and workload.owner.kind != "DaemonSet":
            yield from _phantoms(model, workload, shell)


def _workloads(model: Model) -> Iterator[_Workload]:
    """Each workload that isn't AKS's own, once: by its outermost template, or by a pod if the input has none."""
    cluster = model.cluster
    pods: dict[Owner, list[Json]] = {}
    for top, members in model.pods_by_workload.items():
        by_controller: dict[Owner | None, list[Json]] = {}
        for pod in members:
            if not (is_finished(pod) or is_terminating(pod)):
                by_controller.setdefault(None if top.kind in kinds.BY_NAME else controller_of(pod), []).append(pod)
        for group in by_controller.values():  # An operator's object may own several workloads.
            known = [owner for owner in owners(cluster, group[0]) if find(cluster, owner)]
            pods.setdefault(known[-1] if known and _is_outermost(cluster, known[-1]) else top, []).extend(group)

    subjects = {itself(each): each for kind in kinds.WORKLOADS for each in cluster.all(kind)}
    for owner in sorted({*pods, *(each for each in subjects if _is_outermost(cluster, each))}):
        members = sorted(pods.get(owner, ()), key=name_of)
        if (obj := subjects.get(owner)) is None:
            # The scheduler gave it its nodeName, or nobody can tell any more.
            obj = {**members[0], "spec": {key: each for key, each in members[0]["spec"].items() if key != "nodeName"}}
        elif not members and obj["kind"] in ("Job", "ReplicaSet"):
            continue  # It has run its course.
        namespace = cluster.get(kinds.NAMESPACE, owner.namespace)
        if not (
            namespace_of(obj) == "kube-system" or is_managed_by_aks(obj) or (namespace and is_managed_by_aks(namespace))
        ):
            yield _Workload(owner, obj, members)


def _is_outermost(cluster: Cluster, owner: Owner) -> bool:
    """False for a ReplicaSet or Job whose owner has the template, or stands for it."""
    above = controller_of(find(cluster, owner) or {"metadata": {}})
    return above is None or (owner.kind not in ("ReplicaSet", "Job") and find(cluster, above) is None)


def _one_zone(model: Model, workload: _Workload) -> Iterator[Report]:
    places = model.places
    nodes = [places.index.get(node) for pod in workload.pods if (node := pod["spec"].get("nodeName"))]
    zones = {NON_ZONAL if place is None else places.zones[place] for place in nodes}
    if len(nodes) > 1 and len(zones) == 1 and NON_ZONAL not in zones:
        message = f"all {len(nodes):,} of its scheduled replicas are in {zones.pop()}"
        yield scan_rules.WORKLOAD_ONE_ZONE.report(workload.owner, message)


def _phantoms(model: Model, workload: _Workload, shell: Shell) -> Iterator[Report]:
    sample, lacks_pools = workload.sample, model.cluster.lacks(kinds.NODE_POOL)
    if "topologySpreadConstraints" not in sample["spec"] or dig(template_of(workload.obj), "spec", "nodeName"):
        return
    case = Case(model, sample, shell)
    for spread in case.spreads:
        if not (spread.is_zonal and case.open):
            continue
        phantoms = case.phantoms(spread)
        if lacks_pools:  # A NodePool may be able to fill a real zone.
            phantoms = [domain for domain in phantoms if domain not in model.places.geography.zones]
        if phantoms or (len(spread.domains.karpenter) < spread.min_domains and not lacks_pools):
            what, step = describe_phantoms(case, spread, phantoms)
            waiting = (pod for pod in workload.pods if not pod["spec"].get("nodeName"))
            causes = (diagnosis.cause for pod in waiting if (diagnosis := explain(model, pod, shell)))
            is_stuck = Cause.SPREAD_PHANTOM_ZONE in causes
            effect = "replicas are Pending because of it" if is_stuck else "that caps the replicas in every other zone"
            message = f"its zone spread {what}; {effect}"
            yield scan_rules.SPREAD_PHANTOM_ZONE.report(workload.owner, message, step, "error" if is_stuck else "")
            return


def _vouch_remedy(vouch: Vouch) -> str:
    if vouch.obstacle:
        return f"don't label it {labels.ZONAL}=true: {vouch.obstacle}"
    return f"it can safely take the pod label {labels.ZONAL}=true, so that fix mode keeps it to real zones"

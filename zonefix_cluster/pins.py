"""The two causes that can hold a pod that already has a node."""

from collections.abc import Sequence

from zonefix_cluster import kinds
from zonefix_cluster.case import Case, Cause, Verdict
from zonefix_cluster.fields import SELECTED_NODE
from zonefix_cluster.owners import template_behind
from zonefix_cluster.places import bits
from zonefix_cluster.state import claim_name, condition, name_of, phase_of
from zonefix_cluster.storage import waits_for_pod
from zonefix_cluster.words import Step, listed, located
from zonefix_core.documents import Json, dig
from zonefix_core.selectors import HOSTNAME_KEY, NAME_FIELD, expressions, fields, is_empty
from zonefix_core.views import Term

# How a kubelet says that it won't run a pod that it was given.
_REJECTIONS = ("OutOf", "NodeAffinity", "NodePorts", "NodeName", "TaintToleration", "UnexpectedAdmissionError")
_UNPIN = "replace nodeName with node affinity, or remove it"


def was_rejected(pod: Json) -> bool:
    return phase_of(pod) == "Failed" and pod["status"].get("reason", "").startswith(_REJECTIONS)


def disk_zone_mismatch(case: Case) -> Verdict | None:
    places = case.places
    place = places.index.get(case.node_name)
    if place is None or was_rejected(case.pod):
        return None
    for need in case.needs.found:
        if (disk := need.disk) and not places.attachable(disk) >> place & 1:
            message = (
                f"it is on node {case.node_name}, which is {located([places.zones[place]], 'non-zonal')}, "
                f"but by Azure's record {need} is a {disk.sku} disk, {disk.where}, and can't attach there"
            )
            if need.noun == "volume":
                again = "save the pod's manifest and create it again" if case.owner.kind == "Pod" else "delete the pod"
                advice = f"give the volume its disk's affinity, and then {again}; this prints the plan"
                step = Step(advice, case.shell.repair(need.source))
            else:
                step = case.change_spec("require the disk's zone with node affinity")
            return Verdict(Cause.DISK_ZONE_MISMATCH, message, step)
    return None


def named_node(case: Case) -> Verdict | None:
    """For a pod with a nodeName, which either its author or the scheduler gave it."""
    node, place = case.node_name, case.places.index.get(case.node_name)
    template = template_behind(case.cluster, case.pod)
    may_be_pinned = template is None or bool(dig(template, "spec", "nodeName"))
    if was_rejected(case.pod):
        message = f"nodeName pins it to node {node}, which rejected it ({case.pod['status']['reason']})"
        return Verdict(Cause.PINNED_NODE, message, case.change_spec(_UNPIN)) if may_be_pinned else None
    if place is None and case.cluster.knows(kinds.NODE):
        step = case.change_spec(_UNPIN)
        if not may_be_pinned:
            step = Step("delete the pod, so that it is scheduled again", (case.kubectl("delete", "pod", case.name),))
        return Verdict(Cause.PINNED_NODE, f"it is bound to node {node}, which doesn't exist", step)
    if claim := _claim_awaiting_scheduler(case):
        message = f"nodeName {node} skips the scheduler, which alone can start the binding of claim {claim}"
        return Verdict(Cause.PINNED_NODE, message, case.change_spec(_UNPIN))
    if (
        place is not None
        and may_be_pinned
        and (need := next((each for each in case.needs.found if not each.selected >> place & 1), None))
    ):
        message = f"nodeName pins it to node {node}, which the affinity of {need} rules out"
        return Verdict(Cause.PINNED_NODE, message, case.change_spec(_UNPIN))
    # The scheduler sets this condition as it binds a pod, and a kubelet does once it takes one.
    untouched = "status" in case.pod and condition(case.pod, "PodScheduled").get("status") != "True"
    if place is not None and untouched and (why := case.why_closed(place)) and not case.open >> place & 1:
        message = f"nodeName pins it to node {node}, which has not started it and {why}"
        # Lifting a cordon would not help, since only the scheduler heeds one.
        step = Step("see whether its kubelet is working", (case.shell.kubectl("describe", "node", node),))
        return Verdict(Cause.PINNED_NODE, message, step)
    return None


def _claim_awaiting_scheduler(case: Case) -> str | None:
    for entry in case.pod["spec"].get("volumes", ()):
        claim = case.cluster.get(kinds.CLAIM, claim_name(case.pod, entry) or "", case.namespace)
        if claim and not (dig(claim, "spec", "volumeName") or dig(claim, "metadata", "annotations", SELECTED_NODE)):
            storage_class = case.model.storage.class_named(dig(claim, "spec", "storageClassName"))
            if storage_class and waits_for_pod(storage_class):
                return name_of(claim)
    return None


def pinned_by_affinity(case: Case) -> Verdict | None:
    """For an unscheduled pod that it, or a volume of its, holds to certain hosts."""
    if not case.cluster.knows(kinds.NODE):
        return None
    for subject, terms in (("its node affinity", case.terms), *((str(each), each.terms) for each in case.needs.found)):
        if not (pins := _pins(terms)):
            continue
        reasons = {
            name_of(case.places.nodes[place]): case.why_closed(place)
            for place in bits(case.places.selected(pins) & case.places.existing)
        }
        if not reasons:
            hosts = [
                value for pin in pins for each in (*expressions(pin), *fields(pin)) for value in each["values"] or ()
            ]
            message = f"{subject} pins it to node {listed(hosts, 'or')}, which doesn't exist"
            if terms is case.terms:
                return Verdict(
                    Cause.PINNED_NODE, message, case.change_spec("remove the pin, or name a node that exists")
                )
            advice = "bring that node back, or give the pod a new claim, which starts empty; look at its claims"
            return Verdict(Cause.PINNED_NODE, message, Step(advice, (case.kubectl("get", "pvc"),)))
        if all(reasons.values()):
            message = f"{subject} pins it to " + listed(
                (f"node {name}, which {why}" for name, why in reasons.items()), "or"
            )
            return Verdict(Cause.PINNED_NODE, message, reopen(case, *next(iter(reasons.items()))))
    return None


def _pins(terms: Sequence[Term]) -> list[Term]:
    """Each term cut down to the hosts that it names, if every term names some."""
    pins: list[Term] = [
        {
            "matchExpressions": [
                each
                for each in expressions(term)
                if (each["key"], each["operator"]) == (HOSTNAME_KEY, "In") and each.get("values")
            ],
            "matchFields": [
                each
                for each in fields(term)
                if (each["key"], each["operator"]) == (NAME_FIELD, "In") and each.get("values")
            ],
        }
        for term in terms
        if not is_empty(term)
    ]
    return [] if any(map(is_empty, pins)) else pins


def reopen(case: Case, node: str, why: str) -> Step:
    """The step for a node that `Case.why_closed` found closed."""
    describe = (case.shell.kubectl("describe", "node", node),)
    if why == "is cordoned":
        return Step(
            f"if the work on node {node} is over, let pods onto it again", (case.shell.kubectl("uncordon", node),)
        )
    if why == "is not Ready":
        return Step(f"find out why node {node} is not Ready", describe)
    if why.startswith("has the taint"):
        return Step(f"find out why node {node} is tainted; remove the taint, or have the pod tolerate it", describe)
    if why.startswith("has too little"):
        return Step(f"make room on node {node}, or lower the pod's requests; see what runs there", describe)
    return Step(f"compare the labels of node {node} with the pod's selectors", describe)
